"""SPN → Bayesian network without blow-up (Zhao, Melibari and Poupart, 2015), and the way back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pgmbridge.converters.reread import Keep
from pgmbridge.converters.route import Forecast, Route
from pgmbridge.core.arrays import Ints, offsets, take_rows
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import PRODUCT, SUM, TEST
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.passes import Graph
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.inference.recovered import RecoveredEngine
from pgmbridge.inference.relays import RelayEngine
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN


def spn_to_bn(circuit: Circuit, directed: bool = True) -> Network:
    """The network over the circuit's variables and then one hidden variable per sum, from the root down.

    1. Put the circuit in normal form, in which each sum's weights total 1.
    2. Sum k becomes a hidden variable H_k with no parents and a state per child. Its prior is the sum's weights.
    3. The distribution of X given the hidden variables is the circuit seen from X, read as a decision diagram: sum k
       is a test of H_k, a product is its one child that has X in scope, and a leaf is itself.

    Unless it is `directed`, the network keeps the circuit's total weight.
    """
    normal = normal_form(circuit)
    _require_room(normal)
    sums = normal.sums[::-1]
    priors = _priors(normal, sums)
    diagrams = _diagrams(normal, sums, priors)
    return Network(priors if directed else priors.scaled(normal.log_scale), diagrams, directed)


def network_to_spn(model: Model) -> SPN | None:
    """The way back: the SPN that a network was made from, found again from its diagrams or its tables.

    None if the network has no such form, or if a variable that stands for a sum is not marked as latent.
    """
    if not isinstance(engine := model.engine, RecoveredEngine):
        return None
    circuit, visible, hidden, *_ = engine.embedding
    latent = set(model.latent)
    if not latent.issuperset(model.variables.names[v] for v in hidden.tolist()):
        return None
    domain = model.variables.take(visible)
    circuit = normal_form(circuit) if isinstance(engine, RelayEngine) else circuit
    return SPN.from_structure(domain, circuit, [name for name in domain if name in latent])


class AddDiagrams(Route):
    """An SPN to a network of decision diagrams, with a latent variable H0, H1, … for each sum."""

    def steps(self) -> list[str]:
        steps = [
            "Put the SPN in normal form, and give each sum a hidden variable with the sum's weights.",
            "Give each variable a decision diagram that tests the hidden variables of the sums above its leaves.",
        ]
        return steps if self.target.kind == "bn" else [*steps, "Read each conditional distribution as a factor."]

    def forecast(self) -> Forecast:
        return _forecast(normal_form(self.source.engine.structure))

    def run(self) -> Model:
        spn = self.source
        spn.check()
        network = spn_to_bn(spn.structure, directed=self.target.kind == "bn")
        cards = network.cards[len(spn.variables) :].tolist()
        names = spn.variables.fresh_names("H", len(cards))
        states = {card: tuple(range(card)) for card in set(cards)}
        hidden = [Variable(name, states[card]) for name, card in zip(names, cards, strict=True)]
        return self.target.from_structure(Domain([*spn.variables.ordered, *hidden]), network, [*spn.latent, *names])

    def hidden_sums(self) -> list[tuple[int, ...]]:
        normal = numbered_normal_form(self.source.structure)
        return [(node,) for node in normal.at[normal.sums[::-1]].tolist()]


def numbered_normal_form(circuit: Circuit) -> Circuit:
    """The normal form, with each sum labelled by the number that it has in `circuit`.

    The label rides in the field `at`, which says where a leaf's numbers are and which a sum does not otherwise use.
    """
    return normal_form(replace(circuit, at=np.where(circuit.kind == SUM, np.arange(len(circuit)), circuit.at)))


@dataclass(frozen=True, kw_only=True)
class Recover(Route):
    """A network back to the SPN that it was made from, and on from there by the route `then`."""

    then: Route

    def steps(self) -> list[str]:
        first = "Rebuild the SPN that the network encodes, which sums out the hidden variables of its sums."
        return [first] if isinstance(self.then, Keep) else [first, *self.then.steps()]

    def forecast(self) -> Forecast:
        return self.then.forecast()

    def run(self) -> Model:
        return self.then.run()


def _forecast(normal: Circuit) -> Forecast:
    """The exact size of a normal circuit's network: a sum has a copy in the diagram of each variable in its scope."""
    arity = np.diff(normal.start)[normal.sums]
    copies = normal.scopes.size[normal.sums].astype(np.int64)
    top = np.empty(len(normal.cards) + 1, np.int64)
    count = _multiplicands(normal.graph, normal.root, np.empty_like(top), top)
    single_leaves = int(np.sum(normal.kind[top[:count]] != SUM))  # such a diagram counts as one edge
    nodes = int(copies.sum()) + len(normal.leaves)
    edges = int(copies @ arity) + single_leaves
    entries = int(arity.sum())
    return Forecast(edges + entries, 400 * len(arity) + 48 * nodes + 4 * edges + 16 * entries)


def _require_room(normal: Circuit) -> None:
    forecast = _forecast(normal)
    what = f"The network for this SPN, with {format_count(forecast.size)} entries and edges in its decision diagrams,"
    require_memory(forecast.memory, what, "Query the SPN itself, which gives the same answers.")


