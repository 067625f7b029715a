"""The tables of a Markov network or factor graph, by maximum likelihood."""

from __future__ import annotations

from dataclasses import replace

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
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.learn.cases import RowWeights, for_model
from pgmbridge.learn.history import learning_curve
from pgmbridge.learn.networks.counting import Observations, tables_of
from pgmbridge.models.markov import Undirected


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
    likelihood = PotentialsLoss(tables, Observations(tables, given.train), penalty)
    checks = None if given.valid is None else Observations(tables, given.valid)
    logs = np.zeros(np.count_nonzero(likelihood.free))
    if len(likelihood.cases.hidden):  # the problem is no longer convex, and equal numbers are a saddle point
        logs = np.clip(tables.weights.logs[likelihood.free], -5, 5) + rng.normal(0, 0.1, len(logs))
    if likelihood(logs)[0] == np.inf:
        raise ImpossibleEvidence("A zero in the model's tables rules out some of the data. Make that entry positive.")
    best = -np.inf, logs

    def record(logs: Floats) -> None:
        nonlocal best
        train, log_partition = likelihood.figures(logs)
        valid = None if checks is None else checks.log_weight(likelihood.network(logs)) - log_partition
        curve.add(train=train, valid=valid)
        if valid is None or valid >= best[0]:
            best = -np.inf if valid is None else valid, logs.copy()

    with learning_curve("Maximum likelihood", iterations + 1) as curve:
        record(logs)
        if len(logs):
            limits = {"maxiter": iterations, "gtol": tolerance, "ftol": 1e-13, "maxcor": 20}
            minimize(likelihood, logs, jac=True, method="L-BFGS-B", callback=record, options=limits)
    return model.from_structure(model.variables, likelihood.network(best[1]), model.latent, curve.frame())


class PotentialsLoss:
    """The loss to minimise, per case, as a function of the logs of the entries that are not zero."""

    def __init__(self, tables: Factors, cases: Observations, penalty: float) -> None:
        self.free = tables.weights.positive
        self.cases = cases
        self._tables = tables
        self._penalty = penalty / cases.total
        self._latest = np.full(1, np.nan), 0.0, 0.0

    def network(self, logs: Floats) -> Network:
        every = np.full(len(self.free), -np.inf)
        every[self.free] = logs
        return Network(replace(self._tables, weights=Weights.from_logs(every), log_scale=0.0))

    def __call__(self, logs: Floats) -> tuple[float, Floats]:
        """The loss and its gradient."""
        network = self.network(logs)
        expected, log_partition = FactorEngine(network).factor_marginals(Evidence.none(len(network.cards)))
        counts, cases, total, _ = self.cases.expect(network)
        log_weight = total / cases
        self._latest = logs.copy(), log_weight - log_partition, log_partition
        loss = log_partition - log_weight + self._penalty * float(logs @ logs) / 2
        return loss, (expected - counts / cases)[self.free] + self._penalty * logs

    def figures(self, logs: Floats) -> tuple[float, float]:
        """The mean log-likelihood and the log partition function."""
        if not np.array_equal(logs, self._latest[0]):
            self(logs)
        return self._latest[1:]
