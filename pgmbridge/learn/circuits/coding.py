"""A table as the structure learners read it: every variable is discrete, and a number stands for its bin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans
from pgmbridge.core.binning import bin_cells
from pgmbridge.core.variables import Domain
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.bins import cards_with, histogram_of

LEVELS = 4
"""Dependence on a numeric variable is measured between this many quantiles of it."""

_SMOOTHING = 4.0  # the most cases per bin that a leaf's prior is worth
_DOUBT = 0.5  # imaginary cases that draw each leaf's normal scores towards those of its whole column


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
        copies = np.ceil(self.counts / self.counts.mean() - 1e-9).astype(np.int64)
        return Rows(self.codes, self.counts / copies).take(np.repeat(np.arange(len(self)), copies))


class Coding:
    """The bins of a table's numeric variables, and how leaves over bins are smoothed.

    Attributes:
        histograms, bins: Those of each numeric variable, by its position.
        cards: The number of states or bins of each variable.
        is_binned: Which variables are numeric.
        start: Where each variable's states begin in `shares`.
        levels: For each numeric variable, which of at most `LEVELS` quantiles holds each bin.
        shares: The probability of each bin in its whole column; 1 for a state.
    """

    def __init__(self, domain: Domain, cases: Cases) -> None:
        self.domain = domain
        self.is_binned = domain.cards == 0
        self.histograms = {
            v: histogram_of(cases.cells[v], cases.weights, domain.ordered[v])
            for v in np.flatnonzero(self.is_binned).tolist()
        }
        self.bins = {v: histogram.bins for v, histogram in self.histograms.items()}
        self.cards = cards_with(domain, self.histograms)
        self.start = offsets(self.cards)
        self.shares = np.ones(self.start[-1])
        self._prior = np.zeros(self.start[-1])
        self._scores = np.zeros((3, self.start[-1]))
        self.levels: dict[int, Ints] = {}
        for v, (bins, prior) in self.histograms.items():
            codes = bins.locate(cases.cells[v])[0]
            seen = np.bincount(np.nan_to_num(codes, nan=-1).astype(int) + 1, cases.weights, len(bins) + 1)[1:]
            own = slice(self.start[v], self.start[v + 1])
            self.shares[own] = shares = (seen + prior) / (seen + prior).sum()
            self._prior[own] = prior
            self._scores[:, own] = _normal_scores(shares)
            levels = (LEVELS * (shares.cumsum() - shares / 2)).astype(np.int8)
            levels = levels.clip(*levels[seen > 0][[0, -1]])  # so that every level holds some of the data
            self.levels[v] = np.unique(levels, return_inverse=True)[1]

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

    def scores(self, variable: int) -> Floats:
        """The mean normal score of each bin of a numeric variable."""
        return self._scores[1, self.start[variable] : self.start[variable + 1]]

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

        A leaf has too few cases for so many bins. So it is drawn towards the column's own histogram, tilted as a
        Gaussian copula would: to the mean and the variance that the leaf's cases have in normal scores. That prior is
        corrected so that the leaves together still give the column's histogram. Its strength is that of a Dirichlet
        under which the counts would stray from it as far as they do.
        """
        cards = self.cards[variables]
        start = offsets(cards)
        owner = owners(start)
        entries = spans(self.start[variables], cards)
        upper, score, square = self._scores[:, entries, None]

        def totals(values: NDArray[Any]) -> Floats:
            return np.add.reduceat(values, start[:-1])

        cases = totals(counts)
        mean = totals(counts * score) / (cases + _DOUBT)
        variance = (totals(counts * square) + _DOUBT) / (cases + _DOUBT) - mean**2
        below = ndtr((upper - mean[owner]) / np.sqrt(np.maximum(variance, 1e-4))[owner])
        tilted = np.diff(below, axis=0, prepend=0)
        tilted[start[:-1]] = below[start[:-1]]
        tilted += 0.005 * self.shares[entries, None]
        wanted = counts.sum(axis=1) + self._prior[entries]
        tilted *= (wanted / np.einsum("bl,bl->b", tilted, cases[owner] + 1e-6))[:, None]
        tilted /= totals(tilted)[owner]
        expected = tilted * cases[owner]
        excess = totals(((counts - expected) ** 2 - counts) / (expected + 1)).sum(axis=1)
        room = totals(expected * cases[owner] / (expected + 1)).sum(axis=1)
        tilted *= np.minimum(_SMOOTHING * cards, 1 + room / np.maximum(excess, 1e-9))[owner, None]
        tilted += counts
        return tilted / totals(tilted)[owner]


def _normal_scores(shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Cut a standard normal z into pieces with these shares. Gives each one's upper end, and its means of z and z²."""
    ends = ndtri(np.append(0, shares.cumsum()).clip(1e-15, 1 - 1e-15))
    density = np.exp(-(ends**2) / 2) / np.sqrt(2 * np.pi)
    mean = (-np.diff(density) / shares).clip(ends[:-1], ends[1:])
    return ends[1:], mean, (1 - np.diff(ends * density) / shares).clip(mean**2, 64)
