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


GRADES = {"I": ["i0", "i1"], "D": ["d0", "d1"], "G": ["a", "b", "c"]}
ROWS = {("i0", "d0"): [0.3, 0.4, 0.3], ("i0", "d1"): [0.05, 0.25, 0.7], ("i1", "d0"): [0.9, 0.08, 0.02]}
ROWS["i1", "d1"] = [0.5, 0.3, 0.2]
GRID = np.array(list(ROWS.values()))
FRAME = pd.DataFrame(GRID, pd.MultiIndex.from_tuples(ROWS, names=["I", "D"]), GRADES["G"])
BACKWARDS = {key: dict(zip("cba", row[::-1], strict=True)) for key, row in reversed(ROWS.items())}


def graded(table):
    return pb.BayesianNetwork(GRADES, {"G": ["I", "D"]}, {"I": [0.7, 0.3], "D": [0.6, 0.4], "G": table})


@pytest.mark.parametrize(
    "table",
    [
        GRID,
        GRID.ravel(),
        dict(reversed(ROWS.items())),
        BACKWARDS,
        {i: {d: BACKWARDS[i, d] for d in ("d1", "d0")} for i in ("i1", "i0")},
        {"i1": GRID[2:], "i0": GRID[:2]},
        [pd.Series(BACKWARDS[key]) for key in ROWS],
        [[BACKWARDS[i, d] for d in GRADES["D"]] for i in GRADES["I"]],
        FRAME.iloc[::-1, ::-1],
        FRAME.swaplevel(),
        FRAME.T,
        FRAME.reset_index(drop=True).iloc[:, ::-1],
        FRAME.set_axis(pd.RangeIndex(3), axis=1).iloc[::-1],
        FRAME.stack().iloc[::-1],
        pb.Table(GRADES, GRID).transpose(["G", "D", "I"]),
    ],
    ids=lambda table: type(table).__name__,
)
def test_every_form_of_a_conditional_table_reads_the_same(table):
    np.testing.assert_array_equal(graded(table).table("G"), GRID.reshape(2, 2, 3))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (GRID.T, "looks transposed"),
        ({("i0", "d2"): [1, 0, 0]}, "no state 'd2'"),
        ({("i0", "d0"): [1, 0]}, r"at \('i0', 'd0'\), must have shape \(3,\)"),
        ({"i0": GRID[:2], ("i0", "d1"): [1, 0, 0]}, "twice"),
        (dict(list(ROWS.items())[:3]), "given I=i1, D=d1 sum to 0"),
        (pb.Table({"D": GRADES["I"], "X": GRADES["D"], "G": GRADES["G"]}, GRID), "named 'D', 'X', 'G'"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table, message):
    with pytest.raises(pb.InvalidModel, match=message):
        graded(table)


def test_an_xarray_goes_by_its_coordinates():
    pytest.importorskip("xarray", reason="xarray comes with the test extra's ArviZ")
    cube = FRAME.rename_axis(columns="G").stack().to_xarray().transpose("G", "D", "I")[::-1]
    np.testing.assert_array_equal(graded(cube).table("G"), GRID.reshape(2, 2, 3))


def test_a_square_table_that_is_transposed_gets_the_hint():
    with pytest.raises(pb.InvalidModel, match="looks transposed"):
        pb.BayesianNetwork(WEATHER, {"wet": ["rain"]}, {"rain": [0.8, 0.2], "wet": [[0.9, 0.2], [0.1, 0.8]]})


@pytest.mark.parametrize("states", [[True, False], [1, 0], ["1", "0"]])
def test_a_default_index_that_reads_two_ways_is_refused(states):
    with pytest.raises(pb.InvalidModel, match=r"default 0, 1.*'a'"):
        pb.BayesianNetwork({"a": states}, tables={"a": pd.Series([0.9, 0.1])})
    with pytest.raises(pb.InvalidModel, match=r"default 0, 1.*'a'"):
        pb.MarkovNetwork({"a": states, "b": ["x", "y"]}, [(("b", "a"), pd.DataFrame(np.eye(2)))])


@pytest.mark.parametrize("states", [[False, True], [0, 1], [1, 2], ["x", "y"]])
def test_a_default_index_that_reads_one_way_is_taken(states):
    assert pb.BayesianNetwork({"a": states}, tables={"a": pd.Series([0.9, 0.1])}).table("a").tolist() == [0.9, 0.1]


def test_the_numbers_of_an_rbm_go_by_their_labels():
    bias = pd.Series({"b": 5.0, "a": -5.0})
    assert pb.RBM([[1.0], [2.0]], bias, [0.0], visible_names=["a", "b"]).visible_bias.tolist() == [-5, 5]
    weights = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]], ["a", "b"], ["y", "x"])
    rbm = pb.RBM(weights, bias, {"x": 7.0}, hidden_names=["x", "y"])
    assert list(rbm.variables) == ["a", "b", "x", "y"]
    assert (rbm.weights.tolist(), rbm.visible_bias.tolist()) == ([[2, 1], [4, 3]], [-5, 5])
    assert rbm.hidden_bias.tolist() == [7, 0]
    numbered = pb.RBM(pd.DataFrame([[1.0], [2.0]]).iloc[::-1], {1: 3.0})
    assert (numbered.weights.tolist(), numbered.visible_bias.tolist()) == ([[1], [2]], [0, 3])
    with pytest.raises(pb.InvalidModel, match="no state 'b'"):
        pb.RBM([[1.0], [2.0]], bias, visible_names=["a", "c"])
