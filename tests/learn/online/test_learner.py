import itertools
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import sparse, stats

import pgmbridge as pb
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, SUM
from pgmbridge.core.leaves.moments import BMM
from pgmbridge.io.pgmb import load_checkpoint, save_checkpoint
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.online.state import State, Stream, merge
from pgmbridge.learn.online.updates import METHODS, match_moments

Learner = pb.learn.OnlineLearner


def mixed_rows(count, seed=0):
    rng = np.random.default_rng(seed)
    big = rng.random(count) < 0.3
    colour = np.where(rng.random(count) < np.where(big, 0.9, 0.1), "red", "blue")
    size, spots = rng.normal(np.where(big, 1060, 1000), 10), rng.poisson(np.where(big, 12, 2))
    return pd.DataFrame({"colour": colour, "size": size, "spots": spots})


def mixed_truth():
    def component(red, mean, rate):
        return pb.Categorical("colour", [1 - red, red]) * pb.Gaussian("size", mean, 10) * pb.Poisson("spots", rate)

    return pb.SPN(0.3 * component(0.9, 1060, 12) + 0.7 * component(0.1, 1000, 2), {"colour": ["blue", "red"]})


def induced_trees(circuit, node, case):
    """Each tree below a node that agrees with the case, as the entries that it uses: sums' edges, then tables."""
    kind, edges = circuit.kind[node], range(circuit.start[node], circuit.start[node + 1])
    if kind == SUM:
        return [(e, *rest) for e in edges for rest in induced_trees(circuit, circuit.child[e], case)]
    if kind < INDICATOR:
        return [
            sum(parts, ())
            for parts in itertools.product(*(induced_trees(circuit, circuit.child[e], case) for e in edges))
        ]
    if math.isnan(x := case[circuit.variable[node]]):
        return [()]
    return [(circuit.size + circuit.at[node] + int(x),)] if kind == CATEGORICAL else [()] * int(x == circuit.at[node])


def test_moment_matching_gives_the_known_moments():
    alpha = np.array([0.7, 2, 1.1])
    match_moments(alpha, np.array([0.1, 0.4, 0.2]), 0.7)
    total = alpha.sum()
    assert alpha / total == pytest.approx([0.17817982, 0.53289474, 0.28892544], abs=1e-8)
    assert (alpha * (alpha + 1)).sum() / (total * (total + 1)) == pytest.approx(0.06170599 + 0.33575318 + 0.12624773)


@pytest.mark.parametrize("size", [1e-3, 1, 1e9])
def test_a_certain_flow_is_the_conjugate_update_at_any_precision(size):
    alpha = np.array([size, 0.5, 0.0])
    match_moments(alpha, np.array([0.0, 1.0, 0.0]), 1.0)
    assert alpha == pytest.approx([size, 1.5, 0], rel=1e-6)


@given(st.integers(0, 999))
def test_moment_matching_equals_the_enumerated_posterior_on_a_dag(seed):
    circuit, rng = pb.catalog.random_spn(4, states=(2, 3), seed=seed).structure.normalized, np.random.default_rng(seed)
    state = State.of(circuit, BMM, 3.0)
    case = np.where(rng.random(4) < 0.25, np.nan, rng.integers(0, circuit.cards))
    groups = [np.arange(circuit.start[k], circuit.start[k + 1]) for k in circuit.sums]
    leaves = np.flatnonzero(circuit.kind == CATEGORICAL)
    groups += [circuit.size + circuit.at[k] + np.arange(circuit.cards[circuit.variable[k]]) for k in leaves]
    alpha = np.append(state.edges, state.tables)
    trees = induced_trees(circuit, circuit.root, case)
    odds = np.array([np.prod(alpha[list(tree)] / 3) for tree in trees])
    [predicted] = Stream(circuit, state, BMM, {}).learn(Cases.of(case[:, None]))
    assert predicted == pytest.approx(math.log(odds.sum()))
    for group in (group for group in groups if len(group) > 1):
        after = alpha[group] + np.array([np.isin(group, tree) for tree in trees])
        totals = after.sum(axis=1, keepdims=True)
        first, second = (odds / odds.sum() @ m for m in (after / totals, after * (after + 1) / (totals * (totals + 1))))
        expected = first * (first - second).sum() / (second - first**2).sum()
        np.testing.assert_allclose(np.append(state.edges, state.tables)[group], expected, rtol=1e-8)


