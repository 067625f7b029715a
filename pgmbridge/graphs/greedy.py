"""One greedy pass that chooses an elimination order."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.core.random import uniform
from pgmbridge.graphs.plan import Hypergraph

MIN_FILL, WEIGHTED_MIN_FILL, MIN_SIZE, MIN_DEGREE = range(4)
HEURISTICS = {
    "min-fill": MIN_FILL,
    "weighted-min-fill": WEIGHTED_MIN_FILL,
    "min-size": MIN_SIZE,
    "min-degree": MIN_DEGREE,
}

_CROWDED = 64  # a variable with more neighbours is ranked by their number alone, which keeps hubs cheap
_HOPELESS = 256  # once a clique is this large the rest of the order hardly matters, and is not searched


class Scoring(NamedTuple):
    """A heuristic, whose score for each variable is stretched by up to `noise`, at random from `key`."""

    heuristic: int
    key: int = 0
    noise: float = 0.0


class _FilledGraph(NamedTuple):
    """A graph that gains edges: a hash set of them (`slots`), and a linked list of neighbours for each variable.

    `head[v]` is a variable's first link, and `links` holds each link's neighbour and successor. Link 0 ends a list, and
    `links[0, 0]` counts the links in use.
    """

    slots: Ints
    links: Ints
    head: Ints
    degree: Ints


class _Heap(NamedTuple):
    """The waiting variables in a binary heap, by (`late`, `score`). `place` is -1 for one that has been eliminated."""

    variables: Ints
    place: Ints
    score: Floats
    late: Bools


def greedy_order(graph: Hypergraph, late: Bools, scoring: Scoring, give_up: float = math.inf) -> Ints:
    """Repeatedly eliminate the variable with the best score, taking those marked `late` last.

    The order comes back empty as soon as one table passes `give_up` entries.
    """
    count = len(graph.cards)
    arity = np.minimum(graph.start[1:] - graph.start[:-1], _HOPELESS)
    room = 4 * int(arity @ arity) + 4 * count + 64
    while True:
        order, head, degree, variables, place = np.zeros((5, count + 1), np.int64)
        filled = _FilledGraph(
            np.zeros(1 << (2 * room).bit_length(), np.int64), np.empty((2, room), np.int32), head, degree
        )
        done = _greedy(graph, filled, _Heap(variables, place, np.empty(count), late), scoring, give_up, order)
        if done >= 0:
            return order[:done]
        room *= 4


@inline_kernel
def _slot(slots: Ints, a: int, b: int) -> int:
    code = (min(a, b) << 31) + max(a, b)
    at = ((code * 0x61C8864680B583EB) >> 32) & (len(slots) - 1)
    while slots[at] != 0 and slots[at] != code:
        at = (at + 1) & (len(slots) - 1)
    return at


@lean_kernel
def _join(filled: _FilledGraph, a: int, b: int) -> bool:
    """Add an edge, and say whether it is new."""
    slots, links, head, degree = filled
    at = _slot(slots, a, b)
    if slots[at]:
        return False
    slots[at] = (min(a, b) << 31) + max(a, b)
    for source, target in ((a, b), (b, a)):
        link = links[0, 0] = links[0, 0] + 1
        links[0, link] = target
        links[1, link] = head[source]
        head[source] = link
        degree[source] += 1
    return True


@lean_kernel
def _neighbours(filled: _FilledGraph, place: Ints, v: int, out: Ints) -> int:
    """Write the neighbours that are not yet eliminated, unlinking the others, and return their number."""
    _, links, head, _ = filled
    count = previous = 0
    link = head[v]
    while link:
        if place[links[0, link]] >= 0:
            out[count] = links[0, link]
            count = count + 1
            previous = link
        elif previous:
            links[1, previous] = links[1, link]
        else:
            head[v] = links[1, link]
        link = links[1, link]
    return count


@lean_kernel
def _score(cards: Ints, slots: Ints, around: Ints, v: int, heuristic: int) -> float:
    size = float(cards[v])
    fill = 0.0
    for i in range(len(around)):
        size *= cards[around[i]]
        for j in range(i if heuristic <= WEIGHTED_MIN_FILL else 0):
            if not slots[_slot(slots, around[i], around[j])]:
                fill += 1 if heuristic == MIN_FILL else cards[around[i]] * cards[around[j]]
    if heuristic == MIN_DEGREE:
        return float(len(around))
    return math.log2(size) if heuristic == MIN_SIZE else fill


@lean_kernel
def _sift(queue: _Heap, count: int, v: int) -> None:
    """Move a variable to its place in the binary heap after its score has changed."""
    heap, place, score, late = queue
    at = place[v]
    while True:
        other = (at - 1) // 2
        if at == 0 or (late[heap[other]], score[heap[other]]) <= (late[v], score[v]):
            other = 2 * at + 1
            if other + 1 < count:
                other += (late[heap[other + 1]], score[heap[other + 1]]) < (late[heap[other]], score[heap[other]])
            if other >= count or (late[v], score[v]) <= (late[heap[other]], score[heap[other]]):
                break
        heap[at] = heap[other]
        place[heap[at]] = at
        at = other
    heap[at] = v
    place[v] = at


@kernel
def _greedy(
    graph: Hypergraph, filled: _FilledGraph, queue: _Heap, scoring: Scoring, give_up: float, order: Ints
) -> int:
    """Fill `order` and return its length: 0 on giving up, and -1 if the graph needs more room."""
    cards, start, scope = graph
    slots, links, _, degree = filled
    heap, place, score, _ = queue
    heuristic, key, noise = scoring
    count = len(cards)
    clique = np.empty(count, np.int64)
    around = np.empty(count, np.int64)
    links[0, 0] = 0
    for f in range(len(start) - 1):
        for i in range(start[f], min(start[f + 1], start[f] + _HOPELESS)):
            for j in range(start[f], i):
                _join(filled, scope[i], scope[j])
    stale = count  # so many of `clique` need new scores
    waiting = 0
    searching = True
    for v in range(count):
        clique[v] = v
    for step in range(count):
        for i in range(stale):
            v = clique[i]
            if degree[v] > _CROWDED:
                score[v] = 1e15 + degree[v]
            else:
                plain = _score(cards, slots, around[: _neighbours(filled, place, v, around)], v, heuristic)
                score[v] = plain * (1 + noise * uniform(key, v)) + 1e-3 * uniform(key, count + v)
            if step == 0:
                place[v] = waiting
                waiting = waiting + 1
            _sift(queue, waiting, v)
        order[step] = v = heap[0]
        waiting -= 1
        place[heap[waiting]] = 0
        _sift(queue, waiting, heap[waiting])
        place[v] = -1
        searching &= degree[v] < _HOPELESS
        stale = _neighbours(filled, place, v, clique) if searching else 0
        size = float(cards[v])
        if links[0, 0] + stale * stale >= links.shape[1]:
            return -1
        for i in range(stale):
            size *= cards[clique[i]]
            degree[clique[i]] -= 1
        if size > give_up:
            return 0
        for i in range(stale):
            for j in range(i):
                a, b = (clique[i], clique[j]) if degree[clique[i]] < degree[clique[j]] else (clique[j], clique[i])
                if not _join(filled, a, b) or heuristic > WEIGHTED_MIN_FILL or stale > _CROWDED:
                    continue
                for u in around[: _neighbours(filled, place, a, around)]:  # their common neighbours gain
                    if u != b and slots[_slot(slots, u, b)]:
                        gain = 1 if heuristic == MIN_FILL else cards[a] * cards[b]
                        score[u] -= gain * (1 + noise * uniform(key, u))
                        _sift(queue, waiting, u)
    return count
