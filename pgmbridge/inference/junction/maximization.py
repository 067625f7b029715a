"""Most probable explanations and marginal MAP on a junction tree, by maximising in place of summing."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.graphs.elimination import plan_within
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction import slicing
from pgmbridge.inference.junction.contraction import TreeArrays
from pgmbridge.inference.junction.problem import NONE, Problem
from pgmbridge.inference.junction.program import MAX
from pgmbridge.inference.junction.propagation import TreePropagation
from pgmbridge.inference.junction.tree import JoinTree, scope_of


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
        loaded = problem.load(plan, merged=False)
        self._free = problem.free
        is_maximized = np.append(chosen[problem.free], False)[loaded.program.tree.nodes["eliminated"]]
        loaded.program.nodes["kind"][is_maximized] = MAX
        self._propagation = TreePropagation(loaded, in_logs=True)
        self.order = problem.free[plan.order][chosen[problem.free[plan.order]]][::-1]

    def bound(self, evidence: Evidence) -> float:
        """The log weight that `solve` would give, or -inf."""
        top = -math.inf
        for case in slicing.slices(evidence.values, self.cutset, self._cards):
            self._propagation.start(case, evidence.soft, range(0))
            top = max(top, self._propagation.collect())
        return top + self._propagation.tree.log_scale

    def best_states(self) -> Ints:
        """The best assignment without evidence."""
        return self.solve(Evidence.none(len(self._cards))).states

    def solve(self, evidence: Evidence) -> Decoded:
        """The best assignment under evidence, which the problem must have observed or watched."""
        propagation = self._propagation
        states = np.zeros(len(self._free), np.int64)
        regrets = np.zeros(len(self._free))
        top = -math.inf
        for case in slicing.slices(evidence.values, self.cutset, self._cards):
            propagation.start(case, evidence.soft, range(0))
            if (log_weight := propagation.collect()) > top:
                _decode(propagation.space, propagation.tree.program.tree, states, regrets)
                top = log_weight
                best = np.nan_to_num(case).astype(np.int64)
        if top == -math.inf:
            raise impossible()
        found = Decoded(best, top + propagation.tree.log_scale, np.zeros(len(best)))
        found.states[self._free] = states
        found.regrets[self._free] = regrets
        return found


@lean_kernel
def _decode(space: TreeArrays, tree: JoinTree, states: Ints, regrets: Floats) -> None:
    """From the roots down, give each maximised variable its best state given those above it."""
    for t in range(len(space.nodes) - 1, -1, -1):
        node = space.nodes[t]
        if node.kind != MAX:
            continue
        variable = tree.nodes[t].eliminated
        best = 0
        top = second = -math.inf
        for state in range(tree.cards[variable]):
            states[variable] = state
            score = entry(space, tree, node.left, states) + entry(space, tree, node.right, states)
            second = max(second, min(score, top))
            if score > top:
                best = state
                top = score
        states[variable] = best
        regrets[variable] = top - second


@inline_kernel
def entry(space: TreeArrays, tree: JoinTree, t: int, states: Ints) -> float:
    """The entry of a node's table for these states of the tree's variables."""
    position = 0
    for v in tree.variables[scope_of(tree.nodes[t])]:
        position = position * tree.cards[v] + states[v]
    return float(space.values[space.nodes[t].value + position])
