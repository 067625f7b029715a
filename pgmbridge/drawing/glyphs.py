"""The look of each kind of node, and the entries of legends."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pgmbridge.core.mixture import Mixture
from pgmbridge.core.table import Table
from pgmbridge.drawing.scene import Box, Path, Scene, Shape, Text
from pgmbridge.drawing.sketch import Glyph
from pgmbridge.drawing.style import (
    BLUE,
    FAINT,
    INK,
    LINE,
    MUTED,
    PALE,
    PAPER,
    SHADE,
    number,
    percent,
    printable,
    shortened,
    text_width,
)

SOFT = "soft evidence"
_MOST_BARS, _BAR_LENGTH, _TRACK = 6, 52, "#e9edf1"


def variable(name: object, state: str = "", fill: str = PAPER, hidden: bool = False) -> Glyph:
    """A circle, drawn out to fit a long name, with the variable's state below the name if it has one."""
    title = Text(-6j if state else 0j, shortened(name), tip=printable(name))
    lines = [title, Text(8j, state if state == SOFT else f"= {shortened(state, 18)}", 10.5)] if state else [title]
    height = 42 if state else 34
    width = max(line.width for line in lines) + 20
    width = height if width < height + 9 else width
    body = Box(0j, width, height, height / 2, fill, INK, dashed=hidden)
    return Glyph(body, lines, f"{name} = {state}" if state else str(name))


def posterior(name: str, result: Table | Mixture, fill: str = PAPER, hidden: bool = False) -> Glyph:
    """A card with a bar for each state, or with the density of a continuous variable."""
    title = Text(0j, shortened(name), 12, bold=True, tip=printable(name))
    colour = LINE if fill == SHADE else BLUE
    chart, lines = _bars(result, colour) if isinstance(result, Table) else _density(result, colour)
    width = max(chart.width, title.width) + 16
    height = chart.height + 29
    marks = [title.moved(12j - 0.5j * height), *chart.at(complex(-chart.width / 2, 23 - height / 2))]
    return Glyph(Box(0j, width, height, 7, fill, INK, dashed=hidden), marks, "\n".join([name, *lines]))


def _bars(table: Table, colour: str) -> tuple[Scene, list[str]]:
    rows = [(shortened(state, 14), probability) for state, probability in table.items()]
    if len(rows) > _MOST_BARS:
        order = np.argsort(-table.values, kind="stable")
        rest = order[_MOST_BARS - 1 :]
        rows = [rows[i] for i in sorted(order[: _MOST_BARS - 1])]
        rows.append((f"{len(rest):,} others", float(table.values[rest].sum())))
    shapes: list[Shape] = []
    for i, (state, probability) in enumerate(rows):
        y = 13.5j * i
        length = _BAR_LENGTH * probability
        shapes += [Text(y - 5, state, 10.5, anchor="end"), Box(y + _BAR_LENGTH / 2, _BAR_LENGTH, 9, fill=_TRACK)]
        shapes += [Box(y + length / 2, length, 9, fill=colour)] * (length >= 0.05)
        shapes.append(Text(y + _BAR_LENGTH + 39, percent(probability), 10.5, anchor="end"))
    return Scene.of(shapes), [f"{state}: {percent(probability)}" for state, probability in rows]


def _density(mixture: Mixture, colour: str) -> tuple[Scene, list[str]]:
    if not mixture.std > 0:
        return Scene.of([Text(0j, f"= {mixture.mean:.6g}", 10.5)]), [f"= {mixture.mean:.6g}"]
    xs = mixture.mean + mixture.std * np.linspace(-3.2, 3.2, 49)
    if mixture.density(np.floor(xs) + 0.5).any():
        heights = mixture.density(xs)
        places = np.linspace(-48, 48, len(xs))
    else:  # a count, which is drawn as steps
        counts = np.unique(np.round(xs[xs > -0.5]))
        heights = np.repeat(mixture.density(counts), 2)
        places = np.repeat(np.linspace(-48, 48, len(counts) + 1), 2)[1:-1]
    curve = places - 24j * heights / max(heights.max(), 1e-300)
    summary = f"{number(mixture.mean)} ± {number(mixture.std)}"
    return Scene.of([Path([-48, *curve.tolist(), 48], fill=colour), Text(10j, summary, 10.5)]), [summary]


