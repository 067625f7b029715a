"""An SPN that learns from one row or one chunk at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping
from itertools import chain
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats
from pgmbridge.core.binning import as_categorical, as_histograms, bin_cells
from pgmbridge.core.budget import require_time
from pgmbridge.core.data import Data
from pgmbridge.core.errors import FormatError, InvalidQuery, check_amount, check_choice, check_count
from pgmbridge.core.files import PathLike
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.data.types import Types
from pgmbridge.io.pgmb import load_checkpoint, save_checkpoint
from pgmbridge.learn.cases import Cases, RowWeights
from pgmbridge.learn.circuits.placement import apart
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

    Args:
        start: An SPN, whose numbers are the prior and whose zeros stay zero. Or, for a random structure: a sample of
            the data, which must show every state but is not learned from; a mapping from names to states; or a number
            of binary variables.
        method: "bmm" (Bayesian moment matching), "em" (running counts of the flows), "sgd" (gradient steps in the logs
            of the weights) or "eg" (exponentiated gradient).
        prior: How many rows the starting numbers of each sum and leaf are worth. By default 30 for an SPN, and 2 for
            a random structure or an SPN that had to be moved. Under "sgd" and "eg", the first step is as short as it
            would be after that many rows.
        learning_rate: The first step size: by default 0.5 for "sgd" and 0.2 for "eg". Steps shrink as
            1 / √(1 + rows / 100), and none changes the log of a weight by more than 2.
        seed: An integer or a NumPy generator, which fixes the result.
        place: Whether to scatter equal siblings, and to begin again near the data if the first 100 rows show that all
            leaves are far from them. Until then a saved learner holds those rows.
        depth: The layers of sums in a random structure.
        width: The children of each sum. By default 4 in a deep structure; with one layer 32, or fewer if that would
            make over a million leaves.
        types: Overrides the type or the states of a sample's columns; see `variables`.

    Attributes:
        rows: The number of rows seen so far.
        method: As it was given.

    Raises:
        InvalidQuery: If `start` does not show the variables, or an option does not suit it or the method.

    Examples:
        >>> learner = OnlineLearner({"coin": ["heads", "tails"]}, seed=0)
        >>> _ = learner.update([{"coin": "heads"}] * 900 + [{"coin": "tails"}] * 100)
        >>> round(learner.model.query("coin")["heads"], 1)
        0.9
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
        if learning_rate is not None:
            check_amount("learning_rate", learning_rate, positive=True)
            if not _RATES[method]:
                raise InvalidQuery(f"Method {method!r} has no `learning_rate`. A smaller `prior` makes it move faster.")
        untrained_prior = prior_cases(prior, trained=False)
        rate = (learning_rate or _RATES[method]) / math.sqrt(1 + (prior or 0) / SETTLING)
        rng = generator(seed)
        self._adopt(starting_model(start, types, rng, depth, width), method, rate)
        given = self._graph.normalized
        circuit = apart(given, rng) if place and isinstance(start, SPN) else given
        state = State.of(circuit, self._method, prior_cases(prior, isinstance(start, SPN) and circuit is given))
        self._resume(state, 0, np.zeros(_WINDOWS))
        unplaced = place and isinstance(start, SPN | Mapping | int | np.integer)  # a sample has placed the others
        self._trial = Trial(state.copy(), untrained_prior, np.empty((len(given.cards), 0))) if unplaced else None

    def update(self, data: Data, weights: RowWeights = None) -> float | Floats:
        """Learn from more rows.

        Args:
            data: One row, as a dict, a Series or a list, or a table of them, which may be a SciPy sparse matrix.
            weights: How many rows each row stands for: a number per row, or the name of a column. A row of weight 3
                is learned from three times, and takes as long.

        Returns:
            The log-probability that each row had just before it was learned from. A row that the model rules out gets
            -inf and teaches nothing.

        Raises:
            InvalidQuery: If any value is invalid. Then nothing is learned.
            TooLarge: If the weights ask for more repeats than `pgmbridge.settings` has time for.

        Examples:
            >>> learner = OnlineLearner({"coin": ["heads", "tails"]}, seed=0)
            >>> learner.update({"coin": "heads"}) < learner.update({"coin": "heads"})
            True
        """
        chunk = Chunk(self._start.variables, data, self._start.latent, weights)
        if (repeats := chunk.weights.sum() - len(chunk)) > 0:
            seconds = costs.seconds(logs=repeats * (self._graph.size + len(self._graph.tables)))
            require_time(seconds, f"Learning from {repeats:,.0f} repeats of rows", "Divide the weights by their mean.")
        results = [np.empty(0)]
        with progress("Learning", len(chunk)) as advance:
            early = 0 if self._trial is None else min(TRIAL_CASES - self.rows, len(chunk))
            for cases in chain(chunk.blocks(self._stream.block, 0, early), chunk.blocks(self._stream.block, early)):
                results.append(self._learn(cases))
                advance(len(cases))
        return float(results[1][0]) if chunk.single else np.concatenate(results)

    def log_prob(self, data: Data) -> float | Floats:
        """The log-probability of some rows under `model`, without learning from them.

        Args:
            data: As for `update`, so it may be a sparse matrix.

        Returns:
            A number for one row, or an array for a table.

        Raises:
            InvalidQuery: If any value is invalid.

        Examples:
            >>> OnlineLearner(3, seed=0).log_prob(np.eye(3)).shape
            (3,)
        """
        chunk = Chunk(self._start.variables, data, self._start.latent)
        blocks = (self.model.engine.log_weights(np.ascontiguousarray(cases.cells)) for cases in chunk.blocks())
        logs = np.concatenate([np.empty(0), *blocks])
        return float(logs[0]) if chunk.single else logs

    @property
    def model(self) -> SPN:
        """What has been learned so far, as an ordinary SPN that later updates leave alone."""
        if self._model is None:
            circuit = as_histograms(self._stream.state.circuit(self._graph, self._method), self._bins)
            self._model = SPN.from_structure(self._start.variables, circuit, self._start.latent, self.history)
        return self._model

    @property
    def history(self) -> pd.DataFrame:
        """The mean log-probability of each stretch of the stream, with each case predicted before it was seen."""
        ends = np.minimum(np.arange(self._width, self.rows + self._width, self._width), self.rows)
        means = self._totals[: len(ends)] / np.diff(ends, prepend=0)
        return pd.DataFrame({"predictive": means}, pd.Index(ends, name="rows"))

    def save(self, path: PathLike) -> None:
        """Write the learner to a file that `OnlineLearner.load` resumes from and `pgmbridge.load` reads as the model.

        Args:
            path: A name that ends in .pgmb.

        Raises:
            OSError: If the file cannot be written. Then any older one is left as it was.

        Examples:
            >>> import tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     OnlineLearner(3, seed=0).save(f"{folder}/learner.pgmb")
            ...     OnlineLearner.load(f"{folder}/learner.pgmb")
            <OnlineLearner (bmm): 3 variables, 0 rows seen>
        """
        options = {"method": self.method, "learning_rate": self._rate, "rows": self.rows}
        arrays = self._stream.state._asdict() | {"totals": self._totals} | (self._trial.arrays() if self._trial else {})
        save_checkpoint(self.model, path, options, arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Resume a learner that was saved.

        Args:
            path: Its .pgmb file.

        Returns:
            A learner that goes on exactly as the saved one would have.

        Raises:
            FormatError: If the file holds no learner, or a damaged one.

        Examples:
            >>> import tempfile, pgmbridge as pb
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     OnlineLearner(pb.catalog.naive_bayes_spn()).save(f"{folder}/learner.pgmb")
            ...     OnlineLearner.load(f"{folder}/learner.pgmb").model.kind
            'spn'
        """
        model, options, arrays = load_checkpoint(path)
        unsound = FormatError(f"{path} holds a model but no sound learner. Start one with OnlineLearner(load(path)).")
        if not isinstance(model, SPN):
            raise unsound
        learner = cls.__new__(cls)
        try:
            method, rate, rows = (options[name] for name in ("method", "learning_rate", "rows"))
            *parts, totals = (np.array(arrays[name], np.float64) for name in (*State._fields, "totals"))
            check_choice("method", method, METHODS)
            check_amount("learning_rate", rate)
            check_count("rows", rows, 0)
            learner._adopt(model, method, rate)
            on_trial = rows < TRIAL_CASES and "trial_numbers" in arrays
            learner._trial = Trial.of_arrays(arrays, learner._graph) if on_trial else None
        except (LookupError, TypeError, ValueError):
            raise unsound from None
        if not State(*parts).suits(learner._graph, learner._method) or totals.shape != (_WINDOWS,) or rows >= 2**62:
            raise unsound
        learner._resume(State(*parts), rows, totals)
        return learner

    def __repr__(self) -> str:
        return f"<OnlineLearner ({self.method}): {len(self._start.variables):,} variables, {self.rows:,} rows seen>"

    def _adopt(self, start: SPN, method: str, rate: float) -> None:
        self.method = method
        self._method = METHODS.index(method)
        self._rate = rate
        self._start = start
        self._graph, self._bins = as_categorical(start.structure)

    def _resume(self, state: State, rows: int, totals: Floats) -> None:
        self.rows = rows
        self._totals = totals
        self._stream = Stream(self._graph, state, self._method, self._bins, self._rate)
        self._model = None

    def _learn(self, cases: Cases) -> Floats:
        self._model = None
        logs = self._stream.learn(cases, self.rows)
        self._record(logs)
        if (trial := self._trial) is not None:
            learned = cases.cells[:, (cases.weights > 0) & (logs > -np.inf)]
            trial.cells = np.hstack([trial.cells, bin_cells(self._bins, learned)[0]])
            if self.rows == TRIAL_CASES:
                self._trial = None
                if (state := trial.fresh_start(self._graph, self._method)) is not None:
                    self._resume(state, self.rows, self._totals)
        return logs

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
