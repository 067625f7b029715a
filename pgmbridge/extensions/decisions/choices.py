"""Max nodes and utilities, and how an ordinary circuit holds them.

A max node is stored as an even sum whose children are each the product of one choice's indicator and its branch. A
utility is the indicator of a variable whose states are amounts. So the circuit is the SPN of someone who chooses at
random, and it is complete and decomposable exactly when the sum-product-max network is valid.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.circuit import Circuit, log_mixture
from pgmbridge.core.dag import PRODUCT, SUM
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.leaves import leaf_values
from pgmbridge.models.nodes import Indicator, Node, Product, Sum

EVEN = 1e-9
"""Log weights that differ by less than this are equal."""

_TIE = 1e-12  # a later choice must be better by this share of the amounts at stake


class Max(Sum):
    """A decision: the branch that follows each choice. The one with the highest expected utility is taken.

    Args:
        decision: Its name.
        branches: The node that follows each choice, by the choice's label.

    Raises:
        InvalidModel: If `branches` does not map choices to nodes.

    Examples:
        >>> Max("umbrella", {"take": Utility(70), "leave": Utility(100)})
        <Max on 'umbrella'>
    """

    def __init__(self, decision: str, branches: Mapping[Hashable, Node]) -> None:
        if not isinstance(branches, Mapping) or not branches or not all(isinstance(b, Node) for b in branches.values()):
            raise InvalidModel(f"A Max on {decision!r} maps each choice to a node, as in {{'yes': Utility(5), …}}.")
        super().__init__(Product([Indicator(decision, choice), branch]) for choice, branch in branches.items())
        self.decision = decision

    def __repr__(self) -> str:
        return f"<Max on {self.decision!r}>"


class Utility(Indicator):
    """An amount that is gained.

    Args:
        amount: The gain, or a loss if it is negative.
        name: What is gained. Below a product, amounts with different names add up.

    Raises:
        InvalidModel: If the amount is not a finite number.

    Examples:
        >>> Utility(-10, "cost")
        Utility(-10.0, 'cost')
    """

    def __init__(self, amount: float, name: str = "utility") -> None:
        if not isinstance(amount, Real) or not math.isfinite(amount):
            raise InvalidModel(f"A Utility is a finite number, not {amount!r}.")
        super().__init__(name, float(amount))

    def __repr__(self) -> str:
        return f"Utility({self.state!r}, {self.variable!r})"


class Solution(NamedTuple):
    """The best that can be done under some evidence.

    Attributes:
        best: The edge that each max node takes; -1 at other nodes.
        swayed: A free decision that changes the probability of the evidence, or -1.
    """

    log_weight: float
    utility: float
    best: Ints
    swayed: int


def deciding(circuit: Circuit, is_decision: Bools) -> Ints:
    """The decision of each max node; -1 at other nodes."""
    c, of_branch = circuit, np.full(len(circuit), -1)
    choices = c.leaves[is_decision[c.variable[c.leaves]]]
    of_branch[choices] = c.variable[choices]
    edges = np.flatnonzero((of_branch[c.child] >= 0) & (c.kind[c.parent] == PRODUCT))
    of_branch[c.parent[edges]] = of_branch[c.child[edges]]
    decides = np.full(len(c), -1)
    decides[c.sums] = of_branch[c.child[c.start[c.sums]]]
    return decides


def following(circuit: Circuit, best: Ints) -> Circuit:
    """The circuit in which each node that has a `best` edge is a sum that always takes it."""
    logs = np.where(best[circuit.parent] < 0, circuit.weights.logs, -math.inf)
    logs[best[best >= 0]] = 0.0
    return replace(circuit, weights=Weights.from_logs(logs), log_scale=0.0)


def solve(circuit: Circuit, decides: Ints, amounts: Floats, evidence: Evidence) -> Solution:
    """One upward pass of (log weight, expected utility) pairs. `amounts` has the utility of each leaf."""
    c, logs, utilities = circuit, leaf_values(circuit, evidence).logs, amounts.copy()
    best, swayed = np.full(len(c), -1), np.full(len(c), -1)
    _solve(c.kind, c.start, c.child, c.weights.logs, decides, evidence.observed, logs, utilities, best, swayed)
    return Solution(float(logs[-1]), float(utilities[-1]), best, int(swayed[-1]))


@lean_kernel
def _solve(
    kind: Ints,
    start: Ints,
    child: Ints,
    weight_logs: Floats,
    decides: Ints,
    fixed: Bools,
    logs: Floats,
    utilities: Floats,
    best: Ints,
    swayed: Ints,
) -> None:
    for node in range(len(kind)):
        first, stop = start[node], start[node + 1]
        if kind[node] == PRODUCT:
            logs[node] = 0.0
            for edge in range(first, stop):
                logs[node] += logs[child[edge]]
                utilities[node] += utilities[child[edge]]
        elif decides[node] >= 0:
            taken = child[first]
            best[node] = first
            for edge in range(first + 1, stop):
                below = child[edge]
                if not fixed[decides[node]] and abs(logs[below] - logs[taken]) > EVEN:
                    swayed[node] = decides[node]
                better = utilities[below] > utilities[taken] + _TIE * abs(utilities[taken])
                if logs[below] > -math.inf and (better or logs[taken] == -math.inf):
                    taken, best[node] = below, edge
            logs[node], utilities[node] = logs[taken], utilities[taken]
        elif kind[node] == SUM:
            logs[node] = log_mixture(weight_logs, child, logs, first, stop)
            for edge in range(first, stop if logs[node] > -math.inf else first):
                utilities[node] += math.exp(weight_logs[edge] + logs[child[edge]] - logs[node]) * utilities[child[edge]]
        for edge in range(first, stop):
            if swayed[node] < 0 and weight_logs[edge] + logs[child[edge]] > -math.inf:
                swayed[node] = swayed[child[edge]]
