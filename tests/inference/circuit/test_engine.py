import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp

import pgmbridge as pb
from pgmbridge.core.leaves.ziggurat import WIDTHS
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit import engine
from pgmbridge.inference.circuit.flows import FlowPass
from tests.inference.circuit.agreement import assert_drawn_from, assert_exact
from tests.inference.circuit.examples import hidden_chain, mixed_spn, tangled_spn
from tests.oracle import Oracle


@pytest.mark.parametrize("spread", [0, 300])
@pytest.mark.parametrize("seed", range(8))
def test_answers_agree_with_enumeration(seed, spread):
    assert_exact(tangled_spn(seed, spread=spread), seed)


@pytest.mark.parametrize("seed", range(10))
def test_branch_and_bound_agrees_with_enumeration(seed, monkeypatch):
    monkeypatch.setattr(engine, "_SEARCH_SECONDS", 0)
    assert_exact(tangled_spn(seed, 7, zeros=0.1, sharp=0.1 * seed), seed, hard=0.1)


def test_a_single_leaf():
    assert_exact(pb.SPN(pb.Categorical("a", [0.2, 0.5, 0.3])), 0)
    assert_exact(pb.SPN(pb.Indicator("a", 1), {"a": [0, 1]}), 0)


@pytest.mark.parametrize("seed", range(4))
def test_weights_and_leaves_beyond_the_range_of_a_float(seed):
    spn, rng = tangled_spn(seed, sharp=0.6), np.random.default_rng(seed)
    c = spn.structure
    weights = np.where(np.isin(c.parent, c.sums), rng.uniform(-2000, 2000, c.size), 0)
    tables = rng.uniform(-2000, 0, len(c.tables))
    for leaf in np.flatnonzero(c.kind == 4):
        entries = slice(c.at[leaf], c.at[leaf] + c.cards[c.variable[leaf]])
        tables[entries] -= logsumexp(tables[entries])
    extreme = replace(c, weights=Weights(weights, in_logs=True), tables=Weights(tables, in_logs=True))
    assert_exact(pb.SPN.from_structure(spn.variables, extreme), seed)


def test_a_deep_chain_under_full_evidence():
    length, spn = 5000, hidden_chain(5000)
    row = spn.sample(1, seed=0).iloc[0]
    emit, move, message, expected = np.array([[0.8, 0.2], [0.2, 0.8]]), np.array([[0.9, 0.1], [0.1, 0.9]]), 0.5, 0.0
    for t in range(length - 1):
        message = message * emit[:, row[f"x{t}"]]
        expected, message = expected + np.log(message.sum()), message / message.sum() @ move
    given = row.drop(f"x{length - 1}").to_dict()
    assert expected < -2000
    assert spn.log_prob(given) == pytest.approx(expected, rel=1e-12)
    assert spn.log_prob(pd.DataFrame([given] * 3)) == pytest.approx([expected] * 3, rel=1e-12)
    assert spn.query(f"x{length - 1}", given).values == pytest.approx(message @ emit, abs=1e-10)


def test_evidence_that_parts_two_clusters_by_1e_3000_and_brings_them_back():
    clusters = [pb.Product(pb.Categorical(f"x{v}", p) for v in range(2001)) for p in ([0.999, 0.001], [0.001, 0.999])]
    spn, given = pb.SPN(pb.Sum(clusters, [1, 3])), {f"x{v}": int(v > 1000) for v in range(1, 2001)}
    assert spn.query("x0", given)[1] == pytest.approx(0.25 * 0.001 + 0.75 * 0.999)
    assert spn.log_prob(pd.DataFrame([given]))[0] == pytest.approx(1000 * np.log(0.999 * 0.001))
    assert spn.impute(pd.DataFrame([given | {"x0": np.nan}]))["x0"][0] == 1


def mixed_logs(kind, size, visits):
    """The log weight of each of the three trees of `mixed_spn`."""
    first = np.log(3 * np.array([0.9, 0.1])[kind]) + stats.norm.logpdf(size) + stats.poisson.logpmf(visits, 2.5)
    second = np.log(2 * np.array([0.2, 0.8])[kind]) + stats.poisson.logpmf(visits, 7.2)
    return np.array(
        [first, second + np.log(3) + stats.norm.logpdf(size, 1.5, 0.5), second + stats.norm.logpdf(size, 5, 2)]
    )


