"""Every argument of a learner either acts or is refused, and labels win over positions."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb

RAIN = pd.DataFrame({"rain": [0, 0, 1, 1], "wet": [0, 0, 1, 0]})
COIN = pb.SPN(pb.Categorical("rain", [0.5, 0.5]) * pb.Categorical("wet", [0.5, 0.5]))
MACHINE = pb.BayesianNetwork(
    {"load": ["low", "high"], "ok": ["yes", "no"]},
    {"ok": ["load"]},
    {"load": [0.5, 0.5], "ok": [[0.9, 0.1], [0.2, 0.8]]},
)
LOW = pd.DataFrame({"load": ["low"] * 10, "ok": ["yes"] * 10})
PAIRS = pd.DataFrame([(0, 0)] * 45 + [(0, 1)] * 10 + [(1, 0)] * 5 + [(1, 1)] * 40, columns=["a", "b"])


def test_a_prior_goes_by_its_labels():
    bn = pb.BayesianNetwork({"size": ["s", "m", "l"]}, tables={"size": [0.1, 0.1, 0.8]})
    prior = {"size": pd.Series(["l"] * 80 + ["m"] * 10 + ["s"] * 10).value_counts()}
    fitted = pb.learn.parameters(bn, pd.DataFrame({"size": ["s"] * 10}), method="dirichlet", prior=prior)
    assert fitted.table("size") == pytest.approx(np.array([20, 10, 80]) / 110)


@pytest.mark.parametrize(
    ("prior", "no"),
    [
        (pd.DataFrame({"no": [3, 10], "yes": [1, 0]}, ["high", "low"]), [0.5, 0.75]),
        (pd.Series({"no": 15, "yes": 5}), [0.5, 0.75]),
        ({"no": 15, "yes": 5}, [0.5, 0.75]),
    ],
)
def test_the_prior_of_a_conditional_table_goes_by_its_labels(prior, no):
    assert pb.learn.parameters(MACHINE, LOW, prior={"ok": prior}).table("ok")[:, 1] == pytest.approx(no)


@pytest.mark.parametrize("graph", [list, set, nx.DiGraph, lambda arcs: nx.DiGraph(arcs).edges])
def test_a_graph_may_be_given_by_its_arcs(graph):
    learned = pb.learn.bayesian_network(RAIN, parents=graph([("rain", "wet")]), prior=0)
    assert learned.parents == {"rain": (), "wet": ("rain",)}
    assert learned.query("wet", {"rain": 1})[1] == 0.5


@pytest.mark.parametrize(
    ("model", "data", "options"),
    [
        (MACHINE, LOW, {"method": "em"}),
        (MACHINE, LOW.mask(np.eye(10, 2, 1, dtype=bool)), {"restarts": 2, "seed": 0}),
        (pb.convert(MACHINE, "spn"), LOW, {}),
    ],
)
def test_em_keeps_a_row_that_the_data_never_reach(model, data, options):
    fitted = pb.learn.parameters(model, data, **options)
    kept = fitted.table("ok")[1] if model.kind == "bn" else fitted.query("ok", {"load": "high"}).values
    assert kept == pytest.approx([0.2, 0.8])


def even_starts():
    a, b = ([pb.Categorical(name, [0.5, 0.5]) for _ in range(2)] for name in "ab")
    yield pb.SPN(pb.Sum([pb.Sum(a, [0.5, 0.5]) * pb.Sum(b, [0.5, 0.5]) for _ in range(2)], [0.5, 0.5]))
    a, b = ([pb.Indicator(name, state) for state in (0, 1)] for name in "ab")
    yield pb.SPN(pb.Sum([pb.Sum(a, [0.3, 0.7]) * pb.Sum(b, [0.5, 0.5]) for _ in range(2)], [0.4, 0.6]))
    tables = {"h": [0.5, 0.5]} | dict.fromkeys("ab", np.full((2, 2), 0.5))
    yield pb.BayesianNetwork(dict.fromkeys("hab", (0, 1)), dict.fromkeys("ab", "h"), tables, latent="h")


@pytest.mark.parametrize("model", list(even_starts()))
def test_em_leaves_an_even_start(model):
    joint = pb.learn.parameters(model, PAIRS, "em", seed=0).query(["a", "b"]).values.ravel()
    assert joint == pytest.approx([0.45, 0.10, 0.05, 0.40], abs=0.01)


def test_equal_hidden_units_come_apart():
    fitted = pb.learn.parameters(pb.RBM(np.zeros((2, 2)), visible_names=["a", "b"]), PAIRS, epochs=5, seed=0)
    assert abs(fitted.weights[:, 0] - fitted.weights[:, 1]).max() > 0.01


@pytest.mark.parametrize("right", [True, False])
@pytest.mark.parametrize("like", ["model", "rows", "file"])
def test_new_rows_are_cut_into_pandas_intervals(like, right, tmp_path):
    ends = [0, 30, 60, 100]
    source = pd.DataFrame({"age": pd.cut([10, 20, 50, 70] * 25, ends, right=right), "ill": [0, 0, 0, 1] * 25})
    if like != "rows":
        source = pb.learn.bayesian_network(source)
    if like == "file":
        pb.save(source, tmp_path / "ages.xmlbif")
        source = pb.load(tmp_path / "ages.xmlbif")
    ages = [12.5, 30, 81.5, np.nan]
    cut = pb.learn.discretize(pd.DataFrame({"age": ages}), like=source)
    assert list(map(str, cut["age"])) == list(map(str, pd.cut(ages, ends, right=right)))
    pd.testing.assert_frame_equal(pb.learn.discretize(cut, like=source), cut)
    with pytest.raises(pb.InvalidQuery, match="120 is not a value"):
        pb.learn.discretize(pd.DataFrame({"age": [120]}), like=source)


@pytest.mark.parametrize("method", ["em", "pgd", "eg", "sma"])
def test_every_optimiser_smooths(method):
    fitted = pb.learn.parameters(COIN, RAIN, method, smoothing=2, tolerance=1e-9)
    assert fitted.query("wet")[1] == pytest.approx(3 / 8, abs=1e-3)


@pytest.mark.parametrize("method", ["bmm", "em", "sgd", "eg"])
def test_a_strong_prior_holds_back_every_online_method(method):
    weak, strong = (pb.learn.OnlineLearner(COIN, method, prior=prior) for prior in (1, 1e6))
    for learner in (weak, strong):
        learner.update([{"wet": 0}] * 5)
    assert weak.model.query("wet")[1] < 0.3 < 0.49 < strong.model.query("wet")[1]


def test_labels_that_name_no_numbers_cannot_cut():
    with pytest.raises(pb.InvalidQuery, match="where to cut"):
        pb.learn.discretize(pd.DataFrame({"load": [0.3]}), like=MACHINE)


@pytest.mark.parametrize(
    ("call", "arguments", "options"),
    [
        ("bayesian_network", [RAIN], {"method": "pc", "score": "bdeu"}),
        ("bayesian_network", [RAIN], {"significance": 0.1}),
        ("bayesian_network", [RAIN], {"parents": {}, "method": "pc"}),
        ("bayesian_network", [RAIN], {"parents": {}, "max_parents": 1}),
        ("bayesian_network", [RAIN], {"method": "chow-liu", "rounds": 1}),
        ("score", [MACHINE, LOW], {"prior": 5}),
        ("discretize", [LOW], {"like": MACHINE, "bins": 3}),
        ("parameters", [COIN, RAIN], {"learning_rate": 1}),
        ("parameters", [COIN, RAIN], {"prior": 1}),
        ("OnlineLearner", [COIN], {"width": 3}),
        ("OnlineLearner", [3], {"types": "count"}),
        ("distributed", [RAIN], {"iterations": 3}),
        ("distributed", [RAIN, None, "em"], {"rounds": 3}),
        ("distributed", [RAIN, COIN], {"types": {"rain": "count"}}),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(call, arguments, options):
    with pytest.raises(pb.InvalidQuery, match="no effect"):
        getattr(pb.learn, call)(*arguments, **options)
