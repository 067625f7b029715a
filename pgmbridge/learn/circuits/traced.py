"""A learned Bayesian network as a circuit: one of the default learner's candidates."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.converters.bn_to_spn import edges_and_bytes, trace
from pgmbridge.core.arrays import Floats, owners
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.networks.counting import counted, uniform_network
from pgmbridge.learn.networks.filling import Filling
from pgmbridge.learn.networks.greedy import Parents, Rules
from pgmbridge.learn.networks.scores import Families
from pgmbridge.learn.networks.structure import greedy

_PRUNED = 0.1  # the share of the arcs in the largest cliques that one round removes


class TracedNetwork:
    """The network that the greedy search finds for some rows. A numeric variable enters it as its levels."""

    def __init__(self, coding: Coding, rows: Rows, rng: np.random.Generator) -> None:
        self._coding = coding
        codes, cards = coding.coarse(rows.codes, np.arange(len(coding.cards)))
        self._domain = Domain(Variable(str(v), tuple(range(card))) for v, card in enumerate(cards.tolist()))
        filling = Filling(self._domain, Cases.of(Rows(codes, rows.counts).cells, rows.counts), rng)
        rules = Rules([()] * len(cards), np.zeros((len(cards), len(cards)), np.bool_), len(cards))
        self._graph = greedy(filling, rules, "bic", 1.0, rounds=5)[0]
        self._cases = filling.cases

    def circuit(self, max_size: float, prior: float) -> Circuit:
        """The network with a BDeu prior, traced. If that would take over `max_size` edges, it first loses some arcs."""
        plan = self._prune(max_size)
        network = counted(uniform_network(self._domain, self._graph), self._cases, prior)
        return self._refined(replace(trace(network.tables, plan), log_scale=0.0))

    def _prune(self, max_size: float) -> Plan:
        """Remove the weakest arcs at the largest cliques, round after round, until the graph is narrow enough."""
        graph: Parents = self._graph
        families = None
        while True:
            plan = plan_elimination(Hypergraph.of(uniform_network(self._domain, graph).tables))
            if edges_and_bytes(plan, plan.sizes)[0] <= max_size or not any(graph):
                return plan
            families = families or Families(self._cases, self._domain.cards, "bic", 1.0)
            crowded = set(
                plan.members[(plan.sizes >= min(plan.sizes.max(), max_size) / 8)[owners(plan.start)]].tolist()
            )
            losses = [
                (-families.gains(v, parents, may_grow=False)[1][u], u, v)
                for v, parents in enumerate(graph)
                for u in parents
                if u in crowded or v in crowded
            ]
            for _, u, v in sorted(losses)[: int(_PRUNED * len(losses)) + 1]:
                graph[v] = tuple(parent for parent in graph[v] if parent != u)

    def _refined(self, circuit: Circuit) -> Circuit:
        """The circuit with the indicator of each level replaced by the column's histogram within that level."""
        coding = self._coding
        kind = circuit.kind.copy()
        at = circuit.at.copy()
        tables: list[Floats] = [np.empty(0)]
        for leaf in circuit.leaves[coding.is_binned[circuit.variable[circuit.leaves]]]:
            v = circuit.variable[leaf]
            shares = coding.shares[coding.start[v] : coding.start[v + 1]] * (coding.levels(v) == circuit.at[leaf])
            kind[leaf] = CATEGORICAL
            at[leaf] = sum(map(len, tables))
            tables.append(shares / shares.sum())
        return replace(circuit, cards=coding.cards, kind=kind, at=at, tables=Weights(np.concatenate(tables)))
