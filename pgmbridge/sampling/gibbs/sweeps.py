"""One Gibbs sweep of a network, block by block, as a flat program.

A block is drawn exactly from its distribution given all other variables: its variables are eliminated in turn, and
then drawn in reverse. Each *step* belongs to one variable, and its *inputs* are factors and earlier steps' messages.
A block of one variable has one step and no message, which is the textbook update.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners, take_rows
from pgmbridge.core.budget import require_memory, settings
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, TEST, DagBuilder
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.random import new_key, scramble, uniform
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.sampling.constraints import Constrained
from pgmbridge.sampling.reach import greedy_plan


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
        vertices, span = owners(rows), int(self.factors[at].max(initial=0)) + 1
        keys = owners(start)[vertices] * span + self.factors[at]
        distinct, counts = np.unique(keys, return_counts=True)
        return Hypergraph(self.cards[members], offsets(counts), vertices[np.argsort(keys)]), distinct % span


class _Steps(NamedTuple):
    block_start: Ints
    variable: Ints
    input_start: Ints
    input_at: Ints  # where a table begins, or the complement of a diagram's root
    input_stride: Ints
    other_start: Ints  # an input's other variables
    other: Ints
    other_stride: Ints
    message_at: Ints
    message_start: Ints
    message_scope: Ints
    cards: Ints


class _Diagrams(NamedTuple):
    kind: Ints
    variable: Ints
    start: Ints
    child: Ints
    at: Ints
    table_logs: Floats
    leaf_logs: Floats


class Sweep:
    """The blocks `members[start[b]:start[b + 1]]`, drawn in order. `cost` is the predicted seconds for one chain."""

    def __init__(self, problem: Constrained, incidence: Incidence, start: Ints, members: Ints) -> None:
        tables, diagrams, cards = problem.tables, problem.network.diagrams, problem.tables.cards
        graph, factors = incidence.within(start, members)
        if len(members) == len(start) - 1:
            order, home, parent = np.arange(len(members)), graph.scope, np.full(len(members), -1)
            message_start, message_scope, sizes = np.zeros(len(order) + 1, np.int64), order[:0], np.ones(len(order))
        else:
            plan = greedy_plan(graph)
            assert plan is not None
            plan = Plan.of(graph, plan.order[np.argsort(owners(start)[plan.order], kind="stable")])
            order, home, parent, sizes = plan.order, plan.home, plan.parent, plan.message_sizes
            message_start = plan.start - np.arange(len(plan.start))
            message_scope = members[np.delete(plan.members, plan.start[:-1])]
        sent, variable = np.flatnonzero(parent >= 0), members[order]
        require_memory(8 * settings.threads * float(sizes.sum()), "Sampling these blocks", "Choose smaller ones.")
        message_at = offsets(sizes * (parent >= 0))
        messages = Factors(cards, message_start, message_scope, message_at, Weights(np.zeros(0), in_logs=True))
        sources, dag = tables.times(messages), DagBuilder(cards).dag() if diagrams is None else diagrams
        # The sources are the tables, then a message for every step, then the diagrams.
        source = np.append(np.where(factors < len(tables), factors, factors + len(order)), len(tables) + sent)
        step = np.append(home, parent[sent])
        source, step = source[np.argsort(step, kind="stable")], np.sort(step)
        at = np.append(sources.start[:-1], order[:0] if diagrams is None else ~diagrams.roots)
        padded = np.append(sources.scope_start, np.full(len(at) - len(sources), sources.scope_start[-1]))
        scope_start, entries = take_rows(padded, source)
        scope, strides, owner = sources.scope[entries], sources.strides[entries], owners(scope_start)
        own, own_stride = scope == variable[step][owner], np.zeros(len(source), np.int64)
        own_stride[owner[own]] = strides[own]
        inputs = np.bincount(step, minlength=len(order))
        self._steps = _Steps(
            start, variable, offsets(inputs), at[source], own_stride, offsets(~own)[scope_start], scope[~own],
            strides[~own], message_at + tables.start[-1], message_start, message_scope, cards,
        )  # fmt: skip
        self._diagrams = _Diagrams(
            dag.kind, dag.variable, dag.start, dag.child, dag.at, dag.tables.logs, problem.leaf_logs
        )
        self._logs, self._room = tables.weights.logs, int(message_at[-1])
        walks = np.bincount(step, at[source] < 0, len(order))
        per_visit = 10 + 3 * inputs + cards[variable] * (4 + inputs + 15 * walks)
        self.cost = 1e-9 * float(per_visit @ (1 + sizes * (parent >= 0)))

    def run(
        self, state: Ints, cells: Ints, rng: np.random.Generator, logs: Floats | None = None, given: Ints | None = None
    ) -> None:
        """Advance each row of `state`, and write every sweep to `cells`, whose axes are (chain, sweep, variable).

        `logs` stand in for those of the tables. The variables `given` are read from `cells` before each sweep.
        """
        key, tables = new_key(rng), self._logs if logs is None else logs
        given = np.zeros(0, np.int64) if given is None else given

        def piece(first: int, stop: int) -> None:
            numbers = np.append(tables, np.empty(self._room)) if self._room else tables
            weights, states = np.empty(self._steps.cards.max(initial=0) + 16), np.empty(state.shape[1] + 16, np.int32)
            _sweep(self._steps, self._diagrams, numbers, given, key, first, stop, state, cells, states, weights)

        for_ranges(piece, len(state), 1e9 * self.cost * cells.shape[1], "Sampling")


@inline_kernel
def _follow(d: _Diagrams, node: int, state: Ints, until: int | np.int64) -> int:
    """The first node on the states' path that is a leaf or tests the variable `until`."""
    while d.kind[node] == TEST and d.variable[node] != until:
        node = np.int64(d.child[d.start[node] + state[d.variable[node]]])  # type: ignore[assignment]
    return node


