"""The decorators that compile hot loops with Numba.

Kernels release the GIL and run on `core.parallel`, never on Numba's own thread layer, so they are safe under users'
threads and forks. `fastmath` stays off because infinities are ordinary values here.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from pgmbridge.core.jit.cache import KernelCache
from pgmbridge.core.progress import announce

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(dispatcher)
    return cast(F, dispatcher)


def kernel(function: F) -> F:
    """Compile a function that may allocate arrays."""
    return _compile(function)


def lean_kernel(function: F) -> F:
    """Compile a function that allocates nothing, so that its slices and arguments need no reference counting."""
    return _compile(function, _nrt=False)


def vector_kernel(function: F) -> F:
    """Like `lean_kernel`, but sums may be regrouped, so that they vectorise. Infinities and NaN keep their meaning."""
    return _compile(function, _nrt=False, fastmath={"reassoc": True, "contract": True})


def inline_kernel(function: F) -> F:
    """Compile a small allocation-free helper that is always merged into the kernel that calls it."""
    return _compile(function, _nrt=False, forceinline=True)


class _Compilation(event.Listener):
    """Explains the pause when a kernel is not in the cache yet, and shortens it by holding off garbage collection.

    Numba compiles one function at a time under its own lock, and those that it calls inside that.
    """

    announced = False
    paused_for: Any = None

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if not dispatcher.py_func.__module__.startswith("pgmbridge"):
            return
        if not self.announced:
            self.announced = True
            announce("compiling kernels for this machine; later runs load them from the cache")
        if gc.isenabled():
            self.paused_for = dispatcher
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self.paused_for:
            self.paused_for = None
            gc.enable()


event.register("numba:compile", _Compilation())
