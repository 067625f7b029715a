"""The routes that only large junction trees take: threads, lists of products, slices and refusals."""

import concurrent.futures
import itertools
import math
import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.core.evidence import Evidence
from tests import published
from tests.benchmarks.harness import leaf_evidence
from tests.oracle import Oracle


def dense(seed, zeros=0.0, scale=1.0, cards=(2, 3, 2, 9, 2, 4, 2, 2, 5, 3, 2, 2, 2, 2, 2)):
    """A nearly complete graph, small enough to enumerate but with cliques of many blocks."""
    rng, states = np.random.default_rng(seed), {f"x{i}": range(card) for i, card in enumerate(cards)}
    factors = []
    for i, a in enumerate(states):
        for j, b in enumerate(list(states)[:i]):
            if rng.random() < 0.85:
                energy = scale * rng.random((cards[i], cards[j]))
                energy[1:, 1:][rng.random((cards[i] - 1, cards[j] - 1)) < zeros] = np.inf
                factors.append(((a, b), energy))
    return pb.MarkovNetwork.from_energies(states, factors)


def assert_marginals(model, oracle, evidence):
    marginals = model.marginals(evidence)
    for name, expected in oracle.marginals(evidence).items():
        np.testing.assert_allclose(marginals[name].values, expected, rtol=1e-9, atol=1e-200)


@pytest.fixture(
    scope="module", params=[(0, 0.0, 1.0), (1, 0.15, 1.0), (2, 0.05, 400.0)], ids=["dense", "sparse", "logs"]
)
def numbers(request):
    return request.param, Oracle(dense(*request.param))


@pytest.fixture
def on_threads(monkeypatch):
    monkeypatch.setattr("pgmbridge.inference.junction.program._LARGE_JOIN", 2e-6)
    monkeypatch.setattr("pgmbridge.core.parallel._LEAST_WORK", 2000)


def test_fresh_and_kept_trees_agree_with_enumeration(numbers, monkeypatch, on_threads):
    model, oracle = dense(*numbers[0]), numbers[1]
    evidence = {"x0": 0, "x3": pb.Likelihood(np.arange(1.0, 10))}
    assert_marginals(model, oracle, evidence)
    best = model.mpe(evidence, ["x1", "x8", "x14"])
    assert best.log_prob == pytest.approx(oracle.best_log_prob(["x1", "x8", "x14"], evidence), rel=1e-9)
    for _ in range(60):
        model.marginals()
    assert model.engine._reuse.whole.is_pruned == (numbers[0][1] > 0)
    monkeypatch.setattr("pgmbridge.inference.junction.reuse._LEAST_FRESH", math.inf)
    assert_marginals(model, oracle, evidence)
    np.testing.assert_allclose(model.query("x9", evidence).values, oracle.joint(["x9"], evidence), rtol=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_a_kept_tree_forgets_the_evidence_of_earlier_questions(seed):
    model = pb.catalog.random_model("bn" if seed % 2 else "mn", 8, (1, 4), zeros=0.3 * (seed % 3), seed=seed)
    oracle, rng = Oracle(model), np.random.default_rng(seed)
    for row in model.sample(60, seed=seed).to_dict("records"):
        evidence = {name: row[name] for name in row if rng.random() < 0.3}
        for name in [name for name in row if rng.random() < 0.15]:
            evidence[name] = pb.Likelihood(rng.random(len(oracle.states[name])) + 0.01)
        if rng.random() < 0.3:  # which may be impossible, and then leaves a pass unfinished
            model.log_partition({name: rng.choice(oracle.states[name]) for name in row})
        assert_marginals(model, oracle, evidence)
    assert model.engine._reuse.whole is not None


def test_threads_do_not_change_a_bit(on_threads):
    answers = []
    for threads in (1, 3):
        with pb.settings.using(threads=threads):
            answers.append(dense(0).marginals().posterior.flat)
    np.testing.assert_array_equal(*answers)


def test_slices_under_a_small_memory_budget(numbers):
    model, oracle, evidence = dense(*numbers[0]), numbers[1], {"x0": 0, "x3": pb.Likelihood(np.arange(1.0, 10))}
    free = [name for name in model.variables if name != "x0"]
    with pb.settings.using(memory=200_000):
        assert_marginals(model, oracle, evidence)
        joint = model.query(["x3", "x8"], evidence).values
        np.testing.assert_allclose(joint, oracle.joint(["x3", "x8"], evidence), rtol=1e-9, atol=1e-200)
        assert model.mpe(evidence).log_prob == pytest.approx(oracle.best_log_prob(free, evidence), rel=1e-9)
        rows = [{"x0": 0}, {"x3": 0, "x8": 0}]
        np.testing.assert_allclose(model.log_prob(pd.DataFrame(rows)), [oracle.log_prob(r) for r in rows], rtol=1e-9)
        draws = model.sample(1000, evidence, seed=0)
    for name in ("x3", "x8", "x14"):
        shares = np.bincount(draws[name], minlength=len(oracle.states[name])) / 1000
        np.testing.assert_allclose(shares, oracle.joint([name], evidence), atol=0.06)


@pytest.mark.parametrize("coupling", [1, 500], ids=["plain", "logs"])
def test_a_long_tree_under_a_small_memory_budget_runs_in_stages(coupling):
    roomy, tight = (pb.catalog.grid(60, 10, coupling) for _ in range(2))
    evidence, targets = {"x7_3": 1, "x50_0": pb.Likelihood([1, 5])}, ["x0_0", "x1_1"]
    expected = roomy.marginals(evidence).posterior.flat, roomy.query(targets, evidence), roomy.query("x30_5", evidence)
    assert pb.cost(roomy).memory > 1.5e6
    with pb.settings.using(memory=1e6, seconds=5):
        found = tight.marginals(evidence).posterior.flat, tight.query(targets, evidence), tight.query("x30_5", evidence)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-11)


