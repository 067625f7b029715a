"""Letting a function of some parents take their place.

If D is a function of A and B, then a child of D can just as well have A and B for its parents, and no deletion leads
from the one graph to the other. If D is a copy of A, the two graphs are even of one size, but children that are split
between the copies hide the deletions that they would allow together.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import networkx as nx
import numpy as np

from pgmbridge.converters.minimal.tables import DEPENDENT, LogTable, Tables
from pgmbridge.converters.subsets import smallest_sufficient
from pgmbridge.core.arrays import Ints

_MOST_ENTRIES = 2e7  # of a table while it has both the function and its arguments


def substitute(joints: Tables, cards: Ints) -> Tables:
    """New tables for the variables that have other parents which make them smaller, or are as good and further up.

    `joints` has the joint distribution of each variable's family.
    """
    tables: Tables = {}
    functions = defaultdict(list)
    for joint in joints.values():
        for value, function in _functions(joint, cards):
            functions[min(set(function.variables) - {value})].append((value, function))
    if not functions:
        return tables
    graph = nx.DiGraph((u, v) for v, joint in joints.items() for u in joint.variables if u != v)
    depth = {v: i for i, v in enumerate(nx.topological_sort(graph))}

    def merit(table: LogTable) -> tuple[int, int]:
        return table.logs.size, sum(depth[u] for u in table.variables)

    waiting = list(depth)[::-1]
    while waiting:
        v = waiting.pop()
        parents = set(graph.pred[v])
        for value, function in (pair for parent in sorted(parents) for pair in functions[parent]):
            if value == v or set(function.variables) - parents != {value}:
                continue
            if joints[v].logs.size * cards[value] > _MOST_ENTRIES:
                continue
            old = tables[v] if v in tables else joints[v].conditional(v)
            table = pruned(old.times(function), v, sorted(parents, key=lambda u: (-cards[u], -depth[u])))
            if merit(table) < merit(old) and not nx.has_path(graph, v, value):
                graph.remove_edges_from((u, v) for u in parents.difference(table.variables))
                graph.add_edge(value, v)
                tables[v] = table
                waiting.append(v)
                break
    return tables


def pruned(table: LogTable, child: int, parents: Iterable[int]) -> LogTable:
    """A conditional table without each of these parents, in turn, that it does not depend on."""
    for parent in parents:
        if table.test(parent, child) != DEPENDENT:
            table = table.max_out([parent])
    return table


def _functions(joint: LogTable, cards: Ints) -> Iterator[tuple[int, LogTable]]:
    """Each variable that some of the others determine, with the 0/1 table of the assignments that they can have."""
    if joint.logs.min() > -math.inf:
        return
    for value in joint.variables:

        def determined_by(others: list[int], value: int = value) -> bool:
            variables, logs = joint.support([*others, value])
            return bool(np.sum(logs == 0, axis=variables.index(value)).max() == 1)

        others = [v for v in joint.variables if v != value]
        if determined_by(others) and (arguments := smallest_sufficient(others, cards, determined_by)):
            yield value, joint.support([*arguments, value])
