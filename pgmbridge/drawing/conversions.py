"""A conversion as its two ends side by side, a round trip on one layout, and an elimination step by step."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, Protocol

from pgmbridge.core.errors import InvalidQuery, TooLarge
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.circuits import fits
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.networks import compared, highlighted
from pgmbridge.drawing.picture import Picture, panels
from pgmbridge.drawing.rendering import arrowhead, captioned, figure, shapes
from pgmbridge.drawing.scene import Path, Scene, bounds, column, paragraph, row
from pgmbridge.drawing.sketch import Edge, Sketch
from pgmbridge.drawing.style import FAINT, INK, LINE, MUTED, PAPER, name_list, shortened, tint
from pgmbridge.drawing.subjects import Drawable, Extent, Marks, NodeMarks, heading
from pgmbridge.drawing.views import model_sketch

_USUAL_STEPS = 10
_MOST_STEPS = 40
_ELIMINATED = "#f6b352"  # not among the tints, which stand for scopes in the same picture


class Conversion(Protocol):
    """What `pgmbridge.explain` returns."""

    @property
    def source(self) -> Drawable: ...
    @property
    def model(self) -> Drawable: ...
    @property
    def crowded(self) -> bool: ...
    @property
    def moral_edges(self) -> Sequence[Sequence[str]]: ...
    @property
    def fill_edges(self) -> Sequence[Sequence[str]]: ...
    @property
    def arbitrary_arcs(self) -> Sequence[Sequence[str]]: ...
    @property
    def order(self) -> Sequence[str]: ...
    @property
    def hidden(self) -> Mapping[str, Iterable[int]]: ...


def conversion(explained: Conversion) -> Picture:
    """The source beside the target.

    Added edges are highlighted, and so are the arbitrary directions of a minimal network. A hidden variable has the
    colour of its sums.

    Args:
        explained: The result of `pgmbridge.explain`.

    Returns:
        The picture, which is also what its `draw()` gives.

    Raises:
        InvalidQuery: If the argument is something else.

    Examples:
        >>> import pgmbridge as pb
        >>> conversion(pb.explain(pb.catalog.asia(), "mn"))
        <Picture: conversion from Bayesian network to Markov network>
    """
    source, target = _ends(explained)
    fills = {name: tint(i) for i, name in enumerate(explained.hidden)}
    is_matched = bool(fills) and fits(source.structure, Extent())
    matched = {node: (shortened(name), fills[name]) for name in fills if is_matched for node in explained.hidden[name]}
    before = _sketch(source, notes=NodeMarks(matched=matched) if is_matched else None)
    before = arranged(replace(before, gaps=(30, before.gaps[1])))
    after = _sketch(target, fills if is_matched else {})
    middle = []
    if target.kind in ("bn", "mn") and source.kind != "spn":
        after = _with_added(
            replace(after, groups=(), legend=Marks(hidden=target.latent).legend(after.nodes)), explained
        )
        if source.kind in ("bn", "mn") and after.nodes.keys() == before.nodes.keys():
            after = replace(after, places=before.places)
    elif source.kind in ("bn", "mn") and (_moral_edges(explained) or explained.fill_edges):
        title = "Triangulated graph" if explained.fill_edges else "Moral graph"
        middle = [replace(_with_added(_skeleton(before), explained), title=title, note="")]
    sketches = [before, *middle, highlighted(after, explained.arbitrary_arcs, "arbitrary")]
    scene = _in_turn([figure(sketch) for sketch in sketches], sketches)
    legend = [entry for sketch in sketches for entry in sketch.legend]
    return Picture(scene, sketches, f"conversion from {source.title} to {target.title}", legend=legend)


def round_trip(first: Drawable, *later: Any) -> Picture:
    """A network and what it became, on one layout, with the arcs that it gained, lost and had reversed marked.

    Args:
        first: A Bayesian or Markov network.
        *later: The models that it was converted to, in turn. A Bayesian or Markov network over the same variables is
            set against the first. Any other model is drawn as it is.

    Returns:
        The picture.

    Raises:
        InvalidQuery: If the first model is of another kind, or there is no other.

    Examples:
        >>> import pgmbridge as pb
        >>> asia = pb.catalog.asia()
        >>> mn = pb.convert(asia, "mn")
        >>> round_trip(asia, mn, pb.convert(mn, "bn"), pb.convert(mn, "bn", minimal=True))
        <Picture: round trip of a Bayesian network>
    """
    kinds = [getattr(model, "kind", None) for model in (first, *later)]
    if kinds[0] not in ("bn", "mn") or not later or None in kinds:
        raise InvalidQuery("A round trip takes a Bayesian or Markov network, and then the models that it became.")
    start = _sketch(first)
    start = arranged(replace(start, groups=(), legend=Marks(hidden=first.latent).legend(start.nodes), gaps=(36, 48)))
    links = [(edge.tail, edge.head) for edge in start.edges]
    count = glyphs.line_key(f"{len(links)} to begin with", LINE, 1.3)
    sketches = [replace(start, legend=[*start.legend, count])]
    for model in later:
        if model.kind in ("bn", "mn") and set(model.variables.names) == set(first.variables.names):
            edges = [Edge(*link, arrow=model.kind == "bn") for link in model.graph.subgraph(start.nodes).edges]
            sketch = replace(start, edges=edges, layout="spring", title=heading(model))
            sketches.append(compared(sketch, links, first.kind == "bn", ("gained", "lost")))
        else:
            sketches.append(_sketch(model))
    scene = _in_turn([captioned(figure(sketch), legend=sketch.legend) for sketch in sketches], sketches)
    return Picture(scene, sketches, f"round trip of a {first.title}")


def elimination(explained: Conversion, step: int | None = None) -> Picture:
    """Each step of an elimination on the graph and, if the target is an SPN, the part of it that exists by then.

    Args:
        explained: The result of `pgmbridge.explain`, for a route that eliminates variables.
        step: One step alone, counted from 1. All have the same size and layout. By default the first ten are shown.

    Returns:
        The picture.

    Raises:
        InvalidQuery: If the route eliminates no variables, or has no such step.
        TooLarge: If there are over 40 variables.

    Examples:
        >>> import pgmbridge as pb
        >>> elimination(pb.explain(pb.catalog.asia(), "spn"), step=3)
        <Picture: elimination>
    """
    (source, target) = _ends(explained)
    order = explained.order
    if not order or source.kind == "spn":
        raise InvalidQuery(f"The conversion from {source.title} to {target.title} eliminates no variables.")
    if len(order) > _MOST_STEPS:
        raise TooLarge(f"An elimination is drawn for at most {_MOST_STEPS} variables, and this has {len(order):,}.")
    if step is not None and step not in range(1, len(order) + 1):
        raise InvalidQuery(f"The steps of this elimination are 1 to {len(order)}, not {step!r}.")
    graph = _interaction_graph(explained)
    circuit = arranged(_sketch(target)) if target.kind == "spn" else None
    circuit = _framed(circuit) if circuit and step else circuit
    numbers = [int(step)] if step else range(1, min(len(order), _USUAL_STEPS) + 1)
    graphs = [_graph_at(graph, explained, number) for number in numbers]
    circuits = [_circuit_at(circuit, target, order[:number]) for number in numbers] if circuit else []
    scenes = [figure(sketch) for sketch in graphs]
    grown = [figure(sketch) for sketch in circuits]
    for i, part in enumerate(grown):
        scenes[i] = row([scenes[i], part.framed(max(other.width for other in grown), part.height)], 36)
    rows = math.ceil(len(scenes) / max(1040 // (max(scenes[0].width, 180) + 44), 1))
    scene = panels(scenes, [sketch.title for sketch in graphs], math.ceil(len(scenes) / rows))
    sketches = [sketch for parts in zip(*filter(None, (graphs, circuits)), strict=True) for sketch in parts]
    note = f"Showing {len(numbers)} of {len(order)} steps." if len(numbers) < len(order) and not step else ""
    note += f" {circuit.note}" if circuit else ""
    key = glyphs.node_key("eliminated in this step", _ELIMINATED)
    legend = [key, *graph.legend, *(circuit.legend if circuit else ())]
    return Picture(column([scene, paragraph(note, 400)], 14), sketches, "elimination", legend=legend)


def _in_turn(scenes: Sequence[Scene], sketches: Sequence[Sketch]) -> Scene:
    """The scenes under their sketches' titles, with arrows between them."""
    arrow = Scene.of([Path([0j, 22 + 0j], MUTED, 2.4), arrowhead(20 + 0j, 33 + 0j, MUTED)])
    return panels(scenes, [sketch.title for sketch in sketches], between=arrow)


