import itertools
import math

import numpy as np
import pytest
from scipy.special import rel_entr

import pgmbridge as pb
from tests.oracle import Oracle


def coin(states, probabilities):
    return pb.BayesianNetwork({"coin": states}, tables={"coin": probabilities})


def chain(n, last):
    names = [f"x{i}" for i in range(n)]
    tables = {name: [[0.9, 0.1], [0.2, 0.8]] for name in names} | {"x0": [0.5, 0.5], names[-1]: last}
    return pb.BayesianNetwork(dict.fromkeys(names, (0, 1)), {v: [u] for u, v in itertools.pairwise(names)}, tables)


@pytest.mark.parametrize("kinds", [("bn", "mn"), ("fg", "spn"), ("spn", "bn")])
@pytest.mark.parametrize("zeros", [0.0, 0.15])
def test_exact_and_sampled_figures_agree_with_enumeration(kinds, zeros):
    a = pb.catalog.random_model(kinds[0], n=5, zeros=zeros, seed=1)
    b = pb.catalog.random_model(kinds[1], n=4, seed=2)
    exact, sampled = pb.distance(a, b), pb.distance(a, b, method="sample", n=4000)
    p, q = (Oracle(model).joint(exact.variables) for model in (a, b))
    wanted = {"kl": rel_entr(p, q).sum(), "reverse_kl": rel_entr(q, p).sum(), "total_variation": abs(p - q).sum() / 2}
    assert (exact.exact, sampled.exact, len(exact.variables)) == (True, False, 4)
    for name, value in wanted.items():
        assert getattr(exact, name) == pytest.approx(value)
        assert getattr(sampled, name) == pytest.approx(value, abs=4 * getattr(sampled, f"{name}_error"))


def test_error_bars_match_the_spread_between_seeds():
    a, b = (pb.catalog.chain(6, seed=seed) for seed in (0, 1))
    runs = [pb.distance(a, b, method="sample", n=300, seed=seed) for seed in range(60)]
    assert np.std([run.kl for run in runs]) == pytest.approx(np.mean([run.kl_error for run in runs]), rel=0.3)
    assert runs[0] == pb.distance(a, b, method="sample", n=300)


@pytest.mark.parametrize("kind", ["bn", "mn", "fg", "spn"])
def test_a_conversion_is_at_no_distance(kind):
    rbm = pb.catalog.small_rbm()
    result = pb.distance(rbm, pb.convert(rbm, kind))
    assert result.variables == rbm.visible
    assert max(result.kl, result.reverse_kl, result.total_variation) < 1e-12
    assert pb.distance(rbm, pb.convert(rbm, kind), method="sample", n=100).total_variation == 0


@pytest.mark.parametrize("method", ["exact", "sample"])
def test_states_match_by_label(method):
    two = coin(["H", "T"], [0.3, 0.7])
    assert pb.distance(two, coin(["T", "H"], [0.7, 0.3]), method=method).total_variation < 1e-15
    result = pb.distance(two, coin(["edge", "T", "H"], [0.5, 0.35, 0.15]), method=method)
    assert (result.kl, result.total_variation) == pytest.approx((math.log(2), 0.5), abs=0.03)
    assert result.reverse_kl == math.inf


def test_underflow_is_not_mistaken_for_a_zero():
    fair, steep = coin([0, 1], [0.5, 0.5]), pb.MarkovNetwork.from_energies({"coin": [0, 1]}, [("coin", [0, 2000])])
    assert pb.distance(fair, steep).kl == pytest.approx(1000 - math.log(2))
    assert pb.distance(fair, steep, method="sample").kl == pytest.approx(1000, rel=0.05)
    assert pb.distance(steep, coin([0, 1], [1, 0])).kl == math.inf


def test_an_infinite_divergence_is_found_though_no_draw_shows_it():
    rare, never = chain(40, [[1 - 1e-12, 1e-12], [0.5, 0.5]]), chain(40, [[1, 0], [0.5, 0.5]])
    result = pb.distance(rare, never, n=500)
    assert (result.exact, result.kl, result.may_be_infinite) == (False, math.inf, ())
    assert result.reverse_kl < 1e-9
    unsure = pb.distance(rare, pb.convert(never, "spn"), n=500)
    assert unsure.may_be_infinite == ("kl",)
    assert "rare event" in repr(unsure)


def test_continuous_variables_and_counts():
    a = pb.SPN(pb.Gaussian("x", 0, 1) * pb.Poisson("k", 2))
    b = pb.SPN(pb.Poisson("k", 3) * pb.Gaussian("x", 1, 1))
    result = pb.distance(a, b)
    assert result.kl == pytest.approx(0.5 + 2 * math.log(2 / 3) + 1, abs=4 * result.kl_error)
    result = pb.distance(a, b, over="x")
    assert result.total_variation == pytest.approx(math.erf(0.5 / math.sqrt(2)), abs=4 * result.total_variation_error)
    assert result.total_variation_error < 0.003


@pytest.mark.parametrize(
    ("other", "options", "words"),
    [
        (lambda: pb.catalog.asia(), {}, "no shared variable"),
        (lambda: coin([0, 1], [0.5, 0.5]), {}, "none in common"),
        (lambda: pb.SPN(pb.Gaussian("coin", 0, 1)), {}, "discrete in one model and continuous"),
        (lambda: coin(["H"], [1]), {"n": 1}, "`n` must be a whole number"),
        (lambda: "asia", {}, "two models"),
    ],
)
def test_bad_pairs(other, options, words):
    with pytest.raises(pb.InvalidQuery, match=words):
        pb.distance(coin(["H", "T"], [0.5, 0.5]), other(), **options)


def test_an_oversized_enumeration_is_refused():
    with pytest.raises(pb.TooLarge, match="sample"):
        pb.distance(pb.catalog.chain(60), pb.catalog.chain(60, seed=1), method="exact")


@pytest.mark.parametrize("method", ["auto", "exact", "sample"])
def test_a_model_too_wide_to_normalise_is_advised_no_method(method):
    grid = pb.catalog.grid(40, 40)
    with pytest.raises(pb.TooLarge, match="partition function") as raised:
        pb.distance(grid, grid, method=method)
    assert "method" not in str(raised.value)


def test_too_many_assignments_are_advised_a_method_that_works():
    model = chain(60, [[0.5, 0.5], [0.5, 0.5]])
    with pytest.raises(pb.TooLarge, match="method='sample'"):
        pb.distance(model, model, method="exact")
    assert pb.distance(model, model, method="sample", n=10).kl == 0
