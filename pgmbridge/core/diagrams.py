"""Conditional distributions as decision diagrams, and networks that mix them with tables."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, last_of, offsets, owners, spans, take_rows, unflatten
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.dag import CATEGORICAL, PRODUCT, TEST, Dag, post_order
from pgmbridge.core.factors import Factors, table_size, table_sizes
from pgmbridge.core.jit import kernel
from pgmbridge.core.ordering import find_cycle
from pgmbridge.core.weights import Weights

MAXIMUM = PRODUCT
"""In a diagram, the kind of a noisy-MAX. The distribution function of a maximum is the product of its children's."""

_ADVICE = "pgmbridge.convert(model, model.kind, tables=True) gives small tables, with hidden variables between them."


class NoisyCauses(NamedTuple):
    """A noisy-MAX: the highest of one draw from the leak and one from each cause's row for its state.

    Attributes:
        leak: The log-probability of each level, from the lowest up.
        causes: The variables.
        rows: For each of them, such a row for each of its states.
        states: The variable's state at each level. As a permutation it is its own inverse.
    """

    leak: Floats
    causes: list[int]
    rows: list[Floats]
    states: Ints


def log_maximum(first: Floats, second: Floats) -> Floats:
    """The log-distribution of the higher of two independent levels, along the last axis."""
    below = np.full_like(first, -np.inf)
    below[..., 1:] = np.logaddexp.accumulate(first[..., :-1], axis=-1)
    return np.logaddexp(first + np.logaddexp.accumulate(second, axis=-1), below + second)


