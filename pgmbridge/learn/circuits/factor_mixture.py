"""A factor model as a circuit: a mixture with a product of leaves for each of some hundred points."""

from __future__ import annotations

import numpy as np
from scipy.cluster.vq import vq

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.circuits.factor_model import FactorModel, posteriors
from pgmbridge.learn.circuits.shrinkage import Singles
from pgmbridge.learn.circuits.slices import BATCH, Slice

_SPARE = 4  # how many points are drawn for each that is kept
_MOST_JUDGES = 20_000  # cases that choose among them
_MOST_LEAVES = 48  # of one variable


def factor_mixture(coding: Coding, rows: Rows, points: int, steps: int, rng: np.random.Generator) -> Circuit:
    """A normalised mixture of at most this many `points`, after this many `steps` of training."""
    cases = Slice.whole(coding, rows.levelled())
    model = FactorModel(cases, rng)
    model.train(steps)
    leaves = model.draw(_SPARE * points).leaves
    explained = _explained(cases, leaves, rng)
    # Points are kept by how much of the data they explain, which leaves out those that lie between clusters.
    drawn = explained[-1].cumsum().searchsorted((np.arange(points) + 0.5) / points * explained[-1].sum())
    kept, times = np.unique(drawn, return_counts=True)
    weights = times / points
    assembly = Assembly(coding.cards)
    factors = []
    for v in cases.variables:
        tables, which = _merged(leaves[np.ix_(cases.owner == v, kept)].T.astype(np.float64), weights, rng)
        showing = np.bincount(which, weights * explained[v, kept] / explained[-1, kept]).astype(np.float64)
        tables = _calibrated(tables, showing, cases.shares(v))
        factors.append(assembly.categoricals(np.full(len(tables), v), tables)[which])
    return assembly.circuit(assembly.sums(assembly.products(np.column_stack(factors)), weights))


def _explained(cases: Slice, leaves: Singles, rng: np.random.Generator) -> Floats:
    """(variable, point) How many of the cases that show a variable each point explains. A last row counts all cases."""
    judges = rng.permutation(len(cases.rows))[:_MOST_JUDGES]
    totals = np.full((len(cases.variables) + 1, leaves.shape[1]), 1e-30)
    for batch in map(cases.of_cases, np.array_split(judges, len(judges) // BATCH + 1)):
        shown = np.vstack([batch.rows.codes >= 0, np.ones(len(batch.rows))], dtype=np.float32)
        totals += shown @ posteriors(batch.one_hot(), leaves, batch.rows.counts)
    return totals


def _calibrated(tables: Floats, weights: Floats, shares: Floats) -> Floats:
    """The distributions, all tilted alike so that their mixture has these `shares`, which so few points would miss."""
    for _ in range(20):
        tables = tables * shares / (weights @ tables)
        tables /= tables.sum(axis=1, keepdims=True)
    return tables


def _merged(tables: Floats, weights: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """A few averages of similar distributions, found by k-means, and which of them stands for each."""
    averages = rng.permutation(tables)[:_MOST_LEAVES]
    for _ in range(4):
        which = np.unique(vq(np.sqrt(tables), np.sqrt(averages))[0], return_inverse=True)[1]
        averages = np.eye(which.max() + 1)[:, which] * weights @ tables
        averages /= averages.sum(axis=1, keepdims=True)
    return averages, which
