"""Options, stopping, repeatability, and the `sample` command."""

import json
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import pgmbridge as pb
from pgmbridge.core.jit.kernels import ledger
from pgmbridge.inference.approximate import diagnostics
from pgmbridge.sampling.gibbs.run import GibbsRun

SAMPLERS = ("ancestral", "gibbs", "single-site-gibbs")


@pytest.mark.parametrize("method", SAMPLERS)
def test_a_run_stops_at_its_tolerance_and_keeps_checkpoints(method):
    model = pb.catalog.grid(3, 3, coupling=0.5)
    coarse, fine = (model.marginals(method=method, tolerance=error, seed=0) for error in (0.03, 0.006))
    assert 0.003 < fine.diagnostics.error <= 0.006
    assert 10 * coarse.diagnostics.draws < fine.diagnostics.draws
    draws, seconds, estimates = zip(*fine.diagnostics.checkpoints, strict=True)
    assert (np.diff(draws) > 0).all()
    assert (np.diff(seconds) > 0).all()
    assert draws[-1] == fine.diagnostics.draws
    assert estimates[-1].tolist() == fine.posterior.flat.tolist()
    assert fine.diagnostics.ess_per_second == fine.diagnostics.ess / fine.diagnostics.seconds


@pytest.mark.parametrize("method", SAMPLERS)
def test_limits_that_come_first(method):
    model = pb.catalog.four_cycle()
    with pytest.raises(pb.NotConverged, match="would take about"):
        pb.catalog.grid(2, 2).marginals(method=method, tolerance=1e-7, seed=0)
    assert model.marginals(method=method, tolerance=1e-4, n=4000, check=False).diagnostics.draws == 4000
    hurried = model.marginals(method=method, seconds=1e-9, n=10**12, check=False)
    assert hurried.diagnostics.draws <= 8


def test_compiling_is_not_charged_to_a_time_limit(monkeypatch):
    moment, advance = SimpleNamespace(seconds=0.0), GibbsRun.advance

    def compiling(run, draws):
        moment.seconds += 10
        ledger.waiting += 10
        return advance(run, draws)

    monkeypatch.setattr(diagnostics, "time", SimpleNamespace(perf_counter=lambda: moment.seconds))
    monkeypatch.setattr(ledger, "waiting", 0.0)
    monkeypatch.setattr(GibbsRun, "advance", compiling)
    assert pb.catalog.asia().marginals(method="gibbs", n=4000, seconds=1, seed=0).diagnostics.draws == 4000


@pytest.mark.parametrize("kind", ["bn", "rbm", "spn"])
@pytest.mark.parametrize("method", ["ancestral", "single-site-gibbs"])
def test_a_seed_fixes_the_result_whatever_the_threads(kind, method):
    model, results = pb.catalog.random_model(kind, n=12), []
    for threads, seed in ((1, 5), (3, 5), (3, 6)):
        with pb.settings.using(threads=threads):
            results.append(model.marginals(method=method, n=60_000, seed=seed, check=False).posterior.flat.tolist())
    assert results[0] == results[1] != results[2]


