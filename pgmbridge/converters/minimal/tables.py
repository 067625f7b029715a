"""Tables of logs, and the exact test of independence on them."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel, lean_kernel

TOLERANCE = 1e-11
"""Two logs this close count as equal. Rounding error is about a hundred times smaller."""

ENTRY_BYTES = 48
"""The memory that thinning takes for each entry of the network that it starts from."""

DEPENDENT, VACUOUS, INDEPENDENT = range(3)
"""The outcomes of a test. It holds *vacuously* if each assignment of the others leaves one of the two no choice."""


class LogTable(NamedTuple):
    """The logs of a table with an axis for each of its `variables`, which are in increasing order.

    In a conditional table, a row for an assignment of the parents that cannot occur is all -inf.
    """

    variables: tuple[int, ...]
    logs: Floats

    @classmethod
    def of(cls, factors: Factors, f: int) -> LogTable:
        """One factor, without the variables that have only one state."""
        scope = [v for v in factors.scopes[f] if factors.cards[v] > 1]
        logs = factors.weights.logs[factors.start[f] : factors.start[f + 1]].reshape(factors.cards[scope])
        return cls(tuple(sorted(scope)), logs.transpose(np.argsort(scope)).copy())

    def over(self, variables: Sequence[int]) -> Floats:
        """The logs with an axis for each of these increasing variables, of length 1 for any that the table lacks."""
        lengths = dict(zip(self.variables, self.logs.shape, strict=True))
        return self.logs.reshape([lengths.get(v, 1) for v in variables])

    def times(self, other: LogTable) -> LogTable:
        variables = tuple(sorted({*self.variables, *other.variables}))
        return LogTable(variables, self.over(variables) + other.over(variables))

    def divided_by(self, other: LogTable) -> LogTable:
        """The quotient by a table over some of the same variables, with 0/0 = 0."""
        divisor = other.over(self.variables)
        return LogTable(self.variables, self.logs - np.where(divisor > -math.inf, divisor, math.inf))

    def sum_out(self, variables: Iterable[int]) -> LogTable:
        return self._without(variables, add=True)

    def max_out(self, variables: Iterable[int]) -> LogTable:
        return self._without(variables, add=False)

    def marginal(self, kept: Collection[int]) -> LogTable:
        return self.sum_out(v for v in self.variables if v not in kept)

    def conditional(self, variable: int) -> LogTable:
        """The distribution of one variable given the others."""
        return self.divided_by(self.sum_out([variable]))

    def support(self, kept: Collection[int]) -> LogTable:
        """The 0/1 table of the assignments of some variables that have any weight."""
        variables, logs = self.max_out(v for v in self.variables if v not in kept)
        return LogTable(variables, np.where(logs > -math.inf, 0.0, -math.inf))

    def test(self, x: int, y: int) -> int:
        """Whether two variables are independent given all the table's others."""
        i, j = sorted((self.variables.index(x), self.variables.index(y)))
        shape = self.logs.shape
        between = math.prod(shape[i + 1 : j])
        return _test(self.logs.ravel(), shape[i], between, shape[j], math.prod(shape[j + 1 :]))

    def _without(self, gone: Iterable[int], add: bool) -> LogTable:
        variables = list(self.variables)
        shape = list(self.logs.shape)
        logs = self.logs.ravel()
        for v in gone:
            axis = variables.index(v)
            del variables[axis]
            card = shape.pop(axis)
            logs = _reduce(logs, card, math.prod(shape[axis:]), add)
        return LogTable(tuple(variables), logs.reshape(shape))


Tables = dict[int, LogTable]
"""A table for each variable, over that variable and its parents."""


def as_factors(tables: Sequence[LogTable], cards: Ints) -> Factors:
    """The product of some tables."""
    return Factors.of(cards, [table.variables for table in tables], [table.logs for table in tables], in_logs=True)


@kernel
def _reduce(logs: Floats, card: int, stride: int, add: bool) -> Floats:
    """The log of the sum, or else of the maximum, along the axis with this length and stride."""
    result = np.empty(len(logs) // card)
    for outer in range(0, len(result), stride):
        for inner in range(stride):
            first = outer * card + inner
            top = -math.inf
            terms = 0
            for k in range(card):
                top = max(top, logs[first + k * stride])
                terms += 1 if logs[first + k * stride] > -math.inf else 0
            if add and terms > 1:
                total = 0.0
                for k in range(card):
                    if logs[first + k * stride] > -math.inf:
                        total += math.exp(logs[first + k * stride] - top)
                top += math.log(total)
            result[outer + inner] = top
    return result


@lean_kernel
def _test(logs: Floats, rows: int, between: int, columns: int, after: int) -> int:
    """Whether each matrix has rank one, in an array of the shape (any, rows, between, columns, after)."""
    row_stride = between * columns * after
    outcome = VACUOUS
    for outer in range(0, len(logs), rows * row_stride):
        for middle in range(outer, outer + row_stride, columns * after):
            for first in range(middle, middle + after):
                top = -math.inf
                pivot_row = pivot_column = 0
                for i in range(rows):
                    for j in range(columns):
                        if logs[first + i * row_stride + j * after] > top:
                            top = logs[first + i * row_stride + j * after]
                            pivot_row, pivot_column = i, j
                if top == -math.inf:
                    continue
                for i in range(rows):
                    row = first + i * row_stride
                    for j in range(columns):
                        found = logs[row + j * after]
                        expected = logs[row + pivot_column * after] + logs[first + pivot_row * row_stride + j * after]
                        expected -= top
                        if found == -math.inf or expected == -math.inf:
                            if found != expected:
                                return DEPENDENT
                        elif abs(found - expected) > TOLERANCE:
                            return DEPENDENT
                        elif i != pivot_row and j != pivot_column:
                            outcome = INDEPENDENT
    return outcome
