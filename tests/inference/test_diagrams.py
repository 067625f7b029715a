import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgmbridge as pb
from pgmbridge.converters.spn_to_bn import network_to_spn
from pgmbridge.inference.diagrams import DiagramEngine
from tests.inference.circuit.agreement import assert_exact
from tests.inference.circuit.examples import hidden_chain, mixed_spn, tangled_spn
from tests.oracle import Oracle, log_weights

SMALL = [spn for seed in range(40) if 1 < len((spn := tangled_spn(seed, 4)).normal_form().structure.sums) < 7][:10]


@pytest.mark.parametrize("k", range(10))
def test_the_network_is_the_spn_with_hidden_variables(k):
    spn = SMALL[k]
    network = pb.convert(spn, "fg") if k % 2 else pb.convert(spn, "bn")
    expected = log_weights(spn) - (0 if k % 2 else spn.log_partition())
    np.testing.assert_allclose(Oracle(network).log_table(list(spn.variables)), expected, atol=1e-10)
    np.testing.assert_allclose(log_weights(network_to_spn(network)), expected, atol=1e-10)
    assert network.size == pb.cost(spn, "bn").size
    assert isinstance(network.engine, DiagramEngine)
    assert_exact(pickle.loads(pickle.dumps(network)), k, hard=0.15)


def test_each_sum_is_a_parent_of_the_variables_in_its_scope():
    spn = tangled_spn(3, 7).normal_form()
    bn = pb.convert(spn, "bn")
    for hidden, node in zip(bn.latent, spn.structure.sums[::-1], strict=True):
        assert bn.parents[hidden] == ()
        assert tuple(name for name in bn.visible if hidden in bn.parents[name]) == spn.scope(node)


@pytest.mark.parametrize("root", [pb.Categorical("a", [0.2, 0.8]), pb.Categorical("a", [0.2, 0.8]) * SMALL[0].root])
def test_variables_below_no_sum(root):
    spn = pb.SPN(root)
    bn = pb.convert(spn, "bn")
    assert bn.size == pb.cost(spn, "bn").size
    assert_exact(bn, 0)


def test_an_spn_whose_tables_would_pass_2_to_the_40():
    spn = hidden_chain(60)
    bn = pb.convert(spn, "bn")
    assert max(math.prod(len(bn.variables[p].states) for p in parents) for parents in bn.parents.values()) > 2**100
    assert bn.size <= len(spn.variables) * spn.size
    with pytest.raises(pb.TooLarge):
        bn.table("x0")
    given, rows = {"x3": 1, "x40": 0, "x41": pb.Likelihood([1, 4])}, spn.sample(20, seed=0)
    assert bn.query(["x0", "x42"], given).values == pytest.approx(spn.query(["x0", "x42"], given).values)
    assert bn.log_prob(rows) == pytest.approx(spn.log_prob(rows))
    assert network_to_spn(bn).size == spn.normal_form().size
    draws = bn.sample(5, given, seed=0)
    assert bn.log_prob(draws) == pytest.approx([bn.log_prob(row) for row in draws.to_dict("records")])


def test_a_saved_network_stands_alone(tmp_path):
    spn = hidden_chain(60)
    pb.save(pb.convert(spn, "bn"), tmp_path / "chain.pgmb")
    assert pb.load(tmp_path / "chain.pgmb").query("x9", {"x7": 1})[1] == pytest.approx(spn.query("x9", {"x7": 1})[1])


def test_many_independent_causes_beside_a_latent_one():
    tables = {f"c{k}": [0.45, 0.55] for k in range(60)}
    tables |= {f"e{k}": pb.Decision(f"c{k}", [[0.6, 0.4], [0.6, 0.4]]) for k in range(60)}
    with pb.settings.using(seconds=20):
        best = pb.BayesianNetwork({name: [0, 1] for name in tables}, tables=tables, latent="c0").mpe()
    assert best.log_prob == pytest.approx(59 * np.log(0.55) + 60 * np.log(0.6))


def test_hidden_variables_observed_in_rows_of_tiny_probability():
    bn = pb.convert(hidden_chain(400, noise=0.01), "bn")
    rows = np.random.default_rng(0).integers(2, size=(6, len(bn.variables))).astype(float)
    rows[np.random.default_rng(1).random(rows.shape) < 0.1] = np.nan
    expected = [bn.log_prob(dict(zip(bn.variables, row, strict=True))) for row in rows]
    assert max(expected) < -800
    assert bn.log_prob(rows) == pytest.approx(expected, rel=1e-12)


def test_continuous_leaves():
    spn = mixed_spn()
    bn, rows = pb.convert(spn, "bn"), spn.sample(30, seed=0)
    assert bn.parents == {"kind": ("H0",), "size": ("H0", "H1"), "visits": ("H0",), "H0": (), "H1": ()}
    assert bn.log_prob(rows) == pytest.approx(spn.log_prob(rows))
    assert bn.query("size", {"visits": 5}).mean == pytest.approx(spn.query("size", {"visits": 5}).mean)
    assert bn.mpe().log_prob == pytest.approx(spn.mpe().log_prob)
    assert bn.sample(4000, {"H0": 0}, seed=0)["size"].std() == pytest.approx(1, abs=0.05)
    rows = rows.astype(float).mask(np.random.default_rng(0).random(rows.shape) < 0.4)
    pd.testing.assert_frame_equal(bn.impute(rows), spn.impute(rows))


