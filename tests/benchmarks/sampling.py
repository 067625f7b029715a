"""Ancestral sampling and Gibbs beside pyAgrum and pgmpy, RBM Gibbs beside scikit-learn, mini-buckets and AIS.

Usage: python -m tests.benchmarks.sampling [ancestral] [gibbs] [rbm] [mini-bucket] [ais] [ais-large]
"""

import itertools
import statistics
import sys
import tempfile

import numpy as np
import pyagrum as gum
from sklearn.neural_network import BernoulliRBM

import pgmbridge as pb
from tests import published
from tests.benchmarks.harness import (
    DATA,
    NETWORKS,
    duration,
    leaf_evidence,
    mnist_rbm,
    once,
    plain_network,
    ratio,
    table,
    typical,
)

LIMIT = 10  # seconds for one run


def both(name):
    """One network in pgmbridge and in pyAgrum."""
    with tempfile.TemporaryDirectory() as folder:
        plain = plain_network(name, folder)
        return pb.load(plain), gum.loadBN(str(plain))


def assert_near(bn, frame):
    """Every frequency of these independent rows is within sampling error of the exact marginal."""
    for name, exact in bn.marginals().items():
        found = frame[name].astype(str).value_counts(normalize=True)
        assert max(abs(found.get(str(state), 0) - p) for state, p in exact.items()) < 3 / len(frame) ** 0.5, name


