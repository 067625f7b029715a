"""The default structure learner: a search over hidden trees, mixed with factor models and a Bayesian network."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.progress import progress
from pgmbridge.core.random import new_key
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.learn.circuits.coding import Coding, Rows
from pgmbridge.learn.circuits.ensemble import Candidate, Ensemble
from pgmbridge.learn.circuits.factor_mixture import factor_mixture
from pgmbridge.learn.circuits.hidden_trees import Trainer
from pgmbridge.learn.circuits.skeleton import HiddenTree
from pgmbridge.learn.circuits.slices import Slice
from pgmbridge.learn.circuits.traced import traced_network

WORK = 4e10
"""The counted work that an effort of 1 allows, in units of about a nanosecond. No result depends on the clock."""

_EPOCHS = 8
_RUNS = 32  # a run of that many epochs is cut short if the work would not cover this many such runs
_LEAST_BATCHES = 5  # an epoch over a small table still takes this many steps
_CLUSTERS = 16
_MOST_SCORED = 100_000  # training cases behind the learning curve
_LEAST_STEPS = 50  # of a factor model, which is not tried with fewer
_LADDERS: dict[str, Sequence[Any]] = {
    "group": (1, 2, 4, 8, 20, 50, 150, math.inf),
    "shrinkage": (0.03, 0.1, 0.3, 1.0, 3.0, 8.0),
    "clustered": (False, True),
    "states": (1, 2, 4, 8, 16, 32, 64, 128, 256),
    "epochs": (3, _EPOCHS, 24),
}


class Recipe(NamedTuple):
    """How to make a hidden tree.

    Attributes:
        group: The least number of variables under one hidden variable.
        clustered: Whether the tree follows the dependences that remain within clusters of cases.
    """

    group: float
    shrinkage: float
    clustered: bool
    states: int
    epochs: int

    def __str__(self) -> str:
        groups = "one group" if self.group == math.inf else f"groups of {self.group}"
        tree = "hidden tree within clusters" if self.clustered else "hidden tree"
        return f"{tree}, {groups}, {self.states} states, shrinkage {self.shrinkage:g}, {self.epochs} epochs"


class Search:
    """First climbs from recipe to recipe, and then tries again and varies the recipes that the mixture uses.

    Attributes:
        ensemble: The result.
        tried: A row of the learning curve for each candidate.
    """

    def __init__(self, coding: Coding, train: Rows, valid: Rows, max_size: float, rng: np.random.Generator) -> None:
        self.ensemble = Ensemble(valid.counts, max_size)
        self.tried: list[dict[str, Any]] = []
        self._coding = coding
        self._train = train.levelled()
        self._valid = valid
        self._rng = rng
        self._complete = np.minimum(train.codes.min(axis=1), valid.codes.min(axis=1)) >= 0
        self._scored = self._train.take(np.arange(0, len(self._train), math.ceil(len(self._train) / _MOST_SCORED)))
        self._max_size = max_size
        self._whole = Slice.whole(coding, train)
        self._scores: dict[Recipe, float] = {}
        self._spent = self._budget = 0.0

    def run(self, effort: float) -> None:
        self._budget = effort * WORK
        variables = len(self._coding.cards)
        with progress("Learning an SPN", self._budget) as self._advance:
            if self._coding.is_binned.any():
                self._try_factors()
            best = self._climb()
            stalled = 0
            while self._spent < self._budget and stalled < 3 * max(effort, 1) and self.ensemble.members:
                before = self.tried[-1]["valid"]
                same = self._draw(best)
                changed = self._draw(best)
                untried = [recipe for setting in _LADDERS for recipe in self._neighbours(changed, setting)] or [changed]
                self._try([same, untried[self._rng.integers(len(untried))]], shaken=True)
                enough = max(3 * self.ensemble.worthwhile, 1e-4 * variables)
                stalled = stalled + 1 if self.tried[-1]["valid"] < before + enough else 0
            if variables * (len(self._whole.rows) * variables + 1e7) <= self._budget:
                self._offer([partial(self._network, new_key(self._rng))])

    def _try_factors(self) -> None:
        """Offer two factor models. They predict one column from the others better than their likelihood shows."""
        cases = len(self._train)
        points = int(np.clip(min(cases * 0.75, self._max_size / (8 * len(self._coding.cards))), 1, 512))
        step_work = 5e5 + 2000 * self._coding.cards.sum()
        steps = int(min(np.clip(cases / 8, 300, 1000), self._budget / (16 * step_work)))
        if steps >= _LEAST_STEPS:
            self._offer([partial(self._factors, points, steps, new_key(self._rng)) for _ in range(2)])

    def _climb(self) -> Recipe:
        """Change one setting after another, each for as long as that helps."""
        states = 2 ** int(np.clip(round(math.log2(max(self._train.counts.sum(), 1)) / 2) - 2, 1, 5))
        best = self._plain(Recipe(8, 1.0, False, states, _EPOCHS))
        self._try([best], shaken=False)
        for setting in _LADDERS:
            while self._spent < self._budget and (untried := self._neighbours(best, setting)):
                self._try(untried, shaken=False)
                best = max(self._scores, key=self._scores.__getitem__)
        return best

    def _draw(self, otherwise: Recipe) -> Recipe:
        """The recipe of a member, drawn by its weight."""
        recipe = self.ensemble.members[self._rng.choice(len(self.ensemble.members), p=self.ensemble.weights)].recipe
        return recipe if isinstance(recipe, Recipe) else otherwise

    def _neighbours(self, recipe: Recipe, setting: str) -> list[Recipe]:
        """The recipes not yet tried that are one rung away in this setting."""
        rungs = list(dict.fromkeys(self._plain(recipe._replace(**{setting: value})) for value in _LADDERS[setting]))
        at = rungs.index(recipe)
        return [rung for rung in rungs[max(at - 1, 0) : at + 2] if rung not in self._scores]

    def _plain(self, recipe: Recipe) -> Recipe:
        """One name for all the recipes that differ only in what these data have no use for."""
        if self._coding.is_binned.all():
            recipe = recipe._replace(shrinkage=1.0)
        return recipe._replace(group=math.inf) if recipe.group >= len(self._coding.cards) else recipe

    def _try(self, recipes: list[Recipe], shaken: bool) -> None:
        jobs = []
        for recipe in recipes:
            information = self._clustered if recipe.clustered else self._overall
            jobs.append(partial(self._hidden_tree, recipe, information, shaken, new_key(self._rng)))
        for recipe, score in zip(recipes, self._offer(jobs), strict=True):
            self._scores.setdefault(recipe, score)

    def _offer(self, jobs: list[partial[Candidate]]) -> list[float]:
        scores = []
        for candidate in thread_map(lambda job: job(), jobs):
            self.ensemble.offer(candidate)
            self._advance(max(min(candidate.work, self._budget - self._spent), 0))
            self._spent += candidate.work
            scores.append(float(np.average(candidate.valid, weights=self._valid.counts)))
            self.tried.append(
                {
                    "train": self.ensemble.score("train", self._scored.counts),
                    "valid": self.ensemble.score("valid", self._valid.counts),
                    "members": len(self.ensemble.members),
                    "candidate": str(candidate.recipe),
                    "candidate_valid": scores[-1],
                    "candidate_size": candidate.size,
                }
            )
        return scores

    @cached_property
    def _overall(self) -> Floats:
        return self._whole.information()

    @cached_property
    def _clustered(self) -> Floats:
        labels = self._whole.clusters(int(np.clip(len(self._whole.rows) // 100, 2, _CLUSTERS)), self._rng)
        total = np.zeros_like(self._overall)
        for label in np.unique(labels):
            part = self._whole.of_cases(np.flatnonzero(labels == label))
            total += part.rows.counts.sum() * part.information()
        return total

    def _hidden_tree(self, recipe: Recipe, scores: Floats, shaken: bool, seed: int) -> Candidate:
        rng = np.random.default_rng(seed)
        if shaken:  # trees that differ a little make a better mixture
            noise = rng.random(scores.shape, np.float32)
            scores = scores * (1 + 0.15 * (noise + noise.T))
        skeleton = HiddenTree(self._coding, scores, self._complete, recipe.group, int(rng.integers(len(scores))))
        states = recipe.states
        while states > 1 and skeleton.edges(states) > self._max_size / 4:
            states //= 2
        trainer = Trainer(skeleton, self._train, states, recipe.shrinkage)
        per_epoch = min(max(trainer.batches, _LEAST_BATCHES), self._budget / (_RUNS * _EPOCHS * trainer.step_work))
        steps = int(recipe.epochs * max(per_epoch, 2))
        numbers, share, work = trainer.train(steps, rng, self._valid)

        def circuit(rows: Rows | None) -> Circuit:
            if rows is None:
                return skeleton.circuit(numbers)
            again = Trainer(skeleton, rows.levelled(), states, recipe.shrinkage)
            return skeleton.circuit(again.train(steps, rng, share=share).numbers)

        train, valid = (trainer.log_likelihoods(numbers, rows) for rows in (self._scored, self._valid))
        work += len(train) * (trainer.step_work * trainer.batches / len(self._train) + 12 * len(scores))
        work += 10 * scores.size
        return Candidate(recipe._replace(states=states), skeleton.edges(states), train, valid, work, circuit)

    def _factors(self, points: int, steps: int, seed: int) -> Candidate:
        learn = partial(factor_mixture, self._coding, points=points, steps=steps, rng=np.random.default_rng(seed))
        return replace(self._candidate(f"factor model, {points} points", learn), is_favoured=True)

    def _network(self, seed: int) -> Candidate:
        rng = np.random.default_rng(seed)
        return self._candidate("Bayesian network", lambda rows: traced_network(self._coding, rows, self._max_size, rng))

    def _candidate(self, name: str, learn: Callable[[Rows], Circuit]) -> Candidate:
        """A model that is learned in one go. Its work is not counted: the size of the table bounds that."""
        first = learn(self._whole.rows)
        flow = FlowPass(first)
        train, valid = (flow.log_weights(rows.cells) for rows in (self._scored, self._valid))
        return Candidate(name, first.size, train, valid, 0.0, lambda rows: first if rows is None else learn(rows))