def _ends(explained: Conversion) -> tuple[Drawable, Drawable]:
    if not hasattr(explained, "source"):
        raise InvalidQuery(
            f"This draws the result of pgmbridge.explain(model, kind), not a {type(explained).__name__}."
        )
    return explained.source, explained.model


def _sketch(model: Drawable, fills: Mapping[str, str] | None = None, notes: NodeMarks | None = None) -> Sketch:
    marks = Marks(hidden=set(model.latent), fills=fills or {}, names=model.variables.names)
    return replace(model_sketch(model, marks, Extent(), notes), title=heading(model))


def _skeleton(sketch: Sketch) -> Sketch:
    """The same nodes in the same places, without arrowheads or shading."""
    return Sketch(sketch.nodes, [Edge(edge.tail, edge.head) for edge in sketch.edges], "spring", sketch.places)


def _moral_edges(explained: Conversion) -> Sequence[Sequence[str]]:
    return () if explained.crowded else explained.moral_edges


def _with_added(sketch: Sketch, explained: Conversion) -> Sketch:
    return highlighted(highlighted(sketch, _moral_edges(explained), "moral"), explained.fill_edges, "fill")


def _interaction_graph(explained: Conversion) -> Sketch:
    """The source's variables, laid out, with every edge that the elimination meets."""
    source = explained.source
    names = source.variables.names
    marks = Marks(hidden=source.latent, names=source.variables.names)
    scopes = (source.structure.factors() if source.kind == "rbm" else source.structure).scopes
    pairs = dict.fromkeys((names[a], names[b]) for scope in scopes for a, b in combinations(sorted(scope), 2))
    sketch = Sketch({name: marks.glyph(name) for name in names}, [Edge(*pair) for pair in pairs], "spring")
    own = arranged(_sketch(source) if source.kind == "bn" else sketch)
    places = own.places if own.nodes.keys() == sketch.nodes.keys() else {}
    return _framed(arranged(highlighted(replace(sketch, places=places), explained.fill_edges, "fill")))


