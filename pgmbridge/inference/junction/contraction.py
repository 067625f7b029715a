"""The loops of one join, over the rows that `program` lays out: forward for its table, and backward for derivatives.

Unsigned indices spare Numba's test for wrap-around, which would keep the loops from being vectorised.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import inline_kernel, vector_kernel
from pgmbridge.inference.junction.program import MAX
from pgmbridge.inference.junction.tree import Records


class TreeArrays(NamedTuple):
    """The arrays of one propagation: the first two as in its `TreeProgram`, and then its numbers.

    Attributes:
        potentials: Where the factors are read.
        likelihoods: Where the evidence is read.
        results: Where the posteriors of the wanted leaves are added up, at the positions that they are read from.
        row: One row of a join.
    """

    nodes: Records
    maps: Ints
    potentials: Floats
    likelihoods: Floats
    results: Floats
    values: Floats
    gradients: Floats
    row: Floats


@inline_kernel
def row_maps(maps: Ints, node: np.record) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's position in the result, the left operand and the right, and each entry's position in a row."""
    at = node.maps
    return maps[at:], maps[at + node.rows :], maps[at + 2 * node.rows :], maps[at + 3 * node.rows :]


@vector_kernel
def forward(space: TreeArrays, t: int, first: int, stop: int) -> None:
    """result = Σ left × right, for the rows `first:stop`."""
    node = space.nodes[t]
    result = space.values[node.value :]
    left = space.values[space.nodes[node.left].value :]
    right = space.values[space.nodes[node.right].value :]
    in_result, in_left, in_right, in_row = row_maps(space.maps, node)
    row = space.row
    terms = np.uint64(node.terms)
    width = np.uint64(node.width)
    rows = range(np.uint64(first), np.uint64(stop))
    if terms == width == 1:  # a list of products, several of which may go to one entry
        for i in range(np.uint64(node.entries)):
            result[i] = 0.0
        for r in rows:
            result[in_result[r]] += left[in_left[r]] * right[in_right[r]]
        return
    for r in rows:
        a = np.uint64(in_left[r])
        b = np.uint64(in_right[r])
        if width == 1:
            total = 0.0
            for k in range(terms):
                total += left[a + k] * right[b + k]
            result[in_result[r]] = total
            continue
        for i in range(width):
            row[i] = 0.0
        for k in range(terms):
            if node.step:
                for i in range(width):
                    row[i] += left[a + k * width + i] * right[b + k * width + i]
            elif right[b + k] != 0:
                factor = right[b + k]
                for i in range(width):
                    row[i] += left[a + k * width + i] * factor
        start = np.uint64(in_result[r])
        for i in range(width):
            result[start + np.uint64(in_row[i])] = row[i]


@vector_kernel
def backward(space: TreeArrays, t: int, first: int, stop: int, of_right: Floats) -> None:
    """∂left += Σ ∂result × right, and ∂right += Σ ∂result × left, where they are wanted."""
    node = space.nodes[t]
    of_result = space.gradients[node.gradient :]
    of_left = space.gradients[space.nodes[node.left].gradient :]
    left = space.values[space.nodes[node.left].value :]
    right = space.values[space.nodes[node.right].value :]
    wants_left = space.nodes[node.left].wanted
    wants_right = space.nodes[node.right].wanted
    in_result, in_left, in_right, in_row = row_maps(space.maps, node)
    row = space.row
    terms = np.uint64(node.terms)
    width = np.uint64(node.width)
    rows = range(np.uint64(first), np.uint64(stop))
    if terms == width == 1:
        for r in rows:
            derivative = of_result[in_result[r]]
            if wants_left:
                of_left[in_left[r]] += derivative * right[in_right[r]]
            if wants_right:
                of_right[in_right[r]] += derivative * left[in_left[r]]
        return
    for r in rows:
        a = np.uint64(in_left[r])
        b = np.uint64(in_right[r])
        start = np.uint64(in_result[r])
        if width == 1:
            if wants_left:
                _add_multiple(of_left, a, right, b, of_result[start], terms)
            if wants_right:
                _add_multiple(of_right, b, left, a, of_result[start], terms)
            continue
        for i in range(width):
            row[i] = of_result[start + np.uint64(in_row[i])]
        for k in range(terms):
            here = a + k * width
            if node.step:
                there = b + k * width
                for i in range(width if wants_left else np.uint64(0)):
                    of_left[here + i] += row[i] * right[there + i]
                for i in range(width if wants_right else np.uint64(0)):
                    of_right[there + i] += row[i] * left[here + i]
            elif right[b + k] != 0:  # an entry that is zero has no posterior, whatever its derivative
                if wants_left:
                    _add_multiple(of_left, here, row, np.uint64(0), right[b + k], width)
                if wants_right:
                    total = 0.0
                    for i in range(width):
                        total += row[i] * left[here + i]
                    of_right[b + k] += total


@inline_kernel
def _add_multiple(target: Floats, at: np.uint64, source: Floats, since: np.uint64, by: float, count: np.uint64) -> None:
    for i in range(count):
        target[at + i] += source[since + i] * by


@vector_kernel
def forward_in_logs(space: TreeArrays, t: int, first: int, stop: int) -> None:
    """Each entry's largest term, and then unless the join maximises, the sum of the terms in proportion to that."""
    node = space.nodes[t]
    result = space.values[node.value :]
    left = space.values[space.nodes[node.left].value :]
    right = space.values[space.nodes[node.right].value :]
    in_result, in_left, in_right, in_row = row_maps(space.maps, node)
    row = space.row
    terms = np.uint64(node.terms)
    width = np.uint64(node.width)
    step = np.uint64(node.step)
    span = width if step else np.uint64(1)
    for r in range(np.uint64(first), np.uint64(stop)):
        a = np.uint64(in_left[r])
        b = np.uint64(in_right[r])
        for i in range(width):
            row[i] = -math.inf
        for k in range(terms):
            if step:
                for i in range(width):
                    row[i] = max(row[i], left[a + k * width + i] + right[b + k * width + i])
            else:
                factor = right[b + k]
                for i in range(width):
                    row[i] = max(row[i], left[a + k * width + i] + factor)
        for i in range(width if terms > 1 and node.kind != MAX else np.uint64(0)):
            total = 0.0
            for k in range(terms):
                term = left[a + k * width + i] + right[b + k * span + i * step]
                total += 1.0 if term == row[i] else math.exp(term - row[i]) if term > row[i] - 40 else 0.0
            row[i] += math.log(total) if total > 1 else 0.0
        start = np.uint64(in_result[r])
        for i in range(width):
            result[start + np.uint64(in_row[i])] = row[i]


@vector_kernel
def backward_in_logs(space: TreeArrays, t: int, first: int, stop: int, of_right: Floats) -> None:
    """From the logs of the result's derivatives, add each term's posterior probability to its entry of each operand."""
    node = space.nodes[t]
    of_result = space.gradients[node.gradient :]
    of_left = space.gradients[space.nodes[node.left].gradient :]
    left = space.values[space.nodes[node.left].value :]
    right = space.values[space.nodes[node.right].value :]
    in_result, in_left, in_right, in_row = row_maps(space.maps, node)
    for r in range(first, stop):
        for i in range(node.width):
            derivative = of_result[in_result[r] + in_row[i]]
            for k in range(node.terms if derivative > -math.inf else 0):
                a = in_left[r] + k * node.width + i
                b = in_right[r] + (k * node.width + i if node.step else k)
                term = left[a] + right[b] + derivative
                posterior = math.exp(term) if term > -708.0 else 0.0
                of_left[a] += posterior
                of_right[b] += posterior
