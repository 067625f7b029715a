"""The structure of a model or of a bare graph as flat arrays, which every graph algorithm here works on."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from pgmbridge.core.arrays import Ints, flatten, unflatten
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.errors import InvalidQuery, UnknownName, check_count, listing, nearest
from pgmbridge.core.events import is_event
from pgmbridge.core.evidence import Evidence, Likelihood, is_gap
from pgmbridge.core.factors import mentions
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.ordering import check_acyclic
from pgmbridge.core.variables import Domain
from pgmbridge.graphs.plan import Hypergraph

if TYPE_CHECKING:
    import networkx as nx


class HasGraph(Protocol):
    """A model, or anything else that holds a NetworkX graph."""

    @property
    def graph(self) -> nx.Graph: ...


GraphLike: TypeAlias = "nx.Graph | HasGraph | Separable"
Nodes = Any
"""One node, or a collection of them."""
Edge = tuple[Any, Any]

SOURCE = 1
TARGET = 2
OBSERVED = 4
ANCESTOR = 8
REACHED = 16
"""The flags that `Skeleton.spread` reads and sets on each variable."""


class IndependenceQuestion(NamedTuple):
    """Is `a` independent of `b` given `given`? Soft evidence on the variables `soft` observes a child of each."""

    a: Sequence[int]
    b: Sequence[int]
    given: Sequence[int] = ()
    soft: Sequence[int] = ()


def positions_in(index: Mapping[Any, int], nodes: Nodes) -> list[int]:
    """The positions of one node or several, without repeats. A tuple that is itself a node counts as one."""
    try:
        if not isinstance(nodes, list) and nodes.__hash__ and nodes in index:
            return [index[nodes]]
        several = (nodes,) if isinstance(nodes, str) or not hasattr(nodes, "__iter__") else nodes
        return list({index[node]: None for node in several})
    except KeyError as error:
        hint = nearest(error.args[0], index) or f" The variables are {listing(index)}."
        raise UnknownName(f"There is no variable {error.args[0]!r}.{hint}") from None
    except TypeError:
        raise InvalidQuery(f"Name one variable or give a flat list of them, not {nodes!r}.") from None


class Separable(ABC):
    """Named variables, and a structure that implies some independences among them.

    Attributes:
        domain: The variables with their states, if they are a model's. Evidence is checked against it.
    """

    domain: Domain | None = None

    def __init__(self, names: Sequence[Hashable]) -> None:
        self.names: Sequence[Any] = names
        self.index = {name: i for i, name in enumerate(names)}

    @abstractmethod
    def separates(self, question: IndependenceQuestion) -> bool: ...

    @abstractmethod
    def blanket(self, variables: Sequence[int]) -> list[int]:
        """The variables that shield these from all others."""

    def positions(self, nodes: Nodes) -> list[int]:
        return positions_in(self.index, nodes)

    def named(self, positions: Iterable[int]) -> tuple[Any, ...]:
        return tuple(self.names[i] for i in positions)

    def question(self, a: Nodes, b: Nodes, given: Nodes = ()) -> IndependenceQuestion:
        """The user's three sets, checked. If `given` is evidence, all that matters is which of it is hard."""
        soft: Sequence[int] = ()
        if hasattr(given, "items"):
            known, soft = self._hard_and_soft(given)
        else:
            known = self.positions(() if given is None else given)
        left = self.positions(a)
        right = self.positions(b)
        if not left or not right:
            raise InvalidQuery("Name at least one variable on each side of an independence.")
        if len({*left, *right, *known}) < len(left) + len(right) + len(known):
            both = set(left) & set(right)
            twice = listing(self.named(sorted(both or {*left, *right} & set(known))))
            fault = "on both sides" if both else "both asked about and given"
            raise InvalidQuery(f"The sets of an independence must not overlap, but {twice} would be {fault}.")
        return IndependenceQuestion(left, right, known, soft)

    def _hard_and_soft(self, given: Any) -> tuple[list[int], list[int]]:
        """To a graph, a set or a range is soft evidence, like a `Likelihood`. A missing value is none."""
        if not isinstance(given, Mapping) and any(not isinstance(name, str) for name, _ in given.items()):
            raise InvalidQuery("This Series could be a list of variables or evidence. Pass a list or a dict.")
        named = self.positions([name for name, _ in given.items()])
        if self.domain is not None:
            evidence = Evidence.of(self.domain, given)
            return [v for v in named if not math.isnan(evidence.values[v])], [*evidence.soft, *evidence.ranges]
        values = {self.index[name]: value for name, value in given.items() if not is_gap(value)}
        soft = [v for v, value in values.items() if isinstance(value, Likelihood) or is_event(value)]
        return [v for v in values if v not in soft], soft


