"""Models that trap a naive sampler: the default must be right, and a trapped run must say so."""

from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest

import pgmbridge as pb
from pgmbridge.sampling.gibbs.batches import Batches

CASES = Path(__file__).parents[1] / "cases"
TRAPS = {
    "asia": (pb.catalog.asia, {"xray": "yes"}),
    "asia alone": (pb.catalog.asia, None),
    "xor": (lambda: pb.load(CASES / "xor.bif"), {"X": "yes"}),
    "xor alone": (lambda: pb.load(CASES / "xor.bif"), None),
}


def assert_right(model, given, method="gibbs", **options):
    found = model.marginals(given, method, seed=0, **options)
    assert found.posterior.flat == pytest.approx(model.marginals(given).posterior.flat, abs=found.diagnostics.error)
    return found.diagnostics


@pytest.mark.parametrize("trap", TRAPS)
@pytest.mark.parametrize("route", [["bn"], ["mn"], ["fg"], ["spn"], ["spn", "bn"]], ids="-".join)
def test_deterministic_tables(trap, route):
    build, given = TRAPS[trap]
    model = build()
    for kind in route:
        model = pb.convert(model, kind)
    assert assert_right(model, given).error <= 0.01
    with pytest.raises(pb.NotConverged, match="Coupled variables are sampled apart") as raised:
        model.marginals(given, "single-site-gibbs", n=8000, seed=0)
    assert not raised.value.result.diagnostics.converged
    assert sum(raised.value.result[model.visible[0]].values) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["bn", "mn", "spn"])
def test_only_the_coupled_variables_of_asia_are_joined(kind):
    diagnostics = assert_right(pb.convert(pb.catalog.asia(), kind), {"xray": "yes"})
    assert [set(block) for block in diagnostics.blocks] == [{"tub", "lung", "either"}]
    assert "1 block of 3 variables" in diagnostics.how
    assert diagnostics.autocorrelation("lung", "yes")[1] > 0.1


@pytest.mark.parametrize("kind", ["bn", "spn"])
def test_chains_that_sit_in_one_state_by_construction_do_not_pass(kind):
    with pytest.raises(pb.NotConverged, match="No chain ever moved 'A'") as raised:
        pb.convert(TRAPS["xor"][0](), kind).marginals({"X": "yes"}, "single-site-gibbs", n=2000, chains=1, seed=0)
    assert raised.value.result.diagnostics.rhat == 1


def test_a_trap_is_found_whatever_the_seed():
    for seed in range(30):
        with pytest.raises(pb.NotConverged):
            pb.catalog.asia().marginals({"dysp": "yes"}, "single-site-gibbs", n=4000, chains=2, seed=seed)


@pytest.mark.parametrize("kind", ["bn", "spn"])
def test_variables_that_the_evidence_forces_are_no_trap(kind):
    assert_right(pb.convert(pb.catalog.asia(), kind), {"either": "no"}, "single-site-gibbs")


def test_many_weak_factors_that_trap_together():
    features = [f"f{i}" for i in range(60)]
    tables = {"class": [0.3, 0.7]} | {name: [[0.9, 0.1], [0.1, 0.9]] for name in features}
    model = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), {name: ["class"] for name in features}, tables)
    for kind in ("bn", "mn"):
        assert "did not mix" in assert_right(pb.convert(model, kind), {"f0": 0}).how
    with pytest.raises(pb.NotConverged, match="disagree"):
        model.marginals(None, "single-site-gibbs", n=5000, seed=0)


def narrow_class(features, likely):
    """Random states nearly always fall into the mode of the first class, whose features are even."""
    names = [f"f{i}" for i in range(features)]
    tables = {"class": [0.5, 0.5]} | {name: [[0.5, 0.5], [1 - likely, likely]] for name in names}
    return pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), {name: ["class"] for name in names}, tables)


@pytest.mark.parametrize("kind", ["bn", "mn", "spn"])
@pytest.mark.parametrize(("features", "likely"), [(80, 0.97), (200, 0.8)])
def test_a_narrow_mode(kind, features, likely):
    model = narrow_class(features, likely)
    if kind == "spn":
        leaves = [[pb.Categorical(f"f{i}", [1 - p, p]) for i in range(features)] for p in (0.5, likely)]
        model = pb.SPN(pb.Sum(list(map(pb.Product, leaves)), [1, 1]), {f"f{i}": [0, 1] for i in range(features)})
    model = pb.convert(model, kind)
    assert_right(model, {"f0": 1}, tolerance=0.05)
    with pytest.raises(pb.NotConverged):
        model.marginals({"f0": 1}, "single-site-gibbs", n=1000, tolerance=0.05, seed=0)


