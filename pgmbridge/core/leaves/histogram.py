"""Histogram leaves, stored as the numbers of their `Bins` followed by a probability for each bin.

All leaves of a variable have the same bins. So they agree on which values are spikes, and at any value they give all
probabilities or all densities. It also makes each a categorical leaf over the bins: see `core.binning`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.leaves.bins import COUNT, EDGES, Bins, ClippedBins, bin_of, log_within, value_within
from pgmbridge.core.leaves.family import LEAST_FLOW, Family
from pgmbridge.core.random import uniform


@inline_kernel
def _probability(numbers: Floats, code: int) -> float:
    return numbers[EDGES + int(numbers[COUNT]) + 1 + code]


@lean_kernel
def _log_density(numbers: Floats, x: float) -> float:
    code = bin_of(numbers, x)
    return math.log(_probability(numbers, code)) + log_within(numbers, code, x) if code >= 0 else -math.inf


@lean_kernel
def _add_log_densities(numbers: Floats, xs: Floats, unit: float, logs: Floats) -> None:
    for i in range(len(xs)):
        if not math.isnan(xs[i]):
            logs[i] += unit * _log_density(numbers, xs[i])


@lean_kernel
def _add_counts(numbers: Floats, xs: Floats, flows: Floats, totals: Floats) -> None:
    for i in range(len(xs)):
        code = bin_of(numbers, xs[i])
        if code >= 0:
            totals[code] += flows[i]


@lean_kernel
def _draw(numbers: Floats, key: int, counter: int, cases: Ints, values: Floats) -> None:
    for i in range(len(cases)):
        values[cases[i]] = _draw_one(numbers, key, counter + cases[i])


@inline_kernel
def _draw_one(numbers: Floats, key: int, counter: int) -> float:
    left = uniform(key, counter)
    code = 0
    for k in range(int(numbers[COUNT])):
        code = k if _probability(numbers, k) > 0 else code
        left -= _probability(numbers, k)
        if left <= 0:
            break
    return value_within(numbers, code, numbers[EDGES + code], numbers[EDGES + code + 1], uniform(key + 1, counter))


class Histograms(Family):
    """Histograms of one variable."""

    kind = 7
    name = "histogram"
    is_by_variable = True
    log_density = _log_density
    add_log_densities = _add_log_densities
    add_statistics = _add_counts
    draw = _draw

    @staticmethod
    def stored(bins: Bins, probabilities: Floats) -> Floats:
        """The numbers of leaves with these probabilities, a row each."""
        return np.hstack([np.tile(bins.numbers, (len(probabilities), 1)), probabilities])

    @staticmethod
    def sizes(params: Floats, at: Ints) -> Ints:
        return EDGES + 1 + 2 * np.clip(np.nan_to_num(params[at + COUNT]), 1, len(params)).astype(np.int64)

    @cached_property
    def bins(self) -> Bins:
        return Bins.read(self.numbers[0])

    @property
    def probabilities(self) -> Floats:
        return self.numbers[:, len(self.bins.numbers) :]

    @property
    def free_parameters(self) -> int:
        return len(self.bins) - 1

    def is_valid(self, variable_kind: str) -> bool:
        if self.numbers.shape[1] != EDGES + 1 + 2 * self.numbers[0, COUNT] or self.bins.fault():
            return False
        is_shared = (self.numbers[:, : len(self.bins.numbers)] == self.bins.numbers).all()
        is_normalized = self.probabilities.min() >= 0 and np.allclose(self.probabilities.sum(axis=1), 1, 0, 1e-6)
        return bool(is_shared and is_normalized) and variable_kind == ("count" if self.bins.whole else "continuous")

    def named(self, row: int) -> dict[str, Any]:
        return {
            "edges": tuple(self.bins.edges.tolist()),
            "probabilities": tuple(self.probabilities[row].tolist()),
            "whole": self.bins.whole,
            "tail": self.bins.tail,
        }

    def caption(self, row: int, write: Callable[[float], str]) -> str:
        used = np.flatnonzero(self.probabilities[row])
        first = self.bins.edges[used[0]]
        last = self.bins.edges[used[-1] + 1] - self.bins.whole
        if first == last:
            return f"= {write(first)}"
        span = f"{write(first)} to {write(last)}".replace("inf", "∞")
        return f"{len(used)} bins, {span}" if len(used) > 1 else span

    def has_place_for(self, xs: Floats) -> Bools:
        return ~np.isnan(self.bins.locate(xs)[0])

    def log_masses(self) -> Floats:
        return np.logaddexp.reduce(self._logs + self._parts.log_shares(), axis=1)

    def moments(self) -> tuple[Floats, Floats]:
        centres, spreads = self._parts.moments()
        means = self._shares @ centres
        return means, np.hypot.reduce(np.sqrt(self._shares) * np.hypot(spreads, centres - means[:, None]), axis=1)

    def modes(self) -> Floats:
        points, logs = self._parts.peaks()
        return points[np.argmax(self._logs + logs, axis=1)]

    def cdf(self, xs: Floats) -> Floats:
        return self._parts.cdf(xs) @ self._shares.T

    def quantiles(self, rows: Ints, shares: Floats) -> Floats:
        totals = np.hstack([np.zeros((len(self.numbers), 1)), self._shares.cumsum(axis=1)])
        totals /= totals[:, -1:]
        codes = np.zeros(len(rows), np.int64)
        for column in totals.T[1:-1]:
            codes += (column[rows] < shares) | (column[rows] == 0)
        below = totals[rows, codes]
        return self._parts.quantiles(codes, (shares - below) / (totals[rows, codes + 1] - below))

    def fitted(self, totals: Floats, least_std: Floats) -> Floats:
        counts = totals[:, : len(self.bins)]
        flows = counts.sum(axis=1, keepdims=True)
        return self.stored(self.bins, np.divide(counts, flows, out=self.probabilities.copy(), where=flows > LEAST_FLOW))

    @cached_property
    def _parts(self) -> ClippedBins:
        return ClippedBins(self.bins, self.low, self.high)

    @cached_property
    def _logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities)

    @cached_property
    def _shares(self) -> Floats:
        """The probability of each bin, given the range."""
        return np.exp(self._logs + self._parts.log_shares() - self.log_masses()[:, None])
