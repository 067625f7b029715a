"""Rows of data, between DataFrames and the matrix that kernels use.

That matrix, `cells`, has one row per *variable* and one column per case. A cell holds the position of a state or the
number itself, and NaN where the value is missing.
"""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.errors import InvalidQuery, UnknownName, listing, nearest
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.ranges import locate, ranges_of
from pgmbridge.core.variables import Domain, Variable

if TYPE_CHECKING:  # each function imports pandas itself, so that loading and querying a model do without it
    import pandas as pd

BLANKS = frozenset({"", "?", "NaN", "nan"})
"""The texts that mean "missing" in any table, unless the variable has such a state."""

DASHES = frozenset({"-", "--", "–", "—", "."})
MISSING_TEXT = BLANKS | DASHES | {"NA", "N/A", "na", "n/a", "#N/A", "NULL", "null", "None"}
"""Every text that may mean "missing". `is_missing` decides with a model, and `data.cells.missing_texts` without."""

_PLAIN = frozenset(map(np.dtype, "bBhHiIlLqQfd"))  # the types of number that kernels read

Data = Any
"""A DataFrame, a two-dimensional array of labels, or a list of rows or of dicts."""


def is_one_case(data: object) -> bool:
    """Whether this is a dict or a Series, which maps names to values."""
    return hasattr(data, "items") and not hasattr(data, "columns")


def refuse_path(data: object) -> None:
    """Refuse the name of a file in place of its rows."""
    if isinstance(data, str | os.PathLike):
        raise InvalidQuery(f"This takes rows of data, and not {data!r}. Read a file with pgmbridge.load_data.")


def as_frame(domain: Domain, data: Data, latent: Sequence[str] = ()) -> pd.DataFrame:
    """The user's data as a DataFrame. An array has a column for each variable, or for each that is not latent."""
    import pandas as pd

    if isinstance(data, pd.DataFrame):
        return data
    refuse_path(data)
    cases = [data] if is_one_case(data) else data
    if isinstance(cases, Sequence) and all(map(is_one_case, cases)):
        return pd.DataFrame([dict(case.items()) for case in cases], dtype=object)
    if isinstance(data, np.ndarray):
        array = data if _is_plain(data) else _made_plain(data)
    elif (array := np.array(data, dtype=object)).ndim > 2:  # the labels are tuples
        cells = (cell for row in data for cell in row)
        array = np.fromiter(cells, object, len(array) * array.shape[1]).reshape(array.shape[:2])
    names = [domain.names[i] for i in _array_columns(domain, array, latent)]
    return pd.DataFrame(array, columns=names, dtype=array.dtype, copy=False)


def column_names(frame: pd.DataFrame) -> list[str]:
    """The names of the columns, which must differ. A column named 3 is the variable "3"."""
    names = [str(name) for name in frame.columns.tolist()]
    if len(set(names)) < len(names):
        raise InvalidQuery(f"The data have two columns named {Counter(names).most_common(1)[0][0]!r}.")
    return names


def column_positions(domain: Domain, frame: pd.DataFrame) -> list[int]:
    """The variable that each column holds."""
    try:
        return [domain.position(name) for name in column_names(frame)]
    except UnknownName as error:
        raise UnknownName(f"A column of the data is not a variable: rename or drop it. {error}") from None


def encode(domain: Domain, data: Data, latent: Sequence[str] = (), lenient: bool = False) -> Floats:
    """The cells of the user's data. Columns match by name, and a variable with no column is missing throughout.

    If `lenient`, a label that is not a state is missing too.
    """
    if _is_plain(data):
        positions = _array_columns(domain, data, latent)
        if (cells := _encode_numbers(domain, positions, data)) is not None:
            return cells
    frame = as_frame(domain, data, latent)
    positions = column_positions(domain, frame)
    plain = all(isinstance(dtype, np.dtype) and dtype in _PLAIN for dtype in set(frame.dtypes.tolist()))
    if plain and positions and (cells := _encode_numbers(domain, positions, frame)) is not None:
        return cells
    cells = _blank(domain, positions, len(frame))
    for position, (_, column) in zip(positions, frame.items(), strict=True):
        cells[position] = _encode_column(domain.ordered[position], column, lenient)
    return cells


