"""Gibbs chains on a circuit, which gives the distribution of any block of variables given the rest.

An update sums the block out of the nodes that mention it, and then walks down those nodes to draw it. Continuous
variables and counts stay summed out, and take their leaves from one walk at the end of each sweep.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Bools, Floats, Ints, flatten, offsets, owners, spans
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import log_mixture
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, INDICATOR, PRODUCT, SUM, Dag
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.random import new_key, scramble, uniform
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.leaves import leaf_values
from pgmbridge.inference.engine import Engine
from pgmbridge.sampling.gibbs.chains import STRONG, Chains, Grouping, Reservoir, describe_blocks

_EDGES = 30_000  # that a sweep may visit before its blocks are merged
_PROBING = 2e8  # the most nodes and edges, times cases, to spend on finding ties


def tree_draws(
    engine: CircuitEngine, evidence: Evidence, rng: np.random.Generator, evenly: bool = False
) -> Callable[[int], NDArray[Any]]:
    """A function that makes independent draws, in which continuous variables and counts hold their leaves.

    With `evenly`, each sum and leaf chooses uniformly among what the evidence allows.
    """
    dag = Dag(**engine.structure.arrays())
    flow = engine.flow(evidence)
    numeric = np.flatnonzero(dag.kind >= GAUSSIAN)
    params = np.zeros_like(dag.params)
    params[dag.at[numeric]] = numeric  # a Gaussian with no spread at its own position
    dag = replace(dag, kind=np.minimum(dag.kind, GAUSSIAN), params=params)
    numbers = (flow.edges, flow.tables.linear)
    sampler = TreeSampler(dag, *((part > 0).astype(np.float64) if evenly else part for part in numbers))
    observed = np.flatnonzero(evidence.observed & (dag.cards > 0))

    def draw(count: int) -> NDArray[Any]:
        cells = sampler.draw(count, rng)
        cells[observed] = evidence.values[observed, None]
        return cells

    return draw


class _Program(NamedTuple):
    cards: Ints
    kind: Ints
    variable: Ints
    start: Ints
    child: Ints
    at: Ints
    weight_logs: Floats
    table_logs: Floats
    leaf_logs: Floats  # with the leaf's variable summed out against the evidence
    free: Bools
    block_start: Ints
    nodes: Ints  # those that mention each block, children first


class CircuitChains(Chains):
    def __init__(self, engine: Engine, evidence: Evidence, grouping: Grouping, rng: np.random.Generator) -> None:
        assert isinstance(engine, CircuitEngine)
        if grouping.entries is not None:
            raise InvalidQuery("The blocks of an SPN have no tables, so the option 'block_entries' does not apply.")
        super().__init__(engine, evidence, rng)
        circuit = engine.structure
        self._possible = engine.marginals(evidence).flat > 0
        free = np.bincount(owners(offsets(circuit.cards))[self._possible], minlength=len(circuit.cards)) > 1
        draw = tree_draws(engine, evidence, rng)
        leaves = leaf_values(circuit, evidence)
        every = np.arange(len(circuit), dtype=np.int32)
        graph = circuit.cards, circuit.kind, circuit.variable, circuit.start, circuit.child, circuit.at
        numbers = circuit.weights.logs, leaves.tables.logs, leaves.logs
        self._program = _Program(*graph, *numbers, free, offsets([len(every)]), every)
        tied = free if grouping.all_coupled else self._tied(free)
        self._reservoir: Reservoir | None = None
        if grouping.blocks is None:
            groups = self._affordable(np.flatnonzero(tied), np.flatnonzero(free & ~tied))
        else:
            groups = [np.array([v for v in block if free[v]], np.int64) for block in grouping.blocks]
            groups += list(np.setdiff1d(np.flatnonzero(free), flatten(grouping.blocks)[1])[:, None])
        groups = [group for group in groups if len(group)]
        self.blocks = [group for group in groups if len(group) > 1]
        self.split = tied & (not any(tied[group].sum() == tied.sum() for group in groups))
        if len(groups) <= 1:
            self._reservoir = Reservoir(draw)
            self.cost = 2e-8 * len(free)
            self.how = "Each sweep draws all variables as one block from the circuit, so the draws are independent."
            return
        self.how = describe_blocks(self.blocks, len(groups) - len(self.blocks))
        require_memory(8.0 * min(self._mentions(groups), len(groups) * len(circuit)), "Gibbs sampling of this circuit")
        lists = [self._above(group) for group in groups]
        nodes = np.concatenate(lists)
        self._program = self._program._replace(block_start=offsets([len(part) for part in lists]), nodes=nodes)
        self.cost = 6e-9 * float(np.diff(circuit.start)[nodes].sum() + len(nodes))

    def spread_starts(self, count: int) -> Ints:
        return np.ascontiguousarray(tree_draws(self._engine, self._evidence, self._rng, evenly=True)(count).T, np.int32)

    def probable_starts(self, count: int, seconds: float) -> Ints:
        return np.ascontiguousarray(tree_draws(self._engine, self._evidence, self._rng)(count).T, np.int32)

    def advance(self, sweeps: int) -> Ints:
        state = self.state = np.ascontiguousarray(self.state)
        if self._reservoir is not None:
            return np.ascontiguousarray(self._reservoir.take(len(state), sweeps), np.int32)
        cells = np.empty((len(state), sweeps, state.shape[1]), np.int32)
        key = new_key(self._rng)
        work = 1e9 * self.cost * sweeps
        for_ranges(
            lambda first, stop: _sweep(self._program, key, first, stop, state, cells), len(state), work, "Sampling"
        )
        return cells

    def _tied(self, free: Bools) -> Bools:
        """The variables with a nearly certain leaf whose conditionals differ enough between the starting states."""
        c = self._engine.structure
        start = offsets(self._engine.structure.cards)
        tabled = np.flatnonzero(c.kind == CATEGORICAL)
        tied = np.zeros(len(free), np.bool_)
        lengths = c.cards[c.variable[tabled]]
        tied[np.repeat(c.variable[tabled], lengths)[c.tables.logs[spans(c.at[tabled], lengths)] < -STRONG]] = True
        tied[c.variable[c.kind == INDICATOR]] = True
        tied &= free
        probes = np.vstack([self.spread_starts(48), self.probable_starts(16, 0.0)])
        if float(c.cards[tied].sum()) * len(probes) * (c.size + len(c)) > _PROBING:
            return tied
        for v in np.flatnonzero(tied).tolist():
            states = np.flatnonzero(self._possible[start[v] : start[v + 1]])
            rows = np.tile(probes, (len(states), 1))
            rows[:, v] = np.repeat(states, len(probes))
            logs = _log_values(self._program, rows).reshape(len(states), -1)
            tied[v] = logs.min() == -math.inf or np.ptp(logs - logs.max(axis=0), axis=1).max() > STRONG
        return tied

    def _affordable(self, tied: Ints, loose: Ints) -> list[Ints]:
        """The tied variables as one block, and the others in as many as a sweep can afford."""
        edges = np.diff(self._engine.structure.start) + 1
        for count in (len(loose), 8, 2, 1) if len(loose) and len(edges) < _EDGES else ():
            groups = [tied, *np.array_split(loose, count)]
            total = 0
            if all((total := total + edges[self._above(group)].sum()) <= _EDGES for group in groups):
                return groups
        return [np.union1d(tied, loose)]

    def _mentions(self, groups: list[Ints]) -> float:
        """An upper bound on the length of all the blocks' lists of nodes."""
        return float(self._engine.structure.scopes.size.sum()) * np.bincount(np.concatenate(groups)).max()

    def _above(self, block: Ints) -> Ints:
        c = self._engine.structure
        inside = np.zeros(len(self._engine.structure.cards), np.bool_)
        inside[block] = True
        return np.flatnonzero(_mention(c.variable, c.start, c.child, inside)).astype(np.int32)


