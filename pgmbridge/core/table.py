"""Labelled tables over discrete variables, and the algebra of factors (Koller and Friedman 2009, chapters 4 and 9)."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.display import MOST_ROWS, Grid
from pgmbridge.core.errors import (
    ImpossibleEvidence,
    InvalidQuery,
    NotRepresentable,
    check_count,
    listing,
    nearest,
    takes_given,
)
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.frozen import FrozenDict
from pgmbridge.core.labelled import by_labels
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import as_weights

if TYPE_CHECKING:
    import pandas as pd

_MOST_COLUMNS = 16  # a conditional table with more states than this is shown with a row per entry


class Table:
    """A number for each combination of the states of some variables: a posterior, a conditional table or a factor.

    Index it by labels: `table["yes"]`, `table["yes", "no"]` or `table[{"wet": "no", "rain": "yes"}]`. The operators
    `*`, `/` and `+` match axes by name and states by label, take plain numbers too, and take 0 / 0 to be 0. Every
    operation gives a new table. A table shows its labels in a terminal and in a notebook.

    Args:
        states: Each variable's labels, in the order of the axes.
        values: Numbers that are not negative, in any of the forms that a model's constructor takes.
        name: What the table is shown as, such as "φ(A, B)".

    Raises:
        InvalidModel: If the numbers do not fit the states.

    Attributes:
        axes: The `Variable` along each axis.
        values: The numbers, with one axis per variable.
        name: What the table is shown as.
        diagnostics: How far to trust an approximate answer; None for any other table.

    Examples:
        >>> rain = Table({"rain": ["no", "yes"]}, [0.8, 0.2])
        >>> wet = Table({"rain": ["no", "yes"], "wet": ["no", "yes"]}, [[0.9, 0.1], [0.2, 0.8]])
        >>> (rain * wet).reduce({"wet": "yes"}).normalize()
        rain  probability
        no    0.333333
        yes   0.666667
    """

    __slots__ = ("_is_conditional", "axes", "diagnostics", "name", "values")
    __array_priority__ = 1.0  # so that a NumPy number times a table comes here

    def __init__(self, states: Mapping[str, Any], values: Any, name: str = "value") -> None:
        self.axes: Sequence[Variable] = Domain.of(states).ordered
        self.values: Floats = as_weights(by_labels(values, self.axes, "A table"), "The entries of a table")
        self.name = str(name)
        self.diagnostics: Any = None
        self._is_conditional = False

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of the axes."""
        return tuple(axis.name for axis in self.axes)

    @property
    def states(self) -> dict[str, tuple[Any, ...]]:
        """The labels along each axis."""
        return FrozenDict({axis.name: axis.states for axis in self.axes})

    @property
    def total(self) -> float:
        """The sum of all entries."""
        return float(self.values.sum())

    # The algebra

    def __mul__(self, other: Table | float) -> Table:
        return self._combined(other, np.multiply)

    def __truediv__(self, other: Table | float) -> Table:
        return self._combined(other, _divide)

    def __add__(self, other: Table | float) -> Table:
        return self._combined(other, np.add)

    def __radd__(self, other: float) -> Table:
        return other + self.values if isinstance(other, np.ndarray) else self + other

    def __rmul__(self, other: float) -> Table:
        return other * self.values if isinstance(other, np.ndarray) else self * other

    def __rtruediv__(self, other: float) -> Table:
        return other / self.values if isinstance(other, np.ndarray) else Table({}, other) / self

    def sum_out(self, names: Names) -> Table:
        """Marginalise: add up the entries that differ only in these variables.

        Args:
            names: One variable of the table, or several.

        Returns:
            A table over the other variables.

        Raises:
            InvalidQuery: If the table lacks one of them.

        Examples:
            >>> Table({"a": [0, 1], "b": [0, 1]}, [[30, 5], [1, 10]]).sum_out("b").to_dict()
            {0: 35.0, 1: 11.0}
        """
        return self._eliminated(names, np.sum)

    def max_out(self, names: Names) -> Table:
        """Keep the largest of the entries that differ only in these variables.

        Args:
            names: One variable of the table, or several.

        Returns:
            A table over the other variables.

        Raises:
            InvalidQuery: If the table lacks one of them.

        Examples:
            >>> Table({"a": [0, 1], "b": [0, 1]}, [[30, 5], [1, 10]]).max_out("b").to_dict()
            {0: 30.0, 1: 10.0}
        """
        return self._eliminated(names, np.max)

    @takes_given
    def reduce(self, given: Given) -> Table:
        """Keep the entries that agree with the evidence.

        Args:
            given: Evidence, as for `Model.query`. It may also be about variables that this table lacks, so that the
                same evidence reduces every factor of a model.

        Returns:
            A table without the observed variables. One that is known to lie in a set stays, with zeros elsewhere.

        Raises:
            InvalidQuery: If a state is unknown, or if the evidence is soft: that is a factor to multiply in once.

        Examples:
            >>> Table({"a": [0, 1], "b": [0, 1]}, [[30, 5], [1, 10]]).reduce({"b": 1, "c": 0}).to_dict()
            {0: 5.0, 1: 10.0}
        """
        domain = Domain(self.axes)
        if given is not None and hasattr(given, "items"):
            given = {name: value for name, value in given.items() if name in domain}
        evidence = Evidence.of(domain, given)
        if soft := [domain.names[k] for k, weights in evidence.soft.items() if not np.isin(weights, (0, 1)).all()]:
            raise InvalidQuery(
                f"Soft evidence on {listing(soft)} would count once for each table that it reduces. "
                "Multiply the product by a `Table` of its weights instead."
            )
        place = tuple(slice(None) if math.isnan(code) else int(code) for code in evidence.values)
        reduced = table_of(domain.take(np.flatnonzero(~evidence.observed)).ordered, np.array(self.values[place]))
        return math.prod((table_of([self.axes[k]], weights) for k, weights in evidence.soft.items()), start=reduced)

    def normalize(self, over: Names | None = None) -> Table:
        """Scale the entries so that they sum to 1.

        Args:
            over: Make a conditional table of these variables given the rest. A row of zeros stays as it is.

        Returns:
            The distribution.

        Raises:
            ImpossibleEvidence: If every entry is zero.
            InvalidQuery: If the table lacks a variable in `over`.

        Examples:
            >>> Table({"a": [0, 1], "b": [0, 1]}, [[3, 1], [1, 4]]).normalize("b")
            P(b | a)
            a  b=0   b=1
            0  0.75  0.25
            1  0.2   0.8
        """
        if not self.values.any():
            raise ImpossibleEvidence("Every entry of this table is zero, so it cannot be normalised.")
        own = list(self.variables) if over is None else [self.variables[k] for k in self._positions(over)]
        rest = [name for name in self.variables if name not in own]
        result = (self / self.sum_out(own)).transpose([*rest, *own])
        if rest and len(own) == 1:
            return conditional_table(result.axes, result.values)
        return result.named(f"P({', '.join(own)} | {', '.join(rest)})" if rest else "probability")

    def argmax(self) -> dict[str, Hashable]:
        """Where the largest entry is.

        Returns:
            The state of each variable there. Of equal entries, the first is taken.

        Examples:
            >>> Table({"a": [0, 1], "b": ["x", "y"]}, [[3, 5], [1, 4]]).argmax()
            {'a': 0, 'b': 'y'}
        """
        codes = np.unravel_index(self.values.argmax(), self.values.shape)
        return {axis.name: axis.states[code] for axis, code in zip(self.axes, codes, strict=True)}

    def transpose(self, names: Names) -> Table:
        """The same table with its axes in another order.

        Args:
            names: All of its variables, in the new order.

        Returns:
            A table that has the same number for the same labels.

        Raises:
            InvalidQuery: If these are not the table's variables.

        Examples:
            >>> Table({"a": [0, 1], "b": [0, 1]}, [[30, 5], [1, 10]]).transpose(["b", "a"]).values.tolist()
            [[30.0, 1.0], [5.0, 10.0]]
        """
        if isinstance(names, set | frozenset):
            raise InvalidQuery("A set has no order. Give the names as a list.")
        order = self._positions(names)
        if len(order) < len(self.axes):
            raise InvalidQuery(f"Name all of {listing(self.variables)}, in the order that you want.")
        return table_of([self.axes[k] for k in order], self.values.transpose(order).copy(), self.name)

    def named(self, name: str) -> Table:
        """The same table under another name.

        Args:
            name: What it is shown as.

        Returns:
            A table with the same numbers.

        Examples:
            >>> Table({"a": [0, 1]}, [3, 1]).named("φ(a)")
            a  φ(a)
            0  3
            1  1
        """
        table = table_of(self.axes, self.values.copy(), str(name), self.diagnostics)
        table._is_conditional = self._is_conditional
        return table

    def _positions(self, names: Names) -> list[int]:
        wanted = [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
        for name in wanted:
            if name not in self.variables:
                hint = nearest(name, self.variables)
                raise InvalidQuery(f"This table is over {listing(self.variables) or 'nothing'}, not {name!r}.{hint}")
        return Domain(self.axes).asked(names if isinstance(names, dict) else wanted)

    def _eliminated(self, names: Names, operation: Callable[..., Floats]) -> Table:
        gone = self._positions(names)
        kept = [axis for k, axis in enumerate(self.axes) if k not in gone]
        return table_of(kept, _in_range(operation, self.values, tuple(gone)))

    def _combined(self, other: Table | float, operation: Callable[[Floats, Floats], Floats]) -> Table:
        if isinstance(other, Real):
            other = Table({}, other)
        if not isinstance(other, Table):
            return NotImplemented
        axes = [*self.axes, *(axis for axis in other.axes if axis.name not in self.variables)]
        entries = math.prod(len(axis.states) for axis in axes)
        require_memory(10 * entries, f"A table of {format_count(entries)} entries", "Sum some variables out first.")
        return table_of(axes, _in_range(operation, self._spread(axes), other._spread(axes)))

    def _spread(self, axes: Sequence[Variable]) -> Floats:
        """The values along these axes, in the order of their states, with length 1 where the table lacks one."""
        own = {axis.name: axis for axis in self.axes}
        values = self.values.transpose([self.variables.index(axis.name) for axis in axes if axis.name in own])
        values = values.reshape([len(own[axis.name].states) if axis.name in own else 1 for axis in axes])
        for k, axis in enumerate(axes):
            if (mine := own.get(axis.name, axis)).states != axis.states:
                if set(mine.states) != set(axis.states):
                    raise InvalidQuery(
                        f"The tables disagree on the states of {axis.name!r}: {listing(axis.states)} in one, "
                        f"and {listing(mine.states)} in the other."
                    )
                values = values.take([mine.code(state) for state in axis.states], axis=k)
        return values

    # Reading it

    def __getitem__(self, labels: Any) -> float:
        if isinstance(labels, Mapping) and all(name in labels for name in self.variables):
            labels = tuple(labels[name] for name in self.variables)
        elif len(self.axes) == 1 and (not isinstance(labels, tuple) or self.axes[0].find(labels) is not None):
            labels = (labels,)
        if not isinstance(labels, tuple) or len(labels) != len(self.axes):
            raise InvalidQuery(f"Give one state for each of {', '.join(self.variables)}, not {labels!r}.")
        return float(self.values[tuple(axis.code(label) for axis, label in zip(self.axes, labels, strict=True))])

    def __iter__(self) -> Iterator[Any]:
        return iter(self.axes[0].states) if len(self.axes) == 1 else product(*(axis.states for axis in self.axes))

    def __len__(self) -> int:
        return self.values.size

    def __float__(self) -> float:
        if self.axes:
            raise TypeError(f"A table over {listing(self.variables)} is not one number. Index it by states.")
        return self.total

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype=dtype, copy=copy)

    def keys(self) -> Iterator[Any]:
        """The labels of the entries, as for a dict.

        Returns:
            Each state, or each tuple of states.

        Examples:
            >>> list(Table({"rain": ["no", "yes"]}, [0.8, 0.2]).keys())
            ['no', 'yes']
        """
        return iter(self)

    def items(self) -> Iterator[tuple[Any, float]]:
        """The entries, as for a dict.

        Returns:
            Each state, or each tuple of states, with its number.

        Examples:
            >>> list(Table({"rain": ["no", "yes"]}, [0.8, 0.2]).items())
            [('no', 0.8), ('yes', 0.2)]
        """
        return zip(self, map(float, self.values.flat), strict=True)

    def to_dict(self) -> dict[Any, float]:
        """The table as a dict.

        Returns:
            The number for each state, or for each tuple of states.

        Examples:
            >>> Table({"rain": ["no", "yes"]}, [0.8, 0.2]).to_dict()
            {'no': 0.8, 'yes': 0.2}
        """
        return dict(self.items())

    def to_pandas(self) -> pd.Series:
        """The table as a Series. Its `unstack()` has a row per combination of all but the last variable.

        Returns:
            A Series with one index level per variable.

        Examples:
            >>> float(Table({"rain": ["no", "yes"]}, [0.8, 0.2]).to_pandas()["yes"])
            0.2
        """
        import pandas as pd

        levels = [label_index(axis.states, axis.name) for axis in self.axes]
        index = pd.MultiIndex.from_product(levels) if len(levels) > 1 else next(iter(levels), None)
        return pd.Series(self.values.flatten(), index=index, name=self.name)

    def to_text(self, most: int | None = None) -> str:
        """The table in aligned columns.

        Args:
            most: Show only this many rows.

        Returns:
            A line of headings, and a line for each row.

        Examples:
            >>> print(Table({"rain": ["no", "yes"]}, [0.8, 0.2]).to_text(most=1))
            rain  value
            no    0.8
            … and 1 more rows
        """
        return grid_of(self, most).to_text()

    def to_latex(self, most: int | None = None) -> str:
        r"""The table as a LaTeX `tabular`, which needs no package.

        Args:
            most: Show only this many rows.

        Returns:
            Its source, with the special characters of labels escaped.

        Examples:
            >>> print(Table({"rain": ["no", "yes"]}, [0.8, 0.2]).to_latex())
            \begin{tabular}{l|r}
            rain & value \\
            \hline
            no & 0.8 \\
            yes & 0.2 \\
            \end{tabular}
        """
        return grid_of(self, most).to_latex()

    def __repr__(self) -> str:
        return self.to_text(MOST_ROWS)

    def _repr_html_(self) -> str:
        return grid_of(self, MOST_ROWS).to_html()


