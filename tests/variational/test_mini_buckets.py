"""Weighted mini-buckets against enumeration: no bound is ever violated, and the estimates are unbiased."""

import math
import tracemalloc

import numpy as np
import pytest

import pgmbridge as pb
from tests import published
from tests.oracle import Oracle
from tests.sampling.transitions import friends, shuffled


def small_model(seed):
    kind = ("bn", "mn", "fg", "rbm", "diagrams")[seed % 5]
    if kind == "diagrams":
        return pb.convert(pb.catalog.random_spn(3, zeros=0.1, seed=seed), "bn")
    if kind == "rbm":
        return pb.catalog.random_rbm(5, 4, scale=2.0, seed=seed)
    return pb.catalog.random_model(kind, n=7, states=(2, 3), zeros=0.1 * (seed % 4), seed=seed)


def some_evidence(model, seed):
    hard, soft = model.visible[-1], model.visible[0]
    weights = np.random.default_rng(seed).uniform(0.2, 2, len(model.variables[soft].states))
    return {hard: model.sample(1, seed=seed)[hard].tolist()[0], soft: pb.Likelihood(weights)} if seed % 3 else None


@pytest.mark.parametrize("seed", range(40))
def test_no_bound_is_violated(seed):
    model = small_model(seed)
    given = some_evidence(model, seed)
    exact = Oracle(model).log_partition(given)
    for entries, iterations in ((1, 1), (4, 2), (9, 6), (None, 3)):
        options = {"entries": entries, "iterations": iterations, "n": 4000, "seed": seed, "check": False}
        found = model.log_partition(given, "mini-bucket", **options)
        assert found.diagnostics.lower <= exact + 1e-12
        assert exact <= found.diagnostics.upper
        assert not found.diagnostics.converged or abs(found - exact) <= 1.5 * found.diagnostics.error
    assert found.diagnostics.upper == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_marginals_and_joint_tables_lie_within_their_error(seed):
    model = small_model(seed)
    given = some_evidence(model, seed)
    oracle = Oracle(model)
    found = model.marginals(given, "mini-bucket", entries=4, tolerance=0.03, seed=seed)
    for name, exact in oracle.marginals(given).items():
        assert found[name].values == pytest.approx(exact, abs=found.diagnostics.error)
    targets = list(model.visible[:2])
    table = model.query(targets, given, "mini-bucket", entries=4, tolerance=0.03, seed=seed)
    assert table.values == pytest.approx(oracle.joint(targets, given), abs=table.diagnostics.error)


def test_larger_tables_and_more_iterations_tighten_the_bound():
    grid = pb.catalog.grid(8, 8, coupling=1.5)
    uppers = [
        grid.log_partition(None, "mini-bucket", entries=entries, iterations=count, n=100, check=False).diagnostics.upper
        for entries, count in ((8, 1), (8, 6), (128, 6))
    ]
    assert uppers[0] > uppers[1] > uppers[2] > grid.log_partition()


def test_a_continuous_variable_and_extreme_energies():
    spn = pb.SPN(0.3 * pb.Gaussian("x", 0, 1) * pb.Poisson("k", 1) + 0.7 * pb.Gaussian("x", 2, 1) * pb.Poisson("k", 5))
    found = pb.convert(spn, "bn").query("k", {"x": 1.0}, "mini-bucket", seed=0)
    assert found.mean == pytest.approx(spn.query("k", {"x": 1.0}).mean, abs=0.05)
    factors = [(tuple(pair), [[5000, 5001], [9000, -7000]]) for pair in ("ab", "bc", "ca")]
    model = pb.MarkovNetwork.from_energies(dict.fromkeys("abc", (0, 1)), factors)
    assert model.log_partition(method="mini-bucket", entries=4, seed=0) == pytest.approx(21_000)


def test_impossible_evidence_has_no_weight():
    assert pb.catalog.asia().log_partition({"either": "no", "tub": "yes"}, "mini-bucket") == -math.inf


@pytest.mark.parametrize("name", ["linkage_11", "linkage_23"])
def test_linkage_problems_in_little_memory(shared_data, name):
    problem = shared_data / "uai" / "wide" / f"{name}.uai"
    model = pb.load(problem.with_suffix(".uai.gz"))
    with pb.settings.using(memory=1e8):
        found = model.log_partition(method="mini-bucket", n=20_000, seed=0, check=False)
    exact, _ = published.log_partition(problem)
    assert found.diagnostics.lower < exact < found.diagnostics.upper
    assert abs(found - exact) < 0.1 * math.log(10)


def test_the_tables_keep_to_the_memory_budget():
    model = pb.catalog.random_rbm(24, 24)
    model.log_partition(method="mini-bucket", entries=8, n=10, check=False)  # loads the kernels
    tracemalloc.start()
    with pb.settings.using(memory=2e7):
        model.log_partition(method="mini-bucket", n=10, seed=0, check=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 2e6 < peak < 2e7


def test_loopy_does_not_call_it_converged_far_outside_a_bound():
    model, _ = shuffled(*friends(16, -7.0, 1.6), seed=0)
    with pytest.raises(pb.NotConverged, match="known to be at least 56"):
        model.log_partition(method="loopy")
    differ = [((str(a), str(b)), np.exp(-8 * np.eye(2))) for a in range(5) for b in range(a)]
    frustrated = pb.MarkovNetwork(dict.fromkeys("01234", (0, 1)), differ)
    with pytest.raises(pb.NotConverged, match="known to be at most"):
        frustrated.log_partition(method="loopy")


def test_loopy_finds_contradictions_that_are_local_or_weak_but_many():
    ring = [((str(v), str((v + 1) % 100)), np.exp(0.5 * np.eye(2))) for v in range(100)]
    triangle = [(pair, np.exp(-12 * np.eye(2))) for pair in (("0", "30"), ("30", "60"), ("60", "0"))]
    clique = [((str(a), str(b)), np.exp(-np.eye(2))) for a in range(16) for b in range(a)]
    states = {str(v): (0, 1) for v in range(100)}
    assert pb.MarkovNetwork(states, ring).log_partition(method="loopy").diagnostics.upper is None
    for factors in (ring + triangle, clique):
        with pytest.raises(pb.NotConverged, match="known to be at most"):
            pb.MarkovNetwork(states, factors).log_partition(method="loopy", damping=0.9, iterations=5000)


def test_loopy_keeps_the_right_marginals_of_a_symmetric_fixed_point():
    agree = [((str(a), str(b)), np.exp(4 * np.eye(2))) for a in range(6) for b in range(a)]
    magnet = pb.MarkovNetwork(dict.fromkeys("012345", (0, 1)), agree)
    assert magnet.marginals(method="loopy")["0"][1] == pytest.approx(0.5)
    with pytest.raises(pb.NotConverged, match="known to be at least"):
        magnet.log_partition(method="loopy")


def test_annealing_keeps_to_a_time_limit():
    found = pb.catalog.grid(3, 3).log_partition(method="ais", steps=10**9, seconds=0.2, seed=0, check=False)
    assert found.diagnostics.iterations < 10**6
    assert math.isfinite(found)
