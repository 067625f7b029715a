"""The numbers of a restricted Boltzmann machine."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import Weights


@dataclass(frozen=True, eq=False)
class Boltzmann:
    """The function exp(log_scale + b·v + c·h + vᵀWh) of 0/1 units. The visible units come first among the variables."""

    weights: Floats
    visible_bias: Floats
    hidden_bias: Floats
    log_scale: float = 0.0

    @property
    def cards(self) -> Ints:
        return np.full(sum(self.weights.shape), 2, dtype=np.int64)

    @property
    def size(self) -> int:
        return self.weights.size + sum(self.weights.shape)

    def factors(self) -> Factors:
        """One factor per unit, then one per weight that is not zero."""
        rows, columns = np.nonzero(self.weights)
        units = sum(self.weights.shape)
        unary = np.zeros((units, 2))
        unary[:, 1] = np.append(self.visible_bias, self.hidden_bias)
        pairs = np.zeros((len(rows), 4))
        pairs[:, 3] = self.weights[rows, columns]
        arity = np.repeat([1, 2], [units, len(rows)])
        scope = np.append(np.arange(units), np.column_stack([rows, columns + len(self.visible_bias)]))
        logs = Weights(np.append(unary, pairs), in_logs=True)
        return Factors(self.cards, offsets(arity), scope, offsets(2**arity), logs, self.log_scale)


def logistic(odds: Floats) -> Floats:
    """The probabilities with these log-odds."""
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-odds))


def softplus(fields: Floats) -> Floats:
    """log(1 + exp(field)): what a unit adds to the log weight when it is summed out."""
    return np.maximum(fields, 0) + np.log1p(np.exp(-np.abs(fields)))
