"""Each sampler's joint distribution against enumeration, and its error bars against the truth."""

import numpy as np
import pytest
from scipy import stats

import pgmbridge as pb
from tests.oracle import Oracle

KINDS = ("bn", "mn", "fg", "rbm", "spn", "diagrams")


def small_model(kind, zeros, seed):
    if kind == "diagrams":
        return pb.convert(pb.catalog.random_spn(3, zeros=zeros, seed=seed), "bn")
    if kind == "rbm":
        return pb.catalog.random_rbm(3, 2, seed=seed)
    return pb.catalog.random_model(kind, n=5, states=(2, 3), zeros=zeros, seed=seed)


def some_evidence(model, seed):
    """One observation and one likelihood, which are possible together."""
    hard, soft = model.visible[-1], model.visible[0]
    weights = np.random.default_rng(seed).uniform(0.2, 2, len(model.variables[soft].states))
    return {hard: model.sample(1, seed=seed)[hard].tolist()[0], soft: pb.Likelihood(weights)}


def fit(model, frame, given):
    """The p-value of a chi-squared test of the rows against the whole joint posterior."""
    names = list(model.variables)
    expected = Oracle(model).joint(names, given) * len(frame)
    codes = [frame[name].astype(object).map(model.variables[name].code).to_numpy(int) for name in names]
    found, expected = (
        np.bincount(np.ravel_multi_index(codes, expected.shape), minlength=expected.size),
        expected.ravel(),
    )
    assert not found[expected == 0].any()
    common = expected >= 5
    rest = (found[~common].sum() - expected[~common].sum()) ** 2 / max(expected[~common].sum(), 5)
    return stats.chi2.sf(((found - expected)[common] ** 2 / expected[common]).sum() + rest, common.sum())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("method", "zeros", "options"),
    [
        ("ancestral", 0.3, {}),
        ("gibbs", 0.3, {"thin": 12}),
        ("gibbs", 0.0, {"thin": 12}),
        ("single-site-gibbs", 0.0, {"thin": 25}),
    ],
)
def test_joint_of_the_draws(kind, method, zeros, options):
    for seed in range(2):
        model = small_model(kind, zeros, seed)
        given = some_evidence(model, seed) if seed else None
        assert fit(model, model.sample(5000, given, method, seed, **options), given) > 1e-4


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["ancestral", "gibbs"])
def test_marginals_and_joint_tables_lie_within_their_error(kind, method):
    for seed in range(4):
        model = small_model(kind, 0.15 * seed, seed)
        given, oracle = some_evidence(model, seed), Oracle(model)
        found = model.marginals(given, method, tolerance=0.02, seed=seed)
        assert found.diagnostics.error <= 0.02
        for name, exact in oracle.marginals(given).items():
            assert found[name].values == pytest.approx(exact, abs=found.diagnostics.error)
        targets = [model.visible[1], model.visible[-1], model.visible[0]]
        table = model.query(targets, given, method, tolerance=0.02, seed=seed)
        assert table.values == pytest.approx(oracle.joint(targets, given), abs=table.diagnostics.error)


def test_the_test_of_fit_notices_a_small_bias():
    model = pb.catalog.sprinkler()
    first = next(iter(model.variables))
    assert fit(model, model.sample(5000, {first: pb.Likelihood([1, 1.3])}, seed=0), None) < 1e-4


@pytest.mark.parametrize("kind", ["mn", "bn", "spn", "diagrams"])
def test_chosen_blocks_may_overlap(kind):
    model = small_model(kind, 0.0, 3)
    names, given = list(model.variables), some_evidence(model, 3)
    frame = model.sample(5000, given, "gibbs", 0, thin=10, blocks=[names[:4], names[1:]])
    assert len(frame.diagnostics.blocks) == 2
    assert fit(model, frame, given) > 1e-4


def test_patches_cover_a_group_that_is_too_wide():
    model = pb.catalog.grid(3, 4, coupling=3.0, seed=1)
    frame = model.sample(5000, method="gibbs", seed=0, thin=20, block_entries=40)
    assert len(frame.diagnostics.blocks) > 1
    assert fit(model, frame, None) > 1e-4


@pytest.mark.parametrize("method", ["ancestral", "gibbs"])
def test_error_bars_cover_as_often_as_they_claim(method):
    model, given = pb.catalog.asia(), {"xray": "yes", "dysp": "yes"}
    exact, scores, misses = model.marginals(given).posterior.flat, [], 0
    for seed in range(150):
        found = model.marginals(given, method, n=10_000, seed=seed)
        gaps, errors = found.posterior.flat - exact, found.diagnostics.standard_errors
        scores.append(gaps[errors > 1e-6] / errors[errors > 1e-6])
        misses += np.abs(gaps).max() > found.diagnostics.error
    assert 0.92 < np.mean(np.abs(scores) < 1.96) < 0.98
    assert misses <= 3


