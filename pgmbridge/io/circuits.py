"""An SPN put together from a file's nodes: checked, smoothed where it must be, and stored flat."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import offsets
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT, SUM, DagBuilder
from pgmbridge.core.errors import PGMError, listing
from pgmbridge.core.leaves import family_of
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import NORMALIZED, ROUNDING, Weights
from pgmbridge.io.source import MAX_ENTRIES, MAX_STATES, Source
from pgmbridge.models.spn import SPN

MAX_SMOOTHING = 20_000_000
"""Edges that smoothing may add."""


class FileNode(NamedTuple):
    """A node as a file gives it.

    Attributes:
        place: What the reader needs to say where it is.
        children: Positions of earlier nodes in the list.
        values: A sum's weights, a categorical leaf's probabilities (the last may be left out if zero), an indicator's
            state, or the stored numbers of a leaf over numbers.
        variable: A leaf's variable, by the number that becomes its name.
    """

    place: int
    kind: int
    children: Sequence[int] = ()
    values: Sequence[float] = ()
    variable: int = -1


Fail = Callable[[str, int], PGMError]
"""Makes an `InvalidModel` error from its cause and a node's `place`."""


def assemble(
    source: Source, nodes: list[FileNode], states: Mapping[int, Sequence[int]], in_logs: bool, fail: Fail
) -> SPN:
    """The SPN whose root is the last node. `states` is empty for a continuous variable."""
    used = _below_root(nodes)
    numbers = sorted({nodes[n].variable for n in used} - {-1})
    if sum(len(states[v]) for v in numbers) > MAX_STATES:
        raise source.error(f"Its variables have over {MAX_STATES:,} states in all, which is the limit.")
    entries = sum(len(states[nodes[n].variable]) for n in used if nodes[n].kind == CATEGORICAL)
    if entries > MAX_ENTRIES:
        raise source.error(f"Its leaves have {entries:,} probabilities; the limit is {MAX_ENTRIES:,}.")
    require_memory(48 * entries, f"Holding the leaves of {source.path}")
    domain = Domain(Variable(str(v), tuple(states[v]), "discrete" if states[v] else "continuous") for v in numbers)
    builder = _CircuitBuilder(domain, in_logs, fail)
    made = [0] * len(nodes)
    for n in used:
        node = nodes[n]
        made[n] = builder.add(node, [made[child] for child in node.children])
    circuit = builder.circuit(made[-1])
    if not math.isfinite(circuit.log_partition):
        raise fail("The total weight of the root is zero or infinite, so it has no distribution.", nodes[-1].place)
    return SPN.from_structure(domain, circuit)


def _below_root(nodes: list[FileNode]) -> list[int]:
    reached = [False] * (len(nodes) - 1) + [True]
    for n in reversed(range(len(nodes))):
        if reached[n]:
            for child in nodes[n].children:
                reached[child] = True
    return [n for n, used in enumerate(reached) if used]


