"""Dead-end elimination (Goldstein 1994): drop a state if another does at least as well whatever its neighbours do."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners
from pgmbridge.core.factors import Factors, FlatFactors
from pgmbridge.core.jit import inline_kernel, kernel


def undominated_states(factors: Factors) -> Bools:
    """For each state, variable after variable, whether it is kept. Some best assignment has only kept states."""
    return _undominated(factors.flat, factors.weights.logs, *factors.mentions, offsets(factors.cards))


def dominance_seconds(factors: Factors) -> float:
    """The predicted time of `undominated_states`, at most."""
    compared = np.diff(factors.start)[owners(factors.scope_start)] @ (factors.cards[factors.scope] - 1.0)
    return costs.seconds(calls=20, entries=float(compared), logs=4 * len(factors.scope))


@kernel
def _undominated(flat: FlatFactors, logs: Floats, mention_start: Ints, mention: Ints, state_start: Ints) -> Bools:
    kept = np.ones(state_start[-1], np.bool_)
    for v in range(len(flat.cards)):
        own = kept[state_start[v] : state_start[v + 1]]
        for state in range(len(own)):
            for rival in range(len(own)):
                if rival == state or not own[rival]:
                    continue
                gain = 0.0
                for f in mention[mention_start[v] : mention_start[v + 1]]:
                    gain += _least_gain(flat, logs, f, v, state, rival)
                    if not gain > -math.inf:
                        break
                if gain >= 0:
                    own[state] = False
                    break
    return kept


@inline_kernel
def _least_gain(flat: FlatFactors, logs: Floats, f: int, v: int, state: int, rival: int) -> float:
    """The least that table f gains when v changes from a state to its rival, wherever that state is possible."""
    k = flat.scope_start[f]
    while flat.scope[k] != v:
        k += 1
    stride = flat.strides[k]
    least = math.inf
    for outer in range(flat.start[f], flat.start[f + 1], stride * flat.cards[v]):
        for at in range(outer, outer + stride):
            if logs[at + state * stride] > -math.inf:
                least = min(least, logs[at + rival * stride] - logs[at + state * stride])
    return least
