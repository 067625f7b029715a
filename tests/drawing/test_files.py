import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from xml.etree import ElementTree

import matplotlib.image
import pytest

import pgmbridge as pb
from tests.drawing.reading import elements, parsed, prose, texts

ASIA = pb.catalog.asia()
NAMES = ['say "hi"', "<b>x</b>", "a&amp;b", "back\\n\\", "$x_{$", "a:b", "дождь", "雨", "node", "]]>"]


def awkward():
    tables = {name: [0.5, 0.5] if i == 0 else [[0.9, 0.1], [0.2, 0.8]] for i, name in enumerate(NAMES)}
    parents = {child: [parent] for parent, child in pairwise(NAMES)}
    return pb.BayesianNetwork({name: ["<no>", 'y"&s'] for name in NAMES}, parents, tables)


@pytest.mark.parametrize("view", ["structure", "posterior", "mpe", "diagrams", "junction-tree", "values", "regions"])
def test_names_stay_text_in_svg(view):
    model = pb.convert(awkward(), "spn") if view in ("values", "regions") else awkward()
    picture = model.draw(view, {NAMES[0]: "<no>"}, title="<i>&</i>")
    assert all(name in prose(picture) for name in [*NAMES, "<i>&</i>"])
    tags = {element.tag.split("}")[1] for element in ElementTree.fromstring(picture.svg).iter()}
    assert tags <= {"svg", "rect", "circle", "path", "text", "title"}


def test_names_stay_text_when_graphviz_draws_the_dot():
    svg = ElementTree.fromstring(parsed(awkward().draw()).draw(format="svg", prog="dot"))
    assert sorted(text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")) == sorted(NAMES)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_dollars_are_not_mathematics():
    assert awkward().draw().to_bytes("png").startswith(b"\x89PNG")


def test_control_characters_and_long_names():
    long = "a very long name " * 50 + "7"
    picture = pb.MarkovNetwork({"a\x00\nb\ud800": [0], long: [0], "": [0]}).draw()
    assert "a\ufffd b\ufffd" in texts(picture)
    assert f"<title>{long}</title>" in picture.svg
    assert picture.width < 600


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<svg"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")]
)
def test_each_format_is_saved_and_repeats_exactly(tmp_path, name, start):
    ASIA.draw().save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert (tmp_path / name).read_bytes() == ASIA.draw().to_bytes(name[2:].lower())


def test_the_card_is_white_unless_it_is_left_out():
    picture = ASIA.draw()
    solid, clear = (matplotlib.image.imread(io.BytesIO(picture.to_bytes("png", flag))) for flag in (False, True))
    assert solid.shape[1] == pytest.approx(3 * picture.width, abs=1)
    assert solid[10, 100].tolist() == [1, 1, 1, 1]
    assert clear[10, 100, 3] == 0
    assert (solid[..., 0] < 0.3).mean() > 0.005


def test_a_refused_save_leaves_the_file_alone(tmp_path):
    (tmp_path / "a.jpg").write_text("mine")
    with pytest.raises(pb.FormatError, match=r"'jpg'\. Use \.svg"):
        ASIA.draw().save(tmp_path / "a.jpg")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_model_shows_itself_in_a_form_that_cannot_clash():
    svg = ASIA._repr_svg_()
    assert svg == ASIA.draw()._repr_svg_()
    assert len(svg) < 4000
    assert not any(word in svg for word in (" id=", "<style", "class=", "url(", "href"))


def test_threads_get_the_same_picture():
    model = pb.catalog.random_model("mn", n=9)
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: model.draw().svg, range(12)))) == 1


