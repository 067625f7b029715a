"""The upward pass in logs and the downward pass of flows, for one case. Other kernels can call them.

The *flow* of an edge or a node is the posterior probability that the case's induced tree uses it. The upward pass
leaves, for each edge of a sum, its *share* of the sum's value up to a factor. The downward pass needs nothing else.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.dag import PRODUCT, SUM
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.jit.instructions import tally

NO_MAX = np.zeros(0, np.bool_)
"""For `takes_max`, where every sum adds up."""


class Graph(NamedTuple):
    """A circuit's sums and products, as in `Dag`, with the log of each edge's weight."""

    kind: Ints
    start: Ints
    child: Ints
    weight_logs: Floats


@lean_kernel
def log_upward(graph: Graph, nodes: Ints, takes_max: Bools, logs: Floats, shares: Floats) -> None:
    """Fill in `logs` for the sums and products among `nodes`, which come children first, from those of the leaves.

    A sum that is marked in `takes_max` keeps only its best child. The circuit need not be normalised or even valid.
    """
    for k in range(len(nodes)):
        node: Any = np.uint32(nodes[k])  # an unsigned index saves the check for a negative one
        if graph.kind[node] == SUM and len(takes_max) and takes_max[node]:
            logs[node] = _log_best(graph, node, logs, shares)
        elif graph.kind[node] <= PRODUCT:
            logs[node] = log_node(graph, node, logs, shares)


@inline_kernel
def log_node(graph: Graph, node: int, logs: Floats, shares: Floats) -> float:
    """One step of the upward pass: the log of a sum's or a product's value."""
    first = np.uint64(graph.start[node])
    stop = np.uint64(graph.start[node + 1])
    total = 0.0
    if graph.kind[node] == PRODUCT:
        for edge in range(first, stop):
            total += logs[np.uint32(graph.child[edge])]
        return total
    top = -math.inf
    for edge in range(first, stop):
        shares[edge] = graph.weight_logs[edge] + logs[np.uint32(graph.child[edge])]
        top = max(top, shares[edge])
    for edge in range(first, stop):
        term = shares[edge]
        shares[edge] = 0.0 if term == -math.inf else 1.0 if term == top else math.exp(term - top)
        total += shares[edge]
    return top + math.log(total) if total > 1 else top


@inline_kernel
def _log_best(graph: Graph, node: int, logs: Floats, shares: Floats) -> float:
    top = -math.inf
    best = graph.start[node]
    for edge in range(graph.start[node], graph.start[node + 1]):
        shares[edge] = 0.0
        term = graph.weight_logs[edge] + logs[graph.child[edge]]
        if term > top:
            top = term
            best = edge
    shares[best] = 1.0
    return top


@lean_kernel
def downward(graph: Graph, nodes: Ints, shares: Floats, flows: Floats) -> None:
    """Hand `flows` down through `nodes`, and turn the `shares` of their sums' edges into those edges' flows.

    The caller sets the flow of the root, and zeroes the others.
    """
    for k in range(len(nodes) - 1, -1, -1):
        node = np.uint32(nodes[k])
        flow = flows[node]
        first = np.uint64(graph.start[node])
        stop = np.uint64(graph.start[node + 1])
        if graph.kind[node] == PRODUCT and flow > 0:
            for edge in range(first, stop):
                flows[np.uint32(graph.child[edge])] += flow
        elif graph.kind[node] == SUM:
            total = 0.0
            for edge in range(first, stop):
                total = tally(total, shares[edge])
            for edge in range(first, stop):
                shares[edge] = shares[edge] / total * flow if total > 0 else 0.0
            for edge in range(first, stop):
                flows[np.uint32(graph.child[edge])] += shares[edge]


@lean_kernel
def mark_ancestors(graph: Graph, marked: Bools) -> None:
    """Also mark every node that lies above a marked one."""
    for node in range(len(marked)):
        for edge in range(graph.start[node], graph.start[node + 1]):
            marked[node] |= marked[graph.child[edge]]
