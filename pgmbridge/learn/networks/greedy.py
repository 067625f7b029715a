"""Greedy search over directed graphs, one arc at a time, with a way out of its local optima."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.learn.history import Curve
from pgmbridge.learn.networks.scores import Families

Parents = list[tuple[int, ...]]

NOISE = 1e-6
"""Scores that differ by less are equal but for rounding."""


class Rules(NamedTuple):
    """A search starts from the `required` arcs, and no arc u → v with `frozen[u, v]` comes or goes."""

    required: Parents
    frozen: Bools
    max_parents: int


class Adjacency(NamedTuple):
    """The children of variable u are `children[u, :degree[u]]`."""

    children: Ints
    degree: Ints


def search(families: Families, rules: Rules, rounds: int, curve: Curve) -> Parents:
    """The best graph found, as each variable's parents.

    Hill climbing takes the best addition, removal or reversal until none gains. It often fixes an arc's direction too
    early and then builds around the mistake. So each of up to `rounds` rounds wanders among equivalent graphs, and
    then tries reversing each arc with both its ends choosing their parents afresh. A round without a gain is the last.
    """
    graph = _SearchGraph(families, rules)
    tried = set()

    def record() -> None:
        if not curve.rows or graph.score > curve.rows[-1]["score"] + NOISE:
            curve.add(score=graph.score, arcs=graph.arcs)

    def climb() -> None:
        families.shortlisted = False
        graph.rescore()
        record()
        while graph.step(graph.everyone) or graph.step(graph.everyone, afresh=True):
            record()
        families.shortlisted = families.is_wide  # the trials between climbs are many, and most come to nothing

    climb()
    for _ in range(rounds):
        before = graph.score
        graph.wander(len(graph.parents))
        climb()
        for u, v in [(u, v) for v, parents in enumerate(graph.parents) for u in parents]:
            situation = u, v, graph.parents[u], graph.parents[v]
            if u in graph.parents[v] and situation not in tried:
                tried.add(situation)
                graph.reverse(u, v)
                record()
        climb()
        if graph.score < before + NOISE:
            break
    return graph.parents


class _SearchGraph:
    """The present graph.

    `_gains[v, u]` is what adding or removing u → v would do to its score. `_ceilings[v]` is the most that any of those
    that make no cycle gained when they were last looked at, so that a step need not look at all pairs.
    """

    def __init__(self, families: Families, rules: Rules) -> None:
        n = len(rules.required)
        self.parents: Parents = [()] * n
        self.everyone = np.arange(n)
        self.score = 0.0
        self.arcs = 0
        self._families = families
        self._max_parents = rules.max_parents
        self._frozen = [set[int]() for _ in range(n)]
        for u, v in np.argwhere(rules.frozen).tolist():
            self._frozen[v].add(u)
        self._owner: dict[tuple[int, ...], int] = {}  # the child of each family, by its sorted members
        self._scores = [0.0] * n
        self._gains = np.empty((n, n))
        self._ceilings = np.empty(n)
        self._adjacency = Adjacency(np.zeros((n, n), np.int64), np.zeros(n, np.int64))
        self._touched: dict[int, tuple[int, ...]] = {}  # the former parents of the variables whose parents changed
        self._reversed_at: dict[frozenset[int], int] = {}
        self._clock = count()
        self._shortlisted: set[int] = set()
        for child, parents in enumerate(rules.required):
            self._set(child, parents)

    def rescore(self) -> None:
        """Work out all gains anew for the variables that last looked only at their shortlists."""
        for child in sorted(self._shortlisted):
            self._set(child, self.parents[child])
        self._shortlisted.clear()

    def step(self, children: Ints, afresh: bool = False) -> bool:
        """Make the best change to an arc into one of these variables, if any gains."""
        if afresh:  # removing an arc may have opened the way for others
            self._ceilings[children] = np.inf
        u, v, reverse = _best_move(self._gains, self._ceilings, self._adjacency, children)
        if u >= 0:
            self._set(v, {*self.parents[v]} ^ {u})
            if reverse:
                self._set(u, {*self.parents[u], v})
        return u >= 0

    def reverse(self, u: int, v: int) -> None:
        """Try v → u in place of u → v, and put everything back if that ends in a loss."""
        kept = [self._frozen[x].intersection(self.parents[x]) for x in (u, v)]
        if v in self._frozen[u] or kept[1] or len(kept[0]) >= self._max_parents:
            return
        before = self.score
        self._touched = {}
        self._set(v, ())
        self._frozen[u].add(v)
        self._set(u, {*kept[0], v})
        self._settle()
        self._frozen[u].remove(v)
        self._set(u, self.parents[u])
        self._settle()
        if self.score < before - NOISE:
            for child, parents in [*self._touched.items()]:
                self._set(child, parents)

    def wander(self, steps: int) -> None:
        """Visit Markov equivalent graphs, whose neighbours differ, and take any gain that shows there.

        An arc is *covered* if its ends have the same other parents, and reversing it changes no independence. The one
        that has been left alone longest goes next.
        """
        for _ in range(steps):
            covered = [
                (u, v)
                for v, u in enumerate(map(self._owner.get, self.parents))
                if u is not None and u not in self._frozen[v] and v not in self._frozen[u]
            ]
            if not covered:
                return
            u, v = min(covered, key=lambda arc: self._reversed_at.get(frozenset(arc), -1))
            self._reversed_at[frozenset((u, v))] = next(self._clock)
            self._touched = {}
            others = self.parents[u]
            self._set(v, others)
            self._set(u, [*others, v])
            self._settle()

    def _settle(self) -> None:
        """Climb, looking only at the variables whose parents have just changed."""
        while self.step(np.array([*self._touched]), afresh=True):
            pass

    def _set(self, child: int, members: Iterable[int]) -> None:
        old = self.parents[child]
        new = tuple(sorted(members))
        self._touched.setdefault(child, old)
        for parent in {*old} ^ {*new}:
            _toggle(*self._adjacency, parent, child)
        score, self._gains[child] = self._families.gains(child, new, len(new) < self._max_parents)
        if self._frozen[child]:
            self._gains[child, [*self._frozen[child]]] = -np.inf
        if self._families.shortlisted:
            self._shortlisted.add(child)
        self._ceilings[child] = np.inf
        self.score += score - self._scores[child]
        self.arcs += len(new) - len(old)
        self.parents[child] = new
        if self._owner.get(former := tuple(sorted((*old, child)))) == child:
            del self._owner[former]
        self._owner[tuple(sorted((*new, child)))] = child
        self._scores[child] = score


@lean_kernel
def _toggle(children: Ints, degree: Ints, parent: int, child: int) -> None:
    for k in range(degree[parent]):
        if children[parent, k] == child:
            degree[parent] -= 1
            children[parent, k] = children[parent, degree[parent]]
            return
    children[parent, degree[parent]] = child
    degree[parent] += 1


@lean_kernel
def _mark_descendants(node: int, skip: int, graph: Adjacency, marks: Ints, mark: int, stack: Ints) -> None:
    """Mark a node and its descendants, as if its arc to `skip` were absent."""
    marks[node] = mark
    stack[0] = node
    depth = 1
    while depth:
        depth -= 1
        above = stack[depth]
        for k in range(graph.degree[above]):
            child = graph.children[above, k]
            if marks[child] != mark and not (above == node and child == skip):
                marks[child] = mark
                stack[depth] = child
                depth += 1


@kernel
def _best_move(gains: Floats, ceilings: Floats, graph: Adjacency, among: Ints) -> tuple[int, int, bool]:
    """The arc to add or remove (-1 if none gains), and whether to put its reverse in its place."""
    n = len(gains)
    marks = np.zeros(n, np.int64)
    stack = np.empty(n, np.int64)
    mark = n
    move = (-1, -1, False)
    best = 0.0
    for v in among:
        if ceilings[v] <= best + NOISE:
            continue
        mark += 1
        _mark_descendants(v, v, graph, marks, mark, stack)
        ceilings[v] = 0.0
        for u in range(n):
            if gains[v, u] > ceilings[v] and marks[u] != mark:
                ceilings[v] = gains[v, u]
                if gains[v, u] > best + NOISE:
                    move = (u, v, False)
                    best = gains[v, u]
    for u in among:
        for k in range(graph.degree[u]):
            v = graph.children[u, k]
            if gains[v, u] + gains[u, v] > best + NOISE:
                mark += 1
                _mark_descendants(u, v, graph, marks, mark, stack)
                if marks[v] != mark:
                    move = (u, v, True)
                    best = gains[v, u] + gains[u, v]
    return move
