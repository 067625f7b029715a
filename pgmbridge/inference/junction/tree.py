"""The shape of a junction tree, arranged for fast loops."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, flatten, offsets
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.graphs.plan import Buckets, Hypergraph, Plan

_BLOCK = 1024  # entries that are worked on together, few enough to stay in the first-level cache
_GROUP_SHARE = 6  # a group pays if it is at least this many times smaller than its clique
_SMALL_TABLE = 65_536


class ArrangedTree(NamedTuple):
    """Cliques, each of which multiplies its factors and its children's messages, and sums onto its separator.

    A factor is one of the plan's scopes. One with no variables has a root to itself.

    Attributes:
        start: Clique c is over `variables[start[c]:start[c + 1]]`, in the order of its loops, outermost first.
        kept: Beside `variables`, those in the separator between the clique and its parent.
        split: Where, in `variables`, the variables of each clique's inner block begin.
        owner: The clique that holds each factor, and then the parent of each clique; -1 for that of a root.
        order: The cliques, children first.
    """

    cards: Ints
    start: Ints
    variables: Ints
    kept: Bools
    split: Ints
    owner: Ints
    order: Ints

    @classmethod
    def of(cls, plan: Plan, merged: bool, pinned: int, large: float) -> ArrangedTree:
        """The tree of the plan's maximal cliques, or if not `merged` of all its buckets.

        In a clique of more than `large` entries, small operands are gathered into smaller cliques. The first `pinned`
        factors stay where the plan has them.
        """
        graph = plan.graph
        buckets = plan.flat if merged else plan.flat._replace(within=np.full(len(plan.order), -1))
        start, variables, kept, owner, sizes = _cliques(graph, buckets, pinned)
        order = np.arange(len(sizes))
        if plan.size > large and len(crowded := np.flatnonzero(sizes > large)):
            groups = _Groups(graph, variables[kept], offsets(kept)[start], owner, large)
            operands: dict[int, list[int]] = {clique: [] for clique in crowded.tolist()}
            for table in (pinned + np.flatnonzero(np.isin(owner[pinned:], crowded))).tolist():
                operands[groups.owner[table]].append(table)
            for clique, tables in operands.items():
                groups.gather(clique, sizes[clique], tables, float(clique))
            more_start, more = flatten(groups.scopes)
            start = np.append(start, more_start[1:] + start[-1])
            variables = np.append(variables, more)
            kept = np.append(kept, np.ones(len(more), np.bool_))
            owner = np.array(groups.owner)
            order = np.argsort(np.append(order, groups.times), kind="stable")
        tree = cls(graph.cards, start, variables, kept, np.empty(len(order), np.int64), owner, order)
        _arrange(tree, graph.cards * len(plan.order) + np.argsort(plan.order))
        return tree


class _Groups:
    """Every operand costs a pass over its clique. Small ones can share a pass, through a new clique over their
    variables that sums nothing out.

    Attributes:
        scopes: The variables of each new clique.
        times: Where each comes in the upward order.
    """

    def __init__(self, graph: Hypergraph, separators: Ints, separator_start: Ints, owner: Ints, large: float) -> None:
        self._cards = graph.cards.tolist()
        self._large = large
        self._first_new = len(separator_start) - 1
        self._start = np.append(graph.start, separator_start[1:] + graph.start[-1]).tolist()
        self._scope = np.append(graph.scope, separators).tolist()
        self.owner: list[int] = owner.tolist()
        self.scopes: list[list[int]] = []
        self.times: list[float] = []

    def gather(self, clique: int, size: float, tables: list[int], time: float) -> None:
        """Group some of a clique's operands. The new cliques run just before `time`."""
        if len(tables) < 2:
            return
        scopes = {table: set(self._scope[self._start[table] : self._start[table + 1]]) for table in tables}
        sizes = {table: self._size(scope) for table, scope in scopes.items()}
        limit = min(size / _GROUP_SHARE, max([_SMALL_TABLE, *sizes.values()]))
        groups: list[tuple[set[int], list[int]]] = []
        for table in sorted((table for table in tables if sizes[table] <= limit), key=sizes.__getitem__, reverse=True):
            joined = [self._size(scope | scopes[table]) for scope, _ in groups]
            if joined and min(joined) <= limit:
                scope, members = groups[joined.index(min(joined))]
                scope |= scopes[table]
                members.append(table)
            else:
                groups.append((set(scopes[table]), [table]))
        for scope, members in groups:
            if len(members) > 1:
                new = self._first_new + len(self.scopes)
                self.scopes.append(sorted(scope))
                self.times.append(time - 2**-10)
                self.owner.append(clique)
                for table in members:
                    self.owner[table] = new
                if self._size(scope) > self._large:  # each level is six times smaller, so there are only a few
                    self.gather(new, self._size(scope), members, time - 2**-10)

    def _size(self, scope: set[int]) -> int:
        return math.prod(map(self._cards.__getitem__, scope))


