"""Influence diagrams in files, in pyAgrum and on the command line."""

import itertools
import json
import warnings

import numpy as np
import pytest

import pgmbridge as pb
from pgmbridge.extensions import Max, Utility

FORMATS = [".net", ".xdsl", ".xmlbif", ".pgmb"]


def wildcatter():
    states = {"oil well": ["dry", "wet", "very wet"], "test": [True, False], "drill": ["yes", "no"], "result": range(4)}
    result = [[[0.6, 0.3, 0.1, 0], [0.3, 0.4, 0.3, 0], [0.1, 0.4, 0.5, 0]], [[0, 0, 0, 1]] * 3]
    tables = {"oil well": [0.5, 0.3, 0.2], "result": result, "test": [0.5, 0.5], "drill": [0.5, 0.5]}
    bn = pb.BayesianNetwork(states, {"result": ["test", "oil well"]}, tables)
    utilities = {"cost ($)": ("test", [-10, 0]), "profit": (["drill", "oil well"], [[-70, 50, 200], [0, 0, 0]])}
    return pb.SPMN.from_network(bn, {"test": [], "drill": ["result"]}, utilities)


def two_spies(first="x", second="y", utility="utility u {} potential (u | a b x y) {data = (%s);}"):
    """Two decisions that no path joins. Each is paid for guessing the coin that the other one sees."""
    nodes = "".join(f'{kind} {v} {{states = ("0" "1");}}' for kind, v in zip(["node"] * 2 + ["decision"] * 2, "xyab"))  # noqa: B905
    amounts = " ".join(str((a == y) + 2 * (b == x)) for a, b, x, y in itertools.product((0, 1), repeat=4))
    coins = "potential (x) {data = (1 1);} potential (y) {data = (1 1);}"
    return (
        f"{nodes} {coins} potential (a | {first}) {{}} potential (b | {second}) {{}} {utility.replace('%s', amounts)}"
    )


@pytest.mark.parametrize("extension", FORMATS)
def test_a_diagram_comes_back_with_its_labels_and_its_policy(saved, extension):
    spmn = wildcatter()
    loaded = pb.load(saved(spmn, extension))
    assert (repr(loaded.variables), loaded.decisions, loaded.utilities) == (
        repr(spmn.variables),
        spmn.decisions,
        spmn.utilities,
    )
    assert loaded.meu() == pytest.approx(22.5)
    assert loaded.policy()["drill"].equals(spmn.policy()["drill"])


def test_an_spmn_built_by_hand_is_saved_only_as_pgmb(saved):
    def umbrella(wet, dry):
        return Max("umbrella", {"take": Utility(wet), "leave": Utility(dry)})

    spmn = pb.SPMN(
        0.75 * pb.Indicator("sky", "blue") * umbrella(1, 5) + 0.25 * pb.Indicator("sky", "grey") * umbrella(3, 0)
    )
    loaded = pb.load(saved(spmn, ".pgmb"))
    assert (loaded.meu(), loaded.decide("umbrella", {"sky": "grey"})) == (pytest.approx(4.5), "take")
    with pytest.raises(pb.FormatError, match=r"built by hand.*\.pgmb"):
        saved(spmn, ".net")
    with pytest.raises(pb.FormatError, match=r"Save it as \.pgmb, \.xmlbif, \.net, \.xdsl\."):
        saved(spmn, ".bif")


def test_an_open_order_that_matters_must_be_given(load_text):
    with pytest.raises(pb.FormatError, match="leaves the order of the decisions 'a' and 'b' open"):
        load_text("a.net", two_spies())
    assert load_text("a.net", two_spies(), order=["a", "b"]).meu() == pytest.approx(2.5)
    assert load_text("a.net", two_spies(), order=["b", "a"]).meu() == pytest.approx(2)
    assert load_text("a.net", two_spies(second="y a")).meu() == pytest.approx(2.5)
    with pytest.raises(pb.InvalidQuery, match="each decision once"):
        load_text("a.net", two_spies(), order=["a"])


def test_an_open_order_that_does_not_matter_is_mentioned(load_text):
    with pytest.warns(UserWarning, match="leaves the order of the decisions 'b', 'a' open"):
        assert load_text("a.net", two_spies("y", "")).meu() == pytest.approx(2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (two_spies(utility=""), "no utility node"),
        (two_spies("b", "a"), "form a cycle"),
        (two_spies("u", "a"), "'a' has the utility 'u' as a parent"),
        (two_spies("x", "a", "utility u {} potential (u | a) {data = (1 inf);}"), "must be finite"),
    ],
    ids=range(4),
)
def test_refusals(load_text, text, message):
    with pytest.raises(pb.PGMError, match=rf"a\.net.*{message}"):
        load_text("a.net", text)


