"""How often data use each entry of a network's tables: counted in complete cases, and expected in the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, flatten, offsets
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.dag import CATEGORICAL
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.factors import BLOCK, Factors, FlatFactors, locate_entries, table_size
from pgmbridge.core.jit import kernel
from pgmbridge.core.variables import Domain
from pgmbridge.core.weights import Weights
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.learn.cases import Cases
from pgmbridge.models.factored import NetworkModel


class Counts(NamedTuple):
    """What an E step finds: the expected count of each table entry, the cases, and their total log weight.

    `leaves` has the statistics of any leaves over numbers.
    """

    entries: Floats
    cases: float
    log_weight: float
    leaves: Floats = np.empty(0)


class Observations:
    """Data prepared for many passes over networks that have the scopes of `tables`.

    Attributes:
        total: The total weight of the cases.
        complete: Whether no cell is missing.
        hidden: The variables that are missing throughout.
    """

    def __init__(self, tables: Factors, cases: Cases) -> None:
        missing = np.isnan(cases.cells)
        partial = missing.any(axis=0)
        self.cases = cases
        self.total = cases.total
        self.complete = not partial.any()
        self.hidden = np.flatnonzero(missing.all(axis=1))
        self._counted = entry_counts(tables, cases if self.complete else cases.take(np.flatnonzero(~partial)))
        self._partial = cases.take(np.flatnonzero(partial)).distinct()

    def expect(self, network: Network) -> Counts:
        """The E step."""
        counts = Counts(self._counted, self.total, self._counted_log_weight(network))
        if self.complete:
            return counts
        expected, logs = FactorEngine(network).expected_counts(self._partial.cells, self._partial.weights)
        return Counts(counts.entries + expected, self.total, counts.log_weight + float(self._partial.weights @ logs))

    def log_weight(self, network: Network) -> float:
        """The mean log weight of a case."""
        logs = np.empty(0) if self.complete else FactorEngine(network).log_weights(self._partial.cells)
        return (self._counted_log_weight(network) + float(self._partial.weights @ logs)) / self.total

    def _counted_log_weight(self, network: Network) -> float:
        used = self._counted > 0
        return float(self._counted[used] @ network.tables.weights.logs[used])


def tables_of(model: NetworkModel) -> Factors:
    """The model's tables, which must be all that it has."""
    network = without_noisy_max(model.structure)
    if network.diagrams is not None:
        raise InvalidQuery(
            f"This {model.title} has decision diagrams, and this call needs plain tables. A Bayesian network's "
            "diagrams can be fitted, and so can pgmbridge.convert(model, 'spn')."
        )
    return network.tables


def without_noisy_max(network: Network) -> Network:
    """The network with each noisy-MAX written out as a plain table."""
    if (diagrams := network.diagrams) is None or not diagrams.is_noisy.any():
        return network
    rest = None if diagrams.is_noisy.all() else diagrams.take(np.flatnonzero(~diagrams.is_noisy))
    return Network(network.by_leaf(np.flatnonzero(diagrams.is_noisy))[0], rest, network.directed)


def entry_counts(tables: Factors, cases: Cases) -> Floats:
    """The total weight of the complete cases that use each entry."""
    return _count(tables.flat, np.ascontiguousarray(cases.cells), cases.weights)


def uniform_network(domain: Domain, parents: Sequence[tuple[int, ...]]) -> Network:
    """The Bayesian network on this graph in which every row of every table is uniform."""
    scopes = [(*given, v) for v, given in enumerate(parents)]
    sizes = [table_size(domain.cards, scope) for scope in scopes]
    what = f"A table of {format_count(max(sizes))} entries for {domain.names[sizes.index(max(sizes))]!r}"
    require_memory(64 * sum(sizes), what, "Give it fewer parents.")
    uniform = Weights(np.repeat(1 / domain.cards, sizes))
    return Network(Factors(domain.cards, *flatten(scopes), offsets(sizes), uniform), directed=True)


def probabilities(network: Network) -> Floats:
    """The entries of a network's tables, followed by the probabilities of its diagrams' categorical leaves."""
    linear = network.tables.weights.linear
    return linear if network.diagrams is None else np.append(linear, network.diagrams.tables.linear)


def estimate(network: Network, counts: Floats) -> Network:
    """The network with its `probabilities` in proportion to these counts. A row with none stays as it is."""
    tables, diagrams = network.tables, network.diagrams
    firsts = tables.row_starts[:-1]
    if diagrams is not None:
        firsts = np.append(firsts, len(tables.weights) + np.sort(diagrams.at[diagrams.kind == CATEGORICAL]))
    totals = np.repeat(np.add.reduceat(counts, firsts), np.diff(firsts, append=len(counts)))
    numbers = np.divide(counts, totals, out=probabilities(network).copy(), where=totals > 0)
    if diagrams is not None:
        network = replace(network, diagrams=replace(diagrams, tables=Weights(numbers[len(tables.weights) :])))
    return network.with_numbers(numbers[: len(tables.weights)])


def spread_over(tables: Factors, cases: float) -> Floats:
    """The BDeu prior: this many imaginary cases, shared evenly among the entries of each table."""
    sizes = np.diff(tables.start)
    return np.repeat(cases / sizes, sizes)


def counted(network: Network, cases: Cases, prior: float) -> Network:
    """The network with its tables counted from complete cases, under a BDeu prior."""
    return estimate(network, entry_counts(network.tables, cases) + spread_over(network.tables, prior))


@kernel
def _count(flat: FlatFactors, cells: Floats, weights: Floats) -> Floats:
    counts = np.zeros(flat.start[-1])
    entries = np.empty(BLOCK)
    for first in range(0, len(weights), BLOCK):
        block = weights[first : first + BLOCK]
        for f in range(len(flat.start) - 1):
            locate_entries(flat, f, cells, first, entries[: len(block)])
            for row in range(len(block)):
                counts[np.uint64(entries[row])] += block[row]
    return counts
