"""Loopy belief propagation, and the Bethe estimate of log Z (Yedidia, Freeman and Weiss, 2005).

Messages are logs, and factors send theirs one after another, in breadth-first order and back. That is exact after
one round if the factor graph is a tree.
"""

from __future__ import annotations

import math
from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, offsets, spans
from pgmbridge.core.budget import format_count, require_time
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, TooLarge
from pgmbridge.core.evidence import impossible
from pgmbridge.core.factors import Factors, table_size
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.progress import progress
from pgmbridge.inference.approximate.constraints import Constrained
from pgmbridge.inference.approximate.diagnostics import Checkpoint, Diagnostics
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.tabulation import Tabulated
from pgmbridge.variational.ascent import TableAscent
from pgmbridge.variational.graph import FlatGraph, breadth_first
from pgmbridge.variational.iterations import Iterations
from pgmbridge.variational.mini_buckets import MiniBuckets
from pgmbridge.variational.modes import lower_bound

_WILD, _WILD_EACH = math.log(100), 0.005  # how far the Bethe estimate may lie outside a bound, and for each variable
_WEAK = 0.2  # nats of dependence at one variable


class Loopy:
    """Loopy belief propagation. It is exact on trees, and elsewhere biased by an amount that it cannot tell.

    An estimate of log Z has converged only if it also lies within a factor of 100, and 0.005 nats a variable, of a
    mean-field bound and, where some variables depend strongly on each other, of a mini-bucket bound. A joint query
    uses the chain rule.

    Args:
        damping: The share of the old message that is kept in each update.
        iterations: The most rounds of messages.
        tolerance: The largest change of a belief at which the messages count as settled.
        seconds: A time limit.
    """

    def __init__(
        self,
        question: Question,
        *,
        damping: float = 0.3,
        iterations: int = 500,
        tolerance: float = 1e-8,
        seconds: float | None = None,
    ) -> None:
        if not isinstance(damping, int | float | np.floating) or not 0 <= damping < 1:
            raise InvalidQuery(
                f"The option 'damping' is the share of the old message, from 0 to below 1, not {damping!r}."
            )
        self._question = question
        self._damping = float(damping)
        self._limit = Iterations(iterations, tolerance, seconds)
        self._model = Tabulated(question, "loopy")

    def posterior(self) -> tuple[Floats, Diagnostics]:
        run = Propagation(self._model.problem.tables)
        diagnostics = self._converge(run, with_checkpoints=not self._question.targets)
        columns = self._model.expand(self._model.problem, run.beliefs)
        if self._question.targets:
            runs = table_size(self._question.sizes, self._question.targets[:-1])
            what = f"A joint table from {format_count(runs)} runs of 'loopy'"
            require_time((runs - 1) * (diagnostics.iterations or 1) * run.cost, what, "Name fewer targets.")
            columns[self._question.asked] = self._joint(columns, diagnostics)
        return columns, diagnostics

    def log_partition(self) -> tuple[float, Diagnostics]:
        run = Propagation(self._model.without_barren())
        diagnostics = self._converge(run)
        bethe = run.bethe()
        if diagnostics.converged and not run.is_tree:
            self._check_bounds(run, bethe, diagnostics)
        return bethe, diagnostics

    def _check_bounds(self, run: Propagation, bethe: float, diagnostics: Diagnostics) -> None:
        """An estimate of log Z is no answer if it lies far outside bounds that are quick to find.

        It is far too high only where strong dependences contradict each other around loops, so the dearer upper bound
        is left out if all are weak.
        """
        margin = _WILD + _WILD_EACH * len(run.tables.cards)
        diagnostics.lower = lower_bound(run.tables, 0.0, np.random.default_rng(0))
        if bethe > diagnostics.lower + margin and np.maximum(run.dependences() - _WEAK, 0).sum() > margin:
            with suppress(TooLarge):
                buckets = MiniBuckets(run.tables, costs.seconds(entries=5e7))
                buckets.tighten()
                diagnostics.upper = buckets.upper
        nearest = float(np.clip(bethe, diagnostics.lower, diagnostics.upper))
        if abs(bethe - nearest) > margin:
            diagnostics.problem = (
                f"The messages settled where their estimate of log Z is {bethe:.4g}, but it is known to be at "
                f"{'least' if bethe < nearest else 'most'} {nearest:.4g}."
            )

    def _converge(self, run: Propagation, with_checkpoints: bool = False) -> Diagnostics:
        diagnostics = Diagnostics(self._question.variables)
        damping = 0.0 if run.is_tree else self._damping
        beliefs = run.beliefs
        change = math.inf
        done = 0
        with progress("Passing messages", self._limit.most) as advance:
            while self._limit.go_on(change, done):
                run.send(damping if done else 0.0)
                before = beliefs
                beliefs = run.beliefs
                change = 0.0 if run.is_tree else float(np.abs(beliefs - before).max()) / (1 - damping)
                done += 1
                if with_checkpoints and done.bit_count() == 1:
                    estimate = self._model.expand(self._model.problem, beliefs)[self._question.shown]
                    diagnostics.checkpoints.append(Checkpoint(done, self._limit.elapsed, estimate))
                advance(1)
        diagnostics.iterations = done
        diagnostics.problem = self._limit.problem(change, done, "Raise `damping` or `iterations`.")
        diagnostics.how = "The factor graph has loops, so the answer is biased by an amount that is not known."
        if run.is_tree:
            diagnostics.how = "The factor graph is a tree, so the answer is exact."
            diagnostics.error = 0.0
        return diagnostics

    def _joint(self, columns: Floats, diagnostics: Diagnostics) -> Floats:
        """The targets' table by the chain rule, from one more run for each state of the earlier targets."""
        question, model = self._question, self._model
        targets = list(question.targets or ())
        table = question.marginal(columns, targets[0])
        for depth, target in enumerate(targets[1:], 1):
            table = np.repeat(table[:, None], question.sizes[target], axis=1)
            for entry in np.flatnonzero(table[:, 0]):
                states = np.unravel_index(entry, question.sizes[targets[:depth]])
                evidence, _ = model.problem.evidence.fixing(targets[:depth], states)
                try:
                    problem = Constrained(model.problem.network, evidence)
                    run = Propagation(problem.tables)
                    diagnostics.problem = self._converge(run).problem or diagnostics.problem
                    table[entry] *= question.marginal(model.expand(problem, run.beliefs), target)
                except ImpossibleEvidence:
                    table[entry] = 0.0
            table = table.ravel()
        if not table.any():
            raise impossible()
        return table / table.sum()