@pytest.mark.parametrize("extension", FORMATS)
def test_utilities_without_decisions_or_variables(saved, extension):
    spmn = pb.SPMN.from_network(pb.catalog.asia(), [], {"fee": ([], -3), "health": ("smoke", [-10, 0])})
    assert pb.load(saved(spmn, extension)).meu() == pytest.approx(-8)


def test_genie_adds_utilities_with_weights(saved, load_text):
    text = saved(wildcatter(), ".xdsl").read_text()
    total = '<mau id="m"><parents>cost profit</parents><weights>0 1</weights></mau><mau id="all"><parents>m</parents>'
    assert load_text(
        "a.xdsl", text.replace("</nodes>", f"{total}<weights>2</weights></mau></nodes>")
    ).meu() == pytest.approx(65)
    with pytest.raises(pb.FormatError, match="'all' is not a weighted sum"):
        load_text("a.xdsl", text.replace("</nodes>", f"{total}<expression>m*m</expression></mau></nodes>"))


def test_pyagrum_finds_the_same_utility_though_it_assumes_no_memory(saved):
    gum = pytest.importorskip("pyagrum")
    gum.initRandom(1)
    theirs = gum.fastID("h[3]->s[3]->*a->k[3]->t->*b[3]->$u<-h->k;a->$v<-s;s->b;a->b")
    expected = gum.ShaferShenoyLIMIDInference(theirs)
    expected.makeInference()
    ours = pb.from_pyagrum(theirs)
    assert ours.meu() == pytest.approx(expected.MEU()["mean"])
    diagram = ours.diagram
    terse = pb.SPMN.from_network(diagram.network, {"a": ["s"], "b": ["t"]}, diagram.utilities)
    for again in (pb.to_pyagrum(terse), gum.loadID(str(saved(terse, ".bifxml")))):
        solver = gum.ShaferShenoyLIMIDInference(again)
        solver.makeInference()
        assert solver.MEU()["mean"] == pytest.approx(ours.meu())
    gum.saveID(theirs, str(path := saved(ours, ".bifxml")))
    assert pb.load(path).meu() == pytest.approx(ours.meu(), rel=1e-4)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("decisions/oil_wildcatter.xml", 22.5),
        ("decisions/oil.net", 22.5),
        ("netica/oil_wildcatter.dnet", 22.5),
        ("decisions/pinball.xml", 276.25),
        ("decisions/pinball.xdsl", 276.25),
    ],
)
def test_published_utilities(shared_data, name, expected):
    with warnings.catch_warnings(action="error"):
        assert pb.load(shared_data / "formats" / name).meu() == pytest.approx(expected)


def test_the_picture_has_a_shape_for_each_role():
    picture = wildcatter().draw({"result": 2})
    shapes = picture.to_bytes("dot").decode()
    assert [shapes.count(f"shape={shape}") for shape in ("ellipse", "box", "hexagon")] == [2, 2, 2]
    assert "known when deciding" in picture.svg


def test_the_command(saved, command, tmp_path):
    path = saved(wildcatter(), ".net")
    for word in ("decide", "query", "info"):
        status, text, _ = command(word, path)
        assert (status, "expected utility" in text, "22.5" in text) == (0, True, True)
    answer = json.loads(command("decide", path, "--given", "test=False", "--json")[1])
    assert (answer["expected_utility"], answer["policy"]["drill"][0]["drill"]) == (pytest.approx(20), "yes")
    risk = json.loads(command("query", path, "profit", "--json")[1])["posterior"]
    np.testing.assert_allclose(risk["-70.0"], 0.2)
    assert command("convert", path, "-o", tmp_path / "a.xdsl")[0] == command("draw", tmp_path / "a.xdsl")[0] == 0
    assert "has decisions" in command("sample", path)[2]


def test_an_infinite_utility_is_refused_at_its_line(load_text):
    text = 'decision d {states = ("a" "b");}\nutility u {}\npotential (u | d) {data = (1 inf);}'
    with pytest.raises(pb.InvalidModel, match="line 3: The amounts of 'u' must be finite"):
        load_text("a.net", text)
