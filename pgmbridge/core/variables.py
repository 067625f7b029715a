"""Variables, and the translation between their labels and the integers that kernels use."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from pgmbridge.core.arrays import Ints, offsets, read_only
from pgmbridge.core.errors import InvalidModel, InvalidQuery, UnknownName, listing, nearest
from pgmbridge.core.frozen import refuse_change
from pgmbridge.core.ranges import locate, ranges_of

VariableKind = Literal["discrete", "continuous", "count"]
Names = str | Iterable[str]


@dataclass(frozen=True, slots=True)
class Variable:
    """A named random variable. A constructor's `states` takes one in place of a list of labels.

    Args:
        name: What it is called.
        states: The labels of a discrete variable. A continuous one or a count has none.
        kind: "discrete", "continuous" or "count".

    Examples:
        >>> import pgmbridge as pb
        >>> depth = pb.Variable("depth", kind="continuous")
        >>> pb.BayesianNetwork({"depth": depth}, tables={"depth": pb.Gaussian("depth", 2, 1)}).query("depth").mean
        2.0
    """

    name: str
    states: tuple[Hashable, ...] = ()
    kind: VariableKind = "discrete"
    _codes: dict[Hashable, int] = field(default_factory=dict, init=False, repr=False, compare=False)

    def find(self, label: object) -> int | None:
        """Look a state up.

        Args:
            label: The state, or something that is written the same, as 1 and "1" are.

        Returns:
            Its position in `states`, or None if there is no such state.

        Examples:
            >>> Variable("rain", ("no", "yes")).find("yes")
            1
        """
        codes = self._codes
        if not codes:
            positions: dict[Hashable, int] = {str(state): i for i, state in enumerate(self.states)}
            codes.update(positions | {state: i for i, state in enumerate(self.states)})
        if label is None and None not in codes:  # a missing value is not the state "None", and NaN is not "nan"
            return None
        try:
            code = codes.get(label)
        except TypeError:
            return None
        if code is None and not (isinstance(label, float) and math.isnan(label)):
            whole = isinstance(label, float) and label.is_integer()
            code = codes.get(f"{label:.0f}" if whole else str(label))
        return code

    def code(self, label: object) -> int:
        """Like `find`, but an unknown label is an error.

        Args:
            label: The state.

        Returns:
            Its position in `states`.

        Raises:
            InvalidQuery: If there is no such state.

        Examples:
            >>> Variable("rain", ("no", "yes")).code("yes")
            1
        """
        code = self.find(label)
        if code is None:
            raise UnknownName(
                f"Variable {self.name!r} has no state {label!r}. Its states are {listing(self.states)}."
                f"{nearest(label, self.states)}"
            )
        return code

    def encode(self, value: Any) -> float:
        """An observed value as kernels take it.

        Args:
            value: A state, or a number if the variable has no states or if its states are ranges.

        Returns:
            The position of the state, or the number itself.

        Raises:
            InvalidQuery: If it is no state, or no finite number.

        Examples:
            >>> Variable("depth", kind="continuous").encode("2.5")
            2.5
        """
        if self.states and (code := self.find(value)) is not None:
            return code
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = np.nan
        if self.states:
            [position] = locate(ranges_of(self.states), np.array([number]))
            return self.code(value) if np.isnan(position) else int(position)
        if not np.isfinite(number):
            raise InvalidQuery(f"Variable {self.name!r} takes a finite number, not {value!r}.")
        return number

    def decode(self, value: float) -> Hashable:
        """The inverse of `encode`.

        Args:
            value: The position of a state, or a number.

        Returns:
            The state, or the number as an int for a count and as a float otherwise.

        Examples:
            >>> Variable("rain", ("no", "yes")).decode(1.0)
            'yes'
        """
        if self.states:
            return self.states[int(value)]
        return int(value) if self.kind == "count" else float(value)


def discrete(name: str, states: Iterable[Hashable]) -> Variable:
    """A discrete variable from the user's labels, checked."""
    if isinstance(states, str | set | frozenset) or not isinstance(states, Iterable):
        raise InvalidModel(f"The states of {name!r} must be a list of labels, such as ['no', 'yes'], not {states!r}.")
    labels: tuple[Any, ...] = tuple(state.item() if isinstance(state, np.generic) else state for state in states)
    if not labels:
        raise InvalidModel(f"Variable {name!r} has no states; it needs at least one.")
    try:
        distinct = len(set(labels))
    except TypeError:
        raise InvalidModel(f"The states of {name!r} must be hashable, such as strings or integers.") from None
    if distinct < len(labels):
        raise InvalidModel(f"Variable {name!r} has the state {Counter(labels).most_common(1)[0][0]!r} twice.")
    if any((label == label) is not True for label in labels):
        raise InvalidModel(f"Variable {name!r} has the state NaN, which marks a missing value. Use a string.")
    return Variable(name, labels)


