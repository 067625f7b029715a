"""The log of a positive function of 0/1 variables, as a multilinear polynomial."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import require_memory, require_time
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, PRODUCT, SUM
from pgmbridge.core.factors import Factors
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.normal import normal_form

Polynomial = dict[tuple[int, ...], float]
"""The coefficient of each product of variables, which are in increasing order."""

TERM_BYTES = 240
ADVICE = "Train an approximate RBM on samples instead, with pgmbridge.learn.rbm."
_TASK = "Writing this SPN as an RBM"
_NOISE = 2e-14  # rounding error in a log of ordinary size, with a wide margin


class ZeroWeight(Exception):
    """The function has no log: it is zero wherever the variables in `states` have those states."""

    def __init__(self, states: dict[int, int]) -> None:
        super().__init__(states)
        self.states = states


def of_factors(factors: Factors) -> Polynomial:
    """The log of a product of tables."""
    if factors.log_scale == -math.inf:
        raise ZeroWeight({})
    total: Polynomial = {}
    constants = [factors.log_scale]
    for f, scope in enumerate(factors.scopes):
        part = of_table(scope, factors.log_table(f))
        constants.append(part.pop((), 0.0))
        _add(total, part.items())
    return total | {(): math.fsum(constants)}


def of_table(scope: Sequence[int], logs: Floats) -> Polynomial:
    """The Möbius transform of a table of logs with an axis per variable, less the terms that are rounding error."""
    if logs.min() == -math.inf:
        raise ZeroWeight(dict(zip(scope, map(int, np.unravel_index(logs.argmin(), logs.shape)), strict=True)))
    variables = sorted(scope)
    values = logs.transpose(np.argsort(scope)).flatten()
    noise = _NOISE * max(1.0, np.abs(values).max() / 16)
    for axis in range(len(scope)):
        halves = values.reshape(2**axis, 2, -1)
        halves[:, 1] -= halves[:, 0]
    kept = np.flatnonzero(np.abs(values) > noise * 2.0 ** (np.bitwise_count(np.arange(len(values))) / 2))
    require_memory(TERM_BYTES * len(kept), f"An RBM for a table over {len(scope)} variables", ADVICE)
    bits = [(v, 1 << shift) for shift, v in enumerate(reversed(variables))][::-1]
    terms = (tuple(v for v, bit in bits if entry & bit) for entry in kept.tolist())
    return dict(zip(terms, values[kept].tolist(), strict=True))


def of_circuit(circuit: Circuit) -> Polynomial:
    """The log of a circuit's value.

    A product adds its children's polynomials, and a sum that decides a variable x gives p₀ + x(p₁ − p₀), in which
    most terms cancel. So a traced circuit of any length gives back small terms. Any other sum is tabulated.
    """
    circuit = normal_form(circuit)
    parts = _upper_part(circuit)
    require_time(costs.seconds(calls=float(circuit.scopes.size[list(parts)].sum())), _TASK, ADVICE)
    users = Counter(child for branches in parts.values() for branch in branches for child in branch.below)
    done: dict[int, Polynomial] = {}
    for node in sorted(parts):
        values = [_branch_value(branch, done, users) for branch in parts[node]]
        try:
            done[node] = values[0] if values else _tabulated(circuit, node)
        except ZeroWeight as zero:
            raise ZeroWeight(_states_above(node, parts) | zero.states) from None
        if len(values) == 2:
            _add(values[1], ((term, -value) for term, value in values[0].items()))
            [decided] = parts[node][0].states
            done[node].update((tuple(sorted((decided, *term))), value) for term, value in values[1].items())
        require_memory(TERM_BYTES * len(done[node]) * len(done), _TASK, ADVICE)
    return done[circuit.root] | {(): done[circuit.root].get((), 0.0) + circuit.log_scale}


class _Branch(NamedTuple):
    """A weight times the nodes `below`: all of a product, or what a sum holds where a variable has one state."""

    log_weight: float
    below: list[int]
    states: dict[int, int]


def _upper_part(circuit: Circuit) -> dict[int, list[_Branch]]:
    """The branches of each node that the root reaches through products and decisions."""
    parts: dict[int, list[_Branch]] = {}
    pending = [circuit.root]
    while pending:
        if (node := pending.pop()) not in parts:
            parts[node] = _branches(circuit, node)
            pending += (child for branch in parts[node] for child in branch.below)
            require_memory(4 * TERM_BYTES * len(parts), _TASK, ADVICE)
    return parts


def _branches(circuit: Circuit, node: int) -> list[_Branch]:
    """One branch for a product, two for a decision, and none for a node that has to be tabulated."""
    children = circuit.children(node).tolist()
    if circuit.kind[node] == PRODUCT:
        return [_Branch(0.0, children, {})]
    if len(children) != 2:
        return []
    factors = [circuit.children(child).tolist() if circuit.kind[child] == PRODUCT else [child] for child in children]
    fixed = [{int(circuit.variable[n]): n for n in below if circuit.kind[n] == INDICATOR} for below in factors]
    for v in fixed[0].keys() & fixed[1].keys():
        states = [int(circuit.at[leaves[v]]) for leaves in fixed]
        if states[0] != states[1]:
            logs = circuit.weights.logs[circuit.start[node] : circuit.start[node + 1]].tolist()
            order = np.argsort(states).tolist()
            return [_Branch(logs[j], [n for n in factors[j] if n != fixed[j][v]], {v: states[j]}) for j in order]
    return []


def _branch_value(branch: _Branch, done: dict[int, Polynomial], users: Counter[int]) -> Polynomial:
    total: Polynomial = {(): branch.log_weight}
    for child in branch.below:
        users[child] -= 1
        part = done[child] if users[child] else done.pop(child)
        constant = total[()] + part.get((), 0.0)
        total.update(part)  # the children of a product share no variable
        total[()] = constant
    return total


def _states_above(node: int, parts: dict[int, list[_Branch]]) -> dict[int, int]:
    """The decisions on one way from the root down to a node."""
    states: dict[int, int] = {}
    for above in sorted(parts):
        if branch := next((branch for branch in parts[above] if node in branch.below), None):
            states |= branch.states
            node = above
    return states


def _tabulated(circuit: Circuit, node: int) -> Polynomial:
    """The polynomial of one node of a normalised circuit, from its value at every assignment of its scope."""
    scope = circuit.scopes.of(node)
    if circuit.kind[node] != SUM:
        return of_table(scope, circuit.leaf_rows(np.array([node])).logs)
    what = f"An RBM for a mixture over {len(scope):,} variables, with up to 2^{len(scope)} hidden units,"
    require_memory(TERM_BYTES * 2 ** len(scope), what, ADVICE)
    part = Circuit.rooted(circuit, circuit.weights, node).without(~np.isin(np.arange(len(circuit.cards)), scope))
    return of_table(scope, CircuitEngine(part).log_table().reshape([2] * len(scope)))


def _add(total: Polynomial, terms: Iterable[tuple[tuple[int, ...], float]]) -> None:
    """Add terms in place, and drop those that cancel."""
    for term, value in terms:
        result = total.get(term, 0.0) + value
        if abs(result) > _NOISE * 2 ** (len(term) / 2) * max(1.0, abs(value) / 16):
            total[term] = result
        else:
            total.pop(term, None)
