"""Bayesian networks, Markov networks and factor graphs, each in its textbook convention."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from pgmbridge.core.arrays import Ints, last_of, offsets, owners, unflatten
from pgmbridge.core.diagrams import Network
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import BLUE, GREEN, LINE, ORANGE, RED, TINTS, tint
from pgmbridge.drawing.subjects import EDGES_PER_NODE, Drawable, Extent, Marks, part_note

ADDED = {
    "moral": ("moral edge", RED, False),
    "fill": ("fill-in edge", BLUE, True),
    "arbitrary": ("direction is arbitrary", GREEN, False),
}
"""Per kind of marked edge: its name, its colour, and whether it is dashed."""


def network_sketch(model: Drawable, marks: Marks, extent: Extent) -> Sketch:
    """Nodes are keyed by the variables' names, and a factor by its number in a tuple."""
    network = model.structure
    names = model.variables.names
    start, members = _arcs(network) if model.kind == "bn" else network.flat_scopes
    shown, left_out = extent.select(len(names), start, members)
    nodes = variable_nodes([names[v] for v in shown], left_out, marks)
    scopes = {f: [names[v] for v in scope] for f, scope in _restricted(start, members, shown).items()}
    sketch = Sketch(nodes, legend=marks.legend(nodes), note=part_note(len(shown), len(names), "variables"))
    if model.kind == "bn":
        return replace(sketch, edges=[Edge(arc[0], arc[1], arrow=True) for arc in scopes.values() if len(arc) == 2])
    if model.kind == "mn":
        return _with_cliques(sketch, list(scopes.values()))
    arity = np.diff(start)
    whole = {f: scope for f, scope in scopes.items() if len(scope) == arity[f] or len(scope) > 1}
    return _with_factors(sketch, whole, arity, EDGES_PER_NODE * max(len(shown), 60))


def variable_nodes(names: Sequence[Hashable], left_out: Sequence[int], marks: Marks) -> dict[Hashable, Glyph]:
    return {name: glyphs.counted(marks.glyph(name), count) for name, count in zip(names, left_out, strict=True)}


def highlighted(sketch: Sketch, pairs: Iterable[Sequence[Hashable]], kind: str) -> Sketch:
    """The sketch with the edges between these pairs marked as one of `ADDED`. Missing ones are added."""
    meaning, colour, dashed = ADDED[kind]
    wanted = {frozenset(pair): pair for pair in pairs if pair[0] in sketch.nodes and pair[1] in sketch.nodes}
    if not wanted:
        return sketch
    present = {frozenset((edge.tail, edge.head)) for edge in sketch.edges}
    edges = [*sketch.edges, *(Edge(pair[0], pair[1]) for ends, pair in wanted.items() if ends not in present)]
    for i, edge in enumerate(edges):
        if frozenset((edge.tail, edge.head)) in wanted:
            edges[i] = replace(edge, colour=colour, thickness=2.4, dashed=dashed)
    return replace(sketch, edges=edges, legend=[*sketch.legend, glyphs.line_key(meaning, colour, dashed=dashed)])


def compared(
    sketch: Sketch, links: Iterable[Sequence[Hashable]], directed: bool, words: tuple[str, str] = ("extra", "missing")
) -> Sketch:
    """The sketch with the edges marked in which it differs from another graph, which has these `links`.

    The two `words` are for an edge that only the sketch has, and for one that only the other graph has.
    """
    extra, missing = words
    theirs = {frozenset(link): tuple(link) for link in links if link[0] in sketch.nodes and link[1] in sketch.nodes}
    changes: list[tuple[Edge, str | None]] = []
    for edge in sketch.edges:
        link = theirs.pop(frozenset((edge.tail, edge.head)), None)
        is_reversed = directed and edge.arrow and link == (edge.head, edge.tail)
        changes.append((edge, extra if link is None else "reversed" if is_reversed else None))
    changes += [(Edge(link[0], link[1], arrow=directed), missing) for link in theirs.values()]
    looks = {extra: (RED, False), "reversed": (ORANGE, False), missing: (BLUE, True)}
    edges = [
        replace(edge, colour=looks[change][0], dashed=looks[change][1], thickness=2.4) if change else edge
        for edge, change in changes
    ]
    counts = Counter(change for _, change in changes)
    keys = [
        glyphs.line_key(f"{counts[c]} {c}", colour, dashed=dashed) for c, (colour, dashed) in looks.items() if counts[c]
    ]
    return replace(sketch, edges=edges, legend=[*sketch.legend, *(keys or [glyphs.line_key("all alike", LINE, 1.3)])])


def _arcs(network: Network) -> tuple[Ints, Ints]:
    """Each arc as a group of two: the parent and the child."""
    start, scope = network.flat_scopes
    children = last_of(start, scope)[owners(start)]
    arcs = np.column_stack([scope, children])[scope != children]
    return offsets(np.full(len(arcs), 2)), arcs.ravel()


def _restricted(start: Ints, members: Ints, shown: list[int]) -> dict[int, tuple[int, ...]]:
    """By number, the shown members of each group that has any."""
    kept = np.isin(members, shown)
    counts = np.bincount(owners(start)[kept], minlength=len(start) - 1)
    groups = np.flatnonzero(counts)
    return dict(zip(groups.tolist(), unflatten(offsets(counts[groups]), members[kept]), strict=True))


def _with_cliques(sketch: Sketch, scopes: list[list[str]]) -> Sketch:
    """Variables that share a factor are joined. Larger factors are shaded, while each can have its own colour."""
    distinct = {frozenset(scope): scope for scope in scopes}
    pairs = {frozenset(pair): pair for scope in distinct.values() for pair in combinations(scope, 2)}
    wide = [members for members in distinct if len(members) > 2]
    cliques = [distinct[one] for one in wide[:200] if not any(one < other for other in wide)]
    groups = [(scope, tint(i)) for i, scope in enumerate(cliques)] if len(cliques) <= len(TINTS) else []
    legend = [*sketch.legend, glyphs.node_key("clique of one factor", TINTS[0], None)] if groups else sketch.legend
    edges = [Edge(*pair) for pair in pairs.values()]
    return replace(sketch, edges=edges, groups=groups, legend=legend, layout="spring")


def _with_factors(sketch: Sketch, scopes: dict[int, list[str]], arity: Ints, most: int) -> Sketch:
    """A square for each factor, with a badge for those of its variables that are left out."""
    shown = list(scopes.items())[:most]
    nodes = sketch.nodes | {(f,): glyphs.counted(glyphs.factor(), arity[f] - len(scope)) for f, scope in shown}
    edges = [Edge((f,), name) for f, scope in shown for name in scope]
    note = f"{sketch.note} {part_note(len(shown), len(scopes), 'of their factors', False)}".strip()
    return replace(sketch, nodes=nodes, edges=edges, layout="spring", gaps=(24, 27), note=note)
