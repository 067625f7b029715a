"""When a sampler stops: after a number of draws, at a time limit, at an error, or because there is no hope."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_count, settings
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.inference.approximate.diagnostics import Checkpoint, Diagnostics
from pgmbridge.inference.approximate.options import positive, whole
from pgmbridge.inference.approximate.question import Question

TOLERANCE = 0.01
"""The error that a run aims for if it is given no other goal."""

PATIENCE = 60.0
"""The predicted seconds of work that such a run may take. Work is counted in steps, so a seed fixes the result."""

_PIECE_SECONDS = 0.06
_PIECE_CELLS = 2**22
_GROWTH = 1.5


@dataclass
class Goal:
    """A run stops at `draws`, after `seconds`, or once it has converged to within `tolerance` if that is not None."""

    draws: float = math.inf
    tolerance: float | None = None
    seconds: float = math.inf
    patience: float = math.inf
    began: float = field(default_factory=time.perf_counter)

    @classmethod
    def of(cls, n: Any = None, tolerance: Any = None, seconds: Any = None) -> Goal:
        """The user's goal, checked."""
        if n is None and tolerance is None and seconds is None:
            return cls(tolerance=TOLERANCE, patience=min(PATIENCE, settings.seconds))
        return cls(
            math.inf if n is None else whole("n", n),
            None if tolerance is None else positive("tolerance", tolerance),
            math.inf if seconds is None else positive("seconds", seconds),
            settings.seconds if n is None and seconds is None else math.inf,
        )

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.began


class Verdict(NamedTuple):
    """A run's judgement of itself. `shortfall` is by what factor its draws must grow to remove the problem."""

    error: float
    ess: float
    problem: str = ""
    shortfall: float = 1.0
    standard_errors: Floats | None = None
    rhat: float | None = None


class Run(ABC):
    """Draws, and a summary of them whose size does not grow with their number.

    Attributes:
        step: Draws come in multiples of this.
        least: A run that seeks a tolerance is not judged on fewer draws.
        cost: The predicted seconds per draw.
    """

    question: Question
    how: str
    step: int
    least: int
    cost: float
    draws = 0

    @property
    def piece(self) -> int:
        """How many draws to make at once: few enough to fit in the cache and to keep to a time limit."""
        count = min(_PIECE_SECONDS / self.cost, _PIECE_CELLS / len(self.question.sizes))
        return self.step * max(int(count / self.step), 1)

    @abstractmethod
    def advance(self, draws: int) -> object:
        """Make this many more draws."""

    @abstractmethod
    def estimate(self) -> Floats:
        """The question's columns."""

    @abstractmethod
    def judge(self) -> Verdict: ...

    def complete(self, goal: Goal) -> Diagnostics:
        """Draw until the goal is met or is seen to be out of reach."""
        most = max(min(goal.draws, goal.patience / self.cost), self.draws, 1)
        checkpoints = []
        next_check = math.inf if goal.tolerance is None else self.least
        with progress("Sampling", goal.draws if goal.draws < math.inf else None) as advance:
            while True:
                target = self.step * math.ceil(min(max(_GROWTH * self.draws, 1), next_check, most) / self.step)
                while self.draws < target and (goal.elapsed < goal.seconds or not self.draws):
                    self.advance(count := min(target - self.draws, self.piece))
                    advance(count)
                checkpoints.append(Checkpoint(self.draws, goal.elapsed, self.estimate()[self.question.shown].copy()))
                over = self.draws >= most or goal.elapsed >= goal.seconds
                if not over and self.draws < next_check:
                    continue
                verdict = _against(self.judge(), goal.tolerance, self.draws)
                needed = self.draws * verdict.shortfall
                # An early estimate of the draws needed is rough, so a run gives up only after a fair try.
                tried = self.draws >= min(most / 20, 64 * self.least)
                hopeless = goal.patience < math.inf and needed > 3 * most and tried
                if over or hopeless or not verdict.problem:
                    break
                next_check = min(max(1.05 * needed, 1.15 * self.draws), 4 * self.draws)
        diagnostics = self.report(verdict)
        diagnostics.checkpoints = checkpoints
        return diagnostics

    def report(self, verdict: Verdict) -> Diagnostics:
        errors = None if verdict.standard_errors is None else verdict.standard_errors[self.question.shown]
        return Diagnostics(
            self.question.variables,
            how=self.how,
            problem=verdict.problem,
            draws=self.draws,
            error=verdict.error,
            standard_errors=errors,
            ess=verdict.ess,
            rhat=verdict.rhat,
        )


class Sampler(ABC):
    """A method that estimates probabilities from draws.

    Args:
        n: The number of draws, over all chains. With `tolerance`, it is an upper limit.
        tolerance: Run until the error is at most this. Without `n` and `seconds` it is 0.01, and a run that could not
            get there in about a minute of predicted work gives up early.
        seconds: A time limit. It is the only option under which a seed does not fix the result.
        seed: An integer or a NumPy generator. The result does not depend on the number of threads.
    """

    def posterior(
        self, *, n: int | None = None, tolerance: float | None = None, seconds: float | None = None, seed: Seed = None
    ) -> tuple[Floats, Diagnostics]:
        goal = Goal.of(n, tolerance, seconds)
        run = self._run(goal, generator(seed))
        diagnostics = run.complete(goal)
        return run.estimate(), diagnostics

    @abstractmethod
    def _run(self, goal: Goal, rng: np.random.Generator) -> Run: ...


def _against(verdict: Verdict, tolerance: float | None, draws: int) -> Verdict:
    """The verdict, with an error above the tolerance counted as a problem."""
    if tolerance is None or verdict.error <= tolerance:
        return verdict
    shortfall = max(verdict.shortfall, min(verdict.error / tolerance, 1e100) ** 2)
    problem = (
        f"The error is {verdict.error:.2g} after {draws:,} draws, and reaching {tolerance:g} would take about "
        f"{format_count(draws * shortfall)}. Give a larger `tolerance`, or a larger `n` or `seconds`."
    )
    return verdict._replace(problem=verdict.problem or problem, shortfall=shortfall)
