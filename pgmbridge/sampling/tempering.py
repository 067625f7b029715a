"""Paths for annealing: distributions from an easy one at β = 0 to the model at β = 1, and Gibbs sweeps on them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.boltzmann import softplus
from pgmbridge.core.weights import Weights
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.tabulation import Tabulated
from pgmbridge.sampling.gibbs.chains import Grouping
from pgmbridge.sampling.gibbs.layer_chains import LayerChains
from pgmbridge.sampling.gibbs.layers import Layers, Matrix
from pgmbridge.sampling.gibbs.sweep import Incidence, Sweep
from pgmbridge.variational.ascent import LayerAscent, Summit, TableAscent, both_states
from pgmbridge.variational.modes import heavy_modes


class TemperedRuns(ABC):
    """The states of several runs on such a path.

    Attributes:
        cost: The predicted seconds per step.
        ascent: Mean field on the model at the end of the path.
    """

    cost: float
    ascent: TableAscent | LayerAscent
    _rng: np.random.Generator

    @abstractmethod
    def start(self) -> float:
        """Draw every run from the first distribution, and return the log of its total."""

    @abstractmethod
    def log_ratios(self) -> Floats:
        """By how much each run's log weight at β = 1 exceeds that at β = 0."""

    @abstractmethod
    def sweep_at(self, beta: float) -> None: ...

    @abstractmethod
    def states(self) -> Ints:
        """A row for each run, with the state of each variable of `ascent`."""

    def modes(self, seconds: float) -> list[Summit]:
        """The heavy modes that a search finds in about this much work."""
        return heavy_modes(self.ascent, seconds, self._rng)

    def finish(self) -> Floats | float:
        """The gain in log weight from the last distribution to the model itself."""
        return 0.0


class TablePath(TemperedRuns):
    """From the uniform distribution, through powers of the tables. Until the end, zeros are only penalised."""

    def __init__(self, question: Question, runs: int, rng: np.random.Generator) -> None:
        problem = Tabulated(question, "ais").problem
        self._tables = tables = problem.tables
        self.ascent = TableAscent(tables)
        self._soft = replace(tables, weights=Weights(self.ascent.soft_graph.logs, in_logs=True), log_scale=0.0)
        self._rng = rng
        free = np.flatnonzero(problem.free)
        incidence = Incidence(tables.cards, *tables.mentions)
        self._sweep = Sweep(problem, incidence, np.arange(len(free) + 1), free, may_store=False)
        self._state = np.zeros((runs, len(tables.cards)), np.int32)
        self._cells = np.zeros((runs, 1, len(tables.cards)), np.int32)
        self.cost = costs.seconds(calls=40, entries=len(tables.weights)) + 1.3 * runs * self._sweep.cost

    def start(self) -> float:
        self._state[:] = self._rng.integers(self._tables.cards, size=self._state.shape)
        return float(np.log(self._tables.cards).sum())

    def log_ratios(self) -> Floats:
        return self._soft.log_values(np.ascontiguousarray(self._state.T, np.float64))

    def sweep_at(self, beta: float) -> None:
        self._sweep.run(self._state, self._cells, self._rng, beta * self._soft.weights.logs)

    def states(self) -> Ints:
        return self._state

    def finish(self) -> Floats:
        return self._tables.log_values(np.ascontiguousarray(self._state.T, np.float64)) - self.log_ratios()


class LayerPath(TemperedRuns, Layers):
    """From independent units with the activities that short Gibbs chains show."""

    def __init__(self, question: Question, runs: int, rng: np.random.Generator) -> None:
        chains = LayerChains(question, Grouping(), rng)
        chains.state = np.vstack([chains.spread_starts(192), chains.probable_starts(64, 0.0)])
        for _ in range(25):
            chains.advance(4)
        machine = chains.conditioned.machine
        self._settled = chains.state[:, chains.conditioned.free]
        on = (self._settled.sum(axis=0) + 2) / (len(chains.state) + 4)
        base = np.log(on / (1 - on)).astype(chains.dtype)
        rest = (np.append(machine.visible_bias, machine.hidden_bias) - base).astype(chains.dtype)
        self._visible_base, self._hidden_base = np.split(base, [len(machine.weights)])
        self._visible_rest, self._hidden_rest = np.split(rest, [len(machine.weights)])
        self._weights = machine.weights.astype(chains.dtype)
        self._log_base_total = float(softplus(base.astype(np.float64)).sum()) + machine.log_scale
        self._visible = np.zeros((runs, len(machine.weights)), chains.dtype)
        self._rng = rng
        self.ascent = LayerAscent(machine)
        self.cost = costs.seconds(calls=40) + runs * chains.cost

    def modes(self, seconds: float) -> list[Summit]:
        return heavy_modes(self.ascent, seconds, self._rng, both_states(self._settled.astype(np.float64)))

    def hidden_fields(self, visible: Matrix) -> Matrix:
        fields = np.dot(self._beta * visible, self._weights)
        fields += self._hidden_base + self._beta * self._hidden_rest
        return fields

    def visible_fields(self, hidden: Matrix) -> Matrix:
        self._pull = hidden @ self._weights.T + self._visible_rest
        return self._beta * self._pull + self._visible_base

    def start(self) -> float:
        self.sweep_at(0.0)
        return self._log_base_total

    def log_ratios(self) -> Floats:
        return (self._pull * self._visible).sum(axis=1, dtype=np.float64) + np.dot(self._hidden, self._hidden_rest)

    def sweep_at(self, beta: float) -> None:
        self._beta = beta
        self._visible, self._hidden = self.sweep(self._visible, self._rng)

    def states(self) -> Ints:
        return np.hstack([self._visible, self._hidden]).astype(np.int64)
