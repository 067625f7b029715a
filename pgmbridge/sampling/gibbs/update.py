"""The Gibbs update: draw a variable from its distribution given its Markov blanket.

That distribution is the product of the factors that mention the variable, read at the current states of the others.
A block of variables is drawn the same way, after its variables have been eliminated in turn: each then has the
messages of the earlier ones among its factors, and they are drawn in reverse. A message that depends on few variables
outside its block is *stored*: worked out once for all their states, and not on every sweep.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, TEST
from pgmbridge.core.diagrams import MAXIMUM
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.noisy import FlatNoisy, noisy_log
from pgmbridge.core.random import scramble, uniform


class FlatSweep(NamedTuple):
    """A sweep as flat arrays. A *step* draws one variable, and its *inputs* are the factors and messages that it reads.

    Attributes:
        block_start: Block b is the steps from `block_start[b]` up to `block_start[b + 1]`.
        input_start: The same for each step's inputs.
        input_at: Where each input's table begins among the logs, or the complement of a diagram's root.
        input_stride: How far apart the states of the step's variable lie in that table.
        blanket_start: The input's other variables are `blanket[blanket_start[i]:blanket_start[i + 1]]`.
        message_at: Where each step's message is written among the logs. A variable that is drawn alone sends none.
        message_start: Its scope is `message_scope[message_start[step]:message_start[step + 1]]`.
    """

    cards: Ints
    block_start: Ints
    variable: Ints
    input_start: Ints
    input_at: Ints
    input_stride: Ints
    blanket_start: Ints
    blanket: Ints
    blanket_stride: Ints
    message_at: Ints
    message_start: Ints
    message_scope: Ints
    is_stored: Bools


class FlatDiagrams(NamedTuple):
    """The arrays of `Diagrams`, with the log value of each leaf under the evidence."""

    kind: Ints
    variable: Ints
    start: Ints
    child: Ints
    at: Ints
    table_logs: Floats
    leaf_logs: Floats
    noisy: FlatNoisy


class Workspace(NamedTuple):
    """What one thread works on: the log tables followed by the messages, one chain's states, and a weight per state."""

    logs: Floats
    state: Ints
    weights: Floats


@inline_kernel
def gibbs_update(steps: FlatSweep, diagrams: FlatDiagrams, work: Workspace, step: int, chance: float) -> None:
    """Draw the step's variable given all the others, by this uniform number."""
    v = np.uint64(steps.variable[step])
    _log_conditional(steps, diagrams, work, step)
    _accumulate(work.weights, steps.cards[v])
    threshold = chance * work.weights[steps.cards[v] - 1]
    chosen = 0
    for s in range(steps.cards[v] - 1):
        chosen += work.weights[s] < threshold
    work.state[v] = chosen


@inline_kernel
def _log_conditional(steps: FlatSweep, diagrams: FlatDiagrams, work: Workspace, step: int) -> None:
    """Write the log weight of each state of the step's variable: the sum of its inputs at the blanket's states."""
    card = steps.cards[np.uint64(steps.variable[step])]
    for s in range(card):
        work.weights[s] = 0.0
    for i in range(np.uint64(steps.input_start[step]), np.uint64(steps.input_start[step + 1])):
        at = steps.input_at[i]
        if at < 0:
            _add_diagram(steps, diagrams, work, step, ~at)
            continue
        for k in range(np.uint64(steps.blanket_start[i]), np.uint64(steps.blanket_start[np.uint64(i) + np.uint64(1)])):
            at += steps.blanket_stride[k] * work.state[np.uint64(steps.blanket[k])]
        for s in range(card):
            work.weights[s] += work.logs[np.uint64(at + s * steps.input_stride[i])]


@inline_kernel
def _accumulate(weights: Floats, card: int) -> float:
    """Turn log weights into running totals of weights, each divided by the largest, and return the log of that."""
    top = -math.inf
    for s in range(card):
        top = max(top, weights[s])
    if card == 2 and top > -math.inf:  # the commonest case needs only one exponential
        lesser = math.exp(-abs(weights[0] - weights[1]))
        weights[0] = 1.0 if weights[0] == top else lesser
        weights[1] = 1.0 + lesser
        return top
    total = 0.0
    for s in range(card):
        if weights[s] > -math.inf:
            total += math.exp(weights[s] - top)
        weights[s] = total
    return top


