"""Noisy-OR, noisy-MAX and long decision diagrams, against tables that are written out by their definitions."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from tests.oracle import Oracle

seeds = st.integers(0, 10**6)


@pytest.fixture(scope="module", autouse=True)
def always_chains():
    """Even the smallest diagrams become chains, so that enumeration can check them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pgmbridge.core.chains.SMALL_TABLE", 0)
        patch.setattr("pgmbridge.core.chains.Chain.size", lambda *_: 0.0)
        patch.setattr("pgmbridge.core.chains._UNORDERED_TABLE", 0)
        patch.setattr("pgmbridge.inference.chains._MOST_COMBINATIONS", 12)
        yield


def row(rng, card):
    weights = rng.choice([0, 1, 2.5, 6], card) + np.eye(card)[rng.integers(card)]
    return weights / weights.sum()


def noisy_max(rng, causes, card):
    """A NoisyMax and its table, from every combination of the draws."""
    rows = {name: [row(rng, card) for _ in range(count)] for name, count in causes.items()}
    leak, reverse = row(rng, card), rng.random() < 0.5
    table = np.zeros([*causes.values(), card])
    for states in np.ndindex(*causes.values()):
        drawn = [leak, *(rows[name][state] for name, state in zip(causes, states, strict=True))]
        for draws in itertools.product(range(card), repeat=len(drawn)):
            table[states][(min if reverse else max)(draws)] += math.prod(map(np.ndarray.item, drawn, draws))
    return pb.NoisyMax(rows, leak, reverse), table


def diagram(rng, causes, card):
    """A diagram with shared nodes and its table. It is ordered, or else may test a variable twice on a path."""
    shape = [*causes.values(), card]
    made = [(leaf := row(rng, card), np.broadcast_to(leaf, shape)) for _ in range(rng.integers(1, 5))]
    made = [(pb.Categorical("", leaf), table) for leaf, table in made]
    axes = rng.integers(len(causes), size=7)
    for axis in np.sort(axes) if rng.random() < 0.5 else axes:
        name = list(causes)[axis]
        below = [made[-1], *(made[k] for k in rng.integers(len(made), size=causes[name] - 1))]
        table = np.stack([table.take(state, axis) for state, (_, table) in enumerate(below)], axis)
        made.append((pb.Decision(name, [node for node, _ in below]), table))
    return made[-1]


def twins(seed):
    """A network of noisy nodes and diagrams, and the same network in tables."""
    rng = np.random.default_rng(seed)
    cards = {f"x{i}": int(rng.choice([1, 2, 2, 2, 3])) for i in range(6)}
    compact, plain, parents = {}, {}, {}
    for i, (name, card) in enumerate(cards.items()):
        causes = {other: cards[other] for other in rng.permutation(list(cards)[:i]).tolist()[:3]}
        if i < 3:
            parents[name] = list(causes)[:1]
            shape = [cards[parent] for parent in parents[name]]
            compact[name] = plain[name] = np.reshape([row(rng, card) for _ in range(math.prod(shape))], [*shape, card])
        else:
            parents[name] = list(causes)
            compact[name], plain[name] = (noisy_max if rng.random() < 0.6 else diagram)(rng, causes, card)
    states = {name: range(card) for name, card in cards.items()}
    tabled = {name: parents[name] for name in list(cards)[:3]}
    return pb.BayesianNetwork(states, tabled, compact), pb.BayesianNetwork(states, parents, plain)


def evidence(plain, seed):
    rng, case = np.random.default_rng(seed), plain.sample(1, seed=seed).iloc[0]
    known = {name: case[name] for name in plain.variables if rng.random() < 0.3 and name != "x0"}
    soft = str(rng.choice(list(plain.variables)))
    return known | {soft: pb.Likelihood(rng.uniform(0.1, 2, len(plain.variables[soft].states)))}


@settings(max_examples=60)
@given(seeds)
def test_exact_answers(seed):
    bn, plain = twins(seed)
    oracle, known = Oracle(plain), evidence(plain, seed)
    free = [name for name in bn.variables if name not in known or isinstance(known[name], pb.Likelihood)]
    assert bn.log_partition(known) == pytest.approx(oracle.log_partition(known), abs=1e-10)
    for name, marginal in bn.marginals(known).items():
        np.testing.assert_allclose(marginal.values, oracle.joint([name], known), atol=1e-10)
    np.testing.assert_allclose(bn.query(free[-2:], known).values, oracle.joint(free[-2:], known), atol=1e-10)
    for over in (free, free[:2], free[-2:]):
        assert bn.mpe(known, over=over).log_prob == pytest.approx(oracle.best_log_prob(over, known), abs=1e-7)
    rows = bn.sample(10, known, seed=0)
    np.testing.assert_allclose(bn.log_prob(rows), plain.log_prob(rows), atol=1e-10)
    written = bn.cpt("x5").values
    names = [*bn.parents["x5"], "x5"]
    if set(names) == {*plain.parents["x5"], "x5"}:
        np.testing.assert_allclose(written, plain.cpt("x5").transpose(names).values, atol=1e-12)


