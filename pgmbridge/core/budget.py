"""The user's limits on memory, time and threads, and the checks against them."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import psutil

from pgmbridge.core.errors import TooLarge, check_choice

_changed: ContextVar[dict[str, Any] | None] = ContextVar("changed settings", default=None)


def _half_of_memory() -> float:
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        process = psutil.Process()
        cap = process.rlimit(psutil.RLIMIT_AS)[0]
        if cap > 0:
            limits.append(cap - process.memory_info().vms)
        with suppress(OSError, ValueError):  # absent outside a container, and "max" where it has no limit
            limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits) / 2


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@dataclass(slots=True)
class Settings:
    """Limits and defaults. Assign to a field, or use `with settings.using(memory=1e9):` for one thread.

    Attributes:
        memory: Bytes that one call may plan to allocate. By default half of what the process can have.
        seconds: Exact work that is predicted to take longer than this is refused.
        threads: How many threads kernels may use. Results do not depend on it.
        progress: Whether long work shows a progress bar on standard error.
        interpret: Whether small work may run uncompiled, and so never wait for the compiler. Switch it off to time
            a call at its full speed from the second time on.
        encoding: The code page of model and data files that are not in Unicode, such as "cp1251" or "shift_jis".
    """

    memory: float = field(default_factory=_half_of_memory)
    seconds: float = 300.0
    threads: int = field(default_factory=_cores)
    progress: bool = True
    interpret: bool = True
    encoding: str = "cp1252"

    @contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        """Change some settings until the end of a `with` block. Other threads keep theirs."""
        for name in changes:
            check_choice("setting", name, [setting.name for setting in fields(self)])
        token = _changed.set((_changed.get() or {}) | changes)
        try:
            yield
        finally:
            _changed.reset(token)

    def __getattribute__(self, name: str) -> Any:
        changed = _changed.get()
        return changed[name] if changed and name in changed else object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in (changed := _changed.get() or {}):
            changed[name] = value
        else:
            object.__setattr__(self, name, value)


settings = Settings()


def format_count(count: float) -> str:
    """A size for people to read.

    >>> format_count(12345), format_count(2**100)
    ('12,345', '1.3e+30')
    """
    if count < 1e12:
        return f"{count:,.0f}"
    if count < 1e300:
        return f"{count:.1e}"
    return "over 1e+300" if count == math.inf else f"1e+{math.log10(count):.0f}"


def format_bytes(size: float) -> str:
    """A number of bytes for people to read."""
    for unit, scale in (("bytes", 1), ("kB", 1e3), ("MB", 1e6), ("GB", 1e9), ("TB", 1e12)):
        if size < 999.5 * scale:
            return f"{size / scale:.3g} {unit}"
    return f"{format_count(size)} bytes"


def require_memory(size: float, what: str, advice: str = "") -> None:
    """Refuse to go on if `what` (the subject of a sentence) needs more bytes than the budget."""
    if size > settings.memory:
        raise TooLarge(
            f"{what} needs {format_bytes(size)}, and the budget (pgmbridge.settings.memory) is "
            f"{format_bytes(settings.memory)}. {advice}".strip()
        )


def require_time(seconds: float, what: str, advice: str = "") -> None:
    """Refuse to go on if `what` is predicted to take longer than the budget."""
    if seconds > settings.seconds:
        raise TooLarge(
            f"{what} would take about {format_count(max(seconds, 1))} s, and the budget (pgmbridge.settings.seconds) "
            f"is {settings.seconds:g} s. {advice}".strip()
        )
