"""A learned Bayesian network as a circuit: one of the default learner's candidates."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.converters.bn_to_spn import edges_and_bytes, trace
from pgmbridge.core.arrays import Floats, flatten, owners
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.elimination import improve, plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.networks.counting import counted, uniform_network
from pgmbridge.learn.networks.filling import Filling
from pgmbridge.learn.networks.greedy import Parents, Rules
from pgmbridge.learn.networks.scores import Families
from pgmbridge.learn.networks.structure import greedy

_PRUNED = 0.1  # the share of the arcs at the largest cliques that one round removes
_MOST_RESTORED = 1000


def traced_network(coding: Coding, rows: Rows, max_size: float, rng: np.random.Generator) -> Circuit:
    """What `learn.bayesian_network` finds, traced. A numeric variable enters the network as its levels."""
    codes, cards = coding.coarse(rows.codes, np.arange(len(coding.cards)))
    domain = Domain(Variable(str(v), tuple(range(card))) for v, card in enumerate(cards.tolist()))
    filling = Filling(domain, Cases.of(Rows(codes, rows.counts).cells, rows.counts), rng)
    rules = Rules([()] * len(cards), np.zeros((len(cards), len(cards)), np.bool_), len(cards))
    graph, _ = greedy(filling, rules, "bic", 1.0, rounds=5)
    plan = _narrow(graph, domain, filling.cases, max_size)
    network = counted(uniform_network(domain, graph), filling.cases, prior=1.0)
    return _refined(replace(trace(network.tables, plan), log_scale=0.0), coding)


def _narrow(graph: Parents, domain: Domain, cases: Cases, max_size: float) -> Plan:
    """Take arcs out of the graph until tracing it stays within `max_size` edges, and give the plan for that.

    The weakest arcs at the largest cliques go first. Then those that fit after all are put back, strongest first.
    """
    families = Families(cases, domain.cards, "bic", 1.0)

    def scopes() -> Hypergraph:
        return Hypergraph(domain.cards, *flatten([(*parents, v) for v, parents in enumerate(graph)]))

    def fits(plan: Plan) -> bool:
        return edges_and_bytes(plan, plan.sizes)[0] <= max_size

    removed: list[tuple[float, int, int]] = []
    while True:
        plan = plan_elimination(scopes(), heuristic="weighted-min-fill")
        if plan.size < 10 * max_size and not fits(plan):  # a longer search for an order may be enough
            plan = improve(plan, uses=30)
        if fits(plan) or not any(graph):
            break
        is_large = plan.sizes >= min(plan.sizes.max(), max_size) / 8
        crowded = set(plan.members[is_large[owners(plan.start)]].tolist())
        arcs = [(u, v) for v, parents in enumerate(graph) for u in parents]
        arcs = [(u, v) for u, v in arcs if u in crowded or v in crowded] or arcs
        losses = sorted((-families.gains(v, graph[v], may_grow=False)[1][u], u, v) for u, v in arcs)
        for loss, u, v in losses[: int(_PRUNED * len(arcs)) + 1]:
            graph[v] = tuple(parent for parent in graph[v] if parent != u)
            removed.append((loss, u, v))
    for _, u, v in sorted(removed, reverse=True)[:_MOST_RESTORED]:
        graph[v] += (u,)
        if fits(wider := Plan.of(scopes(), plan.order)):
            plan = wider
        else:
            graph[v] = graph[v][:-1]
    return plan


def _refined(circuit: Circuit, coding: Coding) -> Circuit:
    """The circuit with the indicator of each level replaced by the column's histogram within that level."""
    kind = circuit.kind.copy()
    at = circuit.at.copy()
    tables: list[Floats] = [np.empty(0)]
    first = 0
    for leaf in circuit.leaves[coding.is_binned[circuit.variable[circuit.leaves]]]:
        v = circuit.variable[leaf]
        shares = coding.shares[v] * (coding.levels[v] == circuit.at[leaf])
        tables.append(shares / shares.sum())
        kind[leaf] = CATEGORICAL
        at[leaf] = first
        first += len(shares)
    return replace(circuit, cards=coding.cards, kind=kind, at=at, tables=Weights(np.concatenate(tables)))
