import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from matplotlib.figure import Figure

import pgmbridge as pb
from pgmbridge.approximation import target
from tests.converters.awkward import KINDS, assert_same, awkward_model, log_table
from tests.converters.test_minimal import random_network

ASIA = pb.catalog.asia()
GRID = pb.catalog.grid(3, 3)


def divergence(model, other):
    """KL(model ‖ other) by enumeration."""
    p, q = (log_table(one, model.visible) for one in (model, other))
    p, q = (logs - np.logaddexp.reduce(logs, axis=None) for logs in (p, q))
    possible = p > -np.inf
    return float(np.exp(p[possible]) @ (p[possible] - q[possible]))


@pytest.fixture
def only_draws(monkeypatch):
    """Treat a small model as one that is too wide for exact work."""
    monkeypatch.setattr(target, "_MOST_ROWS", 20_000)
    monkeypatch.setattr(target, "cost", lambda model: replace(pb.cost(model), fits=False))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), source=st.sampled_from(KINDS))
def test_an_exact_conversion_that_fits_is_the_result(kind, seed, source):
    model = awkward_model(source, seed, positive=kind == "rbm")
    result = pb.approximate(model, kind, max_size=pb.convert(model, kind).size or 1)
    assert result.kind == kind
    assert_same(model, result, normalized=kind == "bn")
    assert result.history.kl.tolist() == [0]


def test_a_minimal_network_counts_as_exact():
    assert divergence(ASIA, pb.approximate(pb.convert(ASIA, "spn"), "bn", max_size=ASIA.size)) < 1e-12


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), source=st.sampled_from(KINDS))
def test_on_a_graph_the_tables_are_the_models_own_conditionals(seed, source):
    model = awkward_model(source, seed)
    names = list(model.visible)
    bn = pb.approximate(model, "bn", parents=list(pairwise(names)))
    joints = [np.exp(log_table(one, names) - one.log_partition()) for one in (model, bn)]
    for i in range(len(names)):
        others = tuple(axis for axis in range(len(names)) if axis not in (i - 1, i))
        np.testing.assert_allclose(joints[0].sum(others), joints[1].sum(others), atol=1e-12)
    assert bn.history.kl.iloc[-1] == pytest.approx(divergence(model, bn), abs=1e-9)


@pytest.mark.parametrize(
    ("kind", "sizes"), [("bn", range(18, 70, 7)), ("fg", [20, 40]), ("spn", [9, 30, 60]), ("rbm", [9, 19, 45])]
)
def test_more_room_is_never_worse(kind, sizes):
    results = [pb.approximate(GRID, kind, max_size=size) for size in sizes]
    divergences = [divergence(GRID, result) for result in results]
    assert all(result.size <= size and result.kind == kind for result, size in zip(results, sizes, strict=True))
    assert divergences == sorted(divergences, reverse=True)
    assert divergences[-1] < divergences[0]
    assert [result.history.kl.iloc[-1] for result in results] == pytest.approx(divergences, abs=1e-9)


@pytest.mark.parametrize(
    ("kind", "learner", "options"),
    [
        ("bn", pb.learn.bayesian_network, {"method": "chow-liu"}),
        ("bn", pb.learn.bayesian_network, {}),
        ("rbm", pb.learn.rbm, {"hidden": 3}),
        ("spn", pb.learn.spn, {"max_size": 90}),
    ],
)
def test_it_beats_drawing_rows_and_learning_again(kind, learner, options):
    learned = learner(GRID.sample(20_000, seed=0), seed=0, **options)
    assert divergence(GRID, pb.approximate(GRID, kind, max_size=learned.size)) <= divergence(GRID, learned)


def test_an_rbm_for_a_model_with_zeros_and_one_with_units_to_spare():
    rbm = pb.approximate(ASIA, "rbm", hidden=3)
    assert rbm.weights.shape == (8, 3)
    assert rbm.variables["smoke"] == ASIA.variables["smoke"]
    assert divergence(ASIA, rbm) < 0.02
    square = pb.catalog.four_cycle()
    spare = pb.approximate(square, "rbm", hidden=6)
    assert spare.weights.shape == (4, 6)
    assert_same(square, spare)


def test_checked_draws_serve_where_marginals_are_out_of_reach(only_draws):
    chain = list(pairwise(GRID.variables))
    first, again = (pb.approximate(GRID, "bn", parents=chain, seed=3) for _ in range(2))
    assert all(np.array_equal(first.table(name), again.table(name)) for name in GRID.variables)
    for u, v in chain:
        assert 1e-6 < np.abs(first.query([u, v]).values - GRID.query([u, v]).values).max() < 0.02


