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
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners, spans
from pgmbridge.core.budget import settings
from pgmbridge.core.costs import Allowance
from pgmbridge.core.factors import Factors

_OPTIMAL = 0
_INFEASIBLE = 2
_OVERRUN = 6  # HiGHS ignores iteration limits in an integer program, so only the clock can stop it before it branches
SLACK = 1e-6
"""HiGHS's tolerance."""


def program_seconds(factors: Factors) -> float:
    """A guess at the time that HiGHS takes before it first branches, which grows with the square of the program."""
    return _root_seconds(_coefficients(factors))


def _root_seconds(coefficients: float) -> float:
    return costs.seconds(entries=3 * coefficients**2)


def _coefficients(factors: Factors) -> float:
    positive = np.add.reduceat(factors.weights.positive, factors.start[:-1], dtype=np.int64)
    return float((positive + 2) @ np.diff(factors.scope_start))


def solve_program(factors: Factors, seconds: float, allowance: Allowance) -> tuple[Ints | None, float]:
    """The best assignment of compacted factors that HiGHS finds in about so many seconds, if any, and a bound on the
    log weight of the others. The bound is -inf on a proof that none is better."""
    from scipy import optimize

    logs = factors.weights.logs
    entries = np.flatnonzero(logs > -math.inf)
    matrix, sides = local_polytope(factors, entries)
    state_start = offsets(factors.cards)
    is_state = entries < state_start[-1]
    equations = optimize.LinearConstraint(matrix, sides, sides)
    program = IntegerProgram(logs[entries], np.ones(len(entries), np.bool_), optimize.Bounds(0, 1), [equations])
    solution, bound = run_program(program, _coefficients(factors), seconds, allowance)
    states = None if solution is None else entries[is_state & (solution > 0.5)] - state_start[:-1]
    return states, factors.log_scale + bound


class IntegerProgram(NamedTuple):
    """Maximise `gains` times the unknowns, which cannot come to more than 0. The rest is as SciPy takes it."""

    gains: Floats
    integrality: Bools
    bounds: Any
    constraints: list[Any]


def run_program(
    program: IntegerProgram, size: float, seconds: float, allowance: Allowance
) -> tuple[Floats | None, float]:
    """The best solution that HiGHS finds, if any, and a bound on the others, which is -inf if it has a proof.

    `size` is the number of coefficients, by which the work is priced.
    """
    from scipy import optimize

    root_seconds = _root_seconds(size)
    node_seconds = costs.seconds(calls=5 * size)
    if allowance.by_clock:
        limits = {"time_limit": max(seconds, 0.0)}  # HiGHS takes a negative limit for none
    else:
        nodes = 1 + int(max(seconds - root_seconds, 0) / node_seconds)
        overrun = settings.seconds if allowance.insists else _OVERRUN * max(allowance.total, 1.0)
        limits = {"node_limit": nodes, "time_limit": overrun}
    gains, integrality, bounds, constraints = program
    options = {"mip_rel_gap": 0, **limits}
    result = optimize.milp(-gains, integrality=integrality, bounds=bounds, constraints=constraints, options=options)
    allowance.spend(root_seconds + node_seconds * (result.get("mip_node_count") or 0))
    if result.status in (_OPTIMAL, _INFEASIBLE):
        return result.x, -math.inf
    return result.x, -max((result.get("mip_dual_bound") or 0.0) - SLACK, 0.0)


def local_polytope(factors: Factors, entries: Ints) -> tuple[Any, np.ndarray]:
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
    matrix = sparse.vstack([totals, agreements], format="csc")
    matrix.indices = matrix.indices.astype(np.int32)
    matrix.indptr = matrix.indptr.astype(np.int32)
    return matrix, np.append(np.ones(count), np.zeros(agreements.shape[0]))
