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
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import PRODUCT, SUM
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.passes import Graph, log_node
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
    """The best that can be done below each node under some evidence. The last node is the root.

    Attributes:
        logs: The log of its weight.
        utilities: Its expected utility.
        best: The edge that a max node takes; -1 at other nodes.
        swayed: A free decision that changes the probability of the evidence, or -1.
    """

    logs: Floats
    utilities: Floats
    best: Ints
    swayed: Ints


def deciding(circuit: Circuit, is_decision: Bools) -> Ints:
    """The decision of each max node; -1 at other nodes."""
    is_choice = (circuit.variable >= 0) & is_decision[circuit.variable]
    edges = np.flatnonzero(is_choice[circuit.child] & (circuit.kind[circuit.parent] == PRODUCT))
    of_branch = np.where(is_choice, circuit.variable, -1)
    of_branch[circuit.parent[edges]] = circuit.variable[circuit.child[edges]]
    decides = np.full(len(circuit), -1)
    decides[circuit.sums] = of_branch[circuit.child[circuit.start[circuit.sums]]]
    return decides


def following(circuit: Circuit, best: Ints) -> Circuit:
    """The circuit in which each node that has a `best` edge is a sum that always takes it."""
    logs = np.where(best[circuit.parent] < 0, circuit.weights.logs, -math.inf)
    logs[best[best >= 0]] = 0.0
    return replace(circuit, weights=Weights.from_logs(logs), log_scale=0.0)


def solve(circuit: Circuit, decides: Ints, amounts: Floats, evidence: Evidence) -> Solution:
    """One upward pass of (log weight, expected utility) pairs. `amounts` has the utility of each leaf."""
    solution = Solution(leaf_values(circuit, evidence).logs, amounts.copy(), *np.full((2, len(circuit)), -1))
    _solve(circuit.graph, decides, evidence.observed, solution, np.ones(circuit.size))
    return solution


@lean_kernel
def _solve(graph: Graph, decides: Ints, fixed: Bools, solution: Solution, shares: Floats) -> None:
    """A sum averages its children's utilities by their shares, a product adds them, and a max node takes the best."""
    logs, utilities, best, swayed = solution
    for node in range(len(graph.kind)):
        first = graph.start[node]
        stop = graph.start[node + 1]
        if decides[node] >= 0:
            best[node] = first
            taken = graph.child[first]
            for edge in range(first + 1, stop):
                below = graph.child[edge]
                if not fixed[decides[node]] and abs(logs[below] - logs[taken]) > EVEN:
                    swayed[node] = decides[node]
                better = utilities[below] > utilities[taken] + _TIE * abs(utilities[taken])
                if logs[below] > -math.inf and (better or logs[taken] == -math.inf):
                    best[node] = edge
                    taken = below
            logs[node] = logs[taken]
            utilities[node] = utilities[taken]
        elif first < stop:
            logs[node] = log_node(graph, node, logs, shares)
            total = 0.0
            for edge in range(first, stop):
                total += shares[edge]
                utilities[node] += shares[edge] * utilities[graph.child[edge]]
            if graph.kind[node] == SUM and total > 0:
                utilities[node] /= total
        for edge in range(first, stop):
            if swayed[node] < 0 and graph.weight_logs[edge] + logs[graph.child[edge]] > -math.inf:
                swayed[node] = swayed[graph.child[edge]]
