"""Sum-product networks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.circuit import Circuit, CircuitBuilder
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, INDICATOR, KIND_NAMES, PRODUCT, SUM
from pgmbridge.core.errors import InvalidModel, NotRepresentable, listing, takes_given
from pgmbridge.core.evidence import Evidence, Given, no_distribution
from pgmbridge.core.scopes import Violation
from pgmbridge.core.variables import Domain, Names, Variable, discrete
from pgmbridge.core.weights import SAFE_LOG, Weights
from pgmbridge.inference.circuit.bounds import best_tree
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.leaves import node_logs
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.inference.circuit.selectivity import is_selective
from pgmbridge.models.flattening import add_leaf
from pgmbridge.models.model import Model
from pgmbridge.models.nodes import Categorical, Gaussian, Indicator, Leaf, Node, Poisson, Product, Sum, children_first


class SPN(Model):
    """A graph of sums and products over leaves, in proportion to the value of its root.

    Variables that `states` leaves out take their states from their leaves. An SPN that is not complete and
    decomposable is refused, unless `check` is false: then it can be drawn and inspected, but not queried. Nodes are
    numbered depth first, children before parents, as in `nodes`.

    >>> rain = 2 * Indicator("rain", "no") + 8 * Indicator("rain", "yes")
    >>> spn = SPN(rain * Categorical("wet", [0.3, 0.7]))
    >>> round(spn.query("rain")["yes"], 3), spn.variables["wet"].states
    (0.8, (0, 1))
    """

    kind, title = "spn", "sum-product network"
    structure: Circuit
    engine: CircuitEngine

    def __init__(
        self, root: Node, states: Mapping[str, Any] | None = None, latent: Names = (), check: bool = True
    ) -> None:
        if not isinstance(root, Node):
            raise InvalidModel(f"The root of an SPN is a Sum, a Product or a leaf, not {root!r}.")
        nodes = list(children_first(root))
        domain = _domain(
            [node for node in nodes if isinstance(node, Leaf)], Domain.of({} if states is None else states)
        )
        self._freeze(domain, _flatten(nodes, domain), latent)
        if check:
            self.check()
            if self.structure.log_partition == -np.inf:
                raise no_distribution()

    def check(self) -> None:
        """Raise `InvalidModel`, with the first of `violations`, unless the SPN is complete and decomposable."""
        if (violation := next(self.structure.scopes.violations(), None)) is not None:
            raise InvalidModel(self._describe(violation))

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Every node in readable form, children before parents. A conversion's constant factor is left out."""
        c, nodes = self.structure, list[Node]()
        if not c.weights.fits:
            raise NotRepresentable(
                "Some weights lie beyond the range of a float. Their logs are in `structure.weights`."
            )
        for node, (kind, v, at) in enumerate(zip(c.kind.tolist(), c.variable.tolist(), c.at.tolist(), strict=True)):
            if kind in (SUM, PRODUCT):
                children, edges = [nodes[i] for i in c.children(node).tolist()], slice(*c.start[node : node + 2])
                nodes.append(Sum(children, c.weights.linear[edges]) if kind == SUM else Product(children))
                continue
            variable = self.variables.ordered[v]
            if kind == INDICATOR:
                nodes.append(Indicator(variable.name, variable.states[at]))
            elif kind == CATEGORICAL:
                nodes.append(Categorical(variable.name, c.probabilities(node)))
            elif kind == GAUSSIAN:
                nodes.append(Gaussian(variable.name, *c.params[at : at + 2]))
            else:
                nodes.append(Poisson(variable.name, c.params[at]))
        return tuple(nodes)

    @cached_property
    def root(self) -> Node:
        """The last of `nodes`, below a sum of one child if the SPN has a constant factor."""
        log_scale, root = self.structure.log_scale, self.nodes[-1]
        if abs(log_scale) > SAFE_LOG:
            raise NotRepresentable("The total weight lies beyond the range of a float. Use `normalized().root`.")
        return Sum([root], [np.exp(log_scale)]) if abs(log_scale) > 1e-14 else root

    def scope(self, node: int = -1) -> tuple[str, ...]:
        """The variables below the node with this number."""
        return tuple(self.variables.names[v] for v in self.structure.scopes.of(range(len(self.structure))[node]))

    @property
    def scopes(self) -> list[tuple[str, ...]]:
        """The `scope` of every node."""
        return [self.scope(node) for node in range(len(self.structure))]

    @property
    def violations(self) -> list[str]:
        """A sentence for each node that breaks completeness or decomposability."""
        return [self._describe(violation) for violation in self.structure.scopes.violations()]

    @property
    def is_complete(self) -> bool:
        """Whether the children of each sum have the same scope."""
        return all(found.condition != "completeness" for found in self.structure.scopes.violations())

    @property
    def is_decomposable(self) -> bool:
        """Whether the children of each product have no variable in common."""
        return all(found.condition != "decomposability" for found in self.structure.scopes.violations())

    @cached_property
    def is_selective(self) -> bool:
        """Whether at most one child of each sum is above zero, for every complete assignment."""
        return is_selective(self.engine.structure.normalized)

    def normal_form(self) -> Self:
        """The same distribution with weights that total 1, and a leaf for each sum over one discrete variable."""
        return self._with(replace(normal_form(self.engine.structure), log_scale=0.0))

    def normalized(self) -> Self:
        """The same nodes and distribution, with each sum's weights totalling 1."""
        return self._with(replace(self.engine.structure.normalized, log_scale=0.0))

    @takes_given
    def node_values(self, given: Given = None, log: bool = False) -> Floats:
        """The unnormalised value of each of `nodes`, or its log, with the variables that are not given summed out.

        The root's includes any constant factor.

        >>> import pgmbridge as pb
        >>> spn = pb.catalog.two_variable_spn()
        >>> [round(float(spn.node_values(given)[-1]), 9) for given in ({"X1": 1, "X2": 0}, None)]
        [34.8, 100.0]
        """
        logs = node_logs(self.structure, Evidence.of(self.variables, given))
        values = Weights(logs, in_logs=True)
        if not log and not values.fits:
            raise NotRepresentable("Some values lie beyond the range of a float. Ask for their logs with log=True.")
        return logs if log else values.linear

    @takes_given
    def selected_tree(self, given: Given = None, over: Names | None = None, method: str = "exact") -> Ints:
        """The best induced tree for the evidence and its `mpe`, as positions in `structure.child`."""
        best = self.mpe(given, over, method).assignment
        evidence = Evidence.of(self.variables, {**({} if given is None else given), **best})
        return best_tree(self.structure, np.zeros(0, np.int64), evidence, self.structure.kind == SUM).edges

    def _new_engine(self) -> CircuitEngine:
        self.check()
        return CircuitEngine(self.structure)

    def _with(self, circuit: Circuit) -> Self:
        return self.from_structure(self.variables, circuit, self.latent)

    def _describe(self, violation: Violation) -> str:
        node, condition, first, second, variable = violation
        name, children = self.variables.names[variable], self.structure.children(node)
        a, b = (f"child {j} ({self._summary(int(children[j]))})" for j in (first, second))
        if condition == "decomposability":
            return (
                f"Product node {node} is not decomposable: {a} and {b} share the variable {name!r}. "
                "The children of a product must have no variable in common."
            )
        return (
            f"Sum node {node} is not complete: {a} has the variable {name!r}, and {b} does not. "
            "The children of a sum must have the same variables."
        )

    def _summary(self, node: int) -> str:
        return f"{KIND_NAMES[self.structure.kind[node]]} node {node} over {listing(self.scope(node), 5)}"


