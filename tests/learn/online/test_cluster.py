import sys

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.learn.online import workers
from tests.learn.online.test_learner import mixed_rows, mixed_truth

DATA = mixed_rows(3000).mask(np.random.default_rng(0).random((3000, 3)) < 0.1).dropna(how="all")
PARTS = [DATA[:500], DATA[500:500], DATA[500:2000], DATA[2000:]]
EM = {"method": "em", "iterations": 8, "tolerance": 0}


@pytest.fixture(scope="module")
def start():
    return pb.learn.OnlineLearner(DATA, seed=0).model


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"part{i}.csv" for i in range(len(PARTS))]
    for part, path in zip(PARTS, paths, strict=True):
        part.to_csv(path, index=False)
    return paths


@pytest.fixture(scope="module")
def client():
    dask = pytest.importorskip("dask.distributed", reason="needs the `distributed` extra")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        dask.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        dask.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def assert_same(a, b):
    np.testing.assert_allclose(a.log_prob(DATA), b.log_prob(DATA), rtol=1e-8, atol=1e-10)


def test_parts_past_the_memory_budget_are_made_again():
    made, here = [], workers.InProcess()
    with pb.settings.using(memory=2000):
        kept = here.keep(lambda size: made.append(size) or np.ones(size), [100, 101, 102])
    assert [*here.each(len, kept), *here.each(len, kept)] == [100, 101, 102] * 2
    assert made == [100, 101, 102, 102]


def test_em_over_files_equals_serial_em(files, start):
    serial, parted = pb.learn.parameters(start, DATA, **EM), pb.learn.distributed(files, start, **EM)
    assert_same(parted, serial)
    pd.testing.assert_frame_equal(parted.history.drop(columns="rows"), serial.history)


def test_moment_matching_on_one_part_is_the_online_learner(start):
    learner = pb.learn.OnlineLearner(start)
    learner.update(DATA.iloc[np.random.default_rng(0).permutation(len(DATA))])
    assert_same(pb.learn.distributed(DATA, start), learner.model)


def test_moment_matching_on_sorted_parts_comes_close_to_the_truth():
    data, test = mixed_rows(20_000), mixed_rows(3000, seed=1)
    learned = pb.learn.distributed([data.sort_values("size")[i : i + 2000] for i in range(0, 20_000, 2000)], seed=0)
    assert learned.log_prob(test).mean() > mixed_truth().log_prob(test).mean() - 0.05
    assert learned.history["rows"].iloc[-1] == 20_000


def test_parts_that_see_different_values_agree_on_the_variables():
    first = pd.DataFrame({"pet": ["cat", "dog"], "n": [0, 1], "x": [1, 2], "late": [None, None], "id": ["a", "b"]})
    rest = pd.DataFrame({"pet": "ant", "n": np.arange(90) % 20, "x": np.arange(90) / 7, "late": "yes", "id": "c"})
    learned = pb.learn.distributed([first, rest], seed=0, types={"id": "ignore"})
    found = {name: variable.states or variable.kind for name, variable in learned.variables.items()}
    assert found == {"pet": ("ant", "cat", "dog"), "n": "count", "x": "continuous", "late": ("yes",)}


def test_bad_requests_are_refused(monkeypatch):
    with pytest.raises(pb.InvalidQuery, match="same columns"):
        pb.learn.distributed([DATA, DATA[["size"]]])
    with pytest.raises(pb.InvalidQuery, match="no rows"):
        pb.learn.distributed([DATA[:0]])
    monkeypatch.setitem(sys.modules, "dask.distributed", None)
    with pytest.raises(pb.PGMError, match=r"pgmbridge\[distributed\]"):
        pb.learn.distributed(DATA, client=object())


class TestOnACluster:
    def test_em_equals_serial_em(self, client, files, start):
        assert_same(pb.learn.distributed(files, start, client=client, **EM), pb.learn.parameters(start, DATA, **EM))

    def test_the_command_takes_a_scheduler(self, client, files, command, tmp_path):
        address, output = client.scheduler.address, tmp_path / "model.pgmb"
        status, printed, _ = command("learn", *files, "--scheduler", address, "--seed", 1, "-o", output)
        assert (status, f"{len(DATA):,} rows" in printed) == (0, True)
        assert_same(pb.load(output), pb.learn.distributed(files, seed=1))

    @pytest.mark.parametrize("kind", ["dataframe", "array", "bag"])
    def test_collections_give_what_their_partitions_give(self, client, kind):
        module = pytest.importorskip(f"dask.{kind}", reason="needs the `distributed` extra", exc_type=ImportError)
        table = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (400, 4)), columns=list("0123"))
        collection = {
            "dataframe": lambda: module.from_pandas(table, npartitions=2),
            "array": lambda: module.from_array(table.to_numpy(), chunks=(200, 2)),
            "bag": lambda: module.from_sequence(table.to_dict("records"), npartitions=2),
        }[kind]()
        expected = pb.learn.distributed([table[:200], table[200:]], seed=0, rounds=2).log_prob(table)
        for where in (client, None):
            learned = pb.learn.distributed(collection, client=where, seed=0, rounds=2)
            assert learned.log_prob(table) == pytest.approx(expected)

    def test_a_fault_in_a_file_comes_back_by_name(self, client, files, start):
        files[2].write_text("colour,size,spots\ngreen,1,1\n")
        with pytest.raises(pb.InvalidQuery, match=r"part2\.csv.*'green'"):
            pb.learn.distributed(files, start, client=client)

    def test_em_survives_the_loss_of_a_worker(self, client, files, start, monkeypatch):
        each, calls, lost = workers.OnCluster.each, [], []

        def each_with_a_loss(self, function, parts, *shared):
            calls.append(function)
            if len(calls) == 6:
                lost.extend(client.who_has(parts)[parts[0].key])
                client.restart_workers(lost)
            return each(self, function, parts, *shared)

        monkeypatch.setattr(workers.OnCluster, "each", each_with_a_loss)
        assert_same(pb.learn.distributed(files, start, client=client, **EM), pb.learn.parameters(start, DATA, **EM))
        assert lost
        assert set(lost).isdisjoint(client.nthreads())
