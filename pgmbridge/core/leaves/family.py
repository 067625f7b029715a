"""What a family of leaves over numbers must provide."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints

LEAST_FLOW = 1e-9
"""A leaf that gets less flow than this keeps its numbers in an M step."""


class Family(ABC):
    """Some leaves of one family, each conditioned on lying from `low` to `high`, both included.

    The class describes the family: its stored form, and four kernels that take one leaf's `numbers`. An instance
    answers for all its leaves at once, with one entry for each. A leaf that has no mass in the range has a log mass of
    -inf, and its other answers mean nothing.

    Attributes:
        kind: The family's number among the kinds of nodes. Saved files hold it, so it never changes.
        name: Its name in graphs and messages.
        is_by_variable: Whether the leaves of a variable share some numbers, so that an instance is about one variable.
        log_density: `(numbers, x)` gives the log of the density or probability at x.
        add_log_densities: `(numbers, xs, unit, logs)` adds `unit` times that to `logs` for each x that is not NaN.
        add_statistics: `(numbers, xs, flows, totals)` adds what `fitted` needs to know of cases that reach the leaf.
            A leaf has twice as many totals as numbers.
        draw: `(numbers, key, counter, cases, values)` writes draw number `counter + case` of the stream `key` (see
            `core.random`) to `values[case]`, for each case.
        numbers: The leaves' stored numbers, a row each.
    """

    kind: ClassVar[int]
    name: ClassVar[str]
    is_by_variable: ClassVar[bool] = False
    log_density: ClassVar[Callable[[Floats, float], float]]
    add_log_densities: ClassVar[Callable[[Floats, Floats, float, Floats], None]]
    add_statistics: ClassVar[Callable[[Floats, Floats, Floats, Floats], None]]
    draw: ClassVar[Callable[[Floats, int, int, Ints, Floats], None]]

    def __init__(self, numbers: Floats, low: float = -math.inf, high: float = math.inf) -> None:
        self.numbers = numbers
        self.low = low
        self.high = high

    @property
    def is_restricted(self) -> bool:
        return self.low > -math.inf or self.high < math.inf

    @staticmethod
    def sizes(params: Floats, at: Ints) -> Ints:
        """How many numbers are stored for each of the leaves that begin at these places."""
        return np.full(len(at), 2)

    @abstractmethod
    def is_valid(self, variable_kind: str) -> bool:
        """Whether the numbers describe distributions of one variable of this kind, "continuous" or "count"."""

    @property
    @abstractmethod
    def free_parameters(self) -> int:
        """How many numbers of one leaf are learned."""

    @abstractmethod
    def named(self, row: int) -> dict[str, Any]:
        """One leaf's parameters, by the names that its public class gives them."""

    @abstractmethod
    def caption(self, row: int, write: Callable[[float], str]) -> str:
        """One leaf in a few characters, for a picture. `write` formats a number."""

    def has_place_for(self, xs: Floats) -> Bools:
        """Which values the variable could take, whatever was learned."""
        return np.isfinite(xs)

    @abstractmethod
    def log_masses(self) -> Floats:
        """The log of the probability of the range."""

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The means and the standard deviations."""

    @abstractmethod
    def modes(self) -> Floats:
        """Where `log_density` is highest."""

    def log_densities(self, xs: Floats) -> Floats:
        """The log of the density or probability at x, with a row for each x and a column for each leaf; 0 at NaN."""
        logs = np.zeros((len(self.numbers), len(xs)))
        for numbers, row in zip(self.numbers, logs, strict=True):
            type(self).add_log_densities(numbers, xs, 1.0, row)
        if not self.is_restricted:
            return logs.T
        return np.where((xs < self.low) | (xs > self.high), -math.inf, logs).T - self.log_masses()

    @abstractmethod
    def cdf(self, xs: Floats) -> Floats:
        """The probability of a value of at most x, with a row for each x and a column for each leaf."""

    @abstractmethod
    def quantiles(self, rows: Ints, shares: Floats) -> Floats:
        """For each pair of a leaf and a share, the least possible x at which `cdf` reaches that share."""

    @abstractmethod
    def fitted(self, totals: Floats, least_std: Floats) -> Floats:
        """The M step: the numbers that fit the totals of `add_statistics` best, with no leaf made narrower than its
        `least_std`."""
