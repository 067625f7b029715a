"""SPN → Bayesian network without blow-up (Zhao, Melibari and Poupart, 2015), and the way back.

Each sum of the normal form becomes a hidden variable with no parents, whose prior is the sum's weights. The decision
diagram of a variable X is the circuit seen from X: a sum above X is a test, and a product is its child above X.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeVar

import numpy as np

from pgmbridge.core.arrays import Ints, offsets, take_rows
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import PRODUCT, SUM, TEST
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.inference.circuit.recovery import recover
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.factored import NetworkModel
from pgmbridge.models.markov import Undirected
from pgmbridge.models.spn import SPN

N = TypeVar("N", bound=NetworkModel)
U = TypeVar("U", bound=Undirected)


class DiagramSize(NamedTuple):
    """What a circuit's network will hold: hidden variables, the diagrams' nodes and edges, and entries in the priors.

    As in `Network.size`, a diagram that is a single leaf counts as one edge.
    """

    hidden: int
    nodes: int
    edges: int
    entries: int

    @property
    def size(self) -> int:
        return self.edges + self.entries

    @property
    def bytes(self) -> int:
        """The peak during the conversion."""
        return 400 * self.hidden + 48 * self.nodes + 4 * self.edges + 16 * self.entries


def diagram_size(circuit: Circuit) -> DiagramSize:
    """The exact size of `circuit_to_diagrams(circuit)`, in time linear in the circuit."""
    return _size(normal_form(circuit))


def circuit_to_diagrams(circuit: Circuit, directed: bool = True) -> Network:
    """A network over the circuit's variables and then the hidden ones, from the root down.

    It keeps the circuit's total weight unless it is `directed`.
    """
    c = normal_form(circuit)
    size = _size(c)
    what = f"The network for this SPN, with {format_count(size.edges)} edges in its decision diagrams,"
    require_memory(size.bytes, what, "Query the SPN itself, which gives the same answers.")
    sums, count = c.sums[::-1], len(c.cards)
    start, edges = take_rows(c.start, sums)
    cards, hidden = np.append(c.cards, np.diff(start)), count + np.arange(len(sums))
    priors = Factors(cards, np.arange(len(sums) + 1), hidden, start, c.weights[edges], 0.0 if directed else c.log_scale)
    return Network(priors, _diagrams(c, cards, sums, hidden), directed)


def spn_to_bayesian(spn: SPN) -> BayesianNetwork:
    """The Bayesian network with a latent variable H0, H1, … for each sum.

    >>> import pgmbridge as pb
    >>> bn = spn_to_bayesian(pb.catalog.two_variable_spn())
    >>> bn.latent, round(bn.query("X1")[1], 9)
    (('H0',), 0.52)
    """
    return _converted(spn, BayesianNetwork, directed=True)


def spn_to_undirected(spn: SPN, cls: type[U]) -> U:
    """The same factors as a Markov network or a factor graph, with the SPN's partition function."""
    return _converted(spn, cls, directed=False)


def network_to_spn(model: NetworkModel) -> SPN | None:
    """The SPN that a model's diagrams describe, or None unless they do and it sums out latent variables only."""
    if (found := recover(model.structure)) is None:
        return None
    latent, domain = set(model.latent), model.variables.take(found.visible)
    if not latent.issuperset(model.variables.names[v] for v in found.hidden.tolist()):
        return None
    return SPN.from_structure(domain, found.circuit, [name for name in domain if name in latent])


def _converted(spn: SPN, cls: type[N], directed: bool) -> N:
    spn.check()
    network = circuit_to_diagrams(spn.structure, directed)
    cards = network.cards[len(spn.variables) :].tolist()
    names, states = spn.variables.fresh_names("H", len(cards)), {card: tuple(range(card)) for card in set(cards)}
    hidden = [Variable(name, states[card]) for name, card in zip(names, cards, strict=True)]
    return cls.from_structure(Domain([*spn.variables.ordered, *hidden]), network, [*spn.latent, *names])


