"""Sum-product networks."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.binning import as_categorical
from pgmbridge.core.circuit import Circuit, CircuitBuilder
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, KIND_NAMES, PRODUCT, SUM
from pgmbridge.core.errors import InvalidModel, NotRepresentable, listing, takes_given
from pgmbridge.core.evidence import Evidence, Given, no_distribution
from pgmbridge.core.frozen import FrozenList
from pgmbridge.core.scopes import Violation
from pgmbridge.core.variables import Domain, Names, Variable, discrete
from pgmbridge.core.weights import SAFE_LOG, Weights
from pgmbridge.inference.circuit.bounds import best_tree
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.leaves import node_logs
from pgmbridge.inference.circuit.normal import normal_form
from pgmbridge.inference.circuit.selectivity import is_selective
from pgmbridge.models.flattening import add_leaf, stored_numbers
from pgmbridge.models.model import Model
from pgmbridge.models.nodes import Categorical, Indicator, Leaf, Node, Product, Sum, children_first
from pgmbridge.models.numeric_leaves import NumericLeaf


class SPN(Model):
    """A graph of sums and products over leaves, in proportion to the value of its root.

    Nodes are numbered depth first, children before parents, as in `nodes`.

    Args:
        root: The top node. A node may have several parents, and weights need not total 1.
        states: The states of some variables, in order. The others take theirs from their leaves: the labels of
            indicators, with numbers sorted and others as first met, or else 0, 1, 2, …
        latent: Variables that are never observed, which `mpe` sums out and arrays of data leave out.
        check: Whether to refuse an SPN that is not complete and decomposable. If not, such an SPN can be drawn and
            inspected, and queries raise the error.

    Raises:
        InvalidModel: If the SPN is not valid or has no weight, a leaf does not suit its variable, or a variable in
            `states` has no leaf.

    Examples:
        >>> rain = 2 * Indicator("rain", "no") + 8 * Indicator("rain", "yes")
        >>> spn = SPN(rain * Categorical("wet", [0.3, 0.7]))
        >>> round(spn.query("rain")["yes"], 3), spn.variables["wet"].states
        (0.8, (0, 1))
    """

    kind = "spn"
    title = "sum-product network"
    structure: Circuit
    engine: CircuitEngine

    def __init__(
        self, root: Node, states: Mapping[str, Any] | None = None, latent: Names = (), check: bool = True
    ) -> None:
        if not isinstance(root, Node):
            raise InvalidModel(f"The root of an SPN is a Sum, a Product or a leaf, not {root!r}.")
        nodes = list(children_first(root))
        declared = Domain.of({} if states is None else states)
        domain = _domain([node for node in nodes if isinstance(node, Leaf)], declared)
        self._freeze(domain, _flatten(nodes, domain), latent)
        if check:
            self.check()
            if self.structure.log_partition == -np.inf:
                raise no_distribution()

    def check(self) -> None:
        """Make sure that the SPN is complete and decomposable.

        Raises:
            InvalidModel: With the first of `violations`, if it is not.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.two_variable_spn().check()
        """
        if (violation := next(self.structure.scopes.violations(), None)) is not None:
            raise InvalidModel(self._describe(violation))

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Every node in readable form, children before parents. A conversion's constant factor is left out."""
        c = self.structure
        nodes = list[Node]()
        if not c.weights.fits:
            raise NotRepresentable(
                "Some weights lie beyond the range of a float. Their logs are in `structure.weights`."
            )
        classes = {leaf.family.kind: leaf for leaf in NumericLeaf.__subclasses__()}
        for node, (kind, v, at) in enumerate(zip(c.kind.tolist(), c.variable.tolist(), c.at.tolist(), strict=True)):
            if kind in (SUM, PRODUCT):
                children = [nodes[i] for i in c.children(node).tolist()]
                edges = slice(*c.start[node : node + 2])
                nodes.append(Sum(children, c.weights.linear[edges]) if kind == SUM else Product(children))
                continue
            variable = self.variables.ordered[v]
            if kind == INDICATOR:
                nodes.append(Indicator(variable.name, variable.states[at]))
            elif kind == CATEGORICAL:
                nodes.append(Categorical(variable.name, c.probabilities(node)))
            else:
                nodes.append(classes[kind](variable.name, **c.distributions(np.array([node])).named(0)))
        return tuple(node._sealed() for node in nodes)

    @cached_property
    def root(self) -> Node:
        """The last of `nodes`, below a sum of one child if the SPN has a constant factor."""
        log_scale = self.structure.log_scale
        root = self.nodes[-1]
        if abs(log_scale) > SAFE_LOG:
            raise NotRepresentable("The total weight lies beyond the range of a float. Use `normalized().root`.")
        return Sum([root], [np.exp(log_scale)])._sealed() if abs(log_scale) > 1e-14 else root

    def scope(self, node: int = -1) -> tuple[str, ...]:
        """The variables below a node.

        Args:
            node: Its position in `nodes`. By default the root.

        Returns:
            Their names, in the model's order.

        Raises:
            IndexError: If there is no such node.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.two_variable_spn().scope(0)
            ('X1',)
        """
        return tuple(self.variables.names[v] for v in self.structure.scopes.of(range(len(self.structure))[node]))

    @property
    def scopes(self) -> list[tuple[str, ...]]:
        """The `scope` of every node."""
        return FrozenList(map(self.scope, range(len(self.structure))))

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
        """Whether at most one child of each sum is above zero, for every complete assignment.

        The answer is exact. It takes linear time where indicators tell each sum's children apart, as in a traced
        network, and polynomial time where all products split a scope in the same way, as in a PSDD.

        Raises:
            TooLarge: After `settings.seconds`, since in general the question is NP-hard.
        """
        return is_selective(as_categorical(self.engine.structure, indicators=True)[0].normalized)

    def replace(self, tables: Mapping[int, Any]) -> Self:
        """The SPN with some of its nodes exchanged.

        Args:
            tables: By position in `nodes`: new weights for a sum, new probabilities for a categorical leaf, or a new
                node over the same variables.

        Returns:
            A new SPN.

        Raises:
            InvalidModel: If there is no such node, the numbers do not fit it, or the result is not a valid SPN.

        Examples:
            >>> spn = SPN(0.5 * Indicator("rain", "no") + 0.5 * Indicator("rain", "yes"))
            >>> spn.replace({-1: [3, 1]}).query("rain")["yes"]
            0.25
        """
        changed = type(self)(_exchanged(self.nodes, tables), self.variables, self.latent)
        return self._with(replace(changed.structure, log_scale=self.structure.log_scale))

    def normal_form(self) -> Self:
        """The normal form of Zhao, Melibari and Poupart (2015).

        Returns:
            An SPN of the same distribution whose weights total 1, with no zero weight, no node of one child, and a
            categorical leaf for each sum over one discrete variable.

        Raises:
            InvalidModel: If the SPN is not complete and decomposable.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.SPN(1 * pb.Indicator("a", 0) + 3 * pb.Indicator("a", 1)).normal_form().root.probabilities.round(2)
            array([0.25, 0.75])
        """
        return self._with(replace(normal_form(self.engine.structure), log_scale=0.0))

    def normalized(self) -> Self:
        """Make each sum's weights total 1.

        Returns:
            An SPN with the same nodes and the same distribution.

        Raises:
            InvalidModel: If the SPN is not complete and decomposable.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.SPN(1 * pb.Indicator("a", 0) + 3 * pb.Indicator("a", 1)).normalized().root.weights.round(2)
            array([0.25, 0.75])
        """
        return self._with(replace(self.engine.structure.normalized, log_scale=0.0))

    @takes_given
    def node_values(self, given: Given = None, log: bool = False) -> Floats:
        """The upward pass: the unnormalised value of every node.

        Args:
            given: The evidence, as for `query`. The other variables are summed out.
            log: Whether to give natural logs.

        Returns:
            One value for each of `nodes`. The root's includes any constant factor.

        Raises:
            NotRepresentable: If a value lies beyond the range of a float, and `log` is false.

        Examples:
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
        """The best induced tree for the evidence together with its most probable explanation.

        Args:
            given: The evidence, as for `mpe`.
            over: The variables to maximise over, as for `mpe`.
            method: How to find the explanation, as for `mpe`.

        Returns:
            The tree's edges, as positions in `structure.child`.

        Raises:
            ImpossibleEvidence: If the evidence has probability zero.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.SPN(1 * pb.Indicator("a", 0) + 3 * pb.Indicator("a", 1)).selected_tree().tolist()
            [1]
        """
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
        name = self.variables.names[variable]
        children = self.structure.children(node)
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


def _exchanged(nodes: Sequence[Node], tables: Mapping[int, Any]) -> Node:
    """The root above copies of these nodes, in which some have other numbers or are other nodes."""
    if not isinstance(tables, Mapping) or not all(key in range(-len(nodes), len(nodes)) for key in tables):
        raise InvalidModel(f"An SPN's new numbers are a dict by position in `nodes`, from 0 to {len(nodes) - 1}.")
    wanted = {id(nodes[position]): new for position, new in tables.items()}
    made: dict[int, Node] = {}
    for node in nodes:
        children = [made[id(child)] for child in node.children]
        new = wanted.get(id(node))
        if isinstance(new, Node):
            made[id(node)] = new
        elif isinstance(node, Sum):
            made[id(node)] = Sum(children, node.weights if new is None else new)
        elif new is None:
            made[id(node)] = Product(children) if children else node
        elif isinstance(node, Categorical):
            made[id(node)] = Categorical(node.variable, new)
        else:
            raise InvalidModel(f"{node!r} has no table of numbers. Give a node to put in its place.")
    return made[id(nodes[-1])]


def _flatten(nodes: list[Node], domain: Domain) -> Circuit:
    builder = CircuitBuilder(domain.cards)
    made = dict[int, int]()
    numbers = stored_numbers(nodes)
    for node in nodes:
        children = [made[id(child)] for child in node.children]
        if isinstance(node, Sum):
            made[id(node)] = builder.sum(children, node.weights)
        elif isinstance(node, Product):
            made[id(node)] = builder.product(children)
        elif isinstance(node, Leaf):
            position = domain.position(node.variable)
            made[id(node)] = add_leaf(builder, node, position, domain.ordered[position], numbers)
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
    if isinstance(leaves[0], NumericLeaf):
        return Variable(name, kind=leaves[0].variable_kind)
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
