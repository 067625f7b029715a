"""The readable nodes from which users build an SPN or a decision diagram. A node may have several parents."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats, read_only
from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.frozen import refuse_change
from pgmbridge.core.labelled import Labelled, by_labels, labels_of
from pgmbridge.core.variables import Variable
from pgmbridge.core.weights import as_distribution, as_weights


class Node:
    """A node combines with others by arithmetic: `0.5 * a * b + 0.5 * c * d` is a sum of two products."""

    __slots__ = ("__dict__", "__weakref__", "_is_sealed")
    __array_ufunc__ = None  # so that a NumPy number times a node comes here
    children: tuple[Node, ...] = ()
    _open = False  # made by an operator, so that the next one extends it in place of nesting it

    def _sealed(self) -> Self:
        """Mark a node that was read back from a model, where changing it would do nothing. Its copies are free."""
        self._is_sealed = True
        return self

    def __setattr__(self, name: str, value: object) -> None:
        """The constructors of sums and products, of which there may be millions, go round this check."""
        if hasattr(self, "_is_sealed"):
            refuse_change()
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __mul__(self, other: Node | float) -> Node:
        if not isinstance(other, Node | Real):
            return NotImplemented
        weight, node = self._weighted()
        if isinstance(other, Node):
            more, right = other._weighted()
            node = _opened(Product, children=node._factors() + right._factors())
        else:
            more = float(other)
        if weight and more and not 1e-300 < weight * more < 1e300:  # two sums hold what one float cannot
            weight, node = 1.0, Sum([node], [weight])
        return node if weight * more == 1 else _opened(Sum, **vars(Sum([node], [weight * more])))

    __rmul__ = __mul__

    def __add__(self, other: Node) -> Node:
        if not isinstance(other, Node):
            return self if other == 0 else NotImplemented  # the built-in `sum` starts from 0
        weights, children = self._terms()
        more, others = other._terms()
        return _opened(Sum, children=children + others, weights=np.append(weights, more))

    __radd__ = __add__

    def _terms(self) -> tuple[Any, tuple[Node, ...]]:
        return (self.weights, self.children) if self._open and isinstance(self, Sum) else ([1.0], (self,))

    def _weighted(self) -> tuple[float, Node]:
        weights, nodes = self._terms()
        return (float(weights[0]), nodes[0]) if len(nodes) == 1 else (1.0, self)

    def _factors(self) -> tuple[Node, ...]:
        return self.children if self._open and isinstance(self, Product) else (self,)


class Sum(Node):
    """A weighted sum of nodes over the same variables. `0.2 * a + 0.8 * b` makes one too.

    Args:
        children: The nodes.
        weights: One for each, in their order; equal by default. They need not total 1. Over indicators of one
            variable, a dict or a Series goes by state.

    Raises:
        InvalidModel: If there are no children, or the weights do not match them or are negative.

    Examples:
        >>> import pgmbridge as pb
        >>> rain = pb.Sum([pb.Indicator("rain", "no"), pb.Indicator("rain", "yes")], [3, 1])
        >>> round(pb.SPN(rain).query("rain")["yes"], 3)
        0.25
    """

    weights: Floats

    def __init__(self, children: Iterable[Node], weights: ArrayLike | Mapping[Any, float] | None = None) -> None:
        nodes = _nodes(children, "A Sum")
        count = len(nodes)
        given: Any = [1 / count] * count if weights is None else weights
        if not isinstance(given, (list, tuple, np.ndarray)) and labels_of(given) is not None:
            given = by_labels(given, [_indicated(nodes)], "The weights of a Sum")
        vars(self).update(children=nodes, weights=read_only(as_weights(given, "The weights of a Sum")))
        if self.weights.shape != (count,):
            raise InvalidModel(f"A Sum needs one weight per child: it has {count} and {self.weights.size} weights.")

    def __repr__(self) -> str:
        return f"<Sum of {len(self.children)} nodes>"


class Product(Node):
    """A product of nodes that share no variable. `a * b` makes one too.

    Args:
        children: The nodes.

    Raises:
        InvalidModel: If there are none, or one is not a node.

    Examples:
        >>> import pgmbridge as pb
        >>> pb.SPN(pb.Product(pb.Categorical(name, [0.5, 0.5]) for name in "abc")).scope()
        ('a', 'b', 'c')
    """

    def __init__(self, children: Iterable[Node]) -> None:
        vars(self).update(children=_nodes(children, "A Product"))

    def __repr__(self) -> str:
        return f"<Product of {len(self.children)} nodes>"


class Leaf(Node):
    """A distribution of one variable."""

    def __init__(self, variable: str) -> None:
        if not isinstance(variable, str):
            raise InvalidModel(f"Variable names are strings, but one is {variable!r}.")
        self.variable = variable

    def __repr__(self) -> str:
        values = (value for value in vars(self).values() if not isinstance(value, Labelled))
        shown = (value.tolist() if hasattr(value, "tolist") else value for value in values)
        return f"{type(self).__name__}({', '.join(map(repr, shown))})"


class Indicator(Leaf):
    """A leaf that is 1 where a discrete variable is in one state, and 0 elsewhere.

    Args:
        variable: The variable's name.
        state: The state's label.

    Raises:
        InvalidModel: If the name is not a string.

    Examples:
        >>> import pgmbridge as pb
        >>> pb.SPN(pb.Indicator("rain", "no") + pb.Indicator("rain", "yes")).variables["rain"].states
        ('no', 'yes')
    """

    def __init__(self, variable: str, state: Hashable) -> None:
        super().__init__(variable)
        self.state = state


class Categorical(Leaf):
    """A distribution of a discrete variable.

    Args:
        variable: The variable's name.
        probabilities: One for each state, in their order or by label. Without labels or declared states, the states
            are 0, 1, 2, …

    Raises:
        InvalidModel: If the probabilities are negative or do not sum to 1.

    Examples:
        >>> import pgmbridge as pb
        >>> pb.SPN(pb.Categorical("sky", {"sun": 0.75, "rain": 0.25})).query("sky")["rain"]
        0.25
    """

    labelled: Labelled | None = None

    def __init__(self, variable: str, probabilities: ArrayLike | Mapping[Any, float]) -> None:
        super().__init__(variable)
        what = f"The probabilities of a Categorical on {variable!r}"
        given = Labelled(probabilities, what)
        self.probabilities = given.numbers = read_only(as_distribution(given.numbers, what))
        if given.labels is not None:
            self.labelled = given


class Decision(Node):
    """A test in a decision diagram: the branch to follow for each state of a parent variable.

    Args:
        variable: The parent's name.
        branches: A list in the order of its states, or a dict, a Series or the rows of a DataFrame by state. Each is
            another `Decision`, a leaf, or plain probabilities.

    Raises:
        InvalidModel: If a branch is none of those.

    Examples:
        >>> Decision("rain", {"yes": [0.1, 0.9], "no": Decision("sprinkler", [[1.0, 0.0], [0.2, 0.8]])})
        <Decision on 'rain'>
    """

    def __init__(self, variable: str, branches: Mapping[Hashable, Any] | Sequence[Any]) -> None:
        if not isinstance(branches, Iterable):
            raise InvalidModel(f"A Decision on {variable!r} takes a list of branches, or a dict of them by state.")
        self.variable = variable
        self.labels = labels_of(branches)
        self.children = tuple(part if isinstance(part, Node) else Categorical("", part) for part in _rows(branches))

    def __repr__(self) -> str:
        return f"<Decision on {self.variable!r}>"


def children_first(root: Node) -> Iterator[Node]:
    """Each node below `root` once, depth first, just after its children."""
    seen = {id(root)}
    stack = [(root, iter(root.children))]
    while stack:
        node, pending = stack[-1]
        child = next((child for child in pending if id(child) not in seen), None)
        if child is None:
            stack.pop()
            yield node
        else:
            seen.add(id(child))
            stack.append((child, iter(child.children)))


def _rows(branches: Any) -> Iterable[Any]:
    """The branches without their labels. The rows of a DataFrame or a `Table` keep those of its columns."""
    if isinstance(branches, Mapping):
        return branches.values()
    if not hasattr(branches, "keys"):
        return branches
    columns = labels_of(branches, 1)
    return (row if columns is None else dict(zip(columns, row, strict=True)) for row in np.asarray(branches))


def _indicated(children: tuple[Node, ...]) -> Variable:
    """The variable whose states these children are, for weights that have labels."""
    indicators = [child for child in children if isinstance(child, Indicator)]
    states = tuple(dict.fromkeys(leaf.state for leaf in indicators))
    if len(states) < len(children) or len({leaf.variable for leaf in indicators}) > 1:
        raise InvalidModel(
            "The weights of a Sum can go by label only over indicators of different states of one variable. Give "
            "them as a list, in the order of the children."
        )
    return Variable(indicators[0].variable, states)


def _opened(kind: type[Node], **checked: Any) -> Node:
    """The parts are not checked again, which would make a long `sum` of nodes slow."""
    node = object.__new__(kind)
    vars(node).update(checked, _open=True)
    return node


def _nodes(children: Iterable[Node], what: str) -> tuple[Node, ...]:
    nodes = tuple(children) if isinstance(children, Iterable) else ()
    if not nodes or not all(isinstance(node, Node) for node in nodes):
        raise InvalidModel(f"{what} takes a list of one or more nodes, such as Indicator or Categorical leaves.")
    return nodes
