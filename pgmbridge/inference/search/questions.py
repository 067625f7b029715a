"""Where a question about the best assignments of a product of tables goes: to a junction tree, or to a search."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Bools, Ints
from pgmbridge.core.costs import Allowance
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.weights import check_precision
from pgmbridge.inference.junction.maximization import MaxTree, affordable_plan, max_seconds
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import NONE, Problem
from pgmbridge.inference.optimum import Optimum
from pgmbridge.inference.search.complete import CompleteSearch, first_effort
from pgmbridge.inference.search.marginal import MarginalSearch
from pgmbridge.inference.search.ranking import Best
from pgmbridge.inference.search.relaxation import compacted
from pgmbridge.inference.simplification import agreeing_states, simplify


def best_assignment(potentials: Potentials, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
    """`Engine.search`. A tree that is as quick as the first round of a search is simply run."""
    factors = potentials.factors
    problem, chosen, late = _problem(potentials, over, evidence, evidence.softened)
    if not potentials.are_extreme and (plan := affordable_plan(problem, 3 * first_effort(factors), late)):
        with suppress(TooLarge):
            found = MaxTree(problem, plan, chosen).solve(evidence)
            allowance.spend(max_seconds(plan) + first_effort(factors) / 10)
            return Optimum.proved(found.states[over] * 1.0, found.log_weight)

    values = np.nan_to_num(evidence.values)  # a barren node may have any state
    values[problem.free] = np.nan
    relevant = factors.take(problem.factors).weighted(evidence.soft)
    simple = simplify(relevant, agreeing_states(factors.cards, values))
    free = simple.factors.cards > 1
    chosen = np.isin(np.arange(len(free)), simple.substitution.source[over]) & free  # it determines those it stands for
    if (chosen == free).all():
        optimum = CompleteSearch(simple.factors, allowance).run()
    else:
        scaled = compacted(simple.factors)  # its scale is kept apart, since it may be large enough to round the rest
        optimum = MarginalSearch(replace(scaled, log_scale=0.0), chosen, allowance).run()
        check_precision(optimum.log_weight)
        optimum = optimum.scaled(scaled.log_scale)
    states = simple.substitution.expand(np.nan_to_num(optimum.values).astype(np.int64))
    return optimum._replace(values=states[over] * 1.0)


def ranking_tree(
    potentials: Potentials, over: Ints, evidence: Evidence, seconds: float
) -> tuple[Callable[[Evidence], Best], Ints] | None:
    """What `ranking.ranked` needs from one tree whose passes take at most so many seconds, if there is one: a solver
    that knows its regrets, and the variables in the order that they hold for."""
    problem, chosen, late = _problem(potentials, over, evidence, np.union1d(over, evidence.softened))
    if potentials.are_extreme or (plan := affordable_plan(problem, seconds, late, reach=30)) is None:
        return None
    try:
        tree = MaxTree(problem, plan, chosen)
    except TooLarge:
        return None
    order = np.append(tree.order, np.setdiff1d(over, tree.order))

    def solve(evidence: Evidence) -> Best:
        states, log_weight, regrets = tree.solve(evidence)
        return Best(states[order] * 1.0, log_weight, regrets[order])

    return None if len(tree.cutset) else (solve, order)


def _problem(potentials: Potentials, over: Ints, evidence: Evidence, watched: Ints) -> tuple[Problem, Bools, Ints]:
    """The problem, which variables are maximised over, and those that must be eliminated last if any are summed out."""
    chosen = np.zeros(len(evidence.values), np.bool_)
    chosen[over] = True
    problem = Problem.of(potentials, evidence.observed, evidence.touched | chosen, watched)
    return problem, chosen, NONE if chosen[problem.free].all() else over
