"""The choice between a fresh tree for each question and one calibrated tree for all.

There is one rule, that of renting or buying skis. A question takes whichever tree is predicted to be quicker, and the
model is calibrated once its questions have cost as much as calibrating would. While the questions go on, a share of
their cost keeps going into a better order of elimination, and a tree that is much smaller is bought in the same way.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.budget import settings
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.graphs.elimination import improve
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.calibration import calibrate
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.propagation import LoadedTree, TreePropagation
from pgmbridge.inference.junction.summation import fresh_seconds, summed

_LEAST_FRESH = costs.seconds(calls=150)  # no fresh tree is quicker than this
_MOST_USES = 300  # the search for that order ends when it has had the effort that so many runs deserve
_MOST_CALIBRATED = 1e8
_CALIBRATION_BYTES = 40


class _Calibrated(NamedTuple):
    """A calibrated tree, and working memory for it that no thread is using."""

    tree: LoadedTree
    idle: list[TreePropagation]


class TreeReuse:
    """Answers for the weight of evidence and for marginals, and keeps account of what that costs."""

    def __init__(self, potentials: Potentials) -> None:
        self.calibrated: _Calibrated | None = None
        self._potentials = potentials
        self._state_start = offsets(potentials.factors.cards)
        self._whole_plan: Plan | None = None
        self._calibrated_size = math.inf
        self._asked = 0
        self._spent = 0.0
        self._review_at = costs.seconds(calls=2 * len(potentials.factors.cards))

    def answer(self, evidence: Evidence, targets: range) -> tuple[float, Floats]:
        """The evidence's log weight and, if it has any, the unnormalised posteriors of a range of variables."""
        self._asked += 1
        if self._spent > self._review_at and self._asked > 1:
            self._review()
        if (calibrated := self.calibrated) is None:
            return self._answer_afresh(self._problem(evidence, targets), evidence, targets)
        try:
            propagation = calibrated.idle.pop()
        except IndexError:
            propagation = TreePropagation(calibrated.tree)
        first = len(calibrated.tree.program.cliques)
        work = propagation.start(evidence.values, evidence.soft, range(first + targets.start, first + targets.stop))
        if (seconds := costs.seconds(products=7 * work)) > _LEAST_FRESH:
            problem = self._problem(evidence, targets)
            if not self._is_nearly_whole(problem) and fresh_seconds(plan := problem.plan(uses=0)) < seconds:
                calibrated.idle.append(propagation)
                return self._answer_afresh(problem, evidence, targets, plan)
        self._spent += seconds
        log_weight = calibrated.tree.log_scale + propagation.collect()
        results = np.empty(0)
        if targets and log_weight > -math.inf:
            start = self._state_start
            results = propagation.distribute()[start[targets.start] : start[targets.stop]].copy()
        calibrated.idle.append(propagation)  # not after Ctrl-C, when a thread may still be writing to it
        return log_weight, results

    def _problem(self, evidence: Evidence, targets: range) -> Problem:
        needed = evidence.touched
        needed[targets.start : targets.stop] = True
        watched = np.arange(targets.start, targets.stop)
        if evidence.soft:
            watched = np.append(watched, np.setdiff1d(evidence.softened, watched))
        return Problem.of(self._potentials, evidence.observed, None if len(targets) == len(needed) else needed, watched)

    def _is_nearly_whole(self, problem: Problem) -> bool:
        """Whether evidence and barren nodes take so little away that the whole model's plan suits a problem too."""
        return self._whole_plan is not None and len(problem.free) > 0.9 * len(self._whole_plan.order)

    def _answer_afresh(
        self, problem: Problem, evidence: Evidence, targets: range, plan: Plan | None = None
    ) -> tuple[float, Floats]:
        uses = 1.0 if self._whole_plan is None else 0.2  # later on, the search goes into the whole model's plan
        if self._whole_plan is not None and self._is_nearly_whole(problem):
            plan = problem.following(self._whole.free[self._whole_plan.order])
            uses = 0.0
        found = summed(problem, evidence, problem.marginals[: len(targets)], plan=plan, uses=uses)
        self._spent += found.seconds
        return found.log_weight, found.results

    @cached_property
    def _whole(self) -> Problem:
        variables: Ints = np.arange(len(self._potentials.factors.cards))
        return Problem.of(self._potentials, np.zeros(len(variables), np.bool_), None, variables)

    def _review(self) -> None:
        """Improve the whole model's plan, calibrate it if that is paid for, and say when to look again."""
        self._review_at = math.inf
        try:
            plan = self._whole_plan or self._whole.plan(uses=0)
        except TooLarge:
            return  # the whole graph is out of reach, though the parts that were asked about are not
        if not len(plan.order) or plan.size > 100 * _MOST_CALIBRATED:
            return
        uses = self._spent / fresh_seconds(plan)
        self._whole_plan = plan = improve(plan, uses / 2, attempt=self._asked * 1000 if self._whole_plan else 1)
        price = costs.seconds(calls=5 * len(plan.order), logs=2.5 * plan.size)
        fits = plan.size < min(_MOST_CALIBRATED, settings.memory / _CALIBRATION_BYTES)
        if fits and plan.size < 0.85 * self._calibrated_size and self._spent >= price:
            self._calibrated_size = plan.size
            if (tree := calibrate(self._whole, plan)) is not None:
                self.calibrated = _Calibrated(tree, [])
        if uses < _MOST_USES:
            self._review_at = min(4 * self._spent, price if self._spent < price else math.inf)
