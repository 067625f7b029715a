"""A kernel, and the choice between interpreting it and running it compiled.

Importing Numba takes tenths of a second and compiling a kernel takes about one, while a small model needs milliseconds
in the interpreter. So a process begins by interpreting. Once that has used up its patience it loads kernels from the
cache, and has any that are missing compiled in the background. Only work that is too much for the interpreter
waits for the compiler.
"""

from __future__ import annotations

import functools
import importlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pgmbridge.core.budget import settings
from pgmbridge.core.jit.interpreter import NeedsCompiler, for_interpreter, interpret

_CHEAP_SECONDS = 0.02  # any number of calls that are quicker than this may be interpreted
_COSTLY_SECONDS = 0.1  # what a kernel may spend in all on slower ones


@dataclass
class Ledger:
    """What this process has spent for want of machine code, and how much it is willing to.

    Attributes:
        interpreting: Seconds in the interpreter.
        waiting: Seconds spent importing Numba, and loading or compiling kernels.
        patience: Seconds to interpret before importing Numba. They are few, since most processes go on asking.
    """

    interpreting: float = 0.0
    waiting: float = 0.0
    patience: float = 0.05


ledger = Ledger()


class NotCached(Exception):
    """The cache has no machine code for a kernel with these types of arguments."""


class Kernel:
    """A function in the part of Python that Numba compiles, with the options to compile it by."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        functools.update_wrapper(self, function)
        self.function = function
        self.options = options
        self._costly_seconds = 0.0

    def __call__(self, *arguments: Any) -> Any:
        if ledger.interpreting >= ledger.patience:
            try:
                return self.dispatcher(*arguments)
            except NotCached:
                pass
        return self._without_machine_code(arguments)

    def _without_machine_code(self, arguments: tuple[Any, ...]) -> Any:
        is_missing = ledger.interpreting >= ledger.patience
        has_failed = is_missing and compiler().failed_in_background(self, arguments)
        if settings.interpret and self._costly_seconds < _COSTLY_SECONDS and not has_failed:
            with suppress(NeedsCompiler):
                result = self._timed_interpretation(arguments)
                if is_missing:
                    compiler().compile_in_background(self, arguments)
                return result
        compiler().compile_now(self, arguments)
        return self.dispatcher(*arguments)

    def _timed_interpretation(self, arguments: tuple[Any, ...]) -> Any:
        began = time.thread_time()  # which a busy machine does not stretch
        result = interpret(self.interpreted, arguments)
        seconds = time.thread_time() - began
        ledger.interpreting += seconds
        if seconds > _CHEAP_SECONDS:
            self._costly_seconds += seconds
        return result

    @functools.cached_property
    def interpreted(self) -> Callable[..., Any]:
        """The function, set up for the interpreter."""
        return for_interpreter(self.function)

    @functools.cached_property
    def dispatcher(self) -> Any:
        """Numba's object, which picks the machine code for the types of the arguments or raises `NotCached`."""
        return vars(self).setdefault("dispatcher", compiler().dispatcher_for(self))  # one, even if threads race

    @functools.cached_property
    def _numba_type_(self) -> Any:
        """How Numba sees this kernel when it compiles another that calls it: without the code that unpacks arguments
        from Python, which is a fifth of the work of compiling."""
        self._callee = Kernel(self.function, no_cpython_wrapper=True, **self.options)  # Numba holds it only weakly
        return self._callee.dispatcher._numba_type_

    def __reduce__(self) -> str:
        return self.function.__qualname__


@functools.cache
def compiler() -> Any:
    """The module that holds Numba. Once that is paid for, nothing is interpreted that the cache has."""
    began = time.perf_counter()
    module = importlib.import_module("pgmbridge.core.jit.compiler")
    ledger.waiting += time.perf_counter() - began
    ledger.patience = 0.0
    return module
