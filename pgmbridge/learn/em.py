"""Expectation maximisation, written once for tables, circuits, clusters and sequences.

A learner supplies the two steps. `expectation_maximization` alternates them without end, and `converge` decides when
to stop and which iterate to keep. The gradient methods for circuits yield iterates too, and share `converge`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd

from pgmbridge.learn.history import learning_curve

_WINDOW = 3  # iterations over which the gain is averaged, since one short step does not show convergence
_ROUNDING = 1e-12
_PATIENCE = 10  # iterations without a new best validation figure


class Expectations(Protocol):
    """What an E step finds: expected counts of any form, with the number of cases and their total log-likelihood."""

    @property
    def cases(self) -> float: ...

    @property
    def log_weight(self) -> float: ...


M = TypeVar("M")
S = TypeVar("S", bound=Expectations)


class Iterate(NamedTuple, Generic[M]):
    """A model on the way, with its log-likelihood and the objective that the method climbs, both per case."""

    model: M
    train: float
    objective: float


class Fit(NamedTuple, Generic[M]):
    """The best model of a run, its validation figure (or else its objective), and the run's learning curve."""

    model: M
    score: float
    history: pd.DataFrame


def expectation_maximization(
    model: M, expect: Callable[[M], S], maximize: Callable[[M, S], M], log_prior: Callable[[M], float]
) -> Iterator[Iterate[M]]:
    """The start, and then the model after each iteration. The objective, likelihood times prior, never falls."""
    while True:
        expected = expect(model)
        log_posterior = expected.log_weight + log_prior(model)
        yield Iterate(model, expected.log_weight / expected.cases, log_posterior / expected.cases)
        model = maximize(model, expected)


def converge(
    iterates: Iterator[Iterate[M]],
    iterations: int,
    tolerance: float,
    validate: Callable[[M], float] | None = None,
    *,
    name: str = "EM",
    earliest: int = 0,
) -> Fit[M]:
    """Follow an optimiser until it gains less than `tolerance` per iteration, or for `iterations` at most.

    The result is the last iterate. If `validate` scores models on held-out cases, it is instead the best one from
    iteration `earliest` on, and the run also ends once that has long been unbeaten.
    """
    objectives: list[float] = []
    best_score = -math.inf
    with learning_curve(f"Fitting by {name}", iterations + 1) as curve:
        for at, iterate in enumerate(islice(iterates, iterations + 1)):
            valid = None if validate is None else validate(iterate.model)
            curve.add(train=iterate.train, valid=valid, objective=iterate.objective)
            objectives.append(iterate.objective)
            if valid is None or at <= earliest or valid >= best_score:
                best = iterate.model
                best_score = iterate.objective if valid is None else valid
                best_at = at
            if _settled(objectives, tolerance) or at - best_at >= _PATIENCE:
                break
    return Fit(best, best_score, curve.frame())


def _settled(objectives: list[float], tolerance: float) -> bool:
    """Whether the last gains are small. Small ones that grow show a saddle point being left, and not the end."""
    if not tolerance or len(objectives) <= _WINDOW:
        return False
    gains = np.diff(objectives[-1 - _WINDOW :])
    return bool(gains.mean() < tolerance and gains[-1] <= gains[-2] + _ROUNDING)
