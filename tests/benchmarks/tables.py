"""The size of `tables=True`, and the time to answer the file that it gives.

Run `python -m tests.benchmarks.tables [circuits] [traced] [DENSITY SET...]`. By default all, with four density sets.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import pgmbridge as pb
from tests.benchmarks.harness import DATA, duration, network_path, once, table, typical

TRACED = "asia sachs child alarm hailfinder hepar2 pathfinder water andes pigs mildew munin2 munin".split()  # noqa: SIM905
MOST_SAVED = 1_000_000  # entries of a network that is also saved and read back


def spns(group):
    if group == "circuits":
        paths = sorted(path for path in (DATA / "circuits").glob("*/*") if path.suffix != ".vtree")
        yield from ((f"{path.parent.name}/{path.name.removesuffix('.gz')}", pb.load(path)) for path in paths)
    elif group == "traced":
        yield from ((f"{name}, traced", pb.convert(pb.load(network_path(name)), "spn")) for name in TRACED)
    else:
        data = pb.load_data(DATA / "density" / f"{group}.train.data.gz")
        yield f"LearnSPN on {group}", pb.learn.spn(data, method="learnspn", seed=0)
        yield f"The default learner on {group}", pb.learn.spn(data, seed=0)


def read_back(spn, bn):
    """The seconds to load the BIF file and answer once, and then of a query on it and on the SPN."""
    target, *others = spn.visible
    cases = spn.sample(9, seed=0)[others[::2]].to_dict("records")
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        pb.save(bn, Path(folder) / "bn.bif")
        loading, back = once(pb.load, Path(folder) / "bn.bif")
    first, answer = once(back.query, target, cases[0])
    np.testing.assert_allclose(answer.values, spn.query(target, cases[0]).values, atol=1e-9)
    return loading + first, *(typical(lambda case: model.query(target, case), cases) for model in (back, spn))


if __name__ == "__main__":
    header = "SPN", "Edges", "Hidden variables", "Entries per edge", "Width", "Converting"
    row = table("SPNs as plain tables", *header, "Loading and a first query", "A query", "On the SPN")
    for group in sys.argv[1:] or ["circuits", "traced", "nltcs", "plants", "baudio", "dna"]:
        for name, spn in spns(group):
            edges = spn.size + len(spn.structure.tables)
            seconds, bn = once(pb.convert, spn, "bn", tables=True)
            sizes = f"{edges:,}", f"{len(bn.variables) - len(spn.variables):,}", f"{bn.size / edges:.1f}"
            times = map(duration, read_back(spn, bn)) if bn.size <= MOST_SAVED else ["", "", ""]
            row(name, *sizes, f"{pb.cost(bn).width:,}", duration(seconds), *times)
