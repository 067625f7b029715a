"""Conditional tables for many hidden states, each of which has too few cases to stand alone."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Ints
from pgmbridge.core.jit import lean_kernel

Singles = NDArray[np.float32]


def conditionals(counts: Singles, groups: Ints, shrinkage: float) -> Singles:
    """P(state | parent, hidden state), from counts with the axes (variable, parent, state, hidden state).

    It is pulled towards P(state | hidden state), tilted as the parent tilts it on average. That in turn is pulled
    towards P(state), tilted by how often this hidden state takes the variables of its group off their commonest states.
    Each pull is as strong as the cases in which the rarer states would come up about `shrinkage` times, so that a rare
    event is not ruled out because one hidden state has yet to see it.
    """
    ones = np.ones(counts.shape[-1], np.float32)
    each = np.arange(len(counts))
    single = counts.sum(axis=1)
    overall = single @ ones + 0.5
    overall /= overall.sum(axis=1, keepdims=True)
    top = overall.argmax(axis=1)
    seen = single.sum(axis=1)
    usual = overall[each, top, None]
    strays, expected = (
        totals_by(groups, part, groups.max() + 1) for part in (seen - single[each, top], seen * (1 - usual))
    )
    prior = overall[:, :, None] * ((strays + 2) / (expected + 2))[groups, None]
    prior[each, top] = usual
    marginal = _pulled(single, prior, shrinkage)
    if counts.shape[1] == 1:
        return marginal[:, None]
    lift = (counts @ ones + 0.5) / (counts.sum(axis=2) @ marginal.transpose(0, 2, 1) + 0.5)
    return _pulled(counts, marginal[:, None] * lift[..., None], 2 * shrinkage)


def _pulled(counts: Singles, prior: Singles, events: float) -> Singles:
    """Distributions along the last axis but one."""
    total = prior.sum(axis=-2, keepdims=True)
    result = prior * (events / (total - prior.max(axis=-2, keepdims=True) + 1e-6 * total))
    result += counts
    result /= result.sum(axis=-2, keepdims=True)
    return result


def totals_by(labels: Ints, values: Singles, count: int) -> Singles:
    """The total of the rows with each of `count` labels."""
    totals = np.zeros((count, values.shape[1]), np.float32)
    add_rows(totals, labels, values, np.arange(len(values), dtype=np.int32))
    return totals


@lean_kernel
def add_rows(target: Singles, to: Ints, source: Singles, of: Ints) -> None:
    """Add row `of[i]` of the source to row `to[i]` of the target, for each i."""
    for i in range(len(to)):
        total = target[to[i]]
        part = source[of[i]]
        for state in range(len(total)):
            total[state] += part[state]
