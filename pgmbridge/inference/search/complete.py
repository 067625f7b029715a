"""The most probable assignment of all the variables of a product of tables, with a bound at any time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Ints
from pgmbridge.core.budget import settings
from pgmbridge.core.costs import Allowance
from pgmbridge.core.errors import ImpossibleEvidence, TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import Factors
from pgmbridge.core.progress import progress
from pgmbridge.core.weights import check_precision
from pgmbridge.inference.junction.maximization import MaxTree, affordable_plan
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.optimum import Optimum, beats
from pgmbridge.inference.search.branching import Subproblem, branch_and_bound
from pgmbridge.inference.search.dominance import dominance_seconds, undominated_states
from pgmbridge.inference.search.integer import IntegerProgram, program_seconds
from pgmbridge.inference.search.local import LocalSearch
from pgmbridge.inference.search.relaxation import Relaxation, compacted, with_short_cycles
from pgmbridge.inference.simplification import Substitution, agreeing_states, simplify

_TREE_SHARE = 50  # a tree is sure to finish, so it may take this many times a round's effort
_CYCLES_FROM = 0.03  # the effort of the first round that may tighten the relaxation
_PROGRAM_FROM = 0.25  # and of the first that may turn to HiGHS, by when branching has had its chance
_USEFUL_SHARE = 0.25  # of the way down to the best assignment, which the bound must have come for cuts to finish it


def first_effort(factors: Factors) -> float:
    """The predicted seconds that the first round of a search gives to each of its steps."""
    return costs.seconds(calls=5000, logs=10 * len(factors.weights))


def positive_assignment(factors: Factors, evidence: Evidence, key: int = 0, seconds: float = 3.0) -> Ints | None:
    """States for all the variables that have some weight under the evidence, or None if that much work finds none.

    Each `key` leads to its own. Raises `ImpossibleEvidence` on a proof that there is none.
    """
    simple = simplify(factors.weighted(evidence.soft), agreeing_states(factors.cards, evidence.values))
    search = CompleteSearch(simple.factors, Allowance(seconds), key)
    search.find_any()
    return None if search.local.log_weight == -math.inf else simple.substitution.expand(search.local.states)


class CompleteSearch:
    """Works in rounds, each with twice the effort of the last, until the best assignment meets the bound.

    The *open* subproblem holds every assignment that may yet beat the best. A step that finds it empty raises
    `ImpossibleEvidence`, which is the proof.

    Attributes:
        local: Holds the best assignment so far.
    """

    def __init__(self, factors: Factors, allowance: Allowance, key: int = 0) -> None:
        factors = compacted(factors)
        self._log_scale = factors.log_scale  # kept apart, since it may be large enough to round the rest
        factors = replace(factors, log_scale=0.0)
        self._allowance = allowance
        self.local = LocalSearch(factors, allowance, key)
        self._open = Subproblem(factors, Substitution.keeping(factors.cards, np.ones(factors.cards.sum(), np.bool_)))
        self._bound = 0.0
        self._has_cycles = self._has_tried_program = False
        self._tree_search: Iterator[None] = iter(())
        self._gap_at_root = math.inf

    def run(self) -> Optimum:
        """Search until there is a proof or the allowance is spent."""
        allowance = self._allowance
        effort = first_effort(self._open.factors)
        try:
            with progress("Searching for the most probable assignment", None) as advance:
                while True:
                    self._drop_dominated(effort)
                    self._relax(effort)
                    self.local.run(effort)
                    if allowance.left > 0:
                        self._try_tree(min(_TREE_SHARE * effort, allowance.left / 2))
                    self._branch(effort)
                    self._try_program(effort)
                    if allowance.left <= 0:
                        break
                    effort *= 2
                    advance(1)
            if allowance.insists:
                self._try_tree(settings.seconds, reach=1000)
        except ImpossibleEvidence:
            self._bound = self.local.log_weight
            if self._bound == -math.inf:
                raise
            check_precision(self._bound)
        best = self.local.log_weight
        return Optimum(self.local.states * 1.0, best, max(self._bound, best)).scaled(self._log_scale)

    def find_any(self) -> None:
        """Search only until some assignment has weight."""
        effort = first_effort(self._open.factors)
        steps = branch_and_bound(self._open, lambda: -math.inf, self.local.offer, self._allowance)
        while self.local.log_weight == -math.inf and self._allowance.left > 0:
            self.local.run(effort, until_possible=True)
            stop = self._allowance.spent + effort
            while self.local.log_weight == -math.inf and self._allowance.spent < stop:
                if next(steps, False) is False and self.local.log_weight == -math.inf:
                    raise impossible()
            effort *= 2

    @property
    def _floor(self) -> float:
        return beats(self.local.log_weight)

    def _raised_floor(self, hope: float) -> float:
        return max(hope, self._floor)

    def _offer(self, states: Ints) -> None:
        self.local.offer(self._open.substitution.expand(states))

    def _drop_dominated(self, effort: float) -> None:
        stop = self._allowance.spent + effort
        while self._allowance.spent + (seconds := dominance_seconds(self._open.factors)) < stop:
            self._allowance.spend(seconds)
            if (kept := undominated_states(self._open.factors)).all():
                break
            self._open = self._open.narrowed(self._allowance, kept)

    def _relax(self, effort: float) -> None:
        """Lower the bound until it stalls, and then tighten the relaxation for the next round."""
        relaxation = Relaxation(self._open.factors)
        self._allowance.spend(relaxation.set_up_seconds)
        bounds = [relaxation.bound]
        for sweep in range(1, max(int(2 * effort / relaxation.sweep_seconds), 2) + 1):
            relaxation.sweep(self._floor)
            self._allowance.spend(relaxation.sweep_seconds)
            bounds.append(relaxation.bound)
            if sweep % 16 == 0:
                self._offer(relaxation.states)
            stalled = sweep > 10 and bounds[-10] - bounds[-1] < 1e-3 * min(bounds[-1] - self._floor, 1e3)
            if stalled or self._allowance.left <= 0:
                break
        self._offer(relaxation.states)
        self._bound = min(self._bound, relaxation.bound)
        relaxation.sweep(self._floor)
        self._open = self._open._replace(factors=relaxation.factors).narrowed(self._allowance)
        if stalled and not self._has_cycles and effort > _CYCLES_FROM and self._allowance.left > effort:
            self._has_cycles = True
            self._allowance.spend(costs.seconds(calls=5 * len(self._open.factors)))
            self._open = self._open._replace(factors=with_short_cycles(self._open.factors))

    def _try_tree(self, seconds: float, reach: float = 3) -> None:
        """Finish on a junction tree if one is this quick."""
        problem = Problem.whole(self._open.factors)
        self._allowance.spend(costs.seconds(calls=200 + 10 * len(problem.free)))
        with suppress(TooLarge):
            if (plan := affordable_plan(problem, seconds, reach=reach)) is not None:
                self._offer(MaxTree(problem, plan).best_states())
                raise impossible()

    def _branch(self, effort: float) -> None:
        """Go on with the tree search. It starts afresh when the other steps have made the open subproblem much easier.
        Its own finds are no reason, since it may then be close to a proof."""
        floor = self._floor
        if (gap := self._open.factors.log_scale - floor) <= 0.7 * self._gap_at_root:
            self._gap_at_root = gap
            self._tree_search = self._deepening()
        stop = self._allowance.spent + effort
        while self._allowance.spent < stop and self._allowance.left > 0:
            next(self._tree_search)
        if self._floor > floor:
            self._gap_at_root = self._open.factors.log_scale - self._floor

    def _deepening(self) -> Iterator[None]:
        """Look only for assignments near the bound, which prunes hard. If there are none, lower the bound, and look
        twice as far."""
        drop = (self._bound - self._floor) / 16
        while self._bound > self._floor:
            hope = self._bound - drop
            floor = partial(self._raised_floor, hope)
            yield from branch_and_bound(self._open, floor, self.local.offer, self._allowance)
            self._bound = min(self._bound, hope)
            drop *= 2
        raise impossible()

    def _try_program(self, effort: float) -> None:
        """Hand the open subproblem to HiGHS, once, if it is small enough. Its cuts often close a gap at the root."""
        seconds = 0.7 * self._allowance.left
        if self._has_tried_program or effort < _PROGRAM_FROM or program_seconds(self._open.factors) > seconds:
            return
        if self._bound > _USEFUL_SHARE * self._floor:
            return
        self._has_tried_program = True
        states, _, bound = IntegerProgram(self._open.factors).solve(seconds, self._allowance)
        if states is not None:
            self._offer(states)
        self._bound = min(self._bound, bound)
        if bound <= self._floor:
            raise impossible()
