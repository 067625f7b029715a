"""Exact inference on a product of tables, by junction trees."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.budget import settings
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.results import Posterior
from pgmbridge.inference import conditionals, forward
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction.batches import COUNT, GUESS, WEIGH, Batch
from pgmbridge.inference.junction.calibration import Calibration
from pgmbridge.inference.junction.maximization import maximize
from pgmbridge.inference.junction.potentials import Tables
from pgmbridge.inference.junction.problem import Problem, Solver, normalized
from pgmbridge.inference.junction.propagation import Propagation

# A rough model of time, which only ever chooses between two routes to the same answer.
_PLAN_SECONDS, _VARIABLE_SECONDS, _ENTRY_SECONDS = 3e-4, 4e-6, 3e-9
_WORK_SECONDS, _CALIBRATION_SECONDS = 8e-10, 5e-8
_CALIBRATION_BYTES, _MOST_CALIBRATED = 40, 1e8


class FactorEngine(Engine):
    """Each question gets a tree over just the factors that it needs, with the evidence sliced out.

    Once those trees have cost as much as calibrating the whole model would, it is calibrated. Each later question
    takes whichever route is predicted to be quicker.
    """

    structure: Network

    def __init__(self, network: Network) -> None:
        self.structure = network
        self._calibration: Calibration | None = None
        self._spent, self._asked, self._price = 0.0, 0, 0.0

    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.structure.tabulated(), self.structure.directed)

    @cached_property
    def _state_start(self) -> Ints:
        return offsets(self.structure.cards)

    def log_weight(self, evidence: Evidence) -> float:
        return self._answer(evidence, range(0))[0]

    def marginals(self, evidence: Evidence) -> Posterior:
        return Posterior(self._posteriors(evidence, range(len(evidence.values))))

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        if len(targets) == 1:
            return self._posteriors(evidence, range(targets[0], targets[0] + 1))
        needed, soft = evidence.touched, evidence.softened
        needed[list(targets)] = True
        problem = Problem.of(self._tables, evidence.observed, needed, soft, targets)
        weight, results = Solver(problem, problem.plan()).solve(evidence.values, evidence.soft, problem.readouts[-1:])
        if weight == -math.inf:
            raise impossible()
        table = results[self.structure.cards[soft].sum() :]
        return table / table.sum()

    def factor_marginals(self, evidence: Evidence) -> tuple[Floats, float]:
        """The posterior probability of every table entry, flat beside the weights, and the evidence's log weight."""
        problem = Problem.of(self._tables, evidence.observed, None, evidence.softened)
        solver = Solver(problem, problem.plan(), counting=True)
        weight, results = solver.solve(evidence.values, evidence.soft, range(len(problem.factors)))
        if weight == -math.inf:
            raise impossible()
        return results, weight

    def expected_counts(self, cells: Floats, counts: Floats | None = None) -> tuple[Floats, Floats]:
        """The total of `factor_marginals` over the cases, each taken `counts` times, and each case's log weight.

        A case with no weight adds nothing.
        """
        masses = None if counts is None else np.ascontiguousarray(counts, np.float64)
        batch = Batch(self._tables, COUNT, np.ascontiguousarray(cells), masses)
        batch.run(np.arange(cells.shape[1]), np.isnan(cells))
        return batch.counts, batch.log_weights

    def log_weights(self, cells: Floats) -> Floats:
        missing, cells = np.isnan(cells), np.ascontiguousarray(cells)
        partial = missing.any(axis=0)
        if not partial.any():
            return self._tables.factors.log_values(cells)
        logs = Batch(self._tables, WEIGH, cells).run(np.flatnonzero(partial), missing[:, partial]).log_weights
        logs[~partial] = self._tables.factors.log_values(cells.compress(~partial, axis=1))
        return logs

    def best_guesses(self, cells: Floats) -> Floats:
        missing, filled = np.isnan(cells), cells.copy()
        partial = missing.any(axis=0)
        Batch(self._tables, GUESS, filled).run(np.flatnonzero(partial), missing[:, partial])
        return filled

    def maximize(self, over: Ints, evidence: Evidence) -> tuple[Floats, float]:
        return maximize(self._tables, over, evidence)

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        if self.structure.directed and not evidence.touched.any():
            return forward.draw(self.structure, count, evidence, rng)[0]
        problem = Problem.of(self._tables, evidence.observed, evidence.touched, evidence.softened)
        problem, plan, cut = problem.sliced(problem.plan(), merged=False, stored=True)

        def draw(values: Floats, rows: int) -> NDArray[Any]:
            network = conditionals.posterior_network(problem, plan, values, evidence.soft)
            return forward.draw(network, rows, Evidence.none(len(values)), rng)[0]

        if not len(cut):
            return draw(evidence.values, count)
        draws, parts = rng.multinomial(count, self.joint(cut.tolist(), evidence)), []
        for entry in np.flatnonzero(draws):
            values = evidence.values.copy()
            values[cut] = np.unravel_index(entry, self.structure.cards[cut])
            parts.append(draw(values, int(draws[entry])))
        if len(parts) == 1:
            return parts[0]
        return np.hstack([np.empty((len(evidence.values), 0), np.int8), *parts]).take(rng.permutation(count), axis=1)

    def _posteriors(self, evidence: Evidence, targets: range) -> Floats:
        weight, posteriors = self._answer(evidence, targets)
        if weight == -math.inf:
            raise impossible()
        return posteriors

    def _answer(self, evidence: Evidence, targets: range) -> tuple[float, Floats]:
        """The evidence's log weight and, if it has any, the posteriors of a range of variables."""
        if (calibration := self._calibration) is None:
            return self._answer_afresh(self._problem(evidence, targets), evidence, targets)
        try:
            propagation = calibration.idle.pop()
        except IndexError:
            propagation = Propagation(calibration.job)
        first = len(calibration.job.program.nodes)
        work = propagation.start(evidence.values, evidence.soft, range(first + targets.start, first + targets.stop))
        if work * _WORK_SECONDS > _PLAN_SECONDS:
            problem = self._problem(evidence, targets)
            if _quicker_afresh(problem, calibration, work * _WORK_SECONDS):
                calibration.idle.append(propagation)
                return self._answer_afresh(problem, evidence, targets)
        weight, posteriors = propagation.collect(), np.empty(0)
        if targets and weight > -math.inf:
            posteriors = normalized(propagation.distribute(), self._state_start[targets.start : targets.stop + 1])
        calibration.idle.append(propagation)  # not after Ctrl-C, when a thread may still be writing to it
        return weight, posteriors

    def _problem(self, evidence: Evidence, targets: range) -> Problem:
        needed, soft = evidence.touched, [v for v in evidence.soft if v not in targets]
        needed[targets.start : targets.stop] = True
        watched = np.append(np.arange(targets.start, targets.stop), np.array(soft, np.int64))
        return Problem.of(self._tables, evidence.observed, None if len(targets) == len(needed) else needed, watched)

    def _answer_afresh(self, problem: Problem, evidence: Evidence, targets: range) -> tuple[float, Floats]:
        plan = problem.plan()
        weight, results = Solver(problem, plan).solve(evidence.values, evidence.soft, problem.readouts[: len(targets)])
        self._spent, self._asked = self._spent + _fresh_seconds(problem, plan.size), self._asked + 1
        if self._asked > 2 and self._spent > self._price:
            self._calibrate_if_due()
        start = self._state_start[targets.start : targets.stop + 1]
        return weight, normalized(results, start - start[0]) if targets and weight > -math.inf else np.empty(0)

    def _calibrate_if_due(self) -> None:
        count, self._price = len(self.structure.cards), math.inf
        whole = Problem.of(self._tables, np.zeros(count, np.bool_), None, np.arange(count))
        try:
            plan = whole.plan(uses=0)
            price = _fresh_seconds(whole, 0) + _CALIBRATION_SECONDS * min(plan.size, _MOST_CALIBRATED)
            if self._spent < price:
                self._price = price
            elif count and plan.size < 100 * _MOST_CALIBRATED:
                plan = whole.plan(uses=min(100, 1e9 / max(plan.size, 1)))
                if plan.size < min(_MOST_CALIBRATED, settings.memory / _CALIBRATION_BYTES):
                    self._calibration = Calibration.of(whole, plan)
        except TooLarge:
            return  # the whole graph is out of reach, though the parts that were asked about are not


def _quicker_afresh(problem: Problem, calibration: Calibration, seconds: float) -> bool:
    """Whether a new tree would take less than `seconds`. It is planned only if that is cheap beside them."""
    if _fresh_seconds(problem, calibration.size_among(problem.free)) < seconds:
        return True
    return 3 * _fresh_seconds(problem, 0) < seconds and _fresh_seconds(problem, problem.plan(uses=0).size) < seconds


def _fresh_seconds(problem: Problem, size: float) -> float:
    return _PLAN_SECONDS + _VARIABLE_SECONDS * len(problem.free) + _ENTRY_SECONDS * size