def findings(count, causes, parents):
    """Hidden variables that each depend on a few of the same causes, so that one clique receives many messages."""
    rng, states = np.random.default_rng(0), {f"x{i}": range(2) for i in range(causes + count)}
    scopes = [[f"x{i}" for i in (*rng.choice(causes, parents, replace=False), causes + k)] for k in range(count)]
    return pb.MarkovNetwork.from_energies(states, [(scope, rng.random([2] * len(scope))) for scope in scopes])


def two_layers(few, many):
    """A complete bipartite graph, whose messages are all large and all go to one clique."""
    rng, states = np.random.default_rng(0), {f"x{i}": range(2) for i in range(few + many)}
    pairs = [(f"x{i}", f"x{j}") for i in range(few) for j in range(few, few + many)]
    return pb.MarkovNetwork.from_energies(states, [(pair, rng.random((2, 2))) for pair in pairs])


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("make", "memory"), [(lambda: findings(600, 17, 6), 2e7), (lambda: two_layers(16, 100), 2.5e7)], ids=["few", "all"]
)
def test_a_clique_that_receives_many_messages_stays_within_the_memory_budget(make, memory):
    expected, model = make().marginals().posterior.flat, make()
    with pb.settings.using(memory=memory):
        assert peak_bytes(model.marginals) < memory
        np.testing.assert_allclose(model.marginals().posterior.flat, expected, atol=1e-12)


def test_a_clique_of_hundreds_of_tables_agrees_with_enumeration():
    rng, states = np.random.default_rng(0), {f"x{i}": range(2) for i in range(11)}
    factors = [(scope, 0.2 * rng.random((2, 2, 2, 2))) for scope in itertools.combinations(states, 4)]
    model = pb.MarkovNetwork.from_energies(states, factors)
    assert_marginals(model, Oracle(model), {"x3": pb.Likelihood([1, 4])})


def test_lists_of_products_stay_within_the_memory_budget():
    rng, states = np.random.default_rng(0), dict.fromkeys("abcd", range(300))
    factors = [(tuple(pair), rng.random((300, 300)) < 0.25) for pair in ("ab", "bc", "cd", "da")]
    model = pb.MarkovNetwork(states, factors)
    with pb.settings.using(memory=3.5e7):
        assert peak_bytes(lambda: [model.marginals() for _ in range(100)]) < 3.5e7
    assert model.engine._reuse.whole.is_pruned


def test_the_cost_of_a_long_chain_counts_what_each_small_table_takes():
    pb.catalog.chain(10).marginals()
    chain = pb.catalog.chain(3000)
    assert 0.5 < peak_bytes(chain.marginals) / pb.cost(chain).memory < 2


@pytest.mark.parametrize("kind", ["bn", "mn"])
def test_expected_counts_are_summed_posteriors_of_table_entries(kind):
    model, rng = pb.catalog.random_model(kind, 7, (1, 3), zeros=0.2, seed=3), np.random.default_rng(0)
    oracle, names, tables = Oracle(model), list(model.variables), model.structure.tables
    cells = model.sample(30, seed=0).to_numpy(float).T.copy()
    cells[1:][rng.random(cells[1:].shape) < 0.4] = np.nan
    masses, expected = rng.random(30), []
    for case in cells.T:
        known = {name: int(value) for name, value in zip(names, case, strict=True) if not math.isnan(value)}
        expected.append(np.concatenate([oracle.joint([names[v] for v in s], known).ravel() for s in tables.scopes]))
    np.testing.assert_allclose(model.engine.expected_counts(cells, masses)[0], masses @ expected, atol=1e-12)
    np.testing.assert_allclose(model.engine.factor_marginals(Evidence(cells[:, 0].copy()))[0], expected[0], atol=1e-12)