def decode(domain: Domain, cells: NDArray[Any], index: pd.Index | None = None) -> pd.DataFrame:
    """A DataFrame of labels from complete cells of any numeric type, which it may keep.

    Numbers and Booleans make plain columns. Other labels make categorical ones, with the states in order.
    """
    import pandas as pd

    if cells.dtype.kind == "i" and all(_counts_from_zero(variable) for variable in domain.ordered):
        return pd.DataFrame(cells.T.astype(np.int64, copy=False), index, list(domain.names), copy=False)
    if all(variable.kind == "continuous" for variable in domain.ordered):
        return pd.DataFrame(cells.T.astype(np.float64, copy=False), index, list(domain.names), copy=False)
    columns = {variable.name: decode_column(variable, row) for variable, row in zip(domain.ordered, cells, strict=True)}
    return _frame(columns, index, copy=False)


def decode_column(variable: Variable, values: NDArray[Any]) -> Any:
    """One variable's complete cells as a column of labels."""
    import pandas as pd

    if not variable.states:
        return np.rint(values).astype(np.int64) if variable.kind == "count" else values.astype(np.float64)
    codes = values if values.dtype.kind == "i" else values.astype(np.int64)
    labels = _labels(variable.states, tuple(map(type, variable.states)))
    if isinstance(labels, np.ndarray):
        return labels[codes]
    return pd.Categorical.from_codes(codes, dtype=labels, validate=False)


def with_cells(domain: Domain, frame: pd.DataFrame, cells: Floats, changed: Bools) -> pd.DataFrame:
    """A copy of the frame in which each column with a changed cell is written afresh from `cells`."""
    columns: dict[int, Any] = {}
    for i, v in enumerate(column_positions(domain, frame)):
        if not changed[v].any():
            columns[i] = frame.iloc[:, i].array
        else:  # a count may now hold a mean
            columns[i] = decode_column(domain.ordered[v], cells[v]) if domain.cards[v] else cells[v]
    return _frame(columns, frame.index, copy=True).set_axis(frame.columns, axis=1)


def code_type(cards: Ints) -> type[np.number[Any]]:
    """The smallest type that holds a complete cell of any of these variables."""
    if not cards.all():
        return np.float64
    return np.int8 if cards.max(initial=0) < 127 else np.int32


def _frame(columns: dict[Any, Any], index: pd.Index | None, copy: bool) -> pd.DataFrame:
    """Columns of objects stay so: left to guess, pandas would turn the label None among strings into NaN."""
    import pandas as pd

    for key, column in columns.items():
        if column.dtype.type is np.object_:
            columns[key] = pd.Series(np.asarray(column), index, object)
    return pd.DataFrame(columns, index, copy=copy)


def _is_plain(data: object) -> bool:
    return type(data) is np.ndarray and data.dtype in _PLAIN


def _made_plain(array: NDArray[Any]) -> NDArray[Any]:
    """Any other array as Booleans, floats or objects. A masked cell is missing."""
    if array.dtype == bool and not np.ma.is_masked(array):
        return np.asarray(array)
    return np.asarray(np.ma.filled(array.astype(np.float64 if array.dtype.kind in "iuf" else object), np.nan))


@functools.lru_cache(maxsize=4096)
def _labels(states: tuple[Hashable, ...], types: tuple[type, ...]) -> NDArray[Any] | pd.CategoricalDtype:
    """What turns codes into a column. `types` keeps (0, 1) and (False, True) apart in the cache."""
    import pandas as pd

    if set(types) in ({int}, {float}, {bool}) and type((numbers := np.array(states)).item(0)) is types[0]:
        return numbers
    if set(types) == {str}:
        return pd.CategoricalDtype(list(states))
    return np.fromiter(states, dtype=object, count=len(states))


def _counts_from_zero(variable: Variable) -> bool:
    return all(type(state) is int and state == i for i, state in enumerate(variable.states))


def _array_columns(domain: Domain, array: NDArray[Any], latent: Sequence[str]) -> list[int]:
    hidden = set(latent)
    visible = [i for i, name in enumerate(domain.names) if name not in hidden]
    if array.ndim != 2 or array.shape[1] not in (len(visible), len(domain)):
        raise InvalidQuery(
            f"Data must be a DataFrame, or an array with one row per case and {len(visible)} columns in the order of "
            f"the variables. This has shape {array.shape}."
        )
    return visible if array.shape[1] == len(visible) else list(range(len(domain)))


