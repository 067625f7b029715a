"""The sum of a problem on a fresh tree, simplified first where that pays."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, offsets
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import Weights, check_precision
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.slicing import SlicedTree, is_small
from pgmbridge.inference.simplification import agreeing_states, simplify

TINY = 50_000  # entries, below which a tree takes less time than one more greedy pass


class Summed(NamedTuple):
    """The log weight of the evidence, the wanted tables' posteriors if it has any, and the predicted time it took."""

    log_weight: float
    results: Floats
    seconds: float


def fresh_seconds(variables: int, entries: float) -> float:
    """The predicted time to plan a tree of this size, build it and propagate on it once."""
    return costs.seconds(calls=100 + 2 * variables, entries=0.7 * entries)


def _simplifying_seconds(problem: Problem) -> float:
    joint_entries = math.prod(problem.potentials.factors.cards[problem.joint].tolist())
    return costs.seconds(calls=500, logs=6 * (len(problem.potentials.linear) + joint_entries))


def is_worth_simplifying(problem: Problem, plan: Plan) -> bool:
    """Whether there are zeros to propagate and trying costs little beside this plan, or else whether the weights lie
    so far apart that each table must be rescaled after the evidence is sliced out of it."""
    potentials = problem.potentials
    if potentials.are_extreme:
        return True
    is_costly = fresh_seconds(len(plan.order), plan.size) > 5 * _simplifying_seconds(problem) or not is_small(plan)
    return is_costly and bool(potentials.has_zeros.any())


def summed(
    problem: Problem,
    evidence: Evidence,
    wanted: range,
    counting: bool = False,
    plan: Plan | None = None,
    uses: float = 1,
) -> Summed:
    """Sum a problem under some evidence. Planning goes on from `plan`, as far as is worth while for `uses` runs."""
    plan = plan or problem.plan(uses=0)
    if plan.size < TINY and not problem.potentials.are_extreme:
        return _propagated(problem, plan, evidence, wanted, counting)
    if is_worth_simplifying(problem, plan):
        whole = _with_marginals(problem, evidence)
        values = np.nan_to_num(evidence.values)  # a barren node may have any state
        values[problem.free] = np.nan
        try:
            simple = simplify(whole, agreeing_states(whole.cards, values))
        except ImpossibleEvidence:
            return Summed(-math.inf, np.empty(0), 0.0)
        if (simple.factors.cards < whole.cards)[problem.free].any() or problem.potentials.are_extreme:
            nothing = Evidence.none(len(values))
            smaller = Problem.whole(simple.factors)
            plan = min(smaller.plan(uses=0), smaller.following(problem.free[plan.order]), key=lambda plan: plan.size)
            found = _propagated(smaller, smaller.plan(uses, first=plan), nothing, wanted, counting=True)
            results = np.zeros(len(whole.weights))
            results[simple.entries[: len(found.results)]] = found.results
            split = whole.start[len(problem.factors)]
            seconds = found.seconds + _simplifying_seconds(problem)
            return Summed(found.log_weight, results[:split] if counting else results[split:], seconds)
    return _propagated(problem, problem.plan(uses, first=plan), evidence, wanted, counting)


def _propagated(problem: Problem, plan: Plan, evidence: Evidence, wanted: range, counting: bool) -> Summed:
    sliced = SlicedTree(problem, plan, counting, downward=bool(wanted))
    shortfall, results = sliced.solve(evidence.values, evidence.soft, wanted)
    log_weight = sliced.tree.log_scale + shortfall
    check_precision(shortfall if wanted else shortfall / max(abs(log_weight), 1))
    return Summed(log_weight, results, fresh_seconds(len(plan.order), plan.size))


def _with_marginals(problem: Problem, evidence: Evidence) -> Factors:
    """The problem's factors, and then its marginals as factors too: ones, or the weights of soft evidence."""
    factors = problem.potentials.factors
    lengths = factors.cards[problem.watched].tolist()
    arities = [1] * len(lengths)
    if len(problem.joint):
        lengths.append(math.prod(factors.cards[problem.joint].tolist()))
        arities.append(len(problem.joint))
    start = offsets(lengths)
    weights = np.ones(start[-1])
    for w in np.flatnonzero(np.isin(problem.watched, evidence.softened)).tolist():
        weights[start[w] : start[w + 1]] = evidence.soft[int(problem.watched[w])]
    scope = np.append(problem.watched, problem.joint)
    return factors.take(problem.factors).times(Factors(factors.cards, offsets(arities), scope, start, Weights(weights)))
