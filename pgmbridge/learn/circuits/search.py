"""The default structure learner: a search over hidden trees, mixed with a few models of other kinds."""

from __future__ import annotations

import math
from collections.abc import Sequence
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
from pgmbridge.learn.circuits.traced import LearnedNetwork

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
    "tempering": (0.7, 0.85, 1.0),
    "states": (1, 2, 4, 8, 16, 32, 64, 128, 256),
    "epochs": (3, _EPOCHS, 24),
}
_CLIMB = ("tempering", "states", "clustered", "group", "shrinkage", "epochs", "states")
_SHAKES = (0.15, 1.0, 3.0)  # how much noise a tree's mutual informations may get, once the climb is over


class Recipe(NamedTuple):
    """How to make a hidden tree.

    Attributes:
        group: The least number of variables under one hidden variable.
        clustered: Whether the tree follows the dependences that remain within clusters of cases.
        states: Those of each hidden variable, or fewer if the tree would leave no room for seven more of its size.
        tempering: The power of the likelihoods in the E step; see `Trainer.train`.
    """

    group: float
    shrinkage: float
    clustered: bool
    states: int
    epochs: int
    tempering: float

    def __str__(self) -> str:
        groups = "one group" if self.group == math.inf else f"groups of {self.group}"
        tree = "hidden tree within clusters" if self.clustered else "hidden tree"
        training = f"shrinkage {self.shrinkage:g}, tempering {self.tempering:g}, {self.epochs} epochs"
        return f"{tree}, {groups}, up to {self.states} states, {training}"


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

    def run(self, effort: float, network_room: float) -> None:
        """A Bayesian network that beats the whole mixture may have `network_room` edges on top of `max_size`."""
        self._budget = effort * WORK
        variables = len(self._coding.cards)
        with progress("Learning an SPN", self._budget) as self._advance:
            self._try_factors()
            self._climb()
            stalled = 0
            while self._spent < self._budget and stalled < 3 * max(effort, 1) and self.ensemble.members:
                before = self.tried[-1]["valid"]
                self._try(self._variations(), shaken=True)
                enough = max(3 * self.ensemble.worthwhile, 2e-4 * abs(before))
                stalled = stalled + 1 if self.tried[-1]["valid"] < before + enough else 0
            if variables * (len(self._whole.rows) * variables + 1e7) <= self._budget:
                self._offer([partial(self._network, network_room, new_key(self._rng))])

    def _try_factors(self) -> None:
        """Offer factor models. A table with numbers gets two small ones, and any other table a large one."""
        cases = len(self._train)
        has_numbers = self._coding.is_binned.any()
        most = 512 if has_numbers else min(self._max_size / (4 * self._coding.cards.sum()), 4096)
        points = max(int(min(cases * 0.75, self._max_size / (8 * len(self._coding.cards)), most)), 1)
        step_work = 5e5 + 2000 * self._coding.cards.sum()
        steps = int(min(np.clip(cases / 8, 300, 1000), self._budget / (16 * step_work)))
        if steps >= _LEAST_STEPS:
            self._offer(
                [partial(self._factors, points, steps, new_key(self._rng)) for _ in range(2 if has_numbers else 1)]
            )

    def _climb(self) -> None:
        """Change one setting after another, each for as long as that helps."""
        states = 2 ** int(np.clip(round(math.log2(max(self._train.counts.sum(), 1)) / 2) - 1, 1, 6))
        starts = [self._plain(Recipe(group, 1.0, False, states, _EPOCHS, 0.85)) for group in (8, math.inf)]
        self._try(list(dict.fromkeys(starts)), shaken=False)
        for setting in _CLIMB:
            while self._spent < self._budget and (untried := self._neighbours(self._best, setting)):
                self._try(untried, shaken=False)

    @property
    def _best(self) -> Recipe:
        return max(self._scores, key=self._scores.__getitem__)

    def _variations(self) -> list[Recipe]:
        """A member's recipe with a tree of another shape, which adds the most to a mixture, and one not yet tried."""
        reshaped = self._rungs(self._draw()._replace(clustered=bool(self._rng.integers(2))), "group")
        changed = self._draw()
        untried = [recipe for setting in _LADDERS for recipe in self._neighbours(changed, setting)] or [changed]
        return [recipes[self._rng.integers(len(recipes))] for recipes in (reshaped, untried)]

    def _draw(self) -> Recipe:
        """The recipe of a member, drawn by its weight."""
        recipe = self.ensemble.members[self._rng.choice(len(self.ensemble.members), p=self.ensemble.weights)].recipe
        return recipe if isinstance(recipe, Recipe) else self._best

    def _rungs(self, recipe: Recipe, setting: str) -> list[Recipe]:
        """The recipe, and those that are one rung away in this setting."""
        rungs = list(dict.fromkeys(self._plain(recipe._replace(**{setting: value})) for value in _LADDERS[setting]))
        at = rungs.index(recipe)
        return rungs[max(at - 1, 0) : at + 2]

    def _neighbours(self, recipe: Recipe, setting: str) -> list[Recipe]:
        """Those of the rungs that are not yet tried."""
        return [rung for rung in self._rungs(recipe, setting) if rung not in self._scores]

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
        if shaken:  # trees that differ make a better mixture
            noise = rng.random(scores.shape, np.float32)
            scores = scores * (1 + float(rng.choice(_SHAKES)) * (noise + noise.T))
        skeleton = HiddenTree(self._coding, scores, self._complete, recipe.group, int(rng.integers(len(scores))))
        states = recipe.states
        while states > 1 and skeleton.edges(states) > self._max_size / 8:
            states -= math.ceil(states / 16)
        trainer = Trainer(skeleton, self._train, states, recipe.shrinkage)
        per_epoch = min(max(trainer.batches, _LEAST_BATCHES), self._budget / (_RUNS * _EPOCHS * trainer.step_work))
        steps = int(recipe.epochs * max(per_epoch, 2))
        numbers = trainer.train(steps, recipe.tempering, rng)

        def circuit(rows: Rows | None) -> Circuit:
            if rows is None:
                return skeleton.circuit(numbers)
            again = Trainer(skeleton, rows.levelled(), states, recipe.shrinkage)
            return skeleton.circuit(again.train(steps, recipe.tempering, rng))

        valid = trainer.log_likelihoods(numbers, self._valid)
        score_train = partial(trainer.log_likelihoods, numbers, self._scored)
        work = steps * trainer.step_work + 10 * scores.size
        work += len(self._scored) * (trainer.step_work * trainer.batches / len(self._train) + 12 * len(scores))
        return Candidate(recipe, skeleton.edges(states), valid, score_train, work, circuit)

    def _factors(self, points: int, steps: int, seed: int) -> Candidate:
        """On numbers it predicts one column from the others better than its likelihood shows, so it is favoured."""
        learn = partial(factor_mixture, self._coding, points=points, steps=steps, rng=np.random.default_rng(seed))
        first = learn(self._whole.rows)
        flow = FlowPass(first)
        return Candidate(
            f"factor model, {points} points",
            first.size,
            valid=flow.log_weights(self._valid.cells),
            score_train=lambda: flow.log_weights(self._scored.cells),
            work=0.0,  # the size of the table bounds it
            circuit=lambda rows: first if rows is None else learn(rows),
            is_favoured=bool(self._coding.is_binned.any()),
        )

    def _network(self, room: float, seed: int) -> Candidate:
        rng = np.random.default_rng(seed)
        first = LearnedNetwork(self._coding, self._whole.rows, rng)
        limit = self._max_size
        if room and self._complete.all():
            score = np.average(first.log_likelihoods(self._valid), weights=self._valid.counts)
            if score > self.ensemble.score("valid", self._valid.counts):
                limit = room
                self.ensemble.max_size += room
        first.narrowed(limit)

        def circuit(rows: Rows | None) -> Circuit:
            return (first if rows is None else LearnedNetwork(self._coding, rows, rng).narrowed(limit)).circuit()

        valid = first.log_likelihoods(self._valid)
        return Candidate(
            "Bayesian network", int(first.size), valid, partial(first.log_likelihoods, self._scored), 0.0, circuit
        )
