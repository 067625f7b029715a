"""Kernels: the hot loops, which Numba compiles once there is enough work to pay for it.

Kernels release the GIL and run on `core.parallel`, never on Numba's own thread layer, so they are safe under users'
threads and forks. `fastmath` stays off because infinities are ordinary values here.

- `kernels` chooses, call by call, between the two ways to run a kernel's one source.
- `interpreter` runs it as plain Python, and `compiler` as machine code. Only the second imports Numba.
- `cache` keeps machine code on disk under its `fingerprint`, and `background` fills the cache from another process.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from pgmbridge.core.budget import settings
from pgmbridge.core.jit.kernels import Kernel

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Make a kernel that may allocate arrays."""
    return cast(F, Kernel(function))


def lean_kernel(function: F) -> F:
    """Make a kernel that allocates nothing, so that its slices and arguments need no reference counting."""
    return cast(F, Kernel(function, _nrt=False))


def vector_kernel(function: F) -> F:
    """Like `lean_kernel`, but sums may be regrouped, so that they vectorise. Infinities and NaN keep their meaning."""
    return cast(F, Kernel(function, _nrt=False, fastmath={"reassoc": True, "contract": True}))


def inline_kernel(function: F) -> F:
    """Make a small allocation-free helper that is always merged into the kernel that calls it."""
    return cast(F, Kernel(function, _nrt=False, forceinline=True))


def compiled_only(function: F) -> F:
    """Run a function with no kernel interpreted.

    Compiled code may group a sum otherwise, and has its own `lgamma`, so the two ways can differ in the last bit. An
    iteration that feeds on its own results would let that grow, and a seed would then no longer fix where it ends.
    """

    @functools.wraps(function)
    def run(*arguments: Any, **options: Any) -> Any:
        with settings.using(interpret=False):
            return function(*arguments, **options)

    return cast(F, run)