@kernel
def _cliques(graph: Hypergraph, buckets: Buckets, pinned: int) -> tuple[Ints, Ints, Bools, Ints, Floats]:
    """A clique for each run of buckets that lie within one another, and for each factor without variables."""
    bucket_start, members, parent, home, bucket_sizes, within = buckets
    steps = len(parent)
    factors = len(home)
    start = np.zeros(steps + factors + 1, np.int64)
    variables = np.zeros(len(members), np.int64)
    kept = np.zeros(len(members), np.bool_)
    owner = np.zeros(2 * factors + steps, np.int64)
    sizes = np.zeros(steps + factors)
    head = np.zeros(steps, np.int64)  # the largest bucket of each step's run
    clique_of = np.zeros(steps, np.int64)  # by head
    smallest = np.full(steps, -1)  # the smallest clique that holds each variable
    count = 0
    for step in range(steps):
        head[step] = step if within[step] < 0 else head[within[step]]
        if parent[step] >= 0 and within[parent[step]] == step:
            continue
        first, stop = bucket_start[head[step]], bucket_start[head[step] + 1]
        clique_of[head[step]] = count
        sizes[count] = bucket_sizes[head[step]]
        owner[factors + count] = parent[step]
        start[count + 1] = start[count] + stop - first
        for k in range(first, stop):
            v = variables[start[count] + k - first] = members[k]
            kept[start[count] + k - first] = stop - k < bucket_start[step + 1] - bucket_start[step]
            if smallest[v] < 0 or sizes[count] < sizes[smallest[v]]:
                smallest[v] = count
        count += 1
    for message in range(factors, factors + count):
        if owner[message] >= 0:
            owner[message] = clique_of[head[owner[message]]]
    for f in range(factors):
        if home[f] < 0:
            owner[f] = count
            owner[factors + count] = -1
            start[count + 1] = start[count]
            sizes[count] = 1.0
            count += 1
        elif f >= pinned and graph.start[f + 1] - graph.start[f] == 1:
            owner[f] = smallest[graph.scope[graph.start[f]]]
        else:
            owner[f] = clique_of[head[home[f]]]
    return start[: count + 1], variables[: start[count]], kept[: start[count]], owner[: factors + count], sizes[:count]


@lean_kernel
def _arrange(tree: ArrangedTree, key: Ints) -> None:
    """Put each clique's variables in loop order, by two insertion sorts, and choose its `split`.

    All cliques sort by one key, so their tables line up in long runs, with the variable of most states fastest. In the
    outer loops the separator comes first, so that threads can write to separate parts of a message.
    """
    cards, start, variables, kept, split, _, _ = tree
    for c in range(len(split)):
        first, stop = start[c], start[c + 1]
        for by_key in (True, False):
            for k in range(first + 1, stop):
                at = k
                while at > first and (
                    key[variables[at - 1]] > key[variables[at]] if by_key else kept[at] > kept[at - 1]
                ):
                    variables[at - 1], variables[at] = variables[at], variables[at - 1]
                    kept[at - 1], kept[at] = kept[at], kept[at - 1]
                    at -= 1
            inner = 1
            while by_key and stop > first and (inner < 32 or inner * cards[variables[stop - 1]] <= _BLOCK):
                stop -= 1
                inner *= cards[variables[stop]]
        split[c] = stop
