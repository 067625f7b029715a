"""Standard normal draws from a key and a counter, by Marsaglia and Tsang's ziggurat (2000)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.random import scramble, uniform

_LAYERS, _TAIL = 1024, 4.038849846109504  # with the tail starting here, the last layer ends at the curve's peak


def _widths() -> Floats:
    """Layers of equal area that cover exp(−x²/2), from the bottom up. The first stands for the tail too."""
    height = math.exp(-0.5 * _TAIL**2)
    area = _TAIL * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL / math.sqrt(2))
    widths = [area / height, _TAIL]
    while len(widths) < _LAYERS:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    return np.array([*widths, 0.0])


WIDTHS = _widths()


@inline_kernel
def _point(bits: Any) -> tuple[int, float]:
    """A layer from the low bits, and a place across it from the high ones."""
    layer = np.int64(bits) & (_LAYERS - 1)
    return layer, (np.int64(bits) >> 11) * 2.0**-52 * WIDTHS[layer]  # type: ignore[return-value]


@inline_kernel
def normal(key: int, counter: int) -> float:
    """Draw number `counter` of the stream `key`."""
    bits = scramble(key, counter)
    layer, x = _point(bits)
    return x if abs(x) < WIDTHS[layer + 1] else _at_the_edge(bits)


@lean_kernel
def _at_the_edge(bits: Any) -> float:
    """The rare point that may lie above the curve. Its bits are the key for any further draws."""
    while True:
        layer, x = _point(bits)
        if abs(x) < WIDTHS[layer + 1]:
            return x
        while layer == 0:
            beyond = -math.log(uniform(bits, 1)) / _TAIL
            if -2 * math.log(uniform(bits, 2)) > beyond * beyond:
                return math.copysign(_TAIL + beyond, x)
            bits = scramble(bits, 3)
        low = math.exp(-0.5 * WIDTHS[layer] ** 2)
        high = math.exp(-0.5 * WIDTHS[layer + 1] ** 2)
        if low + (high - low) * uniform(bits, 1) < math.exp(-0.5 * x * x):
            return x
        bits = scramble(bits, 3)
