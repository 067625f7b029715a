from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb
from pgmbridge.drawing.style import BLUE, ORANGE, RED, SHADE, TINTS
from tests.drawing.reading import elements, links, nodes, outlines, overlaps, parsed, prose, texts

ASIA = pb.catalog.asia()


def test_a_bayesian_network_has_an_arrow_per_arc_and_they_point_down():
    picture = ASIA.draw()
    arcs = {(parent, child) for child, parents in ASIA.parents.items() for parent in parents}
    assert sorted(links(picture)) == sorted(arcs)
    heights = {text.text: float(text.get("y")) for text in elements(picture, "text")}
    assert all(heights[parent] < heights[child] for parent, child in arcs)
    assert sum(path.get("d").endswith("Z") for path in elements(picture, "path")) == len(arcs)


def test_a_markov_network_joins_each_factor_and_shades_the_wide_ones():
    states = dict.fromkeys("abcd", (0, 1))
    model = pb.MarkovNetwork(states, [(("a", "b", "c"), np.ones((2, 2, 2))), (("c", "d"), np.ones((2, 2)))])
    assert sorted(map(sorted, links(model.draw()))) == [["a", "b"], ["a", "c"], ["b", "c"], ["c", "d"]]
    assert [path.get("fill") for path in elements(model.draw(), "path") if path.get("opacity")] == [TINTS[0]]


def test_a_factor_graph_has_a_square_even_for_a_repeated_factor():
    model = pb.FactorGraph({"a": [0, 1], "b": [0, 1]}, [(("a", "b"), np.ones((2, 2)))] * 2 + [("a", [1, 2])])
    assert len(nodes(model.draw(), shape="box")) == 3
    assert len(links(model.draw())) == 5


def test_an_rbm_has_two_layers_and_a_colour_per_sign():
    picture = pb.RBM([[2.0, 0.0], [-1.0, 0.5], [0.0, 0.0]]).draw()
    assert set(links(picture, color=BLUE)) == {frozenset(["v0", "h0"]), frozenset(["v1", "h1"])}
    assert links(picture, color=ORANGE) == [frozenset(["v1", "h0"])]
    assert nodes(picture, style="filled,dashed") == ["h0", "h1"]
    heights = {text.text: float(text.get("y")) for text in elements(picture, "text")}
    assert heights["h0"] == heights["h1"] < heights["v0"] == heights["v1"] == heights["v2"]
    assert {"2", "−1", "0.5"} <= heights.keys()


def test_observed_variables_are_shaded_with_their_states():
    picture = ASIA.draw("structure", {"xray": "yes", "dysp": pb.Likelihood([1, 3])})
    assert nodes(picture, fillcolor=SHADE) == ["xray", "dysp (soft evidence)"]
    assert {"= yes", "soft evidence", "observed"} <= set(texts(picture))


def test_bars_are_as_long_as_the_posterior():
    evidence = {"xray": "yes", "smoke": "no"}
    lengths = [
        float(bar.get("width")) for bar in elements(ASIA.draw(given=evidence), "rect") if bar.get("fill") == BLUE
    ]
    wanted = [p for name in ASIA.variables if name not in evidence for p in ASIA.query(name, evidence).values]
    assert np.array(lengths) / 52 == pytest.approx(wanted, abs=2e-3)


def test_many_states_keep_the_likeliest_and_total_the_rest():
    weights = np.array([1.0] * 16 + [10, 20, 24, 30])
    picture = pb.MarkovNetwork({"x": range(20)}, [("x", weights)]).draw("posterior")
    assert {"19", "30.0%", "15 others", "15.0%"} <= set(texts(picture))


def test_an_approximate_posterior_says_so():
    assert "Estimated by loopy." in prose(pb.catalog.chain(3).draw("posterior", method="loopy"))


def test_the_mpe_is_written_on_the_variables():
    best = ASIA.mpe({"xray": "yes"})
    labels = {node.attr["label"] for node in parsed(ASIA.draw("mpe", {"xray": "yes"}))}
    assert labels == {"xray = yes", *(f"{name} = {state}" for name, state in best.assignment.items())}


def test_a_neighbourhood_has_just_the_variables_within_the_radius():
    picture = ASIA.draw(around="tub", radius=1)
    assert nodes(picture) == ["asia", "tub", "either"]
    assert "+3" in texts(picture)
    assert "Showing 3 of 8 variables." in prose(picture)


