"""Every exact call of a small discrete model, set against enumeration."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgmbridge as pb
from tests.inference.circuit.examples import random_evidence
from tests.oracle import Oracle


def assert_exact(model, seed, rounds=6, **shares):
    oracle, rng, names = Oracle(model), np.random.default_rng(seed), list(model.variables)
    assert model.log_partition() == pytest.approx(oracle.log_partition(), abs=1e-9)
    for given in [{}, *(random_evidence(model, rng, **shares) for _ in range(rounds))]:
        assert model.log_partition(given) == pytest.approx(oracle.log_partition(given), abs=1e-9)
        targets = [str(name) for name in rng.permutation(names)[:3]]
        if oracle.log_partition(given) == -np.inf:
            for call in (model.marginals, model.mpe, lambda given, t=targets: model.query(t, given)):
                with pytest.raises(pb.ImpossibleEvidence):
                    call(given)
            continue
        marginals = model.marginals(given)
        for name, expected in oracle.marginals(given).items():
            np.testing.assert_allclose(marginals[name].values, expected, atol=1e-10)
        np.testing.assert_allclose(model.query(targets, given).values, oracle.joint(targets, given), atol=1e-10)
        for over in (targets, names, list(model.visible)):
            best, table = model.mpe(given, over), oracle.log_table(over, given) - oracle.log_partition()
            assert best.log_prob == pytest.approx(table.max(), abs=1e-9)
            states = tuple(oracle.states[name].index(best.assignment[name]) for name in over)
            assert table[states] == pytest.approx(table.max(), abs=1e-9)
        assert_drawn_from(model.sample(2000, given, seed=seed)[targets], oracle.joint(targets, given))
    assert_rows_exact(model, oracle, rng)


def assert_drawn_from(frame, probabilities):
    counts = np.zeros(probabilities.shape)
    np.add.at(counts, tuple(frame.to_numpy().T), 1)
    p = probabilities.clip(0, 1)
    assert np.minimum(stats.binom.cdf(counts, len(frame), p), stats.binom.sf(counts - 1, len(frame), p)).min() > 1e-7


def assert_rows_exact(model, oracle, rng):
    rows = [random_evidence(model, rng, hard=share, soft=0) for share in (0, 0.2, 0.3, 0.4, 0.6, 1, 1)]
    rows += model.sample(3, seed=0).to_dict("records")
    frame = pd.DataFrame(rows, columns=list(model.variables), dtype=float)
    np.testing.assert_allclose(model.log_prob(frame), [oracle.log_prob(row) for row in rows], atol=1e-9)
    for row, guess in zip(rows, model.engine.best_guesses(frame.to_numpy().T.copy()).T, strict=True):
        if oracle.log_prob(row) == -np.inf:
            assert np.isnan(guess).sum() == len(guess) - len(row)
            continue
        for state, marginal in zip(guess, oracle.marginals(row).values(), strict=True):
            assert marginal[int(state)] == pytest.approx(marginal.max())
