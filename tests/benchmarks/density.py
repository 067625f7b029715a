"""The default SPN learner on the twenty density-estimation data sets, beside published figures.

With no arguments it runs two small ones. `--all --keep FOLDER` runs the twenty and can be stopped and resumed.
The learner sees the training and validation splits; the test split is read only once it has returned.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import pgmbridge as pb
from pgmbridge.core.files import atomic_write
from tests.benchmarks.harness import DATA, duration, once, table

# File, name, and the best negative test log-likelihood published for ID-SPN, Prometheus, RAT-SPN, EiNet, Strudel,
# Strudel-EM, EXPC and CM-CLT, with its method. docs/learning-spns.md names the papers.
PUBLISHED = {
    "nltcs": ("NLTCS", 5.99, "CM-CLT"),
    "msnbc": ("MSNBC", 6.04, "ID-SPN"),
    "kdd": ("KDD", 2.12, "Prometheus"),
    "plants": ("Plants", 12.24, "EXPC"),
    "baudio": ("Audio", 39.02, "CM-CLT"),
    "jester": ("Jester", 51.94, "CM-CLT"),
    "bnetflix": ("Netflix", 55.31, "CM-CLT"),
    "accidents": ("Accidents", 26.98, "ID-SPN"),
    "tretail": ("Retail", 10.79, "EXPC"),
    "pumsb_star": ("Pumsb-star", 22.40, "ID-SPN"),
    "dna": ("DNA", 81.21, "ID-SPN"),
    "kosarek": ("Kosarek", 10.56, "CM-CLT"),
    "msweb": ("MSWeb", 9.62, "CM-CLT"),
    "book": ("Book", 33.75, "CM-CLT"),
    "tmovie": ("EachMovie", 49.23, "CM-CLT"),
    "cwebkb": ("WebKB", 147.77, "CM-CLT"),
    "cr52": ("Reuters-52", 81.17, "CM-CLT"),
    "c20ng": ("20 Newsgroups", 148.17, "CM-CLT"),
    "bbc": ("BBC", 237.96, "EXPC"),
    "ad": ("Ad", 13.45, "EXPC"),
}


def split(name, part):
    return pd.read_csv(DATA / "density" / f"{name}.{part}.data.gz", header=None, dtype=np.int8)


def measure(name):
    seconds, spn = once(pb.learn.spn, split(name, "train"), split(name, "valid"), seed=0)
    return {
        "variables": len(spn.variables),
        "edges": spn.size,
        "seconds": seconds,
        "valid": -spn.history["valid"].iloc[-1],
        "test": -spn.log_prob(split(name, "test")).mean(),
    }


def result(name, folder):
    if folder is None:
        return measure(name)
    path = folder / f"{name}.json"
    if not path.exists():
        figures = measure(name)
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(json.dumps(figures).encode())
    return json.loads(path.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["nltcs", "dna"], metavar="NAME", help=", ".join(PUBLISHED))
    parser.add_argument("--all", action="store_true", help="run all twenty")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save results here, and reuse those already there")
    options = parser.parse_args()
    names = list(PUBLISHED) if options.all else options.names
    header = "Data", "Variables", "Validation", "Test", "Best published", "By", "Edges", "Time"
    row = table("Negative mean log-likelihood in nats; bold where the published figure is better", *header)
    margins, seconds = [], 0.0
    for name in names:
        figures, (title, published, method) = result(name, options.keep), PUBLISHED[name]
        margins.append(np.sign(published - round(figures["test"], 2)))
        ours = f"{figures['valid']:.2f}", f"{figures['test']:.2f}"
        theirs = f"**{published:.2f}**" if margins[-1] < 0 else f"{published:.2f}", method
        row(title, f"{figures['variables']:,}", *ours, *theirs, f"{figures['edges']:,}", duration(figures["seconds"]))
        seconds += figures["seconds"]
    wins, ties = margins.count(1), margins.count(0)
    print(f"\nOf {len(names)}, it beats the best figure on {wins} and ties on {ties}, in {seconds / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
