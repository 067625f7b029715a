"""Choosing the bins of a numeric column's histograms.

The bins hold about equally many cases. They are then split wherever the density changes enough within one, and the wide
ones are divided so that a smooth curve can be followed. A value that is often repeated gets a spike. Beyond the data
lie a few wide bins of little mass, and then the tails.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.variables import Domain, Variable

NEGLIGIBLE = 1e-9
"""The imaginary cases beyond a bound, such as below zero for an amount. No draw lands there, but a row still scores."""

_MOST_QUANTILES = 40
_MOST_BINS = 64  # besides the spikes, after which none is split for its density
_GRID = 32  # a bin is divided evenly if it is wider than one such part of the range
_LEAST_CASES = 2  # for each part of a bin that is divided so
_MOST_CUTS = 4096  # that are tried when a bin is split
_INNER_PRIOR = 0.25  # imaginary cases in a bin within the range of the data
_OUTER = ((2.0, 0.5), (16.0, 0.05))  # how far each bin beyond it reaches, in mean excesses, and its imaginary cases
_FAR_PRIOR = 1e-3  # in what lies beyond those


class ColumnBins(NamedTuple):
    """A column's bins, and the imaginary cases that give each some probability even if the data never show it."""

    bins: Bins
    prior: Floats


def histogram_of(column: Floats, weights: Floats, variable: Variable) -> ColumnBins:
    """The bins for a column of a count or a continuous variable.

    >>> visits = Variable("visits", kind="count")
    >>> histogram_of(np.array([0.0] * 50 + [1.0] * 20 + [2.0]), np.ones(71), visits).bins.edges.tolist()
    [-inf, 0.0, 1.0, 2.0, 3.0, 6.0, 27.0, inf]
    """
    whole = variable.kind == "count"
    shown = ~np.isnan(column)
    if not shown.any():
        raise InvalidQuery(f"Column {variable.name!r} has no value in the rows to learn from, so its scale is unknown.")
    values, which = np.unique(column[shown], return_inverse=True)
    counts = np.bincount(which, weights[shown]).astype(np.float64)
    low, high = _bounds(values, whole)
    spiked = np.zeros(len(values), np.bool_) if whole else _spikes(counts)
    scales = _mean_excess(values[::-1], whole), _mean_excess(values, whole)
    if whole:
        cuts = np.union1d(values, values + 1)
    else:
        ends = max(values[0] - scales[0] / 8, low), min(values[-1] + scales[1] / 8, high)
        middles = (values[:-1] / 2 + values[1:] / 2)[~(spiked[:-1] | spiked[1:])]
        cuts = np.unique([*np.where(spiked[[0, -1]], values[[0, -1]], ends), *values[spiked]])
        cuts = np.union1d(cuts, middles)
    below = np.append(0, np.where(spiked, 0, counts).cumsum())[values.searchsorted(cuts)]
    below[-1] = counts[~spiked].sum()
    inner = np.sort(np.append(_inner_edges(cuts, below, values[spiked], counts.sum()), values[spiked]))
    lower, lower_prior = _outer_edges(-inner[0], scales[0], -low, whole)
    upper, upper_prior = _outer_edges(inner[-1], scales[1], high, whole)
    prior = np.concatenate([lower_prior[::-1], np.full(len(inner) - 1, _INNER_PRIOR), upper_prior])
    tail = max(values[-1] - values[0], _OUTER[-1][0] * max(scales))
    return ColumnBins(Bins(np.concatenate([0.0 - lower[::-1], inner, upper]), whole, float(tail)), prior)


def cards_with(domain: Domain, histograms: Mapping[int, ColumnBins]) -> Ints:
    """The number of states of each variable, where those with a histogram have their bins for states."""
    cards = domain.cards.copy()
    cards[list(histograms)] = [len(histogram.bins) for histogram in histograms.values()]
    return cards