class _LogMessages(NamedTuple):
    """The log message along edge k, to its variable, is `logs[start[k]:start[k + 1]]`. `totals` has their sum for each
    state, so the message back from a variable is its total less what it was sent."""

    start: Ints
    logs: Floats
    totals: Floats


class Propagation:
    """The messages on a factor graph, which start even. `cost` is the predicted seconds for a round."""

    def __init__(self, tables: Factors) -> None:
        self.tables = _merged(tables)
        self._graph = graph = FlatGraph.of(self.tables)
        order, self.is_tree = breadth_first(graph, 0)
        self._order = np.append(order[::-1], order)
        start = offsets(graph.cards[graph.scope])
        self._messages = _LogMessages(start, np.zeros(start[-1]), np.zeros(graph.state_start[-1]))
        self._scratch = graph.scratch()
        self.cost = costs.seconds(logs=3 * graph.visits, calls=100)

    def send(self, damping: float) -> None:
        """One round, in which every factor sends twice."""
        _send(self._graph, self._messages, self._order, damping, self._scratch)

    @property
    def beliefs(self) -> Floats:
        return np.exp(self._messages.totals - np.repeat(self._variable_sums(), self._graph.cards))

    def bethe(self) -> float:
        """The Bethe estimate of log Z, from the log totals of the factors' and the variables' beliefs."""
        degrees = np.diff(self._graph.edge_start)
        return float(self._factor_sums().sum() + (1 - degrees) @ self._variable_sums()) + self.tables.log_scale

    def dependences(self) -> Floats:
        """Each variable's share of KL(product of its variables' beliefs ‖ its belief), over the factors.

        They add up to how far the Bethe estimate lies above the mean-field bound at these beliefs.
        """
        graph, messages = self._graph, self._messages
        beliefs = self.beliefs
        sent = beliefs[spans(graph.state_start[graph.scope], graph.cards[graph.scope])] * messages.logs
        of_edges = np.add.reduceat(sent, messages.start[:-1]) - self._variable_sums()[graph.scope]
        divergences = self._factor_sums() - TableAscent(self.tables).expected_logs(beliefs)
        divergences += np.bincount(graph.factor, of_edges, len(divergences))
        shares = divergences[graph.factor] / np.diff(graph.scope_start)[graph.factor]
        return np.bincount(graph.scope, shares, len(graph.cards)).astype(np.float64)

    def _factor_sums(self) -> Floats:
        sums = np.empty(len(self.tables))
        _log_totals(self._graph, self._messages, self._scratch, sums)
        return sums

    def _variable_sums(self) -> Floats:
        sums = np.logaddexp.reduceat(self._messages.totals, self._graph.state_start[:-1])
        if sums.min() == -math.inf:
            raise impossible()
        return sums


