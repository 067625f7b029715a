"""A step of an algorithm as a slide, and slides as files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape
from pathlib import Path

from pgmbridge.core.errors import FormatError
from pgmbridge.core.files import PathLike, atomic_write
from pgmbridge.core.table import Table
from pgmbridge.drawing.rendering import captioned, figure
from pgmbridge.drawing.scene import Scene, Shape, Text, column, flow, row
from pgmbridge.drawing.sketch import Sketch
from pgmbridge.drawing.style import INK, MUTED, part_note, printable, shortened, text_width, wrapped
from pgmbridge.drawing.svg import to_svg
from pgmbridge.drawing.tables import table_glyph

_WORKING_WIDTH = 700
_WIDEST_BESIDE = 640  # a wider graph goes above the working
_MOST_LINES = 14
_MOST_TABLES = 12
_SIZE = 15
_PAGE_MARGIN = 36
_TERM = re.compile(r"(?:[^\s(){}]|\([^()]{0,60}\)|\{[^{}]{0,60}\}|[(){}])+")  # a line does not break within one
_SUBSCRIPTED = re.compile(r"(?:^|(?<=[=∝] ))(Σ|max|argmax)_(\{[^{}]*\}|\S+)")
_DECK = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<style>
html {{ scroll-snap-type: y mandatory }} body {{ margin: 0 }}
svg {{ display: block; width: 100vw; height: 100vh !important; scroll-snap-align: start; break-after: page }}
</style>
{slides}</html>
"""


def slide(heading: str, formula: str, tables: Sequence[Table], cost: str, sketches: Sequence[Sketch]) -> Scene:
    """The heading, the graphs, and beside or below them the formula, the tables and the cost."""
    graph = board(sketches)
    is_beside = graph.width <= _WIDEST_BESIDE
    width = _WORKING_WIDTH if is_beside else max(graph.width, _WORKING_WIDTH)
    cards = [Scene.of(table_glyph(table).shapes) for table in tables[-_MOST_TABLES:]]
    words = f"{part_note(len(cards), len(tables), 'tables')} {cost}".strip()
    remark = Scene.of([Text(0j, words, 12, MUTED, "start")] if words else [])
    working = column([formula_scene(formula, width), flow(cards, width, 14, 14, 0, 0), remark], 18, align=0)
    body = row([graph, working], 36, align=0) if is_beside else column([graph, working], 22, align=0)
    return column([Scene.of([Text(0j, shortened(heading, 90), 18, INK, "start", bold=True)]), body], 20, align=0)


def board(sketches: Sequence[Sketch]) -> Scene:
    """A step's graphs, side by side above their legend."""
    return captioned(row(map(figure, sketches), 36), legend=[key for sketch in sketches for key in sketch.legend])


def formula_scene(formula: str, width: float) -> Scene:
    """Lines of a formula, wrapped between its terms, with the subscripts of sums and maxima set low."""
    lines = [
        (line, 24 if i else 0)
        for whole in formula.splitlines()
        for i, line in enumerate(wrapped(_TERM.findall(printable(whole)), width, _SIZE))
    ]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = [(f"… and {len(lines) - _MOST_LINES + 1} more lines", 0)]
    shapes: list[Shape] = []
    for depth, (line, indent) in enumerate(lines):
        shapes += _subscripted(line, complex(indent, 1.55 * _SIZE * depth))
    return Scene.of(shapes)


def _subscripted(line: str, at: complex) -> list[Text]:
    """One line, whose parts grow away from its operator if the reader's font is wider than ours."""
    found = _SUBSCRIPTED.search(line)
    if found is None:
        return [Text(at, line, _SIZE, INK, "start")]
    before = f"{line[: found.start()]}{found[1]}"
    at += text_width(before, _SIZE)
    subscript = Text(at + 0.5 + 5j, found[2].strip("{}"), 0.72 * _SIZE, INK, "start")
    after = Text(at + 1.12 * subscript.width + 5, line[found.end() :].strip(), _SIZE, INK, "start")
    return [Text(at, before, _SIZE, INK, "end"), subscript, *([after] if after.text else [])]


def save_slides(slides: Sequence[Scene], titles: Sequence[str], path: PathLike) -> list[Path]:
    """Write pages of one size: into one .pdf or .html file, or as numbered .svg or .png files."""
    from pgmbridge.drawing.painting import to_pdf, to_png  # loads Matplotlib

    path = Path(path)
    extension = path.suffix.lower().removeprefix(".")
    if extension not in ("pdf", "html", "svg", "png"):
        raise FormatError(
            f"Slides cannot be saved as {path.name!r}. Use .pdf or .html, or .svg or .png for a file each."
        )
    pages = _pages(slides)
    if extension == "pdf":
        files = {path: to_pdf(pages)}
    elif extension == "html":
        files = {path: _DECK.format(title=escape(path.stem), slides="".join(map(to_svg, pages, titles))).encode()}
    else:
        files = {}
        for i, (page, title) in enumerate(zip(pages, titles, strict=True), start=1):
            numbered = path.with_stem(f"{path.stem}-{i:02}")
            files[numbered] = to_svg(page, title).encode() if extension == "svg" else to_png(page)
    for name, contents in files.items():
        with atomic_write(name) as file:
            file.write(contents)
    return list(files)


def _pages(slides: Sequence[Scene]) -> list[Scene]:
    """Each slide on white paper in the proportion 16:9, on which the largest fits."""
    widest = max(scene.width for scene in slides)
    height = max(max(scene.height for scene in slides) + 2 * _PAGE_MARGIN, (widest + 2 * _PAGE_MARGIN) * 9 / 16)
    width = height * 16 / 9
    return [scene.on_paper(width, height, complex((width - widest) / 2, _PAGE_MARGIN)) for scene in slides]
