"""One representation in the widget. It is laid out once, and after that only its nodes are drawn again."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from html import escape
from typing import NamedTuple, cast

import numpy as np

from pgmbridge.core.evidence import Given
from pgmbridge.core.results import Marginals
from pgmbridge.drawing import glyphs, svg
from pgmbridge.drawing.circuits import fits
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.picture import Picture
from pgmbridge.drawing.placement import Placement, placed
from pgmbridge.drawing.rendering import backdrop, shapes
from pgmbridge.drawing.scene import Box, bounds, flow
from pgmbridge.drawing.sketch import Glyph, Sketch
from pgmbridge.drawing.style import PAPER, printable
from pgmbridge.drawing.subjects import Extent, Marks, NodeMarks, heading
from pgmbridge.drawing.views import model_sketch
from pgmbridge.models.model import Model
from pgmbridge.models.pictures import marks_of
from pgmbridge.models.spn import SPN

_MOST_STATES = 24  # that a card lists, in a fixed order so that none moves when it is clicked
_MOST_CARDS = 40  # under an SPN
_CIRCUIT_NODES = 70
_LONG_VALUE = -123.456  # the log of a value that takes much room to write, to lay a circuit out with


class Frame(NamedTuple):
    """A panel under one piece of evidence: laid out, and as SVG whose nodes say what they stand for."""

    sketch: Sketch
    svg: str

    @property
    def placement(self) -> Placement:
        return Placement(self.sketch.places, "pixel")

    def picture(self) -> Picture:
        return Picture.of(self.sketch, self.sketch.title)


class _Stage(NamedTuple):
    """What stays the same from frame to frame: the layout, all behind the nodes, and each node's opening tag."""

    sketch: Sketch
    frame: Box
    backdrop: str
    tags: dict[Hashable, str]


