"""Plausible values for missing cells, so that a search can score graphs on complete data (stochastic EM)."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel
from pgmbridge.core.random import new_key, uniform


def fill_at_random(cells: Floats, rng: np.random.Generator) -> Floats:
    """A copy in which each missing cell holds a random one of its variable's observed values."""
    filled = cells.copy()
    for column, gaps in zip(filled, np.isnan(cells), strict=True):
        column[gaps] = 0 if gaps.all() else rng.choice(column[~gaps], np.count_nonzero(gaps))
    return filled


def redraw(tables: Factors, cells: Floats, missing: Bools, sweeps: int, rng: np.random.Generator) -> None:
    """Draw the cells that are `missing` anew, in place, by Gibbs sampling in tables that have no zeros."""
    places = np.argsort(tables.scope, kind="stable")
    holders = offsets(np.bincount(tables.scope, minlength=len(cells))), owners(tables.scope_start)[places]
    layout = tables.scope_start, tables.scope, tables.strides, tables.start
    for _ in range(sweeps):
        _sweep(tables.cards, *holders, *layout, tables.weights.logs, cells, missing, new_key(rng))


@kernel
def _sweep(
    cards: Ints, holder_start: Ints, holder: Ints, scope_start: Ints, scope: Ints, strides: Ints, start: Ints,
    logs: Floats, cells: Floats, missing: Bools, key: int,
) -> None:  # fmt: skip
    draws = 0
    for v in range(len(cards)):
        odds = np.empty(cards[v])
        for case in range(cells.shape[1]):
            if not missing[v, case]:
                continue
            for state in range(cards[v]):  # the greatest of log weight plus Gumbel noise is a fair draw
                odds[state] = -math.log(-math.log(uniform(key, draws)))
                draws += 1
            for f in holder[holder_start[v] : holder_start[v + 1]]:
                entry = start[f]
                stride = 0
                for k in range(scope_start[f], scope_start[f + 1]):
                    if scope[k] == v:
                        stride = strides[k]
                    else:
                        entry += strides[k] * int(cells[scope[k], case])
                for state in range(cards[v]):
                    odds[state] += logs[entry + state * stride]
            chosen = 0
            for state in range(cards[v]):
                if odds[state] > odds[chosen]:
                    chosen = state
            cells[v, case] = chosen
