"""The rows that a learner is given, encoded and weighted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.variables import Domain
from pgmbridge.core.weights import as_weights
from pgmbridge.data.types import Types, as_table
from pgmbridge.learn.columns import dataset, model_cells
from pgmbridge.models.model import Model

RowWeights = ArrayLike | str | None
"""How many rows each row stands for: a number per row, or the name of the column that holds them."""


@dataclass(frozen=True, eq=False)
class Cases:
    """Cases with positive weights.

    Attributes:
        cells: A row per variable and a column per case; see `core.data`.
        weights: How many rows each case stands for.
        rows: Where each case first occurs in the user's data.
    """

    cells: Floats
    weights: Floats
    rows: Ints

    @classmethod
    def of(cls, cells: Floats, weights: Floats | None = None) -> Cases:
        """These cases, without any of weight zero."""
        every = cls(cells, np.ones(cells.shape[1]) if weights is None else weights, np.arange(cells.shape[1]))
        if not every.total:
            raise InvalidQuery("Every row has weight zero, so there is nothing to learn from.")
        return every if every.weights.all() else every.take(np.flatnonzero(every.weights))

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def total(self) -> float:
        return float(self.weights.sum())

    @property
    def is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def take(self, cases: Ints) -> Cases:
        return Cases(self.cells.take(cases, axis=1), self.weights[cases], self.rows[cases])

    def with_cells(self, cells: Floats) -> Cases:
        return Cases(cells, self.weights, self.rows)

    def distinct(self) -> Cases:
        """Each different case once, with its total weight.

        >>> Cases.of(np.array([[1, np.nan, 1, np.nan, 0.5]])).distinct().weights.tolist()
        [2.0, 2.0, 1.0]
        """
        hashes = np.zeros(len(self), np.uint64)  # sorting whole cases is far slower
        for row in self.cells:
            hashes ^= row.view(np.uint64)
            for _ in range(2):
                hashes ^= hashes >> np.uint64(32)
                hashes *= np.uint64(0x9E3779B97F4A7C15)
        _, first, which = np.unique(hashes, return_index=True, return_inverse=True)
        if len(first) == len(self):
            return self
        order = np.argsort(first)
        kept = first[order]
        totals = np.bincount(which, self.weights).astype(np.float64)
        return Cases(self.cells.take(kept, axis=1), totals[order], self.rows[kept])

    def split(self, share: float, rng: np.random.Generator) -> tuple[Cases, Cases]:
        """About this share of the rows at random, and the rest. Whole weights count repeated rows, so they divide."""
        if self.is_weighted and not (self.weights % 1).any():
            drawn = rng.binomial(self.weights.astype(np.int64), share).astype(np.float64)
            if 0 < drawn.sum() < self.total:
                return Cases.of(self.cells, drawn), Cases.of(self.cells, self.weights - drawn)
        some, rest = np.split(rng.permutation(len(self)), [max(round(share * len(self)), 1)])
        return self.take(np.sort(some)), self.take(np.sort(rest))


def evenly_drawn(weights: Floats, count: int, offset: float = 0.5) -> Ints:
    """The positions of `count` cases, each about as often as its weight asks (systematic resampling)."""
    ends = np.cumsum(weights)
    return np.searchsorted(ends[:-1], (np.arange(count) + offset) * (ends[-1] / count), "right")


class Training(NamedTuple):
    """Training cases and perhaps validation cases, of the same variables."""

    domain: Domain
    train: Cases
    valid: Cases | None


def from_table(data: Data, valid: Data, weights: RowWeights, types: Types, prefer_discrete: bool = False) -> Training:
    """The variables that the user's data show, and the cases."""
    data, valid, train_weights, valid_weights = _weighted(data, valid, weights)
    found = dataset(data, valid, types, prefer_discrete)
    held_out = None if found.valid is None else Cases.of(found.valid, valid_weights)
    return Training(found.domain, Cases.of(found.cells, train_weights), held_out)


def for_model(model: Model, data: Data, valid: Data = None, weights: RowWeights = None) -> Training:
    """The cases from which to learn the numbers of this model."""
    data, valid, train_weights, valid_weights = _weighted(data, valid, weights)
    held_out = None if valid is None else Cases.of(model_cells(model, valid), valid_weights)
    return Training(model.variables, Cases.of(model_cells(model, data), train_weights), held_out)


def weights_of(data: Data, weights: RowWeights) -> tuple[Data, Floats | None]:
    """The data without any column of weights, and the weight of each row. A Series goes by the data's index."""
    if weights is None:
        return data, None
    if isinstance(weights, str) and isinstance(data, pd.DataFrame) and not len(data):
        return data.drop(columns=weights, errors="ignore"), None
    if isinstance(weights, str):
        frame = as_table(data)
        if weights not in frame:
            raise InvalidQuery(f"`weights` names the column {weights!r}, which the data do not have.")
        return weights_of(frame.drop(columns=weights), frame[weights].to_numpy())
    index = pd.RangeIndex(data.shape[0]) if hasattr(data, "tocsr") else as_table(data).index
    if isinstance(weights, pd.Series | dict):
        weights = _by_index(pd.Series(weights), index)
    numbers = as_weights(weights, "The weights of the rows", InvalidQuery)
    if numbers.shape != (len(index),):
        raise InvalidQuery(f"`weights` needs one number for each of {len(index):,} rows, not shape {numbers.shape}.")
    return data, numbers


def _by_index(weights: pd.Series, index: pd.Index) -> pd.Series:
    if weights.index.equals(index):
        return weights
    if not (weights.index.is_unique and index.isin(weights.index).all()):
        raise InvalidQuery("`weights` goes by its index, which must name each row once. Or pass `weights.to_numpy()`.")
    return weights.reindex(index)


def _weighted(data: Data, valid: Data, weights: RowWeights) -> tuple[Data, Data, Floats | None, Floats | None]:
    """A column of weights serves the validation rows too, if they have it."""
    data, train_weights = weights_of(data, weights)
    shared = isinstance(weights, str) and valid is not None and weights in as_table(valid, "validation data")
    valid, valid_weights = weights_of(valid, weights if shared else None)
    return data, valid, train_weights, valid_weights
