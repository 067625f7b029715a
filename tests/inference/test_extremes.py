"""Numbers, depths and widths at which plain floating point or plain recursion fails."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb
from tests.oracle import Oracle

FORMS = pytest.mark.parametrize("kind", ["bn", "mn", "spn"])


@pytest.mark.parametrize("kind", ["mn", "bn", "spn"])
@given(seed=st.integers(0, 10**6), scale=st.sampled_from([30, 300, 700, 5000]))
def test_energies_of_any_size(kind, seed, scale):
    rng, shape = np.random.default_rng(seed), pb.catalog.random_model("mn", 6, (2, 3), seed=seed)
    energies = [(scope, scale * rng.integers(-1, 2, t.shape) + rng.random(t.shape)) for scope, t in shape.factors]
    source = pb.MarkovNetwork.from_energies(shape.variables, energies)
    model, oracle = pb.convert(source, kind), Oracle(source)
    for _ in range(5):
        evidence = {f"x{rng.integers(3)}": int(rng.integers(2)), f"x{rng.integers(3, 6)}": int(rng.integers(2))}
        marginals = model.marginals(evidence)
        for name, expected in oracle.marginals(evidence).items():
            np.testing.assert_allclose(marginals[name].values, expected, rtol=1e-8, atol=1e-200)
        assert model.log_prob(evidence) == pytest.approx(oracle.log_prob(evidence), rel=1e-9, abs=1e-9)
    rows = pd.DataFrame([evidence, {"x0": 1}, {"x5": 0, "x1": 1}])
    expected = [oracle.log_prob(row.dropna().to_dict()) for _, row in rows.iterrows()]
    np.testing.assert_allclose(model.log_prob(rows), expected, rtol=1e-9, atol=1e-9)


@FORMS
def test_evidence_that_drives_entries_far_apart_and_back(kind):
    sensors = [f"s{i}" for i in range(801)]
    bn = pb.BayesianNetwork(
        dict.fromkeys(["cause", *sensors], (0, 1)),
        {name: ["cause"] for name in sensors},
        {"cause": [0.5, 0.5]} | {name: [[0.99, 0.01], [0.01, 0.99]] for name in sensors},
    )
    model, evidence = pb.convert(bn, kind), {name: int(i > 399) for i, name in enumerate(sensors)}
    for _ in range(6):
        assert model.query("cause", evidence)[1] == pytest.approx(0.99, rel=1e-9)
    assert model.log_partition(evidence) == pytest.approx(400 * math.log(0.0099) + math.log(0.5), rel=1e-12)
    assert model.mpe(evidence).assignment == {"cause": 1}
    assert model.sample(2000, evidence, seed=0)["cause"].mean() == pytest.approx(0.99, abs=0.01)


@FORMS
def test_soft_evidence_beyond_the_range_of_a_float(kind):
    copy = pb.BayesianNetwork({"a": [0, 1], "b": [0, 1]}, {"b": ["a"]}, {"a": [0.25, 0.75], "b": np.eye(2)})
    model, evidence = pb.convert(copy, kind), {"a": pb.Likelihood([1e300, 1e-300]), "b": pb.Likelihood([1e-300, 1e300])}
    for _ in range(6):
        assert model.query("a", evidence)[1] == pytest.approx(0.75, rel=1e-9)
        assert model.log_partition(evidence) == pytest.approx(0, abs=1e-9)


@FORMS
def test_a_factor_with_more_than_64_axes(kind):
    states = {f"one{i}": ["only"] for i in range(100)} | {"a": [0, 1], "b": [0, 1]}
    model = pb.convert(pb.MarkovNetwork(states, [(list(states), [1, 2, 3, 4])]), kind)
    assert model.query("a", {"b": 1, "one7": "only"})[1] == pytest.approx(4 / 6)
    assert model.marginals()["one99"]["only"] == pytest.approx(1)
    assert model.mpe().assignment == dict.fromkeys(states, "only") | {"a": 1, "b": 1}


@pytest.fixture(scope="module")
def long_chain():
    return pb.catalog.chain(100_000, seed=1)


@FORMS
def test_a_chain_of_100_000_variables(long_chain, kind):
    model, tables = pb.convert(long_chain, kind), long_chain.structure.tables.weights.linear
    evidence = {f"x{i}": i // 2 % 2 for i in range(0, 100_000, 2)}
    steps, seen = tables[2:].reshape(-1, 2, 2), np.array(list(evidence.values()))
    between = np.arange(len(seen) - 1)
    paths = steps[2 * between, seen[:-1], :] * steps[2 * between + 1, :, seen[1:]]
    assert model.log_partition(evidence) == pytest.approx(math.log(tables[0]) + np.log(paths.sum(1)).sum(), rel=1e-9)
    marginals = model.marginals(evidence).posterior.flat.reshape(-1, 2)
    np.testing.assert_allclose(marginals[1:-1:2], paths / paths.sum(1, keepdims=True), atol=1e-9)
    assert list(model.mpe(evidence).assignment.values())[:-1] == paths.argmax(1).tolist()


@pytest.mark.parametrize("huge", [1e9, 1e15, 1e30])
@pytest.mark.parametrize("order", [["a", "b"], ["b", "a"]])
def test_the_rows_that_a_huge_energy_rules_out_are_still_distributions(huge, order):
    energies = np.array([[0, 1, huge], [1, 0, huge], [huge, huge, huge]])
    source = pb.MarkovNetwork.from_energies({"a": range(3), "b": range(3)}, [(("a", "b"), energies)])
    rows = pb.convert(source, "bn", order=order).structure.tables.weights.linear.reshape(-1, 3)
    np.testing.assert_allclose(rows.sum(axis=1), 1, rtol=1e-14)


def test_a_model_without_any_weight_is_named_as_such():
    empty = pb.MarkovNetwork({"a": [0, 1]}, [(("a",), [1, 0]), (("a",), [0, 1])])
    assert empty.log_partition() == -math.inf
    for call in (empty.marginals, empty.mpe, lambda: empty.log_prob({"a": 0}), lambda: pb.convert(empty, "bn")):
        with pytest.raises(pb.InvalidModel, match="weight zero"):
            call()


def test_a_model_without_variables():
    nothing = pb.BayesianNetwork({})
    assert (nothing.log_partition(), nothing.marginals().posterior.flat.tolist()) == (0, [])


def test_an_integer_beyond_the_range_of_a_float_is_refused():
    with pytest.raises(pb.InvalidModel, match="factor 0"):
        pb.MarkovNetwork({"a": [0, 1]}, [("a", [10**400, 1])])


WEIGHTS = np.array([[1.0, -1], [0.5, 2], [-1, 0.3]])


@pytest.mark.parametrize("kind", ["rbm", "mn"])
@pytest.mark.parametrize("huge", [1e9, 1e15, 1e30, 1e300])
@pytest.mark.parametrize("evidence", [{}, {"h0": 0}, {"h0": 0, "v1": pb.Likelihood([1, 3])}])
def test_a_huge_bias_does_not_round_the_other_weights_away(kind, huge, evidence):
    model = pb.convert(pb.RBM(WEIGHTS, [0.1, 0, 0], [huge, 0]), kind)
    oracle, same = Oracle(pb.RBM(WEIGHTS, [0.1, 0, 0], [0, 0])), {"h0": 1} | evidence
    np.testing.assert_allclose(model.query("v0", evidence).values, oracle.joint(["v0"], same))
    np.testing.assert_allclose(model.marginals(evidence)["h1"].values, oracle.joint(["h1"], same))
    np.testing.assert_allclose(model.query(["v0", "v2"], evidence).values, oracle.joint(["v0", "v2"], same))
    assert model.sample(4000, evidence, seed=0)["v0"].mean() == pytest.approx(oracle.joint(["v0"], same)[1], abs=0.03)
    filled = model.impute([{"h0": same["h0"], "v2": None}])
    assert filled["v2"][0] == oracle.joint(["v2"], {"h0": same["h0"]}).argmax()
    expected = math.log(oracle.joint(["v0"], {"h0": 1})[1])
    assert (model.log_prob({"v0": 1}), *model.log_prob([{"v0": 1}])) == pytest.approx((expected, expected))


def test_a_huge_weight_that_the_evidence_switches_off():
    rbm = pb.RBM([[1e15, -1], [0.5, 2]], [0, 0.2], [0.3, 0])
    oracle = Oracle(pb.RBM([[0, -1], [0.5, 2]], [0, 0.2], [0.3, 0]))
    np.testing.assert_allclose(rbm.query("h0", {"v0": 0}).values, oracle.joint(["h0"], {"v0": 0}))
    assert rbm.log_partition({"v0": 0}) == pytest.approx(oracle.log_partition({"v0": 0}))


def test_huge_energies_that_cancel_are_refused():
    model = pb.MarkovNetwork.from_energies({"a": [0, 1]}, [("a", [0, 1e15]), ("a", [1e15, 0]), ("a", [0, 0.3])])
    for call in (model.marginals, model.mpe, lambda: model.sample(1), lambda: model.log_prob({"a": 0})):
        with pytest.raises(pb.InvalidModel, match="biases of size 1e"):
            call()
    assert model.log_partition() == pytest.approx(-1e15)
