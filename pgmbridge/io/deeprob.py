"""DeeProb-kit's JSON: a node-link graph whose links run from child to parent, with `idx` for the child's position."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, NUMERIC, PRODUCT, SUM
from pgmbridge.core.errors import FormatError, InvalidModel, PGMError
from pgmbridge.core.leaves import family_of
from pgmbridge.core.leaves.gaussian import Gaussians
from pgmbridge.core.ordering import Cycle, topological_order
from pgmbridge.core.weights import NORMALIZED
from pgmbridge.io.circuits import CircuitDraft, FileNode
from pgmbridge.io.labels import MALFORMED, parse_json
from pgmbridge.io.notes import MARK
from pgmbridge.io.plain import plain
from pgmbridge.io.source import Source
from pgmbridge.models.spn import SPN

_CLASSES = ("Sum", "Product", "Bernoulli", "Categorical", "Gaussian", "BinaryCLT")


def read(source: Source) -> SPN:
    reader = _JsonReader(source)
    try:
        reader.read(parse_json(source, source.text, "It"))
    except PGMError:
        raise
    except Cycle as cycle:
        raise source.error(f"The links form a cycle through node {cycle.nodes[0]}.", kind=InvalidModel) from None
    except MALFORMED as error:
        what = "It" if reader.id is None else f"Node {reader.id}"
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise source.error(f"{what} is not as DeeProb-kit saves an SPN: {cause}.") from None
    return reader.model()


def write(model: SPN, note: str) -> Iterator[str]:
    """The root has id 0. NetworkX reads the links from "edges" or, before its version 3.6, from "links"."""
    circuit = model.structure.normalized
    variables = model.variables.ordered
    require_memory(16.0 * circuit.scopes.size.sum(), "Listing the scope of every node", "Save it as .pgmb.")
    weights = plain(circuit.weights).tolist()
    links = []
    scopes = dict[int, list[int]]()
    plain(circuit.tables)
    graph = json.dumps({"note": note} if note else {})
    yield f'{{"directed": true, "multigraph": false, "graph": {graph}, "nodes": [\n'
    for number, n in enumerate(reversed(range(len(circuit)))):
        if (key := int(circuit.scopes.fingerprint[n])) not in scopes:
            scopes[key] = [int(variables[v].name) for v in circuit.scopes.of(n)]
        below: dict[int, float] = {}  # a graph has one link from a child to its parent
        for edge, child in enumerate(circuit.children(n).tolist(), int(circuit.start[n])):
            below[child] = below.get(child, 0.0) + weights[edge]
        links += [f'{{"idx": {i}, "source": {circuit.root - c}, "target": {number}}}' for i, c in enumerate(below)]
        if circuit.kind[n] >= INDICATOR:
            node = _leaf(circuit, n, [int(str(state)) for state in variables[circuit.variable[n]].states])
        else:
            node = {"class": "Sum", "weights": list(below.values())} if circuit.kind[n] == SUM else {"class": "Product"}
        yield json.dumps(node | {"scope": scopes[key], "id": number}) + (",\n" if n else "\n")
    listed = ",\n".join(links)
    yield f'], "edges": [\n{listed}\n], "links": [\n{listed}\n]}}\n'


def _leaf(circuit: Circuit, n: int, states: list[int]) -> dict[str, Any]:
    if circuit.kind[n] >= NUMERIC:
        if (family := family_of(int(circuit.kind[n]))) is not Gaussians:
            raise FormatError(f"DeeProb-kit JSON cannot hold {family.name.title()} leaves. A .pgmb file can.")
        mean, std = circuit.numbers(n).tolist()
        return {"class": "Gaussian", "params": {"mean": mean, "stddev": std}}
    probabilities = circuit.probabilities(n).tolist()
    if states == [0, 1] and math.isclose(1 - probabilities[1], probabilities[0], rel_tol=NORMALIZED):
        return {"class": "Bernoulli", "params": {"p": probabilities[1]}}
    return {"class": "Categorical", "params": {"categories": states, "probabilities": probabilities}}


def _integer(value: Any) -> int:
    if isinstance(value, str) or value != int(value):
        raise ValueError(f"{value!r} is not an integer")
    return int(value)


class _JsonReader(CircuitDraft):
    """A node's place is its id. `id` is that of the node being read, for messages."""

    def __init__(self, source: Source) -> None:
        super().__init__(source, in_logs=False)
        self.id: int | None = None

    def invalid(self, cause: str, place: int) -> PGMError:
        return self.source.error(f"At node {place}: {cause}", kind=InvalidModel)

    def read(self, document: Any) -> None:
        entries = {_integer(entry["id"]): entry for entry in document["nodes"]}
        if len(entries) < len(document["nodes"]):
            raise ValueError("two nodes have one id")
        below: dict[int, list[tuple[int, int]]] = {number: [] for number in entries}
        for link in document["links"] if "links" in document else document["edges"]:
            if link["source"] not in entries or link["target"] not in entries:
                raise ValueError(f"the link from {link['source']} to {link['target']} ends at no node")
            below[link["target"]].append((_integer(link["idx"]), link["source"]))
        graph = {number: [child for _, child in sorted(links)] for number, links in below.items()}
        order = topological_order(graph)
        if len(roots := set(graph).difference(*graph.values())) != 1:
            raise ValueError(f"it has {len(roots)} nodes without a parent, and not one root")
        if str(note := document.get("graph", {}).get("note", "")).startswith(MARK):
            self.source.note = note.removeprefix(MARK)
        self.find_states(entries)
        made: dict[int, int] = {}
        for self.id in order:
            if sorted(idx for idx, _ in below[self.id]) != list(range(len(graph[self.id]))):
                raise ValueError("the idx of its links do not count from 0")
            made[self.id] = self.add(self.node(self.id, entries[self.id], [made[child] for child in graph[self.id]]))

    def find_states(self, entries: dict[int, Any]) -> None:
        """A variable's states are the categories of all its leaves."""
        found: dict[int, set[int]] = {}
        for self.id, entry in entries.items():
            if (kind := entry["class"]) not in _CLASSES:
                cause = f"Node {self.id} is of the class {kind!r}, but only {', '.join(_CLASSES)} can be read."
                raise self.source.error(cause)
            if kind in ("Sum", "Product"):
                continue
            listed = entry["params"]["categories"] if kind == "Categorical" else () if kind == "Gaussian" else (0, 1)
            states = set(map(_integer, listed))
            for v in map(_integer, entry["scope"]):
                if v < 0 or bool(found.get(v, states)) == (kind == "Gaussian"):
                    raise ValueError(f"variable {v} is negative, or is not either discrete or continuous")
                found.setdefault(v, set()).update(states)
        self.states = {v: sorted(states) for v, states in found.items()}

    def node(self, place: int, entry: Any, children: list[int]) -> FileNode:
        kind = entry["class"]
        if kind == "Product":
            return FileNode(place, PRODUCT, children)
        if kind == "Sum":
            if len(weights := list(map(float, entry["weights"]))) != len(children):
                raise ValueError(f"it has {len(weights)} weights for {len(children)} children")
            return FileNode(place, SUM, children, weights)
        if children:
            raise ValueError("it is a leaf with children")
        params = entry["params"]
        if kind == "BinaryCLT":
            return self.tree(place, list(map(int, entry["scope"])), params)
        [v] = map(int, entry["scope"])
        if kind == "Gaussian":
            return FileNode(place, Gaussians.kind, (), (float(params["mean"]), float(params["stddev"])), v)
        if kind == "Bernoulli":
            return self.leaf(place, v, {0: 1 - float(params["p"]), 1: float(params["p"])})
        return self.leaf(place, v, dict(zip(params["categories"], params["probabilities"], strict=True)))

    def leaf(self, place: int, v: int, probabilities: dict[int, float]) -> FileNode:
        self.source.reserve(len(self.states[v]), self.source.error)
        values = [float(probabilities.get(state, 0.0)) for state in self.states[v]]
        if values.count(1.0) == 1 and values.count(0.0) == len(values) - 1:
            return FileNode(place, INDICATOR, (), (values.index(1.0),), v)
        return FileNode(place, CATEGORICAL, (), values, v)

    def tree(self, place: int, scope: list[int], params: Any) -> FileNode:
        """The root of a Chow-Liu tree. `params[i][a][b]` is log P(variable i = b | its parent = a)."""
        parents = list(map(_integer, params["tree"]))
        with np.errstate(over="ignore"):
            tables = np.exp(np.array(params["params"], dtype=np.float64)).reshape(len(scope), 2, 2).tolist()
        if len(parents) != len(scope) or parents.count(-1) != 1 or not all(-1 <= p < len(scope) for p in parents):
            raise ValueError("its tree does not give each variable but one a parent")
        # By variable and value: its indicator, and then each child's subtree given that value.
        factors = {(i, x): [self.add(self.leaf(place, v, {x: 1.0}))] for i, v in enumerate(scope) for x in (0, 1)}
        for i in reversed(topological_order([[parent] for parent in parents])[1:]):
            parts = factors[i, 0], factors[i, 1]
            branches = [self.add(FileNode(place, PRODUCT, part)) if len(part) > 1 else part[0] for part in parts]
            for x in (0, 1) if parents[i] >= 0 else ():
                factors[parents[i], x].append(self.add(FileNode(place, SUM, branches, tables[i][x])))
        return FileNode(place, SUM, branches, tables[i][0])
