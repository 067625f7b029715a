"""The independences that a structure implies, and how those of two structures compare."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx

from pgmbridge.core.budget import format_count
from pgmbridge.core.errors import InvalidQuery, TooLarge, check_count, listing
from pgmbridge.core.ordering import topological_order
from pgmbridge.graphs.moral import added_edges, immoralities
from pgmbridge.graphs.skeleton import GraphLike, IndependenceQuestion, Separable, Skeleton, separable_of, skeleton_of
from pgmbridge.graphs.trails import braced

_MOST_TESTS = 1_000_000
_MOST_SEPARATORS = 5000


class Independence(NamedTuple):
    """The statement that two variables are independent given some others.

    Attributes:
        a: One variable.
        b: The other.
        given: The variables that are observed.

    Examples:
        >>> Independence("rain", "hose", ("season",))
        rain ⊥ hose | season
    """

    a: Any
    b: Any
    given: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"{self.a} ⊥ {self.b}" + (f" | {braced(self.given)}" if self.given else "")


def independences(graph: GraphLike, max_given: int | None = None, minimal: bool = False) -> list[Independence]:
    """Every independence between two variables that the structure implies. Those between sets follow from them.

    Args:
        graph: A model or a NetworkX graph.
        max_given: The most variables to condition on; by default any number.
        minimal: Leave a statement out if it holds given only some of the same variables.

    Returns:
        The statements, pair by pair, with the smaller conditions first.

    Raises:
        TooLarge: If that takes over a million tests.

    Examples:
        >>> import networkx as nx
        >>> independences(nx.DiGraph(["ab", "bc", "dc"]), minimal=True)
        [a ⊥ c | b, a ⊥ d, b ⊥ d]
    """
    structure = separable_of(graph)
    count = len(structure.names)
    if max_given is not None:
        check_count("max_given", max_given, least=0)
    sizes = range(count - 1 if max_given is None else min(count - 1, max_given + 1))
    tests = 0
    for size in sizes:
        if (tests := tests + math.comb(count, 2) * math.comb(count - 2, size)) > _MOST_TESTS:
            raise TooLarge(
                f"Listing the independences of {count:,} variables takes over {format_count(_MOST_TESTS)} tests. "
                + (f"Pass max_given={size - 1}, or ask" if size else "Ask")
                + " about particular variables."
            )
    statements = []
    for a, b in combinations(range(count), 2):
        others = [v for v in range(count) if v not in (a, b)] if len(sizes) > 1 else []
        found = list[set[int]]()
        for given in (given for size in sizes for given in combinations(others, size)):
            if minimal and any(smaller.issubset(given) for smaller in found):
                continue
            if structure.separates(IndependenceQuestion([a], [b], given)):
                found.append(set(given))
                statements.append(Independence(structure.names[a], structure.names[b], structure.named(given)))
    return statements


def markov_equivalent(first: GraphLike, second: GraphLike) -> bool:
    """Whether two graphs, each directed or not, imply the same independences.

    They do if they join the same pairs and have the same immoralities (Verma and Pearl 1990).

    Args:
        first: A model or a NetworkX graph.
        second: Another, with the same variables.

    Returns:
        The verdict.

    Raises:
        InvalidQuery: If their variables differ.

    Examples:
        >>> import networkx as nx
        >>> markov_equivalent(nx.DiGraph(["ab", "bc"]), nx.DiGraph(["ba", "bc"]))
        True
    """
    one = skeleton_of(first)
    other = skeleton_of(second)
    _check_same_variables(one, other)
    if added_edges(one, other) or added_edges(other, one):
        return False
    colliders = [{(child, frozenset((u, v))) for u, child, v in immoralities(graph)} for graph in (one, other)]
    return colliders[0] == colliders[1]


def is_imap(graph: GraphLike, of: GraphLike) -> bool:
    """Whether every independence that `graph` implies is also implied by the structure of `of`.

    Args:
        graph: The model or NetworkX graph whose claims are tested.
        of: The one that they must hold in, with the same variables.

    Returns:
        True if `graph` is an I-map of `of`.

    Raises:
        InvalidQuery: If their variables differ.
        TooLarge: If `of` is an SPN and `graph` has thousands of minimal separators to test on it.

    Examples:
        >>> import networkx as nx
        >>> collider, triangle = nx.DiGraph(["ac", "bc"]), nx.complete_graph("abc")
        >>> is_imap(triangle, of=collider), is_imap(collider, of=triangle)
        (True, False)
    """
    claims = skeleton_of(graph)
    truth = separable_of(of)
    _check_same_variables(claims, truth)
    at = truth.positions(list(claims.names))
    if isinstance(truth, Skeleton):
        if not claims.directed:
            return all(truth.moral[at[v]] <= {at[u] for u in others} for v, others in enumerate(claims.moral))
        if added_edges(claims, truth):
            return False
        kept = (truth.parents[at[v]] <= {at[u] for u in parents} for v, parents in enumerate(claims.parents))
        if (truth.directed and all(kept)) or markov_equivalent(claims, truth):
            return True
    questions = (IndependenceQuestion(*([at[v] for v in part] for part in question)) for question in _basis(claims))
    return all(truth.separates(question) for question in questions if question.b)


def _basis(skeleton: Skeleton) -> Iterator[IndependenceQuestion]:
    """Statements from which all of the graph's others follow.

    In a directed graph, each variable is independent of those before it given its parents.
    """
    if not skeleton.directed:
        yield from _cuts(skeleton.moral)
        return
    order = topological_order(skeleton.parents)
    for turn, v in enumerate(order):
        yield IndependenceQuestion(
            [v], [u for u in order[:turn] if u not in skeleton.parents[v]], list(skeleton.parents[v])
        )


def _cuts(around: list[set[int]]) -> Iterator[IndependenceQuestion]:
    """Each part that a minimal separator cuts off is independent of the rest given that separator.

    A statement for each variable and its neighbours would do only for a distribution without zeros. The separators
    are the borders of what is left without a neighbourhood, or without another separator and the neighbours of one of
    its members (Berry, Bordat and Cogis 2000).
    """
    graph = nx.from_dict_of_lists(dict(enumerate(around)))
    everything = set(range(len(around)))
    seen = set[frozenset[int]]()
    waiting = deque((frozenset[int](), v) for v in everything)
    while waiting:
        cut, v = waiting.popleft()
        for far in nx.connected_components(graph.subgraph(everything - cut - around[v] - {v})):
            if (border := frozenset(nx.node_boundary(graph, far))) in seen:
                continue
            seen.add(border)
            if len(seen) > len(around) + _MOST_SEPARATORS:
                raise TooLarge(
                    f"This graph has over {_MOST_SEPARATORS:,} minimal separators to test on the SPN. Ask "
                    "`independent` about particular variables."
                )
            waiting += ((border, member) for member in border)
            for part in nx.connected_components(graph.subgraph(everything - border)):
                yield IndependenceQuestion(list(part), list(everything - border - part), list(border))


def _check_same_variables(one: Separable, other: Separable) -> None:
    if odd := [name for name in (*one.names, *other.names) if name not in one.index or name not in other.index]:
        raise InvalidQuery(f"The two graphs must have the same variables, but only one of them has {listing(odd)}.")
