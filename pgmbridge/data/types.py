"""The variables that a table of data shows: which columns are discrete, continuous or counts, and their states."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmbridge.core.data import MISSING_TEXT, Data, column_names, refuse_path
from pgmbridge.core.errors import InvalidQuery, check_choice, listing, nearest
from pgmbridge.core.variables import Domain, Variable, discrete
from pgmbridge.data.cells import missing_texts

TYPES = ("discrete", "continuous", "count", "ignore")
Types = Mapping[Any, Any] | str | None
"""For some columns, one of `TYPES` or a list of states. A single type applies to every column."""

_FEW_NUMBERS = 12  # a column with at most this many different numbers is discrete
_MANY_NUMBERS = 100  # the most for learners that take nothing but discrete variables, if the numbers are whole
_FEW_LABELS = 20  # a column with at most this many different values is never taken for an identifier
_RARE = 5  # rows; if one of a few numbers is this rare, other numbers have probably gone unseen
_AMOUNT = re.compile(r"[+-]?[$€£¥] ?[+-]?[\d.,]+|[+-]?[\d.,]+ ?(?:[%$€£]|°[CF]?|[kcm]?[gm]|lbs?)")
_DATE = re.compile(r"(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)(?:[ T]\d\d?:.*)?")


def as_table(data: Data, what: str = "data") -> pd.DataFrame:
    """A DataFrame whose columns have different names, all strings. An array's are "0", "1" and so on."""
    if hasattr(data, "tocsr"):
        raise InvalidQuery("Sparse data are for pgmbridge.learn.OnlineLearner. For this learner pass `data.toarray()`.")
    refuse_path(data)
    try:
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data, copy=False)
    except (TypeError, ValueError):
        raise InvalidQuery(f"The {what} must be a DataFrame, a two-dimensional array or a list of dicts.") from None
    if frame.empty:
        raise InvalidQuery(f"The {what} have no {'columns' if len(frame) else 'rows'} to learn from.")
    return frame.set_axis(column_names(frame), axis=1)


def domain_of(frames: list[pd.DataFrame], types: Types, prefer_discrete: bool) -> Domain:
    """The variables of tables with the same columns, such as the training and the validation data."""
    names = frames[0].columns.tolist()
    declared = _declared(names, types)
    binary = set.intersection(*map(_binary_columns, frames)) - declared.keys()
    columns = {
        name: _Column(name, [frame[name] for frame in frames if name in frame])
        for name in names
        if name not in binary and isinstance(wanted := declared.get(name, ""), str) and wanted != "ignore"
    }
    texts = [column.labels if isinstance(column.labels, list) else () for column in columns.values()]
    gaps = dict(zip(columns, missing_texts(texts), strict=True))
    found = []
    for name in names:
        if name in binary:
            found.append(Variable(name, (0, 1)))
        elif name in columns:
            found.append(columns[name].variable(declared.get(name), gaps[name], prefer_discrete))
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

    The `labels` include the texts that may stand for a gap, but those are not counted as values.
    """

    def __init__(self, name: str, parts: Sequence[pd.Series]) -> None:
        self.name = name
        self.categorical = isinstance(parts[0].dtype, pd.CategoricalDtype)
        self.labels: Any
        if parts[0].dtype.kind in "mMc":
            raise self._refusal(f"has the type {parts[0].dtype}. Turn it into labels or real numbers")
        if all(part.dtype.kind in "iuf" for part in parts):
            values = np.concatenate([(part.dropna() if part.hasnans else part).to_numpy() for part in parts])
            self.labels, self.counts = np.unique(values, return_counts=True)
            self._values = self.labels
            self.numbers = self.labels.astype(np.float64)
        else:
            tally = self._tally(parts)
            self.labels = list(tally)
            self._values = np.fromiter((k for k, count in tally.items() if count and k not in MISSING_TEXT), object)
            self.counts = np.array([tally[value] for value in self._values], np.int64)
            self.numbers = np.array([_number(value) for value in self._values], np.float64)
        self.numeric = len(self.numbers) > 0 and not np.isnan(self.numbers).any()
        if self.numeric and not self.categorical and np.isinf(self.numbers).any():
            raise self._refusal("holds an infinite number. Replace that")

    def variable(self, wanted: str | None, gaps: frozenset[str], prefer_discrete: bool) -> Variable:
        kind = wanted or self._kind(prefer_discrete)
        if kind != "discrete" and len(self.counts):
            return Variable(self.name, (), "count" if kind == "count" else "continuous")
        labels = self.labels if isinstance(self.labels, list) else self.labels.tolist()
        states = [label for label in labels if label not in gaps]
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
        for label in [label for label in tally if not isinstance(label, str)]:
            text = str(int(label) if isinstance(label, float) and label.is_integer() else label)
            if text in tally:  # 0 and "0" are one label, as when two tables were read apart and joined
                tally[text] += tally.pop(label)
        return tally

    def _kind(self, prefer_discrete: bool) -> str:
        distinct = len(self.counts)
        rows = self.counts.sum()
        numbers = self.numbers
        if not self.numeric and distinct > max(_FEW_LABELS, min(_MANY_NUMBERS, rows / 4)):
            words = self._values[np.isnan(numbers)]
            if 10 * len(words) < distinct and (2 * self.counts[np.isnan(numbers)].sum() < rows):
                raise self._refusal(f"holds numbers, but also {listing(words, 3)}. Correct that, call it 'discrete'")
        # `load_data` sorts the categories of every text column, so only another order shows that they were declared.
        is_declared = self.categorical and self.labels != sorted(self.labels, key=str)
        if not (self.numeric or is_declared) and distinct > _FEW_LABELS:
            for pattern, what in ((_AMOUNT, "numbers with a unit"), (_DATE, "dates")):
                if all(pattern.fullmatch(str(value)) for value in self._values):
                    raise self._refusal(
                        f"holds {what}, such as {self._values[0]!r}. Turn them into plain numbers, call it 'discrete'"
                    )
        if self.categorical or not self.numeric:
            if distinct > max(_FEW_LABELS, rows * (0.9 if self.categorical else 0.5)):
                raise self._identifier()
            return "discrete"
        whole = bool((np.floor(numbers) == numbers).all())
        span = np.ptp(numbers)
        if whole and distinct == rows > _FEW_LABELS and span < 1.25 * rows:
            raise self._identifier()
        most = _FEW_NUMBERS
        if whole and prefer_discrete:  # with more states than this, no arc would be worth its parameters
            most = min(max(most, math.isqrt(rows)), _MANY_NUMBERS)
        few = (whole and span < _FEW_NUMBERS) or distinct <= min(most, rows / (3 if whole else 10))
        if few and (prefer_discrete or distinct < 3 or not self._may_hide_numbers()):
            return "discrete"
        return "count" if whole and np.abs(numbers).max() < 1e13 else "continuous"

    def _may_hide_numbers(self) -> bool:
        """Whether one of the numbers is rare, or the counts fall so fast that the next number up would be."""
        counts = self.counts[np.argsort(self.numbers)]
        few_rows = counts.max() / 10
        rare = max(_RARE, counts.sum() / 100 if len(counts) > 4 else 0)
        next_count = counts[-1] ** 2 / counts[-2]
        return bool(counts.min() <= min(rare, few_rows) or (counts[-1] <= few_rows and next_count <= _RARE))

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
