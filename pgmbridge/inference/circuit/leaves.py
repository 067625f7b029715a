"""The leaves of a circuit or of decision diagrams under one piece of evidence."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, Dag, leaf_log
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.mixture import Components
from pgmbridge.core.passes import NO_MAX, log_upward
from pgmbridge.core.weights import Weights


class Leaves(NamedTuple):
    """What kernels need of a `Dag` to evaluate the leaves `nodes`. Its tables come as probabilities and as logs."""

    nodes: Ints
    kind: Ints
    variable: Ints
    at: Ints
    tables: Floats
    table_logs: Floats
    params: Floats

    @classmethod
    def of(cls, dag: Dag, tables: Weights) -> Leaves:
        return cls(dag.leaves, dag.kind, dag.variable, dag.at, tables.linear, tables.logs, dag.params)


class LeafValues(NamedTuple):
    """`logs` has room for every node and holds the leaves' log values. `tables` have taken in the soft evidence."""

    logs: Floats
    tables: Weights


def leaf_values(dag: Dag, evidence: Evidence) -> LeafValues:
    """Each leaf at its variable's value, or else summed over the values that the evidence allows."""
    logs = np.empty(len(dag))
    _leaf_logs(Leaves.of(dag, dag.tables), evidence.values, logs)
    for variable, intervals in evidence.ranges.items():
        leaves = dag.numeric_leaves[variable]
        logs[leaves] = np.logaddexp.reduce(interval_logs(dag, leaves, intervals))
    return LeafValues(logs, _softened(dag, evidence.soft, logs) if evidence.soft else dag.tables)


def node_logs(circuit: Circuit, evidence: Evidence) -> Floats:
    """The log of every node's value under the circuit's own weights, valid or not. The root's includes `log_scale`."""
    logs = leaf_values(circuit, evidence).logs
    log_upward(circuit.graph, circuit.every_node, NO_MAX, logs, np.empty(circuit.size))
    logs[-1] += circuit.log_scale
    return logs


def interval_logs(dag: Dag, leaves: Ints, intervals: Floats) -> Floats:
    """The log of the mass that some leaves of one variable have in each interval, with a row for each interval."""
    return np.array([dag.distributions(leaves, low, high).log_masses() for low, high in intervals])


def leaf_modes(dag: Dag, evidence: Evidence) -> Floats:
    """By node, the most probable value of each leaf over numbers, among those that the evidence allows."""
    modes = np.zeros(len(dag))
    for group, leaves, _ in dag.numeric_groups:
        modes[leaves] = group.modes()
    for variable, intervals in evidence.ranges.items():
        leaves = dag.numeric_leaves[variable]
        candidates = np.array([dag.distributions(leaves, low, high).modes() for low, high in intervals])
        heights = np.array([logs_at(dag, leaves, points) for points in candidates])
        heights[interval_logs(dag, leaves, intervals) == -math.inf] = -math.inf
        modes[leaves] = candidates[heights.argmax(axis=0), np.arange(len(leaves))]
    return modes


def logs_at(dag: Dag, leaves: Ints, points: Floats) -> Floats:
    """The log value of each of these leaves at a point of its own."""
    logs = np.empty(len(leaves))
    _logs_at(Leaves.of(dag, dag.tables)._replace(nodes=leaves), points, logs)
    return logs


def components(dag: Dag, leaves: Ints, weights: Floats, evidence: Evidence) -> Components:
    """The posterior of a continuous variable or a count, from the posterior weight of each of its leaves, in order."""
    variable = int(dag.variable[leaves[0]])
    if not math.isnan(evidence.values[variable]):
        return Components.point(evidence.values[variable])
    weights = weights / weights.sum()
    if variable not in evidence.ranges and len(leaves) == len(dag.numeric_leaves[variable]) and weights.all():
        return Components(weights, (dag.numeric_distributions[variable],))
    leaves = leaves[weights > 0]
    weights = weights[weights > 0]
    if variable not in evidence.ranges:
        return Components(weights, (dag.distributions(leaves),))
    intervals = evidence.ranges[variable]
    logs = interval_logs(dag, leaves, intervals)
    shares = weights * np.exp(logs - np.logaddexp.reduce(logs))
    used = shares > 0
    parts = (dag.distributions(leaves[own], *bounds) for own, bounds in zip(used, intervals, strict=True) if own.any())
    return Components(shares[used], tuple(parts))


def state_probabilities(dag: Dag, start: Ints, tables: Weights, flows: Floats, values: Floats) -> Floats:
    """The posterior of every state from the nodes' flows. Variable v's states begin at `start[v]`."""
    flat = np.zeros(start[-1])
    _gather_states(Leaves.of(dag, tables), start, flows, values, flat)
    return flat


def _softened(dag: Dag, soft: dict[int, Floats], logs: Floats) -> Weights:
    """The tables times the likelihoods, normalised. Each leaf's total goes into `logs`."""
    start = offsets(dag.cards)
    likelihoods = np.ones(start[-1])
    for variable, weights in soft.items():
        likelihoods[start[variable] : start[variable + 1]] = weights
    likelihood_logs = Weights(likelihoods).logs
    leaves = dag.leaves[np.isin(dag.variable[dag.leaves], list(soft), kind="table")]
    indicators = leaves[dag.kind[leaves] == INDICATOR]
    logs[indicators] = likelihood_logs[start[dag.variable[indicators]] + dag.at[indicators]]
    tabled = leaves[dag.kind[leaves] == CATEGORICAL]
    lengths = dag.cards[dag.variable[tabled]]
    entries = spans(dag.at[tabled], lengths)
    tables = dag.tables.logs.copy()
    weighted = tables[entries] + likelihood_logs[spans(start[dag.variable[tabled]], lengths)]
    logs[tabled] = np.logaddexp.reduceat(weighted, offsets(lengths)[:-1])
    totals = np.repeat(logs[tabled], lengths)
    alive = totals > -math.inf
    tables[entries[alive]] = weighted[alive] - totals[alive]
    return Weights(tables, in_logs=True)


@lean_kernel
def _leaf_logs(leaves: Leaves, values: Floats, logs: Floats) -> None:
    for k in range(len(leaves.nodes)):
        leaf = leaves.nodes[k]
        x = values[leaves.variable[leaf]]
        logs[leaf] = leaf_log(leaves.kind[leaf], leaves.at[leaf], leaves.table_logs, leaves.params, x)


@lean_kernel
def _logs_at(leaves: Leaves, points: Floats, logs: Floats) -> None:
    for k in range(len(leaves.nodes)):
        leaf = leaves.nodes[k]
        logs[k] = leaf_log(leaves.kind[leaf], leaves.at[leaf], leaves.table_logs, leaves.params, points[k])


@lean_kernel
def _gather_states(leaves: Leaves, start: Ints, flows: Floats, values: Floats, flat: Floats) -> None:
    for k in range(len(leaves.nodes)):
        leaf = leaves.nodes[k]
        v = leaves.variable[leaf]
        at = leaves.at[leaf]
        if not math.isnan(values[v]):
            if leaves.kind[leaf] <= CATEGORICAL:
                flat[start[v] + int(values[v])] = 1.0
        elif leaves.kind[leaf] == INDICATOR:
            flat[start[v] + at] += flows[leaf]
        else:
            for state in range(start[v + 1] - start[v]):
                flat[start[v] + state] += flows[leaf] * leaves.tables[at + state]
    for v in range(len(values)):
        total = 0.0
        for state in range(start[v], start[v + 1]):
            total += flat[state]
        for state in range(start[v], start[v + 1]):
            flat[state] /= total
