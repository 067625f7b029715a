"""A circuit prepared for passes over blocks of cases."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.core.passes import Graph
from pgmbridge.inference.circuit.wide import LOG_2

NARROW = 2.0**-450
"""A node whose value is provably zero or above this is computed in plain floats. The others are wide numbers."""

_SMALL_WEIGHT = 2.0**-100


class Program(NamedTuple):
    """The arrays of a normalised circuit, with those that keep its arithmetic in range.

    Attributes:
        mantissas: With `shifts`, the weights as wide numbers.
        least: For each node, a lower bound on its values other than zero; 0 if the node is wide.
    """

    cards: Ints
    kind: Ints
    variable: Ints
    start: Ints
    child: Ints
    at: Ints
    tables: Floats
    table_logs: Floats
    params: Floats
    weights: Floats
    mantissas: Floats
    shifts: Floats
    least: Floats
    log_scale: float

    @classmethod
    def of(cls, circuit: Circuit) -> Program:
        c = circuit.normalized
        weights = mantissas = c.weights.linear
        shifts = np.zeros(len(weights))
        if len(small := np.flatnonzero((weights < _SMALL_WEIGHT) & c.weights.positive)):
            powers = c.weights[small].logs / LOG_2
            shifts[small] = np.floor(powers)
            mantissas = weights.copy()
            mantissas[small] = np.exp2(powers - shifts[small])
        nodes = c.cards, c.kind, c.variable, c.start, c.child, c.at, c.tables.linear, c.tables.logs, c.params
        program = cls(*nodes, weights, mantissas, shifts, np.empty(len(c)), float(c.log_scale))
        _find_least(program, np.empty(len(c)))
        return program


@kernel
def assign_slots(graph: Graph, reuse: bool) -> Ints:
    """The row of scratch space that holds each node's values, or -1 for a leaf that its products evaluate.

    With `reuse`, a row is taken again once its node's last parent is done, which keeps the rows in cache.
    """
    kind, start, child, _ = graph
    count = len(kind)
    slots = np.empty(count, np.int32)
    last = np.empty(count, np.int32)
    free = np.empty(count, np.int32)
    for node in range(count):
        slots[node] = 0 if kind[node] < INDICATOR or node == count - 1 else -1
        last[node] = -1
        for edge in range(start[node], start[node + 1]):
            below = child[edge]
            if kind[node] == SUM or (kind[below] == CATEGORICAL and last[below] >= 0):
                slots[below] = 0
            last[below] = node
    used = spare = 0
    for node in range(count):
        if slots[node] < 0:
            continue
        if spare:
            spare -= 1
            slots[node] = free[spare]
        else:
            slots[node] = used
            used += 1
        for edge in range(start[node], start[node + 1]):
            below = child[edge]
            if reuse and last[below] == node and slots[below] >= 0:
                free[spare] = slots[below]
                last[below] = -1
                spare += 1
    return slots


@lean_kernel
def _find_least(p: Program, floors: Floats) -> None:
    """Fill in `p.least`. A node's floor is a lower bound on all its values, zeros included."""
    for node in range(len(p.kind)):
        low = 1.0
        floor = 0.0
        if p.kind[node] == PRODUCT:
            floor = 1.0
            for edge in range(p.start[node], p.start[node + 1]):
                low *= p.least[p.child[edge]]
                floor *= floors[p.child[edge]]
        elif p.kind[node] == SUM:
            wide = False
            for edge in range(p.start[node], p.start[node + 1]):
                if p.mantissas[edge] > 0:
                    wide |= p.least[p.child[edge]] == 0
                    low = min(low, p.weights[edge] * p.least[p.child[edge]])
                    floor += p.weights[edge] * floors[p.child[edge]]
            floor = floor if p.variable[node] < 0 else 0.0  # a gate can shut out the best child
            low = 0.0 if wide else max(low, floor)
        elif p.kind[node] == CATEGORICAL:
            floor = 1.0
            for entry in range(p.at[node], p.at[node] + p.cards[p.variable[node]]):
                floor = min(floor, p.tables[entry])
                if p.table_logs[entry] > -math.inf:
                    low = min(low, p.tables[entry])
        elif p.kind[node] != INDICATOR:
            low = 0.0
        p.least[node] = low if low >= NARROW else 0.0
        floors[node] = floor
