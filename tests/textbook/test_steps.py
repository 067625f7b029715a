"""The steps show the numbers of Koller and Friedman (2009), and print, draw and save themselves."""

import pickle
import re
from xml.etree import ElementTree

import pandas as pd
import pytest

import pgmbridge as pb

STUDENT = pb.catalog.student()
MISCONCEPTION = pb.catalog.four_cycle()
LETTER_AND_SAT = {"L": "l0", "S": "s1"}
METHODS = ["elimination", "mpe", "junction-tree", "loopy", "ancestral", "gibbs", "tracing", "passes"]


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize("method", ["elimination", "junction-tree", "loopy"])
@pytest.mark.parametrize(
    ("target", "state", "evidence", "published"),
    [
        ("L", "l1", {}, 0.502),
        ("L", "l1", {"I": "i0"}, 0.389),
        ("L", "l1", {"I": "i0", "D": "d0"}, 0.513),
        ("I", "i1", {"G": "g3"}, 0.079),
        ("D", "d1", {"G": "g3"}, 0.629),
        ("I", "i1", {"G": "g3", "S": "s1"}, 0.578),
        ("I", "i1", {"G": "g2"}, 0.175),
    ],
)
def test_the_student_network(method, target, state, evidence, published):
    assert round(STUDENT.steps(target, evidence, method)[-1].tables[-1][state], 3) == published


def test_the_calibrated_tree_of_the_misconception_example():
    steps = MISCONCEPTION.steps(method="junction-tree", order=["A", "C", "B", "D"])
    shown = {table.name: table.values.ravel().tolist() for step in steps for table in step.tables}
    assert shown["β1(A, B, D)"] == [600_000, 300_030, 5_000_500, 1000, 200, 1_000_100, 100_010, 200_000]
    assert shown["μ1,2(B, D)"] == [600_200, 1_300_130, 5_100_510, 201_000]
    assert shown["β2(B, C, D)"] == [300_100, 1_300_000, 300_100, 130, 510, 100_500, 5_100_000, 100_500]
    assert "Z = 7201840" in steps[-1].formula
    assert "5,100,510" in texts(steps.draw().svg)
    assert "5000000" in MISCONCEPTION.steps(method="mpe")[-1].formula


def test_an_elimination_in_a_chosen_order():
    steps = STUDENT.steps("L", {"S": "s1"}, order=["I", "D", "G"])
    assert [step.formula for step in steps[1:4]] == [
        "τ1(D, G) = Σ_I P(I) · P(G | I, D) · P(S=s1 | I)",
        "τ2(G) = Σ_D P(D) · τ1(D, G)",
        "τ3(L) = Σ_G P(L | G) · τ2(G)",
    ]
    assert [step.cost[:2] for step in steps[1:4]] == [(24, 6), (6, 3), (6, 4)]
    assert steps.cost.multiplications == 38
    assert "fill-in edge" not in texts(steps[1].picture.svg)
    assert "fill-in edge" in texts(STUDENT.steps("L", order=["G", "I", "D", "S"])[1].picture.svg)


def test_the_weighted_draw_of_the_book():
    draws = (STUDENT.steps((), LETTER_AND_SAT, "ancestral", seed=seed) for seed in range(200))
    steps = next(one for one in draws if [*one.result.assignment.values()][:3] == ["d1", "i0", "g2"])
    assert steps[-1].formula.endswith("w = 0.05 · 0.4 = 0.02")


def test_the_gibbs_update_of_the_book():
    start = {"D": "d1", "I": "i0", "G": "g2"}
    first, update = STUDENT.steps("G", LETTER_AND_SAT, "gibbs", start=start, seed=0)
    assert first.formula == "D=d1, I=i0, G=g2, S=s1, L=l0"
    assert update.formula.startswith("P(G | D=d1, I=i0, L=l0) ∝ P(G | I=i0, D=d1) · P(L=l0 | G)")
    assert update.tables[-1].values * 0.798 == pytest.approx([0.005, 0.1, 0.693])


def test_the_values_and_derivatives_of_an_spn():
    steps = pb.catalog.two_variable_spn().steps("X2", {"X1": 1})
    assert steps[3].formula.endswith("Z(X1=1) = n11 = 52")
    assert {"52", "∂ 34.8"} <= set(texts(steps[-1].picture.svg))


def test_every_traced_sum_is_labelled_by_its_context():
    steps = STUDENT.steps(method="tracing", order=["L", "S", "G", "D", "I"])
    assert steps[3].tables[0].values.tolist() == STUDENT.table("G").tolist()
    labels = texts(steps[-1].picture.svg)
    assert [labels.count(label) for label in ("G=g2", "D=d1", "I=i0")] == [1, 2, 4]


def test_messages_are_drawn_on_their_arrows():
    assert ".76, .24" in texts(MISCONCEPTION.steps(method="loopy")[1].picture.svg)
    before, after = MISCONCEPTION.steps(method="junction-tree", order=["A", "C", "B", "D"])[1:3]
    assert "3001" in set(texts(after.picture.svg)) - set(texts(before.picture.svg))


