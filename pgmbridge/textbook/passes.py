"""The two passes over an SPN: values go up, and derivatives come down (Darwiche 2003; Poon and Domingos 2011)."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, PRODUCT, SUM
from pgmbridge.core.display import digits
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.table import Table, table_of
from pgmbridge.core.variables import Variable
from pgmbridge.textbook.exercise import Exercise
from pgmbridge.textbook.lesson import Arithmetic, CircuitBoard, Focus, Lesson, Move
from pgmbridge.textbook.notation import product

Numbers = dict[int, float]
"""By node. Children have lower numbers than their parents."""


def upward(spn: Circuit, leaves: Numbers) -> Numbers:
    """The value of every node. The root's is the weight of the evidence."""
    value = dict(leaves)
    for node in range(len(spn)):
        if spn.kind[node] == SUM:
            value[node] = sum(weight * value[child] for child, weight in edges(spn, node))
        elif spn.kind[node] == PRODUCT:
            value[node] = math.prod(value[child] for child, _ in edges(spn, node))
    return value


def downward(spn: Circuit, value: Numbers) -> Numbers:
    """The derivative of the root's value by every node's, from the chain rule."""
    derivative = dict.fromkeys(range(len(spn)), 0.0) | {spn.root: 1.0}
    for node in reversed(range(len(spn))):
        for child, weight in edges(spn, node):
            siblings = [value[other] for other, _ in edges(spn, node) if other != child]
            derivative[child] += derivative[node] * (weight if spn.kind[node] == SUM else math.prod(siblings))
    return derivative


def joint_weights(leaves: Mapping[int, Table], derivative: Numbers) -> Table:
    """The weight of each state of a variable together with the evidence, from the leaves on that variable."""
    return sum((derivative[leaf] * table for leaf, table in leaves.items()), start=Table({}, 0))


def edges(spn: Circuit, node: int) -> list[tuple[int, float]]:
    """A node's children, each with its weight."""
    return [(int(spn.child[edge]), spn.weights.linear[edge]) for edge in range(spn.start[node], spn.start[node + 1])]


def lesson(exercise: Exercise, spn: Circuit, densities: Numbers) -> Lesson:
    """One variable's posterior or every discrete one's, layer by layer. `densities` has the other leaves' values."""
    if len(exercise.targets) > 1:
        raise InvalidQuery("Two passes give each variable's posterior, but no joint. Name one target, or none for all.")
    if numeric := [name for name in exercise.targets if not exercise.domain[name].states]:
        raise InvalidQuery(f"Steps end in a table, which {listing(numeric)} does not have. `query` gives its mixture.")
    if exercise.order is not None:
        raise InvalidQuery("The passes follow the SPN's own edges, so they take no `order`.")
    tables = {leaf: _leaf_table(exercise, spn, leaf) for leaf in spn.leaves.tolist() if leaf not in densities}
    value = upward(spn, densities | {leaf: np.float64(table.total) for leaf, table in tables.items()})
    derivative = downward(spn, value)
    passes = _Passes(exercise, spn, value, derivative)

    names = exercise.targets or [name for name in exercise.free if exercise.domain[name].states]
    answers = []
    lines = []
    read: list[int] = []
    for name in names:
        own = {leaf: table for leaf, table in tables.items() if table.variables == (name,)}
        answers.append(exercise.answer(joint_weights(own, derivative), [name]))
        terms = " + ".join(f"∂n{leaf} · n{leaf}({name})" for leaf in own)
        lines.append(f"{answers[-1].name} = ({terms}) / {digits(value[spn.root])}")
        read += own
    entries = sum(len(tables[leaf]) for leaf in read)
    cost = Arithmetic(entries + sum(map(len, answers)), entries - sum(map(len, answers)))
    focus = Focus(read, values=value, derivatives=derivative)
    last = Move("Read the posterior off the leaves", "\n".join(lines), answers, cost, focus)
    board = CircuitBoard({node: f"n{node}" for node in value})
    return Lesson("Two passes over an SPN", [*passes.up(), *passes.down(), last], board, exercise.result(answers))


