"""Exact inference on Bayesian networks beside pyAgrum and pgmpy. Arguments name the networks to run."""

import statistics
import sys
import tempfile

import numpy as np
import pyagrum as gum

import pgmbridge as pb
from tests.benchmarks.harness import NETWORKS, duration, leaf_evidence, once, plain_network, ratio, table, typical

FIRST = 20
ENGINES = (gum.LazyPropagation, gum.ShaferShenoyInference)
THREADS = sorted({1, pb.settings.threads})
FASTEST = {}  # for each network, the engine and number of threads with which pyAgrum did best


def gum_engine(kind, bn, threads):
    engine = kind(bn)
    engine.setNumberOfThreads(threads)
    return engine


def our_marginals(bn, given):
    return {name: posterior.values for name, posterior in bn.marginals(given).items()}


def gum_marginals(engine, names, given):
    engine.setEvidence(given)
    engine.makeInference()
    return {name: engine.posterior(name) for name in names}


def gum_marginal(engine, target, given):
    engine.setEvidence(given)
    engine.setTargets({target})
    return engine.posterior(target)


def warmed(call, inputs, seconds):
    """Ask until the model has had every chance to calibrate itself, and then time the calls."""
    spent = 0.0
    for value in inputs[len(inputs) // 2 :]:
        if (spent := spent + once(call, value)[0]) > seconds:
            break
    return typical(call, inputs[: len(inputs) // 2], 0.5)


def first_questions(path, inputs):
    """The seconds for all these sets of evidence on a network that has just been loaded, and the last answer."""
    bn = pb.load(path)
    seconds, answers = once(lambda: [our_marginals(bn, given) for given in inputs])
    return seconds, answers[-1]


def first_gum_questions(path, inputs, kind, threads):
    """The same for pyAgrum, whose engine is made on the clock too."""
    bn = gum.loadBN(str(path))

    def ask():
        engine = gum_engine(kind, bn, threads)
        names = bn.names()
        for given in inputs:
            answer = gum_marginals(engine, names, given)
        return engine, answer  # the engine owns the posteriors' memory

    seconds, (_engine, answer) = once(ask)
    return seconds, {name: posterior.toarray().copy() for name, posterior in answer.items()}


def fastest_route(peer, names, inputs):
    """pyAgrum's best engine and number of threads, and its seconds for a later call."""
    engines = {(kind, threads): gum_engine(kind, peer, threads) for kind in ENGINES for threads in THREADS}
    tried = {route: once(gum_marginals, engine, names, inputs[0])[0] for route, engine in engines.items()}
    times = {
        route: typical(lambda given: gum_marginals(engine, names, given), inputs[1:], 0.2)
        for route, engine in engines.items()
        if tried[route] < max(1.5 * min(tried.values()), 0.3)
    }
    return min(times, key=times.get), min(times.values())


def all_marginals(paths):
    header = f"First {FIRST} calls", "pyAgrum", "Ratio", "Once warm", "pyAgrum", "Ratio"
    row = table("All marginals, new evidence", "Network", *header)
    ratios = []
    for name, path in paths.items():
        bn = pb.load(path)
        inputs = leaf_evidence(bn, 1000)
        FASTEST[name], their_warm = fastest_route(gum.loadBN(str(path)), list(bn.variables), inputs)
        first_questions(path, inputs[:FIRST])  # on another copy: pyAgrum has run too, and kernels load once a process
        our_first, answer = first_questions(path, inputs[:FIRST])
        their_first, expected = first_gum_questions(path, inputs[:FIRST], *FASTEST[name])
        for variable, posterior in expected.items():
            np.testing.assert_allclose(answer[variable], posterior, atol=1e-4)
        our_warm = warmed(lambda given: our_marginals(bn, given), inputs, 4)
        ratios.append((their_first / our_first, their_warm / our_warm))
        first = duration(our_first), duration(their_first), ratio(ratios[-1][0])
        row(name, *first, duration(our_warm), duration(their_warm), ratio(ratios[-1][1]))
    means = [ratio(statistics.geometric_mean(column)) for column in zip(*ratios, strict=True)]
    row("geometric mean", "", "", means[0], "", "", means[1])


def one_marginal(paths):
    from pgmpy.inference import VariableElimination

    row = table(
        "One marginal, new evidence", "Network", "First call", "Later calls", "pyAgrum", "Ratio", "pgmpy", "Ratio"
    )
    ratios, rng = [], np.random.default_rng(0)
    for name, path in paths.items():
        bn, peer = pb.load(path), gum.loadBN(str(path))
        engines = [gum_engine(gum.LazyPropagation, peer, threads) for threads in THREADS]
        inputs = [
            (str(rng.choice([v for v in bn.variables if v not in given])), given) for given in leaf_evidence(bn, 2000)
        ]
        first, answer = once(bn.query, *inputs[0])
        ours = warmed(lambda pair: bn.query(*pair).values, inputs, 4)
        np.testing.assert_allclose(answer.values, gum_marginal(engines[0], *inputs[0]).toarray(), atol=1e-4)
        theirs = min(typical(lambda pair: gum_marginal(engine, *pair), inputs[1:], 0.3) for engine in engines)
        elimination = VariableElimination(pb.to_pgmpy(bn))
        np.testing.assert_allclose(answer.values, elimination.query(inputs[0][:1], inputs[0][1]).values, atol=1e-9)
        slowest = typical(lambda pair: elimination.query(pair[:1], pair[1], show_progress=False), inputs[1:], 0.5)
        ratios.append((theirs / ours, slowest / ours))
        cells = (duration(theirs), ratio(theirs / ours), duration(slowest), ratio(slowest / ours))
        row(name, duration(first), duration(ours), *cells)
    means = [ratio(statistics.geometric_mean(column)) for column in zip(*ratios, strict=True)]
    row("geometric mean", "", "", "", means[0], "", means[1])


def from_file(paths):
    row = table("From file to all marginals", "Network", "pgmbridge", "pyAgrum", "Ratio")
    slow = []
    for name, path in paths.items():
        inputs = leaf_evidence(pb.load(path), 20)

        def peer(given):
            bn = gum.loadBN(str(path))
            return gum_marginals(gum_engine(kind, bn, threads), bn.names(), given)

        ours = typical(lambda given: our_marginals(pb.load(path), given), inputs, 0.3)
        kind, threads = FASTEST[name]
        theirs = typical(peer, inputs, 0.3)
        slow += [theirs / ours] * (theirs > 0.05)
        row(name, duration(ours), duration(theirs), ratio(theirs / ours))
    if slow:
        row("geometric mean where pyAgrum needs over 50 ms", "", "", ratio(statistics.geometric_mean(slow)))


def main(names):
    asia = pb.catalog.asia()
    for _ in range(20):  # load every kernel
        asia.marginals({"xray": "yes"})
    pb.catalog.grid(18).marginals()
    sparse = pb.catalog.random_model("bn", 50, (3, 4), zeros=0.6, seed=0)
    for given in leaf_evidence(sparse, 20):
        sparse.marginals(given)
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: plain_network(name, folder) for name in names}
        for benchmark in (all_marginals, one_marginal, from_file):
            benchmark(paths)


if __name__ == "__main__":
    main(sys.argv[1:] or NETWORKS)
