"""One variable's posterior for cases whose gaps differ: bucket elimination of each case's own missing variables.

Observed cells cut the network apart. The posterior depends only on the factors that the target reaches through missing
cells, which are few where most cells are observed. Other factors matter only if their zeros make the case impossible.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners
from pgmbridge.core.factors import FlatFactors
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.parallel import for_ranges
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.problem import Problem

_WIDEST = 17  # the most variables in a product
_ROOM = 2**_WIDEST  # the most entries in one case's messages
_LEAST = 1e-150  # the product of two numbers from this to its inverse neither underflows nor overflows
_TABLE_WORK = 10  # handling a table costs as much as this many entries


class _Network(NamedTuple):
    """The factors, and the order of elimination, in which variable v has the place `turn[v]` and the target the last.

    `factors_of` lists each variable's factors, which begin at `factors_start`.
    """

    flat: FlatFactors
    order: Ints
    turn: Ints
    factors_start: Ints
    factors_of: Ints
    with_zeros: Ints


class _Tables(NamedTuple):
    """One case's tables: the factors over their missing variables, and then the message of each turn.

    Table t has the first `width[t]` variables of its row of `scope`, and its entries lie in `values` at `at[t]` plus
    multiples of `strides`. The bucket of each turn is a linked list of tables, from `heads` through `following`.
    """

    values: Floats
    at: Ints
    width: Ints
    scope: Ints
    strides: Ints
    heads: Ints
    following: Ints


class _ThreadNotes(NamedTuple):
    """What a thread notes as it works.

    Attributes:
        states: Each variable's state in the present case, or -1 if it is missing.
        reached: The last case in which the target reached each variable.
        taken: The last case that took each factor.
        queue: The variables that the target has reached.
        entries: Where one table's entries lie.
    """

    states: Ints
    reached: Ints
    taken: Ints
    queue: Ints
    entries: Ints


def weigh_states(problem: Problem, plan: Plan, cells: Floats, weights: Floats) -> Bools:
    """Write `weights` in proportion to the posterior of the plan's last variable, and say which cases have them.

    Cases are left out if their numbers leave the range of floats, or they take more work than the whole plan would.
    """
    potentials = problem.potentials
    network = _network(problem, plan)
    is_done = np.zeros(cells.shape[1], np.bool_)
    factor_count = len(potentials.factors)
    table_count = factor_count + len(network.order)
    widest = max(int(np.diff(network.flat.scope_start).max(initial=0)), _WIDEST)
    allowance = min(plan.size / 8, 8.0 * _ROOM) + _TABLE_WORK * table_count

    def piece(first: int, stop: int) -> None:
        at, width, following = np.zeros((3, table_count), np.int64)
        scope, strides = np.empty((2, table_count, widest), np.int64)
        values = np.empty(len(potentials.linear) + _ROOM)
        values[:-_ROOM] = potentials.linear
        tables = _Tables(values, at, width, scope, strides, np.empty_like(network.order), following)
        states, reached, queue = np.full((3, len(cells)), -1)
        scratch = _ThreadNotes(states, reached, np.full(factor_count, -1), queue, np.empty(_ROOM, np.int64))
        _weigh_cases(network, tables, scratch, cells, first, stop, allowance, weights, is_done)

    if (potentials.least[problem.factors] >= _LEAST).all():
        for_ranges(piece, cells.shape[1], _TABLE_WORK * table_count, "Predicting", 1024)
    return is_done


def _network(problem: Problem, plan: Plan) -> _Network:
    factors = problem.potentials.factors
    order = problem.free[plan.order]
    turn = np.full(len(factors.cards), -1)
    turn[order] = np.arange(len(order))
    owner = owners(factors.scope_start).astype(np.int64)
    is_kept = np.isin(owner, problem.factors)
    members = factors.scope[is_kept]
    start = offsets(np.bincount(members, minlength=len(turn)))
    with_zeros = problem.factors[problem.potentials.has_zeros[problem.factors]]
    return _Network(factors.flat, order, turn, start, owner[is_kept][np.argsort(members)], with_zeros)


@lean_kernel
def _weigh_cases(
    network: _Network,
    tables: _Tables,
    scratch: _ThreadNotes,
    cells: Floats,
    first: int,
    stop: int,
    allowance: float,
    weights: Floats,
    is_done: Bools,
) -> None:
    """Each finished case earns the `allowance`, and all stop when more work than that has been spent."""
    last = len(network.order) - 1
    credit = 16 * allowance
    for case in range(first, stop):
        for variable in range(len(cells)):
            cell = cells[variable, case]
            scratch.states[variable] = cell if cell >= 0 else -1.0 if network.flat.cards[variable] > 1 else 0.0
        is_possible = _fill_buckets(network, tables, scratch, case)
        free = network.flat.start[-1]
        turn = 0
        while is_possible and turn <= last:
            if tables.heads[turn] >= 0 or turn == last:
                size, work = _multiply(network, tables, scratch.entries, turn, free)
                credit -= work
                if size == 0 or credit < 0:
                    break
                if turn < last:
                    is_possible = _sum_out(network, tables, turn, size)
                    free += size // network.flat.cards[network.order[turn]]
            turn += 1
        if turn > last:
            for state in range(len(weights)):
                weights[state, case] = tables.values[free + state]
        is_done[case] = turn > last or not is_possible
        credit += allowance if is_done[case] else -allowance
        if credit < 0:
            return


@inline_kernel
def _fill_buckets(network: _Network, tables: _Tables, scratch: _ThreadNotes, case: int) -> bool:
    """Take the factors that the target reaches, and those with zeros. False if one of them rules the case out."""
    for turn in range(len(tables.heads)):
        tables.heads[turn] = -1
    scratch.queue[0] = network.order[-1]
    scratch.reached[network.order[-1]] = case
    queued = 1
    served = 0
    while served < queued:
        variable = scratch.queue[served]
        served += 1
        for k in range(network.factors_start[variable], network.factors_start[variable + 1]):
            factor = network.factors_of[k]
            if scratch.taken[factor] == case:
                continue
            scratch.taken[factor] = case
            _take(network, tables, factor, scratch.states)
            for axis in range(tables.width[factor]):
                other = tables.scope[factor, axis]
                if scratch.reached[other] != case:
                    scratch.reached[other] = case
                    scratch.queue[queued] = other
                    queued += 1
    is_possible = True
    for factor in network.with_zeros:
        if scratch.taken[factor] != case:
            is_possible &= _take(network, tables, factor, scratch.states)
    return is_possible


@inline_kernel
def _take(network: _Network, tables: _Tables, factor: int, states: Ints) -> bool:
    """Slice a factor at the observed cells, and `_deposit` what is left."""
    flat = network.flat
    at = flat.start[factor]
    width = 0
    for k in range(flat.scope_start[factor], flat.scope_start[factor + 1]):
        state = states[flat.scope[k]]
        at += flat.strides[k] * max(state, 0)
        tables.scope[factor, width] = flat.scope[k]
        tables.strides[factor, width] = flat.strides[k]
        width += int(state < 0)  # or else they are overwritten, which is quicker than a branch
    tables.at[factor] = at
    tables.width[factor] = width
    return _deposit(network, tables, factor)


@inline_kernel
def _deposit(network: _Network, tables: _Tables, table: int) -> bool:
    """Put a table into the bucket of the first of its variables to be eliminated. False if it is the constant 0."""
    if tables.width[table] == 0:
        return bool(tables.values[tables.at[table]] > 0)
    turn = len(tables.heads)
    for axis in range(tables.width[table]):
        turn = min(turn, network.turn[tables.scope[table, axis]])
    tables.following[table] = tables.heads[turn]
    tables.heads[turn] = table
    return True


@inline_kernel
def _multiply(network: _Network, tables: _Tables, entries: Ints, turn: int, free: int) -> tuple[int, int]:
    """Write a bucket's product at `free`. Returns its size, or 0 if it is too large or out of range, and the work."""
    product = len(tables.at) - len(tables.heads) + turn
    size = _lay_out(network, tables, turn, product, len(tables.values) - free)
    tables.at[product] = free
    values = tables.values[free:]
    for i in range(size):
        values[i] = 1.0
    work = 0
    is_lost = False
    table = tables.heads[turn]
    while table >= 0 and size:
        _list_entries(network, tables, table, product, entries)
        for i in range(size):
            values[i] *= tables.values[np.uint64(entries[i])]
            is_lost |= ((values[i] > 0) & (values[i] < _LEAST)) | (values[i] > 1 / _LEAST)
        work += size + _TABLE_WORK
        table = tables.following[table]
    return 0 if is_lost else size, work


