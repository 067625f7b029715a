"""Annealed importance sampling for log Z (Neal, 2001; for RBMs, Salakhutdinov and Murray, 2008).

Runs start in a distribution whose total is known, and move by Gibbs sweeps through ones ever closer to the model.
The mean of their weights is an unbiased estimate of Z. Each round has four times the steps of the one before, and
places them where that round's weights spread most.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, offsets
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import require_memory
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.inference.approximate.diagnostics import Diagnostics, clock
from pgmbridge.inference.approximate.options import whole
from pgmbridge.inference.approximate.question import Question
from pgmbridge.sampling.convergence import effective_draws, weights_error
from pgmbridge.sampling.runs import Goal
from pgmbridge.sampling.tempering import LayerPath, TablePath
from pgmbridge.variational.ascent import Summit
from pgmbridge.variational.modes import overlap, surplus

_FIRST_STEPS = 250
_LEAST_ESS = 10


class _Round(NamedTuple):
    """The estimate from one schedule, the runs' weights relative to the largest, and their spread at each step."""

    log_total: float
    error: float
    ess: float
    weights: Floats
    spreads: Floats
    pace: float  # seconds per step


class Annealing:
    """Annealed importance sampling. Its estimate of Z is unbiased, so that of log Z tends to be low.

    Args:
        n: The number of runs. By default 100.
        steps: The steps of each run. By default 250 and then four times as many in each round, until two rounds agree
            and the weights are worth a quarter of the runs.
        tolerance: The error of log Z that the rounds must reach as well.
        seconds: A time limit. Without `steps` and `tolerance`, the rounds grow until it is used up.
        seed: An integer or a NumPy generator, which fixes the result.
    """

    def __init__(
        self,
        question: Question,
        *,
        n: int = 100,
        steps: int | None = None,
        tolerance: float | None = None,
        seconds: float | None = None,
        seed: Seed = None,
    ) -> None:
        self._question = question
        self._runs = whole("n", n, 2)
        self._steps = None if steps is None else whole("steps", steps)
        self._goal = Goal.of(None, tolerance, seconds)
        self._tolerance = math.inf if tolerance is None else float(tolerance)
        self._rng = generator(seed)
        require_memory(64 * self._runs * len(question.variables), f"Annealing {n:,} runs", "Use a smaller `n`.")
        kind = LayerPath if isinstance(question.engine.structure, Boltzmann) else TablePath
        self._path = kind(question, self._runs, self._rng)

    def log_partition(self) -> tuple[float, Diagnostics]:
        modes = self._path.modes(min(1.0, self._goal.seconds / 8))
        last = self._rounds()
        missed = self._missed(modes, last)
        error = last.error + missed
        limit = "`steps`" if self._goal.seconds == math.inf else "`seconds`"
        problem = ""
        if missed > np.clip(last.error, 0.05, 1):
            problem = f"The runs missed modes that hold about {-math.expm1(-missed):.0%} of the weight or more."
        elif last.ess < min(_LEAST_ESS, self._runs / 2) or error == math.inf:
            problem = f"A few weights dominate, so {self._runs:,} runs are worth only {last.ess:.1f}."
        elif error > self._tolerance:
            problem = f"The error is {error:.2g}, above the tolerance of {self._tolerance:g}."
        return last.log_total, Diagnostics(
            self._question.variables,
            how=f"{self._runs:,} runs, each annealed in {len(last.spreads):,} steps.",
            problem=problem and f"{problem} Raise {limit} or `n`.",
            draws=self._runs,
            iterations=len(last.spreads),
            error=error + 1e-6,
            ess=last.ess,
        )

    def _rounds(self) -> _Round:
        """Two rounds or more, of which the last is returned."""
        fills_time = self._goal.seconds < math.inf and self._tolerance == math.inf
        steps = _FIRST_STEPS if self._steps is None else self._steps // 8
        schedule = np.linspace(0, 1, 1 + int(max(min(steps, self._goal.seconds / 20 / self._path.cost), 1)))
        last = self._anneal(schedule)
        while True:
            steps = int(max(min(self._steps or 4 * len(last.spreads), self._steps_left(last)), 1))
            distance = np.append(0, np.cumsum(last.spreads + np.diff(schedule) * (last.spreads.sum() / 4 + 1e-9)))
            schedule = np.interp(np.linspace(0, distance[-1], steps + 1), distance, schedule)
            before = last
            last = self._anneal(schedule)
            agree = abs(last.log_total - before.log_total) <= min(math.hypot(last.error, before.error), 1) + 1e-6
            settled = agree and last.ess >= self._runs / 4 and last.error <= self._tolerance
            is_spent = self._steps_left(last) < 1.2 * steps or 4 * steps * self._path.cost > self._goal.patience
            if (settled and not fills_time) or self._steps or is_spent:
                return last

    def _steps_left(self, last: _Round) -> float:
        """How many steps there is time for, at the pace of this round."""
        return 0.9 * (self._goal.seconds - self._goal.elapsed) / last.pace

    def _anneal(self, schedule: Floats) -> _Round:
        began = clock()
        logs = np.full(self._runs, self._path.start())
        spreads = np.empty(len(schedule) - 1)
        with progress("Annealing", len(spreads)) as advance:
            for i, (before, beta) in enumerate(itertools.pairwise(schedule.tolist())):
                gains = (beta - before) * self._path.log_ratios()
                self._path.sweep_at(beta)
                logs += gains
                spreads[i] = np.linalg.norm(gains - gains.sum() / len(gains))
                advance(1)
        logs += self._path.finish()
        pace = (clock() - began + 1e-9) / len(spreads)
        if (top := float(logs.max())) == -math.inf:
            return _Round(top, math.inf, 0.0, np.zeros(self._runs), spreads, pace)
        weights = np.exp(logs - top)
        ess = effective_draws(logs)
        return _Round(top + math.log(weights.mean()), weights_error(ess, self._runs), ess, weights, spreads, pace)

    def _missed(self, modes: list[Summit], last: _Round) -> float:
        """How much the modes that too few runs reached would add to the estimate.

        A mean-field fit's bound is about the least weight that the states typical of its beliefs can have. The runs
        that end in such states must account for that much, for each mode alone and for the disjoint ones together.
        """
        if not last.ess or not modes or not self._path.states().size:
            return 0.0
        first = offsets(self._path.ascent.cards)[:-1]
        ends = first + self._path.states()
        shares = last.weights / last.weights.sum()
        disjoint: list[Summit] = []
        together = missed = 0.0
        reached = np.zeros(self._runs, np.bool_)
        for mode in reversed(modes):
            beliefs = mode.beliefs
            share = 0.9 * math.exp(min(mode.bound - last.log_total, 600))
            if share < 1e-4:
                continue
            logs = np.log(np.maximum(beliefs, 1e-300))
            means = np.add.reduceat(beliefs * logs, first)
            radius = 3 * math.sqrt(max(beliefs @ logs**2 - means @ means, 0)) + 1
            typical = np.abs(logs[ends].sum(axis=1) - means.sum()) <= radius
            if overlap(self._path.ascent.cards, mode, disjoint).sum() < 0.01:
                disjoint.append(mode)
                together += share
                reached |= typical
            for due, found in ((share, shares @ typical), (together, shares @ reached)):
                missed = max(missed, due - found - 3 * math.sqrt(found / last.ess))
        heaviest = self._path.states()[last.weights.argmax()]
        return max(math.log1p(missed), surplus(self._path.ascent, heaviest, modes[0]))
