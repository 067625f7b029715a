"""A network with some variables summed out. The work is in logs, and touches only the factors that mention them."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, last_of, offsets
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import NotRepresentable
from pgmbridge.core.factors import Factors
from pgmbridge.core.ordering import topological_order
from pgmbridge.edits.parts import joined, taken, without_constants
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.approximate.reach import ancestors


class LogFactor(NamedTuple):
    """The logs of a table, with an axis for each variable of its scope."""

    scope: tuple[int, ...]
    logs: Floats

    def over(self, scope: Sequence[int]) -> Floats:
        """The logs with their axes in this order, and of length 1 for a variable that they lack."""
        logs = self.logs.transpose([self.scope.index(v) for v in scope if v in self.scope])
        return logs[tuple(slice(None) if v in self.scope else None for v in scope)]


def sum_out_network(network: Network, gone: Bools) -> Network:
    """The marginal of the other variables, with the same partition function."""
    summed = gone
    if network.directed:
        needed = ancestors(network, ~gone)  # the others are barren, and sum to 1
        rank = np.argsort(topological_order(network.parents))
        network = taken(network, needed[last_of(*network.flat_scopes)])
        summed = gone & needed
    start, scope = network.flat_scopes
    involved = np.diff(offsets(summed[scope])[start]) > 0
    part = taken(network, involved)
    if ((network.cards == 0) & ~summed)[part.flat_scopes[1]].any():
        raise NotRepresentable(
            "Summing out a parent of a continuous variable or a count leaves a mixture, which a network cannot hold. "
            "Sum it out of pgmbridge.convert(model, 'spn')."
        )
    factors, _ = part.by_leaf()
    tables = [LogFactor(scope, factors.log_table(f)) for f, scope in enumerate(factors.scopes)]
    order = _order(factors, summed)
    if network.directed:
        tables = _reversing_arcs(tables, order, rank)
    else:
        tables = _eliminating(tables + [LogFactor((v,), np.zeros(factors.cards[v])) for v in order], order)
    made = Factors.from_logs(network.cards, [table.scope for table in tables], [table.logs for table in tables])
    return joined(taken(network, ~involved), Network(without_constants(made))).without(gone)


def _order(factors: Factors, summed: Bools) -> list[int]:
    """A good order in which to sum these variables out, once its tables are known to fit."""
    graph = Hypergraph(np.maximum(factors.cards, 1), factors.scope_start, factors.scope)
    plan = plan_elimination(graph, late=np.flatnonzero(~summed), heuristic="weighted-min-fill")
    entries = plan.sizes[: summed.sum()].sum()
    what = f"Summing these variables out, through tables of {format_count(entries)} entries,"
    require_memory(40 * entries, what, "Sum out fewer, or keep them as latent variables.")
    return plan.order[: summed.sum()].tolist()


def _eliminating(tables: list[LogFactor], order: list[int]) -> list[LogFactor]:
    """Bucket elimination. Returns the tables that are left."""
    step = {v: i for i, v in enumerate(order)}
    buckets: defaultdict[int, list[LogFactor]] = defaultdict(list)

    def file(table: LogFactor) -> None:
        buckets[min((step[v] for v in table.scope if v in step), default=len(order))].append(table)

    for table in tables:
        file(table)
    for i, variable in enumerate(order):
        bucket = buckets.pop(i)
        others = sorted({v for table in bucket for v in table.scope} - {variable})
        product = sum(table.over([variable, *others]) for table in bucket)
        file(LogFactor(tuple(others), np.asarray(np.logaddexp.reduce(product, axis=0))))
    return buckets[len(order)]


def _reversing_arcs(tables: list[LogFactor], order: list[int], rank: Ints) -> list[LogFactor]:
    """Turn each variable's arcs round by Bayes' rule until it is barren, and drop it (Shachter 1986).

    Its children take their turns in the topological order `rank`, so no cycle can arise.
    """
    conditional = {table.scope[-1]: table for table in tables}
    children: defaultdict[int, set[int]] = defaultdict(set)
    for table in tables:
        for parent in table.scope[:-1]:
            children[parent].add(table.scope[-1])
    for variable in order:
        posterior = conditional.pop(variable)
        for child in sorted((c for c in children.pop(variable, ()) if c in conditional), key=rank.__getitem__):
            parents = dict.fromkeys(
                v for v in (*conditional[child].scope, *posterior.scope) if v not in (variable, child)
            )
            scope = (variable, *parents, child)
            joint = posterior.over(scope) + conditional[child].over(scope)
            marginal = np.logaddexp.reduce(joint, axis=0)
            possible = marginal > -math.inf  # elsewhere any distribution will do
            even = np.full_like(joint, -math.log(len(joint)))
            posterior = LogFactor(scope, np.subtract(joint, marginal, out=even, where=possible))
            conditional[child] = LogFactor(scope[1:], marginal)
            for parent in parents:
                children[parent].add(child)
    return list(conditional.values())
