"""Arithmetic on rows of wide numbers, one for each case of a block, in loops that become vector code.

A *wide* number is a mantissa times 2 to an exponent. The exponent is a float too, so it cannot overflow, and it is
-inf for the number zero.
"""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.jit import inline_kernel
from pgmbridge.core.jit.instructions import bits_of, float_of

LOG_2 = math.log(2)
_SERIES = tuple(LOG_2**n / math.factorial(n) for n in range(13, -1, -1))  # 2**x to the last bit for |x| ≤ 1/2


@inline_kernel
def power_of_two(exponent: float) -> float:
    """2 to a whole power. It is 0 below the normal range and for NaN, and stays finite above the range."""
    exponent = exponent if exponent > -1023.0 else -1023.0
    exponent = exponent if exponent < 1023.0 else 1023.0
    return float_of(bits_of(exponent + (2.0**52 + 1023.0)) << 52)


@inline_kernel
def fill(row: Floats, value: float, count: int) -> None:
    for i in range(count):
        row[i] = value


@inline_kernel
def rescale(mantissas: Floats, exponents: Floats, count: int) -> None:
    """Bring each mantissa that is not zero into [1, 2)."""
    for i in range(count):
        bits = bits_of(mantissas[i])
        exponent = exponents[i] + np.int32((bits >> 52) - 1023)
        alive = (bits != 0) & (exponent > -math.inf)
        mantissas[i] = float_of(bits & (2**52 - 1) | 1023 << 52) if alive else 0.0
        exponents[i] = exponent if alive else -math.inf


@inline_kernel
def make_whole(mantissas: Floats, exponents: Floats, count: int) -> None:
    """Move the fraction of each exponent into its mantissa."""
    for i in range(count):
        whole = np.rint(exponents[i])
        fraction = exponents[i] - whole if whole > -math.inf else 0.0
        power = 0.0
        for k in range(len(_SERIES)):
            power = power * fraction + _SERIES[k]
        mantissas[i] *= power
        exponents[i] = whole
