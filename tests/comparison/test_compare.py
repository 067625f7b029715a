"""What `compare` runs, and whether its figures and verdicts are true."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pgmbridge as pb
from pgmbridge.comparison.records import TONES
from pgmbridge.core.parallel import thread_map
from tests import published
from tests.oracle import Oracle

METHODS = "exact", "ancestral", "gibbs", "single-site-gibbs", "loopy", "mean-field"
AMPLE = {"n": 4000, "seconds": 600}


def by_row(report):
    return report.table.set_index(["representation", "method"])


def mixture():
    near = pb.Product([pb.Gaussian("x", 0, 1), pb.Poisson("k", 2.0), pb.Categorical("c", [0.2, 0.8])])
    far = pb.Product([pb.Gaussian("x", 400, 200), pb.Poisson("k", 6.0), pb.Categorical("c", [0.9, 0.1])])
    return pb.SPN(pb.Sum([near, far], [1, 2]), {"c": ["a", "b"]})


def test_asia_has_every_method_on_every_representation_that_exists(asia_report):
    rows = by_row(asia_report)
    assert set(rows.index) == {(k, m) for k in ("bn", "mn", "fg", "spn") for m in METHODS} | {("rbm", "")}
    assert rows.status["rbm", ""] == "not applicable"
    assert "probability zero" in rows.verdict["rbm", ""]
    assert rows.status["spn", "loopy"] == "not applicable"
    assert rows["size"]["spn", "exact"] == pb.convert(pb.catalog.asia(), "spn").size
    assert math.isnan(rows.conversion_seconds["bn", "exact"])
    assert rows.conversion_seconds["spn", "exact"] > 0


@pytest.mark.parametrize("kind", ["bn", "mn", "fg", "spn"])
def test_asia_traps_single_site_gibbs_and_not_the_default(asia_report, kind):
    rows = by_row(asia_report).loc[kind]
    trapped, blocked = rows.loc["single-site-gibbs"], rows.loc["gibbs"]
    assert (trapped.status, trapped.rhat) == ("not converged", math.inf)
    assert trapped.verdict.startswith("stuck")
    assert blocked.max_error < 0.03
    assert blocked.max_error < trapped.max_error
    assert blocked.rhat < 1.01


def test_the_findings_name_the_trap_and_the_remedy(asia_report):
    agreement, trap, *_ = asia_report.findings
    assert agreement.startswith("Exact inference agrees on all 4 representations.")
    assert trap.startswith("Single-site Gibbs is trapped. The chains disagree on either=")
    assert "draws tub, lung and either together" in trap


@pytest.mark.parametrize(("kind", "method"), [("bn", "gibbs"), ("mn", "ancestral"), ("spn", "gibbs"), ("fg", "loopy")])
def test_a_row_is_that_call_on_that_representation_scored_against_enumeration(asia_report, kind, method):
    asia, given = pb.catalog.asia(), {"xray": "yes"}
    again = pb.convert(asia, kind).marginals(given, method, n=20_000, seed=0, check=False)
    errors = np.concatenate(
        [abs(again[v].values - Oracle(asia).joint([v], given)) for v in asia.variables if v != "xray"]
    )
    row = by_row(asia_report).loc[kind, method]
    assert (row.max_error, row.mean_error) == pytest.approx((errors.max(), errors.mean()), abs=1e-12)
    assert asia_report.marginals(kind, method)["lung"]["yes"] == pytest.approx(again["lung"]["yes"])


def test_a_curve_ends_at_its_row_and_a_good_one_falls(asia_report):
    curve = asia_report.curves.query("representation == 'spn' and method == 'ancestral'")
    assert curve.draws.is_monotonic_increasing
    assert curve.seconds.is_monotonic_increasing
    assert (curve.draws.iloc[-1], curve.error.iloc[-1]) == (20_000, by_row(asia_report).max_error["spn", "ancestral"])
    assert curve.error.iloc[-1] < curve.error.iloc[0] / 10


@pytest.mark.parametrize("kind", ["bn", "mn", "fg", "rbm", "spn"])
def test_every_kind_converts_to_all_five_and_no_sampler_is_wrong(kind):
    model = pb.catalog.random_model(kind, 4, seed=3)
    table = pb.compare(model, {model.visible[0]: pb.Likelihood([0.2, 0.7])}, **AMPLE).table
    exact = table[table.method == "exact"]
    assert (exact.representation.iloc[0], len(exact)) == (kind, 5)
    assert exact.max_error.max() < 1e-9
    assert set(table.status) <= set(TONES)
    assert "wrong" not in set(table[table.method.str.contains("gibbs|ancestral")].status)


def test_continuous_variables_are_scored_in_standard_deviations():
    report = pb.compare(mixture(), {"c": pb.Likelihood([0.3, 0.6])}, **AMPLE)
    rows, exact, found = by_row(report), report.marginals(), report.marginals("bn", "mean-field")
    moments = [abs(getattr(found[v], m) - getattr(exact[v], m)) / exact[v].std for v in "xk" for m in ("mean", "std")]
    assert rows.max_error["bn", "mean-field"] == pytest.approx(max(*moments, abs(found["c"]["a"] - exact["c"]["a"])))
    assert rows.max_error.xs("exact", level="method").max() < 1e-9
    assert rows.max_error.xs("ancestral", level="method").max() < 0.08
    assert "continuous" in rows.verdict["rbm", ""]


def test_a_model_with_no_discrete_variable_left_still_has_a_point_to_plot():
    report = pb.compare(mixture(), {"c": "a", "k": 3}, representations="spn", methods="ancestral", **AMPLE)
    assert report.curves.error.tolist() == [by_row(report).max_error["spn", "ancestral"]]
    assert "of x" in report.to_html()


def test_hidden_units_are_scored_when_all_else_is_observed():
    rbm = pb.catalog.small_rbm()
    rows = by_row(pb.compare(rbm, dict.fromkeys(rbm.visible, 1), methods="gibbs", **AMPLE))
    assert rows.worst["rbm", "gibbs"].split("=")[0] in rbm.latent
    assert rows.max_error.xs("exact", level="method").max() < 1e-9


def test_a_sampler_that_is_wrong_and_says_it_converged_is_called_wrong(monkeypatch):
    honest = pb.Model.marginals

    def deaf(self, given=None, method="exact", **options):
        return honest(self, given if method == "exact" else None, method, **options)

    monkeypatch.setattr(pb.Model, "marginals", deaf)
    report = pb.compare(pb.catalog.asia(), {"xray": "yes"}, representations="bn", methods="ancestral", **AMPLE)
    assert report.table.status.tolist() == ["exact", "wrong"]
    assert report.findings[1].startswith("Ancestral sampling is wrong and does not know it.")


def test_without_an_exact_answer_the_methods_are_compared_with_one_another():
    grid = pb.catalog.grid(14, 14, coupling=0.3)
    with pb.settings.using(seconds=1e-4):
        report = pb.compare(grid, representations="spn", methods=["gibbs", "loopy"], **AMPLE)
    rows = by_row(report)
    assert rows.status.tolist() == ["too large", "unchecked", "agrees", "too large"]
    assert rows.max_error.isna().all()
    gap = abs(report.marginals("mn", "loopy").posterior.flat - report.marginals("mn", "gibbs").posterior.flat).max()
    assert rows.max_gap["mn", "loopy"] == pytest.approx(gap)
    assert report.findings[0].startswith("There is no exact answer")
    assert report.to_dict()["exact_marginals"] == {}
    assert "Largest gap" in report.to_html()
    with pytest.raises(pb.InvalidQuery, match="gave no answer on the SPN"):
        report.marginals("spn")


def test_the_budget_stops_a_run_that_would_never_end():
    report = pb.compare(pb.catalog.asia(), representations="bn", methods="ancestral", n=10**15, seconds=0.5)
    row = by_row(report).loc["bn", "ancestral"]
    assert row.cut_short or row.status == "out of time"
    assert not row.draws >= 10**15


def test_a_budget_too_small_for_anything_gives_rows_with_the_reason():
    report = pb.compare(pb.catalog.asia(), seconds=1e-6)
    assert set(report.table.status) == {"out of time"}
    assert report.findings[0].startswith("No method gave an answer.")
    assert "No method gave an answer" in report.to_html()
    with pytest.raises(pb.InvalidQuery, match="nothing to plot"):
        report.plot()


def test_changed_settings_reach_the_pool_but_not_other_threads():
    before = pb.settings.memory
    with ThreadPoolExecutor(1) as other, pb.settings.using(memory=1.0, threads=2):
        assert other.submit(lambda: pb.settings.memory).result() == before
        assert list(thread_map(lambda _: pb.settings.memory, range(3))) == [1.0] * 3
        pb.settings.memory = 2.0
        assert pb.settings.memory == 2.0
    assert pb.settings.memory == before


def test_settings_are_left_as_they_were():
    before = repr(pb.settings)
    pb.compare(pb.catalog.sprinkler(), n=100, seconds=1)
    assert repr(pb.settings) == before


def test_a_seed_fixes_the_errors_and_an_unseeded_report_tells_its_seed():
    def run(seed):
        return pb.compare(pb.catalog.sprinkler(), representations="bn", methods="gibbs", seed=seed, **AMPLE)

    first = run(None)
    assert run(first.seed).table.max_error.tolist() == first.table.max_error.tolist()
    assert run(1).table.max_error.tolist() != run(2).table.max_error.tolist()


def coin(p, states=("H", "T")):
    return pb.BayesianNetwork({"coin": states, "die": [1, 2]}, tables={"coin": [p, 1 - p], "die": [0.5, 0.5]})


def test_several_models_are_taken_as_they_are_and_matched_by_label():
    models = {"bent": coin(0.75), "reversed": coin(0.25, ["T", "H"]), "fair": pb.convert(coin(0.5), "spn")}
    report = pb.compare(models, methods=[], **AMPLE)
    assert report.table[["model", "representation"]].values.tolist() == [[n, m.kind] for n, m in models.items()]
    assert report.findings[0].startswith("bent and reversed give the same marginals.")
    assert report.findings[1].startswith("bent and fair differ.")
    assert "0.25 apart, at coin=" in report.findings[1]
    assert report.marginals(model="fair")["coin"]["H"] == pytest.approx(0.5)


def test_models_in_a_list_are_named_by_kind():
    report = pb.compare([coin(0.5), coin(0.6), pb.catalog.small_rbm()], methods=[], **AMPLE)
    assert report.table.model.tolist() == ["Bayesian network 1", "Bayesian network 2", "Restricted Boltzmann machine"]
    assert "no unobserved variable in common" in report.findings[1]


def test_impossible_evidence_raises_unless_some_model_allows_it():
    with pytest.raises(pb.ImpossibleEvidence, match="lung=yes, either=no"):
        pb.compare(pb.catalog.asia(), {"lung": "yes", "either": "no"})
    report = pb.compare({"sure": coin(1.0), "fair": coin(0.5)}, {"coin": "T"}, methods="gibbs", **AMPLE)
    assert report.table.status.tolist()[:2] == ["impossible", "exact"]
    assert "The evidence is impossible." in report.to_html()


@pytest.mark.parametrize("name", ["asia", "four_cycle", "small_rbm", "naive_bayes_spn"])
def test_pgmpy_agrees_under_hard_and_soft_evidence(name):
    model = pb.catalog.MODELS[name]()
    hard, soft = (model.variables[v] for v in model.visible[-2:])
    given = {hard.name: hard.states[1], soft.name: pb.Likelihood(np.arange(len(soft.states)) + 2)}
    report = pb.compare(model, given, methods=[], pgmpy=True, **AMPLE)
    (row,) = report.table.query("method == 'pgmpy'").itertuples()
    assert row.status == "exact"
    assert row.max_error < 1e-9


def test_pgmpy_on_what_it_cannot_hold_is_a_row_with_the_reason():
    (row,) = pb.compare(mixture(), methods=[], pgmpy=True, **AMPLE).table.query("method == 'pgmpy'").itertuples()
    assert row.status == "not applicable"
    assert "discrete" in row.verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": []}, "nothing to compare"),
        ({"model": "asia.bif"}, "takes a pgmbridge model"),
        ({"given": coin(0.5)}, "several models in a list"),
        ({"given": {"xrey": "yes"}}, "Did you mean 'xray'"),
        ({"model": [pb.catalog.asia(), pb.catalog.small_rbm()], "given": {"xray": "yes"}}, "In Restricted"),
        ({"methods": ["gibs"]}, "Did you mean 'gibbs'"),
        ({"representations": "tree"}, "Unknown kind of model"),
        ({"n": 0}, "whole number"),
        ({"seconds": -1}, "above 0"),
        ({"seed": -1}, "A seed is"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        pb.compare(**({"model": pb.catalog.asia()} | options))


@pytest.mark.parametrize("name", ["alarm", "hailfinder", "child"])
def test_exact_marginals_of_public_networks_agree_across_representations(shared_data, name):
    model = pb.load(shared_data / "bn" / f"{name}.bif.gz")
    given = model.sample(1, seed=0).iloc[0, -2:].to_dict()
    rows = by_row(pb.compare(model, given, methods=["ancestral", "loopy"], **AMPLE))
    exact = rows.xs("exact", level="method")
    assert exact.index.tolist() == ["bn", "mn", "fg", "spn"]
    assert exact.max_error.max() < 1e-9
    assert rows.max_error["spn", "ancestral"] < 0.05


def test_every_representation_of_a_grid_gives_the_published_marginals(shared_data):
    path = shared_data / "uai" / "uai2014" / "Grids_12.uai"
    model = pb.load(path)
    report = pb.compare(model, methods=[], **AMPLE)
    for kind in ("mn", "bn", "fg", "rbm", "spn"):
        found = report.marginals(kind)
        flat = np.concatenate([found[name].values for name in model.variables])
        np.testing.assert_allclose(flat, published.marginals(path), atol=1e-6)
