"""A Bayesian network with decisions and utilities as a circuit, by tracing an elimination that respects time."""

from __future__ import annotations

import numpy as np

from pgmbridge.converters.bn_to_spn import trace
from pgmbridge.core.arrays import Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.factors import Factors
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.models.spn import SPN


def trace_decisions(diagram: InfluenceDiagram) -> tuple[SPN, dict[str, tuple[str, ...]]]:
    """The SPN of random choices, and what each decision can depend on.

    Each utility becomes a variable that its table determines, and each decision one that is uniform.
    """
    bn = diagram.network
    domain = bn.variables
    seen = {domain.position(name): domain.positions(known) for name, known in diagram.decisions.items()}
    scopes = [[v] if v in seen else domain.positions([*bn.parents[name], name]) for v, name in enumerate(domain)]
    tables = [np.full(n, 1 / n) if v in seen else bn.table(domain.names[v]) for v, n in enumerate(domain.cards)]
    variables = list(domain.ordered)
    for name, (scope, table) in diagram.utilities.items():
        amounts, which = np.unique(table, return_inverse=True)
        what = f"The utility {name!r}, with {len(amounts):,} different amounts,"
        require_memory(24 * table.size * len(amounts), what, "Round them, or split it into utilities that add up.")
        scopes.append([*domain.positions(scope), len(variables)])
        tables.append((which.reshape(-1, 1) == np.arange(len(amounts))).astype(np.float64))
        variables.append(Variable(name, tuple(amounts.tolist())))
    whole = Domain(variables)
    factors = Factors.of(whole.cards, scopes, tables)
    plan = _plan(Hypergraph.of(factors), seen, len(domain))
    buckets = {bucket[0]: bucket[:0:-1] for bucket in plan.buckets}
    contexts = {domain.names[d]: tuple(domain.names[v] for v in buckets[d]) for d in seen}
    return SPN.from_structure(whole, trace(factors, plan), bn.latent), contexts


def _plan(graph: Hypergraph, seen: dict[int, list[int]], first_utility: int) -> Plan:
    """Backwards in time: the utilities, what is never seen, the last decision, what was seen just before it, …"""
    time = np.full(len(graph.cards), 2 * len(seen))
    time[first_utility:] += 1
    for i, (decision, known) in reversed(list(enumerate(seen.items()))):
        time[known] = 2 * i
        time[decision] = 2 * i + 1
    order: list[Ints] = []
    for moment in np.unique(time)[::-1]:
        now = np.flatnonzero(time == moment)
        if len(now) > 2 and moment % 2 == 0:
            heuristic = None if moment == 2 * len(seen) else "weighted-min-fill"
            whole = plan_elimination(graph, late=np.flatnonzero(time < moment), heuristic=heuristic).order
            now = whole[time[whole] == moment]
        order.append(now)
    return Plan.of(graph, np.concatenate(order))
