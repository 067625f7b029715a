"""SPNs that are close to a target: Bayesian networks that were made narrow enough to trace, and learned mixtures."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgmbridge import learn
from pgmbridge.approximation.networks import Graphs
from pgmbridge.approximation.target import Candidate, Target
from pgmbridge.converters.bn_to_spn import edges_and_bytes, trace
from pgmbridge.core import costs
from pgmbridge.core.arrays import flatten, owners
from pgmbridge.core.data import decode
from pgmbridge.core.errors import InvalidQuery, TooLarge
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.networks.greedy import Parents
from pgmbridge.models.spn import SPN

_PRUNED = 0.02  # the most arcs that one round removes, as a share of all
_MOST_SHRINKAGE = 16  # a trace is tried if its bound is within this many times the room, since zeros may prune it
_LEAST_ROWS = 30_000
_ROWS_PER_EDGE = 20
_FULL_EFFORT = 50_000  # the edges at which the learner is given its usual effort
_EM_SECONDS = 8.0  # predicted
_PATIENCE = 3  # doublings without a gain
_GAIN = 1e-4
_SPACING = 0.8  # below the best network that fits, one is traced at each such step in size, for the history


class _Narrowed(NamedTuple):
    """A graph with its score, the plan to trace it by, and a bound on the edges of the trace."""

    score: float
    graph: Parents
    plan: Plan
    edges: float


def circuits(target: Target, max_size: float) -> Iterator[Candidate]:
    """The candidates of both sorts. Only mixtures have continuous leaves."""
    if target.domain.cards.all():
        yield from _traced(target, max_size)
    yield from _mixtures(target, max_size)


def _candidate(target: Target, spn: SPN) -> Candidate:
    return Candidate(spn.size, target.score(spn), lambda: spn)


def _traced(target: Target, max_size: float) -> Iterator[Candidate]:
    graphs = Graphs(target)
    narrowed = [one for start in graphs.starts(max_size) for one in _narrowed(graphs, start)]
    most_edges = _MOST_SHRINKAGE * max_size
    for _, graph, plan, edges in sorted(narrowed, key=lambda one: -one.score):
        if edges <= most_edges or not any(graph):
            with suppress(TooLarge):
                circuit = normal_form(trace(graphs.network(graph).structure.tables, plan))
                if circuit.size <= max_size or not any(graph):
                    yield _candidate(target, SPN.from_structure(target.domain, circuit))
                    most_edges = _SPACING * edges
                if not any(graph):
                    return


def _narrowed(graphs: Graphs, start: Parents) -> Iterator[_Narrowed]:
    """The graph, and what is left as it loses the arcs that are worth least for the cliques that their ends are in."""
    graph = list(start)
    while True:
        scopes = [(*parents, v) for v, parents in enumerate(graph)]
        plan = plan_elimination(Hypergraph(graphs.cards, *flatten(scopes)), heuristic="weighted-min-fill")
        yield _Narrowed(graphs.total(graph), list(graph), plan, edges_and_bytes(plan, plan.sizes)[0])
        load = np.bincount(plan.members, np.minimum(plan.sizes, 1e100)[owners(plan.start)])
        arcs = [(u, v) for v, parents in enumerate(graph) for u in parents]
        if not arcs:
            return
        arcs.sort(key=lambda arc: graphs.without(arc[1], graph[arc[1]], arc[0])[1] / min(load[arc[0]], load[arc[1]]))
        for u, v in arcs[: math.ceil(_PRUNED * len(arcs))]:
            graph[v], _ = graphs.without(v, graph[v], u)


def _mixtures(target: Target, max_size: float) -> Iterator[Candidate]:
    """What the default learner finds as its room doubles, taken on by EM, until more room no longer helps."""
    domain = target.domain
    types = {name: list(variable.states) or variable.kind for name, variable in domain.items()}
    [weights] = domain.fresh_names("weight", 1)

    def as_table(cases: Cases) -> pd.DataFrame:
        return decode(domain, cases.cells).assign(**{weights: cases.weights})

    best = -math.inf
    stalled = 0
    for rung in count():
        size = 8 * len(domain) * 2**rung
        if size > 4 * max_size or stalled == _PATIENCE:  # the learner often uses only a quarter of its room
            return
        train = as_table(target.some(max(_LEAST_ROWS, _ROWS_PER_EDGE * size)))
        valid = as_table(target.held_out.take(np.arange(min(len(train), len(target.held_out)))))
        effort = float(np.clip(size / _FULL_EFFORT, 0.1, 1))
        try:
            spn = learn.spn(
                train, valid, target.generator(rung), weights=weights, types=types, max_size=size, effort=effort
            )
        except InvalidQuery:  # there is too little room for any
            continue
        if spn.size > max_size:
            return
        iterations = int(np.clip(_EM_SECONDS / costs.seconds(entries=max(spn.size, 1) * len(train)), 3, 100))
        spn = learn.parameters(
            spn, train, valid=valid, weights=weights, iterations=iterations, place=False, smoothing=0.05
        )
        candidate = _candidate(target, spn)
        yield candidate
        stalled = 0 if candidate.score > best + _GAIN else stalled + 1
        best = max(best, candidate.score)
