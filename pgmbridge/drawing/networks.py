"""Bayesian networks, Markov networks and factor graphs, each in its textbook convention."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Ints, last_of, offsets, owners, unflatten
from pgmbridge.core.diagrams import Network
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import BLUE, LINE, ORANGE, RED, TINTS, part_note, tint
from pgmbridge.drawing.subjects import EDGES_PER_NODE, Drawable, Extent, Marks

ADDED: dict[str, Any] = {"moral": ("moral edge", RED), "fill": ("fill-in edge", BLUE, True)}
"""The look of each kind of added edge, as `highlighted` takes it."""

Pair = Sequence[Hashable]


def network_sketch(model: Drawable, marks: Marks, extent: Extent) -> Sketch:
    """Nodes are keyed by the variables' names, and a factor by its number in a tuple."""
    network = model.structure
    names = model.variables.names
    start, members = _arcs(network) if model.kind == "bn" else network.flat_scopes
    shown, left_out = extent.select(len(names), start, members)
    nodes = variable_nodes([names[v] for v in shown], left_out, marks)
    scopes = {f: [names[v] for v in scope] for f, scope in _restricted(start, members, shown).items()}
    sketch = Sketch(
        nodes, legend=marks.legend(nodes), note=part_note(len(shown), len(names), "variables", is_badged=True)
    )
    if model.kind == "bn":
        return replace(sketch, edges=[Edge(arc[0], arc[1], arrow=True) for arc in scopes.values() if len(arc) == 2])
    if model.kind == "mn":
        return _with_cliques(sketch, list(scopes.values()))
    arity = np.diff(start)
    whole = {f: scope for f, scope in scopes.items() if len(scope) == arity[f] or len(scope) > 1}
    return _with_factors(sketch, whole, arity, EDGES_PER_NODE * max(len(shown), 60))


def variable_nodes(names: Sequence[Hashable], left_out: Sequence[int], marks: Marks) -> dict[Hashable, Glyph]:
    return {name: glyphs.counted(marks.glyph(name), count) for name, count in zip(names, left_out, strict=True)}


def highlighted(
    sketch: Sketch,
    pairs: Iterable[Pair],
    meaning: str,
    colour: str,
    dashed: bool = False,
    thickness: float = 2.4,
    arrow: bool = False,
) -> Sketch:
    """The sketch with the edges between these pairs brought out, and named in the legend. Missing ones are added."""
    wanted = _shown_pairs(sketch, pairs)
    if not wanted:
        return sketch
    present = {edge.ends for edge in sketch.edges}
    edges = [*sketch.edges, *(Edge(pair[0], pair[1], arrow) for ends, pair in wanted.items() if ends not in present)]
    edges = [replace(e, colour=colour, thickness=thickness, dashed=dashed) if e.ends in wanted else e for e in edges]
    key = glyphs.line_key(meaning, colour, min(thickness, 2.4), dashed)
    return replace(sketch, edges=edges, legend=[*sketch.legend, key])


def compared(
    sketch: Sketch, links: Iterable[Pair], directed: bool, extra: str = "extra", missing: str = "missing"
) -> Sketch:
    """The sketch with the edges marked in which it differs from another graph, which has these `links`.

    `extra` is the word for an edge that only the sketch has, and `missing` for one that only the other graph has.
    """
    theirs = _shown_pairs(sketch, links)
    ours = {edge.ends: edge for edge in sketch.edges}
    gained = [(edge.tail, edge.head) for ends, edge in ours.items() if ends not in theirs]
    turned = [(e.tail, e.head) for e in sketch.edges if directed and e.arrow and theirs.get(e.ends) == (e.head, e.tail)]
    lost = [link for ends, link in theirs.items() if ends not in ours]
    if not (gained or turned or lost):
        return replace(sketch, legend=[*sketch.legend, glyphs.line_key("all alike", LINE, 1.3)])
    sketch = highlighted(sketch, gained, f"{len(gained)} {extra}", RED)
    sketch = highlighted(sketch, turned, f"{len(turned)} reversed", ORANGE)
    return highlighted(sketch, lost, f"{len(lost)} {missing}", BLUE, dashed=True, arrow=directed)


def _shown_pairs(sketch: Sketch, pairs: Iterable[Pair]) -> dict[frozenset[Hashable], Pair]:
    return {frozenset(pair): tuple(pair) for pair in pairs if pair[0] in sketch.nodes and pair[1] in sketch.nodes}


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
    note = f"{sketch.note} {part_note(len(shown), len(scopes), 'of their factors')}".strip()
    return replace(sketch, nodes=nodes, edges=edges, layout="spring", gaps=(24, 27), note=note)
