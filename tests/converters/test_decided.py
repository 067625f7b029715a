import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.converters.decided import decided_network
from tests.converters.awkward import assert_same, awkward_model


def as_tables(spn, most_entries=1e6):
    network = decided_network(spn.structure, most_entries)
    return network and pb.BayesianNetwork.from_structure(spn.variables, network)


@settings(max_examples=100)
@given(seed=st.integers(0, 10**6), kind=st.sampled_from(["bn", "mn", "rbm"]), flattened=st.booleans())
def test_a_traced_spn_needs_no_hidden_variable(seed, kind, flattened):
    model = awkward_model(kind, seed)
    spn = pb.convert(model, "spn")
    if flattened:
        spn = pb.convert(pb.convert(spn, "bn"), "spn")
    assert_same(model, as_tables(spn), normalized=True)


@given(seed=st.integers(0, 10**6))
def test_any_other_spn_is_declined_or_exact(seed):
    spn = awkward_model("spn", seed)
    if bn := as_tables(spn):
        assert_same(spn, bn, normalized=True)


def test_a_determined_variable_stands_in_for_its_causes():
    """The running parity of 40 coins has no sum of its own, and without it a table would have 2^40 rows."""
    xor = np.eye(2)[[[0, 1], [1, 0]]]
    parents = {f"p{i}": [f"p{i - 1}", f"c{i}"] for i in range(1, 40)}
    tables = {"p0": [0.4, 0.6]} | {f"{n}{i}": t for i in range(1, 40) for n, t in (("c", [0.3, 0.7]), ("p", xor))}
    bn = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), parents, tables)
    back = as_tables(pb.convert(bn, "spn", order=list(tables)[::-1]))
    assert back.size < 2 * bn.size
    rows = bn.sample(20, seed=0)
    assert back.log_prob(rows) == pytest.approx(bn.log_prob(rows))


def test_mixtures_and_large_tables_are_declined():
    assert as_tables(pb.catalog.two_variable_spn()) is None
    assert as_tables(pb.convert(pb.catalog.asia(), "spn"), most_entries=20) is None


def test_a_count_stands_in_for_causes_with_fewer_states():
    states = {"n0": range(2)} | {f"{x}{i}": range(k) for i in range(1, 30) for x, k in (("c", 2), ("n", i + 2))}
    parents = {f"n{i}": [f"n{i - 1}", f"c{i}"] for i in range(1, 30)}
    tables = {name: [0.3, 0.7] for name in states} | {
        f"n{i}": np.eye(i + 2)[np.add.outer(range(i + 1), range(2))] for i in range(1, 30)
    }
    bn = pb.BayesianNetwork(states, parents, tables)
    assert as_tables(pb.convert(bn, "spn", order=list(states)[::-1])).size < 2 * bn.size
