"""The Gibbs update: draw a variable from its distribution given its Markov blanket.

That distribution is the product of the factors that mention the variable, read at the current states of the others.
A block of variables is drawn the same way, after its variables have been eliminated in turn: each then has the
messages of the earlier ones among its factors, and they are drawn in reverse. A distribution that depends on few
variables is *stored*: worked out once for all their states, and not on every sweep.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, TEST
from pgmbridge.core.diagrams import MAXIMUM
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.noisy import FlatDiagrams, noisy_log
from pgmbridge.core.random import scramble, uniform
from pgmbridge.inference.simplification import next_entry


class Steps(NamedTuple):
    """A *step* draws one variable from a table, which has a row of running totals for each state of its *context*.

    The context of a stored step is all that it depends on. That of another is only the part within its block.

    Attributes:
        block_start: Block b is the steps from `block_start[b]` up to `block_start[b + 1]`.
        context_start: A step's context is `context[context_start[step]:context_start[step + 1]]`.
        table_start: Where its table begins among the totals.
        message_start: Where its message begins among the logs, with an entry for each row. A block's last sends none.
    """

    cards: Ints
    block_start: Ints
    variable: Ints
    context_start: Ints
    context: Ints
    table_start: Ints
    message_start: Ints
    is_stored: Bools


class Inputs(NamedTuple):
    """The factors and messages that the steps read. A step has those from `start[step]` up to `start[step + 1]`.

    Attributes:
        at: Where each input's table begins among the logs, or the complement of a diagram's root.
        stride: How far apart the states of the step's variable lie in that table.
        blanket_start: The input's other variables are `blanket[blanket_start[i]:blanket_start[i + 1]]`.
    """

    start: Ints
    at: Ints
    stride: Ints
    blanket_start: Ints
    blanket: Ints
    blanket_stride: Ints


class Workspace(NamedTuple):
    """What one thread works on: the log tables followed by the messages, the steps' tables, and one chain's states."""

    logs: Floats
    totals: Floats
    state: Ints


@lean_kernel
def run_sweeps(
    steps: Steps, inputs: Inputs, diagrams: FlatDiagrams | None, work: Workspace, given: Ints, key: int, first: int,
    stop: int, states: Ints, cells: Ints,
) -> None:  # fmt: skip
    """Advance these chains from their `states`. Sweeps go to `cells`, where the variables `given` are read."""
    state = work.state
    for chain in range(first, stop):
        stream = int(scramble(key, chain))
        for v in range(states.shape[1]):
            state[v] = states[chain, v]
        for sweep in range(cells.shape[1]):
            for v in given:
                state[v] = cells[chain, sweep, v]
            for block in range(len(steps.block_start) - 1):
                for k in range(steps.block_start[block], steps.block_start[block + 1]):
                    step = np.uint32(k)  # an unsigned index saves the check for a negative one
                    if not steps.is_stored[step]:
                        _condition(steps, inputs, diagrams, work, step)
                for k in range(steps.block_start[block + 1] - 1, steps.block_start[block] - 1, -1):
                    step = np.uint32(k)
                    own = np.uint32(steps.variable[step])
                    if diagrams is not None and not steps.cards[own]:  # a number's state is the leaf that it is from
                        state[own] = _follow(diagrams, ~inputs.at[inputs.start[step]], state, np.int64(-1))
                    else:
                        chance = uniform(stream, sweep * len(steps.variable) + k)
                        state[own] = _draw(steps, work, step, steps.cards[own], chance)
            for v in range(states.shape[1]):
                cells[chain, sweep, v] = state[v]
        for v in range(states.shape[1]):
            states[chain, v] = state[v]


@lean_kernel
def store(steps: Steps, inputs: Inputs, diagrams: FlatDiagrams | None, work: Workspace) -> None:
    """Work out the stored steps."""
    for step in range(len(steps.variable)):
        if steps.is_stored[step]:
            _condition(steps, inputs, diagrams, work, np.uint32(step))


@inline_kernel
def _condition(steps: Steps, inputs: Inputs, diagrams: FlatDiagrams | None, work: Workspace, step: np.uint32) -> None:
    """Write the step's table and its message. The states of its context serve as the counter."""
    v = steps.variable[step]
    card = steps.cards[np.uint32(v)]
    for k in range(steps.context_start[step], steps.context_start[step + 1]):
        work.state[steps.context[k]] = 0
    row = steps.table_start[step]
    message = steps.message_start[step]
    sends = message < steps.message_start[step + 1]
    while row < steps.table_start[step + 1]:
        _log_conditional(inputs, diagrams, work, step, v, row, card, sends)
        top = _accumulate(work.totals, row, card)
        row += card
        if sends:
            work.logs[message] = top + math.log(work.totals[row - 1]) if top > -math.inf else top
            message += 1
        if row < steps.table_start[step + 1]:
            next_entry(
                steps.cards, steps.context[steps.context_start[step] : steps.context_start[step + 1]], work.state
            )