@pytest.mark.parametrize("method", ["ancestral", "gibbs"])
def test_memory_does_not_grow_with_the_draws(method):
    model, peaks = pb.catalog.chain(300), []
    for n in (100, 60_000, 150_000):
        tracemalloc.start()
        model.marginals(method=method, n=n, seed=0, check=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


def test_traces_are_the_draws_that_were_counted():
    found = pb.catalog.asia().marginals({"xray": "yes"}, "gibbs", n=3000, chains=3, seed=0)
    assert found.diagnostics.trace("lung").shape == (3, 1000)
    assert found.diagnostics.trace("lung", "yes").mean() == pytest.approx(found["lung"]["yes"])
    assert found.diagnostics.autocorrelation("lung", lags=7).shape == (8,)
    assert "gibbs converged: 3,000 draws" in str(found.diagnostics)


@pytest.mark.parametrize("kind", ["bn", "mn", "rbm", "spn"])
@pytest.mark.parametrize("method", SAMPLERS)
def test_no_rows_one_row_and_nothing_left_to_draw(kind, method):
    model = pb.catalog.random_model(kind, n=4)
    case = model.sample(1, method=method, seed=0).to_dict("records")[0]
    assert model.sample(0, method=method, seed=0).shape == (0, len(case))
    assert model.sample(3, case, method, seed=0).to_dict("records") == [case] * 3
    assert all(model.marginals(case, method, seed=0)[name][state] == pytest.approx(1) for name, state in case.items())


@pytest.mark.parametrize("method", ["loopy", "mean-field", "ais"])
@pytest.mark.parametrize("kind", ["bn", "mn", "rbm"])
def test_log_weight_of_a_complete_case(kind, method):
    model = pb.catalog.random_model(kind, n=4)
    case = model.sample(1, seed=0).to_dict("records")[0]
    assert model.log_partition(case, method, n=10, seed=0) == pytest.approx(model.log_partition(case))


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("gibs", {}, "Did you mean 'gibbs'"),
        ("ais", {}, "does not give marginals"),
        ("gibbs", {"chain": 2}, "Did you mean 'chains'"),
        ("single-site-gibbs", {"blocks": []}, "Unknown option"),
        ("gibbs", {"n": 0}, "`n` must be a whole number"),
        ("gibbs", {"n": float("inf")}, "`n` must be a whole number"),
        ("gibbs", {"burn_in": -1}, "`burn_in`"),
        ("gibbs", {"blocks": ["tub", "lung"]}, "list of lists"),
        ("gibbs", {"blocks": [5]}, "list of lists"),
        ("gibbs", {"blocks": [["tub", "lung"]], "block_entries": 9}, "leave out 'blocks'"),
        ("gibbs", {"blocks": [["tub", "lungs"]]}, "Did you mean 'lung'"),
        ("ancestral", {"tolerance": "small"}, "`tolerance` must be a number above 0"),
        ("loopy", {"damping": 1}, "'damping'"),
    ],
)
def test_bad_options(method, options, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        pb.catalog.asia().marginals(method=method, **options)


def test_methods_that_do_not_apply():
    with pytest.raises(pb.InvalidQuery, match="does not draw samples"):
        pb.catalog.asia().sample(5, method="loopy")
    with pytest.raises(pb.InvalidQuery, match="SPN"):
        pb.catalog.two_variable_spn().marginals(method="loopy")


def test_too_few_draws_to_judge():
    with pytest.raises(pb.NotConverged, match="too few"):
        pb.catalog.asia().marginals(method="gibbs", n=8)


@pytest.mark.parametrize("name", ["rows.csv", "rows.tsv.gz"])
def test_command_writes_what_the_call_returns(command, tmp_path, name):
    arguments = "sample", "asia", "-n", 50, "--given", "xray=yes", "--method", "gibbs", "--seed", 3
    status, output, errors = command(*arguments, "-o", tmp_path / name)
    expected = pb.catalog.asia().sample(50, {"xray": "yes"}, "gibbs", 3).astype(str)
    assert (status, output) == (0, "")
    assert "R-hat" in errors
    assert pb.load_data(tmp_path / name).astype(str).to_numpy().tolist() == expected.to_numpy().tolist()
    assert command(*arguments)[1].splitlines()[1:] == [",".join(row) for row in expected.to_numpy()]
    assert json.loads(command(*arguments, "--json")[1])["rows"] == expected.to_dict("records")


def test_command_keeps_the_old_file_after_a_failure(command, tmp_path):
    (path := tmp_path / "rows.csv").write_text("precious")
    status, _, errors = command("sample", "asia", "--method", "single-site-gibbs", "--seed", 0, "-o", path)
    assert (status, path.read_text()) == (1, "precious")
    assert "did not converge" in errors


def test_command_never_writes_rows_over_a_model(command, tmp_path):
    pb.save(pb.catalog.asia(), path := tmp_path / "asia.bif")
    assert command("sample", path, "-o", path)[0] == 1
    assert len(pb.load(path).variables) == 8


def test_command_can_leave_out_latent_variables(command):
    header = command("sample", "small_rbm", "--no-latent")[1].splitlines()[0]
    assert header.split(",") == list(pb.catalog.small_rbm().visible)
