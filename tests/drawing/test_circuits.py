import pytest

import pgmbridge as pb
from pgmbridge.drawing.style import BLUE, PAPER, RED
from tests.drawing.reading import elements, links, nodes, overlaps, parsed, prose, texts

SPN = pb.catalog.two_variable_spn()
ASIA = pb.catalog.asia()


def test_sums_products_and_weights():
    picture = SPN.draw()
    assert (nodes(picture).count("+"), nodes(picture).count("×")) == (5, 3)
    weights = [edge.attr["label"] for edge in parsed(picture).edges() if edge.attr["label"]]
    assert sorted(weights) == ["0.2", "0.3", "0.5", "1", "2", "3", "4", "6", "7", "8", "9"]
    assert not overlaps(picture)


def test_nodes_share_a_colour_just_if_they_share_a_scope():
    drawn = parsed(SPN.draw()).nodes()
    pairs = set(zip(SPN.scopes, (node.attr["fillcolor"] for node in drawn), strict=True))
    assert len(pairs) == len({scope for scope, _ in pairs}) == len({colour for _, colour in pairs}) == 3
    assert texts(SPN.draw()).count("X1, X2") == 4


def test_a_long_scope_is_spelled_out_in_the_legend():
    model = pb.catalog.naive_bayes_spn()
    assert f"S1 = {{{', '.join(model.variables)}}}" in texts(model.draw())


def test_scopes_that_begin_alike_are_still_told_apart():
    shared, y, z = [pb.Gaussian(f"x{i}") for i in range(12)], pb.Gaussian("y"), pb.Gaussian("z")
    root = pb.Sum([pb.Product([pb.Product([*shared, y]), z]), pb.Product([pb.Product([*shared, z]), y])])
    assert {"S1", "S2", "S3"} <= set(texts(pb.SPN(root).draw()))


def test_the_upward_pass_of_the_textbook():
    picture = SPN.draw("values", {"X1": 1, "X2": 0})
    values = [text.text for text in elements(picture, "text") if text.get("fill") == BLUE]
    assert sorted(map(float, values[:-1])) == [0, 0, 1, 1, 3, 4, 8, 9, 12, 34.8, 36, 72]
    assert "100" in texts(SPN.draw("values"))


def test_the_tree_of_an_explanation_ends_in_its_states():
    model = pb.convert(ASIA, "spn")
    picture = model.draw("mpe", {"xray": "yes"})
    graph, states = parsed(picture), model.mpe({"xray": "yes"}).assignment | {"xray": "yes"}
    tree = [edge for edge in graph.edges() if edge.attr["color"] == BLUE]
    leaves = [head.attr["label"].replace("\\n", " ").split() for _, head in tree if not graph.out_degree(head)]
    assert sorted(leaf[0] for leaf in leaves) == sorted(states)
    assert all(states[leaf[0]] == leaf[2] for leaf in leaves if leaf[1] == "=")
    assert len(tree) == len({node for edge in tree for node in edge}) - 1


def test_offending_nodes_are_marked():
    a0, a1, b = pb.Indicator("a", 0), pb.Indicator("a", 1), pb.Categorical("b", [0.5, 0.5])
    incomplete, entangled = pb.SPN(0.5 * a0 + 0.5 * a1 * b, check=False), pb.SPN(pb.Product([a0, b, a1]), check=False)
    assert nodes(incomplete.draw(), color=RED) == ["+"]
    assert "Not complete: b is under one child" in prose(incomplete.draw())
    assert links(entangled.draw("values"), color=RED) == [frozenset("×a")] * 2
    assert "Not decomposable: a is under two children" in prose(entangled.draw())
    with pytest.raises(pb.InvalidQuery, match="complete and decomposable"):
        entangled.draw("regions")


def test_a_fault_deep_in_a_large_circuit_is_found():
    node = pb.Product([pb.Indicator("a", 0), pb.Indicator("a", 1)])
    for i in range(300):
        node = pb.Product([node, pb.Gaussian(f"x{i}")])
    assert nodes(pb.SPN(node, check=False).draw(), color=RED) == ["×"]


def test_regions_count_the_nodes_of_each_scope():
    labels = sorted(node.attr["label"] for node in parsed(SPN.draw("regions")))
    assert labels == ["X1, X2\\nsums: 1, products: 3", "X1\\nsums: 2, leaves: 2", "X2\\nsums: 2, leaves: 2"]
    assert len(links(SPN.draw("regions"))) == 2


def test_a_large_circuit_is_shown_by_regions():
    model = pb.convert(pb.catalog.chain(3000), "spn")
    picture = model.draw()
    assert f"{len(model.structure):,} nodes" in prose(picture)
    assert "3,000 variables" in texts(picture)
    assert len(picture.svg) < 60_000


