"""Log Z, explanations and published answers in a comparison."""

import json
import math

import pytest

import pgmbridge as pb
from tests.oracle import Oracle

AMPLE = {"n": 4000, "seconds": 600, "representations": ()}


def test_log_z_is_bracketed_where_nothing_is_exact_and_a_method_outside_is_called_out():
    differ = [((str(a), str(b)), [[1e-3, 1], [1, 1e-3]]) for a in range(16) for b in range(a)]
    model = pb.MarkovNetwork({str(v): (0, 1) for v in range(16)}, differ)
    with pb.settings.using(seconds=1e-5):
        report = pb.compare(model, methods="loopy", **AMPLE)
    (low, high), exact = report.brackets["Markov network"], model.log_partition()
    assert low <= exact + 1e-9 <= high + 2e-9
    assert report.log_partitions.method.tolist() == ["loopy", "mean-field", "mini-bucket"]
    assert any(finding.startswith("Log Z lies between") for finding in report.findings)
    assert any(finding.startswith("Loopy propagation lies outside the bounds") for finding in report.findings)
    assert "outside the bounds" in report.to_html()


def test_other_tasks_are_scored_against_the_exact_answer():
    asia, given = pb.catalog.asia(), {"xray": "yes"}
    report = pb.compare(asia, given, also=["log_partition", "mpe"], **AMPLE)
    totals = report.log_partitions.set_index("method")
    assert totals.log_partition["exact"] == pytest.approx(Oracle(asia).log_partition(given))
    assert totals.status[["exact", "mean-field", "ais"]].tolist() == ["exact", "biased", "converged"]
    assert report.explanations.log_weight.tolist() == pytest.approx(
        [asia.mpe(given).log_weight] * len(report.explanations)
    )
    assert "The most probable explanation is proved." in str(report)
    assert pb.compare(asia, methods=[], **AMPLE).log_partitions.empty


@pytest.fixture
def pair(tmp_path):
    """A model with P(0) = (5/8, 3/8), P(1) = (1/2, 1/2) and Z = 8, and a way to write its answers."""
    (tmp_path / "pair.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 3 2 1 2")

    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return tmp_path / "pair.uai", write


@pytest.mark.parametrize("count", ["", "1\r\n"])
def test_published_answers_are_the_reference(pair, command, count):
    path, write = pair
    files = write("a.MAR", f"MAR\r\n{count}2 2 0.625 0.375 2 0.5 0.5"), write("a.PR", f"PR\n{count}0.90309\n")
    status, output, _ = command(
        "compare", path, "--reference", files[0], "--reference", files[1], "-m", "loopy", "--json"
    )
    data = json.loads(output)
    assert (status, data["rows"][0]["method"]) == (0, "published")
    assert data["findings"][0].startswith("Exact inference agrees with the published marginals.")
    assert {row["status"] for row in data["log_partitions"]} == {"exact"}
    assert data["brackets"]["pair.uai"] == pytest.approx([math.log(8)] * 2, abs=1e-4)


def test_answers_to_another_problem_are_noticed(pair):
    path, write = pair
    files = write("a.MAR", "MAR 2 2 0.7 0.3 2 0.5 0.5"), write("a.PR", "PR 1.500")
    report = pb.compare(pb.load(path), reference=files, methods=[], **AMPLE)
    assert report.findings[0].startswith("Exact inference differs from the published marginals.")
    assert report.log_partitions.status.tolist() == ["wrong"]
    assert "published" in report.to_html()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "starts with the word"),
        ("MAR 1 2 0.5 0.5", "this model's 2 variables"),
        ("MAR 2 2 0.5 0.9 2 0.5 0.5", "sum to 1"),
        ("PR low", "other than numbers"),
        ("PR nan", "no finite answer"),
        ("PR 2 -1.5 -2.5", "several answers"),
    ],
)
def test_a_bad_reference_is_named(pair, text, message):
    path, write = pair
    with pytest.raises(pb.FormatError, match=message):
        pb.compare(pb.load(path), reference=write("bad", text))
