"""Factors as propagation reads them."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel
from pgmbridge.core.weights import NORMALIZED, Weights


class Scaled:
    """Flat tables, each divided by its largest entry. Probabilities need not be, since they are at most 1 already.

    Attributes:
        linear: The quotients.
        log_tops: The log of each divisor.
        floors: Each table's least quotient that should not be zero. It is zero if that quotient has underflowed.
    """

    def __init__(self, weights: Weights, start: Ints, divide: bool = True) -> None:
        self._weights, self._lengths = weights, np.diff(start)
        stored, positive = weights.stored, weights.positive
        tops = np.maximum.reduceat(stored, start[:-1]) if divide else np.ones(len(start) - 1)
        lows = np.minimum.reduceat(np.where(positive, stored, np.inf), start[:-1])
        tops[lows == np.inf] = lows[lows == np.inf] = 1.0  # a table of zeros
        with np.errstate(under="ignore"):
            if weights.in_logs:
                self.log_tops, self.floors = tops, np.exp(lows - tops)
                self.linear: Floats = np.exp(self.logs)
            else:
                self.log_tops, self.floors = np.log(tops), lows / tops
                self.linear = stored / np.repeat(tops, self._lengths) if divide else stored

    @cached_property
    def logs(self) -> Floats:
        """The logs of the quotients, none of which is lost."""
        return self._weights.logs - np.repeat(self.log_tops, self._lengths)


class Tables(Scaled):
    """A model's factors, scaled once for all the questions that it will be asked."""

    def __init__(self, factors: Factors, directed: bool = False) -> None:
        super().__init__(factors.weights, factors.start)
        self.factors, self._directed = factors, directed

    def relevant(self, needed: Bools) -> Bools:
        """Which factors bear on the needed variables.

        The others are *barren*: each is the distribution of a variable that nothing else mentions, so it sums to 1.
        """
        return _relevant(self.factors.scope_start, self.factors.scope, self.distributed, needed)

    @cached_property
    def distributed(self) -> Ints:
        """For each factor that sums to 1 over its last variable, that variable; -1 for the others."""
        factors = self.factors
        last = np.where(np.diff(factors.scope_start) > 0, np.append(-1, factors.scope)[factors.scope_start[1:]], -1)
        return last if self._directed else _if_conditional(last, factors.cards, factors.start, factors.weights.linear)


@kernel
def _if_conditional(last: Ints, cards: Ints, start: Ints, linear: Floats) -> Ints:
    for f in range(len(last)):
        row = start[f]
        while last[f] >= 0 and row < start[f + 1]:
            total = 0.0
            for _ in range(cards[last[f]]):
                total += linear[row]
                row += 1
            if not abs(total - 1) < 2 * NORMALIZED:
                last[f] = -1
    return last


@kernel
def _relevant(scope_start: Ints, scope: Ints, distributed: Ints, needed: Bools) -> Bools:
    # The total of the numbers of a variable's factors names its factor once only one is left.
    count, total, stack = (
        np.zeros(len(needed), np.int64),
        np.zeros(len(needed), np.int64),
        np.zeros(len(needed), np.int64),
    )
    kept, depth = np.zeros(len(distributed), np.bool_), 0
    for f in range(len(distributed)):
        kept[f] = True
        for k in range(scope_start[f], scope_start[f + 1]):
            count[scope[k]] += 1
            total[scope[k]] += f
    for v in range(len(needed)):
        if count[v] == 1:
            stack[depth] = v
            depth += 1
    while depth:
        depth -= 1
        v = stack[depth]
        f = total[v]
        if needed[v] or count[v] != 1 or distributed[f] != v:
            continue
        kept[f] = False
        for k in range(scope_start[f], scope_start[f + 1]):
            count[scope[k]] -= 1
            total[scope[k]] -= f
            if count[scope[k]] == 1:
                stack[depth] = scope[k]
                depth += 1
    return kept
