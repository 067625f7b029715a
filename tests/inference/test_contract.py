"""One contract for every kind of model and for its conversions, checked against enumeration."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import pgmbridge as pb
from tests.oracle import Oracle

KINDS = ["bn", "mn", "fg", "rbm", "spn"]
ROUTES = pytest.mark.parametrize(
    ("kind", "target"),
    [(kind, None) for kind in KINDS]
    + [("bn", "spn"), ("mn", "spn"), ("rbm", "spn"), ("spn", "bn"), ("spn", "fg"), ("fg", "bn"), ("bn", "mn")],
)
seeds = st.integers(0, 10**6)
close = {"rtol": 1e-9, "atol": 1e-12}


class Case:
    """A random model, converted if need be, with its oracle and some evidence that may be impossible."""

    def __init__(self, kind, target, seed):
        self.rng = rng = np.random.default_rng(seed)
        source = pb.catalog.random_model(kind, int(rng.integers(2, 8)), (1, 4), zeros=0.3 * (seed % 2), seed=seed)
        self.model, self.oracle = pb.convert(source, target) if target else source, Oracle(source)
        self.offset = self.oracle.log_partition() if target == "bn" else 0.0
        self.names, self.given = list(source.variables), {}
        for name, states in self.oracle.states.items():
            if (draw := rng.random()) < 0.3:
                self.given[name] = states[rng.integers(len(states))]
            elif draw < 0.45:
                self.given[name] = pb.Likelihood(rng.random(len(states)) * (rng.random(len(states)) < 0.9) * 3)
        self.possible = self.oracle.log_partition(self.given) > -math.inf

    def some(self, most):
        return self.rng.permutation(self.names)[: self.rng.integers(1, most + 1)].tolist()

    def rows(self, count=12):
        """Rows with missing cells, as dicts."""
        states = self.oracle.states
        return [
            {name: states[name][self.rng.integers(len(states[name]))] for name in states if self.rng.random() < keep}
            for keep in self.rng.uniform(0.3, 1.3, count)
        ]


@ROUTES
@given(seed=seeds)
def test_posteriors_and_weights(kind, target, seed):
    case = Case(kind, target, seed)
    model, oracle, evidence = case.model, case.oracle, case.given
    for _ in range(2):  # a model that is asked enough questions changes its route
        np.testing.assert_allclose(model.log_partition() + case.offset, oracle.log_partition(), **close)
        np.testing.assert_allclose(model.log_partition(evidence) + case.offset, oracle.log_partition(evidence), **close)
        if not case.possible:
            for call in (
                model.marginals,
                model.mpe,
                lambda e: model.query(case.some(2), e),
                lambda e: model.sample(3, e),
            ):
                with pytest.raises(pb.ImpossibleEvidence):
                    call(evidence)
            continue
        marginals = model.marginals(evidence)
        for name, expected in oracle.marginals(evidence).items():
            np.testing.assert_allclose(marginals[name].values, expected, **close)
        for targets in (case.some(1), case.some(4)):
            table = model.query(targets, evidence)
            assert table.variables == tuple(targets)
            np.testing.assert_allclose(table.values, oracle.joint(targets, evidence), **close)


@ROUTES
@given(seed=seeds)
def test_most_probable_assignments(kind, target, seed):
    case = Case(kind, target, seed)
    evidence = case.given if case.possible else {}
    hard = {name for name, value in evidence.items() if not isinstance(value, pb.Likelihood)}
    for over in (None, case.some(4)):
        names = over or [name for name in case.model.visible if name not in hard]
        best = case.model.mpe(evidence, over)
        assert list(best.assignment) == names
        assert best.exact
        np.testing.assert_allclose(best.log_prob, case.oracle.best_log_prob(names, evidence), **close)
        attained = case.oracle.log_table(names, evidence)[tuple(best.assignment.values())]
        np.testing.assert_allclose(attained - case.oracle.log_partition(), best.log_prob, **close)


@ROUTES
@given(seed=seeds)
def test_rows_with_missing_cells(kind, target, seed):
    case = Case(kind, target, seed)
    rows = case.rows()
    expected = np.array([case.oracle.log_prob(row) for row in rows])
    frame = pd.DataFrame(rows, columns=case.names[::-1], dtype=float)
    np.testing.assert_allclose(case.model.log_prob(frame), expected, **close)
    np.testing.assert_allclose(case.model.log_prob(rows[0]), expected[0], **close)

    filled = case.model.impute(frame[expected > -math.inf])
    for index, whole in filled.iterrows():
        assert rows[index].items() <= whole.to_dict().items()
        assert case.oracle.log_prob(whole.to_dict()) > -math.inf
        modes = {name: int(p.argmax()) for name, p in case.oracle.marginals(rows[index]).items()}
        if case.oracle.log_prob(modes) > -math.inf:
            for name, p in case.oracle.marginals(rows[index]).items():
                assert p[int(whole[name])] == pytest.approx(p.max())
    if (expected == -math.inf).any() and frame[expected == -math.inf].isna().any(axis=None):
        with pytest.raises(pb.ImpossibleEvidence, match="Row"):
            case.model.impute(frame)


@ROUTES
@pytest.mark.parametrize("seed", range(6))
def test_draws_follow_the_posterior(kind, target, seed):
    case = Case(kind, target, seed)
    evidence = case.given if case.possible and seed else {}
    draws = case.model.sample(20_000, evidence, seed=seed)
    assert list(draws) == list(case.model.variables)
    assert draws.equals(case.model.sample(20_000, evidence, seed=seed))
    expected = case.oracle.joint(case.names, evidence) * len(draws)
    counts = np.zeros(expected.shape)
    np.add.at(counts, tuple(draws[case.names].to_numpy().T), 1)
    assert not counts[expected == 0].any()
    common = expected >= 5
    statistic = ((counts - expected)[common] ** 2 / expected[common]).sum()
    assert stats.chi2.sf(statistic, common.sum()) > 1e-4


@ROUTES
def test_models_pickle_and_cannot_be_changed(kind, target):
    case = Case(kind, target, 2)
    before = case.model.marginals().posterior.flat
    copy = pickle.loads(pickle.dumps(case.model))
    assert (type(copy), copy.size, copy.latent) == (type(case.model), case.model.size, case.model.latent)
    np.testing.assert_allclose(copy.marginals().posterior.flat, before, **close)
    with pytest.raises(AttributeError, match="cannot be changed"):
        copy.latent = ()
