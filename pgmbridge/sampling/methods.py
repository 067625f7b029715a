"""The table of approximate methods, and the calls by which models run them.

A method is a class that takes a `Question`, and has a function for each job that it can do: `posterior`, `draws` or
`log_partition`. Its options are their keyword-only parameters, described under "Args" in its docstring. To add one,
write that class and give it a line in `METHODS`: the models, `compare` and the command all read this table.
"""

from __future__ import annotations

import functools
import inspect
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.budget import settings
from pgmbridge.core.data import decode
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, NotConverged, check_choice, listing
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.mixture import Mixture
from pgmbridge.core.results import Marginals
from pgmbridge.core.table import Table
from pgmbridge.core.variables import Domain
from pgmbridge.inference.approximate.diagnostics import Checkpoint as Checkpoint, Diagnostics, Estimate, clock
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.reach import is_easy
from pgmbridge.inference.engine import Engine
from pgmbridge.sampling.ancestral import Ancestral
from pgmbridge.sampling.annealing import Annealing
from pgmbridge.sampling.gibbs.method import Gibbs, SingleSiteGibbs
from pgmbridge.sampling.mini_bucket import MiniBucketSampler
from pgmbridge.sampling.weighting import LikelihoodWeighting, Rejection
from pgmbridge.variational.loopy import Loopy
from pgmbridge.variational.mean_field import MeanField

if TYPE_CHECKING:
    import pandas as pd

Result = TypeVar("Result")

_JOBS = {"posterior": "give marginals", "draws": "draw samples", "log_partition": "estimate a partition function"}
_CHECK = "Whether to raise `NotConverged` if the run fails its diagnostics. True by default."


@dataclass(frozen=True, repr=False)
class Method:
    """An approximate method. Print it to read what it does and what its options mean.

    Attributes:
        runner: The class that does the work.
        title: Its name in a sentence.
        compared: Whether `compare` gives it a row of marginals by default.

    Examples:
        >>> METHODS["loopy"].options()
        ('damping', 'iterations', 'tolerance', 'seconds', 'check')
    """

    runner: type
    title: str
    compared: bool = True

    @property
    def jobs(self) -> tuple[str, ...]:
        """Which of "posterior", "draws" and "log_partition" it can give."""
        return tuple(job for job in _JOBS if hasattr(self.runner, job))

    @property
    def is_sampler(self) -> bool:
        """Whether its answers come from `n` random draws, and so have error bars."""
        return "n" in self.options(self.jobs[0])

    def options(self, job: str = "posterior") -> tuple[str, ...]:
        """The names of the options that it takes.

        Args:
            job: One of its `jobs`.

        Returns:
            The names.

        Raises:
            InvalidQuery: If it cannot do that job.

        Examples:
            >>> METHODS["ancestral"].options("draws")
            ('check',)
        """
        check_choice("job", job, self.jobs)
        return (*_keywords(self.runner), *_keywords(getattr(self.runner, job)), "check")

    def __repr__(self) -> str:
        docs = "\n".join(inspect.cleandoc(base.__doc__ or "") for base in reversed(self.runner.__mro__))
        meanings = dict(re.findall(r"^    (\w+): (.*(?:\n        .*)*)", docs, re.MULTILINE)) | {"check": _CHECK}
        summary = inspect.cleandoc(self.runner.__doc__ or "").partition("\n\n")[0]
        lines = [summary, f"It can {', '.join(_JOBS[job] for job in self.jobs)}. Its options:"]
        for name in dict.fromkeys(name for job in self.jobs for name in self.options(job)):
            text = f"{name}: {' '.join(meanings[name].split())}"
            lines += textwrap.wrap(text, 100, initial_indent="  ", subsequent_indent="      ")
        return "\n".join(lines)


