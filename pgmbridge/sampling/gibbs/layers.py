"""The Gibbs sweep of an RBM, which its chains, annealing and training all use. Every array has a row per chain."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.random import scramble, uniform

Matrix = NDArray[Any]
"""Contiguous floats of one type throughout. Single precision is twice as fast as double."""


class Layers(ABC):
    """Given one layer, the units of the other are independent. A unit's *field* is then its log-odds of being on."""

    @abstractmethod
    def hidden_fields(self, visible: Matrix) -> Matrix:
        """A new array of visible @ weights + hidden bias."""

    @abstractmethod
    def visible_fields(self, hidden: Matrix) -> Matrix:
        """A new array of hidden @ weights.T + visible bias."""

    def sweep(self, visible: Matrix, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
        """Draw the hidden layer, and then the visible one from it. Returns the new visible and hidden units."""
        hidden = fire(self.hidden_fields(visible), rng)
        return fire(self.visible_fields(hidden), rng), hidden


def fire(fields: Matrix, rng: np.random.Generator) -> Matrix:
    """Units that are 1 with these log-odds and otherwise 0, written over `fields`.

    >>> fire(np.array([[-200.0, 200.0]], np.float32), np.random.default_rng(0)).tolist()
    [[0.0, 1.0]]
    """
    with np.errstate(over="ignore", under="ignore"):
        odds = np.exp(fields, out=fields)
    _fire(odds.reshape(-1), rng.bit_generator.random_raw() >> 1)  # `new_key` would cost a small machine a tenth
    return odds


@lean_kernel
def _fire(odds: Matrix, key: int) -> None:
    """Each hash gives two uniform numbers of 31 bits: one for a unit in the first half, and one for the second."""
    half = len(odds) // 2
    first, second = odds[:half], odds[half:]
    for i in range(half):
        bits = scramble(key, i)
        first[i] = (np.int32(bits >> np.uint64(33)) + 0.5) * (1.0 + first[i]) > 2.0**31
        second[i] = (np.int32(bits & np.uint64(2**31 - 1)) + 0.5) * (1.0 + second[i]) > 2.0**31
    if len(odds) % 2:
        second[half] = uniform(key, half) * (1.0 + second[half]) > 1.0
