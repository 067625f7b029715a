"""Most probable assignments that need a search, their approximations, and rows with many gaps."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.io import loadmat
from scipy.special import logsumexp

import pgmbridge as pb
from pgmbridge.inference.boltzmann.search import Landscape
from tests.oracle import Oracle


@given(seed=st.integers(0, 10**6), scale=st.sampled_from([0.1, 1, 3, 300]))
def test_the_search_on_an_rbm_agrees_with_enumeration(seed, scale):
    rng = np.random.default_rng(seed)
    weights = scale * rng.normal(size=rng.integers(1, 8, 2)).round(seed % 3)
    rbm = pb.RBM(weights, -weights.sum(1) / 2, -weights.sum(0) / 2)  # centred, so that modes compete
    oracle, names = Oracle(rbm), list(rbm.variables)
    evidence = {names[0]: pb.Likelihood([1, 3])} if seed % 2 else {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Landscape, "local_search", lambda self: np.zeros(len(self._bias)))
        for over in (rbm.visible, rbm.latent, names, names[1:], names[:-1], names[::2]):
            best = rbm.mpe(evidence, over)
            attained = oracle.log_table(over, evidence)[tuple(best.assignment.values())] - oracle.log_partition()
            assert (attained, best.log_prob) == pytest.approx((oracle.best_log_prob(over, evidence),) * 2, abs=1e-9)


def test_an_rbm_with_too_many_visible_units_to_list():
    parts = [pb.catalog.random_rbm(12, 2, seed=seed) for seed in range(4)]
    weights = np.block([[part.weights * (i == j) + 1e-13 for j in range(4)] for i, part in enumerate(parts)])
    rbm = pb.RBM(weights, *(np.hstack([getattr(p, side) for p in parts]) for side in ("visible_bias", "hidden_bias")))
    expected = sum(Oracle(part).best_log_prob(part.visible) for part in parts)
    assert rbm.mpe().log_prob == pytest.approx(expected)
    assert rbm.mpe(method="local-search").log_prob == pytest.approx(expected, abs=0.1)


def test_a_large_rbm_is_refused_with_a_way_out():
    rbm = pb.catalog.random_rbm(200, 100, 0.3)
    with pb.settings.using(seconds=1), pytest.raises(pb.TooLarge, match="method='search'"):
        rbm.mpe()
    good = rbm.mpe(method="local-search")
    assert not good.exact
    assert good.log_weight == pytest.approx(-rbm.free_energy(good.assignment))
    assert good.log_weight > -rbm.free_energy(np.random.default_rng(0).integers(2, size=(999, 200))).min()


def test_an_assignment_does_not_need_the_partition_function():
    rbm = pb.catalog.random_rbm(200, 100)
    best = rbm.mpe(dict.fromkeys(rbm.visible[1:], 0))
    assert best.assignment == {"v0": rbm.free_energy(np.eye(2, 200)[::-1] * (np.arange(200) == 0)).argmin()}
    assert "log_weight" in repr(best)
    with pytest.raises(pb.TooLarge, match="partition function"):
        best.log_prob  # noqa: B018


@pytest.mark.parametrize("kind", ["bn", "mn", "rbm"])
def test_max_product_reads_the_best_complete_assignment(kind):
    model = pb.catalog.random_model(kind, 6, seed=3)
    oracle, over = Oracle(model), list(model.variables)[:2]
    found, whole = model.mpe(over=over, method="max-product"), np.unravel_index(oracle.logs.argmax(), oracle.logs.shape)
    assert (tuple(found.assignment.values()), found.exact) == (whole[:2], False)
    assert found.log_prob == pytest.approx(oracle.log_prob(found.assignment))
    assert model.mpe(over=model.variables, method="max-product").exact


@pytest.mark.parametrize("shape", [(9, 4), (4, 9)])
@pytest.mark.parametrize("scale", [1, 400])
def test_rbm_rows_with_gaps_in_both_layers(shape, scale, monkeypatch):
    monkeypatch.setattr("pgmbridge.inference.boltzmann.enumeration._BLOCK", 100)
    rbm, rng = pb.catalog.random_rbm(*shape, scale), np.random.default_rng(0)
    oracle, cells = Oracle(rbm), rng.choice([0, 1, math.nan], (20, 13))
    frame = pd.DataFrame(cells, columns=list(rbm.variables))
    for row, log_prob, filled in zip(cells, rbm.log_prob(frame), rbm.impute(frame).to_numpy(), strict=True):
        logs = oracle.logs[tuple(slice(None) if math.isnan(cell) else int(cell) for cell in row)]
        assert log_prob == pytest.approx(logsumexp(logs) - oracle.log_partition())
        modes = [logsumexp(np.moveaxis(logs, k, 0).reshape(2, -1), axis=1).argmax() for k in range(logs.ndim)]
        assert filled[np.isnan(row)].tolist() == modes


@pytest.mark.parametrize("kind", ["spn", "bn"])
def test_cells_that_clash_take_one_tree(kind):
    def case(a, b, mean):
        return pb.Indicator("a", a) * pb.Indicator("b", b) * pb.Gaussian("x", mean)

    spn = pb.SPN(pb.Sum([case(0, 1, 5), case(0, 2, 6), case(1, 0, 7), case(2, 0, 8)], [27, 24, 25, 23]))
    filled = pb.convert(spn, kind).impute(pd.DataFrame({"a": [None, 2], "b": None, "x": None}))
    np.testing.assert_allclose(filled, [[0, 1, (27 * 5 + 24 * 6 + 25 * 7 + 23 * 8) / 99], [2, 0, 8]])


@pytest.mark.parametrize("seed", range(8))
def test_the_first_box_holds_the_best_assignment(seed):
    rbm = pb.catalog.random_rbm(4, 9, scale=3, seed=seed)
    oracle = Oracle(rbm)
    logs = oracle.log_table(rbm.latent)
    best = dict(zip(rbm.latent, np.unravel_index(logs.argmax(), logs.shape), strict=True))
    low, high = Landscape(rbm.structure, np.arange(13) >= 4)._first_box(logs.max(), step=5)
    means = [oracle.joint([name], best)[1] for name in rbm.visible]
    assert ((low <= means) & (means <= high)).all()
    assert (high - low).min() < 1


def test_the_most_probable_image_of_a_trained_rbm(shared_data):
    numbers = loadmat(shared_data / "other" / "rbm" / "mnistvh.mat")
    rbm = pb.RBM(numbers["vishid"], numbers["visbiases"].ravel(), numbers["hidbiases"].ravel())
    with pb.settings.using(seconds=1e4):
        best = rbm.mpe()
    neighbours = np.abs(np.eye(784) - list(best.assignment.values()))
    assert best.log_weight > -rbm.free_energy(neighbours).min()
    assert best.log_weight >= rbm.mpe(method="max-product").log_weight - 1e-9
