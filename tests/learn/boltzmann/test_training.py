import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from tests.oracle import Oracle

TRUTH = pb.RBM([[4, 0], [4, 0], [4, -4], [0, -4], [0, -4]], [-2, -2, 0, 2, 2], [-6, 6])


def draws(count, seed=0):
    return TRUTH.sample(count, seed=seed)[list(TRUTH.visible)]


def divergence(learned):
    p, q = (Oracle(model).joint(TRUTH.visible) for model in (TRUTH, learned))
    return (p * np.log(p / q)).sum()


@pytest.mark.parametrize("options", [{}, {"method": "cd"}, {"method": "cd", "k": 3}])
def test_a_known_machine_is_recovered(options):
    valid = draws(300, seed=1)
    learned = pb.learn.rbm(draws(8000).to_numpy(), valid.to_numpy(), hidden=4, epochs=20, seed=0, **options)
    assert divergence(learned) < 0.02
    assert learned.history["valid"].iloc[-1] == pytest.approx(learned.log_prob(valid).mean())
    assert learned.history["train"].iloc[-1] > learned.history["train"].iloc[0]


def test_missing_cells_are_not_taken_for_zeros():
    data = draws(8000)
    learned = pb.learn.rbm(data.mask(np.random.default_rng(0).random(data.shape) < 0.25), hidden=4, epochs=16, seed=0)
    assert divergence(learned) < 0.04


def test_training_goes_on_from_a_given_machine_and_leaves_it_alone():
    start = pb.RBM(TRUTH.weights / 2)
    assert divergence(pb.learn.parameters(start, draws(4000), epochs=20, seed=0)) < 0.03 < divergence(start)
    assert (start.weights == TRUTH.weights / 2).all()


def test_a_seed_fixes_the_result_and_labels_are_kept():
    data = pd.DataFrame({"h0": ["no", "yes"] * 10, "b": [True, False] * 10})
    first, second, other = (pb.learn.rbm(data, hidden=2, epochs=3, seed=seed) for seed in (1, 1, 2))
    assert (first.weights == second.weights).all()
    assert (first.weights != other.weights).any()
    assert first.visible == ("h0", "b")
    assert first.variables["h0"].states == ("no", "yes")


def test_a_large_machine_reports_pseudo_likelihood():
    data = np.repeat(np.random.default_rng(0).integers(0, 2, (400, 3)), 5, axis=1)
    learned = pb.learn.rbm(data, hidden=12, epochs=40, seed=0)
    changes = [learned.free_energy(data) - learned.free_energy(data ^ flip) for flip in np.eye(15, dtype=int)]
    assert learned.history["train_pseudo"].iloc[-1] == pytest.approx(-np.logaddexp(0, changes).sum(0).mean(), rel=0.1)


def test_grey_values_are_refused_with_advice():
    with pytest.raises(pb.InvalidQuery, match="threshold"):
        pb.learn.rbm(np.random.default_rng(0).random((50, 3)))
