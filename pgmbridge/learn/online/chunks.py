"""Rows as they arrive, whether one case, a table or a sparse matrix, checked whole and then read a block at a time."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pgmbridge.core.arrays import Floats
from pgmbridge.core.binning import bin_cells
from pgmbridge.core.data import Data, encode, is_missing
from pgmbridge.core.errors import InvalidQuery, check_amount
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.variables import Domain, Variable, VariableKind
from pgmbridge.data.types import Types
from pgmbridge.learn.cases import Cases, RowWeights, weights_of
from pgmbridge.learn.columns import checked_counts


class Chunk:
    """Some cases of a model's variables. Sparse ones stay sparse, with an entry that is not stored meaning 0.

    Attributes:
        single: Whether the user gave one case rather than a table.
        weights: How many rows each case stands for.
    """

    def __init__(self, domain: Domain, data: Data, latent: Sequence[str] = (), weights: RowWeights = None) -> None:
        self.single = is_single(data)
        if self.single and weights is not None:
            check_amount("weights", weights)
            given: Floats | None = np.array([weights], np.float64)
        else:
            data, given = weights_of(data, weights)
        self._rows: Any
        if sparse.issparse(data):
            self._rows = _checked_sparse(domain, data.reshape(1, -1) if self.single else data)
        elif isinstance(data, Mapping | pd.Series) and self.single:
            self._rows = checked_counts(domain, _case(domain, data)).T
        elif isinstance(data, list | tuple) and not data:
            self._rows = np.empty((0, len(domain)))
        else:
            table = (data[None] if isinstance(data, np.ndarray) else [data]) if self.single else data
            table = pd.DataFrame(table) if isinstance(table, Mapping) else table
            self._rows = checked_counts(domain, encode(domain, table, latent)).T
        self.weights = np.ones(len(self)) if given is None else given

    def __len__(self) -> int:
        return self._rows.shape[0]

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self._rows)

    @property
    def nbytes(self) -> int:
        return 2 * self._rows.data.nbytes if self.is_sparse else self._rows.nbytes

    def shuffled(self) -> Chunk:
        """The same cases in a fixed random order."""
        other = copy.copy(self)
        order = np.random.default_rng(0).permutation(len(self))
        other._rows = self._rows[order]
        other.weights = self.weights[order]
        return other

    def column(self, position: int) -> Floats:
        """One variable's cells, if the chunk is not sparse."""
        return self._rows[:, position]

    def blocks(self, size: int | None = None, first: int = 0, stop: int | None = None) -> Iterator[Cases]:
        """A range of the cases, even those of weight zero, `size` at a time or else a few million cells."""
        size = size or max(2**22 // self._rows.shape[1], 32)
        stop = len(self) if stop is None else stop
        for at in range(first, stop, size):
            rows = slice(at, min(at + size, stop))
            block = self._rows[rows].toarray() if self.is_sparse else self._rows[rows]
            yield Cases(block.T, self.weights[rows], np.arange(rows.start, rows.stop))

    def binned(self, bins: Mapping[int, Bins]) -> Iterator[tuple[Cases, Floats]]:
        """Blocks of the cases with weight, with these variables in bins, and each case's log density within those.

        An empty chunk has one empty block, so that there is always something to total.
        """
        nothing = Cases(np.empty((self._rows.shape[1], 0)), np.empty(0), np.arange(0))
        for cases in self.blocks() if len(self) else [nothing]:
            cases = cases if cases.weights.all() else cases.take(np.flatnonzero(cases.weights))
            cells, within = bin_cells(bins, cases.cells)
            yield cases.with_cells(cells), within


def is_single(data: Data) -> bool:
    """Whether this is one case: a dict, a Series or a flat list of values."""
    if hasattr(data, "ndim"):
        return data.ndim == 1
    if not isinstance(data, Mapping | list | tuple):
        raise InvalidQuery(
            f"Data are one case (a dict or a list) or a table (a DataFrame, an array or a sparse matrix), not a "
            f"{type(data).__name__}. Read a file with pgmbridge.load_data, and feed a stream in a loop."
        )
    first: Any = next(iter(data.values() if isinstance(data, Mapping) else data), [])
    return not isinstance(first, Mapping | list | np.ndarray | pd.Series) and (
        isinstance(data, Mapping) or not isinstance(first, tuple)
    )


def sparse_variables(matrix: Any, types: Types) -> Domain:
    """Variables "0", "1", … that are all binary if the matrix holds nothing above 1, and otherwise all counts."""
    if types not in (None, {}, "count", "continuous"):
        raise InvalidQuery("For a sparse matrix, `types` is 'count' or 'continuous', and applies to every column.")
    kind: VariableKind = "continuous" if types == "continuous" else "count"
    if not types and not (sparse.csr_array(matrix).data > 1).any():
        kind = "discrete"
    return Domain(Variable(str(i), (0, 1) if kind == "discrete" else (), kind) for i in range(matrix.shape[-1]))


def _case(domain: Domain, values: Any) -> Floats:
    cells = np.full((len(domain), 1), np.nan)
    for name, value in values.items():
        position = domain.position(str(name))
        if not is_missing(variable := domain.ordered[position], value):
            cells[position] = variable.encode(value)
    return cells


def _checked_sparse(domain: Domain, data: Any) -> Any:
    if data.shape[1] != len(domain):
        raise InvalidQuery(f"The matrix has {data.shape[1]:,} columns, but there are {len(domain):,} variables.")
    for states, name in {variable.states: variable.name for variable in domain.ordered}.items():
        if states != tuple(range(len(states))):
            raise InvalidQuery(f"A sparse matrix needs variables with the states 0, 1, …, and {name!r} has others.")
    rows = sparse.csr_array(data, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    values = rows.data
    cards = domain.cards[rows.indices]
    suspect = np.isinf(values) | (values < 0) | (np.floor(values) < values) | ((cards > 0) & (values >= cards))
    for column in pd.unique(rows.indices[suspect]):
        variable = domain.ordered[column]
        found = values[suspect & (rows.indices == column)]
        if variable.kind != "continuous" or np.isinf(found).any():
            hint = " To learn only which entries are not zero, pass `matrix != 0`."
            raise InvalidQuery(
                f"Column {variable.name!r} of the matrix holds {found[0]:g}, which it cannot take.{hint}"
            )
    return rows
