"""What one case does to the numbers of a circuit, under each online method.

A sum or a categorical leaf keeps `counts`: Dirichlet parameters for moment matching, totals of flow for EM, and the
probabilities themselves for the gradient methods. A Gaussian or Poisson leaf keeps a row of `beliefs`, the Normal-Gamma
parameters (mean, κ, a, b) and then its least variance. A Poisson leaf's rate is Gamma(mean · κ, κ).
"""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, POISSON, SUM
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.inference.circuit.rows import LOG_ROOT_2PI, log_count_term, log_upward, row_downward

METHODS = ("bmm", "em", "sgd", "eg")
BMM, EM, SGD, EG = range(4)

LEAST_SHAPE = 1.5  # of a, which must stay above 1 for the mean to have a variance
_NEGLIGIBLE = 1e-12  # a node with less flow is left alone
_LEAST_WEIGHT = 1e-9  # gradient steps keep a positive weight above this
SETTLING = 100  # the step size falls as 1 / sqrt(1 + cases / this)


@kernel
def learn(
    method: int, rate: float, seen: int, kind: Ints, variable: Ints, start: Ints, child: Ints, at: Ints, cards: Ints,
    edge_counts: Floats, table_counts: Floats, beliefs: Floats, edge_logs: Floats, table_logs: Floats, cases: Floats,
) -> Floats:  # fmt: skip
    """Learn from each row of `cases` in turn, and return the log-probability that it had just before.

    `edge_logs` and `table_logs` hold the logs of the present probabilities. The second is NaN where that is still to
    be worked out.
    """
    predicted, logs, flows = np.empty(len(cases)), np.empty(len(kind)), np.empty(len(kind))
    edges, most = np.empty(len(child)), 0
    for card in cards:
        most = max(most, card)
    shown = np.zeros(most)
    for row in range(len(cases)):
        case, step = cases[row], rate / math.sqrt(1 + (seen + row) / SETTLING)
        _leaf_logs(method, kind, variable, at, cards, table_counts, table_logs, beliefs, case, logs)
        log_upward(kind, start, child, edge_counts, edge_logs, logs)
        predicted[row] = logs[-1]
        if logs[-1] > -math.inf:
            row_downward(kind, start, child, edge_counts, edge_logs, logs, len(logs) > 0, flows, edges)
            _update_sums(method, step, kind, start, flows, edges, edge_counts, edge_logs)
            _update_leaves(
                method, step, kind, variable, at, cards, case, flows, shown, table_counts, table_logs, beliefs
            )
    return predicted


