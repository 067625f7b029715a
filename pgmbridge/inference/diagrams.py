"""From decision diagrams back to a circuit, by the top-down form of Zhao, Melibari and Poupart's elimination."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import PRODUCT, SUM, TEST, Dag
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel
from pgmbridge.core.random import scramble
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.inference.recovered import Embedding, RecoveredEngine


class DiagramEngine(RecoveredEngine):
    """A hidden variable that is tested has one sum, with an edge per state. Off the tree it keeps its prior."""

    def _log_weights_with_hidden(self, cells: Floats) -> Floats:
        return self._joint.log_weights(cells)

    @cached_property
    def _joint(self) -> FlowPass:
        return FlowPass(self._gated)


def recover(network: Network) -> Embedding | None:
    """The circuit over the variables that have a diagram, or None unless those have the shape that an SPN gives them.

    No table may have two variables, and a variable with a diagram may be in no other factor. A diagram has at most one
    test of each variable, and wherever one diagram reaches that test, all others that have one reach theirs.
    """
    diagrams = network.diagrams
    cards = network.cards
    if diagrams is None or diagrams.is_noisy.any() or np.diff(network.tables.scope_start).max(initial=0) > 1:
        return None
    is_hidden = np.bincount(diagrams.targets, minlength=len(cards)) == 0
    rank = np.where(is_hidden, offsets(is_hidden)[:-1], -1)
    tests = np.flatnonzero(diagrams.kind == TEST)
    tested = rank[diagrams.variable[tests]]
    if np.sum(~is_hidden) < diagrams.count or (tested < 0).any() or not is_hidden[network.tables.scope].all():
        return None
    state_start = offsets(cards[is_hidden])
    if (found := _graph(diagrams, tests, tested, state_start)) is None:
        return None
    dag, root = found
    prior_logs, log_scale = _priors(network.tables, rank, state_start)
    below_products = (0, len(dag.child) - len(prior_logs))  # the sums' edges come first, one for each state
    whole = Circuit(**dag.arrays(), weights=Weights.from_logs(np.pad(prior_logs, below_products)), log_scale=log_scale)
    states = np.pad(np.arange(len(prior_logs)), below_products, constant_values=-1)
    return Embedding.of(whole, root, is_hidden, states, prior_logs)


def _priors(tables: Factors, rank: Ints, state_start: Ints) -> tuple[Floats, float]:
    """Each hidden variable's tables multiplied into a distribution, as logs, and the log of what was divided out."""
    unary = np.diff(tables.scope_start) == 1
    sizes = np.diff(tables.start)
    logs = np.zeros(state_start[-1])
    given = np.repeat(unary, sizes)
    np.add.at(logs, spans(state_start[rank[tables.scope]], sizes[unary]), tables.weights.logs[given])
    cards = np.diff(state_start)
    totals = np.logaddexp.reduceat(logs, state_start[:-1])
    is_empty = totals == -math.inf  # the product is then zero, and any distribution will do
    logs = np.where(np.repeat(is_empty, cards), 0.0, logs) - np.repeat(np.where(is_empty, np.log(cards), totals), cards)
    return logs, float(totals.sum()) + float(tables.weights.logs[~given].sum()) + tables.log_scale


def _graph(diagrams: Diagrams, tests: Ints, tested: Ints, state_start: Ints) -> tuple[Dag, int] | None:
    """A sum for each hidden variable, then the leaves, then the products, and which of them is the root."""
    count = len(state_start) - 1
    leaves = diagrams.leaves
    node_of = np.empty(len(diagrams), np.int32)
    node_of[tests] = tested
    node_of[leaves] = count + np.arange(len(leaves))
    sizes = np.append(np.bincount(tested, minlength=count), np.ones(len(leaves), np.int64))
    first_edges = diagrams.start[tests[np.argsort(tested, kind="stable")]]
    arrays = diagrams.child, diagrams.roots, node_of, first_edges, offsets(sizes), state_start
    valid, branches, product_start, factors = _group(*arrays)
    if not valid:
        return None
    products = len(product_start) - 1
    nodes = np.concatenate([np.zeros(count, np.int64), leaves, np.zeros(products, np.int64)])
    kind = diagrams.kind[nodes]
    variable = diagrams.variable[nodes]
    kind[:count] = SUM
    kind[count + len(leaves) :] = PRODUCT
    variable[kind <= PRODUCT] = -1
    start = np.concatenate([state_start[:-1], np.full(len(leaves), state_start[-1]), state_start[-1] + product_start])
    child = np.append(branches[:-1], factors)
    at = diagrams.at[nodes]
    return Dag(diagrams.cards, kind, variable, start, child, at, diagrams.tables, diagrams.params), int(branches[-1])


@kernel
def _group(
    child: Ints, roots: Ints, node_of: Ints, first_edges: Ints, member_start: Ints, state_start: Ints
) -> tuple[bool, Ints, Ints, Ints]:
    """The node for each state of each hidden variable and lastly for the roots, and the products' children.

    `node_of` maps the diagrams' nodes to the circuit's, and circuit node n stands for
    `member_start[n + 1] - member_start[n]` of them. Equal products are shared through a hash table.
    """
    hidden = len(state_start) - 1
    known = len(member_start) - 1
    total = state_start[-1] + 1
    branches = np.zeros(total, np.int32)
    product_start = np.zeros(total + 1, np.int64)
    factors = np.empty(len(child) + len(roots), np.int32)
    hits = np.zeros(known, np.int64)
    table = np.zeros(2 * total, np.int32)
    products = 0
    valid = True
    for k in range(hidden + 1):
        members = member_start[k + 1] - member_start[k] if k < hidden else len(roots)
        for branch in range(state_start[k], state_start[k + 1] if k < hidden else total):
            first = stop = product_start[products]
            for m in range(members):
                below = child[first_edges[member_start[k] + m] + branch - state_start[k]] if k < hidden else roots[m]
                node = node_of[below]
                if not hits[node]:
                    factors[stop] = node
                    stop += 1
                hits[node] += 1
            key: Any = np.uint64(0)
            for at in range(first, stop):
                node = factors[at]
                valid &= hits[node] == member_start[node + 1] - member_start[node]
                hits[node] = 0
                key = scramble(key, node + 1)
            if stop - first < 2:
                branches[branch] = factors[first] if members else 0
                continue
            slot = np.int64(key >> np.uint64(1)) % len(table)
            while table[slot]:
                other = product_start[table[slot] - 1]
                same = product_start[table[slot]] - other == stop - first
                for at in range(stop - first if same else 0):
                    same &= factors[other + at] == factors[first + at]
                if same:
                    break
                slot = (slot + 1) % len(table)
            if not table[slot]:
                products += 1
                table[slot] = products
                product_start[products] = stop
            branches[branch] = known + table[slot] - 1
    return valid, branches, product_start[: products + 1], factors[: product_start[products]]
