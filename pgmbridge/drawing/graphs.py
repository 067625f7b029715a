"""Pictures of structure alone: NetworkX graphs and their trails."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, pairwise

import networkx as nx

from pgmbridge.core.arrays import flatten
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.networks import ADDED, highlighted, variable_nodes
from pgmbridge.drawing.picture import Picture, panels
from pgmbridge.drawing.placement import Placement, placed
from pgmbridge.drawing.rendering import figure
from pgmbridge.drawing.scene import noted
from pgmbridge.drawing.sketch import Edge, Sketch
from pgmbridge.drawing.style import BLUE, FAINT, INK, RED, name_list, part_note
from pgmbridge.drawing.subjects import Extent, Marks
from pgmbridge.graphs.skeleton import Nodes, positions_in
from pgmbridge.graphs.trails import Separation, Trail

MOST_TRAILS = 6


def graph(
    graph: nx.Graph,
    observed: Nodes = (),
    hidden: Nodes = (),
    *,
    around: Nodes = (),
    radius: int | None = None,
    limit: int | None = None,
) -> Picture:
    """Any NetworkX graph. An edge whose attribute `added` is "moral" or "fill" is highlighted.

    Args:
        graph: Directed or not.
        observed: The nodes to shade, or a mapping from each to its state.
        hidden: The nodes to give a dashed outline.
        around: Show only these nodes, and those near them.
        radius: How many edges away from `around` still counts as near; by default 2.
        limit: The most nodes to show.

    Returns:
        The picture.

    Raises:
        InvalidQuery: If a node is unknown.

    Examples:
        >>> graph(nx.DiGraph([("rain", "wet")]), observed=["wet"])
        <Picture: a graph of 2 nodes>
    """
    marks = _marks(graph, observed, hidden)
    index = {node: i for i, node in enumerate(graph)}
    extent = Extent(limit, positions_in(index, around), radius, [index[node] for node in marks.observed])
    return Picture.of(graph_sketch(graph, marks, extent), f"a graph of {len(graph):,} nodes")


def trails(graph: nx.Graph, answer: Separation, placement: Placement | None = None) -> Picture:
    """What `why` found: the graph once for each trail, with the trail brought out and what blocks it marked.

    Args:
        graph: The graph that was asked.
        answer: The result of `pgmbridge.graphs.why` on it.
        placement: The `placement` of another picture, whose layout to take.

    Returns:
        The picture, with at most six trails.

    Raises:
        InvalidQuery: If `graph` is not a NetworkX graph of variables.

    Examples:
        >>> import pgmbridge as pb
        >>> chain = nx.DiGraph([("a", "b"), ("b", "c")])
        >>> "Blocked at b" in trails(chain, pb.graphs.why(chain, "a", "c", "b")).svg
        True
    """
    marks = _marks(graph, {node: answer.context.get(node, "") for node in answer.given}, ())
    index = {node: i for i, node in enumerate(graph)}
    listed = answer.trails[:MOST_TRAILS]
    used = [*answer.a, *answer.b, *(node for trail in listed for node in (*trail.nodes, *trail.opened.values()))]
    if graph.graph.get("kind") == "fg":
        touches = Counter(factor for node in dict.fromkeys(used) for factor in graph[node])
        used += [factor for factor, count in touches.items() if count > 1]
    extent = Extent(around=[index[node] for node in dict.fromkeys(used)], radius=0) if len(graph) > 24 else Extent()
    base = arranged(placed(graph_sketch(graph, marks, extent), placement))
    sketches = [_with_trail(replace(base, note=""), answer, trail) for trail in listed or [None]]
    scenes = [figure(sketch) for sketch in sketches]
    scene = panels(scenes, [sketch.title for sketch in sketches], int(1000 // (scenes[0].width + 44)) or 1)
    is_partial = len(listed) < len(answer.trails) or not answer.complete
    note = f"Any other trail is blocked too. {base.note}" if is_partial else base.note
    legend = [entry for sketch in sketches for entry in sketch.legend]
    return Picture(noted(scene, note), sketches, answer.verdict, answer.verdict, legend)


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
    return Marks({node: str(states.get(node, "")) for node in _members(graph, observed)}, latent, names=tuple(graph))


def graph_sketch(graph: nx.Graph, marks: Marks, extent: Extent) -> Sketch:
    """Nodes have the keys that they have in the graph."""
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
        note=part_note(len(shown), len(keys), "nodes", is_badged=True),
    )
    original = [edge for edge in sketch.edges if pairs[edge.tail, edge.head] != "fill"]
    if len(original) < len(pairs) <= max(3 * len(nodes), 30):  # a few chords leave a graph's shape as it was
        sketch = replace(sketch, places=arranged(replace(sketch, edges=original, gaps=(36, 54))).places)
    for kind, look in ADDED.items():
        sketch = highlighted(sketch, [pair for pair, added in pairs.items() if added == kind], *look)
    return sketch


def _with_trail(base: Sketch, answer: Separation, trail: Trail | None) -> Sketch:
    nodes = base.nodes | {end: base.nodes[end].outlined(INK) for end in (*answer.a, *answer.b) if end in base.nodes}
    sketch = replace(base, nodes=nodes, edges=[replace(edge, colour=FAINT) if trail else edge for edge in base.edges])
    drawn = nx.Graph((edge.tail, edge.head) for edge in base.edges)
    idle = [pair for pair in answer.removed if drawn.has_edge(*pair)]
    sketch = highlighted(sketch, idle, "idle in this context", FAINT, dashed=True, thickness=1.3)
    if trail is None:
        return replace(sketch, title="No trail joins them")
    if trail.active:
        return highlighted(replace(sketch, title="Active"), _steps(drawn, trail), "active trail", BLUE, thickness=2.8)
    blockers = {node: glyphs.badged(nodes[node].outlined(RED), "×", RED) for node in trail.blockers if node in nodes}
    title = f"Blocked at {', '.join(name_list(trail.blockers, 3, list(nodes)))}"
    sketch = replace(sketch, nodes=nodes | blockers, title=title)
    return highlighted(sketch, _steps(drawn, trail), "blocked trail", RED, dashed=True, thickness=2.8)


def _steps(drawn: nx.Graph, trail: Trail) -> Iterator[tuple[Hashable, Hashable]]:
    """The edges along a trail, which in a factor graph passes a factor between each two variables."""
    for a, b in pairwise(trail.nodes):
        if drawn.has_edge(a, b):
            yield a, b
        elif a in drawn and b in drawn:
            for factor in islice(nx.common_neighbors(drawn, a, b), 1):
                yield from ((a, factor), (factor, b))
