"""The route to a minimal Bayesian network."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pgmbridge.converters.minimal.determinism import pruned, substitute
from pgmbridge.converters.minimal.starts import Start, start_from_factors, start_from_spn
from pgmbridge.converters.minimal.tables import ENTRY_BYTES, LogTable, Tables, as_factors
from pgmbridge.converters.minimal.thinning import thin
from pgmbridge.converters.route import Forecast, Route, require_discrete
from pgmbridge.core import costs
from pgmbridge.core.arrays import Ints
from pgmbridge.core.budget import format_count, require_memory, require_time, settings
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.factors import Factors
from pgmbridge.core.ordering import topological_order
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.models.model import Model

_ADVICE = "pgmbridge.approximate(model, 'bn', max_size=…) gives the closest network that fits."
_LOGS_PER_ENTRY = 30  # over all the tests that read an entry of the start
_MOST_RESTARTED = 3e6  # entries of a triangulation that is thinned afresh
_MOST_INFERRED = 2e8  # entries of a junction tree that is worth building for a start that is far smaller


def minimal_tables(start: Tables, cards: Ints, rank: Sequence[int]) -> Tables:
    """Thin a network. Zeros can leave that in a local optimum, so then try again, for as long as it saves parameters,
    with functions in the place of their arguments, or else from a fresh triangulation of the best network so far."""
    joints = family_joints(start, cards)
    if joints is None:  # the network is too wide for its families' distributions, so each table is looked at alone
        return {v: pruned(table, v, sorted(set(table.variables) - {v})) for v, table in start.items()}
    best = thin(joints, rank)
    while True:
        tables = {v: joint.conditional(v) for v, joint in best.items()}
        attempts = (thin(joints, rank) for joints in _fresh_starts(best, tables, cards) if joints is not None)
        better = next((one for one in attempts if _parameters(one, cards) < _parameters(best, cards)), None)
        if better is None:
            return tables
        best = better


def _fresh_starts(joints: Tables, tables: Tables, cards: Ints) -> Iterator[Tables | None]:
    if all(joint.logs.min() > -math.inf for joint in joints.values()):
        return
    exchanged = substitute(joints, cards)
    if exchanged:
        yield family_joints(tables | exchanged, cards)
    yield _clique_joints(tables | exchanged, cards, _MOST_RESTARTED)


def family_joints(tables: Tables, cards: Ints) -> Tables | None:
    """The joint distribution of each variable with its parents, or None if the network is too wide."""
    cliques = _clique_joints(tables, cards, max(_MOST_INFERRED, 4 * sum(table.logs.size for table in tables.values())))
    if cliques is None:
        return None
    turn = {v: i for i, v in enumerate(cliques)}
    return {v: cliques[max(scope, key=turn.__getitem__)].marginal(scope) for v, (scope, _) in tables.items()}


def _clique_joints(tables: Tables, cards: Ints, most_entries: float) -> Tables | None:
    """The same for a triangulation of the network, parents first, or None if that would be too large.

    The work is in logs throughout, since a probability that underflowed would pass for impossible.
    """
    factors = as_factors(list(tables.values()), cards)
    graph = Hypergraph.of(factors)
    try:
        plans = plan_elimination(graph, heuristic="min-fill"), plan_elimination(graph, uses=_LOGS_PER_ENTRY)
    except TooLarge:
        return None
    plan = min(plans, key=lambda plan: plan.size)
    if plan.sizes.sum() > min(settings.memory / ENTRY_BYTES, most_entries):
        return None
    chordal = directed_form(factors, plan).tables
    cliques: Tables = {}
    for v in plan.order[::-1].tolist():
        *parents, _ = chordal.scopes[v]
        cliques[v] = LogTable.of(chordal, v) if cards[v] > 1 else tables[v]
        if parents:  # they lie in the family of the last of them
            cliques[v] = cliques[v].times(cliques[parents[-1]].marginal(parents))
    return cliques


class Minimize(Route):
    """Any model to plain tables over its own variables, with no arc that could be removed."""

    def steps(self) -> list[str]:
        arbitrary = "keep it" if self._start.written else "follow the order of the variables"
        return [
            *self._factoring_steps(),
            self._start.step,
            "Delete each arc whose ends are independent given the other parents, in this graph or an equivalent one.",
            f"Where the direction of an arc is arbitrary, {arbitrary}.",
        ]

    def forecast(self) -> Forecast:
        # Thinning adds no parameter, and a table has at most two entries for each.
        return Forecast(2 * self._start.entries, ENTRY_BYTES * self._start.entries, exact=False)

    def run(self) -> Model:
        entries = self._start.entries
        what = f"Thinning a Bayesian network of {format_count(entries)} entries"
        require_memory(ENTRY_BYTES * entries, what, _ADVICE)
        require_time(costs.seconds(logs=_LOGS_PER_ENTRY * entries), what, _ADVICE)
        cards = self.source.structure.cards
        start = self._start.build()
        tables = minimal_tables(start, cards, self._rank(start))
        kept = {v: start[v] for v, table in tables.items() if table.variables == start[v].variables}
        return self._model(_network(tables | kept, cards))

    @cached_property
    def _start(self) -> Start:
        require_discrete(self.source, "A minimal Bayesian network")
        if self.source.kind == "spn":
            return start_from_spn(self.source)
        return start_from_factors(self.network.tabulated())

    def _rank(self, start: Tables) -> list[int]:
        """Arcs keep the directions that they were written with. Otherwise they leave the latent variables, and then
        follow the model's order."""
        if self._start.written:
            order = topological_order({v: set(table.variables) - {v} for v, table in start.items()})
        else:
            order = self.source.variables.positions([*self.source.latent, *self.source.visible])
        return np.argsort(order).tolist()


def _parameters(tables: Tables, cards: Ints) -> int:
    return sum(table.logs.size // cards[v] * (cards[v] - 1) for v, table in tables.items())


def _network(tables: Tables, cards: Ints) -> Network:
    """The tables with each variable's own axis last. A row that cannot occur gets the uniform distribution."""
    scopes = []
    arrays = []
    for v, (variables, logs) in sorted(tables.items()):
        rows = np.moveaxis(logs, variables.index(v), -1)
        scopes.append([*(u for u in variables if u != v), v])
        arrays.append(np.where(rows.max(axis=-1, keepdims=True) > -math.inf, rows, -math.log(cards[v])))
    return Network(Factors.from_logs(cards, scopes, arrays), directed=True)
