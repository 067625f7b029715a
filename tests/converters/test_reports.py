import json

import networkx as nx
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb
from tests.converters.awkward import KINDS, awkward_model


def test_cost_of_inference_on_each_kind():
    assert (pb.cost(pb.catalog.four_cycle()).width, pb.cost(pb.catalog.four_cycle()).size) == (2, 16)
    assert pb.cost(pb.catalog.random_rbm(30, 12)).width == 12
    spn = pb.catalog.two_variable_spn()
    assert (pb.cost(spn).width, pb.cost(spn).size) == (None, spn.size)
    assert pb.cost(pb.convert(spn, "bn")).size <= spn.size


def test_cost_follows_the_budget():
    grid = pb.catalog.grid(8, 8)
    predicted = pb.cost(grid, "spn")
    assert predicted.fits is True
    assert pb.convert(grid, "spn").size > predicted.size / 2
    for share, verdict in [(1 / 2, "may fit"), (1 / 20, "does not fit")]:
        with pb.settings.using(memory=share * predicted.memory):
            assert verdict in repr(pb.cost(grid, "spn"))
            with pytest.raises(pb.TooLarge):
                pb.convert(grid, "spn")


@pytest.mark.parametrize("kind", [None, *KINDS])
def test_cost_of_sizes_beyond_a_float(kind):
    rbm = pb.catalog.random_rbm(1100, 1100) if kind in (None, "spn") else pb.catalog.random_rbm(80, 70)
    predicted = pb.cost(rbm, kind)
    assert predicted.fits is (kind in ("mn", "fg", "rbm"))
    assert "nan" not in repr(predicted)


def test_cost_knows_when_there_is_no_rbm():
    with pytest.raises(pb.NotRepresentable, match="either=no has probability zero"):
        pb.cost(pb.catalog.asia(), "rbm")


def test_triangulation_is_explained():
    square = pb.catalog.four_cycle()
    account = pb.explain(square, "bn")
    [(a, b)] = account.fill_edges
    assert not square.graph.has_edge(a, b)
    assert account.model.graph.to_undirected().has_edge(a, b)
    assert nx.is_chordal(account.model.graph.to_undirected())
    assert account.lost == [(a, b, tuple(name for name in square.variables if name not in (a, b)))]
    assert account.sizes == (square.size, account.model.size)
    assert f"{a}–{b}" in repr(account)


def test_moralization_is_explained():
    account = pb.explain(pb.catalog.asia(), "mn")
    assert {frozenset(edge) for edge in account.moral_edges} == {
        frozenset(p) for p in (["tub", "lung"], ["bronc", "either"])
    }
    assert account.fill_edges == []
    assert "tub ⊥ lung" in repr(account)
    assert pb.explain(pb.catalog.chain(5), "mn").lost == []


def test_hidden_variables_are_explained():
    spn = pb.catalog.two_variable_spn()
    account = pb.explain(spn, "bn")
    assert account.added == account.model.latent
    assert account.hidden == {account.added[0]: (spn.structure.root,)}
    assert pb.explain(account.model, "spn").summed_out == account.added
    spn = pb.convert(pb.catalog.asia(), "spn")
    account = pb.explain(spn, "bn")
    for name, (node,) in account.hidden.items():
        assert set(account.model.graph.successors(name)) == set(spn.scope(node))


@given(seed=st.integers(0, 10**6), source=st.sampled_from(KINDS), target=st.sampled_from(KINDS))
def test_each_lost_independence_holds_but_is_not_shown(seed, source, target):
    account = pb.explain(awkward_model(source, seed, positive=True), target)
    for statement in account.lost:
        assert account.source.mutual_information(*statement) < 1e-9
        assert not account.model.independent(*statement)
    assert account.route[0] in repr(account)
    json.dumps(account.to_dict())


def test_names_stay_text_in_html():
    states = dict.fromkeys(["<b>", "a&b", "c"], (0, 1))
    tables = {"<b>": [0.5, 0.5], "a&b": [0.5, 0.5], "c": [[[0.1, 0.9], [0.2, 0.8]]] * 2}
    html = pb.explain(pb.BayesianNetwork(states, {"c": ["<b>", "a&b"]}, tables), "mn")._repr_html_()
    assert "&lt;b&gt;–a&amp;b" in html


def test_the_convert_command_saves_and_explains(command, tmp_path):
    status, output, _ = command("convert", "asia", "mn", "-o", tmp_path / "asia.pgmb")
    assert status == 0
    assert "tub–lung" in output
    assert pb.load(tmp_path / "asia.pgmb").size == pb.catalog.asia().size
    account = json.loads(command("convert", "asia", "--to", "spn", "--json")[1])
    assert account["size_after"] == pb.convert(pb.catalog.asia(), "spn").size
    order = list(pb.catalog.asia().variables)[::-1]
    assert json.loads(command("convert", "asia", "spn", "--order", ", ".join(order), "--json")[1])["order"] == order
    assert json.loads(command("convert", "asia", "spn", "--cost", "--json")[1])["width"] == 2


@pytest.mark.parametrize(
    ("arguments", "message"), [(["rbm"], "probability zero"), ([], "Name the kind"), (["x"], "Unknown")]
)
def test_the_convert_command_fails_with_one_message(command, arguments, message):
    status, output, errors = command("convert", "asia", *arguments)
    assert (status, output) == (1, "")
    assert message in errors


@pytest.mark.parametrize("name", list(pb.catalog.MODELS))
def test_the_info_command(command, name):
    model = pb.catalog.MODELS[name]()
    summary = json.loads(command("info", name, "--json")[1])
    assert (summary["kind"], summary["size"], list(summary["variables"])) == (
        model.kind,
        model.size,
        list(model.variables),
    )
    assert set(summary["conversions"]) == set(KINDS) - {model.kind}
    assert f"of {len(model.variables)} variables" in command("info", name)[1]
