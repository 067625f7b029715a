import math

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.converters import to_tables
from pgmbridge.converters.regions import wire_circuit
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.inference.junction.engine import FactorEngine
from tests.converters.awkward import tangled_spn
from tests.oracle import Oracle

seeds = st.integers(0, 10**6)


def edges(spn):
    return spn.size + len(spn.structure.tables)


def weights_by_junction_tree(network, cards):
    """The log weight of each assignment of the first variables, by an engine that knows nothing of circuits."""
    cells = np.full((len(network.cards), math.prod(cards)), np.nan)
    cells[: len(cards)] = np.indices(cards).reshape(len(cards), -1)
    return FactorEngine(network).log_weights(cells).reshape(cards)


@settings(max_examples=100)
@given(seed=seeds, kind=st.sampled_from(["bn", "mn", "fg"]))
def test_any_spn_keeps_each_weight(seed, kind):
    spn = tangled_spn(seed)
    plain, oracle = pb.convert(spn, kind, tables=True), Oracle(spn)
    assert (plain.kind, plain.structure.diagrams, plain.visible) == (kind, None, spn.visible)
    assert plain.size == pb.cost(spn, kind, tables=True).size <= 40 * max(edges(spn), 1)
    expected = oracle.logs - (oracle.log_partition() if kind == "bn" else 0)
    np.testing.assert_allclose(weights_by_junction_tree(plain.structure, expected.shape), expected, atol=1e-9)


@settings(max_examples=60)
@given(seed=seeds, cut=st.sampled_from([(2, 2), (3, 3), (2, math.inf)]))
def test_regions_of_any_size_keep_each_weight(seed, cut):
    spn = tangled_spn(seed, most_variables=4)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pgmbridge.converters.regions._CUTS", [cut])
        patch.setattr("pgmbridge.converters.relays._WORTH_A_VARIABLE", 0)
        factors = wire_circuit(normal_form(spn.structure), math.inf).factors()
    oracle = Oracle(spn)
    found = weights_by_junction_tree(to_tables.Network(factors, directed=True), oracle.logs.shape)
    np.testing.assert_allclose(found, oracle.logs - oracle.log_partition(), atol=1e-9)


def test_a_traced_spn_needs_no_hidden_variable():
    asia = pb.catalog.asia()
    plain = pb.convert(pb.convert(asia, "spn"), "bn", tables=True)
    assert plain.latent == ()
    np.testing.assert_allclose(Oracle(plain).logs, Oracle(asia).logs, atol=1e-12)


@pytest.mark.parametrize(("variables", "width"), [(3, 2), (64, 6), (8, 24)])
def test_a_structured_spn_becomes_a_tree(variables, width):
    spn = pb.catalog.random_spn(variables, width=width, seed=1)
    account = pb.explain(spn, "bn", tables=True)
    assert max(map(len, account.model.parents.values())) == account.width == 1
    assert account.model.size <= 6 * edges(spn)
    rows = spn.sample(20, seed=0)
    np.testing.assert_allclose(account.model.log_prob(rows), spn.log_prob(rows))


def test_mixtures_of_mixtures_are_still_a_tree():
    rng = np.random.default_rng(0)

    def mixture(depth):
        if not depth:
            return pb.Product([pb.Categorical(name, rng.dirichlet([1, 1])) for name in "abc"])
        return pb.Sum([mixture(0), mixture(depth - 1)], rng.dirichlet([1, 1]))

    plain = pb.convert(pb.SPN(mixture(30)), "bn", tables=True)
    assert plain.parents == {"a": ("H0",), "b": ("H0",), "c": ("H0",), "H0": ()}


def test_one_sum_keeps_its_variable_and_its_explanation():
    spn = pb.catalog.two_variable_spn()
    account, default = pb.explain(spn, "bn", tables=True), pb.explain(spn, "bn")
    np.testing.assert_allclose(Oracle(account.model).logs, Oracle(default.model).logs)
    assert account.model.variables["H0"] == default.model.variables["H0"]
    assert account.hidden == default.hidden
    assert "<svg" in account.draw().svg


def test_the_diagrams_of_an_spn_go_back_to_it():
    spn = pb.catalog.random_spn(12, width=3, seed=0)
    for kind in ("bn", "fg"):
        plain = pb.convert(pb.convert(spn, kind), kind, tables=True)
        assert plain.size == pb.convert(spn, kind, tables=True).size
        assert plain.query("x3").values == pytest.approx(spn.query("x3").values)


@pytest.mark.parametrize(
    "name", ["deeprob/plants.json.gz", "psdd/nltcs.psdd.gz", "psdd/asia.uai.psdd", "psdd/msweb.psdd.gz"]
)
def test_public_circuits_take_forty_entries_per_edge_at_most(shared_data, name):
    spn = pb.load(shared_data / "circuits" / name)
    plain = pb.convert(spn, "bn", tables=True)
    assert plain.size <= 40 * edges(spn)
    drawn, marginals = plain.sample(3000, seed=0), spn.marginals()
    for variable in spn.visible:
        state = spn.variables[variable].states[0]
        assert (drawn[variable] == state).mean() == pytest.approx(marginals[variable][state], abs=0.04)
