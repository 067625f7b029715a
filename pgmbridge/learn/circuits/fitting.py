"""New numbers for a sum-product network whose graph is given."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import chain

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.binning import as_categorical, as_histograms
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_amount, check_choice, check_count, listing
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Names
from pgmbridge.learn.cases import RowWeights, for_model
from pgmbridge.learn.circuits import optimizers
from pgmbridge.learn.circuits.optimizers import CircuitObjective
from pgmbridge.learn.circuits.parameters import Parameters, least_std
from pgmbridge.learn.circuits.placement import apart, around_cases, placed
from pgmbridge.learn.em import converge
from pgmbridge.learn.options import refuse_unused
from pgmbridge.models.spn import SPN

METHODS = ("em", "pgd", "eg", "sma", "cvb")


def fit(
    model: SPN,
    data: Data,
    method: str = "em",
    *,
    valid: Data = None,
    weights: RowWeights = None,
    targets: Names | None = None,
    seed: Seed = None,
    start: str = "model",
    place: bool = True,
    iterations: int = 100,
    tolerance: float = 1e-5,
    smoothing: float | None = None,
    learning_rate: float = 0.1,
    prior: float = 10.0,
) -> SPN:
    """An SPN with the same graph whose weights and leaves fit the data. `learn.parameters` describes the options."""
    check_choice("method for an SPN", method, METHODS)
    check_choice("start", start, ("model", "random"))
    check_count("iterations", iterations, least=0)
    check_amount("tolerance", tolerance)
    by_counts = method in ("em", "cvb") and targets is None
    if smoothing is None:
        smoothing = 1e-3 if by_counts else 0.0
    check_amount("smoothing", smoothing)
    check_amount("learning_rate", learning_rate, positive=True)
    check_amount("prior", prior, positive=True)
    if method == "cvb" and targets is not None:
        raise InvalidQuery("CVB approximates the posterior of the joint model. With `targets`, choose another method.")
    if by_counts:
        refuse_unused(fit, f"with the method {method!r}", learning_rate=learning_rate)
    if method != "cvb":
        refuse_unused(fit, f"with the method {method!r}", prior=prior)

    domain, cases, checks = for_model(model, data, valid, weights)
    positions = None if targets is None else _targets(domain, targets, cases.cells)
    circuit, bins = as_categorical(replace(model.structure.normalized, log_scale=0.0))
    parameters = Parameters(circuit, least_std(circuit.cards, cases.cells))
    plausible = parameters.plausible(bins)
    train = CircuitObjective(parameters, cases, bins, positions)
    rng = generator(seed)
    if start == "random":
        drawn = np.where(plausible, rng.gamma(2.0, size=len(plausible)), parameters.weights(circuit))
        circuit = parameters.circuit(parameters.normalized(drawn), around_cases(circuit, train.cases, rng))
    if place and iterations:
        circuit = apart(circuit, rng)
        if targets is None:
            circuit = placed(circuit, train.cases)
    validate = None
    if checks is not None:
        held_out = CircuitObjective(parameters, checks, bins, positions)
        held_out.require_possible(circuit, "validation data")
        validate = held_out.value

    added = np.where(plausible, smoothing, 0.0)
    if method == "cvb":
        iterates = optimizers.collapsed_variational(train, circuit, prior, added)
    elif by_counts:
        iterates = parameters.em(circuit, train.statistics, added)
    else:
        iterates = optimizers.ascent(train, circuit, optimizers.RULES[method], learning_rate, added)
    if (first := next(iterates)).train == -math.inf:
        train.require_possible(circuit, "data")
    best = converge(chain([first], iterates), iterations, tolerance, validate, name=method.upper())
    fitted = as_histograms(replace(best.model.normalized, log_scale=0.0), bins)
    return SPN.from_structure(domain, fitted, model.latent, best.history)


def _targets(domain: Domain, targets: Names, cells: Floats) -> list[int]:
    positions = domain.positions(targets)
    if np.isnan(cells[positions]).all():
        named = listing(domain.names[i] for i in positions)
        raise InvalidQuery(f"The data have no values of the targets {named}." if named else "`targets` is empty.")
    return positions
