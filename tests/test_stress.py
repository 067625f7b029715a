"""Threads, forks, interruptions, full disks and memory caps each end in a right answer or a clear error."""

import concurrent.futures
import multiprocessing
import pickle
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import pgmbridge as pb

FORMS = [("bn", "bn"), ("mn", "mn"), ("fg", "fg"), ("rbm", "rbm"), ("spn", "spn"), ("spn", "bn")]
posix = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, signals and resource limits")


def answers(model, seed):
    given = {next(iter(model.variables)): seed % 2}
    draws = model.sample(50, given, seed=seed)[list(model.visible)]
    return np.concatenate([model.marginals(given).posterior.flat, model.log_prob(draws), [model.mpe(given).log_prob]])


def run(script):
    command = [sys.executable, "-c", "import pgmbridge as pb\n" + textwrap.dedent(script)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, timeout=400, check=True).stdout


@pytest.mark.parametrize(("source", "kind"), FORMS)
def test_threads_share_a_new_model(source, kind):
    model = pb.convert(pb.catalog.random_model(source, 9, seed=1), kind)
    copy = pickle.loads(pickle.dumps(model))
    with concurrent.futures.ThreadPoolExecutor(6) as pool:
        together = list(pool.map(lambda seed: answers(model, seed), range(36)))
    np.testing.assert_allclose(together, [answers(copy, seed) for seed in range(36)], rtol=1e-10)


def threaded_work(model):
    return model.log_prob(model.sample(300_000, seed=0)).sum()


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_after_the_thread_pool_has_run():
    models = [pb.catalog.random_model(kind, 30) for kind in ("bn", "spn")]
    expected = [threaded_work(model) for model in models]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(threaded_work, models).get(300) == expected


@posix
def test_ctrl_c_stops_long_work_and_the_model_still_answers():
    script = """
        import os, signal, sys, threading, time, traceback
        signal.signal(signal.SIGINT, signal.default_int_handler)
        grid, given = pb.catalog.grid(22), {f"x{r}_{c}": 0 for r in range(22) for c in range(0, 22, 3)}
        before = grid.marginals(given).posterior.flat

        def interrupt(main=threading.get_ident()):
            while "in _collect" not in "".join(traceback.format_stack(sys._current_frames()[main])):
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt, daemon=True).start()
        try:
            grid.marginals()
        except KeyboardInterrupt:
            print("stopped", (grid.marginals(given).posterior.flat == before).all())
    """
    assert run(script) == "stopped True\n"


@posix
@pytest.mark.parametrize("name", ["model.pgmb", "model.bif", "model.uai.gz"])
def test_a_full_disk_leaves_the_old_file(tmp_path, name):
    import resource

    path = tmp_path / name
    path.write_bytes(b"old")
    large = pb.BayesianNetwork(
        {str(i): list(map(str, range(10))) for i in range(200)},
        {str(i): [str(i - 1)] for i in range(1, 200)},
        {str(i): table for i, table in enumerate(pb.catalog.chain(200, 10).tables.values())},
    )
    pb.save(large, tmp_path / f"whole-{name}")
    before, limits = sorted((p, p.read_bytes()) for p in tmp_path.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError, match=name):
            pb.save(large, path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert sorted((p, p.read_bytes()) for p in tmp_path.iterdir()) == before


@posix
def test_work_past_a_memory_cap_is_refused_before_it_allocates():
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))
        grid = pb.catalog.grid(23)
        for work in (
            lambda: pb.convert(grid, "spn"),
            lambda: pb.convert(grid, "bn"),
            lambda: pb.convert(pb.catalog.random_rbm(784, 20), "spn"),
            lambda: pb.catalog.chain(40).query([f"x{i}" for i in range(30)]),
            lambda: pb.catalog.chain(40).sample(10**8),
        ):
            try:
                work()
            except pb.TooLarge as error:
                print("settings.memory" in str(error))
    """
    assert run(script).split() == ["True"] * 5
