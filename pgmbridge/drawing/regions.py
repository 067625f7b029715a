"""A circuit with all the nodes of each scope drawn as one region, which stays readable at any number of nodes."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from pgmbridge.core.budget import format_count
from pgmbridge.core.dag import INDICATOR, PRODUCT, SUM
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.scene import Box, Scene, Shape, Text, column, row
from pgmbridge.drawing.scopes import scope_names
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import INK, PAPER, pale_tint, part_note, wrapped
from pgmbridge.drawing.subjects import EDGES_PER_NODE, Drawable, Extent, breadth_first

_USUAL_REGIONS = 80
_USUAL_PART = 30
_MOST_NAMES = 4


def region_sketch(model: Drawable, extent: Extent) -> Sketch:
    """Each region is keyed by the position of one of its nodes, and joined to those that its products split into."""
    circuit = model.structure
    if not circuit.scopes.valid:
        raise InvalidQuery("Only a complete and decomposable SPN has regions. Draw its nodes to see what is wrong.")
    _, first, region = np.unique(circuit.scopes.fingerprint, return_index=True, return_inverse=True)
    count = len(first)
    above, below = region[circuit.parent], region[circuit.child]
    above, below = np.divmod(np.unique((above * count + below)[above != below]), count)
    if extent.around:
        leaves = circuit.leaves[np.isin(circuit.variable[circuit.leaves], extent.around)]
        shown = breadth_first(
            np.unique(region[leaves]).tolist(), lambda r: above[below == r], extent.limit or _USUAL_PART
        )
    else:
        limit = count if extent.fits(count, len(above), _USUAL_REGIONS) else extent.limit or _USUAL_PART
        shown = breadth_first([region[-1]], lambda r: below[above == r], limit)
    links = np.flatnonzero(np.isin(above, shown) & np.isin(below, shown))
    links = links[np.lexsort((first[below[links]], -first[above[links]]))][: EDGES_PER_NODE * max(len(shown), 80)]
    left_out = np.bincount(above, minlength=count) - np.bincount(above[links], minlength=count)
    tallies = np.bincount(4 * region + np.minimum(circuit.kind, INDICATOR), minlength=4 * count).reshape(count, 4)
    nodes: dict[Hashable, Glyph] = {}
    for i, r in enumerate(shown):
        size = circuit.scopes.size[first[r]]
        title = scope_names(model, int(first[r])) if size <= _MOST_NAMES else (f"{size:,} variables",)
        glyph = _region(title, ", ".join(scope_names(model, int(first[r]), 30)), tallies[r].tolist(), pale_tint(i))
        nodes[int(first[r])] = glyphs.counted(glyph, left_out[r])
    edges = [Edge(a, b) for a, b in zip(first[above[links]].tolist(), first[below[links]].tolist(), strict=True)]
    part = part_note(len(shown), count, "regions")
    note = f"{part} {len(circuit):,} nodes and {format_count(circuit.size)} edges, grouped by scope.".strip()
    return Sketch(nodes, edges, "ranked", gaps=(12, 26), note=note)


def _region(names: tuple[str, ...], tip: str, tally: list[int], fill: str) -> Glyph:
    lines = wrapped(names, 130, 11.5, ", ")
    title = Scene.of([Text(14j * i, line, 11.5, bold=True, tip=tip) for i, line in enumerate(lines)])
    signs: dict[str, tuple[int, list[Shape]]] = {
        "sums": (tally[SUM], glyphs.operator(True, PAPER, radius=5.5).shapes),
        "products": (tally[PRODUCT], glyphs.operator(False, PAPER, radius=5.5).shapes),
        "leaves": (tally[INDICATOR], [Box(0j, 11, 9, 2, PAPER, INK)]),
    }
    counts = [Scene.of([*sign, Text(8.5 + 0j, f"{n:,}", 10.5, anchor="start")]) for n, sign in signs.values() if n]
    label = "\n".join([*lines, ", ".join(f"{kind}: {n:,}" for kind, (n, _) in signs.items() if n)])
    return glyphs.around(
        column([title, row(counts, 8)], 2), 14 + 10j, label, radius=7, fill=fill, stroke=INK, thickness=1
    )