def test_numeric_leaves_match_the_moments_of_a_simulated_posterior():
    spn = pb.SPN(0.4 * pb.Gaussian("x", 0, 1) * pb.Poisson("n", 2) + 0.6 * pb.Gaussian("x", 2, 1) * pb.Poisson("n", 5))
    circuit, rng, draws = spn.structure, np.random.default_rng(0), 400_000
    state = State.of(circuit, BMM, 6.0)
    rows = {
        (spn.variables.names[circuit.variable[k]], circuit.params[circuit.at[k]]): circuit.at[k] // 2
        for k in circuit.leaves
    }
    gaussians, poissons = [rows["x", 0], rows["x", 2]], [rows["n", 2], rows["n", 5]]
    mean, kappa, a, b = state.beliefs[gaussians, :4].T
    precision = rng.gamma(a, 1 / b, (draws, 2))
    centre, rate = rng.normal(mean, (kappa * precision) ** -0.5), rng.gamma([12, 30], 1 / 6, (draws, 2))
    odds = (stats.norm.pdf(1.2, centre, precision**-0.5) * stats.poisson.pmf(4, rate)) @ [0.4, 0.6]
    [predicted] = Stream(circuit, state, BMM, {}).learn(
        Cases.of(np.array([[{"x": 1.2, "n": 4.0}[name]] for name in spn.variables]))
    )
    assert predicted == pytest.approx(math.log(odds.mean()), abs=0.003)
    (mean, kappa, a, b), (level, weight) = state.beliefs[gaussians, :4].T, state.beliefs[poissons, :2].T
    matched = [(centre, mean, b / (kappa * (a - 1))), (precision, a / b, a / b**2), (rate, level, level / weight)]
    for values, expectation, variance in matched:
        assert np.average(values, 0, odds) == pytest.approx(expectation, abs=0.005)
        assert np.average((values - expectation) ** 2, 0, odds) == pytest.approx(variance, rel=0.012)


@pytest.mark.parametrize(("method", "slack"), [("bmm", 0.03), ("em", 0.1), ("sgd", 0.1), ("eg", 0.1)])
def test_a_mixed_distribution_is_learned_in_one_pass(method, slack):
    data, test = mixed_rows(20_000), mixed_rows(3000, seed=1)
    learner = Learner(data[:300], method, seed=0)
    learner.update(data.mask(np.random.default_rng(0).random(data.shape) < 0.1))
    assert learner.model.log_prob(test).mean() > mixed_truth().log_prob(test).mean() - slack
    assert learner.model.log_partition() == pytest.approx(0, abs=1e-12)
    assert learner.history["predictive"].iloc[-20:].mean() > learner.history["predictive"].iloc[0]


@pytest.mark.parametrize("method", METHODS)
def test_chunking_and_resuming_change_nothing(method, tmp_path):
    data = mixed_rows(700)
    whole, pieces = Learner(data, method, seed=3), Learner(data, method, seed=3)
    predicted = whole.update(data)
    first = [pieces.update(data.iloc[0]), pieces.update(data.iloc[1].to_dict()), pieces.update(data.iloc[2].tolist())]
    early = pieces.model
    pieces.update(data[3:300].to_dict("records"))
    pieces.update(data[:0])
    pieces.save(tmp_path / "half.pgmb")
    assert pb.load(tmp_path / "half.pgmb").log_prob(data) == pytest.approx(pieces.log_prob(data))
    pieces = Learner.load(tmp_path / "half.pgmb")
    assert [*first, *pieces.update(data[300:])] == pytest.approx([*predicted[:3], *predicted[300:]], rel=1e-9)
    pd.testing.assert_frame_equal(pieces.history, whole.history)
    assert len(early.history) == 3
    assert (pieces.rows, pieces.history.index[-1]) == (700, 700)
    assert whole.history["predictive"].iloc[0] == pytest.approx(predicted[:4].mean())


def test_a_start_without_a_sample_does_not_collapse_to_independence(tmp_path):
    rng = np.random.default_rng(0)
    rates = np.full((4, 80), 0.02) + 0.6 * np.kron(np.eye(4), np.arange(20) < 6)
    rows = (rng.random((3000, 80)) < rates[rng.integers(4, size=3000)]).astype(int)
    whole, pieces, independent = (Learner(80, seed=0, width=width) for width in (8, 8, 1))
    pieces.update(rows[:60])
    pieces.save(tmp_path / "early.pgmb")
    assert Learner.load(tmp_path / "early.pgmb").update(rows[60:]) == pytest.approx(whole.update(rows)[60:])
    assert whole.log_prob(rows).mean() > independent.update(rows)[-1000:].mean() + 2