def test_chains_that_meet_late_must_go_on(monkeypatch):
    mixing, drifts = Batches.mixing, iter([2.0])
    monkeypatch.setattr(Batches, "mixing", lambda self: mixing(self)._replace(drift=np.array([next(drifts, 1.0)])))
    with pytest.raises(pb.NotConverged, match="met by chance"):
        pb.catalog.grid(2, 2).marginals(None, "single-site-gibbs", n=8000, tolerance=0.5, seed=0)


def test_a_narrow_mode_is_found_without_exact_draws(monkeypatch):
    monkeypatch.setattr("pgmbridge.sampling.gibbs.network_chains.is_easy", lambda *_: False)
    model = pb.convert(narrow_class(80, 0.97), "mn")
    for seed in range(10):
        with pytest.raises(pb.NotConverged, match="disagree"):
            model.marginals(None, "single-site-gibbs", n=1000, seed=seed)
    with pytest.raises(pb.NotConverged, match="missed modes"):
        model.log_partition(method="ais", steps=200, seed=0)


def test_annealing_that_misses_modes_of_an_rbm_is_right_or_raises():
    table = np.ones((2,) * 8)
    table[(1,) * 8] = 256
    needle = pb.MarkovNetwork(dict.fromkeys("abcdefgh", (0, 1)), [(tuple("abcdefgh"), table)])
    balanced = pb.RBM(np.full((100, 1), 3.0), np.zeros(100), [100 * np.log(2 / (1 + np.exp(3)))])
    for model, seed in product((balanced, pb.convert(needle, "rbm")), range(3)):
        found = model.log_partition(method="ais", steps=500, seed=seed, check=False)
        assert not found.diagnostics.converged or abs(found - model.log_partition()) < found.diagnostics.error


def test_an_rbm_with_two_distant_modes_raises():
    model = pb.RBM(np.full((6, 6), 6.0), np.full(6, -18.0), np.full(6, -18.0))
    with pytest.raises(pb.NotConverged):
        model.marginals(method="gibbs", n=10_000, seed=0)
    with pytest.raises(pb.NotConverged) as raised:
        model.sample(3, method="gibbs", seed=0, burn_in=10)
    assert len(raised.value.result) == 3


def test_starts_are_found_where_exact_inference_is_out_of_reach():
    side, apart = 40, [[1, 0.5], [0.5, 0]]
    names = np.array([f"x{i}" for i in range(side * side)]).reshape(side, side)
    pairs = [pair for lines in (names, names.T) for line in lines.tolist() for pair in pairwise(line)]
    model = pb.MarkovNetwork({name: [0, 1] for name in names.ravel().tolist()}, [(pair, apart) for pair in pairs])
    frame = model.sample(20, method="single-site-gibbs", seed=0)
    rows = frame.to_numpy().reshape(-1, side, side)
    assert rows.any()
    assert not (rows[:, 1:] & rows[:, :-1]).any()
    assert not (rows[:, :, 1:] & rows[:, :, :-1]).any()


def rare_cause(prior, alarm):
    tables = {"cause": [1 - prior, prior], "alarm": [[1 - alarm, alarm], [0.1, 0.9]]}
    return pb.BayesianNetwork({"cause": [0, 1], "alarm": [0, 1]}, {"alarm": ["cause"]}, tables)


def test_equal_weights_do_not_hide_a_cause_too_rare_to_be_drawn():
    model = rare_cause(1e-9, 1e-9)
    with pytest.raises(pb.NotConverged, match="too rare to have been drawn"):
        model.marginals({"alarm": 1}, "ancestral", n=10_000, seed=0)
    assert_right(model, {"alarm": 1})
    assert model.sample(4000, {"alarm": 1}, "ancestral", seed=0)["cause"].mean() == pytest.approx(0.9 / 1.9, abs=0.03)


