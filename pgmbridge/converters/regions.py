"""An SPN, or a decision diagram, as plain tables with one hidden variable per region.

Two sums with the same scope are never on one induced tree unless one lies below the other. So a *region* of such sums
can share a variable, whose state is the child that was taken. Its parents are the regions whose states call those
sums, and a visible variable is treated alike, with its leaves in place of sums. If every region has one caller, as in
a structured SPN, the network is a tree.

A region's table is dense, even where the circuit is sparse. Cutting regions to a few states bounds the entries per
edge, at the price of a wider network. The tests of a decision diagram are grouped in the same way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np

from pgmbridge.converters.decided import multiplicands
from pgmbridge.converters.relays import NOBODY, Caller, Outcomes, Wiring
from pgmbridge.core.arrays import Floats, Ints, unflatten
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, PRODUCT, SUM, TEST, Dag
from pgmbridge.core.diagrams import Diagrams

_CUTS = ((np.inf, np.inf), (64, np.inf), (16, np.inf), (8, np.inf), (4, np.inf), (16, 16), (4, 4), (2, 2))
"""Tried in turn: the states past which a region takes in no new ones, and the most children that a sum may keep."""

_CERTAIN = np.zeros(1)


@dataclass
class Nodes:
    """A circuit or a diagram as lists, to which sums can be added.

    Attributes:
        children: Of each node.
        logs: The log-weights of each sum.
        layer: Nodes may share a region only if this is equal. It is lower in a node than in those that it calls.
    """

    dag: Dag
    kind: list[int]
    children: list[tuple[int, ...]]
    logs: dict[int, Floats]
    layer: list[tuple[int, ...]] = field(default_factory=list)

    def outcomes(self, node: int) -> Outcomes:
        if self.kind[node] == PRODUCT:
            return Outcomes((node,), _CERTAIN)
        if self.kind[node] >= INDICATOR:
            logs = self.dag.leaf_rows(np.array([node])).logs
            return Outcomes(range(len(logs)), logs)
        return Outcomes(self.children[node], self.logs.get(node))

    def called_by(self, outcome: int) -> tuple[int, ...]:
        return self.children[outcome] if self.kind[outcome] == PRODUCT else (outcome,)


def wire_circuit(normal: Circuit, most_entries: float) -> Wiring:
    """The network for a circuit in normal form, with the largest regions that keep it within `most_entries`."""
    return _coarsest(lru_cache(1)(partial(_circuit_nodes, normal)), most_entries)


def wire_diagram(diagram: Diagrams, most_entries: float) -> Wiring:
    """Like `wire_circuit`, for one decision diagram on a discrete variable."""
    layer: list[tuple[int, ...]] = [(step,) for step in diagram.test_steps().tolist()]
    nodes = Nodes(diagram, diagram.kind.tolist(), unflatten(diagram.start, diagram.child), {}, layer)
    return _coarsest(lambda _: nodes, most_entries)


def _coarsest(nodes_for: Callable[[float], Nodes], limit: float) -> Wiring:
    """Whole regions if they are within the limit, since they keep the network narrow, and else ever smaller ones.

    Once they are cut little is gained by larger tables, so those aim lower. Variables with very many states can put
    the limit out of reach, and it then grows.
    """
    wiring = _wire(nodes_for(_CUTS[0][1]), _CUTS[0][0], limit)
    limit /= 2
    while wiring is None:
        attempts = (_wire(nodes_for(most_children), most_states, limit) for most_states, most_children in _CUTS)
        wiring = next(filter(None, attempts), None)
        limit *= 2
    return wiring


def _wire(nodes: Nodes, most: float, limit: float) -> Wiring | None:
    """Give each region a variable, from the root down. None as soon as the tables pass `limit` entries."""
    wiring = Wiring(nodes.dag.cards, nodes.outcomes)
    waiting: dict[tuple[int, ...], dict[int, dict[int, int]]] = defaultdict(lambda: defaultdict(dict))
    place = {NOBODY: 0}  # relays visit their callers depth first, which keeps the network narrow
    for node in multiplicands(nodes.dag, np.array([len(nodes.dag) - 1])).nodes.tolist():
        waiting[nodes.layer[node]][NOBODY][0] = node
    for layer in sorted(set(nodes.layer)):
        callers = sorted(map(Caller._make, waiting.pop(layer, {}).items()), key=lambda caller: place[caller.variable])
        if not callers:
            continue
        first = next(iter(callers[0].calls.values()))
        if nodes.kind[first] >= INDICATOR:
            wiring.add_visible(int(nodes.dag.variable[first]), callers)
            continue
        tested = int(nodes.dag.variable[first]) if nodes.kind[first] == TEST else NOBODY
        for its_callers, outcomes in _regions(nodes, callers, most):
            variable = wiring.add_hidden(its_callers, outcomes, tested)
            place[variable] = min(outcomes)
            for state, outcome in enumerate(outcomes):
                for node in nodes.called_by(outcome):
                    waiting[nodes.layer[node]][variable][state] = node
        if wiring.least_size > limit:
            return None
    return wiring if wiring.size <= limit else None


def _regions(nodes: Nodes, callers: list[Caller], most: float) -> list[tuple[list[Caller], list[int]]]:
    """Group the nodes that are called, and return each group's callers and outcomes.

    A node opens a new group if it would take the last past `most` outcomes. Sums with the same children stay together.
    """
    outcomes: list[dict[int, None]] = []
    region_of = {}
    for group in _connected(callers):
        outcomes.append({})
        for node in group:
            own = dict.fromkeys(nodes.outcomes(node).values)
            new = len(own.keys() - outcomes[-1].keys())
            if outcomes[-1] and new and len(outcomes[-1]) + new > most:
                outcomes.append({})
            outcomes[-1] |= own
            region_of[node] = len(outcomes) - 1
    calls: list[dict[int, dict[int, int]]] = [defaultdict(dict) for _ in outcomes]
    for caller in callers:
        for state, node in caller.calls.items():
            calls[region_of[node]][caller.variable][state] = node
    return [(list(map(Caller._make, heard.items())), list(own)) for heard, own in zip(calls, outcomes, strict=True)]


def _connected(callers: list[Caller]) -> Iterator[list[int]]:
    """The nodes that are called, in groups that have no caller in common."""
    called_by = defaultdict(list)
    for caller in callers:
        for node in caller.calls.values():
            called_by[node].append(caller)
    reached = set()
    for first in callers:
        group: dict[int, None] = {}
        queue = [first]
        for caller in queue:
            if caller.variable not in reached:
                reached.add(caller.variable)
                for node in caller.calls.values():
                    queue += called_by.pop(node, ())
                    group[node] = None
        if group:
            yield list(group)


def _circuit_nodes(normal: Circuit, most: float) -> Nodes:
    """The circuit with no sum of more than `most` children. Layers go by scope, and then by the nesting of sums."""
    logs = {node: normal.weights.logs[normal.start[node] : normal.start[node + 1]] for node in normal.sums.tolist()}
    nodes = Nodes(normal, normal.kind.tolist(), unflatten(normal.start, normal.child), logs)
    scopes = zip((-normal.scopes.size).tolist(), normal.scopes.fingerprint.tolist(), strict=True)
    nodes.layer = [(size, fingerprint, 0) for size, fingerprint in scopes]
    parents = np.bincount(normal.child, minlength=len(normal))
    _merge_nested_sums(nodes, parents)
    # A product is a state of each region that has it as a child. If it is wide and shared, one region holds it for all.
    shared = np.flatnonzero((normal.kind == PRODUCT) & (parents > 1) & (np.diff(normal.start) > most)).tolist()
    holder = {product: _add_sum(nodes, (product,), _CERTAIN) for product in shared}
    for node in sorted(node for node in logs if node < len(normal)):
        children = tuple(holder.get(child, child) for child in nodes.children[node]) if holder else nodes.children[node]
        weights = logs[node]
        while len(children) > most:
            parts = [slice(first, first + int(most)) for first in range(0, len(children), int(most))]
            totals = np.logaddexp.reduceat(weights, [part.start for part in parts])
            children = tuple(_add_sum(nodes, children[p], weights[p] - t) for p, t in zip(parts, totals, strict=True))
            weights = totals
        nodes.children[node] = children
        nodes.layer[node] = _layer_above(nodes, children)
        logs[node] = weights
    return nodes


def _merge_nested_sums(nodes: Nodes, parents: Ints) -> None:
    """Let each sum take over the children of the sums that only it has as a child."""
    private = {node for node in nodes.logs if parents[node] == 1}
    for node in sorted(nodes.logs, reverse=True):
        if node not in nodes.logs or private.isdisjoint(nodes.children[node]):
            continue
        terms = []
        stack = list(zip(nodes.children[node], nodes.logs[node], strict=True))[::-1]
        while stack:
            child, log_weight = stack.pop()
            if child in private:
                stack += list(zip(nodes.children[child], log_weight + nodes.logs.pop(child), strict=True))[::-1]
            else:
                terms.append((child, log_weight))
        nodes.children[node] = tuple(child for child, _ in terms)
        nodes.logs[node] = np.array([log_weight for _, log_weight in terms])


def _add_sum(nodes: Nodes, children: tuple[int, ...], logs: Floats) -> int:
    nodes.logs[len(nodes.kind)] = logs
    nodes.layer.append(_layer_above(nodes, children))
    nodes.children.append(children)
    nodes.kind.append(SUM)
    return len(nodes.kind) - 1


def _layer_above(nodes: Nodes, children: tuple[int, ...]) -> tuple[int, ...]:
    """The layer of a sum: that of its products, or else just before that of the sums among its children."""
    size, fingerprint, _ = nodes.layer[children[0]]
    nested = [nodes.layer[child][2] - 1 for child in children if nodes.kind[child] == SUM]
    return size, fingerprint, min(nested, default=0)
