"""The look of each kind of node, and the entries of legends."""

from __future__ import annotations

import cmath
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.mixture import Mixture
from pgmbridge.core.table import Table
from pgmbridge.drawing.scene import Box, Path, Scene, Shape, Text, bounds
from pgmbridge.drawing.sketch import Glyph
from pgmbridge.drawing.style import (
    BLUE,
    BROWN,
    FAINT,
    INK,
    LINE,
    MUTED,
    ORANGE,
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
_MOST_BARS = 6
_BAR_LENGTH = 52
_BAR_PITCH = 13.5
_TRACK = "#e9edf1"

Posterior = Table | Mixture


def statement(name: Hashable, state: str) -> str:
    """What is known of a variable.

    >>> statement("sky", "sun"), statement("sky", "∈ {sun, rain}"), statement("sky", SOFT)
    ('sky = sun', 'sky ∈ {sun, rain}', 'sky (soft evidence)')
    """
    if state == SOFT:
        return f"{name} ({SOFT})"
    return f"{name} {state}" if state.startswith("∈ ") else f"{name} = {state}"


def variable(
    name: Hashable, state: str = "", fill: str = PAPER, hidden: bool = False, among: Sequence[Hashable] = ()
) -> Glyph:
    """A circle, drawn out to fit a long name, with the variable's state below the name if it has one."""
    lines = [Text(-6j if state else 0j, shortened(name, among=among), tip=printable(name))]
    if state:
        lines.append(Text(8j, SOFT if state == SOFT else statement("", shortened(state, 28)).strip(), 10.5))
    height = 42 if state else 34
    width = max(line.width for line in lines) + 20
    width = height if width < height + 9 else width
    body = Box(0j, width, height, height / 2, fill, INK, dashed=hidden)
    return Glyph(body, lines, statement(name, state) if state else str(name))


def posterior(
    name: str,
    result: Posterior,
    fill: str = PAPER,
    hidden: bool = False,
    among: Sequence[Hashable] = (),
    other: Posterior | None = None,
    first: int | None = None,
) -> Glyph:
    """A card with a bar for each state, or with the density of a continuous variable.

    `other` is a second distribution to show in orange. Of many states the likeliest show, or else the `first` ones.
    """
    title = Text(0j, shortened(name, among=among), 12, bold=True, tip=printable(name))
    colour = LINE if fill == SHADE else BLUE
    if isinstance(result, Table):
        states = _states_to_show(result, first)
        chart, lines = _bars(result, other if isinstance(other, Table) else None, states, colour)
    else:
        states = []
        chart, lines = _density(result, other if isinstance(other, Mixture) else None, colour)
    width = max(chart.width, title.width) + 16
    height = chart.height + 29
    top = 23 - height / 2
    marks = [title.moved(12j - 0.5j * height), *chart.at(complex(-chart.width / 2, top))]
    rows = {state: Box(1j * (top + 6.5 + _BAR_PITCH * i), width - 6, _BAR_PITCH, 3) for i, state in enumerate(states)}
    return Glyph(Box(0j, width, height, 7, fill, INK, dashed=hidden), marks, "\n".join([name, *lines]), rows)


def _states_to_show(table: Table, first: int | None) -> list[int]:
    if len(table) <= (first or _MOST_BARS):
        return list(range(len(table)))
    if first:
        return list(range(first))
    return sorted(np.argsort(-table.values, kind="stable")[: _MOST_BARS - 1].tolist())


def _bars(table: Table, other: Table | None, shown: list[int], colour: str) -> tuple[Scene, list[str]]:
    """A row for each state that is shown and one for all the rest, and the same as lines of text."""
    states = table.axes[0].states
    labels = [shortened(states[i], 14, states) for i in shown]
    if len(shown) < len(states):
        labels.append(f"{len(states) - len(shown):,} others")
    series = [(table.values, colour)]
    if other is not None:
        codes = [other.axes[0].find(state) for state in states]
        series.append((np.array([0.0 if code is None else other.values[code] for code in codes]), ORANGE))
    shapes: list[Shape] = []
    lines = []
    thickness = 9 / len(series)
    for row, label in enumerate(labels):
        y = 1j * _BAR_PITCH * row
        shapes += [Text(y - 5, label, 10.5, anchor="end"), Box(y + _BAR_LENGTH / 2, _BAR_LENGTH, 9, fill=_TRACK)]
        figures = []
        for k, (values, paint) in enumerate(series):
            probability = float(values[shown[row]] if row < len(shown) else np.delete(values, shown).sum())
            length = _BAR_LENGTH * probability
            if length >= 0.05:
                shapes.append(Box(y + length / 2 + 1j * ((k + 0.5) * thickness - 4.5), length, thickness, fill=paint))
            figures.append(percent(probability))
            shapes.append(Text(y + _BAR_LENGTH + 39 * (k + 1), figures[k], 10.5, BROWN if k else INK, "end"))
        lines.append(f"{label}: {' against '.join(figures)}")
    return Scene.of(shapes), lines


def _density(mixture: Mixture, other: Mixture | None, colour: str) -> tuple[Scene, list[str]]:
    """The density with its mean and standard deviation, and the same as a line of text."""
    both = [mixture] if other is None else [mixture, other]
    lines = [f"{number(one.mean)} ± {number(one.std)}" if one.std > 0 else f"= {one.mean:.6g}" for one in both]
    shapes: list[Shape] = [Text(10j + 13j * k, line, 10.5, BROWN if k else INK) for k, line in enumerate(lines)]
    spread = [one for one in both if one.std > 0]
    if spread:
        low = min(one.mean - 3.2 * one.std for one in spread)
        high = max(one.mean + 3.2 * one.std for one in spread)
        curves = [_outline(one, np.linspace(low, high, 49)) for one in spread]
        peak = max(max(curve.imag.max() for curve in curves), 1e-300)
        for one, curve in zip(spread, curves, strict=True):
            points = (curve.real - 24j * curve.imag / peak).tolist()
            shapes.append(Path([-48, *points, 48], fill=colour) if one is mixture else Path(points, ORANGE, 1.6))
    return Scene.of(shapes), [" against ".join(lines)]


def _outline(mixture: Mixture, xs: Floats) -> np.ndarray:
    """Points whose imaginary parts are the mean density around each of `xs`, laid out across the card.

    They come from the distribution function, so that a spike shows by its weight. A count gets a step for each value.
    """
    step = xs[1] - xs[0]
    if not mixture.is_count:
        return np.linspace(-48, 48, len(xs)) + 1j * (mixture.cdf(xs + step / 2) - mixture.cdf(xs - step / 2)) / step
    step = math.ceil(step)
    ends = np.arange(math.floor(xs[0]), xs[-1] + step, step)
    corners = np.repeat(np.linspace(-48, 48, len(ends)), 2)[1:-1]
    return corners + 1j * np.repeat(np.diff(mixture.cdf(ends)) / step, 2)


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


def around(face: Scene, margins: complex, label: str, **look: Any) -> Glyph:
    """A box around any scene, with this much more width and height. `look` is as for a `Box`."""
    size = complex(face.width, face.height)
    return Glyph(Box(0j, size.real + margins.real, size.imag + margins.imag, **look), face.at(-size / 2), label)


def beside(glyph: Glyph, lines: Sequence[Text], side: complex) -> Glyph:
    """The glyph with short lines on its left (side -1), on its right (1) or below it (1j), over any edges."""
    if not lines:
        return glyph
    anchor: Any = {-1: "end", 1: "start", 1j: "middle"}[side]
    below = 1j * (glyph.body.height / 2 + 9)
    start = below if side == 1j else side * (glyph.body.width / 2 + 4) - 6.5j * (len(lines) - 1)
    texts = [replace(line, at=start + 13j * i, anchor=anchor) for i, line in enumerate(lines)]
    frame = bounds(texts)
    noted = glyph.marked(Box(frame.at, frame.width + 3, 13 * len(lines), 4, PAPER), *texts)
    return replace(noted, label="\n".join([glyph.label, *(line.text for line in lines)]))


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
    return shape_key([Path([-20 + 0j, 0j], colour, thickness, dashed)], meaning)


def node_key(meaning: str, fill: str = PAPER, stroke: str | None = INK, dashed: bool = False) -> Scene:
    """A legend's entry for a kind of node."""
    return shape_key([Box(-7 + 0j, 14, 14, 7, fill, stroke, 1.1 if stroke == INK else 2.2, dashed)], meaning)


def value_key(meaning: str) -> Scene:
    """A legend's entry for the numbers beside nodes."""
    return shape_key([Text(0j, "1.5", 11, BLUE, "end", bold=True)], meaning)


def shape_key(sample: list[Shape], meaning: str) -> Scene:
    """A legend's entry with any sample, which ends at the origin."""
    return Scene.of([*sample, Text(6 + 0j, meaning, 11.5, MUTED, "start")])
