"""The four online methods side by side, a wide sparse stream, and moment matching on a cluster against one process."""

import time
import tracemalloc

import numpy as np
from dask.distributed import Client, LocalCluster
from scipy import sparse

import pgmbridge as pb
from tests.benchmarks.harness import DATA, duration, once, table

PUBLISHED = {"nltcs": -6.07, "plants": -15.14, "baudio": -40.7, "jester": -53.86, "dna": -99.61}
"""Online moment matching on random structures: Rashwan, Zhao and Poupart (2016)."""


def splits(name):
    return (pb.load_data(DATA / "density" / f"{name}.{split}.data.gz").to_numpy() for split in ("train", "test"))


def online():
    methods = ("bmm", "em", "sgd", "eg")
    title = "One pass from the same random SPN: mean test log-likelihood (time)"
    row = table(title, "data", "rows", *methods, "published bmm")
    pb.learn.OnlineLearner(2).update([0, 1])
    for name, published in PUBLISHED.items():
        (train, test), cells = splits(name), []
        for method in methods:
            learner = pb.learn.OnlineLearner(train[:1000], method, seed=0)
            seconds, _ = once(learner.update, train)
            cells.append(f"{learner.log_prob(test).mean():.2f} ({duration(seconds)})")
        row(name, f"{len(train):,}", *cells, f"{published:.2f}")


def documents(count, seed, words=100_000, topics=4, length=150):
    """Which words occur in texts whose words follow Zipf's law, in an order that depends on the topic."""
    rng, ranks = np.random.default_rng(seed), 1 / np.arange(1, words + 1)
    orders = np.array([np.random.default_rng(topic).permutation(words) for topic in range(topics)])
    columns = orders[rng.integers(topics, size=(count, 1)), rng.choice(words, (count, length), p=ranks / ranks.sum())]
    entries = np.ones(columns.size), (np.arange(count).repeat(length), columns.ravel())
    return sparse.csr_array(entries, (count, words)) > 0


def wide():
    title = "Moment matching on 1,000 sparse rows of 100,000 binary variables from four topics"
    row = table(title, "depth, width", "edges", "start", "per row", "peak memory", "test log-likelihood")
    train, test = documents(1000, 0), documents(100, 1)
    for depth, width in [(1, 1), (1, 8)]:
        tracemalloc.start()
        start, learner = once(pb.learn.OnlineLearner, train[:200], depth=depth, width=width, seed=0)
        seconds, _ = once(learner.update, train)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        figures = duration(start), duration(seconds / 1000), f"{peak / 1e6:.0f} MB"
        row(f"{depth}, {width}", f"{learner.model.size:,}", *figures, f"{learner.log_prob(test).mean():.1f}")


def elapsed(call, *args, **options):
    began = time.perf_counter()  # processor time would miss the workers
    result = call(*args, **options)
    return duration(time.perf_counter() - began), result


def cluster():
    title = "Ten parts on two local workers against one process: mean test log-likelihood (time)"
    row = table(title, "data", "serial bmm", "bmm, 1 round", "bmm, 8 rounds", "serial EM, 10 passes", "EM, 10 passes")
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    em = {"method": "em", "iterations": 10, "tolerance": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local) as client:
        for method in ("bmm", "em"):
            pb.learn.distributed([np.eye(3)] * 8, None, method, client=client)
        for name in ("plants", "msnbc"):
            train, test = splits(name)
            learner, parts = pb.learn.OnlineLearner(train[:1000], seed=0), np.array_split(train, 10)
            start = learner.model
            runs = [
                (elapsed(learner.update, train)[0], learner.model),
                elapsed(pb.learn.distributed, parts, start, client=client, prior=2, rounds=1),
                elapsed(pb.learn.distributed, parts, start, client=client, prior=2),
                elapsed(pb.learn.parameters, start, train, **em),
                elapsed(pb.learn.distributed, parts, start, client=client, **em),
            ]
            row(name, *(f"{model.log_prob(test).mean():.3f} ({seconds})" for seconds, model in runs))


if __name__ == "__main__":
    online()
    wide()
    cluster()
