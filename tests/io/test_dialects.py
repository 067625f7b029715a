"""Each reader on files as people and other programs write them."""

import gzip
import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest

import pgmbridge as pb
from tests.io.examples import CIRCUIT_FORMATS, NETWORK_FORMATS, assert_same, crop, mixture
from tests.oracle import log_weights

DIALECTS = Path(__file__).parent / "dialects"
VARIABLES = "variable a { type discrete [2] {x, y}; } variable b { type discrete[3] {p, q, r}; }"
ROWS = [[0.1, 0.2, 0.7], [0.5, 0.25, 0.25]]
RESAVED = {
    "byte-order mark": lambda data: b"\xef\xbb\xbf" + data,
    "Windows line ends": lambda data: data.replace(b"\n", b"\r\n"),
    "old Mac line ends": lambda data: data.replace(b"\n", b"\r"),
    "empty rows and trailing spaces": lambda data: data.replace(b"\n", b"  \n\n"),
    "tabs": lambda data: data.replace(b"\n  ", b"\n\t").replace(b" 0", b" \t 0"),
    "no last line end": bytes.rstrip,
}


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize("extension", NETWORK_FORMATS + CIRCUIT_FORMATS)
def test_a_resaved_file_is_the_same_model(saved, load_text, extension, change):
    model = mixture() if extension in CIRCUIT_FORMATS else crop()
    data = RESAVED[change](saved(model, extension).read_bytes())
    assert_same(load_text(f"COPY{extension.upper()}.GZ", gzip.compress(data)), model)


@pytest.mark.parametrize(
    "table",
    [
        "probability ( b | a ) { (y) 0.5, 0.25, 0.25; (x) 0.1, 0.2, 0.7; }",
        "probability(b|a){(x)1e-1 .2 7E-1;(y).5 .25 .25}",
        "probability ( b | a ) { default 0.5, 0.25, 0.25; (x) 0.1, 0.2, 0.7; }",
        'probability ( "b" "a" ) { table 0.1 0.5 0.2 0.25 0.7 0.25 ; property "a; }" ; }',
        "PROBABILITY ( b | a ) { property url http://x.y/z ; (x) 0.1, /* } */ 0.2, 0.7; // (\n (y) .5, .25, .25; };",
    ],
)
def test_bif_tables(load_text, table):
    bn = load_text("a.bif", f"{table}\n{VARIABLES} probability (a) {{ table 0.5, 0.5; }}")
    assert bn.parents["b"] == ("a",)
    assert bn.table("b").tolist() == ROWS


@pytest.mark.parametrize("states", [("very high", "low"), ("(0_5]", "(5_9)"), ("<5", "12+"), ("table", "property")])
def test_bif_states_without_quotes(load_text, states):
    text = f"{VARIABLES} probability (a) {{table .5, .5;}} probability (b | a) {{ (x) .1, .2, .7; (y) .5, .25, .25; }}"
    x, y = states
    bn = load_text("a.bif", text.replace("{x, y}", f"{{ {x}, {y} }}").replace("(x)", f"({x})").replace("(y)", f"({y})"))
    assert bn.variables["a"].states == states
    assert bn.table("b").tolist() == ROWS


def test_bif_rows_cannot_borrow_numbers_from_each_other(load_text):
    table = "probability (b | a) { (x) 0.1, 0.2, 0.7, 0.5; (y) 0.25, 0.25; }"
    with pytest.raises(pb.FormatError, match="This row of 'b' needs 3 numbers, but has 4"):
        load_text("a.bif", f"{VARIABLES} probability (a) {{ table 0.5, 0.5; }} {table}")


def test_a_hugin_class_with_unlabelled_states(load_text):
    text = r"""class c { inputs = (); HR_Desc = "50% of a \"brace\" }";
        discrete node a { states = ("" ""); subtype = interval; state_values = (0 5 infinity); }
        node b { states = ("" "" ""); subtype = number; state_values = (1 2 4); }
        potential (a |) { data = (3 1); experience = (4); }
        potential (b | a) { model_data = (if (a == 1, 1, 2)); data = ((1 2 7) % 9 9
           (2 1 1)); }
    } % class c"""
    bn = load_text("a.net", text)
    assert [v.states for v in bn.variables.values()] == [("0-5", "5-infinity"), ("1", "2", "4")]
    assert (bn.table("a").tolist(), bn.table("b").tolist()) == ([0.75, 0.25], ROWS)


