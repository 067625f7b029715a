"""What one case does to the numbers of a circuit, under each online method.

A sum or a categorical leaf keeps counts: Dirichlet parameters for moment matching, totals of flow for EM, and the
probabilities themselves for the gradient methods. A leaf over numbers keeps a belief, which its family updates.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.dag import CATEGORICAL, NUMERIC, SUM
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.core.leaves import log_predictive, update_belief
from pgmbridge.core.leaves.moments import BMM, EG, EM
from pgmbridge.core.passes import Graph, downward, log_upward

METHODS = ("bmm", "em", "sgd", "eg")
SETTLING = 100
"""The step size falls as 1 / sqrt(1 + cases / this)."""

_NEGLIGIBLE = 1e-12  # a node with less flow is left alone
_LEAST_WEIGHT = 1e-9  # gradient steps do not take a positive weight below this


class OnlineLeaves(NamedTuple):
    """A circuit's leaves, as in `Dag`, with what is known of them.

    Attributes:
        at: For a leaf over numbers, its row of `beliefs`.
        table_logs: The logs of the probabilities that `counts` give; NaN where that is still to be worked out.
    """

    nodes: Ints
    kind: Ints
    variable: Ints
    at: Ints
    cards: Ints
    counts: Floats
    table_logs: Floats
    beliefs: Floats


@kernel
def learn(
    method: int, graph: Graph, edge_counts: Floats, leaves: OnlineLeaves, cases: Floats, weights: Floats, steps: Floats
) -> Floats:
    """Learn from each row of `cases` in turn, and return the log-probability that it had just before.

    A case of weight 2.5 is learned from three times, with five sixths of its flow.
    """
    nodes = np.arange(len(graph.kind)).astype(np.int32)
    no_max = np.zeros(0, np.bool_)
    predicted = np.empty(len(cases))
    logs = np.empty(len(nodes))
    flows = np.empty(len(nodes))
    edge_flows = np.empty(len(edge_counts))
    scratch = np.zeros(leaves.cards.max())
    for row in range(len(cases)):
        repeats = max(math.ceil(weights[row]), 1)
        for repeat in range(repeats):
            _leaf_logs(method, leaves, cases[row], logs)
            log_upward(graph, nodes, no_max, logs, edge_flows)
            if not repeat:
                predicted[row] = logs[-1]
            if logs[-1] > -math.inf:
                flows[:] = 0.0
                flows[-1] = weights[row] / repeats
                downward(graph, nodes, edge_flows, flows)
                _update_sums(method, steps[row], graph, flows, edge_flows, edge_counts)
                _update_leaves(method, steps[row], leaves, cases[row], flows, scratch)
    return predicted


@lean_kernel
def _leaf_logs(method: int, leaves: OnlineLeaves, case: Floats, logs: Floats) -> None:
    nodes, kind, variable, at, cards, counts, table_logs, beliefs = leaves
    for k in range(len(nodes)):
        node = nodes[k]
        x = case[variable[node]]
        first = at[node]
        if math.isnan(x):
            logs[node] = 0.0
        elif kind[node] == CATEGORICAL:
            entry = first + int(x)
            if math.isnan(table_logs[entry]):
                table_logs[entry] = math.log(counts[entry] / _total(counts[first : first + cards[variable[node]]]))
            logs[node] = table_logs[entry]
        elif kind[node] >= NUMERIC:
            logs[node] = log_predictive(kind[node], beliefs[first], x, method)
        else:
            logs[node] = 0.0 if x == first else -math.inf


@lean_kernel
def _update_sums(method: int, step: float, graph: Graph, flows: Floats, edge_flows: Floats, counts: Floats) -> None:
    kind, start, _, weight_logs = graph
    for node in range(len(kind)):
        if kind[node] == SUM and flows[node] > _NEGLIGIBLE:
            own = counts[start[node] : start[node + 1]]
            _update_counts(method, step, own, edge_flows[start[node] :], min(flows[node], 1.0))
            total = _total(own)
            for j in range(len(own)):
                weight_logs[start[node] + j] = math.log(own[j] / total)


@lean_kernel
def _update_leaves(method: int, step: float, leaves: OnlineLeaves, case: Floats, flows: Floats, shares: Floats) -> None:
    nodes, kind, variable, at, cards, counts, table_logs, beliefs = leaves
    for k in range(len(nodes)):
        node = nodes[k]
        if flows[node] <= _NEGLIGIBLE or math.isnan(case[variable[node]]):
            continue
        x = case[variable[node]]
        flow = min(flows[node], 1.0)
        first = at[node]
        if kind[node] == CATEGORICAL:
            stop = first + cards[variable[node]]
            shares[int(x)] = flow
            _update_counts(method, step, counts[first:stop], shares, flow)
            shares[int(x)] = 0.0
            for entry in range(first, stop):
                table_logs[entry] = math.nan
        elif kind[node] >= NUMERIC:
            update_belief(kind[node], beliefs[first], x, flow, method, step)


@inline_kernel
def _total(counts: Floats) -> float:
    total = 0.0
    for j in range(len(counts)):
        total += counts[j]
    return total


@inline_kernel
def _update_counts(method: int, step: float, counts: Floats, shares: Floats, flow: float) -> None:
    """`shares[j]` is the part of the node's flow that goes to its child or state j."""
    if method == BMM:
        match_moments(counts, shares, flow)
    elif method == EM:
        for j in range(len(counts)):
            counts[j] += shares[j]
    else:
        scale = 1 / _total(counts)
        for j in range(len(counts)):
            if counts[j] > 0:  # the gradient in log w is share − flow · w, and that in w is this divided by w
                weight = counts[j] * scale
                slope = (shares[j] - flow * weight) / (weight if method == EG else 1.0)
                counts[j] = max(weight * math.exp(max(min(step * slope, 2.0), -2.0)), min(weight, _LEAST_WEIGHT))


@inline_kernel
def match_moments(alpha: Floats, shares: Floats, flow: float) -> None:
    """Replace Dir(α) by the Dirichlet with the means and total variance of (1 − Λ) Dir(α) + Σ λ_j Dir(α + e_j).

    The variance is summed from its parts within and between those components, so nothing large cancels.
    """
    total = _total(alpha)
    scale = 1 / total
    after = 1 / (total + 1)
    spread = away = moved = 0.0
    for j in range(len(alpha)):
        weight = alpha[j] * scale
        spread += weight * (1 - weight)
        away += shares[j] * (1 - weight)
        moved += (shares[j] - flow * weight) ** 2
    unused = (1 - flow) * spread * after
    used = total * (flow * total * spread + 2 * away) * after * after / (total + 2)
    variance = unused + used + max(2 * away - flow * spread - moved, 0.0) * after * after
    if variance > 0:
        precision = (unused * total + used * (total + 1)) / variance
        for j in range(len(alpha)):
            alpha[j] = precision * (alpha[j] * scale * (1 - flow * after) + shares[j] * after)
