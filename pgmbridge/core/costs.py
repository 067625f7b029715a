"""Predictions of work, in one unit: the seconds that it would take one core of an ordinary laptop.

An algorithm counts its operations, and this module prices them. A prediction never reads the clock, so whatever is
decided by it (a route, a refusal, the end of a search) comes out the same on a busy machine. It is good to within a
factor of about three.
"""

from __future__ import annotations

import time

from pgmbridge.core.budget import settings


def seconds(*, products: float = 0, entries: float = 0, logs: float = 0, calls: float = 0) -> float:
    """The predicted time of so many operations of each kind.

    Args:
        products: Multiply-adds in a matrix product, or in a loop that the compiler vectorises.
        entries: Numbers that a kernel reads or writes, mostly in order.
        logs: Logs, exponentials, random draws, and reads from scattered places.
        calls: Calls that the interpreter makes, such as one of NumPy's on a small array.

    >>> round(seconds(entries=2e9, calls=1e6), 3)
    3.0
    """
    return 1e-10 * products + 1e-9 * entries + 1e-8 * logs + 1e-6 * calls


class Allowance:
    """The budget of a search, whose length cannot be predicted. The search reports its work as it goes.

    Attributes:
        by_clock: Whether wall time is counted instead, which only a user's own `seconds=` asks for.
        insists: Whether only a proof will do, so that work which can be predicted may take all of `settings.seconds`.
        spent: The predicted seconds of the work so far.
    """

    def __init__(self, total: float | None = None, by_clock: bool = False, insists: bool = False) -> None:
        """The default is a thirtieth of `settings.seconds`: a search that takes longer seldom ends within minutes."""
        self.total = settings.seconds / 30 if total is None else total
        self.by_clock = by_clock
        self.insists = insists
        self.spent = 0.0
        self._began = time.monotonic()

    def spend(self, seconds: float) -> None:
        self.spent += seconds

    @property
    def left(self) -> float:
        """The seconds that remain, which are zero or less once the search must stop."""
        return self.total - (time.monotonic() - self._began if self.by_clock else self.spent)
