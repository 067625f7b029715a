"""The finish of a spring layout, which comes out at any angle and slightly bent.

A grid becomes an exact grid, a long chain folds into rows, a dense graph becomes a ring, and anything else
is turned to lie along the page.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Hashable
from itertools import chain

import networkx as nx

from pgmbridge.drawing.scene import Box, Scene, bounds, flow

Places = dict[Hashable, complex]


def on_grid(graph: nx.Graph, places: Places, rooms: Places, gap: float) -> Places | None:
    """Exact places for a grid or a chain, whose nodes need `rooms` of these widths and heights; otherwise None."""
    cells = _cells(graph, places)
    loose = list[Hashable]()
    if cells is None:  # a grid may have a leaf on each node, as a factor graph or a noisy image does
        loose = [node for node, degree in graph.degree if degree == 1]
        hosts = {next(iter(graph[node])) for node in loose}
        core = graph.copy()
        core.remove_nodes_from(loose)
        is_grid = len(hosts) == len(loose) > 0 and core.number_of_edges() >= len(core) > 3
        cells = _cells(core, places) if is_grid else None
    if cells is None:
        return None
    across = max((rooms[a] + rooms[b]).real / 2 for a, b in graph.edges) + 0.8 * gap
    down = max((rooms[a] + rooms[b]).imag / 2 for a, b in graph.edges) + 0.8 * gap
    for node in loose:
        is_small = abs(rooms[node]) < abs(rooms[host := next(iter(graph[node]))])
        cells[node] = cells[host] + (0.85 - 0.85j if is_small else 0.5 - 0.5j)
    stretch = 1.7 if any(abs(rooms[node]) > 30 for node in loose) else 1.0
    return {node: stretch * complex(cell.real * across, cell.imag * down) for node, cell in cells.items()}


def on_ring(rooms: Places, gap: float) -> Places:
    """Places for a cycle, or for a graph so dense that no other arrangement shows more."""
    count = len(rooms)
    widest = max(room.real for room in rooms.values())
    radius = (widest + gap) / (2 * math.sin(math.pi / count))
    return {node: cmath.rect(radius, math.pi * ((2 * i - 1) / count - 0.5)) for i, node in enumerate(rooms)}


def packed(pieces: list[Places], rooms: Places) -> Places:
    """The separate parts of a graph in rows."""
    boxes = [[Box(at, rooms[node].real, rooms[node].imag) for node, at in piece.items()] for piece in pieces]
    scenes = [Scene.of(part) for part in boxes]
    width = max(math.sqrt(2.5 * sum((scene.width + 26) * (scene.height + 26) for scene in scenes)), 600)
    whole = flow(scenes, width - 26, 26, 26, align=0, side=0)
    return dict(zip(chain(*pieces), (bounds([box]).at for box in whole.at(0j)), strict=True))


def _cells(graph: nx.Graph, places: Places) -> Places | None:
    """Whole coordinates at which every edge is one step long, if the places are close to such."""
    if len(graph) < 2 or not nx.is_connected(graph):
        return None
    if nx.is_tree(graph) and max(degree for _, degree in graph.degree) <= 2:
        return _folded(graph)
    steps = [places[b] - places[a] for a, b in graph.edges]
    agreement = sum(cmath.rect(1, 4 * cmath.phase(step)) for step in steps) / len(steps)
    if abs(agreement) < 0.6:
        return None
    turn = cmath.rect(1, -cmath.phase(agreement) / 4)
    first = next(node for node in places if node in graph)
    cells = {first: 0j}
    for a, b in nx.bfs_edges(graph, first):
        cells[b] = cells[a] + 1j ** round(cmath.phase((places[b] - places[a]) * turn) / (math.pi / 2))
    if len(set(cells.values())) < len(cells) or any(abs(cells[a] - cells[b]) != 1 for a, b in graph.edges):
        return None
    return _in_reading_order({node: cells[node] for node in places if node in cells})


def _folded(path: nx.Graph) -> Places:
    end = next(node for node, degree in path.degree if degree == 1)
    length = len(path) if len(path) <= 12 else max(10, math.ceil(math.sqrt(2 * len(path))))
    cells = {}
    for i, node in enumerate(nx.dfs_preorder_nodes(path, end)):
        line, at = divmod(i, length)
        cells[node] = complex(length - 1 - at if line % 2 else at, line)
    return cells


def _in_reading_order(cells: Places) -> Places:
    """The turn or mirror image in which the nodes come most nearly as words do on a page."""

    def disorder(image: list[complex]) -> int:
        ranks = sorted(range(len(image)), key=lambda i: (image[i].imag, image[i].real))
        return sum(abs(rank - i) for i, rank in enumerate(ranks))

    points = list(cells.values())
    images = [[p * 1j**k for p in side] for side in (points, [p.conjugate() for p in points]) for k in range(4)]
    return dict(zip(cells, min(images, key=disorder), strict=True))


def turned(places: Places) -> Places:
    """The places with their longest axis level, and the first node on the left."""
    middle = sum(places.values()) / len(places)
    spread = sum((place - middle) ** 2 for place in places.values())
    first = next(iter(places.values())) - middle
    if abs(spread) < 0.05 * sum(abs(place - middle) ** 2 for place in places.values()):  # round: first node on top
        turn = cmath.rect(1, -math.pi / 2 - cmath.phase(first))
    else:
        turn = cmath.rect(1, -cmath.phase(spread) / 2)
        turn *= -1 if (first * turn).real > 0 else 1
    return {node: (place - middle) * turn for node, place in places.items()}
