"""When a sampler stops: after a number of draws, at a time limit, at an error, or because there is no hope."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_count, settings
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.inference.approximate.diagnostics import Checkpoint, Diagnostics, clock
from pgmbridge.inference.approximate.options import positive, whole
from pgmbridge.inference.approximate.question import Question

TOLERANCE = 0.01
"""The error that a run aims for if it is given no other goal."""

PATIENCE = 60.0
"""The predicted seconds of work that such a run may take. Work is counted in steps, so a seed fixes the result."""

_MANY_DRAWS = 4000
_PIECE_SECONDS = 0.06
_PIECE_CELLS = 2**22


@dataclass
class Goal:
    """A run stops at `draws`, after `seconds`, or once it has converged to within `tolerance` if that is not None."""

    draws: float = math.inf
    tolerance: float | None = None
    seconds: float = math.inf
    patience: float = math.inf
    began: float = field(default_factory=clock)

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
        return clock() - self.began

    def kernels(self) -> AbstractContextManager[None]:
        """Where to draw. A long run needs compiled kernels in the end, so it does not begin in the interpreter."""
        is_short = self.draws < _MANY_DRAWS or (self.tolerance or 0) > TOLERANCE
        return settings.using(interpret=settings.interpret and is_short)


class Run(ABC):
    """Draws, and a summary of them whose size does not grow with their number.

    Attributes:
        step: Draws come in multiples of this.
        least: A run that seeks a tolerance is not judged on fewer draws.
        cost: The predicted seconds per draw.
        shortfall: By what factor the draws must grow to remove the problem that `judge` last found.
    """

    question: Question
    how: str
    step: int
    least: int
    cost: float
    checkpoints: list[Checkpoint]
    draws = 0
    shortfall = 1.0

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
    def judge(self) -> Diagnostics:
        """The run's account of itself so far."""

    def complete(self, goal: Goal) -> Diagnostics:
        """Draw until the goal is met or is seen to be out of reach."""
        most = max(min(goal.draws, goal.patience / self.cost), self.draws, 1)
        next_check = math.inf if goal.tolerance is None else self.least
        with progress("Sampling", goal.draws if goal.draws < math.inf else None) as advance:
            while True:
                target = self.step * math.ceil(min(max(2 * self.draws, 1), next_check, most) / self.step)
                before = self.draws
                while self.draws < target and (goal.elapsed < goal.seconds or not self.draws):
                    with goal.kernels():
                        self.advance(count := min(target - self.draws, self.piece))
                    advance(count)
                if self.draws > before:
                    self.checkpoints.append(Checkpoint(self.draws, goal.elapsed, self.estimate()[self.question.shown]))
                over = self.draws >= most or goal.elapsed >= goal.seconds
                if not over and self.draws < next_check:
                    continue
                diagnostics = self._against(goal.tolerance)
                needed = self.draws * self.shortfall
                # An early estimate of the draws needed is rough, so a run gives up only after a fair try.
                tried = self.draws >= min(most / 20, 64 * self.least)
                hopeless = goal.patience < math.inf and needed > 3 * most and tried
                if over or hopeless or diagnostics.converged:
                    return diagnostics
                next_check = min(max(1.05 * needed, 1.15 * self.draws), 4 * self.draws)

    def _against(self, tolerance: float | None) -> Diagnostics:
        """The diagnostics, with an error above the tolerance counted as a problem."""
        diagnostics = self.judge()
        assert diagnostics.error is not None
        if tolerance is not None and diagnostics.error > tolerance:
            self.shortfall = max(self.shortfall, min(diagnostics.error / tolerance, 1e100) ** 2)
            diagnostics.problem = diagnostics.problem or (
                f"The error is {diagnostics.error:.2g} after {self.draws:,} draws, and reaching {tolerance:g} would "
                f"take about {format_count(self.draws * self.shortfall)}. Give a larger `tolerance`, or a larger `n` "
                "or `seconds`."
            )
        return diagnostics

    def _diagnostics(self, **figures: Any) -> Diagnostics:
        return Diagnostics(
            self.question.variables, how=self.how, draws=self.draws, checkpoints=self.checkpoints, **figures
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
