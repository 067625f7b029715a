"""The independences that the structure of a circuit implies.

A leaf or a product keeps two sets of variables apart if its children do. A sum does too if all its children have the
same distribution over one of the sets. Giving a variable a value switches off the children that rule the value out,
so the test is repeated for each value of those given variables that make a difference.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Bools, Ints, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.jit import kernel
from pgmbridge.core.random import scramble
from pgmbridge.graphs.skeleton import IndependenceQuestion, Separable

_OTHER, _A, _B, _GIVEN = range(-4, 0)  # a variable's role, unless it is the position of its known state
_APART, _MIXED = -2, -1  # a pass's verdict, unless it is the given variable to try next
_MOST_WORK = 1e9  # edges visited for one question
_FAR = 1 << 30


class CircuitSkeleton(Separable):
    """A circuit's structure, with the variables of `context` fixed."""

    def __init__(self, names: Sequence[Hashable], circuit: Circuit, context: Mapping[int, float] | None = None) -> None:
        super().__init__(names)
        self._circuit = circuit
        self._context = context or {}

    def separates(self, question: IndependenceQuestion) -> bool:
        circuit = self._circuit
        role = np.full(len(self.names), _OTHER, np.int64)
        role[list(question.a)] = _A
        role[list(question.b)] = _B
        role[[v for v in question.given if self._switches[v]]] = _GIVEN
        for v, value in self._context.items():
            role[v] = value if circuit.cards[v] else _OTHER
        nodes = circuit.kind, circuit.variable, circuit.start, circuit.child, circuit.at
        positive = circuit.weights.positive, circuit.tables.positive
        passes = iter(range(max(100, int(_MOST_WORK / (circuit.size + 2000)))))

        def verdict() -> int:
            if next(passes, None) is None:
                raise TooLarge(
                    "Too many combinations of the given variables matter to this circuit. Fix some with `context`."
                )
            return _apart(*nodes, *positive, self._prints, role)

        tried: list[int] = []  # the given variables whose states are being counted through, the last fastest
        while True:
            fresh = []
            while (found := verdict()) >= 0:
                role[found] = 0
                fresh.append(found)
            if found == _MIXED:
                return False
            for v in fresh[:-1]:  # each that made no difference would double the work
                role[v] = _GIVEN
                if verdict() != _APART:
                    role[v] = 0
            tried += [v for v in fresh if role[v] == 0]
            while tried and role[tried[-1]] == circuit.cards[tried[-1]] - 1:
                role[tried.pop()] = _GIVEN
            if not tried:
                return True
            role[tried[-1]] += 1

    def blanket(self, variables: Sequence[int]) -> list[int]:
        """Starts from all other variables, and drops as many at a time as the circuit allows."""
        kept = set(range(len(self.names))).difference(variables)
        dropped = list[int]()
        waiting = [sorted(kept)] if kept and variables else []
        while waiting:
            part = waiting.pop()
            if self.separates(IndependenceQuestion(variables, dropped + part, list(kept.difference(part)))):
                dropped += part
                kept.difference_update(part)
            elif len(part) > 1:
                waiting += part[: len(part) // 2], part[len(part) // 2 :]
        return sorted(kept) if variables else []

    @cached_property
    def _switches(self) -> Bools:
        """Which variables have a leaf that rules out a state."""
        circuit = self._circuit
        switches = np.zeros(len(self.names), np.bool_)
        switches[circuit.variable[circuit.kind == INDICATOR]] = True
        tabled = np.flatnonzero(circuit.kind == CATEGORICAL)
        lengths = circuit.cards[circuit.variable[tabled]]
        zero = ~circuit.tables.positive[spans(circuit.at[tabled], lengths)]
        switches[np.repeat(circuit.variable[tabled], lengths)[zero]] = True
        return switches

    @cached_property
    def _prints(self) -> Ints:
        """A 64-bit number for each leaf that is the same for those with the same variable and parameters."""
        circuit = self._circuit
        numbers = np.concatenate([circuit.tables.stored, circuit.params]).view(np.int64)
        first = circuit.at + len(circuit.tables) * (circuit.kind >= NUMERIC)
        sizes = circuit.cards[circuit.variable]
        numeric = np.flatnonzero(circuit.kind >= NUMERIC)
        sizes[numeric] = circuit.sizes(numeric)
        return _leaf_prints(circuit.kind, circuit.variable, sizes, first, numbers)


@kernel
def _leaf_prints(kind: Ints, variable: Ints, sizes: Ints, first: Ints, numbers: Ints) -> Ints:
    prints = np.zeros(len(kind), np.int64)
    for node in range(len(kind)):
        if kind[node] >= INDICATOR:
            prints[node] = np.int64(scramble(1, 8 * int(variable[node]) + kind[node]))
            for k in range(1 if kind[node] == INDICATOR else sizes[node]):
                number = first[node] if kind[node] == INDICATOR else numbers[first[node] + k]
                prints[node] = np.int64(scramble(prints[node], number))
    return prints


@kernel
def _apart(
    kind: Ints,
    variable: Ints,
    start: Ints,
    child: Ints,
    at: Ints,
    weighted: Bools,
    possible: Bools,
    prints: Ints,
    role: Ints,
) -> int:
    """One upward pass.

    A node that keeps the sets apart has a fingerprint of its distribution over each (`on_a`, `on_b`). One that does
    not has a `verdict`: the given variable nearest below the sum at fault (`switch`, at `depth`), if there is one.
    """
    count = len(kind)
    on_a = np.zeros(count, np.int64)
    on_b = np.zeros(count, np.int64)
    dead = np.zeros(count, np.bool_)
    verdict = np.full(count, _APART)
    switch = np.full(count, _MIXED)
    depth = np.full(count, _FAR)
    for node in range(count):
        if kind[node] >= INDICATOR:
            state = role[variable[node]]
            if state >= 0:
                dead[node] = at[node] != state if kind[node] == INDICATOR else not possible[at[node] + state]
            elif state == _GIVEN:
                switch[node] = variable[node]
                depth[node] = 0
            elif state == _A:
                on_a[node] = prints[node]
            elif state == _B:
                on_b[node] = prints[node]
            continue
        live = 0
        same_a = True
        same_b = True
        for edge in range(start[node], start[node + 1]):
            below = child[edge]
            if dead[below] or not weighted[edge]:
                continue
            if kind[node] == PRODUCT or live == 0:
                on_a[node] += on_a[below]
                on_b[node] += on_b[below]
            else:
                same_a = same_a and on_a[node] == on_a[below]
                same_b = same_b and on_b[node] == on_b[below]
            live += 1
            if depth[below] + 1 < depth[node]:
                switch[node] = switch[below]
                depth[node] = depth[below] + 1
            if verdict[node] == _APART or verdict[below] == _MIXED:
                verdict[node] = verdict[below]
        dead[node] = live < start[node + 1] - start[node] if kind[node] == PRODUCT else live == 0
        if verdict[node] == _APART and not same_a and not same_b:
            verdict[node] = switch[node]
        if not same_a:
            on_a[node] = np.int64(scramble(2, node))
        if not same_b:
            on_b[node] = np.int64(scramble(3, node))
    return _APART if dead[-1] else verdict[-1]