def test_continuous_variables_need_an_spn():
    parts = [pb.Product([pb.Gaussian("x", mean, 1), pb.Gaussian("y", -mean, 1)]) for mean in np.linspace(-3, 3, 30)]
    spn = pb.SPN(pb.Sum(parts, np.full(30, 1 / 30)))
    with pytest.raises(pb.NotRepresentable, match="by an SPN"):
        pb.approximate(spn, "bn", max_size=20)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"kind": "bn", "max_size": 10}, pb.InvalidQuery, "the smallest has 16"),
        ({"kind": "bn", "hidden": 2}, pb.InvalidQuery, "RBM's hidden units"),
        ({"kind": "rbm", "hidden": 9, "max_size": 20}, pb.InvalidQuery, "over `max_size`"),
        ({"kind": "rbm", "parents": {}}, pb.InvalidQuery, "takes no `parents`"),
        ({"kind": "bn", "parents": {"xray": "lung"}, "max_size": 16}, pb.InvalidQuery, "18 entries"),
        ({"kind": "bn", "parents": {"xray": "lnug"}}, pb.InvalidQuery, "Did you mean 'lung'"),
        ({"kind": "bn", "max_size": -1}, pb.InvalidQuery, "above 0"),
    ],
)
def test_bad_limits_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        pb.approximate(ASIA, **arguments)


def test_a_comparison_marks_approximate_models_and_plots_them():
    report = pb.compare(ASIA, {"xray": "yes"}, representations=["bn", "rbm"], methods=[], approximate=36)
    rows = report.closeness.set_index("representation")
    assert rows.kl["bn"] == 0
    assert rows.kl["rbm"] == pytest.approx(divergence(ASIA, report.approximations[1]), abs=1e-9)
    assert 0 < rows.max_error["rbm"] < 0.2
    assert "approximate, with 35 parameters" in report.to_text()
    assert "Closeness against size" in report.to_html()
    lines = pb.drawing.kl_against_size(report, ax=Figure().subplots()).lines
    assert [(line.get_xdata()[0], line.get_xdata()[-1]) for line in lines] == [(16, 36), (8, 35)]


def test_the_command(command, tmp_path):
    path = tmp_path / "small.bif"
    status, output, _ = command("approximate", "asia", "bn", "--max-size", 30, "-o", path, "--json")
    assert status == 0
    assert json.loads(output)["kl"] == pytest.approx(divergence(ASIA, pb.load(path)), abs=1e-9)
    assert "22 entries" in command("approximate", "asia", "bn", "--parents", "either=tub, lung")[1]


@pytest.mark.parametrize("seed", [3, 4])
def test_it_beats_a_learner_that_allows_two_parents(seed):
    bn = random_network(seed, 8, functions=0.2, zeros=0.2)
    states = {name: list(variable.states) for name, variable in bn.variables.items()}
    learned = pb.learn.bayesian_network(bn.sample(20_000, seed=seed), seed=0, types=states, max_parents=2)
    assert divergence(bn, pb.approximate(bn, "bn", max_size=learned.size)) <= divergence(bn, learned)


@pytest.mark.parametrize(("kind", "count", "most_states", "seed"), [("fg", 7, 4, 1), ("fg", 7, 4, 23), ("mn", 8, 3, 0)])
@pytest.mark.parametrize("max_parents", [1, 2])
def test_it_beats_a_learner_whose_arcs_point_the_cheap_way(kind, count, most_states, seed, max_parents):
    model = pb.catalog.random_model(kind, count, (2, most_states), seed=seed)
    states = {name: list(variable.states) for name, variable in model.variables.items()}
    learned = pb.learn.bayesian_network(model.sample(20_000, seed=1), seed=0, types=states, max_parents=max_parents)
    assert divergence(model, pb.approximate(model, "bn", max_size=learned.size)) <= divergence(model, learned)


def test_it_beats_learnspn_where_few_cases_are_possible():
    bn = random_network(2, 8, functions=0.2, zeros=0.2)
    states = {name: list(variable.states) for name, variable in bn.variables.items()}
    learned = pb.learn.spn(bn.sample(20_000, seed=1), seed=0, types=states, method="learnspn")
    assert divergence(bn, pb.approximate(bn, "spn", max_size=learned.size)) <= divergence(bn, learned)


def test_among_many_variables_each_finds_its_neighbours(monkeypatch):
    monkeypatch.setattr("pgmbridge.approximation.networks._FEW_VARIABLES", 5)
    tree = pb.approximate(GRID, "bn", max_size=34)
    assert divergence(GRID, pb.approximate(GRID, "bn", max_size=60)) < divergence(GRID, tree) / 2