@settings(max_examples=12)
@given(seeds, st.sampled_from(["exact", "gibbs", "ancestral"]))
def test_samplers(seed, method):
    bn, plain = twins(seed)
    known = evidence(plain, seed)
    if method == "exact":
        drawn = bn.sample(5000, known, seed=0)
        found = {name: np.bincount(drawn[name], minlength=len(v.states)) / 5000 for name, v in bn.variables.items()}
    else:
        found = {name: table.values for name, table in bn.marginals(known, method=method, seed=0).items()}
    for name, marginal in found.items():
        np.testing.assert_allclose(marginal, Oracle(plain).joint([name], known), atol=0.04)


@settings(max_examples=40)
@given(seeds)
def test_conversions(seed):
    bn, plain = twins(seed)
    spn, tables = pb.convert(bn, "spn"), pb.convert(bn, "bn", tables=True)
    spn.check()
    assert spn.variables.names == tables.visible == bn.visible
    np.testing.assert_allclose(Oracle(spn).logs, Oracle(plain).logs, atol=1e-9)
    np.testing.assert_allclose(tables.query(bn.visible).values, np.exp(Oracle(plain).logs), atol=1e-12)


@settings(max_examples=40)
@given(seeds, st.sampled_from([2, math.inf]))
def test_a_diagram_by_regions(seed, most):
    rng, causes = np.random.default_rng(seed), {"a": 2, "b": 3, "c": 2, "d": 1}
    node, table = diagram(rng, causes, 3)
    priors = {name: np.full(card, 1 / card) for name, card in causes.items()}
    bn = pb.BayesianNetwork({name: range(n) for name, n in (causes | {"y": 3}).items()}, tables=priors | {"y": node})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pgmbridge.converters.to_tables.SMALL_TABLE", -1)
        patch.setattr("pgmbridge.converters.to_tables.long_chains", lambda _: {})
        patch.setattr("pgmbridge.converters.to_tables.ENTRIES_PER_EDGE", 0.01)
        patch.setattr("pgmbridge.converters.regions._CUTS", [(most, most)])
        tables = pb.convert(bn, "bn", tables=True)
    assert tables.latent
    np.testing.assert_allclose(tables.query(bn.visible).values, table / 12, atol=1e-12)


def test_a_number_below_a_chain():
    node = pb.Gaussian("y", 0, 1)
    for k, cause in enumerate("abc", 1):
        node = pb.Decision(cause, [node, pb.Gaussian("y", k, 1)])
    states = dict.fromkeys("abc", (0, 1)) | {"y": pb.Variable("y", kind="continuous")}
    bn = pb.BayesianNetwork(states, {"b": ["a"]}, {"a": [0.5, 0.5], "b": np.eye(2)[::-1], "c": [0.5, 0.5], "y": node})
    for model in (bn, pb.convert(bn, "spn")):
        assert model.query("y").mean == pytest.approx(0.5 * 3 + 0.25 * 2 + 0.25 * 1)
        assert model.query("b", {"c": 0, "y": 2})[1] == pytest.approx(1 / (1 + math.exp(-0.5)))
        assert model.mpe({"y": 0.0}).assignment == {"a": 1, "b": 0, "c": 0}


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (pb.NoisyOr({"a": 1.5}), "effect of 'a' must be a probability"),
        (pb.NoisyOr({"a": 0.5}, leak=-1), "leak must be a probability"),
        (pb.NoisyOr({"b": 0.5}), "not binary"),
        (pb.NoisyOr({"c": 0.5}), "no variable 'c'"),
        (pb.NoisyOr({"y": 0.5}), "its own cause"),
        (pb.NoisyMax({"a": [[1, 0], [0.5, 0.2]]}), "sum to 1"),
        (pb.Decision("a", [pb.NoisyOr({}), [1, 0]]), "neither a Decision nor a leaf"),
    ],
)
def test_faults_are_named(node, message):
    with pytest.raises(pb.InvalidModel, match=message):
        pb.BayesianNetwork({"a": [0, 1], "b": [0, 1, 2], "y": [0, 1]}, tables={"a": [1, 0], "b": [1, 0, 0], "y": node})
