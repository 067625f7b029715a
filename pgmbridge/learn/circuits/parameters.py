"""The two steps of EM on a circuit: statistics that add up over cases, and the numbers that fit them best."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, SUM
from pgmbridge.core.estimation import fit_leaves
from pgmbridge.core.leaves.family import LEAST_FLOW
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.learn.circuits.bins import NEGLIGIBLE
from pgmbridge.learn.em import Iterate, expectation_maximization

TINY = 1e-300
"""The least weight that counts as positive. A weight of exactly zero is part of the structure, and stays zero."""
_MOST_SORTED = 4000  # values of a column, which are enough to show a grid


@dataclass(frozen=True, eq=False)
class Statistics:
    """What some cases say about one circuit. Those of different cases can be added, and scaled by a number.

    Attributes:
        cases: The total weight of the cases.
        log_weight: Their total log S(x).
        counts: The flow through each of `Parameters.weights`.
        leaves: The `Flows.statistics` of the leaves over numbers.
    """

    cases: float
    log_weight: float
    counts: Floats
    leaves: Floats

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(*map(np.add, vars(self).values(), vars(other).values()))

    def __mul__(self, factor: float) -> Statistics:
        return Statistics(*(factor * value for value in vars(self).values()))


class Parameters:
    """The numbers of all circuits that have one graph.

    The weights of the sums and the probabilities of the categorical leaves are learned alike, so they form one vector.

    Attributes:
        flow: The flow pass over the graph.
        owner: The sum or the leaf that each entry of that vector belongs to.
        tabled: Where the leaves' entries begin.
        least_std: For each variable, how narrow its leaves may become.

    >>> import pgmbridge as pb
    >>> circuit = pb.SPN(0.5 * pb.Indicator("x", 0) + 0.5 * pb.Indicator("x", 1)).structure
    >>> parameters = Parameters(circuit)
    >>> parameters.maximize(circuit, parameters.expect(circuit, np.array([[0.0, 1, 1, 1]]))).weights.linear.tolist()
    [0.25, 0.75]
    """

    def __init__(self, circuit: Circuit, least_std: Floats | None = None) -> None:
        self.flow = FlowPass(circuit)
        self.least_std = least_std
        self._graph = circuit
        self._edges = np.flatnonzero(circuit.kind[circuit.parent] == SUM)
        self.tabled = len(self._edges)
        leaves = np.flatnonzero(circuit.kind == CATEGORICAL)
        cards = circuit.cards[circuit.variable[leaves]]
        self._entries = spans(circuit.at[leaves], cards)
        self.owner = np.concatenate([circuit.parent[self._edges], np.repeat(leaves, cards)])

    def weights(self, circuit: Circuit) -> Floats:
        """A circuit's weights and probabilities as one vector."""
        joined = Weights.join([circuit.weights[self._edges], circuit.tables[self._entries]])
        return np.where(joined.positive, np.maximum(joined.linear, TINY), 0.0)

    def totals(self, values: Floats | Bools) -> Floats:
        """For each entry of such a vector, the total over its sum or its leaf."""
        return np.bincount(self.owner, values)[self.owner]

    def normalized(self, weights: Floats) -> Floats:
        """Such a vector with each total made 1, unless it is 0."""
        return weights / np.where(weights > 0, self.totals(weights), 1)

    def of_variables(self, variables: Collection[int]) -> Bools:
        """Which entries belong to the leaves of these variables."""
        return np.isin(self._graph.variable[self.owner], list(variables))

    def plausible(self, binned: Collection[int]) -> Bools:
        """Which entries may be smoothed: all but the zeros, and the bins beyond the bounds of these variables."""
        return self.weights(self._graph) > np.where(self.of_variables(binned), NEGLIGIBLE, 0.0)

    def circuit(self, weights: Floats, params: Floats) -> Circuit:
        """The circuit with these numbers."""
        edges = np.ones(self._graph.size)
        edges[self._edges] = weights[: self.tabled]
        tables = np.zeros(len(self._graph.tables))
        tables[self._entries] = weights[self.tabled :]
        return replace(self._graph, weights=Weights(edges), tables=Weights(tables), params=params, log_scale=0.0)

    def counts(self, edges: Floats, tables: Floats) -> Floats:
        """Flows that lie beside a circuit's `weights` and `tables`, as one vector."""
        return np.concatenate([edges[self._edges], tables[self._entries]])

    def expect(self, circuit: Circuit, cells: Floats, weights: Floats | None = None) -> Statistics:
        """The E step, on cases with these weights."""
        weights = np.ones(cells.shape[1]) if weights is None else weights
        flows = self.flow.flows(cells, weights, circuit)
        log_weight = float((flows.log_weights * weights).sum())
        return Statistics(float(weights.sum()), log_weight, self.counts(flows.edges, flows.tables), flows.statistics)

    def maximize(self, circuit: Circuit, statistics: Statistics, smoothing: Floats | float = 0.0) -> Circuit:
        """The M step from a normalised circuit and its statistics. `smoothing` is added to each count.

        A sum or a leaf that no case reaches keeps its numbers.
        """
        old = self.weights(circuit)
        reached = self.totals(statistics.counts) > LEAST_FLOW
        counts = np.where(reached & (old > 0), np.maximum(statistics.counts + smoothing, TINY), old)
        return self.circuit(self.normalized(counts), fit_leaves(circuit, statistics.leaves, self.least_std))

    def em(
        self, circuit: Circuit, expect: Callable[[Circuit], Statistics], smoothing: Floats | float
    ) -> Iterator[Iterate[Circuit]]:
        """The iterates of EM with this E step. Smoothing amounts to a Dirichlet prior on each sum and each table."""

        def log_prior(circuit: Circuit) -> float:
            weights = self.weights(circuit)
            return float((smoothing * np.log(np.where(weights > 0, weights, 1))).sum())

        return expectation_maximization(circuit, expect, partial(self.maximize, smoothing=smoothing), log_prior)


def least_std(cards: Ints, cells: Floats) -> Floats:
    """How narrow the leaves of each numeric variable may become, or infinity if these cases do not show it.

    Values that were rounded to a grid say nothing of the density between its points, so that is half a step.
    """
    least = np.full(len(cards), np.inf)
    for v in np.flatnonzero(cards == 0):
        shown = cells[v][~np.isnan(cells[v])]
        values = np.unique(shown[:: len(shown) // _MOST_SORTED + 1])
        if len(values) > 1:
            gaps = np.sort(np.diff(values))
            least[v] = max(gaps[(len(gaps) - 1) // 10] / 2, 1e-6 * values.std())
        elif len(values):
            least[v] = 1e-3 * (abs(values[0]) or 1.0)
    return least
