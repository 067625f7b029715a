"""The two ways to split a table: into clusters of cases, and into independent sets of variables."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.budget import require_memory
from pgmbridge.learn.chow_liu import mutual_information, spanning_tree
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.circuits.shrinkage import Singles

BATCH = 256

_ROUNDS = 12
_SETTLED = 0.01  # clustering ends once EM moves less than this share of the cases
_ENOUGH_CASES = 1000  # per cluster, to place it
_INHERITED_CASES = 8.0  # how many cases the distribution of a slice is worth to each of its clusters


class Slice:
    """Some cases of some `variables`. Leaves are held as a column of the states' probabilities, one after another.

    Attributes:
        owner: Which of the variables each of those states belongs to.
    """

    def __init__(self, coding: Coding, rows: Rows, variables: Ints) -> None:
        self.coding = coding
        self.rows = rows
        self.variables = variables
        self._start = offsets(coding.cards[variables])
        self.owner = owners(self._start)

    @classmethod
    def whole(cls, coding: Coding, rows: Rows) -> Slice:
        return cls(coding, rows, np.arange(len(coding.cards)))

    def of_cases(self, cases: Ints) -> Slice:
        return Slice(self.coding, self.rows.take(cases), self.variables)

    def of_variables(self, chosen: Ints) -> Slice:
        return Slice(self.coding, Rows(self.rows.codes[chosen], self.rows.counts), self.variables[chosen])

    def batch(self, rng: np.random.Generator) -> Slice:
        """At most `BATCH` random cases, weighted to stand for all."""
        rows = self.rows.take(rng.choice(len(self.rows), min(BATCH, len(self.rows)), replace=False))
        counts = rows.counts * (self.rows.counts.sum() / rows.counts.sum())
        return Slice(self.coding, Rows(rows.codes, counts), self.variables)

    def shares(self, i: int) -> Floats:
        """The probability of each code of the ith variable here. The coding's own would give away held-out cases."""
        return self.coding.shares_in(self.variables[i], self.rows.codes[i], self.rows.counts)

    def softmax(self, logs: Singles) -> Singles:
        """Leaves in proportion to exp(logs), made in the same array."""
        for first, stop in pairwise(self._start.tolist()):
            own = logs[first:stop]
            own -= own.max(axis=0)
            np.exp(np.maximum(own, -60, out=own), out=own)
            own /= own.sum(axis=0)
        return logs

    def information(self) -> Floats:
        """The mutual information of each pair of variables."""
        return mutual_information(*self.coding.coarse(self.rows.codes, self.variables), self.rows.counts)

    def components(self, significance: float) -> Ints:
        """For each variable, the first of those that it is connected to by pairs that a G-test finds dependent."""
        codes, cards = self.coding.coarse(self.rows.codes, self.variables)
        counts = self.rows.counts
        shown = codes >= 0
        together = counts.sum() if shown.all() else (shown * counts) @ shown.T
        freedoms, freedom = np.unique(cards - 1, return_inverse=True)
        critical = chdtri(np.maximum(np.outer(freedoms, freedoms), 1), significance)
        excess = mutual_information(codes, cards, counts) * (2 * together) - critical[freedom][:, freedom]
        # The best tree crosses a pair that passes for independent only when it has exhausted a component.
        order, parent = spanning_tree(excess)
        labels = np.zeros(len(order), np.int64)
        labels[order[1:]] = np.cumsum(excess[order[1:], parent[order[1:]]] <= 0)
        return np.unique(labels, return_index=True)[1][labels]

    def clusters(self, count: int, rng: np.random.Generator) -> Ints:
        """A label for each case, from EM on a mixture of `count` products of leaves."""
        sampled = len(self.rows) > count * _ENOUGH_CASES
        some = self.of_cases(rng.choice(len(self.rows), count * _ENOUGH_CASES, replace=False)) if sampled else self
        marks = some.one_hot()
        cases = len(some.rows)
        shares = np.full((count, cases), 1 / cases, np.float32)  # each cluster starts out leaning towards one case
        shares[np.arange(count), rng.permutation(max(cases, count))[:count] % cases] += 0.5
        shares *= some.rows.counts.sum() / count
        for _ in range(_ROUNDS):
            leaves = some.fit(marks, shares)
            sizes = shares.sum(axis=1) + 1e-3
            logs = _log_joints(marks, leaves, sizes)
            before = shares
            shares = np.exp(np.maximum(logs - logs.max(axis=0), -40), dtype=np.float32)
            shares *= some.rows.counts / shares.sum(axis=0)
            if np.abs(shares - before).sum() < _SETTLED * sizes.sum():
                break
        return (_log_joints(self.one_hot(), leaves, sizes) if sampled else logs).argmax(axis=0)

    def one_hot(self) -> Singles:
        """(state, case) 1 where the case shows the state."""
        what = f"Clustering {len(self.rows):,} different rows with {len(self.owner):,} states in all"
        require_memory(6 * len(self.rows) * len(self.owner), what, "Use fewer rows, or merge rare states.")
        states = (np.arange(len(self.owner)) - self._start[self.owner]).astype(self.rows.codes.dtype)
        return (self.rows.codes[self.owner] == states[:, None]).astype(np.float32)

    def fit(self, marks: Singles, shares: NDArray[Any], inherited: Floats | None = None) -> Floats:
        """The leaves of each cluster, given the weight of each case in it: (cluster, case)."""
        counts = (marks @ shares.T).astype(np.float64)
        leaves = counts + (0.1 if inherited is None else 0.02 + _INHERITED_CASES * inherited[:, None])
        leaves /= np.add.reduceat(leaves, self._start[:-1])[self.owner]
        if (binned := self.coding.is_binned[self.variables]).any():
            leaves[binned[self.owner]] = self.coding.smoothed(counts[binned[self.owner]], self.variables[binned])
        return leaves


def _log_joints(marks: Singles, leaves: Floats, sizes: NDArray[Any]) -> NDArray[Any]:
    return np.log(leaves.T, dtype=np.float32) @ marks + np.log(sizes)[:, None]
