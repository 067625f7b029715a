"""Moralization, triangulation and junction trees that keep a model's numbers.

On a bare NetworkX graph each works on structure alone. `pgmbridge.graphs` does so on models too.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, overload

import networkx as nx
import numpy as np

from pgmbridge import drawing, graphs
from pgmbridge.converters.route import plan_for, require_discrete
from pgmbridge.converters.routes import convert
from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.factors import Factors
from pgmbridge.core.table import Table, table_of
from pgmbridge.drawing.picture import Picture
from pgmbridge.edits.summing import LogFactor
from pgmbridge.graphs.junction import Clique, JunctionTree
from pgmbridge.graphs.plan import Plan
from pgmbridge.graphs.skeleton import GraphLike, skeleton_of
from pgmbridge.graphs.triangulation import Order, chosen_plan, plan_fill
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.models.markov import MarkovNetwork
from pgmbridge.models.model import Model


class DrawnTree(JunctionTree):
    """A junction tree that shows itself as a picture."""

    def draw(self, **options: Any) -> Picture:
        """A picture that shows itself in a notebook. The options are those of `pgmbridge.drawing.junction_tree`."""
        return drawing.junction_tree(self, **options)

    def _repr_svg_(self) -> str | None:
        return self.draw().svg if len(self.cliques) <= 100 else None


class CliqueTree(DrawnTree):
    """A model's junction tree. Its tables are built on first use, so its size can be read before that."""

    def __init__(self, source: MarkovNetwork, plan: Plan) -> None:
        super().__init__(skeleton_of(source), plan)
        self._source = source

    @cached_property
    def model(self) -> MarkovNetwork:
        """The same distribution as a Markov network with one factor per clique, in the order of `cliques`."""
        domain = self._source.variables
        require_discrete(self._source, "A clique's table")
        what = f"A junction tree with {format_count(self.size)} entries"
        require_memory(32 * self.size, what, "Its cliques and separators can still be read.")
        factors = self._source.structure.tabulated()
        scopes = [domain.positions(clique) for clique in self.cliques]
        logs = [np.zeros(domain.cards[scope]) for scope in scopes]
        log_scale = factors.log_scale
        for f, (scope, home) in enumerate(zip(factors.scopes, self._plan.home.tolist(), strict=True)):
            if home < 0:
                log_scale += float(factors.log_table(f))
            else:
                c = self._clique_of[home]
                logs[c] += LogFactor(scope, factors.log_table(f)).over(scopes[c])
        cliques = Factors.from_logs(domain.cards, scopes, logs).scaled(log_scale)
        return MarkovNetwork.from_structure(domain, Network(cliques), self._source.latent)

    @property
    def potentials(self) -> dict[Clique, Floats]:
        """Each clique's product of the factors that it was given, with an axis per variable."""
        return {scope: table for scope, table in self.model.factors if scope}

    def beliefs(self, given: Given = None) -> dict[Clique, Table]:
        """The calibrated tree: each clique's joint posterior."""
        domain = self.model.variables
        tables = self.model.structure.tables
        flat, log_weight = self._engine.factor_marginals(Evidence.of(domain, given))
        if log_weight == -np.inf:
            raise ImpossibleEvidence("The evidence has probability zero under this model, so there are no beliefs.")
        parts = np.split(flat, tables.start[1:-1])
        return {
            clique: table_of([domain[name] for name in clique], parts[c].reshape(tables.shape(c)), "probability")
            for c, clique in enumerate(self.cliques)
        }

    @cached_property
    def _engine(self) -> FactorEngine:
        return FactorEngine(self.model.structure)


@overload
def moralize(source: Model) -> MarkovNetwork: ...
@overload
def moralize(source: nx.Graph) -> nx.Graph: ...
def moralize(source: GraphLike) -> MarkovNetwork | nx.Graph:
    """Join the parents of each variable, and drop the directions. `pgmbridge.graphs.moral_edges` lists the new edges.

    Args:
        source: A model or a NetworkX graph.

    Returns:
        For a model, the Markov network in which each conditional distribution is a factor. For a graph, a graph.

    Raises:
        InvalidQuery: If the source is neither a model nor a graph, or has a directed cycle.

    Examples:
        >>> import pgmbridge as pb
        >>> pb.moralize(pb.catalog.asia()).graph.has_edge("tub", "lung")
        True
    """
    return convert(source, "mn") if isinstance(source, Model) else graphs.moralize(source)


@overload
def triangulate(source: Model, order: Order = ...) -> MarkovNetwork: ...
@overload
def triangulate(source: nx.Graph, order: Order = ...) -> nx.Graph: ...
def triangulate(source: GraphLike, order: Order = None) -> MarkovNetwork | nx.Graph:
    """Moralize, and then add edges until the graph is chordal. `pgmbridge.graphs.added_edges` lists the new edges.

    Args:
        source: A model or a NetworkX graph.
        order: Every variable, the first to be eliminated first, or one of the heuristics "min-fill",
            "weighted-min-fill", "min-size" and "min-degree". By default a good order is searched for.

    Returns:
        For a model, the same distribution as a Markov network in which each fill edge is a factor of ones. For a
        graph, a graph.

    Raises:
        InvalidQuery: If the order does not name every variable once.
        TooLarge: If the chordal graph would not fit the budget.

    Examples:
        >>> import pgmbridge as pb
        >>> square = pb.catalog.four_cycle()
        >>> len(pb.graphs.added_edges(square, pb.triangulate(square)))
        1
    """
    if not isinstance(source, Model):
        return graphs.triangulate(source, order)
    moral = moralize(source)
    domain = moral.variables
    network = moral.structure
    pairs = [domain.positions(edge) for edge in plan_fill(skeleton_of(moral), plan_for(moral, order))]
    ones = Factors.of(domain.cards, pairs, [np.ones(domain.cards[pair]) for pair in pairs])
    return MarkovNetwork.from_structure(domain, replace(network, tables=network.tables.times(ones)), moral.latent)


@overload
def junction_tree(source: Model, order: Order = ...) -> CliqueTree: ...
@overload
def junction_tree(source: nx.Graph, order: Order = ...) -> DrawnTree: ...
def junction_tree(source: GraphLike, order: Order = None) -> DrawnTree:
    """Join the maximal cliques of `triangulate(source, order)` into a tree.

    Args:
        source: A model or a NetworkX graph.
        order: As for `triangulate`.

    Returns:
        A tree with `cliques`, `separators`, `width` and `draw()`. A model's also has `potentials` and `beliefs()`.

    Raises:
        InvalidQuery: If the order does not name every variable once.

    Examples:
        >>> import pgmbridge as pb
        >>> tree = pb.junction_tree(pb.catalog.asia())
        >>> len(tree.cliques), tree.width, round(tree.beliefs()["asia", "tub"]["yes", "yes"], 4)
        (6, 2, 0.0005)
    """
    if isinstance(source, Model):
        moral = moralize(source)
        return CliqueTree(moral, plan_for(moral, order))
    skeleton = skeleton_of(source)
    return DrawnTree(skeleton, chosen_plan(skeleton, order))
