"""Changing a graph so that its network can be traced within a number of edges, at the least loss of score."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from pgmbridge.converters.bn_to_spn import edges_and_bytes
from pgmbridge.core.arrays import Floats, Ints, flatten, owners
from pgmbridge.core.ordering import find_cycle
from pgmbridge.graphs.elimination import THOROUGH, improve, plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.history import learning_curve
from pgmbridge.learn.networks.greedy import Parents, Rules, search
from pgmbridge.learn.networks.scores import Families, Terms

_STAGES = (30, 3, 1, 1)  # the room at each, as a multiple of the last
_PRIOR = 5.0  # of the BDeu score, which unlike BIC can afford large tables with many zeros
_ROUNDS = 3
_TRIED_ARCS = 200
_FAR = 20  # while a round takes more arcs than this, none is tried first
_TRIED_PARENTS = 4  # for each variable
_MOST_ADDITIONS = 2000  # that are tried in one stage


def scopes_of(graph: Parents, cards: Ints) -> Hypergraph:
    return Hypergraph(cards, *flatten([(*parents, v) for v, parents in enumerate(graph)]))


def quick_plan(graph: Parents, cards: Ints) -> Plan:
    return plan_elimination(scopes_of(graph, cards), heuristic="weighted-min-fill")


def traced_edges(plan: Plan) -> float:
    """At most how many edges the trace has."""
    return edges_and_bytes(plan, plan.sizes)[0]


def weakest_arcs(graph: Parents, plan: Plan, loss: Callable[[int, int], float], tried: int) -> list[tuple[int, int]]:
    """The arcs u → v of a planned graph, those first whose removal loses the least for the room that it makes.

    The room is guessed from the buckets that the arc's ends are in. The `tried` best are then taken out one at a time
    to see what they really save, since the fill-in that an arc causes may be caused by others too.
    """
    cards, start, scope = plan.graph
    crowding = np.bincount(plan.members, _bulk(plan)[owners(plan.start)])
    arcs = [(u, v) for v, parents in enumerate(graph) for u in parents]
    arcs.sort(key=lambda arc: loss(*arc) / max(crowding[arc[0]], crowding[arc[1]]))

    def price(arc: tuple[int, int]) -> float:
        u, v = arc
        at = start[v] + graph[v].index(u)
        without = Plan.of(Hypergraph(cards, start - (start > at), np.delete(scope, at)), plan.order)
        saved = np.sum(_bulk(plan) - _bulk(without))
        return loss(u, v) / (saved + 1e-3 * max(crowding[u], crowding[v]))

    return sorted(arcs[:tried], key=price) + arcs[tried:]


def _bulk(plan: Plan) -> Floats:
    """The root of each bucket's size, so that the largest does not hide the others."""
    return np.sqrt(np.minimum(plan.sizes, 1e300))


def narrowed(graph: Parents, cases: Cases, cards: Ints, max_size: float) -> tuple[Parents, Plan]:
    """A graph for these complete cases, and a plan that traces it within `max_size` edges if any graph can be.

    The room shrinks in stages. Each rearranges the arcs within the present cliques, where they cost little room. It
    then removes arcs until the graph fits, and adds any that still have room.
    """
    narrowing = _Narrowing(graph, cases, cards)
    for multiple in _STAGES:
        narrowing.rearrange()
        narrowing.remove_arcs(multiple * max_size)
        narrowing.add_arcs(multiple * max_size)
    return narrowing.graph, narrowing.plan


class _Narrowing:
    """The present `graph`, and the best `plan` found for it."""

    def __init__(self, graph: Parents, cases: Cases, cards: Ints) -> None:
        self.graph = list(graph)
        self.plan = quick_plan(graph, cards)
        self._cases = cases
        self._cards = cards
        self._terms = Terms.of("bdeu", _PRIOR, cases)
        self._families = Families(cases, cards, self._terms)
        self._families.shortlisted = True

    def rearrange(self) -> None:
        """Search again, with arcs only between variables that share a clique."""
        count = len(self.graph)
        adjacent = np.zeros((count, count), np.bool_)
        for bucket in self.plan.buckets:
            adjacent[np.ix_(bucket, bucket)] = True
        families = Families(self._cases, self._cards, self._terms, [*map(np.flatnonzero, adjacent)])
        with learning_curve("Narrowing the network", None, "step") as curve:
            self.graph = search(families, Rules(self.graph, np.zeros_like(adjacent), count), _ROUNDS, curve)
        self._replan()
        self._improve_plan()

    def remove_arcs(self, max_size: float) -> None:
        gains = [self._gains(v, may_grow=False) for v in range(len(self.graph))]
        while (size := traced_edges(self.plan)) > max_size and any(self.graph):
            count = math.ceil(math.log(min(size, 1e300) / max_size))
            arcs = weakest_arcs(self.graph, self.plan, lambda u, v: -gains[v][u], _TRIED_ARCS if count < _FAR else 0)
            for u, v in arcs[:count]:
                self.graph[v] = tuple(parent for parent in self.graph[v] if parent != u)
                gains[v] = self._gains(v, may_grow=False)
            self._replan()
        self._improve_plan()

    def add_arcs(self, max_size: float) -> None:
        """Those that gain the most go first."""
        gains = [self._gains(v, may_grow=True) for v in range(len(self.graph))]
        best = [(-row[u], u, v) for v, row in enumerate(gains) for u in np.argsort(-row)[:_TRIED_PARENTS].tolist()]
        for _, u, v in sorted(best)[:_MOST_ADDITIONS]:
            before = self.graph[v]
            if u in before or gains[v][u] <= 0:
                continue
            self.graph[v] = (*before, u)
            plan = Plan.of(scopes_of(self.graph, self._cards), self.plan.order)
            if traced_edges(plan) <= max_size and not find_cycle(self.graph):
                self.plan = plan
                gains[v] = self._gains(v, may_grow=True)
            else:
                self.graph[v] = before

    def _gains(self, v: int, may_grow: bool) -> Floats:
        return self._families.gains(v, self.graph[v], may_grow)[1]

    def _replan(self) -> None:
        fresh = quick_plan(self.graph, self._cards)
        self.plan = min(Plan.of(fresh.graph, self.plan.order), fresh, key=traced_edges)

    def _improve_plan(self) -> None:
        self.plan = min(self.plan, improve(self.plan, THOROUGH), key=traced_edges)
