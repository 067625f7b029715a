from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln, logsumexp

import pgmbridge as pb
from pgmbridge.core.data import encode
from pgmbridge.core.estimation import LeafMoments
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.fitting import METHODS
from pgmbridge.learn.circuits.optimizers import CircuitObjective
from pgmbridge.learn.circuits.parameters import Parameters
from tests import oracle
from tests.learn.gaps import with_gaps


def mixed_dag(shift=0.0):
    """Every kind of leaf, a shared sum, a shared leaf and weights that are not normalised."""
    shared = 2.0 * pb.Indicator("flag", "no") + (3.0 + shift) * pb.Indicator("flag", "yes")
    low, colour = pb.Gaussian("size", -2 + shift, 0.7 + shift), pb.Categorical("colour", [0.7, 0.2, 0.1])
    counts = 1.0 * pb.Poisson("visits", 1 + shift) + 2.0 * pb.Poisson("visits", 9)
    products = [
        shared * low * colour * counts,
        shared * pb.Gaussian("size", 3, 1.5) * pb.Categorical("colour", [0.1, 0.3, 0.6]) * pb.Poisson("visits", 4),
        pb.Categorical("flag", [0.9, 0.1]) * low * pb.Categorical("colour", [0.2, 0.6, 0.2]) * counts,
    ]
    return pb.SPN(pb.Sum(products, [3, 4 + shift, 2]), {"flag": ["no", "yes"], "colour": ["red", "green", "blue"]})


def conditional(model, data, target):
    return (model.log_prob(data) - model.log_prob(data.drop(columns=target))).mean()


@pytest.fixture(scope="module")
def data():
    return with_gaps(mixed_dag().sample(400, seed=0), 0.2)


@pytest.mark.parametrize("target", [None, "colour", "size"])
def test_gradients_match_finite_differences(data, target):
    model = mixed_dag(0.3)
    circuit, p = model.structure, Parameters(model.structure)
    targets = target and model.variables.positions(target)
    slope = CircuitObjective(p, Cases.of(encode(model.variables, data)), {}, targets).slope(circuit)

    def value(weights, params):
        weights = np.where(np.arange(len(weights)) < p.tabled, weights, weights / p.totals(weights))
        other = pb.SPN.from_structure(model.variables, p.circuit(weights, params))
        return conditional(other, data, target) if target else other.log_prob(data).mean()

    weights, params, h = p.weights(circuit), circuit.params, 1e-5
    assert slope.value == pytest.approx(value(weights, params))
    by_weight = [value(weights + e, params) - value(weights - e, params) for e in h * np.diag(weights)]
    np.testing.assert_allclose(slope.gain - slope.loss, np.array(by_weight) / (2 * h), atol=1e-7)
    old = LeafMoments.of(circuit)
    flow, first, second = (slope.leaves[0] - slope.leaves[1])[2 * circuit.at[old.leaves, None] + np.arange(3)].T
    for k, e in enumerate(h * np.eye(len(old.leaves))):
        by_mean = value(weights, old.params(old.means + e, old.stds)) - value(
            weights, old.params(old.means - e, old.stds)
        )
        assert first[k] / old.stds[k] ** 2 == pytest.approx(by_mean / (2 * h), abs=1e-7)
        if not old.is_positive[k]:
            wider, narrower = (value(weights, old.params(old.means, old.stds * (1 + d))) for d in (e, -e))
            assert second[k] / old.stds[k] ** 2 - flow[k] == pytest.approx((wider - narrower) / (2 * h), abs=1e-7)


