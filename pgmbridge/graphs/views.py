"""The NetworkX graph of each kind of model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np

from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, KIND_NAMES, SUM
from pgmbridge.core.diagrams import Network
from pgmbridge.core.variables import Domain
from pgmbridge.graphs.moral import named_edges
from pgmbridge.graphs.skeleton import Skeleton


def variable_graph(
    kind: str, domain: Domain, latent: Sequence[str], structure: Network | Boltzmann, skeleton: Skeleton
) -> nx.Graph:
    """The frozen graph of a Bayesian network, Markov network, factor graph or RBM."""
    _require_room(len(domain) + len(skeleton.hypergraph.scope))
    graph = (nx.DiGraph if skeleton.directed else nx.Graph)(kind=kind)
    hidden = set(latent)
    names = domain.names
    for variable in domain.ordered:
        graph.add_node(variable.name, kind="variable", latent=variable.name in hidden, states=variable.states)
    if isinstance(structure, Boltzmann):
        rows, columns = np.nonzero(structure.weights)
        ends = map(skeleton.named, (rows.tolist(), (columns + len(structure.visible_bias)).tolist()))
        graph.add_weighted_edges_from(zip(*ends, structure.weights[rows, columns].tolist(), strict=True))
    elif skeleton.directed:
        graph.add_edges_from((names[u], names[v]) for v, parents in enumerate(structure.parents) for u in parents)
    elif kind == "fg":
        for f, scope in enumerate(map(skeleton.named, structure.scopes)):
            graph.add_node(("factor", f), kind="factor", scope=scope)
            graph.add_edges_from((("factor", f), name) for name in scope)
    else:
        graph.add_edges_from(named_edges(skeleton, skeleton.moral))
    return nx.freeze(graph)


def circuit_graph(domain: Domain, latent: Sequence[str], circuit: Circuit) -> nx.DiGraph:
    """The frozen graph of a circuit. Nodes are numbered with the root last, and arcs lead to children."""
    _require_room(len(circuit) + circuit.size)
    graph = nx.DiGraph(kind="spn", root=circuit.root)
    hidden = set(latent)
    kinds = circuit.kind.tolist()
    graph.add_nodes_from((node, {"kind": KIND_NAMES[kind]}) for node, kind in enumerate(kinds))
    for leaf in circuit.leaves.tolist():
        variable = domain.ordered[circuit.variable[leaf]]
        numbers = _leaf_numbers(circuit, leaf, variable.states)
        graph.add_node(leaf, variable=variable.name, latent=variable.name in hidden, **numbers)
    edges = circuit.parent.tolist(), circuit.child.tolist(), circuit.weights.linear.tolist()
    for node, child, weight in zip(*edges, strict=True):
        if kinds[node] != SUM:
            graph.add_edge(node, child)
        elif graph.has_edge(node, child):
            graph.edges[node, child]["weight"] += weight
        else:
            graph.add_edge(node, child, weight=weight)
    return nx.freeze(graph)


def _leaf_numbers(circuit: Circuit, leaf: int, states: Sequence[Any]) -> dict[str, Any]:
    kind = circuit.kind[leaf]
    at = circuit.at[leaf]
    if kind == INDICATOR:
        return {"state": states[at]}
    if kind == CATEGORICAL:
        return {"probabilities": tuple(circuit.probabilities(leaf).tolist())}
    return circuit.distributions(np.array([leaf])).named(0)


def _require_room(parts: int) -> None:
    require_memory(500 * parts, f"A NetworkX graph with {format_count(parts)} nodes and edges")
