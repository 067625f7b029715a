"""Predictions of work, in one unit: the seconds that it would take one core of an ordinary laptop.

An algorithm counts its operations, and this module prices them. A prediction never reads the clock, so whatever is
decided by it (a route, a refusal, the end of a search) comes out the same on a busy machine. It is good to within a
factor of about three.
"""

from __future__ import annotations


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
