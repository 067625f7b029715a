"""What a search for the most probable assignment gives back, on any engine."""

from __future__ import annotations

import math
from typing import NamedTuple

from pgmbridge.core.arrays import Floats
from pgmbridge.core.costs import Allowance
from pgmbridge.core.errors import TooLarge


class Optimum(NamedTuple):
    """The best values that were found, their log weight with the evidence, and a bound on that of any others.

    The log weight is -inf if nothing possible was found. A search that ends in a proof sets the bound equal to it.
    """

    values: Floats
    log_weight: float
    bound: float

    @classmethod
    def proved(cls, values: Floats, log_weight: float) -> Optimum:
        return cls(values, log_weight, log_weight)

    @property
    def is_proved(self) -> bool:
        return self.bound <= self.log_weight

    def scaled(self, log_factor: float) -> Optimum:
        """The same for a model whose weights are all multiplied by a constant."""
        return Optimum(self.values, self.log_weight + log_factor, self.bound + log_factor)


def unproved(optimum: Optimum, allowance: Allowance) -> TooLarge:
    """The error for a search that had to end in a proof and did not."""
    found = f"The best has the log weight {optimum.log_weight:.9g}, and none has more than {optimum.bound:.9g}."
    return TooLarge(
        f"Finding the most probable assignment is NP-hard, and {allowance.total:.3g} s of work (which grows with "
        f"pgmbridge.settings.seconds) gave no proof. {found if optimum.log_weight > -math.inf else 'None was found.'}"
    )


def beats(log_weight: float) -> float:
    """The log weight that an assignment must pass to count as better than this one, and not just as rounded higher."""
    return log_weight if log_weight == -math.inf else log_weight + 1e-10 + 1e-13 * abs(log_weight)
