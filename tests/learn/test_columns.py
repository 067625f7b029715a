import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import mutual_info_score

import pgmbridge as pb
from pgmbridge.learn.chow_liu import mutual_information, spanning_tree

RNG = np.random.default_rng(0)


def test_ranges_are_even_keep_gaps_and_carry_over_to_other_data():
    train = pd.DataFrame({"x": np.append(RNG.normal(1e6, 1, 400), np.nan), "kind": "a"})
    cut = pb.learn.discretize(train, 4)
    assert cut["x"].value_counts().between(96, 104).all()
    assert cut["x"].isna().sum() == 1
    assert cut["kind"].equals(train["kind"])
    other = pb.learn.discretize(pd.DataFrame({"x": [0.0, 2e6]}), 4, like=train)
    assert other["x"].tolist() == cut["x"].cat.categories[[0, -1]].tolist()


@given(st.lists(st.integers(1, 4), min_size=2, max_size=5), st.integers(0, 99))
def test_mutual_information_matches_scikit_learn_with_weights_and_gaps(cards, seed):
    rng = np.random.default_rng(seed)
    cells, weights = rng.integers(0, cards, (60, len(cards))).T.astype(float), rng.integers(1, 4, 60)
    cells[1:][rng.random(cells[1:].shape) < 0.2] = np.nan
    result, repeated = mutual_information(cells, np.array(cards), weights.astype(float)), cells.repeat(weights, axis=1)
    for u, v in zip(*np.triu_indices(len(cards), 1), strict=True):
        a, b = repeated[[u, v]][:, ~np.isnan(repeated[u] + repeated[v])].astype(int)
        assert result[u, v] == result[v, u] == pytest.approx(mutual_info_score(a, b), abs=1e-5)


@given(st.integers(2, 12), st.integers(0, 99))
def test_the_spanning_tree_is_as_heavy_as_that_of_networkx(n, seed):
    scores = np.triu(np.random.default_rng(seed).random((n, n)), 1)
    order, parent = spanning_tree(scores + scores.T, root=n - 1)
    assert all(parent[node] in order[:i] for i, node in enumerate(order) if i)
    total = (scores + scores.T)[order[1:], parent[order[1:]]].sum()
    assert total == pytest.approx(nx.maximum_spanning_tree(nx.Graph(scores)).size("weight"))


def test_a_network_takes_many_whole_numbers_as_states_only_with_rows_enough_for_arcs():
    ages = pd.DataFrame({"age": np.arange(5000) % 60 + 18})
    assert len(pb.learn.bayesian_network(ages).variables["age"].states) == 60
    with pytest.raises(pb.InvalidQuery, match="discretize"):
        pb.learn.bayesian_network(ages[:600])


def test_data_are_cut_as_a_model_s_training_data_were():
    train, test = (pd.DataFrame(np.random.default_rng(n).normal(size=(n, 2)), columns=["a", "b"]) for n in (200, 50))
    model, expected = pb.learn.bayesian_network(pb.learn.discretize(train, 5)), pb.learn.discretize(test, 5, train)
    assert pb.learn.discretize(test, like=model).equals(expected)
    assert pb.learn.discretize(expected, like=model).equals(expected)
