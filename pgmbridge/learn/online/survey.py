"""The variables of data that lie in several parts, from what each part says of its own columns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from scipy import sparse

from pgmbridge.core.data import MISSING_TEXT
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.data.reading import load_data
from pgmbridge.data.types import Types, as_table, in_order
from pgmbridge.learn.cases import weights_of
from pgmbridge.learn.columns import variables
from pgmbridge.learn.online.chunks import sparse_variables

Survey = dict[str, Variable | None]
"""Each column of a part that is not ignored, with None if it has no values there."""


def ignored(types: Types) -> list[str]:
    """The columns that `types` leaves out."""
    items = types.items() if isinstance(types, Mapping) else ()
    return [str(name) for name, wanted in items if isinstance(wanted, str) and wanted == "ignore"]


def survey(part: Any, types: Types, weights: str | None) -> Survey:
    """What one part's columns look like. Nothing of its rows is in the answer but the states that occur."""
    if sparse.issparse(part):
        return dict(sparse_variables(part, types))
    table = load_data(part) if isinstance(part, Path) else part if hasattr(part, "ndim") else list(part)
    if not len(table):
        return {}
    frame = as_table(weights_of(table, weights)[0])
    dropped = ignored(types)
    empty = frame.columns[frame.isna().all()].tolist()
    declared = dict.fromkeys(frame.columns, types) if isinstance(types, str) else dict(types or {})
    hidden = {name: "ignore" for name in empty if isinstance(declared.get(name, ""), str)}
    found = variables(frame, declared | hidden) if len(hidden) < frame.shape[1] else Domain([])
    return {name: found.get(name) for name in frame.columns if name not in dropped}


def joined(surveys: Iterable[Survey]) -> Domain:
    """The variables that suit every part: all the states that any has, or the widest numeric type."""
    columns: dict[str, dict[Variable, None]] = {}
    for found in filter(None, surveys):
        if columns and (odd := columns.keys() ^ found.keys()):
            raise InvalidQuery(f"Every part needs the same columns, but only some have {listing(sorted(odd))}.")
        for name, variable in found.items():
            columns.setdefault(name, {}).update({} if variable is None else {variable: None})
    if not columns:
        raise InvalidQuery("The data have no rows to learn from.")
    return Domain(_widest(name, list(versions)) for name, versions in columns.items())


def _widest(name: str, versions: list[Variable]) -> Variable:
    if not versions:
        raise InvalidQuery(f"Column {name!r} has no values. Leave it out with types={{{name!r}: 'ignore'}}.")
    if len(versions) == 1:
        return versions[0]
    states = list({str(state): state for version in versions for state in version.states}.values())
    if all(version.states for version in versions):
        return Variable(name, tuple(in_order(states)))
    counts = all(isinstance(state, int) for state in states if state not in MISSING_TEXT)
    return Variable(name, (), "count" if counts and all(v.kind != "continuous" for v in versions) else "continuous")
