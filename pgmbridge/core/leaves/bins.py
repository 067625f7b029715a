"""The bins of a histogram, and the fixed distribution inside each.

Bin k runs from edge k up to edge k + 1, and the last includes its upper edge. Inside a bin the density is even. An edge
that is repeated makes a *spike*, a bin of that one value. An outer edge that is infinite makes a *tail*, whose density
falls exponentially. A histogram of whole numbers has whole edges, and its value is such a draw rounded down.

Kernels take the bins as `numbers`: how many there are, whether they are whole, the mean length of a tail, the edges.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import inline_kernel, lean_kernel

COUNT, WHOLE, TAIL, EDGES = range(4)


@dataclass(frozen=True, eq=False)
class Bins:
    """The bins that all histograms of one variable share.

    >>> bins = Bins(np.array([0.0, 0.0, 10.0, np.inf]), tail=5.0)
    >>> codes, logs = bins.locate(np.array([0.0, 3.0, 10.0, -1.0]))
    >>> codes.tolist(), np.exp(logs).round(9).tolist()
    ([0.0, 1.0, 2.0, nan], [1.0, 0.1, 0.2, 0.0])
    """

    edges: Floats
    whole: bool = False
    tail: float = 1.0

    @classmethod
    def read(cls, numbers: Floats) -> Bins:
        """The inverse of `numbers`."""
        return cls(numbers[EDGES : EDGES + int(numbers[COUNT]) + 1], bool(numbers[WHOLE]), float(numbers[TAIL]))

    @cached_property
    def numbers(self) -> Floats:
        return np.concatenate([[len(self), self.whole, self.tail], self.edges], dtype=np.float64)

    def __len__(self) -> int:
        return len(self.edges) - 1

    def fault(self) -> str | None:
        """What the edges or the tail must be and are not, if anything."""
        edges = self.edges
        finite = edges[np.isfinite(edges)]
        if len(edges) < 2 or not len(finite) or not (edges[1:] >= edges[:-1]).all():
            return "the edges must be two or more numbers in rising order, of which one at least is finite"
        if not np.isfinite(edges[1:-1]).all() or not math.isfinite(float(finite[-1]) - float(finite[0])):
            return "only the first edge and the last may be infinite"
        if (edges[2:] == edges[:-2]).any():
            return "an edge may be given twice, for a spike, but not three times"
        if self.whole and ((finite % 1).any() or not np.diff(finite).all() or np.abs(finite).max() > 2**53):
            return "the edges of whole numbers must be whole and different, as in [3, 4] for the number 3"
        if not 0 < self.tail < math.inf:
            return "the length of the tail must be finite and positive"
        return None

    @classmethod
    def union(cls, others: Sequence[Bins], tail: float) -> Bins:
        """The fewest bins that have all these edges and spikes."""
        spikes = np.unique(np.concatenate([bins.edges[1:][bins.edges[1:] == bins.edges[:-1]] for bins in others]))
        edges = np.unique(np.concatenate([bins.edges for bins in others]))
        return cls(np.sort(np.append(edges, spikes)), others[0].whole, tail)

    def spread(self, probabilities: Floats, finer: Bins) -> Floats | None:
        """The same distribution on bins with more edges, or None if a tail that is in use would change."""
        left = finer.edges[:-1]
        right = finer.edges[1:]
        is_spike = left == right
        codes = np.clip(np.searchsorted(self.edges, left, "right") - 1 - is_spike, 0, len(self) - 1)
        is_same = (self.edges[codes] == left) & (self.edges[codes + 1] == right)
        is_inside = (self.edges[codes] <= left) & (right <= self.edges[codes + 1]) & ~is_spike
        widths = np.diff(self.edges)[codes]
        changes_tail = is_inside & np.isinf(widths) & ~(is_same & (self.tail == finer.tail))
        if probabilities[codes[changes_tail]].any():
            return None
        shares = np.divide(right - left, widths, out=is_same.astype(np.float64), where=is_inside & np.isfinite(widths))
        return probabilities[codes] * shares

    def locate(self, xs: Floats) -> tuple[Floats, Floats]:
        """The bin of each x, and the log of its density or probability within that bin.

        A missing x gets NaN and 0. One that is in no bin gets NaN and -inf.
        """
        codes, logs = np.empty((2, len(xs)))
        _locate_all(self.numbers, np.array(xs, np.float64), codes, logs)
        return codes, logs


class ClippedBins:
    """The part of each bin that lies from `low` to `high`. Every answer has one entry per bin."""

    def __init__(self, bins: Bins, low: float = -math.inf, high: float = math.inf) -> None:
        self._bins = bins
        self._left = bins.edges[:-1]
        self._right = bins.edges[1:]
        self._is_tail = np.isinf(self._right - self._left)
        self._is_in_spike = (self._left == self._right) & (low <= self._left) & (self._left <= high)
        if bins.whole:
            low = np.ceil(low)
            high = np.floor(high) + 1
        self._first = np.clip(low, self._left, self._right)
        self._last = np.clip(high, self._first, self._right)
        self._widths = self._last - self._first
        self._directions = np.where(np.isinf(self._left), -1.0, 1.0)
        self._anchors = np.where(self._directions < 0, self._last, self._first)  # where a tail is densest

    @np.errstate(divide="ignore", invalid="ignore")
    def log_shares(self) -> Floats:
        """The log of the share of each bin's probability that is in the range."""
        skipped = np.where(self._directions < 0, self._right - self._last, self._first - self._left)
        of_tail = np.log(-np.expm1(-self._widths / self._bins.tail)) - skipped / self._bins.tail
        logs = np.where(self._is_tail, of_tail, np.log(self._widths / (self._right - self._left)))
        return np.where(self._widths > 0, logs, np.where(self._is_in_spike, 0.0, -math.inf))

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation within each part."""
        distances, variances = self._spread(self._widths)
        if self._bins.whole:  # what rounding takes off is distributed like a part of width 1, whatever is left
            lost, lost_variance = self._spread(np.ones(len(self._widths)))
            distances += (self._directions < 0) - lost
            variances -= lost_variance
        return self._anchors + self._directions * distances, np.sqrt(np.maximum(variances, 0))

    @np.errstate(invalid="ignore")
    def peaks(self) -> tuple[Floats, Floats]:
        """A most probable value in each part, and the log of its density within the bin; -inf if the part is empty."""
        points = np.where(self._is_tail, self._anchors, self._first + self._widths / 2)
        if self._bins.whole:
            points = np.minimum(np.floor(points), self._last - 1)
        on_edge = self._bins.locate(points)[0] != np.arange(len(points))
        points = np.where(on_edge, np.nextafter(points, self._directions * math.inf), points)
        return points, np.where(self.log_shares() > -math.inf, self._bins.locate(points)[1], -math.inf)

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def cdf(self, xs: Floats) -> Floats:
        """The share of each part that is at most x, with a row for each x."""
        ends = (np.floor(xs) + 1 if self._bins.whole else xs)[:, None]
        distances = np.abs(np.clip(ends, self._first, self._last) - self._anchors)
        of_tail = np.expm1(-distances / self._bins.tail) / np.expm1(-self._widths / self._bins.tail)
        shares = np.where(self._is_tail, of_tail, distances / self._widths)
        return np.where(self._widths > 0, np.where(self._directions < 0, 1 - shares, shares), ends >= self._first)

    def quantiles(self, codes: Ints, shares: Floats) -> Floats:
        """The value that has this share of this bin's part below it."""
        values = np.empty(len(codes))
        _quantiles(self._bins.numbers, self._first, self._last, codes, shares, values)
        return values

    @np.errstate(invalid="ignore", over="ignore")
    def _spread(self, widths: Floats) -> tuple[Floats, Floats]:
        """The mean distance from the anchor, and its variance, in parts of these widths."""
        tail = self._bins.tail
        cut = np.clip(widths / tail, 1e-300, 1000)
        distances = np.where(self._is_tail, tail * (1 - cut / np.expm1(cut)), widths / 2)
        return distances, np.where(self._is_tail, tail**2 * (1 - (cut / 2 / np.sinh(cut / 2)) ** 2), widths**2 / 12)


