"""Places for a sketch's nodes and routes for its edges.

Graphviz sees only numbered boxes. It measures no text, so a layout does not depend on the system's fonts, and no name
can reach its parser. It cannot be interrupted, so each of its slow methods is used only below a size.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Hashable
from dataclasses import replace

import networkx as nx
import numpy as np
import pygraphviz

from pgmbridge.drawing.crossbar import as_crossbar, has_two_dense_layers
from pgmbridge.drawing.curves import straight
from pgmbridge.drawing.lattice import Places, on_grid, on_ring, packed, turned
from pgmbridge.drawing.placement import Placement, placed
from pgmbridge.drawing.scene import Box
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.untangling import untangled

_MOST_RANK_CROSSINGS = 4000  # dot adds a node wherever an edge passes a rank, and its time grows with their square
_MOST_ROUTED = 40_000  # nodes × edges, for routing edges around nodes
_WIDEST = 1900  # past this, ranks are given up if the labels can then be shown much larger
_LOCK = threading.Lock()  # Graphviz keeps global state


def arranged(sketch: Sketch) -> Sketch:
    """The sketch with all its places and routes."""
    if sketch.layout == "fixed" or not sketch.nodes:
        return sketch
    if sketch.places:
        return _routed(sketch)
    graph = nx.empty_graph(sketch.nodes, nx.DiGraph)
    graph.add_edges_from((edge.tail, edge.head) for edge in sketch.edges if edge.tail != edge.head)
    if sketch.layout == "ranked" and all(edge.arrow for edge in sketch.edges):
        if rows := _unrolled_rows(graph):
            return _routed(placed(sketch, rows))
        if has_two_dense_layers(graph):
            return as_crossbar(sketch, graph)
    is_chain = max(degree for _, degree in graph.degree) <= 2 and nx.is_arborescence(graph)
    is_folded = sketch.layout == "ranked" and is_chain and len(graph) > 10
    if sketch.layout == "spring" or is_folded or (passes := _rank_crossings(graph)) > _MOST_RANK_CROSSINGS:
        return _sprung(sketch, graph)
    best = _ranked(sketch, hurry=passes > 600)
    if sketch.layout == "ranked" and _span(best) > _WIDEST and len(graph) <= 400:
        loose = _sprung(sketch, graph)
        return loose if _span(loose) < 0.75 * _span(best) else best
    return best


def with_room(sketch: Sketch, rooms: Places, placement: Placement | None) -> Sketch:
    """The layout of a sketch whose nodes had these widths and heights."""
    boxes = {key: Glyph(Box(0j, room.real, room.imag)) for key, room in rooms.items()}
    return arranged(placed(replace(sketch, nodes=boxes), placement))


def _unrolled_rows(graph: nx.DiGraph) -> Placement | None:
    """Two level rows for a chain whose every step has the same number of leaves, as a hidden Markov model has."""
    steps = graph.subgraph(node for node, degree in graph.out_degree if degree)
    if len(steps) < 3 or not nx.is_arborescence(graph) or max(degree for _, degree in steps.out_degree) > 1:
        return None
    chain = list(nx.topological_sort(steps))
    leaves = [[child for child in graph[step] if child not in steps] for step in chain]
    width = len(leaves[-1])
    if (leaves[0] and len(leaves[0]) != width) or any(len(below) != width for below in leaves[1:]):
        return None
    points = {step: complex(width * i + (width - 1) / 2, 0) for i, step in enumerate(chain)}
    points |= {leaf: complex(width * i + k, 1) for i, below in enumerate(leaves) for k, leaf in enumerate(below)}
    return Placement(points, "cell")


def _rank_crossings(graph: nx.DiGraph) -> int:
    if not nx.is_directed_acyclic_graph(graph):
        return graph.number_of_edges() * len(graph) // 4
    rank = {node: depth for depth, nodes in enumerate(nx.topological_generations(graph)) for node in nodes}
    return sum(rank[head] - rank[tail] for tail, head in graph.edges)


def _ranked(sketch: Sketch, hurry: bool) -> Sketch:
    settings = f"nodesep={sketch.gaps[0] / 72:.3f};ranksep={sketch.gaps[1] / 72:.3f};"
    settings += "mclimit=0.3;nslimit=2;nslimit1=4;" if hurry else "mclimit=4;"
    if sketch.layout == "down" and len({edge.ends for edge in sketch.edges}) == len(sketch.edges) <= 150:
        settings += _orderings(sketch)
    down = _run(sketch, "dot", settings)
    frame = down.outline
    if sketch.layout == "down" or hurry or frame.height / 2.4 < frame.width < max(3.2 * frame.height, 1000):
        return down
    return min(down, _run(sketch, "dot", settings + "rankdir=LR;"), key=_span)


def _orderings(sketch: Sketch) -> str:
    """Settings that keep children in the order given, except that a leaf may go to either side of a deeper sibling."""
    inner = {edge.tail for edge in sketch.edges}
    kinds = {(edge.tail, edge.head in inner) for edge in sketch.edges}
    ordered = (i for i, key in enumerate(sketch.nodes) if ((key, True) in kinds) != ((key, False) in kinds))
    return "".join(f"{i}[ordering=out];" for i in ordered)


def _span(sketch: Sketch) -> float:
    """The width of a slide that would hold the layout at its natural size."""
    return max(sketch.outline.width, 1.3 * sketch.outline.height)


def _sprung(sketch: Sketch, graph: nx.DiGraph) -> Sketch:
    plain = graph.to_undirected()
    order = {key: i for i, key in enumerate(sketch.nodes)}
    pieces = []
    for members in nx.connected_components(plain):
        nodes = {key: sketch.nodes[key] for key in sorted(members, key=order.__getitem__)}
        piece = nx.empty_graph(nodes)  # a subgraph view would list its nodes in an order that differs from run to run
        piece.add_edges_from(plain.edges(nodes))
        pieces.append(_spring_places(piece, nodes, max(sketch.gaps[1], 24)))
    return _routed(replace(sketch, places=packed(pieces, sketch.rooms)))


def _spring_places(graph: nx.Graph, nodes: dict[Hashable, Glyph], gap: float) -> Places:
    count = len(graph)
    rooms = {key: glyph.room for key, glyph in nodes.items()}
    if count == 1:
        return dict.fromkeys(rooms, 0j)
    if 4 < count <= 60 and graph.number_of_edges() > max(3 * count - 6, 0.3 * count * (count - 1)):
        return on_ring(rooms, gap)
    if count <= 12 and all(degree == 2 for _, degree in graph.degree):
        return turned(on_ring({key: rooms[key] for key in nx.dfs_preorder_nodes(graph)}, 1.2 * gap))
    gap *= min(max(graph.number_of_edges() / (1.9 * count), 1) ** 1.5, 3)  # more edges need more room
    settings = f"splines=false;start=1;epsilon=0.00001;maxiter={400 if count <= 400 else 60};"
    places = _run(Sketch(nodes, [Edge(*pair) for pair in graph.edges], gaps=(0, gap)), "neato", settings).places
    return on_grid(graph, places, rooms, gap) or untangled(graph, turned(places), rooms, gap)


def _routed(sketch: Sketch) -> Sketch:
    """Nodes that overlap are pushed apart, and edges go around those in their way."""
    settings = 'overlap=vpsc;sep="+9";esep="+6";'
    direct = _run(sketch, "nop", f"{settings}splines=false;")
    count = len(sketch.edges)
    is_small = count * len(sketch.nodes) <= _MOST_ROUTED and 0 < count <= max(4 * len(sketch.nodes), 30)
    return _run(sketch, "nop", f"{settings}splines=true;") if is_small and _is_blocked(direct) else direct


def _is_blocked(sketch: Sketch) -> bool:
    """Whether a straight edge meets a third node. It misses one if they lie apart across, down or to its side."""
    tails = np.array([[sketch.places[edge.tail]] for edge in sketch.edges])
    heads = np.array([[sketch.places[edge.head]] for edge in sketch.edges])
    half_edge = (heads - tails) / 2
    apart = tails + half_edge - np.array([sketch.places[key] for key in sketch.nodes])
    half_node = np.array([*sketch.rooms.values()]) / 2 + 6 + 6j
    across, down = np.abs(half_edge.real), np.abs(half_edge.imag)
    meets = (np.abs(apart.real) < half_node.real + across) & (np.abs(apart.imag) < half_node.imag + down)
    meets &= np.abs((apart * half_edge.conjugate()).imag) < half_node.real * down + half_node.imag * across
    return bool((meets.sum(axis=1) > 2).any())


def _run(sketch: Sketch, program: str, settings: str) -> Sketch:
    keys = list(sketch.nodes)
    with _LOCK:
        graph = pygraphviz.AGraph(string=_source(sketch, settings, program == "neato"))
        found = json.loads(graph.draw(format="json0", prog=program))
        graph.close()
    places = {keys[int(node["name"])]: _point(node["pos"]) for node in found["objects"]}
    routes = {int(edge["id"]): edge.get("pos", "") for edge in found.get("edges", ())}
    edges = []
    for i, edge in enumerate(sketch.edges):
        start, end = places[edge.tail], places[edge.head]
        route = [_point(text) for text in routes[i].split(";")[0].split()] or straight(start, end)
        edges.append(replace(edge, route=route[::-1] if abs(route[0] - start) > abs(route[-1] - start) + 1 else route))
    return replace(sketch, edges=edges, places=places, layout="fixed")


def _source(sketch: Sketch, settings: str, with_lengths: bool) -> str:
    index = {key: i for i, key in enumerate(sketch.nodes)}
    rooms = [glyph.room / 72 for glyph in sketch.nodes.values()]
    lines = ['digraph{node[shape=box,fixedsize=true,label=""];edge[dir=none,headclip=false,tailclip=false];']
    for key, i in index.items():
        place = f',pos="{sketch.places[key].real:.2f},{-sketch.places[key].imag:.2f}"' if sketch.places else ""
        lines.append(f"{i}[width={rooms[i].real:.3f},height={rooms[i].imag:.3f}{place}];")
    for i, edge in enumerate(sketch.edges):
        tail, head = index[edge.tail], index[edge.head]
        length = 0.36 * (abs(rooms[tail]) + abs(rooms[head])) + sketch.gaps[1] / 64
        lines.append(f"{tail}->{head}[id={i},len={length:.3f}];" if with_lengths else f"{tail}->{head}[id={i}];")
    return "\n".join([*lines, settings, "}"])


def _point(text: str) -> complex:
    x, y = text.split(",")[-2:]
    return complex(float(x), -float(y))
