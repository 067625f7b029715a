"""The posterior of a variable that is not discrete."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.display import Grid
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.leaves.family import Family
from pgmbridge.core.leaves.histogram import Histograms
from pgmbridge.core.variables import Variable
from pgmbridge.core.weights import as_floats

if TYPE_CHECKING:
    import pandas as pd


class Components(NamedTuple):
    """A mixture of leaves, with a part for each range that the evidence allows and a weight for each leaf of each."""

    weights: Floats
    parts: tuple[Family, ...]

    @classmethod
    def point(cls, value: float) -> Components:
        """The posterior of an observed variable: one spike."""
        spike = Histograms.stored(Bins(np.array([value, value])), np.ones((1, 1)))
        return cls(np.ones(1), (Histograms(spike),))

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each component."""
        means, stds = np.concatenate([part.moments() for part in self.parts], axis=1)
        return means, stds


class Mixture:
    """The posterior of a continuous variable or a count: a mixture of its leaves, cut to any range in the evidence.

    For a count, `mixture[k]` is the probability of k.

    Attributes:
        variables: The variable's name, alone in a tuple.
        weights: The probability of each component.
        is_count: Whether its values are whole numbers.
        diagnostics: How far to trust an approximate answer; None for an exact one.

    Examples:
        >>> import pgmbridge as pb
        >>> height = pb.SPN(0.5 * pb.Gaussian("cm", 165, 6) + 0.5 * pb.Gaussian("cm", 179, 6)).query("cm")
        >>> round(height.mean), round(height.cdf(172), 3), height.quantile([0.05, 0.95]).round().tolist()
        (172, 0.5, [157.0, 187.0])
    """

    def __init__(self, variable: Variable, components: Components, diagnostics: Any = None) -> None:
        self.variables = (variable.name,)
        self.weights = components.weights
        self.is_count = variable.kind == "count"
        self.diagnostics = diagnostics
        self._components = components

    __iter__ = None  # or Python would count up through `__getitem__` for ever

    def __getitem__(self, value: int) -> float:
        """The probability of one value of a count, as a `Table` gives that of a state."""
        if not self.is_count:
            raise InvalidQuery(f"{self.variables[0]!r} is continuous. Ask for `density(x)` or `cdf(x)`.")
        return self.density(value)

    @property
    def means(self) -> Floats:
        """The mean of each component."""
        return self._moments[0]

    @property
    def stds(self) -> Floats:
        """The standard deviation of each component; 0 for a variable that was observed."""
        return self._moments[1]

    @property
    def mean(self) -> float:
        """The expected value."""
        return float(self.weights @ self.means)

    @property
    def variance(self) -> float:
        """The square of `std`."""
        return float(self.weights @ (self.stds**2 + (self.means - self.mean) ** 2))

    @property
    def std(self) -> float:
        """The standard deviation."""
        return float(np.hypot.reduce(np.sqrt(self.weights) * np.hypot(self.stds, self.means - self.mean)))

    @overload
    def density(self, x: float) -> float: ...
    @overload
    def density(self, x: ArrayLike) -> Floats: ...
    def density(self, x: ArrayLike) -> float | Floats:
        """The density at x. For a count, at a histogram's spike and for an observed variable, it is the probability.

        Args:
            x: A number or an array.

        Returns:
            A number or an array of the same shape, with NaN for NaN.

        Raises:
            InvalidQuery: If x is not numbers.

        Examples:
            >>> import pgmbridge as pb
            >>> round(pb.SPN(pb.Poisson("calls", 2)).query("calls").density(0), 4)
            0.1353
        """
        points = as_floats(x, "The points of a density", InvalidQuery)
        densities = np.exp(np.hstack([part.log_densities(points.ravel()) for part in self._components.parts]))
        return _shaped(densities @ self.weights, points)

    @overload
    def cdf(self, x: float) -> float: ...
    @overload
    def cdf(self, x: ArrayLike) -> Floats: ...
    def cdf(self, x: ArrayLike) -> float | Floats:
        """The probability of a value of at most x.

        Args:
            x: A number or an array.

        Returns:
            A number or an array of the same shape, with NaN for NaN.

        Raises:
            InvalidQuery: If x is not numbers.

        Examples:
            >>> import pgmbridge as pb
            >>> round(pb.SPN(pb.Poisson("calls", 2)).query("calls").cdf(1), 4)
            0.406
        """
        points = as_floats(x, "The points of a cdf", InvalidQuery)
        return _shaped(self._cdf(points.ravel()), points)

    @overload
    def quantile(self, q: float) -> float: ...
    @overload
    def quantile(self, q: ArrayLike) -> Floats: ...
    def quantile(self, q: ArrayLike) -> float | Floats:
        """The least value at which `cdf` reaches q. For 0 and 1 these are the ends of the possible values.

        Args:
            q: A probability or an array of them.

        Returns:
            A number or an array of the same shape.

        Raises:
            InvalidQuery: If some q is not from 0 to 1.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.SPN(pb.Poisson("calls", 2)).query("calls").quantile([0, 0.5, 0.99]).tolist()
            [0.0, 2.0, 6.0]
        """
        shares = as_floats(q, "The probabilities of quantiles", InvalidQuery)
        if (wrong := shares[~((shares >= 0) & (shares <= 1))]).size:
            raise InvalidQuery(f"A quantile takes a probability from 0 to 1, not {wrong[0]:g}.")
        flat = shares.ravel()
        least, greatest = self._end(0.0).min(), self._end(1.0).max()
        below = np.full(len(flat), _ranks(np.array(least).view(np.int64)) - 1)
        above = np.full(len(flat), _ranks(np.array(greatest).view(np.int64)))
        for _ in range(64):  # bisect the floats by rank, which lands exactly on a count or a spike
            middle = (below >> 1) + (above >> 1) + ((below | above) & 1)
            is_reached = self._cdf(_ranks(middle).view(np.float64)) >= flat * (1 - 1e-15)
            below, above = np.where(is_reached, [below, middle], [middle, above])
        return _shaped(np.where(flat == 1, greatest, _ranks(above).view(np.float64)) + 0.0, shares)

    def to_pandas(self) -> pd.DataFrame:
        """The components as a table.

        Returns:
            A DataFrame with a row for each: its weight, mean and standard deviation.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.SPN(pb.Poisson("calls", 4)).query("calls").to_pandas()
               weight  mean  std
            0     1.0   4.0  2.0
        """
        import pandas as pd

        return pd.DataFrame({"weight": self.weights, "mean": self.means, "std": self.stds})

    def to_text(self) -> str:
        """A summary for a terminal.

        Returns:
            The mean and the standard deviation, in aligned columns.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.SPN(pb.Poisson("calls", 4)).query("calls").to_text().split()[2::2]
            ['mean', 'std']
        """
        return Grid([self.variables[0], "value"], [("mean", self.mean), ("std", self.std)], 2).to_text()

    def __repr__(self) -> str:
        return f"Mixture({self.variables[0]!r}, mean={self.mean:.6g}, std={self.std:.6g}, {len(self.weights)} parts)"

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        return self._components.moments()

    @np.errstate(over="ignore")
    def _cdf(self, xs: Floats) -> Floats:
        return np.minimum(np.hstack([part.cdf(xs) for part in self._components.parts]) @ self.weights, 1.0)

    def _end(self, share: float) -> Floats:
        """Each component's quantile at 0 or 1."""
        rows = [np.arange(len(part.numbers)) for part in self._components.parts]
        pairs = zip(self._components.parts, rows, strict=True)
        return np.concatenate([part.quantiles(own, np.full(len(own), share)) for part, own in pairs])


def _ranks(bits: Ints) -> Ints:
    """From the bits of floats to integers that are in the same order, and back."""
    return bits ^ ((bits >> 63) & (2**63 - 1))


def _shaped(values: Floats, like: Floats) -> float | Floats:
    shaped = np.where(np.isnan(like), np.nan, values.reshape(like.shape))
    return shaped if shaped.ndim else float(shaped)