def test_rows_of_a_model_whose_whole_tree_is_out_of_reach():
    grid, rng = pb.catalog.grid(45), np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(3, 45 * 45)), columns=list(grid.variables)).astype(float)
    filled = grid.impute(holed := rows.mask(np.arange(45 * 45) % 3 == np.arange(3)[:, None]))
    marginals = grid.marginals(holed.iloc[1].dropna().to_dict())
    assert filled.iloc[1].tolist() == [marginals[name].values.argmax() for name in grid.variables]


@pytest.mark.parametrize("model", [lambda: pb.catalog.grid(60), lambda: pb.catalog.random_rbm(100, 50, 0.01)])
def test_a_refusal_advises_only_a_method_that_its_call_takes(model):
    model = model()
    first = model.visible[0]
    calls = {
        "gibbs": [model.marginals, lambda: model.query(first), lambda: model.sample(1)],
        "mini-bucket": [model.log_partition],
        None: [lambda: model.log_prob({first: 0}), lambda: model.impute([{first: None}])],
    }
    for method, refused in calls.items():
        for call in refused:
            with pb.settings.using(seconds=0.01), pytest.raises(pb.TooLarge, match=r"width \d+ with|2\^50") as raised:
                call()
            assert re.findall(r"'([a-z-]+)'", str(raised.value)) == ([method] if method else [])


def test_a_large_rbm_with_sparse_weights_is_summed_along_its_graph():
    rng = np.random.default_rng(0)
    weights = np.diag(rng.normal(size=200))
    rbm = pb.RBM(weights, rng.normal(size=200), rng.normal(size=200))
    b, c = rbm.visible_bias, rbm.hidden_bias
    assert rbm.log_partition() == pytest.approx(
        np.log(1 + np.exp(b) + np.exp(c) + np.exp(b + c + np.diag(weights))).sum()
    )


def test_an_rbm_of_many_blocks_agrees_with_its_markov_network():
    rbm, evidence = pb.catalog.random_rbm(40, 13), {"v0": 1, "h1": pb.Likelihood([1, 3]), "v2": pb.Likelihood([0, 2])}
    mn, targets = pb.convert(rbm, "mn"), ["v5", "h12", "v2", "v9", "h0"]
    assert rbm.log_partition(evidence) == pytest.approx(mn.log_partition(evidence), rel=1e-12)
    np.testing.assert_allclose(rbm.query(targets, evidence).values, mn.query(targets, evidence).values, atol=1e-12)
    ones = mn.marginals(evidence).posterior.flat[1::2]
    np.testing.assert_allclose(rbm.marginals(evidence).posterior.flat[1::2], ones, atol=1e-12)
    np.testing.assert_allclose(rbm.sample(10_000, evidence, seed=0).mean(), ones, atol=0.02)


def test_queries_from_several_threads():
    bn = pb.catalog.random_model("bn", 40, (2, 4), seed=5)
    questions = leaf_evidence(bn, 300)
    expected = [pb.convert(bn, "mn").marginals(evidence).posterior.flat for evidence in questions[:20]]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda evidence: bn.marginals(evidence).posterior.flat, questions[::-1]))
    np.testing.assert_allclose(answers[::-1][:20], expected, atol=1e-12)


def test_every_public_network_gives_all_marginals(shared_data):
    paths = sorted((shared_data / "bn").glob("*.bif.gz"))
    assert len(paths) == 20
    for path in paths:
        bn = pb.load(path)
        [evidence] = leaf_evidence(bn, 1)
        marginals = bn.marginals(evidence)
        for name in [name for name in bn.variables if name not in evidence][:: len(bn.variables) // 3]:
            state = bn.variables[name].states[0]
            ratio = math.exp(bn.log_partition(evidence | {name: state}) - bn.log_partition(evidence))
            assert marginals[name][state] == pytest.approx(ratio, abs=1e-9), path.name


@pytest.mark.parametrize("name", ["Grids_12", "CSP_11", "Alchemy_11", "Promedus_24", "Segmentation_11", "DBN_11"])
def test_published_answers(shared_data, name):
    path = shared_data / "uai" / "uai2014" / f"{name}.uai"
    model = pb.load(path)
    evidence, (expected, rounding) = pb.load_evidence(f"{path}.evid", model), published.log_partition(path)
    assert model.log_partition(evidence) == pytest.approx(expected, abs=rounding)
    np.testing.assert_allclose(model.marginals(evidence).posterior.flat, published.marginals(path), atol=1e-6)
