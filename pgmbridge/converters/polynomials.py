"""The log of a positive function of 0/1 variables, as a multilinear polynomial."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats
from pgmbridge.core.budget import require_memory, require_time
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, PRODUCT, SUM
from pgmbridge.core.factors import Factors
from pgmbridge.inference.circuit.engine import CircuitEngine

Polynomial = dict[tuple[int, ...], float]
"""The coefficient of each product of variables, which are in increasing order."""

TERM_BYTES = 240
ADVICE = "Train an approximate RBM on samples instead, with pgmbridge.learn.rbm."
_NOISE = 2e-14  # rounding error in a log of ordinary size, with a wide margin


class ZeroWeight(Exception):
    """The function has no log: it is zero wherever the variables in `states` have those states."""

    def __init__(self, states: dict[int, int]) -> None:
        super().__init__(states)
        self.states = states


def of_factors(factors: Factors) -> Polynomial:
    """The log of a product of tables."""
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


def of_circuit(circuit: Circuit, summed: Bools) -> Polynomial:
    """The log of a circuit's value with some variables summed out. The others must be binary.

    A product adds its children's polynomials, and a sum that decides a variable x gives p₀ + x(p₁ − p₀), in which
    most terms cancel. So a traced circuit of any length gives back small terms. Any other sum is tabulated.
    """
    circuit = circuit.normalized
    parts, paths = _upper_part(circuit, summed)
    sizes = circuit.scopes.size[list(parts)]
    require_time(costs.seconds(calls=float(sizes.sum())), "Writing this SPN as an RBM", ADVICE)
    users = Counter(child for branches in parts.values() for branch in branches for child in branch.below)
    done: dict[int, Polynomial] = {}
    for node in sorted(parts):
        try:
            values = [_branch_value(branch, done, users) for branch in parts[node]]
            done[node] = values[0] if values else _tabulated(circuit, node, summed)
        except ZeroWeight as zero:
            raise ZeroWeight(_states_above(node, paths) | zero.states) from None
        if len(values) == 2:
            _add(values[1], ((term, -value) for term, value in values[0].items()))
            decided = parts[node][0].variable
            done[node].update((tuple(sorted((decided, *term))), value) for term, value in values[1].items())
        require_memory(TERM_BYTES * len(done[node]) * len(done), "Writing this SPN as an RBM", ADVICE)
    return done[circuit.root] | {(): done[circuit.root].get((), 0.0) + circuit.log_scale}


class _Branch(NamedTuple):
    """A weight times the nodes `below`: all of a product, or what a sum holds where `variable` has one state."""

    log_weight: float
    below: list[int]
    variable: int = -1
    state: int = 0


def _upper_part(circuit: Circuit, summed: Bools) -> tuple[dict[int, list[_Branch]], dict[int, tuple[int, _Branch]]]:
    """The branches of each node that the root reaches through products and decisions, and one way down to each."""
    parts: dict[int, list[_Branch]] = {}
    paths: dict[int, tuple[int, _Branch]] = {}
    pending = [circuit.root]
    while pending:
        node = pending.pop()
        parts[node] = _branches(circuit, node, summed)
        for branch in parts[node]:
            fresh = [child for child in branch.below if child not in paths]
            pending += fresh
            paths.update(dict.fromkeys(fresh, (node, branch)))
        if len(parts) % 65536 == 0:
            require_memory(4 * TERM_BYTES * len(paths), "Writing this SPN as an RBM", ADVICE)
    return parts, paths


def _branches(circuit: Circuit, node: int, summed: Bools) -> list[_Branch]:
    """One branch for a product, two for a decision, and none for a node that has to be tabulated."""
    children = circuit.children(node).tolist()
    if circuit.kind[node] == PRODUCT or len(children) == 1:
        return [_Branch(0.0, children)]
    if len(children) != 2:
        return []
    factors = [circuit.children(child).tolist() if circuit.kind[child] == PRODUCT else [child] for child in children]
    fixed = [{int(circuit.variable[n]): n for n in below if circuit.kind[n] == INDICATOR} for below in factors]
    for v in fixed[0].keys() & fixed[1].keys():
        states = [int(circuit.at[leaves[v]]) for leaves in fixed]
        if not summed[v] and states[0] != states[1]:
            logs = circuit.weights.logs[circuit.start[node] : circuit.start[node + 1]].tolist()
            both = [_Branch(logs[j], [n for n in factors[j] if n != fixed[j][v]], v, states[j]) for j in (0, 1)]
            return both[::-1] if states[0] else both
    return []


def _branch_value(branch: _Branch, done: dict[int, Polynomial], users: Counter[int]) -> Polynomial:
    if branch.log_weight == -math.inf:
        raise ZeroWeight({branch.variable: branch.state})
    total: Polynomial = {}
    for child in branch.below:
        users[child] -= 1
        part = done[child] if users[child] else done.pop(child)
        constant = total.get((), 0.0) + part.get((), 0.0)
        total.update(part)  # the children of a product share no variable
        total[()] = constant
    total[()] = total.get((), 0.0) + branch.log_weight
    return total


def _states_above(node: int, paths: dict[int, tuple[int, _Branch]]) -> dict[int, int]:
    states = {}
    while node in paths:
        node, branch = paths[node]
        if branch.variable >= 0:
            states[branch.variable] = branch.state
    return states


def _tabulated(circuit: Circuit, node: int, summed: Bools) -> Polynomial:
    """The polynomial of one node of a normalised circuit, from its value at every assignment of its scope."""
    scope = circuit.scopes.of(node)
    kept = [v for v in scope if not summed[v]]
    if not kept:
        return {}
    if circuit.kind[node] == CATEGORICAL:
        return of_table(kept, circuit.tables.logs[circuit.at[node] : circuit.at[node] + 2])
    if circuit.kind[node] != SUM:
        raise ZeroWeight({kept[0]: 1 - int(circuit.at[node])})
    what = f"An RBM for a mixture over {len(kept):,} variables, with up to 2^{len(kept)} hidden units,"
    require_memory((16 * len(scope) + 64) * 2 ** len(kept), what, ADVICE)
    part = Circuit.rooted(circuit, circuit.weights, node)
    local = np.where(part.variable < 0, -1, np.searchsorted(scope, part.variable)).astype(np.int32)
    cells = np.full((len(scope), 2 ** len(kept)), np.nan)
    cells[np.searchsorted(scope, kept)] = np.indices([2] * len(kept), np.int8).reshape(len(kept), -1)
    logs = CircuitEngine(replace(part, cards=circuit.cards[scope], variable=local)).log_weights(cells)
    return of_table(kept, logs.reshape([2] * len(kept)))


def _add(total: Polynomial, terms: Iterable[tuple[tuple[int, ...], float]]) -> None:
    """Add terms in place, and drop those that cancel."""
    for term, value in terms:
        result = total.get(term, 0.0) + value
        if abs(result) > _NOISE * 2 ** (len(term) / 2) * max(1.0, abs(value) / 16):
            total[term] = result
        else:
            total.pop(term, None)