def test_a_conversion_past_the_budget_is_refused():
    spn = hidden_chain(500)
    with pb.settings.using(memory=2e6), pytest.raises(pb.TooLarge, match="501,990 entries and edges"):
        pb.convert(spn, "bn")


BITS = {name: [0, 1] for name in "abcd"}
ON_B = pb.Decision("b", [[0.1, 0.9], [0.6, 0.4]])


@pytest.mark.parametrize(
    ("c", "d", "rebuilt"),
    [
        (pb.Decision("a", [[0.3, 0.7], ON_B]), pb.Decision("a", [[0.5, 0.5], ON_B]), True),
        (pb.Decision("a", [[0.3, 0.7], [1, 0]]), [0.25, 0.75], True),
        (pb.Decision("a", [[0.3, 0.7], ON_B]), pb.Decision("a", [ON_B, [0.5, 0.5]]), False),
        (pb.Decision("a", [[0.3, 0.7], ON_B]), ON_B, False),
        (pb.Decision("a", [pb.Decision("b", [[1, 0], [0.5, 0.5]]), ON_B]), [0.25, 0.75], False),
        (pb.Decision("a", [pb.Decision("a", [[1, 0], [0.5, 0.5]]), ON_B]), [0.25, 0.75], False),
        (ON_B, pb.Decision("c", [[0.3, 0.7], [0.9, 0.1]]), False),
    ],
)
def test_diagrams_written_by_hand(c, d, rebuilt):
    bn = pb.BayesianNetwork(BITS, tables={"a": [0.2, 0.8], "b": [0.55, 0.45], "c": c, "d": d})
    assert isinstance(bn.engine, DiagramEngine) == rebuilt
    assert network_to_spn(bn) is None
    assert_exact(bn, 0)


def hybrid_network():
    states = {"a": [0, 1], "b": [0, 1], "y": pb.Variable("y", kind="continuous"), "n": pb.Variable("n", kind="count")}
    tables = {
        "a": [0.3, 0.7],
        "b": [[1, 0], [0.2, 0.8]],
        "y": pb.Decision("b", [pb.Gaussian("y", 0, 1), pb.Gaussian("y", 3, 2)]),
        "n": pb.Decision("a", [pb.Poisson("n", 1.5), pb.Poisson("n", 6.5)]),
    }
    return pb.BayesianNetwork(states, {"b": ["a"]}, tables)


def test_continuous_children_of_an_ordinary_network():
    bn, prior = hybrid_network(), np.array([[0.3, 0], [0.14, 0.56]])
    joint = prior * stats.norm.pdf(1.2, [0, 3], [1, 2]) * stats.poisson.pmf(3, [[1.5], [6.5]])
    given = {"y": 1.2, "n": 3}
    assert bn.query(["a", "b"], given).values == pytest.approx(joint / joint.sum())
    assert bn.log_prob(pd.DataFrame([given])) == pytest.approx([np.log(joint.sum())])
    assert bn.marginals({"a": 1})["y"].mean == pytest.approx(2.4)
    assert bn.sample(5000, {"a": 1}, seed=0)["y"].mean() == pytest.approx(2.4, abs=0.15)
    assert bn.impute(pd.DataFrame({"a": [1], "y": [np.nan], "b": [np.nan]})).iloc[0].tolist() == pytest.approx(
        [1, 2.4, 1]
    )
    best = bn.mpe()
    assert best.assignment == {"a": 0, "b": 0, "y": 0, "n": 1}
    assert best.log_prob == pytest.approx(np.log(0.3 * stats.norm.pdf(0) * stats.poisson.pmf(1, 1.5)))
    with pytest.raises(pb.TooLarge, match="mixture"):
        bn.mpe(over="y")


def test_an_outlier_whose_likelier_leaf_is_ruled_out():
    assert hybrid_network().log_prob({"a": 0, "y": 90}) == pytest.approx(np.log(0.3) + stats.norm.logpdf(90))


@pytest.mark.parametrize("gappy", [[], ["y", "n"], ["a", "b", "y", "n"]])
def test_rows_with_gaps_and_outliers_score_as_they_do_alone(monkeypatch, gappy):
    monkeypatch.setattr("pgmbridge.inference.chains._BLOCK", 7)
    bn = hybrid_network()
    rows = bn.sample(30, seed=0).astype(float)
    rows.loc[:5, "y"] = [90, 1e4, -1e4, 1e8, 1500, 990]
    rows = rows.mask((np.random.default_rng(0).random(rows.shape) < 0.3) & rows.columns.isin(gappy))
    expected = [bn.log_partition(row.dropna().to_dict()) for _, row in rows.iterrows()]
    assert bn.log_prob(rows) == pytest.approx(expected, rel=1e-12, abs=1e-12)


def test_the_best_of_all_hidden_variables_but_one_is_proved():
    bn = pb.convert(hidden_chain(60), "bn")
    best = bn.mpe({"x0": 0}, over=bn.latent[1:])
    assert best.exact
    assert best.log_weight == pytest.approx(bn.log_partition({"x0": 0} | best.assignment))
    assert best.log_weight >= bn.mpe({"x0": 0}, over=bn.latent).log_weight
