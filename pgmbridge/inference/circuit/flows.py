"""Likelihoods and flows of many cases: the pass that batched queries, EM and gradients share.

The *flow* of an edge or a node is the posterior probability that a case's induced tree uses it. It does not change
when a circuit is normalised, and w · ∂ log S / ∂w is the flow of the edge with weight w. For one case at a time, see
`rows`.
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
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, INDICATOR, PRODUCT
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.jit.instructions import tally
from pgmbridge.core.parallel import for_ranges, over_ranges
from pgmbridge.inference.circuit.blocks import downward, upward
from pgmbridge.inference.circuit.lanes import fill, scratch
from pgmbridge.inference.circuit.program import Program, assign_slots


class Flows(NamedTuple):
    """What one pass learns. Totals count each case by its weight, and leave out cases of probability zero.

    Attributes:
        log_weights: Each case's log S(x). Subtract `circuit.log_partition` for its log-likelihood.
        edges: Beside `circuit.weights`, the total flow of each edge of a sum; 0 below a product.
        tables: Beside `circuit.tables`, a categorical leaf's total flow over the cases that show each state.
        moments: Row `at // 2` has a Gaussian or Poisson leaf's totals of flow, flow · d and flow · d² over the cases
            that show its variable, where d is the value minus the leaf's present mean or rate.
    """

    log_weights: Floats
    edges: Floats
    tables: Floats
    moments: Floats


class FlowPass:
    """Passes over one circuit's graph. A call may name another `circuit` with that graph and other numbers.

    >>> import pgmbridge as pb
    >>> circuit = pb.SPN(0.2 * pb.Indicator("x", 0) + 0.8 * pb.Indicator("x", 1)).structure
    >>> FlowPass(circuit).flows(np.array([[0.0, 1.0, np.nan]])).edges.round(9).tolist()
    [1.2, 1.8]
    """

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit

    def log_weights(self, cells: Floats, circuit: Circuit | None = None) -> Floats:
        """Each case's log S(x), with missing cells summed out."""
        program, cells, out = self._program(circuit), np.ascontiguousarray(cells, np.float64), np.empty(cells.shape[1])
        slots, rows = self._reused_slots
        space = _Space([rows] * 2, len(out))

        def piece(first: int, stop: int) -> None:
            with space.borrow() as (values, powers):
                upward(program, slots, cells, first, stop, values, powers, out)

        for_ranges(piece, len(out), self._cost, "Evaluating the circuit", space.lanes)
        return out

    def flows(self, cells: Floats, counts: Floats | None = None, circuit: Circuit | None = None) -> Flows:
        """Likelihoods, edge flows and leaf statistics. `counts` gives each case a weight."""
        program, cells, out = self._program(circuit), np.ascontiguousarray(cells, np.float64), np.empty(cells.shape[1])
        weights = np.ones(len(out)) if counts is None else np.ascontiguousarray(counts, np.float64)
        slots, rows = self._own_slots
        space, uses = _Space([rows] * 3, len(out)), self._leaf_uses

        def piece(first: int, stop: int) -> tuple[Floats, Floats, Floats]:
            totals = (
                np.zeros(len(program.child)),
                np.zeros(len(program.tables)),
                np.zeros((len(program.params) // 2, 3)),
            )
            with space.borrow() as (values, powers, flows):
                _expect(program, slots, uses, cells, weights, first, stop, values, powers, flows, out, *totals)
            return totals

        pieces = over_ranges(piece, len(out), 3 * self._cost, "Passing flows through the circuit", space.lanes)
        totals = next(pieces)
        for parts in pieces:
            for total, part in zip(totals, parts, strict=True):
                total += part
        return Flows(out, *totals)

    def best_guesses(self, cells: Floats) -> Floats:
        """As `Engine.best_guesses`."""
        program, cells, out = self._program(None), np.ascontiguousarray(cells, np.float64), np.empty(cells.shape[1])
        slots, rows = self._own_slots
        start, guesses, ones = offsets(np.maximum(program.cards, 1)), cells.copy(), np.ones(len(out))
        space, uses = _Space([rows] * 3 + [int(start[-1])], len(out)), self._leaf_uses
        unread = np.zeros(len(program.child)), np.zeros(0), np.zeros((0, 3))

        def piece(first: int, stop: int) -> None:
            with space.borrow() as (values, powers, flows, posterior):
                for case in range(first, stop, space.lanes):
                    end = min(case + space.lanes, stop)
                    _expect(program, slots, uses[:0], cells, ones, case, end, values, powers, flows, out, *unread)
                    _guess(program, uses, start, flows, posterior, out[case:end], guesses, case)

        for_ranges(piece, len(out), 4 * self._cost, "Filling in missing cells", space.lanes)
        guesses[program.counted] = np.where(np.isnan(cells), np.rint(guesses), cells)[program.counted]
        return guesses

    def _program(self, circuit: Circuit | None) -> Program:
        return self._own_program if circuit is None or circuit is self.circuit else Program.of(circuit)

    @cached_property
    def _own_program(self) -> Program:
        return Program.of(self.circuit)

    @property
    def _cost(self) -> float:
        return 10 + self.circuit.size / 4  # vector code takes several cases at each step

    @cached_property
    def _reused_slots(self) -> tuple[Ints, int]:
        return self._slots(reuse=True)

    @cached_property
    def _own_slots(self) -> tuple[Ints, int]:
        return self._slots(reuse=False)

    def _slots(self, reuse: bool) -> tuple[Ints, int]:
        slots = assign_slots(self.circuit.kind, self.circuit.start, self.circuit.child, reuse)
        return slots, int(slots.max()) + 2

    @cached_property
    def _leaf_uses(self) -> Ints:
        """Rows of (leaf, slot of a flow into it): its own slot, or else that of each product above it."""
        c, slots = self.circuit, self._own_slots[0]
        edges = np.flatnonzero((c.kind[c.parent] == PRODUCT) & (slots[c.child] < 0))
        stored = c.leaves[slots[c.leaves] >= 0]
        return np.column_stack([np.append(c.child[edges], stored), slots[np.append(c.parent[edges], stored)]])


class _Space:
    """The scratch arrays of one call, with these numbers of rows. A thread's next piece of work finds them mapped.

    Attributes:
        lanes: Cases per block: enough to spread the cost of visiting a node, and few enough to stay in cache.
    """

    def __init__(self, rows: list[int], cases: int) -> None:
        total = sum(rows)
        lanes = (
            256 if total <= 1000 else 128 if total <= 30_000 else 64 if total <= 2**19 else 16 if total <= 2**22 else 8
        )
        fitting = int(settings.memory / (8 * total * settings.threads))
        self.lanes, self._rows, self._spare = max(min(lanes, cases, fitting), 1), rows, list[list[Floats]]()
        require_memory(8 * total * self.lanes, "A pass through the circuit")

    @contextmanager
    def borrow(self) -> Iterator[list[Floats]]:
        try:
            arrays = self._spare.pop()
        except IndexError:
            arrays = [scratch(rows, self.lanes) for rows in self._rows]
        yield arrays
        self._spare.append(arrays)


@lean_kernel
def _expect(
    p: Program,
    slots: Ints,
    uses: Ints,
    cells: Floats,
    counts: Floats,
    first: int,
    stop: int,
    values: Floats,
    powers: Floats,
    flows: Floats,
    out: Floats,
    edges: Floats,
    tables: Floats,
    moments: Floats,
) -> None:
    for case in range(first, stop, values.shape[1]):
        lanes = min(values.shape[1], stop - case)
        upward(p, slots, cells, case, case + lanes, values, powers, out)
        for i in range(lanes):
            flows[slots[-1], i] = counts[case + i] if out[case + i] > -math.inf else 0.0
        downward(p, slots, lanes, values, powers, flows, edges)
        for use in range(len(uses)):
            leaf = uses[use, 0]
            _add_statistics(p, leaf, cells[p.variable[leaf], case:], flows[uses[use, 1]], lanes, tables, moments)


@inline_kernel
def _add_statistics(
    p: Program, leaf: int, x: Floats, flow: Floats, lanes: int, tables: Floats, moments: Floats
) -> None:
    at = p.at[leaf]
    if p.kind[leaf] >= GAUSSIAN:
        mean, total, first, second = p.params[at], 0.0, 0.0, 0.0
        for i in range(lanes):
            weight, distance = flow[i], x[i] - mean
            weight, distance = (weight, distance) if x[i] == x[i] else (0.0, 0.0)
            total, first = tally(total, weight), tally(first, weight * distance)
            second = tally(second, weight * distance * distance)
        moments[at // 2, 0] += total
        moments[at // 2, 1] += first
        moments[at // 2, 2] += second
    elif p.kind[leaf] == CATEGORICAL and p.cards[p.variable[leaf]] == 2:
        no = yes = 0.0
        for i in range(lanes):
            weight = flow[i]
            no, yes = tally(no, weight if x[i] == 0 else 0.0), tally(yes, weight if x[i] == 1 else 0.0)
        tables[at] += no
        tables[at + 1] += yes
    elif p.kind[leaf] == CATEGORICAL:
        for i in range(lanes):
            if x[i] >= 0:
                tables[at + int(x[i])] += flow[i]


@lean_kernel
def _guess(
    p: Program, uses: Ints, start: Ints, flows: Floats, posterior: Floats, logs: Floats, guesses: Floats, case: int
) -> None:
    """Fill in a block. Variable v's probabilities, or its mean, are gathered in the rows from `start[v]` on."""
    lanes = len(logs)
    for row in range(len(posterior)):
        fill(posterior[row], 0.0, lanes)
    for use in range(len(uses)):
        leaf, flow = uses[use, 0], flows[uses[use, 1]]
        kind, v, at = p.kind[leaf], p.variable[leaf], p.at[leaf]
        for state in range(p.cards[v] if kind == CATEGORICAL else 1):
            total = posterior[start[v] + (at if kind == INDICATOR else state)]
            factor = 1.0 if kind == INDICATOR else p.tables[at + state] if kind == CATEGORICAL else p.params[at]
            for i in range(lanes):
                total[i] += factor * flow[i]
    for v in range(len(p.cards)):
        for i in range(lanes):
            if math.isnan(guesses[v, case + i]) and logs[i] > -math.inf:
                best = start[v]
                for row in range(start[v] + 1, start[v + 1]):
                    if posterior[row, i] > posterior[best, i]:
                        best = row
                guesses[v, case + i] = best - start[v] if p.cards[v] else posterior[best, i]
