"""Importance sampling: probabilities and a total from weighted draws, with their errors."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import impossible
from pgmbridge.core.jit import lean_kernel
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.approximate.question import Question
from pgmbridge.sampling.convergence import error_bound, weights_error
from pgmbridge.sampling.runs import Run


class Proposal(NamedTuple):
    """A source of weighted draws.

    Attributes:
        draw: Gives so many cases as cells, in which a continuous variable holds its leaf, and their log weights.
        cost: The predicted seconds per case.
        how: One sentence on how they are drawn.
        advice: What it means if their weights are too uneven.
    """

    draw: Callable[[int], tuple[NDArray[Any], Floats]]
    cost: float
    how: str
    advice: str = ""


class ImportanceRun(Run):
    """Sums of the weights and of their squares, overall and in each column, relative to the largest weight so far.

    With `total_only`, the error is that of the log of the mean weight, and no columns are kept.
    """

    step = 1
    least = 2000
    least_ess = 100
    shown = 1000  # the draws whose weights the diagnostics keep

    def __init__(self, question: Question, proposal: Proposal, total_only: bool = False) -> None:
        require_memory(48 * question.width, "Counting the draws", "Name fewer targets.")
        self.question = question
        self.how = proposal.how
        self.cost = proposal.cost + costs.seconds(entries=2 * len(question.sizes))
        self.checkpoints = []
        self._proposal = proposal
        self._total_only = total_only
        self._first_logs = np.zeros(0)
        self._top = -math.inf
        self._totals = np.zeros(2)
        self._sums = np.zeros((question.width, 2))

    def advance(self, draws: int) -> None:
        cells, logs = self._proposal.draw(draws)
        self._first_logs = np.append(self._first_logs, logs[: self.shown - len(self._first_logs)])
        self.draws += draws
        if (top := max(self._top, float(logs.max()))) == -math.inf:
            return
        if top > self._top:
            shrink = np.exp((self._top - top) * np.array([1, 2]))
            self._top = top
            self._totals *= shrink
            self._sums *= shrink
        weights = np.exp(logs - top)
        self._totals += weights.sum(), np.square(weights).sum()
        if not self._total_only:
            rows = slice(-1 if self.question.targets else 0, None)
            _accumulate(self.question.codes(cells)[rows], weights, self.question.first[rows], self._sums)

    @property
    def log_mean(self) -> float:
        return self._top + math.log(self._totals[0] / self.draws) if self._totals[0] else -math.inf

    def estimate(self) -> Floats:
        if not self._totals[0]:
            return np.full(len(self._sums), math.nan)
        return np.minimum(self._sums[:, 0] / self._totals[0], 1)

    def judge(self) -> Diagnostics:
        total, squares = self._totals.tolist()
        ess = total**2 / squares if total else 0.0
        error = weights_error(ess, self.draws)
        missed = self._missed(error) if total else 0.0
        diagnostics = self._diagnostics(error=error + math.log1p(missed), ess=ess, log_weights=self._first_logs)
        if total and not self._total_only:
            p = self.estimate()
            errors = np.sqrt(np.maximum(self._sums[:, 1] * (1 - 2 * p) + squares * p**2, 0)) / total
            error = error_bound(errors[self.question.asked], ess)
            diagnostics.error = error + missed / (1 + missed)
            diagnostics.standard_errors = errors[self.question.shown]
        problem, self.shortfall = self._trouble(ess, missed, error)
        diagnostics.problem = problem and f"{problem} {self._proposal.advice}"
        return diagnostics

    def _trouble(self, ess: float, missed: float, error: float) -> tuple[str, float]:
        """Why the weights cannot be trusted, if so, and by what factor the draws must grow to mend that."""
        if not ess:
            check_possible(self.question)
            return f"None of {self.draws:,} draws has any weight.", math.inf
        if ess < min(self.least_ess, self.draws / 2):
            return f"A few weights dominate, so {self.draws:,} draws are worth only {ess:,.0f}.", self.least_ess / ess
        if missed > max(error, 0.01):
            return f"Cases too rare to have been drawn hold about {missed / (1 + missed):.0%} of the posterior.", 16.0
        return "", 1.0

    def _missed(self, error: float) -> float:
        """The weight that the draws are known to have missed, relative to what they found. `error` is that of
        `log_mean`."""
        return 0.0

    def _short_of(self, log_total: float, error: float) -> float:
        """`_missed`, for a mean weight that is known to be at least this."""
        gap = log_total - self.log_mean
        return math.expm1(min(gap, 700)) if gap > error else 0.0


def check_possible(question: Question) -> None:
    """Raise if exact inference shows that the evidence is impossible."""
    with suppress(TooLarge):
        if question.engine.log_weight(question.evidence) == -math.inf:
            raise impossible()


@lean_kernel
def _accumulate(codes: Ints, weights: Floats, first: Ints, sums: Floats) -> None:
    for low in range(0, len(weights), 256):
        for group in range(0, len(codes), 8):  # several variables at once, so that no sum waits on the one before
            for case in range(low, min(low + 256, len(weights))):
                weight = weights[case]
                for v in range(group, min(group + 8, len(codes))):
                    column = np.uint64(first[v] + codes[v, case])
                    sums[column, 0] += weight
                    sums[column, 1] += weight * weight
