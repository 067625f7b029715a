"""SPN → Bayesian network with no hidden variable, for an SPN whose sums decide its variables along a tree.

A sum *decides* X if each of its children fixes X, and no two to the same state. In a traced SPN all sums with one
scope decide one variable, and any two scopes are nested or apart. So the variables decided above a scope, its
*context*, settle which of its sums is reached, and that sum's weights are the distribution of X given the context.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pgmbridge.converters.subsets import smallest_sufficient
from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans, take_rows
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, Dag
from pgmbridge.core.diagrams import Network
from pgmbridge.core.factors import Factors, table_size
from pgmbridge.inference.circuit.normal import normal_form

_MOST_DETERMINED = 16  # how many variables that a context determines are offered as parents beside it

Context = dict[int, Ints]
"""The possible assignments of some variables, as a column of states for each, the first decided first."""


def decided_network(circuit: Circuit, most_entries: float) -> Network | None:
    """Plain tables over the circuit's own variables, in their order.

    None if the circuit's sums do not decide discrete variables along a tree, or if the tables would have more than
    `most_entries` entries.
    """
    if not circuit.cards.all():
        return None
    try:
        return _Descent(normal_form(circuit), most_entries).network()
    except _DoesNotApply:
        return None


class _DoesNotApply(Exception):
    """The circuit has another shape, or its tables are too large."""


@dataclass(eq=False)
class _Scope:
    """A node of the tree of scopes. Its variables are `first:first + size` when they are listed depth first."""

    size: int
    parts: list[_Scope] = field(default_factory=list)
    variable: int = -1  # of a scope that has only one
    first: int = 0


class _Products(NamedTuple):
    """Several products of sums and leaves: number p multiplies `nodes[start[p]:start[p + 1]]`."""

    start: Ints
    nodes: Ints


class _Region(NamedTuple):
    """What a circuit holds over one scope: row r of the context reaches product `reached[r]`."""

    scope: _Scope
    context: Context
    reached: Ints
    products: _Products


class _Descent:
    """Goes down the tree of scopes, and writes each variable's table on the way."""

    def __init__(self, circuit: Circuit, most_entries: float) -> None:
        self._circuit = circuit
        self._room = most_entries
        self._fixed = _fixed_states(circuit)
        self._tables: dict[int, tuple[list[int], Floats]] = {}
        self._tree, self._first = _tree_of_scopes(circuit)
        self._tickets = np.random.default_rng(0).integers(2**64, size=len(circuit), dtype=np.uint64)

    def network(self) -> Network:
        top = multiplicands(self._circuit, np.array([self._circuit.root]))
        waiting = self._split(_Region(self._tree, {}, np.zeros(1, np.int64), top))
        while waiting:
            waiting += self._split(self._decide(waiting.pop()))
        scopes, tables = zip(*(self._tables[v] for v in range(len(self._circuit.cards))), strict=True)
        return Network(Factors.from_logs(self._circuit.cards, scopes, tables), directed=True)

    def _decide(self, region: _Region) -> _Region:
        """Write the table of the variable that the region's sums decide. Returns the region with that variable in its
        context, and so with the children of the sums in their place."""
        circuit = self._circuit
        scope, context, reached, (start, nodes) = region
        # Where the context determines the variable there is no sum. Such a product is its own only branch.
        is_sum = np.diff(start) == 1
        edge_start, edges = take_rows(circuit.start, nodes[start[:-1][is_sum]])
        arity = np.ones(len(is_sum), np.int64)
        arity[is_sum] = np.diff(edge_start)
        branch_start = offsets(arity)
        product_of = owners(branch_start)
        logs = np.zeros(len(product_of))
        logs[is_sum[product_of]] = circuit.weights.logs[edges]
        kept = ~is_sum[owners(start)]
        members = np.append(circuit.child[edges], nodes[kept])
        member_of = np.append(np.flatnonzero(is_sum[product_of]), branch_start[owners(start)[kept]])
        branches = multiplicands(circuit, members, member_of)

        variable, states = self._decided_variable(scope, branches, product_of)
        self._reserve([*context, variable])
        rows = np.full((len(is_sum), circuit.cards[variable]), -math.inf)
        rows[product_of, states] = logs
        self._write(variable, context, rows[reached])
        taken = spans(branch_start[reached], arity[reached])
        longer = {v: np.repeat(column, arity[reached]) for v, column in context.items()}
        return _Region(scope, longer | {variable: states[taken]}, taken, branches)

    def _decided_variable(self, scope: _Scope, branches: _Products, sum_of: Ints) -> tuple[int, Ints]:
        """The variable that tells each sum's branches apart, and its state in each branch."""
        variables = self._circuit.variable[branches.nodes]
        alone = {part.variable for part in scope.parts if part.size == 1}
        for variable in filter(alone.__contains__, variables[: branches.start[1]].tolist()):
            states = self._fixed[branches.nodes[variables == variable]]
            fixed = len(states) == len(sum_of) and states.min() >= 0  # a branch that is a sum has no leaf of its own
            if fixed and np.bincount(sum_of * self._circuit.cards[variable] + states).max() == 1:
                return variable, states
        raise _DoesNotApply

    def _split(self, region: _Region) -> list[_Region]:
        """Write the tables of the scope's single variables, and return a region for each of its larger parts."""
        scope, given, reached, (start, nodes) = region
        part_of = np.searchsorted([part.first for part in scope.parts], self._first[nodes], side="right") - 1
        by_part = np.argsort(part_of, kind="stable")
        members = np.split(by_part, np.flatnonzero(np.diff(part_of[by_part])) + 1)
        product_of = owners(start)
        determined: Context = {}
        regions = []
        # A variable that the context determines may stand in for its causes, so the single variables come first.
        for part, at in sorted(zip(scope.parts, members, strict=True), key=lambda pair: (pair[0].size > 1, pair[1][0])):
            context = given | determined
            if part.size > 1:
                products = _Products(offsets(np.bincount(product_of[at])), nodes[at])
                regions.append(self._narrowed(_Region(part, context, reached, products)))
            elif part.variable not in given:
                leaves = nodes[at][reached]
                states = self._fixed[leaves]
                parents, rows = _deciding(context, np.where(states < 0, leaves, ~states), self._circuit.cards)
                self._reserve([*parents, part.variable])
                self._write(part.variable, parents, self._circuit.leaf_rows(leaves[rows]).logs.reshape(len(rows), -1))
                if states.min() >= 0:
                    determined = dict([*determined.items(), (part.variable, states)][-_MOST_DETERMINED:])
        return regions

    def _narrowed(self, region: _Region) -> _Region:
        """The region with each distinct product once, and with only the context that the product depends on."""
        scope, context, reached, (start, nodes) = region
        _, first, same_as = np.unique(np.add.reduceat(self._tickets[nodes], start[:-1]), True, True)
        context, rows = _deciding(context, same_as[reached], self._circuit.cards)
        start, at = take_rows(start, first)
        return _Region(scope, context, same_as[reached[rows]], _Products(start, nodes[at]))

    def _reserve(self, family: list[int]) -> None:
        self._room -= table_size(self._circuit.cards, family)
        if self._room < 0:
            raise _DoesNotApply

    def _write(self, variable: int, parents: Context, rows: Floats) -> None:
        """Store a table. An assignment of the parents that cannot occur gets the uniform distribution."""
        cards = self._circuit.cards
        table = np.full((table_size(cards, list(parents)), cards[variable]), -math.log(cards[variable]))
        table[_row_numbers(parents, cards, len(rows), math.inf)] = rows
        self._tables[variable] = [*parents, variable], table


