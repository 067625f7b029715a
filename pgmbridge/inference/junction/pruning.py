"""Dropping the products that are zero whatever the evidence, from a tree that will be asked many questions.

Evidence can only add zeros. So a product is *live* if, without evidence, both its operands are positive and it goes to
an entry that a live product reads. A join with few live products becomes a list of them (Jensen and Andersen 1990).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Ints, offsets
from pgmbridge.core.budget import settings
from pgmbridge.core.jit import lean_kernel
from pgmbridge.inference.junction.contraction import TreeArrays, row_maps
from pgmbridge.inference.junction.program import ENTRY_WORK, NODE_WORK, TreeProgram


def pruned(program: TreeProgram, space: TreeArrays) -> TreeProgram:
    """The program with lists where they are quicker, for plain numbers. `space` holds its tables without evidence."""
    nodes = program.nodes.copy()
    live = np.zeros(len(space.values), np.bool_)
    live[nodes["value"][nodes["parent"] < 0]] = True
    counts = np.zeros(len(nodes), np.int64)
    _mark_live(space, live, counts)
    work = NODE_WORK + costs.seconds(entries=1.3) * counts
    clearing = ENTRY_WORK * nodes["entries"] / 8
    is_listed = (nodes["left"] >= 0) & (work + clearing < nodes["work"])
    is_listed &= 12 * np.cumsum(counts * is_listed) < settings.memory / 2  # the other half is for the tables
    is_compact = is_listed & is_listed[nodes["parent"]]  # a table between two lists drops its dead entries too

    places = len(program.maps) + offsets(3 * counts * is_listed)
    maps = np.empty(places[-1], np.uint32)
    maps[: places[0]] = program.maps
    numbers = np.empty(len(live), np.uint32)
    _list_products(space, live, is_listed, is_compact, numbers, maps, places, nodes["entries"])
    nodes["value"] = offsets(nodes["entries"])[:-1]
    for field, new in (("maps", places[:-1]), ("rows", counts), ("terms", 1), ("width", 1), ("work", work)):
        nodes[field] = np.where(is_listed, new, nodes[field])
    return replace(program, nodes=nodes, maps=maps, room=program.room._replace(values=int(nodes["entries"].sum())))


@lean_kernel
def _mark_live(space: TreeArrays, live: Bools, counts: Ints) -> None:
    """From the roots down, count each join's live products and mark the entries that they read."""
    for t in range(len(counts) - 1, -1, -1):
        if space.nodes[t].left >= 0:
            counts[t] = _live_products(space, t, live, space.maps[:0], space.maps[:0])


@lean_kernel
def _list_products(
    space: TreeArrays,
    live: Bools,
    is_listed: Bools,
    is_compact: Bools,
    numbers: Ints,
    maps: Ints,
    places: Ints,
    entries: Ints,
) -> None:
    """Give each table's entries their new `numbers`, count them, and write the lists at their `places`."""
    for t in range(len(is_listed)):
        node = space.nodes[t]
        if is_listed[t] or is_listed[node.parent]:
            count = 0
            for at in range(node.value, node.value + node.entries):
                numbers[at] = count
                count += live[at] or not is_compact[t]
            entries[t] = count
        if is_listed[t]:
            _live_products(space, t, live, numbers, maps[places[t] : places[t + 1]])


@lean_kernel
def _live_products(space: TreeArrays, t: int, live: Bools, numbers: Ints, listed: Ints) -> int:
    """Count a join's live products and mark what they read. If `listed` has room, write their three maps there."""
    node = space.nodes[t]
    values = space.values
    in_result, in_left, in_right, in_row = row_maps(space.maps, node)
    rows = len(listed) // 3
    count = 0
    for r in range(node.rows):
        result = node.value + in_result[r]
        for k in range(node.terms):
            left = space.nodes[node.left].value + in_left[r] + k * node.width
            right = space.nodes[node.right].value + in_right[r] + k * (node.width if node.step else 1)
            for i in range(node.width if node.step or values[right] > 0 else 0):
                a = np.uint64(left + i)
                b = np.uint64(right + i * node.step)
                c = np.uint64(result + in_row[i])
                if values[a] > 0 and values[b] > 0 and live[c]:
                    live[a] = live[b] = True
                    if rows:
                        listed[count] = numbers[c]
                        listed[rows + count] = numbers[a]
                        listed[2 * rows + count] = numbers[b]
                    count += 1
    return count
