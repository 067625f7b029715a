"""Pictures of structure alone: NetworkX graphs, trails and junction trees."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any, Protocol

import networkx as nx
import numpy as np

from pgmbridge.core.arrays import flatten
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.networks import ADDED, highlighted, variable_nodes
from pgmbridge.drawing.picture import Picture, panels
from pgmbridge.drawing.rendering import figure
from pgmbridge.drawing.scene import column, paragraph
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import BLUE, FAINT, INK, PAPER, RED, name_list, pale_tint, printable, wrapped
from pgmbridge.drawing.subjects import Extent, Marks, part_note
from pgmbridge.graphs.skeleton import Nodes, positions_in
from pgmbridge.graphs.trails import Separation, Trail

MOST_TRAILS = 6


class CliqueTree(Protocol):
    """Cliques of names, and the pairs of their positions that are joined."""

    @property
    def cliques(self) -> Sequence[Collection[Any]]: ...
    @property
    def edges(self) -> Iterable[Sequence[int]]: ...


def graph(
    graph: nx.Graph,
    observed: Nodes = (),
    hidden: Nodes = (),
    *,
    around: Nodes = (),
    radius: int = 2,
    limit: int | None = None,
) -> Picture:
    """Any NetworkX graph. An edge whose attribute `added` is "moral" or "fill" is highlighted.

    >>> graph(nx.DiGraph([("rain", "wet")]), observed=["wet"])
    <Picture: a graph of 2 nodes>
    """
    marks = _marks(graph, observed, hidden)
    index = {node: i for i, node in enumerate(graph)}
    extent = Extent(limit, positions_in(index, around), radius, [index[node] for node in marks.observed])
    return Picture.of(_graph_sketch(graph, marks, extent), f"a graph of {len(graph):,} nodes")


def trails(graph: nx.Graph, answer: Separation) -> Picture:
    """What `why` found: the graph once for each trail, with the trail brought out and what blocks it marked."""
    marks = _marks(graph, {node: answer.context.get(node, "") for node in answer.given}, ())
    index = {node: i for i, node in enumerate(graph)}
    listed = answer.trails[:MOST_TRAILS]
    used = [*answer.a, *answer.b, *(node for trail in listed for node in (*trail.nodes, *trail.opened.values()))]
    if graph.graph.get("kind") == "fg":
        used += [
            factor
            for factor, count in Counter(f for node in dict.fromkeys(used) for f in graph[node]).items()
            if count > 1
        ]
    extent = Extent(around=[index[node] for node in dict.fromkeys(used)], radius=0) if len(graph) > 24 else Extent()
    base = arranged(_graph_sketch(graph, marks, extent))
    sketches = [_with_trail(replace(base, note=""), answer, trail) for trail in listed or [None]]
    scenes = [figure(sketch) for sketch in sketches]
    scene = panels(scenes, [sketch.title for sketch in sketches], int(1000 // (scenes[0].width + 44)) or 1)
    is_partial = len(listed) < len(answer.trails) or not answer.complete
    note = paragraph(f"{'Any other trail is blocked too.' * is_partial} {base.note}", max(scene.width, 340))
    legend = [entry for sketch in sketches for entry in sketch.legend]
    return Picture(column([scene, note], 14), sketches, answer.verdict, answer.verdict, legend)


def junction_tree(tree: CliqueTree, around: Nodes = (), radius: int = 2, limit: int | None = None) -> Picture:
    """Cliques as round boxes, with each separator as a small square box on its edge."""
    cliques = tree.cliques
    links = [(link[0], link[1]) for link in tree.edges]
    wanted = set(_members({name: None for clique in cliques for name in clique}, around))
    centres = [i for i, clique in enumerate(cliques) if not wanted.isdisjoint(clique)]
    largest = [int(np.argmax([len(clique) for clique in cliques]))] if cliques else []
    shown, left_out = Extent(limit, centres, radius, largest).select(len(cliques), *flatten(links), usual=60)
    nodes: dict[Hashable, Glyph] = {}
    for i, count in zip(shown, left_out, strict=True):
        lines = wrapped(name_list(_in_order(cliques[i]), 12), 140, 12, ", ")
        glyph = glyphs.card(lines, pale_tint(0), radius=12, tip=printable(", ".join(map(str, _in_order(cliques[i])))))
        nodes[i] = glyphs.counted(glyph, count)
    forest = nx.Graph(link for link in links if link[0] in nodes and link[1] in nodes)
    edges = []
    for part in nx.connected_components(forest):
        for a, b in nx.bfs_edges(forest, min(nx.center(forest.subgraph(part), usebounds=True))):
            separator = name_list((name for name in _in_order(cliques[a]) if name in cliques[b]), 6)
            nodes[a, b] = glyphs.card(wrapped(separator, 120, 10.5, ", ") or ["∅"], PAPER, INK, 10.5, radius=0)
            edges += [Edge(a, (a, b)), Edge((a, b), b)]
    note = part_note(len(shown), len(cliques), "cliques")
    return Picture.of(Sketch(nodes, edges, gaps=(18, 18), note=note), "a junction tree")


def _in_order(clique: Collection[Any]) -> list[Any]:
    return sorted(clique, key=str) if isinstance(clique, set | frozenset) else list(clique)


def _members(known: Iterable[Hashable], nodes: Nodes) -> list[Hashable]:
    names = list(known)
    return [names[i] for i in positions_in({name: i for i, name in enumerate(names)}, nodes)]


def _marks(graph: nx.Graph, observed: Nodes, hidden: Nodes) -> Marks:
    if not isinstance(graph, nx.Graph):
        raise InvalidQuery(f"This draws a NetworkX graph, not a {type(graph).__name__}. A model has its own `draw`.")
    if graph.graph.get("kind") == "spn":
        raise InvalidQuery("This is the graph of an SPN, which has no node per variable. Use the SPN's own `draw`.")
    states = observed if isinstance(observed, Mapping) else {}
    latent = {*_members(graph, hidden), *(node for node, is_latent in graph.nodes(data="latent") if is_latent)}
    return Marks({node: str(states.get(node, "")) for node in _members(graph, observed)}, latent)


def _graph_sketch(graph: nx.Graph, marks: Marks, extent: Extent) -> Sketch:
    keys = list(graph)
    index = {key: i for i, key in enumerate(keys)}
    shown, left_out = extent.select(len(keys), *flatten([(index[a], index[b]) for a, b in graph.edges()]))
    nodes = variable_nodes([keys[i] for i in shown], left_out, marks)
    nodes |= {key: glyphs.factor() for key in nodes if graph.nodes[key].get("kind") == "factor"}
    pairs = {(a, b): kind for a, b, kind in graph.edges(nodes, data="added") if a in nodes and b in nodes}
    sketch = Sketch(
        nodes,
        [Edge(a, b, arrow=graph.is_directed()) for a, b in pairs],
        "ranked" if graph.is_directed() else "spring",
        legend=marks.legend(nodes),
        note=part_note(len(shown), len(keys), "nodes"),
    )
    original = [edge for edge in sketch.edges if pairs[edge.tail, edge.head] != "fill"]
    if len(original) < len(pairs) <= max(3 * len(nodes), 30):  # a few chords leave a graph's shape as it was
        sketch = replace(sketch, places=arranged(replace(sketch, edges=original, gaps=(36, 54))).places)
    for kind in ADDED:
        sketch = highlighted(sketch, [pair for pair, added in pairs.items() if added == kind], kind)
    return sketch


def _with_trail(base: Sketch, answer: Separation, trail: Trail | None) -> Sketch:
    nodes = base.nodes | {end: base.nodes[end].outlined(INK) for end in (*answer.a, *answer.b) if end in base.nodes}
    removed = {frozenset(pair) for pair in answer.removed}
    idle = [frozenset((edge.tail, edge.head)) in removed for edge in base.edges]
    edges = [
        replace(edge, colour=FAINT, dashed=is_idle) if trail or is_idle else edge
        for edge, is_idle in zip(base.edges, idle, strict=True)
    ]
    legend = [*base.legend, *[glyphs.line_key("idle in this context", FAINT, 1.3, True)] * bool(removed)]
    if trail is None:
        return replace(base, nodes=nodes, edges=edges, title="No trail joins them", legend=legend)
    steps = {frozenset(step) for step in _steps(base, trail)}
    colour, meaning = (BLUE, "active trail") if trail.active else (RED, "blocked trail")
    for i, edge in enumerate(edges):
        if frozenset((edge.tail, edge.head)) in steps:
            edges[i] = replace(edge, colour=colour, thickness=2.8, dashed=not trail.active)
    for node in nodes.keys() & trail.blockers.keys():
        nodes[node] = glyphs.badged(nodes[node].outlined(RED), "×", RED)
    title = "Active" if trail.active else f"Blocked at {', '.join(name_list(trail.blockers, 3))}"
    legend.append(glyphs.line_key(meaning, colour, dashed=not trail.active))
    return replace(base, nodes=nodes, edges=edges, title=title, legend=legend)


def _steps(sketch: Sketch, trail: Trail) -> Iterator[tuple[Hashable, Hashable]]:
    """The edges along a trail, which in a factor graph passes a factor between each two variables."""
    drawn = nx.Graph((edge.tail, edge.head) for edge in sketch.edges)
    for a, b in pairwise(trail.nodes):
        if a in drawn and b in drawn and not drawn.has_edge(a, b):
            for factor in islice(nx.common_neighbors(drawn, a, b), 1):
                yield from ((a, factor), (factor, b))
        yield a, b
