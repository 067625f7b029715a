"""Poisson leaves, stored as (rate, 0)."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.leaves.moments import BMM, EM, MomentFamily, add_moments, fitted_moments
from pgmbridge.core.random import scramble, uniform

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])
_LEAST_RATE = 1e-9


@inline_kernel
def log_factorial(x: float) -> float:
    """log x!, or infinity if x is not a count, which makes its probability zero."""
    if x < 0 or np.floor(x) != x:
        return math.inf
    return _LOG_FACTORIALS[int(x)] if x < len(_LOG_FACTORIALS) else math.lgamma(x + 1)


@inline_kernel
def _log_density(numbers: Floats, x: float) -> float:
    return (x * math.log(numbers[0]) if x > 0 else 0.0) - numbers[0] - log_factorial(x)


@inline_kernel
def _add_log_densities(numbers: Floats, xs: Floats, unit: float, logs: Floats) -> None:
    rate = numbers[0]
    log_rate = math.log(rate)
    for i in range(len(xs)):
        if xs[i] == xs[i]:
            logs[i] += unit * ((xs[i] * log_rate if xs[i] > 0 else 0.0) - rate - log_factorial(xs[i]))


@lean_kernel
def _draw(numbers: Floats, key: int, counter: int, cases: Ints, values: Floats) -> None:
    for i in range(len(cases)):
        values[cases[i]] = _draw_one(numbers, key, counter + cases[i])


@inline_kernel
def _draw_one(numbers: Floats, key: int, counter: int) -> float:
    """By inversion for a small rate, and otherwise by transformed rejection (Hörmann, 1993)."""
    rate = numbers[0]
    stream: Any = np.int64(scramble(key, counter))
    if rate < 10:
        count = 0.0
        term = math.exp(-rate)
        left = uniform(stream, 0) - term
        while left > 0 and term > 1e-18:
            count += 1
            term *= rate / count
            left -= term
        return count
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = 0.02483 * b - 0.059
    trial = 0
    while True:
        u = uniform(stream, 2 * trial) - 0.5
        v = uniform(stream, 2 * trial + 1)
        margin = 0.5 - abs(u)
        count = np.floor((2 * a / margin + b) * u + rate + 0.43)
        if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / margin**2 + b)
        if math.log(v * hat) <= _log_density(numbers, count):
            return count
        trial += 1


@lean_kernel
def _log_predictive(belief: Floats, x: float, method: int) -> float:
    if method != BMM:
        return _log_density(belief, x)
    kappa = belief[1]
    shape = belief[0] * kappa  # the negative binomial: the Poisson averaged over a Gamma(mean · κ, κ) rate
    if x < 0:
        return -math.inf
    rest = math.lgamma(shape + x) - math.lgamma(shape) - x * math.log1p(kappa) - log_factorial(x) if x else 0.0
    return rest - shape * math.log1p(1 / kappa)


@lean_kernel
def _update_belief(belief: Floats, x: float, flow: float, method: int, step: float) -> None:
    mean, kappa = belief[0], belief[1]
    if method == BMM:
        shift = (x - mean) / (kappa + 1)
        doubt = (1 - flow) * mean / kappa + flow * (mean + shift) / (kappa + 1) + flow * (1 - flow) * shift**2
        belief[0] += flow * shift
        belief[1] = belief[0] / doubt
    elif method == EM:
        belief[0] += flow * (x - mean) / (kappa + flow)
        belief[1] += flow
    else:
        belief[0] = max(mean + min(step * flow, 0.5) * (x - mean), _LEAST_RATE)


class Poissons(MomentFamily):
    """Poisson distributions over 0, 1, 2, …"""

    kind = 6
    name = "poisson"
    free_parameters = 1
    log_density = _log_density
    add_log_densities = _add_log_densities
    add_statistics = add_moments
    draw = _draw
    is_positive = True
    log_predictive = _log_predictive
    update_belief = _update_belief

    @staticmethod
    def matching(means: Floats, stds: Floats) -> Floats:
        return np.column_stack([np.maximum(means, 0), np.zeros(len(means))])

    def is_valid(self, variable_kind: str) -> bool:
        return variable_kind == "count" and bool(np.isfinite(self.numbers).all() and self.numbers[:, 0].min() >= 0)

    def named(self, row: int) -> dict[str, Any]:
        return {"rate": float(self.numbers[row, 0])}

    def caption(self, row: int, write: Callable[[float], str]) -> str:
        return f"Poisson({write(self.numbers[row, 0])})"

    def has_place_for(self, xs: Floats) -> Bools:
        return (xs >= 0) & (np.floor(xs) == xs)

    def log_masses(self) -> Floats:
        return np.array([log_mass for _, _, log_mass in self._tables])

    def moments(self) -> tuple[Floats, Floats]:
        if not self.is_restricted:
            return self.numbers[:, 0], np.sqrt(self.numbers[:, 0])
        means, variances = np.empty((2, len(self.numbers)))
        for row, (counts, shares, _) in enumerate(self._tables):
            means[row] = shares @ counts
            variances[row] = shares @ (counts - means[row]) ** 2
        return means, np.sqrt(variances)

    def modes(self) -> Floats:
        return np.clip(np.floor(self.numbers[:, 0]), np.ceil(self.low), np.floor(self.high))

    def cdf(self, xs: Floats) -> Floats:
        columns = [np.append(0, p.cumsum())[counts.searchsorted(xs, "right")] for counts, p, _ in self._tables]
        return np.column_stack(columns)

    def quantiles(self, rows: Ints, shares: Floats) -> Floats:
        values = np.empty(len(rows))
        for row, (counts, probabilities, _) in enumerate(self._tables):
            own = rows == row
            values[own] = counts[probabilities[:-1].cumsum().searchsorted(shares[own])]
        return np.select([shares == 0, shares == 1], [max(np.ceil(self.low), 0), np.floor(self.high)], values)

    def fitted(self, totals: Floats, least_std: Floats) -> Floats:
        old_rates, zeros = self.numbers.T
        rates, _ = fitted_moments(old_rates, zeros, totals)
        return np.column_stack([np.maximum(rates, np.minimum(old_rates, _LEAST_RATE)), zeros])

    @cached_property
    def _tables(self) -> list[tuple[Floats, Floats, float]]:
        """For each leaf: the counts in the range that are not negligible, their shares, and the log of their mass."""
        tables = []
        for numbers, mode in zip(self.numbers, self.modes(), strict=True):
            reach = 50 + math.ceil(10 * math.sqrt(numbers[0]))
            require_memory(80 * reach, f"Summing a Poisson of rate {numbers[0]:g}")
            counts = mode + np.arange(-reach, reach + 1)
            counts = counts[(counts >= max(self.low, 0)) & (counts <= self.high)]
            logs = np.zeros(len(counts))
            _add_log_densities(numbers.copy(), counts, 1.0, logs)
            log_mass = float(np.logaddexp.reduce(logs))
            tables.append((counts, np.exp(logs - log_mass if log_mass > -math.inf else logs), log_mass))
        return tables
