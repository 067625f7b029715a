"""Past a first-order transition, Gibbs and AIS give the right answer or refuse, however the states are numbered."""

import math

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

import pgmbridge as pb
from tests.sampling.transitions import friends, memory, potts, rare_explanation, shuffled, side_by_side, three_spin

MODELS = {
    "friends": lambda: shuffled(*friends(16, -7.0, 1.6), seed=1),
    "potts": lambda: shuffled(*potts(30, 6, 16.0, 5.0), seed=2),
    "three spins": lambda: shuffled(*three_spin(40, 0.1, 45), seed=3),
    "one part of a model": lambda: shuffled(*side_by_side(friends(12, -7.0, 1.4), potts(30, 4, 16.0, 5.0)), seed=4),
    "rbm": lambda: memory(200, 40, seed=5),
}


def potts_logs(count, colours, coupling, field):
    """The log weight of each number of variables that have the last colour."""
    k = np.arange(count + 1)
    logs = gammaln(count + 1) - gammaln(k + 1) - gammaln(count - k + 1) + (count - k) * math.log(colours - 1)
    return logs + coupling / count * k * (k - 1) / 2 - field * k


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("chains", [None, 1])
def test_gibbs_finds_the_heavy_mode_or_refuses(name, chains):
    model, heavy = MODELS[name]()
    found = model.marginals(method="gibbs", n=2000, chains=chains, seed=0, check=False)
    last = list(heavy)[-1]
    assert not found.diagnostics.converged or found[last][heavy[last]] > 0.9


@pytest.mark.parametrize("name", ["friends", "potts", "three spins", "rbm"])
def test_ais_is_not_below_the_weight_of_one_assignment(name):
    model, heavy = MODELS[name]()
    found = model.log_partition(method="ais", n=30, steps=200, seed=0, check=False)
    assert found + found.diagnostics.error >= model.log_partition(heavy)
    assert not found.diagnostics.converged or found >= model.log_partition(heavy) - 1


@pytest.mark.parametrize("method", ["likelihood-weighting", "gibbs", "mini-bucket"])
@pytest.mark.parametrize(("probability", "noisy"), [(0.2, False), (0.9, True)])
def test_an_explanation_of_many_rare_causes_is_found_or_refused(method, probability, noisy):
    model, given, log_evidence = rare_explanation(20, 8, 1.0, probability, noisy)
    options = {"n": 4000, "seed": 0, "check": False} | ({"entries": 512} if method == "mini-bucket" else {})
    found = model.marginals(given, method, **options)
    assert not found.diagnostics.converged or abs(found["x0"][1] - probability) <= found.diagnostics.error
    if method != "gibbs":
        estimate = model.log_partition(given, method, **options)
        assert not estimate.diagnostics.converged or abs(estimate - log_evidence) <= estimate.diagnostics.error


@pytest.mark.parametrize("seed", range(3))
def test_gibbs_counts_a_light_mode_that_needs_three_hubs_in_one_joint_state(seed):
    hubs = np.zeros((6, 6, 6))
    hubs[1, 2, 3] = -math.log(0.05 / 0.95 * 215)
    feature = np.tile([0.0, 1.5], (6, 6, 6, 1))
    feature[1, 2, 3] = [1.5, 0.0]
    features = [f"f{i}" for i in range(60)]
    states = dict.fromkeys("abc", tuple(range(6))) | dict.fromkeys(features, (0, 1))
    energies = [(tuple("abc"), hubs), *(((*"abc", name), feature) for name in features)]
    found = pb.MarkovNetwork.from_energies(states, energies).marginals(method="gibbs", seed=seed)
    assert found["a"][1] == pytest.approx(0.05 + 0.95 * 35 / 215, abs=found.diagnostics.error)


def test_ais_weighs_a_mode_of_one_part_though_mean_field_is_loose_on_the_rest():
    chain = [((v, v + 1), -2.0 * np.eye(2)) for v in range(399)], [0] * 400
    model, _ = shuffled(*side_by_side(chain, friends(16, -7.0, 1.55)), seed=0)  # the dense mode weighs e^28
    with pytest.raises(pb.NotConverged, match="missed modes") as raised:
        model.log_partition(method="ais", n=20, steps=100, seed=0)
    assert raised.value.result > model.log_partition(method="mean-field")


@pytest.mark.parametrize("seed", range(3))
def test_the_search_finds_one_heavy_pattern_among_many_that_an_rbm_stores(seed):
    rng = np.random.default_rng(seed)
    weights = rng.choice([-2.0, 2.0], (100, 14))
    log_odds = np.append(np.full(13, -12.0), 3.0)  # of each hidden unit alone, against none
    model = pb.RBM(weights, np.zeros(100), log_odds - np.logaddexp(0, weights).sum(axis=0) + 100 * math.log(2))
    assert model.log_partition(method="mean-field", starts=32) == pytest.approx(model.log_partition(), abs=0.1)


def test_the_friendships_of_thirty_people():
    model, heavy = shuffled(*friends(30, -7.0, 0.77), seed=0)
    assert model.log_partition(heavy) == pytest.approx(81.2)
    assert model.log_partition(method="mean-field") >= model.log_partition(heavy)
    with pytest.raises(pb.NotConverged, match="disagree") as raised:
        model.marginals(method="gibbs", n=2000, seed=0)
    assert "'exact'" not in str(raised.value)


def test_a_mode_of_negligible_weight_is_no_reason_to_refuse():
    count, colours, coupling, field = 40, 4, 8.0, 5.0
    model, heavy = shuffled(*potts(count, colours, coupling, field), seed=0)
    k, logs = np.arange(count + 1), potts_logs(count, colours, coupling, field)
    found = model.marginals(method="gibbs", n=8000, seed=0)
    assert found["x0"][heavy["x0"]] == pytest.approx(np.exp(logs - logsumexp(logs)) @ k / count, abs=0.003)
    estimate = model.log_partition(method="ais", steps=300, seed=0)
    assert estimate == pytest.approx(logsumexp(logs), abs=estimate.diagnostics.error)


def test_mini_buckets_must_account_for_every_mode_and_not_only_the_heaviest():
    count, colours, coupling, field = 24, 10, 20.0, 7.37
    model, _ = shuffled(*potts(count, colours, coupling, field), seed=8)
    exact = logsumexp(potts_logs(count, colours, coupling, field))
    found = model.log_partition(method="mini-bucket", entries=512, n=4000, seed=8, check=False)
    assert exact - 0.1 < found.diagnostics.lower <= exact
    assert not found.diagnostics.converged or found == pytest.approx(exact, abs=found.diagnostics.error)


def test_one_chain_is_not_said_to_disagree_with_others():
    table = np.exp(3.0 * np.eye(2))
    model = pb.MarkovNetwork(dict.fromkeys("abc", (0, 1)), [(tuple(pair), table) for pair in ("ab", "bc", "ac")])
    runs = (model.marginals(None, "single-site-gibbs", n=1000, chains=1, seed=s, check=False) for s in range(10))
    problems = " ".join(run.diagnostics.problem for run in runs)
    assert "The two halves of the chain" in problems
    assert "The chains" not in problems


def test_exact_inference_is_advised_only_where_it_is_within_reach():
    for side, advised in ((3, True), (60, False)):
        with pytest.raises(pb.NotConverged) as raised:
            pb.catalog.grid(side, side, coupling=0.2).marginals(method="gibbs", n=8, burn_in=0)
        assert ("'exact'" in str(raised.value)) == advised