def test_noisy_max_is_the_strongest_of_independent_causes(load_text):
    a = {2: [0.5, 0.3, 0.2], 0: [0.1, 0.2, 0.7], 1: [0, 0, 1]}
    b = {1: [0.6, 0.0, 0.4], 0: [0, 0, 1]}
    leak = [0.01, 0.04, 0.95]
    parameters = " ".join(str(p) for row in (*a.values(), *b.values(), leak) for p in row)
    text = f"""<smile><nodes>
        <cpt id="a"><state id="x"/><state id="y"/><state id="z"/><probabilities>.2 .3 .5</probabilities></cpt>
        <cpt id="b"><state id="x"/><state id="y"/><probabilities>.5 .5</probabilities></cpt>
        <noisymax id="c"><state id="severe"/><state id="mild"/><state id="absent"/><parents>a b</parents>
        <strengths>2 0 1 1 0</strengths><parameters>{parameters}</parameters></noisymax></nodes></smile>"""
    expected = np.zeros((3, 2, 3))
    for i, j, *drawn in itertools.product(a, b, range(3), range(3), range(3)):
        expected[i, j, min(drawn)] += a[i][drawn[0]] * b[j][drawn[1]] * leak[drawn[2]]
    np.testing.assert_allclose(load_text("a.xdsl", text).table("c"), expected, rtol=1e-14)


def test_a_noisy_max_node_may_have_hundreds_of_parents(load_text):
    names, states = [f"c{i}" for i in range(300)], '<state id="on"/><state id="off"/>'
    causes = "".join(f'<cpt id="{name}">{states}<probabilities>.01 .99</probabilities></cpt>' for name in names)
    numbers = f"<strengths>{'0 1 ' * 300}</strengths><parameters>{'.5 .5 0 1 ' * 300} .1 .9</parameters>"
    effect = f'<noisymax id="e">{states}<parents>{" ".join(reversed(names))}</parents>{numbers}</noisymax>'
    bn = load_text("a.xdsl", f"<smile><nodes>{causes}{effect}</nodes></smile>")
    assert bn.parents["e"] == tuple(reversed(names))
    assert bn.query("e")["off"] == pytest.approx(0.9 * 0.995**300)


def test_xml_in_its_declared_encoding(saved, load_text):
    text = saved(crop(), ".xmlbif").read_text().replace("UTF-8", "ISO-8859-1").replace("sand", "sablé")
    assert load_text("a.xml", text.encode("latin-1")).variables["Soil"].states[0] == "sablé"


def test_libdai_is_sparse_with_the_first_variable_fastest(load_text):
    fg = load_text("a.fg", "# two\n1\n\n2\n7 3\n2 3\n2\n1 5.0\n4 2.0\n")
    [(scope, table)] = fg.factors
    assert (list(fg.variables), scope, table.tolist()) == (["3", "7"], ("7", "3"), [[0, 0, 2], [5, 0, 0]])


def test_uai_with_a_constant_and_a_one_state_variable(load_text):
    mn = load_text("a.uai", "markov 3 1 2 2 2 0 2 0 1 1 4.0 2 1 2")
    np.testing.assert_allclose(np.exp(log_weights(mn)), [[[4, 4], [8, 8]]])


@pytest.mark.parametrize("text", ["2 1 2 0 1", "1\n2 1 2 0 1\n", "2\r\n1 2\r\n0 1\r\n"])
def test_evidence(load_text, text):
    assert load_text("a.evid", text, pb.load_evidence, crop()) == {"Soil": "clay", "Crop": "good"}


@pytest.mark.parametrize("text", ["0", "1\n0\n"])
def test_no_evidence(load_text, text):
    assert load_text("a.evid", text, pb.load_evidence, crop()) == {}


def test_smoothing_keeps_the_value_of_every_assignment(load_text):
    text = f"jpc 5\nL 0 0 1\nL 1 0 -1\nL 2 0 2\nP 3 0 2 1 2\nS 4 0 2 0 {math.log(0.25)} 3 {math.log(0.5)}"
    spn = load_text("a.jpc", text)
    assert spn.is_complete
    np.testing.assert_allclose(np.exp(log_weights(spn)), [[0, 0.5], [0.25, 0.25]])


