"""Immoralities and moralization, and the edges that one graph has over another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

import networkx as nx

from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.graphs.skeleton import Edge, GraphLike, Skeleton, skeleton_of


def immoralities(graph: GraphLike) -> list[tuple[Any, Any, Any]]:
    """The pairs of parents of one child that no arc joins.

    Args:
        graph: A model or a NetworkX graph.

    Returns:
        Each as (parent, child, other parent). An undirected graph has none.

    Raises:
        TooLarge: If the list would not fit the memory budget.

    Examples:
        >>> immoralities(nx.DiGraph([("rain", "wet"), ("hose", "wet")]))
        [('rain', 'wet', 'hose')]
    """
    skeleton = skeleton_of(graph)
    pairs = sum(len(family) ** 2 for family in skeleton.parents) // 2
    require_memory(80 * pairs, f"A list of up to {format_count(pairs)} immoralities")
    return list(each_immorality(skeleton))


def each_immorality(skeleton: Skeleton) -> Iterator[tuple[Any, Any, Any]]:
    """`immoralities` one by one, for a graph that may have too many to list."""
    for child, family in enumerate(skeleton.parents):
        for u, v in combinations(sorted(family), 2):
            if u not in skeleton.neighbours[v]:
                yield skeleton.named((u, child, v))


def moral_edges(graph: GraphLike) -> list[Edge]:
    """The edges that moralization adds.

    Args:
        graph: A model or a NetworkX graph.

    Returns:
        Each as a pair of variables.

    Examples:
        >>> moral_edges(nx.DiGraph([("rain", "wet"), ("hose", "wet")]))
        [('rain', 'hose')]
    """
    skeleton = skeleton_of(graph)
    pairs = zip(skeleton.moral, skeleton.neighbours, strict=True)
    return named_edges(skeleton, (moral - plain for moral, plain in pairs))


def moralize(graph: GraphLike) -> nx.Graph:
    """The undirected graph that joins the parents of each child, or the variables of each factor.

    Args:
        graph: A model or a NetworkX graph.

    Returns:
        A new graph. An edge between two parents that had none has the attribute `added="moral"`.

    Examples:
        >>> moralize(nx.DiGraph([("rain", "wet"), ("hose", "wet")])).edges["rain", "hose"]
        {'added': 'moral'}
    """
    skeleton = skeleton_of(graph)
    source: Any = graph if isinstance(graph, nx.Graph) else getattr(graph, "graph", nx.Graph())
    moral = nx.Graph()
    moral.add_nodes_from((name, source.nodes.get(name, {})) for name in skeleton.names)
    moral.add_edges_from(named_edges(skeleton, skeleton.neighbours))
    moral.add_edges_from(edge for edge in source.edges(data=True) if moral.has_edge(*edge[:2]))
    moral.add_edges_from(moral_edges(skeleton), added="moral")
    return moral


def added_edges(before: GraphLike, after: GraphLike) -> list[Edge]:
    """The pairs of variables that are joined in `after` and not in `before`, whatever the direction of the arcs.

    Args:
        before: A model or a NetworkX graph.
        after: Another. Its variables that `before` lacks do not count.

    Returns:
        Each edge as a pair of variables.

    Examples:
        >>> added_edges(nx.path_graph("abc"), nx.complete_graph("abc"))
        [('a', 'c')]
    """
    old = skeleton_of(before)
    new = skeleton_of(after)
    index, around = old.index, old.neighbours
    edges = named_edges(new, new.neighbours)
    return [(u, v) for u, v in edges if u in index and v in index and index[v] not in around[index[u]]]


def named_edges(skeleton: Skeleton, neighbours: Iterable[Iterable[int]]) -> list[Edge]:
    """Each edge once, in the order of the variables."""
    names = skeleton.names
    return [(names[u], names[v]) for u, others in enumerate(neighbours) for v in sorted(others) if u < v]
