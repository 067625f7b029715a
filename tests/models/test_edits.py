"""Each edit gives the model that enumeration says it should."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb
from tests.oracle import Oracle

FORMS = ["bn", "mn", "fg", "rbm", "spn", "spn as bn", "spn as mn", "bn as spn"]


@st.composite
def models(draw):
    """A small model with zeros, perhaps made of diagrams, some but not all of its names, and a possible case."""
    kind, _, target = draw(st.sampled_from(FORMS)).partition(" as ")
    seed = draw(st.integers(0, 999))
    model = pb.catalog.random_model(kind, draw(st.integers(2, 3 if kind == "spn" and target else 7)), (1, 3), 0.2, seed)
    model = pb.convert(model, target) if target else model
    names = draw(st.lists(st.sampled_from(list(model.variables)), unique=True, max_size=len(model.variables) - 1))
    return model, names, model.sample(1, seed=seed).iloc[0]


def assert_is(edited, model, logs, tmp_path):
    """The edited model has these log weights, and is sound enough to pass the checks of a file."""
    expected = logs - np.logaddexp.reduce(logs.ravel()) if edited.kind == "bn" else logs
    np.testing.assert_allclose(Oracle(edited).logs, expected, atol=1e-10)
    assert edited.log_partition() == pytest.approx(np.logaddexp.reduce(expected.ravel()), abs=1e-10)
    assert edited.latent == tuple(name for name in model.latent if name in edited.variables)
    pb.save(edited, tmp_path / "edited.pgmb")
    assert pb.load(tmp_path / "edited.pgmb").size == edited.size


@given(models(), st.booleans())
def test_conditioning(tmp_path, drawn, soft):
    model, names, case = drawn
    evidence = {name: case[name] for name in names}
    rest = [name for name in model.variables if name not in names]
    if soft:
        evidence[rest[-1]] = pb.Likelihood(np.arange(len(model.variables[rest[-1]].states)) + 0.5)
    edited = model.condition(evidence)
    assert (edited.kind, list(edited.variables)) == (model.kind, rest)
    assert_is(edited, model, Oracle(model).log_table(rest, evidence), tmp_path)


@given(models())
def test_summing_out(tmp_path, drawn):
    model, names, _ = drawn
    rest = [name for name in model.variables if name not in names]
    edited = model.sum_out(names)
    assert (edited.kind, list(edited.variables)) == ("mn" if model.kind == "rbm" else model.kind, rest)
    assert_is(edited, model, Oracle(model).log_table(rest), tmp_path)


def test_only_the_evidences_ancestors_change():
    asia = pb.catalog.asia()
    edited = asia.condition({"either": "yes"})
    assert edited.parents["xray"] == ()
    assert edited.parents["dysp"] == ("bronc",)
    assert edited.table("bronc").tolist() == asia.table("bronc").tolist()
    assert not edited.independent("tub", "lung")
    assert "smoke" in edited.parents["lung"]


@pytest.fixture
def lawn():
    wet = pb.Decision("rain", {"yes": [0.1, 0.9], "no": pb.Decision("hose", [[1.0, 0.0], [0.2, 0.8]])})
    depth = pb.Decision("wet", [pb.Gaussian("depth", 0.0, 0.5), pb.Gaussian("depth", 2.0, 1.0)])
    states = dict.fromkeys(("rain", "hose", "wet"), ("no", "yes")) | {"depth": pb.Variable("depth", kind="continuous")}
    return pb.BayesianNetwork(states, tables={"rain": [0.8, 0.2], "hose": [0.6, 0.4], "wet": wet, "depth": depth})


@pytest.mark.parametrize("kind", ["bn", "spn"])
def test_edits_beside_a_continuous_variable(lawn, kind):
    model = pb.convert(lawn, kind)
    assert model.condition({"depth": -0.7}).query("rain")["yes"] == pytest.approx(
        lawn.query("rain", {"depth": -0.7})["yes"]
    )
    assert model.condition({"rain": "no"}).query("depth").mean == pytest.approx(0.4 * 0.8 * 2)
    assert model.sum_out(["depth", "wet"]).query("rain")["yes"] == pytest.approx(0.2)
    assert model.sum_out("hose").query("depth").mean == pytest.approx(lawn.query("depth").mean)
    with pytest.raises(pb.NotRepresentable, match="range"):
        model.condition({"depth": pd.Interval(0, 1)})


def test_a_set_of_states_leaves_its_variable_in():
    student = pb.catalog.student()
    evidence = {"G": {"g1", "g2"}, "S": "s1", "L": None}
    for model in (student, pb.convert(student, "mn"), pb.convert(student, "spn")):
        np.testing.assert_allclose(model.condition(evidence).query(["G", "L"]), student.query(["G", "L"], evidence))
        np.testing.assert_allclose(model.steps("I", evidence).result, student.query("I", evidence))


def test_a_mixture_needs_an_spn(lawn):
    with pytest.raises(pb.NotRepresentable, match="'spn'"):
        lawn.sum_out("wet")
    assert pb.convert(lawn, "spn").sum_out("wet").query("depth").std == pytest.approx(lawn.query("depth").std)


@pytest.mark.parametrize("kind", ["bn", "mn", "spn"])
@pytest.mark.parametrize("evidence", [{"lung": "yes", "either": "no"}, {"lung": "yes", "tub": "no", "either": "no"}])
def test_impossible_evidence_is_refused(kind, evidence):
    with pytest.raises(pb.ImpossibleEvidence, match="lung=yes"):
        pb.convert(pb.catalog.asia(), kind).condition(evidence)


def test_evidence_that_is_impossible_only_through_other_variables():
    copies = pb.network("a--b--c--d").replace({pair: np.eye(2) for pair in itertools.pairwise("abcd")})
    for model in (copies, pb.convert(copies, "bn")):
        with pytest.raises(pb.ImpossibleEvidence):
            model.condition({"a": 0, "d": 1})


def test_weights_beyond_a_float_survive():
    names = [f"x{i}" for i in range(400)]
    tables = dict.fromkeys(names, ((0.999, 0.001), (0.001, 0.999))) | {"c": [0.5, 0.5]}
    bn = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), dict.fromkeys(names, "c"), tables)
    assert bn.condition(dict.fromkeys(names, 1)).log_prob({"c": 0}) == pytest.approx(-400 * math.log(999))
    stiff = pb.MarkovNetwork.from_energies(
        dict.fromkeys("abc", (0, 1)), {tuple(p): 5000 * np.eye(2) for p in ("ab", "bc")}
    )
    assert stiff.sum_out("b").log_partition({"a": 0, "c": 1}) == pytest.approx(math.log(2) - 5000)


def test_edits_are_local_on_a_model_too_wide_for_inference():
    grid = pb.catalog.grid(40)
    assert len(grid.condition({"x5_5": 1}).variables) == len(grid.sum_out("x5_5").variables) == 1599
    with pytest.raises(pb.TooLarge, match="entries"):
        grid.sum_out(list(grid.variables)[1:])


def test_a_long_chain():
    chain = pb.catalog.chain(3000)
    expected = chain.query("x0", {"x2999": 1}).values
    np.testing.assert_allclose(chain.condition({"x2999": 1}).query("x0").values, expected)
    np.testing.assert_allclose(chain.sum_out(list(chain.variables)[1:-1]).query("x0", {"x2999": 1}).values, expected)


def test_an_intervention_is_not_an_observation(lawn):
    sprinkler = pb.catalog.sprinkler()
    forced = sprinkler.do({"sprinkler": "yes"})
    assert forced.parents["sprinkler"] == ()
    assert forced.query("rain")["yes"] == pytest.approx(0.5)
    assert forced.query("wet")["yes"] == pytest.approx(0.5 * 0.9 + 0.5 * 0.99)
    assert sprinkler.query("rain", {"sprinkler": "yes"})["yes"] == pytest.approx(0.3)
    assert lawn.do({"wet": "yes"}).query("depth").mean == pytest.approx(2)


def test_replacing_tables_and_parents(lawn):
    student = pb.catalog.student()
    assert student.replace({"D": {"d1": 1}}).query("G")["g3"] == pytest.approx(student.query("G", {"D": "d1"})["g3"])
    assert student.replace([student.cpt("G").transpose(["D", "I", "G"])]).parents == student.parents
    assert student.replace([student.query(["S", "L"]).normalize("L")]).parents["L"] == ("S",)
    assert student.replace({"L": np.eye(2)}, parents={"L": "D"}).query("L")["l1"] == pytest.approx(0.4)
    assert student.query("L")["l1"] == pytest.approx(0.502336)
    narrower = lawn.replace({"wet": pb.Decision("hose", [[1, 0], [0.5, 0.5]])})
    assert narrower.parents["wet"] == ("hose",)
    assert narrower.query("depth").mean == pytest.approx(0.4 * 0.5 * 2)


def test_replacing_factors_and_weights():
    cycle = pb.catalog.four_cycle()
    edited = cycle.replace({("C", "B"): [[1, 2], [3, 4]], "A": [1, 0]})
    assert edited.scopes == [("A", "B"), ("C", "B"), ("C", "D"), ("D", "A"), ("A",)]
    assert edited.tables[1][{"B": 0, "C": 1}] == 3
    spn = pb.catalog.two_variable_spn()
    assert spn.replace({-1: [1, 0, 0]}).query("X1")[0] == pytest.approx(0.6)
    assert spn.replace({2: pb.Categorical("X1", [1, 0]), -1: [1, 1, 0]}).query("X1")[0] == pytest.approx(1)
    with pytest.raises(pb.InvalidModel, match="not complete"):
        spn.replace({6: pb.Categorical("X1", [1, 0])})
    rbm = pb.catalog.small_rbm()
    assert rbm.replace(weights=np.zeros((4, 2))).query("h0")[1] == pytest.approx(1 / (1 + math.e))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda bn: bn.replace({"g": [1, 0, 0]}), "Did you mean 'G'"),
        (lambda bn: bn.replace({"S": [0.5, 0.5]}), r"shape \(2, 2\)"),
        (lambda bn: bn.replace({}, parents={"S": "D"}), "need a new table"),
        (lambda bn: bn.replace({"I": np.eye(2)}, parents={"I": "L"}), "cycle"),
        (lambda bn: bn.do({"G": "g4"}), "no state 'g4'"),
        (lambda bn: bn.do("G"), "maps names to states"),
        (lambda bn: bn.sum_out(list("DIGSL")), "no variable"),
    ],
)
def test_an_edit_that_cannot_be_made(edit, message):
    with pytest.raises(pb.PGMError, match=message):
        edit(pb.catalog.student())


def test_a_network_from_arrows():
    bn = pb.network("D->G<-I->S; G → x-ray, alone\nD->G", states={"G": 3, "S": ["low", "high"]})
    assert bn.parents == {"D": (), "G": ("D", "I"), "I": (), "S": ("I",), "x-ray": ("G",), "alone": ()}
    assert bn.cpt("G").values.shape == (2, 2, 3)
    assert bn.variables["S"].states == ("low", "high")
    assert bn.table("G").min() > 0
    same, other = pb.network("a->b", seed=1), pb.network("a->b", seed=2)
    assert pb.network("a->b", seed=1).table("b").tolist() == same.table("b").tolist() != other.table("b").tolist()
    mn = pb.network("A--B--C--A; B--A; D", states=["no", "yes"])
    assert (mn.kind, mn.scopes) == ("mn", [("A", "B"), ("B", "C"), ("C", "A"), ("D",)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a->b--c", "has both"),
        ("a->b->a", "cycle"),
        ("a<->b", "Cannot read"),
        ("a-->b", "Cannot read"),
        ("a->", "Cannot read"),
        ("a[3]->b", "states="),
        ("", "written as text"),
    ],
)
def test_arrows_that_cannot_be_read(text, message):
    with pytest.raises(pb.InvalidModel, match=message):
        pb.network(text)


@pytest.mark.parametrize("evidence", [{"a": 1}, {"a": 1, "b": 0, "c": 1}, {"effect": 1}, {"b": 1, "effect": 0}])
def test_edits_of_a_noisy_or_equal_those_of_its_table(evidence):
    noisy = pb.network("a->b; c; effect").replace({"effect": pb.NoisyOr({"a": 0.8, "b": 0.3, "c": 0.5}, leak=0.1)})
    oracle = Oracle(noisy.replace([noisy.cpt("effect")]))
    rest = [name for name in noisy.variables if name not in evidence]
    np.testing.assert_allclose(noisy.condition(evidence).query(rest), oracle.joint(rest, evidence))
    np.testing.assert_allclose(noisy.sum_out(list(evidence)).query(rest), oracle.joint(rest))


def test_observed_causes_join_the_leak_of_a_wide_noisy_or():
    causes = [f"c{i}" for i in range(80)]
    tables = dict.fromkeys(causes, (0.9, 0.1)) | {"effect": pb.NoisyOr(dict.fromkeys(causes, 0.2))}
    edited = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), tables=tables).condition({"c0": 1, "c1": 1, "c2": 0})
    assert edited.query("effect")[0] == pytest.approx(0.8**2 * 0.98**77)


def test_a_network_from_arrows_takes_awkward_states_or_says_why_not():
    assert pb.network("a->b", states=iter("xy")).variables["b"].states == ("x", "y")
    with pytest.raises(pb.InvalidModel, match="'b' is not"):
        pb.network("a->b", states={"b": pb.Variable("b", kind="continuous")})
    with pytest.raises(pb.InvalidModel, match="written as text"):
        pb.network(";")
    with pytest.raises(pb.TooLarge):
        pb.network("a->b", states=10**12)


@pytest.mark.parametrize("kind", ["bn", "mn"])
def test_a_continuous_variable_is_summed_out_with_or_without_its_parent(kind):
    states = {"a": [0, 1], "b": [0, 1], "y": pb.Variable("y", kind="continuous")}
    level = pb.Decision("a", [pb.Gaussian("y", 0, 1), pb.Gaussian("y", 5, 2)])
    bn = pb.BayesianNetwork(states, {"b": ["a"]}, {"a": [0.3, 0.7], "b": [[0.9, 0.1], [0.4, 0.6]], "y": level})
    model = pb.convert(bn, kind)
    np.testing.assert_allclose(model.sum_out("y").query(["a", "b"]).values, [[0.27, 0.03], [0.28, 0.42]])
    assert model.sum_out(["a", "y"]).log_partition({"b": 0}) == pytest.approx(np.log(0.55))
