"""Restricted Boltzmann machines by contrastive divergence, plain (CD-k) or with persistent chains (PCD)."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Floats
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import require_memory
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_count, listing
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.learn.boltzmann.contrastive import ContrastiveTrainer, TrainingOptions
from pgmbridge.learn.cases import Cases, RowWeights, evenly_drawn, for_model, from_table
from pgmbridge.learn.columns import Types, as_table
from pgmbridge.learn.history import learning_curve
from pgmbridge.models.rbm import RBM
from pgmbridge.sampling.gibbs.layers import Matrix

_EXACT_UNITS = 10  # with a layer this small the curve shows the true likelihood
_WATCHED = 500  # cases of the training data on which the curve is measured
_LONGEST_EPOCH = 100_000
_UPDATES = 10_000  # by default, training takes at least this many steps


class Examples(NamedTuple):
    """The visible units' states with a row per case, and the weight of each."""

    rows: Matrix
    weights: Floats

    @classmethod
    def of(cls, cases: Cases, visible: int) -> Examples:
        return cls(np.ascontiguousarray(cases.cells[:visible].T, np.float32), cases.weights)

    @property
    def epoch(self) -> int:
        """The cases in one pass: as many as the weights stand for, within reason."""
        return max(len(self.rows), min(round(self.weights.sum()), _LONGEST_EPOCH))

    def evenly(self, most: int) -> Matrix:
        return self.rows[evenly_drawn(self.weights, min(self.epoch, most))]


def rbm(
    data: Data,
    valid: Data = None,
    seed: Seed = None,
    *,
    hidden: int = 16,
    method: str = "pcd",
    k: int = 1,
    epochs: int | None = None,
    batch_size: int = 32,
    learning_rate: float | None = None,
    penalty: float = 1e-4,
    weights: RowWeights = None,
    types: Types = None,
) -> RBM:
    """Learn a restricted Boltzmann machine with one visible unit for each column.

    Args:
        data: Columns with two states each. Missing cells are drawn from the machine as it trains. The units of an
            array are named "v0", "v1" and so on.
        valid: Rows for the learning curve.
        seed: An integer or a NumPy generator, which fixes the result.
        hidden: The number of hidden units. Exact queries take time in proportion to 2 to the power of the smaller
            layer.
        method: "pcd" keeps its chains from one update to the next, and "cd" starts them at the data.
        k: Gibbs sweeps per update.
        epochs: Passes over the data. By default 10, or as many as make 10,000 updates.
        batch_size: Rows per update, and the number of chains.
        learning_rate: The first step size, which falls evenly to zero. By default 2 over the fourth root of the number
            of weights.
        penalty: Weight decay.
        weights: How many rows each row stands for: a number per row, or the name of a column.
        types: Overrides the type or the states of columns; see `variables`.

    Returns:
        The RBM. Its `history` is measured on up to 500 training rows and on `valid`. If both layers have over 10 units
        that holds an estimate of the pseudo-log-likelihood, as `train_pseudo` and `valid_pseudo`.

    Raises:
        InvalidQuery: If a column does not have two states, or training diverges.

    Examples:
        >>> rbm([[0, 0, 1], [1, 1, 0]], hidden=2, epochs=5, seed=0).weights.shape
        (3, 2)
    """
    check_count("hidden", hidden)
    schedule = TrainingOptions(method, k, epochs, batch_size, learning_rate, penalty)
    rng = generator(seed)
    visible, train, checks = _binary(data, valid, weights, types)
    units = [Variable(name, (0, 1)) for name in visible.fresh_names("h", hidden)]
    require_memory(24 * len(visible) * hidden, f"An RBM with {len(visible):,} × {hidden:,} units")
    sample = train.evenly(2000)
    on, off = (np.count_nonzero(sample == state, axis=0) + 1 for state in (1, 0))
    start = Boltzmann(_noise(len(visible), hidden, rng), np.log(on / off), np.zeros(hidden))
    machine, history = _train(start, train, checks, schedule, rng)
    return RBM.from_structure(Domain([*visible.ordered, *units]), machine, [unit.name for unit in units], history)


