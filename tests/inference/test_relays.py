"""Plain tables that spell out a circuit are answered on that circuit."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.converters.regions import wire_circuit
from pgmbridge.core.diagrams import Network
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.inference.relays import RelayEngine
from tests.converters.awkward import tangled_spn
from tests.oracle import Oracle


def relay_network(seed):
    """The first network from this seed on that has relays and can be enumerated."""
    while True:
        wiring = wire_circuit(normal_form(tangled_spn(seed, most_variables=3).structure), math.inf)
        if wiring.has_off and wiring.cards.prod(dtype=float) < 2**14:
            domain = Domain(Variable(f"v{i}", tuple(range(card))) for i, card in enumerate(wiring.cards.tolist()))
            return pb.BayesianNetwork.from_structure(domain, Network(wiring.factors(), directed=True))
        seed += 1


def evidence_on(bn, rng):
    """Hard and soft evidence on visible and hidden variables alike, which may be impossible."""
    given = {}
    for name, card in zip(bn.variables, bn.variables.cards, strict=True):
        if rng.random() < 0.15:
            given[name] = int(rng.integers(card))
        elif rng.random() < 0.15:
            given[name] = pb.Likelihood(np.roll(np.append(rng.choice([0, 0.3, 2], card - 1), 1), rng.integers(card)))
    return given


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_every_question_agrees_with_enumeration(seed):
    bn, rng = relay_network(seed), np.random.default_rng(seed)
    assert isinstance(bn.engine, RelayEngine)
    oracle, known = Oracle(bn), evidence_on(bn, rng)
    assert bn.log_partition(known) == pytest.approx(oracle.log_partition(known), abs=1e-10)
    if oracle.log_partition(known) == -math.inf:
        with pytest.raises(pb.ImpossibleEvidence):
            bn.marginals(known)
        return
    free = [name for name in rng.permutation(oracle.names).tolist() if not isinstance(known.get(name), int)]
    marginals, drawn = bn.marginals(known), bn.sample(4000, known, seed=seed)
    for name in free:
        expected = oracle.joint([name], known)
        np.testing.assert_allclose(marginals[name].values, expected, atol=1e-10)
        np.testing.assert_allclose(np.bincount(drawn[name], minlength=len(expected)) / 4000, expected, atol=0.04)
    np.testing.assert_allclose(bn.log_prob(drawn[:5]), oracle.logs[tuple(drawn[:5].to_numpy(int).T)], atol=1e-10)
    np.testing.assert_allclose(bn.query(free[:3], known).values, oracle.joint(free[:3], known), atol=1e-10)
    for over in (free, free[:2]):
        assert bn.mpe(known, over=over).log_prob == pytest.approx(oracle.best_log_prob(over, known), abs=1e-9)


@settings(max_examples=100)
@given(st.integers(0, 10**6))
def test_an_edited_row_is_never_overlooked(seed):
    bn, rng = relay_network(seed), np.random.default_rng(seed)
    tables = bn.structure.tables
    f = rng.integers(len(tables))
    numbers = tables.weights.linear.copy()
    rows = numbers[tables.start[f] : tables.start[f + 1]].reshape(-1, tables.shape(f)[-1])
    assume(rows.shape[1] > 1)
    rows[rng.integers(len(rows))] = np.eye(rows.shape[1])[rng.choice(rows.shape[1], rng.integers(1, 3))].mean(axis=0)
    edited = bn.from_structure(bn.variables, Network(replace(tables, weights=Weights(numbers)), directed=True))
    for name, expected in Oracle(edited).marginals().items():
        np.testing.assert_allclose(edited.query(name).values, expected, atol=1e-10)
