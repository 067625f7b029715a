import os
import stat

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from tests.data.examples import cells


def test_formulas_are_written_as_text(tmp_path):
    frame = pd.DataFrame({"=sum": ["=1+1", "@x", "-a", "+b", "'=c"], "n": [-1, 2, 3, 4, 5]})
    pb.save_data(frame, tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "'=sum,n\n'=1+1,-1\n'@x,2\n'-a,3\n'+b,4\n''=c,5\n"
    assert cells(pb.load_data(tmp_path / "a.csv")) == cells(frame)


TEXTS = st.text("ab01 ,;\t\n\"'=-+#|?.", min_size=1, max_size=4) | st.sampled_from(["NA", "None", "TRUE", "true"])


@given(
    st.dictionaries(TEXTS, st.lists(TEXTS, min_size=1, max_size=3, unique=True), min_size=1, max_size=3), st.booleans()
)
def test_written_rows_read_back_unchanged(tmp_path, states, tabs):
    frame = pd.DataFrame({name: (labels * 6)[:6] for name, labels in states.items()})
    path = tmp_path / ("a.tsv.gz" if tabs else "a.csv")
    pb.save_data([frame[:2], frame[2:]], path)
    assert cells(pb.load_data(path, pb.MarkovNetwork(states))) == cells(frame)


def test_numbers_keep_every_bit_and_an_empty_row_stays(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 2)) * 1e-7).rename(columns=str)
    frame.iloc[2] = np.nan
    pb.save_data(frame, tmp_path / "a.csv")
    pd.testing.assert_frame_equal(pb.load_data(tmp_path / "a.csv"), frame, check_exact=True)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def parts():
        yield pd.DataFrame({"a": [1]})
        raise KeyboardInterrupt

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        pb.save_data(parts(), tmp_path / "a.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


AWKWARD = "NA NULL None ? NaN - + . True False TRUE yes Yes Total 0 1 2 007 1.5 1.50 1.200 950 1,5 1e3 inf sep=".split()  # noqa: SIM905
LABELS = TEXTS | st.sampled_from([*AWKWARD, "", "# a", "Source: us", "1 2", "e\u0301", "a\rb", "'1.50", "''"])
VALUES = [LABELS, st.booleans(), st.integers(-(2**62), 2**62), st.integers(0, 2), st.floats(allow_nan=False)]


@st.composite
def tables(draw):
    rows = draw(st.integers(0, 5))
    columns = {}
    for name in draw(st.lists(LABELS, min_size=1, max_size=3, unique=True)):
        values = draw(st.sampled_from(VALUES))
        column = draw(st.lists(values | st.none() if draw(st.booleans()) else values, min_size=rows, max_size=rows))
        columns[name] = pd.Series(column, dtype=object)
    return pd.DataFrame(columns).infer_objects() if draw(st.booleans()) else pd.DataFrame(columns)


def is_same(saved, loaded):
    """A label that spells a number or a Boolean may come back as that, which to a model is the same state."""
    if isinstance(saved, str) and not isinstance(loaded, str | None):
        return pb.Variable("", (saved,)).find(loaded) == 0
    return saved == loaded and isinstance(saved, bool) == isinstance(loaded, bool)


@settings(max_examples=100)
@given(tables(), st.sampled_from([".csv", ".tsv"]))
def test_whatever_is_saved_comes_back_without_a_model(tmp_path, frame, extension):
    pb.save_data(frame, tmp_path / f"a{extension}")
    loaded = cells(pb.load_data(tmp_path / f"a{extension}"))
    assert list(loaded) == list(frame)
    for name, column in cells(frame).items():
        assert all(is_same(*pair) for pair in zip(column, loaded[name], strict=True)), (column, loaded[name])


def test_booleans_with_a_gap_come_back(tmp_path):
    pb.save_data(pd.DataFrame({"smoker": [True, None, False], "k": [0, 1, 1]}), tmp_path / "a.csv")
    assert cells(pb.load_data(tmp_path / "a.csv")) == {"smoker": [True, None, False], "k": [0, 1, 1]}


def test_parts_are_matched_by_name(tmp_path):
    pb.save_data([pd.DataFrame({"a": [1], "b": [2]}), pd.DataFrame({"b": [4], "a": [3]})], tmp_path / "a.csv")
    assert cells(pb.load_data(tmp_path / "a.csv")) == {"a": [1, 3], "b": [2, 4]}
    with pytest.raises(pb.InvalidQuery, match="only some have 'a', 'b'"):
        pb.save_data([pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [4]})], tmp_path / "a.csv")


@pytest.mark.skipif(os.name != "posix", reason="named pipes and devices need POSIX")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe.csv")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    pb.save_data(pd.DataFrame({"a": [1]}), path)
    assert stat.S_ISFIFO(path.stat().st_mode)
    assert os.read(reader, 99) == b"a\n1\n"
    os.close(reader)


@pytest.mark.parametrize("labels", [["Total"], ["Total", "Total"], ["yes", "Yes"]])
@pytest.mark.parametrize("name", ["1", "NA", "Total", "yes"])
def test_a_name_like_a_case_above_quoted_labels(tmp_path, name, labels):
    pb.save_data(pd.DataFrame({name: labels}), tmp_path / "a.csv")
    assert cells(pb.load_data(tmp_path / "a.csv")) == {name: labels}


def test_a_category_that_no_row_has_changes_nothing(tmp_path):
    column = pd.Categorical(["NA", "1", None, "2"], ["1", "2", "NA", "other"])
    pb.save_data(pd.DataFrame({"a": column}), tmp_path / "a.csv")
    assert cells(pb.load_data(tmp_path / "a.csv")) == {"a": ["NA", "1", None, "2"]}
