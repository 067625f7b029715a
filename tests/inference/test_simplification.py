"""Simplification keeps the weight of every assignment."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.core.evidence import Evidence
from pgmbridge.inference.simplification import agreeing_states, simplify
from tests.oracle import Oracle


def tied_network(seed, count=7, zeros=0.15):
    """A Markov network with zeros, in which some pairs of variables determine each other."""
    rng = np.random.default_rng(seed)
    cards, factors = rng.integers(2, 4, count), []
    for _ in range(count + 3):
        scope = rng.permutation(count)[: rng.integers(1, 4)]
        table = rng.random(cards[scope]) * (rng.random(cards[scope]) > zeros)
        if len(scope) == 2 and rng.random() < 0.7:
            table = rng.random(cards[scope]) * rng.permutation(np.eye(*cards[scope]))
        factors.append(([f"x{v}" for v in scope], table))
    return pb.MarkovNetwork({f"x{v}": range(card) for v, card in enumerate(cards)}, factors)


@settings(max_examples=100)
@given(seed=st.integers(0, 10**6))
def test_every_possible_assignment_keeps_its_weight(seed):
    model = tied_network(seed)
    factors, logs = model.structure.tables, Oracle(model).logs.copy()
    values = np.append(np.full(6, np.nan), seed % 2)
    logs[..., np.arange(logs.shape[-1]) != seed % 2] = -math.inf
    if logs.max() == -math.inf:
        return
    simple = simplify(factors, agreeing_states(factors.cards, values))
    found = np.full_like(logs, -math.inf)
    assignments = np.array(list(itertools.product(*map(range, simple.factors.cards))))
    for states, log in zip(assignments, simple.factors.log_values(assignments.T.astype(float, "C")), strict=True):
        found[tuple(simple.substitution.expand(states))] = log
    np.testing.assert_allclose(found, logs)
    np.testing.assert_array_equal(simple.factors.weights.stored, factors.weights.stored[simple.entries])


def test_a_ring_of_copies_becomes_one_variable():
    shift = np.roll(np.eye(3), 1, axis=1)
    ring = pb.MarkovNetwork(dict.fromkeys("abc", range(3)), [(list(pair), shift) for pair in ("ab", "bc", "ca")])
    simple = simplify(ring.structure.tables)
    assert sorted(simple.factors.cards) == [1, 1, 3]
    a, b, c = simple.substitution.expand(simple.factors.cards // 2)
    assert (b, c) == ((a + 1) % 3, (a + 2) % 3)


def test_an_odd_ring_of_negations_is_impossible():
    ring = pb.MarkovNetwork(dict.fromkeys("abc", (0, 1)), [(list(pair), 1 - np.eye(2)) for pair in ("ab", "bc", "ca")])
    with pytest.raises(pb.ImpossibleEvidence):
        simplify(ring.structure.tables)


@given(seed=st.integers(0, 10**6))
def test_every_exact_call_agrees_with_enumeration_on_a_simplified_model(seed):
    model = tied_network(seed, zeros=0.05)
    oracle, evidence = (
        Oracle(model),
        {"x0": seed % 2, "x1": pb.Likelihood(np.arange(1.0, model.variables.cards[1] + 1))},
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pgmbridge.inference.junction.potentials.Potentials.are_extreme", True)  # so always simplified
        assert model.log_partition(evidence) == pytest.approx(oracle.log_partition(evidence))
        if oracle.log_partition(evidence) == -math.inf:
            return
        marginals = model.marginals(evidence)
        for name, expected in oracle.marginals(evidence).items():
            np.testing.assert_allclose(marginals[name].values, expected, atol=1e-12)
        names = ["x5", "x1", "x3"]
        np.testing.assert_allclose(model.query(names, evidence).values, oracle.joint(names, evidence), atol=1e-12)
        entries = [oracle.joint(list(scope), evidence).ravel() for scope, _ in model.factors]
        found = model.engine.factor_marginals(Evidence.of(model.variables, evidence))[0]
        np.testing.assert_allclose(found, np.concatenate(entries), atol=1e-12)
        for over in (names, list(model.variables)[1:]):
            assert model.mpe(evidence, over).log_weight == pytest.approx(oracle.log_table(over, evidence).max())
        draws = model.sample(500, evidence, seed=0)
    assert (oracle.logs[tuple(draws.to_numpy(int).T)] > -math.inf).all()
    assert (draws["x3"] == 1).mean() == pytest.approx(oracle.joint(["x3"], evidence)[1], abs=0.1)


def test_a_grid_of_copies_is_summed_though_it_is_far_too_wide():
    grid = pb.catalog.grid(40)
    copies = pb.MarkovNetwork(grid.variables, [(s, t if len(s) == 1 else np.eye(2)) for s, t in grid.factors])
    totals = sum(np.log(np.asarray(table)) for scope, table in grid.factors if len(scope) == 1)
    assert copies.log_partition() == pytest.approx(np.logaddexp(*totals))
    assert copies.log_prob([{"x3_3": 1}])[0] == pytest.approx(totals[1] - np.logaddexp(*totals))
