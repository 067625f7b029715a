"""One representation in the widget. It is laid out once, and after that only its nodes are drawn again."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from html import escape
from typing import cast

import numpy as np

from pgmbridge.core.evidence import Given
from pgmbridge.core.results import Marginals
from pgmbridge.drawing import glyphs, svg
from pgmbridge.drawing.circuits import fits
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.placement import Placement, placed
from pgmbridge.drawing.rendering import backdrop, shapes
from pgmbridge.drawing.scene import bounds, flow
from pgmbridge.drawing.sketch import Glyph, Sketch
from pgmbridge.drawing.style import PAPER, printable
from pgmbridge.drawing.subjects import Extent, Marks, NodeMarks, heading
from pgmbridge.drawing.views import USUAL_CARDS, model_sketch, with_cards
from pgmbridge.models.model import Model
from pgmbridge.models.pictures import marks_of
from pgmbridge.models.spn import SPN

_MOST_STATES = 24  # that a card lists, in a fixed order so that none moves when it is clicked
_CIRCUIT_NODES = 70
_LONG_VALUE = -123.456  # the log of a value that takes much room to write, to lay a circuit out with


class Panel:
    """A form of the `source` model, on a layout that holds every answer.

    Attributes:
        sketch: The layout. It has room for estimates if `is_wide`, and is that of `like` if the variables are the same.
    """

    def __init__(self, model: Model, source: Model, is_wide: bool, like: Placement | None) -> None:
        self._model = model
        self._source = source
        marks = self._marks(None, None)
        marks = replace(marks, others=marks.posteriors or {}) if is_wide else marks
        if isinstance(model, SPN):
            sketch = self._circuit(marks, np.full(len(model.structure), _LONG_VALUE))
            sketch = with_cards(sketch, marks, model.variables.names[:USUAL_CARDS] if model is source else (), -1j)
        else:
            sketch = model_sketch(model, marks, Extent())
            is_like = like is not None and like.points.keys() <= sketch.nodes.keys()
            sketch = arranged(placed(sketch, like if is_like else None))
        self.sketch = replace(sketch, title=heading(model))
        graph = bounds(shapes(sketch))
        legend = flow(sketch.legend, max(graph.width, 340), 18, 7)
        behind = [*backdrop(sketch), *legend.at(graph.at + complex(-legend.width, graph.height + 32) / 2)]
        self._frame = bounds([graph, *behind]).grown(12)
        self._backdrop = svg.elements(behind)
        self._tags = {key: self._tag(key) for key in sketch.nodes}

    def answer(self, given: Given, estimates: Marginals | None) -> tuple[Sketch, str]:
        """The panel under this evidence, as a sketch and as SVG whose nodes say what they stand for."""
        marks = self._marks(given, estimates)
        nodes = self.sketch.nodes | {key: marks.glyph(key) for key in self.sketch.nodes if isinstance(key, str)}
        if isinstance(self._model, SPN):
            nodes |= self._circuit(marks, self._model.node_values(given, log=True)).nodes
        parts = [self._backdrop, *(self._group(key, glyph, marks) for key, glyph in nodes.items())]
        return replace(self.sketch, nodes=nodes), svg.enclosed(parts, self._frame, self.sketch.title, "group")

    def _marks(self, given: Given, estimates: Marginals | None) -> Marks:
        has_cards = self._model.kind != "spn" or self._model is self._source
        posteriors = self._model.marginals(given) if has_cards else None
        return replace(marks_of(self._model, given), posteriors=posteriors, others=estimates or {}, bars=_MOST_STATES)

    def _circuit(self, marks: Marks, logs: np.ndarray) -> Sketch:
        """The circuit with its values. A node whose value is zero, so that nothing flows through it, is pale."""
        extent = Extent(None if fits(cast(SPN, self._model).structure, Extent()) else _CIRCUIT_NODES)
        sketch = model_sketch(self._model, marks, extent, NodeMarks(logs=logs))
        dead = [node for node in sketch.nodes if logs[cast(int, node)] == -math.inf]
        pale = {node: glyphs.faded(sketch.nodes[node].restyled(fill=PAPER)) for node in dead}
        return replace(sketch, nodes=sketch.nodes | pale)

    def _tag(self, key: Hashable) -> str:
        """A node's opening tag, with the variables that light it up: its Markov blanket, or its scope."""
        place = self.sketch.places[key]
        tag = f'<g transform="translate({place.real:.1f} {place.imag:.1f})"'
        if isinstance(key, str):
            blanket = () if self._model.kind == "spn" else self._model.markov_blanket(key)
            lit_by = " ".join(map(_token, sorted(blanket)))
            return f'{tag} data-variable="{_token(key)}" data-lit-by="{lit_by}">'
        if isinstance(self._model, SPN):
            names = (self._model.variables.names[v] for v in self._model.structure.scopes.of(cast(int, key)))
            return f'{tag} data-lit-by="{" ".join(map(_token, names))}">'
        return f"{tag}>"

    def _group(self, key: Hashable, glyph: Glyph, marks: Marks) -> str:
        """A node as SVG. Over each state that can be observed lies a clear button."""
        parts = [self._tags[key], svg.elements(glyph.shapes)]
        if isinstance(key, str) and key in self._source.variables and marks.posteriors is not None:
            states = self._model.variables[key].states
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
