"""Models of any size with random numbers. The same seed gives the same model."""

from __future__ import annotations

from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import InvalidModel, check_choice
from pgmbridge.core.random import Seed, generator
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.markov import FactorGraph, MarkovNetwork
from pgmbridge.models.model import Model
from pgmbridge.models.nodes import Categorical, Node, Product, Sum
from pgmbridge.models.rbm import RBM
from pgmbridge.models.spn import SPN

States = int | tuple[int, int]
"""How many states each variable has, or the least and the most."""

_REACH = 8  # a variable's neighbours come from this many before it, which bounds the treewidth


def chain(n: int = 10, states: int = 2, seed: Seed = 0) -> BayesianNetwork:
    """A Markov chain with random transitions.

    Args:
        n: How many variables.
        states: How many states each has.
        seed: An integer or a NumPy generator, which fixes the numbers.

    Returns:
        The network x0 → x1 → …

    Raises:
        InvalidModel: If a count is not a whole number of at least 1.

    Examples:
        >>> chain(3).parents
        {'x0': (), 'x1': ('x0',), 'x2': ('x1',)}
    """
    rng = generator(seed)
    _require_positive(states=states)
    labels = _labels(n, states, rng)
    names = list(labels)
    steps = rng.dirichlet(np.ones(states), (n, states))
    parents = {name: [names[i]] for i, name in enumerate(names[1:])}
    return BayesianNetwork(labels, parents, dict(zip(names, steps, strict=True)) | {names[0]: steps[0, 0]})


def grid(rows: int = 4, columns: int | None = None, coupling: float = 1.0, seed: Seed = 0) -> MarkovNetwork:
    """An Ising spin glass on a grid. Each variable has a field that is drawn evenly from ±0.5.

    Args:
        rows: How many rows.
        columns: How many columns; by default as many as rows.
        coupling: Each pair of neighbours has a strength that is drawn evenly from plus or minus this.
        seed: An integer or a NumPy generator, which fixes the numbers.

    Returns:
        A Markov network over x0_0, x0_1, …, named by row and column.

    Raises:
        InvalidModel: If a count is not a whole number of at least 1.

    Examples:
        >>> sorted(grid(3).markov_blanket("x0_0"))
        ['x0_1', 'x1_0']
    """
    rng = generator(seed)
    columns = rows if columns is None else columns
    _require_positive(rows=rows, columns=columns)
    names = {(r, c): f"x{r}_{c}" for r in range(rows) for c in range(columns)}
    spin = np.array([-1.0, 1.0])
    factors: list[tuple[Any, Floats]] = [((name,), np.exp(rng.uniform(-0.5, 0.5) * spin)) for name in names.values()]
    for (r, c), name in names.items():
        for other in filter(None, (names.get((r, c + 1)), names.get((r + 1, c)))):
            factors.append(((name, other), np.exp(coupling * rng.uniform(-1, 1) * np.outer(spin, spin))))
    return MarkovNetwork(dict.fromkeys(names.values(), (0, 1)), factors)


def random_rbm(visible: int = 6, hidden: int = 3, scale: float = 1.0, seed: Seed = 0) -> RBM:
    """An RBM with normally distributed weights and biases.

    Args:
        visible: How many visible units.
        hidden: How many hidden ones.
        scale: The standard deviation of every number.
        seed: An integer or a NumPy generator, which fixes the numbers.

    Returns:
        An RBM over v0, v1, … and h0, h1, …

    Raises:
        InvalidModel: If a count is not a whole number of at least 1.

    Examples:
        >>> random_rbm(6, 3).weights.shape
        (6, 3)
    """
    rng = generator(seed)
    _require_positive(visible=visible, hidden=hidden)
    return RBM(rng.normal(0, scale, (visible, hidden)), rng.normal(0, scale, visible), rng.normal(0, scale, hidden))


