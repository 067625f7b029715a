"""Machine instructions that Python has no word for, for use inside kernels.

Each has its meaning in Python, for the interpreter, and the LLVM instruction that the compiler emits for it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pgmbridge.core.jit import F

EMITTERS: dict[Callable[..., Any], tuple[str, Callable[..., Any]]] = {}
"""Each instruction's signature, and a function of an LLVM builder, the result's type and the operands."""


def _instruction(signature: str, emit: Callable[..., Any]) -> Callable[[F], F]:
    def register(function: F) -> F:
        EMITTERS[function] = (signature, emit)
        return function

    return register


@_instruction("int64(float64)", lambda builder, result, number: builder.bitcast(number, result))
def bits_of(number: float) -> Any:
    """The 64 bits of a float, as an integer."""
    return np.float64(number).view(np.int64)


@_instruction("float64(int64)", lambda builder, result, bits: builder.bitcast(bits, result))
def float_of(bits: int) -> Any:
    """The float that has these 64 bits."""
    return np.int64(bits).view(np.float64)


@_instruction("float64(float64, float64)", lambda builder, _, *terms: builder.fadd(*terms, flags=("reassoc", "nsz")))
def tally(total: float, term: float) -> float:
    """`total + term`, where a loop may add its terms in any order, so that it vectorises."""
    return total + term
