"""Coordinate ascent on the mean-field objective: the expected log weight plus the entropy of independent beliefs.

The objective is a lower bound on log Z at every step. An update sets a variable's beliefs in proportion to the
exponential of its *field*, which is the expected log weight of each state under the beliefs of the others.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, owners
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.variational.graph import FlatGraph
from pgmbridge.variational.iterations import Iterations

_PENALTY = 20.0


class Summit(NamedTuple):
    """Where one ascent ended, and by how much its last iteration changed a belief."""

    beliefs: Floats
    bound: float
    change: float = 0.0
    iterations: int = 0


class TableAscent:
    """Mean field on a product of tables. `cost` is the predicted seconds for an iteration from one start."""

    def __init__(self, tables: Factors) -> None:
        self.tables = tables
        self.cards = tables.cards
        self.graph = FlatGraph.of(tables)
        self.cost = costs.seconds(entries=4 * self.graph.visits, logs=4 * len(tables.scope), calls=20)
        self.order = np.argsort(np.diff(self.graph.edge_start), kind="stable")  # hubs last, as in a Gibbs sweep
        self._scratch = self.graph.scratch()

    @cached_property
    def soft_graph(self) -> FlatGraph:
        """The graph with each zero only penalised, so that a search or an annealing run can cross it."""
        logs = self.graph.logs
        lowest = np.minimum.reduceat(np.where(logs > -math.inf, logs, math.inf), self.graph.start[:-1])
        return self.graph._replace(logs=np.where(logs > -math.inf, logs, lowest[owners(self.graph.start)] - _PENALTY))

    def fit(self, starts: Floats, limit: Iterations) -> list[Summit]:
        """An ascent from each row of beliefs whose bound is finite, while there is time."""
        fits: list[Summit] = []
        no_tilt = np.zeros(starts.shape[1])
        for beliefs in starts:
            if self.bound(beliefs) == -math.inf or (fits and limit.elapsed > limit.seconds):
                continue
            change = math.inf
            done = 0
            while limit.go_on(change, done):
                change = update(self.graph, self.order, no_tilt, 1.0, beliefs, self._scratch)
                done += 1
            fits.append(Summit(beliefs, self.bound(beliefs), change, done))
        return fits

    def bound(self, beliefs: Floats) -> float:
        return float(self.expected_logs(beliefs).sum() + entropy_terms(beliefs).sum()) + self.tables.log_scale

    def expected_logs(self, beliefs: Floats) -> Floats:
        """The expected log of each factor."""
        logs = np.zeros(len(self.tables))
        _expect(self.graph, beliefs, self._scratch, logs)
        return logs


class LayerAscent:
    """The same for an RBM, a layer at a time and from all starts at once."""

    def __init__(self, machine: Boltzmann) -> None:
        self.machine = machine
        self.cards = machine.cards
        self.cost = costs.seconds(products=machine.weights.size, logs=2 * len(self.cards), calls=1)

    def fit(self, starts: Floats, limit: Iterations) -> list[Summit]:
        machine = self.machine
        on = starts[:, 1::2].copy()
        visible, hidden = np.split(on, [len(machine.weights)], axis=1)
        changes = np.full(len(on), math.inf)
        done = 0
        while limit.go_on(changes.max(), done):
            before = on.copy()
            hidden[:] = logistic(visible @ machine.weights + machine.hidden_bias)
            visible[:] = logistic(hidden @ machine.weights.T + machine.visible_bias)
            changes = np.abs(on - before).max(axis=1, initial=0)
            done += 1
        bounds = softplus(visible @ machine.weights + machine.hidden_bias).sum(axis=1) + visible @ machine.visible_bias
        bounds += (entropy_terms(visible) + entropy_terms(1 - visible)).sum(axis=1) + machine.log_scale
        return [Summit(*fit, done) for fit in zip(both_states(on), bounds.tolist(), changes.tolist(), strict=True)]


def both_states(on: Floats) -> Floats:
    """Beliefs of 0/1 units, from their probabilities of being on along the last axis."""
    return np.stack([1 - on, on], axis=-1).reshape(*on.shape[:-1], 2 * on.shape[-1])


def entropy_terms(beliefs: Floats) -> Floats:
    return -beliefs * np.log(np.where(beliefs > 0, beliefs, 1))


@inline_kernel
def _product(graph: FlatGraph, f: int, skipped: int | np.int64, beliefs: Floats, table: Floats) -> None:
    """Write the product of the beliefs of a factor's variables, but for the one on the edge `skipped`, as a table."""
    table[0] = 1.0
    size = 1
    for edge in range(graph.scope_start[f], graph.scope_start[f + 1]):
        own = beliefs[graph.state_start[graph.scope[edge]] : graph.state_start[graph.scope[edge] + 1]]
        for i in range(size - 1, -1, -1):
            earlier = table[i]
            for s in range(len(own)):
                product = earlier if edge == skipped else earlier * own[s]
                # The floor keeps a possible case from passing for an impossible one.
                table[i * len(own) + s] = max(product, 1e-150) if product > 0 else 0.0
        size *= len(own)


@inline_kernel
def write_field(graph: FlatGraph, v: int, beliefs: Floats, scratch: Floats, field: Floats) -> None:
    """Write the expected log weight of each state of a variable."""
    for s in range(len(field)):
        field[s] = 0.0
    for edge in graph.edges[graph.edge_start[v] : graph.edge_start[v + 1]]:
        f = graph.factor[edge]
        stride = graph.strides[edge]
        logs = graph.logs[graph.start[f] : graph.start[f + 1]]
        if graph.scope_start[f + 1] - graph.scope_start[f] == 2:  # the commonest case needs no product
            other = 2 * graph.scope_start[f] + 1 - edge
            first = graph.state_start[graph.scope[other]]
            for t in range(graph.cards[graph.scope[other]]):
                for s in range(len(field) if beliefs[first + t] > 0 else 0):
                    field[s] += beliefs[first + t] * logs[s * stride + t * graph.strides[other]]
            continue
        _product(graph, f, edge, beliefs, scratch)
        for s in range(len(field)):
            for run in range(s * stride, len(logs), len(field) * stride):
                for at in range(run, run + stride):
                    field[s] += scratch[at] * logs[at] if scratch[at] > 0 else 0.0


@lean_kernel
def update(graph: FlatGraph, order: Ints, tilt: Floats, beta: float, beliefs: Floats, scratch: Floats) -> float:
    """Set these variables' beliefs in turn, in proportion to exp(beta · (field + tilt)). Returns the largest change."""
    change = 0.0
    for v in order:
        first = graph.state_start[v]
        field = scratch[len(scratch) - graph.cards[v] :]
        write_field(graph, v, beliefs, scratch, field)
        top = -math.inf
        for s in range(len(field)):
            field[s] += tilt[first + s]
            top = max(top, field[s])
        total = 0.0
        for s in range(len(field)):
            log = beta * (field[s] - top)
            field[s] = math.exp(log) if log > -300 else 0.0
            total += field[s]
        for s in range(len(field)):
            change = max(change, abs(field[s] / total - beliefs[first + s]))
            beliefs[first + s] = field[s] / total
    return change


@lean_kernel
def _expect(graph: FlatGraph, beliefs: Floats, scratch: Floats, expected: Floats) -> None:
    for f in range(len(expected)):
        _product(graph, f, np.int64(-1), beliefs, scratch)
        for at in range(graph.start[f + 1] - graph.start[f]):
            expected[f] += scratch[at] * graph.logs[graph.start[f] + at] if scratch[at] > 0 else 0.0
