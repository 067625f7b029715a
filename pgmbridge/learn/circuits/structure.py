"""Learning a sum-product network, graph and numbers, from a table."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pgmbridge.core.circuit import Circuit
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_amount, check_choice, check_count
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.random import Seed, generator
from pgmbridge.data.types import Types
from pgmbridge.learn.cases import RowWeights, Training, from_table
from pgmbridge.learn.circuits.assembly import mixture
from pgmbridge.learn.circuits.em import Parameters
from pgmbridge.learn.circuits.learnspn import SIGNIFICANCE, learnspn, slice_sizes
from pgmbridge.learn.circuits.optimizers import Likelihood
from pgmbridge.learn.circuits.placement import Summary
from pgmbridge.learn.circuits.random import random_circuit
from pgmbridge.learn.circuits.rows import Columns
from pgmbridge.learn.circuits.search import Search
from pgmbridge.learn.em import converge
from pgmbridge.models.spn import SPN

Learned = tuple[Circuit, pd.DataFrame]

_HELD_OUT, _MOST_HELD_OUT = 0.2, 5000
_SMOOTHING = 0.2
_LEAST_CASES = 10  # with fewer, no part of them can judge a model


def spn(
    data: Data,
    valid: Data = None,
    seed: Seed = None,
    *,
    method: str = "auto",
    weights: RowWeights = None,
    types: Types = None,
    **options: Any,
) -> SPN:
    """An SPN for a table with discrete, continuous and count columns, and perhaps missing cells.

    Args:
        valid: Held-out data on which to choose among models. Without any, "auto" holds out some rows for that, and
            then learns the chosen models again from all rows.
        method: "auto" mixes the best of many hidden Chow-Liu trees, and takes the options `effort` and `max_size`.
            "learnspn" gives one readable tree, and takes `min_rows` and `significance`. "random" draws a
            structure, and takes `depth` and `width`. Those two end with some `iterations` of EM.
        types: Overrides the type of some columns, as in `variables`.

    >>> data = pd.DataFrame({"rain": ["no", "yes"] * 50, "wet": ["no", "yes"] * 50})
    >>> spn(data, seed=0, method="learnspn").query("wet", given={"rain": "yes"})["yes"] > 0.8
    True
    """
    check_choice("method for an SPN's structure", method, _LEARNERS)
    for name in options:
        check_choice(
            f"option for the method {method!r}", name, list(inspect.signature(_LEARNERS[method]).parameters)[3:]
        )
    rng, table = generator(seed), from_table(data, valid, weights, types)
    with threadpool_limits(1, "blas"):  # the matrices are small, and whole candidates run side by side instead
        circuit, history = _LEARNERS[method](table, Columns(table.domain, table.train.cells), rng, **options)
    return SPN.from_structure(table.domain, circuit, history=history)


def _auto(
    table: Training, columns: Columns, rng: np.random.Generator, effort: float = 1.0, max_size: float = 2_000_000
) -> Learned:
    check_amount("effort", effort, positive=True)
    check_amount("max_size", max_size, positive=True)
    cases, everything = table.train.total, None
    if table.valid is not None:
        train, valid = columns.rows(table.train), columns.rows(table.valid)
    elif cases < _LEAST_CASES:
        return _learnspn(table, columns, rng)
    else:
        valid, train = map(columns.rows, table.train.split(min(_HELD_OUT, _MOST_HELD_OUT / cases), rng))
        everything = columns.rows(table.train)
    search = Search(columns, train, valid, max_size, rng)
    search.run(effort)
    if not search.ensemble.members:
        least = min(row["candidate_size"] for row in search.tried)
        raise InvalidQuery(f"`max_size` is {max_size:,}, but the smallest model of these data needs {least:,} edges.")
    circuits = list(thread_map(lambda member: member.circuit(everything), search.ensemble.members))
    if sum(circuit.size + 1 for circuit in circuits) > max_size:  # LearnSPN can grow when it is given more rows
        circuits = [member.circuit(None) for member in search.ensemble.members]
    return mixture(circuits, search.ensemble.weights), pd.DataFrame(search.tried).rename_axis("iteration")


def _learnspn(
    table: Training,
    columns: Columns,
    rng: np.random.Generator,
    min_rows: int | None = None,
    significance: float = SIGNIFICANCE,
    iterations: int = 2,
) -> Learned:
    check_amount("significance", significance, positive=True)
    if significance >= 1:
        raise InvalidQuery(f"`significance` is a probability, such as 0.001, not {significance!r}.")
    sizes = slice_sizes(table.train.total)[: 1 if table.valid is None else None]
    if min_rows is not None:
        check_count("min_rows", min_rows)
        sizes = [min_rows]
    rows = columns.rows(table.train)
    trees = (learnspn(columns, rows, size, significance, rng) for size in sizes)
    tuned = (_tuned(table, columns, tree, iterations, narrowest=0.5) for tree in trees)
    return max(tuned, key=lambda learned: 0 if table.valid is None else learned[1]["valid"].max())


def _random(
    table: Training, columns: Columns, rng: np.random.Generator, depth: int = 2, width: int = 4, iterations: int = 50
) -> Learned:
    circuit = random_circuit(table.domain, rng, depth, width, Summary.of_cells(table.domain, table.train.cells))
    return _tuned(table, columns, circuit, iterations, narrowest=0.0)


def _tuned(table: Training, columns: Columns, circuit: Circuit, iterations: int, narrowest: float) -> Learned:
    check_count("iterations", iterations, least=0)
    parameters = Parameters(circuit, columns.spread(columns.least_std), narrowest)
    train = Likelihood(parameters, table.train)
    validate = None if table.valid is None else Likelihood(parameters, table.valid).value
    best = converge(parameters.em(circuit, train.statistics, _SMOOTHING), iterations, 1e-5, validate)
    return best.model, best.history


_LEARNERS: dict[str, Callable[..., Learned]] = {"auto": _auto, "learnspn": _learnspn, "random": _random}
