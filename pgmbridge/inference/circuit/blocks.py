"""The upward and the downward pass over a block of cases.

Node n's values are in row `slots[n]` of `values`, times 2 to the same row of `powers` if the node is wide. The last
row of `values` is scratch, and the last row of `powers` stays zero. A product evaluates leaves that have no row.

On the way up a sum may be *gated* by a variable: in a case that shows that variable's state j, the sum is its child j.
"""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, INDICATOR, PRODUCT, SUM
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.jit.instructions import tally
from pgmbridge.inference.circuit.lanes import LOG_2, fill, make_whole, power_of_two, rescale
from pgmbridge.inference.circuit.program import NARROW, Program
from pgmbridge.inference.circuit.rows import LOG_ROOT_2PI, log_count_term


@lean_kernel
def upward(
    p: Program, slots: Ints, cells: Floats, first: int, stop: int, values: Floats, powers: Floats, out: Floats
) -> None:
    """Write the log weight of the cases `first:stop` to the same places in `out`, one block after another."""
    root = len(p.kind) - 1
    for case in range(first, stop, values.shape[1]):
        lanes = min(values.shape[1], stop - case)
        for node in range(len(slots)):
            if slots[node] < 0:
                continue
            if p.kind[node] != SUM:
                _product(p, slots, node, cells, case, lanes, values, powers)
            elif p.least[node]:
                _sum(p, slots, node, lanes, values)
            else:
                _wide_sum(p, slots, node, lanes, values, powers)
            if p.kind[node] == SUM and p.variable[node] >= 0:
                _gate(p, slots, node, cells[p.variable[node], case:], lanes, values, powers)
        value, power, logs = values[slots[root]], powers[_power_row(p, slots, root)], out[case:]
        for i in range(lanes):
            logs[i] = math.log(value[i]) + LOG_2 * power[i] + p.log_scale
        for k in range(len(p.counted)):  # every tree has one leaf on the variable, so the factorial is common to all
            for i in range(lanes):
                logs[i] += log_count_term(cells[p.counted[k], case + i])


@lean_kernel
def downward(p: Program, slots: Ints, lanes: int, values: Floats, powers: Floats, flows: Floats, edges: Floats) -> None:
    """Spread the root's row of `flows` over the other rows, and add the total flow of each sum's edges to `edges`."""
    for node in range(len(slots) - 1):
        if slots[node] >= 0:
            fill(flows[slots[node]], 0.0, lanes)
    ratio = values[-1]
    for node in range(len(slots) - 1, -1, -1):
        if p.kind[node] == PRODUCT:
            flow = flows[slots[node]]
            for edge in range(p.start[node], p.start[node + 1]):
                if slots[p.child[edge]] >= 0:
                    target = flows[slots[p.child[edge]]]
                    for i in range(lanes):
                        target[i] += flow[i]
        elif p.kind[node] == SUM:
            flow, value, power = flows[slots[node]], values[slots[node]], powers[slots[node]]
            for i in range(lanes):
                share = flow[i] / value[i]
                ratio[i] = share if value[i] > 0 else 0.0
            for edge in range(p.start[node], p.start[node + 1]):
                below, total = p.child[edge], 0.0
                target, term = flows[slots[below]], values[slots[below]]
                if p.least[node]:
                    weight = p.weights[edge]
                    for i in range(lanes):
                        share = ratio[i] * weight * term[i]
                        target[i] += share
                        total = tally(total, share)
                else:
                    weight, shift, scale = p.mantissas[edge], p.shifts[edge], powers[_power_row(p, slots, below)]
                    for i in range(lanes):
                        share = weight * term[i] * power_of_two(scale[i] + shift - power[i]) * ratio[i]
                        target[i] += share
                        total = tally(total, share)
                edges[edge] += total


@inline_kernel
def _power_row(p: Program, slots: Ints, node: int) -> int:
    return -1 if p.least[node] else slots[node]


@inline_kernel
def _sum(p: Program, slots: Ints, node: int, lanes: int, values: Floats) -> None:
    value, first, last = values[slots[node]], p.start[node], p.start[node + 1] - 1
    for edge in range(first, last + 1, 2):
        other = min(edge + 1, last)
        left, right = values[slots[p.child[edge]]], values[slots[p.child[other]]]
        a, b = p.weights[edge], p.weights[other] if other > edge else 0.0
        for i in range(lanes):
            value[i] = a * left[i] + b * right[i] + (value[i] if edge > first else 0.0)


