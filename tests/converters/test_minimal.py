import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.converters.minimal import route, starts
from tests.converters.awkward import KINDS, assert_same, awkward_model, awkward_network, log_table

seeds = st.integers(0, 10**6)


def minimal(model):
    return pb.convert(model, "bn", minimal=True)


def random_network(seed, count, functions=0.0, zeros=0.0):
    """Up to three parents each, in shuffled order. Some tables are `functions`, and some entries `zeros`."""
    rng = np.random.default_rng(seed)
    cards = {f"x{i}": int(rng.integers(2, 4)) for i in range(count)}
    names = rng.permutation(list(cards)).tolist()
    parents = {name: rng.permutation(names[:i])[: rng.integers(4)].tolist() for i, name in enumerate(names)}
    tables = {}
    for name in names:
        rows = [cards[parent] for parent in parents[name]]
        table = np.eye(cards[name])[rng.integers(cards[name], size=rows)]
        if not rows or rng.random() >= functions:
            table = table + 3 * rng.random(table.shape) * (rng.random(table.shape) >= zeros)
        tables[name] = table / table.sum(-1, keepdims=True)
    return pb.BayesianNetwork({name: range(card) for name, card in cards.items()}, parents, tables)


def assert_no_arc_can_go(bn):
    names = list(bn.variables)
    logs = log_table(bn, names)
    for parent, child in bn.graph.edges:
        family = [parent, child, *(name for name in bn.parents[child] if name != parent)]
        moved = np.moveaxis(np.exp(logs), [names.index(name) for name in family], range(len(family)))
        joint = moved.sum(tuple(range(len(family), len(names))))
        assert not np.allclose(joint * joint.sum((0, 1)), joint.sum(0) * joint.sum(1)[:, None], rtol=1e-12, atol=0)


def assert_minimal(model):
    bn = minimal(model)
    assert (list(bn.variables), bn.latent) == (list(model.variables), model.latent)
    assert bn.structure.diagrams is None
    assert_same(model, bn, normalized=True)
    assert_no_arc_can_go(bn)
    assert bn.size <= pb.cost(model, "bn", minimal=True).size


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=40)
@given(seed=seeds)
def test_every_kind_has_a_minimal_network(kind, seed):
    assert_minimal(awkward_model(kind, seed))


@settings(max_examples=60)
@given(seed=seeds, way=st.sampled_from(["bn", "mn", "spn"]))
def test_determinism_and_zeros(seed, way):
    assert_minimal(pb.convert(random_network(seed, 7, functions=0.4, zeros=0.3), way))


@settings(max_examples=25)
@given(seed=seeds, way=st.sampled_from(["fg", "spn"]))
def test_potentials_at_both_ends_of_the_float_range(seed, way):
    model = pb.convert(awkward_network("fg", seed, extreme=True), way)
    assert_same(model, minimal(model), normalized=True)


@settings(max_examples=30)
@given(seed=seeds)
def test_a_faithful_network_comes_back(seed):
    bn = random_network(seed, 12)
    order = np.random.default_rng(seed).permutation(list(bn.variables)).tolist()
    for model in (pb.convert(bn, "spn", order=order), pb.junction_tree(bn).model):
        assert pb.graphs.markov_equivalent(minimal(model), bn)


@pytest.mark.parametrize("kinds", [["spn"], ["mn"], ["fg"], ["spn", "bn"], ["spn", "mn"]])
def test_asia_comes_back_with_its_own_tables(kinds):
    model = asia = pb.catalog.asia()
    for kind in kinds:
        model = pb.convert(model, kind)
    back = minimal(model)
    assert set(back.graph.edges) == set(asia.graph.edges)
    np.testing.assert_allclose(back.table("dysp"), asia.table("dysp"), atol=1e-14)


def test_the_immorality_of_an_rbm_that_was_a_network():
    bn = pb.BayesianNetwork(
        dict.fromkeys("abc", (0, 1)),
        {"c": ["a", "b"]},
        {"a": [0.3, 0.7], "b": [0.6, 0.4], "c": [[[0.1, 0.9], [0.5, 0.5]], [[0.7, 0.3], [0.2, 0.8]]]},
    )
    rbm = pb.convert(bn, "rbm")
    assert_minimal(rbm)
    assert not minimal(rbm).graph.to_undirected().has_edge("a", "b")


def test_a_weak_arc_stays():
    bn = pb.BayesianNetwork(
        dict.fromkeys("ab", (0, 1)), {"b": ["a"]}, {"a": [0.5, 0.5], "b": [[0.5, 0.5], [0.5 + 1e-9, 0.5 - 1e-9]]}
    )
    assert minimal(pb.convert(bn, "spn")).parents["b"] == ("a",)


def test_a_function_of_two_parents_takes_their_place():
    states = {"a": range(3), "b": range(3), "same": range(2), "y": range(2)}
    same = np.eye(2)[np.eye(3, dtype=int)]
    tables = {"a": [0.2, 0.3, 0.5], "b": [0.6, 0.3, 0.1], "same": same, "y": same @ [[0.9, 0.1], [0.3, 0.7]]}
    bn = pb.BayesianNetwork(states, {"same": ["a", "b"], "y": ["a", "b"]}, tables)
    assert minimal(bn).parents["y"] == ("same",)


