"""The E step for a Bayesian network with decision diagrams, whose leaves may be Gaussians or other distributions.

The counts are those of the tables' entries, followed by those of the probabilities in the diagrams' categorical leaves.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, spans
from pgmbridge.core.dag import CATEGORICAL, NUMERIC, TEST
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.factors import Factors
from pgmbridge.core.leaves import add_log_densities, add_statistics
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.inference.diagrams import recover
from pgmbridge.inference.dispatch import network_engine
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.networks.counting import Counts, entry_counts


class DiagramObservations:
    """Like `Observations`, for networks that have the diagrams of this one.

    Complete cases are followed down the diagrams. If the diagrams are an SPN's and its hidden variables are never
    observed, the counts are flows in that circuit. Otherwise the diagrams are written out as tables.
    """

    def __init__(self, network: Network, cases: Cases) -> None:
        self.total = cases.total
        self.hidden = np.flatnonzero(np.isnan(cases.cells).all(axis=1))
        self.complete = not np.isnan(cases.cells).any()
        self.cases = cases.distinct()
        found = None if self.complete else recover(network)
        self._is_circuit = found is not None and np.isin(found.hidden, self.hidden).all()

    def expect(self, network: Network) -> Counts:
        """The E step."""
        assert network.diagrams is not None
        count = _followed if self.complete else _by_flows if self._is_circuit else _by_tables
        totals = _Totals(network.tables, network.diagrams)
        logs = count(network, self.cases, totals)
        entries = np.append(totals.entries, totals.probabilities)
        return Counts(entries, self.total, float(logs @ self.cases.weights), totals.statistics)

    def log_weight(self, network: Network) -> float:
        """The mean log weight of a case."""
        return self.expect(network).log_weight / self.total


class _Totals:
    """Expected counts beside a network's tables and its diagrams' `tables`, and the statistics of the other leaves."""

    def __init__(self, tables: Factors, diagrams: Diagrams) -> None:
        self.diagrams = diagrams
        self.entries = np.zeros(len(tables.weights))
        self.probabilities = np.zeros(len(diagrams.tables))
        self.statistics = np.zeros(2 * len(diagrams.params))

    def add(self, leaves: Ints, values: Floats, flows: Floats) -> None:
        """Take in values of one variable, each of which reaches its leaf with some flow."""
        kind, at, params = self.diagrams.kind, self.diagrams.at, self.diagrams.params
        tabled = kind[leaves] == CATEGORICAL
        np.add.at(self.probabilities, at[leaves[tabled]] + values[tabled].astype(np.int64), flows[tabled])
        order = np.flatnonzero(kind[leaves] >= NUMERIC)
        order = order[np.argsort(leaves[order], kind="stable")]
        different, firsts = np.unique(leaves[order], return_index=True)
        for leaf, own in zip(different, np.split(order, firsts)[1:], strict=True):
            add_statistics(kind[leaf], params[at[leaf] :], values[own], flows[own], self.statistics[2 * at[leaf] :])


def _followed(network: Network, cases: Cases, totals: _Totals) -> Floats:
    diagrams = totals.diagrams
    totals.entries += entry_counts(network.tables, cases)
    for root, variable in zip(diagrams.roots, diagrams.targets, strict=True):
        nodes = np.full(len(cases), root)
        pending = np.arange(len(cases))
        while len(pending := pending[diagrams.kind[nodes[pending]] == TEST]):
            states = cases.cells[diagrams.variable[nodes[pending]], pending].astype(np.int64)
            nodes[pending] = diagrams.child[diagrams.start[nodes[pending]] + states]
        totals.add(nodes, cases.cells[variable], cases.weights)
    return network_engine(network).log_weights(cases.cells)


def _by_flows(network: Network, cases: Cases, totals: _Totals) -> Floats:
    diagrams = totals.diagrams
    places = replace(
        diagrams, tables=Weights(np.arange(float(len(diagrams.tables)))), params=np.arange(float(len(diagrams.params)))
    )
    found = recover(network)
    origins = recover(replace(network, diagrams=places))  # its numbers say where the circuit's came from
    assert found is not None
    assert origins is not None
    flows = FlowPass(found.circuit).flows(cases.cells[found.visible], cases.weights)
    entries = spans(network.tables.start[network.factor_of[found.hidden]], network.cards[found.hidden])
    totals.entries[entries[found.states]] = flows.edges[found.edges]
    totals.probabilities[origins.circuit.tables.linear.astype(np.int64)] = flows.tables
    totals.statistics.reshape(-1, 2)[origins.circuit.params.astype(np.int64)] = flows.statistics.reshape(-1, 2)
    return flows.log_weights


def _by_tables(network: Network, cases: Cases, totals: _Totals) -> Floats:
    """A numeric variable becomes the choice of its leaf. A new, observed variable has its values for states, and a
    table that joins the two holds each leaf's density at each value. The last of those states stands for a gap."""
    diagrams = totals.diagrams
    factors, choices = network.by_leaf()
    cells = cases.cells.copy()
    values, codes, densities = [], [], []
    for v, leaves in choices.items():
        values.append(np.unique(cells[v][~np.isnan(cells[v])]))
        codes.append(values[-1].searchsorted(cells[v]))
        densities.append(np.zeros((len(leaves), len(values[-1]) + 1)))
        for leaf, row in zip(leaves, densities[-1], strict=True):
            add_log_densities(diagrams.kind[leaf], diagrams.params[diagrams.at[leaf] :], values[-1], 1.0, row)
        cells[v] = np.nan
    cards = np.append(factors.cards, [table.shape[1] for table in densities]).astype(np.int64)
    joins = Factors.of(cards, [(v, len(cells) + k) for k, v in enumerate(choices)], densities, in_logs=True)
    whole = replace(factors, cards=cards).times(joins)
    counts, logs = FactorEngine(Network(whole)).expected_counts(np.vstack([cells, *codes]), cases.weights)
    parts = np.split(counts, whole.start[1:-1])
    totals.entries += counts[: len(totals.entries)]
    for d, card in enumerate(network.cards[diagrams.targets].tolist()):
        if card:
            leaves = diagrams.leaf_table(d)
            totals.add(leaves.repeat(card), np.tile(np.arange(card), len(leaves)), parts[len(network.tables) + d])
    for leaves, seen, flows in zip(choices.values(), values, parts[len(factors) :], strict=True):
        totals.add(leaves.repeat(len(seen)), np.tile(seen, len(leaves)), flows.reshape(len(leaves), -1)[:, :-1].ravel())
    return logs
