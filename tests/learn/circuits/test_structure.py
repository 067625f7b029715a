import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import pgmbridge as pb
from pgmbridge.core.binning import as_histograms
from pgmbridge.core.variables import Domain
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.learn.cases import from_table
from pgmbridge.learn.circuits.coding import Coding
from pgmbridge.learn.circuits.hidden_trees import Trainer
from pgmbridge.learn.circuits.skeleton import HiddenTree
from pgmbridge.learn.circuits.slices import Slice
from pgmbridge.learn.circuits.traced import LearnedNetwork
from tests import oracle
from tests.learn.gaps import with_gaps

QUICK = {"auto": {"effort": 0.004}, "learnspn": {}, "random": {"iterations": 15}}
methods = pytest.mark.parametrize("method", QUICK)


def learn(data, method, valid=None, **options):
    return pb.learn.spn(data, valid, seed=0, method=method, **QUICK[method] | options)


def three_kinds():
    kinds = [
        pb.Categorical("kind", np.roll([0.9, 0.05, 0.05], k))
        * pb.Categorical("flag", [0.2 + 0.3 * k, 0.8 - 0.3 * k])
        * pb.Gaussian("size", 1000 + 40 * k, 5 + 3 * k)
        * pb.Poisson("visits", 1 + 6 * k)
        for k in range(3)
    ]
    return pb.SPN(pb.Sum(kinds), {"kind": ["a", "b", "c"], "flag": [0, 1]})


@methods
def test_the_result_is_a_distribution_close_to_the_source(method):
    asia = pb.catalog.asia()
    spn = learn(asia.sample(5000, seed=0), method)
    spn.check()
    assert logsumexp(oracle.log_weights(spn)) == pytest.approx(0, abs=1e-10)
    test = asia.sample(5000, seed=1)
    assert (asia.log_prob(test) - spn.log_prob(test)).mean() < {"auto": 0.01, "learnspn": 0.04, "random": 0.2}[method]


@methods
def test_mixed_columns_with_missing_cells(method):
    truth = three_kinds()
    train, valid, test = (truth.sample(n, seed=n) for n in (1500, 400, 3000))
    spn = learn(with_gaps(train), method, with_gaps(valid))
    spn.check()
    assert [spn.variables[name].kind for name in ("kind", "size", "visits")] == ["discrete", "continuous", "count"]
    assert (truth.log_prob(test) - spn.log_prob(test)).mean() < {"auto": 0.04, "learnspn": 0.15, "random": 0.3}[method]
    figure = spn.history["valid"].iloc[-1] if method == "auto" else spn.history["valid"].max()
    assert spn.log_prob(with_gaps(valid)).mean() == pytest.approx(figure, abs=1e-4)


@pytest.mark.parametrize("group", [1, 3, math.inf])
@pytest.mark.parametrize("states", [1, 5])
def test_a_hidden_tree_is_the_circuit_that_it_becomes(group, states):
    frame = pd.concat([three_kinds().sample(300, seed=0), pb.catalog.chain(6, states=3).sample(300, seed=0)], axis=1)
    gappy = ["flag", "size", "visits", frame.columns[-2]]
    frame[gappy] = with_gaps(frame[gappy])
    domain, cases, _ = from_table(frame, None, None, None)
    coding = Coding(domain, cases)
    rows = coding.rows(cases)
    skeleton = HiddenTree(coding, Slice.whole(coding, rows).information(), (rows.codes >= 0).all(axis=1), group, 2)
    trainer = Trainer(skeleton, rows, states, 1.0)
    numbers = trainer.train(10, 0.85, np.random.default_rng(0))
    spn = pb.SPN.from_structure(domain, as_histograms(skeleton.circuit(numbers), coding.bins))
    spn.check()
    assert spn.size <= skeleton.edges(states)
    assert (skeleton.given >= 0).any() == (group > 1)
    trained = np.average(trainer.log_likelihoods(numbers, rows), weights=rows.counts) + coding.log_within(cases)
    assert trained == pytest.approx(spn.log_prob(frame).mean(), abs=1e-5)


