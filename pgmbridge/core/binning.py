"""Histogram leaves as categorical leaves over their bins, and back.

A histogram's density is the probability of a bin times a density within that bin, which is the same for all leaves of
the variable. So whatever works on discrete variables works on histograms: put the data into bins, and add that term.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, Dag
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.leaves.histogram import Histograms
from pgmbridge.core.weights import Weights

D = TypeVar("D", bound=Dag)


def bin_cells(bins: Mapping[int, Bins], cells: Floats) -> tuple[Floats, Floats]:
    """Cells in which these variables hold their bins, and for each case the log of its density within those.

    A value that is in no bin becomes missing, and gives its case the log -inf.
    """
    codes = cells.copy() if bins else cells
    logs = np.zeros(cells.shape[1])
    for variable, own in bins.items():
        codes[variable], within = own.locate(cells[variable])
        logs += within
    return codes, logs


def as_categorical(dag: D, indicators: bool = False) -> tuple[D, dict[int, Bins]]:
    """The same nodes with a categorical leaf for each histogram, and the bins of each variable that became discrete.

    With `indicators`, a histogram that uses only one bin becomes an indicator.
    """
    groups = [(group, leaves) for group, leaves, _ in dag.numeric_groups if isinstance(group, Histograms)]
    if not groups:
        return dag, {}
    cards, kind, at = dag.cards.copy(), dag.kind.copy(), dag.at.copy()
    tables = [dag.tables]
    bins = {}
    for group, leaves in groups:
        variable = int(dag.variable[leaves[0]])
        bins[variable] = group.bins
        cards[variable] = len(group.bins)
        kind[leaves] = CATEGORICAL
        at[leaves] = sum(map(len, tables)) + len(group.bins) * np.arange(len(leaves))
        tables.append(Weights(group.probabilities.ravel()))
        if indicators:
            is_certain = group.probabilities.max(axis=1) == group.probabilities.sum(axis=1)
            kind[leaves[is_certain]] = INDICATOR
            at[leaves[is_certain]] = group.probabilities[is_certain].argmax(axis=1)
    return _packed(replace(dag, cards=cards, kind=kind, at=at, tables=Weights.join(tables))), bins


def as_histograms(dag: D, bins: Mapping[int, Bins]) -> D:
    """The inverse of `as_categorical`: each of these variables, whose states are its bins, becomes a number."""
    cards, kind, at = dag.cards.copy(), dag.kind.copy(), dag.at.copy()
    params = [dag.params]
    for variable, own in bins.items():
        leaves = dag.leaves[dag.variable[dag.leaves] == variable]
        numbers = Histograms.stored(own, dag.leaf_rows(leaves).linear.reshape(len(leaves), len(own)))
        cards[variable] = 0
        kind[leaves] = Histograms.kind
        at[leaves] = sum(map(len, params)) + numbers.shape[1] * np.arange(len(leaves))
        params.append(numbers.ravel())
    return _packed(replace(dag, cards=cards, kind=kind, at=at, params=np.concatenate(params))) if bins else dag


def _packed(dag: D) -> D:
    """Without the numbers that no leaf uses any more."""
    return replace(dag, **dag.rewired(np.arange(len(dag)), dag.start, dag.child).arrays())