class Skeleton(Separable):
    """Variables, and the scopes of the factors over them. In a `directed` one, a scope is some parents and then
    their child. Working on scopes keeps a large family linear, where its moral graph would be quadratic."""

    def __init__(self, names: Sequence[Hashable], hypergraph: Hypergraph, directed: bool) -> None:
        super().__init__(names)
        self.hypergraph = hypergraph
        self.directed = directed

    @cached_property
    def scopes(self) -> list[tuple[int, ...]]:
        return unflatten(self.hypergraph.start, self.hypergraph.scope)

    @cached_property
    def flat_links(self) -> tuple[Ints, Ints]:
        """The factors that mention each variable, as (offsets, factors)."""
        return mentions(len(self.names), self.hypergraph.start, self.hypergraph.scope)

    @cached_property
    def links(self) -> list[tuple[int, ...]]:
        return unflatten(*self.flat_links)

    @cached_property
    def moral(self) -> list[set[int]]:
        """The variables that share a factor with each."""
        arity = np.diff(self.hypergraph.start)
        pairs = min(int(arity @ arity), len(self.names) ** 2) // 2
        require_memory(400 * pairs, f"An undirected graph with up to {format_count(pairs)} edges")
        around: list[set[int]] = [set() for _ in self.names]
        for scope in self.scopes:
            for v in scope:
                around[v].update(scope)
        for v, others in enumerate(around):
            others.discard(v)
        return around

    @cached_property
    def parents(self) -> list[set[int]]:
        """The parents of each variable; none if the graph is undirected."""
        parents: list[set[int]] = [set() for _ in self.names]
        for scope in self.scopes if self.directed else ():
            parents[scope[-1]].update(scope[:-1])
        return parents

    @cached_property
    def neighbours(self) -> list[set[int]]:
        """The variables joined to each by an edge, or by an arc in either direction."""
        if not self.directed:
            return self.moral
        around = [set(parents) for parents in self.parents]
        for child, parents in enumerate(self.parents):
            for parent in parents:
                around[parent].add(child)
        return around

    def marks(self, question: IndependenceQuestion) -> Ints:
        """The flags that put this question to `spread`."""
        marks = np.zeros(len(self.names), np.uint8)
        cells = marks.data  # quicker than the array for single items
        for v in question.soft:
            cells[v] = ANCESTOR
        for v in question.a:
            cells[v] = SOURCE
        for v in question.b:
            cells[v] = TARGET
        for v in question.given:
            cells[v] = OBSERVED
        return marks

    def spread(self, marks: Ints) -> bool:
        """Whether a source reaches a target, in the moral graph of the ancestors of all flagged variables.

        Flags those ancestors and, if the answer is no, all that was reached, which stops at observed variables.
        """
        return _spread(self.hypergraph.start, self.hypergraph.scope, *self.flat_links, self.directed, marks)

    def separates(self, question: IndependenceQuestion) -> bool:
        return not self.spread(self.marks(question))

    def blanket(self, variables: Sequence[int]) -> list[int]:
        factors = {f for v in variables for f in self.links[v]}
        return sorted({v for f in factors for v in self.scopes[f]}.difference(variables))


def separable_of(source: GraphLike) -> Separable:
    """The structure of a model or a graph."""
    if isinstance(source, Separable):
        return source
    if isinstance(known := getattr(source, "skeleton", None), Separable):
        return known
    graph = source if hasattr(source, "adj") else getattr(source, "graph", None)
    if not hasattr(graph, "adj"):
        raise InvalidQuery(f"This needs a model or a NetworkX graph, not a {type(source).__name__}.")
    return _from_networkx(graph)


def skeleton_of(source: GraphLike) -> Skeleton:
    """Like `separable_of`, for work that needs edges between variables."""
    if isinstance(skeleton := separable_of(source), Skeleton):
        return skeleton
    raise InvalidQuery(
        "The graph of an SPN is its circuit, which has no edges between variables. "
        "Convert it first, as in pgmbridge.convert(spn, 'bn')."
    )


def _from_networkx(graph: nx.Graph) -> Skeleton:
    """A node has two states unless it has `states`. In an undirected graph, one of kind "factor" is a factor."""
    directed = graph.is_directed()
    if directed:
        check_acyclic(graph.pred)
    variables: Mapping[Any, Any] = {
        node: data for node, data in graph.nodes.items() if directed or data.get("kind") != "factor"
    }
    index = {node: i for i, node in enumerate(variables)}
    if directed:
        scopes = [[*(index[parent] for parent in graph.pred[node]), i] for node, i in index.items()]
    else:
        scopes = [[index[u], index[v]] for u, v in graph.edges() if u != v and u in index and v in index]
        scopes += [[index[v] for v in graph.adj[node] if v in index] for node in graph if node not in index]
    cards = np.array([_state_count(node, data.get("states", 2)) for node, data in variables.items()], np.int64)
    return Skeleton(tuple(index), Hypergraph(cards, *flatten(scopes)), directed)


def _state_count(node: Any, states: Any) -> int:
    if isinstance(states, Sized) and not isinstance(states, str):
        return len(states) or 1  # a continuous variable lists none
    check_count(f"states` of the node `{node}", states)
    return int(states)


@kernel
def _spread(start: Ints, scope: Ints, link_start: Ints, link: Ints, directed: bool, marks: Ints) -> bool:
    is_open = np.full(len(start) - 1, not directed)  # whether a factor joins its variables, and is not yet crossed
    stack = np.empty(len(marks), np.int64)
    top = 0
    for v in range(len(marks) if directed else 0):
        if marks[v]:
            marks[v] |= ANCESTOR
            top = _push(stack, top, v)
    while top:
        top -= 1
        v = stack[top]
        for f in link[link_start[v] : link_start[v + 1]]:
            if scope[start[f + 1] - 1] == v:
                is_open[f] = True
                for k in range(start[f], start[f + 1]):
                    if not marks[scope[k]]:
                        marks[scope[k]] = ANCESTOR
                        top = _push(stack, top, scope[k])
    for v in range(len(marks)):
        if marks[v] & SOURCE:
            marks[v] |= REACHED
            top = _push(stack, top, v)
    while top:
        top -= 1
        v = stack[top]
        for f in link[link_start[v] : link_start[v + 1]]:
            if is_open[f]:
                is_open[f] = False
                for k in range(start[f], start[f + 1]):
                    other = scope[k]
                    if marks[other] & TARGET:
                        return True
                    if not marks[other] & (REACHED | OBSERVED):
                        top = _push(stack, top, other)
                    marks[other] |= REACHED
    return False


@inline_kernel
def _push(stack: Ints, top: int, v: int) -> int:
    stack[top] = v
    return top + 1
