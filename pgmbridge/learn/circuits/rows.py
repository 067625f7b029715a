"""A table as structure learners read it: distinct rows with counts, and numeric columns as sufficient statistics."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.variables import Domain
from pgmbridge.learn.cases import Cases

_NARROWEST = 1e-6  # of a column's standard deviation; sums of squares resolve no finer
_SAMPLE = 2000  # values from which the spacing of a column is judged


@dataclass(frozen=True, eq=False)
class Rows:
    """Cases, with one column each.

    Attributes:
        codes: The state of each discrete variable, or -1 where it is missing.
        powers: (numeric variable, 3, case) What a leaf's log-density is linear in: 1, z and z² for a standardised
            continuous value; 1, x and log x! for a count; zeros where the value is missing.
        counts: How often each case occurs.
    """

    codes: Ints
    powers: Floats
    counts: Floats

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, cases: Ints) -> Rows:
        return Rows(self.codes.take(cases, axis=1), self.powers.take(cases, axis=2), self.counts[cases])

    def levelled(self) -> Rows:
        """The same data in at most twice as many cases, none of which outweighs a random batch of the others."""
        copies = np.ceil(self.counts / self.counts.mean() - 1e-9).astype(np.int64)
        return Rows(self.codes, self.powers, self.counts / copies).take(np.repeat(np.arange(len(self)), copies))

    def binned(self, bins: int) -> Ints:
        """The codes, followed by a row for each numeric variable that says which of its quantiles holds the value."""
        codes = np.full((len(self.powers), len(self)), -1, self.codes.dtype)
        for row, (shown, values, _) in zip(codes, self.powers, strict=True):
            if len(seen := values[shown > 0]):
                row[shown > 0] = np.searchsorted(np.sort(seen)[np.arange(1, bins) * len(seen) // bins], seen)
        return np.concatenate([self.codes, codes]) if len(codes) else self.codes


class Columns:
    """The variables of a table by type, and how Gaussian and Poisson leaves are fitted to the numeric ones.

    A numeric leaf is a pair (mean, variance) in standard units. Arrays of them have the axes (variable, leaf).

    Attributes:
        discrete: The positions of the discrete variables in the domain.
        numeric: The positions of the others.
        cards: The number of states of each discrete variable.
        poisson: Which numeric variables are counts.
    """

    def __init__(self, domain: Domain, cells: Floats) -> None:
        self.domain = domain
        self.discrete, self.numeric = np.flatnonzero(domain.cards), np.flatnonzero(domain.cards == 0)
        self.cards = domain.cards[self.discrete]
        self.poisson: Bools = np.array([domain.ordered[i].kind == "count" for i in self.numeric], dtype=bool)
        shapes = [_shape(cells[i]) for i in self.numeric]
        self.mean, self.std, self.least_std = np.array(shapes).reshape(-1, 3).T
        self._centre, self._unit = np.where(self.poisson, 0, self.mean), np.where(self.poisson, 1, self.std)

    def spread(self, values: Floats) -> Floats:
        """One value for each numeric variable, as an array with an entry for every variable of the domain."""
        result = np.zeros(len(self.domain))
        result[self.numeric] = values
        return result

    def rows(self, cases: Cases) -> Rows:
        """The distinct cases among these cells."""
        cases = cases.distinct()
        cells, counts, first = cases.cells, cases.weights, np.arange(len(cases))
        codes = np.empty((len(self.discrete), len(first)), np.int8 if self.cards.max(initial=0) < 128 else np.int32)
        for row, position in zip(codes, self.discrete, strict=True):
            row[:] = np.fmax(cells[position, first], -1)
        values = (cells[self.numeric][:, first] - self._centre[:, None]) / self._unit[:, None]
        shown, values = ~np.isnan(values), np.nan_to_num(values)
        last = np.square(values)
        last[self.poisson] = gammaln(values[self.poisson] + 1)
        return Rows(codes, np.stack([shown, values, last], axis=1), counts)

    def cells(self, rows: Rows) -> Floats:
        """The inverse of `rows`, without the counts."""
        cells = np.empty((len(self.domain), len(rows)))
        cells[self.discrete] = np.where(rows.codes >= 0, rows.codes, np.nan)
        values = self._centre[:, None] + self._unit[:, None] * rows.powers[:, 1]
        cells[self.numeric] = np.where(rows.powers[:, 0], values, np.nan)
        return cells

    def fit(self, moments: Floats, which: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """Sibling leaves, from the totals of `Rows.powers` that each has received: (variable, 3, leaf).

        Each leaf also gets one case that scatters as its siblings' typically do, so that none collapses onto a value.
        That is a geometric mean, which one leaf for the outliers does not dominate.
        """
        count, total, squares = np.moveaxis(moments, 1, 0)
        overall = (total.sum(axis=1) + 1e-3 * self.poisson[which]) / (count.sum(axis=1) + 1e-3)
        mean = (total + 1e-3 * overall[:, None]) / (count + 1e-3)
        scatter = np.maximum(squares - mean * (2 * total - count * mean), 0)
        least, spare = (self.least_std / self.std)[which, None] ** 2, np.maximum(count - 1, 0)
        logs = np.log(np.maximum(scatter / np.maximum(spare, 1e-3), least))
        typical = np.exp((spare * logs).sum(axis=1) / (spare.sum(axis=1) + 1))
        variance = np.maximum((scatter + typical[:, None]) / (count + 1), least)
        rate = (total + 0.5) / (count + 0.5 / np.maximum(overall, 1e-9)[:, None])
        return np.where(self.poisson[which, None], rate, mean), variance

    def coefficients(self, mean: Floats, variance: Floats, which: Ints | slice = slice(None)) -> Floats:
        """What multiplies each of `Rows.powers` in the log-density of these leaves: (variable, 3, leaf)."""
        constant = -0.5 * (mean**2 / variance + np.log(2 * math.pi * variance)) - np.log(self._unit[which, None])
        result = np.stack([constant, mean / variance, -0.5 / variance], axis=1)
        rate = mean[self.poisson[which]]
        result[self.poisson[which]] = np.stack([-rate, np.log(rate), np.full_like(rate, -1)], axis=1)
        return result

    def in_own_units(self, mean: Floats, variance: Floats, which: Ints | slice = slice(None)) -> tuple[Floats, Floats]:
        """The means and standard deviations of these leaves in the units of the data."""
        return self._centre[which, None] + self._unit[which, None] * mean, self._unit[which, None] * np.sqrt(variance)


def _shape(column: Floats) -> tuple[float, float, float]:
    """A column's mean and standard deviation, and the least standard deviation that a leaf on it may have.

    Values that were rounded to a grid say nothing of the density between its points, so the least is half a step.
    """
    values = column[~np.isnan(column)]
    gaps = np.diff(np.unique(values[:: len(values) // _SAMPLE + 1]))
    if len(gaps) < _SAMPLE / 4:  # the values repeat, so a sample may have passed over some
        gaps = np.diff(np.unique(values))
    if not len(gaps):
        mean = float(values[0]) if len(values) else 0.0
        return mean, abs(mean) or 1.0, 1e-3 * (abs(mean) or 1.0)
    std = float(values.std())
    return float(values.mean()), std, min(max(np.sort(gaps)[len(gaps) // 10] / 2, _NARROWEST * std), std)
