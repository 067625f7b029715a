"""Files that other programs wrote, against published values and against each other."""

import numpy as np
import pytest

import pgmbridge as pb

OUTSIDE = {
    "hugin_continuous_nodes.net": "Node 'E' is of the type continuous",
    "dynamic_rs_latch.xdsl": "Node 'R' is part of a dynamic network",
    "equation_nodes.xdsl": "Node 'PropLongLived' is of the type equation",
}


def test_every_network_loads_or_is_refused_by_name(shared_data):
    paths = [*shared_data.glob("bn/*"), *shared_data.glob("formats/*/*"), *shared_data.glob("uai/*/*.uai")]
    assert len(paths) > 70
    for path in paths:
        if path.name in OUTSIDE:
            with pytest.raises(pb.FormatError, match=rf"line \d+: {OUTSIDE[path.name]}"):
                pb.load(path)
        elif path.parent.name == "decisions" or path.stem in ("influence_umbrella", "oil_wildcatter"):
            assert pb.load(path).policy()
        else:
            assert pb.load(path).kind == {".fg": "fg", ".uai": kind_of_uai(path)}.get(path.suffix, "bn")


def kind_of_uai(path):
    return "bn" if path.parent.name == "bayes" and path.stem != "pedigree1" else "mn"


def test_every_circuit_loads_as_a_distribution(shared_data):
    paths = [path for path in shared_data.glob("circuits/*/*") if path.suffix != ".vtree"]
    assert len(paths) == 14
    for path in paths:
        spn = pb.load(path)
        assert spn.structure.scopes.valid
        assert list(spn.variables) == [str(i) for i in range(len(spn.variables))]
        assert spn.structure.log_partition == pytest.approx(0, abs=1e-5), path


@pytest.mark.parametrize(
    ("circuit", "data", "expected"),
    [
        ("psdd/nltcs.psdd.gz", "nltcs", -6.044764),
        ("psdd/nltcs.clt.psdd", "nltcs", -6.759045),
        ("deeprob/nltcs.json", "nltcs", -6.420404),
        ("deeprob/plants.json.gz", "plants", -14.081704),
    ],
)
def test_likelihood_of_a_circuit(shared_data, circuit, data, expected):
    spn, rows = pb.load(shared_data / "circuits" / circuit), pb.load_data(shared_data / f"density/{data}.test.data.gz")
    assert spn.log_prob(rows).mean() == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ChestClinic", -0.957464),
        ("cancer", -0.494850),
        ("pedigree1", -17.932053),
        ("uai-dw-nopr-2017-04-30-logs", -3.123845),
    ],
)
def test_probability_of_uai_evidence(shared_data, name, expected):
    model = pb.load(shared_data / f"uai/bayes/{name}.uai")
    given = pb.load_evidence(shared_data / f"uai/bayes/{name}.evid", model)
    assert model.log_partition(given) / np.log(10) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize(
    ("other", "reference"),
    [
        ("bif/libra_alarm.bif", "alarm"),
        ("net/bnlearn_survey.net", "survey"),
        ("net/hugin_asia.net", "asia"),
        ("xdsl/asia_deterministic.xdsl", "asia"),
    ],
)
def test_one_network_in_two_formats(shared_data, other, reference):
    """Names and orders differ between the copies, so their marginals are compared as sorted numbers."""
    copies = pb.load(shared_data / "formats" / other), pb.load(shared_data / f"bn/{reference}.bif.gz")
    first, second = (np.sort(np.concatenate([t.values for t in model.marginals().values()])) for model in copies)
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_hepar_in_xdsl_and_bif(shared_data):
    """The BIF copy lists intervals from the top down, and most of the tables that have one differ accordingly."""
    xdsl, bif = pb.load(shared_data / "formats/xdsl/HeparII.xdsl"), pb.load(shared_data / "bn/hepar2.bif.gz")
    assert xdsl.variables["age"].states == ("0-30", "30-50", "50-65", "65-inf")
    for name in bif.variables:
        scope = (*bif.parents[name], name)
        table = xdsl.table(name).transpose([(*xdsl.parents[name], name).index(v) for v in scope])
        flipped = np.flip(table, [axis for axis, v in enumerate(scope) if "-" in xdsl.variables[v].states[0]])
        assert any(np.allclose(copy, bif.table(name), atol=1e-6) for copy in (table, flipped)), name


def test_alarm_in_xmlbif_and_libdai(shared_data):
    """These copies differ from bnlearn's: one lists some parents in another order, and one has other numbers."""
    bif, xml = pb.load(shared_data / "bn/alarm.bif.gz"), pb.load(shared_data / "formats/xmlbif/agrum_alarm.bifxml")
    for name in bif.variables:
        np.testing.assert_allclose(xml.table(name).ravel(), bif.table(name).ravel(), atol=1e-6)
    factors = {frozenset(map(int, s)): (s, t) for s, t in pb.load(shared_data / "formats/fg/alarm.fg").factors}
    for v, parents in enumerate(bif.structure.parents):
        scope, table = factors[frozenset((v, *parents))]
        np.testing.assert_allclose(table.sum(axis=scope.index(str(v))), 1, atol=2e-3)


def test_hugin_counts_are_normalised(shared_data):
    bn = pb.load(shared_data / "formats/net/hugin_unnormalised_small.net")
    np.testing.assert_allclose(bn.table("C2"), [[[0.2, 0.8], [2 / 11, 9 / 11]], [[7 / 12, 5 / 12], [29 / 36, 7 / 36]]])


def test_penguins(shared_data):
    data = pb.load_data(shared_data / "other/tabular/penguins.csv")
    assert data.shape == (344, 8)
    assert data.isna().sum().tolist() == [0, 0, 2, 2, 2, 2, 11, 0]
    assert list(data["sex"].cat.categories) == ["female", "male"]
