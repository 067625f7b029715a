"""Greedy search over directed graphs, one arc at a time, with a way out of its local optima."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import count

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.learn.history import Curve
from pgmbridge.learn.networks.scores import Families

Parents = list[tuple[int, ...]]

_NOISE = 1e-6  # scores that differ by less are equal but for rounding


def search(families: Families, start: Parents, frozen: Bools, max_parents: int, rounds: int, curve: Curve) -> Parents:
    """The best graph found from `start`, as each variable's parents. No arc u → v with `frozen[u, v]` comes or goes.

    Hill climbing takes the best addition, removal or reversal until none gains. It often fixes an arc's direction too
    early and then builds around the mistake. So each of up to `rounds` rounds wanders among equivalent graphs, and
    then tries turning each arc with both its ends choosing their parents afresh. A round without a gain is the last.
    """
    graph = _Graph(families, start, frozen, max_parents)
    tried = set()

    def record() -> None:
        if not curve.rows or graph.score > curve.rows[-1]["score"] + _NOISE:
            curve.add(score=graph.score, arcs=graph.arcs)

    def climb() -> None:
        record()
        while graph.step(graph.everyone):
            record()

    climb()
    for _ in range(rounds):
        before = graph.score
        graph.wander(len(start))
        climb()
        for u, v in [(u, v) for v, parents in enumerate(graph.parents) for u in parents]:
            situation = u, v, graph.parents[u], graph.parents[v]
            if u in graph.parents[v] and situation not in tried:
                tried.add(situation)
                graph.turn(u, v)
                record()
        climb()
        if graph.score < before + _NOISE:
            break
    return graph.parents


class _Graph:
    """The present graph. `gains[v, u]` is what adding or removing u → v would do to its score."""

    def __init__(self, families: Families, parents: Parents, frozen: Bools, max_parents: int) -> None:
        n = len(parents)
        self._families = families
        self._max_parents = max_parents
        self._frozen = [set[int]() for _ in range(n)]
        for u, v in np.argwhere(frozen).tolist():
            self._frozen[v].add(u)
        self.parents: Parents = [()] * n
        self._family: Parents = [()] * n  # each variable with its parents, sorted
        self.everyone = np.arange(n)
        self.score = 0.0
        self.arcs = 0
        self._scores = [0.0] * n
        self._gains = np.empty((n, n))
        self._children = np.zeros((n, n), np.int64)
        self._degree = np.zeros(n, np.int64)
        self._touched: dict[int, tuple[int, ...]] = {}
        self._turned: dict[frozenset[int], int] = {}
        self._clock = count()
        for child in range(n):
            self._set(child, parents[child])

    def step(self, children: Ints) -> bool:
        """Make the best change to an arc into one of these variables, if any gains."""
        u, v, reverse = _best_move(self._gains, self._children, self._degree, children)
        if u >= 0:
            self._set(v, {*self.parents[v]} ^ {u})
            if reverse:
                self._set(u, {*self.parents[u], v})
        return u >= 0

    def turn(self, u: int, v: int) -> None:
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
        if self.score < before - _NOISE:
            for child, parents in [*self._touched.items()]:
                self._set(child, parents)

    def wander(self, steps: int) -> None:
        """Visit graphs with the same independences, whose neighbours differ, and take any gain that shows there.

        An arc can turn without changing them if its ends have the same other parents. The one that has been left
        alone longest goes next.
        """
        for _ in range(steps):
            owner = dict(zip(self._family, count()))
            covered = [
                (u, v)
                for v, u in enumerate(map(owner.get, self.parents))
                if u is not None and u not in self._frozen[v] and v not in self._frozen[u]
            ]
            if not covered:
                return
            u, v = min(covered, key=lambda arc: self._turned.get(frozenset(arc), -1))
            self._turned[frozenset((u, v))] = next(self._clock)
            self._touched = {}
            others = self.parents[u]
            self._set(v, others)
            self._set(u, [*others, v])
            self._settle()

    def _settle(self) -> None:
        """Climb, looking only at the variables whose parents have just changed."""
        while self.step(np.array([*self._touched])):
            pass

    def _set(self, child: int, members: Iterable[int]) -> None:
        old = self.parents[child]
        new = tuple(sorted(members))
        self._touched.setdefault(child, old)
        for parent in {*old} ^ {*new}:
            _toggle(self._children, self._degree, parent, child)
        score, self._gains[child] = self._families.gains(child, new, len(new) < self._max_parents)
        if self._frozen[child]:
            self._gains[child, [*self._frozen[child]]] = -np.inf
        self.score = self.score + score - self._scores[child]
        self.arcs = self.arcs + len(new) - len(old)
        self.parents[child] = new
        self._family[child] = tuple(sorted((*new, child)))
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
def _mark_below(node: int, skip: int, children: Ints, degree: Ints, marks: Ints, mark: int, stack: Ints) -> None:
    """Mark a node and its descendants, as if its arc to `skip` were absent."""
    stack[0] = node
    marks[node] = mark
    depth = 1
    while depth:
        depth -= 1
        above = stack[depth]
        for k in range(degree[above]):
            child = children[above, k]
            if marks[child] != mark and not (above == node and child == skip):
                marks[child] = mark
                stack[depth] = child
                depth += 1


@kernel
def _best_move(gains: Floats, children: Ints, degree: Ints, among: Ints) -> tuple[int, int, bool]:
    """The arc to add or remove (-1 if none gains), and whether to put its reverse in its place."""
    n = len(gains)
    marks = np.zeros(n, np.int64)
    stack = np.empty(n, np.int64)
    mark = n
    source = -1
    target = -1
    reverse = False
    best = 0.0
    for v in among:
        marked = False
        row = gains[v]
        for u in range(n):
            if row[u] > best + _NOISE:
                if not marked:
                    mark = mark + 1
                    marked = True
                    _mark_below(v, v, children, degree, marks, mark, stack)
                if marks[u] != mark:
                    source = u
                    target = v
                    best = row[u]
    for u in among:
        for k in range(degree[u]):
            v = children[u, k]
            if gains[v, u] + gains[u, v] > best + _NOISE:
                mark += 1
                _mark_below(u, v, children, degree, marks, mark, stack)
                if marks[v] != mark:
                    source = u
                    target = v
                    reverse = True
                    best = gains[v, u] + gains[u, v]
    return source, target, reverse