def test_a_bad_chunk_teaches_nothing_and_an_impossible_row_is_skipped():
    learner = Learner(pb.SPN(pb.Categorical("x", [0.5, 0.5, 0]), {"x": ["a", "b", "c"]}), prior=2)
    with pytest.raises(pb.InvalidQuery, match="'d'"):
        learner.update([{"x": "a"}, {"x": "d"}])
    assert learner.update([{"x": "c"}, {"x": "a"}]).tolist() == [-np.inf, math.log(0.5)]
    assert learner.model.query("x").values == pytest.approx([2 / 3, 1 / 3, 0])


@pytest.mark.parametrize("method", METHODS)
def test_repeated_values_and_outliers_leave_a_proper_model(method):
    learner = Learner(pd.DataFrame({"x": [0.5, 1.5, 2.25]}), method, seed=0)
    learner.update(pd.DataFrame({"x": [1.5] * 3000 + [1e12, -1e150, 1e300, 1.5]}))
    assert np.isfinite(learner.model.log_prob({"x": 1.5}))


@pytest.mark.parametrize("most", [1, 5])
def test_sparse_rows_teach_what_dense_ones_do(most):
    rng = np.random.default_rng(0)
    dense = rng.integers(1, most + 1, (200, 12)) * (rng.random((200, 12)) < 0.2)
    thin = Learner(sparse.coo_matrix(dense), seed=0)
    full = Learner(thin.model, prior=2)
    assert thin.update(sparse.csc_array(dense)) == pytest.approx(full.update(dense))
    assert thin.log_prob(sparse.csr_array(dense)) == pytest.approx(full.model.log_prob(dense))
    with pytest.raises(pb.InvalidQuery, match="holds -"):
        thin.update(sparse.csr_array(-dense))


def test_a_hundred_thousand_sparse_variables_are_never_held_densely():
    words = sparse.random_array((300, 100_000), density=1e-3, format="csr", rng=0) > 0
    learner = Learner(100_000, seed=0, depth=1, width=2)
    first = learner.update(words[:101])[0]
    tracemalloc.start()
    predicted = learner.update(words)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * math.prod(words.shape) / 5
    assert predicted[-1] > first / 10


def test_merging_is_exact_where_the_posterior_is_conjugate():
    circuit = pb.SPN(pb.Categorical("c", [0.3, 0.7]) * pb.Gaussian("x", 1e6, 2) * pb.Poisson("n", 3), {"c": [0, 1]})
    cells = circuit.sample(90, seed=0).to_numpy(float).T
    prior, whole, *parts = (State.of(circuit.structure, BMM, 2.0) for _ in range(5))
    for state, share in zip([whole, *parts], [cells, *np.split(cells, 3, axis=1)], strict=True):
        Stream(circuit.structure, state, BMM, {}).learn(Cases.of(share))
    for merged, expected in zip(merge(circuit.structure, prior, parts), whole, strict=True):
        np.testing.assert_allclose(merged, expected, rtol=1e-7)


def test_merging_posteriors_that_lost_precision_keeps_their_mean():
    circuit = pb.SPN(pb.Categorical("c", [0.99, 0.01]), {"c": [0, 1]}).structure
    prior = State.of(circuit, BMM, 1000.0)
    merged = merge(circuit, prior, [prior._replace(tables=prior.tables / 5)] * 10)
    assert merged.tables == pytest.approx([198, 2])


@pytest.mark.parametrize("damage", [lambda a: a[:-1], lambda a: -a, lambda a: a * np.nan, lambda a: a[::-1]])
def test_a_damaged_checkpoint_is_refused(damage, tmp_path):
    Learner(3, seed=0).save(path := tmp_path / "learner.pgmb")
    model, options, arrays = load_checkpoint(path)
    save_checkpoint(model, path, options, arrays | {"tables": damage(arrays["tables"])})
    with pytest.raises(pb.FormatError):
        Learner.load(path)


@pytest.mark.parametrize(
    ("start", "options", "message"),
    [
        (3, {"method": "adam"}, "Unknown method"),
        (3, {"learning_rate": 0.1}, "no `learning_rate`"),
        (3, {"prior": 0}, "above 0"),
        (pb.catalog.asia(), {}, "convert"),
        ([0, 1, 1], {}, "One case"),
        ("data.csv", {}, "load_data"),
        ({"x": pb.Variable("x", (), "continuous")}, {}, "scale"),
    ],
)
def test_bad_requests_are_refused(start, options, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        Learner(start, **options)