def _framed(sketch: Sketch) -> Sketch:
    frame = bounds(shapes(sketch))
    return replace(sketch, frame=replace(frame, width=frame.width + 16, height=frame.height + 16))


def _graph_at(graph: Sketch, explained: Conversion, number: int) -> Sketch:
    """The graph during one step. A fill-in edge appears, highlighted, in the step that makes it."""
    fill = {frozenset(pair) for pair in explained.fill_edges}
    present = {frozenset((edge.tail, edge.head)) for edge in graph.edges} - fill
    *earlier, current = explained.order[:number]
    for at, name in enumerate(explained.order[:number]):
        gone = set(earlier[:at])
        bucket = [other for other in graph.nodes if other not in gone and frozenset((name, other)) in present]
        new = {frozenset(pair) for pair in combinations(bucket, 2)} - present
        present |= new
    edges = [
        edge if ends in new else Edge(edge.tail, edge.head, route=edge.route)
        for edge in graph.edges
        if (ends := frozenset((edge.tail, edge.head))) in present
    ]
    edges = [replace(edge, colour=FAINT) if gone & {edge.tail, edge.head} else edge for edge in edges]
    nodes = graph.nodes | {name: glyphs.faded(graph.nodes[name]) for name in gone}
    nodes[current] = glyphs.variable(current, fill=_ELIMINATED).outlined(INK, 2)
    nodes |= {other: nodes[other].outlined(INK, 2) for other in bucket}
    left = f", leaving a table over {', '.join(name_list(bucket, 5))}" if bucket else ""
    return replace(graph, nodes=nodes, edges=edges, title=f"{number}. Eliminate {shortened(current)}{left}")


def _circuit_at(circuit: Sketch, model: Drawable, eliminated: Sequence[str]) -> Sketch:
    """The nodes whose scopes have been eliminated. Those that were made in earlier steps are left white."""
    done = set(model.variables.positions(eliminated))
    last = model.variables.position(eliminated[-1])
    nodes = {}
    for key, glyph in circuit.nodes.items():
        if done.issuperset(scope := model.structure.scopes.of(key)):
            nodes[key] = glyph if last in scope else replace(glyph, body=replace(glyph.body, fill=PAPER))
    edges = [edge for edge in circuit.edges if edge.tail in nodes and edge.head in nodes]
    return replace(circuit, nodes=nodes, edges=edges, note="")
