"""The flat graph of nodes and leaf distributions that circuits and decision diagrams share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, spans, take_rows
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.leaves import FAMILIES, family_of, log_density
from pgmbridge.core.leaves.family import Family
from pgmbridge.core.weights import Weights

SUM, PRODUCT, TEST, INDICATOR, CATEGORICAL, NUMERIC = range(6)
"""Node kinds. `INDICATOR` and above are leaves, and `NUMERIC` and above are the families of `core.leaves`. Saved files
hold these numbers, so they never change."""

KIND_NAMES = ("sum", "product", "test", "indicator", "categorical", *(family.name for family in FAMILIES.values()))


class LeafGroup(NamedTuple):
    """Leaves of one family: their distributions, their nodes, and where each one's row of numbers is in `params`."""

    distributions: Family
    leaves: Ints
    places: Ints


@dataclass(frozen=True, eq=False)
class Dag:
    """Nodes in an order that puts every child before its parents.

    Attributes:
        cards: (int64) The number of states of each variable; 0 if it is continuous or a count.
        kind: (int8) Each node's kind.
        variable: (int32) The variable of a leaf or a test; -1 for a sum or a product.
        start: (int64) Node n has the children `child[start[n]:start[n + 1]]`. A position in `child` is an *edge*.
        child: (int32) The node at the end of each edge.
        at: (int64) An indicator's state, or where a categorical leaf's probabilities begin in `tables`, or where
            another leaf's numbers begin in `params`. No two leaves share any. A variable's leaves are of one family.
    """

    cards: Ints
    kind: Ints
    variable: Ints
    start: Ints
    child: Ints
    at: Ints
    tables: Weights
    params: Floats

    def __post_init__(self) -> None:
        if not self.cards.flags.writeable:  # as a Domain's are; kernels would be compiled again for that type
            object.__setattr__(self, "cards", self.cards.copy())

    def __len__(self) -> int:
        return len(self.kind)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def children(self, node: int) -> Ints:
        return self.child[self.start[node] : self.start[node + 1]]

    def probabilities(self, leaf: int) -> Floats:
        """The distribution of an indicator or a categorical leaf over its variable's states."""
        card = self.cards[self.variable[leaf]]
        at = self.at[leaf]
        return np.eye(1, card, at)[0] if self.kind[leaf] == INDICATOR else self.tables.linear[at : at + card]

    def leaf_rows(self, leaves: Ints) -> Weights:
        """The probabilities of these leaves of one discrete variable, a row each."""
        card = self.cards[self.variable[leaves[0]]]
        rows = np.full((len(leaves), card), -math.inf if self.tables.in_logs else 0.0)
        certain = self.kind[leaves] == INDICATOR
        tabled = self.kind[leaves] == CATEGORICAL
        rows[certain, self.at[leaves[certain]]] = 0.0 if self.tables.in_logs else 1.0
        rows[tabled] = self.tables.stored[self.at[leaves[tabled], None] + np.arange(card)]
        return Weights(rows.ravel(), self.tables.in_logs)

    def distributions(self, leaves: Ints, low: float = -math.inf, high: float = math.inf) -> Family:
        """These leaves of one continuous variable or count, given that it lies from `low` to `high`."""
        return family_of(self.kind[leaves[0]])(self.params[self._places(leaves)], low, high)

    def numbers(self, leaf: int) -> Floats:
        """What is stored for a leaf of a continuous variable or a count."""
        return self.params[self._places(np.array([leaf]))[0]]

    def sizes(self, leaves: Ints) -> Ints:
        """How many `numbers` each of these leaves has."""
        sizes = np.empty(len(leaves), np.int64)
        for kind in np.flatnonzero(np.bincount(self.kind[leaves])).tolist():
            own = self.kind[leaves] == kind
            sizes[own] = family_of(kind).sizes(self.params, self.at[leaves[own]])
        return sizes

    def _places(self, leaves: Ints) -> Ints:
        size = family_of(self.kind[leaves[0]]).sizes(self.params, self.at[leaves[:1]])[0]
        return self.at[leaves, None] + np.arange(size)

    @cached_property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.kind >= INDICATOR)

    @cached_property
    def numeric_leaves(self) -> dict[int, Ints]:
        """The leaves of each continuous variable or count."""
        leaves = np.flatnonzero(self.kind >= NUMERIC)
        leaves = leaves[np.argsort(self.variable[leaves], kind="stable")]
        variables, first = np.unique(self.variable[leaves], return_index=True)
        return dict(zip(variables.tolist(), np.split(leaves, first)[1:], strict=True))

    @cached_property
    def numeric_distributions(self) -> dict[int, Family]:
        """Beside `numeric_leaves`, their distributions."""
        return {variable: self.distributions(leaves) for variable, leaves in self.numeric_leaves.items()}

    @cached_property
    def numeric_groups(self) -> list[LeafGroup]:
        """All those leaves, in as few groups as their families allow."""
        parts: list[Ints] = []
        for kind in np.flatnonzero(np.bincount(self.kind[self.kind >= NUMERIC])).tolist():
            if family_of(kind).is_by_variable:
                parts += [leaves for leaves in self.numeric_leaves.values() if self.kind[leaves[0]] == kind]
            else:
                parts.append(np.flatnonzero(self.kind == kind))
        return [LeafGroup(self.distributions(leaves), leaves, self._places(leaves)) for leaves in parts]

    def select(self, nodes: Ints) -> tuple[Dag, Ints]:
        """These nodes in this order, which must hold all their children, and the old position of each kept edge."""
        new = np.empty(len(self), np.int32)
        new[nodes] = np.arange(len(nodes), dtype=np.int32)
        start, edges = take_rows(self.start, nodes)
        return self.rewired(nodes, start, new[self.child[edges]]), edges

    def rewired(self, nodes: Ints, start: Ints, child: Ints) -> Dag:
        """Copies of these nodes, with their own copies of the leaf parameters, joined by new edges."""
        kind = self.kind[nodes]
        variable = self.variable[nodes]
        at = self.at[nodes]
        tabled = np.flatnonzero(kind == CATEGORICAL)
        lengths = self.cards[variable[tabled]]
        tables = self.tables[spans(at[tabled], lengths)]
        at[tabled] = offsets(lengths)[:-1]
        numeric = np.flatnonzero(kind >= NUMERIC)
        sizes = self.sizes(nodes[numeric])
        params = self.params[spans(at[numeric], sizes)]
        at[numeric] = offsets(sizes)[:-1]
        return Dag(self.cards, kind, variable, start, child.astype(np.int32, copy=False), at, tables, params)

    def without(self, gone: Bools) -> Self:
        """The same nodes, with the other variables numbered afresh. No node may be about one that has gone."""
        variable = np.where(self.variable < 0, -1, offsets(~gone)[self.variable])
        return replace(self, cards=self.cards[~gone], variable=variable.astype(np.int32))

    def arrays(self) -> dict[str, Any]:
        """The fields of a plain `Dag`, to build a circuit or diagrams around."""
        return {field.name: getattr(self, field.name) for field in fields(Dag)}


