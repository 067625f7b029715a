import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.learn.columns import dataset

RNG = np.random.default_rng(0)


def described(domain):
    return {name: variable.states or variable.kind for name, variable in domain.items()}


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["b", "a", "b"], ("a", "b")),
        (["None", "Mild", None], ("Mild", "None")),
        (["NA", "EU", "?", ""], ("EU", "NA")),
        ([True, True], (False, True)),
        ([0, 0, 0], (0, 1)),
        ([3.0, np.nan, 1.0], (1, 3)),
        (pd.array([3, None, 1], dtype="Int64"), (1, 3)),
        (["10", "9", "NA"], ("9", "10")),
        (pd.Categorical(["low"], ["low", "mid", "high"]), ("low", "mid", "high")),
        (pd.Categorical([f"s{i % 30:02}" for i in range(45)]), tuple(f"s{i:02}" for i in range(30))),
        ([*map(str, range(10, 40)), "40+"] * 10, (*map(str, range(10, 40)), "40+")),
        ([170, 182, 165, 191], "count"),
        (RNG.normal(size=200), "continuous"),
        (RNG.poisson(6, 500), "count"),
        (RNG.integers(0, 90_000, 500), "count"),
        ([*map(str, RNG.normal(size=50)), "None"], "continuous"),
    ],
)
def test_a_column_gets_the_type_that_its_values_suggest(values, expected):
    assert described(pb.learn.variables(pd.DataFrame({"x": values}))) == {"x": expected}


def test_na_among_numbers_is_a_gap_in_the_other_columns_too():
    found = dataset(pd.DataFrame({"mass": ["1.5", "NA", "2.25"], "sex": ["f", "NA", "m"]}))
    assert described(found.domain) == {"mass": "continuous", "sex": ("f", "m")}
    np.testing.assert_array_equal(found.cells, [[1.5, np.nan, 2.25], [0, np.nan, 1]])


def test_states_come_from_validation_data_too_whatever_its_column_order():
    found = dataset(pd.DataFrame({"a": ["x"], "b": [0]}), pd.DataFrame({"b": [2], "a": ["y"]}))
    assert described(found.domain) == {"a": ("x", "y"), "b": (0, 2)}
    assert found.valid.tolist() == [[1], [1]]


def test_types_override_the_guess():
    frame = pd.DataFrame({"a": [0, 1], "b": [0, 1], "c": [0.5, 7.25], "d": ["x", "x"], "id": ["p", "q"]})
    types = {"a": "count", "b": "continuous", "c": "discrete", "d": ["y", "x"], "id": "ignore"}
    found = dataset(frame, frame.drop(columns="id"), types)
    assert described(found.domain) == {"a": "count", "b": "continuous", "c": (0.5, 7.25), "d": ("y", "x")}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({"name": [f"p{i}" for i in range(50)]}, {}, "'name' looks like an identifier.*--ignore"),
        ({"name": pd.Categorical([f"p{i}" for i in range(50)])}, {}, "identifier"),
        ({"row": range(1, 51)}, {}, "identifier"),
        ({"x": [*(f"{i}.5" for i in range(40)), "4..2"]}, {}, "numbers, but also '4..2'"),
        ({"x": [np.nan, np.nan]}, {}, "no values"),
        ({"x": [1.0, np.inf]}, {}, "infinite"),
        ({"x": pd.to_datetime(["2020-01-01"])}, {}, "datetime"),
        ({"x": [[1], [2]]}, {}, "cannot be labels"),
        ({"x": []}, {}, "no rows"),
        ({"x": [1, 2.5]}, {"types": "count"}, "count, but holds 2.5"),
        ({"year": [1]}, {"types": {"yaer": "count"}}, "Did you mean 'year'"),
        ({"x": [1]}, {"types": {"x": "real"}}, "Unknown column type"),
        ({"x": [1]}, {"valid": {"y": [1]}}, "same columns"),
        ("file.csv", {}, "load_data"),
    ],
)
def test_unusable_data_are_refused_by_name(data, options, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        dataset(data, **options)


@pytest.mark.parametrize("pattern", ["${}.50", "{}%", "{} kg", "2024-01-{:02}", "{}/1/2024"])
def test_amounts_and_dates_do_not_become_labels(pattern, tmp_path):
    table = pd.DataFrame({"x": [pattern.format(1 + i % 28) for i in range(200)]})
    with pytest.raises(pb.InvalidQuery, match=r"with a unit|dates"):
        pb.learn.variables(table)
    assert len(pb.learn.variables(table, types="discrete")["x"].states) == 28
    assert len(pb.learn.variables(table[:3])["x"].states) == 3
    pb.save_data(table, tmp_path / "table.csv")
    with pytest.raises(pb.InvalidQuery, match=r"with a unit|dates"):
        pb.learn.variables(pb.load_data(tmp_path / "table.csv"))
    declared = table.astype(pd.CategoricalDtype(table["x"].unique()[::-1]))
    assert len(pb.learn.variables(declared)["x"].states) == 28
