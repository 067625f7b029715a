"""A learned Bayesian network as a circuit: one of the default learner's candidates."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.converters.bn_to_spn import trace
from pgmbridge.core.arrays import Floats, offsets
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL
from pgmbridge.core.factors import Factors
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.networks.counting import counted, uniform_network
from pgmbridge.learn.networks.filling import Filling
from pgmbridge.learn.networks.greedy import Parents, Rules
from pgmbridge.learn.networks.narrowing import narrowed, quick_plan, traced_edges
from pgmbridge.learn.networks.structure import greedy


class LearnedNetwork:
    """What `learn.bayesian_network` finds. A numeric variable enters the network as its levels.

    If the network `before`, from fewer rows, had to be narrowed, then this one keeps its graph.
    """

    def __init__(
        self, coding: Coding, rows: Rows, rng: np.random.Generator, before: LearnedNetwork | None = None
    ) -> None:
        self._coding = coding
        codes, cards = coding.coarse(rows.codes, np.arange(len(coding.cards)))
        self._domain = Domain(Variable(str(v), tuple(range(card))) for v, card in enumerate(cards.tolist()))
        filling = Filling(self._domain, Cases.of(Rows(codes, rows.counts).cells, rows.counts), rng)
        self._is_narrowed: bool = False
        if before is not None and before._is_narrowed:
            self._parents: Parents = before._parents
            self._plan: Plan = before._plan
            filling.redraw(self._parents)
        else:
            rules = Rules([()] * len(cards), np.zeros((len(cards), len(cards)), np.bool_), len(cards))
            self._parents, _ = greedy(filling, rules, "bic", 1.0, rounds=5)
            self._plan = quick_plan(self._parents, cards)
        self._cases = filling.cases

    @property
    def size(self) -> float:
        """At most how many edges the circuit has."""
        return traced_edges(self._plan)

    def narrowed(self, max_size: float) -> LearnedNetwork:
        """This network, with another graph if it could not be traced within `max_size` edges."""
        if self.size > max_size:
            self._parents, self._plan = narrowed(self._parents, self._cases, self._domain.cards, max_size)
            self._is_narrowed = True
        return self

    def log_likelihoods(self, rows: Rows) -> Floats:
        """Complete cases are looked up in the tables, which is far quicker than a pass over a large circuit."""
        if rows.codes.min() < 0:
            return FlowPass(self.circuit()).log_weights(rows.cells)
        codes, _ = self._coding.coarse(rows.codes, np.arange(len(self._domain)))
        within = sum(np.log(self._within(v).sum(axis=0))[rows.codes[v]] for v in self._coding.levels)
        return self._tables().log_values(codes.astype(np.float64)) + within

    def circuit(self) -> Circuit:
        """The traced network, with the indicator of each level replaced by the column's histogram within it."""
        circuit = trace(self._tables(), self._plan)
        leaves = circuit.leaves[self._coding.is_binned[circuit.variable[circuit.leaves]]]
        tables = [self._within(circuit.variable[leaf])[circuit.at[leaf]] for leaf in leaves]
        kind = circuit.kind.copy()
        kind[leaves] = CATEGORICAL
        at = circuit.at.copy()
        at[leaves] = offsets(self._coding.cards[circuit.variable[leaves]])[:-1]
        weights = Weights(np.concatenate([[], *tables]))
        return replace(circuit, cards=self._coding.cards, kind=kind, at=at, tables=weights, log_scale=0.0)

    def _within(self, variable: int) -> Floats:
        """(level, bin) The probability of each bin of a numeric variable, given its level."""
        levels = self._coding.levels[variable]
        shares = np.eye(levels[-1] + 1)[:, levels] * self._coding.shares[variable]
        return shares / shares.sum(axis=1, keepdims=True)

    def _tables(self) -> Factors:
        return counted(uniform_network(self._domain, self._parents), self._cases, prior=1.0).tables
