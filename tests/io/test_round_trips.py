"""What the writers keep, and what they refuse."""

import datetime
import enum
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb
from pgmbridge.core.variables import Domain, discrete
from tests.io.examples import CIRCUIT_FORMATS, NETWORK_FORMATS, assert_same, crop, labels, mixture, one_of_each_kind

AWKWARD = [
    *('a"b', "a\\", "(0,5]", " x ", "", "two\nlines", "a//b", "/*", "%", "#", "<&>", "-->", "]]>", "a|b", "{", ";"),
    *(
        "property",
        "table",
        "node",
        "None",
        "粘土",
        "0",
        "1",
        "x0",
        "a b",
        "a_b",
        "\0",
        "\ud800",
        "// pgmbridge-note: 1",
    ),
]
TYPED = [0, 1, -3, 2.5, np.inf, True, None, (1, ("a",)), b"\xff", pd.Interval(0, 2.5), datetime.date(2020, 1, 2)]
TEXTS = st.sampled_from(AWKWARD) | st.text(max_size=4)
PAIRS = [
    *(("bn", extension) for extension in NETWORK_FORMATS),
    *((kind, extension) for kind in ("mn", "fg", "rbm") for extension in (".uai", ".fg")),
    *(("spn", extension) for extension in CIRCUIT_FORMATS),
    *((kind, ".pgmb") for kind in ("bn", "mn", "fg", "rbm", "spn")),
]


@pytest.mark.parametrize(("kind", "extension"), PAIRS)
@given(seed=st.integers(0, 99), data=st.data())
def test_random_models_with_awkward_labels(saved, kind, extension, seed, data):
    model = pb.catalog.random_model(kind, n=4, states=2 if kind == "rbm" else (1, 3), zeros=0.2, seed=seed)
    cards = model.variables.cards.tolist()
    names = data.draw(st.lists(TEXTS, min_size=len(cards), max_size=len(cards), unique=True))
    states = [data.draw(st.lists(TEXTS | st.sampled_from(TYPED), min_size=n, max_size=n, unique=True)) for n in cards]
    model = type(model).from_structure(Domain(map(discrete, names, states)), model.structure, names[-1:])
    assert_same(pb.load(saved(model, extension + ".gz" * (seed % 2))), model)


@pytest.mark.parametrize("extension", NETWORK_FORMATS[:5])
def test_numbers_keep_every_bit(saved, extension):
    bn = pb.catalog.random_model("bn", n=6, states=(2, 4), seed=1)
    loaded = pb.load(saved(bn, extension))
    assert loaded.parents == bn.parents
    assert all(np.array_equal(loaded.table(name), bn.table(name)) for name in bn.variables)


@pytest.mark.parametrize("route", [("spn", "bn"), ("spn", "mn"), ("spn", "fg"), ("spn",), ("mn",), ("rbm",)])
def test_converted_models_in_every_format_that_holds_them(saved, route):
    model = pb.catalog.four_cycle()
    for kind in route:
        model = pb.convert(model, kind)
    for form in pb.io.FORMATS:
        if model.kind in form.kinds:
            assert_same(pb.load(saved(model, form.extensions[0])), model)


@pytest.mark.parametrize("extension", [".uai", ".fg"])
def test_weights_beyond_a_float_become_constant_factors(saved, extension):
    factors = [(("a", "b"), [[-3000, -3001], [np.inf, -2500]]), (("b",), [900, 901])]
    mn = pb.MarkovNetwork.from_energies({"a": "x y".split(), "b": [0, 1], "alone": [0, 1]}, factors)  # noqa: SIM905
    assert_same(pb.load(saved(mn, extension)), mn)


@pytest.mark.parametrize("extension", CIRCUIT_FORMATS)
def test_a_circuit_keeps_its_scale_its_repeated_children_and_its_unused_states(saved, extension):
    leaf = pb.Indicator("a", "x")
    spn = pb.SPN(pb.Sum([leaf, leaf], [1, 2]) * pb.Categorical("b", [1e-30, 1.0]), {"a": list("xyz"), "b": [0, 1]})
    spn = pb.SPN.from_structure(spn.variables, replace(spn.structure, log_scale=5000.0))
    assert_same(pb.load(saved(spn, extension)), spn)


@pytest.mark.parametrize("extension", CIRCUIT_FORMATS)
def test_gaussians(saved, extension):
    spn = pb.SPN(0.25 * pb.Gaussian("x", 1.0, 0.5) + 0.75 * pb.Gaussian("x", -2.0, 3.0))
    loaded = pb.load(saved(spn, extension))
    assert labels(loaded) == labels(spn)
    assert loaded.log_prob({"x": 0.3}) == pytest.approx(spn.log_prob({"x": 0.3}), abs=1e-14)


def test_stand_ins_are_announced_and_plain_labels_need_no_note(tmp_path):
    with pytest.warns(UserWarning, match="other programs will see the variable 'Crop' as '0'"):
        pb.save(pb.MarkovNetwork({"Crop": [0, 1]}), tmp_path / "a.uai")
    with warnings.catch_warnings(action="error"):
        pb.save(crop(), tmp_path / "a.net")
    assert "pgmbridge" not in (tmp_path / "a.net").read_text()


def test_an_edited_file_wins_over_its_note(saved, load_text):
    text = saved(pb.BayesianNetwork({"a": [1, 2]}, {}, {"a": [0.5, 0.5]}), ".bif").read_text()
    assert load_text("a.bif", text.replace("{ 1, 2 }", "{ 2, 1 }")).variables["a"].states == ("2", "1")


@pytest.mark.parametrize(
    ("model", "name", "message"),
    [
        (mixture, "a.bif", r"BIF cannot hold a sum-product network. Save it as .pgmb, .json, .jpc"),
        (mixture, "a.psdd", "read but not written"),
        (crop, "a.txt", ".txt is not a model format"),
        (lambda: one_of_each_kind()["bn"], "a.bif", "'height'.* A .pgmb"),
        (lambda: one_of_each_kind()["mn"], "a.uai", r"cannot hold a weight of exp\(-?2000\). A .pgmb"),
        (lambda: one_of_each_kind()["spn"], "a.json", "Poisson leaves. A .pgmb"),
        (lambda: one_of_each_kind()["spn"], "a.jpc", "Poisson leaves. A .pgmb"),
        (lambda: pb.MarkovNetwork({"a": list(enum.Enum("Side", "left right"))}), "a.pgmb", "of type Side"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, model, name, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(pb.FormatError, match=message):
        pb.save(model(), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]


def test_an_invalid_spn_is_not_saved(tmp_path):
    with pytest.raises(pb.InvalidModel, match="not complete"):
        pb.save(pb.SPN(pb.Indicator("a", 0) + pb.Indicator("b", 0), check=False), tmp_path / "a.pgmb")


@pytest.mark.parametrize("extension", [".xdsl", ".json"])
def test_depth_needs_no_recursion(saved, extension):
    if extension == ".xdsl":
        model = pb.catalog.chain(3000)
    else:
        node = pb.Categorical("a", [0.25, 0.75])
        for _ in range(3000):
            node = pb.Sum([node], [1.0])
        model = pb.SPN(node)
    assert pb.load(saved(model, extension)).size == model.size