def test_gaussian_and_poisson_densities():
    spn = mixed_spn()
    frame = pd.DataFrame({"kind": [0, 1, 1, 0, 1], "size": [0.3, -400, 1e12, 2, 2], "visits": [0, 3, 900, 2.5, -1]})
    expected = logsumexp(mixed_logs(*(frame[name].to_numpy() for name in frame)), axis=0) - np.log(11)
    np.testing.assert_allclose(spn.log_prob(frame), expected, rtol=1e-13)
    np.testing.assert_allclose([spn.log_prob(row) for row in frame.to_dict("records")], expected, rtol=1e-13)


def test_the_posterior_of_a_continuous_variable():
    spn, given = mixed_spn(), {"kind": 1, "visits": 4}
    shares = np.array([0.3 * stats.poisson.pmf(4, 2.5), *(np.array([4.8, 1.6]) * stats.poisson.pmf(4, 7.2))])
    mean = shares @ [0, 1.5, 5] / shares.sum()
    posterior, draws = spn.query("size", given), spn.sample(4000, given, seed=0)
    assert posterior.mean == pytest.approx(mean)
    assert spn.impute(pd.DataFrame([given | {"size": np.nan}]))["size"][0] == pytest.approx(mean)
    cdf = lambda x: stats.norm.cdf(x[:, None], [0, 1.5, 5], [1, 0.5, 2]) @ shares / shares.sum()  # noqa: E731
    assert stats.kstest(draws["size"], cdf).pvalue > 1e-3
    assert spn.sample(20_000, seed=0)["visits"].mean() == pytest.approx((3 * 2.5 + 8 * 7.2) / 11, abs=0.1)


def test_the_mode_with_gaussians_and_counts():
    def lowest(kind, visits):
        return optimize.minimize_scalar(lambda x: -logsumexp(mixed_logs(kind, x, visits)), (1, 1.5), tol=1e-10).fun

    best = mixed_spn().mpe()
    assert best.log_prob == pytest.approx(-min(lowest(k, n) for k in (0, 1) for n in range(12)) - np.log(11), abs=1e-10)
    assert mixed_spn().log_prob(best.assignment) == pytest.approx(best.log_prob)


def gaussian_pair(count):
    return pb.SPN(pb.Sum(pb.Product(pb.Gaussian(f"x{v}", mean) for v in range(count)) for mean in (0, 1)))


def test_a_mode_between_the_means():
    assert list(gaussian_pair(2).mpe().assignment.values()) == pytest.approx([0.5, 0.5], abs=1e-5)
    along = optimize.minimize_scalar(lambda x: -logsumexp([-4.5 * x**2, -4.5 * (1 - x) ** 2]), (0, 0.1), tol=1e-10)
    assert gaussian_pair(9).mpe().log_prob == pytest.approx(-along.fun - np.log(2) - 4.5 * np.log(2 * np.pi), abs=1e-9)
    assert not gaussian_pair(9).mpe(method="max-product").exact


def test_max_product_can_miss():
    no, yes = pb.Indicator("a", 0), pb.Indicator("a", 1)
    spn = pb.SPN(pb.Sum([no, pb.Product([yes]), pb.Product([yes])], [0.4, 0.3, 0.3]))
    quick, best = spn.mpe(method="max-product"), spn.mpe()
    assert (quick.assignment, np.exp(quick.log_prob), quick.exact) == ({"a": 0}, pytest.approx(0.4), False)
    assert (best.assignment, np.exp(best.log_prob), best.exact) == ({"a": 1}, pytest.approx(0.6), True)
    assert spn.structure.child[spn.selected_tree(method="max-product")].tolist() == [0]
    assert spn.structure.child[spn.selected_tree()].tolist() == [1, 2]


def test_independent_parts_are_searched_apart():
    def mixture(k):
        tables = [[0.9, 0.1], [0.3, 0.7], [0.2, 0.8]]
        return pb.Sum(pb.Categorical(f"a{k}", p) * pb.Categorical(f"b{k}", p) for p in tables)

    with pb.settings.using(seconds=20):
        assert pb.SPN(pb.Product(map(mixture, range(200)))).mpe().log_prob == pytest.approx(200 * np.log(1.14 / 3))


def test_a_search_past_the_budget_is_refused():
    with pb.settings.using(seconds=0.05), pytest.raises(pb.TooLarge, match="method='search'"):
        hidden_chain(400, stay=0.55).mpe()


