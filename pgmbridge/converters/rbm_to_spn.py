"""An RBM as a circuit, by enumerating its smaller layer. Given that layer, the units of the other are independent."""

from __future__ import annotations

import numpy as np

from pgmbridge.converters.bn_to_spn import Footprint
from pgmbridge.core.arrays import offsets
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.weights import Weights

_EDGE_BYTES = 72  # an edge with its leaf, at the peak


def enumeration_footprint(machine: Boltzmann) -> Footprint:
    """The edges of `enumerate_layer`, and the bytes to build them."""
    few, many = sorted(machine.weights.shape)
    edges = float("inf") if few > 1000 else 2.0**few * (many + 5) - 6 if few else float(many)
    return Footprint(edges, _EDGE_BYTES * edges)


def enumerate_layer(machine: Boltzmann) -> Circuit:
    """A tree of sums that decides the smaller layer one unit at a time, above a product of leaves for each outcome.

    One flat sum over all outcomes would hold the same mixture. The tree has fewer edges, and is plainly selective.
    """
    edges, memory = enumeration_footprint(machine)
    rows, columns = machine.weights.shape
    require_memory(
        memory,
        f"An SPN of {format_count(edges)} edges, for the 2^{min(rows, columns)} states of the RBM's smaller layer,",
        "Keep the RBM, and query it with method='gibbs'.",
    )
    sides = [(np.arange(rows), machine.visible_bias), (rows + np.arange(columns), machine.hidden_bias)]
    (outer, outer_bias), (inner, inner_bias) = sides if rows < columns else sides[::-1]
    few, many, outcomes = len(outer), len(inner), 2 ** len(outer)
    bits = np.arange(outcomes)[:, None] >> np.arange(few)[::-1] & 1
    tables = np.empty((outcomes, many, 2))
    off, on = tables[..., 0], tables[..., 1]
    on[:] = bits @ (machine.weights if rows < columns else machine.weights.T) + inner_bias
    np.logaddexp(0, on, out=off)
    totals = bits @ outer_bias + off.sum(axis=1)
    np.negative(off, out=off)
    on += off
    leaves = Weights.from_logs(tables.ravel())
    del tables, off, on

    # First come the indicators, then each outcome's leaves and their product, and then the tree from the bottom up.
    blocks = np.arange(2 * few, 2 * few + outcomes * (many + 1), dtype=np.int32).reshape(outcomes, many + 1)
    below, made = blocks[:, -1].copy(), 2 * few + blocks.size
    blocks[:, 1:], blocks[:, 0] = blocks[:, :-1], 2 * few - 2 + np.arange(outcomes) % 2
    kinds = [
        np.full(2 * few, INDICATOR, np.int8),
        np.tile(np.array([CATEGORICAL] * many + [PRODUCT], np.int8), outcomes),
    ]
    arities = [np.zeros(2 * few, np.int32), np.tile(np.array([0] * many + [many + bool(few)], np.int32), outcomes)]
    children, weights = [blocks.ravel() if few else blocks[0, 1:]], [np.empty(0)]
    for unit in reversed(range(few)):
        pairs = totals.reshape(-1, 2)
        totals, count = np.logaddexp(*pairs.T), len(pairs)
        children.append(below)
        weights.append((pairs - totals[:, None]).ravel())
        kinds.append(np.full(count, SUM, np.int8))
        if unit:
            children.append(np.column_stack([2 * unit - 2 + np.arange(count) % 2, made + np.arange(count)]).ravel())
            weights.append(np.zeros(2 * count))
            kinds.append(np.full(count, PRODUCT, np.int8))
        below, made = made + count + np.arange(count), made + 2 * count
    kind, child = np.concatenate(kinds), np.concatenate(children, dtype=np.int32)
    tree_nodes = len(kind) - 2 * few - blocks.size
    start = offsets(np.concatenate([*arities, np.full(tree_nodes, 2, np.int32)]))
    variable, at = np.full(len(kind), -1, np.int32), np.zeros(len(kind), np.int64)
    variable[: 2 * few], at[: 2 * few] = np.repeat(outer, 2), np.arange(2 * few) % 2
    middle = slice(2 * few, 2 * few + blocks.size)
    variable[middle].reshape(blocks.shape)[:, :-1] = inner
    at[middle].reshape(blocks.shape)[:, :-1] = np.arange(0, 2 * outcomes * many, 2).reshape(outcomes, many)
    tree = Weights.from_logs(np.concatenate(weights))
    stored = np.full(len(child), 0.0 if tree.in_logs else 1.0)
    stored[len(child) - len(tree) :] = tree.stored
    nodes = (machine.cards, kind, variable, start, child, at, leaves, np.empty(0))
    return Circuit(*nodes, Weights(stored, tree.in_logs), machine.log_scale + float(totals[0]))
