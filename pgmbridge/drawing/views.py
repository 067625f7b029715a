"""The picture of a model of any kind."""

from __future__ import annotations

from dataclasses import replace

from pgmbridge.core.display import counted
from pgmbridge.drawing.circuits import circuit_sketch, fits
from pgmbridge.drawing.networks import network_sketch
from pgmbridge.drawing.picture import Picture
from pgmbridge.drawing.rbm import boltzmann_sketch
from pgmbridge.drawing.regions import region_sketch
from pgmbridge.drawing.rendering import figure
from pgmbridge.drawing.scene import Scene, column, flow, paragraph
from pgmbridge.drawing.sketch import Sketch
from pgmbridge.drawing.subjects import Drawable, Extent, Marks, NodeMarks, part_note

_USUAL_CARDS = 40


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
    description = f"{model.title} of {counted(len(model.variables), 'variable')}"
    if model.kind != "spn":
        return Picture.of(replace(sketch, note=f"{sketch.note} {note}"), description)
    names = model.variables.names
    said = dict.fromkeys([*marks.observed, *(marks.chosen if marks.posteriors is None else names)])
    first = dict.fromkeys([*(names[v] for v in extent.around if names[v] in said), *said])
    shown = list(first)[: max(extent.limit or 0, _USUAL_CARDS)]
    top = figure(sketch)
    cards = flow((Scene.of(marks.glyph(name).shapes) for name in shown), max(top.width, 620), 12, 12)
    rest = paragraph(f"{part_note(len(shown), len(said), 'variables', False)} {note}", max(top.width, 340))
    legend = [*sketch.legend, *marks.legend(shown)]
    return Picture(column([top, cards, rest], 18), [sketch], description, legend=legend)
