"""Moment matching and EM over data in many parts. Workers hold the rows, and return only statistics."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Floats
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, check_amount, check_choice, check_count
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain
from pgmbridge.data.reading import load_data
from pgmbridge.data.types import Types
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.learn.circuits.em import Parameters, Statistics
from pgmbridge.learn.circuits.placement import Summary, apart, near_data
from pgmbridge.learn.circuits.rows import Columns
from pgmbridge.learn.em import Iterate, converge
from pgmbridge.learn.history import learning_curve
from pgmbridge.learn.online.chunks import Chunk
from pgmbridge.learn.online.start import checked_spn, random_model, summary_of
from pgmbridge.learn.online.state import State, Stream, merge, prior_cases
from pgmbridge.learn.online.survey import ignored, joined, survey
from pgmbridge.learn.online.updates import BMM
from pgmbridge.learn.online.workers import InProcess, parts_of, workers_for
from pgmbridge.learn.options import refuse_unused
from pgmbridge.models.spn import SPN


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
    types: Types = None,
) -> SPN:
    """Learn the numbers of an SPN from data in several parts, on a Dask cluster or else in this process.

    The result depends on how the data are parted, but not on the workers, nor on losing one.

    Args:
        data: A Dask DataFrame, array or bag, or a list of CSV files, DataFrames or matrices. Workers open the files.
        model: The SPN to start from. By default a random one of this `depth` and `width`, as for `OnlineLearner`.
        method: "bmm" is moment matching, which sees each case once. "em" is the EM of `parameters`, and takes its
            `iterations`, `tolerance` and `smoothing`.
        client: A `dask.distributed.Client`. Or give the address of a `scheduler`.
        place: As for `parameters`.
        prior: As for `OnlineLearner`.
        rounds: How often moment matching joins the parts' posteriors. Each round doubles the cases seen.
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
    priors = {trained: prior_cases(prior, trained) for trained in (False, True)}
    parts, rng, supplied = parts_of(data), generator(seed), model is not None
    with workers_for(client, scheduler) as workers:
        domain = joined(workers.each(survey, parts, types)) if model is None else checked_spn(model).variables
        chunks = workers.keep(_read, parts, domain, () if model is None else model.latent, ignored(types), method)
        if not (rows := sum(workers.each(len, chunks))):
            raise InvalidQuery("The data have no rows to learn from.")
        if model is None:
            model = random_model(domain, _summary(workers, chunks, domain), rng, depth, width)
        circuit = given = replace(model.structure.normalized, log_scale=0.0)
        if place and supplied:
            circuit = _placed(workers, chunks, domain, apart(circuit, domain, rng), rows)
        if method == "bmm":
            circuit, history = _match_moments(workers, chunks, circuit, priors[supplied and circuit is given], rounds)
        else:
            iterates = _em(workers, chunks, domain, circuit, smoothing)
            circuit, _, history = converge(iterates, iterations, tolerance)
            history["rows"] = rows
    return SPN.from_structure(domain, circuit, model.latent, history)


def _read(part: Any, domain: Domain, latent: tuple[str, ...], dropped: list[str], method: str) -> Chunk:
    if isinstance(part, Path):
        labels = SPN.from_structure(domain, None, latent)  # the reader looks only at the variables
        part = load_data(part, labels)
    if isinstance(part, pd.DataFrame):
        part = part.drop(columns=[name for name in part.columns if str(name) in dropped])
    chunk = Chunk(domain, part if hasattr(part, "ndim") else list(part), latent)
    return chunk.shuffled() if method == "bmm" else chunk  # files are often sorted, which misleads moment matching


def _match_moments(
    workers: InProcess, chunks: list[Any], circuit: Circuit, prior: float, rounds: int
) -> tuple[Circuit, pd.DataFrame]:
    """Early rounds are short, so that all parts agree on what each hidden state means before they go far alone."""
    state, seen = State.of(circuit, BMM, prior), 0
    scores: list[tuple[int, float]] = []

    def posteriors(first: float, last: float) -> Iterator[State]:
        scores.clear()
        for posterior, cases, total in workers.each(_posterior, chunks, circuit, state, first, last):
            scores.append((cases, total))
            yield posterior

    with learning_curve("Moment matching", rounds, "round") as curve:
        for left in reversed(range(rounds)):
            state = merge(circuit, state, posteriors(0.5 ** (left + 1) if left + 1 < rounds else 0.0, 0.5**left))
            cases, total = map(sum, zip(*scores, strict=True))
            seen += cases
            curve.add(rows=seen, predictive=total / cases if cases else np.nan)
    return state.circuit(circuit, BMM), curve.frame()


def _posterior(chunk: Chunk, circuit: Circuit, prior: State, first: float, last: float) -> tuple[State, int, float]:
    """The posterior after a share of the part, with the number of those cases and their total log-probability."""
    stream = Stream(circuit, prior.copy(), BMM)
    begin, stop = int(first * len(chunk)), int(last * len(chunk))
    total = sum(float(stream.learn(cells).sum()) for cells in chunk.blocks(stream.block, begin, stop))
    return stream.state, stop - begin, total


def _em(
    workers: InProcess, chunks: list[Any], domain: Domain, circuit: Circuit, smoothing: float
) -> Iterator[Iterate[Circuit]]:
    least_std = functools.reduce(np.fmin, workers.each(_least_std, chunks, domain))
    parameters = Parameters(circuit, np.where(np.isnan(least_std), 1e-3, least_std))

    def expect(circuit: Circuit) -> Statistics:
        total = functools.reduce(operator.add, filter(None, workers.each(_statistics, chunks, circuit)))
        if total.log_weight == -np.inf:
            raise ImpossibleEvidence("A row of the data has probability zero under this SPN, and EM keeps its zeros.")
        return total

    start = parameters.circuit(parameters.weights(circuit), circuit.params)
    return parameters.em(start, expect, smoothing)


def _summary(workers: InProcess, chunks: list[Any], domain: Domain) -> Summary:
    return sum(workers.each(summary_of, chunks, domain), Summary.empty(domain))


def _placed(workers: InProcess, chunks: list[Any], domain: Domain, circuit: Circuit, rows: int) -> Circuit:
    summary = _summary(workers, chunks, domain)
    return near_data(circuit, domain, summary, lambda level: sum(workers.each(_below, chunks, circuit, level)) / rows)


def _below(chunk: Chunk, circuit: Circuit, level: float) -> int:
    """How many cases have a log-likelihood below this level."""
    passes = FlowPass(circuit)
    return sum(int((passes.log_weights(np.ascontiguousarray(cells)) < level).sum()) for cells in chunk.blocks())


def _statistics(chunk: Chunk, circuit: Circuit) -> Statistics | None:
    parameters = Parameters(circuit)
    blocks = (parameters.expect(circuit, cells) for cells in chunk.blocks())
    return functools.reduce(operator.add, blocks) if len(chunk) else None


def _least_std(chunk: Chunk, domain: Domain) -> Floats:
    """How narrow this part lets each variable's Gaussian leaves become; NaN where it has nothing to say."""
    least = np.full(len(domain), np.nan)
    for position, variable in enumerate(domain.ordered):
        if variable.kind == "continuous" and not np.isnan(values := chunk.column(position)).all():
            least[position] = Columns(Domain([variable]), values[None]).least_std[0]
    return least
