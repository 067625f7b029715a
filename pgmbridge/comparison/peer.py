"""Every marginal from pgmpy's variable elimination, for a row beside ours."""

from __future__ import annotations

import importlib
import time
import warnings
from typing import Any

import numpy as np

from pgmbridge.converters.cost import cost
from pgmbridge.converters.routes import convert
from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.errors import PGMError, TooLarge
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.results import Marginals, Posterior
from pgmbridge.io.exchange import to_pgmpy
from pgmbridge.models.model import Model

_ENTRY_BYTES = 500  # per entry of our junction tree: its greedy orders are often far worse, and it has no memory limit


class Failure(PGMError):
    """pgmpy raised an error, or its answer is not a distribution."""


def load() -> None:
    """Import pgmpy, which takes seconds, ahead of any timing."""
    with warnings.catch_warnings(action="ignore"):
        importlib.import_module("pgmpy.inference")


def marginals(model: Model, given: Given, seconds: float) -> Marginals:
    """One query for each unobserved variable, as pgmpy's users make them. We normalise its answers."""
    deadline = time.perf_counter() + seconds
    domain = model.variables
    evidence = Evidence.of(model.variables, given)
    model = convert(model, "bn" if model.kind == "bn" else "mn", tables=True)
    entries = cost(model).size
    require_memory(_ENTRY_BYTES * entries, f"For {format_count(entries)} entries of junction tree, pgmpy probably")
    network = to_pgmpy(model)
    tables = list[Floats]()
    known = {v.name: v.decode(x) for v, x in zip(domain.ordered, evidence.values, strict=True) if not np.isnan(x)}
    try:
        with warnings.catch_warnings(action="ignore"):
            from pgmpy.inference import VariableElimination

            for position, weights in evidence.soft.items():
                known |= _add_reading(network, model, position, weights)
            inference = VariableElimination(network)
            for variable in domain.ordered:
                if time.perf_counter() > deadline:
                    break
                if variable.name in known:
                    tables.append(np.eye(1, len(variable.states), variable.code(known[variable.name]))[0])
                else:
                    table = inference.query([variable.name], known, show_progress=False).values
                    tables.append(table / table.sum())
    except Exception as error:  # whatever goes wrong in another library is a finding
        raise Failure(f"pgmpy raised {type(error).__name__}: {error}") from error
    if len(tables) < len(domain):
        raise TooLarge(
            f"pgmpy had given {len(tables):,} of {len(domain):,} marginals when its {seconds:.2g} s ran out."
        )
    if not np.isfinite(flat := np.concatenate(tables)).all():
        raise Failure("pgmpy's answer is not finite.")
    return Marginals(domain, Posterior(flat))


def _add_reading(network: Any, model: Model, position: int, weights: Floats) -> dict[str, int]:
    """Soft evidence as a new binary variable, and the observation of it that has these likelihoods."""
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD

    variable = model.variables.ordered[position]
    reading = model.variables.fresh_names("reading", position + 1)[-1]
    likelihood = weights / (weights.max() or 1)
    table = np.array([1 - likelihood, likelihood])
    states = {reading: [0, 1], variable.name: list(variable.states)}
    network.add_edge(variable.name, reading)
    if model.kind == "bn":
        network.add_cpds(TabularCPD(reading, 2, table, [variable.name], [len(weights)], states))
    else:
        network.add_factors(DiscreteFactor(list(states), table.shape, table, states))
    return {reading: 1}
