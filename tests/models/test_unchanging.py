"""Nothing that a model hands out can seem to change it, and no argument is quietly dropped."""

import copy
import inspect
import operator
import pickle

import numpy as np
import pytest

import pgmbridge as pb

KINDS = ["bn", "mn", "fg", "rbm", "spn"]


@pytest.mark.parametrize(
    "change",
    [
        lambda bn, _: operator.setitem(bn.tables, "asia", [0.5, 0.5]),
        lambda bn, _: bn.tables.update(asia=[0.5, 0.5]),
        lambda bn, _: bn.parents.pop("tub"),
        lambda bn, _: setattr(bn.variables, "cards", None),
        lambda bn, _: operator.setitem(bn.query("asia").states, "asia", (0, 1)),
        lambda _, mn: mn.factors.append((("A",), [1, 2])),
        lambda _, mn: operator.setitem(mn.energies, 0, None),
        lambda _, mn: mn.scopes.pop(),
        lambda _, mn: mn.tables.pop(),
        lambda bn, _: setattr(pb.convert(bn, "spn").root, "weights", [1, 1]),
    ],
)
def test_a_change_is_refused_with_the_way_to_a_new_model(change):
    with pytest.raises(TypeError, match="replace"):
        change(pb.catalog.asia(), pb.catalog.four_cycle())


def test_copies_of_the_parts_are_the_users_own():
    bn, mn = pb.catalog.asia(), pb.catalog.four_cycle()
    for tables in (bn.tables.copy(), copy.deepcopy(bn.tables), dict(bn.tables), bn.tables | {}):
        tables["asia"] = [0.5, 0.5]
        assert pb.BayesianNetwork(bn.variables, bn.parents, tables).query("asia")["yes"] == pytest.approx(0.5)
    root = copy.deepcopy(pb.catalog.two_variable_spn().root)
    root.weights = np.array([1.0, 0, 0])
    assert pb.SPN(root).query("X1")[0] == pytest.approx(0.6)
    more = mn.factors + [(("A",), [0, 1])]  # noqa: RUF005
    assert pb.MarkovNetwork(mn.variables, more).query("A")[1] == 1


@pytest.mark.parametrize("kind", KINDS)
def test_arrays_that_kernels_trust_are_read_only(kind):
    model = pb.catalog.random_model(kind)
    for variables in (model.variables, pickle.loads(pickle.dumps(model)).variables):
        assert not variables.cards.flags.writeable
        assert not variables.state_start.flags.writeable


@pytest.mark.parametrize("kind", KINDS)
def test_writing_to_an_answer_does_not_reach_the_next(kind):
    model = pb.catalog.random_model(kind)
    name = model.visible[0]
    expected = model.query(name).values.copy()
    for _ in range(30):  # enough for a model to calibrate itself
        for answer in (model.query(name), model.marginals()[name]):
            np.testing.assert_allclose(answer.values, expected)
            answer.values[:] = -1


def test_a_model_shares_no_memory_with_the_users_arrays():
    numbers = np.full((2, 2), 0.5)
    states = {"a": [0, 1], "b": [0, 1]}
    kept = [
        pb.MarkovNetwork(states, [(("a", "b"), numbers)]).factors[0][1],
        pb.RBM(numbers).weights,
        pb.RBM(numbers, numbers[0]).visible_bias,
        pb.Table(states, numbers).values,
        pb.Likelihood(numbers[0]).on(pb.Variable("a", (0, 1))),
    ]
    assert not any(np.shares_memory(array, numbers) for array in kept)


@pytest.mark.parametrize("kind", KINDS)
def test_evidence_is_said_to_be_called_given(kind):
    model = pb.catalog.random_model(kind)
    methods = [getattr(model, name) for name, _ in inspect.getmembers(type(model), inspect.isfunction)]
    public = [method for method in methods if not method.__name__.startswith("_")]
    taking = [method for method in public if "given" in inspect.signature(method).parameters]
    assert len(taking) >= 9
    for method in taking:
        with pytest.raises(pb.InvalidQuery, match="called `given`"):
            method(evidence={})


@pytest.mark.parametrize("options", [{"states": (3, 2)}, {"zeros": -0.5}, {"zeros": 30}])
def test_a_generator_refuses_what_it_cannot_honour(options):
    with pytest.raises(pb.InvalidModel, match=next(iter(options))):
        pb.catalog.random_model("bn", **options)
