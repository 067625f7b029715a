"""The plan of one Gibbs sweep of a network, block by block, for the kernels in `update`."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners, take_rows
from pgmbridge.core.budget import require_memory, settings
from pgmbridge.core.dag import DagBuilder
from pgmbridge.core.factors import Factors, table_size
from pgmbridge.core.noisy import FlatNoisy
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.random import new_key
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.inference.approximate.constraints import Constrained
from pgmbridge.inference.approximate.reach import greedy_plan
from pgmbridge.sampling.gibbs.update import FlatDiagrams, FlatSweep, Workspace, run_sweeps, store_messages

_PADDING = 16  # keeps the arrays of two threads out of one cache line
_GROWTH = 256  # a stored message costs at most as much as this many sweeps would
_STORED = 2**20  # the entries that storing may add in all


class Incidence(NamedTuple):
    """The factors that bear on variable v's update: `factors[start[v]:start[v + 1]]`."""

    cards: Ints
    start: Ints
    factors: Ints

    @classmethod
    def of(cls, cards: Ints, variables: Ints, factors: Ints) -> Incidence:
        """From pairs of a variable and a factor."""
        start = offsets(np.bincount(variables, minlength=len(cards)))
        return cls(cards, start, factors[np.argsort(variables, kind="stable")])

    def within(self, start: Ints, members: Ints) -> tuple[Hypergraph, Ints]:
        """The graph that blocks leave when all else is fixed, with a vertex per member, and its factors' numbers."""
        rows, at = take_rows(self.start, members)
        vertices = owners(rows)
        span = int(self.factors[at].max(initial=0)) + 1
        keys = owners(start)[vertices] * span + self.factors[at]
        distinct, counts = np.unique(keys, return_counts=True)
        return Hypergraph(self.cards[members], offsets(counts), vertices[np.argsort(keys)]), distinct % span


class Sweep:
    """The blocks `members[start[b]:start[b + 1]]`, drawn in order. `cost` is the predicted seconds for one chain."""

    def __init__(self, problem: Constrained, incidence: Incidence, start: Ints, members: Ints) -> None:
        tables = problem.tables
        diagrams = problem.network.diagrams
        graph, factors = incidence.within(start, members)
        plan = greedy_plan(graph)
        assert plan is not None
        plan = Plan.of(graph, plan.order[np.argsort(owners(start)[plan.order], kind="stable")])
        require_memory(8 * settings.threads * plan.message_sizes.sum(), "Sampling these blocks", "Choose smaller ones.")
        variable = members[plan.order]
        sent = np.flatnonzero(plan.parent >= 0)
        messages, is_stored = _messages(problem, plan, members, factors)
        # An input's source is a table, or after those a step's message, or after those a diagram.
        sources = tables.times(messages)
        at = sources.start[:-1] if diagrams is None else np.append(sources.start[:-1], ~diagrams.roots)
        step = np.append(plan.home, plan.parent[sent])
        source = np.append(np.where(factors < len(tables), factors, factors + len(variable)), len(tables) + sent)
        source = source[np.argsort(step, kind="stable")]
        step.sort()
        scope_start, edges = take_rows(np.pad(sources.scope_start, (0, len(at) - len(sources)), "edge"), source)
        scope = sources.scope[edges]
        strides = sources.strides[edges]
        is_own = scope == variable[step][owners(scope_start)]
        inputs = np.bincount(step, minlength=len(variable))
        self._steps = FlatSweep(
            cards=tables.cards,
            block_start=start,
            variable=variable,
            input_start=offsets(inputs),
            input_at=at[source],
            input_stride=np.diff(offsets(strides * is_own)[scope_start]),
            blanket_start=offsets(~is_own)[scope_start],
            blanket=scope[~is_own],
            blanket_stride=strides[~is_own],
            message_at=messages.start + tables.start[-1],
            message_start=messages.scope_start,
            message_scope=messages.scope,
            is_stored=is_stored,
        )
        dag = DagBuilder(tables.cards).dag() if diagrams is None else diagrams
        self._diagrams = FlatDiagrams(
            dag.kind, dag.variable, dag.start, dag.child, dag.at, dag.tables.logs, problem.leaf_logs, FlatNoisy.of(dag)
        )
        self._logs = np.append(tables.weights.logs, np.empty(messages.start[-1]))
        if is_stored.any():
            work = Workspace(self._logs, np.maximum(problem.fixed, 0).astype(np.int32), np.empty(tables.cards.max()))
            store_messages(self._steps, self._diagrams, work)
        written = np.where(is_stored, 0, np.diff(messages.start))
        self._writes = bool(written.any())
        is_diagram = at[source] < 0
        causes = np.diff(dag.start)[~at[source][is_diagram]]  # a noisy-MAX reads them all
        walks = np.bincount(step[is_diagram], 1 + causes // 5, len(variable))
        reads = 10 + 3 * inputs + tables.cards[variable] * (4 + inputs + 15 * walks)
        self.cost = costs.seconds(entries=float(reads @ (1 + written)))

    def run(
        self, state: Ints, cells: Ints, rng: np.random.Generator, logs: Floats | None = None, given: Ints | None = None
    ) -> None:
        """Advance each row of `state`, and write every sweep to `cells`, whose axes are (chain, sweep, variable).

        `logs` stand in for those of the tables. The variables `given` are read from `cells` before each sweep.
        """
        key = new_key(rng)
        tables = self._logs if logs is None else logs
        given = np.zeros(0, np.int64) if given is None else given

        def piece(first: int, stop: int) -> None:
            work = Workspace(
                logs=tables.copy() if self._writes else tables,
                state=np.empty(state.shape[1] + _PADDING, np.int32),
                weights=np.empty(self._steps.cards.max(initial=0) + _PADDING),
            )
            run_sweeps(self._steps, self._diagrams, work, given, key, first, stop, state, cells)

        for_ranges(piece, len(state), 1e9 * self.cost * cells.shape[1], "Sampling")


def _messages(problem: Constrained, plan: Plan, members: Ints, factors: Ints) -> tuple[Factors, Bools]:
    """The scope of each step's message, and which are stored. Those are also over variables outside the block."""
    graph = problem.graph
    cards = problem.tables.cards
    is_stored = plan.parent >= 0
    senders = np.flatnonzero(is_stored).tolist()
    reads = defaultdict[int, set[int]](set)
    for i in np.flatnonzero(is_stored[plan.home]).tolist():
        reads[int(plan.home[i])].update(graph.scope[graph.start[factors[i]] : graph.start[factors[i] + 1]].tolist())
    lengths = np.zeros(len(is_stored), np.int64)
    sizes = np.zeros(len(is_stored), np.int64)
    scope: list[int] = []
    for step in senders:
        own, *inside = members[plan.members[plan.start[step] : plan.start[step + 1]]].tolist()
        blanket = [v for v in sorted(reads[step]) if v != own and cards[v]]
        plain = table_size(cards, inside)
        size = table_size(cards, blanket)
        is_stored[step] &= size <= min(_GROWTH * plain, plain + _STORED / len(senders))
        is_stored[plan.parent[step]] &= is_stored[step]
        if is_stored[step]:
            reads[int(plan.parent[step])].update(blanket)
        scope += blanket if is_stored[step] else inside
        lengths[step] = len(blanket if is_stored[step] else inside)
        sizes[step] = size if is_stored[step] else plain
    no_weights = Weights(np.zeros(0), in_logs=True)
    return Factors(cards, offsets(lengths), np.array(scope, np.int64), offsets(sizes), no_weights), is_stored
