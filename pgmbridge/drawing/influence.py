"""Influence diagrams: round chance nodes, square decisions and pointed utilities."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import networkx as nx

from pgmbridge.drawing import glyphs
from pgmbridge.drawing.graphs import graph_sketch
from pgmbridge.drawing.scene import Box, Path, Scene
from pgmbridge.drawing.sketch import Glyph, Sketch
from pgmbridge.drawing.style import INK, LINE, PAPER, TINTS
from pgmbridge.drawing.subjects import Extent, Marks

_DECISION = TINTS[0]
_UTILITY = TINTS[1]


def influence_sketch(
    parents: Mapping[str, Sequence[str]],
    decisions: Collection[str],
    utilities: Collection[str],
    marks: Marks,
    extent: Extent,
) -> Sketch:
    """Nodes are keyed by their names. An arc into a decision says what is known by then, and is dashed."""
    graph = nx.empty_graph(parents, nx.DiGraph)
    graph.add_edges_from((parent, name) for name in parents for parent in parents[name])
    sketch = graph_sketch(graph, marks, extent)
    nodes = {n: _square(g) if n in decisions else _pointed(g) if n in utilities else g for n, g in sketch.nodes.items()}
    edges = [replace(edge, dashed=edge.head in decisions) for edge in sketch.edges]
    legend = [*_legend(any(edge.dashed for edge in edges)), *sketch.legend]
    return replace(sketch, nodes=nodes, edges=edges, legend=legend)


def _square(glyph: Glyph) -> Glyph:
    return glyph.restyled(radius=0, fill=_DECISION)


def _pointed(glyph: Glyph) -> Glyph:
    """A diamond, drawn out to fit its name. Edges stop at a rounded body of about its size."""
    tip = glyph.body.height / 2
    flat = max(glyph.body.width / 2 - tip, 0) + tip / 4
    corners = [complex(flat, tip), flat + 0.9 * tip + 0j, complex(flat, -tip)]
    outline = Path([*corners, *(-corner for corner in corners)], INK, glyph.body.thickness, fill=_UTILITY)
    body = replace(glyph.body, width=2 * flat + 1.7 * tip, fill=None, stroke=None)
    return replace(glyph, body=body, marks=[outline, *glyph.marks], outline="hexagon")


def _legend(has_information: bool) -> list[Scene]:
    small = Glyph(Box(0j, 14, 14, 7, PAPER, INK, 1.1))
    kinds = {"chance": small, "decision": _square(small), "utility": _pointed(small)}
    keys = [glyphs.shape_key([shape.moved(-8) for shape in glyph.shapes], meaning) for meaning, glyph in kinds.items()]
    return [*keys, glyphs.line_key("known when deciding", LINE, 1.3, dashed=True)] if has_information else keys
