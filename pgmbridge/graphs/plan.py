"""What eliminating variables in a given order does, worked out from the scopes alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, unflatten
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel

_MOST_MEMBERS = 100_000_000


class Hypergraph(NamedTuple):
    """Variables with `cards` states each, and factors: number f is over `scope[start[f]:start[f + 1]]`."""

    cards: Ints
    start: Ints
    scope: Ints

    @classmethod
    def of(cls, factors: Factors) -> Hypergraph:
        return cls(factors.cards, factors.scope_start, factors.scope)


class Buckets(NamedTuple):
    """A `Plan`'s arrays, as kernels take them."""

    start: Ints
    members: Ints
    parent: Ints
    home: Ints
    sizes: Floats
    within: Ints


@dataclass(frozen=True, eq=False)
class Plan:
    """The buckets of an elimination. One plan serves the junction tree, tracing, triangulation and cost estimates.

    Step i eliminates `order[i]`. Its *bucket* is that variable followed by the later ones that it then shares a table
    with, in the order of their elimination. The bucket without its first variable is the scope of the step's message.

    Attributes:
        start: Bucket i is `members[start[i]:start[i + 1]]`.
        parent: The step that receives each step's message; -1 if the message is a plain number.
        home: The step that receives each factor; -1 if its scope is empty.
        sizes: The number of entries in each bucket's table.
        within: For a bucket that is just an earlier step's message, that step; -1 for a maximal clique.
    """

    graph: Hypergraph
    order: Ints
    start: Ints
    members: Ints
    parent: Ints
    home: Ints
    sizes: Floats
    within: Ints

    @classmethod
    def of(cls, graph: Hypergraph, order: Ints) -> Plan:
        """The plan that eliminates all the variables in this order."""
        room = 2 * (len(graph.scope) + len(order)) + 64
        while room < 8 * _MOST_MEMBERS:
            members = np.empty(room, np.int64)
            start, parent, home, sizes, within = _buckets(graph, order, members)
            if start[-1] >= 0:
                return cls(graph, order, start, members[: start[-1]], parent, home, sizes, within)
            room *= 4
        raise TooLarge(f"Triangulating this graph would give it more than {_MOST_MEMBERS:,} edges.")

    @property
    def flat(self) -> Buckets:
        return Buckets(self.start, self.members, self.parent, self.home, self.sizes, self.within)

    @cached_property
    def buckets(self) -> list[tuple[int, ...]]:
        return unflatten(self.start, self.members)

    @property
    def maximal(self) -> Bools:
        """Which buckets are maximal cliques of the triangulated graph."""
        return self.within < 0

    @property
    def width(self) -> int:
        """The number of variables in the largest clique, less one: an upper bound on the treewidth."""
        return int((self.start[1:] - self.start[:-1]).max(initial=1)) - 1

    @cached_property
    def size(self) -> float:
        """The number of entries in all the cliques of the junction tree."""
        return float(self.sizes[self.maximal].sum())

    @cached_property
    def received(self) -> Ints:
        """How many factors and messages each bucket receives."""
        return np.bincount(np.concatenate([self.home, self.parent]) + 1, minlength=len(self.order) + 1)[1:]

    @property
    def message_sizes(self) -> Floats:
        return self.sizes / self.graph.cards[self.order]


@kernel
def _buckets(graph: Hypergraph, order: Ints, members: Ints) -> tuple[Ints, Ints, Ints, Floats, Ints]:
    """The fields of a `Plan`. The last offset is -1 if `members` has too little room."""
    cards, scope_start, scope = graph
    count = len(order)
    factors = len(scope_start) - 1
    start = np.zeros(count + 1, np.int64)
    parent = np.full(count, -1)
    home = np.full(factors, -1)
    sizes = np.empty(count)
    within = np.full(count, -1)
    rank = np.full(count, -1)
    seen = np.full(count, -1)  # the last step whose bucket took each variable
    first_input = np.full(count, -1)  # each step's inputs are a linked list, in which messages follow the factors
    next_input = np.full(factors + count, -1)
    for step in range(count):
        rank[order[step]] = step
    for f in range(factors):
        for v in scope[scope_start[f] : scope_start[f + 1]]:
            home[f] = rank[v] if home[f] < 0 else min(home[f], rank[v])
        if home[f] >= 0:
            next_input[f] = first_input[home[f]]
            first_input[home[f]] = f
    for step in range(count):
        first = start[step]
        if first >= len(members):
            start[-1] = -1
            break
        members[first] = order[step]
        seen[order[step]] = step
        stop = first + 1
        source = first_input[step]
        widest = -1
        while source >= 0:
            below = source - factors
            inputs = (
                scope[scope_start[source] : scope_start[source + 1]]
                if below < 0
                else members[start[below] + 1 : start[below + 1]]
            )
            if stop + len(inputs) >= len(members):
                start[-1] = -1
                return start, parent, home, sizes, within
            if below >= 0 and (widest < 0 or len(inputs) >= start[widest + 1] - start[widest]):
                widest = below
            for v in inputs:
                if seen[v] != step:
                    seen[v] = step
                    at = stop
                    while rank[members[at - 1]] > rank[v]:  # an insertion sort, since messages arrive sorted
                        members[at] = members[at - 1]
                        at -= 1
                    members[at] = v
                    stop += 1
            source = next_input[source]
        start[step + 1] = stop
        sizes[step] = 1.0
        for v in members[first:stop]:
            sizes[step] *= cards[v]
        if widest >= 0 and start[widest + 1] - start[widest] - 1 == stop - first:
            within[step] = widest
        if stop - first > 1:
            parent[step] = rank[members[first + 1]]
            next_input[factors + step] = first_input[parent[step]]
            first_input[parent[step]] = factors + step
    return start, parent, home, sizes, within
