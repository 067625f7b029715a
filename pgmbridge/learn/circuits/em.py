"""The two steps of EM on a circuit: statistics that add up over cases, and the numbers that fit them best."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pgmbridge.core.arrays import Floats, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, POISSON, SUM
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.learn.em import Iterate, expectation_maximization

TINY = 1e-300
"""The least weight that counts as positive. A weight of exactly zero is part of the structure, and stays zero."""

_LEAST_RATE = 1e-9
_LEAST_FLOW = 1e-9  # a node that gets less keeps its numbers


@dataclass(frozen=True, eq=False)
class Statistics:
    """What some cases say about one circuit. Those of different cases can be added, and scaled by a number.

    Attributes:
        cases: The total weight of the cases.
        log_weight: Their total log S(x).
        counts: The flow through each of `Parameters.weights`.
        moments: As in `Flows`, so they are measured from that circuit's means.
    """

    cases: float
    log_weight: float
    counts: Floats
    moments: Floats

    def __add__(self, other: Statistics) -> Statistics:
        return Statistics(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def __mul__(self, factor: float) -> Statistics:
        return Statistics(*(factor * value for value in vars(self).values()))


class Parameters:
    """The numbers of all circuits that have one graph.

    The weights of the sums and the probabilities of the categorical leaves are learned alike, so they form one vector.

    Attributes:
        flow: The flow pass over the graph.
        owner: The sum or the leaf that each entry of that vector belongs to.
        tabled: Where the leaves' entries begin.
        variable: The variable of each pair in a circuit's `params`.
        poisson: Which of those pairs belong to Poisson leaves.

    >>> import pgmbridge as pb
    >>> circuit = pb.SPN(0.5 * pb.Indicator("x", 0) + 0.5 * pb.Indicator("x", 1)).structure
    >>> parameters = Parameters(circuit)
    >>> parameters.maximize(circuit, parameters.expect(circuit, np.array([[0.0, 1, 1, 1]]))).weights.linear.tolist()
    [0.25, 0.75]
    """

    def __init__(self, circuit: Circuit, least_std: Floats | None = None, narrowest: float = 0.0) -> None:
        """No Gaussian leaf is narrowed below its variable's `least_std`, or to under `narrowest` times its width."""
        self.flow, self._graph = FlowPass(circuit), circuit
        self._edges = np.flatnonzero(circuit.kind[circuit.parent] == SUM)
        self.tabled = len(self._edges)
        leaves = np.flatnonzero(circuit.kind == CATEGORICAL)
        cards = circuit.cards[circuit.variable[leaves]]
        self._entries = spans(circuit.at[leaves], cards)
        self.owner = np.concatenate([circuit.parent[self._edges], np.repeat(leaves, cards)])
        numeric = np.flatnonzero(circuit.kind >= GAUSSIAN)
        self.variable = np.zeros(len(circuit.params) // 2, np.int64)
        self.variable[circuit.at[numeric] // 2] = circuit.variable[numeric]
        self.poisson = np.isin(np.arange(len(self.variable)), circuit.at[circuit.kind == POISSON] // 2)
        least = 1e-6 * circuit.params[1::2] if least_std is None else least_std[self.variable]
        self._least_std = np.maximum(least, narrowest * circuit.params[1::2])

    def weights(self, circuit: Circuit) -> Floats:
        """A circuit's weights and probabilities as one vector."""
        joined = Weights.join([circuit.weights[self._edges], circuit.tables[self._entries]])
        return np.where(joined.positive, np.maximum(joined.linear, TINY), 0.0)

    def totals(self, values: Floats) -> Floats:
        """For each entry of such a vector, the total over its sum or its leaf."""
        return np.bincount(self.owner, values)[self.owner]

    def circuit(self, weights: Floats, params: Floats) -> Circuit:
        """The circuit with these numbers."""
        edges, tables = np.ones(self._graph.size), np.zeros(len(self._graph.tables))
        edges[self._edges], tables[self._entries] = weights[: self.tabled], weights[self.tabled :]
        return replace(self._graph, weights=Weights(edges), tables=Weights(tables), params=params, log_scale=0.0)

    def moved(self, circuit: Circuit, mean: Floats, std: Floats) -> Floats:
        """A circuit's `params` with new means (or rates) and standard deviations, kept within their bounds."""
        old_mean, old_std = circuit.params[::2], circuit.params[1::2]
        mean = np.where(self.poisson, np.maximum(mean, np.minimum(old_mean, _LEAST_RATE)), mean)
        std = np.where(self.poisson, 0.0, np.maximum(std, np.minimum(old_std, self._least_std)))
        return np.column_stack([mean, std]).ravel()

    def expect(self, circuit: Circuit, cells: Floats, counts: Floats | None = None) -> Statistics:
        """The E step. `counts` gives each case a weight."""
        counts = np.ones(cells.shape[1]) if counts is None else counts
        flows = self.flow.flows(cells, counts, circuit)
        joined = np.concatenate([flows.edges[self._edges], flows.tables[self._entries]])
        return Statistics(float(counts.sum()), float((flows.log_weights * counts).sum()), joined, flows.moments)

    def maximize(self, circuit: Circuit, statistics: Statistics, smoothing: float = 0.0) -> Circuit:
        """The M step from a normalised circuit and its statistics. `smoothing` is added to each count.

        A sum or a leaf that no case reaches keeps its numbers.
        """
        old = self.weights(circuit)
        reached = self.totals(statistics.counts) > _LEAST_FLOW
        counts = np.where((old > 0) & reached, statistics.counts + smoothing, 0.0)
        totals = self.totals(counts)
        return self.circuit(np.divide(counts, totals, out=old, where=totals > 0), self.fit_leaves(circuit, statistics))

    def em(
        self, circuit: Circuit, expect: Callable[[Circuit], Statistics], smoothing: float
    ) -> Iterator[Iterate[Circuit]]:
        """The iterates of EM with this E step. Smoothing amounts to a Dirichlet prior on each sum and each table."""

        def log_prior(circuit: Circuit) -> float:
            weights = self.weights(circuit)
            return smoothing * float(np.log(weights[weights > 0]).sum())

        return expectation_maximization(circuit, expect, partial(self.maximize, smoothing=smoothing), log_prior)

    def fit_leaves(self, circuit: Circuit, statistics: Statistics) -> Floats:
        """The `params` that give each Gaussian and Poisson leaf the moments of the cases that flow to it."""
        flow, first, second = statistics.moments.T
        reached = flow > _LEAST_FLOW
        shift, square = np.divide([first, second], flow, out=np.zeros((2, len(flow))), where=reached)
        std = np.where(reached, np.sqrt(np.maximum(square - shift**2, 0)), circuit.params[1::2])
        return self.moved(circuit, circuit.params[::2] + shift, std)
