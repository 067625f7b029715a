"""The upward and the downward pass over a block of cases.

On the way up a sum may be *gated* by a variable: in a case that shows that variable's state j, the sum is its child j.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.jit.instructions import tally
from pgmbridge.core.leaves import add_log_densities
from pgmbridge.inference.circuit.program import NARROW, Program
from pgmbridge.inference.circuit.wide import LOG_2, fill, make_whole, power_of_two, rescale


class Block(NamedTuple):
    """Scratch space with a column for each case.

    Node n's values are in row `slots[n]` of `values`, times 2 to the same row of `powers` if the node is wide, and its
    flows are in that row of `flows`. A product evaluates leaves that have no row. The last row of `values` is spare,
    and the last row of `powers` stays zero.
    """

    slots: Ints
    values: Floats
    powers: Floats
    flows: Floats


@lean_kernel
def upward(p: Program, block: Block, cells: Floats, first: int, stop: int, out: Floats) -> None:
    """Write the log weight of the cases `first:stop` to the same places in `out`, one block after another."""
    slots, values, powers, _ = block
    root = len(p.kind) - 1
    for case in range(first, stop, values.shape[1]):
        count = min(values.shape[1], stop - case)
        for node in range(len(slots)):
            if slots[node] < 0:
                continue
            if p.kind[node] != SUM:
                _product(p, block, node, cells, case, count)
            elif p.least[node]:
                _sum(p, block, node, count)
            else:
                _wide_sum(p, block, node, count)
            if p.kind[node] == SUM and p.variable[node] >= 0:
                _gate(p, block, node, cells[p.variable[node], case:], count)
        value = values[slots[root]]
        power = powers[_power_row(p, slots, root)]
        logs = out[case:]
        for i in range(count):
            logs[i] = math.log(value[i]) + LOG_2 * power[i] + p.log_scale


@lean_kernel
def downward(p: Program, block: Block, count: int, edges: Floats) -> None:
    """Spread the root's row of `flows` over the other rows, and add the total flow of each sum's edges to `edges`."""
    slots, values, powers, flows = block
    for node in range(len(slots) - 1):
        if slots[node] >= 0:
            fill(flows[slots[node]], 0.0, count)
    ratio = values[-1]
    for node in range(len(slots) - 1, -1, -1):
        if p.kind[node] == PRODUCT:
            flow = flows[slots[node]]
            for edge in range(p.start[node], p.start[node + 1]):
                if slots[p.child[edge]] >= 0:
                    target = flows[slots[p.child[edge]]]
                    for i in range(count):
                        target[i] += flow[i]
        elif p.kind[node] == SUM:
            flow = flows[slots[node]]
            value = values[slots[node]]
            power = powers[slots[node]]
            for i in range(count):
                share = flow[i] / value[i]
                ratio[i] = share if value[i] > 0 else 0.0
            for edge in range(p.start[node], p.start[node + 1]):
                below = p.child[edge]
                total = 0.0
                target = flows[slots[below]]
                term = values[slots[below]]
                if p.least[node]:
                    weight = p.weights[edge]
                    for i in range(count):
                        share = ratio[i] * weight * term[i]
                        target[i] += share
                        total = tally(total, share)
                else:
                    weight = p.mantissas[edge]
                    shift = p.shifts[edge]
                    scale = powers[_power_row(p, slots, below)]
                    for i in range(count):
                        share = weight * term[i] * power_of_two(scale[i] + shift - power[i]) * ratio[i]
                        target[i] += share
                        total = tally(total, share)
                edges[edge] += total


@inline_kernel
def _power_row(p: Program, slots: Ints, node: int) -> int:
    return -1 if p.least[node] else slots[node]


@inline_kernel
def _sum(p: Program, block: Block, node: int, count: int) -> None:
    """Two children at a time, which halves the reading and writing of the total."""
    slots, values, _, _ = block
    value = values[slots[node]]
    first = p.start[node]
    last = p.start[node + 1] - 1
    for edge in range(first, last + 1, 2):
        other = min(edge + 1, last)
        left, right = values[slots[p.child[edge]]], values[slots[p.child[other]]]
        a = p.weights[edge]
        b = p.weights[other] if other > edge else 0.0
        for i in range(count):
            value[i] = a * left[i] + b * right[i] + (value[i] if edge > first else 0.0)


@inline_kernel
def _wide_sum(p: Program, block: Block, node: int, count: int) -> None:
    slots, values, powers, _ = block
    value = values[slots[node]]
    power = powers[slots[node]]
    fill(value, 0.0, count)
    fill(power, -math.inf, count)
    for edge in range(p.start[node], p.start[node + 1]):
        below = p.child[edge]
        weight = p.mantissas[edge]
        shift = p.shifts[edge]
        term = values[slots[below]]
        scale = powers[_power_row(p, slots, below)]
        for i in range(count):
            mantissa = weight * term[i]
            exponent = scale[i] + shift
            old = power[i]
            exponent = exponent if mantissa > 0 else -math.inf
            factor = power_of_two(-abs(exponent - old))
            total = value[i]
            value[i] = total * factor + mantissa if exponent > old else total + mantissa * factor
            power[i] = exponent if exponent > old else old
    rescale(value, power, count)


@inline_kernel
def _gate(p: Program, block: Block, node: int, x: Floats, count: int) -> None:
    slots, values, powers, _ = block
    for i in range(count):
        if x[i] >= 0:
            below = p.child[p.start[node] + int(x[i])]
            values[slots[node], i] = values[slots[below], i]
            powers[slots[node], i] = powers[_power_row(p, slots, below), i]
    if not p.least[node]:
        rescale(values[slots[node]], powers[slots[node]], count)


@inline_kernel
def _product(p: Program, block: Block, node: int, cells: Floats, case: int, count: int) -> None:
    """Evaluate a product, or a leaf as the product of itself alone."""
    slots, values, powers, _ = block
    value = values[slots[node]]
    power = powers[slots[node]]
    wide = p.least[node] == 0
    first = p.start[node]
    factors = max(p.start[node + 1] - first, 1)
    if factors == 2 and not wide and min(slots[p.child[first]], slots[p.child[first + 1]]) >= 0:
        left, right = values[slots[p.child[first]]], values[slots[p.child[first + 1]]]
        for i in range(count):
            value[i] = left[i] * right[i]
        return
    fill(value, 1.0, count)
    if wide:
        fill(power, 0.0, count)
    room = 1.0
    fractional = False
    for k in range(factors):
        below = p.child[first + k] if p.kind[node] == PRODUCT else node
        least = p.least[below]
        if slots[below] >= 0 and below != node:
            term = values[slots[below]]
            scale = powers[slots[below]]
            for i in range(count):
                value[i] *= term[i]
            if not least:
                for i in range(count):
                    power[i] += scale[i]
        elif least:
            _times_leaf(p, below, cells[p.variable[below], case:], count, value)
        else:
            _plus_leaf_log(p, below, cells[p.variable[below], case : case + count], power)
            fractional = True
        room *= least if least else 0.5
        if wide and (room < NARROW or k == factors - 1):
            if fractional:
                make_whole(value, power, count)
            rescale(value, power, count)
            room = 1.0
            fractional = False


@inline_kernel
def _times_leaf(p: Program, leaf: int, x: Floats, count: int, value: Floats) -> None:
    """A missing cell is NaN, which fails every comparison and so leaves the factor 1."""
    at = p.at[leaf]
    if p.kind[leaf] == INDICATOR:
        for i in range(count):
            value[i] *= 0.0 if abs(x[i] - at) > 0 else 1.0
    elif p.cards[p.variable[leaf]] == 2:
        no, yes = p.tables[at], p.tables[at + 1]
        for i in range(count):
            factor = no if x[i] == 0 else 1.0
            value[i] *= yes if x[i] == 1 else factor
    else:
        table = p.tables[at:]
        for i in range(count):
            factor = table[np.uint32(np.int32(x[i] if x[i] >= 0 else 0.0))]
            value[i] *= factor if x[i] >= 0 else 1.0


@inline_kernel
def _plus_leaf_log(p: Program, leaf: int, x: Floats, power: Floats) -> None:
    at = p.at[leaf]
    if p.kind[leaf] == CATEGORICAL:
        for i in range(len(x)):
            if x[i] >= 0:
                power[i] += p.table_logs[at + int(x[i])] / LOG_2
    else:
        add_log_densities(p.kind[leaf], p.params[at:], x, 1 / LOG_2, power)
