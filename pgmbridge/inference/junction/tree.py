"""The shape of a binary join tree (Shenoy 1997): a junction tree in which tables are multiplied two at a time.

A *join* multiplies two tables and sums out every variable that no other table still mentions. That is a product of
matrices, which does several multiplications for each number that it reads or writes. A clique's own table, which is
larger than any of its joins' results, is usually never made.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Ints
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.graphs.plan import Buckets, Hypergraph, Plan

Records = NDArray[Any]

SHAPE = np.dtype(
    [
        *((name, np.int64) for name in ("first", "stop", "left", "right", "parent", "table", "eliminated", "leaves")),
        *((name, np.float64) for name in ("entries", "products")),
    ]
)
"""A node is a table of so many `entries` over `variables[first:stop]`.

A leaf has no `left` or `right` (-1), and is the plan's scope number `table`, or all ones if that is -1. A join takes so
many `products`, and in a tree that is not merged it sums out the variable `eliminated`, or none (-1).
A root has no `parent` and no variables. The left operand is the one made of more `leaves`, and it runs first, so that
few tables wait for their joins at any time (Sethi and Ullman 1970).
"""

_WINDOW = 12  # tables among which the cheapest pair is sought
_CROWD = 48  # a bucket that receives more tables is joined on its own, so that the next one's tables stay smaller
_ENTRY_COST = 6  # storing an entry costs as much as this many products
_ONES: Any = np.int64(-1)  # NumPy's integers, since Numba would compile a kernel again for each literal
_ANY: Any = np.int64(-1)
_NO_VARIABLE: Any = np.int64(-2)


class JoinTree(NamedTuple):
    """Nodes of the type `SHAPE`. Each comes straight after its two subtrees."""

    cards: Ints
    variables: Ints
    nodes: Records

    @classmethod
    def of(cls, plan: Plan, merged: bool = True) -> JoinTree:
        """The tree that joins the tables of each of the plan's maximal cliques, in whichever order is cheap.

        If not `merged`, it takes a bucket at a time, and eliminates the variables singly and just as the plan does.
        """
        graph = plan.graph
        most = 2 * len(plan.home) + 4 * len(plan.order)
        tree = cls(graph.cards, np.empty(most * (plan.width + 1), np.int64), np.zeros(most, SHAPE))
        nodes = np.empty(most, SHAPE)
        count = _grow(tree, graph, plan.flat, plan.order, plan.received, merged, nodes)
        return cls(graph.cards, tree.variables, nodes[:count])


@inline_kernel
def scope_of(node: np.record) -> slice:
    """Where a node's variables lie among the tree's."""
    return slice(node.first, node.stop)


class _Growth(NamedTuple):
    """A tree that is being built.

    Attributes:
        used: How many of the tree's nodes, and of its variables, there are so far.
        mentions: For each variable, how many of the tables that wait to be joined hold it.
        unary: For each variable, the product of the tables over it alone, which waits apart; or -1.
        marks: All 0, except within one step.
    """

    tree: JoinTree
    used: Ints
    mentions: Ints
    unary: Ints
    marks: Ints


@kernel
def _grow(
    tree: JoinTree, graph: Hypergraph, buckets: Buckets, order: Ints, received: Ints, merged: bool, ordered: Records
) -> int:
    """Build the tree, write its nodes to `ordered`, and return their number."""
    steps = len(order)
    growth = _Growth(
        tree, np.zeros(2, np.int64), np.zeros(steps, np.int64), np.full(steps, -1), np.zeros(steps, np.int64)
    )
    clique = np.zeros(steps, np.int64)  # the last step of the clique that each bucket lies in
    for step in range(steps - 1, -1, -1):
        above = buckets.parent[step]
        goes_on = merged and above >= 0 and buckets.within[above] == step and received[step] <= _CROWD
        clique[step] = clique[above] if goes_on else step
    first_waiting = np.full(steps, -1)  # each clique's tables are a linked list
    next_waiting = np.full(len(tree.nodes), -1)

    for table in range(len(buckets.home)):
        scope = graph.scope[graph.start[table] : graph.start[table + 1]]
        t = _leaf(growth, scope, table)
        if len(scope) == 1:
            other = growth.unary[scope[0]]
            growth.unary[scope[0]] = t if other < 0 else _join(growth, other, t, _NO_VARIABLE)
        elif len(scope):
            for v in scope:
                growth.mentions[v] += 1
            next_waiting[t] = first_waiting[clique[buckets.home[table]]]
            first_waiting[clique[buckets.home[table]]] = t
    first_join = growth.used[0]

    waiting = np.zeros(len(tree.nodes), np.int64)
    for step in range(steps):
        if clique[step] != step:
            continue
        if first_waiting[step] < 0:
            first_waiting[step] = _leaf(growth, order[step : step + 1], _ONES)
            growth.mentions[order[step]] = 1
        allowed = _ANY if merged else order[step]
        count = 0
        t = first_waiting[step]
        while t >= 0:
            waiting[count] = _without_lone_variables(growth, t, allowed)
            count += 1
            t = next_waiting[t]
        message = _join_all(growth, waiting[:count], allowed)
        if buckets.parent[step] >= 0:
            next_waiting[message] = first_waiting[clique[buckets.parent[step]]]
            first_waiting[clique[buckets.parent[step]]] = message

    _attach_unary_tables(growth, first_join, first_waiting)
    _write_in_order(tree.nodes[: growth.used[0]], waiting, ordered)
    return int(growth.used[0])


@lean_kernel
def _leaf(growth: _Growth, scope: Ints, table: int) -> int:
    """Add a node over these variables, and return its number."""
    tree = growth.tree
    t = growth.used[0]
    node = tree.nodes[t]
    node.left = node.right = node.parent = node.eliminated = -1
    node.table = table
    node.leaves = 1
    node.first = node.stop = growth.used[1]
    node.entries = 1.0
    node.products = 0.0
    for v in scope:
        tree.variables[node.stop] = v
        node.stop += 1
        node.entries *= tree.cards[v]
    growth.used[0] += 1
    growth.used[1] = node.stop
    return int(t)


@lean_kernel
def _pair(growth: _Growth, left: int, right: int, allowed: int) -> tuple[int, float, float]:
    """The scope of a join, written after the variables in use. Returns its length, its entries, and the products."""
    cards, variables, nodes = growth.tree
    for v in variables[scope_of(nodes[left])]:
        growth.marks[v] += 1
    for v in variables[scope_of(nodes[right])]:
        growth.marks[v] += 1
    length = 0
    entries = products = 1.0
    for t in (left, right):
        for v in variables[scope_of(nodes[t])]:
            is_summed = growth.marks[v] == 2 == growth.mentions[v] and allowed in (_ANY, v)
            if growth.marks[v] and not is_summed:
                variables[growth.used[1] + length] = v
                length += 1
                entries *= cards[v]
            products *= cards[v] if growth.marks[v] else 1
            growth.marks[v] = 0
    return length, entries, products


@lean_kernel
def _join(growth: _Growth, left: int, right: int, allowed: int) -> int:
    """Add the join of two tables, and return its number. The variable that it may sum out is `allowed`."""
    _, variables, nodes = growth.tree
    length, _, products = _pair(growth, left, right, allowed)
    t = _leaf(growth, variables[growth.used[1] : growth.used[1] + length], _ONES)
    node = nodes[t]
    node.left, node.right = (left, right) if nodes[left].leaves >= nodes[right].leaves else (right, left)
    node.leaves = nodes[left].leaves + nodes[right].leaves
    node.products = products
    node.eliminated = allowed if products > node.entries else -1
    nodes[left].parent = nodes[right].parent = t
    if allowed != _NO_VARIABLE:  # or else it is a unary table that is joined, which is not counted
        for v in variables[scope_of(node)]:
            growth.mentions[v] += 1
        for operand in (left, right):
            for v in variables[scope_of(nodes[operand])]:
                growth.mentions[v] -= 1
    return t


@lean_kernel
def _without_lone_variables(growth: _Growth, t: int, allowed: int) -> int:
    """Sum out the variables that only this table holds, by joining it with their unary tables or with ones."""
    _, variables, nodes = growth.tree
    for k in range(nodes[t].first, nodes[t].stop):
        v = variables[k]
        if growth.mentions[v] == 1 and allowed in (_ANY, v):
            unary = growth.unary[v]
            growth.unary[v] = -1
            growth.mentions[v] = 2
            t = _join(growth, t, unary if unary >= 0 else _leaf(growth, variables[k : k + 1], _ONES), v)
    return t


@lean_kernel
def _join_all(growth: _Growth, tables: Ints, allowed: int) -> int:
    """Join a clique's tables into its message. Among the smallest few, the cheapest pair always goes next."""
    nodes = growth.tree.nodes
    gap = 1 if len(tables) > _WINDOW else 0
    while 0 < gap < len(tables) // 3:
        gap = 3 * gap + 1
    while gap:  # Shell's sort, largest first
        for k in range(gap, len(tables)):
            at = k
            while at >= gap and nodes[tables[at - gap]].entries < nodes[tables[at]].entries:
                tables[at - gap], tables[at] = tables[at], tables[at - gap]
                at -= gap
        gap //= 3
    for count in range(len(tables), 1, -1):
        least = np.inf
        first = second = count - 1
        for i in range(max(count - _WINDOW, 0), count):
            for j in range(i + 1, count):
                _, entries, products = _pair(growth, tables[i], tables[j], allowed)
                larger = max(nodes[tables[i]].entries, nodes[tables[j]].entries)
                cost = products + _ENTRY_COST * (entries - larger / 2)
                if cost < least:
                    least = cost
                    first = i
                    second = j
        tables[first] = _join(growth, tables[first], tables[second], allowed)
        tables[second] = tables[count - 1]
    return int(tables[0])


