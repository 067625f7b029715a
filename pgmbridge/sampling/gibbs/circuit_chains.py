"""Gibbs chains on a circuit, which gives the distribution of any block of variables given the rest.

An update sums the block out of the nodes that mention it, and then walks down those nodes to draw it. Continuous
variables and counts stay summed out, and take their leaves from one walk at the end of each sweep.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, flatten, offsets, owners, spans
from pgmbridge.core.budget import require_memory
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import inline_kernel, kernel, lean_kernel
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.passes import NO_MAX, Graph, log_upward, mark_ancestors
from pgmbridge.core.random import new_key, scramble, uniform
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.leaves import leaf_values
from pgmbridge.sampling.gibbs.chains import STRONG, Chains, Grouping, Reservoir, describe_blocks

_EDGES = 30_000  # that a sweep may visit before its blocks are merged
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
    table_logs: Floats
    summed_logs: Floats


class CircuitChains(Chains):
    def __init__(self, question: Question, grouping: Grouping, rng: np.random.Generator) -> None:
        engine = question.engine
        evidence = question.evidence
        assert isinstance(engine, CircuitEngine)
        if grouping.entries is not None:
            raise InvalidQuery("The blocks of an SPN have no tables, so the option 'block_entries' does not apply.")
        super().__init__(question, rng)
        self._circuit = circuit = engine.structure
        self._draw_tree = tree_draws(engine, evidence, rng)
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
        self._leaves = _Leaves(circuit.cards, circuit.variable, circuit.at, leaves.tables.logs, leaves.logs)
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
        arrays = self._circuit.graph, self._leaves, self._block_start, self._nodes, self.state, cells
        sweep = functools.partial(_sweep, *arrays, new_key(self._rng))
        for_ranges(sweep, len(cells), 1e9 * self.cost * sweeps, "Sampling")
        return cells

    def _draw(self, count: int) -> NDArray[Any]:
        return self._draw_tree(count)

    def _coupled(self, free: Bools) -> Bools:
        """The variables with a nearly certain leaf whose conditionals differ enough between a few states."""
        circuit = self._circuit
        tabled = np.flatnonzero(circuit.kind == CATEGORICAL)
        lengths = circuit.cards[circuit.variable[tabled]]
        is_rare = circuit.tables.logs[spans(circuit.at[tabled], lengths)] < -STRONG
        coupled = np.zeros(len(free), np.bool_)
        coupled[np.repeat(circuit.variable[tabled], lengths)[is_rare]] = True
        coupled[circuit.variable[circuit.kind == INDICATOR]] = True
        coupled &= free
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
        """The coupled variables as one block, and the others in as many as a sweep can afford."""
        edges = np.diff(self._circuit.start) + 1
        for count in (len(loose), 8, 2, 1) if len(loose) and len(edges) < _EDGES else ():
            groups = [coupled, *np.array_split(loose, count)]
            if all(total <= _EDGES for total in accumulate(edges[self._above(group)].sum() for group in groups)):
                return groups
        return [np.union1d(coupled, loose)]

    def _above(self, block: Ints) -> Ints:
        """The nodes that mention these variables, children first."""
        mentions = np.isin(self._circuit.variable, block)
        mark_ancestors(self._circuit.graph, mentions)
        return np.flatnonzero(mentions).astype(np.int32)


@kernel
def _sweep(
    graph: Graph, leaves: _Leaves, block_start: Ints, above: Ints, states: Ints, cells: Ints, key: int, first: int,
    stop: int,
) -> None:  # fmt: skip
    """Advance these chains. The nodes that mention block b are `above[block_start[b]:block_start[b + 1]]`."""
    logs = np.empty(len(graph.kind))
    shares = np.empty(len(graph.child))
    reached = np.full(len(graph.kind), -1)
    every_node = np.arange(len(graph.kind)).astype(np.int32)
    for chain in range(first, stop):
        state = states[chain]
        stream = int(scramble(key, chain))
        _evaluate(graph, leaves, every_node, state, logs, shares)
        for sweep in range(cells.shape[1]):
            for block in range(len(block_start) - 1):
                nodes = above[block_start[block] : block_start[block + 1]]
                for node in nodes:
                    logs[node] = leaves.summed_logs[node]
                log_upward(graph, nodes, NO_MAX, logs, shares)
                walk = int(np.int64(scramble(stream, sweep * len(block_start) + block)))
                _descend(graph, leaves, nodes, shares, reached, walk, state)
                _evaluate(graph, leaves, nodes, state, logs, shares)
            for v in range(len(state)):
                cells[chain, sweep, v] = state[v]


@lean_kernel
def _evaluate(graph: Graph, leaves: _Leaves, nodes: Ints, state: Ints, logs: Floats, shares: Floats) -> None:
    """The upward pass over these nodes, with the discrete variables at their states."""
    for node in nodes:
        logs[node] = leaves.summed_logs[node]
        if graph.kind[node] == CATEGORICAL:
            logs[node] += leaves.table_logs[leaves.at[node] + state[leaves.variable[node]]]
        elif graph.kind[node] == INDICATOR and leaves.at[node] != state[leaves.variable[node]]:
            logs[node] = -math.inf
    log_upward(graph, nodes, NO_MAX, logs, shares)


@lean_kernel
def _descend(graph: Graph, leaves: _Leaves, nodes: Ints, shares: Floats, reached: Ints, walk: int, state: Ints) -> None:
    """Draw an induced tree through these nodes, and states from its leaves. `walk` is its key, and marks its nodes."""
    reached[len(reached) - 1] = walk
    for node in nodes[::-1]:
        if reached[node] != walk:
            continue
        first, stop = graph.start[node], graph.start[node + 1]
        v = leaves.variable[node]
        if graph.kind[node] == PRODUCT:
            for edge in range(first, stop):
                reached[graph.child[edge]] = walk
        elif graph.kind[node] == SUM:
            reached[graph.child[first + _pick(shares[first:stop], False, uniform(walk, node))]] = walk
        elif graph.kind[node] == CATEGORICAL:
            table = leaves.table_logs[leaves.at[node] : leaves.at[node] + leaves.cards[v]]
            state[v] = _pick(table, True, uniform(walk, node))
        else:
            state[v] = leaves.at[node] if graph.kind[node] == INDICATOR else node


@inline_kernel
def _pick(weights: Floats, in_logs: bool, chance: float) -> int:
    """A position in proportion to its weight. Weights in logs sum to 1."""
    left = chance if in_logs else chance * weights.sum()
    chosen = 0
    for i in range(len(weights)):
        weight = math.exp(weights[i]) if in_logs else weights[i]
        if left > 0 and weight > 0:
            left -= weight
            chosen = i
    return chosen
