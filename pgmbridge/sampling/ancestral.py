"""Ancestral sampling: likelihood weighting in a directed network, and independent draws from an SPN or an RBM."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.budget import require_memory
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, TooLarge
from pgmbridge.core.evidence import impossible
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.random import Seed, generator
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.reach import is_easy
from pgmbridge.inference.circuit.draws import draw_numbers
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.forward import Forward, draw, oriented, row_starts
from pgmbridge.sampling.convergence import error_bound, weights_error
from pgmbridge.sampling.gibbs.chains import Reservoir
from pgmbridge.sampling.gibbs.circuit_chains import tree_draws
from pgmbridge.sampling.runs import Goal, Run, Sampler, Verdict

LEAST_ESS = 100
_PROBES = 2048
_REJECTION_SECONDS = 1.0  # predicted

_directed_forms: weakref.WeakKeyDictionary[Engine, Network] = weakref.WeakKeyDictionary()


class Ancestral(Sampler):
    """Ancestral sampling: variables are drawn parents first, and weighted by the likelihood of the evidence."""

    def __init__(self, question: Question) -> None:
        self._question = question

    def log_partition(
        self, *, n: int | None = None, tolerance: float | None = None, seconds: float | None = None, seed: Seed = None
    ) -> tuple[float, Diagnostics]:
        """The mean likelihood weight, times the total weight of the model."""
        if not isinstance(self._question.engine.structure, Network):
            raise InvalidQuery(
                "Ancestral draws from an SPN or an RBM need the exact partition function, so they cannot estimate it. "
                "Use the method 'exact' for an SPN, or 'ais' for an RBM."
            )
        goal = Goal.of(n, tolerance, seconds)
        run = WeightedRun(self._question, generator(seed), total_only=True)
        diagnostics = run.complete(goal)
        return run.log_mean + self._question.engine.log_partition, diagnostics

    def draws(self, count: int, rng: np.random.Generator) -> tuple[NDArray[Any], Diagnostics]:
        """Independent draws. Under evidence each is kept in proportion to its weight, unless that wastes too many."""
        engine, evidence = self._question.engine, self._question.evidence
        network = engine.structure
        diagnostics = Diagnostics(self._question.variables, how="Drawn parents first.", draws=count, ess=float(count))
        if isinstance(network, Network) and not evidence.touched.any():
            return draw(_directed(engine), count, evidence, rng)[0], diagnostics
        if isinstance(network, Network) and network.directed and count:
            forward = Forward(network, evidence)
            affordable = 10 * count + _REJECTION_SECONDS / (forward.cost + costs.seconds(logs=2))
            parts = []
            kept = tried = 0
            while forward.log_bound > -math.inf and (needed := count * (tried + 1) / (kept + 1)) <= affordable:
                size = int(min(max(needed - tried, tried / 4), 2**24 / len(evidence.values))) + 64
                cells, logs = forward.draw(size, rng)
                parts.append(cells[:, rng.standard_exponential(size) > forward.log_bound - logs])
                kept += parts[-1].shape[1]
                tried += size
                if kept >= count:
                    cells = np.ascontiguousarray(np.hstack(parts)[:, :count])
                    draw_numbers(forward.diagrams, cells, evidence, rng)
                    diagnostics.how = f"Drawn parents first, and kept by rejection at a rate of {kept / tried:.3g}."
                    return cells, diagnostics
        if evidence.touched.any():
            diagnostics.how = "Drawn parents first, once the model had been conditioned on the evidence exactly."
        return engine.sample(count, evidence, rng), diagnostics

    def _run(self, goal: Goal, rng: np.random.Generator) -> Run:
        return WeightedRun(self._question, rng)


class WeightedRun(Run):
    """Sums of the weights and of their squares, overall and in each column, relative to the largest weight so far."""

    step = 1
    least = 2000

    def __init__(self, question: Question, rng: np.random.Generator, total_only: bool = False) -> None:
        self.question = question
        self._rng = rng
        engine = question.engine
        evidence = question.evidence
        require_memory(48 * question.width, "Counting the draws", "Name fewer targets.")
        self._forward = None
        self._total_only = total_only
        self._draw: Callable[[int], tuple[NDArray[Any], Floats]]
        if isinstance(engine.structure, Network):
            self._forward = forward = Forward(_directed(engine), evidence)
            self._draw = lambda count: forward.draw(count, rng)
            self.cost = forward.cost + costs.seconds(entries=2 * len(question.sizes))
            self.how = "Drawn parents first"
            if not engine.structure.directed:
                self.how += " in the model's directed form"
            self.how += ", and weighted by the likelihood of the evidence." if evidence.touched.any() else "."
        else:
            if isinstance(engine, CircuitEngine):
                reservoir = Reservoir(tree_draws(engine, evidence, rng))
            else:
                reservoir = Reservoir(lambda count: engine.sample(count, evidence, rng))
            self.cost = costs.seconds(logs=2 * len(question.sizes))
            self._draw = lambda count: (np.ascontiguousarray(reservoir.take(1, count)[0].T), np.zeros(count))
            self.how = "Drawn from the model conditioned on the evidence, so the draws are independent and unweighted."
        self._top = -math.inf
        self._totals = np.zeros(2)
        self._sums = np.zeros((question.width, 2))

    def advance(self, draws: int) -> None:
        (cells, logs) = self._draw(draws)
        question = self.question
        self.draws += draws
        if (top := max(self._top, float(logs.max()))) == -math.inf:
            return
        if top > self._top:
            shrink = np.exp((self._top - top) * np.array([1, 2]))
            self._top = top
            self._totals = self._totals * shrink
            self._sums = self._sums * shrink
        weights = np.exp(logs - top)
        self._totals += weights.sum(), np.square(weights).sum()
        if not self._total_only:
            rows = slice(-1 if question.targets else 0, None)
            _accumulate(question.codes(cells)[rows], weights, question.first[rows], self._sums)

    @property
    def log_mean(self) -> float:
        return self._top + math.log(self._totals[0] / self.draws) if self._totals[0] else -math.inf

    def estimate(self) -> Floats:
        if not self._totals[0]:
            return np.full(len(self._sums), math.nan)
        return np.minimum(self._sums[:, 0] / self._totals[0], 1)

    def judge(self) -> Verdict:
        total, squares = self._totals.tolist()
        advice = "The evidence is too unlikely for likelihood weighting."
        if not total:
            with suppress(TooLarge):
                if self.question.engine.log_weight(self.question.evidence) == -math.inf:
                    raise impossible()
            return Verdict(math.inf, 0.0, f"None of {self.draws:,} draws agrees with the evidence. {advice}", math.inf)
        ess = total**2 / squares
        p = self.estimate()
        own = self._sums[:, 1]
        errors = np.sqrt(np.maximum(own * (1 - 2 * p) + squares * p**2, 0)) / total
        error = weights_error(ess, self.draws) if self._total_only else error_bound(errors[self.question.asked], ess)
        missed = self._missed(ess)
        verdict = Verdict(error + (math.log1p(missed) if self._total_only else missed / (1 + missed)), ess)
        verdict = verdict._replace(standard_errors=None if self._total_only else errors)
        if ess < min(LEAST_ESS, self.draws / 2):
            problem = f"A few weights dominate, so {self.draws:,} draws are worth only {ess:,.0f}. {advice}"
            return verdict._replace(problem=problem, shortfall=LEAST_ESS / ess)
        if missed > max(error, 0.01):
            problem = f"Cases too rare to have been drawn hold about {missed / (1 + missed):.0%} of the posterior."
            return verdict._replace(problem=f"{problem} {advice}", shortfall=16.0)
        return verdict

    def _missed(self, ess: float) -> float:
        """The weight of the cases that are heavier than any drawn so far, relative to the weight that was found.

        Equal weights look healthy even if a rare cause explains the evidence far better. The exact probability of the
        evidence shows that, if it is cheap. If not, extra draws take a few steps, or all, at random.
        """
        if self._forward is None or self._forward.log_bound < self._top + 1e-9:
            return 0.0
        if self._exact_log_mean is None:
            return max(self._probe(min(4 / len(self.question.variables), 0.5)), self._probe(0.9))
        gap = self._exact_log_mean - self.log_mean
        return math.expm1(min(gap, 700)) if gap > weights_error(ess, self.draws) else 0.0

    @cached_property
    def _exact_log_mean(self) -> float | None:
        engine, evidence = self.question.engine, self.question.evidence
        with suppress(TooLarge):
            return engine.log_weight(evidence) - engine.log_partition if is_easy(engine, evidence) else None
        return None

    def _probe(self, chance: float) -> float:
        """`_missed`, from draws that choose each state uniformly with this chance and are weighted back."""
        network = _directed(self.question.engine)
        evidence = self.question.evidence
        tables = network.tables
        own = tables.own[owners(tables.start)]
        share = np.where(evidence.touched[own], 0.0, chance)
        mixed = network.with_numbers((1 - share) * tables.weights.linear + share * _even(tables))
        count = min(_PROBES, max(2**22 // len(network.cards), 16))
        cells, logs = Forward(mixed, evidence).draw(count, self._rng)
        if not (heavier := logs > self._top + 1e-9).any():
            return 0.0
        cases = np.ascontiguousarray(cells[:, heavier], np.float64)
        logs = logs[heavier]
        logs += tables.log_values(cases) - mixed.tables.log_values(cases) - self.log_mean
        return math.exp(min(np.logaddexp.reduce(logs) - math.log(count), 700))


def _even(tables: Factors) -> Floats:
    """For each row of these conditional tables, the uniform distribution over its positive entries."""
    start = row_starts(tables)
    positive = tables.weights.positive
    return positive / np.repeat(np.diff(offsets(positive)[start]), np.diff(start))


def _directed(engine: Engine) -> Network:
    assert isinstance(engine.structure, Network)
    if engine not in _directed_forms:
        network = oriented(engine.structure)
        if not network.directed and not network.cards.all():
            raise InvalidQuery("This model has continuous variables and no directed form. Use the method 'gibbs'.")
        if not network.directed:
            tables = network.tabulated()
            try:
                network = directed_form(tables, plan_elimination(Hypergraph.of(tables), uses=5))
            except TooLarge as error:
                raise TooLarge(
                    "Drawing parents first needs this model as a Bayesian network, which does not fit the budget "
                    "(pgmbridge.settings.memory). Use the method 'gibbs' for marginals and rows, or 'ais' for log Z."
                ) from error
        _directed_forms[engine] = network
    return _directed_forms[engine]


@lean_kernel
def _accumulate(codes: Ints, weights: Floats, first: Ints, sums: Floats) -> None:
    for low in range(0, len(weights), 256):
        for group in range(0, len(codes), 8):  # several variables at once, so that no sum waits on the one before
            for case in range(low, min(low + 256, len(weights))):
                weight = weights[case]
                for v in range(group, min(group + 8, len(codes))):
                    column = np.uint64(first[v] + codes[v, case])
                    sums[column, 0] += weight
                    sums[column, 1] += weight * weight
