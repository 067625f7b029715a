"""Small random models with everything that can go wrong, and the comparison of two models by enumeration."""

import numpy as np

import pgmbridge as pb
from tests.oracle import Oracle

KINDS = ("bn", "mn", "fg", "rbm", "spn")


def awkward_network(kind, seed, positive=False, extreme=False):
    """Has zeros, one-state variables, repeated factors, empty scopes, variables in no factor and several parts.

    A `positive` one is binary and has no zeros. An `extreme` one has potentials from 1e-300 to 1e300.
    """
    rng = np.random.default_rng(seed)
    cards = {f"x{i}": 2 if positive else int(rng.choice([1, 2, 2, 3])) for i in range(rng.integers(1, 6))}
    states, names = {name: [f"s{k}" for k in range(card)] for name, card in cards.items()}, list(cards)
    witness = {name: rng.integers(card) for name, card in cards.items()}  # keeps a positive weight

    def table(scope):
        shape = [cards[name] for name in scope]
        values = (
            10.0 ** rng.uniform(-300, 0 if kind == "bn" else 300, shape) if extreme else rng.choice([1, 2, 3.7], shape)
        )
        values = np.array(values * (positive or rng.random(shape) > 0.3))
        values[tuple(witness[name] for name in scope)] += 0.5
        return values

    def some(pool, most):
        return [str(name) for name in rng.permutation(pool)[: rng.integers(most + 1)]]

    if kind == "bn":
        names = [str(name) for name in rng.permutation(names)]
        parents = {name: some(names[:i], 2) for i, name in enumerate(names)}
        tables = {name: table([*parents[name], name]) for name in names}
        tables = {name: values + (values.sum(-1, keepdims=True) == 0) for name, values in tables.items()}
        return pb.BayesianNetwork(states, parents, {name: t / t.sum(-1, keepdims=True) for name, t in tables.items()})
    factors = [(scope, table(scope)) for scope in (some(names, 3) for _ in range(rng.integers(6)))]
    return (pb.MarkovNetwork if kind == "mn" else pb.FactorGraph)(states, factors + factors[: rng.integers(2)])


def awkward_model(kind, seed, positive=False):
    rng = np.random.default_rng(seed)
    if kind == "rbm":
        shape = rng.integers(1, 4), rng.integers(0, 4)
        return pb.RBM(rng.normal(0, 2, shape) * (rng.random(shape) < 0.7), *map(rng.standard_normal, shape))
    if kind == "spn":
        states, zeros = (2, 0.0) if positive else ((1, 3), 0.2)
        return pb.catalog.random_spn(int(rng.integers(1, 4)), states=states, zeros=zeros, seed=seed)
    return awkward_network(kind, seed, positive)


def log_table(model, names):
    """The unnormalised log weight of each assignment of these variables.

    A model with more hidden variables than can be enumerated is asked instead, one assignment at a time.
    """
    if np.prod(model.variables.cards, dtype=float) <= 2**14:
        return Oracle(model).log_table(names)
    axes = [model.variables[name].states for name in names]
    shape = [len(states) for states in axes]
    cases = ({name: states[k] for name, states, k in zip(names, axes, row, strict=True)} for row in np.ndindex(*shape))
    if model.kind == "rbm" and list(model.variables)[: len(model.weights)] == list(names):
        return np.reshape([-model.free_energy(case) for case in cases], shape)
    return np.reshape([model.log_partition(case) for case in cases], shape)


def assert_same(source, result, names=None, normalized=False):
    """The two give the same weight, or if `normalized` the result gives the probability, to each assignment."""
    names = list(source.variables) if names is None else list(names)
    assert [result.variables[name] for name in names] == [source.variables[name] for name in names]
    expected = log_table(source, names)
    if normalized:
        expected = expected - np.logaddexp.reduce(expected, axis=None)
    np.testing.assert_allclose(log_table(result, names), expected, rtol=0, atol=1e-9)


def tangled_spn(seed, most_variables=5):
    """Has no one structure, and shared nodes, nested sums and products, repeated children, zeros and indicators."""
    rng = np.random.default_rng(seed)
    states = {f"x{i}": range(rng.choice([1, 2, 2, 3])) for i in range(rng.integers(1, most_variables + 1))}
    made = {}

    def node(scope, sums):
        if scope in made and rng.random() < 0.4:
            return made[scope][rng.integers(len(made[scope]))]
        if sums and rng.random() < 0.75:
            weights = rng.choice([0, 0.5, 1, 3], rng.integers(1, 5))
            weights[rng.integers(len(weights))] += 0.2
            new = pb.Sum([node(scope, sums - 1) for _ in weights], weights)
        elif len(scope) > 1:
            cuts = np.unique(rng.integers(1, len(scope), 2))
            parts = np.split(rng.permutation(scope), cuts)
            new = pb.Product([node(tuple(sorted(part.tolist())), min(sums + 1, 2)) for part in parts])
        elif rng.random() < 0.4:
            new = pb.Indicator(scope[0], int(rng.choice(states[scope[0]])))
        else:
            new = pb.Categorical(scope[0], rng.dirichlet(np.ones(len(states[scope[0]]))))
        made.setdefault(scope, []).append(new)
        return new

    return pb.SPN(node(tuple(states), 2), states)
