"""Chosen layouts, tables beside nodes, differences, and labels and colours that stay distinct."""

import re

import numpy as np
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb
from pgmbridge.drawing.style import BLUE, ORANGE, RED, short_forms
from tests.drawing.reading import elements, links, overlaps, parsed, prose, texts

ASIA = pb.catalog.asia()
ROWS = [["asia", None, "smoke"], ["tub", "lung", "bronc"], ["either"], ["xray", "dysp"]]


def places(picture, names):
    """Where each name is written, with y growing downwards."""
    return {e.text: complex(float(e.get("x")), float(e.get("y"))) for e in elements(picture, "text") if e.text in names}


def network(arcs):
    names = list(dict.fromkeys(name for arc in arcs for name in arc))
    parents = {name: [tail for tail, head in arcs if head == name] for name in names}
    tables = {name: np.full([2] * (len(parents[name]) + 1), 0.5) for name in names}
    return pb.BayesianNetwork(dict.fromkeys(names, (0, 1)), parents, tables)


def test_rows_are_level_and_in_order():
    at = places(ASIA.draw(rows=ROWS), ASIA.variables)
    rows = [[at[name] for name in row if name] for row in ROWS]
    assert all(len({place.imag for place in row}) == 1 for row in rows)
    assert all((np.diff(np.real(row)) > 0).all() for row in rows)
    assert (np.diff([row[0].imag for row in rows]) > 0).all()
    assert at["asia"].real == at["tub"].real


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_positions_keep_their_proportions_with_y_upwards(unit):
    wanted = {"cloudy": 3j, "sprinkler": -1 + 1j, "rain": 2 + 1j, "wet": 0j}
    picture = pb.catalog.sprinkler().draw(positions={n: (unit * p.real, unit * p.imag) for n, p in wanted.items()})
    at = places(picture, wanted)
    scales = [(at[name] - at["wet"]).conjugate() / wanted[name] for name in ("cloudy", "sprinkler", "rain")]
    assert scales == pytest.approx([abs(scales[0])] * 3, abs=0.2)
    assert not overlaps(picture)


def test_like_repeats_a_layout_and_finds_room_for_the_rest():
    slide = ASIA.draw(rows=ROWS)
    before, after = (places(picture, ASIA.variables) for picture in (slide, pb.convert(ASIA, "mn").draw(like=slide)))
    assert [after[n] - after["asia"] for n in before] == pytest.approx(
        [before[n] - before["asia"] for n in before], abs=0.2
    )
    for picture in (pb.convert(ASIA, "fg").draw(like=slide), ASIA.draw("posterior", like=slide)):
        assert not overlaps(picture)


@pytest.mark.parametrize(("height", "bent"), [(0, 1), (1, 0)])
def test_an_edge_bends_just_if_a_node_is_in_its_way(height, bent):
    picture = pb.network("a--c; b").draw(positions={"a": (0, 0), "b": (1, height), "c": (2, 0)})
    assert sum("C" in path.get("d") for path in elements(picture, "path")) == bent


@pytest.mark.parametrize("steps", [3, 12])
def test_an_unrolled_hmm_is_two_level_rows(steps):
    hmm = network([(f"z{t}", f"z{t + 1}") for t in range(steps - 1)] + [(f"z{t}", f"x{t}") for t in range(steps)])
    at = places(hmm.draw(), hmm.variables)
    assert len({(name[0], place.imag) for name, place in at.items()}) == 2
    assert all(at[f"x{t}"].real == at[f"z{t}"].real for t in range(steps))


@pytest.mark.parametrize("kind", ["bn", "mn", "fg"])
def test_every_table_is_shown_and_covers_nothing(kind):
    picture = pb.convert(ASIA, kind).draw("tables")
    assert {"0.01", "0.99", "0.98", "0.02", "0.7"} <= set(texts(picture))
    assert sum("\\n" in node.attr["label"] for node in parsed(picture)) == 8
    assert not overlaps(picture)


def test_against_marks_the_arcs_that_differ():
    picture = network([("a", "b"), ("c", "b"), ("a", "d")]).draw(against=network([("a", "b"), ("b", "c"), ("c", "d")]))
    assert [links(picture, color=colour) for colour in (RED, ORANGE, BLUE)] == [
        [("a", "d")],
        [("c", "b")],
        [("c", "d")],
    ]


def test_against_sets_two_posteriors_side_by_side():
    assert "yes 48.9% 5.5%" in prose(ASIA.draw(given={"xray": "yes"}, against={}))
    assert "0 50.0% 90.0%" in prose(
        network([("a", "b")]).draw("posterior", against=pb.BayesianNetwork({"a": [1, 0]}, tables={"a": [0.1, 0.9]}))
    )


def test_a_junction_tree_shows_the_evidence():
    assert "xray = yes" in prose(ASIA.draw("junction-tree", given={"xray": "yes"}))


def test_a_cropped_factor_counts_the_variables_that_are_left_out():
    graph = pb.FactorGraph(dict.fromkeys("abcdef", (0, 1)), [(tuple("abcdef"), np.ones([2] * 6))])
    assert texts(graph.draw(around=["a", "b"], radius=0)).count("+4") == 3


@pytest.mark.parametrize("view", ["structure", "regions"])
def test_no_two_scopes_share_a_colour(view):
    spn = pb.SPN(pb.Product([pb.Categorical(f"x{i}", [0.5, 0.5]) for i in range(30)]))
    assert len({node.attr["fillcolor"] for node in parsed(spn.draw(view))}) == 31


@pytest.mark.parametrize("view", ["structure", "posterior", "junction-tree", "diagrams", "tables"])
@pytest.mark.parametrize("kind", ["bn", "spn"])
def test_long_names_stay_distinct(view, kind):
    names = [f"How satisfied are you with the {word} of the service you received?" for word in ("speed", "price")]
    bn = network([names])
    picture = pb.convert(bn, "spn").draw() if kind == "spn" else bn.draw(view)
    shown = re.sub(r"<title>.*?</title>|<[^>]*>", " ", picture.svg)  # hovering does not count
    assert "speed" in shown
    assert "price" in shown


def test_short_forms_keep_the_words_that_differ_even_without_spaces():
    names = tuple(f"HeartRateOf{who}Patient{when}AsRecordedByNurse" for who in ("Old", "New") for when in (1, 2))
    assert list(short_forms(names, 20).values()) == [
        f"Heart…{who} {when}…" for who in ("Old", "New") for when in (1, 2)
    ]


@given(st.lists(st.lists(st.sampled_from(["a" * 15, "b", " ", "c_"]), max_size=8).map("".join), unique=True))
def test_no_two_labels_have_one_short_form(labels):
    assert len(set(short_forms(tuple(labels), 14).values())) == len(labels)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"radius": 1}, "around"),
        ({"rows": [["asia"], ["asia"]]}, "twice"),
        ({"rows": [["asai"]]}, "asia"),
        ({"positions": {"asia": (0, 0), "tub": (0, 0)}}, "of its own"),
        ({"positions": {"asia": 3}}, "pairs"),
        ({"rows": ROWS, "like": ASIA}, "only one"),
        ({"like": pb.catalog.sprinkler()}, "None of the nodes"),
        ({"view": "junction-tree", "rows": ROWS}, "takes no"),
        ({"against": pb.catalog.sprinkler()}, "no variable in common"),
        ({"against": pb.catalog.two_variable_spn()}, "posterior"),
    ],
)
def test_an_argument_that_cannot_act_is_refused(arguments, cause):
    with pytest.raises(pb.InvalidQuery, match=cause):
        ASIA.draw(**arguments)
