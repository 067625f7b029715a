"""Moment matching and EM over data in many parts. Workers hold the rows, and return only statistics."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.binning import as_categorical, as_histograms
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, check_amount, check_choice, check_count
from pgmbridge.core.jit import compiled_only
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.leaves.moments import BMM
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain
from pgmbridge.data.reading import load_data
from pgmbridge.data.types import Types
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.parameters import Parameters, Statistics, least_std
from pgmbridge.learn.circuits.placement import apart, near_data
from pgmbridge.learn.em import Iterate, converge
from pgmbridge.learn.history import learning_curve
from pgmbridge.learn.online.chunks import Chunk
from pgmbridge.learn.online.start import OverChunks, checked_spn, random_model, total_over
from pgmbridge.learn.online.state import State, Stream, merge, prior_cases
from pgmbridge.learn.online.survey import ignored, joined, survey
from pgmbridge.learn.online.workers import parts_of, workers_for
from pgmbridge.learn.options import refuse_unused
from pgmbridge.models.spn import SPN


@compiled_only
def distributed(
    data: Any,
    model: SPN | None = None,
    method: str = "bmm",
    *,
    client: Any = None,
    scheduler: str | None = None,
    seed: Seed = None,
    place: bool = True,
    prior: float | None = None,
    rounds: int = 8,
    iterations: int = 100,
    tolerance: float = 1e-5,
    smoothing: float = 1e-3,
    depth: int = 1,
    width: int | None = None,
    weights: str | None = None,
    types: Types = None,
) -> SPN:
    """Learn the numbers of an SPN from data in several parts, on a Dask cluster or else in this process.

    The result depends on how the data are parted, but not on the workers, nor on losing one.

    Workers send back each column's states or up to 2,000 of its quantiles, and the statistics of each node, never rows.
    "em" differs from `parameters` only in how it judges a poor start, and if a Gaussian leaf shrinks to the spacing of
    its column's values, which each part judges for itself.

    Args:
        data: A Dask DataFrame, array or bag, or a list of CSV files, DataFrames or matrices. Workers open the files
            themselves, and each part must fit in a worker's memory.
        model: The SPN to start from. By default a random one.
        method: "bmm" is moment matching, which sees each row once. "em" gives what `parameters` would on all the rows.
        client: A `dask.distributed.Client`.
        scheduler: Or else the address of a scheduler.
        seed: An integer or a NumPy generator, which fixes the result.
        place: As for `parameters`.
        prior: "bmm": as for `OnlineLearner`.
        rounds: "bmm": how often the parts' posteriors are joined. Each round doubles the rows seen.
        iterations: "em": as for `parameters`.
        tolerance: "em": as for `parameters`.
        smoothing: "em": as for `parameters`.
        depth: The layers of sums in a random structure.
        width: The children of each of those sums, as for `OnlineLearner`.
        weights: The name of a column that says how many rows each row stands for.
        types: Overrides the type or the states of columns; see `variables`.

    Returns:
        The SPN, whose `history` has a row per round or iteration.

    Raises:
        InvalidQuery: If the parts have different columns, or an option does not suit the method.
        ImpossibleEvidence: If EM meets a row that the model rules out.
        PGMError: If Dask is not installed, no scheduler answers, or workers keep dying on one part.

    Examples:
        >>> parts = [pd.DataFrame({"coin": ["heads"] * 90 + ["tails"] * 10})] * 4
        >>> round(distributed(parts, seed=0).query("coin")["heads"], 1)
        0.9
    """
    check_choice("method on a cluster", method, ["bmm", "em"])
    for name, count in (("rounds", rounds), ("iterations", iterations)):
        check_count(name, count)
    check_amount("tolerance", tolerance)
    check_amount("smoothing", smoothing)
    if method == "em":
        refuse_unused(distributed, "with the method 'em'", prior=prior, rounds=rounds)
    else:
        options = {"iterations": iterations, "tolerance": tolerance, "smoothing": smoothing}
        refuse_unused(distributed, "with the method 'bmm'", **options)
    if model is not None:
        typed = None if not types or (isinstance(types, Mapping) and len(ignored(types)) == len(types)) else types
        refuse_unused(distributed, "when a model is given", depth=depth, width=width, types=typed)
    if not isinstance(weights, str | None):
        raise InvalidQuery("For data in parts, `weights` is the name of a column.")
    prior_cases(prior, trained=False)
    parts = parts_of(data)
    rng = generator(seed)
    with workers_for(client, scheduler) as workers:
        domain = joined(workers.each(survey, parts, types, weights)) if model is None else checked_spn(model).variables
        latent = () if model is None else model.latent
        chunks = workers.keep(_read, parts, domain, latent, ignored(types), weights, method)

        def each(function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
            return workers.each(function, chunks, *shared)

        if not sum(each(_total_weight)):
            raise InvalidQuery("The data have no rows to learn from.")
        start = random_model(domain, each, rng, depth, width) if model is None else model
        given, bins = as_categorical(replace(start.structure.normalized, log_scale=0.0))
        circuit = given
        if place and model is not None:
            circuit = near_data(apart(given, rng), partial(total_over, each, bins))
        if method == "bmm":
            worth = prior_cases(prior, trained=model is not None and circuit is given)
            circuit, history = _match_moments(each, circuit, bins, worth, rounds)
        else:
            circuit, _, history = converge(_em(each, circuit, bins, smoothing), iterations, tolerance)
            history["rows"] = sum(each(len))
    return SPN.from_structure(domain, as_histograms(circuit, bins), latent, history)


def _read(
    part: Any, domain: Domain, latent: tuple[str, ...], dropped: list[str], weights: str | None, method: str
) -> Chunk:
    if isinstance(part, Path):
        variables_only = SPN.from_structure(domain, cast(Circuit, None), latent)  # the reader looks at nothing else
        part = load_data(part, variables_only)
    if isinstance(part, pd.DataFrame):
        part = part.drop(columns=[name for name in part.columns if str(name) in dropped])
    chunk = Chunk(domain, part if hasattr(part, "ndim") else list(part), latent, weights)
    return chunk.shuffled() if method == "bmm" else chunk  # files are often sorted, which misleads moment matching


def _match_moments(
    each: OverChunks, circuit: Circuit, bins: Mapping[int, Bins], prior: float, rounds: int
) -> tuple[Circuit, pd.DataFrame]:
    """Early rounds are short, so that all parts agree on what each hidden state means before they go far alone."""
    state = State.of(circuit, BMM, prior)
    seen = 0
    scores: list[tuple[int, float]] = []

    def posteriors(first: float, last: float) -> Iterator[State]:
        scores.clear()
        for posterior, cases, total in each(_posterior, circuit, bins, state, first, last):
            scores.append((cases, total))
            yield posterior

    with learning_curve("Moment matching", rounds, "round") as curve:
        for left in reversed(range(rounds)):
            state = merge(circuit, state, posteriors(0.5 ** (left + 1) if left + 1 < rounds else 0.0, 0.5**left))
            cases, total = map(sum, zip(*scores, strict=True))
            seen += cases
            curve.add(rows=seen, predictive=total / cases if cases else np.nan)
    return state.circuit(circuit, BMM), curve.frame()


def _em(each: OverChunks, circuit: Circuit, bins: Mapping[int, Bins], smoothing: float) -> Iterator[Iterate[Circuit]]:
    parameters = Parameters(circuit, reduce(np.minimum, each(_least_std, circuit.cards)))
    within_bins = sum(each(_log_density_within, bins))

    def expect(circuit: Circuit) -> Statistics:
        total = total_over(each, bins, partial(_statistics, circuit))
        total = replace(total, log_weight=total.log_weight + within_bins)
        if total.log_weight == -np.inf:
            raise ImpossibleEvidence("A row of the data has probability zero under this SPN, and EM keeps its zeros.")
        return total

    start = parameters.circuit(parameters.weights(circuit), circuit.params)
    return parameters.em(start, expect, np.where(parameters.plausible(bins), smoothing, 0.0))


# What follows runs on the workers.


def _total_weight(chunk: Chunk) -> float:
    return float(chunk.weights.sum())


def _posterior(
    chunk: Chunk, circuit: Circuit, bins: Mapping[int, Bins], prior: State, first: float, last: float
) -> tuple[State, int, float]:
    """The posterior after a share of the part, with the number of those cases and their total log-probability."""
    stream = Stream(circuit, prior.copy(), BMM, bins)
    begin, stop = (int(share * len(chunk)) for share in (first, last))
    total = sum(float(stream.learn(cases).sum()) for cases in chunk.blocks(stream.block, begin, stop))
    return stream.state, stop - begin, total


@compiled_only
def _statistics(circuit: Circuit, cases: Cases) -> Statistics:
    return Parameters(circuit).expect(circuit, cases.cells, cases.weights)


def _log_density_within(chunk: Chunk, bins: Mapping[int, Bins]) -> float:
    return sum(float(within @ cases.weights) for cases, within in chunk.binned(bins))


def _least_std(chunk: Chunk, cards: Ints) -> Floats:
    return reduce(np.minimum, (least_std(cards, cases.cells) for cases, _ in chunk.binned({})))
