"""Timings leave out the compiling and loading of kernels. The clock here is a fake one."""

from types import SimpleNamespace

import pytest

from pgmbridge.comparison import clock
from pgmbridge.core.jit.kernels import ledger


@pytest.fixture
def now(monkeypatch):
    moment = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(clock, "time", SimpleNamespace(perf_counter=lambda: moment.seconds))
    monkeypatch.setattr(ledger, "waiting", 0.0)
    return moment


def test_work_that_compiled_is_done_again_and_the_budget_pays_once(now):
    calls = []

    def work():
        if not calls:
            now.seconds += 7
            ledger.waiting += 7
        now.seconds += 2
        calls.append(None)
        return len(calls)

    running = clock.Clock(10)
    assert running.timed(work) == (2, 2)
    assert running.left == 8


def test_quick_work_gets_its_best_time_and_slow_work_runs_once(now):
    durations = [0.003, 0.001, 0.002, 5]

    def work():
        now.seconds += durations.pop(0)

    running = clock.Clock(1)
    assert running.timed(work)[1] == pytest.approx(0.001)
    assert running.timed(work)[1] == pytest.approx(5)
    assert running.left == 0