@pytest.mark.parametrize("method", METHODS)
def test_all_steps_share_a_layout_and_keep_labels_as_text(method):
    names = ["<b>&", "a very long name, which goes on and on", "max_c"]
    tables = {names[0]: [0.3, 0.7], names[1]: [[0.9, 0.1], [0.2, 0.8]], names[2]: [[0.6, 0.4], [0.1, 0.9]]}
    model = pb.BayesianNetwork(dict.fromkeys(names, ("</svg>", None)), dict.fromkeys(names[1:], names[0]), tables)
    steps = (pb.convert(model, "spn") if method == "passes" else model).steps((), {names[2]: "</svg>"}, method)
    assert [step.number for step in steps] == list(range(1, len(steps) + 1))
    assert all(step.formula.splitlines()[0] in str(steps) for step in steps)
    assert len({(round(step.picture.width), round(step.picture.height)) for step in steps}) <= 2  # titles may wrap
    assert len({tuple(step.picture.placement.points.values()) for step in steps}) == 1
    assert any("<b>&" in text for text in texts(steps._repr_svg_()))


def test_steps_pickle():
    steps = STUDENT.steps("L", {"S": "s1"})
    copy = pickle.loads(pickle.dumps(steps))
    assert (str(copy), copy[1].picture.svg) == (str(steps), steps[1].picture.svg)


def test_steps_take_a_layout():
    places = STUDENT.steps("L", rows=[["L"], ["G", "S"], ["D", "I"]])[0].picture.placement.points
    assert places["L"].imag < places["G"].imag == places["S"].imag < places["D"].imag


def test_slides_are_saved(tmp_path):
    steps = STUDENT.steps("I", {"G": "g3", "L": "l0", "S": "s0"})
    [pdf], [html] = steps.save(tmp_path / "talk.pdf"), steps.save(tmp_path / "talk.html")
    assert len(re.findall(rb"/Type /Page\b", pdf.read_bytes())) == html.read_text().count("<svg") == len(steps) == 3
    assert [path.name for path in steps.save(tmp_path / "talk.svg")] == [f"talk-0{i}.svg" for i in (1, 2, 3)]
    with pytest.raises(pb.FormatError, match=r"\.pdf or \.html"):
        steps.save(tmp_path / "talk.pptx")


def test_messages_that_do_not_settle_are_not_passed_off_as_an_answer():
    with pytest.raises(pb.NotConverged, match="After 5 rounds") as refusal:
        MISCONCEPTION.steps(method="loopy", iterations=5)
    assert refusal.value.result[-1].title == "The beliefs, which have not settled"
    assert len(MISCONCEPTION.steps(method="loopy", iterations=5, check=False)) == len(refusal.value.result)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: pb.catalog.chain(5000).steps("x0"), "5,000 variables"),
        (lambda: pb.catalog.relay_race(50).steps("bob"), "a table of 2,500 entries"),
        (lambda: pb.catalog.random_rbm(10, 10).steps("v0"), "a table of 2,048 entries"),
        (lambda: pb.catalog.random_spn(12, width=4).steps("x0"), r"SPN has 1,008 edges"),
        (lambda: pb.catalog.grid(5).steps(method="tracing"), r"have \d+ edges"),
    ],
)
def test_a_model_too_large_to_follow_is_refused_with_its_size(ask, message):
    with pytest.raises(pb.TooLarge, match=message):
        ask()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "junction tree"}, "Did you mean 'junction-tree'"),
        ({"method": "passes"}, "Only an SPN"),
        ({"order": ["D", "I"]}, "leaves out 'G', 'S'"),
        ({"order": ["D", "I", "G", "s"]}, "Did you mean 'S'"),
        ({"seed": 0}, "Unknown option"),
        ({"method": "mpe", "order": ["L", "D", "I", "G", "S"]}, "cannot be swapped"),
        ({"method": "ancestral", "order": ["G", "D", "I", "L"]}, "'G' before 'I', 'D'"),
        ({"method": "gibbs", "given": {"L": "l0"}}, "never updates an observed variable"),
        ({"method": "gibbs", "given": {"S": "s0"}, "start": {"S": "s1"}}, "disagree about 'S'"),
        ({"method": "loopy", "order": "min-fill"}, "no `order`"),
        ({"method": "tracing"}, "no targets"),
    ],
)
def test_every_argument_acts_or_is_refused(arguments, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        STUDENT.steps("L", **arguments)


@pytest.mark.parametrize("method", METHODS[:-1])
def test_impossible_evidence_is_named(method):
    with pytest.raises(pb.ImpossibleEvidence, match="lung=yes, either=no"):
        pb.catalog.asia().steps("tub", {"lung": "yes", "either": "no"}, method)


def test_numbers_that_would_be_lost_are_not_shown_as_zero():
    tiny = pb.MarkovNetwork({"a": [0, 1]}, [("a", [1e-200, 2e-200])] * 2)
    with pytest.raises(pb.NotRepresentable, match="range of a float"):
        tiny.steps("a")


def test_formulas_name_the_sets_and_ranges_in_the_evidence():
    assert STUDENT.steps("I", {"G": {"g1", "g2"}}).result.name == "P(I | G∈{g1, g2})"
    spn = pb.SPN(sum(pb.Indicator("c", k) * pb.Gaussian("x", k, 1) for k in range(2)))
    assert spn.steps("c", {"x": pd.Interval(0, 1)}).result.name == "P(c | x∈(0, 1])"
