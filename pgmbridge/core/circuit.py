"""Sum-product circuits as flat arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, owners
from pgmbridge.core.dag import PRODUCT, SUM, Dag, DagBuilder, concatenated, post_order
from pgmbridge.core.jit import kernel
from pgmbridge.core.passes import NO_MAX, Graph, log_upward
from pgmbridge.core.scopes import Scopes
from pgmbridge.core.weights import Weights


@dataclass(frozen=True, eq=False)
class Circuit(Dag):
    """The function exp(log_scale) · (value of the last node), which every other node lies below.

    `weights` has one entry per edge, which is 1 below a product. A sum's weights may have any total. Every leaf is
    a normalised distribution.
    """

    weights: Weights
    log_scale: float = 0.0

    @classmethod
    def rooted(cls, dag: Dag, weights: Weights, root: int, log_scale: float = 0.0) -> Circuit:
        """The circuit below one node of a graph whose nodes are in any order.

        Its nodes come depth first, so that values are used soon after they are computed.
        """
        kept, edges = dag.select(post_order(dag.start, dag.child, np.array([root])))
        return cls(**kept.arrays(), weights=weights[edges], log_scale=log_scale)

    def below(self, node: int) -> Circuit:
        """The circuit with this node for its root."""
        return Circuit.rooted(self, self.weights, node, self.log_scale)

    def extended(self, more: Dag) -> Circuit:
        """These nodes followed by more leaves and products, and over their variables. `below` drops any not in use."""
        weights = Weights.join([self.weights, Weights(np.ones(len(more.child)))])
        return Circuit(**concatenated([self, more]).arrays(), weights=weights, log_scale=self.log_scale)

    @property
    def root(self) -> int:
        return len(self.kind) - 1

    @property
    def size(self) -> int:
        return len(self.child)

    @cached_property
    def sums(self) -> Ints:
        return np.flatnonzero(self.kind == SUM)

    @cached_property
    def parent(self) -> Ints:
        """The node that each edge leaves."""
        return owners(self.start)

    @cached_property
    def graph(self) -> Graph:
        """The arrays that `core.passes` takes."""
        return Graph(self.kind, self.start, self.child, self.weights.logs)

    @cached_property
    def every_node(self) -> Ints:
        return np.arange(len(self), dtype=np.int32)

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self)

    @cached_property
    def log_totals(self) -> Floats:
        """The log of each node's value with every variable summed out."""
        logs = np.zeros(len(self))
        log_upward(self.graph, self.every_node, NO_MAX, logs, np.empty(self.size))
        return logs

    @property
    def log_partition(self) -> float:
        return float(self.log_totals[-1]) + self.log_scale

    @cached_property
    def normalized(self) -> Circuit:
        """The same nodes and distribution with each sum's weights totalling 1. `log_scale` takes up the difference."""
        if not np.abs(self.log_totals).max() > 1e-14:
            return self
        logs = _local_logs(self.kind, self.start, self.child, self.weights.logs, self.log_totals)
        return replace(self, weights=Weights.from_logs(logs), log_scale=self.log_partition)


class CircuitBuilder(DagBuilder):
    """Builds a circuit one node at a time.

    >>> builder = CircuitBuilder(np.array([2]))
    >>> root = builder.sum([builder.indicator(0, 0), builder.indicator(0, 1)], [2.0, 8.0])
    >>> round(math.exp(builder.circuit(root).log_partition))
    10
    """

    def __init__(self, cards: Ints) -> None:
        super().__init__(cards)
        self._weights: list[float] = []

    def sum(self, children: list[int], weights: Sequence[float] | Floats) -> int:
        self._weights.extend(weights)
        return self.node(SUM, children)

    def product(self, children: list[int]) -> int:
        self._weights += [1.0] * len(children)
        return self.node(PRODUCT, children)

    def circuit(self, root: int) -> Circuit:
        """The circuit below `root`. Nodes that were added depth first keep their positions."""
        return Circuit.rooted(self.dag(), Weights(np.array(self._weights, dtype=np.float64)), root)


@kernel
def _local_logs(kind: Ints, start: Ints, child: Ints, logs: Floats, totals: Floats) -> Floats:
    local = np.zeros_like(logs)
    for node in range(len(kind)):
        if kind[node] == SUM:
            for edge in range(start[node], start[node + 1]):
                if totals[node] == -math.inf:  # no weight reaches this sum any more, so any distribution will do
                    local[edge] = -math.log(start[node + 1] - start[node])
                else:
                    local[edge] = logs[edge] + totals[child[edge]] - totals[node]
    return local