def factor() -> Glyph:
    return Glyph(Box(0j, 13, 13, 0, INK, INK))


def operator(is_sum: bool, fill: str, ink: str = INK, radius: float = 13) -> Glyph:
    """⊕ or ⊗, drawn with lines since few fonts have them."""
    arm = cmath.rect(0.58 * radius, 0 if is_sum else math.pi / 4)
    cross = [Path([-end, end], ink, 1.8 if radius > 9 else 1.2) for end in (arm, arm * 1j)]
    return Glyph(Box(0j, 2 * radius, 2 * radius, radius, fill, ink), cross, "+" if is_sum else "×")


def card(lines: Sequence[str], fill: str, ink: str = INK, size: float = 12, radius: float = 5, tip: str = "") -> Glyph:
    """A box around lines of printable text."""
    texts = [Text(1.25j * size * (i - (len(lines) - 1) / 2), line, size, ink, tip=tip) for i, line in enumerate(lines)]
    width = max((text.width for text in texts), default=0) + 10 + radius
    return Glyph(Box(0j, max(width, 24), 1.25 * size * len(lines) + 9, radius, fill, ink), texts, "\n".join(lines))


def beside(glyph: Glyph, text: str, side: complex, colour: str = MUTED, bold: bool = False, tip: str = "") -> Glyph:
    """The glyph with a few words on its left (side -1), on its right (1) or below it (1j)."""
    width = text_width(text, 11, bold)
    at = complex(side.real * (glyph.body.width / 2 + 4 + width / 2), side.imag * (glyph.body.height / 2 + 9))
    noted = glyph.marked(Box(at, width + 3, 13, 4, PAPER), Text(at, text, 11, colour, bold=bold, tip=tip))
    return replace(noted, label=f"{glyph.label}\n{text}")


def badged(glyph: Glyph, text: str, fill: str = MUTED) -> Glyph:
    """The glyph with a small count or sign on its top right corner."""
    body = glyph.body
    width = max(text_width(text, 9.5, bold=True) + 7, 14)
    at = complex(body.width, -body.height) / 2 + (0.2 * body.radius if body.width > 30 else -2) * (-1 + 1j)
    return glyph.marked(Box(at, width, 14, 7, fill), Text(at, text, 9.5, PAPER, bold=True))


def counted(glyph: Glyph, left_out: int) -> Glyph:
    """The glyph with a badge for the number of neighbours that are not shown, if there are any."""
    return badged(glyph, f"+{left_out:,}") if left_out else glyph


def faded(glyph: Glyph) -> Glyph:
    """The glyph in pale grey, as a thing of the past."""
    marks = [replace(mark, colour=PALE) if isinstance(mark, Text) else mark for mark in glyph.marks]
    return replace(glyph.outlined(FAINT, 1.3), marks=marks)


def line_key(meaning: str, colour: str, thickness: float = 2.4, dashed: bool = False) -> Scene:
    """A legend's entry for a kind of edge."""
    return _key([Path([-20 + 0j, 0j], colour, thickness, dashed)], meaning)


def node_key(meaning: str, fill: str = PAPER, stroke: str | None = INK, dashed: bool = False) -> Scene:
    """A legend's entry for a kind of node."""
    return _key([Box(-7 + 0j, 14, 14, 7, fill, stroke, 1.1 if stroke == INK else 2.2, dashed)], meaning)


def value_key(meaning: str) -> Scene:
    """A legend's entry for the numbers beside nodes."""
    return _key([Text(0j, "1.5", 11, BLUE, "end", bold=True)], meaning)


def _key(sample: list[Shape], meaning: str) -> Scene:
    return Scene.of([*sample, Text(6 + 0j, meaning, 11.5, MUTED, "start")])
