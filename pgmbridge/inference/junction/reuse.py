"""The choice between a fresh tree for each question and one tree of the whole model for all.

There is one rule, that of renting or buying skis. A question takes whichever tree is predicted to be quicker, and the
whole model's tree is built once the questions have cost as much as building it would. While they go on, a share of
their cost goes into pruning that tree, and into a better order of elimination.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.graphs.elimination import improve
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import NONE, Problem
from pgmbridge.inference.junction.propagation import LoadedTree, TreePropagation
from pgmbridge.inference.junction.pruning import pruned
from pgmbridge.inference.junction.slicing import fits_with_ease, is_small
from pgmbridge.inference.junction.summation import TINY, fresh_seconds, summed

_LEAST_FRESH = fresh_seconds(0, 0)
_MOST_USES = 1000  # the search for an order ends when it has had the effort that so many runs deserve


class _Whole(NamedTuple):
    """The whole model's tree, the size of its plan, and working memory for it that no thread is using."""

    tree: LoadedTree
    size: float
    is_pruned: bool
    idle: list[TreePropagation]

    def borrow(self) -> TreePropagation:
        """Working memory that is the caller's alone until it is put back among the `idle`."""
        try:
            return self.idle.pop()
        except IndexError:
            return TreePropagation(self.tree)


class TreeReuse:
    """Answers for the weight of evidence and for marginals, and keeps account of what that costs."""

    def __init__(self, potentials: Potentials) -> None:
        self.whole: _Whole | None = None
        self._potentials = potentials
        self._state_start = offsets(potentials.factors.cards)
        self._whole_plan: Plan | None = None
        self._whole_order = NONE
        self._asked = 0
        self._spent = 0.0
        self._review_at = costs.seconds(calls=2 * len(potentials.factors.cards))

    def answer(self, evidence: Evidence, targets: range) -> tuple[float, Floats]:
        """The evidence's log weight and, if it has any, the unnormalised posteriors of a range of variables."""
        self._asked += 1
        if self._spent > self._review_at:
            self._review()
        if (whole := self.whole) is None:
            return self._answer_afresh(self._problem(evidence, targets), evidence, targets)
        propagation = whole.borrow()
        first = len(self._whole.factors)
        seconds = propagation.start(evidence.values, evidence.soft, range(first + targets.start, first + targets.stop))
        if seconds > _LEAST_FRESH and len(targets) < len(evidence.values):
            problem = self._problem(evidence, targets)
            plan = self._plan(problem) if fresh_seconds(len(problem.free), 0) < seconds else None
            if plan is not None and fresh_seconds(len(plan.order), plan.size) < seconds:
                whole.idle.append(propagation)
                return self._answer_afresh(problem, evidence, targets, plan)
        self._spent += seconds + costs.seconds(calls=5)
        log_weight = whole.tree.log_scale + propagation.collect(may_use_logs=False)
        results = np.empty(0)
        if targets and log_weight > -math.inf:
            start = self._state_start
            results = propagation.distribute()[start[targets.start] : start[targets.stop]].copy()
        whole.idle.append(propagation)  # not after Ctrl-C, when a thread may still be writing to it
        if math.isnan(log_weight):
            return self._answer_afresh(self._problem(evidence, targets), evidence, targets)
        return log_weight, results

    def _problem(self, evidence: Evidence, targets: range) -> Problem:
        needed = evidence.touched
        needed[targets.start : targets.stop] = True
        watched = np.arange(targets.start, targets.stop)
        if evidence.soft:
            watched = np.append(watched, np.setdiff1d(evidence.softened, watched))
        return Problem.of(self._potentials, evidence.observed, None if len(targets) == len(needed) else needed, watched)

    def _plan(self, problem: Problem) -> Plan:
        """The whole model's order, unless a greedy pass of the problem's own is worth trying and does better."""
        if not len(self._whole_order):
            return problem.plan(uses=0)
        plan = problem.following(self._whole_order)
        if plan.size < TINY or len(problem.free) > 0.9 * len(self._whole_order):
            return plan
        return min(plan, problem.plan(uses=0), key=lambda plan: plan.size)

    def _answer_afresh(
        self, problem: Problem, evidence: Evidence, targets: range, plan: Plan | None = None
    ) -> tuple[float, Floats]:
        uses = 0.5 if self._whole_plan is None else 0.1  # later on, the search goes into the whole model's plan
        found = summed(
            problem, evidence, problem.marginals[: len(targets)], plan=plan or self._plan(problem), uses=uses
        )
        self._spent += found.seconds
        return found.log_weight, found.results

    @cached_property
    def _whole(self) -> Problem:
        variables: Ints = np.arange(len(self._potentials.factors.cards))
        return Problem.of(self._potentials, np.zeros(len(variables), np.bool_), None, variables)

    def _review(self) -> None:
        """Improve the whole model's plan, build or prune its tree if that is paid for, and say when to look again."""
        self._review_at = math.inf
        try:
            plan = self._whole_plan or self._whole.plan(uses=0)
        except TooLarge:
            return  # the whole graph is out of reach, though the parts that were asked about are not
        if plan.size > 1e10 or not self._potentials.least.all():
            return
        price = fresh_seconds(len(plan.order), plan.size)
        uses = self._spent / price
        self._whole_plan = plan = improve(plan, uses / 8, attempt=self._asked * 1000 if self._whole_plan else 1)
        self._whole_order = self._whole.free[plan.order]
        whole = self.whole
        is_paid_for = uses > (0.5 if is_small(plan) else 3)  # a large tree holds on to much memory too
        if (whole is None or plan.size < 0.85 * whole.size) and is_paid_for and fits_with_ease(plan):
            whole = _Whole(self._whole.load(plan), plan.size, False, [])
        if whole is not None and not whole.is_pruned and uses > 2 and self._potentials.has_zeros.any():
            whole = self._pruned(whole)
        self.whole = whole
        if uses < _MOST_USES:
            self._review_at = 4 * self._spent

    def _pruned(self, whole: _Whole) -> _Whole:
        propagation = whole.borrow()
        propagation.start(np.full(len(self._state_start) - 1, np.nan), {}, range(0))
        tree = whole.tree
        if propagation.collect(may_use_logs=False) > -math.inf:
            tree = tree._replace(program=pruned(tree.program, propagation.space))
        return _Whole(tree, whole.size, True, [])
