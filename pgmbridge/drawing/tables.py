"""Labelled tables in pictures, alone or each beside its node."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pgmbridge.core.table import Table, grid_of
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.layout import with_room
from pgmbridge.drawing.placement import Placement, completed
from pgmbridge.drawing.scene import Path, Scene, Shape, Text
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import INK, LINE, MUTED, PALE, printable, short_forms, shortened, text_width

_SIZE, _LINE_HEIGHT, _COLUMN_GAP = 11, 15, 12
_CARD = "#f6f8fa"


def table_glyph(table: Table, most: int = 16) -> Glyph:
    """A table on a card as textbooks print it, with at most `most` rows."""
    grid = grid_of(table, most)
    if not grid.title and len(table.name) > 14:  # a long name goes above, and its symbol heads the numbers
        grid = replace(grid, title=table.name, header=[*grid.header[:-1], table.name.partition("(")[0]])
    header = list(short_forms(tuple(grid.header), 22).values()) if len(set(grid.header)) > 1 else grid.header
    states = [short_forms(tuple(axis.states), 14) for axis in table.axes[: grid.labels]]
    rows = [
        [*(forms[label] for forms, label in zip(states, row, strict=False)), *map(_entry, row[grid.labels :])]
        for row in grid.rows
    ]
    widths = [max(text_width(cell, _SIZE, bold=True) for cell in column) for column in zip(header, *rows, strict=True)]
    lefts = np.cumsum([0, *widths]) + _COLUMN_GAP * np.arange(len(widths) + 1)
    width = lefts[-1] - _COLUMN_GAP
    shapes: list[Shape] = [Path([0.55j * _LINE_HEIGHT, width + 0.55j * _LINE_HEIGHT], LINE, 0.8)]
    for depth, cells in enumerate([header, *rows]):
        y = 1j * (depth * _LINE_HEIGHT + (3 if depth else 0))
        for k, cell in enumerate(cells):
            colour = MUTED if depth and k < grid.labels else INK
            shapes.append(Text(lefts[k] + y, cell, _SIZE, colour, "start", bold=depth == 0))
    if grid.title:
        shapes.append(Text(width / 2 - 1j * (_LINE_HEIGHT + 1), shortened(grid.title, 60), _SIZE, tip=grid.title))
    if grid.rest:
        shapes.append(Text(1j * ((len(rows) + 1) * _LINE_HEIGHT + 3), grid.rest, _SIZE, MUTED, "start"))
    label = "\n".join(map(printable, table.to_text(most).splitlines()))
    return glyphs.around(Scene.of(shapes), 16 + 12j, label, radius=4, fill=_CARD, stroke=PALE, thickness=0.8)


def _entry(value: float) -> str:
    return f"{value:.4g}" if value < 1e4 or value >= 1e9 else f"{value:,.0f}"


def with_tables(
    sketch: Sketch, tables: Sequence[tuple[Sequence[Hashable], Table]], placement: Placement | None
) -> Sketch:
    """The sketch with each table beside the nodes that it belongs to, and joined to them by faint lines."""
    cards: Mapping[Hashable, Glyph] = {("table", i): table_glyph(table) for i, (_, table) in enumerate(tables)}
    links = [
        Edge(key, owner, colour=PALE, thickness=0.9, dashed=True)
        for key, (owners, _) in zip(cards, tables, strict=True)
        for owner in owners
    ]
    usual = np.mean([card.room for card in cards.values()] or [0j])
    margin = 0.45 * complex(usual.real, 1.2 * usual.imag) * min(len(cards) / 5, 2)
    places = with_room(sketch, {key: room + margin for key, room in sketch.rooms.items()}, placement).places
    return completed(replace(sketch, nodes={**sketch.nodes, **cards}, edges=[*sketch.edges, *links], places=places))
