"""Propagation for many cases: in one compiled loop where the tree is small, and pattern by pattern where it is not."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.parallel import over_ranges
from pgmbridge.core.progress import progress
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.contraction import TreeArrays
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.propagation import TreePropagation
from pgmbridge.inference.junction.slicing import SlicedTree
from pgmbridge.inference.junction.sweeps import Inlets, collect, distribute, enter

WEIGH, GUESS, COUNT = range(3)
"""Besides each case's log weight: nothing, the mode of each missing cell, or each table entry's total posterior."""


class _Cases(NamedTuple):
    """The cases, how many times each counts, and where their log weights go."""

    cells: Floats
    masses: Floats
    log_weights: Floats


class _BatchTask(NamedTuple):
    """A task, the range of tables that it wants, and where the marginal of each watched variable lies."""

    kind: int
    wanted: tuple[int, int]
    watched: Ints
    places: Ints


class CaseBatch:
    """Runs one task over the cases in `cells`. `GUESS` fills the cells in place, and `COUNT` adds up `counts`."""

    def __init__(self, potentials: Potentials, task: int, cells: Floats, masses: Floats | None = None) -> None:
        self._potentials = potentials
        self._task = task
        self.log_weights: Floats = np.empty(cells.shape[1])
        self.counts: Floats = np.zeros(len(potentials.factors.weights) if task == COUNT else 0)
        self._cases = _Cases(cells, np.ones(cells.shape[1]) if masses is None else masses, self.log_weights)

    def run(self, cases: Ints, missing: Bools) -> CaseBatch:
        """Run these cases. `missing` has a column for each."""
        if not len(cases):
            return self
        always = ~np.asarray(missing.any(axis=1))  # observed
        never = np.asarray(missing.all(axis=1))
        watched = np.flatnonzero(~always if self._task == GUESS else ~always & ~never)
        problem = Problem.of(self._potentials, always, ~never if self._task == WEIGH else None, watched)
        if not (always | never).all() and (groups := _groups_if_cheaper(problem, missing)):
            with progress("Rows", len(cases)) as advance:
                for group in groups:
                    self.run(cases[group], missing[:, group])
                    advance(len(group))
        else:
            self._solve(problem, cases)
        return self

    def _solve(self, problem: Problem, cases: Ints) -> None:
        sliced = SlicedTree(problem, problem.plan(uses=len(cases)), counting=self._task == COUNT)
        tree = sliced.tree
        cells, masses, log_weights = self._cases
        wanted = (range(0), problem.marginals, range(len(problem.factors)))[self._task]
        places = offsets(self._potentials.factors.cards[problem.watched])
        task = _BatchTask(self._task, (wanted.start, wanted.stop), problem.watched, places)
        if (
            len(sliced.cutset)
            or tree.program.is_shared
            or len(tree.program.segments) > 1
            or tree.program.segments[0].large
        ):
            with progress("Rows", len(cases)) as advance:
                for case in cases.tolist():
                    shortfall, results = sliced.solve(cells[:, case].copy(), {}, wanted)
                    log_weights[case] = tree.log_scale + shortfall
                    if self._task == COUNT:
                        self.counts += masses[case] * results
                    elif self._task == GUESS and log_weights[case] > -math.inf:
                        _guess(task, results, cells, case)
                    advance(1)
            return

        def piece(first: int, stop: int) -> Floats:
            propagation = TreePropagation(tree)
            values = np.empty(len(cells))
            pending = cases[first:stop]
            while len(pending):
                _run_cases(
                    propagation.space, propagation.inlets, task, self._cases, pending, values, propagation.in_logs
                )
                if len(pending := pending[np.isnan(log_weights[pending])]):
                    propagation.use_logs()
            log_weights[cases[first:stop]] += tree.log_scale
            return propagation.results

        for counts in over_ranges(piece, len(cases), 2e9 * float(tree.program.nodes["work"].sum()), "Rows"):
            if self._task == COUNT:
                self.counts += counts


def _groups_if_cheaper(problem: Problem, missing: Bools) -> list[Ints]:
    """The cases by their pattern of missing cells, if a small tree for each pattern beats one tree for all."""
    try:
        plan = problem.plan(uses=0)
    except TooLarge:
        plan = None
    if plan is not None and plan.size <= 50 * len(plan.order):
        return []
    packed = np.packbits(missing, axis=0).T.copy()
    pattern = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_inverse=True)[1]
    groups = np.split(np.argsort(pattern, kind="stable"), np.cumsum(np.bincount(pattern))[:-1])
    return groups if plan is None or _cheaper_apart(plan, missing[problem.free], len(groups)) else []


def _cheaper_apart(plan: Plan, missing: Bools, patterns: int) -> bool:
    cases = missing.shape[1]
    tried = missing[:, :: -(-cases // 16)]
    cards = np.where(tried, plan.graph.cards[:, None], 1.0)[plan.members]
    with np.errstate(over="ignore"):
        size = np.multiply.reduceat(cards, plan.start[:-1]).sum(axis=0).mean()
    apart = costs.seconds(calls=patterns * (300 + len(plan.home) / 5), entries=2 * cases * size)
    return bool(apart < costs.seconds(entries=2 * cases * plan.sizes.sum()))


@lean_kernel
def _guess(task: _BatchTask, results: Floats, cells: Floats, case: int) -> None:
    for w in range(len(task.watched)):
        best = task.places[w]
        for at in range(task.places[w], task.places[w + 1]):
            best = at if results[at] > results[best] else best
        cells[task.watched[w], case] = best - task.places[w]


@lean_kernel
def _run_cases(
    space: TreeArrays, inlets: Inlets, task: _BatchTask, data: _Cases, cases: Ints, values: Floats, in_logs: bool
) -> None:
    """Propagate each case. One that needs logs and does not have them gets the log weight NaN."""
    zero: Any = np.int64(0)  # a literal would compile the passes a second time
    with_rows = len(cases) > 0
    for case in cases:
        for v in range(len(values)):
            values[v] = data.cells[v, case]
        enter(space, inlets, values, task.wanted)
        data.log_weights[case] = collect(space, zero, len(space.nodes), in_logs, with_rows)
        if task.kind == WEIGH or not data.log_weights[case] > -math.inf:
            continue
        for at in range(task.places[-1] if task.kind == GUESS else 0):
            space.results[at] = 0.0
        distribute(space, zero, len(space.nodes), in_logs, with_rows, data.masses[case])
        if task.kind == GUESS:
            _guess(task, space.results, data.cells, case)