def test_a_continuous_variable_cannot_be_smoothed(load_text):
    with pytest.raises(pb.InvalidModel, match=r"line 4: This sum is not smooth: .* continuous variable 1"):
        load_text("a.jpc", "jpc 3\nL 0 0 1\nG 1 0 2 0.0 1.0\nS 2 0 2 0 -0.7 1 -0.7")


@pytest.mark.filterwarnings("error")
def test_the_lowest_of_many_faulty_products_is_named(load_text):
    squares = "".join(f"P {n + 1} 0 2 {n} {n}\n" for n in range(70))
    with pytest.raises(pb.InvalidModel, match="line 3: This product is not decomposable"):
        load_text("a.jpc", f"jpc 71\nL 0 0 1\n{squares}")


def test_psdd_true_nodes_with_one_or_two_numbers(load_text):
    text = f"psdd 99\nT 4 0 1 {math.log(0.25)}\nT 9 2 2 {math.log(0.1)} {math.log(0.9)}\nD 2 1 1 4 9 0.0"
    np.testing.assert_allclose(np.exp(log_weights(load_text("a.psdd", text))), np.outer([0.75, 0.25], [0.1, 0.9]))


def test_deeprob_categories_and_chow_liu_trees(load_text):
    tables = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.4, 0.6], [0.4, 0.6]]])
    tree = {"root": 0, "tree": [1, -1], "params": np.log(tables).tolist()}
    nodes = [
        {"id": 0, "class": "Product", "scope": [0, 1, 2]},
        {"id": 1, "class": "BinaryCLT", "scope": [2, 0], "params": tree},
        {"id": 2, "class": "Categorical", "scope": [1], "params": {"categories": [5, 2], "probabilities": [0.2, 0.8]}},
    ]
    edges = [{"idx": 1, "source": 1, "target": 0}, {"idx": 0, "source": 2, "target": 0}]
    spn = load_text("a.json", json.dumps({"nodes": nodes, "edges": edges}))
    assert spn.variables["1"].states == (2, 5)
    np.testing.assert_allclose(np.exp(log_weights(spn)), np.einsum("a,b,ac->abc", tables[1, 0], [0.8, 0.2], tables[0]))


@pytest.mark.parametrize(
    ("name", "variable", "first"),
    [
        ("agrum_parent_order.uai", "2", 0.508),
        ("pgmpy_child_slowest.uai", "1", 0.41),
        ("agrum2_bad_comment.bifxml", "a", 0.3),
        ("latin1_comment.net", "b", 0.41),
        ("tiny_negative.net", "b", 0.44),
        ("zero_row.net", "b", 0.9),
        ("name_with_space.net", "b", 0.41),
        ("no_count.psdd", "0", 0.7),
        ("binomial.jpc", "0", 0.25),
    ],
)
def test_files_as_other_programs_write_them(name, variable, first):
    assert pb.load(DIALECTS / name).query(variable).values[0] == pytest.approx(first, abs=1e-6)


def test_an_object_oriented_network_is_named():
    with pytest.raises(pb.FormatError, match=r"line 13: It is an object-oriented network"):
        pb.load(DIALECTS / "two_classes.net")


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
@pytest.mark.parametrize("extension", [".bif", ".net", ".xmlbif"])
def test_text_as_windows_saves_it(saved, load_text, extension, encoding):
    text = saved(crop(), extension).read_text().replace("sand", "sablé")
    assert load_text(f"a{extension}", text.encode(encoding)).variables["Soil"].states[0] == "sablé"


def test_names_with_spaces_are_split_by_the_declarations(load_text):
    def net(*names):
        nodes = "".join(f'node {name} {{states = ("x" "y");}} potential ({name}) {{data = (1 1);}}' for name in names)
        return nodes + 'node z {states = ("x");} potential (z | a b c) {data = (1 1 1 1);}'

    assert load_text("a.net", net("a b", "c")).parents["z"] == ("a b", "c")
    with pytest.raises(pb.FormatError, match="can be read in two ways"):
        load_text("a.net", net("a b", "c", "a", "b c"))