def _renamed(name: str, variable: Variable) -> Variable:
    if variable.kind == "discrete":
        return discrete(name, variable.states)
    if variable.kind not in get_args(VariableKind) or len(variable.states):
        raise InvalidModel(
            f"Variable {name!r} must be discrete, or else of kind 'continuous' or 'count' with no states."
        )
    return Variable(name, kind=variable.kind)


class Domain(Mapping[str, Variable]):
    """A model's variables in order, by name. Kernels know a variable by its position here.

    Attributes:
        ordered: The variables by position.
        names: Their names by position.
        cards: The number of states of each; 0 for a continuous variable or a count.
    """

    ordered: tuple[Variable, ...]
    names: tuple[str, ...]
    cards: Ints
    _positions: dict[str, int]

    def __init__(self, variables: Iterable[Variable]) -> None:
        ordered = tuple(variables)
        names = tuple(variable.name for variable in ordered)
        cards = np.array([len(variable.states) for variable in ordered], dtype=np.int64)
        positions = {name: i for i, name in enumerate(names)}
        if len(positions) < len(names):
            raise InvalidModel(f"Two variables are named {Counter(names).most_common(1)[0][0]!r}.")
        vars(self).update(ordered=ordered, names=names, cards=read_only(cards), _positions=positions)

    __setattr__ = __delattr__ = refuse_change

    def __reduce__(self) -> tuple[Any, ...]:
        return Domain, (self.ordered,)

    @classmethod
    def of(cls, states: Mapping[str, Any]) -> Domain:
        """The domain that a user declares: each name maps to its labels, or to a `Variable` of another model."""
        if isinstance(states, Domain):
            return states
        if not isinstance(states, Mapping):
            raise InvalidModel("States must map each name to its labels, such as {'rain': ['no', 'yes']}.")
        variables = []
        for name, labels in states.items():
            if not isinstance(name, str):
                raise InvalidModel(f"Variable names are strings, but one is {name!r}.")
            variables.append((_renamed if isinstance(labels, Variable) else discrete)(str(name), labels))
        return cls(variables)

    @cached_property
    def state_start(self) -> Ints:
        """Where each variable's states begin in a flat array with one entry per state."""
        return read_only(offsets(self.cards))

    @cached_property
    def layouts(self) -> dict[str, tuple[tuple[Variable], slice | None, int]]:
        """The `layout` of every variable, by name."""
        start = self.state_start.tolist()
        return {v.name: ((v,), slice(*start[i : i + 2]) if v.states else None, i) for i, v in enumerate(self.ordered)}

    def layout(self, name: str) -> tuple[tuple[Variable], slice | None, int]:
        """A variable as the axes of a table, the slice of a flat array that holds its states, and its position."""
        return self.layouts.get(name) or self.layouts[self[name].name]

    def position(self, name: str) -> int:
        """The position of a variable. An unknown name is an error that suggests the nearest."""
        try:
            return self._positions[name]
        except (KeyError, TypeError):
            hint = nearest(name, self.names) or f" Its variables are {listing(self.names)}."
            raise UnknownName(f"The model has no variable {name!r}.{hint}") from None

    def positions(self, names: Names) -> list[int]:
        """The positions of one name or several, none of them repeated."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            return [self.position(names)]
        positions = [self.position(name) for name in names]
        if len(set(positions)) < len(positions):
            raise InvalidQuery(f"Variable {self.names[Counter(positions).most_common(1)[0][0]]!r} is named twice.")
        return positions

    def asked(self, names: Names) -> list[int]:
        """Like `positions`, for what a question is about. Evidence in that place would lose its states."""
        if isinstance(names, dict):
            raise InvalidQuery(f"This takes names without states, such as {list(names)[:3]}. Evidence goes in `given`.")
        return self.positions(names)

    def declared(self, names: Names, where: str) -> list[int]:
        """Like `positions`, for names in the definition of a model. `where` says which part mentions them."""
        try:
            return self.positions(names)
        except InvalidQuery as error:
            raise InvalidModel(f"In {where}: {error}") from None

    def take(self, positions: Sequence[int] | Ints) -> Domain:
        """The domain of some of the variables."""
        return Domain(self.ordered[i] for i in positions)

    def fresh_names(self, prefix: str, count: int) -> list[str]:
        """`count` numbered names that no variable has yet."""
        while True:
            names = [f"{prefix}{i}" for i in range(count)]
            if self._positions.keys().isdisjoint(names):
                return names
            prefix += "_"

    def __getitem__(self, name: str) -> Variable:
        return self.ordered[self.position(name)]

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._positions

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        shown = [f"{v.name!r}: " + (f"[{listing(v.states)}]" if v.states else v.kind) for v in self.ordered[:50]]
        return "{" + ", ".join(shown) + (", …}" if len(self) > len(shown) else "}")