def test_a_larger_circuit_has_each_sum_of_indicators_as_one_box():
    parts = [(i + 1) * pb.Indicator(f"x{i}", "b") + 0.5 * pb.Indicator(f"x{i}", "a") for i in range(9)]
    picture = pb.SPN(pb.Product(parts), {f"x{i}": ["a", "b"] for i in range(9)}).draw("values", {"x8": "b"})
    assert [node.attr["label"] for node in parsed(picture)][7:9] == [
        "x7\\na: 0.5\\nb: 8\\n8.5",
        "x8\\na: 0.5\\nb: 9\\n9",
    ]
    assert len(links(picture)) == 9


def test_a_wide_mixture_is_one_region_unless_more_is_asked_for():
    model = pb.SPN(pb.Sum([pb.Gaussian("x", mean) for mean in range(80)]))
    assert (len(nodes(model.draw())), len(nodes(model.draw(limit=100)))) == (1, 81)


def test_continuous_variables_and_counts_get_densities():
    model = pb.SPN(
        0.5 * pb.Gaussian("x", -1, 1) * pb.Poisson("k", 4) + 0.5 * pb.Gaussian("x", 1, 1) * pb.Poisson("k", 4)
    )
    assert {"0 ± 1.41", "4 ± 2", "N(−1, 1²)", "Poisson(4)"} <= set(texts(model.draw("posterior")))
    assert "= 0.25" in texts(model.draw(given={"x": 0.25}))


def test_moral_and_fill_edges_are_highlighted():
    assert set(links(pb.explain(ASIA, "mn").draw(), color=RED)) == {
        frozenset(["tub", "lung"]),
        frozenset(["either", "bronc"]),
    }
    explained = pb.explain(pb.catalog.four_cycle(), "bn")
    assert list(map(set, links(explained.draw(), color=BLUE))) == list(map(set, explained.fill_edges)) != []


def test_each_hidden_variable_has_the_colour_of_its_sums():
    explained = pb.explain(SPN, "bn")
    drawn = [node for node in parsed(explained.draw()) if node.attr["fillcolor"] != PAPER]
    for name, sums in explained.hidden.items():
        matched = [node for node in drawn if node.attr["label"] in (name, f"+\\n{name}")]
        assert len(matched) == len(sums) + 1
        assert len({node.attr["fillcolor"] for node in matched}) == 1
    assert len({node.attr["fillcolor"] for node in drawn}) == len(explained.hidden) > 0


@pytest.mark.parametrize("source", ["bn", "mn", "fg", "rbm", "spn"])
@pytest.mark.parametrize("target", ["bn", "mn", "fg", "rbm", "spn"])
def test_every_conversion_can_be_drawn(source, target):
    explained = pb.explain(pb.catalog.random_model(source, n=3), target)
    words = prose(explained.draw()).lower()
    assert explained.source.title.lower() in words
    assert explained.model.title.lower() in words


def test_a_conversion_is_drawn_as_the_steps_of_its_elimination():
    explained = pb.explain(ASIA, "spn")
    steps = [pb.drawing.elimination(explained, step) for step in range(1, 9)]
    traced = ASIA.steps(method="tracing", order=explained.order)[1:-1]
    assert [texts(picture)[1:] for picture in steps] == [texts(step.draw())[1:] for step in traced]
    added = {pair for picture in steps for pair in links(picture, color=BLUE)}
    assert added == set(map(frozenset, explained.fill_edges))
    assert len({(round(picture.width), round(picture.height)) for picture in steps}) == 1
    assert f"8. Sum out {explained.order[-1]}" in prose(explained.draw(steps=True))


def test_an_elimination_past_the_limits_of_steps_keeps_its_graph():
    long = prose(pb.explain(pb.catalog.grid(5), "spn").draw(steps=True))
    assert "Cost:" in long
    assert "Showing 10 of 25 steps" in long
    wide = pb.network("a--b--c--a", states=11)
    assert "τ1(b, c) is left" in prose(pb.explain(wide, "bn", order=["a", "b", "c"]).draw(steps=True))
    tables = {"c": [0.4, 0.6], "x": pb.Decision("c", [pb.Gaussian("x", 0, 1), pb.Gaussian("x", 2, 1)])}
    hybrid = pb.BayesianNetwork({"c": [0, 1], "x": pb.Variable("x", kind="continuous")}, tables=tables)
    assert "τ1(c) is left" in prose(pb.explain(hybrid, "spn").draw(steps=True))


def test_an_elimination_that_cannot_be_drawn_says_why():
    with pytest.raises(pb.InvalidQuery, match="eliminates no variables"):
        pb.explain(ASIA, "fg").draw(steps=True)
    with pytest.raises(pb.InvalidQuery, match="1 to 8"):
        pb.drawing.elimination(pb.explain(ASIA, "spn"), 9)
    with pytest.raises(pb.TooLarge, match="at most 40"):
        pb.explain(pb.catalog.chain(50), "spn").draw(steps=True)


def test_children_lie_in_the_order_given():
    across = {text.text: float(text.get("x")) for text in elements(SPN.draw(), "text")}
    assert across["0.5"] < across["0.2"] < across["0.3"]
    assert across["X1 = 0"] < across["X1 = 1"] < across["X2 = 0"] < across["X2 = 1"]
