import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pgmbridge as pb
from pgmbridge.io.pgmb import load_checkpoint, save_checkpoint

PIXELS = {str(v): [0, 1] for v in range(60)}


def pictures(count, seed):
    """Four shapes on 20 pixels, beside 40 that are nearly always blank."""
    rng = np.random.default_rng(seed)
    shapes = np.hstack([np.random.default_rng(0).choice([0.1, 0.9], (4, 20)), np.full((4, 40), 0.01)])
    return (rng.random((count, 60)) < shapes[rng.integers(4, size=count)]).astype(int)


def wide(leaf, states=PIXELS):
    return pb.SPN(pb.Sum([pb.Product([leaf(name) for name in states]) for _ in range(12)], np.ones(12)), states)


def far(indicators=False):
    rng = np.random.default_rng(1)
    if indicators:
        return wide(lambda name: pb.Sum([pb.Indicator(name, 0), pb.Indicator(name, 1)], rng.dirichlet([8, 8])))
    return wide(lambda name: pb.Categorical(name, rng.dirichlet([8, 8])))


def streamed(start, rows, method="bmm", **options):
    learner = pb.learn.OnlineLearner(start, method, seed=0, **options)
    learner.update(rows)
    return learner.model


LEARNERS = {
    **{m: lambda s, d, m=m: pb.learn.parameters(s, d, m, seed=0) for m in ("em", "pgd", "eg", "sma", "cvb")},
    **{f"online {m}": lambda s, d, m=m: streamed(s, d, m) for m in ("bmm", "em", "sgd", "eg")},
    **{f"parts {m}": lambda s, d, m=m: pb.learn.distributed([d[:500], d[500:]], s, m, seed=0) for m in ("bmm", "em")},
}


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("start", ["far", "indicators", "alike"])
def test_a_poor_start_does_not_end_in_independent_variables(learner, start):
    model = wide(lambda name: pb.Categorical(name, [0.5, 0.5])) if start == "alike" else far(start == "indicators")
    train, test = pictures(1000, 1), pictures(500, 2)
    independent = stats.bernoulli(train.mean(axis=0)).logpmf(test).sum(axis=1).mean()
    assert LEARNERS[learner](model, train).log_prob(test).mean() > independent + 2


@pytest.mark.parametrize("learner", ["em", "sma", "online bmm", "parts bmm"])
def test_numeric_leaves_are_carried_to_the_scale_of_the_data(learner):
    rng = np.random.default_rng(0)
    heavy = rng.integers(2, size=1000)
    data = pd.DataFrame({"grams": rng.normal(3000 + 2000 * heavy, 200), "eggs": rng.poisson(20 + 40 * heavy)})
    products = [pb.Gaussian("grams", rng.normal(), 1) * pb.Poisson("eggs", rng.uniform(0.5, 1.5)) for _ in range(6)]
    assert LEARNERS[learner](pb.SPN(pb.Sum(products, np.ones(6))), data).log_prob(data).mean() > -11.5  # truth -10.9


def test_a_trained_model_is_not_moved_by_a_sorted_stream_nor_any_without_place():
    rows = pictures(1000, 1)
    trained, ordered = pb.learn.parameters(far(), rows), rows[np.lexsort(rows.T[:20])][:150]
    placed, left = (streamed(trained, ordered, place=place).log_prob(rows) for place in (True, False))
    assert (placed == left).all()
    first = pb.learn.parameters(far(), rows, iterations=1, place=False).history["train"][0]
    assert first == pytest.approx(far().log_prob(rows).mean())


def test_a_start_is_judged_by_the_weight_of_the_rows(monkeypatch):
    monkeypatch.setattr("pgmbridge.learn.circuits.placement.announce", lambda *_: pytest.fail("moved"))
    rows = np.random.default_rng(0).normal(50, 1, (2000, 1))
    weights = np.ones(2000)
    rows[1], weights[1] = 0.5, 1e5
    start = pb.SPN(0.5 * pb.Gaussian("x", 0, 1) + 0.5 * pb.Gaussian("x", 1, 1))
    first = pb.learn.parameters(start, rows, weights=weights, iterations=1).history["train"][0]
    assert first == pytest.approx(np.average(start.log_prob(rows), weights=weights))


def test_placing_depends_neither_on_chunks_nor_on_a_checkpoint(tmp_path):
    rows, learner = pictures(200, 1), pb.learn.OnlineLearner(far())
    for chunk in np.split(rows, [1, 60, 100]):
        learner.update(chunk)
        learner.save(tmp_path / "l.pgmb")
        learner = pb.learn.OnlineLearner.load(tmp_path / "l.pgmb")
    assert (learner.log_prob(rows) == streamed(far(), rows).log_prob(rows)).all()


@pytest.mark.parametrize("name", ["trial_tables", "trial_cells", "trial_numbers"])
@pytest.mark.parametrize("damage", [lambda a: a[1:], lambda a: -1 - a, lambda a: a + np.inf])
def test_a_damaged_trial_is_refused(name, damage, tmp_path):
    learner = pb.learn.OnlineLearner(3, seed=0)
    learner.update(np.eye(3))
    learner.save(path := tmp_path / "l.pgmb")
    model, options, arrays = load_checkpoint(path)
    save_checkpoint(model, path, options, arrays | {name: damage(arrays[name])})
    with pytest.raises(pb.FormatError):
        pb.learn.OnlineLearner.load(path)


@pytest.mark.parametrize("learner", ["em", "online bmm", "online em", "parts bmm"])
@pytest.mark.parametrize("outlier", [30, 1e6])
def test_an_outlier_moves_nothing(learner, outlier, monkeypatch):
    monkeypatch.setattr("pgmbridge.learn.circuits.placement.announce", lambda *_: pytest.fail("moved"))
    rows = np.random.default_rng(0).normal(size=(1000, 1))
    rows[50] = outlier
    start = pb.SPN(0.5 * pb.Gaussian("x", 0, 1) + 0.5 * pb.Gaussian("x", 1, 1))
    assert LEARNERS[learner](start, rows).log_prob(rows[500:]).mean() > -2.2
