"""Labels and data as users really hold them."""

import datetime
import math

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb

LABELS = [
    (None, "x"),
    (None, 1),
    ("None", "nan"),
    ("NA", "?"),
    ("", " "),
    (True, False),
    (1, "1"),
    ("1", "0"),
    ("01", "1"),
    (1, 2.5),
    (2**63 + 1, -1),
    ((0, 1), (1, 0)),
    ("да", "нет"),
    (datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)),
]
WEATHER = {"rain": ["no", "yes"], "wet": ["no", "yes"]}


@pytest.mark.parametrize("kind", ["bn", "spn"])
@pytest.mark.parametrize("states", LABELS, ids=repr)
def test_labels_come_back_as_they_went_in(states, kind):
    bn = pb.BayesianNetwork(dict.fromkeys("ab", states), {"b": "a"}, {"a": [0.3, 0.7], "b": [[0.9, 0.1], [0.2, 0.8]]})
    model, (first, second) = pb.convert(bn, kind), states
    assert model.query(["a", "b"])[first, second] == pytest.approx(0.03)
    assert model.mpe().assignment == {"a": second, "b": second}
    draws = model.sample(200, seed=0)
    assert set(draws["a"].tolist()) == set(states)
    for data in (draws, draws.to_dict("records"), draws.to_numpy(), draws.to_numpy().tolist()):
        assert set(np.exp(model.log_prob(data)).round(9)) == {0.27, 0.03, 0.14, 0.56}
    filled = model.impute([{"a": state, "b": math.nan} for state in states])
    assert filled.to_numpy().tolist() == [[first, first], [second, second]]
    assert model.query("a").to_pandas().index.tolist() == list(states)
    assert model.marginals().to_pandas()["state"].tolist() == list(states) * 2


@pytest.mark.parametrize("missing", [None, math.nan, pd.NA])
def test_a_missing_value_is_not_a_state_that_is_spelt_like_it(missing):
    bn = pb.BayesianNetwork({"a": ["None", "nan", "x"]}, tables={"a": [0.2, 0.3, 0.5]})
    assert bn.log_prob({"a": missing}) == bn.log_prob([{"a": missing}])[0] == pytest.approx(0)


@pytest.mark.parametrize(
    "dtype", ["Int64", "boolean", "Float64", "float16", np.longdouble, object, "string", "category"]
)
def test_every_usual_dtype(dtype):
    rbm, rows = pb.catalog.small_rbm(), np.array([[0, 1, 1, 0], [1, 1, 0, 1]])
    frame, gapped = pd.DataFrame(rows, [5, 5], rbm.visible).astype(dtype), rows.astype(float)
    np.testing.assert_allclose(rbm.log_prob(frame.to_numpy()), rbm.log_prob(rows))
    frame.iloc[1, 2], gapped[1, 2] = None, math.nan
    np.testing.assert_allclose(rbm.log_prob(frame), rbm.log_prob(gapped))
    np.testing.assert_allclose(rbm.log_prob(np.ma.array(rows, mask=np.isnan(gapped))), rbm.log_prob(gapped))
    np.testing.assert_allclose(rbm.log_prob(rbm.impute(frame)), rbm.log_prob(rbm.impute(gapped)))
    assert rbm.impute(frame[:0]).shape == (0, 4)


def test_tables_that_carry_labels_go_by_them():
    days = pd.DataFrame({"rain": ["yes"] * 3 + ["no"], "wet": ["yes", "yes", "no", "no"]})
    shares = days["rain"].value_counts(normalize=True)
    rows = pd.crosstab(days["rain"], days["wet"], normalize="index").iloc[::-1, ::-1]
    bn = pb.BayesianNetwork(WEATHER, {"wet": ["rain"]}, {"rain": shares, "wet": rows})
    expected = np.array([[1, 0], [1, 2]]) / 4
    np.testing.assert_allclose(bn.query(["rain", "wet"]).values, expected)
    for table in (days[["wet", "rain"]].value_counts(), bn.query(["wet", "rain"]), pd.Series([1, 0, 1, 2])):
        mn = pb.MarkovNetwork(WEATHER, [(("rain", "wet"), table)])
        np.testing.assert_allclose(mn.query(["rain", "wet"]).values, expected)
    assert bn.query("rain", {"rain": pb.Likelihood(shares)})["yes"] == pytest.approx(0.9)
    for spn in (
        pb.SPN(pb.Categorical("rain", shares)),
        pb.SPN(pb.Categorical("rain", shares), {"rain": ["no", "yes"]}),
    ):
        assert dict(spn.query("rain")) == pytest.approx({"no": 0.25, "yes": 0.75})


def test_a_series_of_units_goes_by_name():
    rbm, case = pb.catalog.small_rbm(), {"v3": 1, "v2": 0, "v1": 0, "v0": 0}
    assert rbm.free_energy(pd.Series(case)) == rbm.free_energy([case])[0] == rbm.free_energy([0, 0, 0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: pb.MarkovNetwork(WEATHER, [({"rain", "wet"}, np.eye(2))]), "a set has no order"),
        (lambda _: pb.MarkovNetwork(WEATHER, [("rain", {"Yes": 1})]), "factor 0.*Did you mean 'yes'"),
        (lambda _: pb.MarkovNetwork(WEATHER, [(("rain", "wet"), {"yes": 1})]), "one state for each of 'rain', 'wet'"),
        (lambda _: pb.MarkovNetwork({"a": pb.Variable("a", ("x", "x"))}), "twice"),
        (lambda _: pb.MarkovNetwork({"a": [pd.NA, 1]}), "marks a missing value"),
        (lambda _: pb.SPN(pb.Gaussian("a"), {"a": pb.Variable("a", kind="real")}), "'continuous' or 'count'"),
        (lambda _: pb.Likelihood({"yes": [1, 2]}), "one number for each label"),
        (lambda m: m.marginals(pd.Series(["yes", "no"], ["xray", "xray"])), "named twice"),
        (lambda m: m.marginals(m.sample(1)), "take one row"),
        (lambda m: m.marginals({"xray": ([],)}), "no state"),
        (lambda m: m.log_prob(pd.DataFrame({"xray": [["yes"]]})), "one plain value"),
        (lambda m: m.log_prob([{"xray": "yes"}, 3]), "must be a DataFrame"),
        (lambda _: pb.catalog.small_rbm().energy(np.zeros((2, 4)), np.zeros((3, 2))), "2 and 3"),
    ],
)
def test_what_cannot_be_read_is_named(call, message):
    with pytest.raises(pb.PGMError, match=message):
        call(pb.catalog.asia())
