"""Importance sampling from weighted mini-buckets, for models too wide for a junction tree."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.display import counted
from pgmbridge.core.random import Seed, generator
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.approximate.options import whole
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.tabulation import Tabulated
from pgmbridge.inference.simplification import simplify
from pgmbridge.sampling.importance import ImportanceRun, Proposal
from pgmbridge.sampling.runs import Goal, Sampler
from pgmbridge.variational.mini_buckets import MiniBuckets
from pgmbridge.variational.modes import certain, lower_bound

_PASS_SECONDS, _DRAWING_SECONDS = 0.7, 4.0  # predicted, for a run without a time limit
_MOST_DRAWS = 200_000


class MiniBucketSampler(Sampler):
    """Weighted mini-buckets. `diagnostics.lower` and `.upper` are guaranteed bounds on log Z, and the estimates come
    from importance sampling. The tables are as large as `pgmbridge.settings.memory` and the time allow.

    Args:
        entries: A limit on the size of one table, to trade accuracy for time.
        iterations: The number of eliminations, each of which tightens the upper bound. By default 3.
    """

    def __init__(self, question: Question, *, entries: int | None = None, iterations: int = 3) -> None:
        self._question = question
        self._entries = math.inf if entries is None else whole("entries", entries)
        self._iterations = whole("iterations", iterations)
        self._model = Tabulated(question, "mini-bucket")

    def log_partition(
        self, *, n: int | None = None, tolerance: float | None = None, seconds: float | None = None, seed: Seed = None
    ) -> tuple[float, Diagnostics]:
        """Without a goal, it draws for a few seconds of predicted work."""
        goal = Goal.of(n, tolerance, seconds)
        run = self._run(goal, generator(seed), total_only=True)
        if not run.buckets.splits:
            goal = Goal(draws=run.least)
        elif n is None and tolerance is None and seconds is None:
            goal = Goal(draws=int(np.clip(_DRAWING_SECONDS / run.cost, run.least, _MOST_DRAWS)))
        diagnostics = run.complete(goal)
        return min(run.log_mean, run.buckets.upper), diagnostics

    def _run(self, goal: Goal, rng: np.random.Generator, total_only: bool = False) -> _Run:
        simplified = simplify(self._model.without_barren() if total_only else self._model.problem.tables)
        seconds = _PASS_SECONDS if goal.seconds == math.inf else goal.seconds / 4 / self._iterations
        buckets = MiniBuckets(simplified.factors, seconds, self._entries)
        for _ in range(self._iterations if buckets.splits else 1):
            buckets.tighten()
            if goal.elapsed > goal.seconds / 2:
                break
        source, start, states = simplified.substitution

        def draw(count: int) -> tuple[Ints, Floats]:
            drawn, logs = buckets.draw(count, rng)
            return drawn if total_only else self._model.cells(states[start[:-1, None] + drawn[source]]), logs

        how = f"Drawn from mini-buckets with {buckets.entries:,} entries in all and {counted(buckets.splits, 'split')}."
        advice = "The bounds still hold. More memory or `seconds` gives larger mini-buckets."
        run = _Run(self._question, Proposal(draw, buckets.cost, how, advice), total_only)
        run.buckets = buckets
        run.lower = buckets.upper - buckets.slack
        if buckets.splits:  # mean field also climbs from the heaviest of a few draws
            drawn, logs = buckets.draw(256, rng)
            starts = np.array([certain(simplified.factors.cards, row) for row in drawn.T[np.argsort(logs)[-4:]]])
            run.lower = lower_bound(simplified.factors, seconds / 4, rng, starts)
        return run


class _Run(ImportanceRun):
    """Its mean weight must account for the modes that mean field finds."""

    least_ess = 250  # its weights have a longer tail than likelihood weights
    buckets: MiniBuckets
    lower: float

    def judge(self) -> Diagnostics:
        diagnostics = super().judge()
        assert diagnostics.error is not None
        diagnostics.error += self.buckets.slack + 1e-6 * self.buckets.splits  # the proposal may be in single precision
        diagnostics.lower = self.lower
        diagnostics.upper = self.buckets.upper
        return diagnostics

    def _missed(self, error: float) -> float:
        return self._short_of(self.lower, error)