@lean_kernel
def _leaf_logs(
    method: int, kind: Ints, variable: Ints, at: Ints, cards: Ints, counts: Floats, table_logs: Floats,
    beliefs: Floats, case: Floats, logs: Floats,
) -> None:  # fmt: skip
    for node in range(len(kind)):
        if variable[node] < 0:
            continue
        x, first = case[variable[node]], at[node]
        if math.isnan(x):
            logs[node] = 0.0
        elif kind[node] == CATEGORICAL:
            entry = first + int(x)
            if math.isnan(table_logs[entry]):
                table_logs[entry] = math.log(counts[entry] / _total(counts[first : first + cards[variable[node]]]))
            logs[node] = table_logs[entry]
        elif kind[node] == GAUSSIAN:
            logs[node] = _gaussian_log(method, beliefs[first // 2], x)
        elif kind[node] == POISSON:
            logs[node] = _poisson_log(method, beliefs[first // 2], x)
        else:
            logs[node] = 0.0 if x == first else -math.inf


@lean_kernel
def _update_sums(
    method: int, step: float, kind: Ints, start: Ints, flows: Floats, edges: Floats, counts: Floats, logs: Floats
) -> None:
    for node in range(len(kind)):
        if kind[node] == SUM and flows[node] > _NEGLIGIBLE:
            own = counts[start[node] : start[node + 1]]
            _update_counts(method, step, own, edges[start[node] :], min(flows[node], 1.0))
            total = _total(own)
            for j in range(len(own)):
                logs[start[node] + j] = math.log(own[j] / total)


@lean_kernel
def _update_leaves(
    method: int, step: float, kind: Ints, variable: Ints, at: Ints, cards: Ints, case: Floats, flows: Floats,
    shown: Floats, counts: Floats, logs: Floats, beliefs: Floats,
) -> None:  # fmt: skip
    for node in range(len(kind)):
        if flows[node] <= _NEGLIGIBLE or kind[node] < CATEGORICAL or math.isnan(case[variable[node]]):
            continue
        x, flow, first = case[variable[node]], min(flows[node], 1.0), at[node]
        if kind[node] == CATEGORICAL:
            stop = first + cards[variable[node]]
            shown[int(x)] = flow
            _update_counts(method, step, counts[first:stop], shown, flow)
            shown[int(x)] = 0.0
            for entry in range(first, stop):
                logs[entry] = math.nan
        elif kind[node] == GAUSSIAN:
            _update_gaussian(method, step, beliefs[first // 2], x, flow)
        else:
            _update_poisson(method, step, beliefs[first // 2], x, flow)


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
                counts[j] = max(weight * math.exp(max(min(step * slope, 2.0), -2.0)), _LEAST_WEIGHT)


@inline_kernel
def match_moments(alpha: Floats, shares: Floats, flow: float) -> None:
    """Replace Dir(α) by the Dirichlet with the means and total variance of (1 − Λ) Dir(α) + Σ λ_j Dir(α + e_j).

    The variance is summed from its parts within and between those components, so nothing large cancels.
    """
    total = _total(alpha)
    scale, after = 1 / total, 1 / (total + 1)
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


@lean_kernel
def _gaussian_log(method: int, belief: Floats, x: float) -> float:
    mean, kappa, a, b = belief[0], belief[1], belief[2], belief[3]
    if method != BMM:
        return -0.5 * ((x - mean) ** 2 * a / b + math.log(b / a)) - LOG_ROOT_2PI
    width = b * (kappa + 1) / kappa  # Student's t: the Gaussian averaged over the belief
    height = math.lgamma(a + 0.5) - math.lgamma(a) - 0.5 * math.log(width) - LOG_ROOT_2PI
    return height - (a + 0.5) * math.log1p((x - mean) ** 2 / (2 * width))


@lean_kernel
def _poisson_log(method: int, belief: Floats, x: float) -> float:
    mean, kappa = belief[0], belief[1]
    if method != BMM:
        return x * math.log(mean) - mean + log_count_term(x) if x else -mean
    shape = mean * kappa  # the negative binomial: the Poisson averaged over the belief
    rest = math.lgamma(shape + x) - math.lgamma(shape) - x * math.log1p(kappa) + log_count_term(x) if x else 0.0
    return rest - shape * math.log1p(1 / kappa)


@lean_kernel
def _update_gaussian(method: int, step: float, belief: Floats, x: float, flow: float) -> None:
    kappa, a, b, distance = belief[1], belief[2], belief[3], x - belief[0]
    if method == BMM:
        shift, new_a, new_b = distance / (kappa + 1), a + 0.5, b + kappa * distance**2 / (2 * (kappa + 1))
        old, new, mixing = a / b, new_a / new_b, flow * (1 - flow)  # expected precisions
        precision = (1 - flow) * old + flow * new
        old, new = old / precision, new / precision
        doubt = (1 - flow) * b / (kappa * (a - 1)) + flow * new_b / ((kappa + 1) * (new_a - 1)) + mixing * shift**2
        a = max(1 / ((1 - flow) * old**2 / a + flow * new**2 / new_a + mixing * (new - old) ** 2), LEAST_SHAPE)
        b, shift = a / precision, flow * shift
        kappa = b / ((a - 1) * doubt)
    elif method == EM:
        shift = flow * distance / (kappa + flow)
        kappa, a, b = kappa + flow, a + flow / 2, b + kappa * shift * distance / 2
    else:
        share = min(step * flow, 0.5)  # a natural-gradient step, which does not depend on the column's units
        shift, b = share * distance, b + share * (a * distance**2 - b)
    if b < math.inf and kappa > 0:
        belief[0], belief[1], belief[2], belief[3] = belief[0] + shift, kappa, a, max(b, a * belief[4])


@lean_kernel
def _update_poisson(method: int, step: float, belief: Floats, x: float, flow: float) -> None:
    mean, kappa = belief[0], belief[1]
    if method == BMM:
        shift = (x - mean) / (kappa + 1)
        doubt = (1 - flow) * mean / kappa + flow * (mean + shift) / (kappa + 1) + flow * (1 - flow) * shift**2
        belief[0] += flow * shift
        belief[1] = belief[0] / doubt
    elif method == EM:
        belief[0], belief[1] = mean + flow * (x - mean) / (kappa + flow), kappa + flow
    else:
        belief[0] = max(mean + min(step * flow, 0.5) * (x - mean), _LEAST_WEIGHT)
