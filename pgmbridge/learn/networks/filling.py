"""Plausible values for missing cells, so that a search can score graphs on complete data (stochastic EM)."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners
from pgmbridge.core.factors import FlatFactors
from pgmbridge.core.jit import kernel
from pgmbridge.core.random import new_key, uniform
from pgmbridge.core.variables import Domain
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
        flat = network.tables.flat
        holder_start = offsets(np.bincount(flat.scope, minlength=len(graph)))
        holders = owners(flat.scope_start)[np.argsort(flat.scope, kind="stable")]
        for _ in range(_ROUNDS):
            logs = counted(network, self.cases, 1.0).tables.weights.logs
            for _ in range(_SWEEPS):
                _sweep(flat, logs, holder_start, holders, self.cases.cells, self._missing, new_key(self.rng))


@kernel
def _sweep(
    flat: FlatFactors, logs: Floats, holder_start: Ints, holders: Ints, cells: Floats, missing: Bools, key: int
) -> None:
    """Draw each missing cell given the rest of its case. `holders` lists the tables that hold each variable."""
    cards, scope_start, scope, strides, start = flat
    draws = 0
    for v in range(len(cards)):
        odds = np.empty(cards[v])
        for case in range(cells.shape[1]):
            if not missing[v, case]:
                continue
            for state in range(cards[v]):  # the greatest of log weight plus Gumbel noise is a fair draw
                odds[state] = -math.log(-math.log(uniform(key, draws)))
                draws += 1
            for f in holders[holder_start[v] : holder_start[v + 1]]:
                entry = start[f]
                stride = 0
                for k in range(scope_start[f], scope_start[f + 1]):
                    if scope[k] == v:
                        stride = strides[k]
                    else:
                        entry += strides[k] * int(cells[scope[k], case])
                for state in range(cards[v]):
                    odds[state] += logs[entry + state * stride]
            chosen = 0
            for state in range(cards[v]):
                if odds[state] > odds[chosen]:
                    chosen = state
            cells[v, case] = chosen
