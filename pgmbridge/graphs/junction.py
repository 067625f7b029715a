"""Junction trees as structure alone."""

from __future__ import annotations

from functools import cached_property
from itertools import pairwise
from typing import Any

import networkx as nx

from pgmbridge.core.budget import format_count
from pgmbridge.graphs.plan import Plan
from pgmbridge.graphs.skeleton import Edge, GraphLike, Skeleton, skeleton_of
from pgmbridge.graphs.trails import braced
from pgmbridge.graphs.triangulation import Order, chosen_plan, plan_fill

Clique = tuple[Any, ...]

_MOST_SHOWN = 30


class JunctionTree:
    """The maximal cliques of a triangulation, joined so that those that hold any one variable are connected.

    It is always one tree: empty separators join the parts of a disconnected graph.

    Attributes:
        cliques: Each clique as a tuple of variables, in the order in which the source lists them.
        edges: Each edge as two positions in `cliques`.
        separators: For each edge as (clique, clique), the variables that the two share.
        order: The elimination order that made the tree.
        width: The number of variables in the largest clique, less one.
        size: The number of entries in all the cliques' tables.

    Examples:
        >>> junction_tree(nx.path_graph("abc"), order=list("abc")).separators
        {(('a', 'b'), ('b', 'c')): ('b',)}
    """

    def __init__(self, skeleton: Skeleton, plan: Plan) -> None:
        self._skeleton = skeleton
        self._plan = plan
        self.order = skeleton.named(plan.order.tolist())
        self.width = plan.width
        self.size = plan.size
        self.cliques: list[Clique] = []
        self._clique_of: list[int] = []  # by step of the plan
        for bucket, within in zip(plan.buckets, plan.within.tolist(), strict=True):
            self._clique_of.append(len(self.cliques) if within < 0 else self._clique_of[within])
            if within < 0:
                self.cliques.append(skeleton.named(sorted(bucket)))
        self.edges: list[tuple[int, int]] = []
        at = self._clique_of
        shared = []
        roots = []
        for step, parent in enumerate(plan.parent.tolist()):
            if parent < 0:
                roots.append(at[step])
            elif at[step] != at[parent]:
                self.edges.append((at[step], at[parent]))
                shared.append(skeleton.named(sorted(plan.buckets[step][1:])))
        self.edges += pairwise(roots)
        ends = ((self.cliques[i], self.cliques[j]) for i, j in self.edges)
        self.separators = dict(zip(ends, shared + [()] * len(roots[1:]), strict=True))

    @cached_property
    def graph(self) -> nx.Graph:
        """The tree, frozen. Its nodes are the cliques, and each edge has the attribute `separator`."""
        tree = nx.Graph(kind="junction tree")
        tree.add_nodes_from(self.cliques, kind="clique")
        tree.add_edges_from((*edge, {"separator": separator}) for edge, separator in self.separators.items())
        return nx.freeze(tree)

    @property
    def fill_edges(self) -> list[Edge]:
        """The edges that the triangulation added to the moral graph."""
        return plan_fill(self._skeleton, self._plan)

    def __repr__(self) -> str:
        count = len(self.cliques)
        cliques = "1 clique" if count == 1 else f"{count:,} cliques"
        lines = [f"Junction tree: {cliques}, width {self.width}, size {format_count(self.size)}"]
        for (u, v), separator in list(self.separators.items())[:_MOST_SHOWN]:
            lines.append(f"{braced(u)} —[{', '.join(map(str, separator))}]— {braced(v)}")
        if count == 1:
            lines.append(braced(self.cliques[0]))
        elif count - 1 > _MOST_SHOWN:
            lines.append(f"… and {count - 1 - _MOST_SHOWN:,} more edges")
        return "\n  ".join(lines)


def junction_tree(graph: GraphLike, order: Order = None) -> JunctionTree:
    """The junction tree of `triangulate(graph, order)`.

    Args:
        graph: A model or a NetworkX graph. A directed graph or a factor graph stands for its moral graph.
        order: Every variable, the first eliminated first, or a heuristic for one greedy pass: "min-fill",
            "weighted-min-fill", "min-size" or "min-degree". By default one with a small junction tree is searched for.

    Returns:
        Its cliques, edges and separators, without numbers.

    Raises:
        InvalidQuery: If the order does not name each variable once, or names no heuristic.
        TooLarge: If the triangulated graph would not fit the memory budget.

    Examples:
        >>> junction_tree(nx.cycle_graph("abcd"), order=list("abcd"))
        Junction tree: 2 cliques, width 2, size 16
          {a, b, d} —[b, d]— {b, c, d}
    """
    skeleton = skeleton_of(graph)
    return JunctionTree(skeleton, chosen_plan(skeleton, order))
