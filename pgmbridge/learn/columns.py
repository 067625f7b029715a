"""The variables that a table of data shows: which columns are discrete, continuous or counts, and their states."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Floats
from pgmbridge.core.data import MISSING_TEXT, Data, encode
from pgmbridge.core.errors import InvalidQuery, check_choice, listing, nearest
from pgmbridge.core.variables import Domain, Variable, discrete
from pgmbridge.io.columns import BLANKS
from pgmbridge.models.model import Model

TYPES = ("discrete", "continuous", "count", "ignore")
Types = Mapping[Any, Any] | str | None
"""For some columns, one of `TYPES` or a list of states. A single type applies to every column."""

_FEW_NUMBERS = 12  # a column with at most this many different numbers is discrete
_MANY_NUMBERS = 100  # the most for learners that take nothing but discrete variables, if the numbers are whole
_FEW_LABELS = 20  # a column with at most this many different values is never taken for an identifier
_LARGEST_MEAN_COUNT = 30  # beyond this a Poisson leaf is too narrow for most real columns
_AMOUNT = re.compile(r"[+-]?[$€£¥] ?[+-]?[\d.,]+|[+-]?[\d.,]+ ?(?:[%$€£]|°[CF]?|[kcm]?[gm]|lbs?)")
_DATE = re.compile(r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)(?:[ T]\d\d?:.*)?")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training cases and perhaps validation cases, as cells (see `core.data`) of the same variables."""

    domain: Domain
    cells: Floats
    valid: Floats | None = None


def dataset(data: Data, valid: Data = None, types: Types = None, prefer_discrete: bool = False) -> Dataset:
    """The user's data, encoded. A state counts even if only the validation data show it."""
    frames = [as_table(data)] if valid is None else [as_table(data), as_table(valid, "validation data")]
    if isinstance(valid, np.ndarray) and frames[0].shape[1] == frames[1].shape[1]:
        frames[1].columns = frames[0].columns
    domain = _domain(frames, types, prefer_discrete)
    if odd := set(frames[0].columns) ^ set(frames[-1].columns):
        odd &= set(domain.names) | set(frames[-1].columns) - set(frames[0].columns)
    if odd:
        raise InvalidQuery(f"Training and validation data need the same columns, but only one has {listing(odd)}.")
    kept = [frame if frame.shape[1] == len(domain) else frame[list(domain.names)] for frame in frames]
    return Dataset(domain, *(checked_counts(domain, encode(domain, frame)) for frame in kept))


def variables(data: Data, types: Types = None) -> Domain:
    """The variables that learners make of these columns.

    Words, Booleans and up to 12 different numbers are states. Other numbers are counts if they are whole, start near
    zero and average at most 30, and otherwise continuous. `types` overrides that.

    >>> variables(pd.DataFrame({"pet": ["cat", "None", "cat"], "weight": [4.2, None, 3.9]}))
    {'pet': ['None', 'cat'], 'weight': continuous}
    """
    return _domain([as_table(data)], types, prefer_discrete=False)


def model_cells(model: Model, data: Data) -> Floats:
    """The cells of data from which to learn the numbers of this model."""
    cells = checked_counts(model.variables, encode(model.variables, data, model.latent))
    if not cells.shape[1]:
        raise InvalidQuery("The data have no rows to learn from.")
    return cells


def as_table(data: Data, what: str = "data") -> pd.DataFrame:
    """A DataFrame whose columns have different names, all strings. An array's are "0", "1" and so on."""
    if hasattr(data, "tocsr"):
        raise InvalidQuery("Sparse data are for pgmbridge.learn.OnlineLearner. For this learner pass `data.toarray()`.")
    try:
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data, copy=False)
    except (TypeError, ValueError):
        hint = " Read a file with pgmbridge.load_data." * (isinstance(data, str) or hasattr(data, "__fspath__"))
        raise InvalidQuery(
            f"The {what} must be a DataFrame, a two-dimensional array or a list of dicts.{hint}"
        ) from None
    if frame.empty:
        raise InvalidQuery(f"The {what} have no {'columns' if len(frame) else 'rows'} to learn from.")
    names = [str(name) for name in frame.columns.tolist()]
    if len(set(names)) < len(names):
        raise InvalidQuery(f"The {what} have two columns named {Counter(names).most_common(1)[0][0]!r}.")
    return frame.set_axis(names, axis=1)


