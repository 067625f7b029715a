"""Forward sampling of a directed network, through its tables and decision diagrams."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, take_rows
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, TEST, DagBuilder, post_order
from pgmbridge.core.data import code_type
from pgmbridge.core.diagrams import MAXIMUM, Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import FlatFactors
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.noisy import FlatDiagrams, noisy_log
from pgmbridge.core.parallel import for_ranges
from pgmbridge.core.random import new_key, scramble, uniform
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.draws import draw_numbers
from pgmbridge.inference.circuit.leaves import leaf_values

_TILE = 1024


class _Runs(NamedTuple):
    """Stretches of numbers, each of which holds distributions of one variable."""

    first: Ints
    stop: Ints
    variable: Ints


class _Likelihoods(NamedTuple):
    """The evidence: which variables it touches, and the `log_likelihoods` of their states, which begin at `start`."""

    touched: Bools
    start: Ints
    logs: Floats


class _CumulativeTables(NamedTuple):
    """The tables, followed by the categorical leaves, as `_cumulate` leaves them."""

    shapes: FlatFactors
    cumulative: Floats
    row_logs: Floats


class _Program(NamedTuple):
    """The variables with parents first, and what each is drawn from: a table, or after those a diagram's root."""

    order: Ints
    factor_of: Ints
    tables: _CumulativeTables
    roots: Ints
    evidence: _Likelihoods


def draw(network: Network, count: int, evidence: Evidence, rng: np.random.Generator) -> tuple[NDArray[Any], Floats]:
    """`count` cases drawn parents first, as cells of `code_type`, and the log of each one's likelihood weight.

    A variable with evidence is drawn from its distribution times the likelihood, whose total goes into the weight.
    The mean weight estimates the probability of the evidence, and without evidence every weight is 1.
    """
    sampler = Forward(network, evidence)
    cells, log_weights = sampler.draw(count, rng)
    draw_numbers(sampler.diagrams, cells, evidence, rng)
    return cells, log_weights


class Forward:
    """A directed network and evidence, prepared for repeated draws.

    In these draws, the cell of a continuous variable or a count holds the leaf that it comes from.

    Attributes:
        cost: The predicted seconds per case.
        log_bound: No log weight is larger.
    """

    def __init__(self, network: Network, evidence: Evidence) -> None:
        tables = network.tables
        cards = self._cards = network.cards
        self._values = evidence.values
        self.diagrams = diagrams = DagBuilder(cards).dag() if network.diagrams is None else network.diagrams
        touched = evidence.touched
        likelihoods = _Likelihoods(touched, offsets(cards), log_likelihoods(cards, evidence))

        tabled = np.flatnonzero(diagrams.kind == CATEGORICAL)
        first = diagrams.at[tabled] + tables.start[-1]
        runs = _Runs(
            np.append(tables.start[:-1], first),
            np.append(tables.start[1:], first + cards[diagrams.variable[tabled]]),
            np.append(tables.own, diagrams.variable[tabled]),
        )
        numbers = Weights.join([tables.weights, diagrams.tables])
        cumulative, row_logs = _cumulate(numbers.stored, numbers.in_logs, runs, likelihoods)

        roots = np.empty(0, np.int64) if network.diagrams is None else network.diagrams.roots
        cumulated = _CumulativeTables(tables.flat, cumulative, row_logs)
        self._program = _Program(parents_first(network), network.factor_of, cumulated, roots, likelihoods)
        self._steps = 3 * len(cards) + len(tables.scope) + 20 * len(roots)
        self._flat = None
        if network.diagrams is not None:
            leaf_logs = leaf_values(diagrams, evidence).logs if touched.any() else np.zeros(len(diagrams))
            self._flat = FlatDiagrams.of(diagrams, leaf_logs)
            self._steps += 2 * len(self._flat.escapes)
        self.cost = costs.seconds(entries=self._steps)
        self.log_bound = 0.0
        if touched.any():
            self.log_bound = float(np.maximum.reduceat(row_logs[: tables.start[-1]], tables.start[:-1]).sum())
        if touched.any() and network.diagrams is not None:
            highest = np.where(diagrams.kind == TEST, -math.inf, leaf_logs)
            for d in np.flatnonzero(network.diagrams.is_noisy).tolist():
                v = network.diagrams.targets[d]
                highest[roots[d]] = likelihoods.logs[likelihoods.start[v] : likelihoods.start[v + 1]].max()
            self.log_bound += float(np.maximum.reduceat(highest, network.diagrams.first[:-1]).sum())

    def draw(self, count: int, rng: np.random.Generator) -> tuple[NDArray[Any], Floats]:
        """Cells and log weights."""
        cells = np.empty((len(self._cards), count), code_type(self._cards))
        logs = np.zeros(count)
        piece = functools.partial(_draw, self._program, self._flat, new_key(rng), cells, logs)
        for_ranges(piece, count, self._steps, "Sampling", _TILE)
        observed = np.flatnonzero(~np.isnan(self._values) & (self._cards > 0))
        cells[observed] = self._values[observed, None]
        return cells, logs


