import re

import numpy as np
import pytest

import pgmbridge as pb
from tests.io.examples import NETICA
from tests.oracle import log_weights


def test_classes_intervals_and_functions(load_text):
    bn = load_text("a.dne", NETICA)
    states = {name: variable.states for name, variable in bn.variables.items()}
    assert states == {"Age": ("0-2", "2-2", "2-inf"), "Worn": ("yes", "no"), "Cost": ("10-5", "5-0"), "N": ("0", "1")}
    assert bn.table("Worn").tolist() == [[0, 1], [1, 0], [1, 0]]
    assert bn.table("Cost").tolist() == [[1, 0], [0, 1]]
    assert bn.query("N").values.tolist() == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("functable = (5, 0);", 'equation = "Cost (Worn) = 5";', "line 10: Node 'Cost' is given only by an equation"),
        ("functable = (5, 0);", "", "Node 'Cost' has no table"),
        ("(5, 0)", "(5, -1)", "Node 'Cost' has no state '-1'"),
        ("levels = (10, 5, 0);", "", "Node 'Cost' is continuous"),
        ("numstates = 2;", "numstates = 2; delays = ((1), (0));", "Node 'N' has a delayed link"),
        ("CONSTANT", "DISCONNECTED", "Node 'Title' is of the kind DISCONNECTED"),
        ("(Flag)", "(Flog)", "line 8: Node 'Worn' inherits from 'Flog'"),
        ("parents = (Age);", "parents = (Age)", "line 8: Expected 'name = value;'"),
        ("(no, #0, yes)", "(@undef, #0, yes)", r"'Worn' given \(Age=0-2\), which can occur, sum to 0"),
        ("bnet", "net", "line 2: Expected one 'bnet"),
    ],
)
def test_refusals(load_text, old, new, message):
    assert old in NETICA
    with pytest.raises(pb.PGMError, match=message):
        load_text("a.dne", NETICA.replace(old, new))


def test_a_file_cut_anywhere_is_refused(load_text):
    for length in range(len(NETICA) - 3):
        with pytest.raises(pb.FormatError):
            load_text("a.dne", NETICA[:length])


def test_an_impossible_choice_is_never_taken(load_text):
    nodes = """node D {kind = DECISION; states = (a, b, c); parents = (Worn);};
        node U {kind = UTILITY; parents = (Worn, D); functable = ((@imposs, 1, 2), (4, 3, @imposs));};"""
    assert load_text("a.dnet", NETICA.replace("node N", nodes + "node N")).meu() == pytest.approx(3)


def test_asia_is_the_same_as_in_bif(shared_data):
    ours, bif = pb.load(shared_data / "formats/netica/asia.dne"), pb.load(shared_data / "bn/asia.bif.gz")
    np.testing.assert_allclose(log_weights(ours), log_weights(bif))


def test_alarm_has_the_arcs_of_its_twin_and_the_rows_that_its_comments_name(shared_data):
    """bnlearn's copy has other numbers in half of its tables."""
    path = shared_data / "formats/netica/alarm.dnet"
    ours, bif = pb.load(path), pb.load(shared_data / "bn/alarm.bif.gz")
    assert {(a.upper(), b.upper()) for a, b in ours.graph.edges} == set(bif.graph.edges)
    checked = 0
    for name, body in re.findall(r"(?s)\nnode (\w+) \{(.*?)\n\t\};", path.read_text()):
        for numbers, states in re.findall(r"\(([-\d.e, ]+)\)+[,;] +// ([\w ]+)", body):
            row = tuple(ours.variables[v].code(s) for v, s in zip(ours.parents[name], states.split(), strict=True))
            np.testing.assert_allclose(ours.table(name)[row], np.array(numbers.split(","), float), atol=1e-6)
            checked += 1
    assert checked > 200
