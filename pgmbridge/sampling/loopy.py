"""Loopy belief propagation, and the Bethe estimate of log Z (Yedidia, Freeman and Weiss, 2005).

Messages are logs, and factors send theirs one after another, in breadth-first order and back. That is exact after
one round if the factor graph is a tree.
"""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.budget import format_count, require_time
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery
from pgmbridge.core.evidence import impossible
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.core.progress import progress
from pgmbridge.sampling.constraints import Constrained
from pgmbridge.sampling.gibbs.sweeps import Incidence
from pgmbridge.sampling.questions import Question
from pgmbridge.sampling.reports import Checkpoint, Diagnostics
from pgmbridge.sampling.runs import Goal
from pgmbridge.sampling.tabulation import Tabulated


def posterior(
    question: Question,
    *,
    damping: float = 0.3,
    iterations: int = 500,
    tolerance: float = 1e-8,
    seconds: float | None = None,
) -> tuple[Floats, Diagnostics]:
    """A joint table comes by the chain rule, from one more run for each state of the earlier targets."""
    goal, model = Goal.of_iterations(iterations, tolerance, seconds), Tabulated(question, "loopy")
    run = _Propagation(model.problem, damping)
    diagnostics = run.converge(question, goal, None if question.targets else model)
    columns = model.expand(model.problem, run.beliefs)
    if not question.targets:
        return columns, diagnostics
    targets = list(question.targets)
    runs = math.prod(question.sizes[targets[:-1]].tolist())
    what = f"A joint table from {format_count(runs)} runs of 'loopy'"
    require_time((runs - 1) * (diagnostics.iterations or 1) * run.cost, what, "Name fewer targets.")
    table = columns[question.first[targets[0]] :][: question.sizes[targets[0]]]
    for depth, target in enumerate(targets[1:], 1):
        table = np.repeat(table[:, None], question.sizes[target], axis=1)
        for entry in np.flatnonzero(table[:, 0]):
            states = np.unravel_index(entry, question.sizes[targets[:depth]])
            try:
                problem = Constrained(model.problem.network, model.problem.evidence.fixing(targets[:depth], states)[0])
                run = _Propagation(problem, damping)
                diagnostics.problem = run.converge(question, goal).problem or diagnostics.problem
                table[entry] *= model.expand(problem, run.beliefs)[question.first[target] :][: table.shape[1]]
            except ImpossibleEvidence:
                table[entry] = 0.0
        table = table.ravel()
    if not table.any():
        raise impossible()
    columns[question.asked] = table / table.sum()
    return columns, diagnostics


def log_partition(
    question: Question,
    *,
    damping: float = 0.3,
    iterations: int = 500,
    tolerance: float = 1e-8,
    seconds: float | None = None,
) -> tuple[float, Diagnostics]:
    goal = Goal.of_iterations(iterations, tolerance, seconds)
    run = _Propagation(Tabulated(question, "loopy").problem, damping)
    diagnostics = run.converge(question, goal)
    return run.bethe(), diagnostics


class _Propagation:
    """The message from each factor to each of its variables, and every state's total of them."""

    def __init__(self, problem: Constrained, damping: float) -> None:
        if not isinstance(damping, int | float | np.floating) or not 0 <= damping < 1:
            raise InvalidQuery(
                f"The option 'damping' is the share of the old message, from 0 to below 1, not {damping!r}."
            )
        self._tables = tables = _merged(problem.tables)
        around = Incidence.of(tables.cards, tables.scope, owners(tables.scope_start))
        order, self._is_tree = _breadth_first(tables.scope_start, tables.scope, around.start, around.factors)
        self._order, self._damping = np.append(order[::-1], order), 0.0 if self._is_tree else float(damping)
        self._state_start, self._message_start = offsets(tables.cards), offsets(tables.cards[tables.scope])
        self._messages, self._totals = np.zeros(self._message_start[-1]), np.zeros(self._state_start[-1])
        self._scratch = np.empty(int(np.diff(tables.start).max(initial=1)) + 2 * int(tables.cards.max()))
        self._log_sums = np.zeros(len(tables))
        self.cost = 3e-8 * float(np.diff(tables.start) @ np.diff(tables.scope_start)) + 1e-4

    def converge(self, question: Question, goal: Goal, model: Tabulated | None = None) -> Diagnostics:
        """Pass messages until no belief changes by more than the tolerance. A `model` asks for checkpoints."""
        diagnostics, beliefs, done, change = Diagnostics(question.variables), self.beliefs, 0, math.inf
        with progress("Passing messages", goal.draws) as advance:
            while goal.unsettled(change, done):
                self._pass(self._order, self._damping if done else 0.0)
                before, beliefs, done = beliefs, self.beliefs, done + 1
                change = 0.0 if self._is_tree else float(np.abs(beliefs - before).max()) / (1 - self._damping)
                if model is not None and done & (done - 1) == 0:
                    estimate = model.expand(model.problem, beliefs)[question.shown]
                    diagnostics.checkpoints.append(Checkpoint(done, goal.elapsed, estimate))
                advance(1)
        diagnostics.iterations = done
        if self._is_tree:
            diagnostics.how, diagnostics.error = "The factor graph is a tree, so the answer is exact.", 0.0
        else:
            diagnostics.how = "The factor graph has loops, so the answer is biased by an amount that is not known."
        advice = "Raise `damping` or `iterations`, or use the method 'gibbs'."
        diagnostics.problem = goal.unsettled_problem(change, done, advice)
        return diagnostics

    @property
    def beliefs(self) -> Floats:
        return np.exp(self._totals - np.repeat(self._variable_sums(), self._tables.cards))

    def bethe(self) -> float:
        self._pass(np.arange(len(self._tables)), 1.0)
        degrees = np.bincount(self._tables.scope, minlength=len(self._tables.cards))
        return float(self._log_sums.sum() + (1 - degrees) @ self._variable_sums()) + self._tables.log_scale

    def _variable_sums(self) -> Floats:
        sums = np.logaddexp.reduceat(self._totals, self._state_start[:-1])
        if sums.min() == -math.inf:
            raise impossible()
        return sums

    def _pass(self, order: Ints, damping: float) -> None:
        t = self._tables
        _send(
            order, damping, t.scope_start, t.scope, t.strides, t.start, t.weights.logs, self._state_start,
            self._message_start, self._messages, self._totals, self._log_sums, self._scratch,
        )  # fmt: skip


