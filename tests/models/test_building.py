"""Building models, and the messages for models and questions that are wrong."""

import math

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from tests.oracle import Oracle

STATES = {"rain": ["no", "yes"], "wet": ["no", "yes"]}
TABLES = {"rain": [0.8, 0.2], "wet": [[0.9, 0.1], [0.2, 0.8]]}
PARENTS = {"wet": ["rain"]}


@pytest.mark.parametrize(
    ("states", "parents", "tables", "message"),
    [
        (STATES, PARENTS, {"rain": [0.8, 0.2]}, "'wet' has no table"),
        (STATES, {"wet": ["rian"]}, TABLES, "parents of 'wet'.*Did you mean 'rain'"),
        (STATES, {}, TABLES, r"'wet' must have shape \(2,\)"),
        (STATES, PARENTS, TABLES | {"wet": [[0.9, 0.1], [0.2, 0.3]]}, "'wet' given rain=yes sum to 0.5"),
        (STATES, PARENTS, TABLES | {"rain": [1.2, -0.2]}, "table of 'rain' has -0.2"),
        (STATES, PARENTS, TABLES | {"rain": [math.nan, 1]}, "table of 'rain' has nan"),
        (STATES, PARENTS, TABLES | {"wet": [[0.9, 0.1], [1]]}, "rectangular"),
        (STATES, PARENTS | {"rain": "wet"}, TABLES | {"rain": np.eye(2)}, "cycle: rain → wet → rain"),
        (STATES, {"wet": ["wet"]}, TABLES, "cycle: wet → wet"),
        (STATES | {"rain": ["no", "no"]}, PARENTS, TABLES, "state 'no' twice"),
        (STATES | {"rain": 2}, PARENTS, TABLES, "list of labels"),
        ({1: [0, 1]}, {}, {1: [0.5, 0.5]}, "names are strings"),
        (STATES, [("rain", "wet")], TABLES, "mappings by name"),
        (STATES, {}, TABLES | {"wet": pb.Decision("rain", [[1, 0]])}, "one branch for each"),
        (STATES, {}, TABLES | {"wet": pb.Gaussian("wet")}, "does not suit 'wet'"),
        (STATES, {}, TABLES | {"wet": pb.Indicator("rain", "no")}, "neither a Decision nor a leaf on 'wet'"),
        (STATES, PARENTS, TABLES | {"wet": pb.Indicator("wet", "no")}, "tests nothing"),
    ],
)
def test_an_invalid_bayesian_network_is_refused_with_the_place_and_cause(states, parents, tables, message):
    with pytest.raises(pb.InvalidModel, match=message):
        pb.BayesianNetwork(states, parents, tables)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: pb.MarkovNetwork(STATES, [(("rain",), [1, -3])]), "factor 0, over 'rain', holds -3"),
        (lambda: pb.FactorGraph(STATES, [(("rain", "rain"), np.ones((2, 2)))]), "named twice"),
        (lambda: pb.MarkovNetwork(STATES, [[1, 2, 3]]), "must be a pair"),
        (lambda: pb.MarkovNetwork.from_energies(STATES, [("wet", [0, -np.inf])]), "number or \\+inf"),
        (lambda: pb.RBM([1.0, 2.0]), "matrix"),
        (lambda: pb.RBM(np.ones((3, 2)), [0, 0], [0, 0, 0]), r"visible bias must have shape \(3,\)"),
        (lambda: pb.RBM([[np.inf]]), "finite"),
        (lambda: pb.RBM([[1.0]], visible_names=["a"], hidden_names=["a"]), "Two variables are named 'a'"),
        (lambda: pb.Sum([pb.Indicator("a", 0)], [1, 2]), "one weight per child"),
        (lambda: pb.Gaussian("x", 0, 0), "positive"),
        (lambda: pb.catalog.chain(0), "at least 1"),
    ],
)
def test_other_invalid_models(build, message):
    with pytest.raises(pb.InvalidModel, match=message):
        build()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.query("lungs"), "Did you mean 'lung'"),
        (lambda m: m.query("lung", {"xray": "Yes"}), "Its states are 'yes', 'no'. Did you mean 'yes'"),
        (lambda m: m.query("lung", {"xray": 0}), "no state 0"),
        (lambda m: m.query("lung", ["xray"]), "maps names to states"),
        (lambda m: m.query({"xray": "yes"}), "Evidence goes in `given`"),
        (lambda m: m.mpe(over={"xray": "yes"}), "Evidence goes in `given`"),
        (lambda m: m.steps({"xray": "yes"}), "Evidence goes in `given`"),
        (lambda m: m.query([]), "at least one target"),
        (lambda m: m.query("lung", {"xray": pb.Likelihood([1, 2, 3])}), "one weight per state"),
        (lambda m: m.marginals(method="gibs"), "Did you mean 'gibbs'"),
        (lambda m: m.marginals(tolerence=0.1), "option"),
        (lambda m: m.sample(-1), "whole number"),
        (lambda m: m.sample(2, seed="x"), "seed"),
        (lambda m: m.log_prob(pd.DataFrame({"xray": ["yes", "maybe"]})), "Row 1, column 'xray': 'maybe'"),
        (lambda m: m.log_prob(pd.DataFrame({"x-ray": ["yes"]})), "Did you mean 'xray'"),
    ],
)
def test_a_wrong_question_names_its_cause(ask, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        ask(pb.catalog.asia())


def test_states_are_labels_and_never_positions():
    bn = pb.BayesianNetwork({"n": [2, 0, 1]}, tables={"n": [0.5, 0.3, 0.2]})
    assert bn.query("n")[0] == pytest.approx(0.3)
    assert bn.mpe().assignment == {"n": 2}
    np.testing.assert_allclose(np.exp(bn.log_prob(np.array([[0], [2]]))), [0.3, 0.5])
    assert bn.sample(5, {"n": 1})["n"].tolist() == [1] * 5


def test_a_model_keeps_its_own_copy_of_the_numbers():
    table = np.array([0.8, 0.2])
    bn = pb.BayesianNetwork({"a": [0, 1]}, tables={"a": table})
    table[:] = 0.5
    assert bn.table("a").tolist() == [0.8, 0.2]
    spn = pb.SPN(pb.Sum([pb.Categorical("a", table)], [3]))
    for numbers in (bn.table("a"), spn.root.weights, spn.nodes[0].probabilities):
        with pytest.raises(ValueError, match="read-only"):
            numbers[0] = 1


def test_a_decision_diagram_equals_its_table():
    states = STATES | {"sprinkler": ["off", "on"]}
    wet = pb.Decision(
        "rain", {"yes": [0.1, 0.9], "no": pb.Decision("sprinkler", [pb.Indicator("wet", "no"), [0.2, 0.8]])}
    )
    bn = pb.BayesianNetwork(states, tables={"rain": [0.8, 0.2], "sprinkler": [0.6, 0.4], "wet": wet})
    assert bn.parents["wet"] == ("rain", "sprinkler")
    assert bn.table("wet")[..., 1].tolist() == [[0, 0.8], [0.9, 0.9]]
    assert bn.query("rain", {"wet": "yes"})["yes"] == pytest.approx(0.18 / (0.18 + 0.8 * 0.4 * 0.8))
    assert bn.free_parameters == 4


def test_operators_build_flat_sums_of_products():
    a, b, c = (pb.Indicator(name, 0) for name in "abc")
    node = sum([np.float64(0.5) * a * b * c, a * (2 * b) * c])
    assert node.weights.tolist() == [0.5, 2]
    assert [product.children for product in node.children] == [(a, b, c)] * 2


def test_rbm_energies_and_conditionals():
    rbm, v, h = pb.catalog.small_rbm(), [1, 0, 1, 1], [0, 1]
    oracle, seen = Oracle(rbm), dict(zip(rbm.visible, v, strict=True))
    assert rbm.energy(v, h) == pytest.approx(-oracle.logs[(*v, *h)])
    assert rbm.energy(seen | {"h0": 0, "h1": 1}) == pytest.approx(rbm.energy(v, h))
    np.testing.assert_allclose(rbm.free_energy(pd.DataFrame([seen] * 2)), [-oracle.log_partition(seen)] * 2)
    np.testing.assert_allclose(rbm.hidden_probabilities([v]), [[oracle.joint([n], seen)[1] for n in rbm.latent]])
    np.testing.assert_allclose(
        rbm.visible_probabilities(h), [oracle.joint([name], {"h0": 0, "h1": 1})[1] for name in rbm.visible]
    )
    with pytest.raises(pb.InvalidQuery, match="'v1', 'v2', 'v3' lack"):
        rbm.free_energy({"v0": 1})


def test_imputed_cells_are_possible_together():
    table = np.zeros((3, 3))
    table[0, 1:], table[1:, 0] = [0.26, 0.25], [0.25, 0.24]  # both modes are 0 on their own
    table[0, 1:] *= 0.9
    filled = pb.MarkovNetwork({"a": list("pqr"), "b": list("pqr")}, [(("a", "b"), table)]).impute(
        pd.DataFrame({"a": [None, "q"], "b": ["?", None]}, index=[7, 3])
    )
    assert filled.to_dict("index") == {7: {"a": "q", "b": "p"}, 3: {"a": "q", "b": "p"}}


def test_published_figures_of_the_catalog():
    assert math.exp(pb.catalog.four_cycle().log_partition()) == pytest.approx(7_201_840)
    assert pb.catalog.sprinkler().query("rain", {"wet": "yes"})["yes"] == pytest.approx(0.7079, abs=1e-4)
    assert pb.catalog.relay_race(100).free_parameters == 19_899
    for network, circuit in (("naive_bayes", "naive_bayes_spn"), ("naive_bayes_product", "naive_bayes_product_spn")):
        np.testing.assert_allclose(*(Oracle(pb.catalog.MODELS[name]()).logs for name in (network, circuit)))


def test_the_catalog_asia_is_the_published_file(shared_data):
    ours, published = pb.catalog.asia(), pb.load(shared_data / "bn" / "asia.bif.gz")
    assert dict(ours.variables) == dict(published.variables)
    np.testing.assert_allclose(Oracle(ours).logs, Oracle(published).logs)


def test_results_show_labels_as_text():
    bn = pb.BayesianNetwork({"<b>": ["a&b", '"c"']}, tables={"<b>": [0.25, 0.75]})
    for result in (bn.query("<b>"), bn.marginals()):
        assert "<b>" not in result._repr_html_()
        assert "a&amp;b" in result._repr_html_()
        assert repr(result).split()[-4:] == ["a&b", "0.25", '"c"', "0.75"]
    assert bn.query("<b>").to_pandas().to_dict() == pytest.approx({"a&b": 0.25, '"c"': 0.75})


def test_operators_keep_weights_whose_product_no_float_holds():
    a, b = pb.Indicator("a", 0), pb.Indicator("b", 0)
    for weight in (1e-200, 1e200):
        assert pb.SPN((weight * a) * (weight * b)).log_partition() == pytest.approx(2 * math.log(weight))


@pytest.mark.parametrize("energy", [-1000, 1000])
def test_weights_beyond_a_float_are_read_as_energies(energy):
    mn = pb.MarkovNetwork.from_energies(STATES, [("rain", [energy, energy + 1])])
    with pytest.raises(pb.NotRepresentable, match="energies"):
        mn.factors  # noqa: B018
    spn = pb.convert(mn, "spn")
    for model in (mn, pb.convert(spn, "mn")):
        copy = pb.MarkovNetwork.from_energies(model.variables, model.energies)
        assert copy.log_partition({"rain": "yes"}) == pytest.approx(math.log(2) - energy - 1)
