"""Every family of leaves, held to sums and integrals of its own density, which is held to SciPy's."""

import math
from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

import pgmbridge as pb
from pgmbridge import InvalidModel
from pgmbridge.core import leaves
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.core.leaves import Gaussians, Histograms, Poissons
from pgmbridge.core.leaves.bins import Bins

INF = math.inf


def histogram(edges, probabilities, whole=False, tail=2.0):
    return Histograms, Histograms.stored(Bins(np.array(edges, float), whole, tail), np.array([probabilities]))[0]


LEAVES = {
    "gaussian": (Gaussians, np.array([1.0, 2.0])),
    "small poisson": (Poissons, np.array([2.5, 0.0])),
    "large poisson": (Poissons, np.array([14.0, 0.0])),
    "amounts": histogram([0, 0, 2, 3, 3, INF], [0.3, 0.25, 0.1, 0.15, 0.2]),
    "two tails": histogram([-INF, -1, 2, 4, INF], [0.3, 0.4, 0.0, 0.3]),
    "bounded": histogram([-2, 1, 6], [0.5, 0.5]),
    "whole": histogram([-INF, -2, 1, 2, 5, INF], [0.2, 0.1, 0.4, 0.1, 0.2], whole=True),
}
SPIKES = {"amounts": [0, 3]}
RANGES = [(-INF, INF), (0.0, 3.0), (2.5, INF), (-INF, 1.5), (-4.5, 5.5)]


def density(name, x):
    family, numbers = LEAVES[name]
    return math.exp(family.log_density(numbers, float(x)))


def expectation(name, function, low, high):
    """The sum or integral of a function times the density, from `low` to `high`."""
    whole = "poisson" in name or name == "whole"
    points = range(-90, 90) if whole else SPIKES.get(name, [])
    total = sum(function(x) * density(name, x) for x in points if low <= x <= high)
    cuts = [] if whole or high < low else np.unique(np.clip([-90, -2, -1, 0, 1, 2, 3, 4, 6, 90], low, high))
    pieces = pairwise(cuts)
    return total + sum(integrate.quad(lambda x: function(x) * density(name, x), a, b)[0] for a, b in pieces)


@kernel
def draws(kind, numbers, out):
    leaves.draw(kind, numbers, 5, 0, np.arange(len(out)), out)


@lean_kernel
def scored(kind, numbers, xs, flows, logs, totals):
    leaves.add_log_densities(kind, numbers, xs, 2.0, logs)
    leaves.add_statistics(kind, numbers, xs, flows, totals)
    return leaves.log_density(kind, numbers, xs[0])


def test_densities_are_the_textbook_ones():
    assert density("gaussian", -0.7) == pytest.approx(stats.norm.pdf(-0.7, 1, 2))
    for count in (-1, 0, 2.5, 9, 300):
        assert density("large poisson", count) == pytest.approx(stats.poisson.pmf(count, 14), rel=1e-9, abs=0)
    expected = [0, 0.3, 0.125, 0.1, 0.15, 0.1 * math.exp(-1)]
    assert [density("amounts", x) for x in (-1, 0, 1, 2, 3, 5)] == pytest.approx(expected)
    assert [density("bounded", x) for x in (6, 6.01)] == pytest.approx([0.1, 0])
    assert [density("whole", x) for x in (1, 1.5, 4)] == pytest.approx([0.4, 0, 0.1 / 3])


@pytest.mark.parametrize(("low", "high"), RANGES)
@pytest.mark.parametrize("name", LEAVES)
def test_masses_moments_modes_and_quantiles_in_a_range(name, low, high):
    family, numbers = LEAVES[name]
    leaf = family(numbers[None], low, high)
    mass = expectation(name, lambda x: 1, low, high)
    mean = expectation(name, lambda x: x, low, high) / mass
    variance = expectation(name, lambda x: (x - mean) ** 2, low, high) / mass
    assert math.exp(leaf.log_masses()[0]) == pytest.approx(mass)
    assert np.ravel(leaf.moments()) == pytest.approx([mean, math.sqrt(variance)], abs=1e-7)
    xs = np.array([-INF, -3.5, 0, 1, 2.7, 3, 7, INF])
    expected = [expectation(name, lambda x: 1, low, min(x, high)) / mass if x > -INF else 0 for x in xs]
    assert leaf.cdf(xs)[:, 0] == pytest.approx(expected, abs=1e-9)
    mode = leaf.modes()[0]
    rivals = [density(name, x) for x in np.arange(-8, 20, 0.25) if low <= x <= high]
    assert low <= mode <= high
    assert density(name, mode) >= max(rivals) - 1e-12
    shares = np.linspace(0.013, 0.987, 30)
    values = leaf.quantiles(np.zeros(30, int), shares)
    assert (leaf.cdf(values)[:, 0] >= shares - 1e-9).all()
    assert (leaf.cdf(values - 1e-6)[:, 0] < shares).all()


@pytest.mark.parametrize("name", LEAVES)
def test_draws_follow_the_distribution_and_the_m_step_finds_it_again(name):
    family, numbers = LEAVES[name]
    leaf = family(numbers[None])
    xs = np.empty(200_000)
    draws(family.kind, numbers, xs)
    grid = np.arange(-8, 30, 0.5)
    assert np.abs((xs[:, None] <= grid).mean(axis=0) - leaf.cdf(grid)[:, 0]).max() < 0.004
    xs[1] = np.nan
    logs = np.zeros(len(xs))
    totals = np.zeros(2 * len(numbers))
    first = scored(family.kind, numbers, xs, np.full(len(xs), 0.5), logs, totals)
    assert logs[:3] == pytest.approx([2 * first, 0, 2 * math.log(density(name, xs[2]))])
    assert leaf.fitted(totals[None], np.zeros(1))[0] == pytest.approx(numbers, abs=0.02)


def test_ranges_far_out_in_a_tail_keep_their_mass():
    far = Gaussians(np.array([[0.0, 1.0]]), 1000.0, INF)
    assert far.log_masses()[0] == pytest.approx(stats.norm.logsf(1000), rel=1e-12)
    assert np.ravel(far.moments()) == pytest.approx([1000.001, 0.001], rel=1e-5)
    many = Poissons(np.array([[1.0, 0.0]]), 500.0, INF).log_masses()[0]
    assert many == pytest.approx(np.logaddexp.reduce(stats.poisson.logpmf(np.arange(500, 600), 1)))
    assert Histograms(LEAVES["amounts"][1][None], 4003.0, INF).log_masses()[0] == pytest.approx(math.log(0.2) - 2000)


def test_an_unknown_kind_is_an_error():
    with pytest.raises(InvalidModel, match="kind 9"):
        leaves.family_of(9)
    with pytest.raises(ValueError, match="No family"):
        draws(9, np.ones(2), np.empty(1))


def test_a_histogram_keeps_its_upper_edge_beside_one_that_reaches_further():
    short = pb.Histogram("x", [-3, -1, 0], [0.5, 0.5]) * pb.Indicator("y", "short")
    long = pb.Histogram("x", [-2, 2], [1]) * pb.Indicator("y", "long")
    model = pb.SPN(0.5 * short + 0.5 * long)
    assert model.query("y", {"x": 0})["short"] == pytest.approx(0.5 / (0.5 + 0.25))
    assert model.query("y", {"x": 1e-9})["short"] == 0
    assert model.query("x").cdf([-1, 0, 2]) == pytest.approx([0.375, 0.75, 1])
