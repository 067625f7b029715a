"""A time budget, and timings that leave out the compiling and loading of kernels."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from typing import TypeVar

from pgmbridge.core.jit.kernels import ledger

T = TypeVar("T")

_QUICK_SECONDS = 0.02
_ATTEMPTS = 3
_NEGLIGIBLE = 0.02  # the share of a timing that may have gone into loading kernels


class Clock:
    """Stands still while kernels are being loaded or compiled.

    Attributes:
        is_true: False once some timed work has run kernels uncompiled, so that its time is too high.
    """

    def __init__(self, budget: float) -> None:
        self.budget = budget
        self.is_true = True
        ledger.patience = 0.0  # compiled kernels are wanted from the first call on
        self._began = time.perf_counter() - ledger.waiting

    @property
    def spent(self) -> float:
        return time.perf_counter() - ledger.waiting - self._began

    @property
    def left(self) -> float:
        return max(self.budget - self.spent, 0.0)

    def timed(self, work: Callable[[], T]) -> tuple[T, float]:
        """The result of some work, and its seconds.

        Work that met a new kernel or module is done again, and that attempt is not charged to the budget. Work so quick
        that one timing is mostly noise gets the best of a few.
        """
        timings: list[tuple[T, float]] = []
        for attempts_left in reversed(range(_ATTEMPTS)):
            began = self.spent
            paused = ledger.waiting
            modules = len(sys.modules)
            interpreting = ledger.interpreting
            result = work()
            seconds = self.spent - began
            if ledger.interpreting - interpreting > _NEGLIGIBLE * seconds:
                self.is_true = False
                return result, seconds
            if attempts_left and (ledger.waiting - paused > _NEGLIGIBLE * seconds or len(sys.modules) > modules):
                self._began += seconds
                continue
            timings.append((result, seconds))
            if seconds > _QUICK_SECONDS:
                break
        return min(timings, key=lambda timing: timing[1])
