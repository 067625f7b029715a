"""The distribution to be approximated: its cases, its marginals, and how well a model explains it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.converters.cost import cost
from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import require_memory, settings
from pgmbridge.core.data import encode
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import table_size
from pgmbridge.learn.cases import Cases
from pgmbridge.models.model import Model
from pgmbridge.models.queries import normalizable

_MOST_ENUMERATED = 2**16  # assignments
_ROWS_ENUMERATED = 1e8  # how many rows the learners are told that an enumeration stands for
_MOST_ROWS = 200_000
_LEAST_ROWS = 50_000
_CELLS = 10_000_000  # between those limits, the rows are as many as have this many cells
_HELD_OUT = 0.2
_EXACT_SECONDS = 20.0  # the most predicted time of exact sampling, or of one round of exact marginals
_MOST_THINNING = 20
_MOST_UPDATES = 2e8  # of single variables, beyond which Gibbs draws are thinned less
_PILOT_ERROR = 0.05  # enough to show that chains mix, and how slowly
_GAIN = 1e-5  # nats


class Approximant(NamedTuple):
    """A model that `build` makes, with its size and its mean log-probability under the target."""

    size: int
    score: float
    build: Callable[[], Model]


def while_gaining(candidates: Iterable[Approximant], patience: int) -> Iterator[Approximant]:
    """The candidates, until so many in a row have been no better than the best."""
    best = -math.inf
    stalled = 0
    for candidate in candidates:
        yield candidate
        stalled = 0 if candidate.score > best + _GAIN else stalled + 1
        best = max(best, candidate.score)
        if stalled == patience:
            return


class JointCounts(NamedTuple):
    """A joint table over some variables: probabilities if it is `exact`, and otherwise numbers of draws."""

    table: Floats
    exact: bool


class Target:
    """A model's distribution over some of its variables, which are numbered in that order.

    Attributes:
        enumerated: Whether the cases are all assignments, each with its probability, and not draws.
    """

    def __init__(self, source: Model, names: Sequence[str], key: int) -> None:
        self.source = source
        self._positions = source.variables.positions(names)
        self._key = key
        self.domain = source.variables.take(self._positions)
        self._nothing = Evidence.none(len(source.variables))
        inference = cost(source)
        self._query_seconds = costs.seconds(entries=inference.size) if inference.fits else math.inf
        self._has_marginals = self._query_seconds * len(names) < _EXACT_SECONDS
        self._assignments = table_size(self.domain.cards, range(len(names)))
        self.enumerated = 0 < self._assignments <= _MOST_ENUMERATED and self._query_seconds < _EXACT_SECONDS

    def generator(self, *purpose: int) -> np.random.Generator:
        """Random numbers for one purpose, which are the same whatever else has been drawn."""
        return np.random.default_rng([self._key, *purpose])

    @property
    def train(self) -> Cases:
        return self._cases[0]

    @property
    def held_out(self) -> Cases:
        return self._cases[1]

    def some(self, draws: float) -> Cases:
        """So many training draws, or all that there are."""
        if self.enumerated:
            counts = self.generator().multinomial(int(min(draws, _MOST_ROWS)), self.train.weights / self.train.total)
            return Cases.of(self.train.cells, counts.astype(np.float64))
        return self.train.take(np.arange(int(min(draws, len(self.train)))))

    def counts(self, scope: Sequence[int], insist: bool = False) -> JointCounts:
        """The joint table of some variables. It is exact if that is quick or, with `insist`, within the budget."""
        cards = self.domain.cards[list(scope)]
        require_memory(64 * table_size(self.domain.cards, scope), f"A table for {self.domain.names[scope[-1]]!r}")
        if self._has_marginals or (insist and self._query_seconds * len(self.domain) < settings.seconds):
            try:
                with settings.using(seconds=settings.seconds if insist else _EXACT_SECONDS / len(self.domain)):
                    joint = self.source.engine.joint([self._positions[v] for v in scope], self._nothing)
                return JointCounts(joint.reshape(cards), exact=True)
            except TooLarge:
                self._has_marginals = False
        entries = np.ravel_multi_index(tuple(self.train.cells[list(scope)].astype(np.int64)), cards)
        table = np.bincount(entries, self.train.weights, math.prod(cards)).reshape(cards).astype(np.float64)
        return JointCounts(table / table.sum(), exact=True) if self.enumerated else JointCounts(table, exact=False)

    def score(self, model: Model) -> float:
        """A model's mean log-probability over the held-out cases. That is −KL(target ‖ model), but for a constant."""
        cells = np.full((len(model.variables), len(self.held_out)), np.nan)
        cells[model.variables.positions(self.domain.names)] = self.held_out.cells
        log_weight = float(np.average(model.engine.log_weights(cells), weights=self.held_out.weights))
        try:
            with settings.using(seconds=_EXACT_SECONDS / 10):
                return log_weight - model.log_partition()
        except TooLarge:
            return log_weight - float(model.log_partition(method="ais", seed=self.generator(), check=False))

    def divergence(self, model: Model) -> float:
        """KL(target ‖ model) over the held-out cases; NaN if summing out the latent variables is too costly."""
        by_case = len(self.domain) < len(self.source.variables) and self.source.kind != "rbm"
        if by_case and self._query_seconds * len(self.held_out) > _EXACT_SECONDS:
            return math.nan
        return max(self.score(self.source) - self.score(model), 0.0)

    @cached_property
    def _cases(self) -> tuple[Cases, Cases]:
        if self.enumerated:
            probabilities = normalizable(self.source.engine).joint(self._positions, self._nothing)
            cells = np.array(np.unravel_index(np.arange(self._assignments), self.domain.cards), np.float64)
            every = Cases.of(cells, _ROWS_ENUMERATED * probabilities)
            return every, every
        count = int(np.clip(_CELLS / len(self.domain), _LEAST_ROWS, _MOST_ROWS))
        cells = self._draws(count)[self._positions]
        held_out, train = np.split(cells, [int(_HELD_OUT * count)], axis=1)  # in order, since a chain's draws are alike
        shuffled = train.take(self.generator().permutation(train.shape[1]), axis=1)
        return Cases.of(shuffled.astype(np.float64)), Cases.of(np.ascontiguousarray(held_out, np.float64))

    def _draws(self, count: int) -> Floats:
        """Exact draws or else those of a Gibbs sampler that passes its checks, thinned as far as time allows."""
        source = self.source
        require_memory(24 * count * len(source.variables), f"A sample of {count:,} rows of this model")
        if source.kind == "bn" or self._query_seconds < _EXACT_SECONDS:
            try:
                return source.engine.sample(count, self._nothing, self.generator())
            except TooLarge:
                pass
        pilot = source.marginals(method="gibbs", tolerance=_PILOT_ERROR, seed=self.generator()).diagnostics
        affordable = _MOST_UPDATES / (count * len(source.variables))
        thin = int(max(min(pilot.draws / pilot.ess, affordable, _MOST_THINNING), 1))
        return encode(source.variables, source.sample(count, method="gibbs", seed=self.generator(), thin=thin))
