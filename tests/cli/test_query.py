import io
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.cli import main

CASES = Path(__file__).parents[1] / "cases"


def test_a_posterior_as_text_and_as_json(command):
    status, output, _ = command("query", "asia", "lung", "--given", "xray=yes")
    assert (status, output.split()) == (0, ["lung", "probability", "yes", "0.488711", "no", "0.511289"])
    joint = json.loads(command("query", "asia", "lung,tub", "-g", "xray=yes, smoke = no", "--json")[1])
    assert joint["variables"] == ["lung", "tub"]
    assert sum(joint["posterior"]["yes"].values()) == pytest.approx(0.142286, abs=1e-6)


def test_all_marginals_by_sampling_come_with_diagnostics(command):
    answer = json.loads(command("query", "asia", "-g", "xray=yes", "--method", "gibbs", "--seed", 0, "--json")[1])
    assert answer["marginals"]["lung"]["yes"] == pytest.approx(0.4887, abs=0.03)
    assert answer["diagnostics"]


def test_explanations_and_the_partition_function(command):
    best = json.loads(command("query", CASES / "mpe_vs_map.bif", "Route", "--mpe", "--json")[1])
    assert (best["assignment"], best["exact"]) == ({"Route": "coast"}, True)
    quick = command("query", CASES / "mpe_vs_map.bif", "Route", "--mpe", "--method", "max-product", "--json")
    assert json.loads(quick[1])["exact"] is False
    impossible = command("query", "asia", "-g", "lung=yes", "-g", "either=no", "--log-partition", "--json")
    assert json.loads(impossible[1]) == {"log_partition": "-inf"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["asai"], "Did you mean 'asia'"),
        (["absent.bif"], "absent.bif"),
        (["asia", "-g", "xray"], "NAME=STATE"),
        (["asia", "-g", "xray=yes", "-g", "xray=no"], "both"),
        (["asia", "-g", "lung=yes,either=no"], "lung=yes, either=no has probability zero"),
    ],
)
def test_an_error_is_one_message(command, arguments, message):
    status, output, errors = command("query", *arguments)
    assert (status, output) == (1, "")
    assert message in errors
    assert "Traceback" not in errors


def test_import_and_help_load_no_heavy_library():
    script = """
import contextlib, sys, pgmbridge.cli
with contextlib.suppress(SystemExit):
    pgmbridge.cli.main(["--help"])
print(sorted({"numba", "matplotlib", "pgmpy", "torch", "pandas"} & set(sys.modules)))
"""
    lines = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "compare" in lines
    assert lines.splitlines()[-1] == "[]"


@pytest.mark.parametrize("arguments", [["-n", 100], ["--mpe", "--method", "max-product", "--tolerance", 0.1]])
def test_a_samplers_options_need_a_sampler(command, arguments):
    status, _, errors = command("query", "asia", *arguments)
    assert status == 1
    assert "--method gibbs" in errors


def test_output_to_a_windows_code_page(tmp_path, monkeypatch):
    pb.save(pb.BayesianNetwork({"→": ["да", "é"]}, tables={"→": [0.25, 0.75]}), path := tmp_path / "model.pgmb")

    def printed(*arguments):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
        with pytest.raises(SystemExit) as stopped:
            main(list(map(str, arguments)))
        assert stopped.value.code == 0
        return sys.stdout.buffer.getvalue().decode("cp1252")

    assert "tub -> either" in printed("independent", "asia", "tub", "smoke", "--given", "dysp")
    assert printed("query", path, "→").split()[-4:] == [r"\u0434\u0430", "0.25", "é", "0.75"]
    assert json.loads(printed("query", path, "--json"))["marginals"] == {"→": {"да": 0.25, "é": 0.75}}


def test_sets_and_ranges_as_evidence(command, tmp_path):
    sky = [pb.Indicator("sky", state) for state in ("sun", "rain", "a|b")]
    model = pb.SPN(pb.Sum([leaf * pb.Poisson("n", rate) for leaf, rate in zip(sky, (1, 2, 5), strict=True)]))
    pb.save(model, path := tmp_path / "model.pgmb")
    for texts, given in [
        (["sky=sun|rain", "n>=2"], {"sky": {"sun", "rain"}, "n": pd.Interval(2, 1000, "both")}),
        (["n>1, n<=3,n<9"], {"n": {2, 3}}),
        (["sky=a|b,n<2"], {"sky": "a|b", "n": {0, 1}}),
    ]:
        options = [word for text in texts for word in ("-g", text)]
        assert float(command("query", path, "--log-partition", *options)[1]) == pytest.approx(model.log_prob(given))
    assert command("query", path, "--log-partition", "-g", "n=2.5")[1].strip() == "-inf"
    for text, cause in [("n>5,n<2", "both above"), ("n=1,n>0", "value and a range"), ("n>many", "finite number")]:
        assert cause in command("query", path, "-g", text)[2]


def test_the_version(command):
    assert command("--version")[:2] == (0, f"pgmbridge {version('pgmbridge')}\n")


def test_a_catalog_model_has_nothing_to_decide(command):
    assert "asia is a Bayesian network, with no decisions" in command("decide", "asia")[2]
