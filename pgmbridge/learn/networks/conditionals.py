"""The conditional tables of a Bayesian network: counted from complete data, and found by EM from any other."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.data import Data
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, check_amount, check_choice, check_count
from pgmbridge.core.labelled import by_labels
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Variable
from pgmbridge.core.weights import as_weights
from pgmbridge.learn.cases import RowWeights, for_model
from pgmbridge.learn.em import Fit, converge, expectation_maximization
from pgmbridge.learn.networks.counting import Counts, Observations, estimate, spread_over, tables_of
from pgmbridge.models.bayesian import BayesianNetwork

_DEFAULT_PRIOR = {"mle": 0.0, "em": 0.0, "dirichlet": 1.0, "bdeu": 1.0}
_CLEARLY_BETTER = 1e-3  # nats per case by which a restart must win, so that it does not merely rename hidden states


class Schedule(NamedTuple):
    """When a run of EM stops, and how many more follow it from random tables."""

    iterations: int
    tolerance: float
    restarts: int


def fit(
    model: BayesianNetwork,
    data: Data,
    method: str = "mle",
    *,
    prior: float | Mapping[str, Any] | None = None,
    valid: Data = None,
    weights: RowWeights = None,
    iterations: int = 200,
    tolerance: float = 1e-6,
    restarts: int | None = None,
    seed: Seed = None,
) -> BayesianNetwork:
    """The network with tables that fit the data. `learn.parameters` describes the options."""
    check_choice("method", method, _DEFAULT_PRIOR)
    check_count("iterations", iterations)
    check_amount("tolerance", tolerance)
    tables = tables_of(model)
    given = for_model(model, data, valid, weights)
    cases = Observations(tables, given.train)
    checks = None if given.valid is None else Observations(tables, given.valid)
    if restarts is None:
        restarts = 4 if len(cases.hidden) and method != "em" else 0
    check_count("restarts", restarts, 0)
    extra = _imaginary_counts(model, _DEFAULT_PRIOR[method] if prior is None else prior, spread=method == "bdeu")
    start = model.structure
    if cases.complete and method != "em":  # the counts alone decide, and a row with none is uniform
        start = estimate(start, np.ones(len(extra)))
    network, _, history = best_tables(
        start, cases, checks, extra, Schedule(iterations, tolerance, restarts), generator(seed)
    )
    return BayesianNetwork.from_structure(model.variables, network, model.latent, history)


def best_tables(
    network: Network,
    cases: Observations,
    checks: Observations | None,
    extra: Floats,
    schedule: Schedule,
    rng: np.random.Generator,
) -> Fit[Network]:
    """The best of EM from this network and from some random ones. `extra` is added to the counts."""
    iterations, tolerance, restarts = schedule
    counted = extra > 0
    unreached = network  # whichever run wins, a row that the data say nothing about keeps these numbers

    def maximize(_: Network, counts: Counts) -> Network:
        return estimate(unreached, counts.entries + extra)

    def log_prior(network: Network) -> float:
        return float(extra[counted] @ network.tables.weights.logs[counted])

    def run(start: Network) -> Fit[Network]:
        iterates = expectation_maximization(start, cases.expect, maximize, log_prior)
        validate = None if checks is None else checks.log_weight
        return converge(iterates, 1 if cases.complete else iterations, tolerance, validate, earliest=1)

    if cases.complete:
        return run(network)
    if cases.log_weight(network) == -np.inf:  # EM cannot leave a zero, and the data rule some of these out
        network = estimate(network, network.tables.weights.linear + 0.01)
    best = run(_without_twin_states(network, cases.hidden, rng))
    for _ in range(restarts):
        other = run(estimate(network, rng.exponential(size=len(extra)) * network.tables.weights.positive))
        if other.score > best.score + _CLEARLY_BETTER:
            best = other
    return best


def _without_twin_states(network: Network, hidden: Ints, rng: np.random.Generator) -> Network:
    """The network with noise in the tables below each hidden variable of which two states have the same effects.

    EM would keep such states alike for ever.
    """
    tables = network.tables
    numbers = tables.weights.linear.copy()
    views = [part.reshape(tables.shape(f)) for f, part in enumerate(np.split(numbers, tables.start[1:-1]))]
    children: dict[int, list[Floats]] = {v: [] for v in hidden.tolist()}
    for view, scope in zip(views, network.scopes, strict=False):
        for axis, parent in enumerate(scope[:-1]):
            children.get(parent, []).append(np.moveaxis(view, axis, 0))
    for below in filter(None, children.values()):
        effects = np.hstack([view.reshape(len(view), -1) for view in below])
        if len(np.unique(effects, axis=0)) < len(effects):
            for view in below:
                view *= rng.gamma(4.0, size=view.shape)
    return network if (numbers == tables.weights.linear).all() else estimate(network, numbers)


def _imaginary_counts(model: BayesianNetwork, prior: float | Mapping[str, Any], spread: bool) -> Floats:
    tables = model.structure.tables
    if not isinstance(prior, Mapping):
        check_amount("prior", prior)
        return spread_over(tables, prior) if spread else np.full(len(tables.weights), float(prior))
    extra = np.zeros(len(tables.weights))
    for name, given in prior.items():
        f = int(model.structure.factor_of[model.variables.position(name)])
        own = extra[tables.start[f] : tables.start[f + 1]]
        if np.isscalar(given):
            check_amount("prior", given)
            own[:] = given / len(own) if spread else given
        else:
            family = [model.variables.ordered[v] for v in model.structure.scopes[f]]
            counts = _labelled_prior(given, family, f"The prior of {name!r}")
            own[:] = np.broadcast_to(counts, tables.shape(f)).ravel()
    return extra


def _labelled_prior(given: Any, family: list[Variable], what: str) -> Floats:
    """A whole table of imaginary counts, or else one row that serves for all."""
    try:
        counts = by_labels(given, family, what, InvalidQuery)
    except InvalidQuery as error:
        try:
            counts = by_labels(given, family[-1:], what, InvalidQuery)
        except InvalidQuery:
            raise error from None
    return as_weights(counts, what, InvalidQuery)