def parents_first(network: Network) -> Ints:
    """The variables of a directed network in an order that puts each after its parents."""
    start, scope = network.flat_scopes
    start, members = take_rows(start, network.factor_of)
    return post_order(start, scope[members].astype(np.int32), np.arange(len(network.cards)))


def oriented(network: Network) -> Network:
    """An undirected network with diagrams as a directed one, if its factors are a Bayesian network's still.

    Any other network comes back as it is.
    """
    is_reread = not network.directed and network.diagrams is not None and network.is_conditional
    return replace(network, directed=True) if is_reread else network


def log_likelihoods(cards: Ints, evidence: Evidence) -> Floats:
    """The log of the weight that the evidence gives to each state, variable after variable."""
    start = offsets(cards)
    values = np.repeat(evidence.values, cards)
    states = np.arange(start[-1]) - np.repeat(start[:-1], cards)
    logs = np.where(np.isnan(values) | (values == states), 0.0, -np.inf)
    for variable, weights in evidence.soft.items():
        logs[start[variable] : start[variable + 1]] = Weights(weights).logs
    return logs


@kernel
def _cumulate(numbers: Floats, in_logs: bool, runs: _Runs, evidence: _Likelihoods) -> tuple[Floats, Floats]:
    """Running totals, ending at exactly 1, of each distribution times its variable's likelihoods, and at its first
    entry the log of what it was divided by."""
    cumulative = np.empty(len(numbers))
    row_logs = np.full(len(numbers), -math.inf)
    for run in range(len(runs.first)):
        v = runs.variable[run]
        logs = evidence.logs[evidence.start[v] : evidence.start[v + 1]]
        card = len(logs)
        weighted = evidence.touched[v]
        for row in range(runs.first[run], runs.stop[run], card):
            top = -math.inf
            total = 0.0
            if weighted or in_logs:
                for s in range(card):
                    cumulative[row + s] = logs[s] + (numbers[row + s] if in_logs else math.log(numbers[row + s]))
                    top = max(top, cumulative[row + s])
            for at in range(row, row + card):
                total += math.exp(cumulative[at] - top) if top > -math.inf else 1.0 if weighted else numbers[at]
                cumulative[at] = total
            for at in range(row, row + card):
                cumulative[at] /= total
            row_logs[row] = top + math.log(total) if weighted else 0.0
    return cumulative, row_logs


