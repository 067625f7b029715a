"""`approximate`: the exact conversion if it fits, and otherwise the best candidate that does."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import pandas as pd

from pgmbridge.approximation.boltzmann import machines, with_idle_units
from pgmbridge.approximation.circuits import circuits
from pgmbridge.approximation.networks import Graphs, minimal_network, networks
from pgmbridge.approximation.target import Approximant, Target, while_gaining
from pgmbridge.converters.cost import UNITS
from pgmbridge.converters.routes import Kind, check_model, class_of, convert, route
from pgmbridge.converters.to_rbm import require_binary
from pgmbridge.core.budget import settings
from pgmbridge.core.errors import InvalidQuery, NotRepresentable, TooLarge, check_amount, check_count, listing
from pgmbridge.core.jit import compiled_only
from pgmbridge.core.random import Seed, generator, new_key
from pgmbridge.core.variables import Names
from pgmbridge.learn.networks.structure import given_graph
from pgmbridge.models.model import Model
from pgmbridge.models.rbm import RBM

Graph = Mapping[str, Names] | Iterable[tuple[str, str]]

_USUAL_SIZE = 100_000
_USUAL_HIDDEN = 16
_LEAST_BYTES = 1e9  # that the attempt at an exact conversion may use, however small the result must be
_BYTES_PER_ENTRY = 500


@compiled_only
def approximate(
    model: Model,
    kind: Kind,
    max_size: float | None = None,
    parents: Graph | None = None,
    hidden: int | None = None,
    seed: Seed = 0,
) -> Model:
    """The closest model of some kind that can be found within a size, on a graph, or with so many hidden units.

    Closeness is KL(model ‖ result), over the variables that are not latent. If an exact conversion meets the limits,
    that is the result. Exact marginals are used where the model allows, and otherwise draws that pass their checks.

    The candidates for a network are the source's minimal graph, its Chow-Liu tree and ever denser searched graphs, each
    losing its weakest arcs in turn. Those for an SPN are such networks traced, and what each learner finds. An RBM
    gains hidden units step by step. Whatever is not read off exact marginals is fitted to all assignments if there are
    at most 65,536, and else to between 50,000 and 200,000 draws. More room is never worse, to within the noise of those
    draws.

    Args:
        model: A model of any kind.
        kind: "bn", "mn", "fg", "rbm" or "spn", or the class.
        max_size: The largest `size` of the result. If no limit is given and no exact conversion fits the budget, it
            is 100,000, or for an RBM 16 hidden units.
        parents: The graph of a Bayesian network: each variable's parents, a list of arcs or a NetworkX graph. A latent
            variable that it names is kept. For another `kind` the network is then converted.
        hidden: For "rbm", the number of hidden units. Any that are of no use have no weights.
        seed: An integer or a NumPy generator, which fixes the result.

    Returns:
        The model. Its `history` has the `size` and the `kl` of the best smaller models too, with its own last.
        `pgmbridge.drawing.kl_against_size` plots that.

    Raises:
        InvalidQuery: If no model of this kind is within the limits, or an option does not suit the kind.
        NotRepresentable: If an RBM is wanted and a variable is not binary, or tables and it is not discrete.
        NotConverged: If the model can be sampled neither exactly nor by a Gibbs sampler that passes its checks.

    Examples:
        >>> import pgmbridge as pb
        >>> asia = pb.catalog.asia()
        >>> rbm = pb.approximate(asia, "rbm", hidden=3)
        >>> rbm.weights.shape, pb.distance(asia, rbm).kl < 0.05
        ((8, 3), True)
    """
    check_model(model)
    kind = class_of(kind).kind
    if max_size is not None:
        check_amount("max_size", max_size, positive=True)
    if hidden is not None:
        check_count("hidden", hidden, least=0)
        if kind != "rbm":
            raise InvalidQuery("`hidden` is the number of an RBM's hidden units. Limit any other kind by `max_size`.")
    key = new_key(generator(seed))
    room = math.inf if max_size is None else max_size
    if parents is not None:
        return _on_graph(model, kind, room, parents, key)
    if hidden is not None:
        return _with_hidden(model, room, hidden, key)
    if (exact := exact_within(model, kind, room)) is not None:
        return exact
    if max_size is None and kind == "rbm":
        return _with_hidden(model, room, _USUAL_HIDDEN, key)
    return closest(Target(model, model.visible, key), kind, max_size or _USUAL_SIZE)


def exact_within(model: Model, kind: str, max_size: float) -> Model | None:
    """An exact conversion of at most this size, by the usual route or else through a minimal Bayesian network."""

    def attempts() -> Iterator[Model]:
        with suppress(TooLarge, NotRepresentable):
            usual = route(model, kind)
            forecast = usual.forecast()
            if forecast.size <= max_size or not forecast.exact:
                yield usual.run()
        if kind != "rbm":
            with suppress(TooLarge, NotRepresentable):
                yield convert(minimal_network(model), kind)

    with settings.using(memory=min(settings.memory, max(_LEAST_BYTES, _BYTES_PER_ENTRY * max_size))):
        exact = next((one for one in attempts() if one.size <= max_size), None)
    return None if exact is None else with_history(exact, [(exact.size, 0.0)])


def closest(target: Target, kind: str, max_size: float) -> Model:
    """The best candidate of at most this size. Its history holds each one that beats all that are smaller."""
    visible = len(target.domain)
    if not visible:
        raise InvalidQuery("All of this model's variables are latent, so there is nothing to approximate.")
    if kind == "rbm":
        require_binary(target.domain.ordered)
        candidates = while_gaining(machines(target, max((max_size - visible) // (visible + 1), 0)), patience=4)
    elif kind == "spn":
        candidates = circuits(target, max_size)
    else:
        _require_tables(target)
        candidates = networks(target, max_size)
    front: list[Approximant] = []
    for candidate in sorted(candidates, key=lambda candidate: (candidate.size, -candidate.score)):
        if not front or (candidate.size <= max_size and candidate.score > front[-1].score + 1e-12):
            front.append(candidate)
    if not front or front[0].size > max_size:
        least = f": the smallest has {front[0].size:,}" if front else ""
        raise InvalidQuery(f"No {class_of(kind).title} was found within {max_size:,} {UNITS[kind]}{least}.")
    best = front[-1].build()
    divergence = target.divergence(best)
    curve = [(candidate.size, divergence + front[-1].score - candidate.score) for candidate in front]
    return with_history(convert(best, kind), curve)


def _with_hidden(model: Model, max_size: float, hidden: int, key: int) -> Model:
    size = (len(model.visible) + 1) * (hidden + 1) - 1
    if size > max_size:
        raise InvalidQuery(f"An RBM with {hidden} hidden units has {size:,} parameters, which is over `max_size`.")
    rbm = exact_within(model, "rbm", size) or closest(Target(model, model.visible, key), "rbm", size)
    assert isinstance(rbm, RBM)
    if len(rbm.hidden_bias) == hidden:
        return rbm
    curve = curve_of(rbm)
    wider = with_idle_units(rbm, hidden)
    return with_history(wider, [*curve, (wider.size, curve[-1][1])])


def _on_graph(model: Model, kind: str, max_size: float, parents: Graph, key: int) -> Model:
    if kind == "rbm":
        raise InvalidQuery("An RBM's graph is set by `hidden`, so it takes no `parents`.")
    graph = given_graph(model.variables, parents)
    named = {v for child, own in enumerate(graph) for v in (*own, child) if own}
    kept = sorted(named.union(model.variables.positions(model.visible)))
    number = {v: i for i, v in enumerate(kept)}
    target = Target(model, [model.variables.names[v] for v in kept], key)
    _require_tables(target)
    network = Graphs(target, insist=True).network([tuple(number[u] for u in graph[v]) for v in kept])
    result = convert(network, kind)
    if result.size > max_size:
        raise InvalidQuery(f"On this graph the result has {result.size:,} {UNITS[kind]}, which is over `max_size`.")
    return with_history(result, [(result.size, target.divergence(network))])


def _require_tables(target: Target) -> None:
    if numeric := [variable.name for variable in target.domain.ordered if not variable.states]:
        raise NotRepresentable(
            f"Tables need discrete variables, unlike {listing(numeric)}. Cut them into ranges first, with "
            "model.discretize(4), or approximate by an SPN."
        )


def curve_of(model: Model) -> list[tuple[int, float]]:
    """The sizes and divergences in the history of an approximate model, with its own last."""
    assert model.history is not None
    return list(zip(model.history["size"].tolist(), model.history["kl"].tolist(), strict=True))


def with_history(model: Model, curve: list[tuple[int, float]]) -> Model:
    """The model with these sizes and divergences for its history."""
    history = pd.DataFrame(curve, columns=["size", "kl"])
    return model.from_structure(model.variables, model.structure, model.latent, history)
