"""The finished picture, and pictures side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pgmbridge.core.errors import FormatError, InvalidQuery, check_count
from pgmbridge.core.files import PathLike, atomic_write
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.placement import Placement
from pgmbridge.drawing.rendering import captioned, figure
from pgmbridge.drawing.scene import Scene, column, noted, row
from pgmbridge.drawing.sketch import Sketch
from pgmbridge.drawing.style import PAPER, part_note
from pgmbridge.drawing.svg import to_svg

FORMATS = ("svg", "png", "pdf", "dot")
_MARGIN = 16
_NEARLY_LEVEL = 120  # a panel that is this little shorter than its row starts at the top, and any other is centred


class Picture:
    """A drawing that shows itself in a notebook. It lies on a white card, so it reads the same on a dark page.

    Models and results make pictures with their `draw`.

    Attributes:
        description: What it shows, in a few words.

    Examples:
        >>> import pgmbridge as pb
        >>> pb.catalog.asia().draw().svg[:4]
        '<svg'
    """

    def __init__(
        self, body: Scene, sketches: Sequence[Sketch], description: str, title: str = "", legend: Sequence[Scene] = ()
    ) -> None:
        self._body = body
        self._title = title
        self._legend = {repr(entry): entry for entry in legend}
        self._sketches = sketches
        self.description = description

    @classmethod
    def of(cls, sketch: Sketch, description: str) -> Picture:
        """The picture of one graph.

        Args:
            sketch: Its nodes and edges, as the modules of `pgmbridge.drawing` describe them.
            description: What it shows, in a few words.

        Returns:
            The picture, with the sketch's title and legend.

        Examples:
            >>> from pgmbridge.drawing import glyphs
            >>> Picture.of(Sketch({"rain": glyphs.variable("rain")}), "one node")
            <Picture: one node>
        """
        return cls(figure(sketch), [sketch], description, sketch.title, sketch.legend)

    @cached_property
    def _scene(self) -> Scene:
        return captioned(self._body, self._title, self._legend.values())

    @property
    def width(self) -> float:
        """In pixels of SVG, or points of PDF."""
        return self._scene.width + 2 * _MARGIN

    @property
    def height(self) -> float:
        """In the same unit as `width`."""
        return self._scene.height + 2 * _MARGIN

    @cached_property
    def svg(self) -> str:
        """An `<svg>` element, which can stand as a file or among others in an HTML page."""
        return self.to_bytes("svg").decode()

    @property
    def dot(self) -> str:
        """The nodes and edges in Graphviz's language."""
        from pgmbridge.drawing.dot import to_dot

        return to_dot(self._sketches)

    @cached_property
    def placement(self) -> Placement:
        """Where the nodes of its first graph lie, as `draw(like=...)` reads it."""
        return Placement(arranged(self._sketches[0]).places if self._sketches else {}, "pixel")

    def titled(self, title: str) -> Picture:
        """The same picture under a heading.

        Args:
            title: The heading.

        Returns:
            A new picture.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.asia().draw().titled("Chest clinic")
            <Picture: Chest clinic>
        """
        body = captioned(self._body, self._title, size=13)
        return Picture(body, self._sketches, title or self.description, title, [*self._legend.values()])

    def to_bytes(self, format: str, transparent: bool = False) -> bytes:
        """The contents of a file.

        Args:
            format: "svg", "png", "pdf" or "dot".
            transparent: Leave out the white card. DOT never has one.

        Returns:
            What `save` would write.

        Raises:
            FormatError: If the format is none of these.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.asia().draw().to_bytes("dot")[:7]
            b'digraph'
        """
        if format not in FORMATS:
            raise FormatError(f"A picture cannot be saved as {format!r}. Use .svg, .png, .pdf or .dot.")
        if format == "dot":
            return self.dot.encode()
        scene = self._scene.on_paper(self.width, self.height, _MARGIN * (1 + 1j), 8, None if transparent else PAPER)
        if format == "svg":
            return to_svg(scene, self.description).encode()
        from pgmbridge.drawing import painting  # loads Matplotlib

        return painting.to_png(scene) if format == "png" else painting.to_pdf([scene])

    def save(self, path: PathLike, transparent: bool = False) -> None:
        """Write the picture to a file, which is replaced only once the new one is whole.

        Args:
            path: Its extension names the format: .svg, .png, .pdf or .dot.
            transparent: Leave out the white card. DOT never has one.

        Raises:
            FormatError: If the extension is none of these.

        Examples:
            >>> import pathlib, tempfile, pgmbridge as pb
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     pb.catalog.asia().draw().save(pathlib.Path(folder, "asia.svg"))
        """
        extension = Path(path).suffix.lower().removeprefix(".")
        contents = self.to_bytes("dot" if extension == "gv" else extension or Path(path).name, transparent)
        with atomic_write(path) as file:
            file.write(contents)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Picture: {self.description}>"