def test_a_picture_does_not_depend_on_the_order_of_sets():
    code = (
        "import pgmbridge as pb; asia = pb.catalog.asia(); grid = pb.convert(pb.catalog.grid(3, 3), 'fg')\n"
        "for thing in (pb.convert(asia, 'mn'), grid, pb.explain(asia, 'mn')): print(ascii(thing.draw().svg))"
    )
    runs = [subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": n}) for n in "12"]
    assert runs[0] == runs[1]


def test_side_by_side():
    one = ASIA.draw()
    both = pb.drawing.side_by_side(one, one, titles=["Left", "Right"])
    assert texts(both).count("asia") == 2
    assert both.width > 1.8 * one.width
    assert pb.drawing.side_by_side(one, one, columns=1).width == pytest.approx(one.width)
    with pytest.raises(pb.InvalidQuery, match="one title per picture"):
        pb.drawing.side_by_side(one, one, titles=["Left"])


def test_drawing_needs_no_program_and_prints_nothing(tmp_path):
    code = (
        "import sys, pgmbridge as pb\n"
        "for model in (pb.catalog.asia(), pb.catalog.four_cycle()): model.draw().save('a.svg')\n"
        "assert 'matplotlib' not in sys.modules"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PATH": ""}, capture_output=True)
    assert run.returncode == 0
    assert [line for line in (run.stdout + run.stderr).splitlines() if b"compiling" not in line] == []


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        (["--given", "xray=yes"], "48.9%"),
        (["--view", "junction-tree"], "asia, tub"),
        (["--trails", "tub", "smoke", "-g", "dysp=yes"], "Active"),
        (["--to", "mn", "--title", "Moralization"], "moral edge"),
        (["--to", "spn", "--steps"], "1. Sum out"),
        (["--around", "tub", "--radius", "1"], "Showing 3 of 8"),
        (["--around", "tub,smoke", "--radius", "0"], "Showing 2 of 8"),
    ],
)
def test_the_command(command, tmp_path, arguments, wanted):
    status, output, _ = command("draw", "asia", *arguments, "-o", tmp_path / "a.svg")
    assert status == 0
    assert "a.svg" in output
    assert wanted in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_the_command_prints_svg_or_json(command):
    assert command("draw", "asia")[1] == ASIA.draw().svg
    assert json.loads(command("draw", "asia", "--json")[1])["svg"] == ASIA.draw().svg


@pytest.mark.parametrize(("arguments", "message"), [(["-o", "a.gif"], "Use .svg"), (["--steps"], "--to KIND")])
def test_the_command_explains_a_mistake(command, arguments, message):
    status, _, errors = command("draw", "asia", *arguments)
    assert status == 1
    assert message in errors


def places(picture, word):
    return [(float(text.get("x")), float(text.get("y"))) for text in elements(picture, "text") if text.text == word]


def test_side_by_side_lines_up_titles_and_columns():
    tall, flat = ASIA.draw(title="T"), pb.catalog.chain(6).draw(title="T")
    a, b, c, d = places(pb.drawing.side_by_side(tall, flat, flat, tall, columns=2), "T")
    assert (a[1], c[1], a[0], b[0]) == pytest.approx((b[1], d[1], c[0], d[0]), abs=0.11)


def test_side_by_side_says_a_shared_legend_once():
    both = pb.drawing.side_by_side(ASIA.draw(given={"xray": "yes"}), ASIA.draw(trails=("tub", "smoke"), given="xray"))
    assert (texts(both).count("observed"), texts(both).count("active trail")) == (1, 1)
    assert texts(both.titled("Heading")).count("observed") == 1


def test_a_long_title_is_broken_into_even_lines():
    picture = pb.catalog.chain(2).draw(title="1. Eliminate B, leaving a table over A, C")
    assert texts(picture)[:2] == ["1. Eliminate B, leaving", "a table over A, C"]


def test_side_by_side_takes_models():
    assert pb.drawing.side_by_side(ASIA, ASIA.draw()).svg == pb.drawing.side_by_side(ASIA.draw(), ASIA).svg


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        (lambda: pb.drawing.side_by_side([ASIA, ASIA]), "an argument of its own"),
        (lambda: pb.drawing.elimination(ASIA), "pgmbridge.explain"),
        (lambda: pb.drawing.conversion(ASIA), "pgmbridge.explain"),
        (lambda: pb.drawing.trails(ASIA, ASIA.why("tub", "smoke")), "its own `draw`"),
        (lambda: pb.drawing.size_against_treewidth(ASIA), "needs a table"),
        (lambda: ASIA.draw(evidence={"xray": "yes"}), "called `given`"),
    ],
)
def test_a_wrong_guess_gets_advice(mistake, advice):
    with pytest.raises(pb.InvalidQuery, match=advice):
        mistake()
