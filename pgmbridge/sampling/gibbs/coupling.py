"""Which factors of a network are near-deterministic, so that one variable of theirs can hardly change alone."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, offsets, spans
from pgmbridge.core.chains import SMALL_TABLE
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, TEST
from pgmbridge.core.diagrams import Diagrams
from pgmbridge.core.evidence import impossible
from pgmbridge.core.factors import FlatFactors
from pgmbridge.core.jit import kernel
from pgmbridge.inference.approximate.constraints import Constrained
from pgmbridge.sampling.gibbs.chains import STRONG


def near_deterministic(problem: Constrained) -> Bools:
    """For each table, and then each diagram."""
    strong = _strong_tables(problem.tables.flat, problem.tables.weights.logs)
    diagrams = problem.network.diagrams
    if diagrams is None:
        return strong
    # No block could hold the many causes of an observed effect, and they can take over from each other one at a time.
    has_many_causes = diagrams.is_noisy & (diagrams.table_sizes > SMALL_TABLE) & ~problem.free[diagrams.targets]
    return np.append(strong, (_log_ranges(diagrams, problem) > STRONG) & ~has_many_causes)


def _log_ranges(diagrams: Diagrams, problem: Constrained) -> Floats:
    """The log of the ratio between the largest and the smallest value of each diagram."""
    high = np.where(diagrams.kind == TEST, -math.inf, problem.leaf_logs)
    low = np.where(diagrams.kind == TEST, math.inf, problem.leaf_logs)
    unobserved = ~problem.evidence.observed[diagrams.variable]
    low[unobserved & (diagrams.kind == INDICATOR)] = -math.inf
    if len(tabled := np.flatnonzero(unobserved & (diagrams.kind == CATEGORICAL))):
        lengths = diagrams.cards[diagrams.variable[tabled]]
        logs = diagrams.tables.logs[spans(diagrams.at[tabled], lengths)]
        high[tabled] = np.maximum.reduceat(logs, offsets(lengths)[:-1])
        low[tabled] = np.minimum.reduceat(logs, offsets(lengths)[:-1])
    highest = np.maximum.reduceat(high, diagrams.first[:-1])
    if (highest == -math.inf).any():
        raise impossible()
    return highest - np.minimum.reduceat(low, diagrams.first[:-1])


@kernel
def _strong_tables(flat: FlatFactors, logs: Floats) -> Bools:
    """Whether, in each table, the weight of some state relative to the best varies enough with the other variables."""
    strong = np.zeros(len(flat.start) - 1, np.bool_)
    for f in range(len(strong)):
        for k in range(flat.scope_start[f], flat.scope_start[f + 1]):
            if strong[f]:
                break
            card = flat.cards[flat.scope[k]]
            stride = flat.strides[k]
            low = np.full(card, math.inf)
            high = np.full(card, -math.inf)
            for run in range(flat.start[f], flat.start[f + 1], card * stride):
                for at in range(run, run + stride):
                    top = -math.inf
                    for s in range(card):
                        top = max(top, logs[at + s * stride])
                    for s in range(card if top > -math.inf else 0):
                        low[s] = min(low[s], logs[at + s * stride] - top)
                        high[s] = max(high[s], logs[at + s * stride] - top)
            for s in range(card):
                strong[f] |= high[s] > low[s] + STRONG
    return strong
