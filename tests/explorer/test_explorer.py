"""The widget's Python half, driven by the messages that the browser sends."""

from xml.etree import ElementTree

import pytest

import pgmbridge as pb

pytest.importorskip("anywidget", reason="the explorer needs the notebook extra")


def click(explorer, name, state):
    explorer._receive({"action": "toggle", "variable": name.encode().hex(), "state": state})


def panels(explorer):
    return {panel["title"]: ElementTree.fromstring(panel["svg"]) for panel in explorer.view["panels"]}


def buttons(panel):
    return [node.get("aria-label") for node in panel.iter() if node.get("role") == "button"]


def lit_by(panel, name):
    return [node for node in panel.iter() if name.encode().hex() in node.get("data-lit-by", "").split()]


def test_a_click_sets_evidence_everywhere_and_a_second_clears_it():
    explorer = pb.explore(pb.catalog.asia())
    before = explorer.view
    click(explorer, "xray", 0)
    assert explorer.given == {"xray": "yes"}
    bn, mn, spn = panels(explorer).values()
    assert "lung = yes, 48.9%" in buttons(bn)
    assert buttons(mn) == buttons(bn)
    assert "0.11" in list(spn.itertext())  # P(xray = yes), at the root
    click(explorer, "xray", 0)
    assert explorer.view == before


def test_an_spn_without_cards_is_asked_for_no_marginals(monkeypatch):
    monkeypatch.setattr(pb.SPN, "marginals", None)
    explorer = pb.explore(pb.catalog.sprinkler(), {"cloudy": "yes"})
    assert "0.5" in list(panels(explorer)["Sum-product network"].itertext())


def test_impossible_evidence_is_explained_and_changes_nothing():
    explorer = pb.explore(pb.catalog.asia(), {"lung": "yes"})
    before = explorer.view["panels"]
    click(explorer, "either", 1)
    assert "probability zero" in explorer.view["problem"]
    assert (explorer.given, explorer.view["panels"]) == ({"lung": "yes"}, before)


def test_a_variable_lights_its_blanket_and_the_nodes_whose_scope_holds_it():
    asia = pb.catalog.asia()
    bn, _, spn = panels(pb.explore(asia)).values()
    assert {bytes.fromhex(node.get("data-variable")).decode() for node in lit_by(bn, "lung")} == {
        "smoke",
        "tub",
        "either",
    }
    own = pb.catalog.two_variable_spn()
    circuit = next(iter(panels(pb.explore(own)).values()))
    assert len(lit_by(circuit, "X1")) == 8  # the root, three products, two sums and two indicators
    assert lit_by(spn, "lung")


@pytest.mark.parametrize(
    "model",
    [
        pb.catalog.sprinkler(),
        pb.catalog.four_cycle(),
        pb.convert(pb.catalog.sprinkler(), "fg"),
        pb.catalog.random_rbm(3, 2, seed=0),
        pb.catalog.two_variable_spn(),
        pb.SPN(
            0.5 * pb.Gaussian("x", 0, 1) * pb.Indicator("c", 0) + 0.5 * pb.Gaussian("x", 3, 1) * pb.Indicator("c", 1)
        ),
    ],
    ids=repr,
)
def test_every_kind_takes_a_click_and_shows_estimates(model):
    explorer = pb.explore(model)
    variable = next(variable for variable in model.variables.values() if variable.states)
    click(explorer, variable.name, 1)
    explorer._receive({"action": "estimate", "on": True})
    assert explorer.view["problem"] == ""
    assert "after 1,000 draws" in explorer.view["status"]
    assert f"{variable.name} = {variable.states[1]}, 100.0%" in buttons(next(iter(panels(explorer).values())))


def test_labels_stay_text_and_a_stored_notebook_has_a_picture():
    name = '<img src=x onerror="alert(1)">'
    explorer = pb.explore(pb.BayesianNetwork({name: ["</svg>", '"><b>']}, tables={name: [0.3, 0.7]}))
    assert buttons(panels(explorer)["Bayesian network"]) == [f"{name} = </svg>, 30.0%", f'{name} = "><b>, 70.0%']
    stored = explorer._repr_mimebundle_()[0]["image/svg+xml"]
    assert "70.0%" in list(ElementTree.fromstring(stored).itertext())


def test_the_status_tells_a_set_and_a_method_without_draws_as_they_are():
    explorer = pb.explore(pb.catalog.student(), {"G": {"g1", "g2"}}, representations=[], sampler="loopy")
    explorer._receive({"action": "estimate", "on": True})
    assert explorer.view["status"] == "P(G ∈ {g1, g2}) = 0.65. Orange is loopy."
