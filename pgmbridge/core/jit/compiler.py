"""Numba, set up to load kernels from our cache, and to compile one only when it is told to."""

from __future__ import annotations

import gc
import inspect
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event, sigutils
from numba.core.compiler_lock import global_compiler_lock

from pgmbridge.core.jit.background import queue
from pgmbridge.core.jit.cache import KernelCache
from pgmbridge.core.jit.instructions import EMITTERS
from pgmbridge.core.jit.kernels import Kernel, NotCached, ledger
from pgmbridge.core.progress import announce


def dispatcher_for(kernel: Kernel) -> Any:
    """Numba's dispatcher for a kernel."""
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **kernel.options)(kernel.function)
    dispatcher._cache = KernelCache(kernel, on_miss=_gate.on_miss)
    return dispatcher


def compile_now(kernel: Kernel, arguments: tuple[Any, ...]) -> None:
    """Load or compile a kernel for the types of these arguments."""
    compile_signature(kernel, _signature(kernel, arguments))


def compile_signature(kernel: Kernel, signature: tuple[Any, ...]) -> None:
    """Load or compile a kernel for these Numba types."""
    with _gate.opened():
        kernel.dispatcher.compile(signature)


def compile_in_background(kernel: Kernel, arguments: tuple[Any, ...]) -> None:
    """Have another process put a kernel in the cache."""
    queue.add((kernel, _signature(kernel, arguments)))


def failed_in_background(kernel: Kernel, arguments: tuple[Any, ...]) -> bool:
    """Whether a kernel that is not in the cache has had its turn in the background, as when nothing can be written."""
    return queue.is_finished((kernel, _signature(kernel, arguments)))


def _signature(kernel: Kernel, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    code = kernel.function.__code__
    if code.co_flags & inspect.CO_VARARGS:  # Numba takes the starred arguments as one tuple
        arguments = (*arguments[: code.co_argcount], arguments[code.co_argcount :])
    return tuple(map(kernel.dispatcher.typeof_pyval, arguments))


class _Gate(event.Listener):
    """Says whether a kernel may be compiled now, and keeps the ledger of time spent under Numba's compiler lock.

    Numba holds that one lock whenever it loads or compiles, so nothing here is used by two threads at once.
    """

    def __init__(self) -> None:
        self._is_open = False
        self._has_announced = False
        self._entries: list[float] = []

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Allow compiling, with garbage collection held off, which would take a good part of the time."""
        with global_compiler_lock:
            was_collecting = gc.isenabled()
            gc.disable()
            self._is_open = True
            try:
                yield
            finally:
                self._is_open = False
                if was_collecting:
                    gc.enable()

    def on_miss(self) -> None:
        if not self._is_open:
            raise NotCached
        if not self._has_announced:
            self._has_announced = True
            announce("compiling kernels for this machine; later runs load them from the cache")

    def on_start(self, started: Any) -> None:
        self._entries.append(time.perf_counter())

    def on_end(self, ended: Any) -> None:
        if len(self._entries) == 1:
            ledger.waiting += time.perf_counter() - self._entries[0]
        del self._entries[-1:]


def _teach(instruction: Callable[..., Any], text: str, emit: Callable[..., Any]) -> None:
    """Tell Numba the type of an instruction, and how to emit it."""
    operands, result = sigutils.normalize_signature(text)

    @numba.extending.type_callable(instruction)
    def typing(context: Any) -> Any:
        return (lambda a: result(*operands)) if len(operands) == 1 else (lambda a, b: result(*operands))

    @numba.extending.lower_builtin(instruction, *operands)
    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, context.get_value_type(result), *values)


_gate = _Gate()
event.register("numba:compiler_lock", _gate)
for _instruction, (_text, _emit) in EMITTERS.items():
    _teach(_instruction, _text, _emit)
