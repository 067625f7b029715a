"""What the pictures need to know about a model, what is said about its variables, and how much of it to show."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.errors import InvalidQuery, TooLarge, check_count
from pgmbridge.core.variables import Domain
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.scene import Scene
from pgmbridge.drawing.sketch import Glyph
from pgmbridge.drawing.style import PAPER, SHADE, TINTS

MOST_NODES = 2000
EDGES_PER_NODE = 5


class Drawable(Protocol):
    """A model of any kind."""

    variables: Domain
    latent: tuple[str, ...]
    structure: Any
    kind: ClassVar[str]
    title: ClassVar[str]


def heading(model: Drawable) -> str:
    return model.title[0].upper() + model.title[1:]


@dataclass(frozen=True)
class Marks:
    """What a picture says about variables, by name.

    Attributes:
        observed: Those to shade, each with its state in words, which may be empty.
        posteriors: Distributions to show as bars.
        chosen: The states of a most probable explanation.
        fills: Colours that match variables with something in another picture.
        others: Second distributions to set beside the `posteriors`.
        names: All the variables, among which a shortened name must stay distinct.
        bars: Show bars for this many states, the first ones. By default the likeliest few show.
    """

    observed: Mapping[Any, str] = field(default_factory=dict)
    hidden: Collection[Any] = frozenset()
    posteriors: Mapping[str, Any] | None = None
    chosen: Mapping[str, str] = field(default_factory=dict)
    fills: Mapping[str, str] = field(default_factory=dict)
    others: Mapping[str, Any] = field(default_factory=dict)
    names: Sequence[Hashable] = ()
    bars: int | None = None

    def glyph(self, name: Any) -> Glyph:
        fill = SHADE if name in self.observed else TINTS[0] if name in self.chosen else self.fills.get(name, PAPER)
        is_hidden = name in self.hidden
        if self.posteriors is not None:
            other = self.others.get(name)
            return glyphs.posterior(name, self.posteriors[name], fill, is_hidden, self.names, other, self.bars)
        return glyphs.variable(name, self.chosen.get(name) or self.observed.get(name, ""), fill, is_hidden, self.names)

    @property
    def statements(self) -> list[str]:
        """The evidence, a variable at a time."""
        return [glyphs.statement(name, state) for name, state in self.observed.items()]

    def legend(self, shown: Collection[Hashable]) -> list[Scene]:
        entries = [
            (self.observed, glyphs.node_key("observed", SHADE)),
            (self.hidden, glyphs.node_key("hidden", dashed=True)),
            (self.chosen, glyphs.node_key("most probable state", TINTS[0])),
        ]
        return [entry for names, entry in entries if any(name in names for name in shown)]


@dataclass(frozen=True)
class NodeMarks:
    """What a picture says about a circuit's nodes, by position.

    Attributes:
        logs: The log of each one's value in an upward pass.
        tree: The edges of a tree to bring out.
        matched: A name and a colour for some, in place of their scopes' labels. All the others are then left white.
    """

    logs: Floats | None = None
    tree: Ints | None = None
    matched: Mapping[int, tuple[str, str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Extent:
    """How much of a graph to show.

    Attributes:
        limit: The most nodes; None leaves it to the kind of picture.
        around: The positions of the nodes whose neighbourhood, out to `radius` edges or else 2, is wanted.
        interest: Where to look if the whole is too large and `around` is empty.
    """

    limit: int | None = None
    around: Sequence[int] = ()
    radius: int | None = None
    interest: Sequence[int] = ()

    def __post_init__(self) -> None:
        check_count("limit", 1 if self.limit is None else self.limit)
        if self.radius is not None:
            check_count("radius", self.radius, least=0)
            if not len(self.around):
                raise InvalidQuery("`radius` is the size of the neighbourhood that `around` names, so give both.")
        if self.limit is not None and self.limit > MOST_NODES:
            raise TooLarge(f"A picture holds at most {MOST_NODES:,} nodes. Lower `limit`, or draw `around` a variable.")

    def fits(self, nodes: int, edges: float, usual: int) -> bool:
        limit = self.limit or usual
        return nodes <= limit and edges <= EDGES_PER_NODE * max(limit, usual)

    def select(self, count: int, start: Ints, members: Ints, usual: int = 120) -> tuple[list[int], list[int]]:
        """Which of `count` nodes to show, in order, and how many neighbours each has that are left out.

        Nodes are neighbours if they share a group, of which number g is `members[start[g]:start[g + 1]]`.
        """
        sizes = np.diff(start)
        pairs = min(float(sizes @ (sizes - 1.0)), count * (count - 1.0)) / 2  # an upper bound
        if not len(self.around) and self.fits(count, pairs, usual):
            return list(range(count)), [0] * count
        from scipy.sparse import csr_array

        groups = csr_array((np.ones(len(members), np.int32), members, start), shape=(len(sizes), count))
        of_node = groups.T.tocsr()
        limit = self.limit or (usual if len(self.around) else usual // 3)
        centres = [*self.around] or [*self.interest[: max(limit // 6, 1)]] or [int(np.diff(of_node.indptr).argmax())]
        kept = dict.fromkeys(centres[:limit])
        layer = centres[:limit]
        radius = 2 if self.radius is None else self.radius
        for _ in range(min(radius, limit) if len(self.around) else limit):
            if len(kept) in (limit, count):
                break
            reached = np.unique(groups[np.unique(of_node[np.array(layer, int)].indices)].indices)
            if not self.around and np.isin(reached, list(kept)).all():  # this part of the graph is used up
                reached = np.setdiff1d(np.arange(len(kept) + 1), list(kept))[:1]
            layer = reached[~np.isin(reached, list(kept))][: limit - len(kept)].tolist()
            kept.update(dict.fromkeys(layer))
        nodes = list(kept)
        links = (of_node[nodes] @ groups).tocsr().astype(bool)
        within = links[:, nodes].toarray()
        allowed = EDGES_PER_NODE * (max(limit, usual) if self.limit or len(self.around) else limit // 2)
        shown = int(np.searchsorted(np.tril(within, -1).sum(axis=1).cumsum(), allowed, side="right"))
        left_out = np.diff(links.indptr)[:shown] - within[:shown, :shown].sum(axis=1)
        order = np.argsort(nodes[:shown])
        return np.array(nodes)[order].tolist(), left_out[order].tolist()


def breadth_first(sources: Sequence[int], following: Callable[[int], Iterable[int]], limit: int) -> list[int]:
    """The first `limit` nodes that can be reached from the sources, the nearest first."""
    found = [*sources[:limit]]
    seen = set(found)
    for node in found:
        new = list(dict.fromkeys(other for other in following(node) if other not in seen))[: limit - len(found)]
        seen.update(new)
        found += new
        if len(found) == limit:
            break
    return found
