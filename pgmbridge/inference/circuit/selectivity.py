"""Which sums are *exclusive*: for any values of the `fixed` variables, at most one child is not zero.

A circuit is selective if every sum is exclusive when all variables are fixed. Circuits here are normalised.
"""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable
from contextlib import suppress
from itertools import combinations

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Ints, offsets, spans, unflatten
from pgmbridge.core.budget import require_memory, settings
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.jit import kernel
from pgmbridge.core.passes import NO_MAX, log_upward

UNKNOWN, EXCLUSIVE, SPLIT_ELSEWHERE = range(3)
"""What indicators show of a sum. With `SPLIT_ELSEWHERE` its children differ in a variable that is not fixed."""

Group = frozenset[int]


def by_indicators(circuit: Circuit, fixed: Bools) -> Ints:
    """The cheap test: whether each child of a sum is, or is a product with, another indicator of one variable."""
    c = circuit
    return _by_indicators(c.kind, c.variable, c.start, c.child, c.at, offsets(c.cards), c.weights.positive, fixed)


def exclusive_sums(circuit: Circuit, fixed: Bools, most_steps: float) -> Bools:
    """The sums that so many steps prove exclusive."""
    status = by_indicators(circuit, fixed)
    supports = _Supports(circuit, fixed)
    with suppress(TooLarge):  # a search can do without the proofs
        for node in np.flatnonzero((status == UNKNOWN) & supports.doubtful()).tolist():
            if supports.is_exclusive(node, most_steps):
                status[node] = EXCLUSIVE
    return status == EXCLUSIVE


def is_selective(circuit: Circuit) -> bool:
    """The exact answer. It is NP-hard in general, and polynomial where all products split a scope in the same way."""
    fixed = np.ones(len(circuit.cards), np.bool_)
    unknown = (by_indicators(circuit, fixed) == UNKNOWN) & (circuit.kind == SUM)
    if not unknown.any():
        return True
    supports = _Supports(circuit, fixed)
    if (unknown & ~supports.doubtful()).any():
        return False
    for node in np.flatnonzero(unknown).tolist():
        if (exclusive := supports.is_exclusive(node, settings.seconds / costs.seconds(calls=1))) is None:
            raise TooLarge(
                "Deciding whether this SPN is selective is NP-hard, and the search passed the budget "
                f"(pgmbridge.settings.seconds) of {settings.seconds:g} s."
            )
        if not exclusive:
            return False
    return True


def spared(circuit: Circuit, zeroed: Bools) -> Bools:
    """Which nodes stay above zero when these leaves are zero and the others are 1."""
    logs = np.where(zeroed, -math.inf, 0.0)
    log_upward(circuit.graph, circuit.every_node, NO_MAX, logs, np.empty(circuit.size))
    return logs > -math.inf


