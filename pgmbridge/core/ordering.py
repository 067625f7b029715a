"""Topological order and cycles, for a directed graph that is given as the parents of each node."""

from __future__ import annotations

import graphlib
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from pgmbridge.core.errors import InvalidModel, PGMError

Node = TypeVar("Node", bound=Hashable)


class Cycle(ValueError):
    """A graph has no topological order. `nodes` go round a cycle along its arcs, and end where they began."""

    def __init__(self, nodes: list[Any]) -> None:
        super().__init__(f"the links form a cycle through node {nodes[0]}")
        self.nodes = nodes


def topological_order(parents: Mapping[Node, Iterable[Node]] | Sequence[Iterable[Node]]) -> list[Node]:
    """The nodes with each one after its parents, or else raise `Cycle`. In a sequence, the nodes are the positions.

    >>> topological_order({"wet": ["rain"], "rain": ["cloud"]})
    ['cloud', 'rain', 'wet']
    """
    graph: Any = parents if isinstance(parents, Mapping) else dict(enumerate(parents))
    try:
        return list(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        raise Cycle(error.args[1]) from None


def find_cycle(parents: Mapping[Node, Iterable[Node]] | Sequence[Iterable[Node]]) -> list[Node] | None:
    """The nodes around a cycle, with the first again at the end; None if the graph is acyclic."""
    try:
        topological_order(parents)
    except Cycle as cycle:
        return cycle.nodes
    return None


def check_acyclic(
    parents: Mapping[Node, Iterable[Node]] | Sequence[Iterable[Node]],
    name: Callable[[Node], str] = str,
    error: type[PGMError] = InvalidModel,
    advice: str = "Remove or reverse one of them.",
) -> None:
    """Refuse a graph that has a cycle, and show it by the `name` of each node."""
    if (cycle := find_cycle(parents)) is not None:
        names = [name(node) for node in cycle]
        shown = names if len(names) <= 20 else [*names[:18], "…", names[-1]]
        raise error(f"The arcs form a cycle: {' → '.join(shown)}. {advice}")
