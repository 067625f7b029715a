"""A factor graph as flat arrays, which the kernels of loopy propagation and of mean field walk."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel


class FlatGraph(NamedTuple):
    """An *edge* joins a factor to one of its variables, and is a position in `scope`. The first arrays are as in
    `Factors`. Beliefs are flat, with a number for each state of each variable.

    Attributes:
        state_start: Where each variable's states begin among the beliefs.
        factor: The factor of each edge.
        edge_start: The edges of variable v are `edges[edge_start[v]:edge_start[v + 1]]`.
    """

    cards: Ints
    scope_start: Ints
    scope: Ints
    strides: Ints
    start: Ints
    logs: Floats
    state_start: Ints
    factor: Ints
    edge_start: Ints
    edges: Ints

    @classmethod
    def of(cls, tables: Factors) -> FlatGraph:
        degrees = np.bincount(tables.scope, minlength=len(tables.cards))
        own = tables.cards, tables.scope_start, tables.scope, tables.strides, tables.start, tables.weights.logs
        edges = np.argsort(tables.scope, kind="stable")
        return cls(*own, offsets(tables.cards), owners(tables.scope_start), offsets(degrees), edges)

    @property
    def visits(self) -> float:
        """The table entries that are read in updating every edge once."""
        return float(np.diff(self.start) @ np.diff(self.scope_start))

    def scratch(self) -> Floats:
        """Room for one table, followed by a number for each state of one variable."""
        return np.empty(int(np.diff(self.start).max(initial=1)) + int(self.cards.max(initial=1)))


@kernel
def breadth_first(graph: FlatGraph, root: int) -> tuple[Ints, bool]:
    """The factors in breadth-first order from this one, and whether the graph is a forest."""
    count = len(graph.start) - 1
    order = np.empty(count, np.int64)
    queued = np.zeros(count, np.bool_)
    reached = np.zeros(len(graph.cards), np.bool_)
    found = 0
    is_forest = True
    for at in range(count):
        if at == found:  # a new component
            while queued[root]:
                root = (root + 1) % count
            order[found] = root
            queued[root] = True
            found += 1
        for v in graph.scope[graph.scope_start[order[at]] : graph.scope_start[order[at] + 1]]:
            if reached[v]:
                continue
            reached[v] = True
            for edge in graph.edges[graph.edge_start[v] : graph.edge_start[v + 1]]:
                f = graph.factor[edge]
                is_forest &= f == order[at] or not queued[f]
                if not queued[f]:
                    order[found] = f
                    queued[f] = True
                    found += 1
    return order, is_forest
