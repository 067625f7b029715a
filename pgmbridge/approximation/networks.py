"""Bayesian networks that are close to a target.

On a given graph, the network closest in KL has the target's own conditionals for its tables, and its score is a sum
over the families. So graphs can be compared, and arcs weighed, without building anything.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import count

import numpy as np
from scipy.special import xlogy

from pgmbridge.approximation.target import Approximant, JointCounts, Target
from pgmbridge.converters.minimal.thinning import compelled_parents
from pgmbridge.converters.routes import convert
from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import settings
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.factors import Factors, table_size
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.chow_liu import mutual_information, spanning_tree
from pgmbridge.learn.history import learning_curve
from pgmbridge.learn.networks.greedy import Parents, Rules, search
from pgmbridge.learn.networks.optimal import best_graph, is_small
from pgmbridge.learn.networks.scores import Families, Terms
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.model import Model

_FIRST_ROWS = 20
_USUAL_ROWS = 20_000
_FEW_PARENTS = (2, 3)
_ROUNDS = 5  # of leaving local optima, as many as the learner has
_MOST_SEARCHED = 80_000  # draws
_THINNING_SECONDS = 8.0  # the most predicted time for finding the target's own graph
_FEW_VARIABLES = 100  # with more, searches are fewer, only climb, and try only so many parents: those that tell most
_MOST_TURNED = 30  # variables, up to which one arc counts for so much that each pruned graph is turned anew
_PRIORS = (0.1, 1.0, 10.0, 100.0)


class Graphs:
    """Scores and tables for any graph over the target's variables, and the graphs that are worth trying."""

    def __init__(self, target: Target, insist: bool = False) -> None:
        self.target = target
        self.cards = target.domain.cards
        self._insist = insist
        self._counts: dict[tuple[int, ...], JointCounts] = {}
        self._scores: dict[tuple[int, ...], float] = {}

    def score(self, v: int, parents: tuple[int, ...]) -> float:
        """The mean of log P(v | parents) under the target."""
        if (scope := (*parents, v)) not in self._scores:
            self._scores[scope] = _fit(self._joint(scope))[0]
        return self._scores[scope]

    def without(self, v: int, parents: tuple[int, ...], u: int) -> tuple[tuple[int, ...], float]:
        """The parents of v but u, and what the score loses by that. It needs no new marginal."""
        fewer = tuple(parent for parent in parents if parent != u)
        if (*fewer, v) not in self._counts:
            table, exact = self._joint((*parents, v))
            self._counts[*fewer, v] = JointCounts(table.sum(axis=parents.index(u)), exact)
        return fewer, self.score(v, parents) - self.score(v, fewer)

    def total(self, graph: Parents) -> float:
        return math.fsum(self.score(v, parents) for v, parents in enumerate(graph))

    def size(self, graph: Parents) -> int:
        return sum(table_size(self.cards, (*parents, v)) for v, parents in enumerate(graph))

    def network(self, graph: Parents) -> BayesianNetwork:
        """The closest network on a graph."""
        scopes = [(*parents, v) for v, parents in enumerate(graph)]
        factors = Factors.of(self.cards, scopes, [_fit(self._joint(scope))[1] for scope in scopes])
        latent = [name for name in self.target.source.latent if name in self.target.domain]
        return BayesianNetwork.from_structure(self.target.domain, Network(factors, directed=True), latent)

    def tree(self) -> Parents:
        """The Chow-Liu tree."""
        _, parent = spanning_tree(self._information)
        return [(u,) if u >= 0 else () for u in parent.tolist()]

    def starts(self, max_size: float) -> Iterator[Parents]:
        """The target's own graph, its Chow-Liu tree, the best with a few parents each, and ever denser ones."""
        with suppress(TooLarge):
            if not self.target.source.latent:
                yield list(minimal_network(self.target.source).structure.parents)
        yield self.tree()
        graph: Parents = [()] * len(self.cards)
        for most_parents in _FEW_PARENTS:
            yield self._searched(graph, _USUAL_ROWS, 2 * _USUAL_ROWS, most_parents)
        growth = 2 if len(graph) <= _FEW_VARIABLES else 4
        for rung in count():
            rows = min(_FIRST_ROWS * growth**rung, self.target.train.total)
            graph = self._searched(graph, rows, min(max(20 * rows, 5000), _MOST_SEARCHED), len(graph))
            yield graph
            if rows == self.target.train.total or self.size(_smallest_equivalent(graph, self.cards)) > max_size:
                return

    def _searched(self, start: Parents, rows: float, draws: float, most_parents: int) -> Parents:
        """The best graph that so many draws show, if it is as sparing with arcs as BIC would be with `rows` rows."""
        target = self.target
        cases = target.train if target.enumerated else target.some(draws)
        frozen = np.zeros((len(start), len(start)), np.bool_)
        if is_small(self.cards):
            weighted = Cases(cases.cells, cases.weights * (rows / cases.total), cases.rows)
            return best_graph(weighted, self.cards, "bic", 1.0, Rules([()] * len(start), frozen, most_parents))[1]
        are_few = len(start) <= _FEW_VARIABLES
        candidates = None if are_few else np.sort(np.argsort(-self._information)[:, :_FEW_VARIABLES])
        terms = Terms.of("bic", 1.0, cases)._replace(cost=math.log(rows) / 2 * cases.total / rows)
        families = Families(cases, self.cards, terms, candidates)
        with learning_curve("Searching graphs", None) as curve:
            return search(families, Rules(start, frozen, most_parents), _ROUNDS if are_few else 0, curve)

    @cached_property
    def _information(self) -> Floats:
        return mutual_information(self.target.train.cells, self.cards, self.target.train.weights)

    def _joint(self, scope: tuple[int, ...]) -> JointCounts:
        if scope not in self._counts:
            self._counts[scope] = self.target.counts(scope, self._insist)
        return self._counts[scope]


