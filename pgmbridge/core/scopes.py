"""The scopes of a circuit's nodes, and the two conditions on them that make a circuit valid."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Ints
from pgmbridge.core.dag import INDICATOR, PRODUCT, SUM, Dag
from pgmbridge.core.jit import kernel
from pgmbridge.core.random import scramble


class Violation(NamedTuple):
    """A node that breaks a condition: two of its children (by their order), and a variable that shows it.

    Below a product (`"decomposability"`) both children have the variable. Below a sum (`"completeness"`) the first
    has it and the second does not.
    """

    node: int
    condition: str
    first: int
    second: int
    variable: int


class Scopes:
    """Scopes without a set per node, which would take memory quadratic in a deep circuit.

    A node's *fingerprint* is the sum of a random 64-bit number for each variable in its scope. If all children of each
    sum have one fingerprint, and the root counts every variable once, the circuit is complete and decomposable.

    Attributes:
        fingerprint: Equal for nodes of a valid circuit that have the same scope.
        size: The number of variables in the scope of each node of a valid circuit.
        valid: Whether the circuit is complete and decomposable.
    """

    def __init__(self, dag: Dag) -> None:
        self._dag = Dag(**dag.arrays())
        self.fingerprint, self.size, self.valid = _fingerprints(
            dag.kind, dag.variable, dag.start, dag.child, len(dag.cards)
        )

    def of(self, node: int) -> list[int]:
        """The variables in one node's scope, in order."""
        dag = self._dag
        if not self.valid:
            return list(members(self.masks[node]))
        variables = []
        stack = [node]
        while stack:
            node = stack.pop()
            if dag.kind[node] >= INDICATOR:
                variables.append(int(dag.variable[node]))
            else:
                stack += dag.children(node)[: 1 if dag.kind[node] == SUM else None].tolist()
        return sorted(variables)

    def violations(self) -> Iterator[Violation]:
        """Every node that breaks completeness or decomposability, lowest first."""
        if self.valid:
            return
        for node in np.flatnonzero(self._dag.kind < INDICATOR).tolist():
            masks = [self.masks[child] for child in self._dag.children(node).tolist()]
            is_product = self._dag.kind[node] == PRODUCT
            union = 0
            for j, mask in enumerate(masks):
                if clash := (union & mask if is_product else masks[0] ^ mask):
                    variable = next(members(clash))
                    first = next(i for i, other in enumerate(masks) if other >> variable & 1)
                    condition = "decomposability" if is_product else "completeness"
                    yield Violation(node, condition, first, 0 if first == j else j, variable)
                    break
                union |= mask

    @cached_property
    def masks(self) -> list[int]:
        """Each scope as the bits of an integer. Unlike fingerprints, these may take quadratic memory."""
        dag = self._dag
        masks = list[int]()
        for node, variable in enumerate(dag.variable.tolist()):
            mask = 1 << variable if variable >= 0 else 0
            for child in dag.children(node).tolist():
                mask |= masks[child]
            masks.append(mask)
        return masks


def members(mask: int) -> Iterator[int]:
    """The variables in a scope that is given as bits, in order."""
    while lowest := mask & -mask:
        yield lowest.bit_length() - 1
        mask ^= lowest


@kernel
def _fingerprints(kind: Ints, variable: Ints, start: Ints, child: Ints, count: int) -> tuple[Ints, Ints, bool]:
    prints = np.zeros(len(kind), np.uint64)
    sizes = np.zeros(len(kind), np.int32)
    seen = np.zeros(count, np.bool_)
    expected = np.uint64(0)
    valid = True
    for node in range(len(kind)):
        if kind[node] >= INDICATOR:
            prints[node] = scramble(1, variable[node])
            sizes[node] = 1
            if not seen[variable[node]]:
                seen[variable[node]] = True
                expected += prints[node]
        elif kind[node] == PRODUCT:
            for edge in range(start[node], start[node + 1]):
                prints[node] += prints[child[edge]]
                sizes[node] += sizes[child[edge]]
                valid &= sizes[node] <= count
        else:
            prints[node] = prints[child[start[node]]]
            sizes[node] = sizes[child[start[node]]]
            for edge in range(start[node], start[node + 1]):
                valid &= prints[child[edge]] == prints[node]
    return prints, sizes, valid and prints[-1] == expected
