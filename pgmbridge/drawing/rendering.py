"""From a sketch to the shapes that show it."""

from __future__ import annotations

import cmath
import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from pgmbridge.drawing.curves import Curve, along, is_straight, leaving, reaching
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.scene import Box, Path, Scene, Shape, Text, bounds, column, flow, noted, paragraph
from pgmbridge.drawing.sketch import Edge, Sketch
from pgmbridge.drawing.style import INK, PAPER, text_width

_LABEL_SIZE = 10.5
_LABEL_STOPS = (10, 9, 11, 8, 12, 7, 13, 6, 14, 5, 15, 4, 16, 17, 3)  # twentieths of an edge, the best first


def figure(sketch: Sketch) -> Scene:
    """The graph with its note, but without its title and legend."""
    sketch = arranged(sketch)
    return noted(Scene.of(shapes(sketch)), sketch.note)


def captioned(scene: Scene, title: str = "", legend: Iterable[Scene] = (), size: float = 15) -> Scene:
    """A scene between its title and its legend, in which no entry is repeated."""
    entries = {repr(entry): entry for entry in legend}.values()
    heading = paragraph(title, max(scene.width, 240), size, INK, bold=True)
    return column([heading, scene, flow(entries, max(scene.width, 340), 18, 7)], 16)


def shapes(sketch: Sketch) -> list[Shape]:
    """A sketch that has been laid out, from back to front."""
    nodes = (shape.moved(sketch.places[key]) for key, glyph in sketch.nodes.items() for shape in glyph.shapes)
    return [*backdrop(sketch), *nodes]


def backdrop(sketch: Sketch) -> list[Shape]:
    """All that lies behind the nodes: shading, edges and their labels."""
    bodies = {key: glyph.body.moved(sketch.places[key]) for key, glyph in sketch.nodes.items()}
    drawn: list[Shape] = [sketch.frame] if sketch.frame else []
    for members, colour in sketch.groups:
        drawn += _shading(members, bodies, colour)
    labelled = []
    for edge in sorted(sketch.edges, key=lambda edge: edge.thickness):
        curve = reaching(leaving(tuple(edge.route), bodies[edge.tail]), bodies[edge.head])
        drawn += _line(edge, curve, bodies[edge.head])
        if edge.label:
            labelled.append((edge, along(curve, 21)))
    if labelled:
        drawn += _labels(labelled, [bounds(g.shapes).moved(sketch.places[key]) for key, g in sketch.nodes.items()])
    return drawn


def arrowhead(base: complex, tip: complex, colour: str) -> Path:
    side = (tip - base) * 0.42j
    return Path([tip, base + side, base - side], fill=colour)


def _line(edge: Edge, curve: Curve, head: Box) -> list[Shape]:
    ends: list[Shape] = []
    if edge.arrow:
        tip = curve[-1]
        curve = reaching(curve, head, 6 + 1.5 * edge.thickness)
        direction = cmath.rect(1, cmath.phase(tip - curve[-1]))
        ends.append(arrowhead(tip - direction * (7 + 1.5 * edge.thickness), tip, edge.colour))
        curve = [*curve[:-1], tip - direction * (6 + 1.5 * edge.thickness)]
    bent = not is_straight(curve)
    return [Path(curve if bent else [curve[0], curve[-1]], edge.colour, edge.thickness, edge.dashed, bent), *ends]


def _labels(labelled: Sequence[tuple[Edge, list[complex]]], nodes: Sequence[Box]) -> list[Shape]:
    """Each label on its own edge, where it covers the least of the nodes, the other labels and the other edges."""
    taken = np.array([(box.at, complex(box.width, box.height)) for box in nodes])
    dots = np.array([points for _, points in labelled])
    drawn: list[Shape] = []
    for i, (edge, points) in enumerate(labelled):
        size = complex(text_width(edge.label, _LABEL_SIZE) + 4, 13)
        stops = np.array(points)[list(_LABEL_STOPS), None]
        cost = 3 * _overlap(stops - taken[:, 0], size + taken[:, 1] + 3 + 3j) + 3 * np.arange(len(stops))
        if len(labelled) <= 200:
            cost += _overlap(stops - np.delete(dots, i, axis=0).ravel(), size + 22 + 18j)
        at = complex(stops[cost.argmin(), 0])
        taken = np.vstack([taken, (at, size)])
        drawn += [Box(at, size.real, size.imag, 4, PAPER), Text(at, edge.label, _LABEL_SIZE)]
    return drawn


def _overlap(offsets: np.ndarray, sizes: np.ndarray | complex) -> np.ndarray:
    """Per row, the area that pairs of rectangles share, given their middles' offsets and the sums of their sizes."""
    across = np.maximum(np.real(sizes) / 2 - np.abs(offsets.real), 0)
    return (across * np.maximum(np.imag(sizes) / 2 - np.abs(offsets.imag), 0)).sum(axis=1)


def _shading(members: Sequence[Hashable], bodies: dict[Hashable, Box], colour: str) -> list[Shape]:
    """A patch around some nodes or, where that would take in another node, a halo around each."""
    from scipy.spatial import ConvexHull

    points = np.array([point for key in members for point in _halo(bodies[key])])
    hull = ConvexHull(np.column_stack([points.real, points.imag]))
    others = np.array([(body.at.real, body.at.imag, 1) for key, body in bodies.items() if key not in members])
    if len(others) and (others @ hull.equations.T).max(axis=1).min() < 0:
        return [Path(_halo(bodies[key]), fill=colour, opacity=0.55) for key in members]
    return [Path(points[hull.vertices].tolist(), fill=colour, opacity=0.4)]


def _halo(body: Box) -> list[complex]:
    return [
        centre + cmath.rect(body.radius + 7, (quarter + step / 6) * math.pi / 2)
        for quarter, centre in enumerate(body.arc_centres())
        for step in range(7)
    ]
