"""One variable's posterior for many cases. Those with few gaps go to `neighbourhoods`, and the rest to `batches`."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.errors import TooLarge
from pgmbridge.inference.junction.batches import PREDICT, CaseBatch
from pgmbridge.inference.junction.neighbourhoods import weigh_states
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import Problem


def posteriors(potentials: Potentials, cells: Floats, target: int) -> Floats:
    """As `Engine.posteriors`, for a target with several states that no case shows."""
    cells, copies = _distinct(cells, potentials.factors.cards)
    missing = np.isnan(cells)
    gaps = np.count_nonzero(missing, axis=1)
    needed = gaps < cells.shape[1]
    needed[target] = True
    problem = Problem.of(potentials, gaps == 0, needed)
    batch = CaseBatch(potentials, PREDICT, cells, target=target)
    pending = np.arange(cells.shape[1])
    with suppress(TooLarge):
        plan = problem.plan(uses=0, late=np.array([target]))
        pending = np.flatnonzero(~weigh_states(problem, plan, cells, batch.weights))
    batch.run(pending, missing[:, pending])
    with np.errstate(invalid="ignore"):
        return (batch.weights / batch.weights.sum(axis=0))[:, copies]


def _distinct(cells: Floats, cards: Ints) -> tuple[Floats, Ints | slice]:
    """The different cases, if there are few enough kinds for a float to number them, and which each case is."""
    is_shown = ~np.isnan(cells).all(axis=1)
    radices = cards[is_shown] + 1.0
    if np.log2(radices).sum() > 52:
        return np.ascontiguousarray(cells), slice(None)
    numbers = (np.cumprod(radices) / radices) @ np.nan_to_num(cells[is_shown] + 1)
    _, first, copies = np.unique(numbers, return_index=True, return_inverse=True)
    return cells.take(first, axis=1), copies
