"""`approximate` against drawing 20,000 rows and learning again: `python -m tests.benchmarks.approximation`."""

import numpy as np

import pgmbridge as pb
from tests.benchmarks.harness import DATA, duration, network_path, once, table

LEARNERS = {"bn": pb.learn.bayesian_network, "rbm": pb.learn.rbm, "spn": pb.learn.spn}


def main():
    hailfinder = pb.load(network_path("hailfinder"))
    grid = pb.catalog.grid(8, 8)
    psdd = pb.load(DATA / "circuits" / "psdd" / "nltcs.psdd.gz")
    header = "Source", "To", "Size", "KL of learning again", "KL of `approximate`", "Time"
    row = table("KL in nats, on 20,000 fresh rows", *header)
    for title, model, kind, options in (
        ("hailfinder", hailfinder, "bn", {"max_parents": 2}),
        ("hailfinder", hailfinder, "spn", {"max_size": 5000}),
        ("8×8 grid", grid, "bn", {"max_parents": 2}),
        ("8×8 grid", grid, "rbm", {"hidden": 16}),
        ("The PSDD for nltcs", psdd, "bn", {}),
        ("The PSDD for nltcs", psdd, "rbm", {"hidden": 8}),
        ("The PSDD for nltcs", psdd, "spn", {"max_size": 1000}),
    ):
        states = {name: list(model.variables[name].states) for name in model.visible}
        learned = LEARNERS[kind](model.sample(20_000, seed=1), seed=0, types=states, **options)
        seconds, closest = once(pb.approximate, model, kind, max_size=learned.size)
        rows = model.sample(20_000, seed=2)
        divergences = (np.mean(model.log_prob(rows) - other.log_prob(rows)) for other in (learned, closest))
        row(title, kind, f"{learned.size:,}", *(f"{kl:.3f}" for kl in divergences), duration(seconds))


if __name__ == "__main__":
    main()
