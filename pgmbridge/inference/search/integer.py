"""The most probable assignment as an integer program over the local polytope, solved by HiGHS.

There is a 0/1 unknown for each state of each variable, and for each positive entry of each larger table. A variable
takes one state, and the entries of a table that agree with a state add up to that state's unknown. The entries would
be whole numbers anyway, but saying so lets HiGHS find clique cuts and finish several times sooner on pedigrees.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans
from pgmbridge.core.budget import settings
from pgmbridge.core.costs import Allowance
from pgmbridge.core.factors import Factors

_OPTIMAL = 0
_INFEASIBLE = 2
_OVERRUN = 6  # HiGHS ignores iteration limits in an integer program, so only the clock can stop it before it branches
SLACK = 1e-6
"""HiGHS's tolerance."""


class Solution(NamedTuple):
    """The best assignment that HiGHS found, if any, the log weight that the program gives it, and a bound on all
    others. The bound is -inf on a proof that none is better."""

    states: Ints | None
    log_weight: float
    bound: float


class IntegerProgram:
    """Maximises the log of compacted factors, plus some `terms`: unknowns that are at most 0, and are held by cuts."""

    def __init__(self, factors: Factors, terms: int = 0) -> None:
        self._factors = factors
        self._entries = np.flatnonzero(factors.weights.positive)
        self._gains = np.append(factors.weights.logs[self._entries], np.ones(terms))
        self._equations, self._sides = _local_polytope(factors, self._entries)
        self._equations.resize(len(self._sides), len(self._gains))
        self._cuts: list[tuple[Ints, Floats]] = [(np.zeros(0, np.int64), np.zeros(0))]

    def add_cut(self, term: int, factor: float, states: Ints, coefficients: Floats) -> None:
        """Require that `factor` times a term is at most the coefficients times the unknowns of these states, which
        are numbered one after another over all the variables."""
        kept = self._factors.weights.positive[states] & (coefficients != 0)
        columns = np.append(np.searchsorted(self._entries, states[kept]), len(self._entries) + term)
        self._cuts.append((columns, np.append(-coefficients[kept], factor)))

    def solve(self, seconds: float, allowance: Allowance) -> Solution:
        """Run HiGHS for about so many seconds."""
        from scipy import optimize

        root_seconds = program_seconds(self._factors)
        node_seconds = costs.seconds(calls=5 * (_coefficients(self._factors) + len(self._cuts)))
        if allowance.by_clock:
            limits = {"time_limit": max(seconds, 0.0)}  # HiGHS takes a negative limit for none
        else:
            nodes = 1 + int(max(seconds - root_seconds, 0) / node_seconds)
            overrun = settings.seconds if allowance.insists else _OVERRUN * max(allowance.total, 1.0)
            limits = {"node_limit": nodes, "time_limit": overrun}
        is_entry = np.arange(len(self._gains)) < len(self._entries)
        result = optimize.milp(
            -self._gains,
            integrality=is_entry,
            bounds=(np.where(is_entry, 0, -math.inf), np.where(is_entry, 1, 0)),
            constraints=self._constraints(),
            options={"mip_rel_gap": 0, **limits},
        )
        allowance.spend(root_seconds + node_seconds * (result.get("mip_node_count") or 0))
        log_scale = self._factors.log_scale
        is_proved = result.status in (_OPTIMAL, _INFEASIBLE)
        bound = -math.inf if is_proved else log_scale - max((result.get("mip_dual_bound") or 0.0) - SLACK, 0.0)
        if result.x is None:
            return Solution(None, -math.inf, bound)
        first_states = offsets(self._factors.cards)[:-1]
        states = self._entries[result.x[is_entry] > 0.5][: len(first_states)] - first_states
        return Solution(states, log_scale - result.fun, bound)

    def _constraints(self) -> tuple[Any, Floats, Floats]:
        """The equations and then the cuts, as a matrix with the least and the greatest value of each row."""
        from scipy import sparse

        columns, coefficients = zip(*self._cuts, strict=True)
        arrays = np.concatenate(coefficients), np.concatenate(columns), offsets(list(map(len, columns)))
        cuts = sparse.csr_array(arrays, shape=(len(columns), len(self._gains)))
        matrix = sparse.vstack([self._equations, cuts], format="csc")
        matrix.indices = matrix.indices.astype(np.int32)
        matrix.indptr = matrix.indptr.astype(np.int32)
        zeros = np.zeros(len(columns))
        return matrix, np.append(self._sides, zeros - math.inf), np.append(self._sides, zeros)


def program_seconds(factors: Factors) -> float:
    """A guess at the time that HiGHS takes before it first branches, which grows with the square of the program."""
    return costs.seconds(entries=3 * _coefficients(factors) ** 2)


def _coefficients(factors: Factors) -> float:
    positive = np.add.reduceat(factors.weights.positive, factors.start[:-1], dtype=np.int64)
    return float((positive + 2) @ np.diff(factors.scope_start))


def _local_polytope(factors: Factors, entries: Ints) -> tuple[Any, Floats]:
    """The equations' matrix and right sides, with a column for each of these entries of compacted factors."""
    from scipy import sparse

    count = len(factors.cards)
    factor = owners(factors.start)[entries]
    arity = np.diff(factors.scope_start)[factor]
    axis = spans(factors.scope_start[factor], arity)
    column = np.arange(len(entries)).repeat(arity)
    cards = factors.cards[factors.scope]
    row_start = offsets(cards)  # a row for each state on each axis of each table
    state = (entries - factors.start[factor])[column] // factors.strides[axis] % cards[axis]
    sums = sparse.csr_array((np.ones(len(axis)), (row_start[axis] + state, column)), (row_start[-1], len(entries)))
    states = row_start[count]
    agreements = sums[states:] - sums[spans(row_start[factors.scope[count:]], cards[count:])]
    own = np.flatnonzero(factor < count)
    totals = sparse.csr_array((np.ones(len(own)), (factor[own], own)), (count, len(entries)))
    return sparse.vstack([totals, agreements]), np.append(np.ones(count), np.zeros(agreements.shape[0]))
