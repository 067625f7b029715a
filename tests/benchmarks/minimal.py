"""Round trips that end in a minimal Bayesian network: `python -m tests.benchmarks.minimal [NETWORK...]`."""

import sys

import numpy as np

import pgmbridge as pb
from tests.benchmarks.harness import DATA, duration, once, table


def way_back(bn, kind):
    """The arcs, the size beside the original's, whether the two are Markov equivalent, and the time."""
    try:
        away = pb.convert(bn, kind)
    except pb.TooLarge:
        return "does not convert", "", "", ""
    seconds, back = once(pb.convert, away, "bn", minimal=True)
    rows = bn.sample(200, seed=0)
    np.testing.assert_allclose(back.log_prob(rows), bn.log_prob(rows), rtol=0, atol=1e-9)
    same = "yes" if pb.graphs.markov_equivalent(back, bn) else "no"
    return back.graph.number_of_edges(), f"{back.size / bn.size:.2f}", same, duration(seconds)


def main(names):
    pb.settings.memory = min(pb.settings.memory, 4e9)
    way_back(pb.catalog.asia(), "spn")
    row = table("To another kind, and back", "Network", "Arcs", "Through", "Arcs after", "Size", "Equivalent", "Time")
    for path in sorted((DATA / "bn").iterdir(), key=lambda path: path.stat().st_size):
        if (name := path.name.split(".")[0]) in names or not names:
            bn = pb.load(path)
            for kind in ("spn", "mn"):
                row(name, bn.graph.number_of_edges(), kind, *way_back(bn, kind))


if __name__ == "__main__":
    main(sys.argv[1:])
