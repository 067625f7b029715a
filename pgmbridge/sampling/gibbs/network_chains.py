"""Gibbs chains on a product of tables and decision diagrams."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Ints, offsets, owners
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.weights import Weights
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.forward import Forward, oriented
from pgmbridge.sampling.constraints import Constrained
from pgmbridge.sampling.gibbs.blocking import Blocking
from pgmbridge.sampling.gibbs.chains import PROBABLE, Chains, Style
from pgmbridge.sampling.reach import is_easy

_ENOUGH_STARTS = 16
_SEARCH_SECONDS = 2.0  # predicted


class NetworkChains(Chains):
    def __init__(self, engine: Engine, evidence: Evidence, style: Style, count: int, rng: np.random.Generator) -> None:
        structure = engine.structure
        assert isinstance(structure, Network)
        self._problem = problem = Constrained(oriented(structure), evidence)
        self._blocking = blocking = Blocking(problem, engine, style, rng)
        self._rng, self.how, self.doubtful = rng, blocking.how, blocking.doubtful
        self.blocks = blocking.blocks + [blocking.apart] * bool(len(blocking.apart))
        self.cost = blocking.sweep.cost + 2e-8 * len(blocking.apart)
        self._search_seconds = min(_SEARCH_SECONDS, style.seconds / 2)
        self.state = np.ascontiguousarray(self._starts(engine, count), np.int32)
        probable = self._probable_starts(engine, count // 4)
        self.state[PROBABLE][: len(probable)] = np.where(problem.free & (structure.cards > 0), probable, self.state[0])

    def advance(self, sweeps: int) -> Ints:
        return self._run(self.state, sweeps)

    def _run(self, state: Ints, sweeps: int, logs: np.ndarray | None = None) -> Ints:
        blocking, cells = self._blocking, np.empty((len(state), sweeps, state.shape[1]), np.int32)
        if blocking.reservoir is not None:
            cells[:, :, blocking.apart] = blocking.reservoir.take(len(state), sweeps)
        blocking.sweep.run(state, cells, self._rng, logs, blocking.apart)
        return cells

    def _starts(self, engine: Engine, count: int) -> Ints:
        """States of positive probability, spread as evenly as may be over all such states, the improbable included."""
        problem, state = self._problem, uniform_states(self._problem, count, self._rng)
        if problem.network.diagrams is None and self._allowed(state).all():
            return state
        found = self._forward_starts(4 * count) if problem.network.directed else state[:0]
        if len(found) < _ENOUGH_STARTS and problem.network.diagrams is None:
            found = np.concatenate([found, self._searched_starts(state)])
        if len(found) < _ENOUGH_STARTS:
            try:
                drawn = engine.sample(count, problem.evidence, self._rng).T
                found = np.concatenate([found, np.where(problem.network.cards > 0, drawn, 0)])
            except TooLarge as error:
                if not len(found):
                    raise TooLarge(
                        "A search found no state of positive probability to start from, and this model is too large to "
                        "tell exactly whether there is one. Check the evidence, or use the method 'loopy'."
                    ) from error
        return np.where(problem.free, found[np.arange(count) % len(found)], problem.fixed)

    def _probable_starts(self, engine: Engine, count: int) -> Ints:
        """Exact draws if those are cheap, or else forward ones."""
        network, evidence = self._problem.network, self._problem.evidence
        if is_easy(engine, evidence):
            with suppress(TooLarge):
                return engine.sample(count, evidence, self._rng).T
        if not network.directed:
            return self.state[:0]
        cells, logs = Forward(network, evidence).draw(16 * count, self._rng)
        keys = logs + self._rng.gumbel(size=len(logs))
        return cells.T[np.argsort(-keys)[: min(count, np.isfinite(logs).sum())]]

    def _allowed(self, state: Ints) -> np.ndarray:
        tables = self._problem.tables
        if tables.weights.positive.all():
            return np.ones(len(state), np.bool_)
        return tables.log_values(np.ascontiguousarray(state.T, np.float64)) > -math.inf

    def _forward_starts(self, count: int) -> Ints:
        """Forward draws in which every state that its parents allow is equally likely."""
        network = self._problem.network
        flat = network.with_numbers(network.tables.weights.positive.astype(np.float64))
        if (diagrams := network.diagrams) is not None:
            flat = replace(
                flat, diagrams=replace(diagrams, tables=Weights(diagrams.tables.positive.astype(np.float64)))
            )
        cells, logs = Forward(flat, self._problem.evidence).draw(count, self._rng)
        return cells.T[logs > -math.inf]

    def _searched_starts(self, state: Ints) -> Ints:
        """The sampler itself, on tables that only penalise their zeros, more and more harshly."""
        zeros, spent, steps = ~self._problem.tables.weights.positive, 0.0, 1
        while True:
            for penalty in np.geomspace(30, 1, steps)[::-1]:
                self._run(state, 1, -penalty * zeros)
            allowed, spent = self._allowed(state), spent + steps * (len(state) * self.cost + 1e-3)
            if allowed.sum() >= _ENOUGH_STARTS or 4 * spent > self._search_seconds:
                return state[allowed]
            steps *= 4


def uniform_states(problem: Constrained, count: int, rng: np.random.Generator) -> Ints:
    """Rows in which each variable takes any of its possible states with equal probability."""
    start = offsets(problem.network.cards)
    before, states = offsets(problem.possible)[start], np.flatnonzero(problem.possible)
    states = np.append(states - start[owners(start)[states]], 0)
    choices = np.diff(before)
    picks = before[:-1] + (rng.random((count, len(choices))) * choices).astype(np.int64)
    return np.ascontiguousarray(np.where(choices > 0, states[picks], 0), np.int32)
