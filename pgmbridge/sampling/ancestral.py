"""Ancestral sampling: likelihood weighting in a directed network, and independent draws from an SPN or an RBM."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, owners
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.random import Seed, generator
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.reach import ancestors, is_easy
from pgmbridge.inference.approximate.tabulation import Tabulated
from pgmbridge.inference.circuit.draws import draw_numbers
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.forward import Forward, draw, oriented
from pgmbridge.sampling.gibbs.chains import Reservoir
from pgmbridge.sampling.gibbs.circuit_chains import tree_draws
from pgmbridge.sampling.importance import ImportanceRun, Proposal
from pgmbridge.sampling.runs import Goal, Sampler
from pgmbridge.variational.ascent import TableAscent
from pgmbridge.variational.modes import heavy_modes

_PROBES = 2048
_PLAIN_DRAWS = 64
_MODES = 3
_REJECTION_SECONDS = 1.0  # predicted

_directed_forms: weakref.WeakKeyDictionary[Engine, Network] = weakref.WeakKeyDictionary()


class Ancestral(Sampler):
    """Ancestral sampling: variables are drawn parents first, and weighted by the likelihood of the evidence.

    Its rows need no weights: each is kept in proportion to its weight or, if that would waste too many, the model is
    conditioned exactly first, as an SPN or an RBM always is. A weighted run has not converged if it is worth fewer than
    100 draws, or half of `n` if that is less. A rare cause that the draws have missed counts as error.
    """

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
        run = self._run(goal, generator(seed), total_only=True)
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

            def propose(size: int) -> tuple[NDArray[Any], Bools]:
                cells, logs = forward.draw(size, rng)
                return cells, rng.standard_exponential(size) > forward.log_bound - logs

            if forward.log_bound > -math.inf:
                cells, tried, _ = reject(propose, count, len(evidence.values), affordable)
                if cells.shape[1] == count:
                    draw_numbers(forward.diagrams, cells, evidence, rng)
                    diagnostics.how = f"Drawn parents first, and kept by rejection at a rate of {count / tried:.3g}."
                    return cells, diagnostics
        if evidence.touched.any():
            diagnostics.how = "Drawn parents first, once the model had been conditioned on the evidence exactly."
        return engine.sample(count, evidence, rng), diagnostics

    def _run(self, goal: Goal, rng: np.random.Generator, total_only: bool = False) -> ImportanceRun:
        return _WeightedRun(self._question, rng, total_only)


def reject(
    propose: Callable[[int], tuple[NDArray[Any], Bools]], count: int, variables: int, most: float, least: float = 0
) -> tuple[NDArray[Any], int, Bools]:
    """Rejection sampling, where `propose` gives so many cases and which of them to keep.

    Returns `count` cases, the draws that they took, and which of the first draws were kept. It gives up with fewer if,
    after `least` draws, it seems to need more than `most`.
    """
    parts: list[NDArray[Any]] = []
    shown = np.zeros(0, np.bool_)
    kept = tried = 0
    while not parts or kept < count:
        needed = count * (tried + 1) / (kept + 1)
        if parts and needed > most and tried >= least:
            break
        cases, is_kept = propose(int(min(max(needed - tried, tried / 4), 2**22 / variables)) + 64)
        places = np.flatnonzero(is_kept)[: count - kept]
        kept += len(places)
        if kept == count:  # the draws after the last case do not count
            is_kept = is_kept[: places.max(initial=-1) + 1]
        tried += len(is_kept)
        parts.append(cases[:, places])
        shown = np.append(shown, is_kept[: ImportanceRun.shown - len(shown)])
    return np.ascontiguousarray(np.hstack(parts)), tried, shown


def forward_proposal(engine: Engine, evidence: Evidence, rng: np.random.Generator) -> Proposal:
    """Likelihood weighting in a network. An SPN or an RBM is conditioned exactly, so its draws need no weights."""
    if isinstance(engine.structure, Network):
        forward = Forward(_directed(engine), evidence)
        how = "Drawn parents first" if engine.structure.directed else "Drawn parents first in the model's directed form"
        how += ", and weighted by the likelihood of the evidence." if evidence.touched.any() else "."
        advice = "The evidence is too unlikely for likelihood weighting."
        return Proposal(lambda count: forward.draw(count, rng), forward.cost, how, advice)
    if isinstance(engine, CircuitEngine):
        reservoir = Reservoir(tree_draws(engine, evidence, rng))
    else:
        reservoir = Reservoir(lambda count: engine.sample(count, evidence, rng))
    return Proposal(
        lambda count: (np.ascontiguousarray(reservoir.take(1, count)[0].T), np.zeros(count)),
        costs.seconds(logs=2 * len(evidence.values)),
        "Drawn from the model conditioned on the evidence, so the draws are independent and unweighted.",
    )


class _WeightedRun(ImportanceRun):
    """Likelihood weighting, which also looks for a rare cause that explains the evidence far better than any drawn."""

    def __init__(self, question: Question, rng: np.random.Generator, total_only: bool) -> None:
        super().__init__(question, forward_proposal(question.engine, question.evidence, rng), total_only)
        self._rng = rng

    def _missed(self, error: float) -> float:
        """The exact probability of the evidence shows it, if that is cheap. If not, extra draws take a few steps at
        random, or nearly all, or aim at the modes that a search finds. Aiming at every variable of a long chain gives
        weights that say nothing, so they also aim only at those to which a mode gives rare states."""
        if not isinstance(self.question.engine.structure, Network) or not self.question.evidence.touched.any():
            return 0.0
        if self._exact_log_mean is None:
            even = np.ones(self.question.width)
            probes = [self._probe(even, chance) for chance in (min(4 / len(self.question.variables), 0.5), 0.9)]
            aimed = [max(self._probe(mode, 1.0), self._probe(mode, self._is_rare(mode))) for mode in self._modes]
            return max(*probes, sum(aimed))
        return self._short_of(self._exact_log_mean, error + 1e-9)

    @cached_property
    def _exact_log_mean(self) -> float | None:
        engine, evidence = self.question.engine, self.question.evidence
        with suppress(TooLarge):
            return engine.log_weight(evidence) - engine.log_partition if is_easy(engine, evidence) else None
        return None

    @cached_property
    def _modes(self) -> list[Floats]:
        """The beliefs of the heaviest modes, as the question's columns."""
        with suppress(TooLarge):
            model = Tabulated(self.question, "likelihood-weighting")
            tables = replace(model.without_barren(), cards=model.problem.tables.cards)
            modes = heavy_modes(TableAscent(tables), 0.0, self._rng)[:_MODES]
            return [model.expand(model.problem, mode.beliefs) for mode in modes]
        return []

    def _is_rare(self, beliefs: Floats) -> Bools:
        """For each variable, whether plain draws follow these beliefs less than half as often as even ones would."""
        question = self.question
        variables = len(question.variables)
        codes = question.codes(self._proposal.draw(_PLAIN_DRAWS)[0])[:variables]
        return beliefs[question.first[:variables, None] + codes].mean(axis=1) < 0.5 / question.sizes[:variables]

    def _probe(self, beliefs: Floats, chance: float | Bools) -> float:
        """The weight of the cases that are heavier than any drawn so far, relative to the weight found.

        It comes from draws in which each cause of the evidence follows `beliefs` with this chance, weighted back.
        """
        network = _directed(self.question.engine)
        evidence = self.question.evidence
        tables = network.tables
        own = tables.own[owners(tables.start)]
        share = np.where(ancestors(network, evidence.touched) & ~evidence.touched, chance, 0.0)[own]
        start = tables.row_starts
        columns = self.question.first[own] + np.arange(len(own)) - start[owners(start)]
        aimed = tables.weights.positive * (beliefs[columns] + 1e-12)
        aimed /= np.repeat(np.add.reduceat(aimed, start[:-1]), np.diff(start))
        mixed = network.with_numbers((1 - share) * tables.weights.linear + share * aimed)
        count = min(_PROBES, max(2**22 // len(network.cards), 16))
        cells, logs = Forward(mixed, evidence).draw(count, self._rng)
        if not (heavier := logs > self._top + 1e-9).any():
            return 0.0
        cases = np.ascontiguousarray(cells[:, heavier], np.float64)
        logs = logs[heavier]
        logs += tables.log_values(cases) - mixed.tables.log_values(cases) - self.log_mean
        return math.exp(min(np.logaddexp.reduce(logs) - math.log(count), 700))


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
