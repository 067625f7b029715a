"""An SPN's network goes to other tools as plain tables, and comes back."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb


def mixed_structures(count, depth, seed=0):
    """An SPN that splits its variables differently in each branch, as LearnSPN does."""
    rng = np.random.default_rng(seed)

    def node(names, depth):
        if len(names) == 1 or not depth:
            return pb.Product([pb.Categorical(name, rng.dirichlet([1, 1, 1])) for name in names])
        halves = (np.array_split(rng.permutation(names), 2) for _ in range(3))
        return pb.Sum([node(a.tolist(), depth - 1) * node(b.tolist(), depth - 1) for a, b in halves], rng.random(3))

    states = {f"x{i}": ["low", "mid", "high"] for i in range(count)}
    return pb.SPN(node(list(states), depth), states)


@pytest.fixture(scope="module")
def narrow():
    return mixed_structures(4, 2)


@pytest.fixture(scope="module")
def wide():
    return mixed_structures(40, 3)


@pytest.mark.parametrize("name", ["bn.bif", "bn.net", "bn.xdsl", "bn.xmlbif", "bn.uai", "mn.uai", "fg.fg"])
def test_a_file_is_read_back_and_answered_whatever_its_width(wide, name, tmp_path):
    kind = name.partition(".")[0]
    with warnings.catch_warnings(action="ignore"):  # UAI and libDAI number their variables
        pb.save(pb.convert(wide, kind), tmp_path / name)
    back, given = pb.load(tmp_path / name), {f"x{i}": "low" for i in range(1, 40, 2)}
    predicted = pb.cost(back)
    assert predicted.fits
    assert predicted.width > 25
    assert back.query("x0", given).values == pytest.approx(wide.query("x0", given).values, abs=1e-12)
    assert back.log_partition() == pytest.approx(0 if kind == "bn" else wide.log_partition(), abs=1e-9)
    spn, rows = pb.convert(back, "spn"), wide.sample(10, seed=0)
    assert spn.size <= wide.size
    np.testing.assert_allclose([back.log_prob(rows), spn.log_prob(rows)], [wide.log_prob(rows)] * 2)


@pytest.mark.parametrize("suffix", [".bif", ".net", ".bifxml"])
def test_pyagrum_opens_the_files(narrow, wide, suffix, tmp_path):
    gum = pytest.importorskip("pyagrum")
    pb.save(pb.convert(narrow, "bn"), path := tmp_path / f"narrow{suffix}")
    theirs = gum.getPosterior(gum.loadBN(str(path)), target="x0", evs={"x1": "mid"}).toarray()
    assert theirs == pytest.approx(narrow.query("x0", {"x1": "mid"}).values, abs=1e-5)
    if suffix == ".bif":
        pb.save(pb.convert(wide, "bn"), path := tmp_path / "wide.bif")
        gum.initRandom(1)
        drawn = gum.generateSample(gum.loadBN(str(path)), 500, with_labels=True)[0]
        for name in wide.visible:
            assert (drawn[name] == "low").mean() == pytest.approx(wide.query(name)["low"], abs=0.1)


def test_no_added_variable_has_one_state(tmp_path):
    """pyAgrum would refuse the file. A sum of one child twice has one outcome, as has a test whose branches meet."""
    twice = pb.Categorical("a", [0.2, 0.8]) * pb.Categorical("b", [0.4, 0.6])
    mixed = pb.Sum([pb.Categorical("c", [p, 1 - p]) * pb.Categorical("d", [p, 1 - p]) for p in (0.1, 0.7)], [1, 1])
    spn = pb.SPN(pb.Sum([twice, twice], [1, 3]) * mixed)
    node = pb.Decision("c0", [[0.2, 0.8], [0.6, 0.4]])
    for i in range(1, 14):
        node = pb.Decision(f"c{i}", [node, node])
    tables = {f"c{i}": [0.5, 0.5] for i in range(14)} | {"c": node}
    assert list(pb.explain(spn, "bn", tables=True).hidden) == ["H0"]
    for source in (spn, pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), tables=tables)):
        pb.save(pb.convert(source, "bn", tables=True), tmp_path / "plain.bif")
        back = pb.load(tmp_path / "plain.bif")
        assert min(len(variable.states) for variable in back.variables.values()) == 2
        assert back.query("c").values == pytest.approx([0.4, 0.6])


def test_pgmpy_opens_the_file_and_takes_the_network(narrow, tmp_path):
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    bn, expected = pb.convert(narrow, "bn"), narrow.query("x0", {"x1": "mid"}).values
    pb.save(bn, tmp_path / "narrow.bif")
    for network in (BIFReader(str(tmp_path / "narrow.bif")).get_model(), pb.to_pgmpy(bn)):
        assert network.check_model()
        found = VariableElimination(network).query(["x0"], {"x1": "mid"}, show_progress=False).values
        assert found == pytest.approx(expected)


def test_the_command_takes_the_road_by_itself(command, wide, tmp_path):
    pb.save(wide, tmp_path / "learned.pgmb")
    status, output, _ = command("convert", tmp_path / "learned.pgmb", "bn", "-o", tmp_path / "learned.bif")
    assert status == 0
    assert f" {pb.cost(wide, 'bn', tables=True).width}\n" in output.partition("width")[2]
    assert pb.load(tmp_path / "learned.bif").query("x7").values == pytest.approx(wide.query("x7").values)


@pytest.mark.parametrize("kind", ["spn", "bn"])
def test_numbers_leave_once_they_are_cut_into_ranges(command, kind, tmp_path):
    def part(k):
        debt = pb.Histogram("debt", [0, 0, 10, math.inf], np.roll([0.6, 0.3, 0.1], k), tail=5)
        return pb.Gaussian("size", 5 * k, 2) * pb.Poisson("calls", 1 + 3 * k) * debt

    model = pb.convert(pb.SPN(pb.Sum([part(0), part(1)], [0.7, 0.3])), kind)
    with pytest.raises(pb.NotRepresentable, match=r"into ranges.*discretize\(4\).*--bins 4"):
        pb.convert(model, "bn", tables=True)
    cut = model.discretize({"size": [0, 40], "calls": [2], "debt": [0, 12]})
    events = {"size": pd.Interval(40, math.inf), "calls": pd.Interval(-1, 2), "debt": pd.Interval(0, 12)}
    ranges = {"size": ">40", "calls": "<=2", "debt": "0..12"}
    assert pb.convert(cut, "bn", tables=True).log_prob(ranges) == pytest.approx(model.log_partition(events))
    pb.save(model, tmp_path / "numbers.pgmb")
    with warnings.catch_warnings(action="ignore"):
        assert command("convert", tmp_path / "numbers.pgmb", "bn", "--bins", 4, "-o", tmp_path / "cut.bif")[0] == 0
    back = pb.load(tmp_path / "cut.bif")
    assert back.query("size").values == pytest.approx([0.25] * 4, abs=0.01)
    rows = model.sample(5, seed=0)[list(model.visible)]
    assert np.isfinite(back.log_prob(pb.learn.discretize(rows, like=back))).all()
    with pytest.raises(pb.InvalidQuery, match="rising order"):
        model.discretize({"size": [3, 1]})
    with pytest.raises(pb.InvalidQuery, match="discrete already"):
        cut.discretize({"size": 3})
