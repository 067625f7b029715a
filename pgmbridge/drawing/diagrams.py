"""Conditional distributions as decision diagrams."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.dag import CATEGORICAL, TEST, Dag, DagBuilder
from pgmbridge.core.diagrams import MAXIMUM
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.picture import Picture
from pgmbridge.drawing.rendering import captioned, figure
from pgmbridge.drawing.scene import flow, noted
from pgmbridge.drawing.scopes import leaf_lines
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import name_list, number, pale_tint, part_note, shortened
from pgmbridge.drawing.subjects import Drawable, Extent, Marks, breadth_first

_USUAL_DIAGRAMS = 12
_USUAL_NODES = 30
_MOST_BRANCHES = 12


def decision_diagrams(model: Drawable, marks: Marks, extent: Extent) -> Picture:
    """One diagram per variable. A table is shown as the diagram that it reduces to, where equal rows are merged."""
    network = model.structure
    names = model.variables.names
    if model.kind != "bn":
        raise InvalidQuery(f"Only a Bayesian network has decision diagrams, and this is a {model.title}.")
    wanted = [*extent.around] or sorted(range(len(names)), key=lambda v: not network.parents[v])[:_USUAL_DIAGRAMS]
    sketches = [_sketch(model, v, marks, extent.limit or _USUAL_NODES) for v in wanted]
    scenes = [captioned(figure(sketch), sketch.title, size=13) for sketch in sketches]
    note = "" if extent.around else part_note(len(wanted), len(names), "variables")
    return Picture(noted(flow(scenes, 900, 40, 28, align=0), note), sketches, "decision diagrams")


def _sketch(model: Drawable, variable: int, marks: Marks, limit: int) -> Sketch:
    network = model.structure
    domain = model.variables
    factor = int(network.factor_of[variable])
    parents = network.parents[variable]
    if factor < len(network.tables):
        dag, root = _reduced(domain.cards, parents, variable, network.tables.table(factor), limit)
    else:
        dag = network.diagrams
        root = int(network.diagrams.roots[factor - len(network.tables)])

    def following(node: int) -> list[int]:
        """A maximum gets only as many causes as fit together with their leaves."""
        most = min(max(limit // 3, 2), _MOST_BRANCHES) if dag.kind[node] == MAXIMUM else _MOST_BRANCHES
        return list(dict.fromkeys(dag.children(node).tolist()))[:most]

    shown = breadth_first([root], following, limit)
    edges = []
    is_cut = False
    nodes: dict[Hashable, Glyph] = {}
    for node in shown:
        glyph, labels, missing = _node(model, dag, node, marks, shown)
        nodes[node] = glyphs.counted(glyph, missing)
        edges += [Edge(node, child, arrow=True, label=label) for child, label in labels.items()]
        is_cut = is_cut or missing > 0
    own = shortened(domain.names[variable], among=domain.names)
    given = ", ".join(name_list((domain.names[v] for v in parents), 4, domain.names))
    title = f"P({own} | {given})" if parents else f"P({own})"
    if domain.names[variable] in marks.observed:
        title += f", with {glyphs.statement(own, marks.observed[domain.names[variable]])}"
    note = "A badge counts the branches that are left out." if is_cut else ""
    return Sketch(nodes, edges, "down", gaps=(20, 48), title=title, note=note)


def _node(model: Drawable, dag: Dag, node: int, marks: Marks, shown: list[int]) -> tuple[Glyph, dict[int, str], int]:
    """Its look, the label of the edge to each child that is shown, and how many of its branches are left out."""
    children = dag.children(node).tolist()
    if dag.kind[node] == MAXIMUM:
        labels = {child: "leak" if child == children[0] else "" for child in children if child in shown}
        return glyphs.card(["max"], pale_tint(1)), labels, len(children) - len(labels)
    variable = model.variables.ordered[dag.variable[node]]
    states = variable.states
    if dag.kind[node] == TEST:
        branches: dict[int, list[Hashable]] = {}
        for state, child in zip(states, children, strict=False):
            if child in shown:
                branches.setdefault(child, []).append(state)
        labels = {child: ", ".join(name_list(own, 3, states)) for child, own in branches.items()}
        return marks.glyph(variable.name), labels, len(states) - sum(map(len, branches.values()))
    if dag.kind[node] == CATEGORICAL:
        shares = zip(states[:5], dag.probabilities(node), strict=False)
        lines = [f"{shortened(state, 14, states)}: {number(share)}" for state, share in shares]
        if len(states) > 5:
            lines[4] = f"+{len(states) - 4:,} more"
    else:
        lines = [" ".join(leaf_lines(dag, model.variables, node))]
    return glyphs.card(lines, pale_tint(0), size=11), {}, 0


def _reduced(cards: np.ndarray, parents: Sequence[int], own: int, table: Floats, limit: int) -> tuple[Dag, int]:
    """The top of a table's reduced diagram, and its root. Tests past the first `limit` nodes have no children."""
    builder = DagBuilder(cards)
    known = dict[tuple[int, bytes], int]()
    parts = list[Floats]()

    def position(part: Floats) -> int:
        while part.ndim > 1 and (part == part[:1]).all():
            part = part[0]
        at = known.setdefault((part.ndim, part.tobytes()), len(parts))
        if at == len(parts):
            parts.append(part)
        return at

    position(table)
    for at, part in enumerate(parts):
        if part.ndim == 1:
            builder.categorical(own, part)
        else:
            children = [position(branch) for branch in part] if at < limit else []
            builder.node(TEST, children, parents[len(parents) + 1 - part.ndim])
    return builder.dag(), 0
