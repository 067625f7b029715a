"""Plain Gibbs sweeps over a product of tables, at any temperatures. For sampling with diagnostics, see `sampling`."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.factors import Factors, FlatFactors
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.random import new_key, uniform


def anneal(factors: Factors, cells: Floats, free: Bools, heats: Floats, rng: np.random.Generator) -> None:
    """Draw the `free` cells of complete cases anew, with one sweep at each temperature. No table may hold a zero."""
    strides = factors.strides[np.argsort(factors.scope, kind="stable")]
    _anneal(factors.flat, factors.weights.logs, (*factors.mentions, strides), cells, free, heats, new_key(rng))


@kernel
def _anneal(
    flat: FlatFactors, logs: Floats, uses: tuple[Ints, Ints, Ints], cells: Floats, free: Bools, heats: Floats, key: int
) -> None:
    """`uses` lists the tables that mention each variable, with its stride in each."""
    mention_start, mention, strides = uses
    weights = np.empty(flat.cards.max())
    draws = 0
    for case in range(cells.shape[1]):
        states = cells[:, case].astype(np.int64)
        entry = flat.start[:-1].copy()  # the present entry of each table
        for f in range(len(entry)):
            for k in range(flat.scope_start[f], flat.scope_start[f + 1]):
                entry[f] += flat.strides[k] * states[flat.scope[k]]
        variables = np.flatnonzero(free[:, case])
        for heat in heats:
            for v in variables:
                for state in range(flat.cards[v]):
                    weights[state] = 0.0
                for m in range(mention_start[v], mention_start[v + 1]):
                    first = entry[mention[m]] - strides[m] * states[v]
                    for state in range(flat.cards[v]):
                        weights[state] += logs[first + strides[m] * state]
                drawn = _draw(weights, flat.cards[v], heat, uniform(key, draws))
                draws += 1
                if drawn != states[v]:
                    for m in range(mention_start[v], mention_start[v + 1]):
                        entry[mention[m]] += strides[m] * (drawn - states[v])
                    cells[v, case] = states[v] = drawn


@inline_kernel
def _draw(weights: Floats, card: int, heat: float, chance: float) -> int:
    """A state, by a uniform number. The `weights` come as logs, and are left as running totals."""
    top = -math.inf
    for state in range(card):
        top = max(top, weights[state])
    total = 0.0
    for state in range(card):
        exponent = (weights[state] - top) / heat
        total += 1.0 if exponent == 0 else math.exp(exponent) if exponent > -20 else 0.0
        weights[state] = total
    drawn = 0
    while weights[drawn] < total * chance:
        drawn += 1
    return drawn
