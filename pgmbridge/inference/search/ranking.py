"""The best few assignments in order, by Lawler's (1972) partition of those that are left."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import Evidence


class Best(NamedTuple):
    """The best values of some variables under evidence, and for each a lower bound on the log weight that is lost by
    changing it while those before it stay."""

    values: Floats
    log_weight: float
    regrets: Floats


def ranked(
    solve: Callable[[Evidence], Best], over: Ints, cards: Ints, evidence: Evidence
) -> Iterator[tuple[Floats, float]]:
    """Every possible assignment of the variables `over` with its log weight, the best first.

    Once the best of a set has been given, the rest of the set falls into one part for each variable: the assignments
    that first differ from the best in that variable. A part waits with a bound, and is solved when that comes up.
    """
    ticket = itertools.count()  # breaks ties, the latest first
    first = solve(evidence)
    waiting: list[tuple[float, int, Evidence, Best, int]] = [(-first.log_weight, 0, evidence, first, -1)]
    while waiting:
        _, _, part, best, position = heapq.heappop(waiting)
        if position >= 0:
            part = _differing(part, over[: position + 1], best.values[: position + 1], cards)
            with suppress(ImpossibleEvidence):
                best = solve(part)
                heapq.heappush(waiting, (-best.log_weight, -next(ticket), part, best, -1))
            continue
        yield best.values, best.log_weight
        for position, (variable, regret) in enumerate(zip(over.tolist(), best.regrets.tolist(), strict=True)):
            choices = np.count_nonzero(part.soft[variable]) if variable in part.soft else cards[variable]
            if choices > 1 and regret < math.inf:
                heapq.heappush(waiting, (regret - best.log_weight, next(ticket), part, best, position))


def _differing(evidence: Evidence, variables: Ints, values: Floats, cards: Ints) -> Evidence:
    """More soft evidence, by which all but the last of these variables have these values and the last does not."""
    soft = dict(evidence.soft)
    for variable, value in zip(variables.tolist(), values.tolist(), strict=True):
        agrees = np.arange(cards[variable]) == value
        soft[variable] = soft.get(variable, 1.0) * (~agrees if variable == variables[-1] else agrees)
    return replace(evidence, soft=soft)
