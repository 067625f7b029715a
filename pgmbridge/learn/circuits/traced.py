"""A learned Bayesian network as a circuit: one of the default learner's candidates."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.converters.bn_to_spn import edges_and_bytes, trace
from pgmbridge.core.arrays import Floats, flatten, offsets, owners
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL
from pgmbridge.core.factors import Factors
from pgmbridge.core.ordering import find_cycle
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.elimination import THOROUGH, improve, plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.networks.counting import counted, uniform_network
from pgmbridge.learn.networks.filling import Filling
from pgmbridge.learn.networks.greedy import Rules
from pgmbridge.learn.networks.scores import Families, Terms
from pgmbridge.learn.networks.structure import greedy

_TRIES = 4  # of new parents for a variable, in a network that has lost arcs
_MOST_TRIES = 2000  # in all


class LearnedNetwork:
    """What `learn.bayesian_network` finds. A numeric variable enters the network as its levels."""

    def __init__(self, coding: Coding, rows: Rows, rng: np.random.Generator) -> None:
        self._coding = coding
        codes, cards = coding.coarse(rows.codes, np.arange(len(coding.cards)))
        self._domain = Domain(Variable(str(v), tuple(range(card))) for v, card in enumerate(cards.tolist()))
        filling = Filling(self._domain, Cases.of(Rows(codes, rows.counts).cells, rows.counts), rng)
        rules = Rules([()] * len(cards), np.zeros((len(cards), len(cards)), np.bool_), len(cards))
        self._parents, _ = greedy(filling, rules, "bic", 1.0, rounds=5)
        self._cases = filling.cases
        self._plan = self._greedy_plan()

    @property
    def size(self) -> float:
        """At most how many edges the circuit has."""
        return _edges(self._plan)

    def narrowed(self, max_size: float) -> LearnedNetwork:
        """This network, once it has lost the arcs that it must lose to be traced within `max_size` edges.

        Those go first that lose the least score for how many large tables their ends are in.
        """
        if self.size <= max_size:
            return self
        families = Families(self._cases, self._domain.cards, Terms.of("bdeu", 1.0, self._cases))
        families.shortlisted = True
        gains = np.array([families.gains(v, parents, may_grow=True)[1] for v, parents in enumerate(self._parents)])
        while self.size > max_size and any(self._parents):
            plan = self._plan
            crowding = np.bincount(plan.members, np.minimum(plan.sizes, 1e300)[owners(plan.start)] ** 0.2)
            losses = sorted(
                (-gains[v, u] / max(crowding[u], crowding[v]), u, v)
                for v, parents in enumerate(self._parents)
                for u in parents
            )
            for _, u, v in losses[: math.ceil(math.log(min(self.size, 1e300) / max_size))]:
                self._parents[v] = tuple(parent for parent in self._parents[v] if parent != u)
                gains[v] = families.gains(v, self._parents[v], may_grow=True)[1]
            self._plan = min(Plan.of(self._scopes(), plan.order), self._greedy_plan(), key=_edges)
        self._plan = min(self._plan, improve(self._plan, THOROUGH), key=_edges)
        self._refill(families, gains, max_size)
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

    def _refill(self, families: Families, gains: Floats, max_size: float) -> None:
        """Add the arcs u → v with the highest `gains[v, u]`, wherever the order of elimination has room for them."""
        best = [(-row[u], u, v) for v, row in enumerate(gains) for u in np.argsort(-row)[:_TRIES].tolist()]
        for _, u, v in sorted(best)[:_MOST_TRIES]:
            before = self._parents[v]
            if u in before or gains[v, u] <= 0:
                continue
            self._parents[v] = (*before, u)
            plan = Plan.of(self._scopes(), self._plan.order)
            if _edges(plan) <= max_size and not find_cycle(self._parents):
                self._plan = plan
                gains[v] = families.gains(v, self._parents[v], may_grow=True)[1]
            else:
                self._parents[v] = before

    def _within(self, variable: int) -> Floats:
        """(level, bin) The probability of each bin of a numeric variable, given its level."""
        levels = self._coding.levels[variable]
        shares = np.eye(levels[-1] + 1)[:, levels] * self._coding.shares[variable]
        return shares / shares.sum(axis=1, keepdims=True)

    def _tables(self) -> Factors:
        return counted(uniform_network(self._domain, self._parents), self._cases, prior=1.0).tables

    def _scopes(self) -> Hypergraph:
        return Hypergraph(self._domain.cards, *flatten([(*parents, v) for v, parents in enumerate(self._parents)]))

    def _greedy_plan(self) -> Plan:
        return plan_elimination(self._scopes(), heuristic="weighted-min-fill")


def _edges(plan: Plan) -> float:
    return edges_and_bytes(plan, plan.sizes)[0]