def _deciding(context: Context, outcomes: Ints, cards: Ints) -> tuple[Context, Ints]:
    """A small part of the context that settles the outcome of each row, and the rows that stand for it."""

    def representatives(variables: list[int]) -> Ints:
        """For each row, one and the same row among those that agree with it on these variables."""
        numbers = _row_numbers({v: context[v] for v in variables}, cards, len(outcomes), 64 * len(outcomes) + 4096)
        row_of = np.empty(numbers.max() + 1, np.int32)
        row_of[numbers] = everything
        return row_of[numbers]

    everything = np.arange(len(outcomes), dtype=np.int32)
    kept = smallest_sufficient(list(context), cards, lambda some: (outcomes[representatives(some)] == outcomes).all())
    rows = np.flatnonzero(representatives(kept) == everything)
    return {v: context[v][rows] for v in kept}, rows


def _row_numbers(context: Context, cards: Ints, rows: int, most: float) -> Ints:
    """Each row's position in a table over the context. Past `most` positions, those not in use are closed up."""
    numbers = np.zeros(rows, np.int64)
    size = 1
    for variable, column in context.items():
        numbers *= cards[variable]
        numbers += column
        size *= int(cards[variable])
        if size > most:
            used, numbers = np.unique(numbers, return_inverse=True)
            size = len(used)
    return numbers


