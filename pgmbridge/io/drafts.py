"""A Bayesian network or an influence diagram put together from a file's declarations. Errors give the line."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.errors import FormatError, InvalidModel, PGMError, listing, nearest
from pgmbridge.core.factors import Factors
from pgmbridge.core.ordering import find_cycle, topological_order
from pgmbridge.core.variables import Domain, Variable, discrete
from pgmbridge.core.weights import ROUNDING
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.io.source import MAX_SCOPE, Source, numbers
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.directed import checked_network
from pgmbridge.models.flattening import flatten_diagrams
from pgmbridge.models.noisy import NoisyMax

Directed = BayesianNetwork | InfluenceDiagram
Role = Literal["chance", "decision", "utility"]

RESIDUE = 1e-6
"""A probability that is negative by less than this is 0. Programs leave such after subtracting in single precision."""


@dataclass(slots=True)
class DraftNode:
    """A node as far as the file has given it.

    Attributes:
        states: A utility has one, so that its table has one number in each row.
        at: The place of its table, or until then of its declaration.
        rows: The number of assignments of its parents, of which the last changes fastest.
        table: Its numbers, flat and row by row; or a `NoisyMax`. A decision has none, and sees its parents.
    """

    name: str
    states: tuple[str, ...]
    role: Role
    at: int
    parents: Sequence[DraftNode] = ()
    rows: int = 1
    table: Any = None

    @property
    def parent_names(self) -> tuple[str, ...]:
        return tuple([parent.name for parent in self.parents])

    def row_name(self, row: int) -> str:
        codes = np.unravel_index(row, [len(parent.states) for parent in self.parents])
        labels = (f"{parent.name}={parent.states[code]}" for parent, code in zip(self.parents, codes, strict=True))
        return f"({', '.join(labels)})"


class Draft:
    """Collects nodes, and then their tables. `line` turns a place into a line; by default it is an offset."""

    def __init__(self, source: Source, line: Callable[[int], int] | None = None) -> None:
        self.source = source
        self.nodes: dict[str, DraftNode] = {}
        self._line = line or source.line

    def error(self, cause: str, at: int, kind: type[PGMError] = FormatError) -> PGMError:
        return self.source.error(cause, line=self._line(at), kind=kind)

    def unsupported(self, what: str, at: int) -> PGMError:
        return self.error(f"{what}. Only static networks of discrete nodes can be read.", at)

    def declare(self, name: str, states: Sequence[str], at: int, role: Role = "chance") -> None:
        if name in self.nodes:
            raise self.error(f"Variable {name!r} is declared twice.", at)
        labels = ("",) if role == "utility" else tuple(states)
        if not 0 < len(labels) == len(set(labels)):
            try:
                discrete(name, labels)  # which says what is wrong with them
            except InvalidModel as error:
                raise self.error(str(error), at, InvalidModel) from None
        self.nodes[name] = DraftNode(name, labels, role, at)

    def define(self, names: Sequence[str], at: int) -> DraftNode:
        """Give a node, which is named first, its parents. Unless it is a decision, the caller then sets its `table`."""
        if not names:
            raise self.error("This table does not name its variable.", at)
        try:
            node, *parents = map(self.nodes.__getitem__, names)
        except KeyError as error:
            raise self.error(f"Variable {error} is not declared.{nearest(error.args[0], self.nodes)}", at) from None
        if node.table is not None:
            raise self.error(f"Variable {node.name!r} has a second table.", at)
        if node.role != "decision" and len(set(names)) < len(names):
            raise self.error(f"The table of {node.name!r} names a variable twice.", at, InvalidModel)
        for parent in parents:
            if parent.role == "utility":
                raise self.error(
                    f"{node.name!r} has the utility {parent.name!r} as a parent. Utilities only add up.", at
                )
            node.rows *= len(parent.states)
        node.parents = [*node.parents, *parents]
        node.at = at
        return node

    def reserve(self, node: DraftNode) -> None:
        """Count a table that is about to be made against the limits."""
        if (count := len(node.parents) + 1) > MAX_SCOPE:
            raise self.error(f"The table of {node.name!r} has {count} variables; the limit is {MAX_SCOPE}.", node.at)
        self.source.reserve(node.rows * len(node.states), lambda cause: self.error(cause, node.at), node.rows)

    def numbers(self, words: list[str], count: int, what: str, at: int) -> Floats:
        """The words as numbers, of which `what` must have `count`."""
        values = numbers(words, lambda cause, _: self.error(cause, at))
        if len(values) != count:
            raise self.error(f"{what} needs {count:,} numbers, but has {len(values):,}.", at)
        return values

    def table(self, node: DraftNode, words: list[str]) -> Floats:
        """A whole table written out, with the variable's own state changing fastest."""
        self.reserve(node)
        return self.numbers(words, node.rows * len(node.states), f"The table of {node.name!r}", node.at)

    def deterministic(self, node: DraftNode, results: Sequence[str | None]) -> Floats:
        """The table of a function, from the state that it takes in each row. None leaves a row of zeros."""
        self.reserve(node)
        if len(results) != node.rows:
            raise self.error(f"Node {node.name!r} needs {node.rows} resulting states, but has {len(results)}.", node.at)
        codes = {None: -1} | {state: code for code, state in enumerate(node.states)}
        for result in results:
            if result not in codes:
                valid = f"Its states are {listing(node.states)}."
                raise self.error(f"Node {node.name!r} has no state {result!r}. {valid}", node.at)
        taken = np.array([codes[result] for result in results])
        return np.equal.outer(taken, range(len(node.states))).ravel().astype(np.float64)

    def model(self) -> Directed:
        """The network, or the influence diagram if there are decisions or utilities."""
        decisions = {}
        utilities = {}
        for name, node in self.nodes.items():
            if node.role == "decision":
                decisions[name] = tuple(dict.fromkeys(node.parent_names))
                node.parents = ()
                node.table = np.full(len(node.states), 1 / len(node.states))
            elif node.table is None:
                raise self.error(f"Variable {name!r} has no table. The file may be cut short.", node.at)
            elif node.role == "utility":
                if not np.isfinite(node.table).all():
                    raise self.error(f"The amounts of {name!r} must be finite.", node.at, InvalidModel)
                utilities[name] = node.parent_names, node.table
        nodes = [node for node in self.nodes.values() if node.role != "utility"]
        if not nodes:
            raise self.source.error("It declares no variables.")
        try:
            network = _network(nodes)
        except InvalidModel:
            network = self._repaired(nodes)
        return InfluenceDiagram(network, decisions, utilities) if decisions or utilities else network

    def _repaired(self, nodes: list[DraftNode]) -> BayesianNetwork:
        """The network without residues, and with an even row in place of each row of zeros that no case can reach."""
        empty = {}
        faulty = []
        for node in nodes:
            if not isinstance(node.table, NoisyMax):
                rows = node.table.reshape(-1, len(node.states))
                rows[(rows < 0) & (rows > -RESIDUE)] = 0.0
                empty[node.name] = np.count_nonzero(rows, axis=1) == 0
                rows[empty[node.name]] = 1 / len(node.states)
                if not are_distributions(rows):
                    faulty.append(node.name)
        try:
            network = _network(nodes)
        except InvalidModel as error:
            suspects = faulty or find_cycle({node.name: node.parent_names for node in nodes}) or list(self.nodes)
            raise self.error(str(error), self.nodes[suspects[0]].at, InvalidModel) from None
        for name in topological_order(network.parents):
            if name in empty and empty[name].any():
                self._check_unreachable(network, self.nodes[name], empty[name])
        return network

    def _check_unreachable(self, network: BayesianNetwork, node: DraftNode, empty: Bools) -> None:
        reached = empty & (np.asarray(network.query(node.parent_names)).ravel() > 0) if node.parents else empty
        if reached.any():
            case = f" given {node.row_name(int(reached.argmax()))}, which can occur," if node.parents else ""
            raise self.error(f"The probabilities of {node.name!r}{case} sum to 0, not 1.", node.at, InvalidModel)


