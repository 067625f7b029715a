"""Learners that were saved in version 1 of .pgmb go on as the release that wrote them did. Never rewrite the files."""

from pathlib import Path

import pandas as pd
import pytest

import pgmbridge as pb

ROWS = pd.DataFrame(
    {"colour": ["red", "red", "blue", "blue"], "size": [1059.9, 981.8, 1003.9, 995.6], "spots": [15, 1, 2, 0]}
)


@pytest.mark.parametrize(
    ("name", "seen", "predicted"),
    [
        ("bmm", 150, [-7.776670041, -8.578152861, -5.306646667, -6.500585784]),
        ("em", 150, [-7.783534629, -8.574852131, -5.306304271, -6.509397591]),
        ("sgd", 150, [-7.077973305, -7.286872387, -6.26646242, -5.475043559]),
        ("eg", 150, [-7.320544028, -7.84560516, -5.698612265, -5.796626184]),
        ("early", 40, [-8.570546753, -9.393317393, -5.56358137, -7.213569731]),
    ],
)
def test_a_saved_learner_resumes(name, seen, predicted, tmp_path):
    learner = pb.learn.OnlineLearner.load(Path(__file__).parent / "version1" / f"{name}.pgmb")
    assert learner.rows == learner.history.index[-1] == seen
    learner.save(tmp_path / "again.pgmb")
    for resumed in (learner, pb.learn.OnlineLearner.load(tmp_path / "again.pgmb")):
        assert resumed.update(ROWS) == pytest.approx(predicted, abs=1e-8)
        resumed.update(pd.concat([ROWS] * 25))
        assert resumed.rows == seen + 104
