import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.extensions.neural import export as neural
from pgmbridge.inference.circuit.flows import FlowPass
from tests.oracle import Oracle

torch = pytest.importorskip("torch", reason="needs the torch extra")

from pgmbridge.extensions.neural import layers  # noqa: E402


def mixed():
    def case(shift):
        wide = np.arange(60.0) ** shift
        leaves = [
            pb.Gaussian("x", shift, 1 + shift),
            pb.Poisson("n", 1 + shift),
            pb.Categorical("w", wide / wide.sum()),
        ]
        return pb.Product([*leaves, pb.Indicator("class", shift % 2)])

    return pb.SPN(pb.Sum([case(shift) for shift in range(4)], [1, 2, 0, 4]))


MODELS = {
    "dense": lambda: pb.catalog.random_spn(6, states=(2, 4), width=3),
    "zeros": lambda: pb.catalog.random_spn(5, states=3, width=2, zeros=0.7, seed=3),
    "traced": lambda: pb.convert(pb.catalog.asia(), "spn"),
    "unnormalised": pb.catalog.two_variable_spn,
    "mixed": mixed,
    "leaf": lambda: pb.SPN(pb.Categorical("x", [0.2, 0.0, 0.8])),
}


@pytest.fixture(params=MODELS)
def spn(request):
    return MODELS[request.param]()


