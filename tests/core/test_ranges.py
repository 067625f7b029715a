"""A variable whose states are ranges takes the numbers that lie in them."""

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb

LABELS = {
    "ours": ["<=2", "2..5", ">5"],
    "intervals": list(pd.interval_range(0, 2, freq=2).append(pd.IntervalIndex.from_breaks([2, 5, 100]))),
    "spelt out": ["(-inf, 2.0]", "(2.0, 5.0]", "(5.0, inf]"],
}


def pets(labels):
    tables = {"kg": [0.2, 0.3, 0.5], "pet": [[0.9, 0.1], [0.6, 0.4], [0.3, 0.7]]}
    return pb.BayesianNetwork({"kg": labels, "pet": ["cat", "dog"]}, {"pet": ["kg"]}, tables)


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_a_number_stands_for_its_range(labels):
    model = pets(labels)
    assert [model.query("pet", {"kg": kg})["cat"] for kg in (2, 2.001, "5", 99.5)] == pytest.approx(
        [0.9, 0.6, 0.6, 0.3]
    )
    for column in ([2, 2.001, np.nan, 99.5], [labels[0], 3, None, "7"]):
        for unseen in ("error", "missing"):
            found = model.predict_proba(pd.DataFrame({"kg": column}), "pet", unseen=unseen)
            assert found["cat"].tolist() == pytest.approx([0.9, 0.6, 0.51, 0.3])


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_an_interval_selects_whole_ranges(labels):
    assert np.exp(pets(labels).log_prob({"kg": pd.Interval(2, np.inf)})) == pytest.approx(0.8)
    for interval in (pd.Interval(3, np.inf), pd.Interval(2, np.inf, "left")):
        with pytest.raises(pb.InvalidQuery, match="cuts through"):
            pets(labels).log_prob({"kg": interval})


@pytest.mark.parametrize(
    ("labels", "kg"),
    [
        (LABELS["intervals"], 101),
        (LABELS["ours"], np.inf),
        (["[0, 2]", "[2, 5]", ">5"], 2),
        (["<=2", "2..5", "big"], 1),
    ],
    ids=["in none", "infinite", "in two", "not all are ranges"],
)
def test_a_number_without_one_range_is_refused(labels, kg):
    with pytest.raises(pb.InvalidQuery, match="has no state"):
        pets(labels).query("pet", {"kg": kg})
    with pytest.raises(pb.InvalidQuery, match="not a value"):
        pets(labels).log_prob(pd.DataFrame({"kg": [kg]}))
