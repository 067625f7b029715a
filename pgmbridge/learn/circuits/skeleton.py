"""The shape of a hidden tree: a Chow-Liu tree cut into groups, with one hidden variable over each group."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets
from pgmbridge.core.circuit import Circuit
from pgmbridge.learn.chow_liu import spanning_tree
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.circuits.shrinkage import Singles

_LARGEST_TABLE = 150  # entries of P(variable | parent) for one hidden state


class TableGroup(NamedTuple):
    """Discrete variables whose tables have one shape, (variable, state of the parent, state), and those entries."""

    variables: Ints
    shape: tuple[int, int, int]
    entries: slice


class Numbers(NamedTuple):
    """The parameters of a hidden tree. The hidden state is the last axis of each array.

    Attributes:
        links: (group, state of the hidden variable above, state). For the first group all rows are equal.
        tables: (entry of the skeleton, state) Conditional probabilities.
    """

    links: Singles
    tables: Singles


class HiddenTree:
    """Each variable depends on the hidden variable of its group.

    It also depends on its parent in the tree, if both are discrete and in the same group, and the parent is never
    missing. The hidden variables are joined as their groups are. Groups of one give a hidden Chow-Liu tree, and a
    single group gives a mixture of Chow-Liu trees.

    Attributes:
        order: The variables, parents first.
        group: The group of each variable. Groups are numbered parents first.
        above: The parent of each group; -1 for the first.
        given: The observed parent of each variable, or -1.
        blocks: The layout of the discrete variables' tables in one array of `entries` rows.
        binned: Where the bins of the numeric variables follow. The last rows, one per variable, stand for a missing
            value.
        owner: The variable of each of those rows.
    """

    def __init__(self, coding: Coding, scores: Floats, complete: Bools, least: float, root: int) -> None:
        """Cut the best tree under `scores` into groups of at least `least` variables. Parents must be `complete`."""
        self.coding = coding
        self.order, parent = spanning_tree(scores, root)
        self.group, self.above = _cut(self.order, parent, least)
        cards = coding.domain.cards
        table = cards * cards[parent]
        linked = (parent >= 0) & (self.group == self.group[parent]) & (table > 0) & (table <= _LARGEST_TABLE)
        linked &= complete[parent]
        self.given = np.where(linked, parent, -1)
        self._contexts = np.where(linked, cards[parent], 1)
        layout = np.lexsort([cards, self._contexts, coding.is_binned])
        sizes = (self._contexts * coding.cards)[layout]
        start = offsets(sizes)
        self._first = start[np.argsort(layout)].astype(np.int32)
        self.blocks: list[TableGroup] = []
        for contexts, card in np.unique(np.stack([self._contexts, cards], axis=1)[cards > 0], axis=0).tolist():
            variables = np.flatnonzero((self._contexts == contexts) & (cards == card))
            first = self._first[variables[0]]
            entries = slice(first, first + len(variables) * contexts * card)
            self.blocks.append(TableGroup(variables, (len(variables), contexts, card), entries))
        self.binned = slice(start[np.count_nonzero(cards)], start[-1])
        self.owner = np.append(np.repeat(layout, sizes), np.arange(len(cards))).astype(np.int32)
        self.entries = len(self.owner)

    def entries_of(self, rows: Rows) -> Ints:
        """The table entry that each variable selects in each case."""
        strides = np.where(self.given >= 0, self.coding.cards, 0).astype(np.int32)
        entries = rows.codes[self.given] * strides[:, None]
        entries += rows.codes
        entries += self._first[:, None]
        np.copyto(entries, np.arange(self.binned.stop, self.entries)[:, None], "unsafe", where=rows.codes < 0)
        return entries

    def edges(self, states: int) -> int:
        """At most how many edges the circuit has if each hidden variable has this many states."""
        parents = np.unique(self.given[self.given >= 0])
        per_state = len(self.above) + self._contexts.sum() + self.coding.cards[parents] @ (self._contexts[parents] + 1)
        return int(states * (per_state + (len(self.above) - 1) * states))

    def states_within(self, states: int, max_size: float) -> int:
        """This many states, or as many fewer as it takes to keep within `max_size` edges."""
        while states > 1 and self.edges(states) > max_size:
            states -= math.ceil(states / 16)
        return states

    def circuit(self, numbers: Numbers) -> Circuit:
        """The hidden tree as a normalised circuit over the codes of the observed variables."""
        states = numbers.links.shape[-1]
        assembly = Assembly(self.coding.cards)
        in_group: list[list[Ints]] = [[] for _ in self.above]  # factors with the axis (hidden state)
        given_it: list[list[Ints]] = [[] for _ in self.order]  # factors with the axes (state, hidden state)
        for variable in self.order[::-1].tolist():
            card = self.coding.cards[variable]
            given = self.given[variable]
            contexts = self._contexts[variable]
            entries = numbers.tables[self._first[variable] :][: contexts * card]
            table = _normalized(entries.reshape(contexts, card, states).transpose(0, 2, 1))
            if given_it[variable]:
                indicators = np.broadcast_to(assembly.indicators(variable)[:, None], (card, states))
                nodes = assembly.sums(assembly.products(np.stack([indicators, *given_it[variable]], axis=-1)).T, table)
            else:
                nodes = assembly.categoricals(np.full((contexts, states), variable), table)
            if given >= 0:
                given_it[given].append(nodes)
            else:
                in_group[self.group[variable]].append(nodes[0])
        for group in range(len(self.above) - 1, 0, -1):
            products = assembly.products(np.stack(in_group[group], axis=-1))
            in_group[self.above[group]].append(assembly.sums(products, _normalized(numbers.links[group])))
        products = assembly.products(np.stack(in_group[0], axis=-1))
        return assembly.circuit(assembly.sums(products, _normalized(numbers.links[0, 0])))


def _normalized(weights: Singles) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True, dtype=np.float64)


def _cut(order: Ints, parent: Ints, least: float) -> tuple[Ints, Ints]:
    """From the leaves up, a subtree becomes a group as soon as it has `least` variables."""
    size = [1] * len(order)
    parents = parent.tolist()
    for variable in order[:0:-1].tolist():
        if size[variable] < least:
            size[parents[variable]] += size[variable]
    group = [0] * len(order)
    above = [-1]
    for variable in order[1:].tolist():
        group[variable] = group[parents[variable]]
        if size[variable] >= least:
            above.append(group[variable])
            group[variable] = len(above) - 1
    return np.array(group, np.int32), np.array(above)
