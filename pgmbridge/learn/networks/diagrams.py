"""The E step for a Bayesian network with decision diagrams, whose leaves may be Gaussians or other distributions.

The counts are those of the tables' entries, followed by those of the probabilities in the diagrams' categorical leaves.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, spans
from pgmbridge.core.dag import CATEGORICAL, NUMERIC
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
    observed, the counts are flows in that circuit. Otherwise the diagrams are written out as tables. No case is
    complete under a noisy-MAX, since it does not show which cause had the effect.
    """

    def __init__(self, network: Network, cases: Cases) -> None:
        self.total = cases.total
        self.hidden = np.flatnonzero(np.isnan(cases.cells).all(axis=1))
        assert network.diagrams is not None
        self.complete = not (np.isnan(cases.cells).any() or network.diagrams.is_noisy.any())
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
    for d, variable in enumerate(diagrams.targets.tolist()):
        totals.add(diagrams.leaves_reached(d, cases.cells), cases.cells[variable], cases.weights)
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
    plain = np.flatnonzero(~diagrams.is_noisy)
    factors, choices = network.by_leaf(plain)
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
    whole, leaves_of = _with_draws(replace(factors, cards=cards).times(joins), diagrams)
    unseen = np.full((len(whole.cards) - len(cards), len(cases)), np.nan)
    counts, logs = FactorEngine(Network(whole)).expected_counts(np.vstack([cells, *codes, unseen]), cases.weights)
    parts = np.split(counts, whole.start[1:-1])
    totals.entries += counts[: len(totals.entries)]
    for f, d in enumerate(plain.tolist(), len(network.tables)):
        if network.cards[diagrams.targets[d]]:
            leaves_of[f] = diagrams.leaf_table(d)
    for f, leaves in leaves_of.items():
        card = len(parts[f]) // len(leaves)
        totals.add(leaves.repeat(card), np.tile(np.arange(card), len(leaves)), parts[f])
    for leaves, seen, flows in zip(choices.values(), values, parts[len(factors) :], strict=False):
        totals.add(leaves.repeat(len(seen)), np.tile(seen, len(leaves)), flows.reshape(len(leaves), -1)[:, :-1].ravel())
    return logs


def _with_draws(factors: Factors, diagrams: Diagrams) -> tuple[Factors, dict[int, Ints]]:
    """The factors times each noisy-MAX, spelled out as a hidden draw for each cause and a running maximum.

    Also gives, for the table of each draw, the leaves that are its rows.
    """
    cards = factors.cards.tolist()
    scopes: list[list[int]] = []
    tables = []
    leaves_of = {}
    for root, own in zip(diagrams.roots[diagrams.is_noisy], diagrams.targets[diagrams.is_noisy], strict=True):
        leak, *tests = diagrams.children(root).tolist()
        draws = range(len(cards), len(cards) + len(tests) + 1)
        highest = [draws[0], *range(draws.stop, draws.stop + len(tests) - 1), own]
        cards += [cards[own]] * 2 * len(tests)
        for node, draw in zip([leak, *tests], draws, strict=True):
            leaves = np.array([leak]) if node == leak else diagrams.children(node)
            leaves_of[len(factors) + len(scopes)] = leaves
            scopes.append([draw] if node == leak else [diagrams.variable[node], draw])
            tables.append(diagrams.leaf_rows(leaves).linear)
        states = np.arange(cards[own])
        higher = (np.minimum if diagrams.at[root] else np.maximum).outer(states, states)
        scopes += [[highest[j], draws[j + 1], highest[j + 1]] for j in range(len(tests))]
        tables += [np.eye(len(states))[higher]] * len(tests)
    more = Factors.of(np.array(cards), scopes, tables)
    return replace(factors, cards=more.cards).times(more), leaves_of
