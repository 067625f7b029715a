"""RBM → SPN, by enumerating the smaller layer. Given that layer, the units of the other are independent."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.converters.route import Forecast, Route
from pgmbridge.core.arrays import Floats, offsets
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.weights import Weights
from pgmbridge.models.model import Model

_EDGE_BYTES = 72  # an edge with its leaf, at the peak


class Enumerate(Route):
    """A tree of sums that decides the smaller layer one unit at a time, above a product of leaves for each outcome.

    One flat sum over all outcomes would hold the same mixture. The tree has fewer edges, and is plainly selective.
    """

    @property
    def width(self) -> int:
        return min(self.source.weights.shape)

    def steps(self) -> list[str]:
        rows, columns = self.source.weights.shape
        few, many = ("visible", "hidden") if rows < columns else ("hidden", "visible")
        return [
            f"Enumerate the 2^{self.width} states of the {few} layer with a tree of sums.",
            f"Below each state the {many} units are independent: make a product of one leaf each.",
        ]

    def forecast(self) -> Forecast:
        few, many = sorted(self.source.weights.shape)
        outcomes = math.inf if few > 1000 else 2.0**few
        edges = outcomes * (many + 5) - 6 if few else many
        return Forecast(edges, _EDGE_BYTES * edges)

    def run(self) -> Model:
        forecast = self.forecast()
        what = f"An SPN of {format_count(forecast.size)} edges, for the 2^{self.width} states of the smaller layer,"
        require_memory(forecast.memory, what, "Keep the RBM, and query it with method='gibbs'.")
        return self._model(_enumerate_layer(self.source.structure))


def _conditionals(weights: Floats, outer_bias: Floats, inner_bias: Floats) -> tuple[Weights, Floats]:
    """For each state of the outer layer, the distribution of each inner unit, and the log of the state's weight."""
    few, many = weights.shape
    states = np.arange(2**few)[:, None] >> np.arange(few)[::-1] & 1
    logs = np.empty((len(states), many, 2))
    off, on = logs[..., 0], logs[..., 1]
    on[:] = states @ weights + inner_bias
    np.logaddexp(0, on, out=off)
    totals = states @ outer_bias + off.sum(axis=1)
    np.negative(off, out=off)
    on += off
    return Weights.from_logs(logs.ravel()), totals


def _enumerate_layer(machine: Boltzmann) -> Circuit:
    """First come the indicators, then each outcome's leaves and their product, and then the tree from the bottom up."""
    rows, columns = machine.weights.shape
    visible, hidden = np.split(np.arange(rows + columns), [rows])
    if rows < columns:
        outer, inner = visible, hidden
        leaves, totals = _conditionals(machine.weights, machine.visible_bias, machine.hidden_bias)
    else:
        outer, inner = hidden, visible
        leaves, totals = _conditionals(machine.weights.T, machine.hidden_bias, machine.visible_bias)
    few, many = len(outer), len(inner)
    outcomes = 2**few
    indicators = 2 * few

    blocks = np.arange(indicators, indicators + outcomes * (many + 1), dtype=np.int32).reshape(outcomes, many + 1)
    made = indicators + blocks.size
    below = blocks[:, -1].copy()
    blocks[:, 1:] = blocks[:, :-1]  # each row now holds the children of an outcome's product
    blocks[:, 0] = indicators - 2 + np.arange(outcomes) % 2
    block_kinds = np.array([CATEGORICAL] * many + [PRODUCT], np.int8)
    block_arities = np.array([0] * many + [many + 1 if few else many], np.int32)
    kinds = [np.full(indicators, INDICATOR, np.int8), np.tile(block_kinds, outcomes)]
    children = [blocks.ravel() if few else blocks[0, 1:]]
    logs = [np.empty(0)]
    for unit in reversed(range(few)):
        pairs = totals.reshape(-1, 2)
        totals = np.logaddexp(*pairs.T)
        nodes = np.arange(len(pairs))
        children.append(below)
        logs.append((pairs - totals[:, None]).ravel())
        kinds.append(np.full(len(nodes), SUM, np.int8))
        if unit:
            children.append(np.column_stack([2 * unit - 2 + nodes % 2, made + nodes]).ravel())
            logs.append(np.zeros(2 * len(nodes)))
            kinds.append(np.full(len(nodes), PRODUCT, np.int8))
        below = made + len(nodes) + nodes
        made += 2 * len(nodes)

    kind = np.concatenate(kinds)
    child = np.concatenate(children, dtype=np.int32)
    middle = slice(indicators, indicators + blocks.size)
    arity = np.full(len(kind), 2, np.int32)
    arity[:indicators] = 0
    arity[middle] = np.tile(block_arities, outcomes)
    variable = np.full(len(kind), -1, np.int32)
    variable[:indicators] = np.repeat(outer, 2)
    variable[middle].reshape(blocks.shape)[:, :-1] = inner
    at = np.zeros(len(kind), np.int64)
    at[:indicators] = np.arange(indicators) % 2
    at[middle].reshape(blocks.shape)[:, :-1] = np.arange(0, 2 * outcomes * many, 2).reshape(outcomes, many)
    tree = Weights.from_logs(np.concatenate(logs))
    stored = np.full(len(child), 0.0 if tree.in_logs else 1.0)
    stored[len(child) - len(tree) :] = tree.stored
    arrays = machine.cards, kind, variable, offsets(arity), child, at, leaves, np.empty(0)
    return Circuit(*arrays, Weights(stored, tree.in_logs), machine.log_scale + float(totals[0]))
