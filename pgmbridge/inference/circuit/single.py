"""A circuit's value and flows under one piece of evidence. For many cases at once, see `flows`."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import PRODUCT, SUM
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.jit import kernel
from pgmbridge.core.passes import NO_MAX, Graph, downward, log_upward
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.leaves import leaf_values

FAR = 1e7
"""Beside a log density below minus this, the log of a weight loses more than 1e-9 to rounding."""

_TRUSTED = 1e-150  # no value or derivative is above 1, so what underflows is negligible beside a root of this


class Flow(NamedTuple):
    """The posterior under some evidence: the flow of each node and of each sum's edges, and the leaves' tables."""

    nodes: Floats
    edges: Floats
    tables: Weights


def log_weight(circuit: Circuit, evidence: Evidence) -> float:
    """The log of the root's value, in a normalised circuit."""
    return _upward(circuit, leaf_values(circuit, evidence).logs, np.empty(circuit.size))


def flow(circuit: Circuit, evidence: Evidence) -> Flow:
    """One upward and one downward pass through a normalised circuit."""
    logs, tables = leaf_values(circuit, evidence)
    shares = np.zeros(circuit.size)
    if _upward(circuit, logs, shares) == -math.inf:
        raise impossible()
    return Flow(_flows_from_root(circuit, shares), shares, tables)


def centre(circuit: Circuit, logs: Floats) -> float:
    """Where evidence is `FAR` out, make the logs of the best tree's leaves 0. Returns the total shift.

    Every tree has one leaf on each variable, so the posterior stays the same. But the weights now count, where they
    would have been lost in rounding beside such logs as -1e17.
    """
    leaves = circuit.leaves
    if not len(circuit.params) or not np.any((logs[leaves] < -FAR) & (logs[leaves] > -math.inf)):
        return 0.0
    shares = np.empty(circuit.size)
    log_upward(circuit.graph, circuit.every_node, circuit.kind == SUM, logs, shares)
    if logs[-1] == -math.inf:
        return 0.0
    best = leaves[_flows_from_root(circuit, shares)[leaves] > 0]
    shifts = np.zeros(len(circuit.cards))
    shifts[circuit.variable[best]] = logs[best]
    logs[leaves] -= shifts[circuit.variable[leaves]]
    return float(shifts.sum())


def _upward(circuit: Circuit, logs: Floats, shares: Floats) -> float:
    """Plain floats are several times faster than logs, and nearly always enough."""
    c = circuit
    value, shift = _plain_upward(c.graph, c.weights.linear, c.variable, c.leaves, len(c.cards), logs, shares)
    if value > _TRUSTED:
        return math.log(value) + shift + c.log_scale
    shift = centre(c, logs)
    log_upward(c.graph, c.every_node, NO_MAX, logs, shares)
    return float(logs[-1]) + shift + c.log_scale


def _flows_from_root(circuit: Circuit, shares: Floats) -> Floats:
    flows = np.zeros(len(circuit))
    flows[-1] = 1.0
    downward(circuit.graph, circuit.every_node, shares, flows)
    return flows


@kernel
def _plain_upward(
    graph: Graph, weights: Floats, variable: Ints, leaves: Ints, count: int, logs: Floats, shares: Floats
) -> tuple[float, float]:
    """The root's value with the largest leaf of each variable scaled to 1, and the log of that scale."""
    values = np.empty(len(logs))
    tops = np.full(count, -math.inf)
    for k in range(len(leaves)):
        tops[variable[leaves[k]]] = max(tops[variable[leaves[k]]], logs[leaves[k]])
    for k in range(len(leaves)):
        gap = logs[leaves[k]] - tops[variable[leaves[k]]]
        values[leaves[k]] = 1.0 if gap == 0 else math.exp(gap) if gap > -math.inf else 0.0
    for node in range(len(values)):
        first = np.uint64(graph.start[node])
        stop = np.uint64(graph.start[node + 1])
        if graph.kind[node] == PRODUCT:
            value = 1.0
            for edge in range(first, stop):
                value *= values[np.uint32(graph.child[edge])]
            values[node] = value
        elif graph.kind[node] == SUM:
            value = 0.0
            for edge in range(first, stop):
                shares[edge] = weights[edge] * values[np.uint32(graph.child[edge])]
                value += shares[edge]
            values[node] = value
    return values[-1], tops.sum()
