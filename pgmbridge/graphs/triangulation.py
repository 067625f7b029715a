"""Elimination orders, the edges that they add, and maximal cliques. A directed graph is moralized first."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import networkx as nx
import numpy as np

from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.graphs.chordal import perfect_plan
from pgmbridge.graphs.elimination import THOROUGH, plan_elimination
from pgmbridge.graphs.moral import moralize, named_edges
from pgmbridge.graphs.plan import Plan
from pgmbridge.graphs.skeleton import Edge, GraphLike, Skeleton, skeleton_of

Order = Iterable[Any] | str | None
"""Every variable, the first eliminated first, or the name of a greedy heuristic such as "min-fill"."""


def elimination_order(graph: GraphLike, order: Order = None) -> list[Any]:
    """The variables in the order in which `triangulate` eliminates them.

    Args:
        graph: A model or a NetworkX graph. A directed graph or a factor graph stands for its moral graph.
        order: Every variable, the first eliminated first, or a heuristic for one greedy pass: "min-fill",
            "weighted-min-fill", "min-size" or "min-degree". By default one with a small junction tree is searched for.

    Returns:
        The variables, the first eliminated first.

    Raises:
        InvalidQuery: If the order does not name each variable once, or names no heuristic.
        TooLarge: If the triangulated graph would not fit the memory budget.

    Examples:
        >>> elimination_order(nx.star_graph(3), "min-degree")[0] != 0  # a leaf goes before the centre
        True
    """
    skeleton = skeleton_of(graph)
    return list(skeleton.named(chosen_plan(skeleton, order).order.tolist()))


def fill_edges(graph: GraphLike, order: Order = None) -> list[Edge]:
    """The edges that `triangulate` adds to the moral graph.

    Args:
        graph: A model or a NetworkX graph. A directed graph or a factor graph stands for its moral graph.
        order: Every variable, the first eliminated first, or a heuristic for one greedy pass: "min-fill",
            "weighted-min-fill", "min-size" or "min-degree". By default one with a small junction tree is searched for.

    Returns:
        Each as a pair of variables.

    Raises:
        InvalidQuery: If the order does not name each variable once, or names no heuristic.
        TooLarge: If the triangulated graph would not fit the memory budget.

    Examples:
        >>> fill_edges(nx.cycle_graph("abcd"), order=list("abcd"))
        [('b', 'd')]
    """
    skeleton = skeleton_of(graph)
    return plan_fill(skeleton, chosen_plan(skeleton, order))


def triangulate(graph: GraphLike, order: Order = None) -> nx.Graph:
    """A chordal graph that holds the moral graph.

    Args:
        graph: A model or a NetworkX graph. A directed graph or a factor graph stands for its moral graph.
        order: Every variable, the first eliminated first, or a heuristic for one greedy pass: "min-fill",
            "weighted-min-fill", "min-size" or "min-degree". By default one with a small junction tree is searched for.

    Returns:
        A new graph, in which each further edge has the attribute `added="fill"`.

    Raises:
        InvalidQuery: If the order does not name each variable once, or names no heuristic.
        TooLarge: If the triangulated graph would not fit the memory budget.

    Examples:
        >>> triangulate(nx.cycle_graph("abcd"), order=list("abcd")).edges["b", "d"]
        {'added': 'fill'}
    """
    chordal = moralize(graph)
    chordal.add_edges_from(fill_edges(graph, order), added="fill")
    return chordal


def maximal_cliques(graph: GraphLike) -> list[tuple[Any, ...]]:
    """Every clique that no other one holds. The graph is not triangulated first.

    Args:
        graph: A model or a NetworkX graph. A directed graph or a factor graph stands for its moral graph.

    Returns:
        Each as a tuple of variables.

    Examples:
        >>> maximal_cliques(nx.path_graph("abc"))
        [('a', 'b'), ('b', 'c')]
    """
    skeleton = skeleton_of(graph)
    cliques: Iterable[Iterable[int]]
    if (plan := perfect_plan(skeleton)) is None:
        cliques = nx.find_cliques(nx.from_dict_of_lists(dict(enumerate(skeleton.moral))))
    else:
        cliques = (plan.buckets[step] for step in np.flatnonzero(plan.maximal).tolist())
    return [skeleton.named(clique) for clique in sorted(map(sorted, cliques))]


def chosen_plan(skeleton: Skeleton, order: Order = None) -> Plan:
    """The plan for the user's choice of a heuristic, an order or neither."""
    graph = skeleton.hypergraph
    if isinstance(order, str):
        return plan_elimination(graph, heuristic=order)
    if order is not None:
        return Plan.of(graph, _checked(skeleton, order))
    if (perfect := perfect_plan(skeleton)) is not None:
        return perfect
    plans = plan_elimination(graph, heuristic="min-fill"), plan_elimination(graph, uses=THOROUGH)
    return min(plans, key=lambda plan: (plan.size, len(plan.members)))  # of two equal sizes, the one with fewer edges


def plan_fill(skeleton: Skeleton, plan: Plan) -> list[Edge]:
    """The edges that a plan adds to the moral graph."""
    require_memory(400 * len(plan.members), f"A triangulated graph with {format_count(len(plan.members))} edges")
    added: list[list[int]] = [[] for _ in skeleton.names]
    for v, *later in plan.buckets:
        for other in later:
            if other not in skeleton.moral[v]:
                added[min(v, other)].append(max(v, other))
    return named_edges(skeleton, added)


def _checked(skeleton: Skeleton, order: Iterable[Any]) -> np.ndarray:
    if isinstance(order, set | frozenset) or not isinstance(order, Iterable):
        raise InvalidQuery(f"An order is a list of the variables or a heuristic's name, not a {type(order).__name__}.")
    positions = skeleton.positions(order := list(order))
    if len(positions) < len(skeleton.names):
        missing = skeleton.named(sorted(set(range(len(skeleton.names))).difference(positions)))
        raise InvalidQuery(f"An elimination order names every variable, but this one lacks {listing(missing)}.")
    if len(positions) < len(order):
        twice = next(name for name, v in zip(order, [*positions, -1], strict=False) if skeleton.index[name] != v)
        raise InvalidQuery(f"The elimination order names {twice!r} twice.")
    return np.array(positions, np.int64)
