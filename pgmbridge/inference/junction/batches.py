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

WEIGH, GUESS, PREDICT, COUNT = range(4)
"""What is wanted besides each case's log weight: nothing, the mode of each missing cell, the posterior of a target, or
each table entry's total posterior."""


class _Cases(NamedTuple):
    """The cases, how many times each counts, and where their log weights and the target's posteriors go."""

    cells: Floats
    masses: Floats
    log_weights: Floats
    weights: Floats


class _BatchTask(NamedTuple):
    """A task, the range of tables that it wants, and where the marginal of each watched variable lies."""

    kind: int
    wanted: tuple[int, int]
    watched: Ints
    places: Ints


class CaseBatch:
    """Runs one task over the cases in `cells`.

    `GUESS` fills the cells in place, `PREDICT` writes the `weights` of the target's states, and `COUNT` adds `counts`.
    """

    def __init__(
        self, potentials: Potentials, task: int, cells: Floats, masses: Floats | None = None, target: int = -1
    ) -> None:
        self._potentials = potentials
        self._task = task
        self.log_weights: Floats = np.empty(cells.shape[1])
        self.counts: Floats = np.zeros(len(potentials.factors.weights) if task == COUNT else 0)
        self.weights: Floats = np.zeros((potentials.factors.cards[target] if task == PREDICT else 0, cells.shape[1]))
        self._target = np.array([target] if task == PREDICT else [], np.int64)
        masses = np.ones(cells.shape[1]) if masses is None else masses
        self._cases = _Cases(cells, masses, self.log_weights, self.weights)

    def run(self, cases: Ints, missing: Bools) -> CaseBatch:
        """Run these cases. `missing` has a column for each."""
        if not len(cases):
            return self
        always = ~np.asarray(missing.any(axis=1))  # observed
        never = np.asarray(missing.all(axis=1))
        watched = np.append(self._target, np.flatnonzero(~always if self._task == GUESS else ~always & ~never))
        needed = ~never
        needed[self._target] = True
        problem = Problem.of(self._potentials, always, needed if self._task in (WEIGH, PREDICT) else None, watched)
        if not (always | never).all() and (groups := _groups_if_cheaper(problem, missing)):
            with progress("Rows", len(cases)) as advance:
                for group in groups:
                    self.run(cases[group], missing[:, group])
                    advance(len(group))
        else:
            self._solve(problem, cases)
        return self

    def _solve(self, problem: Problem, cases: Ints) -> None:
        sliced = SlicedTree(problem, problem.plan(uses=len(cases) / 40), counting=self._task == COUNT)
        tree = sliced.tree
        cells, masses, log_weights, _ = self._cases
        wanted = (range(0), problem.marginals, problem.marginals[:1], range(len(problem.factors)))[self._task]
        places = offsets(self._potentials.factors.cards[problem.watched])
        task = _BatchTask(self._task, (wanted.start, wanted.stop), problem.watched, places)
        if len(sliced.cutset) or tree.program.is_shared or not tree.program.is_brief:
            with progress("Rows", len(cases)) as advance:
                for case in cases.tolist():
                    shortfall, results = sliced.solve(cells[:, case].copy(), {}, wanted)
                    log_weights[case] = tree.log_scale + shortfall
                    if len(results) and self._task == COUNT:
                        self.counts += masses[case] * results
                    elif len(results):
                        _record(task, results, self._cases, case)
                    advance(1)
            return

        def piece(first: int, stop: int) -> Floats:
            propagation = TreePropagation(tree)
            values = np.empty(len(cells))
            own = cases[first:stop]
            _run_cases(propagation.space, propagation.inlets, task, self._cases, own, values, propagation.in_logs)
            if len(underflowed := own[np.isnan(log_weights[own])]):
                propagation.use_logs()
                _run_cases(propagation.space, propagation.inlets, task, self._cases, underflowed, values, True)
            log_weights[own] += tree.log_scale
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
def _record(task: _BatchTask, results: Floats, data: _Cases, case: int) -> None:
    """Take the target's posterior or the modes from one case's marginals, and clear those for the next."""
    for state in range(len(data.weights)):
        data.weights[state, case] = results[state]
        results[state] = 0.0
    for w in range(len(task.watched) if task.kind == GUESS else 0):
        best = task.places[w]
        for at in range(task.places[w], task.places[w + 1]):
            best = at if results[at] > results[best] else best
        data.cells[task.watched[w], case] = best - task.places[w]
        for at in range(task.places[w], task.places[w + 1]):
            results[at] = 0.0


@lean_kernel
def _run_cases(
    space: TreeArrays, inlets: Inlets, task: _BatchTask, data: _Cases, cases: Ints, values: Floats, in_logs: bool
) -> None:
    """Propagate each case. One that needs logs and does not have them gets the log weight NaN."""
    zero: Any = np.int64(0)  # a literal would compile the passes a second time
    with_rows = len(cases) > 0  # and so would `True`
    for case in cases:
        for v in range(len(values)):
            values[v] = data.cells[v, case]
        enter(space, inlets, values, task.wanted)
        data.log_weights[case] = collect(space, zero, len(space.nodes), in_logs, with_rows)
        if task.kind == WEIGH or not data.log_weights[case] > -math.inf:
            continue
        distribute(space, zero, len(space.nodes), in_logs, with_rows, data.masses[case])
        _record(task, space.results, data, case)