def multiplicands(circuit: Dag, nodes: Ints, product_of: Ints | None = None) -> _Products:
    """Products of these nodes, by default one for each, with nested products replaced by their sums and leaves."""
    product_of = np.arange(len(nodes)) if product_of is None else product_of
    found = [nodes[:0]]
    found_in = [product_of[:0]]
    while len(nodes):
        nested = circuit.kind[nodes] == PRODUCT
        found.append(nodes[~nested])
        found_in.append(product_of[~nested])
        start, edges = take_rows(circuit.start, nodes[nested])
        nodes = circuit.child[edges]
        product_of = np.repeat(product_of[nested], np.diff(start))
    product_of = np.concatenate(found_in)
    return _Products(offsets(np.bincount(product_of)), np.concatenate(found)[np.argsort(product_of, kind="stable")])


def _fixed_states(circuit: Circuit) -> Ints:
    """For each leaf that allows only one state, that state; -1 for any other node."""
    fixed = np.where(circuit.kind == INDICATOR, circuit.at, -1).astype(np.int32)
    leaves = np.flatnonzero(circuit.kind == CATEGORICAL)
    possible = np.flatnonzero(circuit.tables.positive)
    first, stop = np.searchsorted(possible, circuit.at[leaves] + [[0], [1]] * circuit.cards[circuit.variable[leaves]])
    fixed[leaves] = np.where(stop - first == 1, possible[first] - circuit.at[leaves], -1)
    return fixed


def _tree_of_scopes(circuit: Circuit) -> tuple[_Scope, Ints]:
    """The scopes of the sums, nested, below a root that holds all variables; and each sum's or leaf's `first`."""
    count = len(circuit.cards)
    _, examples, scope_of = np.unique(circuit.scopes.fingerprint[circuit.sums], True, True)
    if len(examples) >= max(count, 1):
        raise _DoesNotApply
    examples = circuit.sums[examples]
    start, nodes = multiplicands(circuit, circuit.child[circuit.start[examples]])
    number = circuit.variable.astype(np.int64)  # of each sum's or leaf's scope
    number[circuit.sums] = count + scope_of
    scopes = [_Scope(1, variable=v) for v in range(count)] + [*map(_Scope, circuit.scopes.size[examples].tolist())]
    around = list(range(len(scopes)))  # a union-find forest, whose roots are the largest scopes so far

    def outermost(s: int) -> int:
        while around[s] != s:
            around[s] = around[around[s]]
            s = around[s]
        return s

    for s in np.argsort(circuit.scopes.size[examples]).tolist():
        scope = scopes[count + s]
        for inner in dict.fromkeys(map(outermost, number[nodes[start[s] : start[s + 1]]].tolist())):
            scope.parts.append(scopes[inner])
            around[inner] = count + s
        if sum(part.size for part in scope.parts) != scope.size:
            raise _DoesNotApply
    root = _Scope(count, [scope for s, scope in enumerate(scopes) if around[s] == s])
    waiting = [root]
    while waiting:
        scope = waiting.pop()
        for part, offset in zip(scope.parts, offsets([part.size for part in scope.parts]).tolist(), strict=False):
            part.first = scope.first + offset
        waiting += scope.parts
    return root, np.array([scope.first for scope in scopes])[number]
