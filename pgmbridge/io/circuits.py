"""An SPN put together from a file's nodes: checked, smoothed where it must be, and stored flat."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core.arrays import offsets, owners
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT, SUM, Dag, DagBuilder
from pgmbridge.core.errors import InvalidModel, PGMError, listing
from pgmbridge.core.leaves.gaussian import Gaussians
from pgmbridge.core.scopes import Scopes, members
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import NORMALIZED, ROUNDING, Weights
from pgmbridge.io.source import MAX_STATES, Source
from pgmbridge.models.spn import SPN

MAX_SMOOTHING = 20_000_000
"""Edges that smoothing may add."""


class FileNode(NamedTuple):
    """A node as a file gives it.

    Attributes:
        place: What the reader needs to say where it is.
        children: Positions of other nodes in the list.
        values: A sum's weights, a categorical leaf's probabilities (the last may be left out if zero), an indicator's
            state, or a Gaussian's mean and standard deviation.
        variable: A leaf's variable, by the number that becomes its name.
    """

    place: int
    kind: int
    children: Sequence[int] = ()
    values: Sequence[Any] = ()
    variable: int = -1


class CircuitDraft:
    """Collects a file's nodes, children first, so that the last is the root.

    Attributes:
        in_logs: Whether the file gives weights and probabilities as natural logs.
        states: Those of each variable, by its number. A continuous variable has none.
    """

    def __init__(self, source: Source, in_logs: bool) -> None:
        self.source = source
        self.in_logs = in_logs
        self.nodes: list[FileNode] = []
        self.states: dict[int, Sequence[int]] = {}
        self._zero, self._one = (-math.inf, 0.0) if in_logs else (0.0, 1.0)

    def invalid(self, cause: str, place: int) -> PGMError:
        """The error for a node. By default its place is a line."""
        return self.source.error(cause, line=place, kind=InvalidModel)

    def add(self, node: FileNode) -> int:
        """Add a node, and return its position."""
        if node.kind < INDICATOR and not node.children:
            raise self.invalid("A sum or a product needs at least one child.", node.place)
        if node.kind >= NUMERIC and not Gaussians(np.array([node.values])).is_valid("continuous"):
            raise self.invalid(f"No {Gaussians.name} leaf has the numbers {listing(node.values)}.", node.place)
        self.nodes.append(node)
        return len(self.nodes) - 1

    def model(self) -> SPN:
        root = len(self.nodes) - 1
        if sum(map(len, self.states.values())) > MAX_STATES:
            raise self.source.error(f"Its variables have over {MAX_STATES:,} states in all, which is the limit.")
        leaves = (node for node in self.nodes if node.kind == CATEGORICAL)
        left_out = (len(self.states[node.variable]) - len(node.values) for node in leaves)
        self.source.reserve(sum(left_out), self.source.error)
        numbers = sorted(self.states)
        dag = self._dag(numbers)
        if not (scopes := Scopes(dag)).valid:
            self._smooth(scopes, numbers)
            dag = self._dag(numbers)
        circuit = Circuit.rooted(replace(dag, tables=self._probabilities(dag)), self._weights(dag), root)
        if not math.isfinite(circuit.log_partition):
            cause = "The total weight of the root is zero or infinite, so it has no distribution."
            raise self.invalid(cause, self.nodes[root].place)
        return SPN.from_structure(Domain(map(self._variable, numbers)), circuit)

    def _variable(self, number: int) -> Variable:
        return Variable(str(number), tuple(self.states[number]), "discrete" if self.states[number] else "continuous")

    def _dag(self, numbers: list[int]) -> Dag:
        """The nodes as they stand, over the variables with these numbers."""
        positions = {number: position for position, number in enumerate(numbers)}
        builder = DagBuilder(np.array([len(self.states[number]) for number in numbers], np.int64))
        for _, kind, children, values, number in self.nodes:
            if kind < INDICATOR:
                builder.node(kind, list(children))
            elif kind == INDICATOR:
                builder.indicator(positions[number], values[0])
            elif kind == CATEGORICAL:
                zeros = [self._zero] * (len(self.states[number]) - len(values))
                builder.categorical(positions[number], [*values, *zeros])
            else:
                builder.numeric(kind, positions[number], values)
        return builder.dag()

    def _smooth(self, scopes: Scopes, numbers: list[int]) -> None:
        """Multiply each child of a sum by the constant 1 on every variable that it lacks, which changes no value."""
        require_memory(len(self.nodes) * len(numbers) / 8, "Checking the scopes of this circuit")
        ones: dict[int, int] = {}
        added = 0
        for violation in scopes.violations():
            node = self.nodes[violation.node]
            if node.kind == PRODUCT:
                cause = f"This product is not decomposable: two children have variable {numbers[violation.variable]}."
                raise self.invalid(cause, node.place)
            children = []
            for child in node.children:
                lacking = [numbers[v] for v in members(scopes.masks[violation.node] & ~scopes.masks[child])]
                added += len(lacking)
                if added > MAX_SMOOTHING:
                    raise self.invalid(f"Smoothing would add over {MAX_SMOOTHING:,} edges, the limit.", node.place)
                ones |= {number: self._constant(number, node.place) for number in lacking if number not in ones}
                factors = [child, *map(ones.__getitem__, lacking)]
                children.append(self.add(FileNode(node.place, PRODUCT, factors)) if lacking else child)
            self.nodes[violation.node] = node._replace(children=children)

    def _constant(self, number: int, place: int) -> int:
        """The constant 1 on a variable, as the sum of its indicators."""
        if not (card := len(self.states[number])):
            raise self.invalid(f"This sum is not smooth: a child lacks the continuous variable {number}.", place)
        indicators = [self.add(FileNode(place, INDICATOR, (), (state,), number)) for state in range(card)]
        return self.add(FileNode(place, SUM, indicators))

    def _weights(self, dag: Dag) -> Weights:
        rows = (node.values or [self._one] * len(node.children) for node in self.nodes if node.children)
        weights = np.fromiter(chain.from_iterable(rows), np.float64)
        if (wrong := ~((weights >= self._zero) & (weights < math.inf))).any():
            place = self.nodes[owners(dag.start)[wrong.argmax()]].place
            raise self.invalid(f"Weights are finite and not negative, but one is {weights[wrong][0]}.", place)
        return Weights.from_logs(weights) if self.in_logs else Weights(weights)

    def _probabilities(self, dag: Dag) -> Weights:
        """Those of the categorical leaves, with each leaf that misses 1 by rounding divided by its total."""
        leaves = np.flatnonzero(dag.kind == CATEGORICAL)
        lengths = dag.cards[dag.variable[leaves]]
        tables = Weights(dag.tables.stored, self.in_logs)
        with np.errstate(over="ignore", invalid="ignore"):
            totals = np.add.reduceat(np.where(tables.linear >= 0, tables.linear, np.nan), offsets(lengths)[:-1])
        if (wrong := ~(np.abs(totals - 1) <= ROUNDING)).any():
            place = self.nodes[leaves[wrong.argmax()]].place
            raise self.invalid("A leaf's probabilities must not be negative and must sum to 1.", place)
        scale = np.repeat(np.where(np.abs(totals - 1) < NORMALIZED, 1.0, totals), lengths)
        return Weights.from_logs(tables.stored - np.log(scale)) if self.in_logs else Weights(tables.stored / scale)