@pytest.mark.parametrize("make", [lambda: tangled_spn(1, zeros=0), lambda: tangled_spn(2, 6, 0, spread=100), mixed_spn])
def test_flows_are_derivatives(make):
    spn, rng = make(), np.random.default_rng(0)
    c, cells, counts = spn.structure, spn.sample(300, seed=0).to_numpy(float).T.copy(), rng.random(300)
    cells[rng.random(cells.shape) < 0.3] = np.nan
    passes = FlowPass(c)
    flows = passes.flows(cells, counts)

    def slope(change):
        return counts @ (passes.log_weights(cells, change(1e-6)) - passes.log_weights(cells, change(-1e-6))) / 2e-6

    def moved(values, at, step):
        return values + step * (np.arange(len(values)) == at)

    def reweighted(edge, step):
        return replace(c, weights=Weights(moved(c.weights.logs, edge, step), in_logs=True))

    for k in np.flatnonzero(np.isin(c.parent, c.sums))[-15:]:
        assert flows.edges[k] == pytest.approx(slope(lambda step, k=k: reweighted(k, step)), abs=1e-4)
    for k in range(min(len(c.tables), 15)):
        change = lambda step, k=k: replace(c, tables=Weights(moved(c.tables.logs, k, step), in_logs=True))  # noqa: E731
        assert flows.tables[k] == pytest.approx(slope(change), abs=1e-4)
    for k, (mean, std) in enumerate(c.params.reshape(-1, 2)):
        total, first, second = flows.statistics[4 * k : 4 * k + 3]
        slopes = [slope(lambda step, i=i: replace(c, params=moved(c.params, i, step))) for i in (2 * k, 2 * k + 1)]
        expected = [first / std**2, second / std**3 - total / std] if std else [first / mean, 0]
        assert slopes == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("file", "expected"), [("psdd/nltcs.psdd.gz", -6.044764), ("deeprob/nltcs.json", -6.420404)])
def test_published_circuits(shared_data, file, expected):
    spn = pb.load(shared_data / "circuits" / file)
    rows = np.loadtxt(next((shared_data / "density").rglob("nltcs.test*")), delimiter=",")
    assert spn.log_prob(rows).mean() == pytest.approx(expected, abs=2e-6)
    assert spn.is_selective == file.startswith("psdd")
    assert spn.mpe().log_prob == pytest.approx(spn.log_prob(np.indices([2] * 16).reshape(16, -1).T).max())


def test_draws_from_wide_sums_and_leaves():
    rng = np.random.default_rng(0)
    tables, weights = rng.dirichlet([0.3] * 40, 70) * (rng.random(40) > 0.2), rng.random(70) * (rng.random(70) > 0.2)
    leaves = [pb.Categorical("a", p / p.sum()) for p in tables]
    spn = pb.SPN(pb.Sum([pb.Indicator("k", k) * leaf for k, leaf in enumerate(leaves)], weights))
    assert_drawn_from(spn.sample(200_000, seed=0), Oracle(spn).joint(["k", "a"]))
    assert spn.sample(0).shape == (0, 2)


def test_threads_change_nothing():
    spn, results = hidden_chain(60), []
    for threads in (1, 3):
        with pb.settings.using(threads=threads):
            frame = spn.sample(30_001, seed=5)
            results.append((frame.to_numpy(), *spn.engine.passes.flows(frame.to_numpy(float).T)))
    assert all(itertools.starmap(np.array_equal, zip(*results, strict=True)))


def test_gaussian_draws_are_normal_into_the_tails():
    draws = pb.SPN(pb.Gaussian("x", 3, 2) * pb.Gaussian("y")).sample(2_000_000, seed=0) - [3, 0]
    z, edges = (
        (draws / [2, 1]).to_numpy(),
        np.array([-np.inf, *np.linspace(-4.4, 4.4, 221)[[0, *range(9, 212), -1]], np.inf]),
    )
    assert stats.chisquare(np.histogram(z, edges)[0], z.size * np.diff(stats.norm.cdf(edges))).pvalue > 1e-3
    assert abs(np.corrcoef(z.T)[0, 1]) < 0.003
    heights = np.exp(-0.5 * WIDTHS**2)
    np.testing.assert_allclose(WIDTHS[1:-1] * np.diff(heights[1:]), WIDTHS[0] * heights[1], rtol=1e-8)