def checked_counts(domain: Domain, cells: Floats) -> Floats:
    """The same cells, once it is certain that those of counts are whole and not negative."""
    for position in np.flatnonzero(domain.cards == 0):
        variable, values = domain.ordered[position], cells[position]
        if variable.kind == "count" and (wrong := (values < 0) | (np.floor(values) < values)).any():
            raise InvalidQuery(f"Column {variable.name!r} is a count, but holds {values[wrong][0]:g}.")
    return cells


def _domain(frames: list[pd.DataFrame], types: Types, prefer_discrete: bool) -> Domain:
    names = frames[0].columns.tolist()
    declared = _declared(names, types)
    binary = set.intersection(*map(_binary_columns, frames)) - declared.keys()
    columns = {
        name: _Column(name, [frame[name] for frame in frames if name in frame])
        for name in names
        if name not in binary and isinstance(wanted := declared.get(name, ""), str) and wanted != "ignore"
    }
    # "NA" among numbers can only be a gap, which shows what it means in the table's other columns too.
    markers = BLANKS.union(*(column.markers - {"None"} for column in columns.values() if column.numeric))
    found = []
    for name in names:
        if name in binary:
            found.append(Variable(name, (0, 1)))
        elif name in columns:
            found.append(columns[name].variable(declared.get(name), markers, prefer_discrete))
        elif isinstance(wanted := declared[name], Variable):
            found.append(Variable(name, wanted.states, wanted.kind))
        elif not isinstance(wanted, str):
            found.append(discrete(name, wanted))
    if not found:
        raise InvalidQuery("Every column is ignored, so there is nothing to learn.")
    return Domain(found)


def _declared(names: list[str], types: Types) -> dict[str, Any]:
    if not isinstance(types, Mapping | str | None):
        raise InvalidQuery(f"`types` maps columns to their types, such as {{'year': 'discrete'}}, not {types!r}.")
    declared = dict.fromkeys(names, types) if isinstance(types, str) else {str(k): v for k, v in (types or {}).items()}
    known = set(names)
    for name, wanted in declared.items():
        if name not in known:
            raise InvalidQuery(f"The data have no column {name!r}.{nearest(name, names) or f' See {listing(names)}.'}")
        if isinstance(wanted, str):
            check_choice("column type", wanted, TYPES)
    return declared


def _binary_columns(frame: pd.DataFrame) -> set[str]:
    """The columns with nothing but 0 and 1, found at once because wide tables are mostly of this kind."""
    plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in frame.dtypes.tolist()])
    if not plain.any():
        return set()
    numbers = (frame if plain.all() else frame.loc[:, plain]).to_numpy()
    return set(frame.columns[plain][((numbers == 0) | (numbers == 1)).all(axis=0)].tolist())


