"""A junction tree, with its cliques and separators."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import networkx as nx
import numpy as np

from pgmbridge.core.arrays import flatten
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.picture import Picture
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import INK, PAPER, SHADE, name_list, pale_tint, part_note, printable, shortened, wrapped
from pgmbridge.drawing.subjects import Extent
from pgmbridge.graphs.junction import JunctionTree
from pgmbridge.graphs.skeleton import Nodes, positions_in

_USUAL_CLIQUES = 60


def junction_tree(
    tree: JunctionTree,
    around: Nodes = (),
    radius: int | None = None,
    limit: int | None = None,
    observed: Mapping[Any, str] | None = None,
) -> Picture:
    """Cliques as round boxes, with each separator as a small square box on its edge.

    Args:
        tree: The result of `pgmbridge.junction_tree`.
        around: Show only the cliques that hold these variables, and those near them.
        radius: How many edges away from those still counts as near; by default 2.
        limit: The most cliques to show.
        observed: Variables to show with their states. The cliques that hold one are shaded.

    Returns:
        The picture.

    Raises:
        InvalidQuery: If `tree` is something else, or a variable is in no clique.

    Examples:
        >>> import pgmbridge as pb
        >>> junction_tree(pb.junction_tree(pb.catalog.asia()), observed={"xray": "yes"})
        <Picture: a junction tree>
    """
    if not isinstance(tree, JunctionTree):
        raise InvalidQuery(f"This draws the result of pgmbridge.junction_tree(model), not a {type(tree).__name__}.")
    observed = observed or {}
    cliques = tree.cliques
    names = tuple(dict.fromkeys(name for clique in cliques for name in clique))
    index = {name: i for i, name in enumerate(names)}

    def holding(variables: Nodes) -> list[int]:
        wanted = {names[i] for i in positions_in(index, variables)}
        return [i for i, clique in enumerate(cliques) if not wanted.isdisjoint(clique)]

    def in_words(members: Sequence[Any], most: int) -> list[str]:
        members = sorted(members, key=lambda name: name not in observed)
        words = name_list(members, most, names)
        for i, name in enumerate(members[: most - 1]):
            if name in observed:
                words[i] = glyphs.statement(words[i], shortened(observed[name]))
        return words

    with_evidence = holding(list(observed))
    largest = [int(np.argmax([len(clique) for clique in cliques]))] if cliques else []
    extent = Extent(limit, holding(around), radius, with_evidence or largest)
    shown, left_out = extent.select(len(cliques), *flatten(tree.edges), usual=_USUAL_CLIQUES)
    nodes: dict[Hashable, Glyph] = {}
    for i, count in zip(shown, left_out, strict=True):
        lines = wrapped(in_words(cliques[i], 12), 140, 12, ", ")
        fill = SHADE if i in with_evidence else pale_tint(0)
        card = glyphs.card(lines, fill, radius=12, tip=printable(", ".join(map(str, cliques[i]))))
        nodes[i] = glyphs.counted(card, count)
    forest = nx.Graph(link for link in tree.edges if link[0] in nodes and link[1] in nodes)
    edges = []
    for part in nx.connected_components(forest):
        for a, b in nx.bfs_edges(forest, min(nx.center(forest.subgraph(part), usebounds=True))):
            separator = in_words([name for name in cliques[a] if name in cliques[b]], 6)
            nodes[a, b] = glyphs.card(wrapped(separator, 120, 10.5, ", ") or ["∅"], PAPER, INK, 10.5, radius=0)
            edges += [Edge(a, (a, b)), Edge((a, b), b)]
    legend = [glyphs.node_key("holds evidence", SHADE)] if with_evidence else []
    note = part_note(len(shown), len(cliques), "cliques", is_badged=True)
    return Picture.of(Sketch(nodes, edges, gaps=(18, 18), legend=legend, note=note), "a junction tree")
