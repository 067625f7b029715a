"""What every exact engine answers. Variables are positions, and rows of data are `cells` (see `core.data`)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.mixture import Components
from pgmbridge.core.results import Posterior

Structure = Network | Circuit | Boltzmann


class Engine(ABC):
    """Exact inference on one structure. It caches what it derives, and is safe to call from several threads.

    A *weight* is unnormalised, and counts soft evidence as a factor. Calls that return a posterior, a maximiser or
    draws raise `core.evidence.impossible()` if the evidence has no weight. Work past the budget raises `TooLarge`.
    """

    structure: Structure

    @cached_property
    def log_partition(self) -> float:
        """The log of the total weight."""
        return self.log_weight(Evidence.none(len(self.structure.cards)))

    @abstractmethod
    def log_weight(self, evidence: Evidence) -> float:
        """The log of the weight that agrees with the evidence; -inf if there is none."""

    @abstractmethod
    def marginals(self, evidence: Evidence) -> Posterior:
        """Every variable's posterior. An observed variable's is a point."""

    @abstractmethod
    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        """The posterior of one or more discrete variables without hard evidence: flat, the last changing fastest."""

    def mixture(self, target: int, evidence: Evidence) -> Components:
        """The posterior of a continuous variable or a count."""
        return self.marginals(evidence).mixtures[target]

    @abstractmethod
    def log_weights(self, cells: Floats) -> Floats:
        """`log_weight` for each case, with missing cells summed out."""

    @abstractmethod
    def best_guesses(self, cells: Floats) -> Floats:
        """New cells in which each missing one holds its own posterior mode, or its mean if it is continuous.

        A count gets its mean, rounded. The missing cells of a case with no weight stay missing.
        """

    @abstractmethod
    def maximize(self, over: Ints, evidence: Evidence) -> tuple[Floats, float]:
        """The values of the unobserved variables `over` that have the most weight together with the evidence, when
        the other variables are summed out, and the log of that weight."""

    @abstractmethod
    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        """Independent posterior draws as complete cells, of type `core.data.code_type`."""
