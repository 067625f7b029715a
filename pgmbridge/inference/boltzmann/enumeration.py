"""An RBM under evidence, and sums over its smaller layer, given which the other layer's units are independent."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.boltzmann import Boltzmann, softplus
from pgmbridge.core.budget import require_time
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.progress import progress

R = TypeVar("R")

_BLOCK = 2**16  # fields that are worked on together
_HOPELESS_DEGREE = 40  # the treewidth is at least the number of edges per vertex
_NEVER = -1e200  # stands for the log of zero in a matrix product, where 0 · inf would be NaN


def layer_states(codes: Ints, bits: int) -> Floats:
    """The states of a layer with these numbers, a row each."""
    return (codes[:, None] >> np.arange(bits) & 1).astype(np.float64)


class ConditionedMachine:
    """The machine that is left once the evidence is in its biases, with its smaller layer first.

    Attributes:
        values: The state of each unit that the evidence settles; NaN for the others.
        free: The others, in the order of the units of `machine`.
    """

    def __init__(self, whole: Boltzmann, evidence: Evidence) -> None:
        count = len(whole.visible_bias)
        log_scale = whole.log_scale
        self.values = evidence.values.copy()
        bias = np.append(whole.visible_bias, whole.hidden_bias)
        for unit, (off, on) in evidence.soft.items():
            log_scale += math.log(off or on) if off or on else -math.inf
            if off and on:
                bias[unit] += math.log(on) - math.log(off)
            else:
                self.values[unit] = on > 0
        known = np.nan_to_num(self.values)
        from_visible = known[:count] @ whole.weights
        from_hidden = whole.weights @ known[count:]
        log_scale += float(bias @ known + from_visible @ known[count:])
        bias += np.append(from_hidden, from_visible)
        first, second = (np.flatnonzero(np.isnan(layer)) for layer in np.split(self.values, [count]))
        weights = whole.weights[np.ix_(first, second)]
        second = second + count
        if len(second) < len(first):
            first, second, weights = second, first, weights.T
        self.free = np.append(first, second)
        self.machine = Boltzmann(weights, bias[first], bias[second], log_scale)
        self._bits = len(first)

    def possible(self) -> ConditionedMachine:
        if self.machine.log_scale == -math.inf:
            raise impossible()
        return self

    @property
    def _fields(self) -> float:
        return 2.0 ** min(self._bits, 1000) * len(self.free)

    @property
    def is_sparse(self) -> bool:
        """Whether enumeration is costly and so many weights are zero that a junction tree is the better bet."""
        edges = np.count_nonzero(self.machine.weights) if self._fields > 1e6 else math.inf
        return bool(edges <= min(self.machine.weights.size / 2, _HOPELESS_DEGREE * len(self.free)))

    def rows(self, width: int = 1) -> int:
        return max(_BLOCK // max(len(self.free), width, 1), 1)

    def log_odds(self, codes: Ints, shown: Floats | None = None) -> tuple[Floats, Floats]:
        """The log weight of each numbered state of the smaller layer, and every free unit's log-odds given it.

        `shown` marks the free units that are seen off, and then those seen on. It and the log weights then have a
        column for each case.
        """
        machine = self.machine
        states = layer_states(codes, self._bits)
        fields = states @ machine.weights + machine.hidden_bias
        summed = softplus(fields)
        logs = states @ machine.visible_bias + summed.sum(axis=1)
        if shown is not None:
            log_shares = _NEVER * states, -summed, _NEVER * (1 - states), fields - summed
            logs = logs[:, None] + np.hstack(log_shares) @ shown
        return logs, np.hstack([(states - 0.5) * np.inf, fields])

    def _each_block(
        self, function: Callable[[Floats, Floats], R], width: int = 1, shown: Floats | None = None
    ) -> Iterator[R]:
        what = f"Summing an RBM over the 2^{self._bits} states of its smaller layer"
        require_time(costs.seconds(logs=self._fields * max(width / max(len(self.free), 1), 1)), what)
        step = self.rows(width) if shown is None else 2 * self.rows(width)  # each block reads all of `shown`
        count = 2**self._bits
        firsts = range(0, count, step)

        def block(first: int) -> R:
            return function(*self.log_odds(np.arange(first, min(first + step, count)), shown))

        with progress("Summing over the smaller layer", len(firsts)) as advance:
            for result in thread_map(block, firsts):
                advance(1)
                yield result

    def log_total(self) -> float:
        return float(self.mean(lambda weights, _: weights.sum())[0])

    def mean(
        self, weighted_total: Callable[[Floats, Floats], Floats], width: int = 1, cells: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The log of the total weight, and the expectation of something.

        `weighted_total` gives its total over a block, from the states' weights and `log_odds`. With `cells`, which
        hold further evidence, the weights and both results gain a last axis for the cases.
        """
        shown = None if cells is None else np.vstack([cells[self.free] == 0, cells[self.free] == 1]) * 1.0

        def block(logs: Floats, odds: Floats) -> tuple[Floats, Floats]:
            top = logs.max(axis=0)
            weights = np.exp(logs - top)
            total = weights.sum(axis=0)
            return top + np.log(total), weighted_total(weights, odds) / total

        total = np.full((), -math.inf)
        mean = np.zeros(())
        for log_sum, part in self._each_block(block, width, shown):
            before = total
            total = np.logaddexp(total, log_sum)
            mean = mean * np.exp(before - total) + part * np.exp(log_sum - total)
        return total + self.machine.log_scale, mean

    def draw_codes(self, count: int, rng: np.random.Generator) -> Ints:
        """Independent numbered states of the smaller layer: first a block for each, then a state within it."""
        totals = np.fromiter(self._each_block(lambda logs, _: np.logaddexp.reduce(logs)), np.float64)
        draws = rng.multinomial(count, _softmax(totals))
        step = self.rows()
        parts = [np.empty(0, int)]
        for block in np.flatnonzero(draws).tolist():
            codes = np.arange(block * step, min((block + 1) * step, 2**self._bits))
            parts.append(rng.choice(codes, draws[block], p=_softmax(self.log_odds(codes)[0])))
        return rng.permutation(np.concatenate(parts))


def _softmax(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()
