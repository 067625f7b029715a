"""The tables of a Markov network or factor graph, by maximum likelihood."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from pgmbridge.core.arrays import Floats
from pgmbridge.core.data import Data
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence, check_amount, check_choice, check_count
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.weights import Weights
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.summation import summed
from pgmbridge.learn.cases import RowWeights, for_model
from pgmbridge.learn.history import learning_curve
from pgmbridge.learn.networks.counting import Observations, tables_of
from pgmbridge.models.markov import Undirected

_PASSES = 20  # the fewest that a fit is likely to make on one junction tree
_UNSEEN = 0.1  # the cases that an entry counts as having, at least, when the curvature is guessed


def fit(
    model: Undirected,
    data: Data,
    method: str = "mle",
    *,
    penalty: float = 0.0,
    valid: Data = None,
    weights: RowWeights = None,
    iterations: int = 500,
    tolerance: float = 1e-6,
    seed: Seed = None,
) -> Undirected:
    """The model with tables that fit the data, found by L-BFGS on their logs with exact gradients.

    A zero in a table is taken for a constraint, and stays. `learn.parameters` describes the options.
    """
    check_choice("method", method, ["mle"])
    check_count("iterations", iterations)
    check_amount("penalty", penalty)
    check_amount("tolerance", tolerance)
    tables = tables_of(model)
    rng = generator(seed)
    given = for_model(model, data, valid, weights)
    cases = Observations(tables, given.train)
    if cases.log_weight(Network(tables)) == -np.inf:
        raise ImpossibleEvidence("A zero in the model's tables rules out some of the data. Make that entry positive.")
    loss = PotentialsLoss(tables, cases, penalty)
    checks = None if given.valid is None else Observations(tables, given.valid)
    logs = np.zeros(np.count_nonzero(loss.free))
    if len(cases.hidden):  # the problem is no longer convex, and equal numbers are a saddle point
        logs = np.clip(tables.weights.logs[loss.free], -5, 5) + rng.normal(0, 0.1, len(logs))
    loss(logs)
    best = loss.latest.network
    best_valid = -np.inf
    # An entry's share of the data is about the loss's curvature along its log. Stretching the logs to even that out
    # saves most iterations. But `valid` is to stop the fit while rare entries have not yet moved far.
    stretch = np.sqrt(loss.latest.shares + (penalty + _UNSEEN) / given.train.total) if checks is None else 1.0

    def stretched_loss(point: Floats) -> tuple[float, Floats]:
        value, gradient = loss(point / stretch)
        return value, gradient / stretch

    def record(_: object = None) -> None:
        nonlocal best, best_valid
        latest = loss.latest
        valid = None if checks is None else checks.log_weight(latest.network) - latest.log_partition
        curve.add(train=latest.log_likelihood, valid=valid)
        if valid is None or valid >= best_valid:
            best = latest.network
            best_valid = best_valid if valid is None else valid
        if np.abs(latest.gradient).max(initial=0) <= tolerance:
            raise StopIteration

    with learning_curve("Maximum likelihood", iterations + 1) as curve, suppress(StopIteration):
        record()
        limits = {"maxiter": iterations, "gtol": 0, "ftol": 1e-13}
        minimize(stretched_loss, logs * stretch, jac=True, method="L-BFGS-B", callback=record, options=limits)
    return model.from_structure(model.variables, best, model.latent, curve.frame())


class Evaluation(NamedTuple):
    """A network with its mean log-likelihood, and for each free entry its share of the data and the loss's slope."""

    network: Network
    log_partition: float
    log_likelihood: float
    shares: Floats
    gradient: Floats


class PotentialsLoss:
    """The loss to minimise, per case, as a function of the logs of the entries that are not zero."""

    latest: Evaluation

    def __init__(self, tables: Factors, cases: Observations, penalty: float) -> None:
        self.free = tables.weights.positive
        self._cases = cases
        self._tables = tables
        self._penalty = penalty / cases.total
        self._plan = Problem.whole(tables).plan(uses=_PASSES)

    def __call__(self, logs: Floats) -> tuple[float, Floats]:
        """The loss and its gradient."""
        every = np.full(len(self.free), -np.inf)
        every[self.free] = logs
        network = Network(replace(self._tables, weights=Weights.from_logs(every), log_scale=0.0))
        nothing = Evidence.none(len(network.cards))
        log_partition, expected, _ = summed(
            Problem.whole(network.tables), nothing, range(len(network.tables)), counting=True, plan=self._plan, uses=0
        )
        counts = self._cases.expect(network)
        log_likelihood = counts.log_weight / counts.cases - log_partition
        shares = counts.entries[self.free] / counts.cases
        gradient = expected[self.free] - shares + self._penalty * logs
        self.latest = Evaluation(network, log_partition, log_likelihood, shares, gradient)
        return self._penalty * float(logs @ logs) / 2 - log_likelihood, gradient
