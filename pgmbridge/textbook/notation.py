"""The few operations on several tables that every algorithm needs, and how formulas are written."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np

from pgmbridge.core.table import Table, table_of
from pgmbridge.core.variables import Variable


def product(tables: Iterable[Table]) -> Table:
    """The product of any number of tables. That of none is 1."""
    return math.prod(tables, start=ones([]))


def ones(axes: Sequence[Variable]) -> Table:
    """The table over these variables that changes no product."""
    return table_of(axes, np.ones([len(axis.states) for axis in axes]))


def marginal(table: Table, names: Iterable[str]) -> Table:
    """The table with all but these variables summed out."""
    kept = list(names)
    return table.sum_out([name for name in table.variables if name not in kept]).transpose(kept)


def links(scopes: Iterable[Iterable[str]]) -> set[frozenset[str]]:
    """The pairs of variables that share a scope."""
    return {frozenset(pair) for scope in scopes for pair in combinations(scope, 2)}


def called(table: Table, symbol: str) -> Table:
    """The table under a name such as "τ1(G, I)"."""
    return table.named(f"{symbol}({', '.join(table.variables)})" if table.variables else symbol)


def times(tables: Iterable[Table]) -> str:
    """The formula for a product."""
    return " · ".join(table.name for table in tables) or "1"


def over(operator: str, names: Sequence[str]) -> str:
    """An operator with its subscript, ready to go before a formula; nothing if there are no names.

    >>> over("Σ", ["G"]), over("max", ["G", "I"])
    ('Σ_G ', 'max_{G, I} ')
    """
    if not names:
        return ""
    subscript = ", ".join(names)
    return f"{operator}_{{{subscript}}} " if " " in subscript else f"{operator}_{subscript} "


def written(names: Iterable[str], states: Mapping[str, Hashable]) -> str:
    """A list of variables, with the states of those that have one.

    >>> written(["I", "D"], {"D": "d0"})
    'I, D=d0'
    """
    return ", ".join(f"{name}={states[name]}" if name in states else name for name in names)


def probability(of: str, given: str = "") -> str:
    """The formula P(of | given)."""
    return f"P({of} | {given})" if given else f"P({of})"
