"""Gaussian leaves, stored as (mean, standard deviation)."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.leaves.moments import BMM, EM, LEAST_SHAPE, MomentFamily, add_moments, fitted_moments
from pgmbridge.core.leaves.ziggurat import normal

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)

_DEPTH = 40.0  # where the log density has fallen by this much, the rest is below the precision of a float


@inline_kernel
def _log_density(numbers: Floats, x: float) -> float:
    distance = (x - numbers[0]) / numbers[1]
    return -0.5 * distance * distance - math.log(numbers[1]) - LOG_ROOT_2PI


@inline_kernel
def _add_log_densities(numbers: Floats, xs: Floats, unit: float, logs: Floats) -> None:
    mean = numbers[0]
    peak = -unit * (math.log(numbers[1]) + LOG_ROOT_2PI)
    steepness = min(math.sqrt(0.5 * unit) / numbers[1], 1.7e308)
    for i in range(len(xs)):
        distance = (xs[i] - mean) * steepness
        logs[i] += peak - distance * distance if xs[i] == xs[i] else 0.0


@inline_kernel
def _draw(numbers: Floats, key: int, counter: int, cases: Ints, values: Floats) -> None:
    mean = numbers[0]
    std = numbers[1]
    for i in range(len(cases)):
        values[cases[i]] = mean + std * normal(key, counter + cases[i])


@lean_kernel
def _log_predictive(belief: Floats, x: float, method: int) -> float:
    mean, kappa, a, b = belief[0], belief[1], belief[2], belief[3]
    if method != BMM:
        return -0.5 * ((x - mean) ** 2 * a / b + math.log(b / a)) - LOG_ROOT_2PI
    width = b * (kappa + 1) / kappa  # Student's t: the Gaussian averaged over the belief
    height = math.lgamma(a + 0.5) - math.lgamma(a) - 0.5 * math.log(width) - LOG_ROOT_2PI
    return height - (a + 0.5) * math.log1p((x - mean) ** 2 / (2 * width))


@lean_kernel
def _update_belief(belief: Floats, x: float, flow: float, method: int, step: float) -> None:
    kappa, a, b = belief[1], belief[2], belief[3]
    distance = x - belief[0]
    if method == BMM:  # match the moments of a mixture of the old belief and of its conjugate update
        shift = distance / (kappa + 1)
        new_a = a + 0.5
        new_b = b + kappa * distance**2 / (2 * (kappa + 1))
        precision = (1 - flow) * a / b + flow * new_a / new_b
        old = a / b / precision
        new = new_a / new_b / precision
        mixing = flow * (1 - flow)
        doubt = (1 - flow) * b / (kappa * (a - 1)) + flow * new_b / ((kappa + 1) * (new_a - 1)) + mixing * shift**2
        a = max(1 / ((1 - flow) * old**2 / a + flow * new**2 / new_a + mixing * (new - old) ** 2), LEAST_SHAPE)
        b = a / precision
        kappa = b / ((a - 1) * doubt)
        shift *= flow
    elif method == EM:
        shift = flow * distance / (kappa + flow)
        b += kappa * shift * distance / 2
        a += flow / 2
        kappa += flow
    else:  # a natural-gradient step, which does not depend on the column's units
        share = min(step * flow, 0.5)
        shift = share * distance
        b += share * (a * distance**2 - b)
    if b < math.inf and kappa > 0:
        belief[0] += shift
        belief[1] = kappa
        belief[2] = a
        belief[3] = max(b, a * belief[4])


class Gaussians(MomentFamily):
    """Normal distributions."""

    kind = 5
    name = "gaussian"
    free_parameters = 2
    log_density = _log_density
    add_log_densities = _add_log_densities
    add_statistics = add_moments
    draw = _draw
    log_predictive = _log_predictive
    update_belief = _update_belief

    @staticmethod
    def matching(means: Floats, stds: Floats) -> Floats:
        return np.column_stack([means, stds])

    def is_valid(self, variable_kind: str) -> bool:
        return variable_kind == "continuous" and bool(np.isfinite(self.numbers).all() and self.numbers[:, 1].min() > 0)

    def named(self, row: int) -> dict[str, Any]:
        mean, std = self.numbers[row].tolist()
        return {"mean": mean, "std": std}

    def caption(self, row: int, write: Callable[[float], str]) -> str:
        mean, std = map(write, self.numbers[row])
        return f"N({mean}, {std}²)"

    def log_masses(self) -> Floats:
        _, masses = self._quadrature
        means, stds = self.numbers.T
        with np.errstate(divide="ignore", over="ignore"):
            return np.log(masses.sum(axis=1)) - 0.5 * ((self.modes() - means) / stds) ** 2 - LOG_ROOT_2PI

    def moments(self) -> tuple[Floats, Floats]:
        means, stds = self.numbers.T
        if not self.is_restricted:
            return means, stds
        steps, masses = self._quadrature
        shift = np.average(steps, axis=1, weights=masses)
        variance = np.average((steps - shift[:, None]) ** 2, axis=1, weights=masses)
        return self.modes() + stds * shift, stds * np.sqrt(variance)

    def modes(self) -> Floats:
        return np.clip(self.numbers[:, 0], self.low, self.high)

    def cdf(self, xs: Floats) -> Floats:
        from scipy import special, stats

        means, stds = self.numbers.T
        scores = (xs[:, None] - means) / stds
        if not self.is_restricted:
            return special.ndtr(scores)
        return stats.truncnorm.cdf(scores, (self.low - means) / stds, (self.high - means) / stds)

    def quantiles(self, rows: Ints, shares: Floats) -> Floats:
        from scipy import stats

        means, stds = self.numbers[rows].T
        scores = stats.truncnorm.ppf(shares, (self.low - means) / stds, (self.high - means) / stds)
        return np.clip(means + stds * scores, self.low, self.high)

    def fitted(self, totals: Floats, least_std: Floats) -> Floats:
        old_means, old_stds = self.numbers.T
        means, stds = fitted_moments(old_means, old_stds, totals)
        return np.column_stack([means, np.maximum(stds, np.minimum(old_stds, least_std))])

    @cached_property
    def _quadrature(self) -> tuple[Floats, Floats]:
        """Gauss-Legendre points, in standard deviations from each mode, and their masses if the density there is 1.

        The closed forms are differences that cancel where the range is narrow or far out in a tail. These do not.
        """
        means, stds = self.numbers.T[:, :, None]
        modes = self.modes()[:, None]
        slope = (modes - means) / stds
        reach = 2 * _DEPTH / (np.hypot(slope, math.sqrt(2 * _DEPTH)) + np.abs(slope))
        first = np.maximum((self.low - modes) / stds, -reach)
        last = np.minimum((self.high - modes) / stds, reach)
        points, weights = np.polynomial.legendre.leggauss(64)
        steps = first + (last - first) * (points + 1) / 2
        return steps, weights * (last - first) / 2 * np.exp(-steps * (slope + steps / 2))
