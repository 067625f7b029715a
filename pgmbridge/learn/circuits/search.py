"""The default structure learner: a search over hidden trees, mixed with a few models of other kinds."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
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
from pgmbridge.learn.circuits.student import student
from pgmbridge.learn.circuits.teacher import Teacher
from pgmbridge.learn.circuits.traced import LearnedNetwork

WORK = 4e10
"""The counted work that an effort of 1 allows, in units of about a nanosecond. No result depends on the clock."""

_EPOCHS = 8
_RUNS = 32  # a run of that many epochs is cut short if the work would not cover this many such runs
_LEAST_BATCHES = 5  # an epoch over a small table still takes this many steps
_CLUSTERS = 16
_MOST_SCORED = 100_000  # training cases behind the learning curve
_LEAST_STEPS = 50  # of a student or a factor model, which is not tried with fewer
_MOST_POINTS = 4096  # of a factor model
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
            self._try_smooth_model()
            self._climb()
            stalled = 0
            while self._spent < self._budget and stalled < 3 * max(effort, 1) and self.ensemble.members:
                before = self.tried[-1]["valid"]
                self._try(self._variations(), shaken=True)
                enough = max(3 * self.ensemble.worthwhile, 2e-4 * abs(before))
                stalled = stalled + 1 if self.tried[-1]["valid"] < before + enough else 0
            if variables * (len(self._whole.rows) * variables + 1e7) <= self._budget:
                self._try_network(network_room)

    def _try_smooth_model(self) -> None:
        """Offer a student of regressions if the table has numbers and the work allows, or else a factor model.

        A student predicts one column from the others better than its likelihood shows, so it is favoured.
        """
        rng = np.random.default_rng(new_key(self._rng))
        if self._coding.is_binned.any() and (steps := self._steps(Teacher.step_work(self._whole))):
            learn = partial(student, self._coding, max_size=self._max_size / 8, steps=steps, rng=rng)
            self._offer([self._smooth_model("student of regressions", learn, is_favoured=True)])
        elif steps := self._steps(5e5 + 2000 * self._coding.cards.sum()):
            room = self._max_size / max(8 * len(self._coding.cards), 4 * self._coding.cards.sum())
            points = max(int(min(0.75 * len(self._train), room, _MOST_POINTS)), 1)
            learn = partial(factor_mixture, self._coding, points=points, steps=steps, rng=rng)
            self._offer([self._smooth_model(f"factor model, {points} points", learn, is_favoured=False)])

    def _steps(self, step_work: float) -> int:
        """How many steps of a gradient to take, or 0 if the work would cover too few."""
        steps = int(min(np.clip(len(self._train) / 8, 300, 1000), self._budget / (16 * step_work)))
        return steps if steps >= _LEAST_STEPS else 0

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
        for recipe, score in zip(recipes, self._offer(thread_map(lambda job: job(), jobs)), strict=True):
            self._scores.setdefault(recipe, score)

    def _offer(self, candidates: Iterable[Candidate]) -> list[float]:
        scores = []
        for candidate in candidates:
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
        states = skeleton.states_within(recipe.states, self._max_size / 8)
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

    def _smooth_model(self, name: str, learn: Callable[[Rows], Circuit], is_favoured: bool) -> Candidate:
        first = learn(self._whole.rows)
        flow = FlowPass(first)
        return Candidate(
            name,
            first.size,
            valid=flow.log_weights(self._valid.cells),
            score_train=lambda: flow.log_weights(self._scored.cells),
            work=0.0,  # it has an allowance of its own
            circuit=lambda rows: first if rows is None else learn(rows),
            is_favoured=is_favoured,
        )

    def _try_network(self, room: float) -> None:
        """Offer a Bayesian network. One that is too wide is narrowed, unless the mixture is known to fit better."""
        rng = np.random.default_rng(new_key(self._rng))
        first = LearnedNetwork(self._coding, self._whole.rows, rng)
        limit = self._max_size
        if self._complete.all():  # else it takes the circuit to score it
            score = np.average(first.log_likelihoods(self._valid), weights=self._valid.counts)
            if score > self.ensemble.score("valid", self._valid.counts):
                limit = max(limit, room)
                self.ensemble.max_size += room
            elif first.size > limit:
                return
        first.narrowed(limit)

        def circuit(rows: Rows | None) -> Circuit:
            return (first if rows is None else LearnedNetwork(self._coding, rows, rng, first).narrowed(limit)).circuit()

        valid = first.log_likelihoods(self._valid)
        score_train = partial(first.log_likelihoods, self._scored)
        self._offer([Candidate("Bayesian network", int(first.size), valid, score_train, 0.0, circuit)])
