"""Non-negative numbers that may lie beyond the range of a float."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.errors import InvalidModel, PGMError

SAFE_LOG = 700.0
"""exp(x) is a normal float for |x| up to this."""

EXTREME_LOG = 1e6
"""Beside a log of this size, a float still holds a small one to ten decimal places. Larger ones need care."""

ROUNDING = 0.0151
"""A distribution whose total is this close to 1 was rounded when it was written down, and is renormalised."""

NORMALIZED = 1e-13
"""A distribution whose total is this close to 1 is normalised already, and its numbers are kept bit for bit."""


@dataclass(frozen=True, eq=False)
class Weights:
    """A flat array of weights, stored as given or, with `in_logs`, as natural logs.

    Plain storage keeps a user's numbers bit for bit. Logs hold energies of any size, and conditional probabilities
    such as 1e-600 that conversions can produce. `logs` is always faithful; `linear` is only where `fits`.
    """

    stored: Floats
    in_logs: bool = False

    @classmethod
    def from_logs(cls, logs: Floats) -> Weights:
        """Weights with these logs, stored plainly if that loses nothing."""
        weights = cls(logs, in_logs=True)
        return cls(np.exp(logs)) if weights.fits else weights

    @classmethod
    def join(cls, parts: Sequence[Weights]) -> Weights:
        """The parts one after another."""
        in_logs = any(part.in_logs for part in parts)
        return cls(np.concatenate([np.empty(0), *(part.logs if in_logs else part.stored for part in parts)]), in_logs)

    @cached_property
    def fits(self) -> bool:
        """Whether `linear` holds every weight without overflow or underflow."""
        return not self.in_logs or bool(np.all((np.abs(self.stored) <= SAFE_LOG) | (self.stored == -np.inf)))

    @cached_property
    def linear(self) -> Floats:
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.stored) if self.in_logs else self.stored

    @cached_property
    def logs(self) -> Floats:
        with np.errstate(divide="ignore"):
            return self.stored if self.in_logs else np.log(self.stored)

    @property
    def positive(self) -> np.ndarray:
        """Which weights are not exactly zero."""
        return self.stored > (-np.inf if self.in_logs else 0.0)

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, positions: Ints | slice) -> Weights:
        return Weights(self.stored[positions], self.in_logs)

    def __reduce__(self) -> tuple[type[Weights], tuple[Floats, bool]]:
        return Weights, (self.stored, self.in_logs)


def check_precision(log: float) -> None:
    """Refuse a result that rests on small differences between logs of this size, of which six decimals are lost."""
    if 1e4 * EXTREME_LOG < abs(log) < np.inf:
        raise InvalidModel(
            f"Energies, weights or biases of size {abs(log):.0e} pull against each other in this model, and a float "
            "cannot keep the small differences beside them. Make them smaller, or forbid a state with a weight of zero."
        )


def as_floats(values: ArrayLike, what: str, error: type[PGMError] = InvalidModel) -> Floats:
    """A private copy of the user's numbers. `what` is the subject of the message if they are not numbers."""
    try:
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise error(f"{what} must be a rectangular array of numbers.") from None


def as_weights(values: ArrayLike, what: str, error: type[PGMError] = InvalidModel) -> Floats:
    """Like `as_floats`, for numbers that must be finite and not negative."""
    array = as_floats(values, what, error)
    if array.size and not (array.min() >= 0 and array.max() < np.inf):
        bad = array[~((array >= 0) & (array < np.inf))].flat[0]
        raise error(f"{what} must be finite and not negative, but one entry is {bad:g}.")
    return array


def as_distribution(values: ArrayLike, what: str) -> Floats:
    """Like `as_weights`, for one list of probabilities."""
    array = as_weights(values, what)
    if array.ndim != 1:
        raise InvalidModel(f"{what} must be a flat list, with one probability per state.")
    total = array.sum()
    if abs(total - 1) > ROUNDING:
        raise InvalidModel(f"{what} must sum to 1, not {total:g}.")
    return array if abs(total - 1) < NORMALIZED else array / total
