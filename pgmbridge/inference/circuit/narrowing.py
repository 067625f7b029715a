"""Shrinking a box around the maximum of a circuit, in all its Gaussian variables at once.

The circuit is linear in the leaves of any one variable, and the box's bound caps the share that each leaf can carry.
That gives two tests on a slice of the box. Its own bound must reach the best weight that is known. And at the maximum
the leaves' pulls towards their means must balance, with shares that fall short of their caps by no more, in all, than
the best weight falls short of the bound.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.leaves import Gaussians
from pgmbridge.core.passes import NO_MAX
from pgmbridge.inference.circuit.bounds import BoxBound, Part

_BISECTIONS = 7


class _Gaussians(NamedTuple):
    """Leaves by variable: those of a part's variable k are `start[k]:start[k + 1]`."""

    start: Ints
    leaf: Ints
    mean: Floats
    precision: Floats


class GaussianNarrowing:
    """`is_continuous` marks the variables of the part that have Gaussian leaves."""

    def __init__(self, bounds: BoxBound, part: Part) -> None:
        circuit = bounds.circuit
        self._bounds = bounds
        self._part = part
        leaves = part.leaves[circuit.kind[part.leaves] == Gaussians.kind]
        leaves = leaves[np.argsort(circuit.variable[leaves], kind="stable")]
        start = np.append(np.searchsorted(circuit.variable[leaves], part.variables), len(leaves))
        at = circuit.at[leaves]
        self._gaussians = _Gaussians(start, leaves, circuit.params[at], circuit.params[at + 1] ** -2.0)
        self.is_continuous = np.diff(start) > 0

    def narrowed(self, low: Floats, high: Floats, log_weight: float) -> tuple[Floats, Floats]:
        """The part of a box that can hold the maximum, given the log weight of some assignment."""
        bounds = self._bounds
        slack = -math.expm1(log_weight - bounds.bound(self._part, low, high, NO_MAX)) + 1e-13
        bounds.vote(self._part)
        low, high = low.copy(), high.copy()
        _narrow(self._gaussians, bounds.flows, slack, low, high)
        return low, high


@lean_kernel
def _narrow(gaussians: _Gaussians, flows: Floats, slack: float, low: Floats, high: Floats) -> None:
    """Find by bisection how much can be shaved off each end of each interval."""
    for k in range(len(low)):
        least, greatest = low[k], high[k]
        if gaussians.start[k] == gaussians.start[k + 1] or least == greatest:
            continue
        for sign in (1.0, -1.0):
            kept, shaved = (least, greatest) if sign > 0 else (greatest, least)
            for _ in range(_BISECTIONS):
                cut = (kept + shaved) / 2
                if _rules_out(gaussians, flows, k, least, greatest, cut, sign, slack):
                    shaved = cut
                else:
                    kept = cut
            (high if sign > 0 else low)[k] = shaved


@inline_kernel
def _rules_out(
    gaussians: _Gaussians, flows: Floats, k: int, least: float, greatest: float, cut: float, sign: float, slack: float
) -> bool:
    """Whether the maximum cannot lie beyond a cut: above it if `sign` is 1, and below it if -1."""
    lost = outward = inward = 0.0
    for i in range(gaussians.start[k], gaussians.start[k + 1]):
        flow = flows[gaussians.leaf[i]]
        distance = sign * (cut - gaussians.mean[i])
        pull = distance * gaussians.precision[i]
        if distance <= 0:
            outward -= flow * pull
        elif flow > 0:
            outside = min(max(gaussians.mean[i], least), greatest) - gaussians.mean[i]
            lost -= flow * math.expm1(0.5 * (outside**2 - distance**2) * gaussians.precision[i])
            inward += flow * pull
    if lost > slack:
        return True
    # Leaves that give up `slack` of the flow take the most pull away if they are the strongest. Capping every pull at
    # any level bounds what is left from below.
    level = inward
    for _ in range(5):
        left = -slack * level
        for i in range(gaussians.start[k], gaussians.start[k + 1]):
            pull = sign * (cut - gaussians.mean[i]) * gaussians.precision[i]
            left += flows[gaussians.leaf[i]] * min(max(pull, 0.0), level)
        if left > outward:
            return True
        level *= 4
    return False