def test_tempering_lets_many_states_learn_from_few_cases():
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(3000, 3)) @ rng.normal(0, 0.7, (3, 40)) + rng.logistic(size=(3000, 40)) > 0
    domain, train, valid = from_table(cells[:1500].astype(int), cells[1500:].astype(int), None, None)
    coding = Coding(domain, train)
    rows = coding.rows(train)
    skeleton = HiddenTree(coding, Slice.whole(coding, rows).information(), np.ones(40, bool), 8, 0)
    trainer = Trainer(skeleton, rows, 64, 1.0)
    tempered, plain = (trainer.log_likelihoods(trainer.train(40, t, rng), coding.rows(valid)).mean() for t in (0.7, 1))
    assert tempered > plain + 0.1


def test_learnspn_finds_independent_parts():
    rng = np.random.default_rng(0)
    a, x = rng.integers(2, size=2000), rng.normal(size=2000)
    frame = pd.DataFrame({"a": a, "x": x, "b": a ^ (rng.random(2000) < 0.1), "y": x + rng.normal(size=2000)})
    spn = learn(frame.assign(alone=rng.integers(3, size=2000)), "learnspn")
    parts = {spn.scope(child) for child in spn.structure.children(spn.structure.root)}
    assert parts == {("a", "b"), ("x", "y"), ("alone",)}
    assert spn.query("b", {"a": 1})[1] == pytest.approx(0.9, abs=0.03)


def test_one_column_with_two_modes():
    values = np.random.default_rng(0).normal(size=1000) + np.repeat([0, 50], 500)
    frame = pd.DataFrame({"x": values})
    assert learn(frame, "auto").log_prob(frame).mean() == pytest.approx(-math.log(2) - 1.419, abs=0.06)


@methods
@pytest.mark.parametrize("rows", [1, 2, 12])
@pytest.mark.filterwarnings("error")
def test_tiny_and_degenerate_tables(method, rows):
    frame = three_kinds().sample(rows, seed=0).assign(same="x", never=0, flat=2.5, none=0, rare=np.nan)
    frame.loc[0, "rare"] = 1.5
    spn = learn(frame, method, types={"flat": "continuous", "none": "count", "visits": "count"})
    spn.check()
    assert np.isfinite(spn.log_prob(frame.assign(never=1, none=3, flat=2.6))).all()


@methods
def test_a_seed_fixes_the_result_whatever_the_threads(method):
    frame, logs = with_gaps(three_kinds().sample(300, seed=0)), []
    for threads in (1, 3):
        with pb.settings.using(threads=threads):
            logs.append(learn(frame, method).log_prob(frame))
    np.testing.assert_array_equal(*logs)


def test_the_default_keeps_a_bayesian_network_that_is_as_good_and_smaller():
    data = pb.catalog.asia().sample(20_000, seed=0)
    spn, bn = learn(data, "auto", effort=0.02), pb.learn.bayesian_network(data)
    assert spn.log_prob(data[:200]) == pytest.approx(bn.log_prob(data[:200]))
    assert spn.size < 150


def test_a_network_that_is_too_wide_loses_arcs():
    domain, cases, _ = from_table(pb.catalog.grid(4, 4).sample(3000, seed=0), None, None, None)
    coding = Coding(domain, cases)
    network = LearnedNetwork(coding, coding.rows(cases), np.random.default_rng(0))
    whole, pruned = (network.narrowed(size).circuit() for size in (1e6, 200))
    assert 100 < pruned.size <= 200 < whole.size
    assert logsumexp(oracle.log_weights(pb.SPN.from_structure(domain, pruned))) == pytest.approx(0, abs=1e-10)


