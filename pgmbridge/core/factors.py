"""A product of tables, stored flat."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Bools, Floats, Ints, flatten, last_of, offsets, owners, take_rows, unflatten
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.weights import Weights

BLOCK = 512
"""Cases whose table entries are worked out together."""


class FlatFactors(NamedTuple):
    """The shape of some `Factors`, as kernels take it."""

    cards: Ints
    scope_start: Ints
    scope: Ints
    strides: Ints
    start: Ints


@dataclass(frozen=True, eq=False)
class Factors:
    """The function exp(log_scale) · Π_f table_f(x[scope_f]) of discrete variables.

    Attributes:
        cards: The number of states of every variable, whether or not a factor mentions it.
        scope_start: Factor f is over `scope[scope_start[f]:scope_start[f + 1]]`.
        start: Its table is `weights[start[f]:start[f + 1]]`, with the last variable of the scope changing fastest.
    """

    cards: Ints
    scope_start: Ints
    scope: Ints
    start: Ints
    weights: Weights
    log_scale: float = 0.0

    def __post_init__(self) -> None:
        if not self.cards.flags.writeable:  # as a Domain's are; kernels would be compiled again for that type
            object.__setattr__(self, "cards", self.cards.copy())

    @classmethod
    def of(
        cls, cards: Ints, scopes: Sequence[Sequence[int]], tables: Sequence[NDArray[np.float64]], in_logs: bool = False
    ) -> Factors:
        """Factors from one scope and one array each."""
        flat = np.concatenate([np.empty(0), *tables], axis=None)
        return cls(cards, *flatten(scopes), offsets([table.size for table in tables]), Weights(flat, in_logs))

    @classmethod
    def from_logs(cls, cards: Ints, scopes: Sequence[Sequence[int]], tables: Sequence[Floats]) -> Factors:
        """Like `of`, for tables of logs. They are stored plainly if that loses nothing."""
        factors = cls.of(cards, scopes, tables, in_logs=True)
        return replace(factors, weights=Weights.from_logs(factors.weights.stored))

    def __len__(self) -> int:
        return len(self.start) - 1

    @cached_property
    def scopes(self) -> list[tuple[int, ...]]:
        return unflatten(self.scope_start, self.scope)

    @cached_property
    def strides(self) -> Ints:
        """Beside `scope`: how far the position in the table moves when that variable's state goes up by one."""
        return row_major_strides(self.cards, self.scope_start, self.scope)

    @property
    def flat(self) -> FlatFactors:
        return FlatFactors(self.cards, self.scope_start, self.scope, self.strides, self.start)

    @cached_property
    def mentions(self) -> tuple[Ints, Ints]:
        """The factors that mention each variable, as (offsets, factors)."""
        return mentions(len(self.cards), self.scope_start, self.scope)

    @property
    def own(self) -> Ints:
        """The last variable of each scope, which in a Bayesian network is the one that the table distributes."""
        return last_of(self.scope_start, self.scope)

    @cached_property
    def has_zeros(self) -> Bools:
        """Which factors can rule a case out."""
        return ~np.logical_and.reduceat(self.weights.positive, self.start[:-1])

    @property
    def row_starts(self) -> Ints:
        """In conditional tables, where each distribution begins, followed by the number of entries."""
        cards = self.cards[self.own]
        return offsets(cards.repeat((self.start[1:] - self.start[:-1]) // cards))

    def shape(self, factor: int) -> tuple[int, ...]:
        return tuple(self.cards[self.scope[self.scope_start[factor] : self.scope_start[factor + 1]]].tolist())

    def table(self, factor: int) -> Floats:
        """One table as plain numbers, with an axis per variable."""
        return self.weights.linear[self.start[factor] : self.start[factor + 1]].reshape(self.shape(factor))

    def log_table(self, factor: int) -> Floats:
        """The natural log of one table, with an axis per variable."""
        return self.weights.logs[self.start[factor] : self.start[factor + 1]].reshape(self.shape(factor))

    def take(self, factors: Ints) -> Factors:
        """Some of the factors, in this order."""
        scope_start, members = take_rows(self.scope_start, factors)
        start, entries = take_rows(self.start, factors)
        return Factors(self.cards, scope_start, self.scope[members], start, self.weights[entries], self.log_scale)

    def without(self, gone: Bools) -> Factors:
        """The same tables, with the other variables numbered afresh. No scope may hold one that has gone."""
        return replace(self, cards=self.cards[~gone], scope=offsets(~gone)[self.scope])

    def times(self, other: Factors) -> Factors:
        """These factors followed by those of `other`, over the same variables."""
        return Factors(
            self.cards,
            np.concatenate([self.scope_start, other.scope_start[1:] + self.scope_start[-1]]),
            np.concatenate([self.scope, other.scope]),
            np.concatenate([self.start, other.start[1:] + self.start[-1]]),
            Weights.join([self.weights, other.weights]),
            self.log_scale + other.log_scale,
        )

    def weighted(self, soft: dict[int, Floats]) -> Factors:
        """These factors followed by one for each variable's soft evidence."""
        return self.times(Factors.of(self.cards, [(v,) for v in soft], list(soft.values()))) if soft else self

    def scaled(self, log_factor: float) -> Factors:
        return replace(self, log_scale=self.log_scale + log_factor)

    def log_values(self, cells: Floats) -> Floats:
        """The log of the product for each column of complete cells."""
        return _log_values(self.flat, self.weights.logs, cells) + self.log_scale


def mentions(count: int, scope_start: Ints, scope: Ints) -> tuple[Ints, Ints]:
    """The scopes in which each of `count` variables appears, as (offsets, scopes)."""
    return offsets(np.bincount(scope, minlength=count)), owners(scope_start)[np.argsort(scope, kind="stable")]


def table_size(cards: Ints, scope: Sequence[int]) -> int:
    """The number of entries in a table over these variables, however large."""
    return math.prod(cards[list(scope)].tolist())


def table_sizes(cards: Ints, scope_start: Ints, scope: Ints) -> Floats:
    """The number of entries of each table with one of these scopes, none of which is empty. It may be infinite."""
    with np.errstate(over="ignore"):
        return np.multiply.reduceat(cards[scope].astype(np.float64), scope_start[:-1])


@kernel
def row_major_strides(cards: Ints, scope_start: Ints, scope: Ints) -> Ints:
    """The `Factors.strides` of any tables with these scopes."""
    strides = np.empty_like(scope)
    for f in range(len(scope_start) - 1):
        stride = 1
        for k in range(scope_start[f + 1] - 1, scope_start[f] - 1, -1):
            strides[k] = stride
            stride *= cards[scope[k]]
    return strides


@inline_kernel
def locate_entries(flat: FlatFactors, f: int, cells: Floats, first: int, entries: Floats) -> None:
    """Write which entry of table f each complete case uses, for a block of cases that begins at `first`."""
    for row in range(len(entries)):
        entries[row] = flat.start[f]
    for k in range(flat.scope_start[f], flat.scope_start[f + 1]):
        states = cells[flat.scope[k], first:]
        stride = flat.strides[k]
        for row in range(len(entries)):
            entries[row] += stride * states[row]


@kernel
def _log_values(flat: FlatFactors, logs: Floats, cells: Floats) -> Floats:
    result = np.zeros(cells.shape[1])
    entries = np.empty(BLOCK)
    for first in range(0, len(result), BLOCK):
        totals = result[first : first + BLOCK]
        for f in range(len(flat.start) - 1):
            locate_entries(flat, f, cells, first, entries[: len(totals)])
            for row in range(len(totals)):
                totals[row] += logs[np.uint64(entries[row])]
    return result
