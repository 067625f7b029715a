"""Most probable explanations and marginal MAP on a junction tree, by maximising in place of summing."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.jit import lean_kernel
from pgmbridge.graphs.elimination import plan_within
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction import slicing
from pgmbridge.inference.junction.contraction import TreeArrays
from pgmbridge.inference.junction.problem import NONE, Problem
from pgmbridge.inference.junction.program import FACTOR, TableScopes
from pgmbridge.inference.junction.propagation import TreePropagation


class Decoded(NamedTuple):
    """The result of a pass.

    Attributes:
        states: The state of each of the model's variables; 0 for one that is summed out.
        regrets: For each maximised variable, how much log weight is lost if those that are eliminated after it keep
            their states, and it takes its next best.
    """

    states: Ints
    log_weight: float
    regrets: Floats


def max_seconds(plan: Plan) -> float:
    """The predicted time of a pass that maximises."""
    return costs.seconds(calls=20, entries=4 * float(plan.sizes.sum()), logs=30 * len(plan.home))


def affordable_plan(problem: Problem, seconds: float, late: Ints = NONE, reach: float = 1) -> Plan | None:
    """A plan whose pass takes at most so many seconds, if one is found.

    A greedy plan that is up to `reach` times too slow is searched further. A slower one is given up early.
    """
    largest = problem.graph.cards.max(initial=1) ** 2  # a forest is always affordable
    plan = plan_within(problem.graph, max(reach * seconds / costs.seconds(entries=4), largest), problem.positions(late))
    if plan is not None and reach > 1 and max_seconds(plan) < reach * seconds:
        plan = problem.plan(min(seconds / max_seconds(plan), 1), late, plan)
    return plan if plan is not None and (max_seconds(plan) <= seconds or plan.width <= 1) else None


class MaxTree:
    """A tree of buckets that maximises over the `chosen` variables, by default all, and sums over the others.

    It is exact if the plan eliminates the chosen variables last. Any other plan lets a variable be chosen anew for each
    state of some that are summed out, which gives an upper bound (Park and Darwiche 2003).

    Attributes:
        order: The chosen variables that are in the tree, from the roots down.
        cutset: Those that are taken a state at a time instead, to fit in memory.
    """

    def __init__(self, problem: Problem, plan: Plan, chosen: Bools | None = None) -> None:
        self._cards = problem.potentials.factors.cards
        chosen = np.ones(len(self._cards), np.bool_) if chosen is None else chosen
        self.cutset = problem.free[slicing.cutset(plan, chosen[problem.free], merged=False)]
        problem, plan = problem.without(plan, self.cutset)
        tree = problem.tree(plan, merged=False)
        loaded = problem.load(tree)
        self._free = problem.free
        self._eliminated = np.append(plan.order, np.full(len(tree.order) - len(plan.order), -1))[tree.order]
        loaded.program.cliques["maximize"] = np.append(chosen[problem.free], True)[self._eliminated]
        self._propagation = TreePropagation(loaded)
        self.order = problem.free[plan.order][chosen[problem.free[plan.order]]][::-1]

    def bound(self, evidence: Evidence) -> float:
        """The log weight that `solve` would give, or -inf."""
        top = -math.inf
        for case in slicing.slices(evidence.values, self.cutset, self._cards):
            self._propagation.start(case, evidence.soft, range(0), in_logs=True)
            top = max(top, self._propagation.collect())
        return top + self._propagation.tree.log_scale

    def best_states(self) -> Ints:
        """The best assignment without evidence."""
        return self.solve(Evidence.none(len(self._cards))).states

    def solve(self, evidence: Evidence) -> Decoded:
        """The best assignment under evidence, which the problem must have observed or watched."""
        propagation = self._propagation
        scopes = propagation.tree.program.scopes
        states = np.zeros(len(self._free), np.int64)
        regrets = np.zeros(len(self._free))
        top = -math.inf
        for case in slicing.slices(evidence.values, self.cutset, self._cards):
            propagation.start(case, evidence.soft, range(0), in_logs=True)
            if (log_weight := propagation.collect()) > top:
                _decode(propagation.space, scopes, self._cards[self._free], self._eliminated, states, regrets)
                top = log_weight
                best = np.nan_to_num(case).astype(np.int64)
        if top == -math.inf:
            raise impossible()
        found = Decoded(best, top + propagation.tree.log_scale, np.zeros(len(best)))
        found.states[self._free] = states
        found.regrets[self._free] = regrets
        return found


@lean_kernel
def _decode(
    space: TreeArrays, scopes: TableScopes, cards: Ints, eliminated: Ints, states: Ints, regrets: Floats
) -> None:
    """From the roots down, give each maximised variable its best state given those above it."""
    for c in range(len(space.cliques) - 1, -1, -1):
        clique = space.cliques[c]
        variable = eliminated[c]
        if variable < 0 or not clique.maximize:
            continue
        best = 0
        top = second = -math.inf
        for state in range(cards[variable]):
            states[variable] = state
            score = 0.0
            for p in range(clique.first + 1, clique.stop):
                t = space.operands[p].table
                table = space.tables[t]
                at = table.source
                for k in range(scopes.start[t], scopes.start[t + 1]):
                    at += scopes.strides[k] * states[scopes.scope[k]]
                if table.active:
                    score += (space.potentials if table.kind == FACTOR else space.sources)[at]
            second = max(second, min(score, top))
            if score > top:
                best = state
                top = score
        states[variable] = best
        regrets[variable] = top - second
