"""The PC algorithm, which keeps an arc only if no set of other variables makes its ends independent.

pgmpy runs the algorithm. The test is ours, so that missing cells and constant columns need no special care.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, xlogy

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.progress import progress
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.networks.greedy import Parents


def pc(cases: Cases, cards: Ints, significance: float, max_given: int) -> Parents:
    """Each variable's parents in one member of the equivalence class that the tests point to."""
    from pgmpy.causal_discovery import PC

    codes = np.nan_to_num(cases.cells, nan=-1).astype(np.int64)
    with progress("Independence tests", None) as advance:

        @functools.cache
        def tested(a: int, b: int, *given: int) -> float:
            advance(1)
            return p_value(codes, cases.weights, cards, a, b, given)

        def independent(a: int, b: int, given: Sequence[int], significance_level: float) -> bool:
            return tested(*sorted((a, b)), *sorted(given)) >= significance_level

        learner = PC("stable", independent, "pdag", significance, max_given, show_progress=False)
        pattern = learner.fit(pd.DataFrame(np.zeros((2, len(cards))))).causal_graph_  # the frame only names variables
    return _extension(len(cards), pattern.directed_edges, pattern.undirected_edges)


def p_value(codes: Ints, weights: Floats, cards: Ints, a: int, b: int, given: Sequence[int]) -> float:
    """The G-test of whether a and b are independent given the others, on the cases that show them all.

    Rows and columns that are empty within a context add no degrees of freedom.
    """
    columns = codes[[a, b, *given]]
    if columns.min() < 0:
        shown = (columns >= 0).all(axis=0)
        columns = columns[:, shown]
        weights = weights[shown]
    context = np.zeros(columns.shape[1], np.int64)
    contexts = 1
    for v, column in zip(given, columns[2:], strict=True):
        context = context * cards[v] + column
        contexts = contexts * cards[v]
        if contexts > len(context):
            context, seen = pd.factorize(context)
            contexts = len(seen)
    entry = (context * cards[a] + columns[0]) * cards[b] + columns[1]
    counts = np.bincount(entry, weights, contexts * cards[a] * cards[b]).reshape(contexts, cards[a], cards[b])
    by_a = counts.sum(axis=2)
    by_b = counts.sum(axis=1)
    totals = by_a.sum(axis=1)
    half = sum(sign * xlogy(n, n).sum() for sign, n in ((1, counts), (-1, by_a), (-1, by_b), (1, totals)))
    freedom = (((by_a > 0).sum(axis=1) - 1) * ((by_b > 0).sum(axis=1) - 1))[totals > 0].sum()
    return float(chdtrc(freedom, max(2 * half, 0))) if freedom else 1.0


def _extension(n: int, directed: Any, undirected: Any) -> Parents:
    """An acyclic graph on the same edges, with the same v-structures if there is one (Dor and Tarsi).

    Tests on finite data can contradict each other. Then the variable that breaks the fewest rules is the next sink.
    """
    neighbours: list[set[int]] = [set() for _ in range(n)]
    arcs = {(int(u), int(v)) for u, v in directed}
    for u, v in itertools.chain(arcs, undirected):
        neighbours[u].add(int(v))
        neighbours[v].add(int(u))

    def faults(v: int) -> tuple[int, int, int]:
        loose = [u for u in neighbours[v] if (u, v) not in arcs]
        new_colliders = sum(len(neighbours[v] - neighbours[u] - {u}) for u in loose)
        return sum((v, u) in arcs for u in loose), new_colliders, -v

    parents: Parents = [()] * n
    left = set(range(n))
    while left:
        left.remove(sink := min(left, key=faults))
        parents[sink] = tuple(sorted(neighbours[sink]))
        for u in parents[sink]:
            neighbours[u].remove(sink)
    return parents