def test_a_fresh_triangulation_gets_out_of_a_local_optimum():
    bn = random_network(14, 30, functions=0.3, zeros=0.3)
    assert minimal(pb.convert(bn, "spn")).size < 1.1 * bn.size


def test_a_hidden_markov_model_comes_back_as_the_chain():
    rng = np.random.default_rng(0)
    initial, transitions, emissions = (rng.dirichlet([2] * 3, rows) for rows in (None, 3, 3))
    spn = pb.RecurrentSPN.from_hmm(initial, transitions, emissions, hidden="z").unroll(30)
    chain = {(f"z_{t}", f"z_{t + 1}") for t in range(29)} | {(f"z_{t}", f"x_{t}") for t in range(30)}
    bn = minimal(spn)
    assert set(bn.graph.edges) == chain
    np.testing.assert_allclose(bn.table("z_20"), transitions)


def test_mixtures_over_separate_variables_stay_separate(monkeypatch):
    monkeypatch.setattr(starts, "_SMALL_JOINT", 0)
    rng = np.random.default_rng(0)

    def mixture(names):
        parts = [pb.Product([pb.Categorical(name, rng.dirichlet([1, 1])) for name in names]) for _ in range(2)]
        return pb.Sum(parts, [0.4, 0.6])

    groups = [[f"{letter}{i}" for i in range(3)] for letter in "abcd"]
    spn = pb.SPN(pb.Product([*map(mixture, groups)]), dict.fromkeys(itertools.chain(*groups), (0, 1)))
    account = pb.explain(spn, "bn", minimal=True)
    assert "hidden variables" in account.route[0]
    assert_same(spn, account.model, normalized=True)
    assert account.model.size == 4 * (2 + 4 + 8)


def test_a_network_too_wide_for_inference_loses_its_idle_arcs(monkeypatch):
    monkeypatch.setattr(route, "family_joints", lambda *_: None)
    bn = pb.BayesianNetwork(
        dict.fromkeys("abc", (0, 1)),
        {"c": ["a", "b"]},
        {"a": [0.3, 0.7], "b": [0.6, 0.4], "c": [[[0.1, 0.9], [0.5, 0.5]]] * 2},
    )
    assert minimal(pb.convert(bn, "mn")).parents["c"] == ("b",)


@pytest.mark.parametrize("name", ["sachs", "child", "alarm", "hepar2", "pigs"])
@pytest.mark.parametrize("way", ["spn", "mn"])
def test_public_networks_come_back(shared_data, tmp_path, name, way):
    bn = pb.load(shared_data / f"bn/{name}.bif.gz")
    pb.save(pb.convert(bn, way), tmp_path / "away.pgmb")
    assert pb.graphs.markov_equivalent(minimal(pb.load(tmp_path / "away.pgmb")), bn)


@pytest.mark.parametrize("order", [None, "min-degree"])
def test_copies_do_not_hide_hailfinders_immoralities(shared_data, order):
    bn = pb.load(shared_data / "bn/hailfinder.bif.gz")
    assert minimal(pb.convert(bn, "spn", order=order)).free_parameters <= bn.free_parameters


def test_libdais_alarm_is_alarm(shared_data):
    """Two of its tables have rows that total 0.999, and the child is not the last axis."""
    graph = pb.load(shared_data / "formats/fg/alarm.fg")
    bn = minimal(graph)
    assert {frozenset([name, *bn.parents[name]]) for name in bn.variables} == set(map(frozenset, graph.scopes))
    rows = bn.sample(200, seed=0)
    np.testing.assert_allclose(bn.log_prob(rows), graph.log_prob(rows), rtol=0, atol=1e-11)


def test_the_explanation_says_which_directions_are_fixed(command):
    account = pb.explain(pb.convert(pb.catalog.asia(), "spn"), "bn", minimal=True)
    assert set(account.arbitrary_arcs) == {("asia", "tub"), ("smoke", "lung"), ("smoke", "bronc")}
    assert set(account.fixed_arcs) == set(account.model.graph.edges) - set(account.arbitrary_arcs)
    assert "tub→either" in repr(account)
    assert len(json.loads(command("convert", "asia", "bn", "--minimal", "--json")[1])["fixed_arcs"]) == 5


def test_refusals_name_their_cause():
    with pytest.raises(pb.InvalidQuery, match="only to 'bn'"):
        pb.convert(pb.catalog.asia(), "mn", minimal=True)
    with pytest.raises(pb.InvalidQuery, match="takes none"):
        pb.convert(pb.catalog.asia(), "bn", order="min-fill", minimal=True)
    with pytest.raises(pb.NotRepresentable, match="'y'"):
        minimal(pb.SPN(pb.Gaussian("y", 0, 1)))
    with pytest.raises(pb.InvalidModel, match="zero"):
        minimal(pb.FactorGraph({"a": [0, 1]}, [(["a"], [1, 0]), (["a"], [0, 1])]))
    for wide in (pb.catalog.grid(40, 40), pb.catalog.random_spn(60)):
        assert pb.cost(wide, "bn", minimal=True).fits is False
        with pytest.raises(pb.TooLarge, match="approximate"):
            minimal(wide)
