import json

import pytest


def test_the_working_as_text_and_as_json(command):
    arguments = "steps", "student", "I", "-g", "G=g3", "--order", "D,L,S"
    status, output, _ = command(*arguments)
    assert status == 0
    assert "τ1(I) = Σ_D P(D) · P(G=g3 | I, D)" in output
    last = json.loads(command(*arguments, "--json")[1])["steps"][-1]["tables"][-1]
    assert last["states"] == {"I": ["i0", "i1"]}
    assert last["values"][1] == pytest.approx(0.079, abs=5e-4)


def test_slides(command, tmp_path):
    arguments = "--method", "gibbs", "--start", "D=d1,I=i0", "--seed", 0, "-o", tmp_path / "gibbs.html"
    assert command("steps", "student", "G", *arguments)[1].startswith("Wrote 2 slides")
    assert "P(G | I=i0, D=d1)" in (tmp_path / "gibbs.html").read_text()


def test_an_option_of_another_method_is_refused(command):
    status, _, errors = command("steps", "student", "--damping", 0.5)
    assert status == 1
    assert "'damping'" in errors
