"""One step of contrastive divergence, and the figures by which an RBM's training is watched."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.errors import check_amount, check_choice, check_count
from pgmbridge.core.jit import kernel
from pgmbridge.inference.boltzmann.engine import BoltzmannEngine
from pgmbridge.sampling.gibbs.layers import Layers, Matrix, fire

_SPARSE, _WIDE = 0.3, 32  # with fewer units on and more hidden units, adding rows beats a matrix product


@dataclass(frozen=True)
class TrainingOptions:
    """The options of `rbm` that steer training, checked."""

    method: str
    k: int
    epochs: int | None
    batch_size: int
    learning_rate: float | None
    penalty: float

    def __post_init__(self) -> None:
        check_choice("method", self.method, ["pcd", "cd"])
        check_count("k", self.k)
        check_count("epochs", 1 if self.epochs is None else self.epochs)
        check_count("batch_size", self.batch_size)
        check_amount("learning_rate", 1 if self.learning_rate is None else self.learning_rate, positive=True)
        check_amount("penalty", self.penalty)


class ContrastiveTrainer(Layers):
    """An RBM in single precision. A batch and the chains share matrices, so one product makes the whole update."""

    def __init__(
        self, start: Boltzmann, rows: Matrix, size: int, schedule: TrainingOptions, rng: np.random.Generator
    ) -> None:
        self.weights = np.array(start.weights, np.float32, order="C")
        self._visible_bias = start.visible_bias.astype(np.float32)
        self._hidden_bias = start.hidden_bias.astype(np.float32)
        self._rows = rows
        self._size = size
        self._schedule = schedule
        self._rng = rng
        self._gaps = bool(np.isnan(rows.max()))
        sample = rows[:: -(-len(rows) // 200)]
        self._sparse = len(self._hidden_bias) >= _WIDE and np.count_nonzero(sample) < _SPARSE * sample.size
        self._visible = np.empty((2 * size, len(self.weights)), np.float32)
        self._signs = np.repeat(np.array([1, -1], np.float32), size)[:, None] / np.float32(size)
        self._chains: Matrix | None = None
        self._decay = 1.0

    def update(self, batch: np.ndarray, rate: float) -> None:
        """One step on the cases at these positions."""
        rows = self._rows
        visible = self._visible
        size = self._size
        rng = self._rng
        visible[:size] = self._filled(rows[batch]) if self._gaps else rows[batch]
        fields = None
        chains = self._chains
        if chains is None:  # the chains start from the data
            fields = self.hidden_fields(visible[:size])
            chains = fire(fields.copy(), rng)
        chains = fire(self.visible_fields(chains), rng)
        for _ in range(self._schedule.k - 1):
            chains, _ = self.sweep(chains, rng)
        visible[size:] = chains
        fields = self.hidden_fields(visible) if fields is None else np.vstack([fields, self.hidden_fields(chains)])
        if self._schedule.method == "pcd":
            self._chains = fire(fields[size:].copy(), rng)
        hidden = logistic(fields)
        steps = self._signs * np.float32(rate)
        hidden *= steps
        self._decay /= 1 + rate * self._schedule.penalty
        if self._decay < 0.999:  # saved up, since it costs a pass over the weights
            self.weights *= np.float32(self._decay)
            self._decay = 1.0
        self._add_product(visible.T, hidden, self.weights)
        self._visible_bias += np.einsum("i,ij->j", steps[:, 0], visible)
        self._hidden_bias += hidden.sum(axis=0)

    def machine(self) -> Boltzmann:
        weights, visible, hidden = (a.astype(np.float64) for a in (self.weights, self._visible_bias, self._hidden_bias))
        return Boltzmann(weights, visible, hidden)

    def likelihood(self, rows: Matrix) -> float:
        engine = BoltzmannEngine(self.machine())
        cells = np.full((sum(self.weights.shape), len(rows)), np.nan)
        cells[: len(self.weights)] = rows.T
        return float(engine.log_weights(cells).mean()) - engine.log_partition

    def pseudo_likelihood(self, rows: Matrix) -> float:
        """An estimate of the mean of Σ_i log P(v_i | the rest), from the same one unit per case at every call."""
        fixed = np.random.default_rng(0)
        rows, unit = self._filled(rows, fixed), fixed.integers(len(self.weights), size=len(rows))
        change = 1 - 2 * rows[np.arange(len(rows)), unit]
        fields: Matrix = self.hidden_fields(rows)
        moved: Matrix = fields + change[:, None] * self.weights[unit]
        flipped: Matrix = np.subtract(softplus(moved), softplus(fields))
        return -len(self.weights) * float(softplus(change * self._visible_bias[unit] + flipped.sum(axis=1)).mean())

    def _filled(self, rows: Matrix, rng: np.random.Generator | None = None) -> Matrix:
        """The cases with their missing units drawn by a few sweeps in which the others stay fixed."""
        gaps = np.isnan(rows)
        rng = rng or self._rng
        if gaps.any():
            rows = np.where(gaps, fire(np.tile(self._visible_bias, (len(rows), 1)), rng), rows)
            for _ in range(self._schedule.k + 2):
                np.copyto(rows, self.sweep(rows, rng)[0], where=gaps)
        return rows

    def hidden_fields(self, visible: Matrix) -> Matrix:
        fields = np.repeat(self._hidden_bias[None], len(visible), axis=0)
        self._add_product(np.ascontiguousarray(visible), self.weights, fields)
        return fields

    def visible_fields(self, hidden: Matrix) -> Matrix:
        fields = hidden @ self.weights.T
        fields += self._visible_bias
        return fields

    def _add_product(self, units: Matrix, numbers: Matrix, out: Matrix) -> None:
        if self._sparse:
            _add_rows(units, numbers, out)
        else:
            out += units @ numbers


@kernel
def _add_rows(picks: Matrix, rows: Matrix, out: Matrix) -> None:
    """out += picks @ rows, for picks that are 0 or 1."""
    chosen = np.empty(picks.shape[1] + 1, np.uint32)
    for i in range(len(out)):
        count = np.uint32(0)
        total = out[i]
        for k in range(picks.shape[1]):
            chosen[count] = k
            count += np.uint32(picks[i, k] != 0)
        for k in range(0, count - 3, 4):
            a, b, c, d = rows[chosen[k]], rows[chosen[k + 1]], rows[chosen[k + 2]], rows[chosen[k + 3]]
            for j in range(len(total)):
                total[j] += (a[j] + b[j]) + (c[j] + d[j])
        for k in range(count - count % 4, count):
            a = rows[chosen[k]]
            for j in range(len(total)):
                total[j] += a[j]
