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
from pgmbridge.drawing.scene import column, flow, paragraph
from pgmbridge.drawing.scopes import leaf_lines
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import name_list, number, pale_tint, shortened
from pgmbridge.drawing.subjects import Drawable, Extent, Marks, part_note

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
    scene = flow(scenes, 900, 40, 28, align=0)
    note = paragraph("" if extent.around else part_note(len(wanted), len(names), "variables", False), 400)
    return Picture(column([scene, note], 14), sketches, "decision diagrams")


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
    order = [root]
    edges = []
    is_cut = False
    nodes: dict[Hashable, Glyph] = {}
    for node in order:
        if dag.kind[node] == MAXIMUM:  # the leak, and as many causes as fit with their leaves
            shown = dag.children(node)[: max(min(limit // 3, _MOST_BRANCHES), 2)].tolist()
            order += shown
            edges += [Edge(node, child, arrow=True, label="leak" if child == shown[0] else "") for child in shown]
            missing = len(dag.children(node)) - len(shown)
            nodes[node] = glyphs.counted(glyphs.card(["max"], pale_tint(1)), missing)
            is_cut = bool(missing)
            continue
        if dag.kind[node] != TEST:
            nodes[node] = glyphs.card(_leaf_lines(model, dag, node), pale_tint(0), size=11)
            continue
        tested = domain.ordered[dag.variable[node]]
        branches = dict[int, list[Hashable]]()
        missing = 0
        for state, child in zip(tested.states, dag.children(node).tolist(), strict=False):
            branches.setdefault(child, []).append(state)
        for i, (child, states) in enumerate(branches.items()):
            if child not in order and len(order) < limit and i < _MOST_BRANCHES:
                order.append(child)
            if child in order:
                edges.append(Edge(node, child, arrow=True, label=", ".join(name_list(states, 3, tested.states))))
            missing += 0 if child in order else len(states)
        if not branches:
            missing = len(tested.states)
        nodes[node] = glyphs.counted(marks.glyph(tested.name), missing)
        is_cut = is_cut or bool(missing)
    own = shortened(domain.names[variable], among=domain.names)
    given = ", ".join(name_list((domain.names[v] for v in parents), 4, domain.names))
    title = f"P({own} | {given})" if parents else f"P({own})"
    if domain.names[variable] in marks.observed:
        title += f", with {glyphs.statement(own, marks.observed[domain.names[variable]])}"
    note = "A badge counts the branches that are left out." if is_cut else ""
    return Sketch(nodes, edges, "down", gaps=(20, 48), title=title, note=note)


def _leaf_lines(model: Drawable, dag: Dag, leaf: int) -> list[str]:
    states = model.variables.ordered[dag.variable[leaf]].states
    if dag.kind[leaf] != CATEGORICAL:
        return [" ".join(leaf_lines(dag, model.variables, leaf))]
    lines = [
        f"{shortened(s, 14, states)}: {number(p)}" for s, p in zip(states[:6], dag.probabilities(leaf), strict=False)
    ]
    return lines if len(states) < 6 else [*lines[:4], f"+{len(states) - 4:,} more"]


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