def side_by_side(*shown: Any, titles: Sequence[str] = (), columns: int | None = None) -> Picture:
    """Several pictures as one, each under its title, in one row or in rows of `columns`.

    What several legends say is said once, underneath.

    Args:
        *shown: Pictures. A model, or anything else with `draw`, stands for its picture.
        titles: One for each, or none.
        columns: How many go in a row; by default all.

    Returns:
        The joined picture.

    Raises:
        InvalidQuery: If something cannot be drawn, or the number of titles is wrong.

    Examples:
        >>> import pgmbridge as pb
        >>> asia = pb.catalog.asia()
        >>> side_by_side(asia, pb.convert(asia, "mn"))
        <Picture: Bayesian network of 8 variables; Markov network of 8 variables>
    """
    pictures = [item.draw() if hasattr(item, "draw") else item for item in shown]
    if not pictures or not all(isinstance(picture, Picture) for picture in pictures):
        raise InvalidQuery("side_by_side takes one or more pictures or models, each as an argument of its own.")
    if columns is not None:
        check_count("columns", columns)
    if titles and len(titles) != len(pictures):
        raise InvalidQuery(f"Give one title per picture: there are {len(pictures)} pictures and {len(titles)} titles.")
    parts = [picture.titled(title) if title else picture for picture, title in zip_longest(pictures, titles)]
    uses = Counter(key for part in parts for key in part._legend)
    bodies = [captioned(part._body, legend=[e for key, e in part._legend.items() if uses[key] == 1]) for part in parts]
    shared = [entry for part in parts for key, entry in part._legend.items() if uses[key] > 1]
    sketches = [sketch for part in parts for sketch in part._sketches]
    description = "; ".join(picture.description for picture in pictures)
    return Picture(panels(bodies, [part._title for part in parts], columns), sketches, description, legend=shared)


def stacked(slides: Sequence[Picture], total: int, description: str) -> Picture:
    """The first slides of `total`, one below the other."""
    scene = noted(column([slide._scene for slide in slides], 44, align=0), part_note(len(slides), total, "steps"))
    return Picture(scene, [sketch for slide in slides for sketch in slide._sketches], description)


def padded(slide: Picture, series: Sequence[Picture]) -> Picture:
    """One slide of a series, in the room that the largest needs."""
    width = max(other._scene.width for other in series)
    height = max(other._scene.height for other in series)
    return Picture(replace(slide._scene, width=width, height=height), slide._sketches, slide.description)


def panels(
    scenes: Sequence[Scene], titles: Sequence[str], columns: int | None = None, between: Scene | None = None
) -> Scene:
    """Scenes in rows and columns, with their titles level above them, and perhaps a sign `between` each two."""
    step = max(columns or len(scenes), 1)
    heights = [max(scene.height for scene in scenes[first : first + step]) for first in range(0, len(scenes), step)]
    cells = []
    for i, (scene, title) in enumerate(zip(scenes, titles, strict=True)):
        height = heights[i // step]
        is_level = not between and height - scene.height <= _NEARLY_LEVEL
        body = replace(scene, height=height) if is_level else scene.framed(scene.width, height)
        cells.append(captioned(body, title, size=14))
    rows = [list[Scene]() for _ in heights]
    for i, cell in enumerate(cells):
        rows[i // step] += [between.framed(between.width, heights[i // step])] if i % step and between else []
        rows[i // step].append(cell.framed(max(other.width for other in cells[i % step :: step]), cell.height))
    return column((row(parts, 22 if between else 44, align=1) for parts in rows), 34, align=0)
