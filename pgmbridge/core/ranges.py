"""States that stand for ranges of numbers, as `discretize` and `pandas.cut` make them."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats

_NUMBER = r"-?(?:inf|\d+\.?\d*(?:e[+-]?\d+)?)"
_OURS = re.compile(rf"<=(?P<most>{_NUMBER})|(?P<low>{_NUMBER})\.\.(?P<high>{_NUMBER})|>(?P<least>{_NUMBER})")
_BRACKETED = re.compile(rf"([(\[])({_NUMBER}), ?({_NUMBER})([)\]])")

Range = tuple[float, float]
"""The least and the greatest float in a range."""


def range_labels(cuts: Floats) -> tuple[str, ...]:
    """The names of the ranges between these cuts. Each includes its upper end.

    >>> range_labels(np.array([1.5, 4]))
    ('<=1.5', '1.5..4', '>4')
    """
    ends = [np.format_float_positional(cut, trim="-") for cut in cuts]
    return (f"<={ends[0]}", *(f"{low}..{high}" for low, high in pairwise(ends)), f">{ends[-1]}")


def range_of(label: Any) -> Range | None:
    """The numbers that a label stands for, if it is one of ours, a pandas Interval, or that as a file spells it."""
    if hasattr(label, "closed_left") and isinstance(label.left, int | float | np.number):
        return _ends(label.left, label.right, label.closed_left, label.closed_right)
    if found := _OURS.fullmatch(str(label)):
        return _ends(found["low"] or found["least"] or "-inf", found["high"] or found["most"] or "inf", False, True)
    if found := _BRACKETED.fullmatch(str(label)):
        return _ends(found[2], found[3], found[1] == "[", found[4] == "]")
    return None


@functools.lru_cache(maxsize=4096)
def ranges_of(states: tuple[Hashable, ...]) -> tuple[Range, ...]:
    """The range of each state, or none at all unless every state is a range."""
    ranges = tuple(filter(None, map(range_of, states)))
    return ranges if len(ranges) == len(states) else ()


def locate(ranges: tuple[Range, ...], numbers: Floats) -> Floats:
    """The position of the range that each number lies in; NaN unless there is just one."""
    positions = np.zeros(len(numbers))
    matches = np.zeros(len(numbers), np.int64)
    for position, (least, greatest) in enumerate(ranges):
        inside = (least <= numbers) & (numbers <= greatest)
        positions[inside] = position
        matches += inside
    return np.where((matches == 1) & np.isfinite(numbers), positions, np.nan)


def _ends(low: Any, high: Any, has_low: bool, has_high: bool) -> Range | None:
    least = float(low)
    greatest = float(high)
    if least > greatest:
        return None
    return (
        least if has_low or math.isinf(least) else math.nextafter(least, math.inf),
        greatest if has_high or math.isinf(greatest) else math.nextafter(greatest, -math.inf),
    )
