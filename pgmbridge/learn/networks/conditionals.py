"""The conditional tables of a Bayesian network: counted from complete data, and found by EM from any other."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import xlogy

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.binning import as_categorical, as_histograms, bin_cells
from pgmbridge.core.dag import CATEGORICAL, NUMERIC, TEST
from pgmbridge.core.data import Data
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, check_amount, check_choice, check_count
from pgmbridge.core.estimation import fit_leaves
from pgmbridge.core.labelled import by_labels
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import as_weights
from pgmbridge.learn.cases import Cases, RowWeights, for_model
from pgmbridge.learn.circuits.parameters import least_std
from pgmbridge.learn.circuits.placement import around_cases
from pgmbridge.learn.em import Fit, converge, expectation_maximization
from pgmbridge.learn.networks.counting import Counts, Observations, estimate, probabilities
from pgmbridge.learn.networks.diagrams import DiagramObservations
from pgmbridge.models.bayesian import BayesianNetwork

_DEFAULT_PRIOR = {"mle": 0.0, "em": 0.0, "dirichlet": 1.0, "bdeu": 1.0}
_CLEARLY_BETTER = 1e-3  # nats per case by which a restart must win, so that it does not merely rename hidden states


class Stopping(NamedTuple):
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
    given = for_model(model, data, valid, weights)
    start, bins = _without_histograms(model.structure)
    train, within = _binned(given.train, bins)
    cases = observations(start, train)
    checks = None if given.valid is None else observations(start, _binned(given.valid, bins)[0])
    if restarts is None:
        restarts = 4 if len(cases.hidden) and method != "em" else 0
    check_count("restarts", restarts, 0)
    extra = _imaginary_counts(model.variables, start, _DEFAULT_PRIOR[method] if prior is None else prior, method)
    if cases.complete and method != "em":  # the counts alone decide, and a row with none is uniform
        start = estimate(start, np.ones(len(extra)))
    schedule = Stopping(iterations, tolerance, restarts)
    network, _, history = best_tables(start, cases, checks, extra, schedule, generator(seed))
    history[["train", "objective"]] += within
    if given.valid is not None:
        history["valid"] += _binned(given.valid, bins)[1]
    if bins and network.diagrams is not None:
        network = Network(
            replace(network.tables, cards=model.structure.cards), as_histograms(network.diagrams, bins), True
        )
    return BayesianNetwork.from_structure(model.variables, network, model.latent, history)


def observations(network: Network, cases: Cases) -> Observations | DiagramObservations:
    return Observations(network.tables, cases) if network.diagrams is None else DiagramObservations(network, cases)


def best_tables(
    network: Network,
    cases: Observations | DiagramObservations,
    checks: Observations | DiagramObservations | None,
    extra: Floats,
    schedule: Stopping,
    rng: np.random.Generator,
) -> Fit[Network]:
    """The best of EM from this network and from some random ones. `extra` is added to the counts."""
    given = network  # whichever run wins, a row that the data say nothing about keeps these numbers
    narrowest = least_std(network.cards, cases.cases.cells)

    def maximize(network: Network, counts: Counts) -> Network:
        fitted = estimate(given, counts.entries + extra)
        return (
            fitted
            if network.diagrams is None
            else _with_params(fitted, fit_leaves(network.diagrams, counts.leaves, narrowest))
        )

    def log_prior(network: Network) -> float:
        return float(xlogy(extra, probabilities(network)).sum())

    def run(start: Network) -> Fit[Network]:
        iterates = expectation_maximization(start, cases.expect, maximize, log_prior)
        validate = None if checks is None else checks.log_weight
        counted = cases.complete and network.diagrams is None  # the first moments of a leaf may have lost digits
        return converge(iterates, 1 if counted else schedule.iterations, schedule.tolerance, validate, earliest=1)

    if cases.complete:
        return run(network)
    if cases.log_weight(network) == -np.inf:  # EM cannot leave a zero, and the data rule some of these out
        network = estimate(network, probabilities(network) + 0.01)
        if cases.log_weight(network) == -np.inf:
            raise ImpossibleEvidence(
                "A row has probability zero whatever numbers are learned: a diagram fixes another value, or a noisy "
                "node has an effect that none of its causes can have. Leave the row out, or give that node a leak."
            )
    best = run(_randomized(network, cases.cases, rng) if _has_twin_states(network, cases.hidden) else network)
    for _ in range(schedule.restarts):
        other = run(_randomized(network, cases.cases, rng))
        if other.score > best.score + _CLEARLY_BETTER:
            best = other
    return best


def _has_twin_states(network: Network, hidden: Ints) -> bool:
    """Whether a hidden variable has two states with the same effects on its children, which EM would never change."""
    tables, diagrams = network.tables, network.diagrams
    effects: dict[int, list[Floats]] = {v: [] for v in hidden.tolist()}  # with a row per state
    for f, part in enumerate(np.split(tables.weights.linear, tables.start[1:-1]) if len(tables) else ()):
        for axis, parent in enumerate(network.scopes[f][:-1]):
            effects.get(parent, []).append(np.moveaxis(part.reshape(tables.shape(f)), axis, 0))
    if diagrams is not None:
        marks = _marks(diagrams)
        for test in np.flatnonzero((diagrams.kind == TEST) & np.isin(diagrams.variable, hidden)).tolist():
            effects[diagrams.variable[test]].append(marks[diagrams.children(test)])
    rows = (np.hstack([part.reshape(len(part), -1) for part in parts]) for parts in effects.values() if parts)
    return any(len(np.unique(own, axis=0)) < len(own) for own in rows)


def _marks(diagrams: Diagrams) -> Floats:
    """A number for each node, which leaves share only if they are equal."""
    marks = np.arange(len(diagrams), dtype=np.float64)
    known: dict[bytes, int] = {}
    for leaf in diagrams.leaves.tolist():
        numbers = diagrams.numbers(leaf) if diagrams.kind[leaf] >= NUMERIC else diagrams.probabilities(leaf)
        marks[leaf] = known.setdefault(numbers.tobytes(), leaf)
    return marks


def _randomized(network: Network, cases: Cases, rng: np.random.Generator) -> Network:
    """Random probabilities with the same zeros, and leaves over numbers around random cases."""
    old = probabilities(network)
    network = estimate(network, rng.exponential(size=len(old)) * (old > 0))
    return network if network.diagrams is None else _with_params(network, around_cases(network.diagrams, cases, rng))


def _with_params(network: Network, params: Floats) -> Network:
    assert network.diagrams is not None
    return replace(network, diagrams=replace(network.diagrams, params=params))


def _without_histograms(network: Network) -> tuple[Network, dict[int, Bins]]:
    if network.diagrams is None:
        return network, {}
    diagrams, bins = as_categorical(network.diagrams)
    return Network(replace(network.tables, cards=diagrams.cards), diagrams, directed=True), bins


def _binned(cases: Cases, bins: Mapping[int, Bins]) -> tuple[Cases, float]:
    """The cases with these variables in bins, and their mean log density within those."""
    cells, within = bin_cells(bins, cases.cells)
    if len(outside := cases.rows[within == -np.inf]):
        raise ImpossibleEvidence(f"Row {outside[0]} (counting from 0) has a value in none of its histogram's bins.")
    return cases.with_cells(cells), float(within @ cases.weights) / cases.total


def _imaginary_counts(domain: Domain, network: Network, prior: float | Mapping[str, Any], method: str) -> Floats:
    """What the prior adds to the count of each of the network's `probabilities`."""
    tables, diagrams = network.tables, network.diagrams
    owner = np.repeat(tables.own, np.diff(tables.start))  # the variable that each is a probability of
    if diagrams is not None:
        leaves = np.flatnonzero(diagrams.kind == CATEGORICAL)
        variables = diagrams.variable[leaves[np.argsort(diagrams.at[leaves])]]
        owner = np.append(owner, np.repeat(variables, network.cards[variables]))
    each = 1 / np.bincount(owner)[owner] if method == "bdeu" else np.ones(len(owner))
    if not isinstance(prior, Mapping):
        check_amount("prior", prior)
        return prior * each
    extra = np.zeros(len(owner))
    for name, given in prior.items():
        own = owner == (v := domain.position(name))
        if not own.any():
            raise InvalidQuery(f"Variable {name!r} has no probabilities that a prior could be added to.")
        if isinstance(given, Real):
            check_amount("prior", given)
            extra[own] = float(given) * each[own]
        else:
            f = network.factor_of[v]
            family = [domain.ordered[u] for u in (network.scopes[f] if f < len(tables) else [v])]
            extra[own] = np.resize(_labelled_prior(given, family, f"The prior of {name!r}"), own.sum())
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
