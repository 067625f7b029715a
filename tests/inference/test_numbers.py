"""Questions about continuous variables and counts, on every form of one mixture, against sums over a fine grid."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgmbridge as pb

INF = math.inf
PRIOR = np.array([0.2, 0.5, 0.3])
FLAG = np.array([[0.9, 0.1], [0.4, 0.6], [0.2, 0.8]])
CELLS = np.arange(-12_000, 80_000) / 1000 + 0.0005  # the centres of cells of width 0.001
WHOLE = np.arange(-80.0, 120)


def steps(xs, edges, probabilities):
    bins = zip(edges, edges[1:], probabilities, strict=False)
    return sum(((xs >= low) & (xs < high)) * p / (high - low) for low, high, p in bins)


def amounts(spike, edges, probabilities, tail):
    """The mass of a spike at 0, and then of each cell."""
    return np.append(spike, (steps(CELLS, edges, probabilities) + tail * stats.expon.pdf(CELLS, 6, 2)) / 1000)


# For each family: three leaves, a grid of values, and each leaf's mass at each of those.
FAMILIES = {
    "gaussian": (
        [pb.Gaussian("x", mean, std) for mean, std in ((0, 1), (2, 0.5), (4, 2))],
        CELLS,
        stats.norm.pdf(CELLS, [[0], [2], [4]], [[1], [0.5], [2]]) / 1000,
    ),
    "poisson": ([pb.Poisson("x", rate) for rate in (0.5, 3, 7)], WHOLE, stats.poisson.pmf(WHOLE, [[0.5], [3], [7]])),
    "amounts": (
        [
            pb.Histogram("x", [0, 0, 2], [0.9, 0.1]),
            pb.Histogram("x", [-1, 3, 6], [0.3, 0.7]),
            pb.Histogram("x", [0, 0, 1, 6, INF], [0.1, 0.2, 0.3, 0.4], tail=2),
        ],
        np.append(0.0, CELLS),
        np.array(
            [
                amounts(0.9, [0, 2], [0.1], 0),
                amounts(0, [-1, 3, 6], [0.3, 0.7], 0),
                amounts(0.1, [0, 1, 6], [0.2, 0.3], 0.4),
            ]
        ),
    ),
    "whole": (
        [
            pb.Histogram("x", [-3, 0, 1, 4], [0.2, 0.7, 0.1], whole=True),
            pb.Histogram("x", [2, 3, 6], [0.6, 0.4], whole=True),
            pb.Histogram("x", [0, 6, INF], [0.5, 0.5], whole=True, tail=2),
        ],
        WHOLE,
        np.array(
            [
                steps(WHOLE, [-3, 0, 1, 4], [0.2, 0.7, 0.1]),
                steps(WHOLE, [2, 3, 6], [0.6, 0.4]),
                steps(WHOLE, [0, 6], [0.5]) + 0.5 * stats.geom.pmf(WHOLE - 5, 1 - math.exp(-0.5)),
            ]
        ),
    ),
}
EVENTS = [
    pd.Interval(0, 3),
    pd.Interval(4, INF, "left"),
    {pd.Interval(-INF, 0), pd.Interval(3, 5, "both"), pd.Interval(4, 7, "neither")},
]


def mixture(leaves, form):
    states = {"z": [0, 1, 2], "flag": [0, 1]}
    if form == "network":
        states["x"] = pb.SPN(leaves[0]).variables["x"]
        tables = {"z": PRIOR, "flag": FLAG, "x": pb.Decision("z", leaves)}
        return pb.BayesianNetwork(states, {"flag": ["z"], "x": ["z"]}, tables)
    parts = (pb.Indicator("z", k) * pb.Categorical("flag", FLAG[k]) * leaf for k, leaf in enumerate(leaves))
    spn = pb.SPN(pb.Sum(parts, PRIOR), states)
    return spn if form == "spn" else pb.convert(spn, "bn")


def inside(event, xs):
    return np.array([any(x in part for part in (event if isinstance(event, set) else [event])) for x in xs])


forms = pytest.mark.parametrize("form", ["spn", "converted", "network"])
families = pytest.mark.parametrize("family", FAMILIES)


@forms
@families
def test_ranges_as_evidence_and_as_events(family, form):
    leaves, xs, masses = FAMILIES[family]
    model = mixture(leaves, form)
    for event in EVENTS:
        given = {"x": event, "flag": 1}
        joint = (PRIOR * FLAG[:, 1])[:, None] * masses * inside(event, xs)
        assert math.exp(model.log_prob(given)) == pytest.approx(joint.sum(), rel=1e-5)
        joint /= joint.sum()
        assert model.query("z", given).values == pytest.approx(joint.sum(axis=1), abs=1e-5)
        shares = joint.sum(axis=0)
        posterior = model.marginals(given)["x"]
        assert posterior.mean == pytest.approx(shares @ xs, abs=1e-4)
        assert posterior.variance == pytest.approx(shares @ (xs - shares @ xs) ** 2, abs=1e-4)
        points = np.array([-0.5, 0, 1, 2.5, 4, 6.5, 9])
        expected = (xs <= points[:, None]) @ shares
        assert posterior.cdf(points) == pytest.approx(expected, abs=1e-5)
        order = np.argsort(xs)
        quantiles = xs[order][np.searchsorted(shares[order].cumsum(), [0.11, 0.52, 0.93])]
        assert posterior.quantile([0.11, 0.52, 0.93]) == pytest.approx(quantiles, abs=1e-3)
        drawn = model.sample(4000, given, seed=0)["x"].to_numpy()
        assert inside(event, drawn).all()
        assert (drawn <= points[:, None]).mean(axis=1) == pytest.approx(expected, abs=0.03)


@forms
@families
def test_the_most_probable_value_in_a_range(family, form):
    leaves, xs, masses = FAMILIES[family]
    model = mixture(leaves, form)
    heights = masses * np.where(np.isin(xs, CELLS), 1000, 1)
    for event in [None, *EVENTS]:
        weights = (PRIOR * FLAG[:, 1])[:, None] * heights * (True if event is None else inside(event, xs))
        best = model.mpe({"x": event, "flag": 1}, over=["z", "x"])
        assert math.exp(best.log_prob) == pytest.approx(weights.max(), rel=3e-3)
        assert model.log_prob(best.assignment | {"flag": 1}) == pytest.approx(best.log_prob)
        if form != "network":
            best = model.mpe({"x": event, "flag": 1}, over="x")
            assert math.exp(best.log_prob) == pytest.approx(weights.sum(axis=0).max(), rel=3e-3)
            assert event is None or inside(event, [best.assignment["x"]])[0]


@pytest.mark.parametrize(
    ("form", "method"),
    [("spn", "gibbs"), ("converted", "gibbs"), ("network", "gibbs"), ("network", "ancestral"), ("network", "loopy")],
)
def test_approximate_methods_take_ranges(form, method):
    model = mixture(FAMILIES["amounts"][0], form)
    given = {"x": EVENTS[2], "z": {0, 2}}
    exact = model.marginals(given)
    found = model.marginals(given, method=method, seed=0)
    assert found["flag"].values == pytest.approx(exact["flag"].values, abs=0.02)
    assert found["x"].cdf([0, 4, 6]) == pytest.approx(exact["x"].cdf([0, 4, 6]), abs=0.02)
    if method != "loopy":
        assert inside(EVENTS[2], model.sample(300, given, method=method, seed=0)["x"]).all()


@forms
@families
def test_rows_are_scored_filled_in_and_drawn(family, form):
    leaves, xs, masses = FAMILIES[family]
    model = mixture(leaves, form)
    rows = model.sample(3000, seed=1)[["flag", "x"]]
    assert (rows["x"] <= 2).mean() == pytest.approx(PRIOR @ masses @ (xs <= 2), abs=0.03)
    assert model.log_prob(rows[:20]) == pytest.approx([model.log_prob(row) for row in rows[:20].to_dict("records")])
    filled = model.impute(pd.DataFrame({"flag": [0, 1, None], "x": [None, None, 2]}))
    means = (PRIOR * FLAG.T) @ masses @ xs / (PRIOR @ FLAG)
    assert filled["x"].tolist() == pytest.approx([*means, 2], abs=1e-4)


@forms
def test_at_a_spike_only_the_leaves_that_have_it_count(form):
    model = mixture(FAMILIES["amounts"][0], form)
    assert math.exp(model.log_prob({"x": 0})) == pytest.approx(0.2 * 0.9 + 0.3 * 0.1)
    assert model.query("z", {"x": 0}).values == pytest.approx(np.array([0.18, 0, 0.03]) / 0.21)
    assert model.query("x").density(0.5) == pytest.approx(0.2 * 0.05 + 0.5 * 0.075 + 0.3 * 0.2)
    assert model.query("x").quantile([0, 0.1, 1]).tolist() == [-1, 0, INF]
    assert model.log_prob(pd.DataFrame({"x": [-2.0]})).tolist() == [-INF]


@forms
@families
def test_leaves_survive_files_conversions_and_pictures(family, form, tmp_path):
    model = mixture(FAMILIES[family][0], form)
    rows = model.sample(20, seed=0)[["z", "flag", "x"]]
    pb.save(model, tmp_path / "model.pgmb")
    spn = pb.convert(pb.load(tmp_path / "model.pgmb"), "spn")
    for other in (spn, pb.SPN(spn.root, spn.variables), spn.normal_form()):
        assert other.log_prob(rows) == pytest.approx(model.log_prob(rows))
    assert "x" in spn.draw().svg
    if form == "network":
        assert "(0, 3]" in model.draw("structure", given={"x": EVENTS[0], "flag": None}).svg


def test_histograms_that_cannot_be_stored_are_refused():
    for edges, whole, cause in [([1, 0, 2], 0, "rising"), ([0, 1], 0, "3 edges"), ([0, 0.5, 2], 1, "whole")]:
        with pytest.raises(pb.InvalidModel, match=cause):
            pb.Histogram("x", edges, [0.5, 0.5], whole=whole)
    with pytest.raises(pb.InvalidModel, match="tails"):
        pb.SPN(pb.Histogram("x", [0, INF], [1]) + pb.Histogram("x", [0, 5], [1]))
    with pytest.raises(pb.InvalidModel, match="one family"):
        pb.SPN(pb.Histogram("x", [0, 0], [1]) + pb.Gaussian("x"))


@pytest.mark.parametrize("form", ["spn", "converted", "network"])
@pytest.mark.parametrize("far", [1e3, 1e7, 1e30])
def test_evidence_far_from_every_leaf(form, far):
    """Two components share a narrow leaf. The third is nearer, but the other evidence rules it out."""
    narrow = pb.Gaussian("x", 0, 0.01)
    model = mixture([narrow, narrow, pb.Gaussian("x", 0, 5)], form)
    given = {"x": far, "z": {0, 1}}
    assert model.query("z", given).values == pytest.approx([2 / 7, 5 / 7, 0])
    assert model.mpe(given, over=["z", "flag"]).assignment == {"z": 1, "flag": 1}
    assert model.query(["z", "flag"], given).values[:2] == pytest.approx(PRIOR[:2, None] * FLAG[:2] / 0.7)
    alike = mixture([narrow] * 3, form)
    assert alike.mpe({"x": far}, over=["z", "flag"]).assignment == {"z": 1, "flag": 1}
    rows = pd.DataFrame({"x": [far, 0.0, far], "flag": [0, 0, 1], "z": None})
    assert alike.impute(rows)["z"].tolist() == [1, 1, 1]
    expected = PRIOR * FLAG.T[[0, 0, 1]]
    cells = np.full((len(alike.variables), 3), np.nan)
    cells[alike.variables.positions(["x", "flag"])] = rows[["x", "flag"]].T
    found = alike.engine.posteriors(cells, alike.variables.position("z")).T
    assert found == pytest.approx(expected / expected.sum(axis=1, keepdims=True))
