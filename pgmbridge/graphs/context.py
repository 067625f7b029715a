"""Context-specific independence: what is left of a graph once some variables have known values.

The arcs that a context makes vacuous are removed, and separation is then asked as usual (Boutilier, Friedman,
Goldszmidt and Koller 1996). Beyond that, a table that becomes a product of smaller ones is split into them.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from itertools import combinations

import numpy as np

from pgmbridge.core.arrays import Floats, flatten
from pgmbridge.core.dag import NUMERIC, TEST
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.graphs.skeleton import Skeleton

_ROUNDING = 5e-14  # logs that are this close, relative to their size, count as equal
_LARGEST_LOG = 1e4  # beside larger ones, as in an energy of 1e30 that forbids a state, rounding can hide an interaction


def in_context(skeleton: Skeleton, network: Network, context: Mapping[int, float]) -> Skeleton:
    """The network's skeleton, with each factor that mentions the context cut down to what it still depends on."""
    tables, diagrams = network.tables, network.diagrams
    touched = {f for v in context for f in skeleton.links[v]}
    scopes = []
    for f, scope in enumerate(skeleton.scopes):
        if f not in touched:
            scopes.append(scope)
            continue
        free = [v for v in scope if v not in context]
        if diagrams is not None and f >= len(tables) and diagrams.is_noisy[f - len(tables)]:
            is_lowest = context.get(scope[-1]) == diagrams.noisy_causes(f - len(tables)).states[0]  # no cause acted
            groups = [{v} for v in free] if is_lowest and free else [{*free, scope[-1]}]
        elif diagrams is not None and f >= len(tables):
            groups = [_tested(diagrams, f - len(tables), context) | {scope[-1]}]
        else:
            where = tuple(int(context[v]) if v in context else slice(None) for v in scope)
            logs = np.asarray(tables.log_table(f)[where])
            if network.directed and scope[-1] not in context:  # it stays a distribution, so it stays in one piece
                groups = [{v for axis, v in enumerate(free) if not _flat(logs, axis)} | {scope[-1]}]
            else:
                groups = [{free[axis] for axis in axes} for axes in _pieces(logs)] or [set()]
        scopes += [tuple(v for v in scope if v in group or v in context) for group in groups]
    return Skeleton(skeleton.names, Hypergraph(skeleton.hypergraph.cards, *flatten(scopes)), skeleton.directed)


def _scale(logs: Floats) -> float:
    return float(np.abs(logs[np.isfinite(logs)]).max(initial=1.0))


def _equal(left: Floats, right: Floats, logs: Floats) -> bool:
    return bool(np.allclose(left, right, rtol=0, atol=_ROUNDING * min(_scale(logs), _LARGEST_LOG)))


def _flat(logs: Floats, axis: int) -> bool:
    """Whether the table is the same all along an axis."""
    return _equal(logs, logs.take([0], axis), logs)


def _pieces(logs: Floats) -> list[tuple[int, ...]]:
    """Groups of axes, such that the table is a product of tables over cliques of the graph that they make."""
    axes = [axis for axis in range(logs.ndim) if not _flat(logs, axis)]
    if _scale(logs) > _LARGEST_LOG:
        return [tuple(axes)]
    if np.isfinite(logs).all():  # by Hammersley and Clifford, pairs tell the whole story of a positive table
        pairs = [
            (i, j)
            for i, j in combinations(axes, 2)
            if not _equal(change := logs - logs.take([0], i), change.take([0], j), logs)
        ]
        return [*pairs, *((axis,) for axis in axes)]
    alone = [axis for axis in axes if _factors_out(logs, axis)]
    return [*((axis,) for axis in alone), tuple(axis for axis in axes if axis not in alone)]


def _factors_out(logs: Floats, axis: int) -> bool:
    """Whether the table is a function of this axis times a function of the others."""
    matrix = np.moveaxis(logs, axis, 0).reshape(logs.shape[axis], -1)
    row, column = np.unravel_index(matrix.argmax(), matrix.shape)
    return _equal(matrix + matrix[row, column], matrix[:, [column]] + matrix[row], logs)


def _tested(diagrams: Diagrams, diagram: int, context: Mapping[int, float]) -> set[int]:
    """The variables that a diagram still tests in a context, once equal parts of it are merged."""
    first, stop = diagrams.first[diagram : diagram + 2].tolist()
    merged: dict[int, int] = {}
    unique: dict[Hashable, int] = {}
    for node in range(first, stop):
        variable = int(diagrams.variable[node])
        if diagrams.kind[node] != TEST:
            merged[node] = unique.setdefault(_leaf_key(diagrams, node, context.get(variable)), node)
            continue
        below = [merged[child] for child in diagrams.children(node).tolist()]
        if variable in context or len(set(below)) == 1:
            merged[node] = below[int(context.get(variable, 0))]
        else:
            merged[node] = unique.setdefault((variable, *below), node)
    tested = set()
    reached = {merged[stop - 1]}
    for node in reversed(range(first, stop)):
        if node in reached and diagrams.kind[node] == TEST:
            tested.add(int(diagrams.variable[node]))
            reached.update(merged[child] for child in diagrams.children(node).tolist())
    return tested


def _leaf_key(diagrams: Diagrams, leaf: int, value: float | None) -> bytes:
    """Equal for leaves that give the same probability to `value`, or to every value if it is None."""
    if diagrams.kind[leaf] >= NUMERIC:
        return diagrams.numbers(leaf).tobytes()
    row = diagrams.leaf_rows(np.array([leaf])).stored
    return (row if value is None else row[int(value)]).tobytes()
