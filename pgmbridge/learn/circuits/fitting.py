"""New numbers for a sum-product network whose graph is given."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_amount, check_choice, check_count, listing
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Names
from pgmbridge.learn.cases import RowWeights, for_model
from pgmbridge.learn.circuits import optimizers
from pgmbridge.learn.circuits.em import Parameters
from pgmbridge.learn.circuits.optimizers import Likelihood
from pgmbridge.learn.circuits.placement import Summary, apart, near_data
from pgmbridge.learn.circuits.rows import Columns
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
    """An SPN with the same graph whose weights and leaves fit the data. Weights that are zero stay zero.

    Args:
        method: "em", projected gradient ("pgd"), exponentiated gradient ("eg"), sequential monomial approximation
            ("sma") or collapsed variational inference ("cvb").
        valid: Held-out data. The result is then the iterate that does best on them.
        targets: Maximise P(targets | the other variables) instead of the joint probability.
        start: "model" for its own numbers, or "random" for numbers drawn with `seed`.
        place: Whether to first scatter leaves that are all alike, and move leaves that are all far from the data.
        tolerance: Stop once an iteration gains less than this many nats per case.
        smoothing: What is added to each count: by default 0.001 for EM and CVB, and 0 for the gradient methods.
        learning_rate: The first step size of the gradient methods.
        prior: For CVB, how many cases the starting weights of each sum are worth.

    >>> import pandas as pd, pgmbridge as pb
    >>> coin = pb.SPN(pb.Categorical("side", [0.5, 0.5]), {"side": ["heads", "tails"]})
    >>> round(fit(coin, pd.DataFrame({"side": ["heads"] * 3 + ["tails"]})).query("side")["heads"], 3)
    0.75
    """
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
    chosen = f"with the method {method!r}" if targets is None else "with `targets`"
    if by_counts:
        refuse_unused(fit, chosen, learning_rate=learning_rate)
    if method != "cvb":
        refuse_unused(fit, chosen, prior=prior)
    domain, cases, checks = for_model(model, data, valid, weights)
    rng, cells = generator(seed), cases.cells
    positions = None if targets is None else _targets(domain, targets, cells)
    circuit, columns = replace(model.structure.normalized, log_scale=0.0), Columns(domain, cells)
    parameters = Parameters(circuit, columns.spread(columns.least_std))
    if start == "random":
        circuit = _randomized(parameters, circuit, columns, cells, rng)
    train = Likelihood(parameters, cases, positions)
    if place and iterations:
        circuit = apart(circuit, domain, rng)
        if targets is None:
            logs, summary = parameters.flow.log_weights(train.cells, circuit), Summary.of_cells(domain, cells)
            circuit = near_data(circuit, domain, summary, lambda level: train.counts[logs < level].sum() / train.cases)
    train.require_possible(circuit, "data")
    validate = None
    if checks is not None:
        held_out = Likelihood(parameters, checks, positions)
        held_out.require_possible(circuit, "validation data")
        validate = held_out.value
    if method == "cvb":
        iterates = optimizers.collapsed_variational(train, circuit, prior, smoothing)
    elif method == "em" and targets is None:
        iterates = parameters.em(circuit, train.statistics, smoothing)
    else:
        iterates = optimizers.ascent(train, circuit, optimizers.RULES[method], learning_rate, smoothing)
    best = converge(iterates, iterations, tolerance, validate, name=method.upper())
    return SPN.from_structure(domain, replace(best.model.normalized, log_scale=0.0), model.latent, best.history)


def _targets(domain: Domain, targets: Names, cells: Floats) -> list[int]:
    positions = domain.positions(targets)
    if np.isnan(cells[positions]).all():
        named = listing(domain.names[i] for i in positions)
        raise InvalidQuery(f"The data have no values of the targets {named}." if named else "`targets` is empty.")
    return positions


def _randomized(p: Parameters, circuit: Circuit, columns: Columns, cells: Floats, rng: np.random.Generator) -> Circuit:
    """Random weights, and numeric leaves as wide as their columns around the values of random cases."""
    weights = rng.gamma(2.0, size=len(p.owner)) * (p.weights(circuit) > 0)
    drawn = cells[p.variable, rng.integers(cells.shape[1], size=len(p.variable))]
    mean = np.where(np.isnan(drawn), columns.spread(columns.mean)[p.variable], drawn)
    mean += p.poisson * rng.uniform(0.1, 1, len(mean))
    params = p.moved(circuit, mean, columns.spread(columns.std)[p.variable])
    return p.circuit(weights / np.where(weights > 0, p.totals(weights), 1), params)
