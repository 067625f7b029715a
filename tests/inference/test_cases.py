"""The small inputs that break other libraries, on the loaded model and on each conversion of it."""

import json
import math
from pathlib import Path

import pytest

import pgmbridge as pb

FOLDER = Path(__file__).parents[1] / "cases"
CASES = [
    case
    for case in json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))
    if case["file"].endswith((".bif", ".uai"))
    and (
        case["task"] not in ("load", "dsep", "error")
        or (case["task"] == "error" and case["expected"]["stage"] == "query")
    )
]


@pytest.mark.parametrize("kind", [None, "bn", "mn", "fg", "rbm", "spn"])
@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_case(case, kind):
    source = pb.load(FOLDER / case["file"])
    binary = all(len(variable.states) == 2 for variable in source.variables.values())
    if kind == "rbm" and not (binary and source.structure.tables.weights.positive.all()):
        with pytest.raises(pb.NotRepresentable):
            pb.convert(source, kind)
        return
    model = pb.convert(source, kind) if kind else source
    soft = {name: pb.Likelihood(weights) for name, weights in case.get("virtual_evidence", {}).items()}
    given, targets, expected = case["evidence"] | soft, case["targets"], case["expected"]
    log_total = source.log_partition()

    if case["task"] == "marginal":
        for _ in range(4):  # before and after the model calibrates itself
            for name, probabilities in expected.items():
                assert model.query(name, given).to_dict() == pytest.approx(probabilities, rel=1e-9, abs=1e-300)
                assert model.marginals(given)[name].to_dict() == pytest.approx(probabilities, rel=1e-9, abs=1e-300)
    elif case["task"] == "log_evidence":
        offset = log_total if kind == "bn" else 0.0
        assert model.log_partition(given) + offset == pytest.approx(float(expected), rel=1e-9, abs=1e-12)
    elif case["task"] == "error":
        error = {"impossible_evidence": pb.ImpossibleEvidence}.get(expected["error"], pb.InvalidQuery)
        with pytest.raises(error):
            model.query(targets, given)
    else:
        best = model.mpe(given, targets if case["task"] == "marginal_map" else None)
        assert best.assignment == expected["assignment"]
        assert math.isclose(best.log_prob + log_total, expected["log_joint"], rel_tol=1e-9)
