"""Bounds on the treewidth. A directed graph is moralized first."""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import owners
from pgmbridge.graphs.chordal import perfect_plan
from pgmbridge.graphs.elimination import THOROUGH, plan_elimination, swept_order
from pgmbridge.graphs.greedy import MIN_SIZE, Scoring, greedy_order
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.graphs.skeleton import GraphLike, skeleton_of

_LISTABLE = 2000  # variables, however wide the graph


class Bounds(NamedTuple):
    """Two numbers between which the treewidth lies.

    Attributes:
        lower: It is at least this.
        upper: It is at most this.

    Examples:
        >>> import networkx as nx
        >>> treewidth_bounds(nx.cycle_graph(5)).upper
        2
    """

    lower: int
    upper: int


def treewidth_bounds(graph: GraphLike) -> Bounds:
    """A lower bound from contracting edges, and an upper bound from the best elimination order that is found.

    Args:
        graph: A model or a NetworkX graph. A directed graph or a factor graph stands for its moral graph.

    Returns:
        The two bounds, which are equal if the graph is chordal.

    Examples:
        >>> import networkx as nx
        >>> treewidth_bounds(nx.grid_2d_graph(4, 4))
        Bounds(lower=4, upper=4)
    """
    skeleton = skeleton_of(graph)
    if (perfect := perfect_plan(skeleton)) is not None:
        return Bounds(perfect.width, perfect.width)
    binary = skeleton.hypergraph._replace(cards=np.full(len(skeleton.names), 2, np.int64))
    lower = _minor_min_width(skeleton.moral)
    upper = plan_elimination(binary, heuristic="min-fill").width
    if lower < upper:
        upper = min(upper, plan_elimination(binary, uses=THOROUGH).width)
    return Bounds(lower, upper)


def width_bound(graph: Hypergraph) -> int:
    """The width of a quick elimination order, even where the triangulated graph would be too large to list.

    There it is the largest front of a sweep: a variable is in the front from its first neighbour's turn to its own.
    """
    late = np.zeros(len(graph.cards), np.bool_)
    if len(late) <= _LISTABLE or len(greedy_order(graph, late, Scoring(MIN_SIZE), give_up=2.0**64)):
        return plan_elimination(graph, uses=0).width
    turn = np.argsort(swept_order(graph, late))
    enters = turn.copy()
    np.minimum.at(enters, graph.scope, np.minimum.reduceat(turn[graph.scope], graph.start[:-1])[owners(graph.start)])
    return int(np.max(np.cumsum(np.bincount(enters, minlength=len(turn)) - 1)))


def _minor_min_width(neighbours: list[set[int]]) -> int:
    """No minor has a least degree above the treewidth. So keep merging a node of least degree into the neighbour with
    which it has least in common, and note the largest such degree."""
    around = [set(others) for others in neighbours]
    heap = sorted((len(others), v) for v, others in enumerate(around))
    best = 0
    while heap:
        degree, v = heapq.heappop(heap)
        if not degree or degree != len(around[v]):
            continue
        best = max(best, degree)
        others = around[v]
        into = min((len(around[u] & others), len(around[u]), u) for u in others)[-1]
        around[v] = set()
        around[into] |= others - {into}
        for u in others:
            around[u].discard(v)
            if u != into:
                around[u].add(into)
            heapq.heappush(heap, (len(around[u]), u))
    return best
