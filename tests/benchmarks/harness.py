"""What the benchmarks share: inputs, timing and Markdown tables."""

import gzip
import os
import statistics
import time
from pathlib import Path

import numpy as np

import pgmbridge as pb

pb.settings.interpret = False  # `startup` times what a new process does

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
NETWORKS = "alarm hailfinder hepar2 andes pigs water pathfinder mildew barley diabetes munin".split()  # noqa: SIM905

# BENCHMARK_CLOCK=cpu counts processor time, for rough figures on a machine that is busy with other work.
clock = time.process_time if os.environ.get("BENCHMARK_CLOCK") == "cpu" else time.perf_counter


def network_path(name):
    return next((DATA / "bn").glob(f"{name}.bif*"))


def plain_network(name, folder):
    """The path of an unzipped copy of a network, since the peers read no other."""
    path = Path(folder) / f"{name}.bif"
    path.write_bytes(gzip.decompress(network_path(name).read_bytes()))
    return path


def mnist_rbm(hidden):
    """The published machine with 15 hidden units, or else the one with 500."""
    from scipy.io import loadmat

    if hidden == 15:
        arrays = loadmat(DATA / "other" / "rbm" / "mnistvh.mat")
        return pb.RBM(arrays["vishid"], arrays["visbiases"].ravel(), arrays["hidbiases"].ravel())
    arrays = np.load(DATA / "other" / "rbm" / "mnistvh_CD25.npz")
    return pb.RBM(arrays["W"], arrays["a"], arrays["b"])


def leaf_evidence(bn, count, seed=0, leaves=5):
    """`count` possible observations, each of its own random choice of leaves."""
    rng = np.random.default_rng(seed)
    parents = {parent for names in bn.parents.values() for parent in names}
    childless = [name for name in bn.variables if name not in parents]
    rows = bn.sample(count, seed=seed).to_dict("records")
    return [{str(name): row[name] for name in rng.permutation(childless)[:leaves]} for row in rows]


def once(call, *args, **options):
    """The seconds that one call takes, and its result."""
    began = clock()
    result = call(*args, **options)
    return clock() - began, result


def typical(call, inputs, seconds=1.0):
    """The median seconds of `call(input)`, over as many inputs as fit the time and at least three."""
    times = []
    for value in inputs:
        times.append(once(call, value)[0])
        if len(times) >= 3 and sum(times) > seconds:
            break
    return statistics.median(times)


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 0.9995 else ("ms", 1e3) if seconds >= 9.995e-4 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def ratio(value):
    return f"{value:,.0f}×" if value >= 10 else f"{value:.1f}×"


def table(title, *header):
    """Start a Markdown table, and return a function that prints one row."""

    def row(*cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    pb.settings.progress = False
    print(f"\n### {title}\n")
    row(*header)
    print("|" + "---|" * len(header))
    return row