def _merged(tables: Factors) -> Factors:
    """Factors over the same two or more variables as one, since they would make a loop where the graph has none."""
    groups = defaultdict(list)
    for f, scope in enumerate(tables.scopes):
        groups[tuple(sorted(scope))].append(f)
    repeated = {scope: group for scope, group in groups.items() if len(group) > 1 and len(scope) > 1}
    if not repeated:
        return tables
    products = [
        np.sum([tables.log_table(f).transpose(np.argsort(tables.scopes[f])) for f in group], axis=0)
        for group in repeated.values()
    ]
    rest = tables.take(np.delete(np.arange(len(tables)), np.concatenate(list(repeated.values()))))
    return rest.times(Factors.of(tables.cards, list(repeated), products, in_logs=True))


@inline_kernel
def _factor_belief(graph: FlatGraph, messages: _LogMessages, f: int, belief: Floats) -> None:
    """Write the log of a factor's table times the messages from its variables."""
    for at in range(len(belief)):
        belief[at] = graph.logs[graph.start[f] + at]
    for edge in range(graph.scope_start[f], graph.scope_start[f + 1]):
        v = graph.scope[edge]
        stride = graph.strides[edge]
        for s in range(graph.cards[v]):
            incoming = messages.totals[graph.state_start[v] + s] - messages.logs[messages.start[edge] + s]
            for run in range(s * stride, len(belief), graph.cards[v] * stride):
                for at in range(run, run + stride):
                    belief[at] += incoming


@inline_kernel
def _log_marginal(belief: Floats, card: int, stride: int, state: int) -> float:
    """The log total of the entries of a log table at which the variable with this stride has this state."""
    top = -math.inf
    for run in range(state * stride, len(belief), card * stride):
        for at in range(run, run + stride):
            top = max(top, belief[at])
    if top == -math.inf:
        return top
    total = 0.0
    for run in range(state * stride, len(belief), card * stride):
        for at in range(run, run + stride):
            total += math.exp(belief[at] - top) if belief[at] > -math.inf else 0.0
    return top + math.log(total)


@lean_kernel
def _send(graph: FlatGraph, messages: _LogMessages, order: Ints, damping: float, scratch: Floats) -> None:
    """Update the messages from these factors. A state that reaches weight zero is impossible, and stays so."""
    for f in order:
        belief = scratch[: graph.start[f + 1] - graph.start[f]]
        _factor_belief(graph, messages, f, belief)
        new = scratch[len(belief) :]
        for edge in range(graph.scope_start[f], graph.scope_start[f + 1]):
            totals = messages.totals[graph.state_start[graph.scope[edge]] :]
            old = messages.logs[messages.start[edge] : messages.start[edge + 1]]
            top = -math.inf
            for s in range(len(old)):
                new[s] = _log_marginal(belief, len(old), graph.strides[edge], s)
                if new[s] > -math.inf:
                    new[s] = old[s] + (1 - damping) * (new[s] - totals[s])
                    top = max(top, new[s])
            for s in range(len(old)):
                if new[s] > -math.inf:
                    message = max(new[s] - top, -1e12)
                    totals[s] += message - old[s]
                    old[s] = message
                else:
                    totals[s] = -math.inf


@lean_kernel
def _log_totals(graph: FlatGraph, messages: _LogMessages, scratch: Floats, sums: Floats) -> None:
    for f in range(len(sums)):
        belief = scratch[: graph.start[f + 1] - graph.start[f]]
        _factor_belief(graph, messages, f, belief)
        sums[f] = _log_marginal(belief, 1, len(belief), 0)
