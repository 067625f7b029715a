"""A product of factors as a Bayesian network: each bucket of an elimination, normalised, is its variable's table."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import impossible, no_distribution
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.weights import Weights, check_precision
from pgmbridge.graphs.elimination import THOROUGH
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.contraction import TreeArrays
from pgmbridge.inference.junction.maximization import entry
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.propagation import TreePropagation
from pgmbridge.inference.junction.slicing import Footprint
from pgmbridge.inference.junction.tree import JoinTree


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
    step = owners(plan.start)
    members = plan.members[plan.start[step] + plan.start[step + 1] - 1 - np.arange(len(step))]  # each bucket reversed
    propagation = TreePropagation(problem.load(plan, merged=False), in_logs=True)
    propagation.start(values, soft, range(0))
    if (shortfall := propagation.collect()) == -math.inf:
        raise impossible()
    check_precision(shortfall)
    start = offsets(plan.sizes)
    tree = propagation.tree.program.tree
    logs = np.empty(start[-1])
    _write_conditionals(propagation.space, tree, np.argsort(plan.order), plan.start, members, start, logs)
    eliminated = Factors(factors.cards, plan.start, problem.free[members], start, Weights.from_logs(logs))

    barren = np.delete(np.arange(len(factors)), problem.factors)
    fixed = np.delete(np.arange(len(values)), np.append(problem.free, problem.potentials.child[barren]))
    start = offsets(factors.cards[fixed])
    points = np.zeros(start[-1])
    points[start[:-1] + np.nan_to_num(values[fixed]).astype(np.int64)] = 1.0
    known = Factors(factors.cards, np.arange(len(fixed) + 1), fixed, start, Weights(points))
    return Network(replace(eliminated.times(known.times(factors.take(barren))), log_scale=0.0), directed=True)


@kernel
def _write_conditionals(
    space: TreeArrays, tree: JoinTree, step_of: Ints, first: Ints, members: Ints, start: Ints, logs: Floats
) -> None:
    """Multiply the two operands of the join that eliminates a variable, and normalise over that variable."""
    states = np.zeros(len(tree.cards), np.int64)
    for t in range(len(space.nodes)):
        node = space.nodes[t]
        variable = tree.nodes[t].eliminated
        if variable < 0:
            continue
        step = step_of[variable]
        card = tree.cards[variable]
        for row in range(start[step], start[step + 1], card):
            for state in range(card):
                states[variable] = state
                logs[row + state] = entry(space, tree, node.left, states) + entry(space, tree, node.right, states)
            _normalize(logs[row : row + card])
            states[variable] = 0
            for k in range(first[step + 1] - 2, first[step] - 1, -1):  # on to the parents' next states
                states[members[k]] = (states[members[k]] + 1) % tree.cards[members[k]]
                if states[members[k]]:
                    break


@inline_kernel
def _normalize(logs: Floats) -> None:
    """Make a row into a distribution. The join's own table cannot give its total, which rounds beside a huge log."""
    top = -math.inf
    for i in range(len(logs)):
        top = max(top, logs[i])
    total = 0.0
    for i in range(len(logs)):
        logs[i] = logs[i] - top if top > -math.inf else 0.0  # a row that cannot be reached may be any distribution
        total += math.exp(logs[i])
    log_total = math.log(total)
    for i in range(len(logs)):
        logs[i] -= log_total
