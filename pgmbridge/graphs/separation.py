"""Separation and d-separation, Markov blankets, and minimal separators."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Bools
from pgmbridge.core.errors import takes_given
from pgmbridge.graphs.skeleton import (
    OBSERVED,
    REACHED,
    SOURCE,
    TARGET,
    GraphLike,
    IndependenceQuestion,
    Nodes,
    Skeleton,
    separable_of,
    skeleton_of,
)


@takes_given
def separated(graph: GraphLike, a: Nodes, b: Nodes, given: Nodes = ()) -> bool:
    """Whether `given` blocks every trail from `a` to `b`: d-separation if the graph is directed, else separation.

    Args:
        graph: A model or a NetworkX graph.
        a: One node or several.
        b: One node or several.
        given: The observed nodes.

    Returns:
        True if the graph implies that `a` and `b` are independent given `given`.

    Raises:
        InvalidQuery: If a node is unknown, or if the sets overlap.

    Examples:
        >>> import networkx as nx
        >>> collider = nx.DiGraph([("rain", "wet"), ("hose", "wet")])
        >>> separated(collider, "rain", "hose"), separated(collider, "rain", "hose", given="wet")
        (True, False)
    """
    structure = separable_of(graph)
    return structure.separates(structure.question(a, b, given))


def markov_blanket(graph: GraphLike, nodes: Nodes) -> set[Any]:
    """What shields these nodes from all the others.

    Args:
        graph: A model or a NetworkX graph.
        nodes: One node or several.

    Returns:
        Their neighbours and, in a directed graph, their children's other parents.

    Raises:
        InvalidQuery: If a node is unknown.

    Examples:
        >>> import networkx as nx
        >>> sorted(markov_blanket(nx.DiGraph([("rain", "wet"), ("hose", "wet")]), "rain"))
        ['hose', 'wet']
    """
    structure = separable_of(graph)
    return set(structure.named(structure.blanket(structure.positions(nodes))))


def minimal_separator(graph: GraphLike, a: Nodes, b: Nodes) -> set[Any] | None:
    """Of the sets that separate `a` from `b` and have no node to spare, the one nearest to `a`.

    Args:
        graph: A model or a NetworkX graph.
        a: One node or several.
        b: One node or several.

    Returns:
        That set, or None if nothing separates them.

    Raises:
        InvalidQuery: If a node is unknown, or if the sets overlap.

    Examples:
        >>> import networkx as nx
        >>> minimal_separator(nx.path_graph(4), 0, 3)
        {1}
    """
    return next(minimal_separators(graph, a, b), None)


def minimal_separators(graph: GraphLike, a: Nodes, b: Nodes) -> Iterator[set[Any]]:
    """Every set that separates `a` from `b` and has no node to spare.

    Args:
        graph: A model or a NetworkX graph.
        a: One node or several.
        b: One node or several.

    Returns:
        The sets one by one, since there may be very many.

    Raises:
        InvalidQuery: If a node is unknown, or if the sets overlap.

    Examples:
        >>> import networkx as nx
        >>> list(minimal_separators(nx.path_graph(4), 0, 3))
        [{1}, {2}]
    """
    skeleton = skeleton_of(graph)
    return _separators(skeleton, skeleton.question(a, b))


def _separators(skeleton: Skeleton, question: IndependenceQuestion) -> Iterator[set[Any]]:
    """Each separator leads to others: move one of its nodes to the side of `a`, and take the nearest one again."""
    ends = skeleton.marks(question)
    a = ends == SOURCE
    b = ends == TARGET

    def reach(sources: Bools, targets: Bools, walls: Bools) -> Bools | None:
        marks = (SOURCE * sources + TARGET * targets + OBSERVED * walls).astype(np.uint8)
        return None if skeleton.spread(marks) else marks & REACHED > 0

    def nearest(side: Bools) -> tuple[int, ...] | None:
        # Only ancestors of the two ends can be in a minimal separator, so only they are walled off.
        around = reach(side, b, relevant & ~side & ~b)
        if around is None or (far := reach(b, a, around & ~side)) is None:
            return None
        return tuple(np.flatnonzero(far & around & ~side).tolist())

    skeleton.spread(ends)
    relevant = ends > 0 if skeleton.directed else np.ones(len(ends), np.bool_)
    if (first := nearest(a)) is None:
        return
    seen = {first}
    waiting = deque([first])
    while waiting:
        separator = waiting.popleft()
        yield set(skeleton.named(separator))
        walls = np.zeros(len(ends), np.bool_)
        walls[list(separator)] = True
        reached = reach(a, b, walls)
        assert reached is not None
        for v in separator:
            side = reached & ~walls
            side[v] = True
            if (found := nearest(side)) is not None and found not in seen:
                seen.add(found)
                waiting.append(found)
