"""Counts of the states that chains visit, in a fixed number of batches, and the diagnostics that they allow.

Ranks are an affine function of a 0/1 quantity, so the rank-normalised R-hat of a state follows from counts alone.
Its Monte Carlo error comes from the autocorrelation of the batch means, which double in length as the run goes on.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.jit import lean_kernel
from pgmbridge.sampling.convergence import effective_size, scale_reduction, split

LEAST_SWEEPS = 16
_BATCHES = 32
_SLAB = 2**18


class Mixing(NamedTuple):
    """Figures for each column. `drift` is the R-hat of the batch means, which grows without bound if chains settle
    on different values, however close those are."""

    standard_errors: Floats
    ess: Floats
    drift: Floats


class Batches:
    """Counts for columns in groups, one per variable, that begin at `first` and have these `sizes`."""

    def __init__(self, chains: int, first: Ints, sizes: Ints) -> None:
        width = int(sizes.sum())
        require_memory(6 * chains * _BATCHES * width, f"Diagnosing {chains:,} chains", "Use fewer chains or targets.")
        self._counts = np.zeros((_BATCHES, chains, width), np.uint32)
        self._earlier = np.zeros(width)
        self._first = first
        self._pairs = first[sizes == 2]
        self._all_pairs = np.array_equal(self._pairs, 2 * np.arange(len(first)))
        self._length = 1
        self._summed = 0
        self.sweeps = 0

    def add(self, codes: Ints) -> None:
        """Count draws that have the axes (chain, sweep, variable)."""
        done = 0
        while done < codes.shape[1]:
            if self.sweeps == _BATCHES * self._length:
                self.frequencies()
                self._counts[: _BATCHES // 2] = self._counts[::2] + self._counts[1::2]
                self._counts[_BATCHES // 2 :] = 0
                self._length *= 2
                self._summed = _BATCHES // 2
            count = min(codes.shape[1] - done, _BATCHES * self._length - self.sweeps)
            _count(codes, done, count, self.sweeps, self._length, self._first, self._all_pairs, self._counts)
            done += count
            self.sweeps += count

    def frequencies(self) -> Floats:
        full = self.sweeps // self._length
        self._earlier += self._counts[self._summed : full].sum(axis=(0, 1))
        self._summed = full
        return (self._earlier + self._counts[full : full + 1].sum(axis=(0, 1))) / (self.sweeps * self._counts.shape[1])

    def rhat(self) -> Floats:
        """Each column's split R-hat, which is 1 if it never varied."""
        full = self.sweeps // self._length
        halves = [part.sum(axis=0) for part in (self._counts[: full // 2], self._counts[full - full // 2 : full])]
        means = np.concatenate(halves).T / (full // 2 * self._length)
        return np.fmax(scale_reduction(means, means * (1 - means), full // 2 * self._length), 1)

    def mixing(self) -> Mixing:
        """The diagnostics after at least `LEAST_SWEEPS`. A column that never varied has no error."""
        p = self.frequencies()
        draws = self.sweeps * self._counts.shape[1]
        mixing = Mixing(np.zeros(len(p)), np.full(len(p), float(draws)), np.ones(len(p)))
        varied = (p > 0) & (p < 1)
        varied[self._pairs] = False  # the first of two states mirrors the second
        full = self._counts[: self.sweeps // self._length]
        columns = np.flatnonzero(varied)
        step = max(_SLAB // (full.shape[0] * full.shape[1]), 1)
        for part in np.split(columns, range(step, len(columns), step)) if len(columns) else ():
            halves = split(np.ascontiguousarray(full.take(part, axis=2).T) / self._length)
            means = halves.mean(axis=-1)
            batches = halves.shape[-1]
            total = halves[0].size
            variance = p[part] * (1 - p[part])
            error = halves.var(axis=(1, 2), ddof=1) / np.minimum(effective_size(halves), total)
            error = np.maximum(error * total * self._length, variance) / draws
            mixing.standard_errors[part] = np.sqrt(error)
            mixing.ess[part] = variance / error
            mixing.drift[part] = np.fmax(scale_reduction(means, halves.var(axis=-1), batches), 1)
        for figures in mixing:
            figures[self._pairs] = figures[self._pairs + 1]
        return mixing


@lean_kernel
def _count(
    codes: Ints, done: int, count: int, sweeps: int, length: int, first: Ints, all_pairs: bool, counts: Ints
) -> None:
    for chain in range(len(codes)):
        for sweep in range(count):
            row = codes[chain, done + sweep]
            batch = counts[(sweeps + sweep) // length, chain]
            if all_pairs:  # the same, in a form that vectorises
                for v in range(len(row)):
                    batch[2 * v] += np.uint32(1 - row[v])
                    batch[2 * v + 1] += np.uint32(row[v])
            else:
                for v in range(len(row)):
                    batch[np.uint64(first[v] + row[v])] += np.uint32(1)
