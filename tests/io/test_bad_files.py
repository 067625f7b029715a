"""Malformed files, files past the limits, and random damage."""

import contextlib
import gzip
import pickle
import re
import tracemalloc

import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.io import source
from tests.io.examples import CIRCUIT_FORMATS, NETICA, NETWORK_FORMATS, assert_same, crop, mixture

PIECES = [
    *(b"", b" ", b"\n", b"\0", b"\xff", b"-1", b"0", b"1", b"7", b"1e999", b"1e308", b"nan", b"9" * 30, b"9" * 5000),
    *(b"null", b"[]", b"{}", b"true", b"Soil", b"Crop", b"table", b"default", b"/*", "²".encode()),
    *(bytes([mark]) for mark in b'"(){}[];,|<>=%#&\\'),
]
DATA = b'Soil,Rain,n\nsand,no,1.5\n"loam",,2\n'
PSDD = b"psdd 4\nL 0 0 1\nL 1 0 -1\nT 2 2 2 -0.5\nD 3 1 2 0 2 -0.7 1 2 -0.7\n"


@pytest.mark.parametrize(
    ("extension", "old", "new", "error", "message"),
    [
        (".bif", "0.7, 0.3", "-0.7, 1.7", pb.InvalidModel, "line 12: .*not negative"),
        (".bif", "0.7, 0.3", "0.7", pb.FormatError, "line 14: This row of 'Crop' needs 2 numbers, but has 1"),
        (".bif", "0.7, 0.3", "0.7, O.3", pb.FormatError, "line 14: Expected a number, but found 'O.3'"),
        (".bif", "(sand, yes)", "(sand, no)", pb.FormatError, r"line 14: .*\(Soil=sand, Rain=no\) twice"),
        (".bif", "(sand, yes)", "(silt, yes)", pb.FormatError, "line 14: Variable 'Soil' has no state 'silt'"),
        (".bif", "| Soil", "| Soyl", pb.FormatError, "line 12: .*not declared. Did you mean 'Soil'"),
        (".bif", "[ 3 ]", "[ 4 ]", pb.FormatError, "line 7: .*declares 4 states, but lists 3"),
        (".bif", "( Rain )", "( Soil )", pb.FormatError, "line 23: .*second table"),
        (".bif", "discrete [ 3 ]", "continuous", pb.FormatError, "line 6: .*found 'type continuous"),
        (".net", "0.65 0.35", "0 0", pb.InvalidModel, "line 29: .*sum to 0"),
        (".net", "0.65 0.35", "-0.65 -0.35", pb.InvalidModel, "line 29: .*not negative"),
        (".net", "data = (0.65 0.35)", "model_data = (Binomial(1, 0.3))", pb.FormatError, "only by an expression"),
        (".net", "data = (0.65 0.35)", "model_data = ( )", pb.FormatError, "line 29: .*'Rain' has no numbers"),
        (".net", "(0.7 0.3)", "(0 0)", pb.InvalidModel, r"line 16: .*Rain=yes\), which can occur, sum to 0"),
        (".net", "node Rain", "function Rain", pb.FormatError, "line 12: Node 'Rain' is of the type function"),
        (".xmlbif", "0.65 0.35", "0,65 0,35", pb.FormatError, r"line \d+: .*Decimals are written with a point"),
        (".xmlbif", "</NETWORK>", "", pb.FormatError, r"line \d+: It is not well-formed XML"),
        (".xmlbif", '"nature"', '"fuzzy"', pb.FormatError, "line 5: 'Crop' is a fuzzy node"),
        (".xdsl", "0.65 0.35", "0.65", pb.FormatError, "line 10: The table of 'Rain' needs 2 numbers"),
        (".uai", "0.65", "-0.65", pb.InvalidModel, "line 21: .*not negative"),
        (".uai", "\n12\n", "\n11\n", pb.FormatError, "line 9: Table 0 declares 11 entries"),
        (".uai", "3 1 2 0", "3 1 3 0", pb.FormatError, "line 5: Expected a whole number from 0 to 2"),
        (".uai", "0.35\n", "0.35 0.1\n", pb.FormatError, "line 21: Expected nothing after"),
        (".uai", '"Soil"', '"Crop"', pb.FormatError, "comment .* is damaged"),
        (".fg", "1\n2\n2\n2\n", "1\n2\n3\n2\n", pb.FormatError, "Variable 2 has 3 states in factor 2, but had 2"),
        (".jpc", "P 2 0 2 0 1", "P 2 0 2 0 0", pb.InvalidModel, "line 5: This product is not decomposable"),
        (".jpc", "P 2 0 2 0 1", "P 2 0 2 0 4", pb.FormatError, "line 5: Node '4' is not defined above"),
        (".jpc", "S 6 0 2 2 ", "S 6 0 2 5 ", pb.FormatError, "line 5: This node is not below the last"),
        (".jpc", "jpc 7", "jpc 8", pb.FormatError, "declares 8 nodes, but has 7"),
        (".json", '"source": 1, "target": 0', '"source": 0, "target": 0', pb.InvalidModel, "cycle through node 0"),
        (".json", '"p": 0.5', '"p": 1.5', pb.InvalidModel, "At node 3: .*must not be negative"),
        (".json", "Categorical", "Isotonic", pb.FormatError, "of the class 'Isotonic'"),
    ],
)
def test_the_message_has_the_file_the_line_and_the_cause(saved, load_text, extension, old, new, error, message):
    text = saved(mixture() if extension in CIRCUIT_FORMATS else crop(), extension).read_text()
    assert old in text
    with pytest.raises(error, match=rf"bad\{extension}[,:] .*{message}"):
        load_text(f"bad{extension}", text.replace(old, new))