class Panel:
    """A form of the `source` model, with its layouts for plain cards and for wider ones that also hold estimates."""

    def __init__(self, model: Model, source: Model) -> None:
        self.model = model
        self._source = source
        self._stages: dict[bool, _Stage] = {}

    def frame(self, given: Given, exact: Marginals, estimates: Marginals | None, like: Placement | None) -> Frame:
        """The panel with these answers. The first frame takes the layout `like`, if it has the same variables."""
        is_wide = estimates is not None
        if is_wide not in self._stages:
            self._stages[is_wide] = self._stage(is_wide, like)
        stage = self._stages[is_wide]
        marks = replace(marks_of(self.model, given), posteriors=exact, others=estimates or {}, bars=_MOST_STATES)
        nodes = stage.sketch.nodes | {key: marks.glyph(key) for key in stage.sketch.nodes if isinstance(key, str)}
        if isinstance(self.model, SPN):
            nodes |= self._circuit(marks, self.model.node_values(given, log=True)).nodes
        groups = (self._group(stage.tags[key], key, glyph, marks) for key, glyph in nodes.items())
        parts = [stage.backdrop, *groups]
        return Frame(replace(stage.sketch, nodes=nodes), svg.enclosed(parts, stage.frame, stage.sketch.title, "group"))

    def _stage(self, is_wide: bool, like: Placement | None) -> _Stage:
        prior = self.model.marginals()
        marks = replace(
            marks_of(self.model, None), posteriors=prior, others=prior if is_wide else {}, bars=_MOST_STATES
        )
        if isinstance(self.model, SPN):
            sketch = arranged(self._circuit(marks, np.full(len(self.model.structure), _LONG_VALUE)))
            sketch = self._with_cards_above(sketch, marks) if self.model is self._source else sketch
        else:
            sketch = model_sketch(self.model, marks, Extent())
            is_like = like is not None and like.points.keys() <= sketch.nodes.keys()
            sketch = arranged(placed(sketch, like if is_like else None))
        sketch = replace(sketch, title=heading(self.model))
        graph = bounds(shapes(sketch))
        legend = flow(sketch.legend, max(graph.width, 340), 18, 7)
        behind = [*backdrop(sketch), *legend.at(graph.at + complex(-legend.width, graph.height + 32) / 2)]
        frame = bounds([graph, *behind])
        frame = replace(frame, width=frame.width + 24, height=frame.height + 24)
        return _Stage(sketch, frame, svg.elements(behind), {key: self._tag(sketch, key) for key in sketch.nodes})

    def _circuit(self, marks: Marks, logs: np.ndarray) -> Sketch:
        """The circuit with its values. A node whose value is zero, so that nothing flows through it, is pale."""
        extent = Extent(None if fits(cast(SPN, self.model).structure, Extent()) else _CIRCUIT_NODES)
        sketch = model_sketch(self.model, marks, extent, NodeMarks(logs=logs))
        dead = {
            node: glyphs.faded(replace(glyph, body=replace(glyph.body, fill=PAPER)))
            for node, glyph in sketch.nodes.items()
            if logs[cast(int, node)] == -math.inf
        }
        return replace(sketch, nodes=sketch.nodes | dead)

    def _with_cards_above(self, sketch: Sketch, marks: Marks) -> Sketch:
        """A circuit has no node per variable, so its cards stand in rows above it."""
        cards: dict[Hashable, Glyph] = {name: marks.glyph(name) for name in marks.names[:_MOST_CARDS]}
        room = np.array([card.room for card in cards.values()]) + 12 + 12j
        width, height = room.real.max(), room.imag.max()
        circuit = bounds(shapes(sketch))
        columns = min(max(int(circuit.width // width), 4), len(cards))
        rows = math.ceil(len(cards) / columns)
        corner = circuit.at - complex(width * (columns - 1), circuit.height + height * (2 * rows - 1) + 24) / 2
        places = {name: corner + complex(i % columns * width, i // columns * height) for i, name in enumerate(cards)}
        return replace(sketch, nodes=cards | sketch.nodes, places=places | sketch.places)

    def _tag(self, sketch: Sketch, key: Hashable) -> str:
        """A node's opening tag, with the variables that light it up: its Markov blanket, or its scope."""
        place = sketch.places[key]
        tag = f'<g transform="translate({place.real:.1f} {place.imag:.1f})"'
        if isinstance(key, str):
            blanket = () if self.model.kind == "spn" else self.model.markov_blanket(key)
            lit_by = " ".join(map(_token, sorted(blanket)))
            return f'{tag} data-variable="{_token(key)}" data-lit-by="{lit_by}">'
        if isinstance(self.model, SPN):
            names = (self.model.variables.names[v] for v in self.model.structure.scopes.of(cast(int, key)))
            return f'{tag} data-lit-by="{" ".join(map(_token, names))}">'
        return f"{tag}>"

    def _group(self, tag: str, key: Hashable, glyph: Glyph, marks: Marks) -> str:
        """A node as SVG. Over each state that can be observed lies a clear button."""
        parts = [tag, svg.elements(glyph.shapes)]
        if isinstance(key, str) and key in self._source.variables and marks.posteriors is not None:
            states = self.model.variables[key].states
            for state, row in glyph.rows.items():
                probability = marks.posteriors[key].values[state]
                words = escape(printable(f"{key} = {states[state]}, {probability:.1%}"))
                is_set = "true" if key in marks.observed and probability == 1 else "false"
                corner = row.corners()[0]
                parts.append(
                    f'<rect x="{corner.real:.1f}" y="{corner.imag:.1f}" width="{row.width:.1f}" height="{row.height}" '
                    f'rx="3" data-state="{state}" role="button" aria-label="{words}" aria-pressed="{is_set}"/>'
                )
        return "".join([*parts, "</g>"])


def _token(name: str) -> str:
    """A variable's name as one word of hexadecimal digits, which is safe in any attribute or selector."""
    return name.encode(errors="surrogatepass").hex()


def name_of(token: str) -> str:
    """The inverse of `_token`."""
    return bytes.fromhex(token).decode(errors="surrogatepass")
