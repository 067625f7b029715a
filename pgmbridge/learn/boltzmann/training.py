"""Restricted Boltzmann machines by contrastive divergence, plain (CD-k) or with persistent chains (PCD)."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Floats
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import require_memory
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_count, listing
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.learn.boltzmann.contrastive import Schedule, Trainer
from pgmbridge.learn.columns import Types, as_table, dataset, model_cells
from pgmbridge.learn.history import learning_curve
from pgmbridge.models.rbm import RBM
from pgmbridge.sampling.layers import Matrix

_EXACT_UNITS = 10  # with a layer this small the curve shows the true likelihood
_WATCHED = 500  # cases of the training data on which the curve is measured
_UPDATES = 10_000  # by default, training takes at least this many steps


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
    types: Types = None,
) -> RBM:
    """Learn an RBM with one visible unit for each column. Columns have two states, and cells may be missing.

    >>> rbm([[0, 0, 1], [1, 1, 0]], hidden=2, epochs=5, seed=0).weights.shape
    (3, 2)

    Args:
        valid: Cases for the learning curve.
        hidden: The number of hidden units. Exact queries take time in proportion to 2 to the power of the smaller
            layer.
        method: "pcd" keeps its chains from one update to the next, and "cd" starts them at the data.
        k: Gibbs sweeps per update.
        epochs: Passes over the data. By default 10, or as many as make 10,000 updates.
        learning_rate: The first step size, which falls evenly to zero. By default 2 over the fourth root of the number
            of weights.
        penalty: Weight decay.
    """
    check_count("hidden", hidden)
    schedule = Schedule(method, k, epochs, batch_size, learning_rate, penalty)
    rng = generator(seed)
    visible, rows, checks = _binary(data, valid, types)
    units = [Variable(name, (0, 1)) for name in visible.fresh_names("h", hidden)]
    require_memory(24 * len(visible) * hidden, f"An RBM with {len(visible):,} × {hidden:,} units")
    sample = rows[:: max(len(rows) // 2000, 1)]
    on, off = (np.count_nonzero(sample == state, axis=0) + 1 for state in (1, 0))
    weights = _noise(len(visible), hidden, rng)
    machine, history = _train(Boltzmann(weights, np.log(on / off), np.zeros(hidden)), rows, checks, schedule, rng)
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
) -> RBM:
    """Go on training an RBM from its present numbers. The options are those of `rbm`."""
    schedule = Schedule(method, k, epochs, batch_size, learning_rate, penalty)
    count = len(model.visible_bias)
    rows = np.ascontiguousarray(model_cells(model, data)[:count].T, np.float32)
    checks = None if valid is None else np.ascontiguousarray(model_cells(model, valid)[:count].T, np.float32)
    rng = generator(seed)
    start = model.structure
    if np.unique(start.weights, axis=1).shape != start.weights.shape:  # equal hidden units would stay equal
        start = replace(start, weights=start.weights + _noise(*start.weights.shape, rng))
    machine, history = _train(start, rows, checks, schedule, rng)
    return RBM.from_structure(model.variables, machine, model.latent, history)


def _noise(visible: int, hidden: int, rng: np.random.Generator) -> Floats:
    return rng.normal(0, 0.3 / math.sqrt(visible), (visible, hidden))


def _binary(data: Data, valid: Data, types: Types) -> tuple[Domain, Matrix, Matrix | None]:
    """The visible units, and the training and validation data with a row per case. An array's units are v0, v1, …"""
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.size and data.dtype.kind in "biuf" and not types:
        domain = Domain(Variable(f"v{i}", (0, 1)) for i in range(data.shape[1]))
        if valid is None and np.count_nonzero(data == 1) + np.count_nonzero(data == 0) == data.size:
            return domain, np.ascontiguousarray(data, np.float32), None
    found = dataset(data, valid, types)
    if odd := [variable.name for variable in found.domain.ordered if len(variable.states) != 2]:
        raise InvalidQuery(
            f"An RBM's units have two states, but the columns {listing(odd)} do not. Apply a threshold, as in "
            "`data > 0.5`, or split them with pandas.get_dummies. On the command line, use --bins 2 and --ignore."
        )
    domain = found.domain
    if not isinstance(data, pd.DataFrame) and as_table(data).columns[0] == "0":
        domain = Domain(Variable(f"v{variable.name}", variable.states) for variable in domain.ordered)
    checks = None if found.valid is None else np.ascontiguousarray(found.valid.T, np.float32)
    return domain, np.ascontiguousarray(found.cells.T, np.float32), checks


def _train(
    start: Boltzmann, rows: Matrix, checks: Matrix | None, schedule: Schedule, rng: np.random.Generator
) -> tuple[Boltzmann, pd.DataFrame]:
    size = min(schedule.batch_size, len(rows))
    batches = len(rows) // size
    trainer = Trainer(start, rows, size, schedule, rng)
    epochs = schedule.epochs or max(10, -(-_UPDATES // batches))
    rate = schedule.learning_rate or 2 / max(start.weights.size, 1) ** 0.25
    exact = min(start.weights.shape) <= _EXACT_UNITS
    watched = rows[:: -(-len(rows) // _WATCHED)]
    every = -(-epochs // 100)
    with learning_curve("Training the RBM", -(-epochs // every)) as curve:
        for epoch in range(1, epochs + 1):
            order = rng.permutation(len(rows))[: batches * size].reshape(batches, size)
            for done, batch in enumerate(order, (epoch - 1) * batches):
                trainer.update(batch, rate * (1 - done / (epochs * batches)))
            if not np.isfinite(trainer.weights).all():
                raise InvalidQuery(f"Training diverged. Use a `learning_rate` below {rate:g}.")
            if epoch % every == 0 or epoch == epochs:
                measure, suffix = (trainer.likelihood, "") if exact else (trainer.pseudo_likelihood, "_pseudo")
                figures = {
                    f"train{suffix}": measure(watched),
                    f"valid{suffix}": None if checks is None else measure(checks),
                }
                curve.add(epoch=epoch, **figures)
    return trainer.machine(), curve.frame().set_index("epoch")
