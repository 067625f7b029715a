"""Max-product, and the upper bound on a maximum that generalises it.

Each leaf on a maximised variable takes its own best value within a *box*, an interval for each variable. Sums marked
in `takes_max` keep their best child and the others add up. If only exclusive sums are marked, the root bounds every
assignment in the box, and the bound is met where the leaves that count agree on a value for each variable.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT, SUM, leaf_log
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.passes import Graph, downward, log_upward
from pgmbridge.inference.circuit.leaves import Leaves, leaf_modes, leaf_values
from pgmbridge.inference.circuit.single import centre


class Part(NamedTuple):
    """The nodes below one node, children first; the leaves on maximised variables among them; and those variables."""

    nodes: Ints
    leaves: Ints
    variables: Ints


class _Choices(NamedTuple):
    """By node, for the leaves on maximised variables.

    Attributes:
        modes: The best value of an indicator or of a leaf over numbers, if there were no box.
        given: The log of the factor that the evidence gives the leaf, whichever value it takes.
        values: The value that it took in the last bound.
    """

    modes: Floats
    given: Floats
    values: Floats


class BoxBound:
    """The working arrays of one query. `bound` changes them, so a `BoxBound` serves one thread.

    Attributes:
        low: With `high`, the box of the last bound. At first it is one that holds the maximum.
        corner: NaN, or a point at which a variable's Gaussians are replaced by their tangents at the box's centre.
        leader: After `vote`, the value that most of the flow prefers for each variable.
        regret: The share of the bound that is lost, at most, by giving that value to all of the variable's leaves.
    """

    def __init__(self, circuit: Circuit, over: Ints, evidence: Evidence, takes_max: Bools) -> None:
        c = self.circuit = circuit
        count = len(c.cards)
        self.takes_max = takes_max
        self.maximized = np.zeros(count, np.bool_)
        self.maximized[over] = True
        self.whole = Part(c.every_node, c.leaves[self.maximized[c.variable[c.leaves]]], over)

        self._logs, tables = leaf_values(c, evidence)
        numeric = self.whole.leaves[c.kind[self.whole.leaves] >= NUMERIC]
        self._logs[numeric[self._logs[numeric] > -math.inf]] = 0.0  # a range limits their values, and adds no factor
        self._log_scale = c.log_scale + centre(c, self._logs)
        self.leaves = Leaves.of(c, tables)
        modes = np.where(c.kind == INDICATOR, c.at, leaf_modes(c, evidence))
        self._choices = _Choices(modes, self._logs.copy(), np.empty(len(c)))

        self.low = np.where(c.cards > 0, 0, math.inf)
        self.high = np.where(c.cards > 0, c.cards - 1, -math.inf)
        np.minimum.at(self.low, c.variable[numeric], modes[numeric])  # beyond the outermost modes every leaf falls
        np.maximum.at(self.high, c.variable[numeric], modes[numeric])
        self.corner = np.full(count, np.nan)
        self.leader = np.zeros(count)
        self.regret = np.zeros(count)
        self.flows = np.empty(len(c))
        self._shares = np.empty(c.size)

    def part(self, nodes: Ints) -> Part:
        """The part that has these nodes."""
        c = self.circuit
        leaves = nodes[(c.kind[nodes] >= INDICATOR) & self.maximized[c.variable[nodes]]]
        return Part(nodes.astype(np.int32), leaves, np.unique(c.variable[leaves]).astype(np.int64))

    def bound(
        self, part: Part, low: Floats, high: Floats, takes_max: Bools | None = None, graph: Graph | None = None
    ) -> float:
        """The log of the bound on a part's last node, within a box for its variables.

        `takes_max` and `graph` replace the usual ones for this pass.
        """
        self.low[part.variables] = low
        self.high[part.variables] = high
        _choose(self.leaves, part.leaves, self.low, self.high, self.corner, self._choices, self._logs)
        takes_max = self.takes_max if takes_max is None else takes_max
        log_upward(graph or self.circuit.graph, part.nodes, takes_max, self._logs, self._shares)
        return float(self._logs[part.nodes[-1]])

    def vote(self, part: Part) -> None:
        """Find `leader` and `regret`, once, for the last `bound`, which must be above -inf."""
        self.flows.fill(0.0)
        self.flows[part.nodes[-1]] = 1.0
        downward(self.circuit.graph, part.nodes, self._shares, self.flows)
        _vote(self.leaves, part, self._choices, self._logs, self.flows, self.leader, self.regret)

    def solve(self) -> float:
        """`bound` and `vote` on the whole circuit. Returns the log of the bound, with the circuit's scale."""
        over = self.whole.variables
        if (log_weight := self.bound(self.whole, self.low[over], self.high[over]) + self._log_scale) == -math.inf:
            raise impossible()
        self.vote(self.whole)
        return log_weight

    def chosen_edges(self) -> Ints:
        """After `solve`, the edges in use below products and below sums that take a maximum."""
        c = self.circuit
        below_max = ((c.kind == SUM) & self.takes_max)[c.parent] & (self._shares > 0)
        return np.flatnonzero(below_max | ((c.kind == PRODUCT) & (self.flows > 0))[c.parent])