def test_a_grid_is_drawn_as_a_grid():
    boxes = np.array(outlines(pb.catalog.grid(4, 7).draw()))
    middles = ((boxes[:, :2] + boxes[:, 2:]) / 2).round().reshape(4, 7, 2)
    assert np.ptp(middles[..., 0], axis=0).max() <= 1
    assert np.ptp(middles[..., 1], axis=1).max() <= 1


@given(st.sampled_from(["bn", "mn", "fg", "rbm", "spn"]), st.integers(2, 12), st.integers(0, 999))
def test_nodes_never_overlap_or_leave_the_picture(kind, n, seed):
    picture = pb.catalog.random_model(kind, n=n, seed=seed).draw()
    boxes = np.array(outlines(picture))
    assert kind == "spn" or len(boxes) >= n
    assert kind == "spn" or not overlaps(picture)  # a region holds small signs
    assert boxes.min() > 0
    assert (boxes[:, 2:].max(axis=0) < [picture.width, picture.height]).all()


def _complete(n):
    names = [f"x{i}" for i in range(n)]
    return pb.MarkovNetwork(dict.fromkeys(names, (0, 1)), [(pair, np.ones((2, 2))) for pair in combinations(names, 2)])


@pytest.mark.parametrize(
    "build",
    [
        lambda: pb.catalog.chain(5000),
        lambda: pb.catalog.grid(40, 40),
        lambda: pb.convert(pb.catalog.grid(40, 40), "fg"),
        lambda: pb.catalog.random_rbm(784, 500),
        lambda: _complete(80),
        lambda: pb.convert(_complete(80), "fg"),
    ],
)
def test_a_large_model_shows_a_small_part_and_says_so(build):
    picture = build().draw()
    assert "Showing" in prose(picture)
    assert len(picture.svg) < 60_000
    assert not overlaps(picture)


def test_a_large_model_in_pieces_shows_several():
    assert len(nodes(pb.MarkovNetwork({f"x{i}": [0, 1] for i in range(500)}).draw())) == 40


def test_a_large_model_is_shown_near_its_evidence():
    chain = pb.catalog.chain(500)
    name = chain.variables.names[400]
    assert name in nodes(chain.draw("structure", {name: chain.variables[name].states[0]}), fillcolor=SHADE)


def test_trails_are_brought_out_with_what_blocks_them():
    blocked, active = ASIA.draw(trails=("tub", "smoke")), ASIA.draw(trails=("tub", "smoke"), given="xray")
    assert sorted(nodes(blocked, color=RED)) == ["dysp", "either"]
    assert "tub and smoke are independent." in prose(blocked)
    assert set(links(active, color=BLUE)) == {("tub", "either"), ("lung", "either"), ("smoke", "lung")}
    assert nodes(active, fillcolor=SHADE) == ["xray"]


def test_a_trail_passes_through_the_factors_of_a_factor_graph():
    model = pb.convert(pb.catalog.chain(3), "fg")
    assert len(links(model.draw(trails=model.variables.names[::2]), color=BLUE)) == 4


def test_a_junction_tree_has_its_cliques_and_separators():
    tree = pb.junction_tree(ASIA)
    parts = [*tree.cliques, *tree.separators.values()]
    assert sorted(nodes(tree.draw())) == sorted(", ".join(part) for part in parts)
    assert len(links(ASIA.draw("junction-tree"))) == 2 * len(tree.edges)


def test_a_table_is_drawn_as_its_reduced_diagram():
    picture = ASIA.draw("diagrams", around="either")  # an OR: if the first parent is true, the second is not tested
    assert (len(nodes(picture)), len(links(picture))) == (4, 4)


def test_a_stored_diagram_is_drawn_as_it_is():
    states = {"a": ["x", "y", "z"], "b": [0, 1]}
    leaf = pb.Categorical("b", [0.25, 0.75])
    model = pb.BayesianNetwork(states, tables={"a": [0.2, 0.3, 0.5], "b": pb.Decision("a", [leaf, [1, 0], leaf])})
    assert {"P(b | a)", "x, z", "y", "1: 0.75"} <= set(texts(model.draw("diagrams", around="b")))


@pytest.mark.parametrize(
    "graph",
    [
        nx.Graph(),
        nx.empty_graph(1),
        nx.empty_graph(9),
        nx.petersen_graph(),
        nx.grid_2d_graph(3, 3),
        nx.cycle_graph(5, nx.DiGraph),
        nx.MultiGraph([(0, 1), (0, 1), (1, 2)]),
        nx.Graph([(1, "1"), (1, 1)]),
        nx.DiGraph([(0, 0), (0, 1)]),
        nx.disjoint_union(nx.star_graph(20), nx.complete_graph(6)),
    ],
)
def test_any_networkx_graph(graph):
    picture = pb.drawing.graph(graph)
    assert sorted(nodes(picture)) == sorted(map(str, graph))
    assert len(links(picture)) == len(set(graph.edges()))
    assert not overlaps(picture)


