"""A join tree as index maps, so that one loop can join tables over any variables.

A join's variables fall into four groups. Those of the result are in both operands, in the left alone, or in the right
alone, and the rest are summed out. A few of the result's variables span a *row*, which is computed with vector
instructions. Each table is stored in the order that suits the join that reads it:

    left:   both, left alone,  summed, row
    right:  both, right alone, summed, row (if it has those variables)

So a row is a sum of terms that lie side by side, and only writing it to the result takes an index for each entry.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Ints
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.inference.junction.stages import Stages
from pgmbridge.inference.junction.tree import JoinTree, Records, scope_of

FACTOR, LIKELIHOOD, SUM, MAX = range(4)
"""The kinds of node. A leaf holds a factor, or the evidence on some variables. A join sums or maximises."""

NODE = np.dtype(
    [
        *((name, np.int64) for name in ("left", "right", "parent", "entries", "value", "gradient", "maps")),
        *((name, np.int64) for name in ("rows", "columns", "terms", "width", "source", "shift")),
        *((name, np.float64) for name in ("work", "least", "scale", "log_scale")),
        *((name, np.int8) for name in ("kind", "step")),
        *((name, np.bool_) for name in ("stale", "wanted")),
    ],
    align=True,
)
"""A node of the tree, whose table is at `value` among all the values, and its derivatives at `gradient`.

A join has `rows` of `width` entries, each a sum of so many `terms`. `columns` rows in a run read the same part of the
left operand. `step` is 1 if the right operand varies along a row, and else 0. At `maps` are each row's position in the
result, in the left operand and in the right, and then each entry's position within a row of the result.

At a leaf's `maps` is the position of each entry from `source + shift`, where the shift selects observed states.

