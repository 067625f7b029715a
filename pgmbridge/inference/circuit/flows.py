"""Likelihoods, flows and posteriors of many cases: the pass that batched queries, EM and gradients share.

A flow (see `core.passes`) does not change when a circuit is normalised, and w · ∂ log S / ∂w is the flow of the edge
with weight w. For one case at a time, see `single`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.budget import require_memory, settings
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.jit.instructions import tally
from pgmbridge.core.leaves import add_statistics
from pgmbridge.core.parallel import for_ranges, over_ranges
from pgmbridge.inference.circuit import single
from pgmbridge.inference.circuit.blocks import Block, downward, upward
from pgmbridge.inference.circuit.program import Program, assign_slots

_BLOCK_CASES = ((1000, 256), (30_000, 128), (2**19, 64), (2**22, 16), (math.inf, 8))
"""Up to so many rows of scratch, a block has so many cases: enough to pay for visiting a node, and all in cache."""

_VERY_FAR = 100 * single.FAR  # a case with a lower log weight than minus this is done alone, by `single`


class Flows(NamedTuple):
    """What one pass learns. Totals count each case by its weight, and leave out cases of probability zero.

    Attributes:
        log_weights: Each case's log S(x). Subtract `circuit.log_partition` for its log-likelihood.
        edges: Beside `circuit.weights`, the total flow of each edge of a sum; 0 below a product.
        tables: Beside `circuit.tables`, a categorical leaf's total flow over the cases that show each state.
        statistics: From position `2 * at`, the totals of each leaf over numbers: see `core.estimation`.
    """

    log_weights: Floats
    edges: Floats
    tables: Floats
    statistics: Floats


class _Task(NamedTuple):
    """Weighted cases, and what to do with the flows that reach the leaves.

    Attributes:
        first_row: Empty to add up statistics. Otherwise each variable's first row in `posteriors`, or -1.
        means: Beside `params`, each leaf's mean.
        posteriors: A column for each case.
    """

    cells: Floats
    counts: Floats
    first_row: Ints = np.zeros(0, np.int64)
    means: Floats = np.zeros(0)
    posteriors: Floats = np.zeros((0, 0))


class FlowPass:
    """Passes over one circuit's graph. A call may name another `circuit` with that graph and other numbers.

    >>> import pgmbridge as pb
    >>> circuit = pb.SPN(0.2 * pb.Indicator("x", 0) + 0.8 * pb.Indicator("x", 1)).structure
    >>> FlowPass(circuit).flows(np.array([[0.0, 1.0, np.nan]])).edges.round(9).tolist()
    [1.2, 1.8]
    """

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self._cost = 10 + circuit.size / 4  # vector code takes several cases at each step

    def log_weights(self, cells: Floats, circuit: Circuit | None = None) -> Floats:
        """Each case's log S(x), with missing cells summed out."""
        program = self._program(circuit)
        cells = np.ascontiguousarray(cells, np.float64)
        logs = np.empty(cells.shape[1])
        scratch = _Scratch(self._reused_slots, len(logs), has_flows=False)

        def piece(first: int, stop: int) -> None:
            with scratch.borrow() as block:
                upward(program, block, cells, first, stop, logs)

        for_ranges(piece, len(logs), self._cost, "Evaluating the circuit", scratch.cases)
        return logs

    def flows(self, cells: Floats, counts: Floats | None = None, circuit: Circuit | None = None) -> Flows:
        """Likelihoods, edge flows and leaf statistics. `counts` gives each case a weight."""
        counts = np.ones(cells.shape[1]) if counts is None else np.ascontiguousarray(counts, np.float64)
        task = _Task(np.ascontiguousarray(cells, np.float64), counts)
        return self._run(task, self.circuit if circuit is None else circuit)

    def posteriors(self, cells: Floats, variables: Ints) -> Floats:
        """For each of these variables in turn, a row for the probability of each state, or one row for its mean.

        They hold for the cases in which that variable is missing. A case of probability zero gets NaN.
        """
        c = self.circuit
        start = offsets(np.maximum(c.cards[variables], 1))
        first_row = np.full(len(c.cards), -1)
        first_row[variables] = start[:-1]
        posteriors = np.zeros((start[-1], cells.shape[1]))
        task = _Task(
            np.ascontiguousarray(cells, np.float64), np.ones(cells.shape[1]), first_row, self._means, posteriors
        )
        posteriors[:, self._run(task, c).log_weights == -math.inf] = np.nan
        return posteriors

    def _run(self, task: _Task, circuit: Circuit) -> Flows:
        program = self._program(circuit)
        logs = np.empty(len(task.counts))
        scratch = _Scratch(self._own_slots, len(logs), has_flows=True)
        uses = self._leaf_uses

        def piece(first: int, stop: int) -> Flows:
            totals = Flows(
                logs, np.zeros(circuit.size), np.zeros(len(circuit.tables)), np.zeros(2 * len(circuit.params))
            )
            with scratch.borrow() as block:
                _expect(program, block, uses, task, first, stop, totals)
            return totals

        pieces = over_ranges(piece, len(logs), 3 * self._cost, "Passing flows through the circuit", scratch.cases)
        totals = next(pieces)
        for more in pieces:
            for total, part in zip(totals[1:], more[1:], strict=True):
                total += part
        for case in np.flatnonzero((logs > -math.inf) & (logs - program.log_scale < -_VERY_FAR)).tolist():
            flow = single.flow(circuit.normalized, Evidence(task.cells[:, case].copy()))
            totals.edges[:] += task.counts[case] * flow.edges
            own_rows = np.column_stack([circuit.leaves, circuit.leaves])
            _collect(program, own_rows, task.counts[case] * flow.nodes[:, None], task, case, 1, totals)
        return totals

    def _program(self, circuit: Circuit | None) -> Program:
        return self._own_program if circuit is None or circuit is self.circuit else Program.of(circuit)

    @cached_property
    def _own_program(self) -> Program:
        return Program.of(self.circuit)

    @cached_property
    def _reused_slots(self) -> Ints:
        return assign_slots(self.circuit.graph, True)

    @cached_property
    def _own_slots(self) -> Ints:
        return assign_slots(self.circuit.graph, False)

    @cached_property
    def _means(self) -> Floats:
        means = np.zeros(len(self.circuit.params))
        for group, _, places in self.circuit.numeric_groups:
            means[places[:, 0]] = group.moments()[0]
        return means

    @cached_property
    def _leaf_uses(self) -> Ints:
        """Rows of (leaf, slot of a flow into it): its own slot, or else that of each product above it."""
        c = self.circuit
        slots = self._own_slots
        edges = np.flatnonzero((c.kind[c.parent] == PRODUCT) & (slots[c.child] < 0))
        stored = c.leaves[slots[c.leaves] >= 0]
        return np.column_stack([np.append(c.child[edges], stored), slots[np.append(c.parent[edges], stored)]])


