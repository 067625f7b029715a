import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.stats import norm

import pgmbridge as pb
from pgmbridge.extensions import Previous
from tests.oracle import Oracle


def hmm(seed, states=3, symbols=4):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(states)), *(rng.dirichlet(np.ones(n), states) for n in (states, symbols))


def forward(initial, transitions, likelihoods):
    """The log-probability, and the filtered distribution at each step."""
    total, filtered, belief = 0.0, [], initial
    for row in likelihoods:
        total += math.log(belief @ row)
        filtered.append(belief * row / (belief @ row))
        belief = filtered[-1] @ transitions
    return total, filtered


def coin(name, p):
    return pb.Categorical(name, [1 - p, p])


def two_tracks(scale=1.0):
    """Outputs 0 and 1 share a scope, output 2 has another, and the two scopes swap their pasts at each step."""
    shared, either = coin("a", 0.2), pb.Sum([Previous(0), Previous(1)], [0.3 * scale, 0.7])
    mixed = pb.Sum([coin("b", 0.1) * Previous(0), coin("b", 0.8) * Previous(1)], [0.6, 0.4 * scale])
    template = [shared * Previous(2), coin("a", 0.7) * Previous(2), mixed]
    return pb.RecurrentSPN([shared, coin("a", 0.9), coin("b", 0.5)], template, pb.Product([either, Previous(2)]))


@given(st.integers(0, 1000), st.lists(st.lists(st.sampled_from([0, 1, 2, 3, None]), min_size=1), min_size=1))
def test_an_hmm_agrees_with_the_forward_algorithm(seed, sequences):
    initial, transitions, emissions = hmm(seed)
    rows = [[np.ones(3) if x is None else emissions[:, x] for x in sequence] for sequence in sequences]
    expected = [forward(initial, transitions, likelihoods)[0] for likelihoods in rows]
    np.testing.assert_allclose(pb.RecurrentSPN.from_hmm(*hmm(seed)).log_prob(sequences), expected, atol=1e-10)


def test_a_long_gaussian_sequence():
    (initial, transitions, _), x = hmm(0), np.random.default_rng(0).normal(size=20_000)
    model = pb.RecurrentSPN.from_hmm(initial, transitions, [pb.Gaussian("x", mean) for mean in (-1, 0, 2)])
    assert model.log_prob(x) == pytest.approx(
        forward(initial, transitions, norm.pdf(x[:, None], [-1, 0, 2]))[0], rel=1e-12
    )


def test_a_state_that_falls_far_behind_can_still_win():
    model = pb.RecurrentSPN.from_hmm([0.5, 0.5], np.eye(2), [[1, 0], [0.01, 0.99]])
    assert model.log_prob([0] * 1000 + [1]) == pytest.approx(math.log(0.5 * 0.99) + 1000 * math.log(0.01))
    bottom, _, top = model.fit([[1] + [0] * 1000], iterations=1, smoothing=0).parts
    np.testing.assert_allclose([top.weights, bottom[1].probabilities], [[0, 1], [1000 / 1001, 1 / 1001]], atol=1e-12)


def test_the_unrolled_hmm_filters_decodes_converts_and_draws():
    initial, transitions, emissions = hmm(1)
    spn, seen = pb.RecurrentSPN.from_hmm(*hmm(1), hidden="z").unroll(4), [2, 0, 3, 3]
    evidence = {f"x_{t}": x for t, x in enumerate(seen)}
    assert spn.latent == ("z_0", "z_1", "z_2", "z_3")
    np.testing.assert_allclose(
        spn.query("z_3", evidence).values, forward(initial, transitions, emissions.T[seen])[1][-1]
    )
    path = max(
        itertools.product(range(3), repeat=4),
        key=lambda z: initial[z[0]] * transitions[z[:-1], z[1:]].prod() * emissions[z, seen].prod(),
    )
    assert tuple(spn.mpe(evidence, over=spn.latent).assignment.values()) == path
    assert pb.convert(spn, "bn").log_prob(evidence) == pytest.approx(spn.log_prob(evidence))
    assert "<svg" in spn.draw().svg


@pytest.mark.parametrize("scale", [1.0, 3.0])
@pytest.mark.parametrize("length", [1, 2, 4])
def test_scores_match_enumeration_of_the_unrolled_spn(length, scale):
    model = two_tracks(scale)
    spn = model.unroll(length)
    spn.check()
    oracle, sequences = Oracle(spn), np.indices([2] * 2 * length).reshape(2 * length, -1).T.reshape(-1, length, 2)
    np.testing.assert_allclose(model.log_prob(sequences), oracle.logs.ravel() - oracle.log_partition())


def test_an_output_may_pass_an_input_on():
    model = pb.RecurrentSPN(
        [coin("a", 0.2), coin("b", 0.6)],
        [Previous(0), pb.Product([coin("a", 0.3), coin("b", 0.4), Previous(1)])],
        Previous(0) * Previous(1),
    )
    expected = math.log(0.2 * 0.6 * (0.3 * 0.4) ** 2)
    assert model.log_prob([[1, 1]] * 3) == pytest.approx(expected)
    assert model.unroll(3).log_prob([[1] * 6]) == pytest.approx([expected])


