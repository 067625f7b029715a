"""Chordality in linear time, by maximum cardinality search (Tarjan and Yannakakis 1984).

A directed graph or a factor graph stands for its moral graph.
"""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np

from pgmbridge.graphs.plan import Plan
from pgmbridge.graphs.skeleton import GraphLike, Skeleton, skeleton_of


def is_chordal(graph: GraphLike) -> bool:
    """Whether every cycle of four or more nodes has a chord.

    Args:
        graph: A model or a NetworkX graph. A directed graph or a factor graph stands for its moral graph.

    Returns:
        True just if some elimination order adds no edge.

    Examples:
        >>> import networkx as nx
        >>> is_chordal(nx.cycle_graph(3)), is_chordal(nx.cycle_graph(4))
        (True, False)
    """
    return _search(skeleton_of(graph).moral)[1] is None


def chordless_cycle(graph: GraphLike) -> list[Any] | None:
    """A cycle of four or more nodes that has no chord.

    Args:
        graph: A model or a NetworkX graph. A directed graph or a factor graph stands for its moral graph.

    Returns:
        The nodes around such a cycle, or None if the graph is chordal.

    Examples:
        >>> import networkx as nx
        >>> sorted(chordless_cycle(nx.wheel_graph(5)))
        [1, 2, 3, 4]
    """
    skeleton = skeleton_of(graph)
    around = skeleton.moral
    rank, stuck = _search(around)
    if stuck is None:
        return None
    # The visited nodes are chordal without `stuck`, so the cycle leaves it for two neighbours that are not joined,
    # and closes through one component of the visited nodes that it does not touch.
    whole = nx.from_dict_of_lists(dict(enumerate(around)))
    for component in nx.connected_components(whole.subgraph(rank.keys() - around[stuck])):
        border = nx.node_boundary(whole, component) & rank.keys()
        if border and (apart := border - around[last := max(border, key=rank.__getitem__)] - {last}):
            break
    path = nx.shortest_path(whole.subgraph({*component, last, min(apart)}), last, min(apart))
    return list(skeleton.named([stuck, *path]))


def perfect_plan(skeleton: Skeleton) -> Plan | None:
    """An elimination that adds no edge, if there is one."""
    rank, stuck = _search(skeleton.moral)
    return Plan.of(skeleton.hypergraph, np.array(list(reversed(rank)), np.int64)) if stuck is None else None


def _search(around: list[set[int]]) -> tuple[dict[int, int], int | None]:
    """The turn at which each node was visited, up to the first whose visited neighbours are not a clique."""
    rank: dict[int, int] = {}
    count = [0] * len(around)
    levels = [list(reversed(range(len(around))))]
    while len(rank) < len(around):
        if not levels[-1]:
            levels.pop()
        elif (v := levels[-1].pop()) not in rank:
            if visited := [other for other in around[v] if other in rank]:
                last = max(visited, key=rank.__getitem__)
                if any(other != last and other not in around[last] for other in visited):
                    return rank, v
            rank[v] = len(rank)
            levels.append([])
            for other in around[v]:
                if other not in rank:
                    count[other] += 1
                    levels[count[other]].append(other)
    return rank, None
