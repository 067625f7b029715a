"""LearnSPN (Gens and Domingos 2013): products over independent variables, and sums over clusters of cases."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.progress import progress
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.circuits.slices import Slice

SIGNIFICANCE = 0.0015

_ATTEMPTS = 3  # at clustering, since an unlucky start leaves one cluster empty


class _PendingSlice(NamedTuple):
    """A slice that awaits its node, with the leaves that it would have if it were split no further.

    `connected` says that its variables are known to hang together.
    """

    slice: Slice
    leaves: Floats
    connected: bool


class _Split(NamedTuple):
    """A sum over the parts or, without weights, their product with the leaves of the variables that are `alone`."""

    parts: list[_PendingSlice]
    weights: Floats | None
    alone: _PendingSlice | None


def slice_sizes(cases: float) -> list[int]:
    """Values of `min_rows` that suit a table of this many cases: the usual one first, then a larger and a smaller."""
    return [max(round(factor * math.sqrt(cases)), 4) for factor in (2, 6, 0.7)]


def learnspn(coding: Coding, rows: Rows, min_rows: float, significance: float, rng: np.random.Generator) -> Circuit:
    """A normalised tree over the codes. A slice of fewer than `min_rows` cases becomes a product of leaves.

    Two variables count as dependent if a G-test rejects their independence at the level `significance`.
    """
    assembly = Assembly(coding.cards)
    whole = Slice.whole(coding, rows)
    tasks = [(0, _PendingSlice(whole, whole.fit(whole.one_hot(), rows.counts[None])[:, 0], connected=False))]
    plan: dict[int, tuple[range, Floats | None, Ints]] = {}
    count = 1
    with progress("Learning the structure", rows.counts.sum() * len(coding.cards)) as advance:
        while tasks:
            node, task = tasks.pop()
            parts, weights, alone = _split(task, min_rows, significance, rng)
            leaves = (
                np.empty(0, np.int64) if alone is None else assembly.categoricals(alone.slice.variables, alone.leaves)
            )
            advance(task.slice.rows.counts.sum() * len(leaves))
            plan[node] = range(count, count + len(parts)), weights, leaves
            tasks += enumerate(parts, count)
            count += len(parts)
    made = np.empty(count, np.int64)
    for node in reversed(range(count)):
        later, weights, leaves = plan[node]
        children = np.concatenate([made[later], leaves])
        made[node] = assembly.products(children) if weights is None else assembly.sums(children, weights)
    return assembly.circuit(made[0])


def _split(task: _PendingSlice, min_rows: float, significance: float, rng: np.random.Generator) -> _Split:
    """One step of the recursion: by variables if they come apart, or else by cases, or else into leaves."""
    whole = task.slice
    if whole.rows.counts.sum() < min_rows or len(whole.rows) == 1 or len(whole.variables) == 1:
        return _Split([], None, task)
    if not task.connected and (labels := whole.components(significance)).any():
        sizes = np.bincount(labels)
        parts = [_of_variables(task, labels == label) for label in np.flatnonzero(sizes > 1)]
        return _Split(parts, None, _of_variables(task, sizes[labels] == 1))
    for _ in range(_ATTEMPTS):
        if np.ptp(labels := whole.clusters(2, rng)):
            break
    else:
        return _Split([], None, task)
    shares = np.array([labels == 0, labels == 1], np.float32) * whole.rows.counts.astype(np.float32)
    leaves = whole.fit(whole.one_hot(), shares, task.leaves)
    parts = [
        _PendingSlice(whole.of_cases(np.flatnonzero(labels == i)), leaves[:, i], connected=False) for i in range(2)
    ]
    return _Split(parts, np.bincount(labels, whole.rows.counts) / whole.rows.counts.sum(), None)


def _of_variables(task: _PendingSlice, chosen: Ints) -> _PendingSlice:
    return _PendingSlice(task.slice.of_variables(chosen), task.leaves[chosen[task.slice.owner]], connected=True)
