import itertools
import pickle

import numpy as np
import pytest

import pgmbridge as pb
from tests.inference.circuit.examples import mixed_spn, tangled_spn
from tests.oracle import _node_logs, log_weights


def bit(name, false, true):
    return pb.Sum([pb.Indicator(name, 0), pb.Indicator(name, 1)], [false, true])


def test_the_two_variable_example():
    spn = pb.catalog.two_variable_spn()
    values = spn.node_values({"X1": 1, "X2": 0})
    inner = sorted(value for node, value in zip(spn.nodes, values, strict=True) if node.children)
    assert inner == pytest.approx([3, 4, 8, 9, 12, 34.8, 36, 72])
    assert spn.node_values()[-1] == pytest.approx(100)
    assert spn.query("X2", {"X1": 1})[0] == pytest.approx(34.8 / 52)


def test_the_published_normal_form():
    a, b, c, d = bit("X1", 4, 6), bit("X1", 1, 9), bit("X2", 14, 6), bit("X2", 8, 2)
    spn = pb.SPN(10 * a * c + 6 * a * d + 9 * b * d)
    normal = spn.normal_form()
    assert np.exp(spn.log_partition()) == pytest.approx(3500)
    assert normal.root.weights == pytest.approx([4 / 7, 6 / 35, 9 / 35])
    leaves = [node.probabilities[1] for node in normal.nodes if not node.children]
    assert leaves == pytest.approx([0.6, 0.3, 0.2, 0.9])
    assert np.exp(normal.log_partition({"X1": 1, "X2": 0})) == pytest.approx(1776 / 3500)


@pytest.mark.parametrize("seed", range(12))
def test_rewritten_forms_keep_the_distribution(seed):
    spn = tangled_spn(seed, spread=200 * (seed % 2))
    logs = log_weights(spn)
    for form in (spn.normalized(), spn.normal_form()):
        np.testing.assert_allclose(log_weights(form), logs - spn.log_partition(), atol=1e-9)
    for copy in (pb.SPN(spn.root, spn.variables), pickle.loads(pickle.dumps(spn))):
        np.testing.assert_allclose(log_weights(copy), logs, atol=1e-9)
    normal = spn.normal_form().structure
    assert 1 not in np.diff(normal.start)
    assert normal.weights.positive.all()
    assert (normal.scopes.size[normal.sums] > 1).all()


def test_overlapping_children_are_named():
    root = pb.Product([bit("a", 1, 1), bit("b", 1, 1) * pb.Indicator("a", 1)])
    with pytest.raises(pb.InvalidModel, match=r"Product node 8 .* child 0 \(sum node 2 over 'a'\) and child 1 .* 'a'"):
        pb.SPN(root)
    spn = pb.SPN(root, check=False)
    assert (spn.is_complete, spn.is_decomposable, len(spn.violations)) == (True, False, 1)
    assert spn.scopes[-2:] == [("a", "b"), ("a", "b")]
    assert spn.node_values()[-1] == pytest.approx(4)
    for call in (spn.marginals, spn.normal_form, spn.log_partition, lambda: pb.convert(spn, "bn")):
        with pytest.raises(pb.InvalidModel, match="not decomposable"):
            call()


def test_an_incomplete_sum_is_named():
    root = bit("a", 1, 1) * bit("b", 1, 1) + pb.Indicator("a", 0)
    with pytest.raises(pb.InvalidModel, match=r"Sum node 8 .* has the variable 'b', and child 1"):
        pb.SPN(root)
    spn = pb.SPN(root, check=False)
    assert (spn.is_complete, spn.is_decomposable) == (False, True)


@pytest.mark.parametrize(
    ("root", "states", "message"),
    [
        (pb.Indicator("a", 0), {"a": [0, 1], "b": [0, 1]}, "no leaf on 'b'"),
        (pb.Indicator("a", 2), {"a": [0, 1]}, "no state 2"),
        (pb.Indicator("a", [1]), None, "hashable"),
        (pb.Indicator("a", "yes") + pb.Categorical("a", [0.5, 0.5]), None, "order of the states"),
        (pb.Gaussian("a") + pb.Poisson("a", 1), None, "does not suit"),
        (pb.Indicator("a", 0) + pb.Gaussian("a"), None, "does not suit"),
        (bit("a", 0, 0), None, "weight zero"),
        (pb.Decision("a", [[1.0]]), None, "none of these"),
        ("a", None, "root of an SPN"),
    ],
)
def test_bad_parts_are_refused(root, states, message):
    with pytest.raises(pb.InvalidModel, match=message):
        pb.SPN(root, states)


def test_states_come_from_the_leaves():
    spn = pb.SPN((pb.Indicator("a", 2) + pb.Indicator("a", 1)) * (pb.Indicator("b", "y") + pb.Indicator("b", "n")))
    assert [variable.states for variable in spn.variables.values()] == [(1, 2), ("y", "n")]
    assert [variable.kind for variable in mixed_spn().variables.values()] == ["discrete", "continuous", "count"]


def selective_by_enumeration(spn):
    c = spn.structure
    alive = np.array(_node_logs(c, np.indices(c.cards).reshape(len(c.cards), -1))) > -np.inf
    return all(
        (alive[c.children(k)] & c.weights.positive[c.start[k] : c.start[k + 1], None]).sum(0).max() < 2 for k in c.sums
    )


def test_selectivity_agrees_with_enumeration():
    spns = [tangled_spn(seed, 4, zeros=0.5, sharp=0.9) for seed in range(60)]
    answers = [spn.is_selective for spn in spns]
    assert answers == [selective_by_enumeration(spn) for spn in spns]
    assert 5 < sum(answers) < 55


def parity_spn(count, rng):
    """Selective, although no single variable tells the children of its root apart."""
    even, odd = pb.Indicator("x0", 0), pb.Indicator("x0", 1)
    for v in range(1, count):
        no, yes = pb.Indicator(f"x{v}", 0), pb.Indicator(f"x{v}", 1)
        even, odd = (
            pb.Sum([pb.Product([no, a]), pb.Product([yes, b])], rng.random(2))
            for a, b in itertools.permutations([even, odd])
        )
    return pb.SPN(pb.Sum([even, odd], [0.4, 0.6]))


def test_selectivity_that_no_single_variable_shows():
    spn = parity_spn(1500, np.random.default_rng(0))
    assert spn.is_selective
    quick = spn.mpe(method="max-product")
    assert quick.exact
    assert spn.mpe().assignment == quick.assignment