@pytest.mark.parametrize(("causes", "exact_is_cheap"), [(6, True), (14, True), (6, False)])
def test_causes_that_matter_only_together(causes, exact_is_cheap, monkeypatch):
    if not exact_is_cheap:
        monkeypatch.setattr("pgmbridge.sampling.ancestral.is_easy", lambda *_: False)
    names, alarm = [f"c{i}" for i in range(causes)], np.full((2,) * causes, 0.02**causes)
    alarm[(1,) * causes] = 0.9
    tables = dict.fromkeys(names, (0.98, 0.02)) | {"alarm": np.stack([1 - alarm, alarm], axis=-1)}
    model = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), {"alarm": names}, tables)
    for call in (model.marginals, model.log_partition):
        with pytest.raises(pb.NotConverged, match="too rare to have been drawn"):
            call({"alarm": 1}, "ancestral", n=10_000, seed=0)


def test_a_rare_joint_cause_is_not_hidden_by_a_long_chain_of_other_causes(monkeypatch):
    monkeypatch.setattr("pgmbridge.sampling.ancestral.is_easy", lambda *_: False)
    causes, chain = list("abcdef"), [f"u{i}" for i in range(100)]
    alarm = np.full((2,) * 6, 0.02**6)
    alarm[(1,) * 6] = 0.9
    tables = dict.fromkeys(causes, (0.98, 0.02)) | {"alarm": np.stack([1 - alarm, alarm], axis=-1), "u0": (0.5, 0.5)}
    tables |= dict.fromkeys(chain[1:], ((0.9, 0.1), (0.1, 0.9)))
    parents = {"alarm": causes} | {child: [parent] for parent, child in pairwise(chain)}
    model = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), parents, tables)
    with pytest.raises(pb.NotConverged, match="too rare to have been drawn"):
        model.marginals({"alarm": 1, "u99": 0}, "ancestral", n=10_000, seed=0)


def test_the_network_of_a_large_spn_is_one_block():
    model = pb.convert(pb.catalog.random_spn(250, width=3), "bn")
    assert "independent" in assert_right(model, None, n=2000).how


@pytest.mark.parametrize(("prior", "message"), [(1e-3, "A few weights dominate"), (1e-12, "None of 10,000 draws")])
def test_weights_that_collapse(prior, message):
    with pytest.raises(pb.NotConverged, match=message):
        rare_cause(prior, 0).marginals({"alarm": 1}, "ancestral", n=10_000, seed=0)


@pytest.mark.parametrize("kind", ["bn", "mn", "spn"])
@pytest.mark.parametrize("method", ["ancestral", "gibbs", "single-site-gibbs"])
def test_impossible_evidence(kind, method):
    model, given = pb.convert(pb.catalog.asia(), kind), {"either": "no", "tub": "yes"}
    with pytest.raises(pb.ImpossibleEvidence, match="either=no"):
        model.marginals(given, method, n=100)
    with pytest.raises(pb.ImpossibleEvidence):
        model.sample(5, given, method)


def test_a_contradiction_that_no_single_factor_shows():
    differ = [(tuple(pair), 1 - np.eye(3)) for pair in ("ab", "bc", "ac")]
    model = pb.MarkovNetwork({name: [0, 1, 2] for name in "abc"}, differ)
    given = {name: pb.Likelihood([1, 1, 0]) for name in "abc"}
    with pytest.raises(pb.ImpossibleEvidence):
        model.marginals(given, "gibbs", seed=0)


@pytest.mark.parametrize("name", ["alarm", "pigs", "water"])
def test_public_networks(shared_data, name):
    bn = pb.load(shared_data / "bn" / f"{name}.bif.gz")
    leaves = sorted(set(bn.variables).difference(*bn.parents.values()))[:5]
    assert_right(bn, bn.sample(1, seed=0)[leaves].iloc[0].to_dict(), tolerance=0.04)


@pytest.mark.parametrize("name", ["wide/linkage_23.uai.gz", "uai2014/2bitcomp_5.cnf.uai"])
def test_starts_are_found_where_zeros_rule_out_nearly_every_state(shared_data, name):
    model = pb.load(shared_data / "uai" / name)
    rows = model.sample(4, None, "single-site-gibbs", 0, burn_in=2, check=False)
    assert all(np.isfinite(model.log_partition(row)) for row in rows.to_dict("records"))
    assert np.isfinite(model.log_partition(method="mean-field"))
