"""R-hat, effective sample size and Monte Carlo error against ArviZ."""

import numpy as np
import pytest

import pgmbridge as pb
from pgmbridge.sampling.convergence import RISK, error_bound
from pgmbridge.sampling.gibbs.batches import Batches


@pytest.fixture(scope="module")
def arviz():
    return pytest.importorskip("arviz", reason="the test extra provides ArviZ")


def autoregressive(chains, draws, memory, seed=0):
    values = np.random.default_rng(seed).normal(size=(chains, draws))
    for t in range(1, draws):
        values[:, t] += memory * values[:, t - 1]
    return values


SERIES = {
    "independent": autoregressive(4, 500, 0.0),
    "sticky": autoregressive(4, 1001, 0.95),
    "antithetic": autoregressive(2, 300, -0.6),
    "short": autoregressive(3, 9, 0.5),
    "shifted": autoregressive(4, 200, 0.3) + np.arange(4)[:, None],
    "scaled": autoregressive(4, 200, 0.3) * np.array([1, 1, 1, 6])[:, None],
    "heavy": autoregressive(4, 400, 0.5) ** 5,
    "binary": (autoregressive(4, 600, 0.9) > 1).astype(float),
}


@pytest.mark.parametrize("name", SERIES)
def test_agrees_with_arviz(arviz, name):
    draws = SERIES[name]
    assert pb.sampling.rhat(draws) == pytest.approx(arviz.rhat(draws), rel=1e-9)
    assert pb.sampling.ess(draws) == pytest.approx(arviz.ess(draws), rel=1e-9)
    assert pb.sampling.mcse(draws) == pytest.approx(arviz.mcse(draws), rel=1e-9)
    assert pb.sampling.autocorrelation(draws, 5) == pytest.approx(arviz.autocorr(draws)[:, :6], abs=1e-9)


def test_several_quantities_at_once():
    both = np.stack([SERIES["shifted"], SERIES["scaled"]])
    for figure in (pb.sampling.rhat, pb.sampling.ess, pb.sampling.mcse):
        assert figure(both) == pytest.approx([figure(draws) for draws in both])


def test_constant_chains_never_look_mixed():
    assert pb.sampling.rhat(np.repeat([[0.1], [0.7], [0.7]], 50, axis=1)) == np.inf
    assert np.isnan(pb.sampling.rhat(np.ones((4, 50))))


@pytest.mark.parametrize("draws", [[[1, 2, 3]], [[1, 2, np.nan, 4]], "text", [[1, 2, 3, 4], [1]]])
def test_bad_draws_are_refused(draws):
    with pytest.raises(pb.InvalidQuery):
        pb.sampling.rhat(draws)


def test_running_counts_give_the_figures_of_the_whole_trace(arviz):
    codes = np.digitize(autoregressive(8, 4096, 0.9), [-1, 2]).astype(np.int32)
    batches = Batches(8, np.array([0]), np.array([3]))
    for part in np.split(codes, [1, 40, 41, 1500], axis=1):
        batches.add(np.ascontiguousarray(part[:, :, None]))
        batches.frequencies()
    for state in range(3):
        visits = (codes == state).astype(float)
        assert batches.frequencies()[state] == pytest.approx(visits.mean())
        assert batches.rhat()[state] == pytest.approx(arviz.rhat(visits), rel=1e-9)
        assert batches.mixing().standard_errors[state] == pytest.approx(arviz.mcse(visits), rel=0.2)
        assert batches.mixing().ess[state] == pytest.approx(arviz.ess(visits), rel=0.35)


@pytest.mark.parametrize("errors", [[0.01], [0.01] * 1000, [0.01] + [0.008] * 5000])
def test_the_error_bound_spends_exactly_its_risk(errors):
    bound = error_bound(np.array(errors), 1e9)
    assert np.exp(-0.5 * (bound / np.array(errors)) ** 2).sum() == pytest.approx(RISK, rel=1e-3)
