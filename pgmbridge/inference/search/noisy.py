"""The most probable assignment of a network with noisy-MAX variables of many causes, by cutting planes.

A chain does not help here: its helpers would have to be summed out before the causes are maximised. But with the h of
`core.noisy`, log P(level k | causes) = Σ_{j > k} h(j) + f(−h(k)), where f(t) = log(1 − exp(−t)). The first part is a
table over each cause and the effect. The second is a concave function of a sum over the causes, so its tangents bound
it from above. The integer program gains a tangent at each solution that it overrates, until it overrates none.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, spans
from pgmbridge.core.costs import Allowance
from pgmbridge.core.diagrams import NoisyCauses
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import Factors
from pgmbridge.core.noisy import log_escapes
from pgmbridge.core.weights import Weights
from pgmbridge.inference.forward import log_likelihoods
from pgmbridge.inference.optimum import Optimum
from pgmbridge.inference.search.integer import SLACK, IntegerProgram
from pgmbridge.inference.search.relaxation import compacted
from pgmbridge.inference.simplification import agreeing_states

_FIRST_TANGENTS = np.geomspace(1e-3, 10, 9)  # how far above its least value t is where the program starts with one
_FIRST_SECONDS = 1.0  # the first program may take this long, since there is no assignment to return without it


class _Level(NamedTuple):
    """The term f(t) of one state of an effect, where t is `least` plus the `raises` of the causes' states.

    States are numbered one after another, over all the variables.
    """

    state: int
    least: float
    causes: Ints
    raises: Floats

    def at(self, taken: Bools) -> float:
        """t for the assignment that takes the marked states."""
        return self.least + float(self.raises[taken[self.causes]].sum())

    def cut(self, t: float) -> tuple[Ints, Floats]:
        """States, and coefficients for them that bound the term from above and meet it at t: its tangent.

        The term is never positive, so no cause needs a coefficient that would lift the bound past 0.
        """
        slope = 1 / math.expm1(t)
        height = _f(t) - slope * (t - self.least)
        return np.append(self.state, self.causes), np.append(height, np.minimum(slope * self.raises, -height))


def best_with_noisy(
    factors: Factors, effects: Mapping[int, NoisyCauses], evidence: Evidence, allowance: Allowance
) -> Optimum:
    """The best assignment of all the variables, under the tables times the noisy-MAX of each of these effects."""
    cards = factors.cards
    variables = np.arange(len(cards) + 1)
    likelihoods = Weights(log_likelihoods(cards, evidence), in_logs=True)
    factors = factors.times(Factors(cards, variables, variables[:-1], offsets(cards), likelihoods))
    factors = compacted(factors.times(_distribution_functions(cards, effects, evidence)))
    levels = [level for effect, noisy in effects.items() for level in _levels(effect, noisy, cards)]
    levels = [level for level in levels if factors.weights.positive[level.state]]
    program = IntegerProgram(factors, terms=len(levels))
    for k, level in enumerate(levels):
        for t in _FIRST_TANGENTS:
            program.add_cut(k, 1.0, *level.cut(level.least + t))
        if not level.least:  # with no leak, the level needs some cause that can reach it
            program.add_cut(k, 0.0, np.append(level.state, level.causes), np.append(-1.0, level.raises > 0))
    best = Optimum(np.zeros(len(cards)), -math.inf, factors.log_scale)
    tried = set()
    seconds = max(allowance.left, _FIRST_SECONDS) if allowance.by_clock else allowance.left
    while True:
        states, rated, bound = program.solve(seconds, allowance)
        best = best._replace(bound=min(best.bound, max(rated, bound)))
        if best.bound == -math.inf:
            raise impossible()
        if states is None:
            return best
        values = states.astype(np.float64)
        taken = agreeing_states(cards, values)
        reached = {k: level.at(taken) for k, level in enumerate(levels) if taken[level.state]}
        log_weight = float(factors.log_values(values[:, None])[0]) + sum(map(_f, reached.values()))
        if log_weight >= best.log_weight:
            best = best._replace(values=values, log_weight=log_weight)
        # A solution that comes back has its tangents already, so only HiGHS's rounding can overrate it.
        if best.bound <= best.log_weight + SLACK or (bound == -math.inf and values.tobytes() in tried):
            return Optimum.proved(best.values, best.log_weight)
        if (seconds := allowance.left) <= 0:
            return best
        tried.add(values.tobytes())
        for k, t in reached.items():
            program.add_cut(k, 1.0, *levels[k].cut(t))


def _f(t: float) -> float:
    return math.log(-math.expm1(-t))


def _distribution_functions(cards: Ints, effects: Mapping[int, NoisyCauses], evidence: Evidence) -> Factors:
    """For the leak and for each cause, a table of the probability that its draw is not above the effect's level."""
    scopes = []
    logs = []
    for effect, (leak, causes, rows, states) in effects.items():
        is_free = math.isnan(evidence.values[effect])
        own = [effect] if is_free else []
        levels = states if is_free else states[int(evidence.values[effect])]
        scopes += [own, *([cause, *own] for cause in causes)]
        logs += [np.logaddexp.accumulate(part, axis=-1)[..., levels] for part in (leak, *rows)]
    return Factors.of(cards, scopes, logs, in_logs=True)


def _levels(effect: int, noisy: NoisyCauses, cards: Ints) -> list[_Level]:
    """The levels above the lowest. Beyond t = 40, f(t) is 0 to the precision of a float."""
    state_start = offsets(cards)
    causes = spans(state_start[noisy.causes], cards[noisy.causes])
    leak, *raises = (np.minimum(-log_escapes(part), 40.0) for part in (noisy.leak, *noisy.rows))
    least = np.minimum(leak + sum(part.min(axis=0) for part in raises), 40.0)
    above = np.concatenate([part - part.min(axis=0) for part in raises])
    own = state_start[effect] + noisy.states
    return [_Level(own[k], least[k], causes, above[:, k]) for k in range(1, cards[effect])]
