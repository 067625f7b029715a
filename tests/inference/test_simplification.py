"""Simplification keeps the weight of every assignment."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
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
    marginals = np.concatenate([[0.2, 0.3, 0.5] if card == 3 else [1.0] for card in simple.factors.cards])
    a, b, c = simple.expand_marginals(marginals, ring.variables.cards).reshape(3, 3)
    assert (sorted(a), b.tolist(), c.tolist()) == ([0.2, 0.3, 0.5], (a @ shift).tolist(), (b @ shift).tolist())


def test_an_odd_ring_of_negations_is_impossible():
    ring = pb.MarkovNetwork(dict.fromkeys("abc", (0, 1)), [(list(pair), 1 - np.eye(2)) for pair in ("ab", "bc", "ca")])
    with pytest.raises(pb.ImpossibleEvidence):
        simplify(ring.structure.tables)