def test_one_step_of_em_is_baum_welch():
    (initial, transitions, emissions), sequences = hmm(2), [[0, 3, 1, 1], [2], [3, 0]]
    counts = [np.zeros_like(part) for part in hmm(2)]
    for x in sequences:
        paths = list(itertools.product(range(3), repeat=len(x)))
        weights = np.array([initial[z[0]] * transitions[z[:-1], z[1:]].prod() * emissions[z, x].prod() for z in paths])
        for z, weight in zip(paths, weights / weights.sum(), strict=True):
            for total, at in zip(counts, [z[0], (list(z[:-1]), list(z[1:])), (z, x)], strict=True):
                np.add.at(total, at, weight)
    bottom, template, top = pb.RecurrentSPN.from_hmm(*hmm(2)).fit(sequences, iterations=1, smoothing=0).parts
    found = top.weights, [node.children[1].weights for node in template], [node.probabilities for node in bottom]
    for learned, total in zip(found, counts, strict=True):
        np.testing.assert_allclose(learned, total / total.sum(axis=-1, keepdims=True))


def test_em_climbs_to_a_stationary_point_of_tied_weights():
    truth = two_tracks(3.0)
    sequences = [sequence for length in (1, 2, 5) for sequence in truth.sample(40, length, seed=length)]
    fitted = two_tracks().fit(sequences, iterations=400, tolerance=0, smoothing=0)
    assert fitted.history["train"].diff().min() > -1e-12
    best, (bottom, template, top) = fitted.log_prob(sequences).sum(), fitted.parts
    assert fitted.history["train"].iloc[-1] == pytest.approx(best / 320)
    assert bottom[0] is template[0].children[0]
    assert pb.RecurrentSPN(bottom, template, top).log_prob(sequences).sum() == pytest.approx(best)
    for node in (bottom[0], bottom[2], template[2], top.children[0]):
        name = "weights" if node.children else "probabilities"
        kept = getattr(node, name)
        for nudge in ([0.01, 0], [0, 0.01]):
            setattr(node, name, 0.99 * kept + nudge)
            assert pb.RecurrentSPN(bottom, template, top).log_prob(sequences).sum() < best + 1e-3
        setattr(node, name, kept)


def test_em_recovers_numeric_leaves_whatever_the_threads():
    def model(means, rates, stay):
        leaves = [pb.Gaussian("x", mean) * pb.Poisson("n", rate) for mean, rate in zip(means, rates, strict=True)]
        return pb.RecurrentSPN.from_hmm([0.5, 0.5], [[stay, 1 - stay], [1 - stay, stay]], leaves)

    sequences = model([-2, 3], [1, 6], 0.9).sample(60, 200, seed=0)
    sequences[0].loc[3, "x"] = np.nan
    fitted = model([0, 1], [2, 3], 0.5).fit(sequences)
    bottom, template, _ = fitted.parts
    found = [(x.mean, x.std, n.rate) for x, n in (node.children for node in bottom)]
    np.testing.assert_allclose(found, [(-2, 1, 1), (3, 1, 6)], atol=0.1)
    np.testing.assert_allclose(template[0].children[1].weights, [0.9, 0.1], atol=0.02)
    with pb.settings.using(threads=1):
        assert model([0, 1], [2, 3], 0.5).fit(sequences).history.equals(fitted.history)


def test_every_form_of_a_sequence():
    model = pb.RecurrentSPN.from_hmm(*hmm(0), states={"base": list("ACGT")})
    letters, expected = list("GATT"), pb.RecurrentSPN.from_hmm(*hmm(0)).log_prob(np.array([2, 0, 3, 3]))
    forms = [letters, pd.Series(letters), pd.DataFrame({"base": letters}), [{"base": x} for x in letters]]
    forms += [np.array(letters), np.array(letters)[:, None]]
    assert [model.log_prob(form) for form in forms] == [expected] * 6
    assert model.log_prob(forms).tolist() == [expected] * 6
    assert model.log_prob([letters, *forms[3:]]).tolist() == [expected] * 4
    assert pickle.loads(pickle.dumps(model)).log_prob(letters) == expected
    assert model.log_prob([]).shape == (0,)
    rows = [{"a": 1, "b": 0}, {"a": 0}]
    assert two_tracks().log_prob([rows, rows]).tolist() == [two_tracks().log_prob([[1, 0], [0, None]])] * 2
    for bad, message in [("GATT", "list"), ([letters, []], "Sequence 1"), ([letters, ["A", "U"]], "Sequence 1: Row 1")]:
        with pytest.raises(pb.InvalidQuery, match=message):
            model.log_prob(bad)


def test_labelled_steps_go_by_name_and_masked_ones_are_missing():
    frame, model = pd.DataFrame({"b": [0, 0], "a": [1, 1]}), pb.RecurrentSPN.from_hmm(*hmm(0))
    assert two_tracks().log_prob([row for _, row in frame.iterrows()]) == two_tracks().log_prob(frame)
    assert model.log_prob(np.ma.array([2, 1], mask=[0, 1])) == model.log_prob([2, None])
    for unordered in ({0, 1}, np.array(1)):
        with pytest.raises(pb.InvalidQuery, match="list of steps"):
            model.log_prob(unordered)


