"""Training hidden trees by mini-batch EM.

The steps are those of the flow pass, but a hidden tree's sums come in dense blocks, so here they are matrix products in
single precision. A variable costs time only in the cases where it leaves its most usual table entry.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import lean_kernel
from pgmbridge.learn.circuits.coding import Rows
from pgmbridge.learn.circuits.shrinkage import Singles, add_rows, conditionals, totals_by
from pgmbridge.learn.circuits.skeleton import HiddenTree, Numbers

_LEAST_LOG = -30.0  # states this far behind the best are raised to it, which keeps single precision from underflow
_BATCH = 256
_AVERAGED = 0.4  # the share of the steps


class Batch(NamedTuple):
    """Some cases. Each unusual cell has a table entry, and a slot: its group × the number of cases + its case."""

    slots: Ints
    entries: Ints
    weights: Singles


class Trainer:
    """Fits the numbers of one skeleton whose hidden variables have `states` states. See `conditionals` for `shrinkage`.

    Attributes:
        batches: The number of steps in one pass over the cases.
        step_work: The counted work of a step, in units of about a nanosecond.
    """

    def __init__(self, skeleton: HiddenTree, rows: Rows, states: int, shrinkage: float) -> None:
        self.skeleton = skeleton
        self.states = states
        self.shrinkage = shrinkage
        self._rows = rows
        groups = len(skeleton.above)
        self._group = skeleton.group
        self._binned = np.flatnonzero(skeleton.coding.is_binned)
        sample = skeleton.entries_of(rows.take(np.arange(0, len(rows), math.ceil(len(rows) / _BATCH))))
        counts = np.bincount(sample.ravel(), minlength=skeleton.entries)
        self._usual = sample[np.arange(len(sample)), counts[sample].argmax(axis=1)]
        unusual = len(sample) - counts[self._usual].sum() / sample.shape[1]
        per_case = groups * (15 + states * (1.8 + 0.1 * states * (groups > 1))) + unusual * (12 + 0.22 * states)
        per_update = states * (9.0 * skeleton.entries + 3 * groups * states)
        per_update += 2e4 * groups + 1.5e5 * (len(skeleton.blocks) + bool(len(self._binned))) + 1e5
        per_update += 40 * states * skeleton.coding.cards[self._binned].sum()
        self._size = max(_BATCH, 2 * per_update / per_case)
        self.batches = max(1, int(len(rows) / self._size))
        self.step_work = per_update + per_case * len(rows) / self.batches

    def train(self, steps: int, tempering: float, rng: np.random.Generator) -> Numbers:
        """Take steps whose size falls from 1 to that of three batches among all cases. See `_tempered` for `tempering`.

        Steps so long get far but are noisy, so the result comes from the mean of the last batches' statistics.
        """
        rows = self._rows
        parts = np.array_split(rng.permutation(len(rows)), self.batches)[:steps]
        batches = [self._batch(rows.take(np.sort(part)), rows.counts.sum()) for part in parts]
        rates = np.geomspace(1, min(3 / self.batches, 1), steps)
        totals = self._first_totals(rng)
        means = [np.zeros_like(total) for total in totals]
        averaged = math.ceil(_AVERAGED * steps)
        for step, rate in enumerate(rates.tolist()):
            numbers = _tempered(self._maximize(*totals), totals[0], tempering)
            expected = self._expect(numbers, batches[step % len(batches)])
            for total, mean, new in zip(totals, means, expected, strict=True):
                total += rate * (new - total)
                if step >= steps - averaged:
                    mean += new / averaged
        return self._maximize(*means)

    def log_likelihoods(self, numbers: Numbers, rows: Rows) -> Floats:
        parts = np.array_split(np.arange(len(rows)), math.ceil(len(rows) / self._size))
        return np.concatenate([self._upward(numbers, self._batch(rows.take(part), 1.0))[0] for part in parts])

    def _batch(self, rows: Rows, total: float) -> Batch:
        """These cases, weighted to stand for `total` cases."""
        entries = self.skeleton.entries_of(rows)
        case, variable = np.divmod(np.flatnonzero(self._usual != entries.T), max(len(entries), 1))
        slots = (self._group[variable] * len(rows) + case).astype(np.int32)
        weights = (rows.counts * (total / rows.counts.sum())).astype(np.float32)
        return Batch(slots, entries[variable, case], weights)

    def _first_totals(self, rng: np.random.Generator) -> list[Singles]:
        """Statistics in which each hidden state leans towards one case, the same in every group, and towards itself."""
        rows = self._rows
        states = self.states
        groups = len(self.skeleton.above)
        total = self._rows.counts.sum()
        cases = rng.choice(len(rows), min(len(rows), max(_BATCH, 4 * states)), replace=False)
        shares = np.full((len(cases), states), 1 / len(cases))
        shares[np.arange(states) % len(cases), np.arange(states)] += 0.5
        posterior = np.tile((shares * (total / shares.sum())).astype(np.float32), (groups, 1, 1))
        tables = self._tally(posterior, self._batch(rows.take(cases), total))
        tables *= rng.lognormal(0, 0.1, tables.shape).astype(np.float32)
        links = rng.exponential(1 / states, (groups, states, states)) + 3 * np.eye(states)
        return [(links * (total / links[0].sum())).astype(np.float32), tables]

    def _upward(self, numbers: Numbers, batch: Batch) -> tuple[Floats, Singles, list[Singles]]:
        """Each case's log-likelihood, and that of all below each group (scaled) given its state or the one above."""
        above = self.skeleton.above
        cases = len(batch.weights)
        logs = np.log(numbers.tables)
        usual = logs[self._usual]
        logs -= usual[self.skeleton.owner]
        below = np.repeat(totals_by(self._group, usual, len(above))[:, None], cases, axis=1)
        add_rows(below.reshape(-1, self.states), batch.slots, logs, batch.entries)
        scales = np.zeros(cases)
        messages = []
        for group in reversed(range(len(above))):
            _rescale(below[group], scales)
            np.exp(below[group], out=below[group])
            messages.append(below[group] @ numbers.links[group, : None if group else 1].T)
            if group:
                below[above[group]] += np.log(messages[-1])
        return scales + np.log(messages[-1][:, 0]), below, messages[::-1]

    def _expect(self, numbers: Numbers, batch: Batch) -> tuple[Singles, Singles]:
        """The expected counts of the links and of the table entries."""
        _, posterior, messages = self._upward(numbers, batch)
        links = np.zeros_like(numbers.links)
        for group, above in enumerate(self.skeleton.above.tolist()):
            ratio = np.divide(posterior[above] if group else batch.weights[:, None], messages[group], messages[group])
            np.matmul(ratio.T, posterior[group], out=links[group, : ratio.shape[1]])
            posterior[group] *= ratio @ numbers.links[group] if group else ratio * numbers.links[0, 0]
        return links * numbers.links, self._tally(posterior, batch)

    def _tally(self, posterior: Singles, batch: Batch) -> Singles:
        tables = np.zeros((self.skeleton.entries, self.states), np.float32)
        add_rows(tables, batch.entries, posterior.reshape(-1, self.states), batch.slots)
        whole = (np.ones(posterior.shape[1], np.float32) @ posterior)[self._group]
        tables[self._usual] = np.maximum(whole - totals_by(self.skeleton.owner, tables, len(whole)), 0)
        return tables

    def _maximize(self, links: Singles, counts: Singles) -> Numbers:
        links = links.copy()
        links[0] = links[0].sum(axis=0)
        links += 0.5 / self.states
        tables = np.ones_like(counts)
        for variables, shape, entries in self.skeleton.blocks:
            fitted = conditionals(counts[entries].reshape(*shape, -1), self._group[variables], self.shrinkage)
            tables[entries] = fitted.reshape(-1, self.states)
        if len(self._binned):
            bins = self.skeleton.binned
            tables[bins] = self.skeleton.coding.smoothed(counts[bins], self._binned)
        return Numbers(links / links.sum(axis=2, keepdims=True), tables)


def _tempered(numbers: Numbers, link_counts: Singles, power: float) -> Numbers:
    """The numbers for a softer E step, which lets many states learn from few cases. A power of 1 is plain EM.

    With the tables raised to a power below 1, each case is shared among more states, so no state learns its own cases
    by heart. And the links favour the states with few cases, which would otherwise lose those too and go unused.
    """
    if power == 1:
        return numbers
    links = numbers.links / np.sqrt(link_counts.sum(axis=1, keepdims=True) + 1)
    return Numbers(links / links.sum(axis=2, keepdims=True), numbers.tables**power)


@lean_kernel
def _rescale(logs: Singles, scales: Floats) -> None:
    """Move each case's largest log into its scale."""
    for case in range(len(logs)):
        row = logs[case]
        top = row[0]
        for state in range(len(row)):
            top = row[state] if row[state] > top else top
        scales[case] += top
        for state in range(len(row)):
            row[state] = max(row[state] - top, np.float32(_LEAST_LOG))
