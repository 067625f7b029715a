"""Gibbs chains on a product of tables and decision diagrams."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Ints
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.weights import Weights
from pgmbridge.inference.approximate.constraints import Constrained
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.reach import is_easy
from pgmbridge.inference.approximate.tabulation import Tabulated
from pgmbridge.inference.forward import Forward, oriented
from pgmbridge.inference.simplification import Substitution
from pgmbridge.sampling.gibbs.blocking import Blocking
from pgmbridge.sampling.gibbs.chains import Chains, Grouping
from pgmbridge.variational.ascent import TableAscent
from pgmbridge.variational.modes import draw_from, heavy_modes
from pgmbridge.variational.starts import possible_states

_ENOUGH_STARTS = 16


class NetworkChains(Chains):
    def __init__(self, question: Question, grouping: Grouping, rng: np.random.Generator) -> None:
        assert isinstance(question.engine.structure, Network)
        super().__init__(question, rng)
        self._problem = Constrained(oriented(question.engine.structure), question.evidence)
        self._blocking = blocking = Blocking(self._problem, question.engine, grouping, rng)
        self.how = blocking.how
        self.split = blocking.split
        self.blocks = [block for block in [*blocking.blocks, blocking.independent] if len(block)]
        self.cost = blocking.sweep.cost + costs.seconds(logs=2 * len(blocking.independent))

    def advance(self, sweeps: int) -> Ints:
        self.state = np.ascontiguousarray(self.state, np.int32)
        blocking = self._blocking
        cells = np.empty((len(self.state), sweeps, self.state.shape[1]), np.int32)
        if blocking.reservoir is not None:
            cells[:, :, blocking.independent] = blocking.reservoir.take(len(cells), sweeps)
        blocking.sweep.run(self.state, cells, self._rng, given=blocking.independent)
        return cells

    def spread_starts(self, count: int) -> Ints:
        problem = self._problem
        state = self._uniform_states(count)
        if self._blocking.reservoir is not None and not len(self._blocking.swept_factors):
            return state  # no draw depends on the start
        if problem.network.diagrams is None and self._are_allowed(state):
            return state
        found = self._forward_starts(4 * count) if problem.network.directed else state[:0]
        if len(found) < _ENOUGH_STARTS:
            try:
                found = np.concatenate([found, self._searched_starts(count)])
            except TooLarge:
                if not len(found):
                    raise
        return self._completed(found[np.arange(count) % len(found)])

    def probable_starts(self, count: int, seconds: float) -> Ints:
        """Exact draws if those are cheap. If not, the modes that a search finds, and then weighted forward draws."""
        network = self._problem.network
        if is_easy(self._engine, self._evidence):
            with suppress(TooLarge):
                return self._completed(self._exact_starts(count))
        found = np.zeros((0, len(network.cards)), np.int32)
        if seconds and len(self._blocking.swept_factors):
            with suppress(TooLarge):
                found = np.vstack([found, *self._mode_starts(seconds)])
        if network.directed:
            cells, logs = Forward(network, self._evidence).draw(16 * count, self._rng)
            chosen = np.argsort(-logs - self._rng.gumbel(size=len(logs)))[: np.isfinite(logs).sum()]
            found = np.vstack([found[: (count + 1) // 2], cells.T[chosen]])
        return self._completed(found[:count])

    def _mode_starts(self, seconds: float) -> list[Ints]:
        """A state in each heavy mode. The search works on tables, so diagrams become chains of those."""
        model = None if self._problem.network.diagrams is None else Tabulated(self._question, "gibbs")
        tables = self._problem.tables.take(self._blocking.swept_factors) if model is None else model.problem.tables
        modes = heavy_modes(TableAscent(tables), seconds, self._rng)
        states = [draw_from(mode, tables.cards, self._rng) for mode in modes]
        return states if model is None else [model.cells(row[:, None])[:, 0] for row in states]

    def _completed(self, rows: Ints) -> Ints:
        """The rows with the fixed variables at their states. Numbers get 0, until a sweep finds their leaves."""
        problem = self._problem
        return np.where(problem.free & (problem.network.cards > 0), rows, np.maximum(problem.fixed, 0)).astype(np.int32)

    def _are_allowed(self, state: Ints) -> bool:
        tables = self._problem.tables
        return not tables.has_zeros.any() or tables.log_values(state.T.astype(np.float64, "C")).min() > -math.inf

    def _uniform_states(self, count: int) -> Ints:
        """Rows in which each variable takes any of its possible states with equal probability."""
        _, start, states = Substitution.keeping(self._problem.network.cards, self._problem.possible)
        picks = start[:-1] + (self._rng.random((count, len(start) - 1)) * np.diff(start)).astype(np.int64)
        return self._completed(np.append(states, 0)[picks])

    def _forward_starts(self, count: int) -> Ints:
        """Forward draws in which every state that its parents allow is equally likely."""
        network = self._problem.network
        flat = network.with_numbers(network.tables.weights.positive.astype(np.float64))
        if (diagrams := network.diagrams) is not None:
            leaves = Weights(diagrams.tables.positive.astype(np.float64))
            flat = replace(flat, diagrams=replace(diagrams, tables=leaves))
        cells, logs = Forward(flat, self._evidence).draw(count, self._rng)
        return cells.T[logs > -math.inf]

    def _searched_starts(self, count: int) -> Ints:
        """Diagrams need exact draws. Tables keep only their zeros, so that all that they allow is equally likely."""
        if self._problem.network.diagrams is not None:
            return self._draw(count).T
        tables = self._problem.tables
        return possible_states(replace(tables, weights=Weights(tables.weights.positive * 1.0)), count, self._rng)
