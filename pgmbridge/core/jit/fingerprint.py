"""A digest of all the source that goes into a kernel.

Numba compiles into a kernel the kernels that it calls and the constants that it names, wherever they are defined. The
digest follows the same names, so it changes when any of them does, and with nothing else.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(kernel: Any) -> str:
    """A hexadecimal digest of a kernel's code, its options, and everything of ours that it reaches by name."""
    return hashlib.sha256("\0".join(_parts(kernel, (), set())).encode()).hexdigest()


def _parts(value: Any, attributes: tuple[str, ...], seen: set[int]) -> Iterator[str]:
    """The texts that describe a value. `attributes` are the names that the code which uses it may look up on it."""
    if isinstance(value, FunctionType):
        yield from _function_parts(value, seen)
    elif hasattr(type(value), "dispatcher"):  # a kernel
        yield repr(value.options)
        yield from _function_parts(value.function, seen)
    elif isinstance(value, ModuleType | type):
        yield value.__name__ + repr(getattr(value, "_fields", ""))
        if is_ours(value):
            for name in filter(vars(value).__contains__, attributes):
                yield from _parts(vars(value)[name], (), seen)
    elif isinstance(value, tuple):
        yield f"{len(value)} items {getattr(value, '_fields', '')}"
        for item in value:
            yield from _parts(item, attributes, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
    elif isinstance(value, CodeType):
        yield f"{value.co_code.hex()} {value.co_names} {value.co_varnames}"
        yield from _parts(value.co_consts, (), seen)
    elif isinstance(value, frozenset):
        yield repr(sorted(value))
    else:
        yield getattr(value, "__name__", None) or repr(value)


def _function_parts(function: FunctionType, seen: set[int]) -> Iterator[str]:
    yield f"{function.__module__}.{function.__qualname__}"
    if id(function) in seen or not is_ours(function):
        return
    seen.add(id(function))
    names = tuple(names_in(function.__code__))
    named = [function.__globals__[name] for name in names if name in function.__globals__]
    enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
    yield from _parts((_without_docstring(function), function.__defaults__, *named, *enclosed), names, seen)


def _without_docstring(function: FunctionType) -> CodeType:
    constants = (None if constant is function.__doc__ else constant for constant in function.__code__.co_consts)
    return function.__code__.replace(co_consts=tuple(constants))


def names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that some code looks up, with those of the functions inside it."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def is_ours(value: Any) -> bool:
    """Whether a module, a class or a function belongs to this package. Libraries are told apart by their versions."""
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return module.partition(".")[0] == "pgmbridge"