def random_spn(n: int = 4, states: States = 2, width: int = 2, zeros: float = 0.0, seed: Seed = 0) -> SPN:
    """An SPN with shared nodes, over a random binary split of the variables.

    Args:
        n: How many variables.
        states: How many states each variable has, or a pair: the least and the most.
        width: How many nodes each region has.
        zeros: About what fraction of the leaves' probabilities are zero.
        seed: An integer or a NumPy generator, which fixes the numbers.

    Returns:
        An SPN over x0, x1, … whose weights are not normalised.

    Raises:
        InvalidModel: If a count is not a whole number of at least 1, or `zeros` is not a fraction.

    Examples:
        >>> random_spn(4).is_decomposable
        True
    """
    rng = generator(seed)
    _require_positive(width=width)
    labels = _labels(n, states, rng)
    regions: list[list[Node]] = [
        [Categorical(name, row) for row in _rows((width, len(labels[name])), zeros, rng)]
        for name in rng.permutation(list(labels)).tolist()
    ]
    for first in range(0, 2 * n - 2, 2):
        products = [Product([left, right]) for left in regions[first] for right in regions[first + 1]]
        regions.append([Sum(products, rng.uniform(0.1, 1, len(products)) * 2 / len(products)) for _ in range(width)])
    return SPN(regions[-1][0], labels)


def random_model(kind: str, n: int = 6, states: States = 2, zeros: float = 0.0, seed: Seed = 0) -> Model:
    """A random model of any kind, in which some assignment is always possible.

    Args:
        kind: "bn", "mn", "fg", "rbm" or "spn". An RBM is binary and positive whatever `states` and `zeros` say, so that
            one loop can try every kind, and a third of its units are hidden.
        n: How many variables.
        states: How many states each variable has, or a pair: the least and the most.
        zeros: About what fraction of the numbers are zero.
        seed: An integer or a NumPy generator, which fixes the numbers.

    Returns:
        A model of small treewidth.

    Raises:
        InvalidQuery: If the kind is unknown.
        InvalidModel: If a count is not a whole number of at least 1, or `zeros` is not a fraction.

    Examples:
        >>> random_model("fg", 5).title
        'factor graph'
    """
    check_choice("kind", kind, ("bn", "mn", "fg", "rbm", "spn"))
    rng = generator(seed)
    if kind == "rbm":
        _require_positive(n=n)
        return random_rbm(max(n - max(n // 3, 1), 1), max(n // 3, 1), seed=rng)
    if kind == "spn":
        return random_spn(n, states, zeros=zeros, seed=rng)
    labels = _labels(n, states, rng)
    names = list(labels)
    scopes = []
    for i, name in enumerate(names):
        nearby = rng.permutation(np.arange(max(i - _REACH, 0), i))
        earlier = nearby[: rng.choice(4, p=[0.1, 0.35, 0.4, 0.15])]
        scopes.append([*(names[j] for j in earlier), name])
    tables = [_rows(tuple(len(labels[name]) for name in scope), zeros, rng) for scope in scopes]
    if kind == "bn":
        return BayesianNetwork(labels, {s[-1]: s[:-1] for s in scopes}, dict(zip(names, tables, strict=True)))
    factors = [(scope, table * rng.uniform(0.5, 4, table.shape)) for scope, table in zip(scopes, tables, strict=True)]
    return (MarkovNetwork if kind == "mn" else FactorGraph)(labels, factors)


def _labels(n: int, states: States, rng: np.random.Generator) -> dict[str, range]:
    least, most = states if isinstance(states, tuple) else (states, states)
    _require_positive(n=n, states=least)
    if most < least:
        raise InvalidModel(f"`states` is the least number of states and then the most, not {states!r}.")
    return {f"x{i}": range(card) for i, card in enumerate(rng.integers(least, most + 1, n).tolist())}


def _rows(shape: tuple[int, ...], zeros: float, rng: np.random.Generator) -> Floats:
    """Distributions along the last axis. The largest entry of each is never one of the zeros."""
    if not 0 <= zeros <= 1:
        raise InvalidModel(f"`zeros` is a fraction from 0 to 1, not {zeros!r}.")
    table = rng.exponential(size=shape)
    table[(rng.random(shape) < zeros) & (table < table.max(axis=-1, keepdims=True))] = 0
    return table / table.sum(axis=-1, keepdims=True)


def _require_positive(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int | np.integer) or count < 1:
            raise InvalidModel(f"`{name}` must be a whole number of at least 1, not {count!r}.")
