"""A junction tree as index maps, so that one loop can multiply tables over any variables.

A clique multiplies some tables, its *operands*: factors, evidence, and the messages of its children. Its own entries
are never stored, but are visited in blocks. For each operand, an outer map gives the position in the table at which
each block starts, and an inner map gives the position of each run of entries within a block. So the maps are tiny
however large the clique is.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Ints, offsets
from pgmbridge.core.factors import row_major_strides
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.inference.junction.stages import Stages
from pgmbridge.inference.junction.tree import ArrangedTree

Records = NDArray[Any]

FACTOR, MARGINAL, MESSAGE = range(3)
"""The kinds of table. A marginal receives the posterior of its variables, and can bring evidence on them in."""

CLIQUE = np.dtype([(name, np.int64) for name in ("first", "stop", "inner", "blocks", "summed", "maximize")])
"""A clique has the operands `first:stop`, of which the first is its own message to its parent. It has `blocks` blocks
of `inner` entries, and `summed` blocks in a row add to the same part of that message. With `maximize`, the message
takes their largest term instead."""

OPERAND = np.dtype([(name, np.int64) for name in ("table", "run", "step", "inner", "outer")])
"""How a clique indexes a `table`. Within a `run` of the clique's entries the position moves by `step`, which is 0 or
1. `inner` and `outer` say where the two maps begin."""

TABLE = np.dtype(
    [
        *((name, np.int64) for name in ("source", "sink", "length", "above")),
        *((name, np.float64) for name in ("least", "scale", "work")),
        ("kind", np.int8),
        ("active", np.bool_),
        ("wanted", np.bool_),
    ],
    align=True,
)
"""What a propagation knows about one table, so that it can skip the cliques that a question does not touch.

The upward pass reads the table's numbers at `source`, unless it is not `active` and so is all ones. The downward pass
adds its posterior up at `sink`, if that is `wanted`. `above` is the message of the clique that it is an operand of.
Its numbers have been divided by `scale`, and `least` is the least of them that is not zero. For a message, `work`
counts the entries that a pass over its clique touches."""

_LARGE_CLIQUE = 1_500_000
_SEGMENT = 200_000_000


class Segment(NamedTuple):
    """The cliques `first:stop`. If `large`, that is one clique which is worth sharing among threads."""

    first: int
    stop: int
    large: bool


class TableScopes(NamedTuple):
    """Table t is over the tree's variables `scope[start[t]:start[t + 1]]`, and belongs to the clique `owner[t]`."""

    start: Ints
    scope: Ints
    strides: Ints
    owner: Ints

    @classmethod
    def dense(cls, cards: Ints, start: Ints, scope: Ints, owner: Ints) -> TableScopes:
        """Tables in which the last variable changes fastest."""
        return cls(start, scope, row_major_strides(cards, start, scope), owner)

    def followed_by(self, more: TableScopes) -> TableScopes:
        return TableScopes(*map(np.concatenate, zip(self, (more.start[1:] + self.start[-1], *more[1:]), strict=True)))