@inline_kernel
def _log_conditional(
    inputs: Inputs, diagrams: FlatDiagrams | None, work: Workspace, step: np.uint32, v: int, row: int, card: int,
    sends: bool,
) -> None:  # fmt: skip
    """Write the log weight of each state of the step's variable v: the sum of its inputs at the blanket's states."""
    for s in range(card):
        work.totals[np.uint64(row + s)] = 0.0
    for i in range(np.uint32(inputs.start[step]), np.uint32(inputs.start[step + 1])):
        at = inputs.at[i]
        if diagrams is not None and at < 0:
            _add_diagram(diagrams, ~at, v, work.state, work.totals[row : row + card], sends)
            continue
        for k in range(np.uint32(inputs.blanket_start[i]), np.uint32(inputs.blanket_start[i + 1])):
            at += inputs.blanket_stride[k] * work.state[np.uint32(inputs.blanket[k])]
        for s in range(card):
            work.totals[np.uint64(row + s)] += work.logs[np.uint64(at + s * inputs.stride[i])]


@inline_kernel
def _accumulate(totals: Floats, row: int, card: int) -> float:
    """Turn log weights into running totals of weights, each divided by the largest, and return the log of that."""
    first = np.uint64(row)
    last = np.uint64(row + card - 1)
    top = -math.inf
    for at in range(first, np.uint64(row + card)):
        top = max(top, totals[at])
    if card == 2 and top > -math.inf:  # the commonest case needs only one exponential
        lesser = math.exp(-abs(totals[first] - totals[last]))
        totals[first] = 1.0 if totals[first] == top else lesser
        totals[last] = 1.0 + lesser
        return top
    total = 0.0
    for at in range(first, np.uint64(row + card)):
        if totals[at] > -math.inf:
            total += math.exp(totals[at] - top)
        totals[at] = total
    return top


@inline_kernel
def _draw(steps: Steps, work: Workspace, step: np.uint32, card: int, chance: float) -> int:
    """A state of the step's variable, by this uniform number, from the row that the context's states select."""
    entry = 0
    for k in range(np.uint32(steps.context_start[step]), np.uint32(steps.context_start[step + 1])):
        v = np.uint32(steps.context[k])
        entry = entry * steps.cards[v] + work.state[v]
    row = steps.table_start[step] + entry * card
    threshold = chance * work.totals[np.uint64(row + card - 1)]
    chosen = 0
    for s in range(card - 1):
        chosen += work.totals[np.uint64(row + s)] < threshold
    return chosen


@inline_kernel
def _add_diagram(diagrams: FlatDiagrams, root: int, v: int, state: Ints, logs: Floats, sends: bool) -> None:
    """Add a decision diagram's log value for each state of the variable v."""
    if diagrams.kind[root] == MAXIMUM:
        effect = diagrams.variable[diagrams.child[diagrams.start[root]]]
        for s in range(len(logs)):
            state[v] = s
            logs[s] += noisy_log(diagrams, root, state, state[effect])
        return
    fork = _follow(diagrams, root, state, v)
    if diagrams.variable[fork] != v and not sends:
        return  # the same for every state, which only a message needs to know
    for s in range(len(logs)):
        state[v] = s
        leaf = _follow(diagrams, fork, state, np.int64(-1))
        if diagrams.kind[leaf] == CATEGORICAL:
            logs[s] += diagrams.table_logs[diagrams.at[leaf] + state[diagrams.variable[leaf]]]
        elif diagrams.kind[leaf] != INDICATOR:
            logs[s] += diagrams.leaf_logs[leaf]
        elif diagrams.at[leaf] != state[diagrams.variable[leaf]]:
            logs[s] = -math.inf


@inline_kernel
def _follow(diagrams: FlatDiagrams, node: int, state: Ints, until: int | np.int64) -> int:
    """The first node on the states' path that is a leaf or tests the variable `until`."""
    while diagrams.kind[node] == TEST and diagrams.variable[node] != until:
        edge = diagrams.start[node] + state[diagrams.variable[node]]
        node = np.int64(diagrams.child[edge])  # type: ignore[assignment]
    return node
