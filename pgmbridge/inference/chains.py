"""Exact inference on a network whose long diagrams have become chains of tables, with the helpers out of sight."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.chains import Chained, chained
from pgmbridge.core.costs import Allowance
from pgmbridge.core.data import code_type
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.results import Posterior
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.optimum import Optimum
from pgmbridge.inference.search.noisy import best_with_noisy

_MOST_COMBINATIONS = 2**20  # of the causes of a noisy-MAX, that a junction tree is left to maximise over


class ChainEngine(Engine):
    """A junction tree over the network's variables and the helpers of `core.chains`, which are summed out."""

    structure: Network

    def __init__(self, network: Network, tables: Chained) -> None:
        self.structure = network
        self.tables = tables
        self._count = len(network.cards)
        self._tree = FactorEngine(Network(tables.factors, directed=network.directed))

    @classmethod
    def of(cls, network: Network) -> Engine:
        """This engine, or a plain junction tree if every diagram is small enough to be written out."""
        tables = chained(network)
        if len(tables.serves):
            return cls(network, tables)
        return FactorEngine(Network(tables.factors, directed=network.directed))

    def times(self, factors: Factors) -> ChainEngine:
        """The engine for the product with more factors."""
        tables = self.tables._replace(factors=self.tables.factors.times(factors))
        return ChainEngine(replace(self.structure, directed=False), tables)

    def log_weight(self, evidence: Evidence) -> float:
        return self._tree.log_weight(self._extended(evidence))

    def marginals(self, evidence: Evidence) -> Posterior:
        states = self.tables.factors.cards[: self._count].sum()
        return Posterior(self._tree.marginals(self._extended(evidence)).flat[:states])

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        return self._tree.joint(targets, self._extended(evidence))

    def log_weights(self, cells: Floats) -> Floats:
        return self._tree.log_weights(self._padded(cells))

    def posteriors(self, cells: Floats, target: int) -> Floats:
        return self._tree.posteriors(self._padded(cells), target)

    def best_guesses(self, cells: Floats) -> Floats:
        return self._tree.best_guesses(self._padded(cells))[: self._count]

    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        """A decision diagram's family determines its helpers, so they too can be maximised once all of it is."""
        diagrams = self.structure.diagrams
        assert diagrams is not None
        settled = evidence.observed
        settled[over] = True
        start, scope = diagrams.flat_scopes
        is_settled = np.logical_and.reduceat(settled[scope], start[:-1])
        determined = self._count + np.flatnonzero((is_settled & ~diagrams.is_noisy)[self.tables.serves])
        chosen = np.append(over, determined)
        extended = self._extended(evidence)
        noisy = np.intersect1d(self.tables.serves, np.flatnonzero(is_settled & diagrams.is_noisy))
        optimum = None
        if diagrams.table_sizes[noisy].max(initial=0) > _MOST_COMBINATIONS:
            optimum = self._search_by_tangents(noisy, chosen, extended, allowance)
        optimum = optimum or self._tree.search(chosen, extended, allowance)
        return optimum._replace(values=optimum.values[: len(over)])

    def _search_by_tangents(self, noisy: Ints, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum | None:
        """A search without the chains of these noisy-MAX diagrams. None if more than barren nodes are summed out."""
        diagrams = self.structure.diagrams
        assert diagrams is not None
        factors, _, serves = self.tables
        settled = evidence.observed
        settled[over] = True
        is_helper = np.append(np.zeros(self._count, np.bool_), np.isin(serves, noisy))
        is_link = np.diff(offsets(is_helper[factors.scope])[factors.scope_start]) > 0
        potentials = Potentials(factors, self.structure.directed)
        is_relevant = potentials.relevant(settled | evidence.touched)
        summed = ~settled & ~is_helper
        summed[potentials.child[~is_relevant]] = False
        if summed.any():
            return None
        effects = {int(diagrams.targets[d]): diagrams.noisy_causes(d) for d in noisy.tolist()}
        optimum = best_with_noisy(factors.take(np.flatnonzero(is_relevant & ~is_link)), effects, evidence, allowance)
        return optimum._replace(values=optimum.values[over])

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        cells = self._tree.sample(count, self._extended(evidence), rng)[: self._count]
        return cells.astype(code_type(self.tables.factors.cards[: self._count]), copy=False)

    def _extended(self, evidence: Evidence) -> Evidence:
        return replace(evidence, values=self._padded(evidence.values))

    def _padded(self, cells: Floats) -> Floats:
        """The values of one case or of many, followed by missing ones for the helpers."""
        return np.concatenate([cells, np.full((len(self.tables.serves), *cells.shape[1:]), np.nan)])