def test_added_edges_of_a_bare_graph_are_highlighted():
    picture = pb.drawing.graph(pb.moralize(nx.DiGraph([("a", "c"), ("b", "c")])))
    assert links(picture, color=RED) == [frozenset("ab")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "postrior"}, "Did you mean 'posterior'"),
        ({"view": "regions"}, "Only an SPN"),
        ({"around": "lungs"}, "Did you mean 'lung'"),
        ({"given": {"xray": "maybe"}}, "no state 'maybe'"),
        ({"given": {"either": "no", "tub": "yes"}}, "probability zero"),
        ({"view": {"xray": "yes"}}, "Pass evidence as"),
        ({"view": "mpe", "seed": 1}, "Unknown option"),
        ({"limit": 0}, "whole number"),
        ({"limit": 10**6}, "at most 2,000"),
        ({"trails": "tub"}, "between two variables"),
        ({"colour": "red"}, "no option 'colour'"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(pb.PGMError, match=message):
        ASIA.draw(**options)


def centres(picture):
    return {text.text: complex(float(text.get("x")), float(text.get("y"))) for text in elements(picture, "text")}


def test_a_triangulated_grid_still_looks_like_a_grid():
    at = centres(pb.drawing.graph(pb.triangulate(pb.catalog.grid(3).graph)))
    for i in range(3):
        assert len({at[f"x{i}_{j}"].imag for j in range(3)}) == len({at[f"x{j}_{i}"].real for j in range(3)}) == 1


def test_a_cycle_is_a_regular_polygon():
    at = centres(pb.catalog.four_cycle().draw())
    assert (at["A"].real, at["B"].imag) == pytest.approx((at["C"].real, at["D"].imag), abs=0.11)


def test_any_node_of_a_bare_graph_can_be_named():
    for graph, node in (nx.path_graph(9), 0), (nx.grid_2d_graph(1, 9), (0, 0)):
        assert "1 of 8" in prose(pb.junction_tree(graph).draw(around=node, radius=0))
        assert "2 of 9" in prose(pb.drawing.graph(graph, around=node, radius=1))
        with pytest.raises(pb.InvalidQuery, match=r"7\.5"):
            pb.drawing.graph(graph, observed=7.5)
    with pytest.raises(pb.InvalidQuery, match="whole number"):
        pb.drawing.side_by_side(ASIA, columns=1.5)


STUDENT = pb.catalog.student()


def test_a_set_in_the_evidence_is_written_as_a_set():
    given = {"G": {"g1", "g2"}}
    assert "given G ∈ {g1, g2}" in texts(STUDENT.draw(given=given, against={}))
    for view in ("junction-tree", "diagrams"):
        assert "G ∈ {g1, g2}" in prose(STUDENT.draw(view, given))
    assert f"= {STUDENT.mpe(given).assignment['G']}" in texts(STUDENT.draw("mpe", given, method="search", seconds=5))


def test_the_result_of_loopy_steps_is_named_as_an_estimate():
    assert "the loopy estimate" in texts(STUDENT.draw(against=STUDENT.steps(method="loopy").result))


def test_second_bars_match_states_that_are_written_alike():
    own = pb.BayesianNetwork({"a": [0, 1]}, tables={"a": [0.5, 0.5]})
    read = pb.BayesianNetwork({"a": ["1", "0"]}, tables={"a": [0.25, 0.75]})
    assert [text for text in texts(own.draw("posterior", against=read)) if "%" in text][1::2] == ["75.0%", "25.0%"]


def test_tables_beyond_the_range_of_a_float_show_as_energies():
    stiff = pb.MarkovNetwork.from_energies({"a": ["x", "y"]}, [("a", [5000, -6000])])
    assert {"−log φ1", "5000", "-6000"} <= set(texts(stiff.draw("tables")))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"against": ASIA.marginals()}, "no variable in common"),
        ({"view": "posterior", "against": pb.network("D->G")}, "no state of 'D' in common"),
        ({"against": STUDENT.cpt("D")}, "not a Table"),
        ({"rows": {"D": 1, "I": 0}}, "list of lists"),
        ({"rows": [{"D", "I"}]}, "left to right"),
        ({"rows": [["D", ["I"]]]}, "left to right"),
        ({"positions": {"D": "12"}}, "pairs"),
    ],
)
def test_an_argument_that_cannot_act_is_refused(arguments, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        STUDENT.draw(**arguments)
