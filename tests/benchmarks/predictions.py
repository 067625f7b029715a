"""`predict_proba` for 10,000 rows, beside pyAgrum row by row."""

import tempfile

import numpy as np
import pyagrum as gum

import pgmbridge as pb
from tests.benchmarks.harness import duration, once, plain_network, ratio, table

ROWS = 10_000
PEER_ROWS = 200  # its time is scaled up from these


def by_pyagrum(peer, cases, target):
    engine = gum.LazyPropagation(peer)
    engine.setNumberOfThreads(1)
    engine.addTarget(target)
    answers = []
    for case in cases:
        engine.setEvidence(case)
        answers.append(engine.posterior(target).toarray())
    return np.array(answers)


def main(folder):
    row = table(f"One variable's posterior for {ROWS:,} rows", "Network", "Evidence", "pgmbridge", "pyAgrum", "Ratio")
    for name in ("alarm", "hailfinder", "hepar2", "andes", "pigs"):
        path = plain_network(name, folder)
        peer = gum.loadBN(str(path))
        bn = pb.load(path)
        parents = [parent for names in bn.parents.values() for parent in names]
        target = max(bn.variables, key=parents.count)
        full = bn.sample(ROWS, seed=0).drop(columns=target)
        tables = {
            "every other variable": full,
            "the childless variables": full[[column for column in full if column not in parents]],
            "a fifth of the cells missing": full.mask(np.random.default_rng(0).random(full.shape) < 0.2),
        }
        for evidence, rows in tables.items():
            bn.predict_proba(rows[:50], target)
            ours, found = once(pb.load(path).predict_proba, rows, target)
            cases = [{k: str(v) for k, v in case.dropna().items()} for _, case in rows[:PEER_ROWS].iterrows()]
            theirs, expected = once(by_pyagrum, peer, cases, target)
            np.testing.assert_allclose(found[:PEER_ROWS], expected, atol=1e-4)
            theirs *= ROWS / PEER_ROWS
            row(name, evidence, duration(ours), duration(theirs), ratio(theirs / ours))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