def concatenated(parts: Sequence[Dag]) -> Dag:
    """These nodes one after another, over the last part's variables. Edges must already hold the new positions."""
    entries = offsets([len(part.tables) for part in parts])
    numbers = offsets([len(part.params) for part in parts])
    places = [
        part.at + np.select([part.kind == CATEGORICAL, part.kind >= NUMERIC], [entries[i], numbers[i]])
        for i, part in enumerate(parts)
    ]
    return Dag(
        cards=parts[-1].cards,
        kind=np.concatenate([part.kind for part in parts]),
        variable=np.concatenate([part.variable for part in parts]),
        start=offsets(np.concatenate([np.diff(part.start) for part in parts])),
        child=np.concatenate([part.child for part in parts], dtype=np.int32),
        at=np.concatenate(places),
        tables=Weights.join([part.tables for part in parts]),
        params=np.concatenate([part.params for part in parts]),
    )


@inline_kernel
def leaf_log(kind: int, at: int, table_logs: Floats, params: Floats, x: float) -> float:
    """The log of a leaf's value at `x`, which is NaN if the variable is summed out."""
    if math.isnan(x):
        return 0.0
    if kind == INDICATOR:
        return 0.0 if x == at else -math.inf
    if kind == CATEGORICAL:
        return table_logs[at + int(x)]
    return log_density(kind, params[at:], x)


@kernel
def post_order(start: Ints, child: Ints, roots: Ints) -> Ints:
    """The nodes below the roots, depth first, each just after its children. The input may be in any order."""
    count = len(start) - 1
    order = np.empty(count, np.int64)
    stack = np.empty(count, np.int64)
    next_edge = np.empty(count, np.int64)
    seen = np.zeros(count, np.bool_)
    done = 0
    for root in roots:
        if seen[root]:
            continue
        seen[root] = True
        stack[0] = root
        next_edge[0] = start[root]
        depth = 0
        while depth >= 0:
            node = stack[depth]
            edge = next_edge[depth]
            if edge == start[node + 1]:
                order[done] = node
                done += 1
                depth -= 1
                continue
            next_edge[depth] += 1
            below = child[edge]
            if not seen[below]:
                depth += 1
                seen[below] = True
                stack[depth] = below
                next_edge[depth] = start[below]
    return order[:done]


class DagBuilder:
    """Collects nodes one at a time. Each method returns the new node's position.

    The positions begin at `first`, for nodes that are to follow others. With `in_logs`, probabilities come as logs.
    """

    def __init__(self, cards: Ints, first: int = 0, in_logs: bool = False) -> None:
        self._cards = cards
        self._first = first
        self._store = Weights.from_logs if in_logs else Weights
        self._nodes: list[tuple[int, int, int, int]] = []
        self._child: list[int] = []
        self._tables: list[float] = []
        self._params: list[float] = []

    def node(self, kind: int, children: list[int], variable: int = -1, at: int = 0) -> int:
        self._child += children
        self._nodes.append((kind, variable, len(children), at))
        return self._first + len(self._nodes) - 1

    def indicator(self, variable: int, state: int) -> int:
        return self.node(INDICATOR, [], variable, state)

    def categorical(self, variable: int, probabilities: Any) -> int:
        self._tables.extend(probabilities)
        return self.node(CATEGORICAL, [], variable, len(self._tables) - len(probabilities))

    def numeric(self, kind: int, variable: int, numbers: Sequence[float] | Floats) -> int:
        self._params.extend(numbers)
        return self.node(kind, [], variable, len(self._params) - len(numbers))

    def dag(self) -> Dag:
        kind, variable, arity, at = np.array(self._nodes, dtype=np.int64).reshape(-1, 4).T
        return Dag(
            self._cards,
            kind.astype(np.int8),
            variable.astype(np.int32),
            offsets(arity),
            np.array(self._child, dtype=np.int32),
            at.copy(),
            self._store(np.array(self._tables, dtype=np.float64)),
            np.array(self._params, dtype=np.float64),
        )
