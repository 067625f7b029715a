"""When an iteration towards a fixed point stops."""

from __future__ import annotations

import math

from pgmbridge.inference.approximate.diagnostics import clock
from pgmbridge.inference.approximate.options import positive, whole


class Iterations:
    """Go on until no belief changes by more than `tolerance`, for at most `most` iterations or `seconds`."""

    def __init__(self, most: int, tolerance: float, seconds: float | None = None) -> None:
        self.most = whole("iterations", most)
        self.tolerance = positive("tolerance", tolerance)
        self.seconds = math.inf if seconds is None else positive("seconds", seconds)
        self._began = clock()

    @property
    def elapsed(self) -> float:
        return clock() - self._began

    def go_on(self, change: float, done: int) -> bool:
        return change > self.tolerance and done < self.most and (not done or self.elapsed < self.seconds)

    def problem(self, change: float, done: int, advice: str) -> str:
        """Why beliefs that last changed by this much have not converged; empty if they have."""
        if change <= self.tolerance:
            return ""
        advice = advice if done >= self.most else "Raise `seconds`."
        return f"The beliefs still change by {change:.2g} after {done:,} iterations. {advice}"
