"""A conversion as its two ends side by side, a round trip on one layout, and an elimination step by step."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from pgmbridge.core.errors import InvalidQuery
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.circuits import fits
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.networks import ADDED, compared, highlighted
from pgmbridge.drawing.picture import Picture, padded, panels, stacked
from pgmbridge.drawing.rendering import arrowhead, captioned, figure
from pgmbridge.drawing.scene import Path, Scene
from pgmbridge.drawing.sketch import Edge, Sketch
from pgmbridge.drawing.style import GREEN, LINE, MUTED, shortened, tint
from pgmbridge.drawing.subjects import Drawable, Extent, Marks, NodeMarks, heading
from pgmbridge.drawing.views import model_sketch

_USUAL_STEPS = 10


class Explained(Protocol):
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
    def slides(self) -> Sequence[Picture]: ...
    @property
    def hidden(self) -> Mapping[str, Iterable[int]]: ...


def conversion(explained: Explained) -> Picture:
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
    moral = () if explained.crowded else explained.moral_edges

    def with_added(sketch: Sketch) -> Sketch:
        return highlighted(highlighted(sketch, moral, *ADDED["moral"]), explained.fill_edges, *ADDED["fill"])

    middle = []
    if target.kind in ("bn", "mn") and source.kind != "spn":
        after = with_added(_unshaded(after, target))
        if source.kind in ("bn", "mn") and after.nodes.keys() == before.nodes.keys():
            after = replace(after, places=before.places)
    elif source.kind in ("bn", "mn") and (moral or explained.fill_edges):
        title = "Triangulated graph" if explained.fill_edges else "Moral graph"
        undirected = [Edge(edge.tail, edge.head) for edge in before.edges]
        middle = [with_added(Sketch(before.nodes, undirected, "spring", before.places, title=title))]
    sketches = [before, *middle, highlighted(after, explained.arbitrary_arcs, "direction is arbitrary", GREEN)]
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
    start = arranged(replace(_unshaded(_sketch(first), first), gaps=(36, 48)))
    links = [(edge.tail, edge.head) for edge in start.edges]
    count = glyphs.line_key(f"{len(links)} to begin with", LINE, 1.3)
    sketches = [replace(start, legend=[*start.legend, count])]
    for model in later:
        if model.kind in ("bn", "mn") and set(model.variables.names) == set(first.variables.names):
            edges = [Edge(a, b, arrow=model.kind == "bn") for a, b in model.graph.subgraph(start.nodes).edges]
            sketch = replace(start, edges=edges, layout="spring", title=heading(model))
            sketches.append(compared(sketch, links, first.kind == "bn", "gained", "lost"))
        else:
            sketches.append(_sketch(model))
    scene = _in_turn([captioned(figure(sketch), legend=sketch.legend) for sketch in sketches], sketches)
    return Picture(scene, sketches, f"round trip of a {first.title}")


def elimination(explained: Explained, step: int | None = None) -> Picture:
    """Each step of an elimination, as `Model.steps` shows it: the graph, the tables and any SPN that grows.

    Past the limits of `steps`, the SPN is left out, and then the tables.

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
        <Picture: 3. Sum out asia: 2 sums>
    """
    _ends(explained)
    slides = explained.slides
    if step is None:
        return stacked(slides[:_USUAL_STEPS], len(slides), "elimination")
    if step not in range(1, len(slides) + 1):
        raise InvalidQuery(f"The steps of this elimination are 1 to {len(slides)}, not {step!r}.")
    return padded(slides[int(step) - 1], slides)


def _in_turn(scenes: Sequence[Scene], sketches: Sequence[Sketch]) -> Scene:
    """The scenes under their sketches' titles, with arrows between them."""
    arrow = Scene.of([Path([0j, 22 + 0j], MUTED, 2.4), arrowhead(20 + 0j, 33 + 0j, MUTED)])
    return panels(scenes, [sketch.title for sketch in sketches], between=arrow)


def _ends(explained: Explained) -> tuple[Drawable, Drawable]:
    if not hasattr(explained, "source"):
        raise InvalidQuery(
            f"This draws the result of pgmbridge.explain(model, kind), not a {type(explained).__name__}."
        )
    return explained.source, explained.model


def _sketch(model: Drawable, fills: Mapping[str, str] | None = None, notes: NodeMarks | None = None) -> Sketch:
    marks = Marks(hidden=set(model.latent), fills=fills or {}, names=model.variables.names)
    return replace(model_sketch(model, marks, Extent(), notes), title=heading(model))


def _unshaded(sketch: Sketch, model: Drawable) -> Sketch:
    """A network without the patches behind its cliques, which would hide the colours of its edges."""
    return replace(sketch, groups=(), legend=Marks(hidden=model.latent).legend(sketch.nodes))
