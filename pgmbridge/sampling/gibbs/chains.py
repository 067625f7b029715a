"""What every kind of Gibbs sampler provides, and the choice of where its chains start."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Bools, Ints

TIE = math.log(50)
"""Variables are *tied* if the states of some can change a conditional probability of another by a factor of e^TIE."""

PROBABLE = slice(3, None, 4)
"""The chains that start from probable states where they can, since even starts would miss a narrow mode."""


class Style(NamedTuple):
    """How to group variables: into these `blocks`, or else by their ties.

    Attributes:
        entries: A limit on the table entries that a block visits in a sweep.
        all_tied: Whether to count every factor as a tie, since weak ones have trapped the chains together.
        seconds: The time limit of the run, which the preparation of a block must not use up.
    """

    blocks: Sequence[Sequence[int]] | None = None
    entries: int | None = None
    all_tied: bool = False
    seconds: float = math.inf


class Chains(ABC):
    """Markov chains over all the variables, which start far apart in states of positive probability.

    Attributes:
        state: A row per chain. A continuous variable or a count holds the leaf that it is drawn from.
        cost: The predicted seconds for one sweep of one chain.
        blocks: The groups of two or more variables that are sampled together.
        how: One sentence that says so.
        doubtful: The tied variables that a sweep may be unable to move.
    """

    state: Ints
    cost: float
    blocks: list[Ints]
    how: str
    doubtful: Bools

    @abstractmethod
    def advance(self, sweeps: int) -> Ints:
        """The states after each of these further sweeps, with the axes (chain, sweep, variable)."""


class Reservoir:
    """Independent draws that are made in bulk, since each call of `draw` may repeat an elimination."""

    def __init__(self, draw: Callable[[int], NDArray[Any]]) -> None:
        self._draw, self._cells = draw, draw(1)

    def take(self, chains: int, sweeps: int) -> NDArray[Any]:
        """The next draws, with the axes (chain, sweep, variable)."""
        count = chains * sweeps
        if self._cells.shape[1] < count:
            self._cells = self._draw(max(count, min(2**14, 2**23 // len(self._cells))))
        taken, self._cells = self._cells[:, :count], self._cells[:, count:]
        return taken.T.reshape(chains, sweeps, -1)


def count_visits(codes: Ints, first: Ints, width: int) -> Ints:
    """How often each chain was in each column, from draws with the axes (chain, sweep, variable)."""
    return np.array([np.bincount((chain + first).ravel(), minlength=width) for chain in codes], np.int8)


def far_apart(visits: Ints, sweeps: int, count: int) -> list[int]:
    """`count` chains. Nearly half had probable starts, so that a heavy mode does not rest on one chain. Each of the
    others is the furthest from all earlier ones by its `count_visits` over a few `sweeps`.

    Distances are relative to the spread within chains, since it is slow variables that tell one mode from another.
    """
    if count >= len(visits):
        return list(range(len(visits)))
    points = visits[:, np.ptp(visits, axis=0) > 0].astype(np.float32)
    spread = (points * (sweeps - points)).mean(axis=0)
    points /= np.sqrt(spread + 1 / len(visits))
    chosen, nearest = [0], np.full(len(visits), math.inf)
    probable = list(range(len(visits))[PROBABLE][: (count - 1) // 2])
    while len(chosen) < count:
        nearest = np.minimum(nearest, np.square(points - points[chosen[-1]]).sum(axis=1))
        nearest[chosen[-1]] = -1
        chosen.append(probable.pop() if probable else int(nearest.argmax()))
    return chosen


def describe_blocks(blocks: list[Ints], singles: int, *more: str) -> str:
    """The sentence that says what a sweep does."""
    parts = [f"{counted(singles, 'variable')} one at a time"] * bool(singles)
    if blocks:
        largest = max(map(len, blocks))
        parts.append(f"{counted(len(blocks), 'block')} of {'up to ' * (len(blocks) > 1)}{largest:,} variables")
    return f"Each sweep draws {'; '.join([*parts, *filter(None, more)]) or 'nothing, since no variable is free'}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
