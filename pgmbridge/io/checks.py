"""What the flat arrays of a model must satisfy. Kernels check no bounds, so arrays from a file pass here first."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT, SUM, TEST, Dag
from pgmbridge.core.diagrams import MAXIMUM, Diagrams, Network
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.factors import Factors
from pgmbridge.core.leaves import FAMILIES
from pgmbridge.core.ordering import find_cycle
from pgmbridge.core.variables import Domain
from pgmbridge.core.weights import Weights

_TOLERANCE = 1e-6


def check_boltzmann(domain: Domain, machine: Boltzmann) -> None:
    layers = (machine.visible_bias, machine.hidden_bias)
    _require(machine.weights.shape == tuple(map(len, layers)), "the weights do not match the biases")
    _require(np.array_equal(domain.cards, machine.cards), "the units are not its binary variables")
    _require(all(np.isfinite(array).all() for array in (machine.weights, *layers)), "a weight is not finite")


def check_network(domain: Domain, network: Network) -> None:
    tables = network.tables
    _check_factors(tables)
    if network.diagrams is not None:
        _check_diagrams(domain, network.diagrams)
    targets = np.empty(0, np.int64) if network.diagrams is None else network.diagrams.targets
    distributed = np.bincount(targets, minlength=len(domain))
    _require((distributed[domain.cards == 0] == 1).all(), "a variable that is not discrete needs one diagram")
    if not network.directed:
        return
    _require((np.diff(tables.scope_start) > 0).all() and tables.log_scale == 0, "it has a constant factor")
    own = tables.own
    _require((distributed + np.bincount(own, minlength=len(domain)) == 1).all(), "a variable needs one distribution")
    _check_rows(tables.weights.linear, tables.row_starts)
    _require(find_cycle(network.parents) is None, "its arcs form a cycle")


def check_circuit(domain: Domain, circuit: Circuit) -> None:
    _check_dag(domain, circuit, (SUM, PRODUCT), np.array([circuit.root]))
    _require(len(circuit.weights) == len(circuit.child), "it does not have one weight per edge")
    _check_weights(circuit.weights)
    plain = circuit.weights.stored == (0.0 if circuit.weights.in_logs else 1.0)
    _require((plain | np.repeat(circuit.kind == SUM, np.diff(circuit.start))).all(), "a product has weights")
    _require(circuit.scopes.valid, "the circuit is not complete and decomposable")
    _require(circuit.scopes.size[-1] == len(domain), "a variable is not in the circuit")


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise InvalidModel(f"Its model is not valid: {fault}.")


def _within(values: Ints, stop: int) -> bool:
    return not len(values) or bool(values.min() >= 0 and values.max() < stop)


def _check_offsets(start: Ints, total: int, what: str) -> None:
    rising = len(start) and start[0] == 0 and start[-1] == total and (start[1:] >= start[:-1]).all()
    _require(rising, f"the offsets of its {what} do not rise from 0 to their number")


def _check_weights(weights: Weights) -> None:
    zero = -math.inf if weights.in_logs else 0.0
    is_valid = weights.stored.min(initial=zero) >= zero and weights.stored.max(initial=zero) < math.inf
    _require(is_valid, "a weight is negative or not finite")


def _check_rows(values: Floats, start: Ints) -> None:
    with np.errstate(over="ignore"):
        totals = np.add.reduceat(values, start[:-1])
    _require((np.abs(totals - 1) <= _TOLERANCE).all(), "a distribution does not sum to 1")


def _check_factors(tables: Factors) -> None:
    cards = tables.cards
    _check_offsets(tables.scope_start, len(tables.scope), "scopes")
    _check_offsets(tables.start, len(tables.weights), "tables")
    _require(len(tables.start) == len(tables.scope_start), "it does not have one scope per table")
    _require(_within(tables.scope, len(cards)) and cards[tables.scope].all(), "a table has no such discrete variable")
    factor = owners(tables.scope_start)
    sizes = np.ones(len(tables))
    members = np.sort(factor * len(cards) + tables.scope)
    _require((members[1:] != members[:-1]).all(), "a table has a variable twice")
    with np.errstate(over="ignore"):
        np.multiply.at(sizes, factor, cards[tables.scope].astype(np.float64))
    _require(np.array_equal(sizes, np.diff(tables.start)), "a table's size is not that of its scope")
    _check_weights(tables.weights)


def _check_diagrams(domain: Domain, diagrams: Diagrams) -> None:
    _check_offsets(diagrams.first, len(diagrams), "diagrams")
    _require((np.diff(diagrams.first) > 0).all(), "a diagram is empty")
    _check_dag(domain, diagrams, (TEST, MAXIMUM), diagrams.roots)
    diagram = owners(diagrams.first)
    tests = diagrams.kind == TEST
    arity = np.diff(diagrams.start)
    _require(_within(diagrams.variable[tests], len(domain)), "a test has no such variable")
    _require((arity[tests] == domain.cards[diagrams.variable[tests]]).all(), "a test lacks a branch for each state")
    _require(np.array_equal(diagram[diagrams.child], np.repeat(diagram, arity)), "an edge leaves its diagram")
    own = diagrams.variable == diagrams.targets[diagram]
    _require((own == (diagrams.kind >= INDICATOR)).all(), "a diagram tests its own variable, or distributes two")
    for node in np.flatnonzero(diagrams.kind == MAXIMUM).tolist():
        leak, *causes = diagrams.children(node).tolist()
        is_root = node == diagrams.roots[diagram[node]] and diagrams.at[node] in (0, 1)
        are_tests = causes and tests[causes].all() and len(set(diagrams.variable[causes])) == len(causes)
        leaves = np.concatenate([[leak], *map(diagrams.children, causes)])
        are_leaves = np.isin(diagrams.kind[leaves], (INDICATOR, CATEGORICAL)).all()
        _require(is_root and are_tests and are_leaves, "a noisy-MAX is not a leak and one test of each cause")


def _check_dag(domain: Domain, dag: Dag, inner: tuple[int, ...], roots: Ints) -> None:
    count = len(dag)
    _require(len(dag.variable) == len(dag.at) == len(dag.start) - 1 == count, "its arrays differ in length")
    _check_offsets(dag.start, len(dag.child), "edges")
    leaf = dag.kind >= INDICATOR
    arity = np.diff(dag.start)
    _require(np.isin(dag.kind, [*inner, INDICATOR, CATEGORICAL, *FAMILIES]).all(), "a node is of an unknown kind")
    _require(np.array_equal(arity == 0, leaf), "a leaf has children, or another node has none")
    _require((dag.variable[dag.kind < TEST] == -1).all(), "a sum or a product has a variable")
    parents = np.flatnonzero(~leaf)
    _require(_within(dag.child, count) and _within(roots, count), "an edge ends at no node")
    _require((np.maximum.reduceat(dag.child, dag.start[parents]) < parents).all(), "a child follows its parent")
    reached = np.zeros(count, np.bool_)
    reached[dag.child] = reached[roots] = True
    _require(reached.all(), "a node is below no root")
    _check_leaves(domain, dag, np.flatnonzero(leaf))


def _check_leaves(domain: Domain, dag: Dag, leaves: Ints) -> None:
    kind = dag.kind[leaves]
    variable = dag.variable[leaves]
    at = dag.at[leaves]
    _require(_within(variable, len(domain)), "a leaf has no such variable")
    cards = domain.cards[variable]
    tabled = kind == CATEGORICAL
    numeric = kind >= NUMERIC
    _require(np.array_equal(numeric, cards == 0), "a leaf does not suit its variable")
    _require(((at >= 0) & (at < cards))[kind == INDICATOR].all(), "an indicator has no such state")
    _check_apart(at[tabled], cards[tabled], len(dag.tables))
    _check_weights(dag.tables)
    _check_rows(dag.tables.linear[spans(at[tabled], cards[tabled])], offsets(cards[tabled]))
    _require(_within(at[numeric], len(dag.params)), "the parameters of its leaves overlap or lie outside their array")
    sizes = np.zeros(len(dag), np.int64)
    sizes[leaves[numeric]] = dag.sizes(leaves[numeric])
    _check_apart(at[numeric], sizes[leaves[numeric]], len(dag.params))
    for v, own in dag.numeric_leaves.items():
        _require(not np.ptp(dag.kind[own]) and not np.ptp(sizes[own]), "a leaf does not suit its variable")
        is_valid = dag.distributions(own).is_valid(domain.ordered[v].kind)
        _require(is_valid, "a leaf does not suit its variable, or its parameter is out of range")


def _check_apart(first: Ints, lengths: Ints, total: int) -> None:
    """These ranges lie within an array, and do not overlap."""
    order = np.argsort(first, kind="stable")
    inside = _within(first, total) and ((first + lengths)[order] <= np.append(first[order][1:], total)).all()
    _require(inside, "the parameters of its leaves overlap or lie outside their array")
