"""Marginal MAP on a product of tables: the best assignment of some variables, with the others summed out.

Summing first can make the junction tree far larger than it is for a plain sum. A tree in the order that suits the sum
still gives an upper bound, by which the search branches. Good assignments come from maximising exactly over a few
variables at a time.
"""

from __future__ import annotations

import heapq
import math
from contextlib import suppress

import numpy as np

from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.budget import settings
from pgmbridge.core.costs import Allowance
from pgmbridge.core.errors import ImpossibleEvidence, TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import Factors
from pgmbridge.core.progress import progress
from pgmbridge.inference.junction.maximization import MaxTree, affordable_plan, max_seconds
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.summation import summed
from pgmbridge.inference.optimum import Optimum, beats
from pgmbridge.inference.search.complete import CompleteSearch, first_effort

_Node = tuple[float, tuple[int, ...]]  # a negated bound, and the states of the first variables


class MarginalSearch:
    """Maximises over the `chosen` variables. An assignment is an array in which the other variables are NaN."""

    def __init__(self, factors: Factors, chosen: Bools, allowance: Allowance) -> None:
        self._factors = factors
        self._potentials = Potentials(factors)
        self._chosen = chosen
        self._allowance = allowance
        self._rng = np.random.default_rng(0)
        self._window = 2.0
        self._values = np.where(chosen, 0.0, np.nan)
        self._log_weight = -math.inf
        self._order = np.flatnonzero(chosen)
        self._nothing = Evidence.none(len(chosen))
        self._whole = Problem.of(self._potentials, self._nothing.observed, None, np.flatnonzero(chosen))

    def run(self) -> Optimum:
        """Search until there is a proof or the allowance is spent. Raises `TooLarge` if even the sum is too much."""
        allowance = self._allowance
        effort = first_effort(self._factors)
        if not self._chosen.any():  # the evidence leaves no choice, so the sum is the answer
            self._offer(self._values)
            return self._proved()
        if self._maximize_exactly(self._nothing, min(20 * effort, allowance.left)):
            return self._proved()
        joint = CompleteSearch(self._factors, Allowance(min(5 * effort, allowance.left / 4))).run()
        self._offer(np.where(self._chosen, joint.values, np.nan))
        # No sum has more terms than this, and none of them is larger than the best complete assignment.
        heap: list[_Node] = [(-joint.bound - float(np.log(self._factors.cards[~self._chosen]).sum()), ())]
        plan = self._whole.plan(uses=0)
        plan = self._whole.plan(min(allowance.total / max_seconds(plan) / 2, 100), first=plan)
        self._order = self._whole.free[plan.order][self._chosen[self._whole.free[plan.order]]]
        tree = None
        if max_seconds(plan) < allowance.total / 4:
            with suppress(TooLarge):
                tree = MaxTree(self._whole, plan, self._chosen)
                heap = [max(heap[0], (-tree.bound(self._nothing), ()))]
        with progress("Searching for the most probable assignment", None) as advance:
            while heap and -heap[0][0] > beats(self._log_weight) and allowance.left > 0:
                self._climb(allowance.spent + effort)
                if tree is not None:
                    self._branch(heap, tree, max_seconds(plan), allowance.spent + 3 * effort)
                effort *= 2
                if self._maximize_exactly(self._nothing, min(10 * effort, allowance.left)):
                    heap = []
                advance(1)
        is_open = heap and -heap[0][0] > beats(self._log_weight)
        if is_open and not (allowance.insists and self._maximize_exactly(self._nothing, settings.seconds)):
            return Optimum(self._values, self._log_weight, -heap[0][0])
        return self._proved()

    def _proved(self) -> Optimum:
        if self._log_weight == -math.inf:
            raise impossible()
        return Optimum.proved(self._values, self._log_weight)

    def _offer(self, values: Floats, log_weight: float | None = None) -> None:
        if log_weight is None:
            evidence = Evidence(values)
            problem = Problem.of(self._potentials, evidence.observed, evidence.observed)
            log_weight, _, seconds = summed(problem, evidence, range(0))
            self._allowance.spend(seconds)
        if log_weight >= self._log_weight:
            self._values = values
            self._log_weight = log_weight

    def _maximize_exactly(self, evidence: Evidence, seconds: float) -> bool:
        """Offer the best values for the chosen variables without evidence, unless their tree is slower than this."""
        problem = Problem.of(self._potentials, evidence.observed, self._chosen)
        late = np.flatnonzero(self._chosen)
        self._allowance.spend(first_effort(self._factors) / 5)
        with suppress(TooLarge):
            if (plan := affordable_plan(problem, seconds, late, reach=30)) is not None:
                self._allowance.spend(max_seconds(plan))
                found = MaxTree(problem, plan, self._chosen).solve(evidence)
                self._offer(np.where(self._chosen, found.states, np.nan), found.log_weight)
                return True
        return False

    def _climb(self, stop: float) -> None:
        """Free a window of variables that are near each other in the order of elimination, and keep the others."""
        allowance = self._allowance
        seconds = (stop - allowance.spent) / 3
        while allowance.spent < stop and allowance.left > 0:
            size = math.ceil(self._window)
            first = int(self._rng.integers(1 - size, len(self._order)))
            values = self._values.copy()
            values[self._order[max(first, 0) : first + size]] = np.nan
            with suppress(ImpossibleEvidence):
                was_cheap = self._maximize_exactly(Evidence(values), min(seconds, allowance.left))
                self._window = min(self._window * 1.1, len(self._order)) if was_cheap else max(self._window * 0.7, 1)

    def _branch(self, heap: list[_Node], tree: MaxTree, pass_seconds: float, stop: float) -> None:
        """Best-first branch and bound. Once all the chosen variables have states, the tree's bound is exact."""
        allowance = self._allowance
        while heap and -heap[0][0] > beats(self._log_weight) and allowance.spent < stop and allowance.left > 0:
            negated, earlier = heapq.heappop(heap)
            for state in range(self._factors.cards[self._order[len(earlier)]]):
                states = (*earlier, state)
                values = self._nothing.values.copy()
                values[self._order[: len(states)]] = states
                allowance.spend(pass_seconds)
                bound = tree.bound(Evidence(values))
                if len(states) == len(self._order):
                    self._offer(values, bound)
                elif bound > beats(self._log_weight):
                    heapq.heappush(heap, (max(negated, -bound), states))
