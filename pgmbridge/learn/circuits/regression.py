"""Regressions of one column on the others, and the imaginary cases that carry their trends into a circuit.

A circuit with many states can follow a smooth trend, but a small table has too few cases to teach it one. A regression
needs far fewer.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.learn.circuits.coding import Coding, Rows

_RIDGE = 2.0
_REDRAWN = 0.75  # the share of a copy's cells that are drawn anew
_IMAGINED = 3.0  # how many times the real cases the imaginary ones weigh
_MOST_CASES = 10_000
_MOST_FEATURES = 200


class Features:
    """The cases as a design matrix: a normal score for each number, an indicator for each state, and a constant.

    Features are centred, and those of a missing value are zero.

    Attributes:
        shares: For each variable, the probability of each of its codes.
        of_codes: For each variable, a row of features for each of its codes, and lastly for a missing value.
        columns: Where those are in the `matrix`.
    """

    def __init__(self, coding: Coding, rows: Rows) -> None:
        self.rows = rows
        self.shares: list[Floats] = []
        self.of_codes: list[Floats] = []
        for v, card in enumerate(coding.cards.tolist()):
            if coding.is_binned[v]:
                shares = coding.shares[coding.start[v] : coding.start[v + 1]]
                table = coding.scores(v)[:, None]
            else:
                shares = np.bincount(rows.codes[v] + np.int64(1), rows.counts, card + 1)[1:] + 0.5
                table = np.eye(card)
            self.shares.append(shares / shares.sum())
            self.of_codes.append(np.vstack([table - self.shares[v] @ table, np.zeros(table.shape[1])]))
        self.columns = [slice(*ends) for ends in pairwise(offsets([table.shape[1] for table in self.of_codes]))]
        parts = [table[codes] for table, codes in zip(self.of_codes, rows.codes, strict=True)]
        self.matrix = np.column_stack([*parts, np.ones(len(rows))])

    def predicting(self, variable: int) -> tuple[Floats, Ints, Floats]:
        """For the cases that show a variable: the features with its own made zero, its codes, and their weights."""
        shown = self.rows.codes[variable] >= 0
        others = self.matrix[shown]
        others[:, self.columns[variable]] = 0
        return others, self.rows.codes[variable, shown], self.rows.counts[shown]


def softmax_regression(features: Features, variable: int, iterations: int = 200) -> Floats:
    """The slopes of a discrete variable's log-odds, with the axes (feature, state), under a ridge penalty."""
    others, codes, counts = features.predicting(variable)
    start = np.zeros((others.shape[1], len(features.shares[variable])))
    start[-1] = np.log(features.shares[variable])
    marks = np.eye(start.shape[1])[codes]

    def loss(flat: Floats) -> tuple[float, Floats]:
        moves = flat.reshape(start.shape)
        logs = log_softmax(others @ (start + moves), axis=1)
        gradient = others.T @ ((np.exp(logs) - marks) * counts[:, None]) + _RIDGE * moves
        return _RIDGE * (flat @ flat) / 2 - counts @ logs[np.arange(len(codes)), codes], gradient.ravel()

    found = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"maxiter": iterations})
    return start + found.x.reshape(start.shape)


def linear_regression(features: Features, variable: int) -> tuple[Floats, float]:
    """The slopes of a numeric variable's normal score under a ridge penalty, and the spread that they leave."""
    others, codes, counts = features.predicting(variable)
    scores = features.of_codes[variable][codes, 0]
    weighted = others.T * counts
    slopes = np.linalg.solve(weighted @ others + _RIDGE * np.eye(len(weighted)), weighted @ scores)
    spare = max(counts.sum() - 2 * len(slopes), counts.sum() / 2, 1)  # new cases are predicted less well than these
    return slopes, float(np.sqrt(counts @ (scores - others @ slopes) ** 2 / spare))


def can_imagine(coding: Coding, rows: Rows) -> bool:
    """Whether a table has numbers, and is small enough to gain from `with_imagined`."""
    features = np.where(coding.is_binned, 1, coding.cards).sum()
    return bool(coding.is_binned.any() and 1 < features <= _MOST_FEATURES and 50 <= len(rows) <= _MOST_CASES)


def with_imagined(coding: Coding, rows: Rows, rng: np.random.Generator) -> Rows:
    """The cases, and copies of them in which most cells are redrawn from their regressions.

    This is a sweep of Gibbs sampling in a dependency network (Heckerman and others 2000).
    """
    count = min(20 * len(rows), _MOST_CASES)
    features = Features(coding, rows)
    fits = [
        linear_regression(features, v) if binned else (softmax_regression(features, v, iterations=20), 0.0)
        for v, binned in enumerate(coding.is_binned)
    ]
    drawn = rng.choice(len(rows), count, p=rows.counts / rows.counts.sum())
    codes = rows.codes[:, drawn]
    copies = features.matrix[drawn]
    for v in rng.permutation(len(fits)):
        slopes, spread = fits[v]
        some = np.flatnonzero(rng.random(count) < _REDRAWN)
        fitted = copies[some] @ slopes
        if coding.is_binned[v]:  # by their ranks, so that the column keeps its histogram
            ranks = (fitted + spread * rng.standard_normal(len(some))).argsort().argsort()
            codes[v, some] = features.shares[v].cumsum()[:-1].searchsorted((ranks + 0.5) / len(some))
        else:
            codes[v, some] = (fitted + rng.gumbel(size=fitted.shape)).argmax(axis=1)
        copies[:, features.columns[v]] = features.of_codes[v][codes[v]]
    weights = np.full(count, _IMAGINED * rows.counts.sum() / count)
    return Rows(np.hstack([rows.codes, codes]), np.append(rows.counts, weights))
