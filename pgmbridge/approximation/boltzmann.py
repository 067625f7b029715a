"""RBMs that are close to a target. Each starts from the one before it, with a few more hidden units."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy.optimize import minimize

from pgmbridge import learn
from pgmbridge.approximation.target import Approximant, Target
from pgmbridge.core.arrays import Floats
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.learn.cases import Cases
from pgmbridge.models.rbm import RBM

_ROUND_NUMBERS = (10, 12, 14, 16, 20, 25, 32, 40, 50, 64, 80)  # of hidden units, and then ten times these, and so on
_MOST_FIELDS = 3e6  # that the exact gradient may need, for all states of the smaller layer
_MOST_STARTS = 8
_ROUND_FIELDS = 1e6  # a problem with fewer fields than this gets more starts and iterations
_ITERATIONS = 60
_UPDATES = 6000
_BATCH = 128


def machines(target: Target, most_hidden: float) -> Iterator[Approximant]:
    """The best RBM found with each of a fixed series of numbers of hidden units."""
    train = target.train.distinct()
    machine = Boltzmann(np.zeros((len(target.domain), 0)), _log_odds(train), np.zeros(0))
    for hidden in _rungs():
        if hidden > most_hidden:
            return
        if hidden:
            machine = _trained(target, machine, hidden, train)
        rbm = _as_rbm(target.domain, machine)
        yield Approximant(rbm.size, target.score(rbm), lambda rbm=rbm: rbm)  # type: ignore[misc]


def _as_rbm(visible: Domain, machine: Boltzmann) -> RBM:
    names = visible.fresh_names("h", len(machine.hidden_bias))
    return RBM.from_structure(Domain([*visible.ordered, *(Variable(name, (0, 1)) for name in names)]), machine, names)


def with_idle_units(rbm: RBM, hidden: int) -> RBM:
    """The same distribution and partition function with this many hidden units. The new ones have no weights."""
    extra = hidden - len(rbm.hidden_bias)
    weights = np.pad(rbm.weights, [(0, 0), (0, extra)])
    log_scale = rbm.structure.log_scale - extra * math.log(2)
    machine = Boltzmann(weights, rbm.structure.visible_bias, np.pad(rbm.hidden_bias, (0, extra)), log_scale)
    names = rbm.variables.fresh_names("idle", extra)
    domain = Domain([*rbm.variables.ordered, *(Variable(name, (0, 1)) for name in names)])
    return RBM.from_structure(domain, machine, [*rbm.latent, *names])


def _rungs() -> Iterator[int]:
    yield from range(9)
    for power in count():
        yield from (number * 10**power for number in _ROUND_NUMBERS)


def _widened(machine: Boltzmann, hidden: int, train: Cases, rng: np.random.Generator) -> Boltzmann:
    """More hidden units, with small random weights and biases that leave the mean fields as they were."""
    weights = rng.normal(
        0, 1 / math.sqrt(len(machine.weights)), (len(machine.weights), hidden - len(machine.hidden_bias))
    )
    mean = np.average(train.cells, axis=1, weights=train.weights)
    return Boltzmann(
        np.hstack([machine.weights, weights]),
        machine.visible_bias - weights.sum(axis=1) / 2,
        np.append(machine.hidden_bias, -mean @ weights),
    )


def _trained(target: Target, smaller: Boltzmann, hidden: int, train: Cases) -> Boltzmann:
    """By the exact gradient where a layer can be enumerated, and otherwise by persistent contrastive divergence."""
    rng = target.generator(hidden)
    visible = len(smaller.weights)
    fields = 2.0 ** min(visible, hidden) * max(visible, hidden)
    if fields <= _MOST_FIELDS:
        spare = _ROUND_FIELDS / (fields + train.cells.size)
        independent = Boltzmann(smaller.weights[:, :0], _log_odds(train), np.zeros(0))
        starts = [smaller, independent] * _MOST_STARTS
        iterations = int(_ITERATIONS * np.clip(spare, 1, 10))
        fits = (
            _maximum_likelihood(_widened(start, hidden, train, rng), train, iterations)
            for start in starts[: int(np.clip(spare, 1, _MOST_STARTS))]
        )
        return min(fits, key=lambda fit: fit[0])[1]
    start = _widened(smaller, hidden, train, rng)
    rows = target.train.cells.T
    if target.enumerated:
        rows = rows[rng.choice(len(rows), 100_000, p=target.train.weights / target.train.total)]
    plain = RBM(start.weights, start.visible_bias, start.hidden_bias)
    epochs = math.ceil(_UPDATES * _BATCH / len(rows))
    return learn.parameters(plain, rows, seed=rng, epochs=epochs, batch_size=_BATCH, penalty=1e-5).structure


def _log_odds(train: Cases) -> Floats:
    on = (train.cells @ train.weights + 0.5) / (train.total + 1)
    return np.log(on / (1 - on))


def _maximum_likelihood(start: Boltzmann, train: Cases, iterations: int) -> tuple[float, Boltzmann]:
    """The least cross-entropy that L-BFGS finds, and its machine. Centring the units makes it converge far sooner."""
    rows = np.ascontiguousarray(train.cells.T)
    shares = train.weights / train.total
    penalty = 0.1 / train.total
    visible, hidden = start.weights.shape
    few = min(visible, hidden)
    states = (np.arange(2**few)[:, None] >> np.arange(few) & 1).astype(np.float64)
    mean = shares @ rows
    hidden_mean = shares @ logistic(rows @ start.weights + start.hidden_bias)

    def unpacked(numbers: Floats) -> Boltzmann:
        flat, b, c = np.split(numbers, [visible * hidden, visible * hidden + visible])
        weights = flat.reshape(visible, hidden)
        return Boltzmann(weights, b - weights @ hidden_mean, c - mean @ weights)

    def statistics(v: Floats, h: Floats, chances: Floats, v_mean: Floats) -> Floats:
        h_mean = chances @ h
        products = v.T @ (chances[:, None] * h) - np.outer(mean, h_mean) - np.outer(v_mean, hidden_mean)
        return np.concatenate([products.ravel(), v_mean, h_mean])

    def loss(numbers: Floats) -> tuple[float, Floats]:
        machine = unpacked(numbers)
        weights, b, c = machine.weights, machine.visible_bias, machine.hidden_bias
        if visible <= hidden:
            logs, h = _summed_out(states, weights, c)
            v = states
            logs += states @ b
        else:
            logs, v = _summed_out(states, weights.T, b)
            h = states
            logs += states @ c
        log_partition = np.logaddexp.reduce(logs)
        chances = np.exp(logs - log_partition)
        row_logs, row_h = _summed_out(rows, weights, c)
        cross_entropy = log_partition - mean @ b - shares @ row_logs
        gradient = statistics(v, h, chances, chances @ v) - statistics(rows, row_h, shares, mean)
        return cross_entropy + penalty * numbers @ numbers / 2, gradient + penalty * numbers

    biases = start.visible_bias + start.weights @ hidden_mean, start.hidden_bias + mean @ start.weights
    limits = {"maxiter": iterations, "maxcor": 30, "ftol": 1e-12, "gtol": 1e-7}
    first = np.concatenate([start.weights.ravel(), *biases])
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options=limits)
    return found.fun, unpacked(found.x)


def _summed_out(layer: Floats, weights: Floats, other_bias: Floats) -> tuple[Floats, Floats]:
    """For each state of one layer, the log of the other layer's total weight, and that layer's means."""
    fields = layer @ weights + other_bias
    terms = softplus(fields)
    return terms.sum(axis=1), np.exp(fields - terms)