def _flatten(nodes: list[Node], domain: Domain) -> Circuit:
    builder, made = CircuitBuilder(domain.cards), dict[int, int]()
    for node in nodes:
        children = [made[id(child)] for child in node.children]
        if isinstance(node, Sum):
            made[id(node)] = builder.sum(children, node.weights)
        elif isinstance(node, Product):
            made[id(node)] = builder.product(children)
        elif isinstance(node, Leaf):
            position = domain.position(node.variable)
            made[id(node)] = add_leaf(builder, node, position, domain.ordered[position])
        else:
            raise InvalidModel(f"An SPN is made of sums, products and leaves, and {node!r} is none of these.")
    return builder.circuit(len(nodes) - 1)


def _domain(leaves: list[Leaf], declared: Domain) -> Domain:
    """The declared variables, followed by the others in the order of their first leaves."""
    by_name: dict[str, list[Leaf]] = {}
    for leaf in leaves:
        by_name.setdefault(leaf.variable, []).append(leaf)
    others = [name for name in by_name if name not in declared]
    if unused := [name for name in declared if name not in by_name]:
        hint = f" Leaves name {listing(others)}, which the states do not." if others else ""
        raise InvalidModel(
            f"The SPN has no leaf on {listing(unused)}. Add one, or leave the name out of the states.{hint}"
        )
    return Domain([*declared.ordered, *(_inferred(name, by_name[name]) for name in others)]) if others else declared


def _inferred(name: str, leaves: list[Leaf]) -> Variable:
    if isinstance(leaves[0], Gaussian | Poisson):
        return Variable(name, kind="continuous" if isinstance(leaves[0], Gaussian) else "count")
    labels: list[Hashable] = [leaf.state for leaf in leaves if isinstance(leaf, Indicator)]
    tables = [leaf for leaf in leaves if isinstance(leaf, Categorical)]
    labels += [label for leaf in tables if leaf.labelled for label in leaf.labelled.labels or ()]
    try:
        labels = list(dict.fromkeys(labels))
    except TypeError:
        return discrete(name, labels)
    table = next((leaf for leaf in tables if leaf.labelled is None), None)
    if table is None:
        numeric = all(isinstance(label, int | float | np.number) for label in labels)
        return discrete(name, sorted(labels) if numeric else labels)  # type: ignore[type-var]
    states = range(len(table.probabilities))
    if not all(label in states for label in labels):
        raise InvalidModel(
            f"A Categorical on {name!r} lists its probabilities in the order of the states, which the leaves do not "
            f"settle. Pass them, as in SPN(root, {{{name!r}: [{listing(labels)}]}})."
        )
    return discrete(name, states)
