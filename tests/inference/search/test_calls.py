"""`mpe` and `explanations` on every kind of model, and on the published problems."""

import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import optimize
from scipy.special import logsumexp

import pgmbridge as pb
from pgmbridge.core.costs import Allowance
from pgmbridge.core.evidence import Evidence
from tests.benchmarks.mpe import best_known, denoising, problem
from tests.oracle import Oracle

KINDS = pytest.mark.parametrize("kind", ["bn", "mn", "rbm", "spn", "spn as bn"])


def question(kind, seed):
    model = pb.catalog.random_model(
        kind[:3], 4 if kind == "spn as bn" else 6, seed=seed, **({} if kind == "rbm" else {"zeros": 0.15})
    )
    model = pb.convert(model, "bn") if kind == "spn as bn" else model
    names = list(model.variables)[:10]
    return model, {names[0]: pb.Likelihood([1, 3])} if seed % 2 else {}, names[seed % 3 :: 1 + seed % 2]


@KINDS
@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), seconds=st.sampled_from([0, 0.002, 10]))
def test_a_bound_holds_and_a_proof_is_right_whenever_the_search_stops(kind, seed, seconds):
    model, evidence, over = question(kind, seed)
    logs = Oracle(model).log_table(over, evidence)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pgmbridge.inference.circuit.engine._SEARCH_SECONDS", 0)
        patch.setattr("pgmbridge.inference.search.questions.first_effort", lambda factors: 0)
        positions = np.array(model.variables.positions(over))
        optimum = model.engine.search(positions, Evidence.of(model.variables, evidence), Allowance(seconds))
    assert optimum.log_weight == pytest.approx(logs[tuple(optimum.values.astype(int))])
    assert optimum.bound >= logs.max() - 1e-9
    assert optimum.is_proved or seconds < 10


@KINDS
@settings(max_examples=4)
@given(seed=st.integers(0, 10**6))
def test_explanations_are_the_best_few_in_order(kind, seed):
    model, evidence, over = question(kind, seed)
    over = over[:5][::-1]
    logs = Oracle(model).log_table(over, evidence)
    found = model.explanations(9, evidence, over)
    expected = np.sort(logs[logs > -math.inf])[::-1][:9]
    states = [tuple(best.assignment[name] for name in over) for best in found]
    assert len(set(states)) == len(expected)
    np.testing.assert_allclose([[best.log_weight for best in found], [logs[s] for s in states]], [expected] * 2)


def test_explanations_end_with_the_last_possible_one_and_refuse_numbers():
    found = pb.catalog.asia().explanations(99, {"lung": "yes"}, over=["either", "tub"])
    assert [best.assignment["tub"] for best in found] == ["no", "yes"]
    assert pickle.loads(pickle.dumps(found[1])).log_prob == pytest.approx(math.log(0.055 * 0.0104))
    with pytest.raises(pb.InvalidQuery, match="discrete"):
        pb.SPN(pb.Gaussian("x")).explanations(2)


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_the_mode_of_a_mixture_of_gaussians(seed):
    rng = np.random.default_rng(seed)
    means, stds = rng.normal(size=(5, 1 + seed % 7)), rng.uniform(0.3, 1.2, (5, 1 + seed % 7))
    parts = [
        pb.Product(pb.Gaussian(f"x{v}", *pair) for v, pair in enumerate(zip(*row, strict=True)))
        for row in zip(means, stds, strict=True)
    ]

    def cost(x):
        return math.log(5) - logsumexp(
            (-0.5 * ((x - means) / stds) ** 2 - np.log(stds * math.sqrt(2 * math.pi))).sum(1)
        )

    best = -min(optimize.minimize(cost, start).fun for start in [*means, means.mean(0)])
    with pytest.MonkeyPatch.context() as patch, pb.settings.using(seconds=2):
        patch.setattr("pgmbridge.inference.circuit.climbing._MOST_STEPS", seed % 2 * 200)
        found = pb.SPN(pb.Sum(parts)).mpe(method="search")
    assert found.log_prob == pytest.approx(-cost(np.array(list(found.assignment.values()))))
    assert found.bound - found.log_weight + found.log_prob >= best - 1e-9