@inline_kernel
def _lay_out(network: _Network, tables: _Tables, turn: int, product: int, room: int) -> int:
    """Give a product the variables of its bucket, with that of the turn last and slowest. Returns its size, or 0."""
    cards = network.flat.cards
    own = network.order[turn]
    width = 0
    size = 1
    table = tables.heads[turn]
    while table >= 0:
        for axis in range(tables.width[table]):
            variable = tables.scope[table, axis]
            is_new = variable != own
            for other in range(width):
                is_new &= tables.scope[product, other] != variable
            if is_new:
                tables.scope[product, width] = variable
                tables.strides[product, width] = size
                width += 1
                size *= cards[variable]
                if size * cards[own] > room:
                    return 0
        table = tables.following[table]
    tables.scope[product, width] = own
    tables.width[product] = width + 1
    return size * cards[own] if size * cards[own] <= room else 0


@inline_kernel
def _list_entries(network: _Network, tables: _Tables, table: int, product: int, entries: Ints) -> None:
    """For each entry of a product, where the table's entry for the same states lies."""
    entries[0] = tables.at[table]
    count = 1
    for axis in range(tables.width[product]):
        variable = tables.scope[product, axis]
        stride = 0
        for k in range(tables.width[table]):
            stride += tables.strides[table, k] if tables.scope[table, k] == variable else 0
        for state in range(1, network.flat.cards[variable]):
            for i in range(count):
                entries[np.uint64(state * count + i)] = entries[i] + state * stride
        count *= network.flat.cards[variable]


@inline_kernel
def _sum_out(network: _Network, tables: _Tables, turn: int, size: int) -> bool:
    """Make a bucket's product into its message, in place, and `_deposit` that."""
    message = len(tables.at) - len(tables.heads) + turn
    length = size // network.flat.cards[network.order[turn]]
    values = tables.values[tables.at[message] :]
    for i in range(size - length - 1, -1, -1):
        values[i] += values[i + length]
    tables.width[message] -= 1
    return _deposit(network, tables, message)
