"""One variable's posterior for many cases: variable elimination on tables that have one more axis, for the cases.

A variable that every case shows is sliced out of the tables. One that only some show gets a table of zeros and ones.
Cases with few gaps need much less than that, and go to `neighbourhoods` first.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, owners
from pgmbridge.core.budget import settings
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.parallel import for_ranges
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.neighbourhoods import weigh_states
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import Problem

_CASES = -1  # stands for the axis of the cases among a table's variables, and comes last
_BLOCK_ENTRIES = 2**22  # in the largest table of a block of cases
_FEWEST_CASES = 64  # in a block; with fewer, propagating case by case is as fast
_RESCALE_BELOW = 1e-70
_LEAST = 1e-140  # the product of two tables with no smaller entries cannot underflow


class _Table(NamedTuple):
    """`values` has an axis for each of `variables`. Those that are not 0 lie from `least` to 1 / `least`."""

    variables: tuple[int, ...]
    values: Floats
    least: float


_ONE = _Table((), np.ones(()), 1.0)


def posteriors(
    potentials: Potentials, cells: Floats, target: int, case_by_case: Callable[[Floats, int], Floats]
) -> Floats:
    """As `Engine.posteriors`. `case_by_case` takes over if the tables are too large, or their range is too wide."""
    cards = potentials.factors.cards
    missing = np.isnan(cells)
    is_shown = np.logical_not(missing.all(axis=1))
    is_sliced = ~missing.any(axis=1) | (cards == 1)
    cells, copies = _distinct(cells, is_shown, cards)
    if is_sliced[target]:
        return case_by_case(cells, target)[:, copies]
    needed = is_shown.copy()
    needed[target] = True
    problem = Problem.of(potentials, is_sliced, needed)
    late = np.array([target])
    weights = np.empty((cards[target], cells.shape[1]))
    is_done = np.zeros(cells.shape[1], np.bool_)
    with suppress(FloatingPointError, TooLarge):
        plan = problem.plan(uses=0, late=late)
        if (is_shown & ~is_sliced).any():
            weights, is_done = weigh_states(problem, plan, cells)
        if not is_done.all():
            rest = cells.compress(~is_done, axis=1) if is_done.any() else cells
            plan = problem.plan(uses=rest.shape[1] / 8, late=late, first=plan)
            weights[:, ~is_done] = _in_blocks(problem, plan, rest, needed, is_sliced)
            is_done[:] = True
    if not is_done.all():
        weights[:, ~is_done] = case_by_case(cells.compress(~is_done, axis=1), target)
    with np.errstate(invalid="ignore"):
        return (weights / weights.sum(axis=0))[:, copies]


def _in_blocks(problem: Problem, plan: Plan, cells: Floats, needed: Bools, is_sliced: Bools) -> Floats:
    """Weights in proportion to the posterior of the plan's last variable."""
    potentials = problem.potentials
    cards = potentials.factors.cards
    block = int(min(_BLOCK_ENTRIES, settings.memory / (64 * settings.threads)) // plan.sizes.max())
    if block < _FEWEST_CASES:
        raise TooLarge("The tables of a block of cases do not fit in memory.")
    order = problem.free[plan.order].tolist()
    factors, is_possible = _sort_factors(problem, is_sliced, cells)
    weights = np.empty((cards[order[-1]], cells.shape[1]))

    def piece(first: int, stop: int) -> None:
        for start in range(first, stop, block):
            cases = cells[:, start : min(start + block, stop)]
            tables = [_sliced(potentials, factor, is_sliced, cases) for factor in factors]
            tables += [_indicators(v, cards[v], cases[v]) for v in order if needed[v]]
            weights[:, start : start + cases.shape[1]] = _eliminate(tables, order)

    for_ranges(piece, cells.shape[1], float(plan.size), "Predicting", min(block, 4096))
    return np.where(is_possible, weights, 0.0)


def _eliminate(tables: list[_Table], order: list[int]) -> Floats:
    """Bucket elimination of all but the last variable. The result is in proportion to that one's posterior."""
    turn = {variable: k for k, variable in enumerate(order)} | {_CASES: len(order) - 1}
    buckets: list[list[_Table]] = [[] for _ in order]
    for table in tables:
        buckets[min(map(turn.__getitem__, table.variables))].append(_in_range(table))
    for variable, bucket in zip(order[:-1], buckets, strict=False):
        constant = [table for table in bucket if _CASES not in table.variables]
        *rest, last = sorted((t for t in bucket if _CASES in t.variables), key=lambda t: t.values.size) or [_ONE]
        if constant:
            message = _contract(functools.reduce(_times, constant), functools.reduce(_times, [*rest, last]), variable)
        else:
            message = _times(functools.reduce(_times, rest, _ONE), last, variable)
        buckets[min(map(turn.__getitem__, message.variables), default=-1)].append(message)
    return functools.reduce(_times, buckets[-1]).values


def _times(a: _Table, b: _Table, summed: int | None = None) -> _Table:
    """The product of two tables, with a variable summed out if one is named."""
    variables = sorted({*a.variables, *b.variables}, reverse=True)
    kept = tuple(v for v in variables if v != summed)
    axes = [[variables.index(v) for v in own] for own in (a.variables, b.variables, kept)]
    operands: list[Any] = [a.values, axes[0], b.values, axes[1], axes[2]]
    terms = _sizes(a, b).get(summed, 1)
    return _in_range(_Table(kept, np.einsum(*operands), a.least * b.least / terms))


def _contract(constant: _Table, other: _Table, summed: int) -> _Table:
    """As `_times`, by products of matrices, which are several times faster."""
    if summed not in other.variables:
        return _times(constant, other, summed)
    shared = [v for v in other.variables if v in constant.variables and v != summed]
    left = [v for v in constant.variables if v not in other.variables]
    right = [v for v in other.variables if v not in constant.variables]
    sizes = _sizes(constant, other)

    def matrices(table: _Table, *groups: list[int]) -> Floats:
        values = table.values.transpose([table.variables.index(v) for group in groups for v in group])
        return values.reshape([math.prod(sizes[v] for v in group) for group in groups])

    product = matrices(constant, shared, left, [summed]) @ matrices(other, shared, [summed], right)
    kept = (*shared, *left, *right)
    return _in_range(
        _Table(kept, product.reshape([sizes[v] for v in kept]), constant.least * other.least / sizes[summed])
    )


def _sizes(a: _Table, b: _Table) -> dict[int | None, int]:
    return dict(zip(a.variables + b.variables, a.values.shape + b.values.shape, strict=True))


def _in_range(table: _Table) -> _Table:
    """The table, or if its entries may be small, each case's part divided by its largest entry."""
    if table.least >= _RESCALE_BELOW:
        return table
    tops = table.values.max(axis=tuple(k for k, v in enumerate(table.variables) if v != _CASES), keepdims=True)
    values = table.values / np.where(tops > 0, tops, 1.0)
    least = float(values.min(initial=1.0, where=values > 0))
    if least < _LEAST or table.least == 0:
        raise FloatingPointError
    return _Table(table.variables, values, least)


def _sliced(potentials: Potentials, factor: int, is_sliced: Bools, cases: Floats) -> _Table:
    factors = potentials.factors
    scope = factors.scopes[factor]
    values = potentials.linear[factors.start[factor] : factors.start[factor + 1]].reshape(factors.shape(factor))
    kept = tuple(v for v in scope if not is_sliced[v])
    if len(kept) == len(scope):
        return _Table(kept, values, potentials.least[factor])
    values = values.transpose(np.argsort(is_sliced[list(scope)], kind="stable"))
    states = tuple(np.nan_to_num(cases[v]).astype(np.intp) for v in scope if is_sliced[v])
    columns = np.ravel_multi_index(states, values.shape[len(kept) :])
    values = values.reshape(*values.shape[: len(kept)], -1).take(columns, axis=-1)
    return _Table((*kept, _CASES), values, potentials.least[factor])


def _indicators(variable: int, card: int, states: Floats) -> _Table:
    """1 where a case allows a state, as it does all states if its cell is NaN."""
    return _Table((variable, _CASES), np.where(np.abs(states - np.arange(card)[:, None]) > 0, 0.0, 1.0), 1.0)


def _sort_factors(problem: Problem, is_sliced: Bools, cells: Floats) -> tuple[list[int], Bools]:
    """The factors that keep a variable. The others matter only where they are zero, so also which cases they allow."""
    factors = problem.potentials.factors
    keeps = np.bincount(owners(factors.scope_start), ~is_sliced[factors.scope], len(factors))[problem.factors] > 0
    vetoes = factors.take(problem.factors[~keeps & problem.potentials.has_zeros[problem.factors]])
    states = cells if factors.cards.min() > 1 else np.nan_to_num(cells)
    return problem.factors[keeps].tolist(), vetoes.log_values(states) > -np.inf


def _distinct(cells: Floats, is_shown: Bools, cards: Ints) -> tuple[Floats, Ints | slice]:
    """The different cases, if there are few enough kinds for a float to number them, and which each case is."""
    radices = cards[is_shown] + 1.0
    if np.log2(radices).sum() > 52:
        return np.ascontiguousarray(cells), slice(None)
    numbers = (np.cumprod(radices) / radices) @ np.nan_to_num(cells[is_shown] + 1)
    _, first, copies = np.unique(numbers, return_index=True, return_inverse=True)
    return cells.take(first, axis=1), copies
