"""A product of factors as a Bayesian network: each bucket of an elimination, normalised, is its variable's table."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, offsets, owners
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import impossible, no_distribution
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import Weights, check_precision
from pgmbridge.graphs.elimination import THOROUGH
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.contraction import CONDITION
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.program import TableScopes
from pgmbridge.inference.junction.propagation import TreePropagation
from pgmbridge.inference.junction.slicing import Footprint


def directed_form(factors: Factors, plan: Plan | None = None) -> Network:
    """A Bayesian network with the same distribution, whose arcs are those of a triangulation, with its tables in the
    order of the variables. A `plan` on the factors' scopes gives the order of elimination."""
    count = len(factors.cards)
    problem = Problem.whole(factors)
    plan = problem.plan(uses=THOROUGH) if plan is None else problem.following(plan.order)
    what = f"A Bayesian network of width {plan.width} with {format_count(plan.sizes.sum())} table entries"
    require_memory(Footprint(plan, merged=False, stored=True).memory, what)
    try:
        network = posterior_network(problem, plan, np.full(count, np.nan), {})
    except ImpossibleEvidence:
        raise no_distribution() from None
    return replace(network, tables=network.tables.take(network.factor_of))


def posterior_network(problem: Problem, plan: Plan, values: Floats, soft: dict[int, Floats]) -> Network:
    """The posterior of every variable as a Bayesian network. Barren factors stay as they are."""
    factors = problem.potentials.factors
    steps = len(plan.order)
    step = owners(plan.start)
    members = plan.members[plan.start[step] + plan.start[step + 1] - 1 - np.arange(len(step))]  # each bucket reversed
    buckets = TableScopes.dense(plan.graph.cards, plan.start, members, np.arange(steps))
    propagation = TreePropagation(problem.load(problem.tree(plan, merged=False), buckets))
    propagation.start(values, soft, range(problem.marginals.stop, problem.marginals.stop + steps), in_logs=True)
    if (shortfall := propagation.collect()) == -math.inf:
        raise impossible()
    check_precision(shortfall)
    propagation.results.fill(-math.inf)
    propagation.run(CONDITION)
    start = offsets(plan.sizes)
    cards = plan.graph.cards[plan.order]
    logs = propagation.results[len(propagation.results) - start[-1] :]
    lengths = np.repeat(cards, np.diff(start) // cards)
    unreached = np.maximum.reduceat(logs, offsets(lengths)[:-1]) == -math.inf  # such a row may be any distribution
    logs[np.repeat(unreached, lengths)] = np.repeat(-np.log(lengths[unreached]), lengths[unreached])
    eliminated = Factors(factors.cards, plan.start, problem.free[members], start, Weights.from_logs(logs))

    barren = np.delete(np.arange(len(factors)), problem.factors)
    fixed = np.delete(np.arange(len(values)), np.append(problem.free, problem.potentials.child[barren]))
    start = offsets(factors.cards[fixed])
    points = np.zeros(start[-1])
    points[start[:-1] + np.nan_to_num(values[fixed]).astype(np.int64)] = 1.0
    known = Factors(factors.cards, np.arange(len(fixed) + 1), fixed, start, Weights(points))
    return Network(replace(eliminated.times(known.times(factors.take(barren))), log_scale=0.0), directed=True)