def _bounds(values: Floats, whole: bool) -> tuple[float, float]:
    """Zero, if the values keep to one side of it, and 1 or 100 if they look like shares or percentages."""
    if values[0] < 0:
        return -math.inf, float(whole) if values[-1] <= 0 else math.inf
    tops = [top + whole for top in ((100.0,) if whole else (1.0, 100.0)) if 0.9 * top < values[-1] <= top]
    return 0.0, min(tops, default=math.inf)


def _spikes(counts: Floats) -> Bools:
    """Which values hold much of the column, or occur far more often than rounding makes the others do."""
    shares = counts / counts.sum()
    large = (shares >= 0.04) & (counts >= 4)
    return large | ((shares >= 0.005) & (counts >= 10 * max(np.median(counts), 1)))


def _mean_excess(values: Floats, whole: bool) -> float:
    """How far the last few of these different values lie beyond the one before them, on average."""
    last = values[-6:]
    if len(last) == 1:
        return 1.0 if whole else 1e-3 * (abs(last[0]) or 1.0)
    return float(np.abs(last[1:] - last[0]).mean())


def _inner_edges(cuts: Floats, below: Floats, spikes: Floats, cases: float) -> Floats:
    """Some of the `cuts`, given the cases that lie `below` each. They include the first, the last and the spikes."""
    step = max(cases / min(2 * cases ** (1 / 3), _MOST_QUANTILES), 1e-9)
    heavy = np.flatnonzero(np.diff(below) >= step)
    quantiles = below.searchsorted(np.arange(step, below[-1] - step / 2, step))
    chosen = np.unique([0, len(cuts) - 1, *quantiles, *heavy, *(heavy + 1), *cuts.searchsorted(spikes)])
    tried = np.arange(0, len(cuts) - 1, math.ceil(len(cuts) / _MOST_CUTS))

    def log_likelihood(first: Ints, last: Ints) -> Floats:
        count = below[last] - below[first]
        # Each case is scored by the others in its bin, so that a few values that happen to be close earn none.
        return count * np.log(np.maximum(count - 1, 0.1) / (cuts[last] - cuts[first]))

    while len(chosen) <= _MOST_BINS and len(tried := np.setdiff1d(tried, chosen, assume_unique=True)):
        place = chosen.searchsorted(tried)
        first, last = chosen[place - 1], chosen[place]
        gains = log_likelihood(first, tried) + log_likelihood(tried, last) - log_likelihood(first, last)
        if gains.max() < 2:
            break
        chosen = np.insert(chosen, place[gains.argmax()], tried[gains.argmax()])
    return _divided(cuts, below, chosen)


def _divided(cuts: Floats, below: Floats, chosen: Ints) -> Floats:
    """The chosen cuts, and more of them at even steps across each wide bin that has the cases for it."""
    edges = cuts[chosen]
    widths = np.ceil(_GRID * np.diff(edges) / (edges[-1] - edges[0]))
    parts = np.minimum(widths, np.diff(below[chosen]) // _LEAST_CASES).astype(np.int64)
    steps = [np.linspace(*ends, count, endpoint=False) for ends, count in zip(pairwise(edges), parts, strict=True)]
    return np.union1d(edges, cuts[cuts.searchsorted(np.concatenate([edges, *steps]))])


def _outer_edges(edge: float, scale: float, bound: float, whole: bool) -> tuple[Floats, Floats]:
    """The edges above the data, up to infinity, and the imaginary cases in the bin that ends at each."""
    steps = [(edge + (math.ceil(reach * scale) if whole else reach * scale), prior) for reach, prior in _OUTER]
    found: dict[float, float] = {}
    for end, prior in [*steps, (math.inf, _FAR_PRIOR)]:
        if min(end, bound) > edge:
            found.setdefault(min(end, bound), prior)
    found.setdefault(math.inf, NEGLIGIBLE)
    return np.array([*found]), np.array([*found.values()])
