"""Moralization, triangulation and junction trees that keep a model's numbers.

On a bare NetworkX graph each works on structure alone. `pgmbridge.graphs` does so on models too.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pgmbridge import drawing, graphs
from pgmbridge.converters.methods import require_discrete
from pgmbridge.converters.orders import plan_for
from pgmbridge.converters.routes import convert
from pgmbridge.core.arrays import Floats, flatten, offsets
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.factors import Factors, table_size
from pgmbridge.core.table import Table, table_of
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.junction import Clique, JunctionTree
from pgmbridge.graphs.plan import Plan
from pgmbridge.graphs.skeleton import GraphLike, skeleton_of
from pgmbridge.graphs.triangulation import Order, chosen_plan, plan_fill
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.models.markov import MarkovNetwork
from pgmbridge.models.model import Model


class DrawnTree(JunctionTree):
    """A junction tree that shows itself as a picture."""

    def draw(self, **options: Any) -> Any:
        """A picture that shows itself in a notebook and has `.save("x.svg")`."""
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
        domain, network = self._source.variables, self._source.structure
        require_discrete(self._source, "A clique's table")
        what = f"A junction tree with {format_count(self.size)} entries"
        require_memory(32 * self.size, what, "Its cliques and separators can still be read.")
        factors, scopes = network.tabulated(), [domain.positions(clique) for clique in self.cliques]
        start = offsets([table_size(domain.cards, scope) for scope in scopes])
        logs, log_scale = np.zeros(start[-1]), factors.log_scale
        for f, (scope, home) in enumerate(zip(factors.scopes, self._plan.home.tolist(), strict=True)):
            if home < 0:
                log_scale += float(factors.log_table(f))
                continue
            c = self._clique_of[home]
            table = logs[start[c] : start[c + 1]].reshape(domain.cards[scopes[c]])
            shape = [domain.cards[v] if v in scope else 1 for v in scopes[c]]
            table += factors.log_table(f).transpose(np.argsort(scope)).reshape(shape)
        cliques = Factors(domain.cards, *flatten(scopes), start, Weights.from_logs(logs), log_scale)
        return MarkovNetwork.from_structure(domain, Network(cliques), self._source.latent)

    @property
    def potentials(self) -> dict[Clique, Floats]:
        """Each clique's product of the factors that it was given, with an axis per variable."""
        return {scope: table for scope, table in self.model.factors if scope}

    def beliefs(self, given: Given = None) -> dict[Clique, Table]:
        """The calibrated tree: each clique's joint posterior."""
        domain, tables = self.model.variables, self.model.structure.tables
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


def moralize(source: GraphLike) -> Any:
    """A model as a Markov network, in which each conditional distribution is a factor; or a graph's moral graph.

    `pgmbridge.graphs.moral_edges(source)` lists the edges that this adds.
    """
    return convert(source, "mn") if isinstance(source, Model) else graphs.moralize(source)


def triangulate(source: GraphLike, order: Order = None) -> Any:
    """The same distribution as a Markov network with a chordal graph; or, for a graph, a chordal one that holds it.

    Each added edge is a factor of ones, and `pgmbridge.graphs.added_edges(source, result)` lists them.
    `pgmbridge.graphs.triangulate` describes the options.

    >>> import pgmbridge as pb
    >>> square = pb.catalog.four_cycle()
    >>> len(pb.graphs.added_edges(square, pb.triangulate(square)))
    1
    """
    if not isinstance(source, Model):
        return graphs.triangulate(source, order)
    moral = moralize(source)
    domain, network = moral.variables, moral.structure
    pairs = [domain.positions(edge) for edge in plan_fill(moral.skeleton, plan_for(moral, order))]
    ones = Factors.of(domain.cards, pairs, [np.ones(domain.cards[pair]) for pair in pairs])
    return MarkovNetwork.from_structure(domain, replace(network, tables=network.tables.times(ones)), moral.latent)


def junction_tree(source: GraphLike, order: Order = None) -> Any:
    """The junction tree of `triangulate(source, order)`. A model's has `potentials` and `beliefs`.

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