class _CircuitBuilder(DagBuilder):
    """Keeps each node's scope as a bit mask. Equal scopes share one, so memory follows the distinct scopes."""

    def __init__(self, domain: Domain, in_logs: bool, fail: Fail) -> None:
        super().__init__(domain.cards)
        self.domain = domain
        self.in_logs = in_logs
        self.fail = fail
        self.zero, self.one = (-math.inf, 0.0) if in_logs else (0.0, 1.0)
        self.weights: list[float] = []
        self.places: list[int] = []
        self.scopes: list[int] = []
        self.distinct: dict[int, int] = {}
        self.fillers: dict[int, int] = {}
        self.added = 0

    def add(self, node: FileNode, children: list[int]) -> int:
        if node.kind >= INDICATOR:
            return self.leaf(node)
        if not children:
            raise self.fail("A sum or a product needs at least one child.", node.place)
        scope = 0
        for child in children:
            if node.kind == PRODUCT and (shared := scope & self.scopes[child]):
                name = self.domain.names[shared.bit_length() - 1]
                raise self.fail(f"This product is not decomposable: two children have variable {name}.", node.place)
            scope |= self.scopes[child]
        if node.kind == SUM:
            children = [c if self.scopes[c] == scope else self.smoothed(c, scope, node.place) for c in children]
        return self.inner(node.kind, children, node.values, scope, node.place)

    def inner(self, kind: int, children: list[int], weights: Sequence[float], scope: int, place: int) -> int:
        self.weights += weights or [self.one] * len(children)
        self.record(scope, place)
        return self.node(kind, children)

    def record(self, scope: int, place: int) -> None:
        if scope not in self.distinct:
            self.distinct[scope] = scope
            if not len(self.distinct) % 1024:
                require_memory(len(self.distinct) * len(self.domain) / 8, "Checking the scopes of this circuit")
        self.scopes.append(self.distinct[scope])
        self.places.append(place)

    def leaf(self, node: FileNode) -> int:
        v = self.domain.position(str(node.variable))
        self.record(1 << v, node.place)
        if node.kind == INDICATOR:
            return self.indicator(v, int(node.values[0]))
        if node.kind >= NUMERIC:
            family = family_of(node.kind)
            if not family(np.array([node.values])).is_valid(self.domain.ordered[v].kind):
                raise self.fail(f"No {family.name} leaf has the numbers {listing(node.values)}.", node.place)
            return self.numeric(node.kind, v, node.values)
        return self.categorical(v, [*node.values] + [self.zero] * (int(self.domain.cards[v]) - len(node.values)))

    def smoothed(self, child: int, scope: int, place: int) -> int:
        """The child times the constant 1 on each variable that it lacks, which leaves every value as it was."""
        parts = [child]
        lacking = scope & ~self.scopes[child]
        self.added += lacking.bit_count()
        if self.added > MAX_SMOOTHING:
            raise self.fail(f"Smoothing this circuit would add over {MAX_SMOOTHING:,} edges, the limit.", place)
        while lacking:
            v = lacking.bit_length() - 1
            lacking ^= 1 << v
            if v not in self.fillers:
                name = self.domain.names[v]
                card = int(self.domain.cards[v])
                if not card:
                    raise self.fail(f"This sum is not smooth: a child lacks the continuous variable {name}.", place)
                states = [self.leaf(FileNode(place, INDICATOR, (), (state,), int(name))) for state in range(card)]
                self.fillers[v] = self.inner(SUM, states, (), 1 << v, place)
            parts.append(self.fillers[v])
        return self.inner(PRODUCT, parts, (), scope, place)

    def circuit(self, root: int) -> Circuit:
        dag = self.dag()
        weights = np.array(self.weights, dtype=np.float64)
        if (wrong := ~((weights >= self.zero) & (weights < math.inf))).any():
            node = int(np.searchsorted(dag.start, wrong.argmax(), side="right")) - 1
            raise self.fail(f"Weights are finite and not negative, but one is {weights[wrong][0]}.", self.places[node])
        tabled = np.flatnonzero(dag.kind == CATEGORICAL)
        lengths = dag.cards[dag.variable[tabled]]
        tables = Weights(dag.tables.stored, self.in_logs)
        with np.errstate(over="ignore", invalid="ignore"):
            totals = np.add.reduceat(np.where(tables.linear >= 0, tables.linear, np.nan), offsets(lengths)[:-1])
        if (wrong := ~(np.abs(totals - 1) <= ROUNDING)).any():
            place = self.places[tabled[wrong.argmax()]]
            raise self.fail("A leaf's probabilities must not be negative and must sum to 1.", place)
        scale = np.repeat(np.where(np.abs(totals - 1) < NORMALIZED, 1.0, totals), lengths)
        store = Weights.from_logs if self.in_logs else Weights
        leaves = store(tables.stored - np.log(scale) if self.in_logs else tables.stored / scale)
        return Circuit.rooted(replace(dag, tables=leaves), store(weights), root)