@pytest.mark.parametrize("states", [None, {"z": list("cab"), "x": list("TGCA")}])
def test_labelled_tables_of_an_hmm_go_by_label(states):
    (initial, transitions, emissions), z = hmm(0), list("abc")
    tables = (
        dict(zip(z, initial, strict=True)),
        pd.DataFrame(transitions, z, z).iloc[:, ::-1],
        pd.DataFrame(emissions, z, list("ACGT")).iloc[::-1],
    )
    found = pb.RecurrentSPN.from_hmm(*tables, states, hidden="z").log_prob([{"x": "G", "z": "a"}, {"x": "A"}])
    assert found == pytest.approx(math.log(initial[0] * emissions[0, 2] * transitions[0] @ emissions[:, 0]))


def test_nested_dicts_and_nodes_of_an_hmm_go_by_label():
    moves = {"wet": {"wet": 0.7, "dry": 0.3}, "dry": {"dry": 0.9, "wet": 0.1}}
    rows = {"wet": {"coat": 0.8, "hat": 0.2}, "dry": {"hat": 1.0}}
    nodes = {state: pb.Categorical("x", {"coat": 0.0} | row) for state, row in rows.items()}
    for emissions in (rows, nodes, pd.Series(nodes), pd.DataFrame(rows).T.fillna(0)):
        model = pb.RecurrentSPN.from_hmm({"dry": 1.0}, moves, emissions, {"x": ["hat", "coat"]})
        assert model.log_prob(["hat", "coat"]) == pytest.approx(math.log(0.1 * 0.8))
    assert pb.RecurrentSPN.from_hmm({"dry": 1.0}, moves, rows).variables["x"].states == ("coat", "hat")
    with pytest.raises(pb.InvalidModel, match="one node for each hidden state"):
        pb.RecurrentSPN.from_hmm({"dry": 1.0}, moves, {"wet": nodes["wet"]})


A, B, FIRST, SECOND = coin("a", 0.5), coin("b", 0.5), Previous(0), Previous(1)


@pytest.mark.parametrize(
    ("bottom", "template", "top", "message"),
    [
        (3, [A * FIRST], FIRST, "lists of output nodes"),
        ([A, A], [A * FIRST], FIRST, "equally many"),
        ([A], [A * SECOND], FIRST, "no output to read"),
        ([A * FIRST], [A * FIRST], FIRST, r"bottom include 'Previous\(0\)'"),
        ([A], [A * B * FIRST], FIRST, "bottom leave out 'b'"),
        ([A, A * B], [A * FIRST, B * SECOND], FIRST, "share 'a' but not all"),
        ([A, A], [A * FIRST * SECOND, A * FIRST], FIRST, "product in the template is not decomposable"),
        ([A, B], [A * (FIRST + SECOND), B * SECOND], FIRST * SECOND, "sum in the template is not complete"),
        ([A, B], [A * FIRST, B * FIRST], FIRST * SECOND, r"template leave out 'Previous\(1\)'"),
        ([A], [A], FIRST, "template leave out"),
        ([A, B], [A * FIRST, B * SECOND], FIRST, "top leave out"),
        ([A], [A * FIRST], A * FIRST, "top include 'a'"),
        ([A, B], [A * FIRST, B * SECOND], FIRST + SECOND, "sum in the top"),
        ([A, B], [A * B * FIRST * SECOND] * 2, FIRST * SECOND, "same variables in the template but not in the bottom"),
        ([A * B] * 2, [A * FIRST, B], FIRST + SECOND, "same variables in the bottom but not in the template"),
    ],
)
def test_parts_that_fail_at_some_length_are_refused(bottom, template, top, message):
    with pytest.raises(pb.InvalidModel, match=message):
        pb.RecurrentSPN(bottom, template, top)


def test_other_refusals():
    stuck = pb.RecurrentSPN.from_hmm([1, 0], np.eye(2), np.eye(2))
    assert stuck.log_prob([0, 1]) == -math.inf
    with pytest.raises(pb.ImpossibleEvidence, match="Sequence 1"):
        stuck.fit([[0], [0, 1]])
    with pytest.raises(pb.InvalidModel, match="Row 1 of the transitions"):
        pb.RecurrentSPN.from_hmm([1, 0], [[1, 0], [1, 1]], np.eye(2))
    with pytest.raises(pb.InvalidModel, match=r"emissions must have shape \(2, 3\)"):
        pb.RecurrentSPN.from_hmm([1, 0], np.eye(2), np.eye(3))
    with pytest.raises(pb.TooLarge, match="Unrolling"):
        stuck.unroll(10**12)
    with pytest.raises(pb.InvalidModel, match="2 steps has weight zero"):
        pb.RecurrentSPN([A], [A * pb.Sum([FIRST], [0])], FIRST).log_prob([[0], [0, 0]])
