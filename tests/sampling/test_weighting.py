"""Likelihood weighting and rejection sampling by name, and the user's own starts for Gibbs."""

import math

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from tests.oracle import Oracle
from tests.sampling.test_distributions import KINDS, fit, hybrid, small_model, some_evidence


def test_each_row_weighs_the_probability_of_the_evidence_given_its_parents():
    rows = pb.catalog.asia().sample(500, {"xray": "yes", "smoke": "no"}, "likelihood-weighting", seed=0)
    assert rows["weight"].tolist() == pytest.approx(np.where(rows["either"] == "yes", 0.98, 0.05) * 0.5)
    assert rows["log_weight"].tolist() == pytest.approx(np.log(rows["weight"]))
    assert rows.diagnostics.ess == pytest.approx(rows["weight"].sum() ** 2 / (rows["weight"] ** 2).sum())


def test_a_variable_called_weight_keeps_its_column():
    model = pb.BayesianNetwork({"weight": ["low", "high"]}, tables={"weight": [0.25, 0.75]})
    rows = model.sample(2, {"weight": "low"}, "likelihood-weighting")
    assert rows["weight"].tolist() == ["low", "low"]
    assert rows.iloc[:, 1].tolist() == pytest.approx([0.25, 0.25])


@pytest.mark.parametrize("kind", KINDS)
def test_rejection_keeps_draws_of_the_posterior(kind):
    model = small_model(kind, 0.1, 1)
    given = some_evidence(model, 1)
    assert fit(model, model.sample(4000, given, "rejection", seed=0), given) > 1e-4
    found = model.marginals(given, "rejection", tolerance=0.03, seed=0)
    for name, exact in Oracle(model).marginals(given).items():
        assert found[name].values == pytest.approx(exact, abs=found.diagnostics.error)


@pytest.mark.parametrize("method", ["likelihood-weighting", "rejection"])
def test_the_mean_weight_is_the_probability_of_the_evidence(method):
    asia, given = pb.catalog.asia(), {"dysp": "yes", "smoke": pb.Likelihood([3, 1])}
    found = asia.log_partition(given, method, seed=0)
    assert abs(found - asia.log_partition(given)) < found.diagnostics.error
    assert found.diagnostics.weights.shape == (1000,)
    assert found.diagnostics.weights.mean() == pytest.approx(math.exp(found), rel=0.15)


def test_rejection_shows_which_draws_it_kept():
    rows = pb.catalog.asia().sample(20, {"dysp": "yes"}, "rejection", seed=0)
    weights = rows.diagnostics.weights
    assert (len(weights), weights.sum(), weights[-1]) == (rows.diagnostics.draws, 20, 1)
    assert len(pb.catalog.asia().sample(0, {"dysp": "yes"}, "rejection")) == 0


def test_rejection_takes_ranges_and_counts_but_no_single_number():
    given = {"x": pd.Interval(0.0, 2.0), "k": 3}
    rows = hybrid().sample(2000, given, "rejection", seed=0)
    assert rows["x"].mean() == pytest.approx(hybrid().query("x", given).mean, abs=0.05)
    assert hybrid().query("x", given, "rejection", n=200_000, seed=0).mean == pytest.approx(rows["x"].mean(), abs=0.06)
    with pytest.raises(pb.InvalidQuery, match="interval"):
        hybrid().marginals({"x": 0.5}, "rejection")


def test_evidence_that_is_hopeless_or_impossible():
    rare = pb.BayesianNetwork({"a": [0, 1]}, tables={"a": [1 - 1e-15, 1e-15]})
    with pb.settings.using(seconds=0.1):
        with pytest.raises(pb.TooLarge, match="likelihood-weighting"):
            rare.sample(5, {"a": 1}, "rejection")
        for method in ("rejection", "likelihood-weighting"):
            with pytest.raises(pb.ImpossibleEvidence):
                pb.catalog.asia().sample(5, {"either": "no", "tub": "yes"}, method)


@pytest.mark.parametrize("kind", ["bn", "mn", "spn"])
def test_a_trapped_chain_stays_where_it_was_started(kind):
    model = pb.convert(pb.catalog.asia(), kind)
    start = [{"either": "yes"}, {"either": "no"}, {"lung": "yes", "xray": "yes"}]
    found = model.marginals({"xray": "yes"}, "single-site-gibbs", n=300, start=start, burn_in=0, check=False)
    assert found.diagnostics.trace("either", "yes").mean(axis=1).tolist() == [1, 0, 1]


@pytest.mark.parametrize("state", [0, 1])
def test_either_layer_starts_an_rbm_and_one_start_does_not_hide_the_other_mode(state):
    model = pb.RBM(np.full((9, 6), 6.0), np.full(9, -18.0), np.full(6, -27.0))
    for layer in (model.visible, model.latent):
        rows = model.sample(8, None, "gibbs", 0, start=dict.fromkeys(layer, state), burn_in=0, check=False)
        assert (rows.astype(int) == state).all(axis=None)
    with pytest.raises(pb.NotConverged, match="other starts"):
        model.marginals(None, "gibbs", n=4000, start=rows.iloc[0], seed=0)


@pytest.mark.parametrize(
    ("start", "options", "message"),
    [
        ({"tub": "yes", "either": "no"}, {}, "probability zero"),
        ({"xray": "no"}, {}, "disagrees with the evidence on 'xray'"),
        ({"lungs": "yes"}, {}, "Did you mean 'lung'"),
        ({"lung": {"yes", "no"}}, {}, "single states"),
        ([{}, {}], {"chains": 3}, "one for each chain"),
        ("yes", {}, "maps names to states"),
    ],
)
def test_bad_starts(start, options, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        pb.catalog.asia().marginals({"xray": "yes"}, "gibbs", start=start, **options)


@pytest.mark.parametrize("name", pb.sampling.METHODS)
def test_printing_a_method_describes_each_option(name):
    method = pb.sampling.METHODS[name]
    assert all(f"\n  {option}: " in str(method) for job in method.jobs for option in method.options(job))
