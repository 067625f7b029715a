"""How the user's numbers are matched to a model: by their labels if they have any, and only otherwise by position.

Every array-like argument that is indexed by states or by names goes through `by_labels`.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.errors import InvalidModel, InvalidQuery, PGMError, listing
from pgmbridge.core.variables import Variable
from pgmbridge.core.weights import as_floats


def by_labels(values: Any, axes: Sequence[Variable], what: str, error: type[PGMError] = InvalidModel) -> Floats:
    """A private copy of the user's numbers, with an axis for each of `axes` in the order of its states.

    Args:
        values: A dict, a Series, a DataFrame or a `Table`, which go by their labels; an entry that is left out is 0.
            A dict's keys are states or tuples of states, and its values are numbers or, in any of these forms, the
            rest of the table. A plain array has one axis each, or a row per combination of all but the last, or is
            flat, with the last axis changing fastest.
        axes: What the numbers are indexed by. For a number per name, pass `Variable("unit", names)`.
        what: The subject of a message, such as "The table of 'wet'".
        error: What to raise if the numbers do not fit.

    >>> rain, wet = Variable("rain", ("no", "yes")), Variable("wet", ("no", "yes"))
    >>> by_labels({"yes": [0.2, 0.8], "no": {"no": 1.0}}, [rain, wet], "The table").tolist()
    [[1.0, 0.0], [0.2, 0.8]]
    """
    shape = tuple(len(axis.states) for axis in axes)
    if 0 in shape:
        raise error(f"{what} needs discrete variables, and {axes[shape.index(0)].name!r} is not.")
    if isinstance(values, list | tuple | np.ndarray):
        if axes and _holds_labels(values):
            depth = 1 if len(values) == shape[0] else len(axes) - 1
            values = [by_labels(row, axes[depth:], what, error) for row in values]
        table = as_floats(values, what, error)
    elif axes and isinstance(values, Mapping) and not all(map(np.isscalar, values.values())):
        return _from_branches(values, axes, what, error)
    else:
        table = Labelled(values, what, error).on(axes)
    if table.shape == shape or table.shape == (math.prod(shape),):
        return table.reshape(shape) if len(shape) <= 64 else table  # NumPy has at most 64 axes
    if len(shape) > 2 and table.shape == (math.prod(shape[:-1]), shape[-1]):
        return table.reshape(shape)
    names = listing((axis.name for axis in axes), 20)
    hint = transposed(axes[-1]) if axes and table.shape[:1] == shape[-1:] and table.size == math.prod(shape) else ""
    raise error(f"{what} must have shape {shape}, one axis each for {names}, but has shape {table.shape}.{hint}")


def transposed(last: Variable) -> str:
    """The hint for a table that seems to have its last axis first."""
    return f" It looks transposed: the states of {last.name!r} run along each row, not down the columns."


def labels_of(values: Any, side: int = 0) -> list[Hashable] | None:
    """The labels down one side of the user's numbers. None if they have none, or only pandas' default numbers."""
    sides = _sides(values)
    return None if side >= len(sides) or sides[side].numbered else sides[side].keys


class Labels(NamedTuple):
    """The labels along one dimension of the user's numbers.

    Attributes:
        keys: One per row: a state, or a tuple of them if the side stands for several variables.
        names: The name of each of its levels, or None for a level without one.
        numbered: Whether the keys are a range that pandas may have made up.
    """

    keys: list[Any]
    names: list[Any]
    numbered: bool = False


class Labelled:
    """A copy of the user's numbers and their labels, kept until the variables that they are about are known.

    Attributes:
        numbers: As they were given.
        labels: The keys of their first side. None for a list or an array.
    """

    def __init__(self, values: Any, what: str, error: type[PGMError] = InvalidModel) -> None:
        self._what = what
        self._error = error
        self._sides = _sides(values)
        self.labels = self._sides[0].keys if self._sides else None
        self.numbers = as_floats(list(values.values()) if isinstance(values, Mapping) else values, what, error)
        if self._sides and self.numbers.ndim != len(self._sides):
            raise error(f"{what} must have one number for each label.")

    def on(self, axes: Sequence[Variable]) -> Floats:
        """The numbers in the order of the states, with 0 for any that is left out. Unlabelled ones stay as they are."""
        if not self._sides or (len(self._sides) == 1 and self._is_flat_list(axes)):
            return self.numbers
        try:
            index: list[Any] = [None] * len(axes)
            for dimension, (side, covered) in enumerate(zip(self._sides, self._covered(axes), strict=True)):
                codes = _codes(side, [axes[k] for k in covered])
                along = [-1 if other == dimension else 1 for other in range(len(self._sides))]
                for k, column in zip(covered, codes.T, strict=True):
                    index[k] = column.reshape(along)
        except InvalidQuery as problem:
            raise self._error(f"{self._what} must be labelled by states. {problem}") from None
        table = np.zeros([len(axis.states) for axis in axes])
        table[tuple(index)] = self.numbers
        return table

    def _is_flat_list(self, axes: Sequence[Variable]) -> bool:
        return self._sides[0].numbered and len(axes) != 1

    def _covered(self, axes: Sequence[Variable]) -> list[list[int]]:
        """The axes that each side stands for: those that its levels name, and otherwise the next in order."""
        wanted = [axis.name for axis in axes]
        first, *others = (side.names for side in self._sides)
        width = len(axes) - sum(map(len, others))
        if width < 1:
            raise InvalidQuery(f"It has more axes than {listing(wanted) or 'a single number'}.")
        levels = [first if len(first) == width else [None] * width, *others]
        names = [name for level in levels for name in level]
        named = [name for name in names if name is not None]
        if len(set(named)) < len(named):
            names = [None] * len(names)
        elif not set(named) <= set(wanted):  # borrowed from other variables, so only the order can be meant
            if any(name in wanted and name != own for name, own in zip(names, wanted, strict=True)):
                raise InvalidQuery(f"Its axes are named {listing(names)}, but they must be {listing(wanted)}.")
            names = [None] * len(names)
        spare = (k for k, name in enumerate(wanted) if name not in names)
        order = iter([next(spare) if name is None else wanted.index(name) for name in names])
        return [[next(order) for _ in level] for level in levels]


def _sides(values: Any) -> list[Labels]:
    if isinstance(values, Mapping):
        return [Labels(list(values), [None])]
    if isinstance(getattr(values, "states", None), Mapping):  # a Table
        return [Labels(list(states), [name]) for name, states in values.states.items()]
    if hasattr(values, "coords"):  # an xarray
        return [Labels(values.get_index(name).tolist(), [name], name not in values.coords) for name in values.dims]
    indexes = getattr(values, "axes", ())  # of a Series or a DataFrame
    return [Labels(index.tolist(), list(index.names), _is_default(index)) for index in indexes]


def _is_default(index: Any) -> bool:
    """Whether a pandas index is a rising range with no name."""
    return getattr(index, "step", 0) > 0 and index.name is None


def _codes(side: Labels, axes: Sequence[Variable]) -> Ints:
    """For each key of a side, the position of its state along each of these axes."""
    shape = [len(axis.states) for axis in axes]
    complete = side.numbered and len(side.keys) == math.prod(shape)
    in_order = list(np.ndindex(*shape)) if complete else []
    try:
        codes = [_key_codes(key, axes) for key in side.keys]
    except InvalidQuery:
        if not complete:
            raise
        codes = in_order
    if complete and codes != in_order and side.keys == list(range(len(codes))):
        raise InvalidQuery(
            f"Its index is pandas' default 0, 1, …, which could mean those states of {axes[0].name!r} or their "
            f"order, {listing(axes[0].states)}. Give a list, or a dict by state."
        )
    if len(set(codes)) < len(codes):
        raise InvalidQuery(f"It must not name a state twice, as in {listing(side.keys)}.")
    return np.array(codes, np.int64).reshape(len(codes), len(axes))


def _key_codes(key: Any, axes: Sequence[Variable]) -> tuple[int, ...]:
    if len(axes) == 1 and not (isinstance(key, tuple) and len(key) == 1 and axes[0].find(key) is None):
        key = (key,)
    if not isinstance(key, tuple) or len(key) != len(axes):
        names = listing(axis.name for axis in axes)
        raise InvalidQuery(f"Each label needs one state for each of {names}, but one is {key!r}.")
    return tuple(axis.code(state) for axis, state in zip(axes, key, strict=True))


def _from_branches(branches: Mapping[Any, Any], axes: Sequence[Variable], what: str, error: type[PGMError]) -> Floats:
    """A table from a dict whose keys settle the first axes, and whose values hold the others."""
    table = np.zeros([len(axis.states) for axis in axes])
    filled = np.zeros(table.shape, np.bool_)
    for key, branch in branches.items():
        depth = len(key) if isinstance(key, tuple) and axes[0].find(key) is None else 1
        try:
            place = _key_codes(key, axes[:depth])
        except InvalidQuery as problem:
            raise error(f"{what} must be labelled by states. {problem}") from None
        if filled[place].any():
            raise error(f"{what} must not name a state twice, as in {listing(branches)}.")
        filled[place] = True
        table[place] = by_labels(branch, axes[depth:], f"{what}, at {key!r},", error)
    return table


def _holds_labels(values: Any) -> bool:
    """Whether these numbers, or any part of these nested lists, have labels."""
    if isinstance(values, list | tuple):
        return bool(values) and not isinstance(values[0], float | int) and any(map(_holds_labels, values))
    return not isinstance(values, np.ndarray | np.generic) and bool(_sides(values))