def _merged(tables: Factors) -> Factors:
    """Factors over the same two or more variables as one, since they would make a loop where the graph has none."""
    prints = np.diff(np.append(np.uint64(0), np.cumsum((tables.scope.astype(np.uint64) + 1) ** 3))[tables.scope_start])
    several = np.flatnonzero(np.diff(tables.scope_start) > 1)
    _, inverse, counts = np.unique(prints[several], return_inverse=True, return_counts=True)
    groups = defaultdict(list)
    for f in several[counts[inverse] > 1].tolist():
        groups[tuple(sorted(tables.scopes[f]))].append(f)
    if not (repeated := {scope: group for scope, group in groups.items() if len(group) > 1}):
        return tables
    products = [
        np.sum([tables.log_table(f).transpose(np.argsort(tables.scopes[f])) for f in group], axis=0)
        for group in repeated.values()
    ]
    rest = tables.take(np.delete(np.arange(len(tables)), np.concatenate(list(repeated.values()))))
    return rest.times(Factors.of(tables.cards, list(repeated), products, in_logs=True))


@kernel
def _breadth_first(scope_start: Ints, scope: Ints, start: Ints, factors: Ints) -> tuple[Ints, bool]:
    """The factors in breadth-first order, and whether they form a forest."""
    count = len(scope_start) - 1
    order, queued, reached = np.empty(count, np.int64), np.zeros(count, np.bool_), np.zeros(len(start), np.bool_)
    found, root, is_tree = 0, 0, True
    for at in range(count):
        if at == found:
            while queued[root]:
                root += 1
            order[found], queued[root], found = root, True, found + 1
        for v in scope[scope_start[order[at]] : scope_start[order[at] + 1]]:
            for f in factors[start[v] : start[v] if reached[v] else start[v + 1]]:
                is_tree &= f == order[at] or not queued[f]
                if not queued[f]:
                    order[found], queued[f], found = f, True, found + 1
            reached[v] = True
    return order, is_tree


@inline_kernel
def _outer_sum(out: Floats, size: int, terms: Floats) -> int:
    """Give the first `size` entries of `out` a last axis along which `terms` are added. Returns their new number."""
    for i in range(size - 1, -1, -1):
        base = out[i]
        for s in range(len(terms)):
            out[i * len(terms) + s] = base + terms[s]
    return size * len(terms)


@lean_kernel
def _send(
    order: Ints, damping: float, scope_start: Ints, scope: Ints, strides: Ints, start: Ints, logs: Floats,
    state_start: Ints, message_start: Ints, messages: Floats, totals: Floats, log_sums: Floats, scratch: Floats,
) -> None:  # fmt: skip
    """Update these factors' messages, and record the log of each one's unnormalised belief.

    A state that reaches weight zero is impossible, and stays so.
    """
    for f in order:
        size, entries = 1, start[f + 1] - start[f]
        scratch[0] = 0.0
        for k in range(scope_start[f], scope_start[f + 1]):
            total, old = totals[state_start[scope[k]] :], messages[message_start[k] : message_start[k + 1]]
            incoming = scratch[entries : entries + len(old)]
            for s in range(len(old)):
                incoming[s] = total[s] - old[s] if total[s] > -math.inf else -math.inf
            size = _outer_sum(scratch, size, incoming)
        for at in range(entries):
            scratch[at] += logs[start[f] + at]
        log_sums[f] = scratch[0]
        for k in range(scope_start[f], scope_start[f + 1]):
            total, old = totals[state_start[scope[k]] :], messages[message_start[k] : message_start[k + 1]]
            new, peak, highest = scratch[entries : entries + len(old)], -math.inf, -math.inf
            for s in range(len(old)):
                top, mass = -math.inf, 0.0
                for run in range(s * strides[k], entries, len(old) * strides[k]):
                    for at in range(run, run + strides[k]):
                        top = max(top, scratch[at])
                for run in range(s * strides[k], entries, len(old) * strides[k]):
                    for at in range(run, run + strides[k]):
                        mass += math.exp(scratch[at] - top) if scratch[at] > -math.inf else 0.0
                new[s] = top + math.log(mass)
                highest = max(highest, new[s])
            if damping == 1:
                mass = 0.0
                for s in range(len(old)):
                    mass += math.exp(new[s] - highest)
                log_sums[f] = highest + math.log(mass)
                break
            for s in range(len(old)):
                if new[s] > -math.inf:
                    new[s] = old[s] + (1 - damping) * (new[s] - total[s])
                    peak = max(peak, new[s])
            for s in range(len(old)):
                if new[s] > -math.inf:
                    new[s] = max(new[s] - peak, -1e12)
                    total[s] += new[s] - old[s]
                    old[s] = new[s]
                else:
                    total[s] = -math.inf
