"""Gibbs chains on a circuit, which gives the distribution of any block of variables given the rest.

An update sums the block out of the nodes that mention it, and then walks down those nodes to draw it. Continuous
variables and counts stay summed out, and take their leaves from one walk at the end of each sweep.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, flatten, offsets, owners
from pgmbridge.core.budget import require_memory
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.passes import Graph, log_node, mark_ancestors
from pgmbridge.core.random import new_key, scramble, uniform
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.leaves import leaf_values
from pgmbridge.sampling.gibbs.chains import STRONG, Chains, Grouping, Reservoir, describe_blocks

_EDGES = 30_000  # that a sweep may visit before its blocks are merged
_SUMMED_OUT = -1  # in place of a state
_PROBING = 2e8  # the most nodes and edges, times cases, to spend on finding which variables are coupled


def tree_draws(
    engine: CircuitEngine, evidence: Evidence, rng: np.random.Generator, evenly: bool = False
) -> Callable[[int], NDArray[Any]]:
    """A function that makes independent draws, in which continuous variables and counts hold their leaves.

    With `evenly`, each sum and leaf chooses uniformly among what the evidence allows.
    """
    dag = engine.structure
    flow = engine.flow(evidence)
    numbers = (flow.edges, flow.tables.linear)
    sampler = TreeSampler(dag, *((part > 0).astype(np.float64) if evenly else part for part in numbers))
    observed = np.flatnonzero(evidence.observed & (dag.cards > 0))

    def draw(count: int) -> NDArray[Any]:
        cells = sampler.draw(count, rng, keep_leaves=True)
        cells[observed] = evidence.values[observed, None]
        return cells

    return draw


class _Leaves(NamedTuple):
    """The circuit's leaves, as in `Dag`. `summed_logs` has their values with each variable summed out."""

    cards: Ints
    variable: Ints
    at: Ints
    tables: Floats
    table_logs: Floats
    summed_logs: Floats


class _Pass(NamedTuple):
    """One thread's log value of each node, share of each edge, and key of the last walk that reached each node."""

    logs: Floats
    shares: Floats
    reached: Ints


class CircuitChains(Chains):
    def __init__(self, question: Question, grouping: Grouping, rng: np.random.Generator) -> None:
        engine = question.engine
        evidence = question.evidence
        assert isinstance(engine, CircuitEngine)
        if grouping.entries is not None:
            raise InvalidQuery("The blocks of an SPN have no tables, so the option 'block_entries' does not apply.")
        super().__init__(question, rng)
        self._circuit = circuit = engine.structure
        self._draw = tree_draws(engine, evidence, rng)
        self._draw_evenly = tree_draws(engine, evidence, rng, evenly=True)
        self._possible = engine.marginals(evidence).flat > 0
        free = np.bincount(owners(offsets(circuit.cards))[self._possible], minlength=len(circuit.cards)) > 1
        coupled = free if grouping.all_coupled else self._coupled(free)
        if grouping.blocks is None:
            groups = self._affordable(np.flatnonzero(coupled), np.flatnonzero(free & ~coupled))
        else:
            groups = [np.array([v for v in block if free[v]], np.int64) for block in grouping.blocks]
            groups += list(np.setdiff1d(np.flatnonzero(free), flatten(grouping.blocks)[1])[:, None])
        groups = [group for group in groups if len(group)]
        self.blocks = [group for group in groups if len(group) > 1]
        self.split = coupled & (not any(coupled[group].sum() == coupled.sum() for group in groups))
        self._reservoir = Reservoir(self._draw) if len(groups) <= 1 else None
        if self._reservoir is not None:
            self.cost = costs.seconds(logs=2 * len(free))
            self.how = "Each sweep draws all variables as one block from the circuit, so the draws are independent."
            return
        self.how = describe_blocks(self.blocks, len(groups) - len(self.blocks))
        mentions = float(circuit.scopes.size.sum()) * np.bincount(np.concatenate(groups)).max()
        require_memory(8 * min(mentions, len(groups) * len(circuit)), "Gibbs sampling of this circuit")
        above = [self._above(group) for group in [*groups, np.flatnonzero(circuit.cards == 0)]]
        self._block_start = offsets([len(nodes) for nodes in above])
        self._nodes = np.concatenate(above)
        leaves = leaf_values(circuit, evidence)
        tables = leaves.tables
        self._leaves = _Leaves(circuit.cards, circuit.variable, circuit.at, tables.linear, tables.logs, leaves.logs)
        self.cost = costs.seconds(entries=8 * float(np.diff(circuit.start)[self._nodes].sum() + len(self._nodes)))

    def spread_starts(self, count: int) -> Ints:
        return self._draw_evenly(count).T.astype(np.int32)

    def probable_starts(self, count: int, seconds: float) -> Ints:
        return self._exact_starts(count).astype(np.int32)

    def advance(self, sweeps: int) -> Ints:
        if self._reservoir is not None:
            return np.ascontiguousarray(self._reservoir.take(len(self.state), sweeps), np.int32)
        self.state = np.ascontiguousarray(self.state)
        cells = np.empty((len(self.state), sweeps, self.state.shape[1]), np.int32)
        graph = self._circuit.graph
        key = new_key(self._rng)

        def piece(first: int, stop: int) -> None:
            work = _Pass(np.empty(len(graph.kind)), np.empty(len(graph.child)), np.full(len(graph.kind), -1))
            _sweep(graph, self._leaves, self._block_start, self._nodes, work, key, first, stop, self.state, cells)

        for_ranges(piece, len(cells), 1e9 * self.cost * sweeps, "Sampling")
        return cells

    def _coupled(self, free: Bools) -> Bools:
        """The variables whose conditionals differ enough between a few states, or all if that is too costly to try."""
        circuit = self._circuit
        coupled = free.copy()
        probes = np.hstack([self._draw_evenly(48), self._draw(16)])
        probes = np.where((circuit.cards > 0)[:, None], probes, self._evidence.values[:, None])
        if float(circuit.cards[coupled].sum()) * probes.shape[1] * (circuit.size + len(circuit)) > _PROBING:
            return coupled
        start = offsets(circuit.cards)
        for v in np.flatnonzero(coupled).tolist():
            states = np.flatnonzero(self._possible[start[v] : start[v + 1]])
            cases = np.tile(probes, len(states))
            cases[v] = np.repeat(states, probes.shape[1])
            logs = self._engine.log_weights(cases).reshape(len(states), -1)
            coupled[v] = logs.min() == -math.inf or np.ptp(logs - logs.max(axis=0), axis=1).max() > STRONG
        return coupled

    def _affordable(self, coupled: Ints, loose: Ints) -> list[Ints]:
        """The coupled variables as one block and the others alone, or all as one if a sweep cannot afford that."""
        edges = np.diff(self._circuit.start) + 1
        groups = [coupled, *loose[:, None]]
        totals = accumulate(edges[self._above(group)].sum() for group in groups)
        if len(edges) < _EDGES and all(total <= _EDGES for total in totals):
            return groups
        return [np.union1d(coupled, loose)]

    def _above(self, block: Ints) -> Ints:
        """The nodes that mention these variables, children first."""
        mentions = np.isin(self._circuit.variable, block)
        mark_ancestors(self._circuit.graph, mentions)
        return np.flatnonzero(mentions).astype(np.int32)


