"""Exact inference on a product of tables, by junction trees."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.costs import Allowance
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.jit import kernel
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import Weights
from pgmbridge.inference import conditionals, forward
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction import prediction, slicing
from pgmbridge.inference.junction.batches import COUNT, GUESS, WEIGH, CaseBatch
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.reuse import TreeReuse
from pgmbridge.inference.junction.summation import is_worth_simplifying, summed
from pgmbridge.inference.optimum import Optimum
from pgmbridge.inference.search.questions import best_assignment, ranking_tree
from pgmbridge.inference.search.ranking import ranked
from pgmbridge.inference.simplification import agreeing_states, simplify


class FactorEngine(Engine):
    """A question gets a fresh tree over just the factors that it needs, unless `TreeReuse` has a quicker one."""

    structure: Network

    def __init__(self, network: Network) -> None:
        self.structure = network

    @cached_property
    def _potentials(self) -> Potentials:
        return Potentials(self.structure.tabulated(), self.structure.directed)

    @cached_property
    def _reuse(self) -> TreeReuse:
        return TreeReuse(self._potentials)

    @cached_property
    def _state_start(self) -> Ints:
        return offsets(self.structure.cards)

    def log_weight(self, evidence: Evidence) -> float:
        return self._reuse.answer(evidence, range(0))[0]

    def rescaled(self) -> Engine:
        potentials = self._potentials
        return FactorEngine(Network(replace(potentials.factors, weights=Weights(potentials.logs, True), log_scale=0.0)))

    def marginals(self, evidence: Evidence) -> Posterior:
        return Posterior(self._posteriors(evidence, range(len(evidence.values))))

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        if len(targets) == 1:
            return self._posteriors(evidence, range(targets[0], targets[0] + 1))
        needed = evidence.touched
        needed[list(targets)] = True
        problem = Problem.of(self._potentials, evidence.observed, needed, evidence.softened, targets)
        log_weight, results, _ = summed(problem, evidence, problem.marginals[-1:])
        if log_weight == -math.inf:
            raise impossible()
        table = results[self.structure.cards[evidence.softened].sum() :]
        return table / table.sum()

    def factor_marginals(self, evidence: Evidence) -> tuple[Floats, float]:
        """The posterior probability of every table entry, flat beside the weights, and the evidence's log weight."""
        problem = Problem.of(self._potentials, evidence.observed, None, evidence.softened)
        log_weight, results, _ = summed(problem, evidence, range(len(problem.factors)), counting=True)
        if log_weight == -math.inf:
            raise impossible()
        return results, log_weight

    def expected_counts(self, cells: Floats, counts: Floats | None = None) -> tuple[Floats, Floats]:
        """The total of `factor_marginals` over the cases, each taken `counts` times, and each case's log weight.

        A case with no weight adds nothing.
        """
        masses = None if counts is None else np.ascontiguousarray(counts, np.float64)
        batch = CaseBatch(self._potentials, COUNT, np.ascontiguousarray(cells), masses)
        batch.run(np.arange(cells.shape[1]), np.isnan(cells))
        return batch.counts, batch.log_weights

    def log_weights(self, cells: Floats) -> Floats:
        cells = np.ascontiguousarray(cells)
        partial = np.isnan(cells).any(axis=0)
        if not partial.any():
            return self._potentials.factors.log_values(cells)
        batch = self._batch(WEIGH, cells)
        if batch is None:
            return super().log_weights(cells)
        batch.log_weights[~partial] = self._potentials.factors.log_values(cells.compress(~partial, axis=1))
        return batch.log_weights

    def posteriors(self, cells: Floats, target: int) -> Floats:
        if self.structure.cards[target] > 1 and np.isnan(cells[target]).all() and not self._potentials.are_extreme:
            with suppress(TooLarge):
                return prediction.posteriors(self._potentials, cells, target)
        return super().posteriors(cells, target)

    def best_guesses(self, cells: Floats) -> Floats:
        filled = cells.copy()
        return filled if self._batch(GUESS, filled) else super().best_guesses(cells)

    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        return best_assignment(self._potentials, over, evidence, allowance)

    def ranked(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Iterator[tuple[Floats, float]]:
        if (found := ranking_tree(self._potentials, over, evidence, allowance.left / 10)) is None:
            return super().ranked(over, evidence, allowance)
        solve, order = found
        back = np.argsort(order)[np.argsort(np.argsort(over))]
        return ((values[back], log) for values, log in ranked(solve, order, self.structure.cards, evidence))

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        if self.structure.directed and not evidence.touched.any():
            return forward.draw(self.structure, count, evidence, rng)[0]
        factors = self._potentials.factors
        nothing = Evidence.none(len(factors.cards))
        problem = Problem.of(self._potentials, evidence.observed, evidence.touched, evidence.softened)
        plan = problem.plan(uses=0)
        if is_worth_simplifying(problem, plan):
            simple = simplify(factors.weighted(evidence.soft), agreeing_states(factors.cards, evidence.values))
            engine = FactorEngine(Network(simple.factors))
            size = Problem.of(engine._potentials, nothing.observed, None).plan(uses=0).size
            if simple.factors.cards.sum() < factors.cards.sum() and (size < plan.size or self._potentials.are_extreme):
                return simple.substitution.expand_rows(engine.sample(count, nothing, rng))
        plan = problem.plan(first=plan)
        cutset = problem.free[slicing.cutset(plan, None, merged=False, stored=True)]
        problem, plan = problem.without(plan, cutset)

        def draw(values: Floats, rows: int) -> NDArray[Any]:
            network = conditionals.posterior_network(problem, plan, values, evidence.soft)
            return forward.draw(network, rows, nothing, rng)[0]

        if not len(cutset):
            return draw(evidence.values, count)
        draws = rng.multinomial(count, self.joint(cutset.tolist(), evidence))
        parts = [np.empty((len(factors.cards), 0), np.int8)]
        for entry in np.flatnonzero(draws):
            values = evidence.values.copy()
            values[cutset] = np.unravel_index(entry, factors.cards[cutset])
            parts.append(draw(values, int(draws[entry])))
        return np.hstack(parts).take(rng.permutation(count), axis=1)

    def _posteriors(self, evidence: Evidence, targets: range) -> Floats:
        log_weight, results = self._reuse.answer(evidence, targets)
        if log_weight == -math.inf:
            raise impossible()
        return _normalized(results, self._state_start[targets.start : targets.stop + 1])

    def _batch(self, task: int, cells: Floats) -> CaseBatch | None:
        """The cases with gaps run together, or None if each needs to be simplified on its own."""
        missing = np.isnan(cells)
        partial = np.flatnonzero(missing.any(axis=0))
        if not self._potentials.are_extreme:
            with suppress(TooLarge):
                return CaseBatch(self._potentials, task, cells).run(partial, missing[:, partial])
        return None


@kernel
def _normalized(results: Floats, start: Ints) -> Floats:
    """The results with each marginal totalling 1, so that a certain state has exactly that probability."""
    copy = np.empty(start[-1] - start[0])
    for m in range(len(start) - 1):
        total = 0.0
        for i in range(start[m] - start[0], start[m + 1] - start[0]):
            total += results[i]
        for i in range(start[m] - start[0], start[m + 1] - start[0]):
            copy[i] = results[i] / total
    return copy
