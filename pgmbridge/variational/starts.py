"""States of positive weight to start from, in a model whose zeros rule out nearly all."""

from __future__ import annotations

import itertools
import math

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Ints
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.random import new_key
from pgmbridge.inference.search.complete import positive_assignment
from pgmbridge.inference.simplification import simplify
from pgmbridge.variational.mini_buckets import MiniBuckets

_SEARCHES = 8


def possible_states(tables: Factors, count: int, rng: np.random.Generator) -> Ints:
    """From 1 to `count` rows: draws from small mini-buckets, which are many and probable, or else from a search."""
    simplified = simplify(tables)
    buckets = MiniBuckets(simplified.factors, costs.seconds(entries=1e8))
    for _ in range(2 if buckets.splits else 1):
        buckets.tighten()
    states, logs = buckets.draw(16 * count if buckets.splits else count, rng)
    if len(found := states.T[logs > -math.inf][:count]):
        return np.array([simplified.substitution.expand(row) for row in found])
    nothing = Evidence.none(len(tables.cards))
    searches = (positive_assignment(tables, nothing, new_key(rng)) for _ in range(min(count, _SEARCHES)))
    if rows := list(itertools.takewhile(lambda row: row is not None, searches)):
        return np.array(rows)
    raise TooLarge(
        "A search found no state of positive probability to start from, and no proof that there is none. Check the "
        "evidence, or use the method 'loopy'."
    )
