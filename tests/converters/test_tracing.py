import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.converters.reduced import TraceReduced
from tests.converters.awkward import assert_same, awkward_network
from tests.oracle import Oracle


@given(seed=st.integers(0, 10**6))
def test_a_trace_is_valid_selective_and_free_of_waste(seed):
    model = awkward_network("fg", seed)
    spn = pb.convert(model, "spn")
    circuit = spn.structure
    assert not spn.violations
    assert spn.is_selective
    assert circuit.weights.positive.all()
    assert (np.diff(circuit.start)[circuit.sums] > 1).all()
    best = spn.mpe()
    assert best.exact
    assert best.log_prob == pytest.approx(Oracle(model).best_log_prob(list(model.variables)), abs=1e-9)


def test_proportional_sums_are_shared():
    rng = np.random.default_rng(0)
    table = np.einsum("a,b,c->abc", *rng.random((3, 5)))
    model = pb.MarkovNetwork(dict.fromkeys("abc", range(5)), [(tuple("abc"), table)])
    spn = pb.convert(model, "spn")
    assert len(spn.structure.sums) == 3
    assert_same(model, spn)


def test_sums_that_differ_slightly_stay_apart():
    table = 1 + 1e-10 * np.arange(4).reshape(2, 2) ** 2
    assert (
        len(pb.convert(pb.MarkovNetwork(dict.fromkeys("ab", (0, 1)), [(("a", "b"), table)]), "spn").structure.sums) == 3
    )


def test_a_long_chain_keeps_its_partition_function():
    count = 20_000
    names = [f"x{i}" for i in range(count)]
    table = np.array([[3e200, 1e200], [1e200, 3e200]])
    chain = pb.MarkovNetwork(dict.fromkeys(names, (0, 1)), [(pair, table) for pair in itertools.pairwise(names)])
    spn = pb.convert(chain, "spn")
    assert spn.size < 10 * count
    assert spn.log_partition() == pytest.approx(math.log(2) + (count - 1) * math.log(4e200), rel=1e-14)
    assert spn.query("x9999", given={"x10000": 1})[1] == pytest.approx(0.75, abs=1e-12)


def test_zeros_let_a_wide_model_through():
    names = [f"x{i}" for i in range(50)]
    equal = pb.MarkovNetwork(dict.fromkeys(names, (0, 1)), [(p, np.eye(2)) for p in itertools.combinations(names, 2)])
    assert pb.cost(equal, "spn", order=names).fits is None
    assert pb.cost(equal, "spn").width == 0  # all fifty are merged into one
    assert pb.convert(equal, "spn").query("x7", {"x3": 1})[1] == 1
    spn = pb.convert(equal, "spn", order=names)
    assert spn.size == 2 + 2 * 2 * 49
    assert spn.log_partition() == pytest.approx(math.log(2))


def test_a_zero_is_seen_before_the_last_of_its_variables():
    """Each factor rules out x=1, but is met only when `last` is set, below all 2^40 contexts."""
    names = [f"x{i}" for i in range(40)]
    model = pb.MarkovNetwork(dict.fromkeys(["last", *names], (0, 1)), [((x, "last"), [[1, 1], [0, 0]]) for x in names])
    with pb.settings.using(memory=1e7):
        assert pb.convert(model, "spn", order=["last", *names]).size == 2 + 2 * 40


@pytest.mark.parametrize("zeros", ["none", "one", "many"])
def test_an_oversized_trace_is_refused(zeros):
    grid = pb.catalog.grid(25, 25)
    pairs = [scope for scope in grid.scopes if len(scope) == 2][: {"none": 0, "one": 1, "many": None}[zeros]]
    model = pb.MarkovNetwork(grid.variables, [*grid.factors, *((scope, [[1, 1], [1, 0]]) for scope in pairs)])
    with (
        pb.settings.using(memory=1e7),
        pytest.raises(pb.TooLarge, match=r"SPN of up to [\d,]+ edges.*width 2\d.*gibbs"),
    ):
        pb.convert(model, "spn")


@pytest.mark.parametrize(
    ("name", "target"), [("alarm", 2300), ("hailfinder", 19_000), ("pathfinder", 65_000), ("water", 95_000)]
)
def test_real_networks_meet_their_edge_targets(shared_data, name, target):
    bn = pb.load(shared_data / "bn" / f"{name}.bif.gz")
    spn = pb.convert(bn, "spn")
    assert spn.size <= target
    rows = bn.sample(50, seed=0)
    np.testing.assert_allclose(spn.log_prob(rows), bn.log_prob(rows), rtol=0, atol=1e-9)
    assert spn.log_partition() == pytest.approx(0, abs=1e-9)


@settings(max_examples=60)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(["bn", "fg"]))
def test_simplifying_first_keeps_each_weight(seed, kind):
    model = awkward_network(kind, seed)
    route = TraceReduced(model, pb.SPN)
    route.run().check()
    assert_same(model, route.run())
    assert route.run().size <= route.forecast().size
