"""Reading networks against pyAgrum and pgmpy, and reading and writing large circuits and data.

pgmpy takes minutes on the largest networks, so by default it reads those under 300 kB. `--all` gives it every one.
"""

import gc
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyagrum as gum
from pgmpy.readwrite import BIFReader

import pgmbridge as pb
from pgmbridge.core.arrays import offsets
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, SUM
from pgmbridge.core.variables import Domain
from pgmbridge.core.weights import Weights
from tests.benchmarks.harness import DATA, duration, network_path, once, plain_network, ratio, table, typical

SIZES = "asia sachs alarm pigs munin1 water link munin pathfinder barley mildew diabetes".split()  # noqa: SIM905


def seconds(read, path):
    return typical(read, [str(path)] * 20, seconds=0.3)


def check(ours, agrum):
    for name, parents in ours.parents.items():
        theirs = agrum.cpt(name).reorganize([name, *reversed(parents)]).toarray()
        np.testing.assert_allclose(ours.table(name), theirs, atol=1e-4)


def networks(folder):
    row = table("Reading BIF", "Network", "kB", "pgmbridge", "pyAgrum", "ratio", "pgmpy", "ratio")
    for name in SIZES:
        path = plain_network(name, folder)
        size, bn = path.stat().st_size, pb.load(path)
        check(bn, gum.loadBN(str(path)))
        ours, agrum, slow = seconds(pb.load, path), seconds(gum.loadBN, path), ["", ""]
        if size < 300_000 or "--all" in sys.argv:
            taken, theirs = once(lambda path=path: BIFReader(str(path)).get_model())
            theirs = pb.from_pgmpy(theirs)
            assert all(np.allclose(theirs.table(v), bn.table(v)) for v in bn.variables)
            slow = [duration(taken), ratio(taken / ours)]
        row(name, f"{size / 1000:,.0f}", duration(ours), duration(agrum), ratio(agrum / ours), *slow)


def other_formats(folder):
    row = table("munin in each format", "Format", "Write", "Read", "pyAgrum reads", "ratio")
    bn = pb.load(network_path("munin"))
    for extension in (".bifxml", ".net", ".xdsl", ".uai", ".fg", ".pgmb"):
        path, peer = folder / f"munin{extension}", ["", ""]
        with warnings.catch_warnings(action="ignore"):
            written, ours = once(pb.save, bn, path)[0], seconds(pb.load, path)
        if extension in (".bifxml", ".net"):  # pyAgrum transposes the tables of XDSL
            check(pb.load(path), gum.loadBN(str(path)))
            agrum = seconds(gum.loadBN, path)
            peer = [duration(agrum), ratio(agrum / ours)]
        row(extension, duration(written), duration(ours), *peer)


def ladder(edges, arity):
    """An SPN of about this many edges: each sum mixes the `arity` nodes before it."""
    sums = edges // arity
    kind = np.repeat(np.array([INDICATOR, SUM], np.int8), [arity, sums])
    child = (np.arange(sums, dtype=np.int32)[:, None] + np.arange(arity, dtype=np.int32)).ravel()
    variable, at = np.where(kind == SUM, -1, 0).astype(np.int32), np.where(kind == SUM, 0, np.arange(len(kind)))
    weights = Weights(np.random.default_rng(0).dirichlet(np.ones(arity), sums).ravel())
    start, none = offsets(np.where(kind == SUM, arity, 0)), np.empty(0)
    circuit = Circuit(np.array([arity]), kind, variable, start, child, at, Weights(none), none, weights)
    return pb.SPN.from_structure(Domain.of({"x": range(arity)}), circuit)


def circuits(folder):
    row = table("Circuits", "File", "Edges", "Write", "Read")
    for edges in (1_000_000, 10_000_000):
        spn, path = ladder(edges, 3), folder / "circuit.pgmb"
        written = once(pb.save, spn, path)[0]
        assert np.array_equal(pb.load(path).structure.weights.stored, spn.structure.weights.stored)
        row(".pgmb", f"{spn.size:,}", duration(written), duration(seconds(pb.load, path)))
    for name in ("deeprob/plants.json.gz", "juice/mnist_cats8_181.jpc.gz", "psdd/plants.psdd.gz"):
        path = DATA / "circuits" / name
        row(name, f"{pb.load(path).size:,}", "", duration(seconds(pb.load, path)))


def data(folder):
    row = table("Reading data", "File", "Cells", "pgmbridge", "pandas", "ratio")
    pb.save_data(pb.load(network_path("alarm")).sample(50_000, seed=0), folder / "alarm.csv")
    for path, header in ((DATA / "density/c20ng.train.data.gz", None), (folder / "alarm.csv", 0)):
        peer = partial(pd.read_csv, header=header, dtype=None if header is None else "category")
        frame, expected = pb.load_data(path), peer(path)
        ours, theirs = (typical(read, [path] * 5, seconds=1) for read in (pb.load_data, peer))
        for i in range(frame.shape[1]):  # by pattern, since pandas turns the label TRUE into a Boolean
            assert np.array_equal(frame.iloc[:, i].factorize()[0], expected.iloc[:, i].factorize()[0])
        row(path.name, f"{frame.size:,}", duration(ours), duration(theirs), ratio(theirs / ours))


if __name__ == "__main__":
    gc.freeze()  # or a full collection of the peers' imports would land in somebody's time
    with tempfile.TemporaryDirectory() as scratch:
        for part in (networks, other_formats, circuits, data):
            part(Path(scratch))