@kernel
def _draw(
    p: _Program, diagrams: FlatDiagrams | None, key: int, cells: Ints, log_weights: Floats, first: int, stop: int
) -> None:
    """One variable at a time over a tile of cases, so that the loops vectorise and the cases do not wait on others."""
    rows = np.empty(_TILE, np.int64)
    at = np.empty(_TILE, np.uint64)
    spare = np.empty(_TILE)
    table_count = len(p.tables.shapes.start) - 1
    for low in range(first, stop, _TILE):
        draws = spare[: min(_TILE, stop - low)]
        for v in p.order:
            stream = int(scramble(key, v))
            for i in range(len(draws)):
                draws[i] = uniform(stream, low + i)
            if diagrams is not None and p.factor_of[v] >= table_count:
                root = p.roots[p.factor_of[v] - table_count]
                _from_diagram(p, diagrams, v, root, draws, cells, low, log_weights[low:])
            else:
                _from_table(p, v, draws, cells, low, log_weights[low:], rows, at)


@inline_kernel
def _from_table(p: _Program, v: int, draws: Floats, cells: Ints, low: int, logs: Floats, rows: Ints, at: Ints) -> None:
    """Find the row of each case from `low` on, and in it the first state whose running total passes its draw."""
    shapes, cumulative, row_logs = p.tables
    f = p.factor_of[v]
    size = len(draws)
    row = shapes.start[f]
    for i in range(size):
        rows[i] = row
    for k in range(shapes.scope_start[f], shapes.scope_start[f + 1] - 1):
        states = cells[shapes.scope[k], low:]
        stride = shapes.strides[k]
        for i in range(size):
            rows[i] += stride * np.int64(states[i])
    if p.evidence.touched[v]:
        for i in range(size):
            logs[i] += row_logs[np.uint64(rows[i])]
    for i in range(size):
        at[i] = rows[i]
    width = shapes.cards[v]
    while width > 1:  # a binary search without branches
        half = np.uint64(width >> 1)
        below = cumulative[(width >> 1) - 1 :]
        for i in range(size):
            at[i] += half * np.uint64(below[at[i]] <= draws[i])
        width -= width >> 1
    out = cells[v, low:]
    for i in range(size):
        out[i] = np.int64(at[i]) - rows[i]


@inline_kernel
def _from_diagram(
    p: _Program, d: FlatDiagrams, v: int, root: int, draws: Floats, cells: Ints, low: int, logs: Floats
) -> None:
    out = cells[v, low:]
    if d.kind[root] == MAXIMUM:
        own = p.evidence.logs[p.evidence.start[v] : p.evidence.start[v + 1]]
        for i in range(len(draws)):
            out[i], log_total = _draw_noisy(d, root, cells[:, low + i], own, draws[i])
            logs[i] += log_total if p.evidence.touched[v] else 0.0
        return
    for i in range(len(draws)):
        node: Any = root
        while d.kind[node] == TEST:
            node = np.int64(d.child[d.start[node] + np.int64(cells[d.variable[node], low + i])])
        logs[i] += d.leaf_logs[node]
        state = d.at[node] if d.kind[node] == INDICATOR else node
        if d.kind[node] == CATEGORICAL:
            row = p.tables.shapes.start[-1] + d.at[node]
            state = 0
            for s in range(p.tables.shapes.cards[v] - 1):
                state += p.tables.cumulative[row + s] <= draws[i]
        out[i] = state


@inline_kernel
def _draw_noisy(noisy: FlatDiagrams, root: int, states: Ints, likelihoods: Floats, chance: float) -> tuple[int, float]:
    """A state of a noisy-MAX, in proportion to its probability times its likelihood, and the log of their total.

    Each state replaces the choice so far with its share of the total so far. What is left of `chance` is used again.
    """
    chosen = 0
    log_total = -math.inf
    for s in range(len(likelihoods)):
        log_weight = likelihoods[s] + noisy_log(noisy, root, states, s) if likelihoods[s] > -math.inf else -math.inf
        if log_weight > -math.inf:
            log_total = np.logaddexp(log_total, log_weight)
            share = math.exp(log_weight - log_total)
            if chance < share or share == 1:
                chosen = s
                chance /= share
            else:
                chance = (chance - share) / (1 - share)
    return chosen, log_total