def _priors(normal: Circuit, sums: Ints) -> Factors:
    """A new variable for each of these sums, and a table over it that holds the sum's weights."""
    start, edges = take_rows(normal.start, sums)
    cards = np.append(normal.cards, np.diff(start))
    hidden = np.arange(len(normal.cards), len(cards))
    return Factors(cards, np.arange(len(sums) + 1), hidden, start, normal.weights[edges])


def _diagrams(normal: Circuit, sums: Ints, priors: Factors) -> Diagrams:
    """Every variable's diagram, all in one pass over the circuit."""
    copy_start = offsets(np.where(normal.kind == PRODUCT, 0, normal.scopes.size))
    copies = _assign_copies(normal.graph, normal.variable, copy_start, len(normal.cards))
    original, start, child = _link_copies(normal.graph, copies)
    kind = np.where(normal.kind == SUM, np.int8(TEST), normal.kind)
    variable = normal.variable.copy()
    variable[sums] = priors.scope
    return Diagrams(
        priors.cards,
        kind[original],
        variable[original],
        start,
        child,
        normal.at[original],
        normal.tables,
        normal.params,
        copies.first_node,
    )


class _Copies(NamedTuple):
    """Which circuit nodes lie in which diagrams.

    The diagram of X has its own copy of each sum and leaf with X in scope, and no products. So a sum over {X, Y} has
    two copies, and a leaf has one. The copies are numbered in the order of the circuit's nodes.

    Attributes:
        start: Circuit node n has the copies `start[n]:start[n + 1]`.
        owner: The variable in whose diagram each copy lies.
        first_node: For each variable, where its diagram begins among the nodes of all the diagrams.
        first_edge: Likewise among their edges.
    """

    start: Ints
    owner: Ints
    first_node: Ints
    first_edge: Ints


@inline_kernel
def _multiplicands(graph: Graph, node: int, stack: Ints, found: Ints) -> int:
    """Put the sums and leaves that a node is the product of into `found`, and count them."""
    stack[0] = node
    depth = 1
    count = 0
    while depth:
        depth -= 1
        top = stack[depth]
        if graph.kind[top] != PRODUCT:
            found[count] = top
            count += 1
            continue
        for edge in range(graph.start[top], graph.start[top + 1]):
            stack[depth] = graph.child[edge]
            depth += 1
    return count


@kernel
def _assign_copies(graph: Graph, variable: Ints, copy_start: Ints, count: int) -> _Copies:
    """Give each copy to one of the `count` variables, and so size the diagrams. A sum has its first child's scope."""
    kind, start, child, _ = graph
    owner = np.empty(copy_start[-1], np.int32)
    stack = np.empty(count + 1, np.int64)
    found = np.empty(count + 1, np.int64)
    first_node = np.zeros(count + 1, np.int64)
    first_edge = np.zeros(count + 1, np.int64)
    for node in range(len(kind)):
        next_copy = copy_start[node]
        if kind[node] == SUM:
            for k in range(_multiplicands(graph, int(child[start[node]]), stack, found)):
                for copy in range(copy_start[found[k]], copy_start[found[k] + 1]):
                    owner[next_copy] = owner[copy]
                    next_copy += 1
        elif kind[node] != PRODUCT:
            owner[next_copy] = variable[node]
        for copy in range(copy_start[node], copy_start[node + 1]):
            first_node[owner[copy] + 1] += 1
            first_edge[owner[copy] + 1] += start[node + 1] - start[node]
    for v in range(count):
        first_node[v + 1] += first_node[v]
        first_edge[v + 1] += first_edge[v]
    return _Copies(copy_start, owner, first_node, first_edge)


@kernel
def _link_copies(graph: Graph, copies: _Copies) -> tuple[Ints, Ints, Ints]:
    """The circuit node that each diagram node copies, and the diagrams' edges as `start` and `child`.

    In the diagram of X, branch j of a sum leads to the one multiplicand of its child j that has X in scope.
    """
    kind, start, child, _ = graph
    copy_start, owner, first_node, first_edge = copies
    stack = np.empty(len(first_node), np.int64)
    found = np.empty(len(first_node), np.int64)
    original = np.empty(len(owner), np.int32)
    place = np.empty(len(owner), np.int32)  # of each copy, among the diagrams' nodes
    new_start = np.empty(len(owner) + 1, np.int64)
    new_child = np.empty(first_edge[-1], np.int32)
    new_start[-1] = first_edge[-1]
    next_node = first_node.copy()
    next_edge = first_edge.copy()
    for node in range(len(kind)):
        for copy in range(copy_start[node], copy_start[node + 1]):
            v = owner[copy]
            place[copy] = next_node[v]
            original[next_node[v]] = node
            new_start[next_node[v]] = next_edge[v]
            next_node[v] += 1
        if kind[node] != SUM:
            continue
        for edge in range(start[node], start[node + 1]):
            for k in range(_multiplicands(graph, int(child[edge]), stack, found)):
                for copy in range(copy_start[found[k]], copy_start[found[k] + 1]):
                    new_child[next_edge[owner[copy]]] = place[copy]
                    next_edge[owner[copy]] += 1
    return original, new_start, new_child
