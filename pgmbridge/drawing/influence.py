"""Influence diagrams: round chance nodes, square decisions and pointed utilities."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace

from pgmbridge.core.arrays import flatten
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.scene import Path, Scene
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import INK, LINE, TINTS
from pgmbridge.drawing.subjects import Extent, Marks, part_note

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
    names = list(parents)
    index = {name: i for i, name in enumerate(names)}
    arcs = [(parent, name) for name in names for parent in parents[name]]
    shown, left_out = extent.select(len(names), *flatten([(index[tail], index[head]) for tail, head in arcs]))
    nodes: dict[Hashable, Glyph] = {}
    for name, count in zip((names[v] for v in shown), left_out, strict=True):
        glyph = marks.glyph(name)
        glyph = _square(glyph) if name in decisions else _pointed(glyph) if name in utilities else glyph
        nodes[name] = glyphs.counted(glyph, count)
    edges = [
        Edge(tail, head, arrow=True, dashed=head in decisions) for tail, head in arcs if {tail, head} <= nodes.keys()
    ]
    legend = [*_legend(any(edge.dashed for edge in edges)), *marks.legend(nodes)]
    return Sketch(nodes, edges, legend=legend, note=part_note(len(shown), len(names), "nodes"))


def _square(glyph: Glyph) -> Glyph:
    return replace(glyph, body=replace(glyph.body, radius=0, fill=_DECISION))


def _pointed(glyph: Glyph) -> Glyph:
    """A diamond, drawn out to fit its name. Edges stop at a rounded body of about its size."""
    tip = glyph.body.height / 2
    flat = max(glyph.body.width / 2 - tip, 0) + tip / 4
    corners = [complex(flat, tip), flat + 0.9 * tip + 0j, complex(flat, -tip)]
    outline = Path([*corners, *(-corner for corner in corners)], INK, glyph.body.thickness, fill=_UTILITY)
    body = replace(glyph.body, width=2 * flat + 1.7 * tip, fill=None, stroke=None)
    return replace(glyph, body=body, marks=[outline, *glyph.marks], outline="hexagon")


def _legend(has_information: bool) -> list[Scene]:
    sample = glyphs.variable("").body
    small = Glyph(replace(sample, width=14, height=14, radius=7, thickness=1.1))
    kinds = {"chance": small, "decision": _square(small), "utility": _pointed(small)}
    keys = [glyphs.shape_key([shape.moved(-8) for shape in glyph.shapes], meaning) for meaning, glyph in kinds.items()]
    return [*keys, glyphs.line_key("known when deciding", LINE, 1.3, dashed=True)] if has_information else keys
