"""Tracing: run variable elimination, and record its arithmetic as an SPN (Darwiche 2003).

Each entry of an elimination's table is a sum over the eliminated variable. Keeping the sum in place of its value
gives a node, whose *context* is the assignment of that entry.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from pgmbridge.core.circuit import CircuitBuilder
from pgmbridge.core.dag import post_order
from pgmbridge.core.display import counted, digits
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.table import Table, conditional_table, table_of
from pgmbridge.core.variables import Domain
from pgmbridge.textbook.elimination import Bucket, eliminate, on_graph
from pgmbridge.textbook.exercise import MOST_EDGES, Exercise, require_small
from pgmbridge.textbook.lesson import Arithmetic, Focus, Lesson, Move, TracingBoard
from pgmbridge.textbook.notation import called, ones, over, product, times, written


def trace(buckets: Sequence[Bucket], spn: Recorder) -> dict[Table, Table]:
    """For each bucket's message, a table that holds the number of a sum node where the message holds a value."""
    nodes: dict[Table, Table] = {}
    for variable, factors, psi, tau in buckets:
        weights = product(factor for factor in factors if factor not in nodes)
        below = [nodes[factor] for factor in factors if factor in nodes]
        sums = []
        for context in assignments(tau):
            cases = [context | {variable: state} for state in psi.states[variable]]
            children = [spn.branch(variable, case[variable], [int(table[case]) for table in below]) for case in cases]
            sums.append(spn.sum(children, [weights[case] for case in cases]))
        nodes[tau] = table_of(tau.axes, np.reshape(sums, tau.values.shape))
    return nodes


def assignments(table: Table) -> Iterator[dict[str, Hashable]]:
    """The assignment of each entry."""
    return (dict(zip(table.variables, row, strict=True)) for row in itertools.product(*table.states.values()))


class Recorder(CircuitBuilder):
    """Builds a circuit in which equal indicators and equal products are made once."""

    def __init__(self, domain: Domain) -> None:
        super().__init__(domain.cards)
        self._domain = domain
        self._made: dict[tuple[Hashable, ...], int] = {}

    def branch(self, variable: str, state: Hashable, below: list[int]) -> int:
        """The indicator of this state, times the nodes below."""
        key = (variable, state, *below)
        if key not in self._made:
            if below:
                self._made[key] = self.product([self.branch(variable, state, []), *below])
            else:
                self._made[key] = self.indicator(self._domain.position(variable), self._domain[variable].code(state))
        return self._made[key]


def lesson(exercise: Exercise) -> Lesson:
    """The circuit of the unobserved variables, whose value is their weight together with the evidence."""
    if exercise.targets or not exercise.free:
        raise InvalidQuery("Tracing gives an SPN over all the unobserved variables, so it needs some, and no targets.")
    order = exercise.elimination_order()
    left, buckets = eliminate(exercise.factors, order)
    require_small(sum(len(bucket.product) for bucket in buckets), MOST_EDGES, "The sums of this trace have {} edges")
    recorder = Recorder(exercise.unobserved)
    nodes = trace(buckets, recorder)
    tops = [int(nodes[factor].total) for factor in left if factor in nodes]
    root = tops[0] if len(tops) == 1 else recorder.product(tops)
    constant = product(factor for factor in left if factor not in nodes).total
    circuit = replace(recorder.circuit(root), log_scale=math.log(constant))
    recorded = recorder.dag()
    number = {old: new for new, old in enumerate(post_order(recorded.start, recorded.child, np.array([root])).tolist())}

    moves = [exercise.opening()]
    labels: dict[int, str] = {}
    made = 0
    for bucket, focus in zip(buckets, on_graph(exercise.graph, order), strict=True):
        tau = bucket.message
        contexts = {int(nodes[tau][context]): written(context, context) for context in assignments(tau)}
        labels |= {number[node]: context for node, context in contexts.items()}
        new = [number[node] for node in range(made, max(contexts) + 1)]
        old = [number[node] for node in range(made)]
        moves.append(_summing(bucket, nodes, replace(focus, current=[*focus.current, *new], done=[*focus.done, *old])))
        made = max(contexts) + 1
    formula = f"{exercise.weight} = {times(left)} = {digits(product(left).total)}"
    focus = Focus([circuit.root], done=[*order, *range(circuit.root)], fill=moves[-1].focus.fill)
    title = f"The root, above {counted(len(circuit) - 1, 'node')} and {counted(circuit.size, 'edge')}"
    moves.append(Move(title, formula, left, Arithmetic.of(left), focus))
    board = TracingBoard(exercise.graph, circuit, exercise.unobserved, labels)
    return Lesson("Tracing an elimination", moves, board, circuit)


def _summing(bucket: Bucket, nodes: dict[Table, Table], focus: Focus) -> Move:
    variable, factors, psi, tau = bucket
    numbers = [factor for factor in factors if factor not in nodes]
    below = [factor for factor in factors if factor in nodes]
    axes = [*tau.axes, *(axis for axis in psi.axes if axis.name == variable)]
    weights = called(conditional_table(axes, product([ones(axes), *numbers]).values), "w")
    lines = [
        f"{tau.name} = {over('Σ', [variable])}{weights.name} · [{variable}]" + (f" · {times(below)}" if below else ""),
        f"{weights.name} = {times(numbers)}",
        f"Each row of w weighs one sum, and [{variable}] is the indicator of a state.",
    ]
    title = f"Sum out {variable}: {counted(len(tau), 'sum')}"
    return Move(title, "\n".join(lines), [weights, tau], Arithmetic.of(factors, tau), focus)