@inline_kernel
def bin_of(numbers: Floats, x: float) -> int:
    """The bin that holds x, or -1."""
    count = int(numbers[COUNT])
    edges = numbers[EDGES:]
    if not edges[0] <= x <= edges[count] or (numbers[WHOLE] and (np.floor(x) != x or x == edges[count])):
        return -1
    code = 0
    while count > 1:
        half = count >> 1
        code += half if edges[code + half] <= x else 0
        count -= half
    return code - 1 if code and edges[code - 1] == x else code


@inline_kernel
def log_within(numbers: Floats, code: int, x: float) -> float:
    """The log of the density or probability of x, given that it is in this bin."""
    left = numbers[EDGES + code]
    right = numbers[EDGES + code + 1]
    if right - left < math.inf:
        return -math.log(right - left) if right > left else 0.0
    tail = numbers[TAIL]
    distance = x - left if right == math.inf else right - x - numbers[WHOLE]
    return (math.log(-math.expm1(-1 / tail)) if numbers[WHOLE] else -math.log(tail)) - distance / tail


@inline_kernel
def value_within(numbers: Floats, code: int, first: float, last: float, share: float) -> float:
    """The value with this share below it, in the part of a bin from `first` to `last`."""
    tail = numbers[TAIL]
    if numbers[EDGES + code] == -math.inf:
        value = last + tail * math.log1p((1 - share) * math.expm1((first - last) / tail))
    elif numbers[EDGES + code + 1] == math.inf:
        value = first - tail * math.log1p(share * math.expm1((first - last) / tail))
    else:
        value = first + share * (last - first)
    return min(max(np.floor(value), first), last - 1) if numbers[WHOLE] else min(max(value, first), last)


@lean_kernel
def _locate_all(numbers: Floats, xs: Floats, codes: Floats, logs: Floats) -> None:
    for i in range(len(xs)):
        code = bin_of(numbers, xs[i])
        if code >= 0:
            codes[i] = code
            logs[i] = log_within(numbers, code, xs[i])
        else:
            codes[i] = math.nan
            logs[i] = 0.0 if math.isnan(xs[i]) else -math.inf


@lean_kernel
def _quantiles(numbers: Floats, first: Floats, last: Floats, codes: Ints, shares: Floats, values: Floats) -> None:
    for i in range(len(codes)):
        values[i] = value_within(numbers, codes[i], first[codes[i]], last[codes[i]], shares[i])
