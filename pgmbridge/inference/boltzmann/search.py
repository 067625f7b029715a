"""The most probable states of some units of an RBM, where those that are summed out lie in one layer.

Given the rest, the summed units are independent, so the log of their sum is the maximum of a mean-field objective.
The second layer's share of that has a closed form, which leaves a function of one number in [0, 1] for each unit of
the first layer: its state if it is maximised, and its probability if it is summed out.
"""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.costs import Allowance
from pgmbridge.core.progress import progress
from pgmbridge.inference.boltzmann.enumeration import layer_states
from pgmbridge.inference.optimum import beats

_BLOCK = 2**15  # fields that are worked on together
_CHAINS = 32
_SWEEPS = 60
_MOST_LISTED = 10**8
_SLACK = 1e-9


class Landscape:
    """That function, for a machine whose first layer is the smaller. `chosen` marks the units that are maximised."""

    def __init__(self, machine: Boltzmann, chosen: Bools) -> None:
        self._weights = machine.weights
        self._bias = machine.visible_bias
        self._other_bias = machine.hidden_bias
        self._binary, self._other_binary = np.split(chosen, [len(self._bias)])
        self._reach = np.abs(machine.weights)

    @property
    def is_exact(self) -> bool:
        """Whether the function's maximum is the log weight of the best assignment, and not only a lower bound."""
        return bool(self._binary.all() or self._other_binary.all())

    def states(self, point: Floats) -> Floats:
        """The states of the chosen units at a point."""
        return np.append(point[self._binary], self._fields(point)[self._other_binary] > 0)

    def local_search(self) -> Floats:
        """A good point: the layers answer each other in turn, under noise that dies away. The seed is fixed."""
        rng = np.random.default_rng(0)
        points = rng.random((_CHAINS, len(self._bias)))
        for heat in np.linspace(1, -0.3, _SWEEPS).clip(min=0).tolist():
            others = _respond(self._fields(points), self._other_binary, heat, rng)
            points = _respond(others @ self._weights.T + self._bias, self._binary, heat, rng)
        return points[self._height(points).argmax()]

    def search(self, allowance: Allowance) -> tuple[Floats, float]:
        """The best point that branch and bound finds, and how far above it the maximum may be.

        The search is depth first, on many boxes at a time. Each waits with the bound of the box that it was cut from.
        """
        step = max(_BLOCK // max(len(self._other_bias), 1), 1)
        best = self.local_search()
        top = float(self._height(best))
        stack: list[tuple[Floats, ...]] = [(*self._first_box(top, step), np.full(1, math.inf))] if len(best) else []
        with progress("Searching for the most probable assignment", None) as advance:
            while stack and (allowance.left > 0 or stack[0][2][0] == math.inf):
                low, high, _ = stack.pop()
                while stack and len(low) + len(stack[-1][0]) <= step:
                    low, high = map(np.vstack, zip(stack.pop()[:2], (low, high), strict=True))
                fields = len(low) * len(self._other_bias)
                allowance.spend(costs.seconds(calls=300, logs=5 * fields, products=8 * fields * len(best)))
                low, high = self._narrow(low, high)
                bounds, points, doubt = self._bound(low, high)
                alive = np.flatnonzero(bounds > beats(top))
                alive = alive[np.argsort(bounds[alive])]
                settled = doubt.max(axis=1) == 0
                tried = np.append(alive[-4:], alive[settled[alive]])
                if (heights := self._height(points[tried])).max(initial=-math.inf) > top:
                    top = float(heights.max())
                    best = points[tried[heights.argmax()]]
                alive = alive[~settled[alive]]
                halves = *self._split(low[alive], high[alive], doubt[alive].argmax(axis=1)), bounds[alive].repeat(2)
                stack += [tuple(array[at : at + step] for array in halves) for at in range(0, 2 * len(alive), step)]
                advance(len(bounds))
        bound = max((float(bounds.max()) for _, _, bounds in stack), default=top)
        return best, bound - top if bound > beats(top) else 0.0

    def _fields(self, points: Floats) -> Floats:
        return points @ self._weights + self._other_bias

    def _gains(self, fields: Floats) -> Floats:
        """What each unit of the second layer adds. It is convex in the unit's field."""
        if self._other_binary.all():
            return np.maximum(fields, 0)
        return np.where(self._other_binary, np.maximum(fields, 0), softplus(fields))

    def _own(self, points: Floats) -> Floats:
        sides = np.stack([points, 1 - points])
        return points @ self._bias - (sides * np.log(np.where(sides > 0, sides, 1))).sum(axis=(0, -1))

    def _height(self, points: Floats) -> Floats:
        return self._own(points) + self._gains(self._fields(points)).sum(axis=-1)

    def _first_box(self, top: float, step: int) -> tuple[Floats, Floats]:
        """Given the best assignment, no state of the first layer has a probability above exp(its height − top).
        Where the states can be listed, that confines the probability of each summed unit."""
        bits = len(self._bias)
        sides = np.zeros((2, 1, len(self._bias)))
        if self._binary.all() or 2**bits * (len(self._other_bias) + 10 * bits) > _MOST_LISTED:
            return sides[0], sides[1] + 1
        for first in range(0, 2**bits, step):
            states = layer_states(np.arange(first, min(first + step, 2**bits)), bits)
            sides[:, 0] += np.exp(np.minimum(self._height(states) - top + _SLACK, 0)) @ np.stack([1 - states, states])
        off, on = np.where(self._binary, 1, np.minimum(sides + _SLACK, 1))
        return 1 - off, on

    def _narrow(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The parts of the boxes in which each layer can be the best answer to the other, as it is at the maximum."""
        centre = self._fields((low + high) / 2)
        spread = (high - low) / 2 @ self._reach + _SLACK
        least, most = (_answer(fields, self._other_binary) for fields in (centre - spread, centre + spread))
        centre = (least + most) / 2 @ self._weights.T + self._bias
        spread = (most - least) / 2 @ self._reach.T + _SLACK
        low = np.maximum(low, _answer(centre - spread, self._binary))
        high = np.minimum(high, _answer(centre + spread, self._binary))
        kept = (low <= high).all(axis=1)
        return low[kept], high[kept]

    def _bound(self, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """With a chord for each gain, the maximum over a box has a closed form. Returns it, where it lies, and how
        much each side of the box adds to the chords' error."""
        middle = (low + high) / 2
        radius = (high - low) / 2
        centre = self._fields(middle)
        spread = radius @ self._reach
        least = self._gains(centre - spread)
        most = self._gains(centre + spread)
        slopes = (most - least) / np.maximum(2 * spread, 1e-300)
        pull = slopes @ self._weights.T
        points = _answer(pull + self._bias, self._binary).clip(low, high)
        bounds = self._own(points) + ((points - middle) * pull).sum(axis=1) + (least + most).sum(axis=1) / 2
        doubt = radius * ((slopes * (1 - slopes)).clip(min=0) @ self._reach.T)
        return bounds, points, np.where((low < middle) & (middle < high), doubt, 0)

    def _split(self, low: Floats, high: Floats, sides: np.ndarray) -> tuple[Floats, Floats]:
        rows = 2 * np.arange(len(low))
        middle = ((low + high) / 2)[np.arange(len(low)), sides]
        low = low.repeat(2, axis=0)
        high = high.repeat(2, axis=0)
        binary = self._binary[sides]
        high[rows, sides] = np.where(binary, 0, middle)
        low[rows + 1, sides] = np.where(binary, 1, middle)
        return low, high


def _respond(fields: Floats, binary: Bools, heat: float, rng: np.random.Generator) -> Floats:
    """Draws in which the maximised units are at this temperature, or at zero the `_answer`."""
    if not heat:
        return _answer(fields, binary)
    return (rng.random(fields.shape) < logistic(fields / np.where(binary, heat, 1))).astype(np.float64)


def _answer(fields: Floats, binary: Bools) -> Floats:
    """A maximised unit's better state, and a summed one's mean."""
    return (fields > 0).astype(np.float64) if binary.all() else np.where(binary, fields > 0, logistic(fields))
