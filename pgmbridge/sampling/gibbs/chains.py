"""What every kind of Gibbs sampler provides."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Ints
from pgmbridge.core.display import counted
from pgmbridge.inference.approximate.question import Question

STRONG = math.log(50)
"""A factor is *near-deterministic*, and *couples* its variables, if some can change another's odds by e^STRONG."""


class Grouping(NamedTuple):
    """How to group variables: into these `blocks`, or else as near-deterministic factors couple them.

    Attributes:
        entries: A limit on the table entries that a block visits in a sweep.
        all_coupled: Whether every factor couples its variables, since weak ones have trapped the chains together.
        seconds: The time limit of the run, which the preparation must not use up.
    """

    blocks: Sequence[Sequence[int]] | None = None
    entries: int | None = None
    all_coupled: bool = False
    seconds: float = math.inf


class Chains(ABC):
    """Markov chains over all the variables.

    Attributes:
        state: A row per chain, which the caller sets. A continuous variable or a count holds the leaf that it is from.
        cost: The predicted seconds for one sweep of one chain.
        blocks: The groups of two or more variables that are sampled together.
        how: One sentence that says so.
        split: The coupled variables that are not all in one block, so that a sweep may be unable to move them.
    """

    state: Ints
    cost: float
    how: str

    def __init__(self, question: Question, rng: np.random.Generator) -> None:
        self._question = question
        self._engine = question.engine
        self._evidence = question.evidence
        self._rng = rng
        self._draw: Callable[[int], NDArray[Any]] = lambda count: self._engine.sample(count, self._evidence, rng)
        self.blocks: list[Ints] = []
        self.split = np.zeros(len(question.variables), np.bool_)

    @abstractmethod
    def spread_starts(self, count: int) -> Ints:
        """States of positive probability, spread as evenly as may be over all such states, the improbable included."""

    @abstractmethod
    def probable_starts(self, count: int, seconds: float) -> Ints:
        """At most `count` states in the heavy modes, which spread starts can miss, found in about this much work."""

    @abstractmethod
    def advance(self, sweeps: int) -> Ints:
        """The states after each of these further sweeps, with the axes (chain, sweep, variable)."""

    def _exact_starts(self, count: int) -> Ints:
        """Half are plain exact draws. The rest are the furthest apart of many more, so light modes are found too."""
        rows = self._draw(16 * count).T
        variables = self._question.variables
        discrete = np.flatnonzero(variables.cards)
        columns = rows[:, None, discrete].astype(np.int64) + variables.state_start[discrete]
        return rows[far_apart(columns, count, kept=count // 2)]


def far_apart(columns: Ints, count: int, kept: int) -> list[int]:
    """The first `kept` chains, and then each time the furthest from all earlier ones, by the columns that they visited.

    The axes are (chain, sweep, variable). Distances are relative to the spread within chains, since it is slow
    variables that tell one mode from another.
    """
    chains, sweeps, _ = columns.shape
    width = int(columns.max(initial=0)) + 1
    places = columns + width * np.arange(chains)[:, None, None]
    visits = np.bincount(places.ravel(), minlength=chains * width).reshape(chains, width)
    points = visits[:, np.ptp(visits, axis=0) > 0].astype(np.float32)
    points /= np.sqrt((points * (sweeps - points)).mean(axis=0) + 1 / chains)
    squares = np.square(points).sum(axis=1)
    chosen = [0]
    nearest = np.full(chains, math.inf)
    while len(chosen) < count:
        nearest = np.minimum(nearest, squares + squares[chosen[-1]] - 2 * (points @ points[chosen[-1]]))
        nearest[chosen[-1]] = -math.inf
        chosen.append(len(chosen) if len(chosen) < kept else int(nearest.argmax()))
    return chosen


class Reservoir:
    """Independent draws that are made in bulk, since each call of `draw` may repeat an elimination."""

    def __init__(self, draw: Callable[[int], NDArray[Any]]) -> None:
        self._draw = draw
        self._cells = draw(1)

    def take(self, chains: int, sweeps: int) -> NDArray[Any]:
        """The next draws, with the axes (chain, sweep, variable)."""
        count = chains * sweeps
        if self._cells.shape[1] < count:
            self._cells = self._draw(max(count, min(2**14, 2**23 // len(self._cells))))
        taken, self._cells = np.split(self._cells, [count], axis=1)
        return taken.T.reshape(chains, sweeps, -1)


def describe_blocks(blocks: list[Ints], singles: int, *more: str) -> str:
    """The sentence that says what a sweep does."""
    parts = [f"{counted(singles, 'variable')} one at a time"] if singles else []
    if blocks:
        largest = f"{'up to ' if len(blocks) > 1 else ''}{max(map(len, blocks)):,}"
        parts.append(f"{counted(len(blocks), 'block')} of {largest} variables")
    return f"Each sweep draws {'; '.join([*parts, *more]) or 'nothing, since no variable is free'}."
