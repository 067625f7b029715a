"""Measurements cut into ranges, for learners that take only discrete variables."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Floats
from pgmbridge.core.data import Data, encode
from pgmbridge.core.errors import InvalidQuery, check_count, listing
from pgmbridge.core.ranges import range_labels, ranges_of
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.data.types import Types, as_table
from pgmbridge.learn.columns import dataset
from pgmbridge.models.model import Model

_FEW_NUMBERS = 12  # whole numbers that span less than this are states as they are


def discretize(data: Data, bins: int | None = None, like: Data | Model = None, types: Types = None) -> pd.DataFrame:
    """Cut each continuous or count column into ranges that hold about equally many rows.

    Args:
        data: The table.
        bins: The number of ranges, by default 4. A range includes its upper end.
        like: To cut test rows as the training rows were, either the training rows or a model learned from them. Ranges
            that those already have are used as they are, whether from this function or from `pandas.cut`.
        types: Overrides the type of some columns, as in `variables`.

    Returns:
        A copy of the table in which those columns are categorical.

    Raises:
        InvalidQuery: If a value lies in none of the ranges of `like`, or its labels do not name their ends.

    Examples:
        >>> discretize(pd.DataFrame({"x": [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]}), 3)["x"].tolist()
        ['<=1.5', '<=1.5', '1.5..3.5', '1.5..3.5', '>3.5', '>3.5']
    """
    frame = as_table(data).copy()
    if isinstance(like, Model):
        if bins is not None or types is not None:
            raise InvalidQuery("A model given as `like` has its own ranges, so `bins` and `types` have no effect.")
        variables = list(like.variables.ordered)
    else:
        bins = 4 if bins is None else bins
        check_count("bins", bins, 2)
        found = dataset(frame if like is None else like, types=types)
        variables = [
            variable if variable.states else Variable(variable.name, range_labels(_cuts(values, bins)))
            for variable, values in zip(found.domain.ordered, found.cells, strict=True)
            if types or variable.kind != "count" or np.nanmax(values) - np.nanmin(values) >= _FEW_NUMBERS
        ]
    for variable in variables:
        if variable.name not in frame:
            continue
        column = frame[variable.name]
        if is_cut(variable):
            [codes] = encode(Domain([variable]), column.to_frame())
            codes = np.nan_to_num(codes, nan=-1).astype(np.int64)
            frame[variable.name] = pd.Categorical.from_codes(codes, list(variable.states), ordered=True)
        elif variable.states and column.dtype.kind in "iuf" and column.notna().any():
            _require_numbers(variable)
    return frame


def is_cut(variable: Variable) -> bool:
    """Whether a variable's states are ranges of numbers."""
    return bool(ranges_of(variable.states))


def _require_numbers(variable: Variable) -> None:
    """Refuse a variable whose labels, such as 'low' and 'high', do not say which numbers they stand for."""
    if pd.to_numeric(pd.Series(variable.states), errors="coerce").isna().all():
        raise InvalidQuery(
            f"Column {variable.name!r} holds numbers, but the states {listing(variable.states)} do not say where to "
            "cut them. Use pandas.cut with these labels."
        )


def _cuts(values: Floats, bins: int) -> Floats:
    """Quantiles, with as few digits as leave about the same cases on each side."""
    values = np.sort(values[~np.isnan(values)])
    cuts = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="lower"))
    cuts = cuts[cuts < values[-1]] if cuts[0] < values[-1] else values[values < values[-1]][-1:]
    if not len(cuts):
        return values[:1]
    below = np.searchsorted(values, cuts, "right")
    for digits in range(3, 17):
        short = np.unique([float(f"{cut:.{digits}g}") for cut in cuts])
        if len(short) == len(cuts) and abs(np.searchsorted(values, short, "right") - below).max() <= len(values) / 200:
            return short
    return cuts