@inline_kernel
def _weigh(p: _Steps, d: _Diagrams, logs: Floats, step: int, state: Ints, weights: Floats) -> float:
    """Write the running total of the weights of the step's states, each divided by the largest, and return its log."""
    v = np.uint64(p.variable[step])
    card = p.cards[v]
    for s in range(card):
        weights[s] = 0.0
    for i in range(np.uint64(p.input_start[step]), np.uint64(p.input_start[step + 1])):
        at = p.input_at[i]
        if at >= 0:
            for k in range(np.uint64(p.other_start[i]), np.uint64(p.other_start[i + np.uint64(1)])):
                at += p.other_stride[k] * state[np.uint64(p.other[k])]
            for s in range(card):
                weights[s] += logs[np.uint64(at + s * p.input_stride[i])]
            continue
        fork = _follow(d, ~at, state, p.variable[step])
        if d.variable[fork] != p.variable[step] and p.message_at[step] == p.message_at[step + 1]:
            continue  # the same for every state, which only a message needs to know
        for s in range(card):
            state[v] = s
            leaf = _follow(d, fork, state, np.int64(-1))
            if d.kind[leaf] == CATEGORICAL:
                weights[s] += d.table_logs[d.at[leaf] + state[d.variable[leaf]]]
            elif d.kind[leaf] != INDICATOR:
                weights[s] += d.leaf_logs[leaf]
            elif d.at[leaf] != state[d.variable[leaf]]:
                weights[s] = -math.inf
    top, total = -math.inf, 0.0
    for s in range(card):
        top = max(top, weights[s])
    if card == 2 and top > -math.inf:  # the commonest case needs only one exponential
        lesser = math.exp(-abs(weights[0] - weights[1]))
        weights[0], weights[1] = 1.0 if weights[0] == top else lesser, 1.0 + lesser
        return top
    for s in range(card):
        if weights[s] > -math.inf:
            total += math.exp(weights[s] - top)
        weights[s] = total
    return top


@lean_kernel
def _sweep(
    p: _Steps, d: _Diagrams, logs: Floats, given: Ints, key: int, first: int, stop: int, states: Ints, cells: Ints,
    state: Ints, weights: Floats,
) -> None:  # fmt: skip
    for chain in range(first, stop):
        stream, counter = int(scramble(key, chain)), 0
        for v in range(states.shape[1]):
            state[v] = states[chain, v]
        for sweep in range(cells.shape[1]):
            for v in given:
                state[v] = cells[chain, sweep, v]
            for block in range(len(p.block_start) - 1):
                for step in range(p.block_start[block], p.block_start[block + 1] - 1):
                    _eliminate(p, d, logs, step, state, weights)
                for step in range(p.block_start[block + 1] - 1, p.block_start[block] - 1, -1):
                    own = np.uint64(p.variable[step])
                    if p.cards[own] == 0:
                        state[own] = _follow(d, ~p.input_at[p.input_start[step]], state, np.int64(-1))
                        continue
                    _weigh(p, d, logs, step, state, weights)
                    bar, chosen = uniform(stream, counter) * weights[p.cards[own] - 1], 0
                    for s in range(p.cards[own] - 1):
                        chosen += weights[s] < bar
                    state[own], counter = chosen, counter + 1
            for v in range(states.shape[1]):
                cells[chain, sweep, v] = state[v]
        for v in range(states.shape[1]):
            states[chain, v] = state[v]


@lean_kernel
def _eliminate(p: _Steps, d: _Diagrams, logs: Floats, step: int, state: Ints, weights: Floats) -> None:
    """Write the step's message. The block's states are about to be drawn afresh, so they serve as the counter."""
    for k in range(p.message_start[step], p.message_start[step + 1]):
        state[p.message_scope[k]] = 0
    for at in range(p.message_at[step], p.message_at[step + 1]):
        logs[at] = _weigh(p, d, logs, step, state, weights) + math.log(weights[p.cards[p.variable[step]] - 1])
        for k in range(p.message_start[step + 1] - 1, p.message_start[step] - 1, -1):
            v = p.message_scope[k]
            state[v] += 1
            if state[v] < p.cards[v]:
                break
            state[v] = 0
