"""The algebra of tables, held to plain dictionaries, and how tables show themselves."""

import itertools
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb

STATES = {"a": ["x", "y"], "b": [2, 0, 1], "c": [True, False], "d": [(0, 1), None]}


@st.composite
def tables(draw):
    """A table over some of the variables, in any order and with their states in any order."""
    names = draw(st.lists(st.sampled_from(list(STATES)), unique=True, max_size=3))
    states = {name: draw(st.permutations(STATES[name])) for name in names}
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    return pb.Table(states, rng.uniform(0.5, 2, [len(labels) for labels in states.values()]))


CASES = [dict(zip(STATES, row, strict=True)) for row in itertools.product(*STATES.values())]


@given(tables(), tables())
def test_products_and_quotients_go_by_labels(first, second):
    product, quotient = first * second, first / second
    assert set(product.variables) == {*first.variables, *second.variables}
    for case in CASES:
        assert product[case] == first[case] * second[case]
        assert (first + second)[case] == first[case] + second[case]
        assert quotient[case] == first[case] / second[case]


@given(tables(), st.sampled_from(CASES))
def test_sums_maxima_and_reductions(table, case):
    for name in table.variables:
        entries = [table[case | {name: state}] for state in STATES[name]]
        assert table.sum_out(name)[case] == pytest.approx(sum(entries))
        assert table.max_out([name])[case] == max(entries)
        assert table.normalize(name)[case] == pytest.approx(table[case] / sum(entries))
        assert name not in table.reduce({name: case[name]}).variables
    assert float(table.reduce(case)) == table[case]
    assert table[table.argmax()] == table.values.max()
    assert table.normalize().total == pytest.approx(1)


def test_the_figures_of_koller_and_friedman():
    first = pb.Table({"A": [1, 2, 3], "B": [1, 2]}, [[0.5, 0.8], [0.1, 0], [0.3, 0.9]])
    product = first * pb.Table({"B": [1, 2], "C": [1, 2]}, [[0.5, 0.7], [0.1, 0.2]])
    assert product.values.ravel() == pytest.approx([0.25, 0.35, 0.08, 0.16, 0.05, 0.07, 0, 0, 0.15, 0.21, 0.09, 0.18])
    assert product.sum_out("B").values.ravel() == pytest.approx([0.33, 0.51, 0.05, 0.07, 0.24, 0.39])
    joint = math.prod(pb.catalog.four_cycle().tables)
    assert (joint.total, joint[0, 1, 1, 0]) == (7_201_840, 5_000_000)
    student = pb.catalog.student()
    assert math.prod(map(student.cpt, "DIGSL"))["d0", "i1", "g2", "s1", "l0"] == pytest.approx(0.004608)


def test_numbers_scale_a_table_and_arrays_stay_arrays():
    table = pb.Table({"a": ["x", "y"]}, [1, 3])
    for doubled in (2 * table, table * 2, np.float64(2) * table, table / 0.5, sum([table, table]), 2 / (1 / table)):
        assert doubled.to_dict() == pytest.approx({"x": 2, "y": 6})
    assert (np.array([2, 1]) * table).tolist() == [2, 3]
    assert (pb.Table(table.states, [0, 1]) / pb.Table(table.states, [0, 2])).to_dict() == {"x": 0, "y": 0.5}
    assert pickle.loads(pickle.dumps(table)).to_dict() == table.to_dict()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.sum_out("Rain"), pb.InvalidQuery, "Did you mean 'rain'"),
        (lambda t: t * pb.Table({"rain": ["no", "maybe"]}, [1, 1]), pb.InvalidQuery, "disagree on the states"),
        (lambda t: t / pb.Table(t.states, [0, 1]), pb.InvalidQuery, "divided by zero"),
        (lambda t: t.reduce({"rain": "Yes"}), pb.InvalidQuery, "Did you mean 'yes'"),
        (lambda t: t.reduce({"rain": pb.Likelihood([0.3, 1])}), pb.InvalidQuery, "once for each table"),
        (lambda t: (0 * t).normalize(), pb.ImpossibleEvidence, "Every entry"),
        (lambda t: t * 1e-200 * 1e-200, pb.NotRepresentable, "range of a float"),
        (lambda t: t * 1e200 * 1e200, pb.NotRepresentable, "range of a float"),
        (lambda t: pb.Table(t.states, [-1, 1]), pb.InvalidModel, "not negative"),
    ],
)
def test_what_has_no_answer_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(pb.Table({"rain": ["no", "yes"]}, [0.8, 0.2]))


def test_a_product_past_the_budget_is_refused():
    halves = [pb.Table({f"{side}{i}": [0, 1] for i in range(12)}, np.ones(2**12)) for side in "ab"]
    with pb.settings.using(memory=1e6), pytest.raises(pb.TooLarge, match="entries"):
        math.prod(halves)


def test_a_conditional_table_is_shown_as_the_textbook_prints_it():
    lines = repr(pb.catalog.student().cpt("G")).splitlines()
    assert [line.split() for line in lines[1:4]] == [
        ["I", "D", "G=g1", "G=g2", "G=g3"],
        ["i0", "d0", "0.3", "0.4", "0.3"],
        ["d1", "0.05", "0.25", "0.7"],
    ]
    assert lines[0] == "P(G | I, D)"


def test_labels_stay_text():
    table = pb.Table({"<b>_1": [r"\input{x}", "50%"], "a&b": ["[$]", "^~#"]}, np.eye(2) + 1).normalize("a&b")
    assert "<b>" not in table._repr_html_()
    latex = table.to_latex()
    for escaped in (r"\textbackslash{}input\{x\}", r"50\%", r"a\&b={[}\${]}", r"$<$b$>$\_1"):
        assert escaped in latex
    assert {line.replace(r"\&", "").count("&") for line in latex.splitlines() if line.endswith(r"\\")} == {0, 2}


def test_constructors_take_tables_alone():
    student, cycle = pb.catalog.student(), pb.catalog.four_cycle()
    for tables in ([student.cpt(name) for name in "LSGID"], {name: student.cpt(name) for name in "DIGSL"}):
        for states in (None, student.variables):
            copy = pb.BayesianNetwork(states, tables=tables)
            assert copy.parents == student.parents
            assert copy.query("L")["l1"] == pytest.approx(0.502336)
    assert pb.FactorGraph(factors=cycle.tables).log_partition() == pytest.approx(math.log(7_201_840))
    with pytest.raises(pb.InvalidModel, match="'I' has no table"):
        pb.BayesianNetwork(tables=[student.cpt("S")])
    with pytest.raises(pb.InvalidModel, match="by keyword"):
        pb.MarkovNetwork(cycle.tables)


def test_awkward_arguments_act_or_are_refused():
    table = pb.Table({"a": [0, 1], "b": [0, 1]}, [[1, 2], [3, 4]], name=7)
    assert str(table).split()[2] == "7"
    assert str(table.named(8)).split()[2] == "8"
    for call in (lambda: table.transpose({"a", "b"}), lambda: table.sum_out({"a": 0}), lambda: table.to_text(-1)):
        with pytest.raises(pb.InvalidQuery):
            call()