def fit(
    model: RBM,
    data: Data,
    method: str = "pcd",
    *,
    valid: Data = None,
    seed: Seed = None,
    k: int = 1,
    epochs: int | None = None,
    batch_size: int = 32,
    learning_rate: float | None = None,
    penalty: float = 1e-4,
    weights: RowWeights = None,
) -> RBM:
    """Go on training an RBM from its present numbers. The options are those of `rbm`."""
    schedule = TrainingOptions(method, k, epochs, batch_size, learning_rate, penalty)
    given = for_model(model, data, valid, weights)
    train = Examples.of(given.train, len(model.visible_bias))
    checks = None if given.valid is None else Examples.of(given.valid, len(model.visible_bias))
    rng = generator(seed)
    start = model.structure
    if np.unique(start.weights, axis=1).shape != start.weights.shape:  # equal hidden units would stay equal
        start = replace(start, weights=start.weights + _noise(len(start.visible_bias), len(start.hidden_bias), rng))
    machine, history = _train(start, train, checks, schedule, rng)
    return RBM.from_structure(model.variables, machine, model.latent, history)


def _noise(visible: int, hidden: int, rng: np.random.Generator) -> Floats:
    return rng.normal(0, 0.3 / math.sqrt(visible), (visible, hidden))


def _binary(data: Data, valid: Data, weights: RowWeights, types: Types) -> tuple[Domain, Examples, Examples | None]:
    """The visible units, and the training and validation data. An array's units are v0, v1, …"""
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.size and data.dtype.kind in "biuf" and not types:
        domain = Domain(Variable(f"v{i}", (0, 1)) for i in range(data.shape[1]))
        if valid is None and weights is None and np.count_nonzero(data == 1) + np.count_nonzero(data == 0) == data.size:
            return domain, Examples(np.ascontiguousarray(data, np.float32), np.ones(len(data))), None
    found = from_table(data, valid, weights, types)
    if odd := [variable.name for variable in found.domain.ordered if len(variable.states) != 2]:
        raise InvalidQuery(
            f"An RBM's units have two states, but the columns {listing(odd)} do not. Apply a threshold, as in "
            "`data > 0.5`, or split them with pandas.get_dummies. On the command line, use --bins 2 and --ignore."
        )
    domain = found.domain
    if not isinstance(data, pd.DataFrame) and as_table(data).columns[0] == "0":
        domain = Domain(Variable(f"v{variable.name}", variable.states) for variable in domain.ordered)
    checks = None if found.valid is None else Examples.of(found.valid, len(domain))
    return domain, Examples.of(found.train, len(domain)), checks


def _train(
    start: Boltzmann, train: Examples, checks: Examples | None, schedule: TrainingOptions, rng: np.random.Generator
) -> tuple[Boltzmann, pd.DataFrame]:
    size = min(schedule.batch_size, train.epoch)
    batches = train.epoch // size
    trainer = ContrastiveTrainer(start, train.rows, size, schedule, rng)
    epochs = schedule.epochs or max(10, -(-_UPDATES // batches))
    rate = schedule.learning_rate or 2 / max(start.weights.size, 1) ** 0.25
    exact = min(start.weights.shape) <= _EXACT_UNITS
    watched = {"train": train.evenly(_WATCHED)} | ({} if checks is None else {"valid": checks.evenly(checks.epoch)})
    every = -(-epochs // 100)
    with learning_curve("Training the RBM", -(-epochs // every)) as curve:
        for epoch in range(1, epochs + 1):
            order = rng.permutation(evenly_drawn(train.weights, train.epoch, rng.random()))[: batches * size]
            for done, batch in enumerate(order.reshape(batches, size), (epoch - 1) * batches):
                trainer.update(batch, rate * (1 - done / (epochs * batches)))
            if not np.isfinite(trainer.weights).all():
                raise InvalidQuery(f"Training diverged. Use a `learning_rate` below {rate:g}.")
            if epoch % every == 0 or epoch == epochs:
                measure, suffix = (trainer.likelihood, "") if exact else (trainer.pseudo_likelihood, "_pseudo")
                curve.add(epoch=epoch, **{name + suffix: measure(rows) for name, rows in watched.items()})
    return trainer.machine(), curve.frame().set_index("epoch")
