"""What a picture of a graph shows, before and after its nodes have places."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from pgmbridge.drawing.scene import Box, Scene, Shape, bounds
from pgmbridge.drawing.style import LINE


@dataclass(frozen=True)
class Glyph:
    """How a node looks. Its shapes lie around the origin.

    Attributes:
        body: The outline at which edges stop.
        marks: What is drawn over and beside it.
        label: The same in plain text, for DOT.
        rows: On a card with bars, the row of each state, by its position. These are what a click can hit.
        outline: The name of its shape in DOT, where the marks draw another than the body's.
    """

    body: Box
    marks: Sequence[Shape] = ()
    label: str = ""
    rows: Mapping[int, Box] = field(default_factory=dict)
    outline: str = ""

    @property
    def shapes(self) -> list[Shape]:
        return [self.body, *self.marks]

    @cached_property
    def room(self) -> complex:
        """The width and height of a rectangle around the origin that holds it all."""
        frame = bounds(self.shapes)
        return complex(frame.width + 2 * abs(frame.at.real), frame.height + 2 * abs(frame.at.imag))

    def marked(self, *marks: Shape) -> Glyph:
        return replace(self, marks=[*self.marks, *marks])

    def restyled(self, **look: Any) -> Glyph:
        return replace(self, body=replace(self.body, **look))

    def outlined(self, colour: str, thickness: float = 2.6) -> Glyph:
        return self.restyled(stroke=colour, thickness=thickness)


@dataclass(frozen=True)
class Edge:
    """A line between two nodes, by their keys.

    Attributes:
        route: Once it is laid out, Bézier pieces from the middle of one node to the middle of the other.
    """

    tail: Hashable
    head: Hashable
    arrow: bool = False
    colour: str = LINE
    thickness: float = 1.3
    dashed: bool = False
    label: str = ""
    route: Sequence[complex] = ()

    @property
    def ends(self) -> frozenset[Hashable]:
        return frozenset((self.tail, self.head))


@dataclass(frozen=True)
class Sketch:
    """Nodes by key and the edges between them.

    Attributes:
        layout: "ranked" puts each edge's tail before its head, across the page if that fits better; "down" always
            puts it above. "spring" has no direction. "fixed" takes `places` and routes as they are.
        places: The middle of each node. If they are given, only the edges are laid out.
        gaps: The least room between the nodes of a rank, and between ranks.
        groups: Sets of nodes with a colour, to shade.
        legend: What the colours and lines mean.
        note: A caption, such as how much of a large model is shown.
        frame: Room to keep even where nothing is drawn, so that the steps of a series line up.
    """

    nodes: dict[Hashable, Glyph]
    edges: Sequence[Edge] = ()
    layout: Literal["ranked", "down", "spring", "fixed"] = "ranked"
    places: dict[Hashable, complex] = field(default_factory=dict)
    gaps: tuple[float, float] = (24, 38)
    groups: Sequence[tuple[Sequence[Hashable], str]] = ()
    legend: Sequence[Scene] = ()
    title: str = ""
    note: str = ""
    frame: Box | None = None

    @property
    def rooms(self) -> dict[Hashable, complex]:
        """The width and height that each node needs."""
        return {key: glyph.room for key, glyph in self.nodes.items()}

    @property
    def outline(self) -> Box:
        """The rectangle around the nodes' bodies, once they have places."""
        return bounds(glyph.body.moved(self.places[key]) for key, glyph in self.nodes.items())
