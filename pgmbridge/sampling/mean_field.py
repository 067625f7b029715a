"""Mean field: the product of marginals that is closest to the posterior, found by coordinate ascent.

Its objective, the expected log weight plus the entropy, is a lower bound on log Z at every step.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.boltzmann import Boltzmann, softplus
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.sampling.constraints import Constrained
from pgmbridge.sampling.gibbs.chains import Style, count_visits, counted, far_apart
from pgmbridge.sampling.gibbs.layer_chains import LayerChains
from pgmbridge.sampling.gibbs.network_chains import NetworkChains, uniform_states
from pgmbridge.sampling.gibbs.sweeps import Incidence
from pgmbridge.sampling.layers import logistic
from pgmbridge.sampling.questions import Question
from pgmbridge.sampling.reports import Diagnostics
from pgmbridge.sampling.runs import Goal, whole
from pgmbridge.sampling.tabulation import Tabulated


class Fit(NamedTuple):
    """Where one ascent ended, and by how much its last iteration changed a belief."""

    beliefs: Floats
    bound: float
    change: float
    iterations: int


def posterior(
    question: Question,
    *,
    starts: int = 4,
    iterations: int = 1000,
    tolerance: float = 1e-7,
    seconds: float | None = None,
    seed: Seed = 0,
) -> tuple[Floats, Diagnostics]:
    columns, _, diagnostics = _best(question, starts, Goal.of_iterations(iterations, tolerance, seconds), seed)
    if question.targets:
        parts = [columns[question.first[v] :][: question.sizes[v]] for v in question.targets]
        columns[question.asked] = functools.reduce(lambda table, part: np.outer(table, part).ravel(), parts)
    return columns, diagnostics


def log_partition(
    question: Question,
    *,
    starts: int = 4,
    iterations: int = 1000,
    tolerance: float = 1e-7,
    seconds: float | None = None,
    seed: Seed = 0,
) -> tuple[float, Diagnostics]:
    return _best(question, starts, Goal.of_iterations(iterations, tolerance, seconds), seed)[1:]


def fit_tables(problem: Constrained, starts: Floats, goal: Goal) -> list[Fit]:
    """An ascent from each row of beliefs, while there is time. Like a sweep, it visits the hubs last."""
    tables, fits = problem.tables, list[Fit]()
    around = Incidence.of(tables.cards, tables.scope, np.arange(len(tables.scope)))
    arrays = tables.scope_start, tables.scope, tables.start, tables.weights.logs, offsets(tables.cards)
    scratch = np.empty(int(np.diff(tables.start).max(initial=1))), np.empty(int(tables.cards.max()))
    order = np.argsort(np.diff(around.start), kind="stable")
    places = order[problem.free[order]], around.start, around.factors, owners(tables.scope_start), tables.strides
    with progress("Mean field", len(starts)) as advance:
        for beliefs in starts:
            done, change = 0, math.inf
            while goal.unsettled(change, done):
                change, done = _ascend(*places, *arrays, beliefs, *scratch), done + 1
            energy = _energy(*arrays, beliefs, scratch[0]) + tables.log_scale
            fits.append(Fit(beliefs, energy + float(_entropy(beliefs)), change, done))
            advance(1)
            if goal.elapsed > goal.seconds:
                break
    return fits


def fit_layers(chains: LayerChains, goal: Goal) -> list[Fit]:
    """The same for an RBM, from its chains' states and all at once. The first starts from uniform beliefs."""
    free, units = chains.rest.machine, np.array(chains.state[:, chains.rest.free], np.float64)
    units[0] = 0.5
    (small, large), changes, done = np.split(units, [len(free.weights)], axis=1), np.full(len(units), math.inf), 0
    while goal.unsettled(changes.max(), done):
        before = units.copy()
        large[:] = logistic(small @ free.weights, free.hidden_bias)
        small[:] = logistic(large @ free.weights.T, free.visible_bias)
        changes, done = np.abs(units - before).max(axis=1, initial=0), done + 1
    on = np.array(chains.state, np.float64)
    on[:, chains.rest.free] = units
    beliefs = np.stack([1 - on, on], axis=2).reshape(len(on), -1)
    bounds = softplus(small @ free.weights + free.hidden_bias).sum(axis=1) + small @ free.visible_bias + free.log_scale
    bounds += _entropy(small) + _entropy(1 - small)
    return [Fit(*fit, done) for fit in zip(beliefs, bounds.tolist(), changes.tolist(), strict=True)]