def table_of(axes: Sequence[Variable], values: Floats, name: str = "value", diagnostics: Any = None) -> Table:
    """A table around numbers that are known to fit these axes. They are neither checked nor copied."""
    table = Table.__new__(Table)
    table.axes = axes
    table.values = values
    table.name = name
    table.diagnostics = diagnostics
    table._is_conditional = False
    return table


def conditional_table(axes: Sequence[Variable], values: Floats) -> Table:
    """Like `table_of`, for the distribution of the last variable given the others, shown as textbooks print it."""
    *parents, own = (axis.name for axis in axes)
    table = table_of(axes, values, f"P({own} | {', '.join(parents)})" if parents else f"P({own})")
    table._is_conditional = bool(parents)
    return table


def grid_of(table: Table, most: int | None = None) -> Grid:
    """The first rows as they are shown: one per entry, or in a conditional table one per combination of parents."""
    check_count("most", most or 0, least=0)
    wide = table._is_conditional and len(table.axes[-1].states) <= _MOST_COLUMNS
    down = table.axes[:-1] if wide else table.axes
    columns = [f"{table.axes[-1].name}={state}" for state in table.axes[-1].states] if wide else [table.name]
    numbers = table.values.reshape(-1, len(columns))
    labelled = zip(product(*(axis.states for axis in down)), numbers, strict=True)
    rows = [(*labels, *row.tolist()) for labels, row in islice(labelled, most)]
    header = [*(axis.name for axis in down), *columns]
    return Grid(header, rows, len(numbers), len(columns), table.name if wide else "", max(float(numbers.max()), 1.0))


def label_index(labels: Sequence[Any], name: str | None = None) -> pd.Index:
    """Labels of mixed types stay as they are, where pandas would turn None into NaN and 1 into 1.0."""
    import pandas as pd

    return pd.Index(labels, dtype=object if len(set(map(type, labels))) > 1 else None, name=name, tupleize_cols=False)


def _divide(above: Floats, below: Floats) -> Floats:
    if np.any((below == 0) & (above != 0)):
        raise InvalidQuery("An entry that is not zero would be divided by zero.")
    return above / np.where(below == 0, 1.0, below)


def _in_range(operation: Callable[..., Floats], *operands: Any) -> Floats:
    """The result of an operation, none of whose entries has been lost to overflow or underflow."""
    try:
        with np.errstate(over="raise", under="raise"):
            return np.asarray(operation(*operands))
    except FloatingPointError:
        raise NotRepresentable(
            "An entry of the result lies beyond the range of a float. A model's own `query` has no such limit."
        ) from None
