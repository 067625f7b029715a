"""Learning a sum-product network, graph and numbers, from a table."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from pgmbridge.core.binning import as_histograms
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_amount, check_choice, check_count
from pgmbridge.core.jit import compiled_only
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.random import Seed, generator
from pgmbridge.data.types import Types
from pgmbridge.learn.cases import Cases, RowWeights, Training, from_table
from pgmbridge.learn.circuits.assembly import mixture
from pgmbridge.learn.circuits.coding import Coding
from pgmbridge.learn.circuits.learnspn import SIGNIFICANCE, learnspn, slice_sizes
from pgmbridge.learn.circuits.optimizers import CircuitObjective
from pgmbridge.learn.circuits.parameters import Parameters
from pgmbridge.learn.circuits.placement import ColumnSummary
from pgmbridge.learn.circuits.random import random_circuit
from pgmbridge.learn.circuits.search import Search
from pgmbridge.learn.em import converge
from pgmbridge.models.spn import SPN

Learned = tuple[Circuit, pd.DataFrame]
"""A circuit over the codes of a table, and its learning curve."""

_MAX_SIZE = 2_000_000
_NETWORK_ROOM = 20_000_000
_HELD_OUT = 0.2
_MOST_HELD_OUT = 5000
_SMOOTHING = 0.2
_LEAST_CASES = 10  # with fewer, no part of them can judge a model


@compiled_only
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
    """Learn the graph and the numbers of a sum-product network from a table of words and numbers.

    Args:
        data: A DataFrame, a list of dicts or a two-dimensional array. Cells may be missing.
        valid: Held-out rows on which to choose among models. Without any, "auto" holds out a fifth of the rows (at
            most 5,000), and then learns the chosen models again from all of them.
        seed: An integer or a NumPy generator, which fixes the result whatever the load or the number of threads.
        method: "auto" gives the best likelihood: a mixture of hidden Chow-Liu trees, some of them taught by
            regressions, a factor model and a Bayesian network.
            "learnspn" gives one readable tree. "random" fits a random tree by EM.
        weights: How many rows each row stands for: a number per row, or the name of a column.
        types: Overrides the type or the states of columns; see `variables`.
        **options: Those of the method.

    Other Parameters:
        effort (float): "auto": scales the work allowed. The default of 1 comes to about half a minute on one core, and
            the search ends sooner once it stops gaining.
        max_size (int): "auto": the most edges. By default 2,000,000, and 20,000,000 more for a Bayesian network that
            fits better than all the other models together.
        min_rows (int): "learnspn": a slice with fewer rows becomes a product of leaves. By default twice the square
            root of the number of rows, and with `valid` the best of three values.
        significance (float): "learnspn": the level of the tests of independence, by default 0.0015.
        depth (int): "random": the layers of sums, by default 2.
        width (int): "random": the children of each sum, by default 4.
        iterations (int): The steps of EM on the finished tree: by default 2 for "learnspn" and 50 for "random".

    Returns:
        An SPN over the columns, with a histogram leaf wherever a column holds numbers. Its `history` is the learning
        curve; for "auto" that has a row per candidate, with the figures of the mixture so far.

    Raises:
        InvalidQuery: If a column has no clear type, or an option does not suit the method.

    Examples:
        >>> data = pd.DataFrame({"rain": ["no", "yes"] * 50, "wet": ["no", "yes"] * 50})
        >>> spn(data, seed=0, method="learnspn").query("wet", given={"rain": "yes"})["yes"] > 0.8
        True
    """
    check_choice("method for an SPN's structure", method, _LEARNERS)
    learner = _LEARNERS[method]
    for name in options:
        check_choice(f"option for the method {method!r}", name, list(inspect.signature(learner).parameters)[3:])
    table = from_table(data, valid, weights, types)
    coding = Coding(table.domain, table.train)
    with threadpool_limits(1, "blas"):  # the matrices are small, and whole candidates run side by side instead
        circuit, history = learner(table, coding, generator(seed), **options)
    return SPN.from_structure(table.domain, as_histograms(circuit, coding.bins), history=history)


def _auto(
    table: Training, coding: Coding, rng: np.random.Generator, effort: float = 1.0, max_size: float | None = None
) -> Learned:
    check_amount("effort", effort, positive=True)
    network_room = _NETWORK_ROOM if max_size is None else 0
    max_size = _MAX_SIZE if max_size is None else max_size
    check_amount("max_size", max_size, positive=True)
    _, train, valid = table
    everything = None
    if valid is None and (train.total < _LEAST_CASES or len(train) == 1):
        tree, history = _learnspn(table, coding, rng)
        if tree.size > max_size:
            raise _too_small(max_size, tree.size)
        return tree, history
    if valid is None:
        everything = coding.rows(train)
        valid, train = train.split(min(_HELD_OUT, _MOST_HELD_OUT / train.total), rng)
    search = Search(coding, coding.rows(train), coding.rows(valid), max_size, rng)
    search.run(effort, network_room)
    members = search.ensemble.members
    if not members:
        raise _too_small(max_size, min(row["candidate_size"] for row in search.tried))
    circuits = list(thread_map(lambda member: member.circuit(everything), members))
    if sum(circuit.size + 1 for circuit in circuits) > search.ensemble.max_size:  # a model can grow with more rows
        circuits = [member.circuit(None) for member in members]
    history = pd.DataFrame(search.tried).rename_axis("iteration")
    history["train"] += coding.log_within(train)
    history[["valid", "candidate_valid"]] += coding.log_within(valid)
    return mixture(circuits, search.ensemble.weights), history


def _too_small(max_size: float, least: int) -> InvalidQuery:
    return InvalidQuery(f"`max_size` is {max_size:,}, but the smallest model of these data needs {least:,} edges.")


def _learnspn(
    table: Training,
    coding: Coding,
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
    rows = coding.rows(table.train)
    trees = (learnspn(coding, rows, size, significance, rng) for size in sizes)
    tuned = (_tuned(table, coding, tree, iterations, firmness=3.0) for tree in trees)
    return max(tuned, key=lambda learned: 0 if table.valid is None else learned[1]["valid"].max())


def _random(
    table: Training, coding: Coding, rng: np.random.Generator, depth: int = 2, width: int = 4, iterations: int = 50
) -> Learned:
    rows = coding.rows(table.train)
    summary = ColumnSummary.of(coding.cards, Cases.of(rows.cells, rows.counts))
    circuit = random_circuit(table.domain, coding.histograms, summary, rng, depth, width)
    return _tuned(table, coding, circuit, iterations, firmness=_SMOOTHING)


def _tuned(table: Training, coding: Coding, circuit: Circuit, iterations: int, firmness: float) -> Learned:
    """Some steps of EM, in which each histogram's present shape is worth `firmness` cases per bin."""
    check_count("iterations", iterations, least=0)
    p = Parameters(circuit)
    shapes = firmness * p.weights(circuit) * p.totals(np.ones(len(p.owner)))
    smoothing = np.where(p.of_variables(coding.bins), shapes, _SMOOTHING)
    validate = None if table.valid is None else CircuitObjective(p, table.valid, coding.bins).value
    iterates = p.em(circuit, CircuitObjective(p, table.train, coding.bins).statistics, smoothing)
    best = converge(iterates, iterations, 1e-5, validate)
    return best.model, best.history


_LEARNERS: dict[str, Callable[..., Learned]] = {"auto": _auto, "learnspn": _learnspn, "random": _random}
