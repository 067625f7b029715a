"""The graphs of Bayesian networks."""

import itertools
import math

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.special import gammaln, xlogy
from scipy.stats import chi2, chi2_contingency

import pgmbridge as pb
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.networks.pc import _extension, p_value
from pgmbridge.learn.networks.scores import Families, Terms

learn = pb.learn.bayesian_network


def family_score(codes, cards, child, parents, method):
    counts = np.zeros(cards[[*parents, child]])
    np.add.at(counts, tuple(codes[[*parents, child]]), 1)
    counts = counts.reshape(-1, cards[child])
    rows, each = counts.sum(axis=1), 2 / counts.size
    if method == "bic":
        free = counts.size - len(rows)
        return xlogy(counts, counts).sum() - xlogy(rows, rows).sum() - free * math.log(codes.shape[1]) / 2
    by_row = gammaln(each * cards[child]) - gammaln(each * cards[child] + rows)
    return (gammaln(each + counts) - gammaln(each)).sum() + by_row.sum()


def pattern(bn):
    """The skeleton and v-structures, which are all that data can tell of a graph."""
    edges = {frozenset(arc) for arc in bn.graph.edges}
    pairs = ((frozenset(pair), v) for v, parents in bn.parents.items() for pair in itertools.combinations(parents, 2))
    return edges, {(pair, v) for pair, v in pairs if pair not in edges}


@given(st.lists(st.integers(1, 4), min_size=4, max_size=6), st.sampled_from(["bic", "bdeu"]), st.integers(0, 999))
def test_every_gain_matches_a_score_from_scratch(cards, method, seed):
    rng, cards = np.random.default_rng(seed), np.array(cards)
    codes = np.minimum(rng.integers(0, 3, (len(cards), 150)), cards[:, None] - 1)
    parents = tuple(v for v in range(1, len(cards)) if rng.random() < 0.4)
    cases = Cases.of(codes)
    own, gains = Families(cases, cards, Terms.of(method, 2.0, cases)).gains(0, parents, may_grow=True)
    assert own == pytest.approx(family_score(codes, cards, 0, parents, method))
    for v in range(1, len(cards)):
        gain = family_score(codes, cards, 0, sorted({*parents} ^ {v}), method) - own
        assert gains[v] == pytest.approx(gain, abs=1e-8) or (gains[v] == -np.inf and gain < 0 and v not in parents)


@pytest.mark.parametrize("method", ["bic", "bdeu"])
@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_best_of_all_graphs_on_four_variables(method, seed):
    data = pb.catalog.random_model("bn", 4, states=(2, 3), seed=seed).sample(800, seed=seed)
    codes = np.array([pd.factorize(data[name])[0] for name in data])

    def best_family(v, before):
        subsets = (s for size in range(len(before) + 1) for s in itertools.combinations(before, size))
        return max(family_score(codes, codes.max(axis=1) + 1, v, s, method) for s in subsets)

    best = max(sum(best_family(v, o[:i]) for i, v in enumerate(o)) for o in itertools.permutations(range(4)))
    learned = learn(data, score=method, prior=2)
    assert pb.learn.score(learned, data, method, prior=2 if method == "bdeu" else 1) == pytest.approx(best)
    assert learned.history["score"].iloc[-1] == pytest.approx(best)


@pytest.mark.parametrize("options", [{}, {"score": "bdeu"}, {"method": "pc"}])
@pytest.mark.parametrize("missing", [0, 0.2])
def test_the_sprinkler_is_recovered(options, missing):
    truth = pb.catalog.sprinkler()
    data = truth.sample(6000, seed=0).assign(constant="same")
    learned = learn(data.mask(np.random.default_rng(0).random(data.shape) < missing), seed=0, **options)
    assert pattern(learned) == pattern(truth)
    assert learned.log_prob(data).mean() > truth.log_prob(data.drop(columns="constant")).mean() - 0.005


@pytest.mark.parametrize("score", ["bic", "bdeu"])
def test_the_order_of_the_columns_does_not_change_the_best_score(score):
    truth = pb.catalog.asia()
    data, rng = truth.sample(3000, seed=0), np.random.default_rng(0)
    found = [pb.learn.score(learn(data[rng.permutation(data.columns)], score=score), data, score) for _ in range(20)]
    assert np.ptp(found) < 1e-6
    assert found[0] >= pb.learn.score(truth, data, score)


def test_the_search_beats_plain_hill_climbing_where_it_is_not_exact():
    data = pb.catalog.random_model("bn", 25, seed=0).sample(3000, seed=0)
    plain, searched = learn(data, rounds=0), learn(data)
    assert searched.history["score"].iloc[-1] == pytest.approx(pb.learn.score(searched, data))
    assert pb.learn.score(searched, data) > pb.learn.score(plain, data) + 1


def test_chow_liu_recovers_a_chain():
    truth = pb.catalog.chain(8, states=3, seed=0)
    assert pattern(learn(truth.sample(20_000, seed=0), method="chow-liu")) == pattern(truth)


def test_the_search_keeps_to_its_rules():
    data = pb.catalog.asia().sample(3000, seed=0)
    banned = [("smoke", "bronc"), ("bronc", "smoke")]
    learned = learn(data, required=[("xray", "asia")], forbidden=banned, max_parents=1)
    assert learned.parents["asia"] == ("xray",)
    assert not set(banned) & set(learned.graph.edges)
    assert max(map(len, learned.parents.values())) == 1
    assert nx.is_directed_acyclic_graph(learned.graph)


def test_a_given_graph_with_a_latent_class_beats_independence():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.random((3000, 5)) < np.where(rng.random((3000, 1)) < 0.4, 0.9, 0.2), columns=list("abcde"))
    options = {"parents": dict.fromkeys(data, "class"), "latent": {"class": 2}, "seed": 1}
    learned = learn(data, **options)
    assert learned.latent == ("class",)
    assert sorted(learned.table("class")) == pytest.approx([0.4, 0.6], abs=0.03)
    assert (learn(data, **options).table("a") == learned.table("a")).all()


def test_the_g_test_matches_scipy():
    codes = np.random.default_rng(0).integers(0, 3, (3, 300))
    tests = [
        chi2_contingency(pd.crosstab(*codes[:2, codes[2] == state]), lambda_="log-likelihood") for state in range(3)
    ]
    expected = chi2.sf(sum(test.statistic for test in tests), 12)
    assert p_value(codes, np.ones(300), np.full(3, 3), 0, 1, [2]) == pytest.approx(expected)


def test_contradictory_orientations_still_give_an_acyclic_graph():
    parents = _extension(4, [(0, 1), (1, 2), (2, 0)], [(2, 3)])
    graph = nx.DiGraph((u, v) for v, given in enumerate(parents) for u in given)
    assert nx.is_directed_acyclic_graph(graph)
    assert graph.number_of_edges() == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": {"a": "continuous"}}, "discretize"),
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "both"),
        ({"required": ("a", "b")}, "pairs"),
        ({"forbidden": [("a", "z")]}, "no variable 'z'"),
        ({"method": "pc", "required": [("a", "b")]}, "Only the greedy"),
        ({"latent": {"h": 2}}, "parents"),
        ({"score": "aic"}, "Unknown score"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        learn(pd.DataFrame({"a": [0, 1], "b": [1, 0]}), **options)
