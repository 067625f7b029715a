"""The textbook algorithms and the fast engines give the same answers, which are those of enumeration."""

import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, strategies as st

import pgmbridge as pb
from tests.oracle import Oracle

TABLED = ["bn", "mn", "fg", "rbm"]


@st.composite
def questions(draw, kinds=TABLED, most_targets=3, zeros=0.2):
    """A small model with zeros and perhaps a latent variable, some targets, possible evidence, and an order."""
    seed = draw(st.integers(0, 999))
    model = pb.catalog.random_model(draw(st.sampled_from(kinds)), draw(st.integers(2, 6)), (1, 3), zeros, seed)
    names = list(model.variables)
    if model.kind != "rbm":
        model = model.from_structure(model.variables, model.structure, names[: draw(st.integers(0, 1))])
    case = model.sample(1, seed=seed).iloc[0]
    evidence = {}
    for name in draw(st.lists(st.sampled_from(names), unique=True, max_size=len(names))):
        weights = np.arange(len(model.variables[name].states)) + 0.5
        evidence[name] = pb.Likelihood(weights) if draw(st.integers(0, 3)) == 0 else case[name]
    targets = draw(st.lists(st.sampled_from(names), unique=True, max_size=most_targets))
    return model, targets, evidence, draw(st.none() | st.just("min-fill") | st.permutations(names))


def assert_answers(result, model, targets, evidence):
    oracle = Oracle(model)
    if targets:
        assert result.variables == tuple(targets)
        np.testing.assert_allclose(result.values, oracle.joint(targets, evidence), atol=1e-12)
        np.testing.assert_allclose(result.values, model.query(targets, evidence).values, atol=1e-12)
        return
    assert list(result) == list(model.variables)
    for name, posterior in model.marginals(evidence).items():
        np.testing.assert_allclose(result[name].values, oracle.joint([name], evidence), atol=1e-12)
        np.testing.assert_allclose(result[name].values, posterior.values, atol=1e-12)


@given(questions())
def test_elimination(question):
    model, targets, evidence, order = question
    result = model.steps(targets, evidence, order=order).result
    if targets:
        assert_answers(result, model, targets, evidence)
    else:
        assert math.log(result) == pytest.approx(model.log_partition(evidence), abs=1e-12)


@given(questions())
def test_the_junction_tree(question):
    model, targets, evidence, order = question
    assert_answers(model.steps(targets, evidence, "junction-tree", order).result, model, targets, evidence)


@given(questions())
def test_the_most_probable_assignment(question):
    model, targets, evidence, order = question
    if isinstance(order, list):
        order.sort(key=lambda name: name in (targets or model.visible))
    ours = model.steps(targets, evidence, "mpe", order).result
    engines = model.mpe(evidence, over=targets or None)
    assert list(ours.assignment) == list(engines.assignment)
    assert ours.log_prob == pytest.approx(engines.log_prob, abs=1e-12)
    weights = Oracle(model).log_table(list(ours.assignment), evidence)
    assert weights[tuple(ours.assignment.values())] == pytest.approx(weights.max(), abs=1e-12)


@given(questions(["spn"], most_targets=1))
def test_the_passes_over_an_spn(question):
    model, targets, evidence, _ = question
    assert_answers(model.steps(targets, evidence).result, model, targets, evidence)


@given(questions())
def test_tracing(question):
    model, _, evidence, order = question
    free = [name for name in model.variables if isinstance(evidence.get(name, pb.Likelihood([1])), pb.Likelihood)]
    if not free:
        return
    spn = model.steps((), evidence, "tracing", order).result
    spn.check()
    np.testing.assert_allclose(Oracle(spn).logs, Oracle(model).log_table(free, evidence), atol=1e-12)
    assert spn.log_partition() == pytest.approx(model.log_partition(evidence), abs=1e-12)


@given(questions(zeros=0))
def test_loopy_messages(question):
    model, _, evidence, _ = question
    ours = model.steps((), evidence, "loopy").result
    np.testing.assert_allclose(ours.posterior.flat, model.marginals(evidence, "loopy").posterior.flat, atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_damping_leads_to_the_same_fixed_point(seed):
    grid, evidence = pb.catalog.grid(3, coupling=0.5, seed=seed), {"x0_0": 1, "x2_1": pb.Likelihood([1, 3])}
    ours = grid.steps((), evidence, "loopy", damping=0.1 * seed).result
    engines = grid.marginals(evidence, "loopy")
    np.testing.assert_allclose(ours.posterior.flat, engines.posterior.flat, atol=2e-5)


def test_loopy_messages_are_exact_on_a_tree():
    student, evidence = pb.catalog.student(), {"L": "l0", "S": "s1"}
    for targets in ([], ["D"], ["L"]):
        assert_answers(student.steps(targets, evidence, "loopy").result, student, targets, evidence)


@given(questions(["bn"]), st.integers(0, 99))
def test_a_draws_weight_is_the_likelihood_of_the_evidence(question, seed):
    model, _, evidence, _ = question
    drawn, weight = model.steps((), evidence, "ancestral", seed=seed).result
    hard = {name: state for name, state in evidence.items() if not isinstance(state, pb.Likelihood)}
    chance = math.prod(model.cpt(name)[drawn] for name in model.variables if name not in hard)
    assert drawn | hard == drawn
    assert chance > 0
    joint = Oracle(model).log_table(list(drawn), evidence)[tuple(drawn.values())]
    assert chance * weight == pytest.approx(math.exp(joint))


def test_weighted_draws_estimate_the_posterior():
    student, rng, totals = pb.catalog.student(), np.random.default_rng(0), Counter()
    for _ in range(600):
        drawn, weight = student.steps("I", {"G": "g2"}, "ancestral", seed=rng).result
        totals[drawn["I"]] += weight
    assert totals["i1"] / totals.total() == pytest.approx(0.175, abs=0.045)  # three standard errors


@given(questions(), st.integers(0, 99))
def test_a_gibbs_update_draws_from_the_exact_conditional(question, seed):
    model, _, evidence, _ = question
    steps = model.steps((), evidence, "gibbs", seed=seed)
    state = dict(steps.result)
    assert model.log_partition(state) > -math.inf
    for step in steps[1:][-1:]:
        [name] = step.tables[-1].variables
        others = {other: value for other, value in state.items() if other != name}
        np.testing.assert_allclose(step.tables[-1].values, model.query(name, evidence | others).values, atol=1e-12)


def test_the_passes_take_numbers_as_evidence():
    dry = pb.Indicator("rain", "no") * pb.Gaussian("depth", 0, 1)
    spn = pb.SPN(0.8 * dry + 0.2 * pb.Indicator("rain", "yes") * pb.Gaussian("depth", 2, 1))
    for evidence in ({"depth": 1.5}, {}):
        assert spn.steps("rain", evidence).result["yes"] == pytest.approx(spn.query("rain", evidence)["yes"])
        assert list(spn.steps((), evidence).result) == ["rain"]
