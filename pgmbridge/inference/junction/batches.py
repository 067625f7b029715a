"""Propagation for many cases: in one compiled loop where the tree is small, and pattern by pattern where it is not."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.parallel import over_ranges
from pgmbridge.core.progress import progress
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.contraction import DOWN, DOWN_LOG, UP, UP_LOG
from pgmbridge.inference.junction.potentials import Tables
from pgmbridge.inference.junction.problem import Problem, Solver, restricted_size
from pgmbridge.inference.junction.program import Records
from pgmbridge.inference.junction.propagation import Propagation
from pgmbridge.inference.junction.sweeps import enter, sweep

WEIGH, GUESS, COUNT = range(3)
"""Besides each case's log weight: nothing, the mode of each missing cell, or each table entry's total posterior."""

_PLANNING = 150_000  # what it costs to set up a problem, in entries of a tree


class Batch:
    """Runs one task over the cases in `cells`. `GUESS` fills the cells in place, and `COUNT` adds up `counts`."""

    def __init__(self, tables: Tables, task: int, cells: Floats, masses: Floats | None = None) -> None:
        self._tables, self._task, self._cells = tables, task, cells
        self._masses = np.ones(cells.shape[1]) if masses is None else masses
        self.log_weights: Floats = np.empty(cells.shape[1])
        self.counts: Floats = np.zeros(len(tables.factors.weights) if task == COUNT else 0)

    def run(self, cases: Ints, missing: Bools) -> Batch:
        """Run these cases. `missing` has a column for each."""
        if not len(cases):
            return self
        problem, mixed = self._problem(missing), (missing.any(axis=1) != missing.all(axis=1)).any()
        try:
            plan = problem.plan(uses=0 if mixed else len(cases))
        except TooLarge:
            if not mixed:
                raise
            plan = None
        if plan is None or (mixed and plan.size > 50 * len(plan.order)):
            packed = np.packbits(missing, axis=0).T.copy()
            pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
            groups = np.split(np.argsort(pattern, kind="stable"), np.cumsum(np.bincount(pattern))[:-1])
            if plan is None or _cheaper_apart(plan, missing[problem.free], len(groups)):
                with progress("Rows", len(cases)) as advance:
                    for group in groups:
                        self.run(cases[group], missing[:, group])
                        advance(len(group))
                return self
        self._solve(problem, problem.plan(uses=len(cases)) if mixed else plan, cases)
        return self

    def _problem(self, missing: Bools) -> Problem:
        gaps: Ints = missing.sum(axis=1)
        always, never = gaps == 0, gaps == missing.shape[1]
        watched = np.flatnonzero(~always if self._task == GUESS else ~always & ~never)
        return Problem.of(self._tables, always, ~never if self._task == WEIGH else None, watched)

    def _solve(self, problem: Problem, plan: Plan, cases: Ints) -> None:
        solver = Solver(problem, plan, counting=self._task == COUNT, uses=len(cases))
        wanted = (range(0), problem.readouts, range(len(problem.factors)))[self._task]
        places = offsets(self._tables.factors.cards[problem.watched])
        if len(solver.cut) or len(solver.job.program.segments) > 1 or solver.seconds > 0.1:
            with progress("Rows", len(cases)) as advance:
                for case in cases.tolist():
                    self.log_weights[case], results = solver.solve(self._cells[:, case].copy(), {}, wanted)
                    if self._task == COUNT:
                        self.counts += self._masses[case] * results
                    elif self._task == GUESS and self.log_weights[case] > -math.inf:
                        _guess(results, places, problem.watched, self._cells, case)
                    advance(1)
            return
        work = float(solver.job.program.slots["work"].sum())
        for counts in over_ranges(
            self._piece(solver, wanted, places, problem.watched, cases), len(cases), work, "Rows"
        ):
            if self._task == COUNT:
                self.counts += counts

    def _piece(self, solver: Solver, wanted: range, places: Ints, watched: Ints, cases: Ints) -> Callable[..., Floats]:
        job, values = solver.job, len(self._cells)
        shared = (job.program.slots, job.links, self._task, wanted.start, wanted.stop, places, watched, self._cells)

        def piece(first: int, stop: int) -> Floats:
            propagation, pending = Propagation(job), cases[first:stop]
            propagation.results.fill(0.0)
            for in_logs in (False, True):
                if len(pending):
                    own = (in_logs, pending, np.empty(values), self._masses, self.log_weights)
                    _run_cases(*propagation.arguments(in_logs), *shared, *own)
                    pending = pending[np.isnan(self.log_weights[pending])]
            self.log_weights[cases[first:stop]] += job.log_scale
            return propagation.results

        return piece


def _cheaper_apart(plan: Plan, missing: Bools, patterns: int) -> bool:
    """Whether a small tree for each pattern of missing cells beats one tree for all."""
    cases = missing.shape[1]
    tried = [missing[:, case].copy() for case in range(0, cases, -(-cases // 16))]
    size = np.mean([restricted_size(plan.graph.cards, plan.start, plan.members, present) for present in tried])
    return bool(patterns * (_PLANNING + 100 * len(plan.home)) + cases * size < cases * plan.sizes.sum())


@lean_kernel
def _guess(results: Floats, places: Ints, watched: Ints, cells: Floats, case: int) -> None:
    for w in range(len(watched)):
        best = places[w]
        for at in range(places[w], places[w + 1]):
            best = at if results[at] > results[best] else best
        cells[watched[w], case] = best - places[w]


@lean_kernel
def _run_cases(
    nodes: Records,
    ports: Records,
    maps: Ints,
    slots: Records,
    tables: Floats,
    sources: Floats,
    sinks: Floats,
    buffer: Floats,
    initial: Records,
    links: Ints,
    task: int,
    first: int,
    stop: int,
    places: Ints,
    watched: Ints,
    cells: Floats,
    in_logs: bool,
    cases: Ints,
    values: Floats,
    masses: Floats,
    log_weights: Floats,
) -> None:
    zero: Any = np.int64(0)  # a literal would compile `sweep` a second time
    for case in cases:
        for v in range(len(values)):
            values[v] = cells[v, case]
        enter(initial, slots, links, values, sources, first, stop, in_logs)
        for at in range(places[-1] if task == GUESS else 0):
            sinks[at] = 0.0
        for down in range(1 + (task != WEIGH)):
            operation: Any = np.int64((DOWN_LOG if in_logs else DOWN) if down else (UP_LOG if in_logs else UP))
            total = sweep(
                nodes,
                ports,
                maps,
                slots,
                tables,
                sources,
                sinks,
                buffer,
                operation,
                zero,
                len(nodes),
                masses[case],
            )
            if not down:
                log_weights[case] = total
            if not total > -math.inf:
                break
        if task == GUESS and log_weights[case] > -math.inf:
            _guess(sinks, places, watched, cells, case)
