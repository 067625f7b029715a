import gc
import itertools
import pickle
import weakref

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from tests.converters.awkward import KINDS, assert_same, awkward_model, awkward_network

seeds = st.integers(0, 10**6)


@pytest.mark.parametrize(("source", "target"), list(itertools.product(KINDS, KINDS)))
@settings(max_examples=20)
@given(seed=seeds)
def test_every_pair_keeps_each_weight(source, target, seed):
    model = awkward_model(source, seed, positive=target == "rbm")
    converted = pb.convert(model, target)
    assert converted.kind == target
    assert_same(model, converted, normalized=target == "bn")
    assert converted.visible == model.visible
    assert set(model.latent) <= set(converted.latent)
    predicted = pb.cost(model, target)
    assert converted.size == predicted.size if predicted.exact else converted.size <= predicted.size


@settings(max_examples=80)
@given(seed=seeds, kinds=st.lists(st.sampled_from(KINDS), min_size=3, max_size=6))
def test_chains_of_conversions_keep_the_distribution(seed, kinds):
    first = model = awkward_model(kinds[0], seed, positive="rbm" in kinds[1:])
    for kind in kinds[1:]:
        model = pb.convert(model, kind)
    assert model.visible == first.visible
    assert_same(first, model, normalized="bn" in kinds[1:])


@pytest.mark.parametrize("target", KINDS)
@settings(max_examples=15)
@given(seed=seeds, source=st.sampled_from(["bn", "fg"]))
def test_potentials_at_both_ends_of_the_float_range(target, seed, source):
    model = awkward_network(source, seed, positive=target == "rbm", extreme=True)
    assert_same(model, pb.convert(model, target), normalized=target == "bn")


@pytest.mark.parametrize("target", ["bn", "spn"])
@given(seed=seeds, source=st.sampled_from(["bn", "mn", "rbm"]))
def test_any_order_keeps_the_distribution(target, seed, source):
    model = awkward_model(source, seed)
    order = np.random.default_rng(seed).permutation(list(model.variables)).tolist()
    assert_same(model, pb.convert(model, target, order=order), normalized=target == "bn")


