"""The report as text, as plots, as files and from the command line."""

import json
import re
import subprocess
import sys

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pgmbridge as pb

QUICK = ("-n", 2000, "--seconds", 600)


@pytest.mark.parametrize("width", [64, 80, 100])
def test_the_text_fits_the_terminal_and_colour_changes_no_word(asia_report, width):
    text = asia_report.to_text(width)
    assert max(map(len, text.splitlines())) <= width
    assert re.sub(r"\x1b\[\d+m", "", coloured := asia_report.to_text(width, colour=True)).split() == text.split()
    assert coloured != text


def test_at_100_columns_each_row_is_one_line(asia_report):
    lines = str(asia_report).splitlines()
    first = lines.index("Bayesian network: 36 entries, as given")
    assert lines[first + 7].startswith("Markov network: 36 entries, converted in")
    assert re.fullmatch(r"  single-site-gibbs +\S+ m?s .* inf stuck: its chains never meet", lines[first + 4])


def test_the_plot_has_two_panels_for_each_representation(asia_report):
    matplotlib.use("agg")
    from matplotlib import pyplot

    figure = asia_report.plot()
    pyplot.close(figure)
    assert [ax.get_xlabel() for ax in figure.axes] == ["draws"] * 4 + ["seconds"] * 4
    looks = {(line.get_label(), line.get_color()) for ax in figure.axes for line in ax.lines}
    assert len(looks) == len(dict(looks))


def test_a_plot_on_given_axes_shows_the_curves_of_one_representation(asia_report):
    ax = Figure().add_subplot()
    assert asia_report.plot("draws", ax, "spn") is ax
    (line,) = (line for line in ax.lines if line.get_label().strip() == "gibbs")
    curve = asia_report.curves.query("representation == 'spn' and method == 'gibbs'")
    assert tuple(line.get_xydata()[-1]) == (20_000, curve.error.iloc[-1])
    with pytest.raises(pb.InvalidQuery, match="representation"):
        asia_report.plot(representation="rbm")


def test_the_table_and_the_plots_are_saved_by_extension(asia_report, tmp_path):
    asia_report.save(tmp_path / "table.csv")
    saved = pd.read_csv(tmp_path / "table.csv")
    assert saved.verdict.tolist() == asia_report.table.verdict.tolist()
    assert saved.max_error.tolist() == pytest.approx(asia_report.table.max_error.tolist(), nan_ok=True)
    asia_report.save(tmp_path / "plots.PDF")
    assert (tmp_path / "plots.PDF").read_bytes().startswith(b"%PDF")


def test_a_failed_save_leaves_the_old_file(asia_report, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr("os.fsync", full)
    monkeypatch.setattr(type(asia_report), "to_html", lambda self: "new")
    with pytest.raises(OSError, match="No space"):
        asia_report.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_notebook_gets_the_findings_and_the_table(asia_report):
    html = asia_report._repr_html_()
    assert html.index("Single-site Gibbs is trapped.") < html.index("<table")
    assert html.count("stuck: its chains never meet") == 4
    assert "<html" not in html


def test_the_command_prints_the_table_and_saves_the_page(command, tmp_path):
    path = tmp_path / "asia.html"
    status, output, _ = command("compare", "asia", "--given", "xray=yes", "-r", "bn", "-o", path, *QUICK)
    assert status == 0
    assert output.startswith("asia, given xray=yes\n")
    assert "Single-site Gibbs is trapped." in output
    assert "\x1b" not in output
    assert "<h1>asia, given xray=yes</h1>" in path.read_text()


def test_the_command_prints_strict_json(command):
    status, output, _ = command("compare", "asia", "-g", "xray=yes", "-r", "bn,spn", "--json", "--seed", 5, *QUICK)
    data = json.loads(output, parse_constant=pytest.fail)
    rows = {(row["representation"], row["method"]): row for row in data["rows"]}
    assert (status, data["seed"], data["given"], len(rows)) == (0, 5, {"xray": "yes"}, 12)
    assert (rows["bn", "single-site-gibbs"]["rhat"], rows["bn", "exact"]["rhat"]) == ("inf", None)
    assert data["exact_marginals"]["asia"]["lung"]["yes"] == pytest.approx(0.4887, abs=1e-4)


def test_the_command_takes_several_files_and_an_evidence_file(command, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 3 1 1 3")
    (tmp_path / "seen.evid").write_text("1 0 1\n")
    files = tmp_path / "a.uai", tmp_path / "b.uai"
    status, output, _ = command("compare", *files, "--evidence", tmp_path / "seen.evid", "-m", "loopy", *QUICK)
    assert status == 0
    assert output.startswith("a.uai and b.uai, given ")
    assert "a.uai and b.uai give the same marginals." in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-g", "lung=yes,either=no"], "has probability zero"),
        (["-o", "report.docx"], "cannot be saved as 'report.docx'"),
        (["-o", "no/such/folder/report.html"], "There is no folder"),
        (["-m", "gibs"], "Did you mean 'gibbs'"),
    ],
)
def test_the_command_fails_with_one_message(command, arguments, message):
    status, output, errors = command("compare", "asia", *arguments)
    assert (status, output) == (1, "")
    assert message in errors


def test_the_help_of_the_command_loads_no_heavy_library():
    code = "import sys, pgmbridge.cli.compare; print({'numba', 'matplotlib', 'pandas', 'jinja2'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
