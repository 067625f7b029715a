"""New numbers for the leaves over numbers, whatever their families: the M step, a gradient step, and moves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.dag import NUMERIC, Dag
from pgmbridge.core.leaves.moments import MomentFamily


def fit_leaves(dag: Dag, statistics: Floats, least_std: Floats | None = None) -> Floats:
    """The `params` that fit best what `core.leaves.add_statistics` added up, from `statistics[2 * at]` for each leaf.

    No leaf is made narrower than its variable's `least_std`, or by default than a millionth of its present width.
    """
    params = dag.params.copy()
    for group, leaves, places in dag.numeric_groups:
        totals = statistics[2 * places[:, :1] + np.arange(2 * places.shape[1])]
        least = 1e-6 * group.moments()[1] if least_std is None else least_std[dag.variable[leaves]]
        params[places] = group.fitted(totals, least)
    return params


def step_leaves(dag: Dag, raising: Floats, lowering: Floats, step: float, least_std: Floats | None = None) -> Floats:
    """The `params` after a step that raises the likelihood behind some statistics, and lowers that behind others.

    It follows the natural gradient, so that it does not depend on the units of the data.
    """
    old = LeafMoments.of(dag)
    places = 2 * dag.at[old.leaves, None] + np.arange(3)
    flow, first, second = (raising - lowering)[places].T
    reach = step / ((raising + lowering)[places[:, 0]] + 1e-6)
    variances = np.maximum(old.stds**2, 1e-300)
    grown = old.means * np.exp(np.clip(reach * first / variances, -5, 5))
    stds = old.stds * np.exp(np.clip(reach * (second / variances - flow) / 2, -5, 5))
    least = np.minimum(old.stds, 1e-6 * old.stds if least_std is None else least_std[dag.variable[old.leaves]])
    return old.params(np.where(old.is_positive, grown, old.means + reach * first), np.maximum(stds, least))


class LeafMoments(NamedTuple):
    """The means and standard deviations of a graph's `leaves` over numbers, all of which are of a `MomentFamily`."""

    dag: Dag
    leaves: Ints
    means: Floats
    stds: Floats
    is_positive: Bools

    @classmethod
    def of(cls, dag: Dag) -> LeafMoments:
        """In the order in which they are stored."""
        leaves = np.flatnonzero(dag.kind >= NUMERIC)
        found = np.empty((3, len(dag)))
        for group, own, _ in dag.numeric_groups:
            assert isinstance(group, MomentFamily)
            found[:2, own] = group.moments()
            found[2, own] = group.is_positive
        leaves = leaves[np.argsort(dag.at[leaves])]
        return cls(dag, leaves, found[0, leaves], found[1, leaves], found[2, leaves] > 0)

    def shifted(self, distances: Floats) -> Floats:
        """Means that lie these distances away: in standard deviations, or in their logs if they are positive."""
        return np.where(self.is_positive, self.means * np.exp(distances), self.means + self.stds * distances)

    def params(self, means: Floats, stds: Floats) -> Floats:
        """The graph's `params` with these moments instead."""
        params = self.dag.params.copy()
        for group, own, places in self.dag.numeric_groups:
            assert isinstance(group, MomentFamily)
            rows = np.searchsorted(self.dag.at[self.leaves], self.dag.at[own])
            params[places] = group.matching(means[rows], stds[rows])
        return params