class InducedTree(NamedTuple):
    """What max-product selects: values for the maximised variables, the edges that lead to them, and their weight."""

    values: Floats
    edges: Ints
    log_weight: float


def best_tree(circuit: Circuit, over: Ints, evidence: Evidence, takes_max: Bools) -> InducedTree:
    """Max-product. Every sum above a variable of `over` must take a maximum."""
    bounds = BoxBound(circuit, over, evidence, takes_max)
    log_weight = bounds.solve()
    return InducedTree(bounds.leader[over], bounds.chosen_edges(), log_weight)


@inline_kernel
def _log_at(leaves: Leaves, choices: _Choices, leaf: int, value: float) -> float:
    return choices.given[leaf] + leaf_log(leaves.kind[leaf], leaves.at[leaf], leaves.table_logs, leaves.params, value)


@lean_kernel
def _choose(
    leaves: Leaves, chosen: Ints, low: Floats, high: Floats, corner: Floats, choices: _Choices, logs: Floats
) -> None:
    """Give each of the leaves `chosen` its best value in the box."""
    for k in range(len(chosen)):
        leaf = chosen[k]
        v = leaves.variable[leaf]
        at = leaves.at[leaf]
        above_tangent = 0.0
        if leaves.kind[leaf] == CATEGORICAL:
            best = int(low[v])
            for state in range(best + 1, int(high[v]) + 1):
                if leaves.table_logs[at + state] > leaves.table_logs[at + best]:
                    best = state
            value = float(best)
        elif math.isnan(corner[v]):
            value = min(max(choices.modes[leaf], low[v]), high[v])
        else:
            value = corner[v]
            above_tangent = 0.5 * (0.5 * (high[v] - low[v]) / leaves.params[at + 1]) ** 2
        choices.values[leaf] = value
        logs[leaf] = _log_at(leaves, choices, leaf, value) + above_tangent


@lean_kernel
def _vote(
    leaves: Leaves, part: Part, choices: _Choices, logs: Floats, flows: Floats, leader: Floats, regret: Floats
) -> None:
    for k in range(len(part.variables)):
        regret[part.variables[k]] = 0.0  # for now, the leader's margin in Boyer and Moore's majority vote
    for k in range(len(part.leaves)):
        leaf = part.leaves[k]
        v = leaves.variable[leaf]
        regret[v] += flows[leaf] if choices.values[leaf] == leader[v] else -flows[leaf]
        if regret[v] < 0:
            leader[v] = choices.values[leaf]
            regret[v] = -regret[v]
    for k in range(len(part.variables)):
        regret[part.variables[k]] = 0.0
    for k in range(len(part.leaves)):
        leaf = part.leaves[k]
        v = leaves.variable[leaf]
        if flows[leaf] > 0 and choices.values[leaf] != leader[v]:
            regret[v] -= flows[leaf] * math.expm1(_log_at(leaves, choices, leaf, leader[v]) - logs[leaf])
