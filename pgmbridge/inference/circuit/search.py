"""The maximum of a circuit where max-product is not enough: local search, and branch and bound over boxes."""

from __future__ import annotations

import heapq
import itertools
import math

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.budget import settings
from pgmbridge.core.costs import Allowance
from pgmbridge.core.dag import PRODUCT, post_order
from pgmbridge.core.progress import progress
from pgmbridge.inference.circuit.bounds import BoxBound, Part
from pgmbridge.inference.circuit.climbing import Climber
from pgmbridge.inference.circuit.narrowing import GaussianNarrowing
from pgmbridge.inference.optimum import beats

_TOLERANCE = 1e-12  # a share of the bound that counts as nothing
_CONTINUOUS_GAP = 1e-6  # boxes of real numbers never become points, so a bound this near the best counts as met,
_POLISHING = 0.2  # once the search has tried for so many seconds to close the gap altogether
_MOST_CORNERED = 3  # continuous variables, up to which a box is also bounded at each of its corners


def is_met(bounds: BoxBound, part: Part) -> bool:
    """Whether the leaders of the last vote reach the bound."""
    return bool(bounds.regret[part.variables].sum() <= _TOLERANCE)


def branch_and_bound(bounds: BoxBound, allowance: Allowance) -> tuple[Floats, float]:
    """The best values that are found, by variable, and how far their log weight may be from the best.

    Independent factors of the root are searched apart, in turns.
    """
    circuit = bounds.circuit
    searches = []
    pending = [circuit.root]
    while pending:
        node = pending.pop()
        if circuit.kind[node] == PRODUCT or len(circuit.children(node)) == 1:
            pending += circuit.children(node).tolist()
        elif len((part := bounds.part(post_order(circuit.start, circuit.child, np.array([node])))).variables):
            searches.append(_BoxSearch(bounds, part, allowance))
    effort = costs.seconds(calls=2000)
    with progress("Searching for the most probable assignment", None) as advance:
        while allowance.left > 0 and (unfinished := [search for search in searches if search.can_go_on]):
            for search in unfinished:
                search.run(effort)
            effort *= 2
            advance(1)
    values = np.zeros(len(circuit.cards))
    for search in searches:
        values[search.part.variables] = search.values
    return values, sum(search.gap for search in searches)


class _BoxSearch:
    """Splits the box with the highest bound, until no box can beat the best values. A box is (low, high)."""

    def __init__(self, bounds: BoxBound, part: Part, allowance: Allowance) -> None:
        self.part = part
        self.values = np.zeros(len(part.variables))
        self._bounds = bounds
        self._allowance = allowance
        self._log_weight = -math.inf
        edges = int(np.diff(bounds.circuit.start)[part.nodes].sum())
        self._pass_seconds = costs.seconds(calls=8, entries=4 * edges, logs=len(part.nodes) + 2 * len(part.leaves))
        self._whole = bounds.low[part.variables], bounds.high[part.variables]
        self._climber = Climber(bounds, part)
        self._narrowing = GaussianNarrowing(bounds, part)
        self._content_at = allowance.spent + _POLISHING if self._narrowing.is_continuous.any() else math.inf
        self._ticket = itertools.count(0, -1)  # of two equal bounds the later goes first, which leads to an assignment
        self._boxes: list[tuple[float, int, Floats, Floats, int, float]] = []
        self._climb(self._climber.tree(*self._whole, noise=0.0))
        self._examine(*self._whole)

    @property
    def gap(self) -> float:
        bound = -self._boxes[0][0] if self._boxes else -math.inf
        slack = _CONTINUOUS_GAP if self._allowance.spent > self._content_at else 0.0
        return bound - self._log_weight if bound > beats(self._log_weight) + slack else 0.0

    @property
    def can_go_on(self) -> bool:
        return self.gap > 0 and len(self._boxes) * (400 + 16 * len(self.values)) < settings.memory / 2

    def run(self, seconds: float) -> None:
        """Give a fifth of this time to climbing from random induced trees, and the rest to splitting boxes."""
        allowance = self._allowance
        began = allowance.spent
        while allowance.spent < began + seconds and allowance.left > 0 and self.can_go_on:
            if allowance.spent < began + seconds / 5:
                self._climb(self._climber.tree(*self._boxes[0][2:4], noise=1.0))
                continue
            _, _, low, high, k, value = heapq.heappop(self._boxes)
            if self._narrowing.is_continuous[k]:
                pieces = [(low[k], value), (value, high[k])]
            else:
                pieces = [(low[k], value - 1), (value + 1, high[k]), (value, value)]
            for least, greatest in pieces:
                if least <= greatest:
                    piece = low.copy(), high.copy()
                    piece[0][k], piece[1][k] = least, greatest
                    self._examine(*piece)

    def _climb(self, values: Floats) -> None:
        values, log_weight, steps = self._climber.climb(values, *self._whole)
        self._allowance.spend((2 + 3 * steps) * self._pass_seconds)
        self._offer(values, log_weight)

    def _offer(self, values: Floats, log_weight: float) -> None:
        if log_weight > self._log_weight:
            self.values = values
            self._log_weight = log_weight

    def _examine(self, low: Floats, high: Floats) -> None:
        """Bound a box, and unless that settles it, keep it with the variable and the value to split it at."""
        bounds = self._bounds
        variables = self.part.variables
        self._allowance.spend(2 * self._pass_seconds)
        if (bound := bounds.bound(self.part, low, high)) <= beats(self._log_weight):
            return
        bounds.vote(self.part)
        leaders = bounds.leader[variables]
        regrets = bounds.regret[variables]
        if is_met(bounds, self.part):
            self._offer(leaders, bound)
            return
        continuous = self._narrowing.is_continuous
        disputed = regrets > _TOLERANCE / (2 * len(variables))
        if (disputed & continuous).any():
            self._allowance.spend(6 * self._pass_seconds)
            low, high = self._narrowing.narrowed(low, high, self._log_weight)
            if (low > high).any():
                return
        middle = (low + high) / 2
        splittable = np.where(continuous, (low < middle) & (middle < high), disputed)
        k = int(np.argmax(np.where(splittable, regrets, -1)))
        if continuous[k]:
            point = np.where(continuous, middle, leaders)
            if (log_weight := bounds.bound(self.part, point, point)) > beats(self._log_weight):
                self._offer(point, log_weight)
                self._climb(point)
            bound = min(bound, self._bound_at_corners(low, high, disputed & continuous))
        if splittable[k] and bound > beats(self._log_weight):
            value = middle[k] if continuous[k] else leaders[k]
            heapq.heappush(self._boxes, (-bound, next(self._ticket), low, high, k, value))

    def _bound_at_corners(self, low: Floats, high: Floats, moving: Bools) -> float:
        """With tangents for some Gaussians' logs the bound is convex, so it is highest in a corner of the box."""
        if np.count_nonzero(moving) > _MOST_CORNERED:
            return self._bounds.bound(self.part, low, high)
        variables = self.part.variables[moving]
        top = -math.inf
        for corner in itertools.product(*zip(low[moving], high[moving], strict=True)):
            self._bounds.corner[variables] = corner
            top = max(top, self._bounds.bound(self.part, low, high))
            self._allowance.spend(self._pass_seconds)
        self._bounds.corner[variables] = np.nan
        return top
