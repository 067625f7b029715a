"""The search for few variables that are enough to stand in for many."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from pgmbridge.core.arrays import Ints


def smallest_sufficient(variables: Sequence[int], cards: Ints, suffices: Callable[[list[int]], bool]) -> list[int]:
    """Some of the variables that suffice, of which none can be left out, and whose table is as small as was found.

    All of them together must suffice, and so must anything that holds a sufficient set. Without zeros in the
    distribution there is one answer. With them there may be several, as when one variable is a function of others.
    Among equals, the last variables are kept.
    """
    optional = [v for v in variables if suffices([u for u in variables if u != v])]
    needed = [v for v in variables if v not in optional]
    if len(optional) <= 1 or suffices(needed):
        return needed

    def without(order: Sequence[int]) -> list[int]:
        kept = list(variables)
        for v in order:
            if suffices(fewer := [u for u in kept if u != v]):
                kept = fewer
        return kept

    found = [without(optional), without(optional[::-1]), without(sorted(optional, key=lambda v: -cards[v]))]
    found += filter(suffices, ([u for u in variables if u == v or u in needed] for v in optional))
    return min(found, key=lambda kept: (math.prod(cards[kept].tolist()), len(kept)))
