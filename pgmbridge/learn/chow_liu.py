"""Mutual information between all pairs of discrete variables, and the tree that keeps the most of it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.budget import require_memory
from pgmbridge.core.jit import inline_kernel, kernel

_BLOCK = 1 << 22  # entries of the indicator matrix that are held at once


def mutual_information(cells: NDArray[Any], cards: Ints, weights: Floats | None = None) -> Floats:
    """The mutual information of each pair in nats, over the cases that show both. The diagonal is zero.

    A cell that is NaN or negative is missing.

    >>> round(float(mutual_information(np.array([[0, 1], [1, 0]]), np.array([2, 2]))[0, 1]), 4)
    0.6931
    """
    # One matrix product counts all pairs. A variable's state 0 needs no row, since it is what the others leave over.
    start = offsets(cards - 1)
    owner = owners(start)
    state = (np.arange(start[-1]) - start[owner] + 1).astype(cells.dtype)[:, None]
    gaps = np.flatnonzero(~(cells.min(axis=1, initial=0) >= 0))
    size = len(owner) + len(gaps) + 1
    shown = np.full(len(cards), size - 1)
    shown[gaps] = len(owner) + np.arange(len(gaps))
    what = f"Counting all pairs of {len(cards):,} variables with {cards.sum():,} states"
    require_memory(12 * size**2 + 8 * len(cards) ** 2, what, "Use fewer columns.")
    counts = np.zeros((size, size))
    step = max(_BLOCK // size, 256)
    for first in range(0, cells.shape[1], step):
        block = cells[:, first : first + step]
        marks = np.empty((size, block.shape[1]), np.float32)
        marks[: len(owner)] = (block if (cards == 2).all() else block[owner]) == state
        marks[len(owner) : -1] = block[gaps] >= 0
        marks[-1] = 1
        if weights is not None:
            marks *= np.sqrt(weights[first : first + step]).astype(np.float32)
        counts += marks @ marks.T
    return _information(counts, start, shown)


@inline_kernel
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 else 0.0


@kernel
def _information(counts: Floats, start: Ints, shown: Ints) -> Floats:
    n = len(shown)
    result = np.zeros((n, n))
    most = 1
    for u in range(n):
        most = max(most, start[u + 1] - start[u])
    left = np.empty(most)  # for each state of v but 0, what the states of u so far have left of its count
    for u in range(n):
        for v in range(u):
            columns = start[v + 1] - start[v] + 1
            total = rest = counts[shown[u], shown[v]]
            zeros = total
            score = 0.0
            for j in range(columns - 1):
                left[j] = counts[shown[u], start[v] + j]
                zeros -= left[j]
                score -= _x_log_x(left[j])
            score -= _x_log_x(zeros)
            for i in range(start[u], start[u + 1] + 1):
                last = i == start[u + 1]
                row = rest if last else counts[i, shown[v]]
                rest -= row
                score -= _x_log_x(row)
                for j in range(columns - 1):
                    count = left[j] if last else counts[i, start[v] + j]
                    left[j] -= count
                    row -= count
                    score += _x_log_x(count)
                score += _x_log_x(row)
            if total > 0:
                result[u, v] = result[v, u] = max(score / total + math.log(total), 0.0)
    return result


def spanning_tree(scores: Floats, root: int = 0) -> tuple[Ints, Ints]:
    """The tree with the greatest total score: its nodes with parents first, and each node's parent (-1 at the root).

    >>> spanning_tree(np.array([[0, 1, 5.0], [1, 0, 3], [5, 3, 0]]))[1].tolist()
    [-1, 2, 0]
    """
    return _prim(np.ascontiguousarray(scores, dtype=np.float64), int(root))


@kernel
def _prim(scores: Floats, root: int) -> tuple[Ints, Ints]:
    n = len(scores)
    order = np.empty(n, np.int64)
    parent = np.empty(n, np.int64)
    best = np.empty(n)
    joined = np.zeros(n, np.bool_)
    node = root
    parent[root] = -1
    for step in range(n):
        order[step] = node
        joined[node] = True
        following = -1
        for other in range(n):
            if not joined[other]:
                if step == 0 or scores[node, other] > best[other]:
                    best[other] = scores[node, other]
                    parent[other] = node
                if following < 0 or best[other] > best[following]:
                    following = other
        node = following
    return order, parent
