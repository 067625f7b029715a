"""Nodes whose tables could never be written out, against answers in closed form."""

import itertools
import math

import numpy as np
import pytest

import pgmbridge as pb

RNG = np.random.default_rng(0)
CAUSES = [f"c{i}" for i in range(300)]
PRIORS, STRENGTHS, LEAK = RNG.uniform(0.001, 0.01, 300), RNG.uniform(0.05, 0.9, 300), 0.01
OFF = (1 - LEAK) * np.prod(1 - PRIORS * STRENGTHS)
POSTERIORS = PRIORS * (1 - OFF * (1 - STRENGTHS) / (1 - PRIORS * STRENGTHS)) / (1 - OFF)


def network(priors, effects):
    tables = {name: [1 - p, p] for name, p in zip(CAUSES, priors, strict=False)} | effects
    return pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), tables=tables)


@pytest.fixture(scope="module")
def noisy():
    return network(PRIORS, {"y": pb.NoisyOr(dict(zip(CAUSES, STRENGTHS, strict=True)), LEAK)})


def test_queries_and_cost(noisy):
    assert noisy.parents["y"] == tuple(CAUSES)
    assert noisy.free_parameters == 601
    assert noisy.query("y")[0] == pytest.approx(OFF, rel=1e-12)
    marginals = noisy.marginals({"y": 1})
    assert list(marginals) == list(noisy.variables)
    np.testing.assert_allclose([marginals[name][1] for name in CAUSES], POSTERIORS)
    predicted = pb.cost(noisy)
    assert (predicted.fits, predicted.width) == (True, 2)
    assert noisy.independent("c0", "c1", context={"y": 0})
    assert not noisy.independent("c0", "c1", context={"y": 1})
    assert "max" in noisy.draw("diagrams", around="y").svg


def test_the_most_probable_causes():
    """Weak causes that are nearly as likely as not, so that the best explanation needs several."""
    priors, strengths = RNG.uniform(0.3, 0.45, 22), RNG.uniform(0.01, 0.1, 22)
    strengths[:8] *= 0  # a cause without effect is never worth turning on, which leaves few enough to list
    bn = network(priors, {"y": pb.NoisyOr(dict(zip(CAUSES, strengths, strict=False)))})
    x = np.pad(np.array(list(itertools.product([0, 1], repeat=14))), [(0, 0), (8, 0)])[1:]
    logs = x @ np.log(priors) + (1 - x) @ np.log1p(-priors) + np.log(-np.expm1(x @ np.log1p(-strengths)))
    best = bn.mpe({"y": 1})
    assert best.exact
    assert list(best.assignment.values()) == x[logs.argmax()].tolist()
    assert sum(best.assignment.values()) > 1


def test_one_of_hundreds_explains_the_effect_best(noisy):
    none = np.log1p(-PRIORS).sum()
    alone = none + np.log(PRIORS / (1 - PRIORS) * (1 - (1 - LEAK) * (1 - STRENGTHS)))
    assert noisy.mpe({"y": 1}).log_prob == pytest.approx(max(alone.max(), none + math.log(LEAK)))
    assert noisy.mpe().log_prob == pytest.approx(none + math.log(1 - LEAK))


@pytest.mark.parametrize("method", ["ancestral", "gibbs", "loopy"])
def test_approximate_methods(noisy, method):
    options = {} if method == "loopy" else {"seed": 0}
    marginals = noisy.marginals({"y": 1}, method=method, **options)
    np.testing.assert_allclose([marginals[name][1] for name in CAUSES], POSTERIORS, atol=0.012)


def test_mean_field_vouches_only_for_its_bound(noisy):
    with pytest.raises(pb.NotConverged, match="wrong by any amount"):
        noisy.query("y", method="mean-field")
    assert noisy.log_partition({"y": 1}, method="mean-field") <= noisy.log_partition({"y": 1})


@pytest.mark.parametrize("suffix", [".pgmb", ".bif"])
def test_saving(noisy, suffix, tmp_path):
    pb.save(noisy, path := tmp_path / f"noisy{suffix}")
    back = pb.load(path)
    assert (back.visible, back.size < 10 * 300 + 600) == (noisy.visible, True)
    assert back.query("c7", {"y": 1})[1] == pytest.approx(POSTERIORS[7])


def test_the_spn_is_linear(noisy):
    spn = pb.convert(noisy, "spn")
    assert spn.variables.names == noisy.variables.names
    assert spn.size <= pb.cost(noisy, "spn").size < 40 * 300
    assert spn.query("c7", {"y": 1})[1] == pytest.approx(POSTERIORS[7])


@pytest.mark.parametrize("linked", [False, True])
def test_a_list_of_decisions(linked):
    """The last cause that is present decides. With an arc between two causes, the network spells out no circuit."""
    node = [0.99, 0.01]
    for cause, strength in zip(CAUSES, STRENGTHS, strict=True):
        node = pb.Decision(cause, [node, [1 - strength, strength]])
    bn = network(PRIORS, {"y": node})
    if linked:
        bn = bn.replace(tables={"c1": [[1 - PRIORS[1], PRIORS[1]]] * 2}, parents={"c1": ["c0"]})
    expected = 0.01
    for prior, strength in zip(PRIORS, STRENGTHS, strict=True):
        expected = prior * strength + (1 - prior) * expected
    assert pb.cost(bn).fits is True
    plain = pb.convert(bn, "bn", tables=True)
    assert plain.size < 40 * bn.size
    for model in (bn, plain, pb.convert(bn, "spn")):
        assert model.query("y")[1] == pytest.approx(expected)
    odds = max(0.01, (PRIORS / (1 - PRIORS) * STRENGTHS).max())
    assert bn.mpe({"y": 1}).log_prob == pytest.approx(np.log1p(-PRIORS).sum() + math.log(odds))
