"""The families that are fitted by their mean and variance, in batches and one case at a time."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.jit import inline_kernel
from pgmbridge.core.jit.instructions import tally
from pgmbridge.core.leaves.family import LEAST_FLOW, Family

BMM, EM, SGD, EG = range(4)
"""The ways to learn from one case at a time: moment matching, running totals, and two kinds of gradient step."""

LEAST_SHAPE = 1.5
"""Of a belief's a, which must stay above 1 for the mean to have a variance."""


class MomentFamily(Family):
    """A family whose leaves are given by a mean and a standard deviation.

    In a stream each leaf has a *belief*: the Normal-Gamma parameters (mean, κ, a, b), and then its least variance.

    Attributes:
        is_positive: Whether the mean is positive, and decides the standard deviation.
        log_predictive: `(belief, x, method)` gives the log of the density or probability of the next case.
        update_belief: `(belief, x, flow, method, step)` takes in a case that reaches the leaf with this flow.
    """

    is_positive: ClassVar[bool] = False
    log_predictive: ClassVar[Callable[[Floats, float, int], float]]
    update_belief: ClassVar[Callable[[Floats, float, float, int, float], None]]

    @staticmethod
    @abstractmethod
    def matching(means: Floats, stds: Floats) -> Floats:
        """The numbers of the leaves that come nearest to these moments, a row each."""


@inline_kernel
def add_moments(numbers: Floats, xs: Floats, flows: Floats, totals: Floats) -> None:
    """Add up flow, flow · d and flow · d², where d is the distance from the leaf's mean, so that little cancels."""
    mean = numbers[0]
    total = first = second = 0.0
    for i in range(len(xs)):
        counts = (xs[i] == xs[i]) & (flows[i] != 0)
        flow = flows[i] if counts else 0.0
        distance = xs[i] - mean if counts else 0.0
        total = tally(total, flow)
        first = tally(first, flow * distance)
        second = tally(second, flow * distance * distance)
    totals[0] += total
    totals[1] += first
    totals[2] += second


def fitted_moments(means: Floats, stds: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation of the cases that reach each leaf, or its present ones if none does."""
    flow = totals[:, 0]
    reached = flow > LEAST_FLOW
    shift, square = np.divide(totals[:, 1:3].T, flow, out=np.zeros((2, len(flow))), where=reached)
    return means + shift, np.where(reached, np.sqrt(np.maximum(square - shift**2, 0)), stds)