@kernel
def _mention(variable: Ints, start: Ints, child: Ints, inside: Bools) -> Bools:
    found = np.zeros(len(variable), np.bool_)
    for node in range(len(variable)):
        found[node] = variable[node] >= 0 and inside[variable[node]]
        for edge in range(start[node], start[node + 1]):
            found[node] |= found[child[edge]]
    return found


@lean_kernel
def _evaluate(p: _Program, nodes: Ints, summed_out: np.bool_, state: Ints, values: Floats) -> None:
    for node in nodes:
        if p.kind[node] == SUM:
            top = -math.inf
            alive = 0
            for edge in range(np.uint64(p.start[node]), np.uint64(p.start[node + 1])):
                term = p.weight_logs[edge] + values[np.uint32(p.child[edge])]
                top = max(top, term)
                alive = alive + (term > -math.inf)
            if alive > 1:  # in a traced circuit few sums have two children that agree with the state
                top = log_mixture(p.weight_logs, p.child, values, p.start[node], p.start[node + 1])
            values[node] = top
        elif p.kind[node] == PRODUCT:
            total = 0.0
            for edge in range(p.start[node], p.start[node + 1]):
                total += values[np.uint32(p.child[np.uint64(edge)])]
            values[node] = total
        else:
            values[node] = p.leaf_logs[node]
            v = p.variable[node]
            if p.free[v] and not summed_out:
                if p.kind[node] == CATEGORICAL:
                    values[node] += p.table_logs[p.at[node] + state[v]]
                elif p.at[node] != state[v]:
                    values[node] = -math.inf


