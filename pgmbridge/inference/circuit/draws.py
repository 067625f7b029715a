"""Ancestral sampling: each draw walks down one induced tree."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, INDICATOR, POISSON, PRODUCT, SUM, Dag
from pgmbridge.core.data import code_type
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.core.leaves.ziggurat import normal
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.random import new_key, uniform


class TreeSampler:
    """Draws from a circuit whose sums choose in proportion to `weights`, and whose categorical leaves are `tables`.

    A gated sum (see `blocks`) writes its choice into its variable's cell.
    """

    def __init__(self, dag: Dag, weights: Floats, tables: Floats) -> None:
        edges, states, leaves = weights.copy(), tables.copy(), dag.leaves
        graph = dag.cards, dag.kind, dag.variable, dag.start, dag.child, dag.at
        self._dag, self._arrays = dag, (*graph, dag.params, edges, states, _prepare(*graph, edges, states))
        self._counted = np.unique(dag.variable[leaves[dag.kind[leaves] == POISSON]])

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[Any]:
        """`count` complete cases, as cells."""
        dag, key = self._dag, new_key(rng)
        cells = np.empty((len(dag.cards), count), code_type(dag.cards))
        block = int(np.clip(2**21 // len(dag.cards), 64, 4096))

        def piece(first: int, stop: int) -> None:
            heads, links = np.zeros(len(dag), np.uint16), np.empty((len(dag.cards), min(block, count) + 1), np.uint16)
            _walk(*self._arrays, key, first, stop, heads, links, np.empty(block, np.uint16), np.empty(block), cells)

        if count:
            for_ranges(piece, count, 4 * len(dag.cards) + len(dag) / block, "Sampling", block)
        for v in self._counted.tolist():
            cells[v] = rng.poisson(cells[v])
        return cells


@kernel
def _prepare(
    cards: Ints, kind: Ints, variable: Ints, start: Ints, child: Ints, at: Ints, edges: Floats, states: Floats
) -> Ints:
    """Turn each distribution into its running total, which ends at exactly 1. Returns one variable below each node."""
    below = variable.copy()
    for node in range(len(kind)):
        if kind[node] < INDICATOR:
            below[node] = below[child[start[node]]]
        if kind[node] == SUM:
            totals = edges[start[node] : start[node + 1]]
        elif kind[node] == CATEGORICAL:
            totals = states[at[node] : at[node] + cards[variable[node]]]
        else:
            continue
        for k in range(1, len(totals)):
            totals[k] += totals[k - 1]
        for k in range(len(totals)):
            totals[k] /= totals[-1]
    return below


@inline_kernel
def _choose(totals: Floats, key: int, counter: int, cases: Ints, choices: Floats) -> None:
    """For each case, the first choice whose running total reaches a uniform draw."""
    if len(totals) == 2:
        for i in range(len(cases)):
            choices[i] = 1.0 if totals[0] < uniform(key, counter + cases[i]) else 0.0
        return
    for i in range(len(cases)):
        u, low, count = uniform(key, counter + cases[i]), 0, len(totals)
        while count > 16:
            half = count >> 1
            low, count = (low + half, count - half) if totals[low + half - 1] < u else (low, half)
        rest = totals[low:]
        for k in range(count - 1):
            low += rest[k] < u
        choices[i] = low


@lean_kernel
def _walk(
    cards: Ints,
    kind: Ints,
    variable: Ints,
    start: Ints,
    child: Ints,
    at: Ints,
    params: Floats,
    edges: Floats,
    states: Floats,
    below: Ints,
    key: int,
    first: int,
    stop: int,
    heads: Ints,
    links: Ints,
    spare: Ints,
    choices: Floats,
    cells: NDArray[Any],
) -> None:
    """Take blocks of cases down the circuit together. A Poisson leaves its rate in the cell.

    The cases that wait at a node are a linked list, numbered from 1. The nodes at which one case waits have disjoint
    scopes, so the variable `below` a node gives it a row of `links` that is free for its cases.
    """
    root = len(kind) - 1
    for base in range(first, stop, len(spare)):
        heads[root] = min(len(spare), stop - base)
        for case in range(heads[root]):
            links[below[root], case + 1] = case
        for node in range(root, -1, -1):
            if not heads[node]:
                continue
            count, waiting, link = 0, heads[node], links[below[node]]
            while waiting:
                spare[count], waiting = waiting - 1, link[waiting]
                count += 1
            heads[node], cases = 0, spare[:count]
            for k in range(start[node + 1] - start[node] if kind[node] == PRODUCT else 1):
                part = child[start[node] + k] if kind[node] == PRODUCT else node
                if part != node and kind[part] < INDICATOR:
                    waiting, link = heads[part], links[below[part]]
                    for i in range(count):
                        link[cases[i] + 1], waiting = waiting, cases[i] + 1
                    heads[part] = waiting
                    continue
                row, place = cells[variable[part], base:], at[part]
                if kind[part] == GAUSSIAN:
                    mean, std, counter = params[place], params[place + 1], part * cells.shape[1] + base
                    for i in range(count):
                        row[cases[i]] = mean + std * normal(key, counter + cases[i])
                elif kind[part] == INDICATOR or kind[part] == POISSON:
                    value = place if kind[part] == INDICATOR else params[place]
                    for i in range(count):
                        row[cases[i]] = value
                else:
                    is_sum = kind[part] == SUM
                    totals = (
                        edges[start[part] : start[part + 1]]
                        if is_sum
                        else states[place : place + cards[variable[part]]]
                    )
                    _choose(totals, key, part * cells.shape[1] + base, cases, choices)
                    for i in range(count if variable[part] >= 0 else 0):
                        row[cases[i]] = choices[i]
                    for i in range(count if is_sum else 0):
                        chosen = child[start[part] + int(choices[i])]
                        links[below[chosen], cases[i] + 1], heads[chosen] = heads[chosen], cases[i] + 1
