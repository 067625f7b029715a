"""Good assignments, by simulated annealing and by exact maximisation within large neighbourhoods.

A zero counts as a heavy but finite penalty here, so that the search can pass through impossible assignments.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners
from pgmbridge.core.costs import Allowance
from pgmbridge.core.factors import Factors, FlatFactors
from pgmbridge.core.jit import kernel
from pgmbridge.core.random import new_key, uniform
from pgmbridge.core.weights import Weights
from pgmbridge.inference.junction.maximization import MaxTree, affordable_plan, max_seconds
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.search.relaxation import compacted
from pgmbridge.inference.simplification import restrict


class LocalSearch:
    """Holds one assignment, `states`, and only ever improves it. `log_weight` is -inf while it is impossible."""

    def __init__(self, factors: Factors, allowance: Allowance, key: int = 0) -> None:
        self._exact = factors = compacted(factors)
        self._allowance = allowance
        self._rng = np.random.default_rng(key)
        logs = factors.weights.logs
        depths = -np.minimum.reduceat(np.where(logs > -math.inf, logs, 0), factors.start[:-1])
        pull = np.bincount(factors.scope, depths[owners(factors.scope_start)], len(factors.cards))
        penalty = 3 * pull.max(initial=0) + 1
        self._factors = replace(factors, weights=Weights(np.maximum(logs, -penalty), in_logs=True), log_scale=0.0)
        self._heat = float(np.median(depths[depths > 0])) if depths.any() else 1.0
        self._state_start = offsets(factors.cards)
        self._ball = 8.0
        self._move_seconds = costs.seconds(calls=600, logs=10 * len(factors.scope))
        self._sweep_seconds = costs.seconds(
            entries=3 * factors.cards[factors.scope].sum(), logs=2 * factors.cards.sum()
        )
        self.states: Ints = self._rng.integers(factors.cards)
        self._rank = self._ranked(self.states)

    @property
    def log_weight(self) -> float:
        return self._rank[0]

    def offer(self, states: Ints) -> None:
        """Take the best assignment that gives each variable either its present state or this one, if that is cheap
        to find, or else the better of the two. This is a *fusion move* (Lempitsky et al. 2010)."""
        possible = self._marked(self.states) | self._marked(states)
        self._accept(states)
        if possible.sum() > len(states):
            self._maximize_within(possible)

    def run(self, seconds: float, until_possible: bool = False) -> None:
        """Take turns at annealing and at large neighbourhoods, for about this long. It anneals at least once."""
        allowance = self._allowance
        stop = allowance.spent + seconds
        while not (until_possible and self.log_weight > -math.inf):
            began = allowance.spent
            self.offer(self._annealed(max(seconds / 30, 2 * self._move_seconds)))
            turn = allowance.spent - began
            while allowance.spent < began + 2 * turn and allowance.left > 0:
                self._move_in_balls()
            if allowance.spent >= stop or allowance.left <= 0:
                break

    def _annealed(self, seconds: float) -> Ints:
        """The present assignment after it is heated by a random amount and slowly cooled."""
        sweeps = max(int(seconds / self._sweep_seconds), 5)
        hottest = self._heat * 10 ** self._rng.uniform(-0.8, 0.8)
        states = self.states.copy()
        factors = self._factors
        axes = np.argsort(factors.scope, kind="stable")
        heats = np.geomspace(hottest, min(hottest, self._heat) / 20, sweeps)
        _anneal(factors.flat, factors.weights.logs, *factors.mentions, axes, heats, new_key(self._rng), states)
        self._allowance.spend(sweeps * self._sweep_seconds)
        return states

    def _move_in_balls(self) -> None:
        """Free some balls of variables that do not touch. Their size follows what can be maximised over cheaply."""
        factors = self._factors
        size = math.ceil(self._ball * self._rng.uniform(0.5, 1))
        free = _balls(factors.flat, *factors.mentions, self._rng.permutation(len(factors.cards)), size)
        was_cheap = self._maximize_within(free.repeat(factors.cards) | self._marked(self.states))
        self._ball = min(self._ball * 1.05, 2 * len(free)) if was_cheap else max(self._ball * 0.8, 1)

    def _maximize_within(self, possible: Bools) -> bool:
        """Move to the best assignment of these states, unless its junction tree is too large."""
        restricted = restrict(self._factors, possible)
        factors = restricted.factors.take(np.flatnonzero(np.diff(restricted.factors.scope_start)))
        problem = Problem.whole(factors)
        self._allowance.spend(self._move_seconds)
        if (plan := affordable_plan(problem, 3 * self._move_seconds)) is None:
            return False
        self._allowance.spend(max_seconds(plan))
        self._accept(restricted.substitution.expand(MaxTree(problem, plan).best_states()))
        return True

    def _marked(self, states: Ints) -> Bools:
        marks = np.zeros(self._state_start[-1], np.bool_)
        marks[self._state_start[:-1] + states] = True
        return marks

    def _accept(self, states: Ints) -> None:
        if (rank := self._ranked(states)) >= self._rank:
            self.states = states
            self._rank = rank

    def _ranked(self, states: Ints) -> tuple[float, float]:
        """An assignment's log weight, and then its penalised one to tell impossible assignments apart."""
        cells = states.astype(np.float64)[:, None]
        return float(self._exact.log_values(cells)[0]), float(self._factors.log_values(cells)[0])


