"""Good assignments, by simulated annealing and by exact maximisation over the mixtures of two assignments.

A zero counts as a heavy but finite penalty here, so that the search can pass through impossible assignments.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Ints, owners
from pgmbridge.core.costs import Allowance
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import Weights
from pgmbridge.inference.junction.maximization import MaxTree, affordable_plan, max_seconds
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.search.annealing import anneal
from pgmbridge.inference.search.relaxation import compacted
from pgmbridge.inference.simplification import agreeing_states, restrict


class LocalSearch:
    """Holds one assignment, `states`, and only ever improves it. `log_weight` is -inf while it is impossible."""

    def __init__(self, factors: Factors, allowance: Allowance, key: int = 0) -> None:
        self._exact = factors = compacted(factors)
        self._allowance = allowance
        self._rng = np.random.default_rng(key)
        logs = factors.weights.logs
        depths = -np.minimum.reduceat(np.where(logs > -math.inf, logs, 0), factors.start[:-1])
        pull = np.bincount(factors.scope, depths[owners(factors.scope_start)], len(factors.cards))
        penalty = 3 * pull.max(initial=0) + 1
        self._factors = replace(factors, weights=Weights(np.maximum(logs, -penalty), in_logs=True), log_scale=0.0)
        self._heat = float(np.median(depths[depths > 0])) if depths.any() else 1.0
        self._move_seconds = costs.seconds(calls=600, logs=10 * len(factors.scope))
        self._sweep_seconds = costs.seconds(
            entries=3 * factors.cards[factors.scope].sum(), logs=2 * factors.cards.sum()
        )
        self.states: Ints = self._rng.integers(factors.cards)
        self._rank = self._ranked(self.states)

    @property
    def log_weight(self) -> float:
        return self._rank[0]

    def offer(self, states: Ints) -> None:
        """Take the best assignment that gives each variable either its present state or this one, if that is cheap
        to find, or else the better of the two. This is a *fusion move* (Lempitsky et al. 2010)."""
        possible = agreeing_states(self._exact.cards, self.states) | agreeing_states(self._exact.cards, states)
        self._accept(states)
        if possible.sum() == len(states):
            return
        restricted = restrict(self._factors, possible)
        problem = Problem.whole(restricted.factors.take(np.flatnonzero(np.diff(restricted.factors.scope_start))))
        self._allowance.spend(self._move_seconds)
        if (plan := affordable_plan(problem, 3 * self._move_seconds)) is not None:
            self._allowance.spend(max_seconds(plan))
            self._accept(restricted.substitution.expand(MaxTree(problem, plan).best_states()))

    def run(self, seconds: float, until_possible: bool = False) -> None:
        """Anneal again and again for about this long, and at least once."""
        allowance = self._allowance
        stop = allowance.spent + seconds
        while not (until_possible and self.log_weight > -math.inf):
            self.offer(self._annealed(max(seconds / 30, 3 * self._move_seconds)))
            if allowance.spent >= stop or allowance.left <= 0:
                break

    def _annealed(self, seconds: float) -> Ints:
        """The present assignment after it is heated by a random amount and slowly cooled."""
        sweeps = max(int(seconds / self._sweep_seconds), 5)
        hottest = self._heat * 10 ** self._rng.uniform(-0.8, 0.8)
        heats = np.geomspace(hottest, min(hottest, self._heat) / 20, sweeps)
        cells = self.states[:, None] * 1.0
        anneal(self._factors, cells, self._factors.cards[:, None] > 1, heats, self._rng)
        self._allowance.spend(sweeps * self._sweep_seconds)
        return cells[:, 0].astype(np.int64)

    def _accept(self, states: Ints) -> None:
        if (rank := self._ranked(states)) >= self._rank:
            self.states = states
            self._rank = rank

    def _ranked(self, states: Ints) -> tuple[float, float]:
        """An assignment's log weight, and then its penalised one to tell impossible assignments apart."""
        cells = states.astype(np.float64)[:, None]
        return float(self._exact.log_values(cells)[0]), float(self._factors.log_values(cells)[0])