class _Scratch:
    """The blocks of one call, for so many `cases` each. A thread's next piece of work finds one already mapped."""

    def __init__(self, slots: Ints, cases: int, has_flows: bool) -> None:
        self._slots = slots
        self._rows = [int(slots.max()) + 2] * 2
        self._rows.append(self._rows[0] if has_flows else 0)
        self._spare: list[Block] = []
        total = sum(self._rows)
        best = next(cases for most, cases in _BLOCK_CASES if total <= most)
        self.cases = max(min(best, cases, int(settings.memory / (8 * total * settings.threads))), 1)
        require_memory(8 * total * self.cases, "A pass through the circuit")

    @contextmanager
    def borrow(self) -> Iterator[Block]:
        try:
            block = self._spare.pop()
        except IndexError:
            block = Block(self._slots, *map(self._aligned_zeros, self._rows))
        yield block
        self._spare.append(block)

    def _aligned_zeros(self, rows: int) -> Floats:
        flat = np.zeros(rows * self.cases + 8)
        skip = -flat.ctypes.data % 64 // 8  # to the start of a cache line
        return flat[skip : skip + rows * self.cases].reshape(rows, self.cases)


@lean_kernel
def _expect(p: Program, block: Block, uses: Ints, task: _Task, first: int, stop: int, totals: Flows) -> None:
    """Both passes over the cases `first:stop`. No flow starts from a case that is impossible or very far out."""
    for case in range(first, stop, block.values.shape[1]):
        count = min(block.values.shape[1], stop - case)
        upward(p, block, task.cells, case, case + count, totals.log_weights)
        for i in range(count):
            is_near = totals.log_weights[case + i] - p.log_scale >= -_VERY_FAR
            block.flows[block.slots[-1], i] = task.counts[case + i] if is_near else 0.0
        downward(p, block, count, totals.edges)
        _collect(p, uses, block.flows, task, case, count, totals)


@lean_kernel
def _collect(p: Program, uses: Ints, flows: Floats, task: _Task, case: int, count: int, totals: Flows) -> None:
    for use in range(len(uses)):
        leaf = uses[use, 0]
        flow = flows[uses[use, 1]]
        if not len(task.first_row):
            _add_statistics(p, leaf, task.cells[p.variable[leaf], case : case + count], flow, totals)
        elif task.first_row[p.variable[leaf]] >= 0:
            _add_posterior(p, leaf, flow[:count], task, case)


@inline_kernel
def _add_statistics(p: Program, leaf: int, xs: Floats, flow: Floats, totals: Flows) -> None:
    at = p.at[leaf]
    if p.kind[leaf] >= NUMERIC:
        add_statistics(p.kind[leaf], p.params[at:], xs, flow, totals.statistics[2 * at :])
    elif p.kind[leaf] == CATEGORICAL and p.cards[p.variable[leaf]] == 2:
        no = yes = 0.0
        for i in range(len(xs)):
            weight = flow[i]
            no = tally(no, weight if xs[i] == 0 else 0.0)
            yes = tally(yes, weight if xs[i] == 1 else 0.0)
        totals.tables[at] += no
        totals.tables[at + 1] += yes
    elif p.kind[leaf] == CATEGORICAL:
        for i in range(len(xs)):
            if xs[i] >= 0:
                totals.tables[at + int(xs[i])] += flow[i]


@inline_kernel
def _add_posterior(p: Program, leaf: int, flow: Floats, task: _Task, case: int) -> None:
    kind = p.kind[leaf]
    at = p.at[leaf]
    first_row = task.first_row[p.variable[leaf]] + (at if kind == INDICATOR else 0)
    for state in range(p.cards[p.variable[leaf]] if kind == CATEGORICAL else 1):
        factor = 1.0 if kind == INDICATOR else p.tables[at + state] if kind == CATEGORICAL else task.means[at]
        total = task.posteriors[first_row + state, case:]
        for i in range(len(flow)):
            total[i] += factor * flow[i]