class _Supports:
    """Decides whether some values of the fixed variables make several nodes positive at once.

    Sets are integers with a bit for each state, and a spare bit after each variable. A node's *gaps* are the states
    that make it zero. Nodes cannot meet if their gaps cover a variable, so that adding 1 carries into its spare bit.
    """

    def __init__(self, circuit: Circuit, fixed: Bools) -> None:
        self._circuit = c = circuit
        partial = c.kind == INDICATOR
        tabled = np.flatnonzero(c.kind == CATEGORICAL)
        lengths = c.cards[c.variable[tabled]]
        partial[tabled] = ~np.logical_and.reduceat(
            c.tables.positive[spans(c.at[tabled], lengths)], offsets(lengths)[:-1]
        )
        self._everywhere = spared(c, partial & fixed[c.variable])
        self._scopes: list[int] = []
        self._known: dict[Group, bool] = {}
        self.steps = 0

    def doubtful(self) -> Bools:
        """The sums with no child that is positive everywhere, which would meet all its siblings."""
        return (self._circuit.kind == SUM) & ~self._everywhere

    def is_exclusive(self, node: int, most_steps: float) -> bool | None:
        """Whether no two children meet, or None once `steps` passes its limit."""
        if not self._scopes:
            self._prepare()
        for pair in combinations(self._children[node], 2):
            stack = [] if self._clash(pair) else [self._meet(pair)]
            answer = None
            self.steps += 1
            if self.steps > most_steps:
                return None
            while stack:
                if self.steps > most_steps:
                    return None
                try:
                    stack.append(self._meet(stack[-1].send(answer)))
                    answer = None
                except StopIteration as done:
                    stack.pop()
                    answer = done.value
            if answer:
                return False
        return True

    def _clash(self, nodes: Iterable[int]) -> bool:
        gaps = 0
        for node in nodes:
            gaps |= self._gaps[node]
        return bool((gaps + self._first_bits) & self._spare_bits)

    def _meet(self, nodes: Iterable[int]) -> Generator[Iterable[int], bool | None, bool]:
        """Whether nodes that do not clash can all be positive. It yields the smaller questions that this rests on."""
        for group in self._groups(nodes):
            if group not in self._known:
                sums = [node for node in group if self._kind[node] == SUM]
                found = not sums  # the gaps of leaves tell all
                if sums:
                    widest = max(sums, key=lambda node: (self._scopes[node].bit_count(), node))
                    others = group - {widest}
                    for child in self._children[widest]:
                        if found := not self._clash(narrowed := [*others, child]) and bool((yield narrowed)):
                            break
                self._known[group] = found
            if not self._known[group]:
                return False
        return True

    def _groups(self, nodes: Iterable[int]) -> list[Group]:
        """The sums and leaves that these nodes multiply, in groups of two or more that are linked by variables."""
        pending = list(nodes)
        groups = list[tuple[int, set[int]]]()
        while pending:
            node = pending.pop()
            self.steps += 1 + len(groups) // 16
            if self._kind[node] == PRODUCT or len(self._children[node]) == 1:
                pending += self._children[node]
            elif scope := self._scopes[node]:
                members = {node}
                apart = []
                for group in groups:
                    if group[0] & scope:
                        scope = scope | group[0]
                        members = members | group[1]
                    else:
                        apart.append(group)
                groups = [*apart, (scope, members)]
        return [frozenset(members) for _, members in sorted(groups, key=lambda g: g[0].bit_count()) if len(members) > 1]

    def _prepare(self) -> None:
        """List each node's children of positive weight, its gaps, and the variables that can make it zero."""
        c = self._circuit
        live = self._circuit.weights.positive
        bits = offsets(self._circuit.cards + 1).tolist()
        require_memory(len(c) * (bits[-1] / 3 + 200) + 40 * c.size, "Deciding whether the SPN is selective")
        self._kind = c.kind.tolist()
        self._gaps = list[int]()
        possible = c.tables.positive
        self._children = unflatten(np.searchsorted(np.flatnonzero(live), c.start), c.child[live])
        self._spare_bits = sum(1 << (bit - 1) for bit in bits[1:])
        self._first_bits = sum(1 << bit for bit, card in zip(bits, c.cards, strict=False) if card)
        for node, (kind, everywhere) in enumerate(zip(self._kind, self._everywhere.tolist(), strict=True)):
            scope = 0
            gaps = -1 if kind == SUM and not everywhere else 0
            for child in () if everywhere else self._children[node]:
                scope |= self._scopes[child]
                gaps = gaps & self._gaps[child] if kind == SUM else gaps | self._gaps[child]
            if kind >= INDICATOR and not everywhere:
                v = int(c.variable[node])
                at = c.at[node]
                states = np.arange(c.cards[v]) != at if kind == INDICATOR else ~possible[at : at + c.cards[v]]
                scope = 1 << v
                gaps = int.from_bytes(np.packbits(states, bitorder="little"), "little") << bits[v]
            self._scopes.append(scope)
            self._gaps.append(gaps)


@kernel
def _by_indicators(
    kind: Ints, variable: Ints, start: Ints, child: Ints, at: Ints, state_start: Ints, live: Bools, fixed: Bools
) -> Ints:
    status = np.zeros(len(kind), np.int8)
    state_seen_at, seen_at = np.zeros(state_start[-1], np.int64), np.zeros(len(fixed), np.int64)  # no sum is node 0
    distinct = np.zeros(len(fixed), np.int64)
    for node in range(len(kind)):
        if kind[node] != SUM:
            continue
        count = 0
        for edge in range(start[node], start[node + 1]):
            count += live[edge]
        if count <= 1:
            status[node] = EXCLUSIVE
            continue
        for edge in range(start[node], start[node + 1]):
            below = child[edge]
            for k in range(max(start[below + 1] - start[below], 1) if live[edge] else 0):
                leaf = child[start[below] + k] if kind[below] == PRODUCT else below
                if kind[leaf] != INDICATOR or state_seen_at[state_start[variable[leaf]] + at[leaf]] == node:
                    continue
                v = variable[leaf]
                distinct[v] = distinct[v] + 1 if seen_at[v] == node else 1
                state_seen_at[state_start[v] + at[leaf]] = seen_at[v] = node
                if distinct[v] == count and status[node] != EXCLUSIVE:
                    status[node] = EXCLUSIVE if fixed[v] else SPLIT_ELSEWHERE
    return status