METHODS = {
    "ancestral": Method(Ancestral, "ancestral sampling"),
    "likelihood-weighting": Method(LikelihoodWeighting, "likelihood weighting", compared=False),
    "rejection": Method(Rejection, "rejection sampling", compared=False),
    "gibbs": Method(Gibbs, "the default Gibbs sampler"),
    "single-site-gibbs": Method(SingleSiteGibbs, "single-site Gibbs"),
    "loopy": Method(Loopy, "loopy propagation"),
    "mean-field": Method(MeanField, "mean field"),
    "mini-bucket": Method(MiniBucketSampler, "mini-bucket sampling", compared=False),
    "ais": Method(Annealing, "annealed importance sampling"),
}
"""The approximate methods by name."""


def marginals(engine: Engine, domain: Domain, evidence: Evidence, method: str, **options: Any) -> Marginals:
    """The work of `Model.marginals` for an approximate method."""
    question = Question(engine, domain, evidence)
    return _run(question, method, "posterior", options, question.marginals)


def joint(
    engine: Engine, domain: Domain, targets: Sequence[int], evidence: Evidence, method: str, **options: Any
) -> Table | Mixture:
    """The work of `Model.query` for an approximate method."""
    question = Question(engine, domain, evidence, targets)
    return _run(question, method, "posterior", options, question.joint)


def log_partition(engine: Engine, domain: Domain, evidence: Evidence, method: str, **options: Any) -> Estimate:
    """The work of `Model.log_partition` for an approximate method."""
    try:
        return _run(Question(engine, domain, evidence), method, "log_partition", options, Estimate)
    except ImpossibleEvidence:
        return Estimate(-math.inf, Diagnostics(domain, method, "The evidence is impossible.", error=0.0))


def draws(
    engine: Engine,
    domain: Domain,
    count: int,
    evidence: Evidence,
    method: str,
    rng: np.random.Generator,
    **options: Any,
) -> pd.DataFrame:
    """The work of `Model.sample` for an approximate method. The DataFrame has the attribute `diagnostics`."""

    def labelled(cells: Any, diagnostics: Diagnostics) -> pd.DataFrame:
        frame = decode(domain, cells)
        if diagnostics.is_weighted:
            for name, weights in ("weight", diagnostics.weights), ("log_weight", diagnostics.log_weights):
                frame[domain.fresh_names(name, 1)[0] if name in domain else name] = weights
        vars(frame)["diagnostics"] = diagnostics
        return frame

    return _run(Question(engine, domain, evidence), method, "draws", options, labelled, count, rng)


def _run(
    question: Question,
    name: str,
    job: str,
    options: dict[str, Any],
    label: Callable[[Any, Diagnostics], Result],
    *arguments: Any,
) -> Result:
    began = clock()
    check_choice("method", name, ["exact", *METHODS])
    method = METHODS[name]
    if job not in method.jobs:
        able = [other for other in METHODS if job in METHODS[other].jobs]
        raise InvalidQuery(f"The method {name!r} does not {_JOBS[job]}. Choose from {listing(['exact', *able])}.")
    valid = method.options(job)
    for key in options:
        if key not in ("n", "seed"):  # every method accepts these, so that one loop can try them all
            check_choice(f"option for the method {name!r}:", key, valid)
    options = {key: value for key, value in options.items() if value is not None and key in valid}
    check = options.pop("check", True)
    runner = method.runner(question, **{key: options.pop(key) for key in _keywords(method.runner) if key in options})
    numbers, diagnostics = getattr(runner, job)(*arguments, **options)
    diagnostics.method = name
    diagnostics.seconds = clock() - began
    result = label(numbers, diagnostics)
    if check and not diagnostics.converged:
        raise NotConverged(f"The method {name!r} did not converge. {diagnostics.problem} {_advice(question)}", result)
    return result


def _advice(question: Question) -> str:
    entries = min(settings.memory / 64, settings.seconds / costs.seconds(logs=1))
    if is_easy(question.engine, question.evidence, entries, every_variable=True):
        return "The method 'exact' can answer this."
    return "`pgmbridge.compare` shows how the other methods fare on this model."


@functools.cache
def _keywords(function: Callable[..., Any]) -> list[str]:
    return [p.name for p in inspect.signature(function).parameters.values() if p.kind == p.KEYWORD_ONLY]