@lean_kernel
def _sweep(
    graph: Graph, leaves: _Leaves, block_start: Ints, above: Ints, work: _Pass, key: int, first: int, stop: int,
    states: Ints, cells: Ints,
) -> None:  # fmt: skip
    """Advance these chains. The nodes that mention block b are `above[block_start[b]:block_start[b + 1]]`."""
    for chain in range(first, stop):
        state = states[chain]
        stream = int(scramble(key, chain))
        for node in range(len(graph.kind)):
            _evaluate(graph, leaves, np.uint32(node), state, work)
        for sweep in range(cells.shape[1]):
            for block in range(len(block_start) - 1):
                nodes = above[block_start[block] : block_start[block + 1]]
                for node in nodes:
                    if graph.kind[node] > PRODUCT:
                        state[leaves.variable[node]] = _SUMMED_OUT
                    _evaluate(graph, leaves, np.uint32(node), state, work)
                _descend(
                    graph, leaves, nodes, work, np.int64(scramble(stream, sweep * len(block_start) + block)), state
                )
                for node in nodes:
                    _evaluate(graph, leaves, np.uint32(node), state, work)
            for v in range(len(state)):
                cells[chain, sweep, v] = state[v]


@inline_kernel
def _evaluate(graph: Graph, leaves: _Leaves, node: Any, state: Ints, work: _Pass) -> None:
    """One step of the upward pass, with the discrete variables at their states."""
    if graph.kind[node] <= PRODUCT:
        work.logs[node] = log_node(graph, node, work.logs, work.shares)
        return
    own = state[leaves.variable[node]]
    work.logs[node] = leaves.summed_logs[node]
    if own != _SUMMED_OUT and graph.kind[node] == CATEGORICAL:
        work.logs[node] += leaves.table_logs[leaves.at[node] + own]
    elif own != _SUMMED_OUT and graph.kind[node] == INDICATOR and leaves.at[node] != own:
        work.logs[node] = -math.inf


@inline_kernel
def _descend(graph: Graph, leaves: _Leaves, nodes: Ints, work: _Pass, walk: Any, state: Ints) -> None:
    """Draw an induced tree through these nodes, and states from its leaves. `walk` is its key, and marks its nodes."""
    work.reached[len(graph.kind) - 1] = walk
    for k in range(len(nodes) - 1, -1, -1):
        node = int(nodes[k])
        if work.reached[node] != walk:
            continue
        first, stop = graph.start[node], graph.start[node + 1]
        v = leaves.variable[node]
        if graph.kind[node] == PRODUCT:
            for edge in range(first, stop):
                work.reached[graph.child[edge]] = walk
        elif graph.kind[node] == SUM:
            work.reached[graph.child[first + _pick(work.shares[first:stop], uniform(walk, node))]] = walk
        elif graph.kind[node] == CATEGORICAL:
            state[v] = _pick(leaves.tables[leaves.at[node] : leaves.at[node] + leaves.cards[v]], uniform(walk, node))
        else:
            state[v] = leaves.at[node] if graph.kind[node] == INDICATOR else node


@inline_kernel
def _pick(weights: Floats, chance: float) -> int:
    """A position in proportion to its weight."""
    left = 0.0
    for weight in weights:
        left += chance * weight
    chosen = 0
    for i in range(len(weights)):
        if left > 0 and weights[i] > 0:
            left -= weights[i]
            chosen = i
    return chosen
