"""A table as the structure learners read it: every variable is discrete, and a number stands for its bin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans
from pgmbridge.core.binning import bin_cells
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.variables import Domain
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.bins import cards_with, histogram_of

LEVELS = 4
"""Dependence on a numeric variable is measured between this many quantiles of it."""

_PRIOR = 0.5  # imaginary cases in each state of a word
_FIRMEST = 100.0  # the most cases per bin that a prior is worth
_LIGHT_TAILS = 4.0  # the greatest kurtosis of a column that is scored by its values
_STRAY = 0.025  # the Kolmogorov distance by which smoothing may move a whole column's histogram
_DOUBT = 0.5  # imaginary cases that draw each leaf's scores towards those of its whole column


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases with a column each: the state or the bin of each variable, or -1 if it is missing, and their weights."""

    codes: Ints
    counts: Floats

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def cells(self) -> Floats:
        return np.where(self.codes >= 0, self.codes, np.nan)

    def take(self, cases: Ints) -> Rows:
        return Rows(self.codes.take(cases, axis=1), self.counts[cases])

    def levelled(self) -> Rows:
        """The same data in at most twice as many cases, none of which outweighs a random batch of the others."""
        copies = np.ceil(self.counts / self.counts.mean() - 1e-9).astype(np.int64).clip(1)
        return Rows(self.codes, self.counts / copies).take(np.repeat(np.arange(len(self)), copies))


class Coding:
    """The bins of a table's numeric variables, and how leaves over bins are smoothed.

    Each number has a *score* with mean 0 and variance 1: its standardised value, or else the normal score of its rank.

    Attributes:
        histograms, bins: Those of each numeric variable, by its position.
        cards: The number of states or bins of each variable.
        is_binned: Which variables are numeric.
        shares: For each variable, the probability of each state or bin in its whole column.
        levels: For each numeric variable, which of at most `LEVELS` quantiles holds each bin.
    """

    def __init__(self, domain: Domain, cases: Cases) -> None:
        self.domain = domain
        self._cases = cases
        self.is_binned = domain.cards == 0
        self.histograms = {
            v: histogram_of(cases.cells[v], cases.weights, domain.ordered[v])
            for v in np.flatnonzero(self.is_binned).tolist()
        }
        self.bins = {v: histogram.bins for v, histogram in self.histograms.items()}
        self.cards = cards_with(domain, self.histograms)
        self.shares: list[Floats] = []
        self.levels: dict[int, Ints] = {}
        self._start = offsets(self.cards)
        self._prior = np.full(self._start[-1], _PRIOR)
        self._is_inner = np.zeros(self._start[-1], np.bool_)
        self._scores = np.zeros((3, self._start[-1]))
        for v, cells in enumerate(cases.cells):
            own = slice(self._start[v], self._start[v + 1])
            if self.is_binned[v]:
                cells = self.bins[v].locate(cells)[0]
                self._prior[own] = self.histograms[v].prior
            seen = np.bincount(np.fmax(cells, -1).astype(np.int64) + 1, cases.weights, self.cards[v] + 1)[1:]
            shares = (seen + self._prior[own]) / (seen + self._prior[own]).sum()
            self.shares.append(shares)
            if self.is_binned[v]:
                first, last = np.flatnonzero(seen)[[0, -1]]
                self._is_inner[own][first : last + 1] = True
                self._scores[:, own] = _standard_scores(self.bins[v], seen) or _normal_scores(shares)
                levels = (LEVELS * (shares.cumsum() - shares / 2)).astype(np.int8)
                levels = levels.clip(levels[first], levels[last])  # so that every level holds some of the data
                self.levels[v] = np.unique(levels, return_inverse=True)[1]

    def take(self, variables: Ints) -> Coding:
        """The same coding of only these variables."""
        return Coding(self.domain.take(variables), self._cases.with_cells(self._cases.cells[variables]))

    def rows(self, cases: Cases) -> Rows:
        """The different cases, coded."""
        cases = cases.with_cells(bin_cells(self.bins, cases.cells)[0]).distinct()
        codes = np.empty(cases.cells.shape, np.int8 if self.cards.max() < 128 else np.int32)
        for row, cells in zip(codes, cases.cells, strict=True):
            row[:] = np.fmax(cells, -1)
        return Rows(codes, cases.weights)

    def log_within(self, cases: Cases) -> float:
        """The mean log density of the cases within their bins, which no model of the codes accounts for."""
        return float(np.average(bin_cells(self.bins, cases.cells)[1], weights=cases.weights))

    def shares_in(self, variable: int, codes: Ints, weights: Floats) -> Floats:
        """Like the variable's `shares`, but from these codes alone, and for a number `smoothed`."""
        counts = np.bincount(codes + np.int64(1), weights, self.cards[variable] + 1)[1:]
        if self.is_binned[variable]:
            return self.smoothed(counts[:, None], np.array([variable]))[:, 0]
        return (counts + _PRIOR) / (counts + _PRIOR).sum()

    def scores(self, variable: int) -> Floats:
        """The mean score of each bin of a numeric variable. Beyond the data it rises no further."""
        own = slice(self._start[variable], self._start[variable + 1])
        scores = self._scores[1, own]
        return scores.clip(*scores[self._is_inner[own]][[0, -1]])

    def coarse(self, codes: Ints, variables: Ints) -> tuple[Ints, Ints]:
        """The codes of these variables with each bin replaced by its level, and the number of codes of each."""
        cards = self.cards[variables]
        binned = np.flatnonzero(self.is_binned[variables])
        codes = codes.copy() if len(binned) else codes
        for row in binned:
            levels = self.levels[variables[row]]
            codes[row] = np.append(levels, -1)[codes[row]]
            cards[row] = levels[-1] + 1
        return codes, cards

    def smoothed(self, counts: NDArray[Any], variables: Ints) -> Floats:
        """Sibling leaves of these numeric variables, from the cases that each has in each bin: (bin, leaf).

        A leaf has too few cases for so many bins. So it is drawn towards the Gaussian with the mean and the variance of
        its cases' scores. Those Gaussians are first corrected so that together they give the column's histogram, which
        is itself drawn a little towards their mixture.
        """
        cards = self.cards[variables]
        start = offsets(cards)
        owner = owners(start)
        entries = spans(self._start[variables], cards)
        upper, score, square = self._scores[:, entries, None]

        def totals(values: NDArray[Any]) -> Floats:
            return np.add.reduceat(values, start[:-1])

        def pulled(counts: Floats, prior: Floats) -> Floats:
            """Under a Dirichlet around the prior, from which the counts would stray as far as they do."""
            prior = prior / totals(prior)[owner]
            cases = totals(counts)[owner]
            expected = prior * cases
            excess = totals(((counts - expected) ** 2 - counts) / (expected + 1)).sum(axis=1)
            room = totals(expected * cases / (expected + 1)).sum(axis=1)
            posterior = counts + prior * np.minimum(_FIRMEST * cards, 1 + room / np.maximum(excess, 1e-9))[owner, None]
            return posterior / totals(posterior)[owner]

        cases = totals(counts)
        mean = totals(counts * score) / (cases + _DOUBT)
        variance = (totals(counts * square) + _DOUBT) / (cases + _DOUBT) - mean**2
        below = 0.999 * ndtr((upper - mean[owner]) / np.sqrt(np.maximum(variance, 1e-4))[owner]) + 0.001 * ndtr(upper)
        gaussians = np.diff(below, axis=0, prepend=0)
        gaussians[start[:-1]] = below[start[:-1]]
        gaussians = np.maximum(gaussians, 1e-12)
        mixture = (gaussians * (cases[owner] + 1e-6)).sum(axis=1, keepdims=True)
        seen = counts.sum(axis=1, keepdims=True) + self._prior[entries, None]
        column = pulled(seen, mixture * self._is_inner[entries, None])
        shares = seen / totals(seen)[owner]
        distance = np.maximum.reduceat(np.abs(np.cumsum(column - shares, axis=0)), start[:-1])
        allowed = _STRAY * np.maximum(self._cases.weights.sum() / totals(seen), 1)  # a part of the cases moves it less
        column = shares + (column - shares) * (allowed / np.maximum(distance, allowed))[owner]
        return pulled(counts, gaussians * (column / mixture))