@lean_kernel
def _attach_unary_tables(growth: _Growth, first_join: int, smallest: Ints) -> None:
    """Join each variable's unary table to the smallest table that holds the variable, where it costs least."""
    _, variables, nodes = growth.tree
    for v in range(len(smallest)):
        smallest[v] = -1
    for t in range(growth.used[0]):
        if t >= first_join or nodes[t].stop - nodes[t].first > 1:
            for v in variables[scope_of(nodes[t])]:
                if smallest[v] < 0 or nodes[t].entries <= nodes[smallest[v]].entries:
                    smallest[v] = t
    for v in range(len(smallest)):
        if growth.unary[v] >= 0:
            host = smallest[v]
            above = nodes[host].parent
            joined = _join(growth, host, growth.unary[v], _NO_VARIABLE)
            nodes[joined].parent = above
            if nodes[above].left == host:
                nodes[above].left = joined
            else:
                nodes[above].right = joined


@lean_kernel
def _write_in_order(nodes: Records, stack: Ints, ordered: Records) -> None:
    """Walk down from each root, and write the nodes from the last place to the first with their new numbers."""
    depth = 0
    for t in range(len(nodes)):
        stack[depth] = t
        depth += nodes[t].parent < 0
    for at in range(len(nodes) - 1, -1, -1):
        depth -= 1
        ordered[at] = nodes[stack[depth]]
        node = ordered[at]
        if node.parent >= 0 and node.parent != at + 1:
            ordered[node.parent].left = at
        if node.left >= 0:
            nodes[node.left].parent = nodes[node.right].parent = at
            stack[depth] = node.left
            stack[depth + 1] = node.right
            depth += 2
            node.right = at - 1
