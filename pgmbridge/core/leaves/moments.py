"""The statistics of the families that are fitted by their mean and variance."""

from __future__ import annotations

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.jit import inline_kernel
from pgmbridge.core.jit.instructions import tally
from pgmbridge.core.leaves.family import LEAST_FLOW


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
