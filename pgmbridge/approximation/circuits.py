"""SPNs that are close to a target: Bayesian networks that were made narrow enough to trace, and learned mixtures."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmbridge import learn
from pgmbridge.approximation.networks import Graphs
from pgmbridge.approximation.target import Approximant, Target, while_gaining
from pgmbridge.converters.bn_to_spn import trace
from pgmbridge.core import costs
from pgmbridge.core.data import decode
from pgmbridge.core.errors import InvalidQuery, TooLarge
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.networks.greedy import Parents
from pgmbridge.learn.networks.narrowing import quick_plan, traced_edges, weakest_arcs
from pgmbridge.models.spn import SPN

_PRUNED = 0.02  # the most arcs that one round removes, as a share of all
_TRIED_ARCS = 20
_MOST_SHRINKAGE = 16  # a trace is tried if its bound is within this many times the room, since zeros may prune it
_LEAST_ROWS = 25_000
_SLICES = (20_000, 5000, 1200, 300, 75)  # of those rows
_ROWS_PER_EDGE = 20
_FULL_EFFORT = 50_000  # the edges at which the learner is given its usual effort
_FAIR_CLASSES = 8
_MOST_CLASSES = 64
_SPACING = 0.8  # below the best network that fits, one is traced at each such step in size, for the history


class _Narrowed(NamedTuple):
    """A graph with its score, the plan to trace it by, and a bound on the edges of the trace."""

    score: float
    graph: Parents
    plan: Plan
    edges: float


def circuits(target: Target, max_size: float) -> Iterator[Approximant]:
    """The candidates of all sorts. Only the learned ones have continuous leaves."""
    tree_score = -math.inf
    if target.domain.cards.all():
        graphs = Graphs(target)
        tree_score = target.score(graphs.network(graphs.tree()))
        yield from _traced(graphs, max_size)
    yield from while_gaining(_latent_classes(target, max_size, tree_score), patience=4)
    yield from _sliced(target, max_size)
    yield from while_gaining(_mixtures(target, max_size), patience=3)


def _candidate(target: Target, spn: SPN) -> Approximant:
    return Approximant(spn.size, target.score(spn), lambda: spn)


def _traced(graphs: Graphs, max_size: float) -> Iterator[Approximant]:
    target = graphs.target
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
    """The graph, and what is left as it loses the arcs that are worth least for the room that they take."""
    graph = list(start)
    while True:
        plan = quick_plan(graph, graphs.cards)
        yield _Narrowed(graphs.total(graph), list(graph), plan, traced_edges(plan))
        if not any(graph):
            return
        count = math.ceil(_PRUNED * sum(map(len, graph)))
        arcs = weakest_arcs(graph, plan, lambda u, v: graphs.without(v, graph[v], u)[1], tried=_TRIED_ARCS)
        for u, v in arcs[:count]:
            graph[v], _ = graphs.without(v, graph[v], u)


def _latent_classes(target: Target, max_size: float, tree_score: float) -> Iterator[Approximant]:
    """Mixtures of ever more products of leaves. They use few edges, and fill the gaps between the other sizes.

    If a fair number of them do worse than one tree, the target is not of their sort.
    """
    cases = target.some(_LEAST_ROWS)
    classes = 1
    while classes <= _MOST_CLASSES and (size := classes * (len(target.domain) + 1)) <= max_size:
        options = {"method": "random", "depth": 1, "width": classes, "iterations": _iterations(size, cases, 0.5)}
        candidate = _candidate(target, _learned(target, cases, target.generator(1, classes), **options))
        yield candidate
        if classes >= _FAIR_CLASSES and candidate.score < tree_score:
            return
        classes = math.ceil(1.25 * classes)


def _sliced(target: Target, max_size: float) -> Iterator[Approximant]:
    """The trees that LearnSPN grows from ever smaller slices. They are the smallest where few cases are possible."""
    cases = target.some(_LEAST_ROWS)
    for min_rows in _SLICES:
        spn = _learned(target, cases, target.generator(3, min_rows), method="learnspn", min_rows=min_rows)
        if spn.size > 2 * max_size:  # short of that, the next may be luckier
            return
        yield _candidate(target, _refitted(target, spn, cases))


def _mixtures(target: Target, max_size: float) -> Iterator[Approximant]:
    """What the default learner finds as its room doubles. It often uses only a quarter of that."""
    size = 16 * len(target.domain)
    while size <= 4 * max_size:
        effort = float(np.clip(size / _FULL_EFFORT, 0.1, 1))
        with suppress(InvalidQuery):  # there may be too little room for any
            cases = target.some(_LEAST_ROWS + _ROWS_PER_EDGE * size)
            spn = _learned(target, cases, target.generator(2, size), max_size=size, effort=effort)
            if spn.size > max_size:
                return
            yield _candidate(target, _refitted(target, spn, cases))
        size *= 2


def _learned(target: Target, cases: Cases, rng: np.random.Generator, **options: Any) -> SPN:
    types = {name: list(variable.states) or variable.kind for name, variable in target.domain.items()}
    train, valid, weights = _tables(target, cases)
    return learn.spn(train, valid, rng, weights=weights, types=types, **options)


def _refitted(target: Target, spn: SPN, draws: Cases) -> SPN:
    cases = target.train if target.enumerated else draws
    train, valid, weights = _tables(target, cases)
    iterations = _iterations(spn.size, cases, 3.0)
    return learn.parameters(
        spn, train, valid=valid, weights=weights, iterations=iterations, place=False, smoothing=0.05
    )


def _iterations(edges: int, cases: Cases, seconds: float) -> int:
    """How many of EM are predicted to take that long, within reason."""
    return int(np.clip(seconds / costs.seconds(entries=(edges + 1) * len(cases)), 5, 100))


def _tables(target: Target, cases: Cases) -> tuple[pd.DataFrame, pd.DataFrame, str]:
    """These cases and some held-out ones, as the learners take them, and the name of their column of weights."""
    [weights] = target.domain.fresh_names("weight", 1)
    held_out = target.held_out
    if not target.enumerated:
        held_out = held_out.take(np.arange(min(len(cases) // 4 + 1, len(held_out))))
    train, valid = (
        pd.concat([decode(target.domain, part.cells), pd.Series(part.weights, name=weights)], axis=1)
        for part in (cases, held_out)
    )
    return train, valid, weights