`work` is the predicted time of a pass over the node. The other fields change as cases are propagated. The table has
been divided by `scale`, and `log_scale` adds up the logs of the scales in its subtree. `least` is its least entry that
is not zero. It is `stale` if the evidence below it has changed, and `wanted` if a posterior below it is.
"""

_BOTH, _LEFT, _RIGHT, _SUMMED, _ROW = range(5)
_SHORT_ROW = 32  # a row takes more variables until it is this long, and then as long as it stays within the next limit
_LONG_ROW = 512  # which leaves room in the first-level cache for its terms
_LARGE_JOIN = 1e-3  # seconds of work that are worth sharing among threads
_SEGMENT = 0.1

# What a pass takes for each node, each entry of its table, each term of a row, and each product.
NODE_WORK = costs.seconds(logs=3)
ENTRY_WORK = costs.seconds(entries=0.8)
_TERM_WORK = costs.seconds(entries=3)
_PRODUCT_WORK = costs.seconds(products=1)


class Leaves(NamedTuple):
    """Table t is over the tree's variables `scope[start[t]:start[t + 1]]`, and lies at `sources[t]` with `strides`.

    The first `factors` tables lie among the potentials, and the others among the likelihoods. The last source is that
    of a likelihood of 1.
    """

    start: Ints
    scope: Ints
    strides: Ints
    sources: Ints
    factors: int


class Segment(NamedTuple):
    """The nodes `first:stop`. If `large`, that is one join which is worth sharing among threads."""

    first: int
    stop: int
    large: bool


class Room(NamedTuple):
    """How many numbers a propagation needs for each purpose."""

    values: int
    gradients: int
    row: int


@dataclass(frozen=True, eq=False)
class TreeProgram:
    """The nodes in the order of the upward pass, with their maps.

    Attributes:
        tree: The shape, with each table's variables in the order in which it is stored.
        leaf_of: The node that holds each table.
        is_shared: Whether tables share their places, so that none lasts until the next case.
        stages: How they do, if a downward pass is to follow.
    """

    tree: JoinTree
    nodes: Records
    maps: Ints
    leaf_of: Ints
    room: Room
    is_shared: bool = False
    stages: Stages | None = None

    @classmethod
    def of(cls, tree: JoinTree, leaves: Leaves) -> TreeProgram:
        """The program in which every table has a place of its own."""
        nodes = np.zeros(len(tree.nodes), NODE)
        leaf_of = np.empty(len(leaves.sources), np.int64)
        maps, values, gradients, row = _lay_out(tree, leaves, nodes, leaf_of)
        return cls(tree, nodes, maps, leaf_of, Room(values, gradients, row))

    def sharing(self, places: Ints, stages: Stages | None = None) -> TreeProgram:
        """The program with its tables at these places, which overlap."""
        self.nodes["value"] = places
        room = self.room._replace(values=int((places + self.nodes["entries"]).max(initial=0)))
        return replace(self, room=room, is_shared=True, stages=stages)

    @cached_property
    def segments(self) -> list[Segment]:
        """The nodes as ranges that take a moment each. A range lies in one stage."""
        if self.room.values < 10_000 and not self.is_shared:
            return [Segment(0, len(self.nodes), False)]
        work = self.nodes["work"]
        large = (work > _LARGE_JOIN) & (self.nodes["terms"] * self.nodes["width"] > 1)
        period = np.cumsum(work) // _SEGMENT + (self.stages.stage if self.stages else 0)  # neither ever falls
        bounds = [0, *(np.flatnonzero(large[1:] | large[:-1] | (np.diff(period) > 0)) + 1).tolist(), len(work)]
        return [Segment(first, stop, bool(large[first])) for first, stop in pairwise(bounds)]

    @cached_property
    def is_brief(self) -> bool:
        """Whether a pass takes a moment, and so needs no threads and shows no progress."""
        return len(self.segments) == 1 and not self.segments[0].large


@kernel
def _lay_out(tree: JoinTree, leaves: Leaves, nodes: Records, leaf_of: Ints) -> tuple[Ints, int, int, int]:
    """Fill in the nodes from the roots down, and return the maps and the `Room`."""
    cards, variables, shapes = tree
    groups = np.zeros(len(cards), np.int64)
    loops = np.zeros(len(cards), np.int64)
    strides = np.zeros(len(cards), np.int64)
    values = at = width = 0
    for t in range(len(nodes) - 1, -1, -1):
        node = nodes[t]
        node.left = shapes[t].left
        node.right = shapes[t].right
        node.parent = shapes[t].parent
        node.entries = shapes[t].entries
        node.stale = True
        node.work = NODE_WORK + ENTRY_WORK * node.entries
        node.maps = at
        if node.left < 0:
            node.kind = FACTOR if 0 <= shapes[t].table < leaves.factors else LIKELIHOOD
            node.source = leaves.sources[shapes[t].table]
            leaf_of[shapes[t].table] = t
            at += node.entries
        else:
            node.kind = SUM
            _arrange(tree, t, node, groups, loops)
            node.work += node.rows * node.terms * (_PRODUCT_WORK * node.width + _TERM_WORK * (node.width > 1))
            width = max(width, node.width)
            at += 3 * node.rows + node.width
    maps = np.empty(at, np.uint32)
    for t in range(len(nodes)):
        node = nodes[t]
        node.value = values
        values += node.entries
        table = shapes[t].table
        if node.left >= 0:
            _write_join_maps(tree, t, node, maps, loops, strides)
            continue
        for k in range(leaves.start[table], leaves.start[table + 1] if table >= 0 else 0):
            strides[leaves.scope[k]] = leaves.strides[k]
        own = variables[scope_of(shapes[t])]
        _write_map(maps[node.maps :], cards, own, strides)
        for v in own:
            strides[v] = 0
    return maps, values, _stack_gradients(nodes), width


@lean_kernel
def _arrange(tree: JoinTree, t: int, node: np.record, groups: Ints, loops: Ints) -> None:
    """Choose a join's row, and put its operands' variables in order. Within a group they keep the result's order."""
    cards, variables, shapes = tree
    result = variables[scope_of(shapes[t])]
    for v in variables[scope_of(shapes[node.right])]:
        groups[v] = _RIGHT
    for v in variables[scope_of(shapes[node.left])]:
        groups[v] = _SUMMED if groups[v] else _LEFT
    both = left = right = 1
    for v in result:
        groups[v] = _BOTH if groups[v] == _SUMMED else groups[v]
        both *= cards[v] if groups[v] == _BOTH else 1
        left *= cards[v] if groups[v] == _LEFT else 1
        right *= cards[v] if groups[v] == _RIGHT else 1
    if right > left:  # the left operand is the one with more variables of its own
        node.left, node.right = node.right, node.left
        left, right = right, left
        for v in result:
            groups[v] = _BOTH if groups[v] == _BOTH else _LEFT + _RIGHT - groups[v]
    node.columns = right
    node.terms = shapes[node.left].entries // (both * left)

    node.step = both > left and 2 * left < _SHORT_ROW
    node.width = 1
    if (both if node.step else left) >= min(max(node.terms, 4), _SHORT_ROW / 2):  # or else the terms are the vector
        for k in range(len(result) - 1, -1, -1):
            if groups[result[k]] == (_BOTH if node.step else _LEFT):
                if node.width >= _SHORT_ROW and node.width * cards[result[k]] > _LONG_ROW:
                    break
                node.width *= cards[result[k]]
                groups[result[k]] = _ROW
    node.rows = node.entries // node.width

    count = 0
    for group in range(_ROW + 1):
        for v in variables[scope_of(shapes[node.left])] if group == _SUMMED else result:
            if groups[v] == group:
                loops[count] = v
                count += 1
    at_left = shapes[node.left].first
    at_right = shapes[node.right].first
    for v in loops[:count]:
        if groups[v] != _RIGHT:
            variables[at_left] = v
            at_left += 1
        if groups[v] != _LEFT and (groups[v] != _ROW or node.step):
            variables[at_right] = v
            at_right += 1
        groups[v] = 0