@inline_kernel
def _wide_sum(p: Program, slots: Ints, node: int, lanes: int, values: Floats, powers: Floats) -> None:
    value, power = values[slots[node]], powers[slots[node]]
    fill(value, 0.0, lanes)
    fill(power, -math.inf, lanes)
    for edge in range(p.start[node], p.start[node + 1]):
        below, weight, shift = p.child[edge], p.mantissas[edge], p.shifts[edge]
        term, scale = values[slots[below]], powers[_power_row(p, slots, below)]
        for i in range(lanes):
            mantissa, exponent, old = weight * term[i], scale[i] + shift, power[i]
            exponent = exponent if mantissa > 0 else -math.inf
            factor, total = power_of_two(-abs(exponent - old)), value[i]
            value[i] = total * factor + mantissa if exponent > old else total + mantissa * factor
            power[i] = exponent if exponent > old else old
    rescale(value, power, lanes)


@inline_kernel
def _gate(p: Program, slots: Ints, node: int, x: Floats, lanes: int, values: Floats, powers: Floats) -> None:
    for i in range(lanes):
        if x[i] >= 0:
            below = p.child[p.start[node] + int(x[i])]
            values[slots[node], i] = values[slots[below], i]
            powers[slots[node], i] = powers[_power_row(p, slots, below), i]
    if not p.least[node]:
        rescale(values[slots[node]], powers[slots[node]], lanes)


@inline_kernel
def _product(
    p: Program, slots: Ints, node: int, cells: Floats, case: int, lanes: int, values: Floats, powers: Floats
) -> None:
    """Evaluate a product, or a leaf as the product of itself alone."""
    value, power, wide = values[slots[node]], powers[slots[node]], p.least[node] == 0
    first, count = p.start[node], max(p.start[node + 1] - p.start[node], 1)
    if count == 2 and not wide and min(slots[p.child[first]], slots[p.child[first + 1]]) >= 0:
        left, right = values[slots[p.child[first]]], values[slots[p.child[first + 1]]]
        for i in range(lanes):
            value[i] = left[i] * right[i]
        return
    fill(value, 1.0, lanes)
    if wide:
        fill(power, 0.0, lanes)
    room, fractional = 1.0, False
    for k in range(count):
        below = p.child[first + k] if p.kind[node] == PRODUCT else node
        least = p.least[below]
        if slots[below] >= 0 and below != node:
            term, scale = values[slots[below]], powers[slots[below]]
            for i in range(lanes):
                value[i] *= term[i]
            if not least:
                for i in range(lanes):
                    power[i] += scale[i]
        elif least:
            _times_leaf(p, below, cells[p.variable[below], case:], lanes, value)
        else:
            _plus_leaf_log(p, below, cells[p.variable[below], case:], lanes, power)
            fractional = True
        room *= least if least else 0.5
        if wide and (room < NARROW or k == count - 1):
            if fractional:
                make_whole(value, power, lanes)
            rescale(value, power, lanes)
            room, fractional = 1.0, False


@inline_kernel
def _times_leaf(p: Program, leaf: int, x: Floats, lanes: int, value: Floats) -> None:
    """A missing cell is NaN, which fails every comparison and so leaves the factor 1."""
    at = p.at[leaf]
    if p.kind[leaf] == INDICATOR:
        for i in range(lanes):
            value[i] *= 0.0 if abs(x[i] - at) > 0 else 1.0
    elif p.cards[p.variable[leaf]] == 2:
        no, yes = p.tables[at], p.tables[at + 1]
        for i in range(lanes):
            factor = no if x[i] == 0 else 1.0
            value[i] *= yes if x[i] == 1 else factor
    else:
        table = p.tables[at:]
        for i in range(lanes):
            factor = table[np.uint32(np.int32(x[i] if x[i] >= 0 else 0.0))]
            value[i] *= factor if x[i] >= 0 else 1.0


@inline_kernel
def _plus_leaf_log(p: Program, leaf: int, x: Floats, lanes: int, power: Floats) -> None:
    at = p.at[leaf]
    if p.kind[leaf] == CATEGORICAL:
        for i in range(lanes):
            if x[i] >= 0:
                power[i] += p.table_logs[at + int(x[i])] / LOG_2
    elif p.kind[leaf] == GAUSSIAN:
        mean, std = p.params[at], p.params[at + 1]
        peak, steepness = -(math.log(std) + LOG_ROOT_2PI) / LOG_2, min(math.sqrt(0.5 / LOG_2) / std, 1.7e308)
        for i in range(lanes):
            distance = (x[i] - mean) * steepness
            power[i] += peak - distance * distance if x[i] == x[i] else 0.0
    else:
        rate, slope = p.params[at] / LOG_2, math.log(p.params[at]) / LOG_2
        for i in range(lanes):
            power[i] += x[i] * slope - rate if x[i] >= 0 else 0.0