def cases(spn, count=60):
    """Cells with gaps, among which are impossible cases if the model has zeros."""
    rng, x = np.random.default_rng(0), pb.to_torch(spn).encode(spn.sample(count, seed=0)).numpy().copy()
    x[count // 2 :] = rng.permuted(x[count // 2 :], axis=0)
    return torch.tensor(np.where(rng.random(x.shape) < 0.25, np.nan, x))


def test_values_match_the_engine(spn):
    module, x = pb.to_torch(spn), cases(spn)
    expected = spn.engine.log_weights(x.numpy().T) - spn.log_partition()
    np.testing.assert_allclose(module(x).detach(), expected, atol=1e-12)
    np.testing.assert_allclose(module.float()(x).detach(), expected, atol=1e-4)
    assert module(x[:0]).shape == (0,)


def test_values_match_enumeration():
    spn = MODELS["zeros"]()
    oracle = Oracle(spn)
    logs = pb.to_torch(spn)(oracle.assignments(oracle.names)).detach().numpy()
    assert (logs == -math.inf).any()
    np.testing.assert_allclose(logs, oracle.logs.ravel() - oracle.log_partition(), atol=1e-12)


def test_gradients_are_the_engines_flows(spn):
    module, x, c = pb.to_torch(spn), cases(spn), spn.structure.normalized
    module(x).sum().backward()
    flows = FlowPass(c).flows(x.numpy().T)
    for layer in module.layers:
        if isinstance(layer, layers.Distributions):
            is_sum = isinstance(layer, layers.SumLayer)
            first, counts, shares = (c.start, flows.edges, c.weights) if is_sum else (c.at, flows.tables, c.tables)
            at = first[layer.nodes][..., None] + np.arange(layer.logits.shape[2])
            expected = counts[at] - shares.linear[at] * counts[at].sum(axis=2, keepdims=True)
            np.testing.assert_allclose(layer.logits.grad, expected, atol=1e-10)
        elif isinstance(layer, layers.GaussianLayer):
            at = c.at[layer.nodes]
            flow, first, second = np.moveaxis(flows.statistics.reshape(-1, 4)[:, :3][at // 2], 2, 0)
            np.testing.assert_allclose(layer.mean.grad, first / c.params[at + 1] ** 2, atol=1e-10)
            np.testing.assert_allclose(layer.log_std.grad, second / c.params[at + 1] ** 2 - flow, atol=1e-10)
        elif isinstance(layer, layers.PoissonLayer):
            np.testing.assert_allclose(
                layer.log_rate.grad, flows.statistics.reshape(-1, 4)[:, :3][c.at[layer.nodes] // 2, 1], atol=1e-10
            )


@pytest.mark.parametrize("precision", ["float", "double"])
def test_a_branch_far_behind_the_best_input_is_not_lost(precision):
    near, far = pb.Gaussian("x", 0), pb.Gaussian("x", 100)
    sums = [pb.Sum([near, far], weights) for weights in ([1, 1], [0, 1], [1e-200, 1])]
    spn = pb.SPN(pb.Sum([pb.Indicator("k", k) * node for k, node in enumerate(sums)]))
    module, rows = getattr(pb.to_torch(spn), precision)(), pd.DataFrame({"k": [0, 1, 2], "x": 0.0})
    logs = module(rows)
    logs.sum().backward()
    np.testing.assert_allclose(logs.detach(), spn.log_prob(rows), rtol=1e-6)
    assert all(parameter.grad.isfinite().all() for parameter in module.parameters())


def test_crossed_products_far_behind_the_best_are_not_lost():
    xs, ys = ([pb.Gaussian(name, mean) for mean in means] for name, means in (("x", (0, 100)), ("y", (0, 50, 100))))
    products = [x * y for x in xs for y in ys]
    spn = pb.SPN(pb.Sum(products, [0, 0, 1, 2, 3, 4]))
    module, rows = pb.to_torch(spn), [{"x": 0, "y": 0}, {"x": 100, "y": 40}]
    assert module.layers[-1].crossing == 2
    np.testing.assert_allclose(module(rows).detach(), spn.log_prob(rows))
    shuffled = pb.SPN(pb.Sum([products[i] for i in (0, 1, 2, 4, 3, 5)], [0, 0, 1, 3, 2, 4]))
    np.testing.assert_allclose(pb.to_torch(shuffled)(rows).detach(), spn.log_prob(rows))


def test_values_outside_a_leafs_range_have_probability_zero():
    module = pb.to_torch(mixed()).float()
    logs = module([{"n": -1}, {"n": 0.5}, {"x": 1e30}, {"n": 2}])
    logs.sum().backward()
    assert logs.isinf().tolist() == [True, True, True, False]
    assert all(parameter.grad.isfinite().all() for parameter in module.parameters())


def test_round_trip_after_training_keeps_zeros_and_values(spn):
    module, x = pb.to_torch(spn), cases(spn)
    before = module(x).detach()
    assert module.to_spn().log_partition() == pytest.approx(spn.log_partition(), abs=1e-12)
    optimizer = torch.optim.AdamW(module.parameters(), lr=0.02)
    for _ in range(10):
        optimizer.zero_grad()
        (-module(x).mean()).backward()
        optimizer.step()
    after, back = module(x).detach(), module.to_spn()
    assert after.isinf().equal(before.isinf())
    assert after[after.isfinite()].sum() > before[before.isfinite()].sum()
    np.testing.assert_allclose(back.engine.log_weights(x.numpy().T) - back.log_partition(), after, atol=1e-10)
    np.testing.assert_allclose(pb.to_torch(spn)(x).detach(), before)  # the original is untouched


def test_conditionals_match_enumeration():
    spn = MODELS["traced"]()
    module, oracle, rows = pb.to_torch(spn), Oracle(spn), [{"xray": "yes", "lung": "no"}, {"tub": "yes", "lung": "yes"}]
    expected = [oracle.joint(["lung"], given) for given in ({"xray": "yes"}, {"tub": "yes"})]
    np.testing.assert_allclose(module.log_posterior(rows, "lung").exp().detach(), expected)
    codes = [spn.variables["lung"].code(row["lung"]) for row in rows]
    np.testing.assert_allclose(
        module.log_conditional(rows, "lung").exp().detach(), np.choose(codes, np.transpose(expected))
    )
    for call in (module.log_posterior, module.log_conditional):
        with pytest.raises(pb.ImpossibleEvidence, match="row 1"):
            call([{"xray": "yes"}, {"tub": "yes", "either": "no"}], "lung")


def test_discriminative_training_reaches_the_best_conditional():
    truth = pb.catalog.random_spn(3, width=3, seed=1)
    rows, target = truth.sample(500, seed=0), next(iter(truth.variables))
    module = pb.to_torch(truth)
    x, optimizer = (
        module.encode(rows),
        torch.optim.LBFGS(module.parameters(), max_iter=60, line_search_fn="strong_wolfe"),
    )

    def loss():
        optimizer.zero_grad()
        value = -module.log_conditional(x, target).mean()
        value.backward()
        return value

    optimizer.step(loss)
    sizes = [rows.groupby(names)[target].transform("size") for names in (list(rows), list(rows.drop(columns=target)))]
    assert loss().item() == pytest.approx(-np.log(sizes[0] / sizes[1]).mean(), abs=1e-4)


def test_gradients_reach_continuous_inputs():
    module = pb.to_torch(pb.SPN(0.3 * pb.Gaussian("x", 0) + 0.7 * pb.Gaussian("x", 2, 0.5)))
    x = torch.tensor([[0.3], [1.7]], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(module, x)
    assert torch.autograd.gradgradcheck(module, x)


def test_nothing_is_left_behind_on_another_device(spn):
    x, module = cases(spn), pb.to_torch(spn).to("meta")
    logs = module(x)
    logs.sum().backward()
    assert logs.is_meta
    assert all(tensor.is_meta for tensor in [*module.buffers(), *(p.grad for p in module.parameters())])
    assert not [value for part in module.modules() for value in vars(part).values() if torch.is_tensor(value)]
    assert module.log_posterior(spn.sample(3, seed=0), list(spn.variables)[-1]).is_meta


def test_copies_and_saved_parameters():
    module, x = pb.to_torch(mixed()), cases(mixed())
    with torch.no_grad():
        for parameter in module.parameters():
            parameter.mul_(0.5)
    fresh = pb.to_torch(mixed())
    fresh.load_state_dict(module.state_dict())
    assert all(
        other(x).equal(module(x)) for other in (fresh, copy.deepcopy(module), pickle.loads(pickle.dumps(module)))
    )


def test_latent_columns_may_be_left_out():
    spn = pb.convert(pb.catalog.small_rbm(), "spn")
    spn = pb.SPN(spn.root, spn.variables, latent=spn.visible[0])
    rows = spn.sample(5, seed=0)[list(spn.visible)]
    np.testing.assert_allclose(pb.to_torch(spn)(torch.tensor(rows.to_numpy())).detach(), spn.log_prob(rows))


def test_a_deep_circuit():
    spn = pb.convert(pb.catalog.chain(600), "spn")
    rows = spn.sample(3, seed=0)
    np.testing.assert_allclose(pb.to_torch(spn)(rows).detach(), spn.log_prob(rows))


def test_refusals(monkeypatch):
    module = pb.to_torch(pb.catalog.two_variable_spn())
    for cell in (2, -1, 0.5, math.inf):
        with pytest.raises(pb.InvalidQuery, match="Row 0, column 'X2'"):
            module(torch.tensor([[0, cell]]))
    with pytest.raises(pb.InvalidQuery, match=r"shape \(2,\)"):
        module(torch.zeros(2))
    with pb.settings.using(memory=1000), pytest.raises(pb.TooLarge, match="batch"):
        module(torch.zeros(100, 2))
    with pytest.raises(pb.InvalidModel, match="float16"):
        module.half()(torch.zeros(1, 2))
    next(module.parameters()).data.fill_(math.nan)
    with pytest.raises(pb.InvalidModel, match="diverged"):
        module.to_spn()
    with pytest.raises(pb.InvalidModel, match="convert"):
        pb.to_torch(pb.catalog.asia())
    with pytest.raises(pb.InvalidModel, match="not decomposable"):
        pb.to_torch(pb.SPN(pb.Indicator("x", 0) * pb.Indicator("x", 1), check=False))
    monkeypatch.setattr(neural, "find_spec", lambda name: None)
    with pytest.raises(pb.PGMError, match=r"pgmbridge\[torch\]"):
        pb.to_torch(mixed())


def test_a_histogram_is_a_categorical_leaf_over_its_bins():
    edges = [0, 0, 10, math.inf]
    parts = [pb.Histogram("x", edges, row, tail=5) * pb.Gaussian("y", k) for k, row in enumerate(np.eye(3) * 0.7 + 0.1)]
    spn, rows = pb.SPN(pb.Sum(parts)), [{"x": x, "y": 1.0} for x in (0, 3, 25, None, -1)]
    module = pb.to_torch(spn)
    np.testing.assert_allclose(module(rows).detach(), spn.log_prob(rows))
    (-module(rows[:4]).sum()).backward()
    torch.optim.SGD(module.parameters(), lr=0.1).step()
    np.testing.assert_allclose(module(rows).detach(), module.to_spn().log_prob(rows))
    assert module.to_spn().log_prob(rows[:4]).sum() > spn.log_prob(rows[:4]).sum()
