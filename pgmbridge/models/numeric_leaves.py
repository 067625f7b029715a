"""The leaves over numbers that users put into an SPN or a decision diagram: one class for each of `core.leaves`."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, read_only
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.labelled import labels_of
from pgmbridge.core.leaves import Gaussians, Histograms, Poissons
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.leaves.family import Family
from pgmbridge.core.variables import VariableKind
from pgmbridge.core.weights import as_distribution, as_floats
from pgmbridge.models.nodes import Leaf


class NumericLeaf(Leaf):
    """A leaf on a continuous variable or a count. The arguments after its variable are those of `Family.named`."""

    family: ClassVar[type[Family]]
    variable_kind: VariableKind

    @property
    def numbers(self) -> Floats:
        """Its stored form."""
        raise NotImplementedError


class Gaussian(NumericLeaf):
    """A normal distribution of a continuous variable.

    Args:
        variable: The variable's name.
        mean: The mean.
        std: The standard deviation.

    Raises:
        InvalidModel: If a number is not finite, or `std` is not positive.

    Examples:
        >>> import pgmbridge as pb
        >>> pb.SPN(pb.Gaussian("cm", 170, 8)).query("cm").cdf(170)
        0.5
    """

    family = Gaussians
    variable_kind = "continuous"

    def __init__(self, variable: str, mean: float = 0.0, std: float = 1.0) -> None:
        super().__init__(variable)
        self.mean = _number(mean, f"The mean of a Gaussian on {variable!r}")
        self.std = _number(std, f"The standard deviation of a Gaussian on {variable!r}", positive=True)

    @property
    def numbers(self) -> Floats:
        return np.array([self.mean, self.std])


class Poisson(NumericLeaf):
    """A Poisson distribution of a count: 0, 1, 2, …

    Args:
        variable: The variable's name.
        rate: The mean, which is also the variance.

    Raises:
        InvalidModel: If the rate is not positive, or is above 1e15.

    Examples:
        >>> import pgmbridge as pb
        >>> pb.SPN(pb.Poisson("calls", 2)).log_prob({"calls": 0})
        -2.0
    """

    family = Poissons
    variable_kind = "count"

    def __init__(self, variable: str, rate: float) -> None:
        super().__init__(variable)
        self.rate = _number(rate, f"The rate of a Poisson on {variable!r}", positive=True)
        if self.rate > 1e15:
            raise InvalidModel(f"The rate of a Poisson on {variable!r} is above 1e15, where floats skip counts.")

    @property
    def numbers(self) -> Floats:
        return np.array([self.rate, 0.0])


class Histogram(NumericLeaf):
    """A distribution of any shape over amounts or whole numbers: a probability for each bin, spread evenly inside it.

    At a spike and for whole numbers its value is a probability. Elsewhere it is a density. The histograms of one
    variable may have different edges, and a model stores them all on the union of those. Where one has a spike, the
    others count as zero, as a density does beside a probability.

    Args:
        variable: The variable's name.
        edges: Rising numbers, as for `numpy.histogram`. An edge that is given twice makes a spike, a bin of that one
            value. A first edge of -inf or a last of inf makes a tail, whose density falls exponentially.
        probabilities: One for each bin, so one fewer than the edges.
        whole: Whether the variable is a count, which here may be negative too. Then no bin includes its upper edge, so
            `[0, 1, 5]` makes a bin for 0 and one for 1 to 4.
        tail: How far a tail's values lie beyond its edge, on average. By default, the mean width of the finite bins.

    Raises:
        InvalidModel: If the edges do not rise, or the probabilities do not match the bins or do not sum to 1.

    Examples:
        >>> import pgmbridge as pb
        >>> debt = pb.Histogram("debt", [0, 0, 1000, np.inf], [0.8, 0.15, 0.05], tail=4000)
        >>> pb.SPN(debt).query("debt").cdf([-1, 0, 1000]).round(2).tolist()
        [0.0, 0.8, 0.95]
    """

    family = Histograms

    def __init__(
        self, variable: str, edges: ArrayLike, probabilities: ArrayLike, whole: bool = False, tail: float | None = None
    ) -> None:
        super().__init__(variable)
        what = f"a Histogram on {variable!r}"
        if labels_of(probabilities) is not None:
            raise InvalidModel(f"The probabilities of {what} go by the order of its bins. Give them without labels.")
        self.edges = read_only(as_floats(edges, f"The edges of {what}"))
        self.probabilities = read_only(as_distribution(probabilities, f"The probabilities of {what}"))
        if self.edges.shape != (len(self.probabilities) + 1,):
            raise InvalidModel(
                f"In {what}, {len(self.probabilities)} probabilities need {len(self.probabilities) + 1} edges, "
                f"but there are {self.edges.size}."
            )
        self.whole = bool(whole)
        self.tail = _mean_width(self.edges) if tail is None else _number(tail, f"The tail of {what}", positive=True)
        if fault := self.bins.fault():
            raise InvalidModel(f"In {what}, {fault}.")

    @property
    def variable_kind(self) -> VariableKind:  # type: ignore[override]
        """Which kind of variable it suits."""
        return "count" if self.whole else "continuous"

    @property
    def bins(self) -> Bins:
        """Its edges and tail."""
        return Bins(self.edges, self.whole, self.tail)

    @property
    def numbers(self) -> Floats:
        return np.append(self.bins.numbers, self.probabilities)


def _mean_width(edges: Floats) -> float:
    distinct = np.unique(edges[np.isfinite(edges)])
    return float(np.diff(distinct).mean()) if len(distinct) > 1 else 1.0


def _number(value: Any, what: str, positive: bool = False) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and (float(value) > 0 or not positive)):
        raise InvalidModel(f"{what} must be a finite{', positive' if positive else ''} number, not {value!r}.")
    return float(value)
