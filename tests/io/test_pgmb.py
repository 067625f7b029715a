import dataclasses
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.io.archive import write_archive
from pgmbridge.io.pgmb import load_checkpoint, save_checkpoint
from tests.io.examples import labels, one_of_each_kind

VERSION_1 = Path(__file__).parent / "version1"
KINDS = ["bn", "mn", "fg", "rbm", "spn"]


def stored(value):
    """Every number of a structure, with its type."""
    if dataclasses.is_dataclass(value):
        return {field.name: stored(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value


def members(path):
    with zipfile.ZipFile(path) as archive:
        arrays = {name[:-4]: np.load(archive.open(name)) for name in archive.namelist() if name.endswith(".npy")}
        return json.loads(archive.read("header.json")), arrays


def packed(header, arrays):
    data = io.BytesIO()
    np.savez(data, **arrays)
    with zipfile.ZipFile(data, "a") as archive:
        archive.writestr("header.json", json.dumps(header))
    return data.getvalue()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("age", ["version 1", "new"])
def test_a_file_holds_its_model_exactly(saved, kind, age):
    model = one_of_each_kind()[kind]
    loaded = pb.load(saved(model, ".pgmb") if age == "new" else VERSION_1 / f"{kind}.pgmb")
    assert (type(loaded), labels(loaded)) == (type(model), labels(model))
    assert stored(loaded.structure) == stored(model.structure)
    if model.history is None:
        assert loaded.history is None
    else:
        pd.testing.assert_frame_equal(loaded.history, model.history)


def test_a_checkpoint_is_a_model_with_extras(tmp_path):
    spn = one_of_each_kind()["spn"]
    save_checkpoint(spn, tmp_path / "a.pgmb", {"rows": 7}, {"counts": np.eye(2), "total": np.float64(3)})
    model, state, arrays = load_checkpoint(tmp_path / "a.pgmb")
    assert state == {"rows": 7}
    assert {name: array.tolist() for name, array in arrays.items()} == {"counts": [[1, 0], [0, 1]], "total": 3}
    assert stored(model.structure) == stored(pb.load(tmp_path / "a.pgmb").structure) == stored(spn.structure)


@pytest.mark.parametrize("kind", KINDS)
def test_every_edit_of_an_array_is_refused_or_gives_a_working_model(load_text, kind):
    header, arrays = members(VERSION_1 / f"{kind}.pgmb")
    refused = 0
    for name, array in arrays.items():
        edits = [array[:-1], array.astype(np.float32), array[None]]
        for position in range(array.size):
            old = array.flat[position]
            for value in (-1, old + 1, old - 1, 100) if array.dtype.kind == "i" else (-1, np.nan, np.inf):
                edits.append(array.copy())
                edits[-1].flat[position] = value
        for edit in edits:
            try:
                model = load_text("a.pgmb", packed(header, arrays | {name: edit}))
            except (pb.FormatError, pb.InvalidModel):
                refused += 1
                continue
            tables = [table for table in model.marginals().values() if isinstance(table, pb.Table)]
            assert [table.values.sum() for table in tables] == pytest.approx([1] * len(tables)), (name, edit)
    assert refused > 15


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("bn", {"version": 3}, "format version 3.*Upgrade"),
        ("bn", {"labels": [[0, 1, 2], ["no", "yes"]]}, "size is not that of its scope"),
        ("bn", {"states": [0, 1, "count"]}, "leaf does not suit its variable"),
        ("bn", {"latent": ["snow"]}, "no variable 'snow'"),
        ("fg", {"kind": "bn"}, "constant factor"),
        ("mn", {"kind": "spn"}, "lacks 'circuit/kind'"),
        ("rbm", {"names": ["a", "a", "b"]}, "Two variables are named 'a'"),
        ("rbm", {"log_scale": None}, "do not follow the .pgmb format"),
    ],
)
def test_an_edited_header(load_text, kind, change, message):
    header, arrays = members(VERSION_1 / f"{kind}.pgmb")
    with pytest.raises((pb.FormatError, pb.InvalidModel), match=f"a.pgmb: .*{message}"):
        load_text("a.pgmb", packed(header | change, arrays))


def test_pickled_arrays_are_not_opened(load_text):
    header, arrays = members(VERSION_1 / "rbm.pgmb")
    with pytest.raises(pb.FormatError, match="not an array of numbers"):
        load_text("a.pgmb", packed(header, arrays | {"rbm/weights": arrays["rbm/weights"].astype(object)}))


def test_a_flipped_bit_fails_the_checksum(load_text):
    data = (VERSION_1 / "rbm.pgmb").read_bytes()
    with pytest.raises(pb.FormatError, match="CRC"):
        load_text("a.pgmb", data.replace(np.float64(0.5).tobytes(), np.float64(0.25).tobytes()))


def test_histograms_need_version_2_and_are_checked(tmp_path):
    path = VERSION_1.with_name("version2") / "histograms.pgmb"
    model = pb.load(path)
    assert np.exp(model.log_prob({"debt": 0, "age": -1})) == pytest.approx(0.25 * 0.8 * 0.05)
    pb.save(model, tmp_path / "again.pgmb")
    assert members(tmp_path / "again.pgmb")[0]["version"] == 2
    header, arrays = members(path)
    for place in range(len(arrays["circuit/params"])):
        for wrong in (np.nan, -7.5, 1e300):
            params = arrays["circuit/params"].copy()
            params[place] = wrong
            write_archive(tmp_path / "wrong.pgmb", header, arrays | {"circuit/params": params})
            with pytest.raises(pb.PGMError):
                pb.load(tmp_path / "wrong.pgmb")


def test_a_noisy_max_needs_version_2_and_is_checked(tmp_path):
    path = VERSION_1.with_name("version2") / "noisy_max.pgmb"
    model = pb.load(path)
    assert model.query("fever", {"flu": "yes", "cold": "yes"}).values == pytest.approx([0.64, 0.315, 0.045])
    pb.save(model, tmp_path / "again.pgmb")
    assert members(tmp_path / "again.pgmb")[0]["version"] == 2
    header, arrays = members(path)
    for name, place, wrong in [("at", -1, 2), ("child", -3, 3), ("child", -1, 0), ("variable", 3, 1), ("kind", 3, 1)]:
        damaged = arrays[f"diagrams/{name}"].copy()
        damaged[place] = wrong
        write_archive(tmp_path / "wrong.pgmb", header, arrays | {f"diagrams/{name}": damaged})
        with pytest.raises(pb.PGMError):
            pb.load(tmp_path / "wrong.pgmb")
