"""A chain of regressions: a smooth model of a table that can be sampled, but has no circuit.

The variables stand in a random order, and each depends on the features x of those before it:

    P(code | earlier) ∝ P(code) · exp(features(code) · loadings · (x, tanh(slopes · x))).

For a word this is a logistic regression, and for a number much like a linear one. The tanh units add interactions.
Zeros in the two matrices keep the order, as in the masked autoencoder of Germain and others (2015).
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.learn.adam import Adam
from pgmbridge.learn.circuits.shrinkage import Singles
from pgmbridge.learn.circuits.slices import BATCH, Slice

_UNITS = 32
_RATE = 0.2
_CONSTANT = 5.0  # the last input, which is large so that its loadings can move far
_COMMON_SHARE = 0.03
_COMMON_CASES = 25


class Teacher:
    """One chain over the variables of some cases. A missing value counts as an average one.

    With `words_first` the numbers depend on all the words, which keeps apart the clusters that the words name.
    """

    def __init__(self, cases: Slice, rng: np.random.Generator, words_first: bool = False) -> None:
        self._cases = cases
        self._rng = rng
        is_late = cases.coding.is_binned[cases.variables] & words_first
        self._order = np.argsort(rng.random(len(is_late)) + is_late)
        self._shares = [cases.shares(i) for i in range(len(cases.variables))]
        self._log_shares = np.log(np.concatenate(self._shares), dtype=np.float32)[:, None]
        self._tables = [_features(cases, i) for i in range(len(cases.variables))]
        self._features = sparse.block_diag(self._tables, "csr", np.float32)
        self._transposed = self._features.T.tocsr()
        self._means = self._transposed @ np.exp(self._log_shares)
        self._owner = owners(offsets([table.shape[1] for table in self._tables]))
        places = np.argsort(self._order)[self._owner]
        unit_places = rng.integers(len(self._order), size=_UNITS) - 0.5
        self._may_slope = unit_places[:, None] > np.append(places, -1)
        self._may_load = places[:, None] > np.concatenate([places, [-1], unit_places])
        spread = 0.5 / np.sqrt(1 + self._may_slope.sum(axis=1, keepdims=True) / 3)
        self._slopes = (spread * self._may_slope * rng.standard_normal(self._may_slope.shape)).astype(np.float32)
        self._loadings = np.zeros(self._may_load.shape, np.float32)

    @staticmethod
    def step_work(cases: Slice) -> float:
        """The counted work of a step, in units of about a nanosecond."""
        features = sum(_features(cases, i).shape[1] for i in range(len(cases.variables)))
        return 2e5 + 8 * BATCH * len(cases.owner) + (10 + BATCH / 10) * (features + _UNITS) ** 2

    def train(self, steps: int) -> None:
        optimizer = Adam([self._loadings, self._slopes], steps, _RATE)
        for _ in range(steps):
            optimizer.climb(self._gradient(self._cases.batch(self._rng)))

    def draw(self, count: int) -> Ints:
        """(variable, case) Imaginary cases, in which each code has about its share of the real ones."""
        codes = np.empty((len(self._order), count), self._cases.rows.codes.dtype)
        inputs = np.zeros((len(self._owner) + 1 + _UNITS, count), np.float32)
        inputs[len(self._owner)] = _CONSTANT
        angles = self._slopes @ inputs[:-_UNITS]
        for variable in self._order:
            own = np.flatnonzero(self._owner == variable)
            inputs[-_UNITS:] = np.tanh(angles)
            tilts = self._tables[variable] @ (self._loadings[own] @ inputs)
            below = _calibrated(tilts, self._shares[variable]).cumsum(axis=0)
            codes[variable] = (below[:-1] < below[-1] * self._rng.random(count)).sum(axis=0)
            inputs[own] = self._tables[variable][codes[variable]].T - self._means[own]
            angles += self._slopes[:, own] @ inputs[own]
        return codes

    def _gradient(self, batch: Slice) -> tuple[Singles, Singles]:
        """That of the log posterior by the loadings and the slopes."""
        marks = batch.one_hot()
        is_shown = batch.rows.codes >= 0
        features = self._transposed @ marks - self._means * is_shown[self._owner]
        features = np.vstack([features, np.full(len(batch.rows), _CONSTANT, np.float32)])
        units = np.tanh(self._slopes @ features)
        inputs = np.vstack([features, units])
        expected = batch.softmax(self._log_shares + self._features @ (self._loadings @ inputs))
        errors = (marks - expected * is_shown[batch.owner]) * batch.rows.counts.astype(np.float32)
        by_tilts = self._transposed @ errors
        by_angles = self._loadings[:, -_UNITS:].T @ by_tilts * (1 - units**2)
        # The prior is Student's t, which holds weak dependences back firmly and lets strong ones be sharp.
        pull = 1.5 * self._loadings / (0.15 + self._loadings**2)
        return by_tilts @ inputs.T * self._may_load - pull, by_angles @ features.T * self._may_slope - 3 * self._slopes


def _features(cases: Slice, i: int) -> Singles:
    """(code, feature) A word has an indicator for each state that recurs.

    A number has its score, the square of that, and an indicator for each common value. Their scales say how much each
    is likely to matter.
    """
    coding = cases.coding
    variable = cases.variables[i]
    shares = coding.shares[variable]
    counts = shares * cases.rows.counts.sum()
    codes = np.arange(len(shares))[:, None]
    if not coding.is_binned[variable]:
        return (codes == np.flatnonzero(counts >= 2)).astype(np.float32)
    bins = coding.bins[variable]
    is_common = (np.diff(bins.edges) <= bins.whole) & (shares >= _COMMON_SHARE) & (counts >= _COMMON_CASES)
    scores = coding.scores(variable).clip(-3, 3)
    return np.column_stack([scores, 0.3 * scores**2, 0.5 * (codes == np.flatnonzero(is_common))]).astype(np.float32)


def _calibrated(tilts: Singles, shares: Floats) -> Singles:
    """(code, case) Weights in proportion to exp(tilts), each code's scaled so that it gets its share of the cases."""
    weights = np.exp(np.maximum(tilts - tilts.max(axis=0), -50))
    scales = shares.astype(np.float32)
    for _ in range(4):
        scales = (shares / (weights @ (1 / (scales @ weights)))).astype(np.float32)
        scales /= scales.max()
    return weights * scales[:, None]
