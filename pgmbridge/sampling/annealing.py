"""Annealed importance sampling for log Z (Neal, 2001; for RBMs, Salakhutdinov and Murray, 2008).

Runs start in a distribution whose total is known, and move by Gibbs sweeps through ones ever closer to the model.
The mean of their weights is an unbiased estimate of Z. Each round has four times the steps of the one before, and
places them where that round's weights spread most.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.boltzmann import Boltzmann, softplus
from pgmbridge.core.budget import require_memory, settings
from pgmbridge.core.factors import Factors
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.weights import Weights
from pgmbridge.sampling.ancestral import weights_error
from pgmbridge.sampling.gibbs.chains import Style
from pgmbridge.sampling.gibbs.layer_chains import LayerChains
from pgmbridge.sampling.gibbs.sweeps import Incidence, Sweep
from pgmbridge.sampling.layers import logistic, toss
from pgmbridge.sampling.mean_field import Fit, fit_layers, fit_tables, settled_starts
from pgmbridge.sampling.questions import Question
from pgmbridge.sampling.reports import Diagnostics
from pgmbridge.sampling.runs import PATIENCE, Goal, positive, whole
from pgmbridge.sampling.tabulation import Tabulated

_FIRST_STEPS = 250
_LEAST_ESS = 10
_PEAKS, _PEAK_ITERATIONS = 16, 30
_PENALTY = 20.0  # until the last step, a zero is this much below the rest of its table in logs


def log_partition(
    question: Question, *, n: int = 100, steps: int | None = None, tolerance: float | None = None, seed: Seed = None
) -> tuple[float, Diagnostics]:
    """Without `steps`, rounds go on until two agree and the weights are even, or the error is within `tolerance`."""
    runs, rng, structure = whole("n", n, 2), generator(seed), question.engine.structure
    tolerance = None if tolerance is None else positive("tolerance", tolerance)
    require_memory(64 * runs * len(question.variables), f"Annealing {runs:,} runs", "Use a smaller `n`.")
    path = (_Layers if isinstance(structure, Boltzmann) else _Tables)(question, runs, rng)
    if steps is None:
        most = (min(PATIENCE, settings.seconds) if tolerance is None else settings.seconds) / path.cost
        lengths = [_FIRST_STEPS * 4**k for k in range(12) if k < 2 or _FIRST_STEPS * 4**k <= most]
    else:
        steps = whole("steps", steps)
        lengths = [max(steps // 8, 1), steps]
    schedule, before = np.linspace(0, 1, lengths[0] + 1), (math.nan, 0.0)
    for following in [*lengths[1:], 1]:
        logs, spreads = _anneal(path, schedule)
        top = float(logs.max())
        weights = np.exp(logs - top) if top > -math.inf else np.zeros(runs)
        ess = float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0
        value, error = top + (math.log(weights.mean()) if ess else 0), weights_error(ess, runs)
        agree = abs(value - before[0]) <= min(math.hypot(error, before[1]), 1) + 1e-6
        if agree and ess >= runs / 4 and error <= (tolerance or math.inf):
            break
        distance = np.append(0, np.cumsum(spreads + np.diff(schedule) * (spreads.sum() / 4 + 1e-9)))
        schedule, before = np.interp(np.linspace(0, distance[-1], following + 1), distance, schedule), (value, error)
    length, missed = len(spreads), _missed(path, value, weights)
    overlooked, error = missed > max(error, 0.05), error + missed
    how = f"{runs:,} runs, each annealed in {length:,} steps."
    diagnostics = Diagnostics(question.variables, how=how, draws=runs, iterations=length, error=error + 1e-6, ess=ess)
    if ess < min(_LEAST_ESS, runs / 2) or error == math.inf:
        diagnostics.problem = (
            f"A few weights dominate, so {runs:,} runs are worth only {ess:.1f}. Raise `steps` or `n`."
        )
    elif overlooked:
        diagnostics.problem = (
            f"The runs missed modes that hold about {-math.expm1(-missed):.0%} of the weight or more. "
            "Raise `steps`, or use the method 'exact' or 'loopy'."
        )
    elif error > (tolerance or math.inf):
        diagnostics.problem = f"The error is {error:.2g}, above the tolerance of {tolerance:g}. Raise `steps` or `n`."
    return value, diagnostics


class _Path(ABC):
    """Distributions from an easy one at β = 0 to the model at β = 1.

    Attributes:
        cost: The predicted seconds per step.
        first: Where each variable's states begin among the beliefs of a fit.
    """

    cost: float
    first: Ints

    @abstractmethod
    def start(self) -> float:
        """Draw every run from the first distribution, and return the log of its total."""

    @abstractmethod
    def step(self, before: float, beta: float) -> Floats:
        """Return each run's gain in log weight from `before` to `beta`, and then move it by one sweep at `beta`."""

    @abstractmethod
    def columns(self) -> Ints:
        """Each run's states, as positions among the beliefs of a fit."""

    @abstractmethod
    def peaks(self, goal: Goal) -> list[Fit]:
        """Mean-field fits from states that are far apart."""

    def finish(self) -> Floats | float:
        """The gain from the last distribution to the model itself."""
        return 0.0


def _anneal(path: _Path, schedule: Floats) -> tuple[Floats, Floats]:
    """The runs' log weights, and how widely their gains spread at each step."""
    logs, spreads = np.array(path.start()), np.empty(len(schedule) - 1)
    with progress("Annealing", len(spreads)) as advance:
        for i, (before, beta) in enumerate(zip(schedule[:-1].tolist(), schedule[1:].tolist(), strict=True)):
            gains = path.step(before, beta)
            logs, centred = logs + gains, gains - gains.sum() / len(gains)
            spreads[i] = math.sqrt(centred @ centred)
            advance(1)
    return logs + path.finish(), spreads


