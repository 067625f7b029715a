"""The picture of a model of any kind."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace

from pgmbridge.core.display import counted
from pgmbridge.drawing.circuits import circuit_sketch, fits
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.networks import network_sketch
from pgmbridge.drawing.picture import Picture
from pgmbridge.drawing.rbm import boltzmann_sketch
from pgmbridge.drawing.regions import region_sketch
from pgmbridge.drawing.scene import Scene, bounds, flow
from pgmbridge.drawing.sketch import Glyph, Sketch
from pgmbridge.drawing.style import part_note
from pgmbridge.drawing.subjects import Drawable, Extent, Marks, NodeMarks

USUAL_CARDS = 40


def model_sketch(model: Drawable, marks: Marks, extent: Extent, notes: NodeMarks | None = None) -> Sketch:
    """The model in its own convention. A large circuit is shown by regions, unless there are `notes` on its nodes."""
    if model.kind == "rbm":
        return boltzmann_sketch(model, marks, extent)
    if model.kind != "spn":
        return network_sketch(model, marks, extent)
    if notes is None and model.structure.scopes.valid and (extent.around or not fits(model.structure, extent)):
        return region_sketch(model, extent)
    return circuit_sketch(model, marks, extent, notes or NodeMarks())


def model_picture(model: Drawable, sketch: Sketch, marks: Marks, extent: Extent, note: str = "") -> Picture:
    """What a model's `draw` returns. A circuit has no node per variable, so what is said of those goes underneath."""
    if model.kind == "spn":
        names = model.variables.names
        said = dict.fromkeys([*marks.observed, *(marks.chosen if marks.posteriors is None else names)])
        first = dict.fromkeys([*(names[v] for v in extent.around if names[v] in said), *said])
        shown = list(first)[: max(extent.limit or 0, USUAL_CARDS)]
        sketch = replace(with_cards(sketch, marks, shown, 1j), legend=[*sketch.legend, *marks.legend(shown)])
        note = f"{part_note(len(shown), len(said), 'variables')} {note}"
    description = f"{model.title} of {counted(len(model.variables), 'variable')}"
    return Picture.of(replace(sketch, note=f"{sketch.note} {note}"), description)


def with_cards(circuit: Sketch, marks: Marks, names: Sequence[str], side: complex) -> Sketch:
    """A circuit, laid out, with a node for each of these variables in rows above it (side -1j) or below it (1j)."""
    circuit = arranged(circuit)
    frame = circuit.outline
    cards: dict[Hashable, Glyph] = {name: marks.glyph(name) for name in names}
    rows = flow((Scene.of([card.body]) for card in cards.values()), max(frame.width, 620), 12, 12)
    corner = frame.at + side * ((frame.height + rows.height) / 2 + 30) - complex(rows.width, rows.height) / 2
    places = {name: bounds([body]).at for name, body in zip(cards, rows.at(corner), strict=True)}
    return replace(circuit, nodes=circuit.nodes | cards, places=circuit.places | places)