@lean_kernel
def _write_join_maps(tree: JoinTree, t: int, node: np.record, maps: Ints, loops: Ints, strides: Ints) -> None:
    """The rows run through the left operand's leading variables, and then those that the right one has alone."""
    cards, variables, shapes = tree
    left = variables[scope_of(shapes[node.left])]
    right = variables[scope_of(shapes[node.right])]
    leading = len(left) - _trailing(cards, left, node.terms * node.width)
    shared = len(right) - _trailing(cards, right, node.terms * (node.width if node.step else 1))
    count = leading + _trailing(cards, right[:shared], node.columns)
    for k in range(count):
        loops[k] = left[k] if k < leading else right[shared - count + k]
    for position, table in enumerate((t, node.left, node.right)):
        scope = variables[scope_of(shapes[table])]
        stride = 1
        for k in range(len(scope) - 1, -1, -1):
            strides[scope[k]] = stride
            stride *= cards[scope[k]]
        _write_map(maps[node.maps + position * node.rows :], cards, loops[:count], strides)
        if position == 0:
            row = left[len(left) - _trailing(cards, left, node.width) :]
            _write_map(maps[node.maps + 3 * node.rows :], cards, row, strides)
        for v in scope:
            strides[v] = 0


@lean_kernel
def _trailing(cards: Ints, variables: Ints, entries: int) -> int:
    """How many of the last variables have so many assignments."""
    count = 0
    while entries > 1:
        count += 1
        entries //= cards[variables[len(variables) - count]]
    return count


@lean_kernel
def _write_map(positions: Ints, cards: Ints, variables: Ints, strides: Ints) -> None:
    """Write the position of every assignment of these variables, with the last changing fastest."""
    positions[0] = 0
    size = np.uint64(1)
    for k in range(len(variables) - 1, -1, -1):
        stride = strides[variables[k]]
        for state in range(1, cards[variables[k]]):
            part = positions[np.uint64(state) * size :]
            for i in range(size):
                part[i] = positions[i] + state * stride
        size *= np.uint64(cards[variables[k]])


@kernel
def _stack_gradients(nodes: Records) -> int:
    """A gradient is needed only until its operands have theirs, so they lie on two stacks, of even and of odd depth.

    Returns the room that both take.
    """
    stack = np.zeros(len(nodes), np.int64)  # which one each node is on
    other_top = np.zeros(len(nodes), np.int64)  # and the height of the other at that time
    heights = np.zeros(2, np.int64)
    for t in range(len(nodes) - 1, -1, -1):
        node = nodes[t]
        stack[t] = 0 if node.parent < 0 else 1 - stack[node.parent]
        heights[stack[t]] = max(heights[stack[t]], node.gradient + node.entries)
        if node.left >= 0:
            earlier = min(node.left, node.right)
            nodes[earlier].gradient = other_top[t]
            nodes[t - 1].gradient = other_top[t] + nodes[earlier].entries
            other_top[earlier] = other_top[t - 1] = node.gradient
    for t in range(len(nodes)):
        nodes[t].gradient += heights[0] * stack[t]
    return int(heights[0] + heights[1])
