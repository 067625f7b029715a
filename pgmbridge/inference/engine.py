"""What every exact engine answers. Variables are positions, and rows of data are `cells` (see `core.data`)."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.costs import Allowance
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence, TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.mixture import Components
from pgmbridge.core.progress import progress
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import EXTREME_LOG, check_precision
from pgmbridge.inference.optimum import Optimum, unproved
from pgmbridge.inference.search.ranking import Best, ranked

Structure = Network | Circuit | Boltzmann

_BLOCK = 2**16  # assignments that are weighed at once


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

    @cached_property
    def near_normalized(self) -> Engine:
        """An engine for the same distribution, whose log partition function can be subtracted without loss."""
        engine = self.rescaled() if EXTREME_LOG < abs(self.log_partition) < math.inf else self
        check_precision(engine.log_partition)
        return engine

    def rescaled(self) -> Engine:
        """An engine for the same distribution, with constant factors taken out of the weights."""
        return self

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

    def log_weights(self, cells: Floats) -> Floats:
        """`log_weight` for each case, with missing cells summed out. By default they are asked one at a time."""
        logs = np.empty(cells.shape[1])
        with progress("Scoring rows", len(logs)) as advance:
            for case in range(len(logs)):
                logs[case] = self.log_weight(Evidence(cells[:, case].copy()))
                advance(1)
        return logs

    def log_table(self) -> Floats:
        """The log weight of every assignment, flat with the last variable fastest. All variables must be discrete."""
        cards = self.structure.cards
        size = math.prod(cards.tolist())
        strides = size // np.cumprod(cards)
        blocks = (np.arange(first, min(first + _BLOCK, size)) for first in range(0, size, _BLOCK))
        states = (block // strides[:, None] % cards[:, None] for block in blocks)
        return np.concatenate([self.log_weights(cells.astype(np.float64)) for cells in states])

    def posteriors(self, cells: Floats, target: int) -> Floats:
        """For cases that lack a discrete target, the probability of each of its states, with a row for each state.

        A case with no weight gets NaN.
        """
        cases = cells.copy()
        logs = np.empty((self.structure.cards[target], cells.shape[1]))
        for state in range(len(logs)):
            cases[target] = state
            logs[state] = self.log_weights(cases)
        tops = logs.max(axis=0)
        with np.errstate(invalid="ignore"):
            weights = np.exp(logs - tops)
        for case in np.flatnonzero((np.abs(tops) > EXTREME_LOG) & np.isfinite(tops)):  # their differences are rounding
            weights[:, case] = self.joint([target], Evidence(cells[:, case].copy()))
        return weights / weights.sum(axis=0)

    def best_guesses(self, cells: Floats) -> Floats:
        """New cells in which each missing one holds its own posterior mode, or its mean if it is a number.

        The missing cells of a case with no weight stay missing.
        """
        cards = self.structure.cards
        discrete = np.flatnonzero(cards)
        start = offsets(cards)[discrete]
        guesses = cells.copy()
        with progress("Filling in missing cells", cells.shape[1]) as advance:
            for case in guesses.T:
                with suppress(ImpossibleEvidence):
                    posterior = self.marginals(Evidence(case.copy()))
                    tops = np.repeat(np.maximum.reduceat(posterior.flat, start), cards[discrete])
                    modes = np.flatnonzero(posterior.flat == tops)
                    case[discrete] = modes[np.searchsorted(modes, start)] - start
                    for v, components in posterior.mixtures.items():
                        case[v] = components.weights @ components.moments()[0]
                advance(1)
        return guesses

    @abstractmethod
    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        """The values of the unobserved variables `over` that have the most weight together with the evidence, when
        the other variables are summed out. If the allowance runs out first, the best so far, with a bound."""

    def maximize(self, over: Ints, evidence: Evidence, allowance: Allowance | None = None) -> tuple[Floats, float]:
        """The values that `search` proves best and their log weight, or else `TooLarge`."""
        allowance = allowance or Allowance(insists=True)
        optimum = self.search(over, evidence, allowance)
        if not optimum.is_proved:
            raise unproved(optimum, allowance)
        return optimum.values, optimum.log_weight

    def max_product(self, over: Ints, evidence: Evidence) -> tuple[Floats, bool]:
        """The values of `over` in the best complete assignment, and whether they are sure to be the best for `over`
        alone. They are always possible together."""
        free = np.flatnonzero(~evidence.observed)
        values, _ = self.maximize(free, evidence)
        return values[np.searchsorted(free, over)], len(over) in (0, len(free))

    def weighed(self, over: Ints, values: Floats, evidence: Evidence, gap: float = 0.0) -> Optimum:
        """Values whose log weight is known to be within `gap` of the best."""
        log_weight = evidence.weigh(self.log_weight, over, values)
        return Optimum(values, log_weight, log_weight + gap)

    def ranked(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Iterator[tuple[Floats, float]]:
        """Every possible assignment of some discrete variables with its log weight, the best first."""

        def solve(part: Evidence) -> Best:
            if allowance.left <= 0:
                raise TooLarge(f"Listing the best assignments was stopped after {allowance.total:.3g} s of work.")
            return Best(*self.maximize(over, part, allowance), np.zeros(len(over)))

        return ranked(solve, over, self.structure.cards, evidence)

    @abstractmethod
    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        """Independent posterior draws as complete cells, of type `core.data.code_type`."""
