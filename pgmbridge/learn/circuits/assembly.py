"""Building circuits from whole arrays of nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT, SUM, Dag
from pgmbridge.core.leaves.moments import MomentFamily
from pgmbridge.core.weights import Weights


class Assembly:
    """Collects nodes in any order. Each method returns the positions of its new nodes, in the shape of its input.

    >>> assembly = Assembly(np.array([2]))
    >>> assembly.circuit(assembly.sums(assembly.indicators(0), np.array([0.2, 0.8]))).size
    2
    """

    def __init__(self, cards: Ints) -> None:
        self._cards = cards
        self._parts: dict[str, list[Any]] = {
            name: [] for name in ("kind", "variable", "arity", "at", "child", "weights", "tables", "params")
        }
        self._lengths = dict.fromkeys(self._parts, 0)

    def __len__(self) -> int:
        return self._lengths["kind"]

    def indicators(self, variable: int) -> Ints:
        """One leaf for each state."""
        return self._nodes(INDICATOR, (self._cards[variable],), variable, 0, np.arange(self._cards[variable]))

    def categoricals(self, variables: Ints, probabilities: Floats) -> Ints:
        """A leaf on each of these variables. Their probabilities follow one another."""
        at = offsets(self._cards[variables].ravel())[:-1] + self._extend("tables", probabilities)
        return self._nodes(CATEGORICAL, variables.shape, variables, 0, at.reshape(variables.shape))

    def numerics(self, variables: ArrayLike, family: type[MomentFamily], means: Floats, stds: Floats) -> Ints:
        """Leaves of this family with these means and standard deviations."""
        numbers = family.matching(means.ravel(), stds.ravel())
        at = self._extend("params", numbers) + numbers.shape[1] * np.arange(means.size).reshape(means.shape)
        return self._nodes(family.kind, means.shape, variables, 0, at)

    def products(self, children: Ints) -> Ints:
        """Products over the last axis."""
        return self._inner(PRODUCT, children, np.ones(children.shape))

    def sums(self, children: Ints, weights: Floats) -> Ints:
        """Sums over the last axis of `weights`, against which `children` is broadcast."""
        return self._inner(SUM, np.broadcast_to(children, weights.shape), weights)

    def include(self, circuit: Circuit, substitutes: Ints | None = None) -> int:
        """A copy of a whole circuit, by its root. `substitutes` has for each node one that takes its place, or -1."""
        positions = np.arange(len(circuit)) + len(self)
        if substitutes is not None:
            positions = np.where(substitutes >= 0, substitutes, positions)
        self._extend("child", positions[circuit.child])
        self._extend("weights", circuit.weights.linear)
        shifts = [self._extend("tables", circuit.tables.linear), self._extend("params", circuit.params)]
        at = circuit.at + np.select([circuit.kind == CATEGORICAL, circuit.kind >= NUMERIC], shifts)
        self._nodes(circuit.kind, (len(circuit),), circuit.variable, np.diff(circuit.start), at)
        return int(positions[-1])

    def circuit(self, root: ArrayLike) -> Circuit:
        """The circuit below `root`."""
        dag = Dag(
            self._cards,
            self._joined("kind", np.int8),
            self._joined("variable", np.int32),
            offsets(self._joined("arity", np.int64)),
            self._joined("child", np.int32),
            self._joined("at", np.int64),
            Weights(self._joined("tables", np.float64)),
            self._joined("params", np.float64),
        )
        return Circuit.rooted(dag, Weights(self._joined("weights", np.float64)), np.asarray(root).item())

    def _inner(self, kind: int, children: Ints, weights: Floats) -> Ints:
        if children.shape[-1] == 1:
            return children[..., 0]
        self._extend("child", children)
        self._extend("weights", weights)
        return self._nodes(kind, children.shape[:-1], -1, children.shape[-1], 0)

    def _nodes(self, kind: Any, shape: tuple[int, ...], variable: Any, arity: Any, at: Any) -> Ints:
        first = len(self)
        fields = np.empty((4, *shape), np.int64)
        fields[0] = kind
        fields[1] = variable
        fields[2] = arity
        fields[3] = at
        for name, values in zip(("kind", "variable", "arity", "at"), fields, strict=True):
            self._extend(name, values)
        return np.arange(first, len(self)).reshape(shape)

    def _extend(self, name: str, values: Any) -> int:
        """Append to one of the flat arrays, and return where the values begin."""
        self._parts[name].append(values.ravel())
        self._lengths[name] += values.size
        return self._lengths[name] - values.size

    def _joined(self, name: str, dtype: type) -> Any:
        return np.concatenate([np.empty(0, dtype), *self._parts[name]], dtype=dtype)


def mixture(circuits: Sequence[Circuit], weights: Floats) -> Circuit:
    """The weighted sum of normalised circuits over the same variables."""
    assembly = Assembly(circuits[0].cards)
    return assembly.circuit(assembly.sums(np.array([assembly.include(circuit) for circuit in circuits]), weights))
