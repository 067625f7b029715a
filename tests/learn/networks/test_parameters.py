"""The numbers of Bayesian networks, Markov networks and factor graphs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import approx_fprime

import pgmbridge as pb
from pgmbridge.learn.cases import for_model
from pgmbridge.learn.networks.counting import Observations
from pgmbridge.learn.networks.potentials import PotentialsLoss
from tests.learn.gaps import with_gaps
from tests.oracle import Oracle

STATES = {"rain": ["no", "yes"], "wet": ["no", "yes"]}
BLANK = pb.BayesianNetwork(STATES, {"wet": ["rain"]}, {"rain": [0.5, 0.5], "wet": [[0.5, 0.5], [0.5, 0.5]]})
DRY = pd.DataFrame({"rain": ["no"] * 4, "wet": ["no", "no", "no", "yes"]})


def total_variation(a, b):
    return abs(Oracle(a).joint(a.visible) - Oracle(b).joint(a.visible)).sum() / 2


@pytest.mark.parametrize(
    ("options", "rain", "wet"),
    [
        ({}, 0, [1 / 4, 1 / 2]),
        ({"method": "dirichlet"}, 1 / 6, [2 / 6, 1 / 2]),
        ({"method": "bdeu", "prior": 4}, 2 / 8, [2 / 6, 1 / 2]),
        ({"prior": {"wet": [[0, 4], [1, 3]]}}, 0, [5 / 8, 3 / 4]),
    ],
)
def test_complete_data_are_counted(options, rain, wet):
    fitted = pb.learn.parameters(BLANK, DRY, **options)
    assert fitted.table("rain")[1] == pytest.approx(rain)
    assert fitted.table("wet")[:, 1] == pytest.approx(wet)
    assert fitted.history["train"].tolist() == pytest.approx([np.log(0.25), fitted.log_prob(DRY).mean()])


@given(st.integers(0, 999))
def test_one_em_step_matches_enumeration(seed):
    bn = pb.catalog.random_model("bn", 4, states=(2, 3), seed=seed)
    data, oracle = with_gaps(bn.sample(12, seed=seed), 0.4, seed), Oracle(bn)
    fitted = pb.learn.parameters(bn, data, "em", iterations=1, prior=0.1)
    for name, parents in bn.parents.items():
        counts = 0.1 + sum(oracle.joint([*parents, name], row.dropna().to_dict()) for _, row in data.iterrows())
        np.testing.assert_allclose(fitted.table(name), counts / counts.sum(axis=-1, keepdims=True))


@pytest.mark.parametrize(("prior", "column"), [(0, "train"), (2, "objective")])
def test_em_never_falls_and_recovers_a_network_from_data_with_gaps(prior, column):
    truth = pb.catalog.asia()
    start = pb.learn.parameters(truth, truth.sample(5, seed=1), "dirichlet")
    fitted = pb.learn.parameters(start, with_gaps(truth.sample(20_000, seed=0), 0.3), prior=prior)
    assert len(fitted.history) > 5
    assert (np.diff(fitted.history[column]) > -1e-12).all()
    assert total_variation(truth, fitted) < 0.02


def test_em_is_unbiased_where_dropping_rows_is_not():
    truth = pb.BayesianNetwork(STATES, {"wet": ["rain"]}, {"rain": [0.7, 0.3], "wet": [[0.9, 0.1], [0.2, 0.8]]})
    data = truth.sample(20_000, seed=0)
    data.loc[(data["wet"] == "yes") & (data.index % 4 > 0), "rain"] = None
    assert pb.learn.parameters(BLANK, data).table("rain")[1] == pytest.approx(0.3, abs=0.015)


def test_a_hidden_class_is_found_from_uniform_tables():
    states, parents = dict.fromkeys("habcd", (0, 1)), dict.fromkeys("abcd", "h")
    truth, blank = (
        pb.BayesianNetwork(states, parents, {"h": top} | dict.fromkeys("abcd", rows), latent="h")
        for top, rows in [([0.3, 0.7], [[0.9, 0.1], [0.2, 0.8]]), ([0.5, 0.5], np.full((2, 2), 0.5))]
    )
    fitted = pb.learn.parameters(blank, truth.sample(20_000, seed=0).drop(columns="h"), seed=0)
    assert sorted(fitted.table("h")) == pytest.approx([0.3, 0.7], abs=0.02)
    assert fitted.latent == ("h",)


def test_em_leaves_a_zero_that_the_data_contradict():
    sure = pb.BayesianNetwork(STATES, {"wet": ["rain"]}, {"rain": [0.5, 0.5], "wet": [[1, 0], [1, 0]]})
    assert pb.learn.parameters(sure, DRY[["wet"]], seed=0).query("wet")["yes"] == pytest.approx(0.25)


def test_validation_data_choose_the_iteration():
    truth = pb.catalog.random_model("bn", 6, seed=0)
    valid = truth.sample(500, seed=2)
    fitted = pb.learn.parameters(truth, with_gaps(truth.sample(30, seed=1), 0.5), prior=0.01, valid=valid)
    assert fitted.log_prob(valid).mean() == pytest.approx(fitted.history["valid"][1:].max())
    assert fitted.history["valid"].iloc[-1] < fitted.history["valid"][1:].max()


@pytest.mark.parametrize("kind", ["mn", "fg"])
def test_undirected_fits_match_the_data_on_every_factor(kind):
    truth = pb.catalog.random_model(kind, 6, states=(2, 3), zeros=0.1, seed=3)
    data = truth.sample(20_000, seed=0)
    fitted = pb.learn.parameters(truth, data)
    assert type(fitted) is type(truth)
    for scope in filter(None, truth.scopes):
        for labels, share in data.value_counts(list(scope), normalize=True).items():
            assert np.exp(Oracle(fitted).log_prob(dict(zip(scope, labels, strict=True)))) == pytest.approx(
                share, abs=1e-5
            )
    assert (fitted.structure.tables.weights.positive == truth.structure.tables.weights.positive).all()
    assert (np.diff(fitted.history["train"]) >= 0).all()
    assert fitted.history["train"].iloc[-1] == pytest.approx(fitted.log_prob(data).mean())


def test_an_undirected_fit_with_rare_entries_converges_early():
    truth = pb.catalog.random_model("fg", 60, (2, 4))
    data = truth.sample(5000, seed=0)
    fitted = pb.learn.parameters(truth, data)
    assert len(fitted.history) < 100
    for name, posterior in fitted.marginals().items():
        assert posterior[0] == pytest.approx((data[name] == 0).mean(), abs=1e-4)


def test_the_undirected_gradient_matches_finite_differences_with_gaps():
    model = pb.catalog.random_model("fg", 4, seed=1)
    tables = model.structure.tables
    loss = PotentialsLoss(
        tables, Observations(tables, for_model(model, with_gaps(model.sample(40, seed=0), 0.3)).train), penalty=2
    )
    logs = np.random.default_rng(0).normal(size=len(tables.weights))
    np.testing.assert_allclose(loss(logs)[1], approx_fprime(logs, lambda x: loss(x)[0], 1e-7), atol=1e-5)


def test_a_markov_network_with_a_hidden_variable_is_recovered_from_flat_tables():
    states = dict.fromkeys("habc", (0, 1))
    truth, flat = (
        pb.MarkovNetwork(states, [(("h", name), table) for name in "abc"], latent="h")
        for table in ([[6, 1], [1, 5]], np.ones((2, 2)))
    )
    fitted = pb.learn.parameters(flat, truth.sample(20_000, seed=0).drop(columns="h"), seed=0)
    assert total_variation(truth, fitted) < 0.015


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        (BLANK, DRY, {"method": "sgd"}, "Unknown method"),
        (BLANK, DRY, {"iteration": 3}, "Did you mean 'iterations'"),
        (BLANK, DRY, {"prior": -1}, "at least 0"),
        (BLANK, DRY, {"prior": {"wet": [1, 2, 3]}}, "shape"),
        (BLANK, DRY[:0], {}, "no rows"),
        (BLANK, DRY.replace("yes", "yse"), {}, "'yse'"),
        (DRY, BLANK, {}, "first argument"),
        (pb.MarkovNetwork(STATES, [("wet", [1, 0])]), DRY, {}, "rules out"),
    ],
)
def test_bad_requests_are_refused(model, data, options, message):
    with pytest.raises(pb.PGMError, match=message):
        pb.learn.parameters(model, data, **options)
