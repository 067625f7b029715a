"""`compare`: every method on every representation of a model, within a time budget."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pgmbridge import sampling
from pgmbridge.comparison import peer
from pgmbridge.comparison.choices import CLOSEST, DRAWS, SECONDS
from pgmbridge.comparison.clock import Clock
from pgmbridge.comparison.published import read_published
from pgmbridge.comparison.records import TASKS, Representation, Scale, Study
from pgmbridge.comparison.report import Comparison
from pgmbridge.comparison.schedule import Schedule
from pgmbridge.comparison.scoring import score
from pgmbridge.comparison.tasks import judge
from pgmbridge.comparison.trials import Trials
from pgmbridge.converters.routes import KINDS, check_model
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, check_choice, takes_given
from pgmbridge.core.evidence import Given
from pgmbridge.core.files import PathLike
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator, new_key
from pgmbridge.core.variables import Names
from pgmbridge.inference.approximate.options import positive, whole
from pgmbridge.models.model import Model


@takes_given
def compare(
    model: Model | Sequence[Model] | Mapping[str, Model],
    given: Given = None,
    *,
    representations: Names | None = None,
    methods: Names | None = None,
    also: Names = (),
    reference: PathLike | Sequence[PathLike] = (),
    approximate: int | None = None,
    n: int = DRAWS,
    seconds: float = SECONDS,
    seed: Seed = 0,
    pgmpy: bool = False,
) -> Comparison:
    """Convert a model to each formalism, run each method on each, and measure its time and its error.

    A representation or a method that does not fit or does not apply becomes a row with the reason, and a run that has
    not converged becomes a finding.

    Args:
        model: One model, a list of models, or a mapping from names to models.
        given: The evidence, as for `Model.query`.
        representations: Some of "bn", "mn", "fg", "rbm" and "spn". By default one model is converted to them all, and
            several models are taken as they are. A model's own kind is always included.
        methods: Names from `pgmbridge.sampling.METHODS`. By default "ancestral", "gibbs", "single-site-gibbs", "loopy"
            and "mean-field", with "mini-bucket" where there is no exact answer. "exact" is always included.
        also: More tasks beside marginals, on the model as given: "log_partition", "mpe" or both. Where there is no
            exact answer, log Z is always compared, and bracketed by guaranteed bounds.
        reference: A .MAR file, a .PR file or both, as the UAI competitions publish them. Errors are then measured
            against those answers.
        approximate: A size. The report then also has the closest model of each formalism within it, marked as
            approximate, with its KL. Finding those is not charged to `seconds`.
        n: The draws that each sampler takes, unless its share of the time runs out first.
        seconds: The time budget of the whole comparison. The compiling and loading of kernels does not count.
        seed: Given to every run. With None, one is drawn and reported.
        pgmpy: Whether to add pgmpy's variable elimination as a row.

    Returns:
        The report, which prints, displays in a notebook and saves as a page.

    Raises:
        InvalidQuery: If a name in the evidence or among the choices is unknown.
        ImpossibleEvidence: If the evidence has probability zero under every model.
        FormatError: If a reference file does not fit the model.

    Examples:
        >>> import pgmbridge as pb
        >>> report = pb.compare(pb.catalog.asia(), given={"xray": "yes"}, representations="bn", n=20_000)
        >>> report.table.set_index("method").status[["gibbs", "single-site-gibbs"]].tolist()
        ['converged', 'not converged']
    """
    studies = _studies(_named(model), given)
    kinds = _chosen("kind of model", representations, KINDS, KINDS if len(studies) == 1 else ())
    if methods is not None:
        methods = [name for name in _chosen("method", methods, ["exact", *sampling.METHODS], ()) if name != "exact"]
    tasks = _chosen("task", also, TASKS, ())
    if reference and len(studies) > 1:
        raise InvalidQuery("A published answer belongs to one model, so give `reference` with only that model.")
    studies[0].published = read_published(_as_list(reference or ()), studies[0].model.variables)
    n = whole("n", n)
    approximate = None if approximate is None else whole("approximate", approximate)
    seconds = positive("seconds", seconds)
    key = new_key(generator(seed))
    seed = seed if isinstance(seed, int) else key % 2**32
    if pgmpy:
        peer.load()
    clock = Clock(seconds)
    with progress("Comparing", 100 * len(studies)) as advance:
        for done, study in enumerate(studies):
            allowance = clock.left / (len(studies) - done)
            Schedule(study, Trials(study.given, n, seed, clock), allowance, advance).run(kinds, methods, tasks, pgmpy)
            score(study)
            judge(study)
        spent = clock.spent
    refusals = [next((row.detail for row in study.rows if row.status == "impossible"), None) for study in studies]
    if all(refusals):
        raise ImpossibleEvidence(refusals[0])
    if approximate is not None:
        from pgmbridge.comparison.approximations import approximations  # loads the learners

        for study in studies:
            study.tasks[CLOSEST] = approximations(study, kinds or [study.model.kind], approximate, key)
    return Comparison(studies, dict(({} if given is None else given).items()), n, seed, spent, clock.is_true)


def _named(models: Model | Sequence[Model] | Mapping[str, Model]) -> dict[str, Model]:
    """Models without names go by their kind, numbered where several have the same."""
    listed = list(models.values()) if isinstance(models, Mapping) else _as_list(models)
    if not listed:
        raise InvalidQuery("There is nothing to compare: give at least one model.")
    for model in listed:
        check_model(model)
    if isinstance(models, Mapping):
        return {str(name): model for name, model in models.items()}
    titles = [Representation(model.kind).heading for model in listed]
    repeats = Counter(titles)
    return {f"{title} {i + 1}" if repeats[title] > 1 else title: listed[i] for i, title in enumerate(titles)}


def _studies(models: dict[str, Model], given: Given) -> list[Study]:
    if isinstance(given, Model):
        raise InvalidQuery("The second argument is the evidence. Put several models in a list: compare([a, b]).")
    studies = []
    for name, model in models.items():
        if not len(model.variables):
            raise InvalidQuery(f"There is nothing to compare: {name} has no variables.")
        try:
            studies.append(Study(name, model, given, Scale(model, given)))
        except InvalidQuery as error:
            raise type(error)(f"In {name}: {error}" if len(models) > 1 else str(error)) from None
    return studies


def _chosen(what: str, names: Names | None, valid: Iterable[str], default: Iterable[str]) -> list[str]:
    """The user's choices, checked and in the usual order."""
    wanted = [str(getattr(name, "kind", name)).lower() for name in _as_list(default if names is None else names)]
    for name in wanted:
        check_choice(what, name, valid)
    return [name for name in valid if name in wanted]


def _as_list(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]