@pytest.mark.parametrize("extension", [".bif", ".xmlbif", ".net", ".xdsl", ".json", ".pgmb", ".bif.gz"])
def test_a_file_cut_anywhere_is_refused(saved, load_text, extension):
    data = saved(mixture() if extension == ".json" else crop(), extension).read_bytes()
    for length in range(0, len(data) - 2, 1 + len(data) // 300):
        with pytest.raises(pb.FormatError):
            load_text(f"cut{extension}", data[:length])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 0 1", "4 numbers should follow"),
        ("1 3 0", "from 0 to 2"),
        ("1 0 2", "from 0 to 1"),
        ("2 0 0 0 1", "two diff"),
    ],
)
def test_bad_evidence(load_text, text, message):
    with pytest.raises(pb.FormatError, match=message):
        load_text("a.evid", text, pb.load_evidence, crop())


def wide_bif(parents):
    names = [f"v{i}" for i in range(parents + 1)]
    variables = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}" for name in names)
    return f"{variables} probability (v0 | {', '.join(names[1:])}) {{ default 0.5, 0.5; }}"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.bif", wide_bif(40), "the limit is 200,000,000"),
        ("a.bif", wide_bif(70), "the limit is 60"),
        ("a.uai", "MARKOV 1 2000000000 0", "the limit is 5,000,000"),
        ("a.uai", "MARKOV 2000000000 2", "ends before"),
        ("a.fg", "1 2 0 1 1000000 1000000 0", "the limit is 200,000,000"),
        ("a.xml", "<BIF>" * 100_000, "nested over 100 deep"),
        ("a.xml", '<!DOCTYPE BIF [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><BIF>&b;</BIF>', "XML entity"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.bif", " property a" * 100_000 + ";" + "/* " * 100_000, "no variables"),
        ("a.net", '"' + '\\"' * 100_000, "Expected a whole block"),
    ],
    ids=lambda value: value[:12],
)
def test_limits(load_text, name, text, message):
    with pytest.raises(pb.FormatError, match=message):
        load_text(name, text)


def test_the_limit_on_decompressed_size(load_text, monkeypatch):
    monkeypatch.setattr(source, "MAX_DECOMPRESSED", 1_000_000)
    with pytest.raises(pb.FormatError, match="expands to over 1 MB"):
        load_text("a.uai.gz", gzip.compress(b" " * 2_000_000))


def test_the_memory_budget(load_text):
    with pb.settings.using(memory=1e6), pytest.raises(pb.TooLarge, match="Holding the tables"):
        load_text("a.bif", wide_bif(20))


@pytest.mark.parametrize("default", ["0.5, 0.5", "0.501, 0.5"])
def test_a_default_row_is_refused_or_stays_within_the_budget(load_text, default):
    roots = "".join(f"probability (v{i}) {{ table 0.5, 0.5; }}" for i in range(1, 16))
    text = wide_bif(15).replace("0.5, 0.5", default) + roots
    load_text("a.bif", text)
    tracemalloc.start()
    load_text("a.bif", text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with pb.settings.using(memory=peak), pytest.raises(pb.TooLarge):
        load_text("a.bif", text)


def test_a_pickle_is_named(load_text):
    with pytest.raises(pb.FormatError, match="Python pickle"):
        load_text("a.jpc", pickle.dumps([1]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", [*NETWORK_FORMATS, *CIRCUIT_FORMATS, ".pgmb", ".psdd", ".csv", ".evid", ".dne"])
def test_nothing_but_our_errors_escapes_from_a_damaged_file(saved, load_text, extension):
    readers = {".csv": (pb.load_data, crop()), ".evid": (pb.load_evidence, crop())}
    original = {".csv": DATA, ".evid": b"2 0 1 1 2", ".psdd": PSDD, ".dne": NETICA.encode()}.get(extension)
    original = original or saved(mixture() if extension in CIRCUIT_FORMATS else crop(), extension).read_bytes()
    tokens = re.findall(rb"[\w.-]+|.", original, re.DOTALL)
    edits = st.tuples(st.integers(0, len(tokens) - 1), st.sampled_from([0, 1, 1, 3]), st.sampled_from(PIECES))

    @settings(max_examples=150)
    @given(st.lists(edits, min_size=1, max_size=3))
    def check(edits):
        damaged, model = tokens.copy(), None
        for at, removed, piece in edits:
            damaged[at : at + removed] = [piece]
        with contextlib.suppress(pb.PGMError):
            model = load_text(f"a{extension}", b"".join(damaged), *readers.get(extension, ()))
        if isinstance(model, pb.Model):  # whatever loads is sound enough to pass the checks on a .pgmb file
            assert_same(pb.load(saved(model, ".pgmb")), model)

    check()