def settled_starts(problem: Constrained, count: int, seconds: float, rng: np.random.Generator) -> Floats:
    """Rows of beliefs that are each certain of a possible state, where short Gibbs chains ended far apart."""
    style = Style(blocks=(), seconds=seconds)
    chains = NetworkChains(FactorEngine(problem.network), problem.evidence, style, 4 * count, rng)
    sweeps = int(min(8, 1 + seconds / 16 / count / (chains.cost + 1e-9)))
    chains.advance(1 + sweeps // 4)
    start = offsets(problem.network.cards)
    visits = count_visits(chains.advance(sweeps), start[:-1], int(start[-1]))
    return _certain(problem, chains.state[far_apart(visits, sweeps, count)])


def _best(question: Question, starts: int, goal: Goal, seed: Seed) -> tuple[Floats, float, Diagnostics]:
    """The columns with the highest bound, from several starts."""
    count, rng, structure, model = whole("starts", starts), generator(seed), question.engine.structure, None
    if isinstance(structure, Boltzmann):
        fits = fit_layers(LayerChains(question.engine, question.evidence, Style(), count, rng), goal)
    else:
        model = Tabulated(question, "mean-field")
        fits = fit_tables(model.problem, _starts(model.problem, count, goal.seconds, rng), goal)
    highest = max(fit.bound for fit in fits)
    best = min((fit for fit in fits if fit.bound > highest - 1e-6), key=lambda fit: fit.change)
    how = f"The best of {counted(len(fits), 'start')}. It is biased by an amount that is not known, and overconfident."
    problem = goal.unsettled_problem(best.change, best.iterations, "Raise `iterations`.")
    diagnostics = Diagnostics(question.variables, how=how, problem=problem, iterations=best.iterations)
    if model is not None:
        return model.expand(model.problem, best.beliefs), best.bound, diagnostics
    return np.append(best.beliefs, np.zeros(question.width - len(best.beliefs))), best.bound, diagnostics


def _starts(problem: Constrained, count: int, seconds: float, rng: np.random.Generator) -> Floats:
    """Rows of beliefs with a finite bound: uniform ones and random states or, if there are zeros, possible states."""
    if not problem.tables.weights.positive.all():
        return settled_starts(problem, count, seconds, rng)
    beliefs, cards = _certain(problem, uniform_states(problem, count, rng)), problem.tables.cards
    beliefs[0] = 1 / np.repeat(cards, cards)
    return beliefs


def _entropy(beliefs: Floats) -> Floats:
    return -(beliefs * np.log(np.where(beliefs > 0, beliefs, 1))).sum(axis=-1)


def _certain(problem: Constrained, states: Ints) -> Floats:
    start = offsets(problem.tables.cards)
    beliefs = np.zeros((len(states), start[-1]))
    np.put_along_axis(beliefs, start[:-1] + states * problem.free, 1.0, axis=1)
    return beliefs


@lean_kernel
def _product(scope: Ints, first: int, stop: int, skipped: int, state_start: Ints, beliefs: Floats, out: Floats) -> None:
    """The product of the beliefs of `scope[first:stop]`, but for the one at position `skipped`, as a table."""
    size, out[0] = 1, 1.0
    for k in range(first, stop):
        own = beliefs[state_start[scope[k]] : state_start[scope[k] + 1]]
        for i in range(size - 1, -1, -1):
            base = out[i]
            for s in range(len(own)):  # the floor keeps a possible case from passing for an impossible one
                out[i * len(own) + s] = base if k == skipped else max(base * own[s], 1e-150 * (base * own[s] > 0))
        size *= len(own)


@lean_kernel
def _ascend(
    variables: Ints, around_start: Ints, around: Ints, factor: Ints, strides: Ints, scope_start: Ints, scope: Ints,
    start: Ints, logs: Floats, state_start: Ints, beliefs: Floats, weights: Floats, field: Floats,
) -> float:  # fmt: skip
    """Update each variable in turn, and return the largest change. `around` lists each one's positions in `scope`."""
    change = 0.0
    for v in variables:
        own = beliefs[state_start[v] : state_start[v + 1]]
        for s in range(len(own)):
            field[s] = 0.0
        for k in around[around_start[v] : around_start[v + 1]]:
            f = factor[k]
            _product(scope, scope_start[f], scope_start[f + 1], k, state_start, beliefs, weights)
            for s in range(len(own)):
                for run in range(s * strides[k], start[f + 1] - start[f], len(own) * strides[k]):
                    for at in range(run, run + strides[k]):
                        field[s] += weights[at] * logs[start[f] + at] if weights[at] > 0 else 0.0
        top, total = -math.inf, 0.0
        for s in range(len(own)):
            top = max(top, field[s])
        for s in range(len(own)):
            field[s] = math.exp(field[s] - top) if field[s] - top > -300 else 0.0
            total += field[s]
        for s in range(len(own)):
            change, own[s] = max(change, abs(field[s] / total - own[s])), field[s] / total
    return change


@lean_kernel
def _energy(
    scope_start: Ints, scope: Ints, start: Ints, logs: Floats, state_start: Ints, beliefs: Floats, weights: Floats
) -> float:
    """The expected log weight."""
    total = 0.0
    for f in range(len(start) - 1):
        _product(scope, scope_start[f], scope_start[f + 1], scope_start[f + 1], state_start, beliefs, weights)
        for at in range(start[f + 1] - start[f]):
            total += weights[at] * logs[start[f] + at] if weights[at] > 0 else 0.0
    return total
