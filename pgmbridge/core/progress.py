"""Signs of life during long work, in terminals and notebooks."""

from __future__ import annotations

import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pgmbridge.core.budget import settings

_QUIET_SECONDS = 2.0


def announce(message: str) -> None:
    """Tell the user something on standard error, unless progress is switched off."""
    if settings.progress:
        print(f"pgmbridge: {message}", file=sys.stderr, flush=True)


@contextmanager
def progress(what: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that reports an amount of work done. A bar appears only once the work has proved slow."""
    began = time.monotonic()
    done = 0.0
    bar: Any = None

    def advance(amount: float) -> None:
        nonlocal bar, done
        done += amount
        if bar is not None:
            bar.update(amount)
        elif settings.progress and time.monotonic() - began > _QUIET_SECONDS:
            bar = _bar(what, total, done)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


def _bar(what: str, total: float | None, done: float) -> Any:
    with warnings.catch_warnings(action="ignore"):  # a notebook without widgets gets the text bar
        from tqdm.auto import tqdm

    layout = "{desc}: {percentage:3.0f}%|{bar}| {remaining} left" if total else "{desc}: {n:,.0f} done"
    return tqdm(desc=what, total=total, initial=done, leave=False, bar_format=layout, mininterval=0.5)
