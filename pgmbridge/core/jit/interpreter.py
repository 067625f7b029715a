"""Running a kernel's source as plain Python, with the arithmetic that it has when compiled.

The differences are few. Compiled code widens a narrow integer to 64 bits when it reads one, lets integers wrap round,
gives infinities and NaN where `math` raises, and takes the fields of a record as attributes. A kernel must itself avoid
the two that cannot be mended here: `~` on a single truth value, and `+` between two.

No kernel says how long it will run. Instead its loops are counted, and a call that proves long is undone.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pgmbridge.core.jit.fingerprint import is_ours, names_in
from pgmbridge.core.parallel import on_pool_thread

_MOST_STEPS = 100_000  # turns of loops and calls of kernels, which take a tenth of a second or two
_MOST_BYTES = 16_000_000  # of arguments, which are copied so that the call can be undone

_call = threading.local()


class NeedsCompiler(Exception):
    """A call is too long for the interpreter, or could give another result there. Its arguments are as they were."""


def interpret(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Call a function from `for_interpreter`.

    Raises:
        NeedsCompiler: If the call is given up.
    """
    arrays = [array for array in _arrays_in(arguments) if array.flags.writeable]
    if sum(array.nbytes for array in arrays) > _MOST_BYTES or on_pool_thread():
        raise NeedsCompiler  # the pool's threads get only large work, and they share the arrays that they write to
    before = [array.copy() for array in arrays]
    _call.steps_left = _MOST_STEPS
    try:
        with np.errstate(all="ignore"):
            return _mapped(_as_result, function(*_mapped(_as_argument, arguments)))
    except Exception as stop:  # compiled code has the last word on errors too: Python's 1 / 0.0 is its infinity
        for array, copy in zip(arrays, before, strict=True):
            if array.tobytes() != copy.tobytes():
                array[...] = copy
        raise NeedsCompiler from stop


def for_interpreter(function: Any) -> Callable[..., Any]:
    """A kernel's function, with `range`, `math`, `np` and the kernels that it calls replaced by the interpreter's."""
    names = set(names_in(function.__code__))
    scope = {name: _replaced(function.__globals__[name]) for name in names & function.__globals__.keys()}
    scope |= {"__builtins__": function.__builtins__, "range": _counted_range}
    cells = tuple(CellType(_replaced(cell.cell_contents)) for cell in function.__closure__ or ())
    copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)

    def counted(*arguments: Any) -> Any:
        _spend(1)
        return copy(*arguments)

    return counted


def _spend(steps: int) -> None:
    _call.steps_left -= steps
    if _call.steps_left < 0:
        raise NeedsCompiler


def _counted_range(*bounds: Any) -> range:
    turns = range(*bounds)
    _spend(len(turns) + 1)
    return turns


def _replaced(value: Any) -> Any:
    """What stands for one of a kernel's global names."""
    if isinstance(value, ModuleType) and (value in (math, np) or is_ours(value)):
        return _Module(value)
    if hasattr(type(value), "interpreted"):
        return value.interpreted
    return _mapped(_as_argument, value)


class _Module:
    """A module whose contents are replaced as they are looked up."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        if name in _ELEMENTARY and not is_ours(self._module):
            value = _elementary(getattr(math, name), getattr(np, name))
        elif self._module is np and name in _ALLOCATORS:
            value = _allocator(value)
        elif value is np.int64 or value is np.uint64:
            value = _WrappingCast(np.dtype(value))
        else:
            value = _replaced(value)
        setattr(self, name, value)
        return value


_ELEMENTARY = ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "tanh")
_ALLOCATORS = ("empty", "zeros", "ones", "full", "arange")


def _elementary(of_number: Callable[[float], float], of_array: np.ufunc) -> Callable[[Any], Any]:
    """The C library's function, which compiled code calls too, with infinity or NaN where Python would raise."""

    def function(x: Any) -> Any:
        if isinstance(x, np.ndarray):
            _spend(x.size)
            return np.array([function(item) for item in x.flat]).reshape(x.shape)
        try:
            return np.float64(of_number(x))
        except (ValueError, OverflowError):
            return of_array(x)

    return function


def _allocator(allocate: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    return lambda *arguments, **options: _as_argument(allocate(*arguments, **options))


class _WrappingCast:
    """A 64-bit integer type that wraps any Python integer round. NumPy still takes it for a type, by its `dtype`."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype

    def __call__(self, number: Any) -> Any:
        return self.dtype.type(np.uint64(number % 2**64) if isinstance(number, int) else number)


class _Widening(np.ndarray):
    """An array of narrow integers, each of which is read as a 64-bit one."""

    def __getitem__(self, index: Any) -> Any:
        item = np.ndarray.__getitem__(self, index)
        return np.int64(item) if isinstance(item, np.integer) else item


class _Records(np.ndarray):
    """An array of records, each of which has its fields as attributes."""

    def __getitem__(self, index: Any) -> Any:
        item = np.ndarray.__getitem__(self, index)
        return _Record(item) if isinstance(item, np.void) else item

    def __setitem__(self, index: Any, value: Any) -> None:
        np.ndarray.__setitem__(self, index, value.fields if isinstance(value, _Record) else value)


class _Record:
    __slots__ = ("fields",)

    def __init__(self, fields: np.void) -> None:
        object.__setattr__(self, "fields", fields)

    def __getattr__(self, name: str) -> Any:
        return self.fields[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self.fields[name] = value


def _as_argument(value: Any) -> Any:
    if isinstance(value, float):
        return np.float64(value)
    if isinstance(value, np.ndarray | np.integer) and value.dtype.kind in "iu" and value.itemsize < 8:
        return value.view(_Widening) if isinstance(value, np.ndarray) else np.int64(value)
    if isinstance(value, np.ndarray) and value.dtype.names:
        return value.view(_Records)
    return value


def _as_result(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return np.asarray(value) if isinstance(value, np.ndarray) else value


def _mapped(convert: Callable[[Any], Any], value: Any) -> Any:
    """Convert a value or, in a tuple that may be named or nested, every item."""
    if not isinstance(value, tuple):
        return convert(value)
    return tuple.__new__(type(value), [_mapped(convert, item) for item in value])


def _arrays_in(value: Any) -> Iterator[np.ndarray]:
    """The arrays among some arguments. Single precision is left to the compiler, which mixes it with double its way."""
    if isinstance(value, tuple):
        for item in value:
            yield from _arrays_in(item)
    elif getattr(value, "dtype", None) == np.float32:
        raise NeedsCompiler
    elif isinstance(value, np.ndarray):
        yield value
    elif not isinstance(value, int | float | np.generic | None):
        raise NeedsCompiler  # what it does to a list or a random generator could not be undone