def ancestral():
    from pgmpy.sampling import BayesianModelSampling

    header = "Network", "Rows", "pgmbridge", "pyAgrum, drawing alone", "Ratio", "pgmpy", "Ratio"
    row, ratios = table("Ancestral samples as a DataFrame", *header), []
    for name in NETWORKS:
        bn, peer = both(name)
        count = 1000 * (5000 // len(bn.variables))
        assert_near(bn, bn.sample(count, seed=0))
        ours = typical(bn.sample, [count] * 20, 0.2)
        generator = gum.BNDatabaseGenerator(peer)
        ratios.append((theirs := once(generator.drawSamples, count)[0]) / ours)
        slow = "", ""
        if name in ("alarm", "hepar2"):
            assert_near(bn, generator.to_pandas())
            seconds = once(BayesianModelSampling(pb.to_pgmpy(bn)).forward_sample, count, show_progress=False)[0]
            slow = duration(seconds), ratio(seconds / ours)
        row(name, f"{count:,}", duration(ours), duration(theirs), ratio(ratios[-1]), *slow)
    print(f"\nGeometric mean against pyAgrum: {ratio(statistics.geometric_mean(ratios))}")


def time_to_error(run, exact):
    """The median time, over three seeds, of the first of ever longer fresh runs whose largest error is under 0.01.

    `run(sweeps, seed)` gives flat marginals and whether it trusts them. Returns None and the last error if a seed does
    not get there within the limit.
    """
    times = []
    for seed in range(3):
        for step in itertools.count():
            seconds, (found, trusted) = once(run, int(1000 * 1.5**step), seed)
            error = np.abs(found - exact).max()
            if error < 0.01 and trusted:
                break
            if seconds > LIMIT:
                return None, error
        times.append(seconds)
    return statistics.median(times), error


def gibbs(names=("sachs", "alarm", "hailfinder", "hepar2", "andes", "pigs")):
    """Both sides pay for their set-up and burn-in, and ours must pass its own diagnostics too."""
    header = "Network", "pyAgrum", "`gibbs`", "Ratio", "`single-site-gibbs`", "Ratio"
    row = table("Gibbs: time until the largest error is under 0.01, with five leaves observed", *header)
    ratios = {"gibbs": [], "single-site-gibbs": []}
    losses = dict.fromkeys(ratios, 0)
    for name in names:
        bn, peer = both(name)
        given = leaf_evidence(bn, 1)[0]
        exact = bn.marginals(given).posterior.flat

        def run_peer(sweeps, seed):
            gum.initRandom(seed + 1)
            sampler = gum.GibbsSampling(peer)
            sampler.setEvidence({key: str(value) for key, value in given.items()})
            sampler.setNbrDrawnVar(len(bn.variables) - len(given))
            sampler.setDrawnAtRandom(False)
            sampler.setBurnIn(200)
            sampler.setMaxIter(sweeps)
            sampler.setMaxTime(1.5 * LIMIT)
            sampler.setEpsilon(1e-300)
            sampler.setMinEpsilonRate(1e-300)
            sampler.makeInference()
            return np.concatenate([sampler.posterior(key).toarray() for key in bn.variables]), True

        theirs, error = time_to_error(run_peer, exact)
        cells = [duration(theirs) if theirs else f"{error:.2g} off after {LIMIT} s"]
        for method in ratios:

            def run(sweeps, seed):
                found = bn.marginals(given, method, n=sweeps, seed=seed, check=False)
                return found.posterior.flat, found.diagnostics.converged

            run(1000, 0)  # loads the kernels
            ours, error = time_to_error(run, exact)
            if ours is None:
                losses[method] += 1
                cells += [f"does not mix: {error:.2g} off", "loss"]
            elif theirs is None:
                cells += [duration(ours), f"over {ratio(LIMIT / ours)}"]
            else:
                ratios[method].append(theirs / ours)
                cells += [duration(ours), ratio(theirs / ours)]
        row(name, *cells)
    print()
    for method, found in ratios.items():
        mean = f"{ratio(statistics.geometric_mean(found))} on the {len(found)} that both solve" if found else "no ratio"
        print(f"`{method}`: {mean}; it does not mix on {losses[method]} of {len(names)}.")


def rbm():
    """Both keep the mean of every visible unit. Ours also counts the hidden ones, and diagnoses the chains."""
    row = table("RBM block Gibbs, per sweep", "Machine", "Chains", "pgmbridge", "scikit-learn", "Ratio", "Gap")
    pb.catalog.small_rbm().marginals(None, "gibbs", n=64, check=False)
    for title, machine, chains, sweeps in (
        ("MNIST 784×500", mnist_rbm(500), 100, 1000),
        ("MNIST 784×500", mnist_rbm(500), 16, 2000),
        ("random 784×500", pb.catalog.random_rbm(784, 500, scale=0.05), 100, 500),
        ("random 100×50", pb.catalog.random_rbm(100, 50, scale=0.2), 100, 4000),
    ):
        peer = BernoulliRBM(random_state=0)
        peer.components_ = np.ascontiguousarray(machine.weights.T, np.float32)
        peer.intercept_visible_ = machine.visible_bias.astype(np.float32)
        peer.intercept_hidden_ = machine.hidden_bias.astype(np.float32)

        def run_peer(peer=peer, chains=chains, sweeps=sweeps):
            units, total = np.zeros((chains, len(peer.intercept_visible_)), np.float32), 0
            for _ in range(sweeps):
                units = peer.gibbs(units).astype(np.float32)
                total += units.sum(axis=0)
            return total / (sweeps * chains)

        options = {"n": chains * sweeps, "chains": chains, "burn_in": 0, "seed": 0, "check": False}
        (ours, found), (theirs, means) = once(machine.marginals, None, "gibbs", **options), once(run_peer)
        gap = np.abs(found.posterior.flat[1::2][: len(means)] - means).max()
        assert not found.diagnostics.converged or gap < 3 * found.diagnostics.error
        mixed = f"{gap:.3f}" if found.diagnostics.converged else "does not mix: a time per sweep, not per answer"
        row(title, chains, duration(ours / sweeps), duration(theirs / sweeps), ratio(theirs / ours), mixed)


def ais(hidden=15):
    row = table("AIS on an MNIST RBM", "Machine", "ln Z", "Error bar", "Exact", "Steps", "Effective runs", "Time")
    seconds, found = once(mnist_rbm(hidden).log_partition, method="ais", seed=0)
    notes, exact = found.diagnostics, 215.138406 if hidden == 15 else ""
    assert not exact or abs(found - exact) <= notes.error
    figures = f"{found:.2f}", f"{notes.error:.2f}", exact, f"{notes.iterations:,}", f"{notes.ess:.0f}"
    row(f"784×{hidden}", *figures, duration(seconds))


def mini_bucket():
    """Every figure but the time is a base-10 log."""
    header = "Problem", "Published", "Estimate", "Error bar", "Lower bound", "Upper bound", "Loopy", "Time"
    row = table("Mini-buckets within 200 MB", *header)
    pb.catalog.grid(4, 4).log_partition(method="mini-bucket", entries=4, seed=0)
    for path in sorted((DATA / "uai" / "wide").glob("*.uai.gz")):
        model, (exact, _) = pb.load(path), published.log_partition(path.with_suffix(""))
        with pb.settings.using(memory=2e8):
            seconds, found = once(model.log_partition, method="mini-bucket", seed=0)
        notes, loopy = found.diagnostics, model.log_partition(method="loopy", check=False)
        logs = exact, found, notes.error, notes.lower, notes.upper, loopy
        row(path.name.partition(".")[0], *(f"{log / np.log(10):.2f}" for log in logs), duration(seconds))


PARTS = {
    "ancestral": ancestral,
    "gibbs": gibbs,
    "rbm": rbm,
    "mini-bucket": mini_bucket,
    "ais": ais,
    "ais-large": lambda: ais(500),
}

if __name__ == "__main__":
    pb.settings.interpret = False
    for part in sys.argv[1:] or list(PARTS)[:-1]:
        PARTS[part]()
