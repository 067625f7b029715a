"""Local search on a circuit: EM on the assignment itself (Li, Ray and Lindsay 2007), from an induced tree.

Each step finds the flow of every leaf at the present values, and gives each variable the value that has the highest
mean log over its leaves, weighted by those flows. By Jensen's inequality the circuit's value cannot fall.
"""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats, offsets, owners, spans
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, SUM
from pgmbridge.core.leaves import Gaussians
from pgmbridge.inference.circuit.bounds import BoxBound, Part

_MOST_STEPS = 200


class Climber:
    """Moves the values of one part's variables. A count keeps its value, and so does a variable with indicators."""

    def __init__(self, bounds: BoxBound, part: Part) -> None:
        circuit = bounds.circuit
        self._bounds = bounds
        self._part = part
        self._rng = np.random.default_rng(0)
        kinds = circuit.kind[part.leaves]
        owner = np.searchsorted(part.variables, circuit.variable[part.leaves])

        self._gaussians = part.leaves[kinds == Gaussians.kind]
        self._gaussian_owner = owner[kinds == Gaussians.kind]
        self._means = circuit.params[circuit.at[self._gaussians]]
        self._precisions = circuit.params[circuit.at[self._gaussians] + 1] ** -2.0

        tabled = (kinds == CATEGORICAL) & ~np.isin(owner, owner[kinds == INDICATOR])
        self._discrete, which = np.unique(owner[tabled], return_inverse=True)
        self._state_start = offsets(circuit.cards[part.variables[self._discrete]])
        cards = np.diff(self._state_start)[which]
        self._entry_leaf = part.leaves[tabled].repeat(cards)
        self._entry_state = spans(self._state_start[which], cards)
        self._entry_log = np.maximum(bounds.leaves.table_logs[spans(circuit.at[part.leaves[tabled]], cards)], -1e300)

    def tree(self, low: Floats, high: Floats, noise: float) -> Floats:
        """The values on the best induced tree within a box, after the weights are shaken by so much Gumbel noise."""
        bounds = self._bounds
        graph = bounds.circuit.graph
        if noise:
            graph = graph._replace(weight_logs=graph.weight_logs + self._rng.gumbel(0, noise, len(graph.child)))
        bounds.bound(self._part, low, high, graph.kind == SUM, graph)
        bounds.vote(self._part)
        return bounds.leader[self._part.variables]

    def climb(self, values: Floats, low: Floats, high: Floats) -> tuple[Floats, float, int]:
        """A local maximum within a box, its log weight, and the number of steps that it took."""
        bounds = self._bounds
        log_weight = bounds.bound(self._part, values, values)
        for step in range(_MOST_STEPS if log_weight > -math.inf else 0):
            bounds.vote(self._part)
            moved = self._best_for(bounds.flows, values).clip(low, high)
            if not (higher := bounds.bound(self._part, moved, moved)) > log_weight:
                return values, log_weight, step + 1
            values, log_weight = moved, higher
        return values, log_weight, _MOST_STEPS

    def _best_for(self, flows: Floats, values: Floats) -> Floats:
        pulls = flows[self._gaussians] * self._precisions
        totals = np.bincount(self._gaussian_owner, pulls, len(values))
        moments = np.bincount(self._gaussian_owner, pulls * self._means, len(values))
        best = np.divide(moments, totals, out=values.copy(), where=totals > 0)
        if len(self._discrete):
            scores = np.bincount(self._entry_state, flows[self._entry_leaf] * self._entry_log)
            first = self._state_start[:-1]
            best[self._discrete] = np.lexsort((-scores, owners(self._state_start)))[first] - first
        return best
