"""A circuit's nodes as layers of equal shape, and the routes that their values take from one layer to another."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from pgmbridge.core.arrays import Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, PRODUCT, SUM
from pgmbridge.core.jit import kernel


@dataclass(eq=False)
class NodeGroup:
    """Nodes of one kind, height and shape, which a few array operations evaluate together.

    Attributes:
        nodes: (group, member) The sums of a group have the same children, and the leaves of a group one variable.
        inputs: The children of sums as (group, child), or of products as (child, group).
        crossing: If not 0, the sums' children multiply each of the first `crossing` of a row of `inputs` by each of the
            others. The sums then form those products themselves.
        sent: The rows of this block's values that later blocks read, for one of the `readers` after another.
        readers: The position of each such block, and how many rows it reads.
        arrival: Where each of `inputs` lies among the rows that arrive, earlier blocks' first.
    """

    kind: int
    nodes: Ints
    inputs: Ints
    crossing: int = 0
    sent: list[Ints] = field(default_factory=list)
    readers: dict[int, int] = field(default_factory=dict)
    arrival: Ints = field(default_factory=lambda: np.zeros(0, np.int64))


def blocks_of(circuit: Circuit) -> list[NodeGroup]:
    """Leaves first, then products and sums by turns, with the root alone at the end.

    Nodes stand in the order in which they are read, so that a regular circuit moves no values between its layers.

    >>> import pgmbridge as pb
    >>> [block.nodes.shape for block in blocks_of(pb.catalog.random_spn(4, width=3).structure)]
    [(4, 3), (2, 3), (1, 1)]
    """
    c = circuit
    blocks = list[NodeGroup]()
    read = 0
    shape = np.where(c.kind < INDICATOR, np.diff(c.start), c.cards[c.variable] * (c.kind > INDICATOR))
    keys = np.stack([shape, c.kind, -_heights(c.kind, c.start, c.child)])
    order = np.lexsort(keys)
    first_read = np.full(len(c), c.size + 1)
    first_read[c.root] = 0
    for alike in np.split(order, np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1):
        kind = int(c.kind[alike[0]])
        arity = len(c.children(alike[0]))
        wanted = alike[first_read[alike] <= c.size]  # leaves out the products that only sums with a crossing use
        for nodes in _grouped(c, wanted[np.argsort(first_read[wanted])]) if len(wanted) else ():
            children = c.child[c.start[nodes[:, :1]] + np.arange(arity)]
            blocks.append(
                NodeGroup(kind, nodes, *_crossed(c, children)) if kind == SUM else NodeGroup(kind, nodes, children.T)
            )
            inputs = blocks[-1].inputs.ravel()
            np.minimum.at(first_read, inputs, np.arange(read, read + len(inputs)))
            read += len(inputs)
    blocks.reverse()
    _connect(blocks, len(c))
    return blocks


def _grouped(c: Circuit, nodes: Ints) -> list[Ints]:
    """Nodes of one shape as arrays of (group, member), one for each size of group, in much the same order."""
    kind = c.kind[nodes[0]]
    if kind in (PRODUCT, INDICATOR) or len(nodes) == 1:
        return [nodes[:, None]]
    shared = c.child[c.start[nodes, None] + np.arange(len(c.children(nodes[0])))] if kind == SUM else c.variable[nodes]
    rows = shared.view(f"V{shared.nbytes // len(nodes)}").ravel()
    _, first, group, sizes = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(first[group], kind="stable")
    return [nodes[order][sizes[group[order]] == size].reshape(-1, size) for size in np.unique(sizes)]


def _crossed(c: Circuit, children: Ints) -> tuple[Ints, int]:
    """The `inputs` and the `crossing` of groups of sums that have these children."""
    if ((c.kind[children] == PRODUCT) & (c.start[children + 1] - c.start[children] == 2)).all():
        left, right = c.child[c.start[children]], c.child[c.start[children] + 1]
        columns = int(np.argmax(left[0] != left[0, 0]))
        if columns > 1 and children.shape[1] % columns == 0:
            left, right = (side.reshape(len(children), -1, columns) for side in (left, right))
            if (left == left[:, :, :1]).all() and (right == right[:, :1]).all():
                return np.hstack([left[:, :, 0], right[:, 0]]), left.shape[1]
    return children, 0


def _connect(blocks: list[NodeGroup], count: int) -> None:
    home = np.empty(count, np.int64)
    row = np.empty(count, np.int64)
    for position, block in enumerate(blocks):
        home[block.nodes] = position
        row[block.nodes.ravel()] = np.arange(block.nodes.size)
        if block.inputs.size:
            order = np.argsort(home[block.inputs.ravel()], kind="stable")
            inputs = block.inputs.ravel()[order]
            block.arrival = np.argsort(order)
            for part in np.split(inputs, np.flatnonzero(np.diff(home[inputs])) + 1):
                blocks[home[part[0]]].sent.append(row[part])
                blocks[home[part[0]]].readers[position] = len(part)


@kernel
def _heights(kind: Ints, start: Ints, child: Ints) -> Ints:
    """0 for a leaf, and otherwise the least number above the children's that is odd for a product, even for a sum."""
    heights = np.zeros(len(kind), np.int64)
    for node in range(len(kind)):
        for edge in range(start[node], start[node + 1]):
            heights[node] = max(heights[node], heights[child[edge]] + 1)
        if kind[node] < INDICATOR and heights[node] % 2 != (kind[node] == PRODUCT):
            heights[node] += 1
    return heights