@dataclass(frozen=True, eq=False)
class Diagrams(Dag):
    """Several decision diagrams, each the distribution of one variable given others.

    A `TEST` node has one child per state of its variable, and a leaf is a normalised distribution of the diagram's
    own variable. Diagram d owns the nodes `first[d]:first[d + 1]`, the last of which is its root.

    A root may also be a `MAXIMUM`. Its children are a leaf, the leak, and then a test of each cause, whose children
    are leaves. Its `at` is 1 if the variable's first state is the highest.
    """

    first: Ints

    @property
    def count(self) -> int:
        return len(self.first) - 1

    @property
    def roots(self) -> Ints:
        return self.first[1:] - 1

    @property
    def free_parameters(self) -> int:
        """How many numbers in the leaves can be chosen freely."""
        numeric = sum(group.free_parameters * len(leaves) for group, leaves, _ in self.numeric_groups)
        return numeric + len(self.tables) - int(np.sum(self.kind == CATEGORICAL))

    @cached_property
    def targets(self) -> Ints:
        """The variable that each diagram distributes. A diagram's first node is always a leaf."""
        return self.variable[self.first[:-1]].astype(np.int64)

    @cached_property
    def flat_scopes(self) -> tuple[Ints, Ints]:
        """Each diagram's scope as (offsets, variables): those that it tests, and then its own.

        The tested ones come in the model's order, but the causes of a noisy-MAX in its own.
        """
        tests = np.flatnonzero(self.kind == TEST)
        span = len(self.cards) + 1
        tested = owners(self.first)[tests] * span + self.variable[tests]
        diagram, scope = np.divmod(np.unique(np.append(tested, np.arange(1, self.count + 1) * span - 1)), span)
        start = offsets(np.bincount(diagram, minlength=self.count))
        scope[start[1:] - 1] = self.targets
        for d in np.flatnonzero(self.is_noisy).tolist():
            scope[start[d] : start[d + 1] - 1] = self.variable[self.children(self.roots[d])[1:]]
        return start, scope

    @cached_property
    def is_noisy(self) -> Bools:
        """Which diagrams are a noisy-MAX."""
        return self.kind[self.roots] == MAXIMUM

    @cached_property
    def table_sizes(self) -> Floats:
        """The entries of each diagram if it were written out. A continuous variable or a count has one state here."""
        return table_sizes(np.maximum(self.cards, 1), *self.flat_scopes)

    def scope(self, diagram: int) -> list[int]:
        start, variables = self.flat_scopes
        return variables[start[diagram] : start[diagram + 1]].tolist()

    def take(self, diagrams: Ints) -> Diagrams:
        """Some of the diagrams, in this order."""
        lengths = np.diff(self.first)[diagrams]
        kept, _ = self.select(spans(self.first[diagrams], lengths))
        return Diagrams(**kept.arrays(), first=offsets(lengths))

    def noisy_causes(self, diagram: int) -> NoisyCauses:
        """The numbers of a noisy-MAX, with its causes in the order of its scope."""
        root = self.roots[diagram]
        leak, *tests = self.children(root).tolist()
        states = np.arange(self.cards[self.targets[diagram]])[:: -1 if self.at[root] else 1]
        rows = [self.leaf_rows(self.children(test)).logs.reshape(-1, len(states))[:, states] for test in tests]
        return NoisyCauses(self.leaf_rows(np.array([leak])).logs[states], self.variable[tests].tolist(), rows, states)

    def test_steps(self) -> Ints:
        """For a single diagram: a step for each node that is later than its parents'.

        In an *ordered* diagram all paths agree on the order of the variables, and the tests of one share a step. In any
        other, each test has a step of its own, depth first. The leaves come last.
        """
        above = self.variable[owners(self.start)]
        below = self.variable[self.child]
        arcs = offsets(np.bincount(above, minlength=len(self.cards))), below[np.argsort(above, kind="stable")]
        order = post_order(*arcs, self.variable[-1:].astype(np.int64))[::-1]
        step_of = np.zeros(len(self.cards), np.int64)
        step_of[order] = np.arange(len(order))
        if (step_of[above] < step_of[below]).all():
            return step_of[self.variable]
        return np.where(self.kind == TEST, np.arange(len(self))[::-1], len(self))

    def table(self, diagram: int, name: str = "a decision diagram") -> Weights:
        """A diagram on a discrete variable written out, flat with the last variable of its scope fastest."""
        if not self.is_noisy[diagram]:
            return self.leaf_rows(self.leaf_table(diagram, name))
        self._require_room(diagram, name)
        logs, _, rows, states = self.noisy_causes(diagram)
        for cause_rows in rows:
            logs = log_maximum(logs.reshape(-1, 1, len(states)), cause_rows)
        return Weights.from_logs(logs[..., states].ravel())

    def leaf_table(self, diagram: int, name: str = "a decision diagram") -> Ints:
        """The leaf that each assignment of a diagram's tested variables reaches, flat with the last fastest."""
        self._require_room(diagram, name)
        scope = self.scope(diagram)[:-1]
        rows = table_size(self.cards, scope)
        strides = np.zeros(len(self.cards), np.int64)
        strides[scope] = rows // np.cumprod(self.cards[scope])
        nodes = np.full(rows, self.roots[diagram])
        pending = np.arange(rows)
        while len(pending := pending[self.kind[nodes[pending]] == TEST]):
            tested = self.variable[nodes[pending]]
            nodes[pending] = self.child[self.start[nodes[pending]] + pending // strides[tested] % self.cards[tested]]
        return nodes

    def leaves_reached(self, diagram: int, cells: Floats) -> Ints:
        """The leaf that each case reaches, or -1 if it lacks a variable that is tested on the way."""
        return _follow(self.kind, self.variable, self.start, self.child, self.roots[diagram], cells)

    def _require_room(self, diagram: int, name: str) -> None:
        entries = self.table_sizes[diagram]
        require_memory(48 * entries, f"A table for {name}, with {format_count(entries)} entries,", _ADVICE)


@kernel
def _follow(kind: Ints, variable: Ints, start: Ints, child: Ints, root: int, cells: Floats) -> Ints:
    leaves = np.empty(cells.shape[1], np.int64)
    for case in range(len(leaves)):
        node = root
        while kind[node] == TEST and cells[variable[node], case] >= 0:
            node = child[start[node] + int(cells[variable[node], case])]
        leaves[case] = -1 if kind[node] == TEST else node
    return leaves


@dataclass(frozen=True, eq=False)
class Network:
    """The numbers of a Bayesian network, Markov network or factor graph: a product of tables and diagrams.

    Factors are numbered with the tables first. In a `directed` network each variable comes last in the scope of
    exactly one factor, its conditional distribution, and the parents have no cycle.
    """

    tables: Factors
    diagrams: Diagrams | None = None
    directed: bool = False

    @property
    def cards(self) -> Ints:
        return self.tables.cards

    @property
    def size(self) -> int:
        """Table entries plus diagram edges. A diagram that is a single leaf counts as one edge."""
        if self.diagrams is None:
            return len(self.tables.weights)
        return len(self.tables.weights) + len(self.diagrams.child) + int(np.sum(np.diff(self.diagrams.first) == 1))

    @cached_property
    def flat_scopes(self) -> tuple[Ints, Ints]:
        """Every factor's scope as (offsets, variables)."""
        start, scope = self.tables.scope_start, self.tables.scope
        if self.diagrams is None:
            return start, scope
        more_start, more = self.diagrams.flat_scopes
        return np.append(start, more_start[1:] + start[-1]), np.append(scope, more)

    @cached_property
    def scopes(self) -> list[tuple[int, ...]]:
        return unflatten(*self.flat_scopes)

    @cached_property
    def factor_of(self) -> Ints:
        """In a directed network, the factor that distributes each variable."""
        start, scope = self.flat_scopes
        return np.argsort(last_of(start, scope))

    @cached_property
    def parents(self) -> list[tuple[int, ...]]:
        """In a directed network, the parents of each variable."""
        return [self.scopes[factor][:-1] for factor in self.factor_of.tolist()]

    @property
    def written_size(self) -> float:
        """The entries of all factors if the diagrams were written out."""
        return len(self.tables.weights) + (0.0 if self.diagrams is None else float(self.diagrams.table_sizes.sum()))

    @cached_property
    def is_conditional(self) -> bool:
        """Whether each factor is the distribution of another variable given the rest of its scope, with no cycle."""
        scopes = self.scopes
        if not all(scopes) or sorted(scope[-1] for scope in scopes) != list(range(len(self.cards))):
            return False
        totals = np.add.reduceat(self.tables.weights.linear, self.tables.row_starts[:-1])
        return bool(np.all(np.abs(totals - 1) < 1e-12)) and not find_cycle({s[-1]: s[:-1] for s in scopes})

    def tabulated(self) -> Factors:
        """Every factor as a table, in order. All variables must be discrete."""
        return self.by_leaf()[0]

    def by_leaf(self, only: Ints | None = None) -> tuple[Factors, dict[int, Ints]]:
        """Like `tabulated`, but a continuous variable or a count becomes a discrete one that says which leaf it is
        drawn from. Also returns those leaves for each such variable. `only` leaves out the other diagrams."""
        diagrams = self.diagrams
        if diagrams is None:
            return self.tables, {}
        only = np.arange(diagrams.count) if only is None else only
        entries = diagrams.table_sizes[only].sum()
        what = f"Writing the decision diagrams as tables, with {format_count(entries)} entries,"
        require_memory(48 * entries, what, _ADVICE)
        cards = self.cards.copy()
        parts = []
        choices = {}
        for d, own in zip(only.tolist(), diagrams.targets[only].tolist(), strict=True):
            if cards[own]:
                parts.append(diagrams.table(d))
                continue
            choices[own], which = np.unique(diagrams.leaf_table(d), return_inverse=True)
            cards[own] = len(choices[own])
            require_memory(16 * len(which) * cards[own], what)
            parts.append(Weights((which[:, None] == np.arange(cards[own])).ravel().astype(np.float64)))
        start, members = take_rows(diagrams.flat_scopes[0], only)
        scope = diagrams.flat_scopes[1][members]
        more = Factors(cards, start, scope, offsets([len(part) for part in parts]), Weights.join(parts))
        return replace(self.tables, cards=cards).times(more), choices

    def without(self, gone: Bools) -> Network:
        """The network over the other variables. No factor may still mention one that has gone."""
        diagrams = None if self.diagrams is None else self.diagrams.without(gone)
        return Network(self.tables.without(gone), diagrams, self.directed)

    def with_numbers(self, linear: Floats) -> Network:
        """The same structure with other numbers in its tables."""
        return replace(self, tables=replace(self.tables, weights=Weights(linear)))