def test_the_order_changes_the_size():
    leaves = [f"leaf{i}" for i in range(6)]
    rng = np.random.default_rng(0)
    star = pb.MarkovNetwork(
        dict.fromkeys(["hub", *leaves], (0, 1)), [(("hub", leaf), rng.random((2, 2))) for leaf in leaves]
    )
    assert pb.convert(star, "bn", order=[*leaves, "hub"]).size == 6 * 4 + 2
    assert pb.convert(star, "bn", order=["hub", *leaves]).size == 2**8 - 2
    assert pb.convert(star, "spn", order=[*leaves, "hub"]).size == 6 * 4 + 2 + 2 * 7
    assert pb.convert(star, "spn", order=["hub", *leaves]).size > 400
    assert pb.convert(star, "bn", order="min-fill").size == 26


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["spm"], "Did you mean 'spn'"),
        ([None], "Unknown kind"),
        (["spn", ["asia", "tub"]], "lacks 'smoke'"),
        (["spn", ["asai"]], "Did you mean 'asia'"),
        (["spn", "minfill"], "Did you mean 'min-fill'"),
        (["mn", "min-fill"], "takes no order"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        pb.convert(pb.catalog.asia(), *arguments)


def test_only_models_convert():
    with pytest.raises(pb.InvalidQuery, match="not a str"):
        pb.convert("asia.bif", "spn")


def test_a_kind_may_be_a_class_or_in_capitals():
    assert pb.convert(pb.catalog.asia(), pb.SPN).kind == pb.convert(pb.catalog.asia(), "SPN").kind == "spn"


@pytest.mark.parametrize("target", ["bn", "fg", "rbm", "spn"])
def test_the_result_stands_alone(target):
    model = pb.convert(pb.catalog.grid(2, 2), "fg" if target != "fg" else "mn")
    model = pickle.loads(pickle.dumps(model))
    converted, source = pb.convert(model, target), weakref.ref(model)
    assert_same(model, pickle.loads(pickle.dumps(converted)), normalized=target == "bn")
    del model
    gc.collect()
    assert source() is None


@pytest.mark.parametrize("target", ["bn", "rbm", "spn"])
def test_a_model_with_no_weight_is_refused(target):
    model = pb.FactorGraph({"a": [0, 1]}, [(["a"], [1, 0]), (["a"], [0, 1])])
    with pytest.raises((pb.InvalidModel, pb.NotRepresentable), match="zero"):
        pb.convert(model, target)


@pytest.mark.parametrize("kinds", [["bn"], ["mn"], ["fg", "bn"], ["bn", "mn", "fg", "bn"]])
def test_round_trips_through_diagrams_do_not_blow_up(kinds):
    spn = model = pb.convert(pb.catalog.chain(40, states=3), "spn")
    for kind in kinds:
        model = pb.convert(model, kind)
    assert model.size <= 40 * spn.size
    assert pb.convert(model, model.kind, tables=True).size <= spn.size
    back = pb.convert(model, "spn")
    assert back.size <= spn.size
    assert list(back.variables) == list(spn.variables)
    rows = spn.sample(20, seed=0)
    np.testing.assert_allclose(back.log_prob(rows), spn.log_prob(rows), atol=1e-9)


@pytest.mark.parametrize("kind", ["bn", "mn", "fg"])
def test_diagrams_can_be_tabulated(kind):
    spn = pb.catalog.two_variable_spn()
    tabulated = pb.convert(spn, kind, tables=True)
    assert tabulated.structure.diagrams is None
    assert_same(pb.convert(spn, kind), tabulated)


def test_continuous_leaves_survive_tracing():
    noise = pb.Decision("b", {0: pb.Gaussian("y", 0, 1), 1: pb.Gaussian("y", 5, 2)})
    level = pb.Decision("a", {0: noise, 1: pb.Gaussian("y", -3, 1)})
    calls = pb.Decision("b", {0: pb.Poisson("n", 1.0), 1: pb.Poisson("n", 4.0)})
    states = {"a": [0, 1], "b": [0, 1], "y": pb.Variable("y", kind="continuous"), "n": pb.Variable("n", kind="count")}
    bn = pb.BayesianNetwork(
        states, {"b": ["a"]}, {"a": [0.3, 0.7], "b": [[0.9, 0.1], [0.4, 0.6]], "y": level, "n": calls}
    )
    expected = np.log(0.3 * 0.1) - 0.5 * 0.5**2 - np.log(2 * np.sqrt(2 * np.pi)) + np.log(4**2 / 2) - 4
    for model in (bn, pb.convert(pb.convert(bn, "mn"), "bn")):
        spn = pb.convert(model, "spn")
        assert spn.log_prob({"a": 0, "b": 1, "y": 4.0, "n": 2}) == pytest.approx(expected, abs=1e-12)
        assert spn.query("y").mean == pytest.approx(0.03 * 5 - 0.7 * 3)
    with pytest.raises(pb.NotRepresentable, match="'y'"):
        pb.convert(bn, "bn", tables=True)
    with pytest.raises(pb.NotRepresentable, match="'y' is continuous"):
        pb.convert(bn, "rbm")


@pytest.mark.parametrize("kind", [None, "spn", "rbm"])
def test_tables_are_refused_where_there_are_none(kind):
    with pytest.raises(pb.InvalidQuery, match="tables"):
        pb.cost(pb.catalog.four_cycle(), kind, tables=True)


@pytest.mark.parametrize("kind", [None, "bn", "spn"])
def test_an_order_may_be_read_only_once(kind):
    square = pb.catalog.four_cycle()
    assert pb.cost(square, kind, order=iter(square.variables)).width == 2
