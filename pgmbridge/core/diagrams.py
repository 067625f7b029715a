"""Conditional distributions as decision diagrams, and networks that mix them with tables."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, last_of, offsets, owners, unflatten
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.dag import CATEGORICAL, TEST, Dag
from pgmbridge.core.factors import Factors, table_size
from pgmbridge.core.weights import Weights


@dataclass(frozen=True, eq=False)
class Diagrams(Dag):
    """Several decision diagrams, each the distribution of one variable given others.

    A `TEST` node has one child per state of its variable, and a leaf is a normalised distribution of the diagram's
    own variable. Diagram d owns the nodes `first[d]:first[d + 1]`, the last of which is its root.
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
        """Each diagram's scope as (offsets, variables): those that it tests, in order, and then its own."""
        tests, span = np.flatnonzero(self.kind == TEST), len(self.cards) + 1
        tested = owners(self.first)[tests] * span + self.variable[tests]
        diagram, scope = np.divmod(np.unique(np.append(tested, np.arange(1, self.count + 1) * span - 1)), span)
        start = offsets(np.bincount(diagram, minlength=self.count))
        scope[start[1:] - 1] = self.targets
        return start, scope

    def leaf_table(self, diagram: int, scope: tuple[int, ...], name: str = "a decision diagram") -> Ints:
        """The leaf that each assignment of the tested variables `scope` reaches, flat with the last fastest."""
        rows = table_size(self.cards, scope)
        entries = rows * max(int(self.cards[self.targets[diagram]]), 1)
        require_memory(48 * entries, f"A table for {name}, with {format_count(entries)} entries,")
        strides = np.zeros(len(self.cards), np.int64)
        strides[list(scope)] = rows // np.cumprod(self.cards[list(scope)])
        nodes, pending = np.full(rows, self.roots[diagram]), np.arange(rows)
        while len(pending := pending[self.kind[nodes[pending]] == TEST]):
            tested = self.variable[nodes[pending]]
            nodes[pending] = self.child[self.start[nodes[pending]] + pending // strides[tested] % self.cards[tested]]
        return nodes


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

    def tabulated(self) -> Factors:
        """Every factor as a table, in order. All variables must be discrete."""
        return self.tables if self.diagrams is None else self.by_leaf()[0]

    def by_leaf(self) -> tuple[Factors, dict[int, Ints]]:
        """Like `tabulated`, but a continuous variable or a count becomes a discrete one that says which leaf it is
        drawn from. Also returns those leaves for each such variable."""
        diagrams, cards = self.diagrams, self.cards.copy()
        if diagrams is None:
            return self.tables, {}
        scopes = self.scopes[len(self.tables) :]
        entries = sum(table_size(np.maximum(cards, 1), scope) for scope in scopes)
        what = f"Writing the decision diagrams as tables, with {format_count(entries)} entries,"
        require_memory(48 * entries, what, "Keep them as diagrams.")
        parts, choices = [], {}
        for d, scope in enumerate(scopes):
            leaves = diagrams.leaf_table(d, scope[:-1])
            if cards[scope[-1]]:
                parts.append(diagrams.leaf_rows(leaves))
            else:
                choices[scope[-1]], which = np.unique(leaves, return_inverse=True)
                cards[scope[-1]] = len(choices[scope[-1]])
                require_memory(16 * len(leaves) * cards[scope[-1]], what, "Keep them as diagrams.")
                parts.append(Weights((which[:, None] == np.arange(cards[scope[-1]])).ravel().astype(np.float64)))
        more = Factors(cards, *diagrams.flat_scopes, offsets([len(part) for part in parts]), Weights.join(parts))
        return replace(self.tables, cards=cards).times(more), choices

    def with_numbers(self, linear: Floats) -> Network:
        """The same structure with other numbers in its tables."""
        return replace(self, tables=replace(self.tables, weights=Weights(linear)))
