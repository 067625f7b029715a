"""The numbers of Bayesian networks with decision diagrams and leaves over numbers."""

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture

import pgmbridge as pb
from tests.learn.circuits.test_parameters import mixed_dag
from tests.learn.gaps import with_gaps

X = pb.Variable("x", kind="continuous")


def mixture(means, **more):
    leaves = [pb.Gaussian("x", mean, 1) for mean in means]
    tables = {"class": [0.5, 0.5], "x": pb.Decision("class", leaves)} | more
    return pb.BayesianNetwork(
        {"class": ["a", "b"], "x": X} | dict.fromkeys(more, (0, 1)),
        dict.fromkeys(more, "class"),
        tables,
        latent="class",
    )


def hybrid(shift):
    """A table, a diagram with a shared leaf, and Gaussian, Poisson and histogram leaves."""
    shared = pb.Decision("a", [[0.8 - shift, 0.2 + shift], [0.3, 0.7]])
    edges = [0, 0, 2, 5]
    tables = {
        "a": [0.4 + shift, 0.6 - shift],
        "b": [[0.7, 0.3], [0.2 + shift, 0.8 - shift]],
        "c": pb.Decision("b", [shared, [0.5 + shift, 0.5 - shift]]),
        "x": pb.Decision("c", [pb.Gaussian("x", -2 + shift, 1), pb.Gaussian("x", 2, 0.5 + shift)]),
        "n": pb.Decision("b", [pb.Poisson("n", 1 + shift), pb.Poisson("n", 6)]),
        "h": pb.Decision(
            "a", [pb.Histogram("h", edges, p) for p in ([0.7 - shift, 0.2, 0.1 + shift], [0.1, 0.3, 0.6])]
        ),
    }
    return pb.BayesianNetwork(
        dict.fromkeys("abc", (0, 1)) | {"x": X, "h": X, "n": pb.Variable("n", kind="count")}, {"b": "a"}, tables
    )


@pytest.mark.parametrize(("means", "method"), [((0, 1), "mle"), ((0, 0), "em")])
@pytest.mark.parametrize("more", [{}, {"flag": np.full((2, 2), 0.5)}], ids=["as a circuit", "as tables"])
def test_a_gaussian_mixture_agrees_with_scikit_learn(means, method, more):
    rng = np.random.default_rng(0)
    x = 1000 + np.append(rng.normal(0, 1, 300), rng.normal(6, 2, 700))
    fitted = pb.learn.parameters(mixture(means, **more), pd.DataFrame({"x": x}), method, seed=0, iterations=500)
    peer = GaussianMixture(2, tol=1e-9, reg_covar=0, max_iter=1000, random_state=0).fit(x[:, None])
    assert fitted.latent == ("class",)
    assert fitted.variables["class"].states == ("a", "b")
    assert sorted(fitted.query("class").values) == pytest.approx(sorted(peer.weights_), abs=2e-3)
    assert fitted.log_prob(pd.DataFrame({"x": x})).mean() == pytest.approx(peer.score(x[:, None]), abs=1e-4)


@pytest.mark.parametrize("gaps", [0, 0.3])
def test_a_hybrid_network_is_recovered(gaps):
    truth = hybrid(0)
    data, test = with_gaps(truth.sample(2000, seed=0), gaps), truth.sample(200, seed=1)
    fitted = pb.learn.parameters(hybrid(0.15), data, "dirichlet")
    assert fitted.history["objective"].diff().min() > -1e-10
    assert fitted.history["train"].iloc[0] < fitted.history["train"].iloc[-1] - 0.03
    assert abs(truth.log_prob(test) - fitted.log_prob(test)).mean() < 0.12
    assert fitted.history["train"].iloc[-1] == pytest.approx(fitted.log_prob(data).mean())


def test_the_three_ways_to_count_agree():
    spn = mixed_dag(0.3).normalized()
    bn, data = pb.convert(spn, "bn"), with_gaps(mixed_dag().sample(100, seed=0))
    by_flows = pb.learn.parameters(bn, data, "em", iterations=3)
    direct = pb.learn.parameters(pb.convert(bn, "spn"), data, iterations=3, smoothing=0, place=False)
    assert by_flows.log_prob(data) == pytest.approx(direct.log_prob(data))
    assert (by_flows.latent, by_flows.parents) == (bn.latent, bn.parents)
    complete = bn.sample(200, seed=0)
    followed = pb.learn.parameters(bn, complete, "em")
    by_tables = pb.learn.parameters(bn, complete.reindex(range(201)), "em", weights=[1] * 200 + [1e-9])
    assert followed.log_prob(complete) == pytest.approx(by_tables.log_prob(complete), abs=1e-6)
    assert followed.history["train"].iloc[-1] == pytest.approx(followed.log_prob(complete).mean())


def noisy_or(strengths, leak):
    tables = dict.fromkeys(strengths, (0.9, 0.1)) | {"effect": pb.NoisyOr(strengths, leak=leak)}
    return pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), tables=tables)


def test_a_noisy_or_of_many_causes_gets_its_strengths():
    strengths = {f"c{i}": 0.1 + 0.02 * i for i in range(30)}
    data = noisy_or(strengths, leak=0.05).sample(3000, seed=0)
    fitted = pb.learn.parameters(noisy_or(dict.fromkeys(strengths, 0.5), leak=0.5), data, iterations=30)
    off = dict.fromkeys(strengths, 0)
    escape = fitted.query("effect", off)[0]
    found = [1 - fitted.query("effect", off | {cause: 1})[0] / escape for cause in strengths]
    assert escape == pytest.approx(0.95, abs=0.05)
    assert found == pytest.approx([*strengths.values()], abs=0.17)
    assert np.corrcoef(found, [*strengths.values()])[0, 1] > 0.9


@pytest.mark.parametrize("reverse", [False, True])
def test_a_noisy_max_is_fitted_from_rows_with_gaps(reverse):
    def network(flu, cold, leak):
        step = -1 if reverse else 1
        fever = pb.NoisyMax({"flu": {1: flu[::step]}, "cold": {1: cold[::step]}}, leak[::step], reverse)
        states = {"flu": [0, 1], "cold": [0, 1], "fever": [0, 1, 2]}
        return pb.BayesianNetwork(states, tables={"flu": [0.6, 0.4], "cold": [0.5, 0.5], "fever": fever})

    truth = network([0.1, 0.3, 0.6], [0.5, 0.4, 0.1], [0.9, 0.07, 0.03])
    data = with_gaps(truth.sample(20_000, seed=0))
    fitted = pb.learn.parameters(network(*[[0.4, 0.3, 0.3]] * 3), data)
    assert fitted.structure.diagrams.is_noisy.all()
    assert fitted.table("fever") == pytest.approx(truth.table("fever"), abs=0.025)
    assert fitted.history["train"].iloc[-1] == pytest.approx(fitted.log_prob(data).mean())


def test_a_noisy_or_without_a_leak_refuses_an_effect_without_a_cause():
    with pytest.raises(pb.ImpossibleEvidence):
        pb.learn.parameters(noisy_or({"cause": 0.9}, leak=0), pd.DataFrame({"cause": [0, 1], "effect": [1, 1]}))
