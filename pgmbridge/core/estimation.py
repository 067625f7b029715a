"""The M step for the leaves over numbers, whatever their families."""

from __future__ import annotations

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.dag import Dag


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
