"""An SPN that learns from one row or one chunk at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats
from pgmbridge.core.data import Data
from pgmbridge.core.errors import FormatError, InvalidQuery, check_amount, check_choice, check_count
from pgmbridge.core.files import PathLike
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.data.types import Types
from pgmbridge.io.pgmb import load_checkpoint, save_checkpoint
from pgmbridge.learn.circuits.placement import Summary, apart
from pgmbridge.learn.online.chunks import Chunk
from pgmbridge.learn.online.start import starting_model
from pgmbridge.learn.online.state import State, Stream, prior_cases
from pgmbridge.learn.online.trial import TRIAL_CASES, Trial
from pgmbridge.learn.online.updates import METHODS, SETTLING
from pgmbridge.learn.options import refuse_unused
from pgmbridge.models.spn import SPN

_RATES = {"bmm": 0.0, "em": 0.0, "sgd": 0.5, "eg": 0.2}
_WINDOWS = 256  # the learning curve has at most this many points, however long the stream


class OnlineLearner:
    """Learns the numbers of an SPN from a stream, seeing each case once, in constant memory.

    The result does not depend on how the stream is cut into chunks, nor on saving and loading on the way.

    >>> learner = OnlineLearner({"coin": ["heads", "tails"]}, seed=0)
    >>> _ = learner.update([{"coin": "heads"}] * 900 + [{"coin": "tails"}] * 100)
    >>> round(learner.model.query("coin")["heads"], 1)
    0.9

    Args:
        start: An SPN, whose numbers are the prior. Or, for a random structure: a sample of the data, which shows the
            variables and their scales but is not learned from; a mapping from names to states; or a number of binary
            variables.
        method: "bmm" (Bayesian moment matching), "em", "sgd" or "eg" (exponentiated gradient).
        prior: How many cases the starting numbers of each sum and leaf are worth, for "bmm" and "em". By default
            30 for an SPN, and 2 for a random structure or an SPN that had to be placed.
        learning_rate: The first step size of "sgd" and "eg".
        place: Whether to scatter leaves that are all alike, and to begin again near the data if the first 100 cases
            show that all leaves are far from them.
        depth: The layers of sums in a random structure.
        width: The children of each sum. By default 4 in a deep structure; with one layer 32, or fewer if that would
            make over a million leaves.
        types: Overrides the type or the states of a sample's columns; see `variables`.

    Attributes:
        rows: The number of cases seen so far.
    """

    _model: SPN | None
    _totals: NDArray[Any]
    _trial: Trial | None

    def __init__(
        self,
        start: Any,
        method: str = "bmm",
        *,
        prior: float | None = None,
        learning_rate: float | None = None,
        seed: Seed = None,
        place: bool = True,
        depth: int = 1,
        width: int | None = None,
        types: Types = None,
    ) -> None:
        check_choice("method", method, METHODS)
        if isinstance(start, SPN):
            refuse_unused(OnlineLearner.__init__, "when an SPN is given", depth=depth, width=width)
        if isinstance(start, SPN | Mapping | int | np.integer):
            refuse_unused(OnlineLearner.__init__, "without a sample of the data", types=types)
        untrained_prior = prior_cases(prior, False)
        if learning_rate is not None:
            check_amount("learning_rate", learning_rate, positive=True)
            if not _RATES[method]:
                raise InvalidQuery(f"Method {method!r} has no `learning_rate`. A smaller `prior` makes it move faster.")
        rate = (learning_rate or _RATES[method]) / math.sqrt(1 + (prior or 0) / SETTLING)
        prior = prior_cases(prior, isinstance(start, SPN))
        model = starting_model(start, types, rng := generator(seed), depth, width)
        given, domain = model.structure.normalized, model.variables
        circuit = apart(given, domain, rng) if place and model is start else given
        state = State.of(circuit, METHODS.index(method), prior if circuit is given else untrained_prior)
        self._resume(model, state, method, rate, 0, np.zeros(_WINDOWS))
        unplaced = place and isinstance(start, SPN | Mapping | int | np.integer)  # a sample has placed the others
        self._trial = Trial(state.copy(), untrained_prior, Summary.empty(domain), np.empty(0)) if unplaced else None

    def update(self, data: Data) -> Any:
        """Learn from one case or from a table of them, which may be a SciPy sparse matrix.

        Returns the log-probability that each case had just before it was learned from. A case that the model rules
        out gets -inf and teaches nothing. If any value is invalid, nothing is learned.
        """
        chunk, results = Chunk(self._start.variables, data, self._start.latent), [np.empty(0)]
        with progress("Learning", len(chunk)) as advance:
            early = 0 if self._trial is None else min(TRIAL_CASES - self.rows, len(chunk))
            for cells in chain(chunk.blocks(self._stream.block, 0, early), chunk.blocks(self._stream.block, early)):
                self._model = None
                results.append(self._stream.learn(cells, self.rows))
                self._record(results[-1])
                if self._trial is not None:
                    self._try(self._trial, cells)
                advance(cells.shape[1])
        return float(results[1][0]) if chunk.single else np.concatenate(results)

    def log_prob(self, data: Data) -> Any:
        """As `model.log_prob`, but it also takes a sparse matrix."""
        chunk, engine = Chunk(self._start.variables, data, self._start.latent), self.model.engine
        blocks = chunk.blocks()
        logs = np.concatenate([np.empty(0), *(engine.log_weights(np.ascontiguousarray(cells)) for cells in blocks)])
        return float(logs[0]) if chunk.single else logs

    @property
    def model(self) -> SPN:
        """What has been learned so far, as an ordinary SPN that later updates leave alone."""
        if self._model is None:
            circuit = self._stream.state.circuit(self._start.structure, METHODS.index(self.method))
            self._model = SPN.from_structure(self._start.variables, circuit, self._start.latent, self.history)
        return self._model

    @property
    def history(self) -> pd.DataFrame:
        """The mean log-probability of each stretch of the stream, with each case predicted before it was seen."""
        ends = np.minimum(np.arange(self._width, self.rows + self._width, self._width), self.rows)
        means = self._totals[: len(ends)] / np.diff(ends, prepend=0)
        return pd.DataFrame({"predictive": means}, pd.Index(ends, name="rows"))

    def save(self, path: PathLike) -> None:
        """Write a .pgmb file that `OnlineLearner.load` resumes from and `pgmbridge.load` reads as the model."""
        options = {"method": self.method, "learning_rate": self._rate, "rows": self.rows}
        arrays = self._stream.state._asdict() | {"totals": self._totals} | (self._trial.arrays() if self._trial else {})
        save_checkpoint(self.model, path, options, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """The learner that was saved in this file."""
        model, options, arrays = load_checkpoint(path)
        unsound = FormatError(f"{path} holds a model but no sound learner. Start one with OnlineLearner(load(path)).")
        if not isinstance(model, SPN):
            raise unsound
        try:
            method, rate, rows = (options[name] for name in ("method", "learning_rate", "rows"))
            *parts, totals = (np.array(arrays[name], np.float64) for name in (*State._fields, "totals"))
            check_choice("method", method, METHODS)
            check_amount("learning_rate", rate)
            check_count("rows", rows, 0)
            on_trial = rows < TRIAL_CASES and "trial_numbers" in arrays
            trial = Trial.of_arrays(arrays, model.structure, model.variables) if on_trial else None
        except (KeyError, TypeError, ValueError):
            raise unsound from None
        if (
            not State(*parts).suits(model.structure, METHODS.index(method))
            or totals.shape != (_WINDOWS,)
            or rows >= 2**62
        ):
            raise unsound
        learner = cls.__new__(cls)
        learner._resume(model, State(*parts), method, rate, rows, totals)
        learner._trial = trial
        return learner

    def __repr__(self) -> str:
        return f"<OnlineLearner ({self.method}): {len(self._start.variables):,} variables, {self.rows:,} rows seen>"

    def _resume(self, start: SPN, state: State, method: str, rate: float, rows: int, totals: Floats) -> None:
        self.method, self.rows, self._start, self._rate, self._totals = method, rows, start, rate, totals
        self._stream = Stream(start.structure, state, METHODS.index(method), rate)
        self._model = None

    def _try(self, trial: Trial, cells: Floats) -> None:
        setting = self._start.structure, self._start.variables, METHODS.index(self.method)
        trial.watch(*setting, cells)
        if self.rows == TRIAL_CASES:
            self._trial = None
            if (state := trial.fresh_start(*setting)) is not None:
                self._resume(self._start, state, self.method, self._rate, self.rows, self._totals)

    @property
    def _width(self) -> int:
        """The cases in each point of the curve: the least power of two with which `_WINDOWS` points hold them all."""
        return 1 << (max(self.rows - 1, 0) // _WINDOWS).bit_length()

    def _record(self, logs: Floats) -> None:
        before, first = self._width, self.rows
        self.rows += len(logs)
        width = self._width
        if width > before:
            self._totals = np.bincount(np.arange(_WINDOWS) * before // width, self._totals, _WINDOWS)
        np.add.at(self._totals, np.arange(first, self.rows) // width, logs)