def _standard_scores(bins: Bins, counts: NDArray[Any]) -> tuple[Floats, Floats, Floats] | None:
    """Like `_normal_scores` where z is the standardised value itself, so that clusters keep their shapes.

    None if the column has a spike or a heavy tail, which no few Gaussians would follow.
    """
    edges = bins.edges.clip(bins.edges[1], bins.edges[-2])
    if not np.diff(bins.edges).all() or edges[0] == edges[-1]:
        return None
    edges = (edges - edges[0]) / (edges[-1] - edges[0])
    middles = (edges[:-1] + edges[1:]) / 2
    edges -= np.average(middles, weights=counts)
    middles -= np.average(middles, weights=counts)
    squares = middles**2 + np.diff(edges) ** 2 / 12
    variance = np.average(squares, weights=counts)
    if np.average(squares**2, weights=counts) >= _LIGHT_TAILS * variance**2:
        return None
    return np.append(edges[1:-1], np.inf) / variance**0.5, middles / variance**0.5, squares / variance


def _normal_scores(shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Cut a standard normal z into pieces with these shares. Gives each one's upper end, and its means of z and z²."""
    ends = ndtri(np.append(0, shares.cumsum()).clip(1e-15, 1 - 1e-15))
    density = np.exp(-(ends**2) / 2) / np.sqrt(2 * np.pi)
    mean = (-np.diff(density) / shares).clip(ends[:-1], ends[1:])
    return ends[1:], mean, (1 - np.diff(ends * density) / shares).clip(mean**2, 64)
