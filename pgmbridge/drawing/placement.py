"""Places that the user chooses for nodes: by coordinates, in rows, or as in another picture."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import networkx as nx
import numpy as np

from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.drawing.sketch import Sketch

_EDGE_ROOM = 34  # between nodes, for an edge with its arrowhead
_CLEARANCE = 18  # between nodes that need no edge to be seen
_WIDEST = 6000  # coordinates are not scaled past this to part two near ones, which routing then nudges apart


@dataclass(frozen=True)
class Placement:
    """Where some nodes go.

    Attributes:
        points: The middle of each, with the imaginary part growing downwards.
        unit: "pixel" if they are to stay as they are where there is room, "cell" if they count columns and rows, and
            "any" if only their proportions matter.
    """

    points: Mapping[Hashable, complex]
    unit: str

    @classmethod
    def at(cls, positions: Mapping[Hashable, Sequence[float]]) -> Placement:
        """From (x, y) pairs in any unit, with y growing upwards, as in NetworkX and Matplotlib."""
        try:
            points = {name: complex(x, -y) for name, (x, y) in dict(positions).items()}
        except (TypeError, ValueError):
            raise InvalidQuery("`positions` maps names to (x, y) pairs, as in {'rain': (0, 1)}.") from None
        if wrong := [name for name, point in points.items() if not np.isfinite(point)]:
            raise InvalidQuery(f"The position of {listing(wrong)} is not a pair of finite numbers.")
        uses = Counter(points.values())
        if crowded := [name for name, point in points.items() if uses[point] > 1]:
            raise InvalidQuery(f"Each variable needs a position of its own, unlike {listing(crowded)}.")
        return cls(points, "any")

    @classmethod
    def in_rows(cls, rows: Iterable[Iterable[Hashable] | str]) -> Placement:
        """From centred rows of names, top first. None leaves a place empty, and a name alone is a row."""
        if isinstance(rows, str | Mapping | set | frozenset) or not isinstance(rows, Iterable):
            raise InvalidQuery("`rows` is a list of lists of names, as in [['rain', 'sprinkler'], ['wet']].")
        points: dict[Hashable, complex] = {}
        for depth, row in enumerate(rows):
            names = [row] if isinstance(row, str) or not isinstance(row, Iterable) else list(row)
            if isinstance(row, set | frozenset) or not all(isinstance(name, Hashable) for name in names):
                raise InvalidQuery(f"Each of `rows` is a list of names from left to right, not {row!r}.")
            for column, name in enumerate(names):
                if name in points:
                    raise InvalidQuery(f"`rows` lists {name!r} twice.")
                if name is not None:
                    points[name] = complex(column - (len(names) - 1) / 2, depth)
        return cls(points, "cell")


def placed(sketch: Sketch, placement: Placement | None) -> Sketch:
    """The sketch with its nodes where they are wanted. Those that are not mentioned go beside their neighbours."""
    if placement is None:
        return sketch
    keys = [key for key in sketch.nodes if key in placement.points]
    if not keys:
        raise InvalidQuery("None of the nodes that are given a place is in this picture.")
    points = np.array([placement.points[key] for key in keys])
    rooms = np.array([sketch.nodes[key].room for key in keys])
    is_sparse = len(keys) < 0.75 * len(sketch.nodes)  # then the others, such as factors, need room in between
    between = 2 * _EDGE_ROOM if is_sparse else _EDGE_ROOM
    if placement.unit == "cell":
        points = points.real * (rooms.real.max() + between) + 1j * points.imag * (rooms.imag.max() + between + 10)
    elif placement.unit == "pixel":
        points = points * max(_parting_scale(points, rooms, between if is_sparse else _CLEARANCE - 4), 1)
    else:
        points = points * _parting_scale(points, rooms, between)
    places = dict(zip(keys, points.tolist(), strict=True))
    return completed(replace(sketch, places=places))


def _parting_scale(points: np.ndarray, rooms: np.ndarray, gap: float) -> float:
    """The least factor on the points that leaves a gap between each two nodes, across or down."""
    first, second = np.triu_indices(len(points), 1)
    if not len(first):
        return 1.0
    apart = points[first] - points[second]
    needed = (rooms[first] + rooms[second]) / 2 + complex(gap, gap)
    with np.errstate(divide="ignore"):
        scales = np.minimum(needed.real / np.abs(apart.real), needed.imag / np.abs(apart.imag))
    return float(min(scales.max(), _WIDEST / np.abs(apart).max()))


def completed(sketch: Sketch) -> Sketch:
    """Give each node that has no place the free one that is nearest to its neighbours. Edges are left to be routed."""
    places = dict(sketch.places)
    neighbours = nx.empty_graph(sketch.nodes)
    neighbours.add_edges_from((edge.tail, edge.head) for edge in sketch.edges)
    rooms = sketch.rooms
    waiting = [key for key in sketch.nodes if key not in places]
    while waiting:
        key = max(waiting, key=lambda key: any(other in places for other in neighbours[key]))
        waiting.remove(key)
        anchors = [places[other] for other in neighbours[key] if other in places] or [*places.values()]
        lines = [(places[e.tail], places[e.head]) for e in sketch.edges if e.tail in places and e.head in places]
        places[key] = _free_place(rooms[key], anchors, {places[other]: rooms[other] for other in places}, lines)
    return replace(sketch, places=places, edges=[replace(edge, route=()) for edge in sketch.edges], layout="spring")


def _free_place(
    room: complex, anchors: list[complex], taken: dict[complex, complex], lines: list[tuple[complex, complex]]
) -> complex:
    """The place near the anchors that keeps clear of the nodes there are, and as far as it can of their edges."""
    centres = np.array(list(taken))
    clear = (np.array(list(taken.values())) + room) / 2 + complex(_CLEARANCE, _CLEARANCE)
    middle = np.mean(anchors)
    furthest = np.abs(centres - middle).max() + np.abs(clear).max() + 1
    rings = np.geomspace(16, furthest, 48)[:, None] * np.exp(2j * np.pi * np.arange(24) / 24)
    candidates = middle + np.append(0, rings)
    candidates = candidates[~_within(candidates, centres, clear).any(axis=1)][:400]
    cost = np.sqrt((np.abs(candidates[:, None] - np.array(anchors)) ** 2).mean(axis=1))
    if lines:
        tails, heads = np.array(lines).T
        dots = np.linspace(tails, heads, 16).ravel()
        cost += 400 * _within(candidates, dots, np.array(room / 2 + 9 + 9j)).any(axis=1)
    outwards = np.abs(candidates - centres.mean())
    return complex(candidates[np.argmin(cost - 0.15 * outwards)])


def _within(points: np.ndarray, centres: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """For each point and each centre, whether they are closer than `reach` both across and down."""
    apart = points[:, None] - centres
    return (np.abs(apart.real) < reach.real) & (np.abs(apart.imag) < reach.imag)