def test_an_em_step_matches_enumeration():
    """A weight's expected count is its derivative in logs, here taken of the enumerated table."""
    model = pb.catalog.random_spn(4, states=(2, 3), seed=3).normalized()
    frame, p = model.sample(50, seed=1), Parameters(model.structure)
    cases = tuple(encode(model.variables, frame).astype(int))

    def total(weights):
        return oracle.log_weights(pb.SPN.from_structure(model.variables, p.circuit(weights, np.empty(0))))[cases].sum()

    weights = p.weights(model.structure)
    counts = np.array([total(weights + e) - total(weights - e) for e in 1e-5 * np.diag(weights)]) / 2e-5 + 0.5
    learned = pb.learn.parameters(model, frame, iterations=1, smoothing=0.5)
    np.testing.assert_allclose(p.weights(learned.structure), counts / p.totals(counts), atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_no_method_lowers_its_objective(data, method, seed):
    learned = pb.learn.parameters(mixed_dag(), data, method, start="random", seed=seed, iterations=25, smoothing=0.3)
    objective = learned.history["objective"].dropna()
    assert objective.diff().min() > -1e-10
    assert objective.iloc[-1] > objective.iloc[0] + 0.01
    assert learned.log_prob(data).mean() == pytest.approx(learned.history["train"].iloc[-1])
    assert learned.log_partition() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("method", METHODS)
def test_a_known_model_is_recovered(method):
    truth = mixed_dag()
    train, test = with_gaps(truth.sample(3000, seed=1), 0.1), truth.sample(3000, seed=2)
    start, learned = mixed_dag(0.8), pb.learn.parameters(mixed_dag(0.8), train, method, iterations=150)
    assert (truth.log_prob(test) - start.log_prob(test)).mean() > 0.2
    assert (truth.log_prob(test) - learned.log_prob(test)).mean() < 0.012
    np.testing.assert_allclose(learned.structure.params, truth.structure.params, atol=0.25)


def test_cvb_is_exact_where_nothing_is_hidden():
    coin = pb.SPN(pb.Categorical("x", [0.25, 0.75]), {"x": [0, 1]})
    learned = pb.learn.parameters(coin, pd.DataFrame({"x": [0] * 7 + [1] * 3}), "cvb", prior=4, smoothing=0)
    np.testing.assert_allclose(learned.query("x").values, [8 / 14, 6 / 14])
    evidence = gammaln([8, 6]).sum() - gammaln(14) - gammaln([1, 3]).sum() + gammaln(4)
    assert 10 * learned.history["objective"].iloc[-1] == pytest.approx(evidence)


@pytest.mark.parametrize("method", ["em", "pgd", "eg", "sma"])
def test_discriminative_training_beats_generative_training_of_a_wrong_model(method):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    echo = y ^ (rng.random(600) < 0.3)  # naive Bayes counts its three copies as three witnesses
    frame = pd.DataFrame({"y": y, "a": echo, "b": echo, "c": echo, "x": y + rng.normal(size=600)})
    classes = [
        pb.Product([pb.Indicator("y", k), pb.Gaussian("x"), *(pb.Categorical(v, [0.5, 0.5]) for v in "abc")])
        for k in (0, 1)
    ]
    generative = pb.learn.parameters(pb.SPN(pb.Sum(classes), dict.fromkeys("yabc", (0, 1))), frame)
    learned = pb.learn.parameters(generative, frame, method, targets="y")
    best = -np.logaddexp(0, -(2 * y - 1) * ((2 * echo - 1) * np.log(7 / 3) + frame["x"] - 0.5)).mean()
    assert conditional(learned, frame, "y") == pytest.approx(learned.history["train"].iloc[-1])
    assert conditional(learned, frame, "y") > best - 0.005 > conditional(generative, frame, "y") + 0.05


def test_validation_data_choose_the_iterate():
    truth, model = pb.catalog.random_spn(8, seed=1), pb.catalog.random_spn(8, width=4, seed=2)
    train, valid = truth.sample(40, seed=1), truth.sample(500, seed=2)
    learned = pb.learn.parameters(model, train, valid=valid)
    assert learned.history["valid"].idxmax() < learned.history.index[-1] < 100
    assert learned.log_prob(valid).mean() == pytest.approx(learned.history["valid"].max())


def test_statistics_add_up_over_cases(data):
    circuit = replace(mixed_dag().structure.normalized, log_scale=0.0)
    p, cells = Parameters(circuit), encode(mixed_dag().variables, data)
    parts = p.maximize(circuit, p.expect(circuit, cells[:, :150]) + p.expect(circuit, cells[:, 150:]))
    whole = p.maximize(circuit, p.expect(circuit, cells))
    np.testing.assert_allclose(p.weights(parts), p.weights(whole))
    np.testing.assert_allclose(parts.params, whole.params)


@pytest.mark.parametrize("method", METHODS)
def test_zeros_stay_and_an_impossible_row_is_named(method):
    asia = pb.catalog.asia()
    spn, frame = pb.convert(asia, "spn"), asia.sample(200, seed=0)
    learned = pb.learn.parameters(spn, frame, method, iterations=5, start="random", seed=0)
    np.testing.assert_array_equal(oracle.log_weights(learned) > -np.inf, oracle.log_weights(spn) > -np.inf)
    assert logsumexp(oracle.log_weights(learned)) == pytest.approx(0, abs=1e-12)
    frame.loc[17, ["lung", "either"]] = "yes", "no"
    with pytest.raises(pb.ImpossibleEvidence, match="Row 17 of the data"):
        pb.learn.parameters(spn, frame, method)
    with pytest.raises(pb.ImpossibleEvidence, match="Row 17 of the validation data"):
        pb.learn.parameters(spn, frame[:10], method, valid=frame)


def test_gaussians_keep_their_digits_far_from_zero_and_never_collapse():
    values = 1e9 + np.random.default_rng(0).normal(size=500)
    fitted = pb.learn.parameters(pb.SPN(pb.Gaussian("x")), pd.DataFrame({"x": values})).structure.params
    np.testing.assert_allclose(fitted - [1e9, 0], [values.mean() - 1e9, values.std()], atol=1e-5)
    pair = pb.SPN(0.5 * pb.Gaussian("x", 0) + 0.5 * pb.Gaussian("x", 5))
    rounded = pb.learn.parameters(pair, pd.DataFrame({"x": [0.0] * 50 + [8, 9, 10, 11] * 10}))
    assert rounded.structure.params[1] == pytest.approx(0.5)


def test_a_variable_without_a_column_keeps_its_numbers(data):
    learned = pb.learn.parameters(mixed_dag(), data.drop(columns="size"), iterations=3).structure
    gaussian = ~LeafMoments.of(learned).is_positive
    np.testing.assert_array_equal(learned.params.reshape(-1, 2)[gaussian], [[-2, 0.7], [3, 1.5]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "emm"}, "Did you mean 'em'"),
        ({"method": "cvb", "targets": "flag"}, "choose another method"),
        ({"targets": "color"}, "Did you mean 'colour'"),
        ({"targets": []}, "is empty"),
        ({"targets": "size"}, "no values of the targets 'size'"),
        ({"learning_rate": 0}, "`learning_rate` must be a number above 0"),
        ({"iteration": 3}, "Did you mean 'iterations'"),
    ],
)
def test_bad_options_are_refused(data, options, message):
    with pytest.raises(pb.InvalidQuery, match=message):
        pb.learn.parameters(mixed_dag(), data.drop(columns="size"), **options)