def _size(normal: Circuit) -> DiagramSize:
    arity, scope = np.diff(normal.start)[normal.sums], normal.scopes.size[normal.sums].astype(np.int64)
    alone = int(np.sum(np.bincount(normal.variable[normal.leaves]) == 1))
    if alone:  # a variable's only leaf may still lie below a sum
        stack, found = np.empty((2, len(normal.cards) + 1), np.int64)
        top = found[: _factors(normal.kind, normal.start, normal.child, np.int32(normal.root), stack, found)]
        alone = int(np.sum(normal.kind[top] != SUM))
    return DiagramSize(len(arity), int(scope.sum()) + len(normal.leaves), int(scope @ arity) + alone, int(arity.sum()))


def _diagrams(c: Circuit, cards: Ints, sums: Ints, hidden: Ints) -> Diagrams:
    copies = np.where(c.kind == PRODUCT, 0, c.scopes.size)
    copy_start = offsets(copies)
    owner, first, first_edge = _owners(c.kind, c.variable, c.start, c.child, copy_start, len(c.cards))
    source, start, child = _link(c.kind, c.start, c.child, copy_start, owner, first, first_edge)
    kind, variable = c.kind.copy(), c.variable.copy()
    kind[sums], variable[sums] = TEST, hidden
    return Diagrams(cards, kind[source], variable[source], start, child, c.at[source], c.tables, c.params, first)


@inline_kernel
def _factors(kind: Ints, start: Ints, child: Ints, node: Any, stack: Ints, found: Ints) -> int:
    """Put the sums and leaves that a node is the product of into `found`, and count them."""
    stack[0], depth, count = node, 1, 0
    while depth:
        depth -= 1
        top = stack[depth]
        if kind[top] != PRODUCT:
            found[count] = top
            count += 1
            continue
        for edge in range(start[top], start[top + 1]):
            stack[depth] = child[edge]
            depth += 1
    return count


@kernel
def _owners(
    kind: Ints, variable: Ints, start: Ints, child: Ints, copy_start: Ints, count: int
) -> tuple[Ints, Ints, Ints]:
    """A sum or leaf has a copy in the diagram of each variable in its scope. Returns that variable for each copy, and
    where each diagram's nodes and edges begin."""
    owner, stack, found = np.empty(copy_start[-1], np.int32), np.empty(count + 1, np.int64), np.empty(count, np.int64)
    first, first_edge = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    for node in range(len(kind)):
        at = copy_start[node]
        if kind[node] == SUM:
            for k in range(_factors(kind, start, child, child[start[node]], stack, found)):
                for copy in range(copy_start[found[k]], copy_start[found[k] + 1]):
                    owner[at] = owner[copy]
                    at += 1
        elif kind[node] != PRODUCT:
            owner[at] = variable[node]
        for copy in range(copy_start[node], copy_start[node + 1]):
            first[owner[copy] + 1] += 1
            first_edge[owner[copy] + 1] += start[node + 1] - start[node]
    for v in range(count):
        first[v + 1] += first[v]
        first_edge[v + 1] += first_edge[v]
    return owner, first, first_edge


@kernel
def _link(
    kind: Ints, start: Ints, child: Ints, copy_start: Ints, owner: Ints, first: Ints, first_edge: Ints
) -> tuple[Ints, Ints, Ints]:
    """The circuit node that each diagram node copies, and the diagrams' edges."""
    stack, found = np.empty(len(first), np.int64), np.empty(len(first), np.int64)
    source, place = np.empty(len(owner), np.int32), np.empty(len(owner), np.int32)
    new_start, new_child = np.empty(len(owner) + 1, np.int64), np.empty(first_edge[-1], np.int32)
    next_node, next_edge = first.copy(), first_edge.copy()
    new_start[-1] = first_edge[-1]
    for node in range(len(kind)):
        for copy in range(copy_start[node], copy_start[node + 1]):
            v = owner[copy]
            place[copy], source[next_node[v]], new_start[next_node[v]] = next_node[v], node, next_edge[v]
            next_node[v] += 1
        for edge in range(start[node], start[node + 1] if kind[node] == SUM else 0):
            for k in range(_factors(kind, start, child, child[edge], stack, found)):
                for copy in range(copy_start[found[k]], copy_start[found[k] + 1]):
                    new_child[next_edge[owner[copy]]] = place[copy]
                    next_edge[owner[copy]] += 1
    return source, new_start, new_child