def _missed(path: _Path, log_total: float, weights: Floats) -> float:
    """How much the modes that too few runs reached would add to the estimate.

    A mean-field fit's bound is about the least weight that the states typical of its beliefs can have. The runs that
    end in such states must account for that much, for each fit alone and for the lighter distinct ones together.
    """
    if not weights.any():
        return 0.0
    fits = sorted(path.peaks(Goal(_PEAK_ITERATIONS, 1e-3)), key=lambda fit: fit.bound)
    columns, shares, roots = path.columns(), weights / weights.sum(), np.sqrt([fit.beliefs for fit in fits])
    together, reached, counted, missed = 0.0, np.zeros(len(shares), np.bool_), np.zeros(len(fits), np.bool_), 0.0
    for i, (beliefs, bound, *_) in enumerate(fits):
        if (share := 0.9 * math.exp(min(bound - log_total, 600))) < 1e-4:
            continue
        logs = np.log(np.maximum(beliefs, 1e-300))
        means = np.add.reduceat(beliefs * logs, path.first)
        radius = 3 * math.sqrt(max(beliefs @ logs**2 - means @ means, 0)) + 1
        typical = np.abs(logs[columns].sum(axis=1) - means.sum()) <= radius
        overlaps = np.add.reduceat(roots[counted] * roots[i], path.first, axis=1).prod(axis=1)
        if overlaps.sum() < 0.01:
            together, reached, counted[i] = together + share, reached | typical, True
        for due, found in ((share, shares @ typical), (together, shares @ reached)):
            missed = max(missed, due - found - 3 * math.sqrt(found * (shares @ shares)))
    return math.log1p(missed)


class _Tables(_Path):
    """From the uniform distribution, through powers of the tables."""

    def __init__(self, question: Question, runs: int, rng: np.random.Generator) -> None:
        problem, self._rng = Tabulated(question, "ais").problem, rng
        self._problem, self._tables = problem, (tables := problem.tables)
        logs, free = tables.weights.logs, np.flatnonzero(problem.free)
        lowest = np.minimum.reduceat(np.where(logs > -math.inf, logs, math.inf), tables.start[:-1])
        soft = Weights(np.where(logs > -math.inf, logs, lowest[owners(tables.start)] - _PENALTY), in_logs=True)
        self._soft = Factors(tables.cards, tables.scope_start, tables.scope, tables.start, soft)
        self.first = offsets(tables.cards)[:-1]
        incidence = Incidence.of(tables.cards, tables.scope, owners(tables.scope_start))
        self._sweep = Sweep(problem, incidence, np.arange(len(free) + 1), free)
        self._state, self._cells = (
            np.zeros(shape, np.int32) for shape in ((runs, len(tables.cards)), (runs, 1, len(tables.cards)))
        )
        self.cost = 4e-5 + 1e-9 * len(logs) + 1.3 * runs * self._sweep.cost

    def start(self) -> float:
        self._state[:] = self._rng.integers(self._tables.cards, size=self._state.shape)
        return float(np.log(self._tables.cards).sum())

    def step(self, before: float, beta: float) -> Floats:
        gains = (beta - before) * self._values(self._soft)
        self._sweep.run(self._state, self._cells, self._rng, beta * self._soft.weights.logs)
        return gains

    def columns(self) -> Ints:
        return self._state + self.first

    def peaks(self, goal: Goal) -> list[Fit]:
        return fit_tables(self._problem, settled_starts(self._problem, _PEAKS, math.inf, self._rng), goal)

    def finish(self) -> Floats:
        return self._values(self._tables) - self._values(self._soft)

    def _values(self, tables: Factors) -> Floats:
        return tables.log_values(np.ascontiguousarray(self._state.T, np.float64))


class _Layers(_Path):
    """From independent units with the activities that short Gibbs chains show."""

    def __init__(self, question: Question, runs: int, rng: np.random.Generator) -> None:
        chains, self._rng = LayerChains(question.engine, question.evidence, Style(), 256, rng), rng
        for _ in range(25):
            chains.advance(4)
        self._chains, self._weights, self.first = chains, chains.numbers[0], question.first
        shares = (chains.state[:, chains.rest.free].sum(axis=0) + 2) / (len(chains.state) + 4)
        self._base = np.split(np.log(shares / (1 - shares)).astype(self._weights.dtype), [len(self._weights)])
        self._extra = [bias - base for bias, base in zip(chains.numbers[1:], self._base, strict=True)]
        self._layers = [np.zeros((runs, len(base)), base.dtype) for base in self._base]
        self.cost = 4e-5 + runs * (2e-9 * len(shares) + 4e-11 * self._weights.size)

    def start(self) -> float:
        self._sweep(0.0)
        return (
            float(softplus(np.concatenate(self._base).astype(np.float64)).sum()) + self._chains.rest.machine.log_scale
        )

    def step(self, before: float, beta: float) -> Floats:
        gains = (beta - before) * self._excess
        self._sweep(beta)
        return gains

    def columns(self) -> Ints:
        return self.first[self._chains.rest.free] + np.hstack(self._layers).astype(np.int64)

    def peaks(self, goal: Goal) -> list[Fit]:
        return fit_layers(self._chains, goal)

    def _sweep(self, beta: float) -> None:
        """Also notes by how much the log weight of each run under the model exceeds that under the base."""
        small, large = self._layers
        np.matmul(beta * small, self._weights, out=large)
        toss(logistic(large, self._base[1] + beta * self._extra[1]), self._rng, large)
        fields = large @ self._weights.T + self._extra[0]
        toss(logistic(beta * fields, self._base[0]), self._rng, small)
        self._excess: Floats = (fields * small).sum(axis=1, dtype=np.float64) + large @ self._extra[1]