@lean_kernel
def run_sweeps(
    steps: FlatSweep, diagrams: FlatDiagrams, work: Workspace, given: Ints, key: int, first: int, stop: int,
    states: Ints, cells: Ints,
) -> None:  # fmt: skip
    """Advance these chains from their `states`. Sweeps go to `cells`, where the variables `given` are read."""
    state = work.state
    for chain in range(first, stop):
        stream = int(scramble(key, chain))
        counter = 0
        for v in range(states.shape[1]):
            state[v] = states[chain, v]
        for sweep in range(cells.shape[1]):
            for v in given:
                state[v] = cells[chain, sweep, v]
            for block in range(len(steps.block_start) - 1):
                for step in range(steps.block_start[block], steps.block_start[block + 1] - 1):
                    if not steps.is_stored[step]:
                        _eliminate(steps, diagrams, work, step)
                for step in range(steps.block_start[block + 1] - 1, steps.block_start[block] - 1, -1):
                    own = np.uint64(steps.variable[step])
                    if steps.cards[own]:
                        gibbs_update(steps, diagrams, work, step, uniform(stream, counter))
                        counter += 1
                    else:  # a continuous variable or a count, whose state is the leaf that its parents lead to
                        state[own] = _follow(diagrams, ~steps.input_at[steps.input_start[step]], state, np.int64(-1))
            for v in range(states.shape[1]):
                cells[chain, sweep, v] = state[v]
        for v in range(states.shape[1]):
            states[chain, v] = state[v]


@lean_kernel
def store_messages(steps: FlatSweep, diagrams: FlatDiagrams, work: Workspace) -> None:
    for step in range(len(steps.variable)):
        if steps.is_stored[step]:
            _eliminate(steps, diagrams, work, step)


@lean_kernel
def _eliminate(steps: FlatSweep, diagrams: FlatDiagrams, work: Workspace, step: int) -> None:
    """Write the step's message. The block's states are about to be drawn afresh, so they serve as the counter."""
    card = steps.cards[steps.variable[step]]
    for k in range(steps.message_start[step], steps.message_start[step + 1]):
        work.state[steps.message_scope[k]] = 0
    for at in range(steps.message_at[step], steps.message_at[step + 1]):
        _log_conditional(steps, diagrams, work, step)
        top = _accumulate(work.weights, card)
        work.logs[at] = top + math.log(work.weights[card - 1]) if top > -math.inf else top
        for k in range(steps.message_start[step + 1] - 1, steps.message_start[step] - 1, -1):
            v = steps.message_scope[k]
            work.state[v] += 1
            if work.state[v] < steps.cards[v]:
                break
            work.state[v] = 0


@inline_kernel
def _add_diagram(steps: FlatSweep, diagrams: FlatDiagrams, work: Workspace, step: int, root: int) -> None:
    """Add a decision diagram's log value for each state of the step's variable."""
    v = steps.variable[step]
    if diagrams.kind[root] == MAXIMUM:
        effect = diagrams.variable[diagrams.child[diagrams.start[root]]]
        for s in range(steps.cards[v]):
            work.state[v] = s
            work.weights[s] += noisy_log(diagrams.noisy, root, work.state, work.state[effect])
        return
    fork = _follow(diagrams, root, work.state, v)
    if diagrams.variable[fork] != v and steps.message_at[step] == steps.message_at[step + 1]:
        return  # the same for every state, which only a message needs to know
    for s in range(steps.cards[v]):
        work.state[v] = s
        leaf = _follow(diagrams, fork, work.state, np.int64(-1))
        if diagrams.kind[leaf] == CATEGORICAL:
            work.weights[s] += diagrams.table_logs[diagrams.at[leaf] + work.state[diagrams.variable[leaf]]]
        elif diagrams.kind[leaf] != INDICATOR:
            work.weights[s] += diagrams.leaf_logs[leaf]
        elif diagrams.at[leaf] != work.state[diagrams.variable[leaf]]:
            work.weights[s] = -math.inf


@inline_kernel
def _follow(diagrams: FlatDiagrams, node: int, state: Ints, until: int | np.int64) -> int:
    """The first node on the states' path that is a leaf or tests the variable `until`."""
    while diagrams.kind[node] == TEST and diagrams.variable[node] != until:
        edge = diagrams.start[node] + state[diagrams.variable[node]]
        node = np.int64(diagrams.child[edge])  # type: ignore[assignment]
    return node
