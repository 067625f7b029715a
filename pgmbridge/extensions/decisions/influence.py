"""A Bayesian network with decisions and utilities as a circuit, by tracing an elimination that respects time."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.converters.bn_to_spn import trace
from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.factors import Factors
from pgmbridge.core.labelled import by_labels
from pgmbridge.core.ordering import check_acyclic
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.spn import SPN

Decisions = Names | Mapping[str, Names]
Utilities = Mapping[str, tuple[Names, Any]] | Sequence[tuple[Names, Any]]


class Traced(NamedTuple):
    """The SPN of random choices, what each decision can depend on, and the names of the utilities."""

    spn: SPN
    contexts: dict[str, tuple[str, ...]]
    utilities: tuple[str, ...]


def trace_decisions(bn: BayesianNetwork, decisions: Decisions, utilities: Utilities) -> Traced:
    """Each utility becomes a variable that its table determines, and each decision one that is uniform."""
    if not isinstance(bn, BayesianNetwork):
        raise InvalidModel(f"Decisions need the arcs of a Bayesian network, and {bn!r} is not one.")
    domain = bn.variables
    seen = _seen(bn, decisions)
    scopes = [[v] if v in seen else domain.positions([*bn.parents[name], name]) for v, name in enumerate(domain)]
    _check_causal(domain, scopes, seen)
    tables = [np.full(n, 1 / n) if v in seen else bn.table(domain.names[v]) for v, n in enumerate(domain.cards)]
    variables = list(domain.ordered)
    for name, (scope, table) in _utilities(domain, utilities).items():
        amounts, which = np.unique(table, return_inverse=True)
        what = f"The utility {name!r}, with {len(amounts):,} different amounts,"
        require_memory(24 * table.size * len(amounts), what, "Round them, or split it into utilities that add up.")
        scopes.append([*scope, len(variables)])
        tables.append((which.reshape(-1, 1) == np.arange(len(amounts))).astype(np.float64))
        variables.append(Variable(name, tuple(amounts.tolist())))
    whole = Domain(variables)
    factors = Factors.of(whole.cards, scopes, tables)
    plan = _plan(Hypergraph.of(factors), seen, len(domain))
    buckets = {bucket[0]: bucket[:0:-1] for bucket in plan.buckets}
    contexts = {domain.names[d]: tuple(domain.names[v] for v in buckets[d]) for d in seen}
    return Traced(SPN.from_structure(whole, trace(factors, plan), bn.latent), contexts, whole.names[len(domain) :])


def _seen(bn: BayesianNetwork, decisions: Decisions) -> dict[int, list[int]]:
    """What is seen before each decision, in the order of the decisions."""
    domain = bn.variables
    seen = {}
    if isinstance(decisions, set | frozenset):
        raise InvalidModel("List the decisions in the order in which they are taken. A set has no order.")
    for position in domain.declared(decisions, "the decisions"):
        name = domain.names[position]
        if domain.cards[position] < 2:
            raise InvalidModel(f"The decision {name!r} needs two or more states to choose from.")
        known = decisions[name] if isinstance(decisions, Mapping) else bn.parents[name]
        seen[position] = domain.declared(known, f"what is seen before {name!r}")
    return seen


def _utilities(domain: Domain, utilities: Utilities) -> dict[str, tuple[list[int], Floats]]:
    if isinstance(utilities, Sequence):
        utilities = dict(zip(domain.fresh_names("utility", len(utilities)), utilities, strict=True))
    if not isinstance(utilities, Mapping) or not utilities:
        raise InvalidModel("Give at least one utility, as in {'profit': (['drill', 'oil'], table)}.")
    checked = {}
    for name, pair in utilities.items():
        if not isinstance(name, str) or name in domain:
            raise InvalidModel(f"A utility needs a name of its own, which no variable has, and {name!r} is not one.")
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InvalidModel(f"The utility {name!r} must be a pair: the names of its variables, and its table.")
        scope = domain.declared(pair[0], f"the utility {name!r}")
        table = by_labels(pair[1], [domain.ordered[i] for i in scope], f"The table of the utility {name!r}")
        if not math.isfinite(table.sum()):
            raise InvalidModel(f"The amounts of the utility {name!r} must be finite.")
        checked[name] = scope, table
    return checked


def _check_causal(domain: Domain, scopes: list[list[int]], seen: dict[int, list[int]]) -> None:
    causes = {scope[-1]: scope[:-1] for scope in scopes} | seen
    causes |= {later: [*seen[later], earlier] for earlier, later in pairwise(seen)}
    advice = "A decision cannot see what it or a later one causes. List the decisions in the order they are taken."
    check_acyclic(causes, domain.names.__getitem__, advice=advice)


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
