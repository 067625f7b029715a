"""The best of all graphs over a few variables, by dynamic programming over subsets (Silander and Myllymäki 2006).

A subset of the variables is a bit mask, in which bit v stands for variable v.
"""

from __future__ import annotations

import math

import numpy as np
from scipy.special import gammaln, xlogy

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import kernel
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.networks.greedy import Parents, Rules

_MOST_COUNTS = 200_000  # in the tables of all subsets together: eleven binary variables, or eight with three states


def is_small(cards: Ints) -> bool:
    """Whether the best graph over these variables is found in a few milliseconds."""
    return math.prod((cards + 1).tolist()) <= _MOST_COUNTS


def best_graph(cases: Cases, cards: Ints, score: str, prior: float, rules: Rules) -> tuple[float, Parents]:
    """The highest score of any graph that keeps to the rules, and such a graph."""
    bits = 1 << np.arange(len(cards))
    required = np.array([bits[list(parents)].sum() for parents in rules.required])
    set_scores = _set_scores(cases, cards, score, prior)
    total, masks = _best_order(set_scores, bits @ rules.frozen, required, rules.max_parents)
    return total, [tuple(np.flatnonzero(mask & bits).tolist()) for mask in masks]


def _set_scores(cases: Cases, cards: Ints, score: str, prior: float) -> Floats:
    """A number for each subset, such that a family scores the number of all its members less that of its parents."""
    shape = cards[::-1]
    entries = np.ravel_multi_index(tuple(cases.cells[::-1].astype(np.intp)), tuple(shape))
    counts = np.bincount(entries, cases.weights, shape.prod()).reshape(shape)
    sizes = np.ones(())
    for axis, card in enumerate(shape.tolist()):  # each axis gains a first entry, in which its variable is summed out
        counts = np.concatenate([counts.sum(axis, keepdims=True), counts], axis)
        sizes = np.multiply.outer(sizes, [1] + [card] * card)
    if score == "bic":
        terms = xlogy(counts, counts) - math.log(max(cases.total, 1)) / 2
    else:
        terms = gammaln(prior / sizes + counts) - gammaln(prior / sizes)
    for axis in range(len(shape)):
        terms = np.add.reduceat(terms, [0, 1], axis)
    return terms.ravel()


@kernel
def _best_order(set_scores: Floats, frozen: Ints, required: Ints, max_parents: int) -> tuple[float, Ints]:
    """The best graph over a subset has a last variable, whose parents are the best among the others."""
    n = len(frozen)
    family = np.full((n, len(set_scores)), -math.inf)  # the best score of v with parents from a subset
    chosen = np.zeros((n, len(set_scores)), np.int64)
    size = np.zeros(len(set_scores), np.int64)
    total = np.zeros(len(set_scores))
    last = np.zeros(len(set_scores), np.int64)
    for subset in range(len(set_scores)):
        size[subset] = size[subset >> 1] + (subset & 1)
        total[subset] = -math.inf if subset else 0.0
        for v in range(n):
            if subset >> v & 1:
                rest = subset ^ 1 << v
                if total[rest] + family[v, rest] >= total[subset]:
                    total[subset] = total[rest] + family[v, rest]
                    last[subset] = v
                continue
            if subset & frozen[v] == required[v] and (size[subset] <= max_parents or subset == required[v]):
                family[v, subset] = set_scores[subset | 1 << v] - set_scores[subset]
                chosen[v, subset] = subset
            for u in range(n):
                if subset >> u & 1 and family[v, subset ^ 1 << u] >= family[v, subset] - 1e-9:
                    family[v, subset] = family[v, subset ^ 1 << u]
                    chosen[v, subset] = chosen[v, subset ^ 1 << u]
    parents = np.zeros(n, np.int64)
    subset = len(set_scores) - 1
    while subset:
        v = last[subset]
        subset ^= 1 << v
        parents[v] = chosen[v, subset]
    return total[-1], parents
