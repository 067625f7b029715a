"""The two passes over a join tree.

The upward pass evaluates the weight of the evidence. The downward pass differentiates it, and an entry's posterior is
then its value times its derivative (Darwiche 2003). Only the paths from changed evidence to the root are evaluated
again, and only those from the root to the wanted leaves are differentiated.

Plain numbers are several times faster than logs. Every table is kept near 1 by rescaling and knows its least entry that
is not zero, so the product of two of those bounds every term of a join from below. If that bound is too small to rule
out underflow, the pass gives up with NaN and the caller repeats it in logs.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.jit.instructions import float_of
from pgmbridge.inference.junction.contraction import TreeArrays, backward, backward_in_logs, forward, forward_in_logs
from pgmbridge.inference.junction.program import FACTOR

_LEAST_SAFE = 1e-290
_NEAR_ONE = 1e-6  # a table whose largest entry lies from this to its inverse is not rescaled


class Inlets(NamedTuple):
    """How a case's values enter the leaves.

    Attributes:
        links: Rows of (table, variable, stride). With a stride, the variable is observed in every case and selects a
            slice of the table. With a stride of 0, the table is the likelihood of the variable's evidence, if any.
        held: For each link, the state that the leaf was last given, or -1 for none.
    """

    links: Ints
    leaf_of: Ints
    held: Ints


@lean_kernel
def enter(space: TreeArrays, inlets: Inlets, values: Floats, wanted: tuple[int, int]) -> float:
    """Take in a case, in which a range of tables is `wanted`. Returns the predicted time of its two passes."""
    nodes = space.nodes
    for k in range(len(inlets.links)):
        value = values[inlets.links[k, 1]]
        state = int(value) if value >= 0 else -1
        if state == inlets.held[k]:
            continue
        leaf = nodes[inlets.leaf_of[inlets.links[k, 0]]]
        leaf.stale = True
        stride = inlets.links[k, 2]
        if stride:
            leaf.shift += stride * (state - max(inlets.held[k], 0))
        else:
            for other in range(leaf.entries):
                space.likelihoods[leaf.source + other] = 1.0 if state in (-1, other) else 0.0
        inlets.held[k] = state
    for node in nodes:
        node.wanted = False
    for table in range(wanted[0], wanted[1]):
        nodes[inlets.leaf_of[table]].wanted = True
    seconds = 0.0
    for node in nodes:
        if node.parent >= 0:
            nodes[node.parent].stale |= node.stale
            nodes[node.parent].wanted |= node.wanted
        seconds += node.work * (int(node.stale) + int(node.wanted))
    return seconds


@lean_kernel
def collect(space: TreeArrays, first: int, stop: int, in_logs: bool, with_rows: bool) -> float:
    """Evaluate the stale nodes among `first:stop`. Without `with_rows`, the caller has run the joins' rows itself.

    Returns the log of the product of the roots among them: -inf if the evidence is impossible, NaN if it needs logs.
    """
    zero: Any = np.int64(0)  # a literal would compile the joins a second time
    nodes = space.nodes
    total = 0.0
    for t in range(first, stop):
        node = nodes[t]
        if node.stale:
            table = space.values[node.value : node.value + node.entries]
            below = 0.0
            if node.left < 0:
                _load(space, node, table, in_logs)
            else:
                below = nodes[node.left].log_scale + nodes[node.right].log_scale
                if in_logs:
                    forward_in_logs(space, t, zero, node.rows if with_rows else zero)
                elif nodes[node.left].least * nodes[node.right].least < _LEAST_SAFE:
                    return math.nan
                else:
                    forward(space, t, zero, node.rows if with_rows else zero)
            node.log_scale = below + (_recentre(node, table) if in_logs else _rescale(node, table))
            if not node.log_scale > -math.inf:
                return float(node.log_scale)
            node.stale = False
        if node.parent < 0:
            total += node.log_scale
    return total


@inline_kernel
def _load(space: TreeArrays, leaf: np.record, table: Floats, in_logs: bool) -> None:
    source = (space.potentials if leaf.kind == FACTOR else space.likelihoods)[leaf.source + leaf.shift :]
    positions = space.maps[leaf.maps :]
    for i in range(len(table)):
        table[i] = source[positions[i]]
    for i in range(len(table) if in_logs and leaf.kind != FACTOR else 0):
        table[i] = math.log(table[i])


@inline_kernel
def _rescale(node: np.record, table: Floats) -> float:
    """Bring plain numbers near 1, and a root to 1 exactly. Returns the log of the divisor, or NaN if some may be lost.

    Floats that are not negative sort as their bits do, and a search among integers can be vectorised.
    """
    bits = table.view(np.int64)
    highest = 0
    lowest = 2**63 - 1
    for i in range(len(bits)):
        highest = max(highest, bits[i])
        lowest = min(lowest, bits[i] if bits[i] > 0 else 2**63 - 1)
    if not highest:
        return -math.inf
    top = float_of(highest)
    node.scale = 1.0 if _NEAR_ONE < top < 1 / _NEAR_ONE and node.parent >= 0 else top
    node.least = float_of(lowest) / node.scale
    if min(float_of(lowest), node.least) < _LEAST_SAFE:
        return math.nan
    if node.scale == 1:
        return 0.0
    for i in range(len(table)):
        table[i] /= top
    return math.log(top)


@inline_kernel
def _recentre(node: np.record, table: Floats) -> float:
    """Subtract the largest of a table's logs from them all, and return it."""
    top = -math.inf
    for i in range(len(table)):
        top = max(top, table[i])
    for i in range(len(table) if top > -math.inf else 0):
        table[i] -= top
    node.scale = top
    return top


@lean_kernel
def distribute(space: TreeArrays, first: int, stop: int, in_logs: bool, with_rows: bool, mass: float) -> None:
    """Differentiate the wanted nodes among `first:stop`, and add `mass` times their leaves' posteriors to the results.

    In logs, what a table receives from its parent is its posterior, since a derivative may not fit in a float.
    """
    zero: Any = np.int64(0)
    nodes = space.nodes
    for t in range(stop - 1, first - 1, -1):
        node = nodes[t]
        if not node.wanted:
            continue
        table = space.values[node.value : node.value + node.entries]
        gradient = space.gradients[node.gradient : node.gradient + node.entries]
        if node.parent < 0:
            gradient[0] = 1.0
        if node.left < 0:
            results = space.results[node.source + node.shift :]
            positions = space.maps[node.maps :]
            for i in range(len(table)):
                posterior = gradient[i] if in_logs else gradient[i] * table[i] if table[i] > 0 else 0.0
                results[positions[i]] += mass * posterior
            continue
        for operand in (nodes[node.left], nodes[node.right]):
            of_operand = space.gradients[operand.gradient :]
            for i in range(operand.entries if operand.wanted or in_logs else 0):
                of_operand[i] = 0.0
        of_right = space.gradients[nodes[node.right].gradient :]
        if in_logs:
            for i in range(len(table)):
                gradient[i] = math.log(gradient[i]) - table[i] - node.scale if gradient[i] > 0 else -math.inf
            backward_in_logs(space, t, zero, node.rows if with_rows else zero, of_right)
        else:
            inverse = 1 / node.scale
            for i in range(len(table)):
                gradient[i] = gradient[i] * inverse if table[i] > 0 else 0.0  # where it may be infinite
            backward(space, t, zero, node.rows if with_rows else zero, of_right)
