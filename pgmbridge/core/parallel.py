"""One shared thread pool for kernels that release the GIL."""

from __future__ import annotations

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from pgmbridge.core.budget import settings
from pgmbridge.core.progress import progress

T = TypeVar("T")
R = TypeVar("R")

_THREAD_NAME = "pgmbridge"
_LEAST_WORK = 1_000_000  # below about this many elementary steps, waking a thread costs more than it saves
_MOST_WORK = 200_000_000  # between pieces of this size Python sees Ctrl-C and draws progress


@functools.cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, thread_name_prefix=_THREAD_NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def on_pool_thread() -> bool:
    """Whether the caller is running on one of the pool's threads."""
    return threading.current_thread().name.startswith(_THREAD_NAME)


def thread_map(function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Apply a function on the pool and yield the results in order. Only a few are held at any time."""
    threads = settings.threads
    if threads <= 1 or len(items) <= 1 or on_pool_thread():
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(_pool(threads).submit(copy_context().run, function, item))  # with the caller's settings
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def over_ranges(function: Callable[[int, int], R], count: int, cost: float, what: str, step: int = 1) -> Iterator[R]:
    """Yield `function(first, stop)` for pieces of `range(count)`, in order, with threads and progress.

    `cost` is the number of elementary steps per item, and pieces start at multiples of `step`. The pieces do not
    depend on the number of threads, so neither does a sum of their results.
    """
    work = count * cost
    if work < 2 * _LEAST_WORK:
        yield function(0, count)
        return
    pieces = max(2 if work < 8 * _LEAST_WORK else 8, int(work / _MOST_WORK))
    size = step * -(-count // (pieces * step))
    ranges = [(first, min(first + size, count)) for first in range(0, count, size)]
    with progress(what, len(ranges)) as advance:
        for result in thread_map(lambda bounds: function(*bounds), ranges):
            advance(1)
            yield result


def for_ranges(function: Callable[[int, int], object], count: int, cost: float, what: str, step: int = 1) -> None:
    """`over_ranges` for a function that writes its results in place."""
    deque(over_ranges(function, count, cost, what, step), maxlen=0)