def hybrid():
    parts = [
        pb.Product([pb.Categorical("c", p), pb.Categorical("d", p), pb.Gaussian("x", mean, 1.0), pb.Poisson("k", rate)])
        for p, mean, rate in (([0.8, 0.2], -2.0, 1.0), ([0.3, 0.7], 3.0, 6.0))
    ]
    return pb.SPN(pb.Sum(parts, [0.4, 0.6]), {"c": ["a", "b"], "d": ["a", "b"]})


@pytest.mark.parametrize("kind", ["spn", "bn", "mn"])
@pytest.mark.parametrize("method", ["ancestral", "gibbs", "single-site-gibbs"])
@pytest.mark.parametrize("given", [None, {"x": 0.2}, {"k": 3, "c": "a"}])
def test_continuous_variables_and_counts(kind, method, given):
    model = pb.convert(hybrid(), kind)
    exact, found = hybrid().marginals(given), model.marginals(given, method, seed=0)
    frame = model.sample(20_000, given, method, seed=0)
    assert found["d"].values == pytest.approx(exact["d"].values, abs=0.01)
    for name in "xk":
        assert found[name].mean == pytest.approx(exact[name].mean, abs=0.05)
        assert model.query(name, given, method, seed=1).std == pytest.approx(exact[name].std, abs=0.05)
        assert frame[name].std() == pytest.approx(exact[name].std, abs=0.1)
        if name not in (given or {}):
            conditional = hybrid().query(name, (given or {}) | {"d": "b"}).mean
            assert frame[name][frame["d"] == "b"].mean() == pytest.approx(conditional, abs=0.15)


@pytest.mark.parametrize("method", ["ancestral", "gibbs", "single-site-gibbs", "loopy", "mean-field"])
def test_energies_beyond_the_range_of_a_float(method):
    states = {name: [0, 1] for name in "abc"}
    factors = [(("a", "b"), [[5000, 5001], [9000, 9000]]), (("a",), [0, 3000]), (("c",), [-2000, -2001])]
    model = pb.MarkovNetwork.from_energies(states, factors)
    found = model.marginals(method=method, seed=0)
    assert found.posterior.flat == pytest.approx(model.marginals().posterior.flat, abs=0.01)


def test_an_rbm_whose_units_seldom_flip():
    """Its sweeps add only the changes to the fields."""
    rng = np.random.default_rng(0)
    model = pb.RBM(rng.normal(size=(9, 5)), rng.choice([-3.0, 3.0], 9), rng.choice([-4.0, 4.0], 5))
    frame = model.sample(20_000, {"v4": 1}, "gibbs", seed=0, thin=5)
    assert np.mean(np.diff(frame.diagnostics.traces, axis=2) != 0) < 0.2
    assert fit(model, frame, {"v4": 1}) > 1e-4


@pytest.mark.parametrize("method", ["ancestral", "gibbs"])
def test_undirected_diagrams_whose_tables_are_not_distributions(method):
    mn = pb.convert(small_model("diagrams", 0.0, 1), "mn")
    numbers = mn.structure.tables.weights.linear
    model = type(mn).from_structure(mn.variables, mn.structure.with_numbers(numbers * np.arange(1, len(numbers) + 1)))
    assert fit(model, model.sample(5000, None, method, 0, **({"thin": 12} if method == "gibbs" else {})), None) > 1e-4


def test_a_wide_tied_group_is_eliminated_once():
    model = pb.catalog.grid(9, 9, coupling=8.0)
    given = {model.visible[40]: model.variables[model.visible[40]].states[0]}
    found = model.marginals(given, "gibbs", seed=0)
    assert "independent" in found.diagnostics.how
    assert found.posterior.flat == pytest.approx(model.marginals(given).posterior.flat, abs=found.diagnostics.error)


@pytest.mark.parametrize("growth", [0, 4, 256])
def test_blocks_are_right_whether_no_message_is_stored_or_some_or_all(growth, monkeypatch):
    monkeypatch.setattr("pgmbridge.sampling.gibbs.sweep._GROWTH", growth)
    grid = pb.catalog.grid(3, 4)
    names = list(grid.variables)
    found = grid.marginals(method="gibbs", blocks=[names[:7], names[5:11]], n=8000, seed=0)
    assert found.posterior.flat == pytest.approx(grid.marginals().posterior.flat, abs=found.diagnostics.error)