def test_the_default_size_makes_room_for_a_network_that_fits_best(monkeypatch):
    data = pb.catalog.grid(4, 4).sample(20_000, seed=0)
    monkeypatch.setattr("pgmbridge.learn.circuits.structure._MAX_SIZE", 200)
    spn, bn = learn(data, "auto", effort=0.02), pb.learn.bayesian_network(data)
    assert spn.log_prob(data).mean() >= bn.log_prob(data).mean() - 1e-3
    assert learn(data, "auto", effort=0.02, max_size=200).size <= 200 < spn.size


def test_a_network_on_levels_scores_rows_as_its_circuit_does():
    domain, cases, _ = from_table(three_kinds().sample(300, seed=0), None, None, None)
    coding = Coding(domain, cases)
    rows = coding.rows(cases)
    network = LearnedNetwork(coding, rows, np.random.default_rng(0))
    assert network.log_likelihoods(rows) == pytest.approx(FlowPass(network.circuit()).log_weights(rows.cells))


def test_max_size_bounds_the_result():
    frame = pb.catalog.random_spn(12, width=3).sample(1000, seed=0)
    assert learn(frame, "auto", max_size=150).size <= 150
    with pytest.raises(pb.InvalidQuery, match="the smallest model"):
        learn(frame, "auto", max_size=5)


def test_random_structures_need_no_data():
    domain = Domain.of({f"v{i}": [0, 1] for i in range(3000)})
    spn = pb.learn.OnlineLearner(domain, depth=3, width=2, seed=0).model
    spn.check()
    assert spn.log_partition() == pytest.approx(0, abs=1e-9)
    assert set(np.bincount(spn.structure.variable[spn.structure.leaves])) == {8}
    with pytest.raises(pb.TooLarge, match="depth 12 and width 50"):
        pb.learn.OnlineLearner(domain, depth=12, width=50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "learn-spn"}, "Did you mean 'learnspn'"),
        ({"min_rows": 5}, "option for the method 'auto'"),
        ({"effort": 0}, "`effort` must be a number above 0"),
        ({"method": "learnspn", "significance": 5}, "is a probability"),
        ({"method": "learnspn", "min_rows": 0.5}, "`min_rows` must be a whole number"),
        ({"method": "random", "width": 0}, "`width` must be a whole number"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        pb.learn.spn(three_kinds().sample(50, seed=0), **options)


def test_penguins(shared_data):
    frame = pd.read_csv(shared_data / "other" / "tabular" / "penguins.csv").sample(frac=1, random_state=0)
    spn, test = pb.learn.spn(frame[:260], seed=0), frame[260:]
    guesses = spn.impute(test.assign(species=np.nan))["species"]
    assert (guesses.astype(str) == test["species"]).mean() > 0.95
    assert spn.size < 10_000
    assert spn.query("flipper_length_mm", {"species": "Gentoo"}).quantile(0.1) == pytest.approx(209, abs=3)


def test_the_default_beats_published_learnspn_on_validation_data(shared_data):
    train, valid = (pd.read_csv(shared_data / "density" / f"dna.{s}.data.gz", header=None) for s in ("train", "valid"))
    assert pb.learn.spn(train, seed=0, effort=0.03).log_prob(valid).mean() > -82.5


@pytest.mark.parametrize(
    ("law", "kind", "loss"),
    [
        (stats.dweibull(6), "continuous", 0.08),
        (stats.lognorm(1), "continuous", 0.12),
        (stats.geom(0.05), "count", 0.08),
    ],
)
def test_learnspn_follows_the_shape_of_an_independent_column(law, kind, loss):
    train, test = (pd.DataFrame({"x": law.rvs(3000, random_state=seed)}) for seed in (0, 1))
    spn = pb.learn.spn(train.assign(coin=np.arange(3000) % 2), method="learnspn", seed=0, types={"x": kind})
    truth = (law.logpmf if kind == "count" else law.logpdf)(test["x"]).mean()
    assert spn.log_prob(test).mean() > truth - loss


def test_learnspn_gives_a_normal_column_one_leaf():
    data = np.random.default_rng(0).normal(size=(2000, 3))
    assert pb.learn.spn(data, method="learnspn", seed=0).size == 3
