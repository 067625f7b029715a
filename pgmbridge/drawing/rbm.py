"""A restricted Boltzmann machine as two layers, with each weight's sign as a colour and its size as a thickness."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.curves import straight
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import BLUE, ORANGE, number
from pgmbridge.drawing.subjects import Drawable, Extent, Marks

_USUAL_UNITS = 32
_MOST_LABELS = 12
_MOST_WEIGHTS = 10_000


def boltzmann_sketch(model: Drawable, marks: Marks, extent: Extent) -> Sketch:
    """The hidden layer lies above the visible one. Of a large machine, the units with the strongest weights show."""
    weights = model.structure.weights
    names = model.variables.names
    rows, columns = _strongest(weights, extent)
    visible = [names[i] for i in rows]
    hidden = [names[len(weights) + j] for j in columns]
    nodes: dict[Hashable, Glyph] = {name: marks.glyph(name) for name in visible + hidden}
    shown = weights[np.ix_(rows, columns)]
    is_labelled = np.count_nonzero(shown) <= _MOST_LABELS
    pitch = max((glyph.room.real for glyph in nodes.values()), default=0) + (76 if is_labelled else 14)
    width = pitch * max(shown.shape)
    rise = max((glyph.room.imag for glyph in nodes.values()), default=0) + min(max(110, width / 5), 260)
    places: dict[Hashable, complex] = {}
    for layer, y in ((hidden, 0.0), (visible, rise)):
        step = min(width / max(len(layer), 1), 1.5 * pitch)
        places |= {name: complex(step * (i - (len(layer) - 1) / 2), y) for i, name in enumerate(layer)}
    edges = []
    top = np.abs(shown).max(initial=0)
    heaviest = 3.2 if shown.size <= 60 else 2.0
    for i, j in zip(*np.nonzero(shown), strict=True):
        start, end = places[hidden[j]], places[visible[i]]
        lean = 0 if marks.posteriors is None else 0.5j * (nodes[hidden[j]].body.height - 12)  # cards join at their rims
        edges.append(
            Edge(
                hidden[j],
                visible[i],
                colour=BLUE if shown[i, j] > 0 else ORANGE,
                thickness=heaviest * (0.1 + 0.9 * abs(shown[i, j]) / top) + (1.1 if is_labelled else 0),
                label=number(shown[i, j]) if is_labelled else "",
                route=straight(start + lean, end - lean),
            )
        )
    signs = [((shown > 0).any(), "positive weight", BLUE), ((shown < 0).any(), "negative weight", ORANGE)]
    legend = [*marks.legend(nodes), *(glyphs.line_key(meaning, colour) for used, meaning, colour in signs if used)]
    note = (
        f"Showing {len(rows):,} of {weights.shape[0]:,} visible and {len(columns):,} of {weights.shape[1]:,} hidden "
        "units, chosen by the strength of their weights."
    )
    return Sketch(nodes, edges, "fixed", places, legend=legend, note=note if len(nodes) < len(names) else "")


def _strongest(weights: Floats, extent: Extent) -> tuple[list[int], list[int]]:
    """The visible and the hidden units to show."""
    count, others = weights.shape
    limit = extent.limit or (_USUAL_UNITS if count + others <= _USUAL_UNITS else 20)
    rows = min(count, max(limit - others, (3 * limit + 4) // 5))
    columns = min(others, limit - rows, _MOST_WEIGHTS // max(rows, 1))
    focus = np.zeros(count + others, bool)
    focus[list(extent.around or extent.interest)] = True
    strength = np.abs(weights)
    across = strength[:, focus[count:]] if focus[count:].any() else strength
    chosen = np.lexsort((-across.sum(axis=1), ~focus[:count]))[:rows]
    down = strength[focus[:count]] if focus[:count].any() else strength[chosen]
    return sorted(chosen.tolist()), sorted(np.lexsort((-down.sum(axis=0), ~focus[count:]))[:columns].tolist())