def _blank(domain: Domain, present: Sequence[int], rows: int) -> Floats:
    require_memory(8 * len(domain) * rows, f"Holding {rows:,} rows of {len(domain):,} variables", "Pass fewer rows.")
    shape = (len(domain), rows)
    return np.empty(shape) if len(present) == len(domain) else np.full(shape, np.nan)


@functools.lru_cache(maxsize=4096)
def _written_as_positions(states: tuple[Hashable, ...]) -> bool:
    return all(str(state) == str(i) or state == i for i, state in enumerate(states))


def _encode_numbers(domain: Domain, positions: list[int], data: Any) -> Floats | None:
    """The cells, if each number is its own code: one compiled pass. Anything else is left to the general route."""
    if not all(_written_as_positions(domain.ordered[i].states) for i in positions):
        return None
    cells = _blank(domain, positions, len(data))
    return cells if _copy_codes(np.asarray(data), np.array(positions), domain.cards, cells) else None


@lean_kernel
def _copy_codes(numbers: NDArray[Any], positions: Ints, cards: Ints, cells: Floats) -> bool:
    wrong = 0
    for first in range(0, len(numbers), 512):  # in tiles, since the copy may be a transposition
        for column in range(len(positions)):
            card = cards[positions[column]]
            target = cells[positions[column], first : first + 512]
            source = numbers[first : first + 512, column]
            for row in range(len(target)):
                target[row] = source[row]
            if card:
                for row in range(len(target)):
                    value = target[row]
                    wrong += (value < 0) | (value >= card) | (np.floor(value) < value)
            else:
                for row in range(len(target)):
                    wrong += abs(target[row]) == np.inf
    return wrong == 0


def _encode_column(variable: Variable, column: pd.Series, lenient: bool) -> Floats:
    import pandas as pd

    array = column.array
    if column.dtype.kind in "iufb" and (not variable.states or ranges_of(variable.states)):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        cells = locate(ranges_of(variable.states), numbers) if variable.states else numbers
        if np.array_equal(np.isfinite(cells), ~np.isnan(numbers)):
            return cells
    try:
        codes, labels = (array.codes, array.categories) if isinstance(array, pd.Categorical) else pd.factorize(array)
    except (TypeError, ValueError) as error:
        raise InvalidQuery(f"Column {variable.name!r} must hold one plain value in each cell ({error}).") from None
    table = np.full(len(labels) + 1, np.nan)  # the last entry serves code -1, a missing cell
    for i, label in enumerate(labels.tolist()):
        value = _encode_cell(variable, label)
        if value is not None:
            table[i] = value
        elif not lenient and (codes == i).any():
            row = column.index[np.argmax(codes == i)]
            raise UnknownName(f"Row {row}, column {variable.name!r}: {not_a_value(variable, label)}")
    cells = table[codes]
    if None in variable.states and column.dtype == object:
        cells[[cell is None for cell in column]] = variable.code(None)
    return cells


def not_a_value(variable: Variable, cell: object) -> str:
    """The words for a cell that a variable cannot take."""
    valid = f"Its states are {listing(variable.states, 20)}" if variable.states else "It takes finite numbers"
    shown = cell.item() if isinstance(cell, np.generic) else cell
    return f"{shown!r} is not a value of this variable. {valid}.{nearest(cell, variable.states)}"


def is_missing(variable: Variable, cell: object) -> bool:
    """Whether a cell stands for a missing value of this variable."""
    import pandas as pd

    if variable.find(cell) is not None:
        return False
    if isinstance(cell, str):
        rival = "+" if cell in DASHES else cell.casefold()  # beside that state it is a sign, or a misspelling
        return cell in MISSING_TEXT and all(str(state).casefold() != rival for state in variable.states)
    return pd.isna(cell) is True


def _encode_cell(variable: Variable, cell: object) -> float | None:
    try:
        return variable.encode(cell)
    except InvalidQuery:
        return np.nan if is_missing(variable, cell) else None
