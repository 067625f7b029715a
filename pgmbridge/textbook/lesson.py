"""What an algorithm did, move by move, in a form that can be printed and drawn."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pgmbridge.core.circuit import Circuit
from pgmbridge.core.display import counted
from pgmbridge.core.table import Table
from pgmbridge.core.variables import Domain

Arrow = tuple[Any, Any]
Link = frozenset[str]


class Arithmetic(NamedTuple):
    """What a move costs. A division counts as a multiplication."""

    multiplications: int = 0
    additions: int = 0
    comparisons: int = 0

    @classmethod
    def total(cls, parts: Iterable[Arithmetic]) -> Arithmetic:
        return cls(*map(sum, zip(*parts, strict=True)))

    @classmethod
    def of(cls, factors: Sequence[Table], result: Table | None = None) -> Arithmetic:
        """The cost of multiplying these tables, and of summing the product down to `result`."""
        entries = math.prod({axis.name: len(axis.states) for table in factors for axis in table.axes}.values())
        return cls(max(len(factors) - 1, 0) * entries, 0 if result is None else entries - len(result))

    @classmethod
    def normalizing(cls, table: Table) -> Arithmetic:
        return cls(len(table), len(table) - 1)

    def __str__(self) -> str:
        counts = zip(self, ("multiplication", "addition", "comparison"), strict=True)
        return ", ".join(counted(count, what) for count, what in counts if count) or "no arithmetic"


@dataclass(frozen=True)
class Focus:
    """What a move's picture brings out. A variable is its name; a clique, a factor or a circuit's node is its number.

    Attributes:
        current: The nodes that are being worked on.
        near: Those that take part.
        done: Those that are finished with.
        states: The state at which each variable now stands, apart from the evidence.
        fill: The pairs of variables that eliminations have joined.
        messages: The latest message along each arrow.
        sent: The arrows whose messages this move makes.
        used: The arrows whose messages go into them.
        values: The value of each node of a circuit that has one so far.
        derivatives: The same for the derivative of the root.
    """

    current: Collection[Hashable] = ()
    near: Collection[Hashable] = ()
    done: Collection[Hashable] = ()
    states: Mapping[str, Hashable] = field(default_factory=dict)
    fill: Collection[Link] = ()
    messages: Mapping[Arrow, Table] = field(default_factory=dict)
    sent: Collection[Arrow] = ()
    used: Collection[Arrow] = ()
    values: Mapping[int, float] = field(default_factory=dict)
    derivatives: Mapping[int, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Move:
    """One thing that an algorithm did.

    Attributes:
        title: What it is, in a few words.
        formula: The same in symbols, in the model's own names. It may have several lines.
        tables: Those that went in, and then those that came out.
        cost: The arithmetic.
        focus: What its picture brings out.
    """

    title: str
    formula: str
    tables: Sequence[Table] = ()
    cost: Arithmetic = field(default_factory=Arithmetic)
    focus: Focus = field(default_factory=Focus)


class InteractionBoard(NamedTuple):
    """The variables, in which the pairs that share a factor are joined."""

    links: Collection[Link]


class ModelBoard(NamedTuple):
    """The model's own graph. `near` says what the nodes that take part are."""

    near: str


class CliqueBoard(NamedTuple):
    """A junction tree: its cliques, and its edges from the root outwards."""

    cliques: Sequence[Sequence[str]]
    edges: Sequence[tuple[int, int]]


class FactorBoard(NamedTuple):
    """The factor graph of these tables, which go by their numbers."""

    factors: Mapping[int, Table]


class CircuitBoard(NamedTuple):
    """The model's own circuit, with a label for each node."""

    labels: Mapping[int, str]


class TracingBoard(NamedTuple):
    """An elimination's graph, and a circuit that grows beside it, over these variables, with a label for each sum."""

    graph: InteractionBoard
    circuit: Circuit
    domain: Domain
    labels: Mapping[int, str]


Board = InteractionBoard | ModelBoard | CliqueBoard | FactorBoard | CircuitBoard | TracingBoard


class Lesson(NamedTuple):
    """An algorithm's moves, the graph on which they are drawn, its result and, if that is unsound, the reason."""

    title: str
    moves: Sequence[Move]
    board: Board
    result: Any
    problem: str = ""
