"""The sizes, times and memory of conversions: `python -m tests.benchmarks.conversions`."""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import pgmbridge as pb
from pgmbridge.core.budget import format_bytes, format_count
from tests.benchmarks.harness import duration, mnist_rbm, network_path, once, table

EDGE_TARGETS = {
    "alarm": 2_300,
    "hailfinder": 19_000,
    "pathfinder": 65_000,
    "water": 95_000,
    "andes": 900_000,
    "pigs": 2_100_000,
    "mildew": 1_700_000,
    "munin": 8_000_000,
    "barley": 62_500_000,  # the most that a budget of 4 GB allows
    "munin1": 62_500_000,
}


def alone(job, *arguments):
    """The result of a job in a fresh process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def measured(model, kind):
    """The converted model, and as text the time with the kernels loaded and the whole process's peak memory."""
    pb.convert(pb.catalog.asia(), "spn")
    seconds, converted = once(pb.convert, model, kind)
    return converted, duration(seconds), format_bytes(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def check(model, converted):
    rows = model.sample(8, seed=0)
    np.testing.assert_allclose(converted.log_prob(rows), model.log_prob(rows), rtol=0, atol=1e-9)


def traced(name):
    bn = pb.load(network_path(name))
    spn, seconds, memory = measured(bn, "spn")
    check(bn, spn)
    sizes = pb.cost(bn).size, pb.cost(bn, "spn").size, spn.size, EDGE_TARGETS[name]
    return name, *map(format_count, sizes), "yes" if spn.size <= EDGE_TARGETS[name] else "NO", seconds, memory


def mnist():
    spn, seconds, memory = measured(mnist_rbm(15), "spn")
    assert abs(spn.log_partition() - 215.138406) < 1e-6
    return "784×15", format_count(spn.size), f"{spn.log_partition():.6f}", seconds, memory


def refusal(model):
    try:
        pb.convert(model, "spn")
    except pb.TooLarge:
        return
    raise AssertionError("the conversion was not refused")


def main():
    header = "Network", "Junction tree", "Predicted bound", "Edges", "Target", "Met", "Time", "Peak memory"
    row = table("Bayesian network → SPN, search for an order included", *header)
    for name in EDGE_TARGETS:
        row(*alone(traced, name))
    table("The MNIST RBM → SPN", "Units", "Edges", "log Z", "Time", "Peak memory")(*alone(mnist))

    header = "Width", "Entries", "Edges", "Edges / (60 × 2^width)", "Time"
    row = table("Growth with treewidth: 60 binary variables, each a child of the few before it", *header)
    pb.convert(pb.catalog.asia(), "spn")
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(60)]
    for width in range(2, 15, 2):
        parents = {name: names[max(i - width, 0) : i] for i, name in enumerate(names)}
        tables = {name: rng.dirichlet([1, 1], [2] * len(parents[name])) for name in names}
        bn = pb.BayesianNetwork(dict.fromkeys(names, (0, 1)), parents, tables)
        seconds, spn = once(pb.convert, bn, "spn")
        check(bn, spn)
        row(width, f"{bn.size:,}", f"{spn.size:,}", f"{spn.size / 60 / 2**width:.1f}", duration(seconds))

    row = table("Other shapes", "Model", "To", "Size after", "Time")
    for title, model, kind in (
        ("chain of 100,000", pb.catalog.chain(100_000), "spn"),
        ("12×12 grid", pb.catalog.grid(12, 12), "spn"),
        ("12×12 grid", pb.catalog.grid(12, 12), "bn"),
        ("30×30 grid", pb.catalog.grid(30, 30), "rbm"),
    ):
        seconds, converted = once(pb.convert, model, kind)
        row(title, kind, format_count(converted.size), duration(seconds))
    for title, model in (("784×500 RBM", pb.catalog.random_rbm(784, 500)), ("100×100 grid", pb.catalog.grid(100, 100))):
        row(title, "spn", "refused", duration(once(refusal, model)[0]))


if __name__ == "__main__":
    main()
