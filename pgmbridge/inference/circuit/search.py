"""The exact maximum of a circuit: max-product where that is enough, and otherwise branch and bound."""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.dag import PRODUCT, SUM, post_order
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.leaves import Gaussians
from pgmbridge.core.progress import progress
from pgmbridge.inference.circuit.bounds import Bounds, Part
from pgmbridge.inference.deadline import Deadline

TOLERANCE = 1e-12
"""No assignment has more than 1 + this times the weight of the one that is found."""

MOST_CONTINUOUS = 4
"""The search for the mode of a mixture of Gaussians takes time exponential in this many variables."""

ADVICE = "Observe more variables, name fewer in `over`, or use the approximate method='max-product'."

Interval = tuple[int, float, float]
"""A variable and its least and greatest value."""


class _Box(NamedTuple):
    """The box of the first `depth` steps of the present path, narrowed to `interval`, and the ways to split it."""

    bound: float
    depth: int
    interval: Interval
    pieces: list[Interval]


def is_met(bounds: Bounds, part: Part) -> bool:
    """Whether the leaders of the last vote reach the bound."""
    return bool(bounds.regret[part.variables].sum() <= TOLERANCE)


def branch_and_bound(bounds: Bounds, deadline: Deadline) -> Floats:
    """The best value of each maximised variable, by position. Independent factors of the root are searched apart."""
    c = bounds.circuit
    values = np.zeros(len(bounds.low))
    gaussians = c.leaves[c.kind[c.leaves] == Gaussians.kind]
    finest = np.full(len(values), math.inf)
    np.minimum.at(finest, c.variable[gaussians], c.params[c.at[gaussians] + 1])
    pending = [c.root]
    while pending:
        node = pending.pop()
        if c.kind[node] == PRODUCT or len(c.children(node)) == 1:
            pending += c.children(node).tolist()
            continue
        part = bounds.part(post_order(c.start, c.child, np.array([node])))
        if len(part.variables):
            values[part.variables] = _Search(bounds, part, finest).run(deadline)
    return values


class _Search:
    """Depth first, into the piece with the higher bound. `finest` is each variable's least Gaussian deviation."""

    def __init__(self, bounds: Bounds, part: Part, finest: Floats) -> None:
        self._bounds = bounds
        self._part = part
        self._finest = finest[part.variables]
        self._continuous = self._finest < math.inf
        self._values = np.zeros(len(part.variables))
        self._to_beat = -math.inf

    def run(self, deadline: Deadline) -> Floats:
        b = self._bounds
        first = int(self._part.variables[0])
        self._offer_best_tree()
        stack = self._open(0, (first, b.low[first], b.high[first]))
        path = list[Interval]()
        with progress("Searching for the most probable assignment", None) as advance:
            while stack:
                box = stack.pop()
                if box.bound <= self._to_beat:
                    continue
                deadline.check()
                while len(path) > box.depth:
                    self._set(path.pop())
                path.append(self._set(box.interval))
                stack += sorted(found for piece in box.pieces for found in self._open(len(path), piece))
                advance(1)
        return self._values

    def _offer_best_tree(self) -> None:
        """Max-product's assignment is often the best or close to it, and prunes from the start."""
        b = self._bounds
        variables = self._part.variables
        takes_max = b.takes_max
        b.takes_max = b.circuit.kind == SUM
        b.bound(self._part)
        b.vote(self._part)
        b.takes_max = takes_max
        self._offer_point(b.leader[variables])

    def _offer_point(self, values: Floats) -> None:
        b = self._bounds
        variables = self._part.variables
        low = b.low[variables]
        high = b.high[variables]
        b.low[variables] = b.high[variables] = values
        self._offer(b.bound(self._part), values)
        b.low[variables] = low
        b.high[variables] = high

    def _set(self, interval: Interval) -> Interval:
        """Give a variable this interval, and return the one that it had."""
        b = self._bounds
        v = interval[0]
        before = v, b.low[v], b.high[v]
        _, b.low[v], b.high[v] = interval
        return before

    def _open(self, depth: int, interval: Interval) -> list[_Box]:
        """The narrowed box, unless it is settled at once."""
        before = self._set(interval)
        bound, pieces = self._examine()
        self._set(before)
        return [_Box(bound, depth, interval, pieces)] if pieces else []

    def _examine(self) -> tuple[float, list[Interval]]:
        b = self._bounds
        variables = self._part.variables
        bound = b.bound(self._part)
        if bound <= self._to_beat:
            return bound, []
        b.vote(self._part)
        if is_met(b, self._part):
            self._offer(bound, b.leader[variables])
            return bound, []
        regret = b.regret[variables]
        disputed = regret > TOLERANCE / (2 * len(variables))
        if not (disputed & ~self._continuous).any():
            return self._examine_modes(bound, disputed)
        v = int(variables[np.argmax(np.where(self._continuous, 0, regret))])
        value = b.leader[v]
        pieces = (v, b.low[v], value - 1), (v, value + 1, b.high[v]), (v, value, value)
        return bound, [piece for piece in pieces if piece[1] <= piece[2]]

    def _examine_modes(self, bound: float, disputed: np.ndarray) -> tuple[float, list[Interval]]:
        """With tangents for its Gaussians' logs the bound is convex, so it is highest in a corner of the box."""
        b = self._bounds
        variables = self._part.variables
        moving = variables[disputed]
        if len(moving) > MOST_CONTINUOUS:
            raise TooLarge(
                f"The most probable assignment is the mode of a mixture of Gaussians in {len(moving)} variables, and "
                f"the exact search handles at most {MOST_CONTINUOUS}. {ADVICE}"
            )
        low = b.low[variables]
        high = b.high[variables]
        values = b.leader[variables]
        values[disputed] = (low[disputed] + high[disputed]) / 2
        self._offer_point(values)
        top = -math.inf
        for corner in product(*zip(low[disputed], high[disputed], strict=True)):
            b.corner[moving] = corner
            if (top := max(top, b.bound(self._part))) > bound:
                break
        b.corner[moving] = np.nan
        widths = np.where(disputed & (low < values) & (values < high), (high - low) / self._finest, 0)
        k = int(widths.argmax())
        v = int(variables[k])
        return min(bound, top), [(v, low[k], values[k]), (v, values[k], high[k])] if widths[k] else []

    def _offer(self, log_weight: float, values: Floats) -> None:
        if log_weight > -math.inf and (level := log_weight + TOLERANCE + 8 * math.ulp(log_weight)) > self._to_beat:
            self._values = values
            self._to_beat = level