def test_a_question_that_the_evidence_settles_is_proved():
    glass = pb.catalog.grid(17)
    name, variable = next(iter(glass.variables.items()))
    evidence = {name: variable.states[0]}
    best = glass.mpe(evidence, over=[name], method="local-search")
    assert (best.assignment, best.exact) == (evidence, True)
    assert best.log_weight == pytest.approx(glass.log_partition(evidence))


@pytest.mark.filterwarnings("error")  # HiGHS warns of a negative time limit, and then runs without one
def test_a_noisy_or_is_explained_when_the_time_is_already_up(monkeypatch):
    monkeypatch.setattr("pgmbridge.inference.search.noisy._FIRST_SECONDS", 60)  # enough on a busy machine
    strengths = {f"cause{i}": (i + 1) / 50 for i in range(40)}
    tables = dict.fromkeys(strengths, (0.9, 0.1)) | {"effect": pb.NoisyOr(strengths)}
    model = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), tables=tables)
    best = model.mpe({"effect": 1}, method="search", seconds=1e-9)
    assert best.log_weight == pytest.approx(model.log_prob(best.assignment | {"effect": 1}))
    assert best.bound >= math.log(0.9**39 * 0.1 * 0.8) - 1e-9  # the strongest cause alone


def test_a_spin_glass_too_wide_for_a_tree_is_proved():
    grid = pb.catalog.grid(30)
    best = grid.mpe()
    assert best.exact
    assert best.log_weight == pytest.approx(grid.log_partition(best.assignment))
    assert "log_weight" in repr(best)


def test_an_image_is_denoised_as_a_minimum_cut_would():
    import networkx as nx

    model, noisy = denoising(30, 2)
    flows = nx.grid_2d_graph(30, 30)
    nx.set_edge_attributes(flows, 10, "capacity")
    flows.add_edges_from(((pixel, int(noisy[pixel])) for pixel in list(flows)), capacity=21)
    assert model.mpe().log_weight == pytest.approx(-nx.minimum_cut_value(flows, 0, 1) / 10)


def test_without_a_proof_the_error_carries_what_the_search_gives():
    rbm = pb.convert(pb.catalog.random_rbm(40, 40), "mn")
    with pb.settings.using(seconds=3):
        with pytest.raises(pb.TooLarge, match="method='search'") as raised:
            rbm.mpe(over=rbm.variables)
        found = rbm.mpe(over=rbm.variables, method="search")
    assert raised.value.result == found
    assert (found.exact, found.bound > found.log_weight) == (False, True)
    assert "not proved" in found.to_text()
    with pytest.raises(pb.InvalidQuery, match="takes no `seconds`"):
        rbm.mpe(method="max-product", seconds=1)


@pytest.mark.parametrize("kind", ["rbm", "mn"])
def test_a_huge_bias_leaves_the_best_assignment_and_its_probability(kind):
    weights, names = np.array([[1.0, -1], [0.5, 2], [-1, 0.3]]), ["v0", "v1", "v2", "h1"]
    model, oracle = pb.convert(pb.RBM(weights, [0.1, 0, 0], [1e15, 0]), kind), Oracle(pb.RBM(weights, [0.1, 0, 0]))
    for state in (0, 1):
        posterior = oracle.joint(names, {"h0": state})
        best = model.mpe({"h0": state}, names)
        assert posterior[tuple(best.assignment.values())] == posterior.max()
    assert best.log_prob == pytest.approx(math.log(posterior.max()))


@pytest.mark.parametrize("name", ["Promedas_12", "Segmentation_11", "pdb1acf", "90-30-1e60", "Grids_26", "wcsp_13"])
def test_published_optima(shared_data, name):
    model, evidence = problem(name)
    assert model.mpe(evidence).log_weight == pytest.approx(best_known()[name][0], abs=1e-4)


def test_the_command_searches_and_ranks(command):
    asia = pb.catalog.asia()
    best = json.loads(command("query", "asia", "--mpe", "--method", "search", "--seconds", 5, "--json")[1])
    assert (best["assignment"], best["exact"], best["bound"]) == (asia.mpe().assignment, True, best["log_weight"])
    ranked = json.loads(command("query", "asia", "lung", "--top", 3, "--json")[1])["explanations"]
    assert [math.exp(best["log_prob"]) for best in ranked] == pytest.approx([0.945, 0.055])
    assert command("query", "asia", "--top", 2, "--method", "search")[0] != 0
