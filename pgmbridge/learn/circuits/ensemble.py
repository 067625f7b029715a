"""A mixture of learned circuits, whose members and weights are chosen on validation cases."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.learn.circuits.coding import Rows

_ROUNDS = 25
_PRIOR_CASES = 2.0  # that each member is credited with, which evens out the weights where validation cases are few
_FAVOURED_CASES = 40.0


@dataclass(frozen=True, eq=False)
class Candidate:
    """One learned model.

    Attributes:
        recipe: The settings of a hidden tree, or else the name of the learner.
        size: At most how many edges it has.
        valid: The log-likelihood of each distinct validation case.
        score_train: Gives those of the training cases. Only members of the mixture are asked for them.
        work: The counted work that it took.
        circuit: Gives its circuit or, from other rows, that of a model learned from them in the same way.
        is_favoured: Whether it gets a large weight unless the validation cases speak clearly against it.
    """

    recipe: Any
    size: int
    valid: Floats
    score_train: Callable[[], Floats]
    work: float
    circuit: Callable[[Rows | None], Circuit]
    is_favoured: bool = False

    @cached_property
    def train(self) -> Floats:
        return self.score_train()


class Ensemble:
    """The best mixture found among the candidates so far, with at most `max_size` edges.

    Attributes:
        worthwhile: The gain in mean validation log-likelihood that earns a member its place.
    """

    def __init__(self, counts: Floats, max_size: float) -> None:
        """`counts` says how often each validation case occurs."""
        self._counts = counts
        self.max_size = max_size
        self.worthwhile = max(0.5 / counts.sum(), 3e-4)
        self.members: list[Candidate] = []
        self.weights: Floats = np.empty(0)

    def offer(self, candidate: Candidate) -> None:
        """Fit the weights with one more member, and then drop members, those that add least per edge first."""
        if candidate.size > self.max_size:
            return
        members = [*self.members, candidate]
        weights = np.full(len(members), 1 / len(members))
        forgone = 0.0  # what was given up for a smaller mixture
        while len(members) > 1:
            logs = np.array([member.valid for member in members])
            likelihoods = np.exp(np.maximum(logs - logs.max(axis=0), -500))
            favoured = np.array([member.is_favoured for member in members])
            prior = np.where(favoured, _FAVOURED_CASES, _PRIOR_CASES)
            for _ in range(_ROUNDS):
                weights = weights * (likelihoods @ (self._counts / (weights @ likelihoods))) + prior
                weights /= weights.sum()
            without = weights * (1 - np.eye(len(members))) / (1 - weights[:, None])
            sizes = np.array([member.size + 1 for member in members])
            gains_by_case = np.log(weights @ likelihoods / (without @ likelihoods))
            gains, prices = self._gains_and_prices(gains_by_case, sizes, favoured)
            too_large = (gains < prices) & (prices > self.worthwhile)
            worst = int(np.argmax(too_large) if too_large.any() else np.argmin((gains - prices) / sizes))
            if gains[worst] >= prices[worst] and sizes.sum() <= self.max_size:
                break
            forgone += max(prices[worst] - self.worthwhile, 0)
            del members[worst]
            weights = np.delete(without[worst], worst)
        previous = self.members, self.weights
        least = self.score("valid", self._counts) - len(self.members) * self.worthwhile - forgone
        self.members = members
        self.weights = weights
        is_unwanted = isinstance(candidate.recipe, str) and candidate not in members
        if is_unwanted or self.score("valid", self._counts) < least:
            self.members, self.weights = previous  # members were dropped to make room, and in vain

    def _gains_and_prices(self, gains: Floats, sizes: Ints, favoured: Bools) -> tuple[Floats, Floats]:
        """What each member adds on average, from what it adds to each case, and the least that it must.

        A member that far outweighs all the others must add two standard errors more. So of two mixtures that the
        validation cases cannot tell apart, the smaller is kept. A favoured member may lose as much.
        """
        cases = self._counts.sum()
        means = gains @ self._counts / cases
        errors = np.sqrt((gains - means[:, None]) ** 2 @ self._counts) / cases
        return means, np.where(favoured, -2 * errors, self.worthwhile + 2 * errors * (sizes > 0.75 * sizes.sum()))

    def score(self, part: str, counts: Floats) -> float:
        """The mixture's mean log-likelihood of the "train" or the "valid" cases."""
        if not self.members:
            return -np.inf
        logs = logsumexp([getattr(member, part) for member in self.members], axis=0, b=self.weights[:, None])
        return float(np.average(logs, weights=counts))
