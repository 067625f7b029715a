"""The bottom, template and top of a recurrent SPN as one flat circuit: its check, and its unrolling."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Ints, offsets
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import post_order
from pgmbridge.core.errors import InvalidModel, listing
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.models.nodes import Indicator, Node, Sum, children_first
from pgmbridge.models.spn import SPN

_UNROLLED_BYTES = 100  # per node, edge and table entry, at the peak


class Previous(Indicator):
    """An input of a recurrent SPN's template or top: the value of one output of the step before.

    Args:
        index: The number of that output, counting from 0.

    Raises:
        InvalidModel: If the index is not a whole number from 0 up.

    Examples:
        >>> 0.9 * Previous(0) + 0.1 * Previous(1)
        <Sum of 2 nodes>
    """

    index: int

    def __init__(self, index: int) -> None:
        if not isinstance(index, Integral) or index < 0:
            raise InvalidModel(f"Previous takes the number of an output, counting from 0, not {index!r}.")
        super().__init__(f"Previous({index})", 0)
        self.index = int(index)

    def __repr__(self) -> str:
        return self.variable


@dataclass(frozen=True, eq=False)
class Template:
    """All three parts in one circuit, so that a node which two of them share has one set of numbers.

    Its root only gathers the outputs of the bottom, those of the template, and the top. Its variables are the `count`
    of one slice, followed by a stand-in for each input. `alike` has, for each sum, the first that has the same
    children, as all the rows of an HMM's transitions do.
    """

    circuit: Circuit
    count: int
    alike: Ints

    @classmethod
    def of(
        cls, bottom: Iterable[Node], template: Iterable[Node], top: Node, states: Mapping[str, Any] | None
    ) -> tuple[Template, Domain]:
        """The user's parts, checked, and the variables of one slice."""
        first, later = (list(part) if isinstance(part, Iterable) else [part] for part in (bottom, template))
        if not first or not all(isinstance(node, Node) for node in [*first, *later, top]):
            raise InvalidModel("The bottom and the template are lists of output nodes, and the top is one node.")
        if len(first) != len(later):
            raise InvalidModel(
                f"The bottom has {len(first)} outputs and the template has {len(later)}. Both feed the same inputs, so "
                "they need equally many."
            )
        root = Sum([*first, *later, top])
        inputs = {node.variable: node.index for node in children_first(root) if isinstance(node, Previous)}
        if (last := max(inputs.values(), default=0)) >= len(first):
            raise InvalidModel(f"Previous({last}) has no output to read: they are numbered 0 to {len(first) - 1}.")
        flat = SPN(root, states, check=False)
        domain = Domain(v for v in flat.variables.ordered if v.name not in inputs)
        c = flat.structure
        moved = [len(domain) + inputs[name] if name in inputs else domain.position(name) for name in flat.variables]
        cards = np.append(domain.cards, np.ones(len(first), np.int64))
        alike = np.arange(len(c))
        found = dict[bytes, int]()
        alike[c.sums] = [found.setdefault(c.children(node).tobytes(), node) for node in c.sums.tolist()]
        circuit = replace(c, cards=cards, variable=np.array([*moved, -1], np.int32)[c.variable])
        parts = cls(circuit, len(domain), alike)
        _check(parts, domain.names)
        return parts, domain

    @property
    def outputs(self) -> tuple[Ints, Ints, Ints]:
        """The output nodes of the bottom, the template and the top."""
        nodes = self.circuit.children(self.circuit.root)
        return nodes[: len(nodes) // 2], nodes[len(nodes) // 2 : -1], nodes[-1:]

    def readable(self, domain: Domain) -> tuple[list[Node], list[Node], Node]:
        """The inverse of `of`."""
        c = self.circuit
        inputs = [Previous(i) for i in range(len(self.outputs[0]))]
        stand_ins = [Variable(node.variable, (0,)) for node in inputs]
        plain = SPN.from_structure(Domain([*domain.ordered, *stand_ins]), c).nodes
        nodes: list[Node] = []
        for position, (node, v) in enumerate(zip(plain, c.variable.tolist(), strict=True)):
            nodes.append(copy.copy(node) if v < self.count else inputs[v - self.count])
            if node.children:
                nodes[-1].children = tuple(nodes[child] for child in c.children(position))
        first, later, [top] = ([nodes[output] for output in part] for part in self.outputs)
        return first, later, top

    def unrolled(self, length: int, reverse: bool) -> Circuit:
        """The circuit over `length` slices. With `reverse`, the bottom covers the last one."""
        c = self.circuit
        first, later, top = self.outputs
        copies = length + 1
        size = _UNROLLED_BYTES * copies * (len(c) + c.size + len(c.tables))
        require_memory(size, f"Unrolling {length:,} slices", "`log_prob` and `fit` need no unrolling.")
        # Each slice and the top get a copy of the whole circuit, of which only their own part is reached.
        where = np.arange(copies * len(c)).reshape(copies, -1)
        inputs = np.flatnonzero(c.variable >= self.count)
        for t in range(1, copies):
            where[t, inputs] = where[t - 1, (later if t > 1 else first)[c.variable[inputs] - self.count]]
        nodes = np.tile(np.arange(len(c)), copies)
        arities = np.tile(np.diff(c.start), copies)
        dag = c.rewired(nodes, offsets(arities), where[:, c.child].ravel())
        slices = np.repeat(length - 1 - np.arange(copies) if reverse else np.arange(copies), len(c))
        variable = np.where(dag.variable < 0, -1, dag.variable + self.count * slices).astype(np.int32)
        dag = replace(dag, cards=np.tile(c.cards[: self.count], length), variable=variable)
        return Circuit.rooted(dag, c.weights[np.tile(np.arange(c.size), copies)], where[-1, top[0]])


def _check(parts: Template, names: Sequence[str]) -> None:
    """Refuse parts unless they make a complete and decomposable SPN over all the slices, however many there are.

    Outputs of the bottom that have one scope form a class. With one stand-in variable for each class, the template must
    be valid and give its outputs the same classes, so that what holds of one slice's outputs holds of the next's.
    """
    c = parts.circuit
    count = parts.count
    first, later, top = parts.outputs
    labels = [*names, *(f"Previous({i})" for i in range(len(first)))]
    _require_cover("The outputs of the bottom", c, first, range(count), labels)
    classes = _classes("bottom", c, first, labels)
    merged = replace(c, variable=np.array([*range(count), *(count + classes), -1], np.int32)[c.variable])
    for node, condition, *pair, variable in merged.scopes.violations():
        if node != c.root:
            owners = {"bottom": first, "template": later, "top": top}
            part = next(name for name, roots in owners.items() if node in post_order(c.start, c.child, roots))
            a, b = (listing(labels[v] for v in c.scopes.of(c.children(node)[j])) for j in pair)
            shared = repr(labels[variable]) if variable < count else f"the variables below {labels[variable]}"
            raise InvalidModel(
                f"A product in the {part} is not decomposable: its children over {a} and over {b} share {shared}."
                if condition == "decomposability"
                else f"A sum in the {part} is not complete: its child over {a} has {shared}, and that over {b} has not."
            )
    past = (count + np.unique(classes)).tolist()
    _require_cover("The outputs of the template", merged, later, [*range(count), *past], labels)
    _require_cover("The inputs of the top", merged, top, past, labels)
    if len(changed := np.flatnonzero((again := _classes("template", merged, later, labels)) != classes)):
        i = changed[0]
        same, other = ("bottom", "template") if classes[i] < again[i] else ("template", "bottom")
        raise InvalidModel(
            f"Outputs {min(classes[i], again[i])} and {i} have the same variables in the {same} but not in the "
            f"{other}, so the template does not fit onto itself."
        )


def _classes(part: str, circuit: Circuit, outputs: Ints, labels: list[str]) -> Ints:
    """For each output, the first that has its scope."""
    scopes = [circuit.scopes.of(node) for node in outputs.tolist()]
    owner = dict[int, int]()
    for i, scope in enumerate(scopes):
        for v in scope:
            if scopes[owner.setdefault(v, i)] != scope:
                raise InvalidModel(
                    f"Outputs {owner[v]} and {i} of the {part} share {labels[v]!r} but not all their variables. Any "
                    "two outputs must have the same variables or none in common."
                )
    return np.array([owner[scope[0]] for scope in scopes])


def _require_cover(what: str, circuit: Circuit, outputs: Ints, wanted: Iterable[int], labels: list[str]) -> None:
    found = {v for node in outputs.tolist() for v in circuit.scopes.of(node)}
    wanted = set(wanted)
    if extra := sorted(found - wanted):
        raise InvalidModel(
            f"{what} include {listing(labels[v] for v in extra)}. The bottom has only variables, the top only "
            "Previous nodes, and the template both."
        )
    if missing := sorted(wanted - found):
        raise InvalidModel(f"{what} leave out {listing(labels[v] for v in missing)}, so some variables would be lost.")
