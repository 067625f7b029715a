"""The plan of one Gibbs sweep of a network, block by block, for the kernels in `update`."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, flatten, offsets, owners, take_rows, unflatten
from pgmbridge.core.budget import require_memory, settings
from pgmbridge.core.factors import Factors
from pgmbridge.core.noisy import FlatDiagrams
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.random import new_key
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.inference.approximate.constraints import Constrained
from pgmbridge.sampling.gibbs.update import Inputs, Steps, Workspace, run_sweeps, store

_PADDING = 16  # keeps the arrays of two threads out of one cache line
_GROWTH = 256  # a stored step costs at most as much as this many sweeps would
_STORED = 2**21  # the entries that storing may add in all


class Incidence(NamedTuple):
    """The factors that bear on variable v's update: `factors[start[v]:start[v + 1]]`."""

    cards: Ints
    start: Ints
    factors: Ints

    def within(self, start: Ints, members: Ints) -> tuple[Hypergraph, Ints]:
        """The graph that blocks leave when all else is fixed, with a vertex per member, and its factors' numbers."""
        rows, at = take_rows(self.start, members)
        vertices = owners(rows)
        span = int(self.factors[at].max(initial=0)) + 1
        keys = owners(start)[vertices] * span + self.factors[at]
        distinct, counts = np.unique(keys, return_counts=True)
        return Hypergraph(self.cards[members], offsets(counts), vertices[np.argsort(keys)]), distinct % span


class Sweep:
    """The blocks `members[start[b]:start[b + 1]]`, drawn in order. `cost` is the predicted seconds for one chain.

    Unless it `may_store`, every distribution is worked out when it is needed, so that a run can bring other tables.
    """

    def __init__(
        self, problem: Constrained, incidence: Incidence, start: Ints, members: Ints, may_store: bool = True
    ) -> None:
        tables = problem.tables
        diagrams = problem.network.diagrams
        graph, factors = incidence.within(start, members)
        order = plan_elimination(graph, heuristic="weighted-min-fill").order
        plan = Plan.of(graph, order[np.argsort(owners(start)[order], kind="stable")])
        require_memory(12 * (settings.threads + 1) * plan.sizes.sum(), "Sampling these blocks", "Choose smaller ones.")
        variable = members[plan.order]
        cards = tables.cards[variable]
        sends = plan.parent >= 0
        contexts, rows, is_stored = _contexts(problem, plan, members, factors, _STORED if may_store else -math.inf)
        messages = Factors(tables.cards, *flatten(contexts), offsets(rows * sends), Weights(np.zeros(0), in_logs=True))
        # An input's source is a table, or after those a step's message, or after those a diagram.
        sources = tables.times(messages)
        at = sources.start[:-1] if diagrams is None else np.append(sources.start[:-1], ~diagrams.roots)
        step = np.append(plan.home, plan.parent[sends])
        source = np.where(factors < len(tables), factors, factors + len(variable))
        source = np.append(source, len(tables) + np.flatnonzero(sends))[np.argsort(step, kind="stable")]
        step.sort()
        scope_start = np.append(sources.scope_start, np.full(len(at) - len(sources), len(sources.scope)))
        scope_start, edges = take_rows(scope_start, source)
        scope = sources.scope[edges]
        strides = sources.strides[edges]
        is_own = scope == variable[step][owners(scope_start)]
        inputs = np.bincount(step, minlength=len(variable))
        self._steps = Steps(
            cards=tables.cards,
            block_start=start,
            variable=variable,
            context_start=messages.scope_start,
            context=messages.scope,
            table_start=offsets(rows * cards),
            message_start=messages.start + tables.start[-1],
            is_stored=is_stored,
        )
        self._inputs = Inputs(
            start=offsets(inputs),
            at=at[source],
            stride=np.diff(offsets(strides * is_own)[scope_start]),
            blanket_start=offsets(~is_own)[scope_start],
            blanket=scope[~is_own],
            blanket_stride=strides[~is_own],
        )
        reads = 3 * inputs + cards * (4.0 + inputs)  # for each row
        self._diagrams = None
        if diagrams is not None:
            self._diagrams = FlatDiagrams.of(diagrams, problem.leaf_logs)
            is_diagram = at[source] < 0
            causes = np.diff(diagrams.start)[~at[source][is_diagram]]  # a noisy-MAX reads them all
            reads += 15 * cards * np.bincount(step[is_diagram], 1 + causes // 5, len(variable))
        self.cost = costs.seconds(entries=10 * len(variable) + float(reads @ (rows * ~is_stored)))
        self._sends = bool((sends & ~is_stored).any())
        self._work = Workspace(
            logs=np.append(tables.weights.logs, np.empty(messages.start[-1])),
            totals=np.empty(self._steps.table_start[-1] + _PADDING),
            state=np.append(np.maximum(problem.fixed, 0), np.zeros(_PADDING)).astype(np.int32),
        )
        self._workspaces: dict[int, Workspace] = {}
        store(self._steps, self._inputs, self._diagrams, self._work)

    def run(
        self, state: Ints, cells: Ints, rng: np.random.Generator, logs: Floats | None = None, given: Ints | None = None
    ) -> None:
        """Advance each row of `state`, and write every sweep to `cells`, whose axes are (chain, sweep, variable).

        `logs` stand in for those of the tables. The variables `given` are read from `cells` before each sweep.
        """
        key = new_key(rng)
        given = np.zeros(0, np.int64) if given is None else given

        def piece(first: int, stop: int) -> None:
            work = self._workspace() if logs is None else self._workspace()._replace(logs=logs)
            run_sweeps(self._steps, self._inputs, self._diagrams, work, given, key, first, stop, state, cells)

        for_ranges(piece, len(state), 1e9 * self.cost * cells.shape[1], "Sampling")

    def _workspace(self) -> Workspace:
        """The calling thread's own. The logs are shared if no sweep writes a message among them."""
        if (thread := threading.get_ident()) not in self._workspaces:
            logs, totals, state = self._work
            self._workspaces[thread] = Workspace(logs.copy() if self._sends else logs, totals.copy(), state.copy())
        return self._workspaces[thread]


def _contexts(
    problem: Constrained, plan: Plan, members: Ints, factors: Ints, room: float
) -> tuple[list[Sequence[int]], Ints, Bools]:
    """Each step's context and the number of its rows, and whether it is stored, within so many entries in all."""
    cards = problem.tables.cards.tolist()
    scopes = unflatten(problem.graph.start, problem.graph.scope)
    buckets = unflatten(plan.start, members[plan.members])
    reads: list[set[int]] = [set() for _ in buckets]
    for step, factor in zip(plan.home.tolist(), factors.tolist(), strict=True):
        reads[step].update(scopes[factor])
    is_stored = [True] * len(buckets)
    contexts: list[Sequence[int]] = []
    rows = []
    for step, ((own, *inside), parent) in enumerate(zip(buckets, plan.parent.tolist(), strict=True)):
        blanket = [v for v in sorted(reads[step]) if v != own and cards[v]]
        plain = math.prod(cards[v] for v in inside)
        size = math.prod(cards[v] for v in blanket)
        is_stored[step] &= size <= min(_GROWTH * plain, plain + room / len(buckets) / max(cards[own], 1))
        contexts.append(blanket if is_stored[step] else inside)
        rows.append(size if is_stored[step] else plain)
        if parent >= 0:
            reads[parent].update(contexts[step])
            is_stored[parent] &= is_stored[step]
    return contexts, np.array(rows, np.int64), np.array(is_stored, np.bool_)
