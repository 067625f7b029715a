"""Sketches as DOT, for people who go on to restyle a picture with Graphviz. It holds the graph, not the layout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import graphviz

from pgmbridge.drawing.sketch import Glyph, Sketch
from pgmbridge.drawing.style import FONTS, INK, printable


def to_dot(sketches: Sequence[Sketch]) -> str:
    """One graph, with a cluster for each sketch if there are several."""
    font = {"fontname": FONTS[0], "fontcolor": INK}
    whole = graphviz.Digraph(graph_attr=font | {"labelloc": "t"}, node_attr=font, edge_attr=font)
    for number, sketch in enumerate(sketches):
        part = whole if len(sketches) == 1 else graphviz.Digraph(f"cluster_{number}")
        part.attr(label=_literal(sketch.title))
        names = {key: f"n{number}_{i}" for i, key in enumerate(sketch.nodes)}
        for key, glyph in sketch.nodes.items():
            part.node(names[key], _literal(glyph.label), **_look(glyph))
        for edge in sketch.edges:
            part.edge(
                names[edge.tail],
                names[edge.head],
                _literal(edge.label) if edge.label else None,
                dir=None if edge.arrow else "none",
                style="dashed" if edge.dashed else None,
                color=edge.colour,
                penwidth=f"{edge.thickness:.2g}",
            )
        if part is not whole:
            whole.subgraph(part)
    return whole.source


def _look(glyph: Glyph) -> dict[str, str | None]:
    body = glyph.body
    size = {} if glyph.label else {"width": "0.2", "height": "0.2"}
    shape = glyph.outline or ("ellipse" if 2 * body.radius == body.height else "box")
    style = "filled,dashed" if body.dashed else "filled"
    paint: Any = glyph.marks[0] if glyph.outline else body
    return {"shape": shape, "style": style, "fillcolor": paint.fill, "color": paint.stroke, **size}


def _literal(text: str) -> str:
    """Lines of text in which Graphviz finds no escapes, entities or markup."""
    lines = (graphviz.escape(printable(line).replace("&", "&amp;")) for line in text.split("\n"))
    return graphviz.nohtml("\\n".join(lines))
