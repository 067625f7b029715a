"""The SPN that a stream starts from: the user's own, or a random one placed by a summary of some data."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.binning import as_histograms
from pgmbridge.core.errors import InvalidQuery, check_count, listing
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.data.types import Types, as_table
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.bins import ColumnBins, cards_with, histogram_of
from pgmbridge.learn.circuits.placement import ColumnSummary
from pgmbridge.learn.circuits.random import random_circuit
from pgmbridge.learn.columns import variables
from pgmbridge.learn.online.chunks import Chunk, is_single, sparse_variables
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN

OverChunks = Callable[..., Iterator[Any]]
"""Gives `function(chunk, *shared)` for each chunk of some data, wherever that is held."""

_LEAST_VALUES = 50  # with fewer, bins would not show the range of a continuous variable
_SKETCH = 2000  # quantiles by which a chunk describes a column


def starting_model(start: Any, types: Types, seed: Seed, depth: int, width: int | None) -> SPN:
    """The SPN that `OnlineLearner` is to start from, given any of the things that it accepts."""
    if isinstance(start, Model):
        return checked_spn(start)
    if isinstance(start, int | np.integer):
        check_count("start", start)
        start = Domain(Variable(str(i), (0, 1)) for i in range(start))
    if isinstance(start, Mapping):
        domain = Domain.of(start)
        start = []
    elif is_single(start):
        raise InvalidQuery("One case does not show the variables' states. Start from a sample, an SPN or their list.")
    elif sparse.issparse(start):
        domain = sparse_variables(start, types)
    else:
        domain = variables(start, types)
        start = as_table(start)[list(domain.names)]
    if not domain:
        raise InvalidQuery("There are no variables to learn about.")
    sample = Chunk(domain, start)
    return random_model(domain, lambda function, *shared: iter([function(sample, *shared)]), seed, depth, width)


def checked_spn(model: Any) -> SPN:
    if not isinstance(model, SPN):
        raise InvalidQuery(f"Streams learn SPNs, not a {type(model).__name__}. See pgmbridge.convert(model, 'spn').")
    return model


def random_model(domain: Domain, each: OverChunks, seed: Seed, depth: int, width: int | None) -> SPN:
    """A random structure whose leaves scatter around the columns of the data."""
    histograms = _histograms(domain, each)
    bins = {v: histogram.bins for v, histogram in histograms.items()}
    summary = total_over(each, bins, partial(ColumnSummary.of, cards_with(domain, histograms)))
    unseen = [domain.ordered[v] for v in np.flatnonzero((domain.cards == 0) & (summary.shown == 0))]
    if unknown := [variable.name for variable in unseen if variable.kind == "continuous"]:
        raise InvalidQuery(f"The scale of {listing(unknown)} is unknown. Start from a sample that has values there.")
    if width is None and len(domain) == 1 and (domain.cards[0] or bins):
        width = 1  # one leaf can hold any distribution
    elif width is None:
        width = min(max(2**20 // len(domain), 4), 32) if depth == 1 else 4
    circuit = random_circuit(domain, histograms, summary, generator(seed), depth, width)
    return SPN.from_structure(domain, as_histograms(circuit, bins))


def total_over(each: OverChunks, bins: Mapping[int, Bins], function: Callable[[Cases], Any]) -> Any:
    """The total of a function over all the blocks of all the chunks, with these variables in bins."""
    return reduce(operator.add, each(_total, bins, function))


def _total(chunk: Chunk, bins: Mapping[int, Bins], function: Callable[[Cases], Any]) -> Any:
    return reduce(operator.add, (function(cases) for cases, _ in chunk.binned(bins)))


def _histograms(domain: Domain, each: OverChunks) -> dict[int, ColumnBins]:
    """Those of the numeric variables that the data show well enough. The others get Gaussian or Poisson leaves."""
    sketches = list(each(_sketch, np.flatnonzero(domain.cards == 0)))
    histograms = {}
    for v in sorted({v for sketch in sketches for v in sketch}):
        values, weights = np.hstack([sketch[v] for sketch in sketches if v in sketch])
        if weights.sum() >= _LEAST_VALUES or domain.ordered[v].kind == "count":
            histograms[v] = histogram_of(values, weights, domain.ordered[v])
    return histograms


def _sketch(chunk: Chunk, numeric: Ints) -> dict[int, Floats]:
    """For each of these variables, some of its values from the least to the greatest, and the weight of each."""
    sketches = {}
    for v in () if chunk.is_sparse else numeric.tolist():
        column = chunk.column(v)
        order = np.argsort(column)[: np.count_nonzero(~np.isnan(column))]
        order = order[chunk.weights[order] > 0]
        if len(order):
            kept = np.unique(np.linspace(0, len(order) - 1, _SKETCH).round().astype(np.int64))
            sketches[v] = np.array([column[order[kept]], np.add.reduceat(chunk.weights[order], kept)])
    return sketches