@kernel
def _anneal(
    flat: FlatFactors,
    logs: Floats,
    mention_start: Ints,
    mention: Ints,
    axes: Ints,
    heats: Floats,
    key: int,
    states: Ints,
) -> None:
    """A Gibbs sweep at each temperature. Beside `mention`, `axes` has the variable's place in `flat.scope`."""
    entry = flat.start[:-1].copy()  # the present entry of each table
    for f in range(len(entry)):
        for k in range(flat.scope_start[f], flat.scope_start[f + 1]):
            entry[f] += flat.strides[k] * states[flat.scope[k]]
    weights = np.empty(flat.cards.max())
    for sweep, heat in enumerate(heats):
        for v in range(len(states)):
            card = flat.cards[v]
            for state in range(card):
                weights[state] = 0.0
            for m in range(mention_start[v], mention_start[v + 1]):
                stride = flat.strides[axes[m]]
                first = entry[mention[m]] - stride * states[v]
                for state in range(card):
                    weights[state] += logs[first + stride * state]
            top = -math.inf
            for state in range(card):
                top = max(top, weights[state])
            total = 0.0
            for state in range(card):
                exponent = (weights[state] - top) / heat
                total += 1.0 if exponent == 0 else math.exp(exponent) if exponent > -20 else 0.0
                weights[state] = total
            ticket = total * uniform(key, sweep * len(states) + v)
            drawn = 0
            while weights[drawn] < ticket:
                drawn += 1
            for m in range(mention_start[v], mention_start[v + 1] if drawn != states[v] else 0):
                entry[mention[m]] += flat.strides[axes[m]] * (drawn - states[v])
            states[v] = drawn


@kernel
def _balls(flat: FlatFactors, mention_start: Ints, mention: Ints, shuffled: Ints, size: int) -> Bools:
    """Sets of up to `size` variables, each grown breadth first from a random one, of which no two share a table."""
    free = np.zeros(len(shuffled), np.bool_)
    reached = np.zeros(len(shuffled), np.bool_)
    queue = np.empty(len(shuffled), np.int64)
    for centre in shuffled:
        if reached[centre] or flat.cards[centre] == 1:
            continue
        reached[centre] = True
        queue[0] = centre
        taken = 0
        found = 1
        while taken < min(found, size):
            pick = taken + shuffled[(centre + taken) % len(shuffled)] % (found - taken)  # among those that wait
            v = queue[pick]
            queue[pick] = queue[taken]
            free[v] = True
            taken += 1
            for f in mention[mention_start[v] : mention_start[v + 1]]:
                for other in flat.scope[flat.scope_start[f] : flat.scope_start[f + 1]]:
                    if not reached[other]:
                        reached[other] = True
                        queue[found] = other
                        found += 1
    return free
