"""Continuous variables and counts cut into ranges. Each leaf becomes the probability that it gives to each range."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.dag import CATEGORICAL, Dag
from pgmbridge.core.mixture import Mixture
from pgmbridge.core.weights import Weights

AnyDag = TypeVar("AnyDag", bound=Dag)

_SHIFT = 0.005  # the most probability that rounding a cut may move from one range to the next


def even_cuts(marginal: Mixture, bins: int) -> Floats:
    """Quantiles, with as few digits as leave about the same probability on each side. A spike can swallow some."""
    cuts = np.unique(marginal.quantile(np.arange(1, bins) / bins))
    for digits in range(3, 17):
        short = np.unique([float(f"{cut:.{digits}g}") for cut in cuts])
        if len(short) == len(cuts) and np.abs(marginal.cdf(short) - marginal.cdf(cuts)).max() <= _SHIFT:
            return short
    return cuts


def cut_leaves(dag: AnyDag, cuts: Mapping[int, Floats]) -> AnyDag:
    """The same nodes, in which each of these variables has a state for each range."""
    cards = dag.cards.copy()
    kind = dag.kind.copy()
    at = dag.at.copy()
    tables = [dag.tables]
    entries = len(dag.tables)
    for variable, own in cuts.items():
        leaves = dag.numeric_leaves[variable]
        ranges = zip([-math.inf, *np.nextafter(own, math.inf)], [*own, math.inf], strict=True)
        logs = np.column_stack([dag.distributions(leaves, low, high).log_masses() for low, high in ranges])
        cards[variable] = len(own) + 1
        kind[leaves] = CATEGORICAL
        at[leaves] = entries + cards[variable] * np.arange(len(leaves))
        tables.append(Weights.from_logs((logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)).ravel()))
        entries += logs.size
    dag = replace(dag, cards=cards, kind=kind, at=at, tables=Weights.join(tables))
    return replace(dag, **dag.rewired(np.arange(len(dag)), dag.start, dag.child).arrays())
