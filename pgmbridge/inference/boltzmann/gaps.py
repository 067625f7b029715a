"""Rows with gaps in both layers of an RBM. They share one enumeration of the smaller layer, as matrix products."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.progress import progress

_MOST_SHARED = 0.05  # seconds for one case
_CASES = 1024
_BLOCK = 2**18


def layer_states(codes: Ints, bits: int) -> Floats:
    """The states of a layer with these numbers, a row each."""
    return (codes[:, None] >> np.arange(bits) & 1).astype(np.float64)


def together(machine: Boltzmann, cells: Floats, pending: Bools, means: bool) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Groups of the pending cases for which this is quicker than enumerating their own gaps, with their log weights
    and, if `means`, each unit's posterior mean. Such cases are struck from `pending`."""
    count = len(machine.visible_bias)
    bits = min(machine.weights.shape)
    shared = 2.0 ** min(bits, 100) * costs.seconds(products=2 * len(cells), logs=1)
    if shared > _MOST_SHARED or not len(cases := np.flatnonzero(pending)):
        return
    gaps = np.array([np.isnan(layer).sum(axis=0) for layer in np.split(cells.take(cases, axis=1), [count])])
    saved = costs.seconds(calls=200) + costs.seconds(logs=1) * 2.0 ** gaps.min(axis=0) * gaps.sum(axis=0) - shared
    if saved.clip(min=0).sum() < costs.seconds(logs=2**bits * len(cells)):
        return
    cases = cases[saved > 0]
    shift = 0 if bits == count else count
    pending[cases] = False
    if shift:
        machine = Boltzmann(machine.weights.T, machine.hidden_bias, machine.visible_bias, machine.log_scale)
    groups = np.split(cases, range(_CASES, len(cases), _CASES))
    with progress("Rows", len(groups)) as advance:
        answers = thread_map(lambda group: _sum(machine, np.roll(cells[:, group], -shift, axis=0), means), groups)
        for group, (logs, posterior) in zip(groups, answers, strict=True):
            yield group, logs, np.roll(posterior, shift, axis=0)
            advance(1)


def _sum(machine: Boltzmann, cells: Floats, means: bool) -> tuple[Floats, Floats]:
    """Sum over the first layer, block by block. Totals are kept relative to each case's largest term so far."""
    bits = len(machine.visible_bias)
    step = max(_BLOCK // max(cells.shape), 1)
    own, other = np.split(cells, [bits])
    against = np.vstack([own == 0, own == 1]) * 1.0
    terms = np.vstack([other == 1, np.isnan(other)]) * 1.0
    top = np.full(cells.shape[1], -np.finfo(np.float64).max)
    total = np.zeros(cells.shape[1])
    posterior = np.zeros(cells.shape if means else (0, cells.shape[1]))
    for first in range(0, 2**bits, step):
        states = layer_states(np.arange(first, min(first + step, 2**bits)), bits)
        fields = states @ machine.weights + machine.hidden_bias
        logs = np.hstack([fields, softplus(fields)]) @ terms + (states @ machine.visible_bias)[:, None]
        logs[np.hstack([states, 1 - states]) @ against > 0] = -np.inf
        before = top
        top = np.maximum(top, logs.max(axis=0))
        with np.errstate(over="ignore"):
            kept = np.exp(before - top)
            weights = np.exp(logs - top)
        total = total * kept + weights.sum(axis=0)
        if means:
            posterior = posterior * kept + np.hstack([states, logistic(fields)]).T @ weights
    return top + np.log(total) + machine.log_scale, posterior / total
