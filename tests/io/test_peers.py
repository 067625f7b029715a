"""Our files in pyAgrum, pgmpy and R's bnlearn, and models to and from pyAgrum."""

import re
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.core.variables import Domain, discrete
from tests.io.examples import assert_same, crop
from tests.oracle import log_weights

NAMES = ["blood pressure", "âge", "0", "table", "data", "a.b", "a-b", "node", "%", "x<5", "probability", "_"]
NAMES += ["defaulted", "stable1", "lymph_node"]
STATES = ["(0, 5]", "<=1.5", "1.5..3", ">3", "12+", "very high", "粘土", "a%b", "default", "property", "a//b", 'a"b']
STATES += [-3, 0, 1.5, "007", "1e5", True, None, pd.Interval(0, 5), "a;b", "{", "a|b", "Asy/Patch"]
STATES += ["table1", "defaulted", "a", "b", "node", "lymph_node"]


@pytest.fixture(scope="module")
def awkward():
    bn = pb.catalog.random_model("bn", n=len(NAMES), states=2, seed=0)
    domain = Domain(discrete(name, STATES[2 * i : 2 * i + 2]) for i, name in enumerate(NAMES))
    return pb.BayesianNetwork.from_structure(domain, bn.structure)


def without_note(path):
    """The model as other programs see it."""
    lines = path.read_text(encoding="utf-8").splitlines()
    (bare := path.with_stem("bare")).write_text(
        "\n".join(line for line in lines if "pgmbridge-note" not in line), "utf-8"
    )
    return pb.load(bare)


def assert_same_tables(theirs, ours):
    for name, variable in ours.variables.items():
        assert list(map(str, theirs.variables[name].states)) == list(variable.states)
        scope = (*theirs.parents[name], name)
        table = theirs.table(name).transpose([scope.index(v) for v in (*ours.parents[name], name)])
        np.testing.assert_allclose(table, ours.table(name), atol=1e-6)


@pytest.mark.parametrize("extension", [".bif", ".net", ".bifxml"])
def test_pyagrum_reads_awkward_labels(saved, awkward, extension):
    path = saved(awkward, extension)
    assert_same_tables(pb.from_pyagrum(pytest.importorskip("pyagrum").loadBN(str(path))), without_note(path))


@pytest.mark.parametrize("extension", [".bif", ".net", ".bifxml", ".xdsl"])
def test_pgmpy_reads_awkward_labels(saved, awkward, extension):
    from pgmpy import readwrite

    reader = {".bif": "BIFReader", ".net": "NETReader", ".bifxml": "XMLBIFReader", ".xdsl": "XDSLReader"}[extension]
    path = saved(awkward, extension)
    assert_same_tables(pb.from_pgmpy(getattr(readwrite, reader)(str(path)).get_model()), without_note(path))


@pytest.mark.parametrize("extension", [".bif", ".net"])
def test_bnlearn_reads_awkward_labels(saved, awkward, tmp_path, extension):
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(bnlearn)"], capture_output=True).returncode
    ):
        pytest.skip("R with bnlearn is not installed")
    path, back = saved(awkward, extension), tmp_path / "back.net"
    script = f"library(bnlearn); write.net('{back.as_posix()}', read{extension}('{path.as_posix()}'))"
    subprocess.run(["Rscript", "-e", script], check=True)
    assert_same_tables(pb.load(back), without_note(path))


@pytest.mark.parametrize(("extension", "kind", "way"), [(".xdsl", "bn", r"\.bifxml"), (".uai", "mn", "to_pyagrum")])
def test_saving_names_the_way_to_pyagrum_where_it_would_misread(tmp_path, extension, kind, way):
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        pb.save(pb.convert(crop(), kind), tmp_path / f"a{extension}")
    assert re.search(f"which pyAgrum would misread.*{way}", str(caught[-1].message))
    with warnings.catch_warnings(action="error"):
        pb.save(pb.BayesianNetwork({"a": ["x", "y"]}, {}, {"a": [0.5, 0.5]}), tmp_path / "a.xdsl")


@pytest.mark.parametrize("kind", ["bn", "mn", "fg", "rbm"])
def test_to_pyagrum_and_back(kind):
    pytest.importorskip("pyagrum")
    model = pb.catalog.random_model(kind, n=5, states=2 if kind == "rbm" else (1, 4), seed=2)
    back = pb.from_pyagrum(pb.to_pyagrum(model))
    assert repr(back.variables) == repr(model.variables)
    np.testing.assert_allclose(log_weights(back), log_weights(model))


def test_pyagrum_answers_as_we_do():
    gum = pytest.importorskip("pyagrum")
    theirs = pb.to_pyagrum(crop())
    expected = crop().query("Soil", {"Crop": "good", "Rain": "no"}).values
    np.testing.assert_allclose(gum.getPosterior(theirs, target="Soil", evs={"Crop": "good", "Rain": "no"})[:], expected)
    assert_same(pb.from_pyagrum(theirs), crop())
    assert pb.from_pyagrum(theirs).parents == crop().parents
    with pytest.raises(pb.NotRepresentable, match="convert"):
        pb.to_pyagrum(pb.convert(crop(), "spn"))


def test_intervals_as_pyagrum_writes_them_in_net(tmp_path):
    gum = pytest.importorskip("pyagrum")
    theirs = gum.fastBN("cold[-3.0,-1.5,3.0]->ice{no|yes}")
    gum.saveBN(theirs, str(tmp_path / "a.net"), allowModificationWhenSaving=True)
    assert_same_tables(pb.from_pyagrum(theirs), pb.load(tmp_path / "a.net"))