@dataclass(frozen=True, eq=False)
class TreeProgram:
    """The cliques in the order of the upward pass, with their operands and maps. The messages are the last tables.

    Attributes:
        results: How many of the first sinks hold results. Messages use the rest in turn.
        stages: How messages share their sources, if they do.
    """

    cliques: Records
    operands: Records
    maps: Ints
    tables: Records
    scopes: TableScopes
    results: int = 0
    stages: Stages | None = None

    @classmethod
    def of(cls, tree: ArrangedTree, given: TableScopes) -> TreeProgram:
        """The program for these factors and marginals, which have yet to be given their sources and sinks."""
        count = len(tree.order)
        separators = offsets(tree.kept)[tree.start], tree.variables[tree.kept]
        scopes = given.followed_by(TableScopes.dense(tree.cards, *separators, tree.owner[len(tree.owner) - count :]))
        by_owner = np.argsort(scopes.owner, kind="stable")
        owned = np.searchsorted(scopes.owner[by_owner], np.arange(count + 1))
        cliques = np.zeros(count, CLIQUE)
        operands = np.zeros(count + owned[-1] - owned[0], OPERAND)
        tables = np.zeros(len(by_owner), TABLE)
        maps = _lay_out(tree, scopes, by_owner, owned, cliques, operands, tables)
        return cls(cliques, operands, maps, tables, scopes)

    def placed(self, sources: int, results: int, staged: bool = False) -> TreeProgram:
        """Give the messages their places, after the `sources` and `results` that the other tables have taken."""
        _place(self.cliques, self.operands, self.tables, sources, results)
        if not staged:
            return replace(self, results=results)
        messages = self.messages
        sender = np.full(len(self.tables) + 1, -1)
        sender[messages] = np.arange(len(messages))
        lengths = self.tables["length"][messages]
        stages = Stages.of(lengths.astype(np.float64), sender[self.tables["above"][messages]])
        self.tables["source"][messages] = sources + stages.places(lengths)
        return replace(self, results=results, stages=stages)

    @cached_property
    def messages(self) -> Ints:
        """The table that is each clique's message."""
        return self.operands["table"][self.cliques["first"]]

    @cached_property
    def room(self) -> tuple[int, int, int]:
        """How many numbers a propagation needs for its sources, its sinks and one block."""
        return _room(self.cliques, self.tables, self.results)

    @cached_property
    def segments(self) -> list[Segment]:
        """The cliques as ranges that take a moment each. A range lies in one stage, and is local throughout or not."""
        work = self.tables["work"][self.messages]
        if work.sum() < _LARGE_CLIQUE and self.stages is None:
            return [Segment(0, len(work), False)]
        large = (work > _LARGE_CLIQUE) & (self.cliques["blocks"] > 1)
        changes = np.diff([np.cumsum(work) // _SEGMENT, *(self.stages[:2] if self.stages else ())]).any(axis=0)
        bounds = [0, *(np.flatnonzero(large[1:] | large[:-1] | changes) + 1).tolist(), len(work)]
        return [Segment(first, stop, bool(large[first])) for first, stop in pairwise(bounds)]


@lean_kernel
def _write_map(maps: Ints, at: int, cards: Ints, variables: Ints, stride_of: Ints) -> int:
    """Write the position of every assignment of these variables, and return where the map ends."""
    maps[at] = 0
    size = 1
    for k in range(len(variables) - 1, -1, -1):
        stride = stride_of[variables[k]]
        for i in range(at + size, at + size * cards[variables[k]]):
            maps[np.uint64(i)] = maps[np.uint64(i - size)] + stride
        size *= cards[variables[k]]
    return at + size


@kernel
def _lay_out(
    tree: ArrangedTree,
    scopes: TableScopes,
    by_owner: Ints,
    owned: Ints,
    cliques: Records,
    operands: Records,
    tables: Records,
) -> Ints:
    """Fill in the records, and return the maps. Clique c owns the tables `by_owner[owned[c]:owned[c + 1]]`."""
    cards, start, variables, kept, split, _, order = tree
    first_message = len(tables) - len(cliques)
    room = count = 0
    for i, c in enumerate(order):
        clique = cliques[i]
        clique.first = count
        clique.stop = count = count + 1 + owned[c + 1] - owned[c]
        clique.inner = clique.blocks = clique.summed = 1
        for k in range(start[c], split[c]):
            clique.blocks *= cards[variables[k]]
            clique.summed *= 1 if kept[k] else cards[variables[k]]
        for k in range(split[c], start[c + 1]):
            clique.inner *= cards[variables[k]]
        room += (clique.inner + clique.blocks) * (clique.stop - clique.first)
        tables[first_message + c].kind = MESSAGE
        tables[first_message + c].above = -1
    maps = np.empty(room, np.uint32)
    stride_of = np.zeros(len(cards), np.int64)
    at = 0
    for i, c in enumerate(order):
        clique = cliques[i]
        for p in range(clique.first, clique.stop):
            operand = operands[p]
            t = first_message + c
            if p > clique.first:
                t = by_owner[owned[c] + p - clique.first - 1]
                tables[t].above = first_message + c
            operand.table = t
            tables[t].length = 1
            for k in range(scopes.start[t], scopes.start[t + 1]):
                stride_of[scopes.scope[k]] = scopes.strides[k]
                tables[t].length += scopes.strides[k] * (cards[scopes.scope[k]] - 1)
            stop = start[c + 1]  # the variables from here on make up one run
            operand.run = 1
            operand.step = stop > split[c] and stride_of[variables[stop - 1]] > 0
            while stop > split[c] and stride_of[variables[stop - 1]] == operand.step * operand.run:
                stop -= 1
                operand.run *= cards[variables[stop]]
            if operand.run < (8 if operand.step else 3) and (operand.step or operand.run < clique.inner):
                stop = start[c + 1]  # too short to be worth a loop of its own
                operand.run = operand.step = 1
            operand.inner = at
            operand.outer = _write_map(maps, at, cards, variables[split[c] : stop], stride_of)
            at = _write_map(maps, operand.outer, cards, variables[start[c] : split[c]], stride_of)
            for k in range(scopes.start[t], scopes.start[t + 1]):
                stride_of[scopes.scope[k]] = 0
    return maps[:at]


@lean_kernel
def _place(cliques: Records, operands: Records, tables: Records, sources: int, results: int) -> None:
    """Each message has a source to itself. A sink is needed only during one step, so the steps share theirs."""
    for clique in cliques:
        message = tables[operands[clique.first].table]
        message.source = sources
        message.sink = sinks = results
        message.least = message.scale = 1.0
        message.work = (clique.stop - clique.first) * (clique.inner * clique.blocks + 30)
        sources += message.length
        for p in range(clique.first + 1, clique.stop):
            table = tables[operands[p].table]
            if table.kind == MESSAGE:
                table.sink = sinks
                sinks += table.length


@lean_kernel
def _room(cliques: Records, tables: Records, results: int) -> tuple[int, int, int]:
    sources = sinks = results
    block = 1
    for table in tables:
        if table.kind != FACTOR:
            sources = max(sources, table.source + table.length)
            sinks = max(sinks, table.sink + table.length)
    for clique in cliques:
        block = max(block, clique.inner)
    return sources, sinks, block
