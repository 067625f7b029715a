"""The posterior of a variable that is not discrete."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats
from pgmbridge.core.display import Grid
from pgmbridge.core.variables import Variable

if TYPE_CHECKING:
    import pandas as pd


class Components(NamedTuple):
    """A mixture as arrays. Each Gaussian has a mean and a standard deviation; for a Poisson the mean is its rate."""

    weights: Floats
    means: Floats
    stds: Floats
    is_point: bool = False

    @classmethod
    def point(cls, value: float) -> Components:
        """The posterior of an observed variable."""
        return cls(np.ones(1), np.array([value]), np.zeros(1), is_point=True)


class Mixture:
    """The posterior of a continuous variable or a count: a mixture of Gaussians or of Poissons.

    Attributes:
        weights: The probability of each component.
        means: The mean of each.
        stds: The standard deviation of each; 0 for a variable that was observed.
    """

    def __init__(self, variable: Variable, components: Components, diagnostics: Any = None) -> None:
        self.variables = (variable.name,)
        self.weights, self.means, stds, self._is_point = components
        self._is_count = variable.kind == "count"
        self.stds = np.sqrt(self.means) if self._is_count and not self._is_point else stds
        self.diagnostics = diagnostics

    @property
    def mean(self) -> float:
        return float(self.weights @ self.means)

    @property
    def variance(self) -> float:
        return float(self.weights @ (self.stds**2 + (self.means - self.mean) ** 2))

    @property
    def std(self) -> float:
        return float(np.hypot.reduce(np.sqrt(self.weights) * np.hypot(self.stds, self.means - self.mean)))

    def density(self, x: ArrayLike) -> Any:
        """The density at `x`, a number or an array. For a count, or an observed variable, it is the probability."""
        from scipy import stats

        points = np.asarray(x, dtype=np.float64)[..., None]
        if self._is_point:
            return (points == self.means) @ self.weights
        parts = (
            stats.poisson.pmf(points, self.means) if self._is_count else stats.norm.pdf(points, self.means, self.stds)
        )
        return parts @ self.weights

    def to_pandas(self) -> pd.DataFrame:
        """One row per component."""
        import pandas as pd

        return pd.DataFrame({"weight": self.weights, "mean": self.means, "std": self.stds})

    def to_text(self) -> str:
        """The mean and the standard deviation, in aligned columns."""
        return Grid([self.variables[0], "value"], [("mean", self.mean), ("std", self.std)], 2).to_text()

    def __repr__(self) -> str:
        return f"Mixture({self.variables[0]!r}, mean={self.mean:.6g}, std={self.std:.6g}, {len(self.weights)} parts)"
