"""The three shapes that every picture is made of, and ways to put groups of them together.

A point is a complex number, in pixels, whose imaginary part grows downwards.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pgmbridge.drawing.style import INK, MUTED, PAPER, printable, text_width, wrapped


@dataclass(frozen=True, slots=True)
class Box:
    """A rectangle around the point `at`. Its corners may be so round that it is a circle. With no paint it is a gap."""

    at: complex
    width: float
    height: float
    radius: float = 0.0
    fill: str | None = None
    stroke: str | None = None
    thickness: float = 1.3
    dashed: bool = False

    def corners(self) -> Sequence[complex]:
        half = complex(self.width, self.height) / 2
        return self.at - half, self.at + half

    def arc_centres(self) -> list[complex]:
        """The centres of the four rounded corners, clockwise from the bottom right."""
        x = self.width / 2 - self.radius
        y = self.height / 2 - self.radius
        return [self.at + offset for offset in (complex(x, y), complex(-x, y), complex(-x, -y), complex(x, -y))]

    def moved(self, by: complex) -> Box:
        return Box(
            self.at + by, self.width, self.height, self.radius, self.fill, self.stroke, self.thickness, self.dashed
        )

    def grown(self, margin: float) -> Box:
        return replace(self, width=self.width + 2 * margin, height=self.height + 2 * margin)

    def distance(self, point: complex) -> float:
        """How far a point is outside the outline; negative inside."""
        x = abs((point - self.at).real) - self.width / 2 + self.radius
        y = abs((point - self.at).imag) - self.height / 2 + self.radius
        return abs(complex(max(x, 0), max(y, 0))) + min(max(x, y), 0) - self.radius


@dataclass(frozen=True, slots=True)
class Path:
    """A line through points or, if `curved`, cubic Bézier pieces. One with a fill is closed."""

    points: Sequence[complex]
    stroke: str | None = None
    thickness: float = 1.3
    dashed: bool = False
    curved: bool = False
    fill: str | None = None
    opacity: float = 1.0

    def corners(self) -> Sequence[complex]:
        return self.points

    def moved(self, by: complex) -> Path:
        points = [point + by for point in self.points]
        return Path(points, self.stroke, self.thickness, self.dashed, self.curved, self.fill, self.opacity)


@dataclass(frozen=True, slots=True)
class Text:
    """One line of printable text, with its vertical middle at `at`. `tip` is what hovering over it shows."""

    at: complex
    text: str
    size: float = 13.0
    colour: str = INK
    anchor: Literal["start", "middle", "end"] = "middle"
    bold: bool = False
    tip: str = ""

    @property
    def width(self) -> float:
        return text_width(self.text, self.size, self.bold)

    @property
    def baseline(self) -> complex:
        return self.at + 0.35j * self.size

    def corners(self) -> Sequence[complex]:
        width = self.width
        left = self.at - width * {"start": 0, "middle": 0.5, "end": 1}[self.anchor]
        return left - 0.62j * self.size, left + width + 0.62j * self.size

    def moved(self, by: complex) -> Text:
        return Text(self.at + by, self.text, self.size, self.colour, self.anchor, self.bold, self.tip)


Shape = Box | Path | Text
Group = tuple[complex, Sequence[Shape]]
DASHES = (4.5, 3.5)


def bounds(shapes: Iterable[Shape]) -> Box:
    """The smallest upright rectangle that holds the shapes."""
    points = [point for shape in shapes for point in shape.corners()] or [0j]
    xs = [point.real for point in points]
    ys = [point.imag for point in points]
    return Box(complex(min(xs) + max(xs), min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys))


@dataclass(frozen=True)
class Scene:
    """Shapes, from back to front, that fill a rectangle whose top left corner is the origin.

    They are held in groups, each with its offset, so that to put scenes together moves no shape.
    """

    groups: Sequence[Group] = ()
    width: float = 0.0
    height: float = 0.0

    @classmethod
    def of(cls, shapes: Sequence[Shape]) -> Scene:
        """These shapes, wherever they are, moved into place."""
        frame = bounds(shapes)
        return cls([(-frame.corners()[0], shapes)] if shapes else [], frame.width, frame.height)

    def at(self, corner: complex) -> list[Shape]:
        return [shape.moved(corner + offset) for offset, shapes in self.groups for shape in shapes]

    def shifted(self, by: complex) -> list[Group]:
        return [(offset + by, shapes) for offset, shapes in self.groups]

    def framed(self, width: float, height: float) -> Scene:
        """The same shapes in the middle of a larger rectangle."""
        return Scene(self.shifted(complex(width - self.width, height - self.height) / 2), width, height)

    def on_paper(
        self, width: float, height: float, corner: complex, radius: float = 0, fill: str | None = PAPER
    ) -> Scene:
        """The same shapes on a sheet of this size, starting at `corner`."""
        sheet = Box(complex(width, height) / 2, width, height, radius, fill)
        return Scene([(0j, [sheet]), *self.shifted(corner)], width, height)


def row(scenes: Iterable[Scene], gap: float, align: float = 0.5) -> Scene:
    """Scenes from left to right. `align` runs from 0 for their tops to 1 for their bottoms."""
    parts = [scene for scene in scenes if scene.groups]
    groups = list[Group]()
    x = 0.0
    height = max((part.height for part in parts), default=0.0)
    for part in parts:
        groups += part.shifted(complex(x, align * (height - part.height)))
        x += part.width + gap
    return Scene(groups, max(x - gap, 0), height)


def column(scenes: Iterable[Scene], gap: float, align: float = 0.5) -> Scene:
    """Scenes from top to bottom. `align` runs from 0 for their left sides to 1 for their right."""
    parts = [scene for scene in scenes if scene.groups]
    groups = list[Group]()
    y = 0.0
    width = max((part.width for part in parts), default=0.0)
    for part in parts:
        groups += part.shifted(complex(align * (width - part.width), y))
        y += part.height + gap
    return Scene(groups, width, max(y - gap, 0))


def flow(
    scenes: Iterable[Scene], width: float, gap: float, leading: float, align: float = 0.5, side: float = 0.5
) -> Scene:
    """Scenes in as many rows of about this width as they need. `align` is as for `row`, and `side` as for `column`."""
    rows: list[list[Scene]] = [[]]
    for scene in scenes:
        if rows[-1] and sum(part.width + gap for part in rows[-1]) + scene.width > width:
            rows.append([])
        rows[-1].append(scene)
    return column((row(parts, gap, align) for parts in rows), leading, side)


def paragraph(text: str, width: float, size: float = 12.0, colour: str = MUTED, bold: bool = False) -> Scene:
    """Centred lines of about this width at most, and of even length."""
    words = printable(text).split()
    lines = min((wrapped(words, width * twentieths / 20, size) for twentieths in range(10, 21)), key=len)
    return Scene.of([Text(1.35j * size * i, line, size, colour, bold=bold) for i, line in enumerate(lines)])


def noted(scene: Scene, note: str) -> Scene:
    """A scene above a few words in small print, if there are any."""
    return column([scene, paragraph(note, max(scene.width, 340))], 14)