def _leaf_table(exercise: Exercise, spn: Circuit, leaf: int) -> Table:
    """A discrete leaf's distribution, times the evidence on its variable."""
    variable = exercise.domain.ordered[spn.variable[leaf]]
    factors = [table_of([variable], spn.probabilities(leaf))]
    factors += [exercise.point(variable.name)] if variable.name in exercise.observed else []
    factors += [exercise.likelihoods[variable.name]] if variable.name in exercise.likelihoods else []
    return product(factors)


@dataclass(frozen=True)
class _Passes:
    """The words for both passes, a layer at a time. A node's layer is the length of its longest path to a leaf."""

    exercise: Exercise
    spn: Circuit
    value: Numbers
    derivative: Numbers

    @cached_property
    def layers(self) -> list[list[int]]:
        height: list[int] = []
        for node in range(len(self.spn)):
            height.append(max((height[child] + 1 for child in self.spn.children(node)), default=0))
        return [[node for node, own in enumerate(height) if own == layer] for layer in range(max(height) + 1)]

    def up(self) -> Iterator[Move]:
        leaves, *inner = self.layers
        known = {node: self.value[node] for node in leaves}
        formula = "A leaf's value is what it gives to the evidence on its variable, and 1 if there is none."
        yield Move("Set the leaves", formula, [self._table(known, "value")], focus=Focus(leaves, values=known))
        for layer in inner:
            new = {node: self.value[node] for node in layer}
            known = known | new
            lines = [f"n{node} = {self._value_formula(node)} = {digits(new[node])}" for node in layer]
            if self.spn.root in layer:
                scale = math.exp(self.spn.log_scale)
                root = f"n{self.spn.root}" if scale == 1 else f"{digits(scale)} · n{self.spn.root}"
                lines.append(f"{self.exercise.weight} = {root} = {digits(scale * new[self.spn.root])}")
            counts = [(self.spn.kind[node] == SUM, len(self.spn.children(node))) for node in layer]
            cost = Arithmetic.total(Arithmetic(n, n - 1) if is_sum else Arithmetic(n - 1, 0) for is_sum, n in counts)
            title = "Up: the root" if self.spn.root in layer else f"Up: {self._kinds(layer)}"
            yield Move(title, "\n".join(lines), [self._table(new, "value")], cost, Focus(layer, values=known))

    def down(self) -> Iterator[Move]:
        known = {self.spn.root: 1.0}
        for layer in reversed(self.layers[:-1]):
            new = {node: self.derivative[node] for node in layer}
            known = known | new
            terms = {node: self._derivative_terms(node) for node in layer}
            lines = [f"∂n{node} = {' + '.join(map(' · '.join, terms[node]))} = {digits(new[node])}" for node in layer]
            if len(known) == len(new) + 1:
                lines.insert(0, f"∂n is the derivative of the root by node n, so ∂n{self.spn.root} = 1")
            cost = Arithmetic.total(Arithmetic(sum(map(len, own)) - len(own), len(own) - 1) for own in terms.values())
            focus = Focus(layer, values=self.value, derivatives=known)
            yield Move(f"Down: {self._kinds(layer)}", "\n".join(lines), [self._table(new, "derivative")], cost, focus)

    def _value_formula(self, node: int) -> str:
        if self.spn.kind[node] == PRODUCT:
            return " · ".join(f"n{child}" for child, _ in edges(self.spn, node))
        return " + ".join(f"{digits(weight)} · n{child}" for child, weight in edges(self.spn, node))

    def _derivative_terms(self, node: int) -> list[list[str]]:
        """For each edge into a node, the factors of what it passes down."""
        terms = []
        for edge in np.flatnonzero(self.spn.child == node):
            parent = int(self.spn.parent[edge])
            siblings = [f"n{child}" for child in self.spn.children(parent).tolist() if child != node]
            local = [digits(self.spn.weights.linear[edge])] if self.spn.kind[parent] == SUM else siblings
            terms.append([f"∂n{parent}", *local])
        return terms

    def _kinds(self, layer: Sequence[int]) -> str:
        kinds = set(self.spn.kind[layer].tolist())
        if min(kinds) >= INDICATOR:
            return "the leaves"
        return "a layer of " + " and ".join("sums" if kind == SUM else "products" for kind in sorted(kinds))

    def _table(self, numbers: Numbers, name: str) -> Table:
        axis = Variable("node", tuple(f"n{node}" for node in sorted(numbers)))
        return table_of([axis], np.array([numbers[node] for node in sorted(numbers)]), name)
