"""A local search that takes crossings and overlaps out of a spring layout.

A spring layout treats nodes as points and cares only for distances. Here each node in turn tries places near itself and
near its neighbours, and takes the one where edges cross least, pass through no label and keep a fair length.
"""

from __future__ import annotations

from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.drawing.lattice import Places

Points = NDArray[np.complex128]

_MOST_NODES = 130
_TRIES = 40
_MOST_MOVES = 700
_MOST_SWEEPS = 14
_CROSSING, _OVERLAP, _GRAZE = 1.5, 30.0, 6.0  # costs, where an edge of twice its fair length costs 1


def untangled(graph: nx.Graph, places: Places, rooms: Places, gap: float) -> Places:
    """Better places, if the graph is small and sparse enough to have any. A layout without faults stays as it is."""
    count = len(graph)
    pairs = graph.number_of_edges()
    if not 3 < count <= _MOST_NODES or not 0 < pairs <= 2.6 * count:
        return places
    index = {node: i for i, node in enumerate(places)}
    at = np.array(list(places.values()))
    halves = np.array([rooms[node] for node in places]) / 2
    ends = np.array([(index[a], index[b]) for a, b in graph.edges])
    search = _Untangler(at, halves, ends, gap)
    if not any(search.costs(node, at[node : node + 1])[0].any() for node in range(count)):
        return places
    rng = np.random.default_rng(0)
    sweeps = min(_MOST_MOVES // count, _MOST_SWEEPS)
    for sweep in range(sweeps):
        for node in range(count):
            search.move(node, rng, reach=gap * (1.5 - 1.3 * sweep / sweeps))
    return dict(zip(places, at.tolist(), strict=True))


class _Untangler:
    def __init__(self, at: Points, halves: Points, ends: Ints, gap: float) -> None:
        self._at = at
        self._halves = halves
        self._gap = gap
        touches = [(ends == node).any(axis=1) for node in range(len(at))]
        self._neighbours = [ends[own].sum(axis=1) - node for node, own in enumerate(touches)]
        self._other_edges = [ends[~own].T for own in touches]

    def move(self, node: int, rng: np.random.Generator, reach: float) -> None:
        at = self._at
        near = self._neighbours[node]
        turns = np.exp(2j * np.pi * rng.random(_TRIES))
        tries = at[node] + reach * rng.random(_TRIES) * turns
        if len(near):
            hosts = rng.choice(near, _TRIES // 2)
            around = turns[: _TRIES // 2]
            fair = self._fair(node, hosts)
            tries[: _TRIES // 2] = at[hosts] + around.real * fair.real + 1j * around.imag * fair.imag
        tries[-1] = at[node]
        at[node] = tries[np.add(*self.costs(node, tries)).argmin()]

    def costs(self, node: int, tries: Points) -> tuple[Floats, Floats]:
        """For each place that a node might take, the cost of its faults and that of its distances."""
        at = self._at
        halves = self._halves
        near = self._neighbours[node]
        point = tries[:, None]
        others = np.delete(np.arange(len(at)), node)
        a, b = at[self._other_edges[node]]
        apart = _scaled(point - at[others], halves[node] + halves[others] + 19 + 19j)
        faults = _OVERLAP * _intrusion(np.maximum(np.abs(apart.real), np.abs(apart.imag)))
        faults += _GRAZE * _intrusion(_clearance(point, a, b, halves[node]))
        for other in near.tolist():
            rest = others[others != other]
            faults += _GRAZE * _intrusion(_clearance(at[rest], point, at[other], halves[rest]))
            straddled = _side(a, b, point) * _side(a, b, at[other]) < -1e-3
            faults += _CROSSING * (straddled & (_side(point, at[other], a) * _side(point, at[other], b) < -1e-3)).sum(1)
        lengths = np.abs(_scaled(point - at[near], self._fair(node, near)))
        crowding = 0.25 / np.maximum(np.abs(_scaled(point - at[others], self._fair(node, others))), 0.1) ** 4
        return faults, ((lengths - 1) ** 2).sum(axis=1) + crowding.sum(axis=1) * bool(len(near))

    def _fair(self, node: int, others: Ints) -> Points:
        """The half axes of the ellipse on which a neighbour is best placed."""
        return self._halves[node] + self._halves[others] + self._gap * (1 + 1j)


def _scaled(offset: Any, unit: Any) -> Points:
    return offset.real / unit.real + 1j * (offset.imag / unit.imag)


def _side(a: Any, b: Any, point: Any) -> Floats:
    return ((point - a) * np.conjugate(b - a)).imag


def _clearance(centre: Any, a: Any, b: Any, half: Any) -> Floats:
    """How far the edge from `a` to `b` stays from a node, where 1 is the edge of an ellipse around its box."""
    unit = 1.2 * half + 9 + 9j
    start = _scaled(a - centre, unit)
    step = _scaled(b - a, unit)
    nearest = np.clip(-(start * step.conjugate()).real / (np.abs(step) ** 2 + 1e-12), 0, 1)
    return np.abs(start + nearest * step)


def _intrusion(distances: Floats) -> Floats:
    return np.maximum(1 - distances, 0).sum(axis=1)
