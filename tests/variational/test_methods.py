"""Loopy belief propagation, mean field, and the estimates of log Z."""

import math
import pickle

import numpy as np
import pytest

import pgmbridge as pb
from tests.oracle import Oracle


def random_tree(seed):
    """A forest of factors over one to three variables, with zeros and with one scope given twice."""
    rng = np.random.default_rng(seed)
    cards = dict(zip("abcdefgh", rng.integers(2, 4, 8).tolist(), strict=True))
    factors = []
    for scope in map(tuple, rng.permutation(["ab", "bcd", "ed", "a", "fg", "ba", "d"])):
        table = rng.exponential(size=[cards[name] for name in scope]) ** 3
        table.flat[1:] *= rng.random(table.size - 1) > 0.2
        factors.append((tuple(map(str, scope)), table))
    return pb.FactorGraph({name: range(card) for name, card in cards.items()}, factors)


@pytest.mark.parametrize("seed", range(10))
def test_loopy_is_exact_on_trees(seed):
    model = random_tree(seed)
    given = {"e": 0, "f": pb.Likelihood({0: 0.5, 1: 3.0})} if seed % 2 else None
    oracle, found = Oracle(model), model.marginals(given, "loopy")
    assert found.diagnostics.error == 0
    for name, exact in oracle.marginals(given).items():
        assert found[name].values == pytest.approx(exact, abs=1e-12)
    assert model.log_partition(given, "loopy") == pytest.approx(oracle.log_partition(given), abs=1e-10)
    assert model.query(list("cea"), given, "loopy").values == pytest.approx(oracle.joint(list("cea"), given), abs=1e-12)


def test_loopy_crosses_a_long_chain_in_one_round():
    model = pb.catalog.chain(3000)
    given = {name: model.variables[name].states[0] for name in list(model.variables)[-1:]}
    found = model.marginals(given, "loopy")
    assert found.diagnostics.iterations == 1
    assert found.posterior.flat == pytest.approx(model.marginals(given).posterior.flat, abs=1e-10)


def test_bethe_on_a_ring_is_the_largest_eigenvalue():
    table, names = np.array([[3.0, 1.0], [1.0, 2.0]]), list("abcde")
    model = pb.MarkovNetwork(dict.fromkeys(names, (0, 1)), [((names[i - 1], names[i]), table) for i in range(5)])
    values, vectors = np.linalg.eigh(table)
    assert model.log_partition(method="loopy") == pytest.approx(5 * math.log(values[-1]))
    assert model.query("a", method="loopy").values == pytest.approx(vectors[:, -1] ** 2, abs=1e-6)
    assert model.marginals(method="loopy").diagnostics.error is None


def test_loopy_says_when_it_oscillates():
    with pytest.raises(pb.NotConverged, match="damping") as raised:
        pb.catalog.grid(8, 8, coupling=6.0).marginals(method="loopy", damping=0, iterations=60)
    assert raised.value.result.diagnostics.iterations == 60


@pytest.mark.parametrize("method", ["loopy", "mean-field"])
def test_diagrams_with_continuous_leaves(method):
    spn = pb.SPN(0.3 * pb.Gaussian("x", 0, 1) * pb.Poisson("k", 1) + 0.7 * pb.Gaussian("x", 9, 1) * pb.Poisson("k", 5))
    bn, given = pb.convert(spn, "bn"), {"x": 8.0}
    assert bn.query("k", given, method).mean == pytest.approx(spn.query("k", given).mean)
    assert bn.marginals(given, method)["x"].mean == 8
    assert bn.log_partition(given, method) == pytest.approx(spn.log_partition(given))


@pytest.mark.parametrize("kind", ["bn", "mn", "fg", "rbm"])
@pytest.mark.parametrize("seed", range(4))
def test_mean_field_reports_its_own_objective_which_is_a_lower_bound(kind, seed):
    model = pb.catalog.random_model(kind, zeros=0.1 * seed, seed=seed)
    oracle, bound = Oracle(model), model.log_partition(method="mean-field")
    q = model.query(list(model.variables), method="mean-field").values
    assert bound == pytest.approx(q[q > 0] @ (oracle.logs[q > 0] - np.log(q[q > 0])))
    assert oracle.logs.max() - 3 < bound <= oracle.log_partition() + 1e-12


def test_mean_field_solves_its_equations():
    rbm = pb.catalog.random_rbm(5, 4, seed=2)
    v, h = np.split(rbm.marginals(method="mean-field").posterior.flat[1::2], [5])
    assert np.log(v / (1 - v)) == pytest.approx(rbm.weights @ h + rbm.visible_bias, abs=1e-5)
    assert np.log(h / (1 - h)) == pytest.approx(v @ rbm.weights + rbm.hidden_bias, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "method", "options"),
    [
        (lambda: pb.catalog.random_rbm(12, 8, scale=1.5), "ais", {"steps": 60}),
        (lambda: pb.catalog.grid(3, 4, coupling=1.5), "ais", {"steps": 60}),
        (lambda: pb.catalog.random_model("mn", zeros=0.2), "ais", {"steps": 100}),
        (lambda: pb.catalog.grid(3, 4, coupling=1.5), "ancestral", {"n": 2000}),
    ],
)
def test_error_bars_of_log_z_cover_and_are_not_loose(model, method, options):
    model = model()
    first, second = model.visible[:2]
    given = {first: model.sample(1, seed=0)[first].tolist()[0], second: pb.Likelihood([0.3, 2])}
    found = [model.log_partition(given, method, seed=seed, **options) for seed in range(30)]
    scores = (np.array(found) - model.log_partition(given)) / [estimate.diagnostics.error for estimate in found]
    assert np.sum(np.abs(scores) > 1) <= 1
    assert 0.15 < scores.std() < 0.5


def test_ais_with_too_few_steps_raises():
    with pytest.raises(pb.NotConverged, match="Raise `steps`") as raised:
        pb.catalog.grid(8, 8, coupling=4.0).log_partition(method="ais", steps=2, seed=0)
    assert math.isfinite(raised.value.result)


def test_ais_runs_until_its_tolerance():
    rbm = pb.catalog.random_rbm(10, 6)
    found = rbm.log_partition(method="ais", tolerance=0.05, seed=0)
    assert abs(found - rbm.log_partition()) < found.diagnostics.error <= 0.05
    assert pickle.loads(pickle.dumps(found)).diagnostics.error == found.diagnostics.error


def test_ais_covers_the_mnist_rbm(shared_data):
    arrays = pytest.importorskip("scipy.io").loadmat(shared_data / "other" / "rbm" / "mnistvh.mat")
    rbm = pb.RBM(arrays["vishid"], arrays["visbiases"].ravel(), arrays["hidbiases"].ravel())
    found = rbm.log_partition(method="ais", seed=0)
    assert abs(found - 215.138406) < found.diagnostics.error < 1


@pytest.mark.parametrize("method", ["ancestral", "loopy", "mean-field", "ais"])
def test_impossible_evidence_has_no_weight(method):
    assert pb.catalog.asia().log_partition({"either": "no", "tub": "yes"}, method) == -math.inf
