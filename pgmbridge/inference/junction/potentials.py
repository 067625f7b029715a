"""Factors as propagation reads them, and the barren ones that it can leave out."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel
from pgmbridge.core.weights import EXTREME_LOG, NORMALIZED


class Potentials:
    """A model's factors, each divided by its largest entry, once for all the questions that it will be asked.

    Attributes:
        linear: The quotients, flat beside the weights.
        log_tops: The log of each divisor.
        least: Each table's least quotient that should not be zero. It is zero if that quotient has underflowed.
    """

    def __init__(self, factors: Factors, directed: bool = False) -> None:
        self.factors = factors
        self._directed = directed
        weights = factors.weights
        tops = np.maximum.reduceat(weights.stored, factors.start[:-1])
        lows = np.minimum.reduceat(np.where(weights.positive, weights.stored, np.inf), factors.start[:-1])
        tops[lows == np.inf] = lows[lows == np.inf] = 1.0  # a table of zeros
        self.log_tops = tops if weights.in_logs else np.log(tops)
        with np.errstate(under="ignore"):
            self.least = np.exp(lows - tops) if weights.in_logs else lows / tops
            self.linear = np.exp(self.logs) if weights.in_logs else weights.stored / tops.repeat(np.diff(factors.start))

    @cached_property
    def logs(self) -> Floats:
        """The logs of the quotients, none of which is lost."""
        return self.factors.weights.logs - self.log_tops.repeat(np.diff(self.factors.start))

    @cached_property
    def has_zeros(self) -> Bools:
        """Which factors can rule a case out."""
        return ~np.logical_and.reduceat(self.factors.weights.positive, self.factors.start[:-1])

    @cached_property
    def are_extreme(self) -> bool:
        """Whether some logs are so large that adding them would round small ones away."""
        return self.factors.weights.in_logs and bool(((self.logs < -EXTREME_LOG) & (self.logs > -np.inf)).any())

    def relevant(self, needed: Bools) -> Bools:
        """Which factors bear on the needed variables.

        The others belong to *barren nodes*: each is the distribution of a variable that nothing else mentions, once
        the barren nodes below it are gone, so it sums to 1.
        """
        return _relevant(self.factors.scope_start, self.factors.scope, self.child, needed)

    @cached_property
    def child(self) -> Ints:
        """For each factor that is a conditional distribution of its last variable, that variable; -1 for the others."""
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
def _relevant(scope_start: Ints, scope: Ints, child: Ints, needed: Bools) -> Bools:
    count = np.zeros(len(needed), np.int64)  # how many factors mention each variable
    total = np.zeros(len(needed), np.int64)  # the sum of their numbers, which names the last one left
    for f in range(len(child)):
        for k in range(scope_start[f], scope_start[f + 1]):
            count[scope[k]] += 1
            total[scope[k]] += f
    stack = np.zeros(len(needed), np.int64)
    depth = 0
    for v in range(len(needed)):
        if count[v] == 1:
            stack[depth] = v
            depth += 1
    barren = np.zeros(len(child), np.bool_)
    while depth:
        depth -= 1
        v = stack[depth]
        f = total[v]
        if needed[v] or count[v] != 1 or child[f] != v:
            continue
        barren[f] = True
        for k in range(scope_start[f], scope_start[f + 1]):
            count[scope[k]] -= 1
            total[scope[k]] -= f
            if count[scope[k]] == 1:
                stack[depth] = scope[k]
                depth += 1
    return ~barren
