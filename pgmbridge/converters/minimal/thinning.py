"""The backward phase of greedy equivalence search (Chickering 2002), with exact tests in place of a score.

If a variable is independent of one parent given the others, that arc can go. The search tries the families of every
Markov equivalent graph. Each deletion keeps the distribution, and if that is faithful to some graph, the search ends in
that graph's equivalence class.

An arc is *compelled* if it has one direction in all equivalent graphs. The other arcs join the variables into *chain
components*, each of which is chordal and has one set of compelled parents. The families of all equivalent graphs are
just the cliques of the components, each with those parents added. So every test reads part of a family of this graph.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

from pgmbridge.converters.minimal.tables import DEPENDENT, VACUOUS, LogTable, Tables
from pgmbridge.core.ordering import topological_order

Variables = frozenset[int]
Parents = Mapping[int, Variables]

_MOST_SUBSETS = 300  # of one size that are tried in one clique, which is all of them up to ten variables


class _Deletion(NamedTuple):
    """Variables `x` and `y` are independent given the rest of `family`, and their arc has `saving` parameters."""

    family: Variables
    x: int
    y: int
    saving: int
    vacuous: bool


def thin(joints: Tables, rank: Sequence[int]) -> Tables:
    """Delete arcs until none can go, in this graph or in any equivalent one.

    Args:
        joints: For each variable, the joint distribution of its family.
        rank: Of the equivalent graphs, the one is returned whose arcs run from lower ranks to higher, if there is one.

    Returns:
        The joint distribution of each new family.
    """
    search = _Search(joints)
    while deletions := search.deletions():
        for deletion in deletions:
            search.delete(deletion)
    search.orient(rank)
    return {v: joint.marginal(search.family(v)) for v, joint in search.joints.items()}


def compelled_parents(parents: Parents) -> dict[int, Variables]:
    """Each variable's parents whose arcs are compelled (Chickering 1995)."""
    compelled: dict[int, Variables] = {}
    for v in topological_order(parents):
        above = _last_parent(parents, v)
        compelled[v] = compelled[above] if above is not None and compelled[above] <= parents[v] else parents[v]
    return compelled


class _Search:
    """A graph, and for each variable the joint distribution of its family or of more."""

    def __init__(self, joints: Tables) -> None:
        self.parents = {v: frozenset(joint.variables) - {v} for v, joint in joints.items()}
        self.joints = dict(joints)
        self._tested: dict[Variables, list[_Deletion]] = {}

    def family(self, v: int) -> Variables:
        return self.parents[v] | {v}

    def deletions(self) -> list[_Deletion]:
        """Some arcs that can go, the costliest first. The largest cliques are searched first, and then parts of them.

        A vacuous independence is acted on only when there is no other. It may well be about a true arc, which
        determinism makes redundant only for as long as false ones are there.
        """
        compelled = compelled_parents(self.parents)
        within_others = {(parents, compelled[v]) for v, parents in self.parents.items()}
        cliques = {
            v: self.family(v) - compelled[v] for v in compelled if (self.family(v), compelled[v]) not in within_others
        }
        found: list[_Deletion] = []
        for left_out in range(max(map(len, cliques.values()), default=0)):
            for v, clique in cliques.items():
                if left_out < len(clique) and math.comb(len(clique), left_out) <= _MOST_SUBSETS:
                    found += (d for d in self._independences(v, clique, left_out) if d.x in clique or d.y in clique)
            if telling := [deletion for deletion in found if not deletion.vacuous]:
                found = telling
                break
        return sorted(found, key=lambda deletion: -deletion.saving)

    def delete(self, deletion: _Deletion) -> None:
        """Move to an equivalent graph that has the deletion's family, if there still is one, and delete the arc."""
        family, x, y, *_ = deletion
        child = next((v for v in family if family <= self.family(v)), None)
        if child is None:
            return
        if child not in (x, y) or family != self.family(child):
            path = self._path_to_root(child)
            compelled = self.parents[path[-1]]
            if not compelled <= family or compelled >= {x, y}:
                return
            child = x if y in compelled else y
            self._reroot(path, [*sorted(family - {child}), child])
        self.parents[child] = family - {x, y}

    def orient(self, rank: Sequence[int]) -> None:
        """Reverse covered arcs that run against the ranks. That leads to any equivalent graph (Chickering 1995)."""
        children: dict[int, set[int]] = {v: set() for v in self.parents}
        for v, parents in self.parents.items():
            for parent in parents:
                children[parent].add(v)
        waiting = list(self.parents)
        while waiting:
            v = waiting.pop()
            u = _last_parent(self.parents, v)
            if u is not None and rank[u] > rank[v] and self.parents[v] == self.family(u):
                self.parents[v] = self.parents[u]
                self.parents[u] = self.family(v)
                self.joints[u] = self.joints[v]
                children[u].remove(v)
                children[v].add(u)
                waiting += [*children[u], *children[v], v]

    def _independences(self, v: int, clique: Variables, left_out: int) -> Iterator[_Deletion]:
        """Those in each part of v's family that lacks so many variables of the clique."""
        family = self.family(v)

        @cache
        def without(gone: tuple[int, ...]) -> LogTable:
            return without(gone[:-1]).sum_out(gone[-1:]) if gone else self.joints[v]

        for gone in combinations(sorted(clique), left_out):
            if (rest := family.difference(gone)) not in self._tested:
                self.joints[v] = self.joints[v].marginal(family)
                self._tested[rest] = list(_test_pairs(without(gone[:-1]).sum_out(gone[-1:])))
            yield from self._tested[rest]
        without.cache_clear()

    def _path_to_root(self, v: int) -> list[int]:
        """The variable and its ancestors in its chain component. The last one has only compelled parents."""
        above = [v]
        while (parent := _last_parent(self.parents, above[-1])) is not None:
            above.append(parent)
        root = len(above) - 1
        for i in reversed(range(root)):
            if not self.parents[above[root]] <= self.parents[above[i]]:
                root = i
        return above[: root + 1]

    def _reroot(self, path: list[int], first: list[int]) -> None:
        """Turn the arcs along a path round, so that its component begins with the variables `first`, in that order."""
        placed = set(self.parents[path[-1]])
        for family, joint in [(self.family(v), self.joints[v]) for v in path]:
            for v in [*first, *sorted(family)]:
                if v not in placed:
                    self.parents[v] = family & placed
                    self.joints[v] = joint
                    placed.add(v)


def _last_parent(parents: Parents, v: int) -> int | None:
    """The parent of v that is a child of all the others, if there is one."""
    return next((u for u in parents[v] if len(parents[v] - parents[u]) == 1), None)


def _test_pairs(joint: LogTable) -> Iterator[_Deletion]:
    """Each two variables that are independent given the rest."""
    cards = dict(zip(joint.variables, joint.logs.shape, strict=True))
    for x, y in combinations(joint.variables, 2):
        if (outcome := joint.test(x, y)) != DEPENDENT:
            saving = joint.logs.size // (cards[x] * cards[y]) * (cards[x] - 1) * (cards[y] - 1)
            yield _Deletion(frozenset(joint.variables), x, y, saving, outcome == VACUOUS)
