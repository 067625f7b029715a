"""Row weights: a row of weight n is n rows, for every learner."""

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.learn.cases import Cases
from tests.learn.gaps import with_gaps

ASIA = pb.catalog.asia()
ROWS = ASIA.sample(2000, seed=0)
WIDE = pb.catalog.random_model("bn", 14, seed=0).sample(1500, seed=0)


def frequencies(rows):
    return rows.astype(object).value_counts(dropna=False, sort=False).reset_index(name="n")


def test_distinct_cases_agree_with_sorting():
    cells = np.random.default_rng(0).integers(2, size=(14, 20_000)).astype(float)
    found = Cases.of(cells).distinct()
    _, first, counts = np.unique(cells, axis=1, return_index=True, return_counts=True)
    assert dict(zip(found.rows, found.weights, strict=True)) == dict(zip(first, counts, strict=True))


@pytest.mark.parametrize("options", [{}, {"score": "bdeu"}, {"method": "chow-liu"}, {"method": "pc"}])
@pytest.mark.parametrize("rows", [ROWS, WIDE], ids=["exact", "greedy"])
def test_a_table_of_frequencies_gives_the_network_of_its_rows(rows, options):
    weighted = pb.learn.bayesian_network(frequencies(rows), weights="n", **options)
    plain = pb.learn.bayesian_network(rows, **options)
    assert pb.learn.score(weighted, frequencies(rows), weights="n") == pytest.approx(pb.learn.score(plain, rows))
    assert weighted.log_prob(rows).mean() == pytest.approx(plain.log_prob(rows).mean(), abs=1e-4)


@pytest.mark.parametrize("kind", ["bn", "mn", "spn"])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_table_of_frequencies_gives_the_parameters_of_its_rows(kind, gaps):
    model, rows = pb.convert(ASIA, kind), with_gaps(ROWS, gaps)
    weighted = pb.learn.parameters(model, frequencies(rows), weights="n", valid=frequencies(rows[:500]), iterations=8)
    plain = pb.learn.parameters(model, rows, valid=rows[:500], iterations=8)
    pd.testing.assert_frame_equal(weighted.history, plain.history)


@pytest.mark.parametrize(
    ("learner", "options"),
    [
        ("rbm", {"hidden": 2}),
        ("spn", {"effort": 0.004}),
        ("spn", {"method": "learnspn"}),
    ],
)
@pytest.mark.parametrize("scale", [1, 0.999])
def test_weights_shift_the_distribution(learner, options, scale):
    table = pd.DataFrame({"a": [0, 0, 1, 1] * 10, "b": [0, 1, 0, 1] * 10})
    learned = getattr(pb.learn, learner)(table, weights=np.tile([60, 10, 0, 30], 10) * scale, seed=0, **options)
    assert learned.query(["a", "b"]).values.ravel() == pytest.approx([0.6, 0.1, 0, 0.3], abs=0.08)


def test_a_series_of_weights_goes_by_its_index():
    table = pd.DataFrame({"coin": ["heads", "tails"]}, index=["x", "y"])
    learned = pb.learn.bayesian_network(table, weights=pd.Series({"y": 3, "x": 1}), prior=0)
    assert learned.query("coin")["tails"] == 0.75


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1], "one number for each of 2 rows"),
        ([1, -1], "not negative"),
        ([1, np.nan], "finite"),
        ([0, 0], "weight zero"),
        ("n", "do not have"),
        (pd.Series([1, 2], [5, 6]), "index"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        pb.learn.bayesian_network(pd.DataFrame({"coin": [0, 1]}), weights=weights)
