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