def minimal_network(model: Model) -> BayesianNetwork:
    """The minimal Bayesian network, or `TooLarge` unless that is quick to find."""
    with settings.using(seconds=min(settings.seconds, _THINNING_SECONDS)):
        return convert(model, "bn", minimal=True)


def networks(target: Target, max_size: float) -> Iterator[Approximant]:
    """Each start, and what is left as it loses one arc after another: the one worth least for its entries first.

    Equivalent graphs differ in size, so they are also turned to the directions that need the fewest entries.
    """
    graphs = Graphs(target)
    for start in graphs.starts(max_size):
        yield from _pruned(graphs, start)
        if (smallest := _smallest_equivalent(start, graphs.cards)) != start:
            yield from _pruned(graphs, smallest)


def _smallest_equivalent(graph: Parents, cards: Ints) -> Parents:
    """A graph with the same independences and, as a rule, the fewest entries: variables with few states come first.

    The arcs that are not compelled may follow any order of a maximum cardinality search over them.
    """
    compelled = compelled_parents(dict(enumerate(map(frozenset, graph))))
    around = [set(parents) - compelled[v] for v, parents in enumerate(graph)]
    for v, parents in enumerate(graph):
        for u in set(parents) - compelled[v]:
            around[u].add(v)
    placed: dict[int, tuple[int, ...]] = {}
    waiting = sorted((0, card, v) for v, card in enumerate(cards.tolist()))
    while waiting:
        *_, v = heapq.heappop(waiting)
        if v not in placed:
            placed[v] = tuple(sorted(compelled[v] | (placed.keys() & around[v])))
            for u in around[v].difference(placed):
                heapq.heappush(waiting, (-len(placed.keys() & around[u]), cards[u], u))
    return [placed[v] for v in range(len(graph))]


def _pruned(graphs: Graphs, start: Parents) -> Iterator[Approximant]:
    graph = list(start)
    changes: list[tuple[int, tuple[int, ...]]] = []
    weakest: list[tuple[float, int, tuple[int, ...], float, int]] = []

    def offer(v: int) -> None:
        entries = table_size(graphs.cards, (*graph[v], v))
        options = []
        for u in graph[v]:
            fewer, loss = graphs.without(v, graph[v], u)
            saved = entries - entries // int(graphs.cards[u])
            options.append((loss / max(saved, 1), v, fewer, loss, saved))
        if options:
            heapq.heappush(weakest, min(options))

    def build(steps: int) -> BayesianNetwork:
        changed = dict(changes[:steps])
        return graphs.network([changed.get(v, parents) for v, parents in enumerate(start)])

    for v in range(len(graph)):
        offer(v)
    size = graphs.size(graph)
    score = graphs.total(graph)
    yield Approximant(size, score, partial(build, 0))
    while weakest:
        _, v, graph[v], loss, saved = heapq.heappop(weakest)
        changes.append((v, graph[v]))
        offer(v)
        size -= saved
        score -= loss
        yield Approximant(size, score, partial(build, len(changes)))
        if len(graph) <= _MOST_TURNED:
            smallest = _smallest_equivalent(graph, graphs.cards)
            yield Approximant(graphs.size(smallest), score, partial(graphs.network, smallest))


def _fit(counts: JointCounts) -> tuple[float, Floats]:
    """A family's score and its conditional table.

    Counts of draws are smoothed towards the child's own distribution, by as much as best predicts each draw from the
    others. That prediction is their score, so a table gains nothing by fitting noise.
    """
    table, exact = counts
    totals = table.sum(axis=-1, keepdims=True)
    if exact:
        conditional = np.divide(table, totals, out=np.full_like(table, 1 / table.shape[-1]), where=totals > 0)
        return float(xlogy(table, conditional).sum()), conditional
    overall = table.reshape(-1, table.shape[-1]).sum(axis=0) + 1
    overall /= overall.sum()

    def left_out(prior: float) -> float:
        predicted = (np.maximum(table - 1, 0) + prior * overall) / (np.maximum(totals - 1, 0) + prior)
        return float(xlogy(table, predicted).sum() / table.sum())

    score, prior = max((left_out(prior), prior) for prior in _PRIORS)
    return score, (table + prior * overall) / (totals + prior)
