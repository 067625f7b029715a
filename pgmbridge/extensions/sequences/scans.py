"""The upward and the downward pass of a recurrent SPN, one slice at a time, with nothing unrolled."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import log_mixture
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, PRODUCT, SUM
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.core.jit.instructions import tally
from pgmbridge.core.parallel import over_ranges
from pgmbridge.extensions.sequences.templates import Template
from pgmbridge.inference.circuit.flows import Flows
from pgmbridge.inference.circuit.rows import leaf_log

_TRUSTED = 1e-150  # beside a total of this times the largest weight, what has underflowed is negligible


class Sequences(NamedTuple):
    """Sequence i is the rows `start[i]:start[i + 1]` of `steps`, which has a column per variable, bottom first."""

    start: Ints
    steps: Floats


class _Arrays(NamedTuple):
    kind: Ints
    variable: Ints
    start: Ints
    child: Ints
    at: Ints
    leaves: Ints
    leaders: Ints
    weights: Floats
    weight_logs: Floats
    table_logs: Floats
    params: Floats
    trusted: float


def scan(parts: Template, sequences: Sequences, downward: bool = False) -> Flows:
    """Each sequence's log weight and, if `downward`, the flows totalled over all slices."""
    c, (start, steps) = parts.circuit, sequences
    numbers = c.weights.linear, c.weights.logs, c.tables.logs, c.params, _TRUSTED * c.weights.linear.max(initial=1.0)
    arrays = _Arrays(c.kind, c.variable, c.start, c.child, c.at, c.leaves, parts.leaders, *numbers)
    width, out = len(c.cards) - steps.shape[1], np.empty(len(start) - 1)
    kept = int(np.diff(start).max(initial=1)) if downward else 1
    require_memory(8 * kept * width, f"A pass through a sequence of {kept:,} steps", "Cut it into pieces.")

    def piece(first: int, stop: int) -> tuple[Floats, Floats, Floats]:
        totals = np.zeros(c.size), np.zeros(len(c.tables)), np.zeros((len(c.params) // 2, 3))
        outputs, bounds = np.zeros((kept, width)), start[first : stop + 1]
        _scan(arrays, bounds, steps, downward, outputs, out[first:stop], *totals)
        return totals

    pieces = over_ranges(piece, len(out), 10 * c.size * len(steps) / max(len(out), 1), "Scanning the sequences")
    return Flows(out, *(np.sum(parts, axis=0) for parts in zip(*pieces, strict=True)))


@kernel
def _scan(
    c: _Arrays,
    start: Ints,
    steps: Floats,
    downward: bool,
    outputs: Floats,
    out: Floats,
    edges: Floats,
    tables: Floats,
    moments: Floats,
) -> None:
    """The way up keeps only the slices' `outputs`, from which the way down evaluates each slice again."""
    count, width, gathered = steps.shape[1], outputs.shape[1], c.start[-2]
    logs, flows, shares, owed = np.empty(len(c.kind)), np.empty(len(c.kind)), np.zeros(len(c.child)), np.empty(width)
    scaled = np.empty(len(c.child) + len(c.kind))
    for i in range(len(out)):
        length = start[i + 1] - start[i]
        for t in range(length + 1):  # the top comes after the last slice, and reads none of its variables
            x = steps[start[i] + min(t, length - 1)]
            _evaluate(c, x, outputs[(t - 1) % len(outputs)], logs, scaled)
            for j in range(width if t < length else 0):
                outputs[t % len(outputs), j] = logs[c.child[gathered + j + (width if t else 0)]]
        out[i] = logs[c.child[-1]]
        if not downward or out[i] == -math.inf:
            continue
        owed[0] = 1.0
        for t in range(length, -1, -1):
            x = steps[start[i] + min(t, length - 1)]
            _evaluate(c, x, outputs[t - 1], logs, scaled)
            for node in range(len(flows)):
                flows[node] = 0.0
            for j in range(1 if t == length else width):  # each output of this part gets what the slice above owes it
                flows[c.child[gathered + j + (2 * width if t == length else width if t else 0)]] += owed[j]
            _descend(c, logs, scaled, flows, shares, edges)
            for j in range(width):
                owed[j] = 0.0
            for leaf in c.leaves:
                v, at, flow = c.variable[leaf], c.at[leaf], flows[leaf]
                if v >= count:
                    owed[v - count] += flow
                elif c.kind[leaf] == CATEGORICAL and x[v] >= 0:
                    tables[at + int(x[v])] += flow
                elif c.kind[leaf] >= GAUSSIAN and flow > 0 and not math.isnan(x[v]):
                    for power in range(3):
                        moments[at // 2, power] += flow
                        flow *= x[v] - c.params[at]


@lean_kernel
def _evaluate(c: _Arrays, x: Floats, inputs: Floats, logs: Floats, scaled: Floats) -> None:
    """The log value of every node but the root.

    A leader leaves its children's values in `scaled`, by edge, as shares of the largest, and the log of that in
    `scaled[-1 - node]`. Each sum that it leads is then one dot product.
    """
    for node in range(len(c.kind) - 1):
        first, stop, v = c.start[node], c.start[node + 1], c.variable[node]
        if v >= len(x):
            logs[node] = inputs[v - len(x)]
        elif v >= 0:
            logs[node] = leaf_log(c.kind[node], c.at[node], c.table_logs, c.params, x[v])
        elif c.kind[node] == PRODUCT:
            total = 0.0
            for edge in range(first, stop):
                total += logs[np.uint32(c.child[edge])]
            logs[node] = total
        else:
            leader = c.leaders[node]
            if leader == node:
                top = -math.inf
                for edge in range(first, stop):
                    top = max(top, logs[np.uint32(c.child[edge])])
                for edge in range(first, stop):
                    scaled[edge] = math.exp(logs[np.uint32(c.child[edge])] - top)
                scaled[-1 - node] = top
            total, weights, values = 0.0, c.weights[first:stop], scaled[c.start[leader] :]
            for k in range(len(weights)):
                total = tally(total, weights[k] * values[k])
            if c.trusted < total < math.inf:
                logs[node] = scaled[-1 - leader] + math.log(total)
            else:
                logs[node] = log_mixture(c.weight_logs, c.child, logs, first, stop)


@lean_kernel
def _descend(c: _Arrays, logs: Floats, scaled: Floats, flows: Floats, shares: Floats, edges: Floats) -> None:
    """Hand `flows` down to the leaves after `_evaluate`, and add what passes through each edge of a sum to `edges`."""
    for node in range(len(c.kind) - 2, -1, -1):
        first, stop, flow = c.start[node], c.start[node + 1], flows[node]
        if flow > 0 and c.kind[node] == PRODUCT:
            for edge in range(first, stop):
                flows[c.child[edge]] += flow
        elif flow > 0 and c.kind[node] == SUM:
            total, weights, values = 0.0, c.weights[first:stop], scaled[c.start[c.leaders[node]] :]
            for k in range(len(weights)):
                shares[k] = weights[k] * values[k]
                total = tally(total, shares[k])
            if not c.trusted < total < math.inf:
                total = 0.0
                for k in range(len(weights)):
                    shares[k] = math.exp(c.weight_logs[first + k] + logs[c.child[first + k]] - logs[node])
                    total += shares[k]
            for k in range(len(weights)):
                share = shares[k] * (flow / total)
                edges[np.uint32(first + k)] += share
                flows[np.uint32(c.child[np.uint32(first + k)])] += share