def _network(nodes: list[DraftNode]) -> BayesianNetwork:
    domain = Domain([Variable(node.name, node.states) for node in nodes])
    positions = {node.name: position for position, node in enumerate(nodes)}
    scopes = []
    tables = []
    noisy = {}
    for position, node in enumerate(nodes):
        if isinstance(node.table, NoisyMax):
            noisy[position] = node.table
        else:
            scopes.append([positions[member.name] for member in (*node.parents, node)])
            tables.append(node.table)
    diagrams = flatten_diagrams(domain, noisy) if noisy else None
    network = checked_network(domain, Factors.of(domain.cards, scopes, tables), diagrams)
    return BayesianNetwork.from_structure(domain, network)


def are_distributions(rows: Floats) -> bool:
    """Whether no entry is negative and every row sums to 1, but for rounding."""
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(rows.min() >= 0 and (np.abs(rows.sum(axis=1) - 1) <= ROUNDING).all())


def named_states(labels: list[str], values: list[str]) -> list[str]:
    """The labels, with each empty one replaced by its value if all have one, and otherwise by its position."""
    return [label or (values[i] if len(values) == len(labels) else str(i)) for i, label in enumerate(labels)]


def interval_labels(bounds: list[str]) -> list[str]:
    """Names for the states of a variable that was cut into intervals.

    >>> interval_labels(["0", "30", "inf"])
    ['0-30', '30-inf']
    """
    return [f"{low}-{high}" for low, high in pairwise(bounds)]
