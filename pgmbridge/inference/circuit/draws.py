"""Ancestral sampling: each draw walks down one induced tree."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT, SUM, Dag
from pgmbridge.core.data import code_type
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.core.leaves import draw
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.random import new_key, uniform
from pgmbridge.inference.circuit.leaves import interval_logs

_NO_STATES = np.empty(0, np.int64)


class _CumulativeDag(NamedTuple):
    """A `Dag` in which the weights of each sum and the probabilities of each categorical leaf are running totals.

    `below` has one variable of each node's scope, and `states` is as for `TreeSampler`.
    """

    cards: Ints
    kind: Ints
    variable: Ints
    start: Ints
    child: Ints
    at: Ints
    edge_totals: Floats
    state_totals: Floats
    below: Ints
    states: Ints


class _Queues(NamedTuple):
    """The cases of a block that wait at each node, as linked lists in which they are numbered from 1.

    The nodes at which one case waits have disjoint scopes, so the variable `below` a node gives it a row of `links`
    that is free for its cases. `cases` holds those of the node that is being served, and `choices` what they draw.
    """

    heads: Ints
    links: Ints
    cases: Ints
    choices: Floats


class TreeSampler:
    """Draws from a circuit whose sums choose in proportion to `weights`, and whose categorical leaves are `tables`.

    A sum that has a variable writes into its cell the one of `states` that stands beside the edge that is taken.
    """

    def __init__(self, dag: Dag, weights: Floats, tables: Floats, states: Ints = _NO_STATES) -> None:
        self._dag = dag
        graph = dag.cards, dag.kind, dag.variable, dag.start, dag.child, dag.at
        self._nodes = _CumulativeDag(*graph, weights.copy(), tables.copy(), dag.variable.copy(), states)
        _accumulate(self._nodes)

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        """`count` complete cases that agree with the evidence, which the weights and tables have taken in."""
        cells = self.draw(count, rng, keep_leaves=bool(evidence.ranges))
        if evidence.ranges:
            draw_numbers(self._dag, cells, evidence, rng)
        cells[evidence.observed] = evidence.values[evidence.observed, None]
        return cells

    def draw(self, count: int, rng: np.random.Generator, keep_leaves: bool = False) -> NDArray[Any]:
        """`count` cases as cells. With `keep_leaves`, a continuous variable or a count holds its leaf."""
        dag = self._dag
        key = new_key(rng)
        cells = np.empty((len(dag.cards), count), code_type(dag.cards))
        block = int(np.clip(2**21 // len(dag.cards), 64, 4096))
        params = dag.params if dag.numeric_leaves and not keep_leaves else None

        def piece(first: int, stop: int) -> None:
            links = np.empty((len(dag.cards), min(block, count) + 1), np.uint16)
            queues = _Queues(np.zeros(len(dag), np.uint16), links, np.empty(block, np.uint16), np.empty(block))
            _walk(self._nodes, params, queues, key, first, stop, cells)

        if count:
            for_ranges(piece, count, 4 * len(dag.cards) + len(dag) / block, "Sampling", block)
        return cells


def draw_numbers(dag: Dag, cells: NDArray[Any], evidence: Evidence, rng: np.random.Generator) -> None:
    """In the row of each continuous variable or count, replace the leaves by draws that agree with the evidence."""
    for variable, leaves in dag.numeric_leaves.items():
        if not math.isnan(evidence.values[variable]):
            cells[variable] = evidence.values[variable]
        elif variable in evidence.ranges:
            rows = np.searchsorted(leaves, cells[variable])
            cells[variable] = _draw_within(dag, leaves, rows, evidence.ranges[variable], rng)
        else:
            cells[variable] = _draw_each(dag.kind, dag.at, dag.params, cells[variable].astype(np.int64), new_key(rng))


def _draw_within(dag: Dag, leaves: Ints, rows: Ints, intervals: Floats, rng: np.random.Generator) -> Floats:
    """From each of `leaves[rows]`, draw an interval by its mass, and then a value in it by inverting its `cdf`."""
    logs = interval_logs(dag, leaves, intervals)[:, rows]
    chosen = np.argmax(logs + rng.gumbel(size=logs.shape), axis=0)
    values = np.full(len(rows), intervals[0, 0])  # stays so only in a case of weight zero
    for k, (low, high) in enumerate(intervals):
        cases = np.flatnonzero((chosen == k) & (logs[k] > -math.inf))
        if len(cases):
            used, own = np.unique(rows[cases], return_inverse=True)
            values[cases] = dag.distributions(leaves[used], low, high).quantiles(own, rng.uniform(1e-17, 1, len(own)))
    return values


@kernel
def _draw_each(kind: Ints, at: Ints, params: Floats, leaves: Ints, key: int) -> Floats:
    values = np.empty(len(leaves))
    one_case = np.zeros(1, np.uint16)
    for i in range(len(leaves)):
        draw(kind[leaves[i]], params[at[leaves[i]] :], key, i, one_case, values[i:])
    return values


@lean_kernel
def _accumulate(nodes: _CumulativeDag) -> None:
    """Turn each distribution into its running total, which ends at exactly 1, and fill in `below`."""
    for node in range(len(nodes.kind)):
        if nodes.kind[node] < INDICATOR:
            nodes.below[node] = nodes.below[nodes.child[nodes.start[node]]]
        if nodes.kind[node] == SUM:
            totals = nodes.edge_totals[nodes.start[node] : nodes.start[node + 1]]
        elif nodes.kind[node] == CATEGORICAL:
            totals = nodes.state_totals[nodes.at[node] : nodes.at[node] + nodes.cards[nodes.variable[node]]]
        else:
            continue
        for k in range(1, len(totals)):
            totals[k] += totals[k - 1]
        for k in range(len(totals)):
            totals[k] /= totals[-1]


@lean_kernel
def _walk(
    nodes: _CumulativeDag, params: Floats | None, queues: _Queues, key: int, first: int, stop: int, cells: Ints
) -> None:
    """Take blocks of cases down the circuit together, so that each node is visited once for a block.

    Without the leaves' `params`, no number is drawn, and the compiler leaves out the code of every family.
    """
    root = len(nodes.kind) - 1
    for base in range(first, stop, len(queues.cases)):
        for case in range(min(len(queues.cases), stop - base)):
            _enqueue(nodes, queues, root, case)
        for node in range(root, -1, -1):
            if not queues.heads[node]:
                continue
            count = _dequeue(nodes, queues, node)
            cases = queues.cases[:count]
            is_product = nodes.kind[node] == PRODUCT
            for k in range(nodes.start[node + 1] - nodes.start[node] if is_product else 1):
                part = nodes.child[nodes.start[node] + k] if is_product else node
                counter = part * cells.shape[1] + base
                row = cells[nodes.variable[part], base:]
                if nodes.kind[part] >= INDICATOR:
                    _draw_leaf(nodes, params, part, key, counter, cases, queues.choices, row)
                elif is_product:
                    for i in range(count):
                        _enqueue(nodes, queues, part, cases[i])
                else:
                    _draw_children(nodes, queues, node, key, counter, cases, row)


@inline_kernel
def _enqueue(nodes: _CumulativeDag, queues: _Queues, node: Any, case: int) -> None:
    queues.links[np.uint32(nodes.below[node]), case + 1] = queues.heads[node]
    queues.heads[node] = case + 1


@inline_kernel
def _dequeue(nodes: _CumulativeDag, queues: _Queues, node: int) -> int:
    """Move the cases that wait at a node to `queues.cases`, and return their number."""
    links = queues.links[nodes.below[node]]
    waiting = queues.heads[node]
    queues.heads[node] = 0
    count = 0
    while waiting:
        queues.cases[count] = waiting - 1
        waiting = links[waiting]
        count += 1
    return count


@inline_kernel
def _draw_children(
    nodes: _CumulativeDag, queues: _Queues, node: int, key: int, counter: int, cases: Ints, row: Ints
) -> None:
    first = nodes.start[node]
    _choose(nodes.edge_totals[first : nodes.start[node + 1]], key, counter, cases, queues.choices)
    for i in range(len(cases)):
        _enqueue(nodes, queues, np.uint32(nodes.child[first + int(queues.choices[i])]), cases[i])
    if nodes.variable[node] >= 0:
        for i in range(len(cases)):
            row[cases[i]] = nodes.states[first + int(queues.choices[i])]


@inline_kernel
def _draw_leaf(
    nodes: _CumulativeDag, params: Floats | None, leaf: int, key: int, counter: int, cases: Ints, choices: Floats,
    row: Ints,
) -> None:  # fmt: skip
    kind = nodes.kind[leaf]
    at = nodes.at[leaf]
    if kind == CATEGORICAL:
        _choose(nodes.state_totals[at : at + nodes.cards[nodes.variable[leaf]]], key, counter, cases, choices)
        for i in range(len(cases)):
            row[cases[i]] = choices[i]
    elif params is not None and kind >= NUMERIC:
        draw(kind, params[at:], key, counter, cases, row)
    else:
        value = at if kind == INDICATOR else leaf
        for i in range(len(cases)):
            row[cases[i]] = value


@inline_kernel
def _choose(totals: Floats, key: int, counter: int, cases: Ints, choices: Floats) -> None:
    """For each case, the first choice whose running total reaches a uniform draw."""
    if len(totals) == 2:
        for i in range(len(cases)):
            choices[i] = 1.0 if totals[0] < uniform(key, counter + cases[i]) else 0.0
        return
    for i in range(len(cases)):
        u = uniform(key, counter + cases[i])
        low = 0
        count = len(totals)
        while count > 16:
            half = count >> 1
            low, count = (low + half, count - half) if totals[low + half - 1] < u else (low, half)
        rest = totals[low:]
        for k in range(count - 1):
            low += rest[k] < u
        choices[i] = low
