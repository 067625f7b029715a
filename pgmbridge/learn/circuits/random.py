"""Random structures, which need no data (Rashwan, Zhao and Poupart 2016)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import check_count
from pgmbridge.core.estimation import LeafMoments
from pgmbridge.core.leaves import DEFAULT_FAMILIES
from pgmbridge.core.variables import Domain
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.bins import ColumnBins, cards_with
from pgmbridge.learn.circuits.placement import ColumnSummary

_TILT = 2.5  # the standard deviation of a histogram's random slope, in its log from one end of the column to the other


def random_circuit(
    domain: Domain,
    histograms: Mapping[int, ColumnBins],
    data: ColumnSummary,
    rng: np.random.Generator,
    depth: int,
    width: int,
) -> Circuit:
    """A normalised tree with `depth` layers of sums, each of `width` children.

    Each product above a sum splits its variables into two random halves. The lowest products are over leaves, of which
    a variable has up to `width ** depth`. They scatter around the summary of the `data`. A variable with a histogram
    is discrete over its bins, there and in the result.
    """
    check_count("depth", depth)
    check_count("width", width)
    cards = cards_with(domain, histograms)
    numbers = (int(cards.sum()) + 2 * len(domain)) * int(width) ** min(depth, len(domain).bit_length() + 1)
    require_memory(40 * numbers, f"A random SPN of depth {depth} and width {width}", "Lower one of them.")
    assembly = Assembly(cards)
    start = offsets(cards)
    counts = data.states + 0.5
    ranks = np.zeros(len(counts))  # of each bin in its column, from -½ to ½
    for v, histogram in histograms.items():
        own = slice(start[v], start[v + 1])
        counts[own] = data.states[own] + histogram.prior
        ranks[own] = (counts[own].cumsum() - counts[own] / 2) / counts[own].sum() - 0.5
    kinds = np.array(["discrete" if card else v.kind for v, card in zip(domain.ordered, cards, strict=True)])

    def tabled(variables: Ints) -> Ints:
        states = spans(start[variables.ravel()], cards[variables.ravel()])
        leaf = owners(offsets(cards[variables.ravel()]))
        noise: Floats = rng.gamma(4.0, size=len(leaf))
        if histograms:
            slopes = rng.normal(0, _TILT, variables.size)
            noise = np.where(domain.cards[variables.ravel()][leaf], noise, np.exp(slopes[leaf] * ranks[states]))
        weights = counts[states] * noise
        return assembly.categoricals(variables, weights / np.bincount(leaf, weights)[leaf])

    def leaves(variables: Ints) -> Ints:
        """With the axes (copy, variable)."""
        parts = [tabled(np.tile(variables[cards[variables] > 0], (width, 1)))]
        for kind, family in DEFAULT_FAMILIES.items():
            own = np.tile(variables[kinds[variables] == kind], (width, 1))
            means = (data.positive_mean if family.is_positive else data.mean)[own]
            parts.append(assembly.numerics(own, family, means, data.std[own]))
        return np.hstack(parts)

    def region(variables: Ints, layers: int) -> Ints:  # the variables halve, so calls nest no deeper than their log
        if layers == 1 or len(variables) == 1:
            children = assembly.products(leaves(variables))
        else:
            splits = [np.array_split(rng.permutation(variables), 2) for _ in range(width)]
            children = assembly.products(np.array([[region(half, layers - 1) for half in pair] for pair in splits]))
        return assembly.sums(children, rng.dirichlet(np.full(width, 10.0)))

    circuit = assembly.circuit(region(np.arange(len(domain)), depth))
    even = LeafMoments.of(circuit)
    return replace(circuit, params=even.params(even.shifted(rng.standard_normal(len(even.leaves)) / 2), even.stds))
