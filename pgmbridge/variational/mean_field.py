"""Mean field as a method: the product of marginals that is closest to the posterior, from several starts."""

from __future__ import annotations

import functools

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.display import counted
from pgmbridge.core.random import Seed, generator
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.approximate.options import whole
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.tabulation import Tabulated
from pgmbridge.inference.boltzmann.enumeration import ConditionedMachine
from pgmbridge.variational.ascent import LayerAscent, TableAscent, both_states
from pgmbridge.variational.iterations import Iterations
from pgmbridge.variational.modes import certain, explore
from pgmbridge.variational.starts import possible_states

_FROZEN = (
    "A noisy-MAX or a long decision diagram is read as a chain of tables whose zeros freeze the beliefs, so these "
    "marginals can be wrong by any amount."
)


class MeanField:
    """Mean field. Its marginals are overconfident, and its estimate of log Z is a lower bound.

    Args:
        starts: The number of starts, of which the one that climbs to the highest bound wins.
        iterations: The most rounds of updates in each ascent.
        tolerance: The largest change of a belief at which an ascent counts as settled.
        seconds: A time limit.
        seed: Fixes the starts.
    """

    def __init__(
        self,
        question: Question,
        *,
        starts: int = 4,
        iterations: int = 1000,
        tolerance: float = 1e-7,
        seconds: float | None = None,
        seed: Seed = 0,
    ) -> None:
        self._question = question
        self._starts = whole("starts", starts)
        self._limit = Iterations(iterations, tolerance, seconds)
        self._rng = generator(seed)
        self._has_chains = False
        structure = question.engine.structure
        self._columns = self._fit_layers(structure) if isinstance(structure, Boltzmann) else self._fit_tables()

    def posterior(self) -> tuple[Floats, Diagnostics]:
        question = self._question
        if question.targets:
            marginals = [question.marginal(self._columns, v) for v in question.targets]
            self._columns[question.asked] = functools.reduce(lambda a, b: np.outer(a, b).ravel(), marginals)
        diagnostics = self._diagnostics()
        if self._has_chains:
            diagnostics.problem = _FROZEN
        return self._columns, diagnostics

    def log_partition(self) -> tuple[float, Diagnostics]:
        return self._fit.bound, self._diagnostics()

    def _fit_tables(self) -> Floats:
        model = Tabulated(self._question, "mean-field")
        self._has_chains = bool((model.problem.tables.cards[len(self._question.variables) :] > 1).any())
        ascent = TableAscent(model.problem.tables)
        fits = explore(ascent, self._starts, self._limit, self._rng)
        if not fits:  # the zeros ruled out every start
            states = possible_states(ascent.tables, self._starts, self._rng)
            fits = ascent.fit(np.array([certain(ascent.cards, row) for row in states]), self._limit)
        self._fit = max(fits, key=lambda fit: round(fit.bound, 6))
        return model.expand(model.problem, self._fit.beliefs)

    def _fit_layers(self, machine: Boltzmann) -> Floats:
        conditioned = ConditionedMachine(machine, self._question.evidence).possible()
        self._fit = explore(LayerAscent(conditioned.machine), self._starts, self._limit, self._rng)[0]
        on = conditioned.values.copy()
        on[conditioned.free] = self._fit.beliefs[1::2]
        return np.pad(both_states(on), (0, self._question.width - 2 * len(on)))

    def _diagnostics(self) -> Diagnostics:
        fit = self._fit
        how = f"The best of {counted(self._starts, 'start')}. It is overconfident, and biased by an unknown amount."
        problem = self._limit.problem(fit.change, fit.iterations, "Raise `iterations`.")
        return Diagnostics(
            self._question.variables, how=how, problem=problem, iterations=fit.iterations, lower=fit.bound
        )
