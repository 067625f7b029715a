"""Variables that are independent given a few continuous factors, as in factor analysis.

All its leaves follow from the same few numbers, so it can afford thousands. A standard normal point z gives each
variable

    P(code | z) ∝ P(code) · exp(bias(code) + features(code) · loadings · h),    h = (z, tanh(slopes · z + shifts)).

Training climbs the likelihood of an even mixture over points that are drawn anew at each step. Correia and others
(2023) call such a model a continuous mixture.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from pgmbridge.core.arrays import Floats
from pgmbridge.learn.adam import Adam
from pgmbridge.learn.circuits.coding import Coding
from pgmbridge.learn.circuits.shrinkage import Singles
from pgmbridge.learn.circuits.slices import Slice

_FACTORS = 12
_UNITS = 16  # of tanh
_POINTS = 256  # in a step
_RATE = 0.035


class Decoder(NamedTuple):
    """The numbers that are learned, or a gradient by them."""

    loadings: Singles
    bias: Singles
    slopes: Singles
    shifts: Singles


class Points(NamedTuple):
    """Some points, with a column each: z, h, and the probabilities of all codes, one variable after another."""

    factors: Singles
    units: Singles
    leaves: Singles


class FactorModel:
    """A model of the variables of some cases."""

    def __init__(self, cases: Slice, rng: np.random.Generator) -> None:
        self._cases = cases
        self._rng = rng
        self._features = sparse.block_diag([_features(cases.coding, v) for v in cases.variables], "csr", np.float32)
        self._owners = sparse.eye_array(len(cases.variables), dtype=np.float32, format="csr")[:, cases.owner]
        self._log_shares = np.log(np.concatenate([cases.shares(i) for i in cases.variables]), dtype=np.float32)
        self._decoder = Decoder(
            0.05 * rng.standard_normal((self._features.shape[1], _FACTORS + _UNITS), np.float32),
            np.zeros(len(cases.owner), np.float32),
            _FACTORS**-0.5 * rng.standard_normal((_UNITS, _FACTORS), np.float32),
            0.7 * rng.standard_normal(_UNITS, np.float32),
        )

    def train(self, steps: int) -> None:
        optimizer = Adam(self._decoder, steps, _RATE)
        for _ in range(steps):
            batch = self._cases.batch(self._rng)
            optimizer.climb(self._gradient(self.draw(_POINTS), batch))

    def draw(self, count: int) -> Points:
        loadings, bias, slopes, shifts = self._decoder
        factors = self._rng.standard_normal((_FACTORS, count), np.float32)
        units = np.vstack([factors, np.tanh(slopes @ factors + shifts[:, None])])
        leaves = (self._features @ loadings) @ units
        leaves += (self._log_shares + bias)[:, None]
        np.exp(leaves.clip(-40, 40, out=leaves), out=leaves)
        leaves /= (self._owners @ leaves)[self._cases.owner]
        return Points(factors, units, leaves)

    def _gradient(self, points: Points, batch: Slice) -> Decoder:
        """That of the log posterior, if all cases were like these."""
        loadings, bias, slopes, shifts = self._decoder
        marks = batch.one_hot()
        counts = marks @ posteriors(marks, points.leaves, batch.rows.counts)
        by_logs = counts - points.leaves * (self._owners @ counts)[batch.owner]
        by_angles = (self._features @ loadings[:, _FACTORS:]).T @ by_logs * (1 - points.units[_FACTORS:] ** 2)
        # The prior is Student's t, which holds weak dependences back firmly and lets strong ones be sharp.
        pull = 20 * loadings / (5 + (loadings**2).sum(axis=1, keepdims=True))
        return Decoder(
            self._features.T @ (by_logs @ points.units.T) - pull,
            by_logs.sum(axis=1) - 2 * bias,
            by_angles @ points.factors.T - 0.2 * slopes,
            by_angles.sum(axis=1) - 0.2 * shifts,
        )


def posteriors(marks: Singles, leaves: Singles, weights: Floats) -> Singles:
    """(case, point) The weight of each case, shared among the points as they explain it."""
    logs = marks.T @ np.log(leaves)
    logs -= logs.max(axis=1, keepdims=True)
    shares = np.exp(np.maximum(logs, -40, out=logs), out=logs)
    shares *= (weights / shares.sum(axis=1)).astype(np.float32)[:, None]
    return shares


def _features(coding: Coding, variable: int) -> sparse.sparray:
    """(code, feature) A number has its score and the square of that, and only a little leeway for each bin apart."""
    indicators = sparse.eye_array(coding.cards[variable])
    if not coding.is_binned[variable]:
        return 1.2 * indicators
    scores = coding.scores(variable).clip(-3, 3)
    return sparse.hstack([sparse.coo_array(np.column_stack([2.5 * scores, 0.3 * scores**2])), 0.12 * indicators])
