"""Plausible values for missing cells, so that a search can score graphs on complete data (stochastic EM)."""

from __future__ import annotations

import numpy as np

from pgmbridge.core.variables import Domain
from pgmbridge.inference.search.annealing import anneal
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.networks.counting import counted, uniform_network
from pgmbridge.learn.networks.greedy import Parents

_ROUNDS = 8  # of counting tables and drawing from them
_SWEEPS = 2


class Filling:
    """Cases with a guess in each missing cell, at first a random one of its variable's observed values.

    Attributes:
        given: The cases as they came, and `complete` whether they have no missing cell.
        cases: The cases with the present guesses.
    """

    def __init__(self, domain: Domain, given: Cases, rng: np.random.Generator) -> None:
        self.domain = domain
        self.given = given
        self.rng = rng
        self._missing = np.isnan(given.cells)
        self.complete = not self._missing.any()
        self.cases = given if self.complete else given.with_cells(given.cells.copy())
        for v in np.flatnonzero(self._missing.any(axis=1)):
            values, gaps = self.cases.cells[v], self._missing[v]
            values[gaps] = 0 if gaps.all() else rng.choice(values[~gaps], np.count_nonzero(gaps))

    def redraw(self, graph: Parents) -> None:
        """Improve the guesses, by turns counting tables for this graph and Gibbs sampling in them."""
        if self.complete:
            return
        network = uniform_network(self.domain, graph)
        for _ in range(_ROUNDS):
            tables = counted(network, self.cases, 1.0).tables
            anneal(tables, self.cases.cells, self._missing, np.ones(_SWEEPS), self.rng)
