"""Every step of the search on tables, against enumeration. No bound may be violated, and no proof may be wrong."""

import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.core.costs import Allowance
from pgmbridge.core.evidence import Evidence
from pgmbridge.inference.search import complete, marginal
from pgmbridge.inference.search.dominance import undominated_states
from pgmbridge.inference.search.integer import IntegerProgram
from pgmbridge.inference.search.relaxation import Relaxation, compacted, with_short_cycles
from tests.oracle import Oracle

SEEDS = given(seed=st.integers(0, 10**6))


def frustrated(seed, count=9):
    """A dense network with ties, some zeros, repeated scopes and a few larger tables. All zeros is possible."""
    rng = np.random.default_rng(seed)
    cards, factors = rng.integers(1 + seed % 2, 4, count), []
    for _ in range(3 * count):
        scope = rng.permutation(count)[: rng.choice([1, 2, 2, 2, 3])]
        energy = rng.choice([1, 30]) * rng.normal(size=cards[scope]).round(seed % 3)
        energy.flat[1:] = np.where(rng.random(energy.size - 1) < 0.06 * (seed % 4), np.inf, energy.flat[1:])
        factors.append(([f"x{v}" for v in scope], energy))
    return pb.MarkovNetwork.from_energies({f"x{v}": range(card) for v, card in enumerate(cards)}, factors)


def assert_true(optimum, logs):
    assert optimum.log_weight == pytest.approx(logs[tuple(optimum.values[~np.isnan(optimum.values)].astype(int))])
    assert optimum.bound >= logs.max() - 1e-9
    assert not optimum.is_proved or optimum.log_weight == pytest.approx(logs.max(), abs=1e-9)


@SEEDS
def test_a_relaxation_keeps_every_weight_above_its_floor(seed):
    model = frustrated(seed, 7)
    logs = Oracle(model).logs
    floor = logs.max() - 10.05
    relaxation = Relaxation(with_short_cycles(model.structure.tables))
    for _ in range(10):
        before = relaxation.bound
        relaxation.sweep(floor)
        assert before + 1e-9 >= relaxation.bound >= logs.max() - 1e-9
    found = relaxation.factors.log_values(np.indices(logs.shape).reshape(7, -1) * 1.0)
    kept = (logs.ravel() > floor) | (found > -math.inf)
    np.testing.assert_allclose(found[kept], logs.ravel()[kept], atol=1e-9)


@SEEDS
def test_dead_end_elimination_keeps_a_best_assignment(seed):
    model = frustrated(seed, 6)
    logs = Oracle(model).logs
    kept = np.split(undominated_states(model.structure.tables), np.cumsum(logs.shape)[:-1])
    assert logs[np.ix_(*kept)].max() == pytest.approx(logs.max())


@settings(max_examples=10)
@SEEDS
def test_the_integer_program_finds_the_best_assignment(seed):
    model = frustrated(seed, 7)
    logs = Oracle(model).logs
    states, _, bound = IntegerProgram(compacted(model.structure.tables)).solve(100, Allowance(100))
    assert (logs[tuple(states)], bound) == (pytest.approx(logs.max()), -math.inf)


@pytest.mark.parametrize("seconds", [0, 0.003, 10])
@SEEDS
def test_the_search_without_a_tree_at_its_root(seed, seconds):
    model = frustrated(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(complete, "first_effort", lambda factors: 1e-3)
        patch.setattr(complete, "_CYCLES_FROM", 0)
        patch.setattr(complete.CompleteSearch, "_try_tree", lambda self, seconds: None)
        patch.setattr(complete.LocalSearch, "run", lambda self, seconds: None)
        optimum = complete.CompleteSearch(model.structure.tables, Allowance(seconds)).run()
    assert_true(optimum, Oracle(model).logs)
    assert optimum.is_proved or seconds < 10


@pytest.mark.parametrize("seconds", [0, 0.01, 10])
@settings(max_examples=12)
@SEEDS
def test_marginal_map_without_an_exact_tree(seed, seconds):
    model = frustrated(seed | 1, 8)
    chosen = np.arange(8) % 2 == seed % 2
    exactly = marginal.MarginalSearch._maximize_exactly
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            marginal.MarginalSearch,
            "_maximize_exactly",
            lambda self, evidence, seconds: exactly(self, evidence, seconds if evidence.observed.any() else 0),
        )
        optimum = marginal.MarginalSearch(model.structure.tables, chosen, Allowance(seconds)).run()
    assert_true(optimum, Oracle(model).log_table([f"x{v}" for v in np.flatnonzero(chosen)]))
    assert optimum.is_proved or seconds < 10


@SEEDS
def test_a_positive_assignment_is_found_if_there_is_one(seed):
    rng = np.random.default_rng(seed)
    edges = [(f"x{u}", f"x{v}") for u in range(8) for v in range(u) if rng.random() < 0.5]
    colouring = pb.MarkovNetwork({f"x{v}": range(3) for v in range(8)}, [(edge, 1 - np.eye(3)) for edge in edges])
    logs, states = Oracle(colouring).logs, None
    with suppress(pb.ImpossibleEvidence):
        states = complete.positive_assignment(colouring.structure.tables, Evidence.of(colouring.variables, {"x0": 2}))
        assert (states[0], logs[tuple(states)]) == (2, 0)
    assert (states is None) == (logs.max() == -math.inf)
