"""Sets of assignments that may still hold the best one, and depth-first branch and bound on them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.costs import Allowance
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.factors import Factors
from pgmbridge.inference.search.relaxation import Relaxation, compacted
from pgmbridge.inference.simplification import Substitution, agreeing_states, simplify

_SWEEPS = 3  # of the relaxation at each node, which starts from its parent's


class Subproblem(NamedTuple):
    """Compacted factors over some of the assignments, and the way back from their variables to the model's."""

    factors: Factors
    substitution: Substitution

    def narrowed(self, allowance: Allowance, possible: Bools | None = None) -> Subproblem:
        """The same with only these states, and simplified. Raises `ImpossibleEvidence` if nothing is left."""
        allowance.spend(costs.seconds(calls=300, logs=3 * len(self.factors.weights)))
        simple = simplify(self.factors, possible)
        return Subproblem(compacted(simple.factors), self.substitution.then(simple.substitution))


def branch_and_bound(
    root: Subproblem, floor: Callable[[], float], offer: Callable[[Ints], None], allowance: Allowance
) -> Iterator[None]:
    """Offer assignments until none is left above the `floor`, which may rise. Pauses before each node.

    A node fixes one variable to the relaxation's favourite state, and its sibling rules that state out.
    """
    failures = np.ones(len(root.factors.cards))
    stack: list[tuple[Subproblem, Bools | None, int]] = [(root, None, 0)]
    while stack:
        yield
        parent, possible, variable = stack.pop()
        try:
            node = parent.narrowed(allowance, possible)
            relaxation = Relaxation(node.factors)
            allowance.spend(relaxation.set_up_seconds + _SWEEPS * relaxation.sweep_seconds)
            for _ in range(_SWEEPS):
                relaxation.sweep(floor())
        except ImpossibleEvidence:
            failures[variable] += 1
            continue
        node = node._replace(factors=relaxation.factors)
        if (node.factors.cards == 1).all():
            offer(node.substitution.expand(relaxation.states))
            continue
        variable = _most_constrained(node.factors, failures)
        values = np.full(len(failures), np.nan)
        values[variable] = relaxation.states[variable]
        only = agreeing_states(node.factors.cards, values)
        without = ~only | np.isnan(values).repeat(node.factors.cards)
        stack += [(node, without, variable), (node, only, variable)]


def _most_constrained(factors: Factors, failures: Floats) -> int:
    """The variable with the fewest states for its tables and its past dead ends: constraint solvers' dom/wdeg rule."""
    return int(np.argmax(np.where(factors.cards > 1, np.bincount(factors.scope) * failures / factors.cards, -1)))
