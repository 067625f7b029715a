"""Why two sets of variables are separated or not: an active trail, or what blocks each trail."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from typing import Any

from pgmbridge.core.errors import check_count, takes_given
from pgmbridge.graphs.skeleton import Edge, GraphLike, IndependenceQuestion, Nodes, Separable, Skeleton, separable_of

GIVEN = "is given"
CLOSED = "is a collider with no evidence at or below it"
CONTEXT = "does not couple these two parents in this context"
"""The reasons for which a node blocks a trail."""

_MOST_SHOWN = 24


@dataclass(frozen=True)
class Trail:
    """A path that may follow arcs in either direction.

    Attributes:
        nodes: The variables along it.
        arrows: Between each node and the next, one of "→", "←" and "—".
        blockers: Each node that blocks the trail, with the reason. An active trail has none.
        opened: Each collider that lets the trail through, with the node at or below it that has evidence.

    Examples:
        >>> import networkx as nx
        >>> trail = why(nx.DiGraph([("rain", "wet"), ("hose", "wet")]), "rain", "hose", given="wet").trails[0]
        >>> trail.nodes, trail.active
        (('rain', 'wet', 'hose'), True)
    """

    nodes: tuple[Any, ...]
    arrows: tuple[str, ...]
    blockers: Mapping[Any, str] = field(default_factory=dict)
    opened: Mapping[Any, Any] = field(default_factory=dict)

    @property
    def active(self) -> bool:
        """Whether nothing blocks it."""
        return not self.blockers

    @property
    def edges(self) -> list[Edge]:
        """The edges along the trail. An arc is (parent, child), whichever way the trail runs."""
        steps = zip(pairwise(self.nodes), self.arrows, strict=True)
        return [(v, u) if arrow == "←" else (u, v) for (u, v), arrow in steps]

    def __str__(self) -> str:
        steps = [str(self.nodes[0]), *(f"{arrow} {v}" for arrow, v in zip(self.arrows, self.nodes[1:], strict=True))]
        notes = [f"{v} {reason}" for v, reason in self.blockers.items()] or [
            f"the collider {v} is open, as {'it' if v == below else f'its descendant {below}'} has evidence"
            for v, below in self.opened.items()
        ]
        verdict = "active" if self.active else "blocked"
        if notes:
            verdict += f": {'; '.join(_shortened(notes, 4))}"
        return f"{' '.join(_shortened(steps))}  ({verdict})"


@dataclass(frozen=True)
class Separation:
    """An answer about independence with its reasons. It is true if `a` and `b` are separated.

    Attributes:
        a: The variables on one side.
        b: Those on the other.
        given: Those that are observed.
        separated: The verdict.
        trails: A shortest active trail if there is one, or else the shortest few of the blocked ones.
        complete: False if there may be more blocked trails than are listed.
        context: The values that were fixed. Their variables are among `given`.
        removed: The edges that make no difference in that context.
        note: The reason in words, for a circuit, which has no trails.

    Examples:
        >>> import networkx as nx
        >>> why(nx.path_graph("abc"), "a", "c", given="b").verdict
        'a and c are independent given b.'
    """

    a: tuple[Any, ...]
    b: tuple[Any, ...]
    given: tuple[Any, ...]
    separated: bool
    trails: tuple[Trail, ...] = ()
    complete: bool = True
    context: Mapping[Any, Any] = field(default_factory=dict)
    removed: tuple[Edge, ...] = ()
    note: str = ""

    def __bool__(self) -> bool:
        return self.separated

    @property
    def verdict(self) -> str:
        """The answer as one sentence."""
        known = [f"{v}={self.context[v]}" if v in self.context else v for v in self.given]
        relation = "are independent" if self.separated else "may be dependent"
        return f"{braced(self.a)} and {braced(self.b)} {relation}{f' given {braced(known)}' if known else ''}."

    @property
    def reasons(self) -> list[str]:
        """The lines that follow the verdict."""
        lines = [*map(str, self.trails)] or [self.note or "No trail joins them."]
        if not self.complete:
            lines.append("Any other trail is blocked too.")
        if self.removed:
            edges = ", ".join(_shortened([f"({u}, {v})" for u, v in self.removed]))
            lines.insert(0, f"Edges that make no difference in this context: {edges}.")
        return lines

    def __repr__(self) -> str:
        return "\n  ".join([self.verdict, *self.reasons])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(line)}</li>" for line in self.reasons)
        return f"<p><b>{escape(self.verdict)}</b></p><ul>{items}</ul>"


@takes_given
def why(graph: GraphLike, a: Nodes, b: Nodes, given: Nodes = (), limit: int = 10) -> Separation:
    """Like `separated`, with the reason: an active trail, or what blocks each trail.

    Args:
        graph: A model or a NetworkX graph.
        a: One node or several.
        b: One node or several.
        given: The observed nodes.
        limit: The most blocked trails to list, the shortest first.

    Returns:
        The verdict with its trails. It prints as a few sentences.

    Raises:
        InvalidQuery: If a node is unknown, or if the sets overlap.

    Examples:
        >>> import networkx as nx
        >>> why(nx.DiGraph([("rain", "wet"), ("hose", "wet")]), "rain", "hose")
        rain and hose are independent.
          rain → wet ← hose  (blocked: wet is a collider with no evidence at or below it)
    """
    structure = separable_of(graph)
    return answer(structure, structure.question(a, b, given), limit)


def answer(structure: Separable, question: IndependenceQuestion, limit: int) -> Separation:
    """`why`, for a question that has been checked."""
    check_count("limit", limit)
    a, b, given = map(structure.named, question[:3])
    is_separated = structure.separates(question)
    if not isinstance(structure, Skeleton):
        note = "No sum of the circuit mixes" if is_separated else "A sum of the circuit mixes"
        return Separation(a, b, given, is_separated, note=f"{note} children that differ on both of them.")
    evidence = _evidence_below(structure, question)
    if is_separated:
        paths, complete = _short_paths(structure, question, limit)
    else:
        paths = [_active_path(structure, question, evidence)]
        complete = True
    trails = tuple(_judged(structure, path, set(question.given), evidence) for path in paths)
    return Separation(a, b, given, is_separated, trails, complete)


def braced(nodes: Sequence[Any]) -> str:
    """One node as it is, and several as a set."""
    return str(nodes[0]) if len(nodes) == 1 else "{" + ", ".join(_shortened([*map(str, nodes)])) + "}"


def _shortened(parts: list[str], most: int = _MOST_SHOWN) -> list[str]:
    return parts if len(parts) <= most else [*parts[: most // 2], "…", *parts[-(most // 2) :]]


def _evidence_below(skeleton: Skeleton, question: IndependenceQuestion) -> dict[int, int]:
    """For each variable with evidence at or below it, the nearest variable that has it."""
    found = {v: v for v in (*question.given, *question.soft)}
    queue = list(found)
    for v in queue:
        for parent in skeleton.parents[v]:
            if parent not in found:
                found[parent] = found[v]
                queue.append(parent)
    return found


def _judged(skeleton: Skeleton, path: list[int], given: set[int], evidence: dict[int, int]) -> Trail:
    parents, names = skeleton.parents, skeleton.names
    arrows = tuple("→" if u in parents[v] else "←" if v in parents[u] else "—" for u, v in pairwise(path))
    blockers = {}
    opened = {}
    for before, v, after in zip(path, path[1:], path[2:], strict=False):
        if before not in parents[v] or after not in parents[v]:
            if v in given:
                blockers[names[v]] = GIVEN
        elif v not in evidence:
            blockers[names[v]] = CLOSED
        elif any(
            s[-1] == v and before in s and after in s for s in map(skeleton.scopes.__getitem__, skeleton.links[v])
        ):
            opened[names[v]] = names[evidence[v]]
        else:
            blockers[names[v]] = CONTEXT
    return Trail(skeleton.named(path), arrows, blockers, opened)


def _active_path(skeleton: Skeleton, question: IndependenceQuestion, evidence: dict[int, int]) -> list[int]:
    """Breadth first over states (variable, the factor through which a parent led to it or else -1)."""
    scopes = skeleton.scopes
    given = set(question.given)
    targets = set(question.b)
    crossed = set()

    def moves(v: int, entry: int) -> Iterator[tuple[int, int]]:
        if entry >= 0 and v in evidence:
            yield from ((parent, -1) for parent in scopes[entry][:-1])
        for f in () if v in given else skeleton.links[v]:
            if skeleton.directed and scopes[f][-1] != v:
                yield scopes[f][-1], f
            elif entry < 0 and f not in crossed:
                crossed.add(f)
                yield from ((other, -1) for other in scopes[f])

    came: dict[tuple[int, int], Any] = {(v, -1): None for v in question.a}
    queue = deque(came)
    while (state := queue.popleft())[0] not in targets:
        for move in moves(*state):
            if move not in came:
                came[move] = state
                queue.append(move)
    path = [state[0]]
    while state := came[state]:
        path.append(state[0])
    return path[::-1]


def _short_paths(skeleton: Skeleton, question: IndependenceQuestion, limit: int) -> tuple[list[list[int]], bool]:
    """The shortest paths from `a` to `b`, and whether they are all. The search deepens until its steps run out."""
    around = skeleton.neighbours
    sources = set(question.a)
    distance = dict.fromkeys(question.b, 0)
    queue = list(distance)
    for v in queue:
        for other in () if v in sources else around[v]:
            if other not in distance:
                distance[other] = distance[v] + 1
                queue.append(other)
    starts = [v for v in question.a if v in distance]
    steps = 20_000 * limit + 4 * sum(map(len, around))
    bound = min(map(distance.__getitem__, starts), default=0)
    found: list[list[int]] = []
    while True:
        path = dict[int, None]()
        choices = [iter(starts)]
        longer = list[int]()
        while choices:
            if (steps := steps - 1) < 0 or len(found) > limit:
                return found[:limit], False
            if (v := next(choices[-1], -1)) < 0:
                choices.pop()
                if path:
                    path.popitem()
            elif v in path or v not in distance or (path and v in sources):
                continue
            elif len(path) + distance[v] > bound:
                longer.append(len(path) + distance[v])
            elif distance[v]:
                path[v] = None
                choices.append(iter(around[v]))
            elif len(path) == bound:
                found.append([*path, v])
        if not longer:
            return found, True
        bound = min(longer)
