"""A layout for a dense graph of two layers, such as the Bayesian network of an SPN.

In two rows its arcs would merge into a band. Here each parent has a row and each child a column, and an arc is a turn
from the one into the other, so that the graph reads like its adjacency matrix.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

import networkx as nx

from pgmbridge.drawing.curves import Curve, straight
from pgmbridge.drawing.sketch import Sketch

_DENSE = 2  # arcs per node
_GAP = 8
_TURN = 16  # the radius of an arc's corner


def has_two_dense_layers(graph: nx.DiGraph) -> bool:
    """Whether no node has both parents and children, and the arcs are many."""
    is_layered = not any(graph.in_degree[node] and graph.out_degree[node] for node in graph)
    return is_layered and graph.number_of_edges() > _DENSE * len(graph)


def as_crossbar(sketch: Sketch, graph: nx.DiGraph) -> Sketch:
    """Parents go down the left side, those with the most children first. Children with like parents are neighbours."""
    parents = sorted((node for node in graph if graph.out_degree[node]), key=lambda node: -graph.out_degree[node])
    children = [node for node in graph if not graph.out_degree[node]]
    children.sort(key=lambda child: [graph.has_edge(parent, child) for parent in parents])
    parents.sort(key=lambda parent: [not graph.has_edge(parent, child) for child in children])
    rooms = sketch.rooms
    places: dict[Hashable, complex] = {}
    down = 0.0
    for parent in parents:
        places[parent] = complex(0, down + rooms[parent].imag / 2)
        down += rooms[parent].imag + _GAP
    down += _TURN + max(rooms[child].imag for child in children) / 2
    across = max(rooms[parent].real for parent in parents) / 2 + _GAP
    for child in children:
        places[child] = complex(across + rooms[child].real / 2, down)
        across += rooms[child].real + _GAP
    edges = [replace(edge, route=_turning(places[edge.tail], places[edge.head])) for edge in sketch.edges]
    note = "Each turn from a row into a column is an arc."
    return replace(sketch, places=places, edges=edges, layout="fixed", note=f"{note} {sketch.note}".strip())


def _turning(start: complex, end: complex) -> Curve:
    """Across, round a corner, and down."""
    corner = complex(end.real, start.imag)
    before = corner - _TURN
    after = corner + _TURN * 1j
    return [*straight(start, before), (before + corner) / 2, (after + corner) / 2, *straight(after, end)]
