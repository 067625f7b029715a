"""Array types, and helpers for ragged data stored as one flat array plus the offset where each row starts."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[Any]
Bools = NDArray[np.bool_]


def offsets(lengths: ArrayLike) -> Ints:
    """Where each row starts, followed by the total length.

    >>> offsets([2, 0, 3]).tolist()
    [0, 2, 2, 5]
    """
    counts = np.asarray(lengths, dtype=np.int64)
    start = np.zeros(len(counts) + 1, dtype=np.int64)
    np.add.accumulate(counts, out=start[1:])  # `np.cumsum` takes four times as long on a short array
    return start


def flatten(rows: Sequence[Sequence[int]]) -> tuple[Ints, Ints]:
    """Ragged rows of integers as (offsets, values)."""
    start = offsets(list(map(len, rows)))
    return start, np.fromiter(chain.from_iterable(rows), dtype=np.int64, count=start[-1])


def unflatten(start: Ints, values: Ints) -> list[tuple[int, ...]]:
    """The inverse of `flatten`."""
    items = tuple(values.tolist())
    return [items[first:stop] for first, stop in pairwise(start.tolist())]


def owners(start: Ints) -> Ints:
    """The row that each flat position belongs to."""
    return np.repeat(np.arange(len(start) - 1), np.diff(start))


def last_of(start: Ints, values: Ints) -> Ints:
    """The last value of each row. No row may be empty."""
    return values[start[1:] - 1]


def spans(first: Ints, lengths: Ints) -> Ints:
    """The ranges that begin at `first` and have these lengths, joined.

    >>> spans(np.array([7, 2]), np.array([2, 3])).tolist()
    [7, 8, 2, 3, 4]
    """
    start = offsets(lengths)
    return np.repeat(first - start[:-1], lengths) + np.arange(start[-1])


def take_rows(start: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The new offsets and the old flat positions of a selection of rows."""
    lengths = start[rows + 1] - start[rows]
    return offsets(lengths), spans(start[rows], lengths)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view that cannot change the array, for handing a model's numbers to users."""
    view = array.view()
    view.flags.writeable = False
    return view
