"""Random numbers for kernels.

A draw is a hash of a key and a counter (SplitMix64), so it does not depend on which thread asks or in what order.
"""

from __future__ import annotations

import numpy as np

from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.jit import inline_kernel

Seed = int | np.random.Generator | None


def generator(seed: Seed) -> np.random.Generator:
    """The NumPy generator for a user's seed."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InvalidQuery(f"A seed is a non-negative integer, a NumPy generator or None, not {seed!r}.") from None


def new_key(rng: np.random.Generator) -> int:
    """A key that starts a fresh stream of `uniform` draws."""
    return int(rng.integers(2**63))


@inline_kernel
def scramble(key: int, counter: int) -> np.uint64:
    """64 well-mixed bits. Also a good step of a running hash."""
    z = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline_kernel
def uniform(key: int, counter: int) -> float:
    """Draw number `counter` of the stream `key`, uniform on the open interval (0, 1)."""
    return (float(np.int64(scramble(key, counter) >> np.uint64(12))) + 0.5) * 2.0**-52