@kernel
def _log_values(p: _Program, states: Ints) -> Floats:
    """The root's log value for each row, from a program whose one block is all the nodes."""
    values = np.empty(len(p.kind))
    logs = np.empty(len(states))
    for row in range(len(states)):
        _evaluate(p, p.nodes, np.False_, states[row], values)
        logs[row] = values[-1]
    return logs


@lean_kernel
def _descend(
    p: _Program, values: Floats, marks: Ints, mark: int | np.int64, key: int, state: Ints, stack: Ints
) -> bool:
    """Draw the variables of the marked nodes, or with mark -1 the leaves of the numbers. Says if a state changed."""
    stack[0] = len(values) - 1
    depth = 1
    changed = False
    while depth:
        depth -= 1
        node = stack[depth]
        v = p.variable[node]
        left = uniform(key, node)
        chosen = np.int64(-1)
        if p.kind[node] == PRODUCT:
            for edge in range(p.start[node], p.start[node + 1]):
                if mark < 0 or marks[p.child[edge]] == mark:
                    stack[depth] = p.child[edge]
                    depth = depth + 1
        elif p.kind[node] == SUM:
            for edge in range(p.start[node], p.start[node + 1]):
                log = p.weight_logs[edge] + values[p.child[edge]]
                if left > 0 and log > -math.inf:
                    left = left - math.exp(log - values[node])
                    chosen = p.child[edge]
            stack[depth] = chosen
            depth = depth + 1
        elif p.kind[node] >= GAUSSIAN:
            state[v] = node
        elif mark >= 0:
            chosen = p.at[node]
            for s in range(p.cards[v] if p.kind[node] == CATEGORICAL else 0):
                log = p.table_logs[p.at[node] + s]
                if left > 0 and log > -math.inf:
                    left = left - math.exp(log)
                    chosen = np.int64(s)
            changed |= chosen != state[v]
            state[v] = chosen
    return changed


@kernel
def _sweep(p: _Program, key: int, first: int, stop: int, states: Ints, cells: Ints) -> None:
    count = len(p.kind)
    blocks = len(p.block_start) - 1
    values = np.empty(count)
    saved = np.empty(count)
    marks = np.empty(count, np.int64)
    every = np.empty(count, np.int32)
    stack = np.empty(len(p.cards) + 1, np.int64)
    numeric = False
    for node in range(count):
        every[node] = node
        marks[node] = -1
        numeric |= p.kind[node] >= GAUSSIAN
    for chain in range(first, stop):
        state = states[chain]
        stream = int(scramble(key, chain))
        _evaluate(p, every, np.False_, state, values)
        for sweep in range(cells.shape[1]):
            draws = sweep * (blocks + 1)
            for block in range(blocks):
                nodes = p.nodes[p.block_start[block] : p.block_start[block + 1]]
                for node in nodes:
                    saved[node] = values[node]
                    marks[node] = block
                _evaluate(p, nodes, np.True_, state, values)
                if _descend(p, values, marks, block, int(scramble(stream, draws + block)), state, stack):
                    _evaluate(p, nodes, np.False_, state, values)
                else:
                    for node in nodes:
                        values[node] = saved[node]
            if numeric:
                _descend(p, values, marks, np.int64(-1), int(scramble(stream, draws + blocks)), state, stack)
            for v in range(len(state)):
                cells[chain, sweep, v] = state[v]