class _Column:
    """The different values in a column, how often each occurs, and each as a number (NaN if it is none).

    `markers` are those that may stand for a gap. They are among the `labels`, but are not counted as values.
    """

    def __init__(self, name: str, parts: Sequence[pd.Series]) -> None:
        self.name, self.categorical = name, isinstance(parts[0].dtype, pd.CategoricalDtype)
        self.labels: Any
        if parts[0].dtype.kind in "mMc":
            raise self._refusal(f"has the type {parts[0].dtype}. Turn it into labels or real numbers")
        if all(part.dtype.kind in "iuf" for part in parts):
            values = np.concatenate([(part.dropna() if part.hasnans else part).to_numpy() for part in parts])
            self.labels, self.counts = np.unique(values, return_counts=True)
            self.markers, self._values, self.numbers = frozenset[str](), self.labels, self.labels.astype(np.float64)
        else:
            tally = self._tally(parts)
            self.labels, self.markers = list(tally), MISSING_TEXT.intersection(tally)
            self._values = np.fromiter((k for k, count in tally.items() if count and k not in self.markers), object)
            self.counts = np.array([tally[value] for value in self._values], np.int64)
            self.numbers = np.array([_number(value) for value in self._values], np.float64)
        self.numeric = len(self.numbers) > 0 and not np.isnan(self.numbers).any()
        if self.numeric and not self.categorical and np.isinf(self.numbers).any():
            raise self._refusal("holds an infinite number. Replace that")

    def variable(self, wanted: str | None, markers: frozenset[str], prefer_discrete: bool) -> Variable:
        kind = wanted or self._kind(prefer_discrete)
        if kind != "discrete" and len(self.counts):
            return Variable(self.name, (), "count" if kind == "count" else "continuous")
        labels = self.labels if isinstance(self.labels, list) else self.labels.tolist()
        states = [label for label in labels if label not in markers]
        if not states or kind != "discrete":
            raise self._refusal("has no values. Fill it in")
        return discrete(self.name, states if self.categorical else in_order(states))

    def _tally(self, parts: Sequence[pd.Series]) -> Counter[Any]:
        tally: Counter[Any] = Counter()
        for array in (part.array for part in parts):
            try:
                codes, labels = (array.codes, array.categories) if hasattr(array, "codes") else pd.factorize(array)
            except TypeError:
                raise self._refusal("holds lists or other values that cannot be labels. Turn them into text") from None
            counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(labels) + 1)[1:]
            tally.update(dict(zip(labels.tolist(), counts.tolist(), strict=True)))
        return tally

    def _kind(self, prefer_discrete: bool) -> str:
        distinct, rows, numbers = len(self.counts), self.counts.sum(), self.numbers
        if not self.numeric and distinct > max(_FEW_LABELS, min(_MANY_NUMBERS, rows / 4)):
            words = self._values[np.isnan(numbers)]
            if 10 * len(words) < distinct and (2 * self.counts[np.isnan(numbers)].sum() < rows):
                raise self._refusal(f"holds numbers, but also {listing(words, 3)}. Correct that, call it 'discrete'")
        if not self.numeric and distinct > _FEW_LABELS:
            for pattern, what in ((_AMOUNT, "numbers with a unit"), (_DATE, "dates")):
                if all(pattern.fullmatch(str(value)) for value in self._values):
                    raise self._refusal(
                        f"holds {what}, such as {self._values[0]!r}. Turn them into plain numbers, call it 'discrete'"
                    )
        if self.categorical or not self.numeric:
            if distinct > max(_FEW_LABELS, rows * (0.9 if self.categorical else 0.5)):
                raise self._identifier()
            return "discrete"
        whole, span = bool((np.floor(numbers) == numbers).all()), np.ptp(numbers)
        if whole and distinct == rows > _FEW_LABELS and span < 1.25 * rows:
            raise self._identifier()
        most = _FEW_NUMBERS
        if whole and prefer_discrete:  # with more states than this, no arc would be worth its parameters
            most = min(max(most, math.isqrt(rows)), _MANY_NUMBERS)
        if (whole and span < _FEW_NUMBERS) or distinct <= min(most, rows / (3 if whole else 10)):
            return "discrete"
        small = whole and 0 <= numbers.min() <= 3 and numbers @ self.counts <= _LARGEST_MEAN_COUNT * rows
        return "count" if small else "continuous"

    def _identifier(self) -> InvalidQuery:
        shown = f"{len(self.counts):,} different values in {self.counts.sum():,} rows"
        return self._refusal(f"looks like an identifier, with {shown}. Give it a type")

    def _refusal(self, fault: str) -> InvalidQuery:
        return InvalidQuery(
            f"Column {self.name!r} {fault}, or leave it out with types={{{self.name!r}: 'ignore'}} "
            f"(on the command line, --ignore {self.name!r})."
        )


def in_order(labels: Iterable[Any]) -> Sequence[Hashable]:
    """Labels as states: sorted, by value if all are numbers. A 0/1 or Boolean column gets both of its states."""
    states = [int(label) if isinstance(label, float) and label.is_integer() else label for label in labels]
    if all(isinstance(state, bool | np.bool_) for state in states):
        return (False, True)
    if set(states) <= {0, 1}:
        return (0, 1)
    return sorted(states, key=str if any(math.isnan(_number(state)) for state in states) else _number)


def _number(label: Any) -> float:
    try:
        return float(label)
    except (TypeError, ValueError):
        return math.nan
