"""A Bayesian network from data alone: its graph, and then its tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
import pandas as pd

from pgmbridge.core.budget import require_memory
from pgmbridge.core.data import Data
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, TooLarge, check_amount, check_choice, check_count, listing
from pgmbridge.core.jit import compiled_only
from pgmbridge.core.ordering import check_acyclic
from pgmbridge.core.progress import announce
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Names, discrete
from pgmbridge.data.types import Types
from pgmbridge.learn.cases import Cases, RowWeights, Training, from_table
from pgmbridge.learn.chow_liu import mutual_information, spanning_tree
from pgmbridge.learn.history import learning_curve
from pgmbridge.learn.networks.conditionals import Stopping, best_tables
from pgmbridge.learn.networks.counting import Observations, counted, estimate, spread_over, uniform_network
from pgmbridge.learn.networks.filling import Filling
from pgmbridge.learn.networks.greedy import NOISE, Parents, Rules, search
from pgmbridge.learn.networks.optimal import best_graph, is_small
from pgmbridge.learn.networks.pc import pc
from pgmbridge.learn.networks.scores import SCORES, Families, Terms
from pgmbridge.learn.options import refuse_unused
from pgmbridge.models.bayesian import BayesianNetwork

METHODS = ("greedy", "chow-liu", "pc")
Arcs = Iterable[tuple[str, str]]

_FILLINGS = 4  # rounds of filling missing cells and searching again


def bayesian_network(
    data: Data,
    valid: Data = None,
    seed: Seed = None,
    *,
    method: str = "greedy",
    score: str = "bic",
    prior: float = 1.0,
    max_parents: int | None = None,
    required: Arcs = (),
    forbidden: Arcs = (),
    rounds: int = 5,
    significance: float = 0.01,
    parents: Mapping[str, Names] | Arcs | None = None,
    latent: Mapping[str, Any] | None = None,
    weights: RowWeights = None,
    types: Types = None,
) -> BayesianNetwork:
    """Learn the graph and the tables of a Bayesian network from discrete data.

    Up to eleven binary variables, or eight with three states, the search finds the graph with the best score. On more
    it finds a good one, with no table over 262,144 entries, in time that grows with the square of the columns at most.
    With missing cells, Chow-Liu and PC use the rows that show the variables at hand, while the search draws values for
    the gaps from its present network and starts again, four times. The tables then come from EM.

    Args:
        data: A DataFrame, a list of dicts or a two-dimensional array. Cells may be missing.
        valid: More rows. Their states count, and they choose when EM stops.
        seed: An integer or a NumPy generator, which fixes the result.
        method: "greedy" searches for the best `score`. "chow-liu" gives the likeliest tree, rooted at the first
            column. "pc" runs PC-stable with G-tests, and gives one graph of the class that it finds.
        score: "bic" or "bdeu"; see `score`.
        prior: Imaginary rows, spread evenly over each table, so that no unseen combination has probability zero.
            With 0 the tables have the greatest likelihood. The BDeu score uses the same prior.
        max_parents: For the search, the most parents of a variable. For PC, the most variables to condition on, by
            default 4.
        required: Arcs (parent, child) that the search must keep.
        forbidden: Arcs that it may not add.
        rounds: How often at most the search tries to get out of a local optimum. With 0 it is plain hill climbing.
        significance: The level of PC's tests.
        parents: The whole graph, if it is known: each variable's parents, a list of arcs or a NetworkX graph. Then
            only the tables are learned.
        latent: For hidden variables in `parents`, their number of states or their labels.
        weights: How many rows each row stands for: a number per row, or the name of a column.
        types: Overrides the type or the states of columns; see `variables`.

    Returns:
        The network. After a search its `history` has the `score` and the `arcs` of each improvement, and otherwise the
        learning curve of the tables.

    Raises:
        InvalidQuery: If a column holds measurements, the arcs form a cycle, or an option does not suit the method.
        TooLarge: If a table would not fit `pgmbridge.settings`.

    Examples:
        >>> import pgmbridge as pb
        >>> bayesian_network(pb.catalog.sprinkler().sample(5000, seed=0)).graph.number_of_edges()
        4
    """
    check_choice("method", method, METHODS)
    check_choice("score", score, SCORES)
    check_amount("prior", prior)
    check_count("rounds", rounds, 0)
    check_count("max_parents", 0 if max_parents is None else max_parents, 0)
    check_amount("significance", significance, positive=True)
    required = list(required)
    forbidden = list(forbidden)
    chosen = "with `parents`" if parents is not None else f"with the method {method!r}"
    if parents is not None:
        refuse_unused(bayesian_network, chosen, method=method, max_parents=max_parents)
    elif latent:
        raise InvalidQuery("Say where the latent variables stand with `parents`, such as {'x': ['hidden']}.")
    if parents is not None or method != "greedy":
        refuse_unused(bayesian_network, chosen, score=score, rounds=rounds)
        if required or forbidden:
            raise InvalidQuery("Only the greedy search takes `required` and `forbidden` arcs.")
    if method != "pc":
        refuse_unused(bayesian_network, chosen, significance=significance)
    if method == "chow-liu" and max_parents == 0:
        raise InvalidQuery("A Chow-Liu tree gives each variable a parent, so `max_parents` cannot be 0.")

    table = _with_latent(_discrete(from_table(data, valid, weights, types, prefer_discrete=True)), latent or {})
    domain = table.domain
    filling = Filling(domain, table.train, generator(seed))
    history = None
    if parents is not None:
        graph = given_graph(domain, parents)
    elif method == "chow-liu":
        graph = _tree(domain, table.train)
    elif method == "pc":
        graph = pc(table.train, domain.cards, significance, 4 if max_parents is None else max_parents)
    else:
        searcher = compiled_only(greedy) if score == "bdeu" else greedy
        graph, history = searcher(filling, _rules(domain, required, forbidden, max_parents), score, prior, rounds)
    if history is not None and filling.complete:
        network = counted(uniform_network(domain, graph), table.train, prior)
    else:
        network, fitting = _fitted(table, filling, graph, prior)
        history = fitting if history is None else history
    return BayesianNetwork.from_structure(domain, network, latent or (), history)


def greedy(filling: Filling, rules: Rules, score: str, prior: float, rounds: int) -> tuple[Parents, pd.DataFrame]:
    """The best graph found, and the search's history. Missing cells are drawn anew after each of a few searches."""
    cards = filling.domain.cards
    constant = np.ptp(filling.cases.cells, axis=1) == 0  # its arcs would cost nothing and mean nothing
    rules.frozen[constant] = rules.frozen[:, constant] = True
    exact = rounds > 0 and is_small(cards)
    graph = rules.required if filling.complete else _tree(filling.domain, filling.given)
    for _ in range(1 if filling.complete else _FILLINGS):
        filling.redraw(graph)
        with learning_curve("Searching graphs", None, "step") as curve:
            families = Families(filling.cases, cards, Terms.of(score, prior, filling.cases))
            graph = search(families, rules, 0 if exact else rounds, curve)
            if exact:
                highest, best = best_graph(filling.cases, cards, score, prior, rules)
                if highest > curve.rows[-1]["score"] + NOISE:
                    graph = best
                    curve.add(score=highest, arcs=sum(map(len, graph)))
    return graph, curve.frame()


def _discrete(table: Training) -> Training:
    if numeric := [variable.name for variable in table.domain.ordered if not variable.states]:
        raise InvalidQuery(
            f"A learned Bayesian network has discrete variables, but {listing(numeric)} hold measurements. Cut them "
            "into ranges with pgmbridge.learn.discretize, call them 'discrete' in `types`, or learn an SPN."
        )
    return table


def _with_latent(table: Training, latent: Mapping[str, Any]) -> Training:
    if not isinstance(latent, Mapping):
        raise InvalidQuery("`latent` maps each hidden variable to its number of states, such as {'hidden': 3}.")
    if not latent:
        return table
    hidden = [discrete(name, range(k) if isinstance(k, int | np.integer) else k) for name, k in latent.items()]

    def padded(cases: Cases) -> Cases:
        return cases.with_cells(np.vstack([cases.cells, np.full((len(hidden), len(cases)), np.nan)]))

    valid = None if table.valid is None else padded(table.valid)
    return Training(Domain([*table.domain.ordered, *hidden]), padded(table.train), valid)


def given_graph(domain: Domain, parents: Mapping[str, Names] | Arcs) -> Parents:
    """The graph that a user gives as each variable's parents, as a NetworkX graph, or as arcs."""
    if hasattr(parents, "is_directed") and not parents.is_directed():
        raise InvalidQuery("`parents` must be a directed graph.")
    if isinstance(parents, Mapping) and not isinstance(parents, Set):  # `graph.edges` is both
        parents = [(u, v) for v, given in parents.items() for u in ([given] if isinstance(given, str) else given)]
    arcs: Any = getattr(parents, "edges", parents)
    return _graph(domain, list(arcs))


def _positions(domain: Domain, arcs: Arcs) -> list[tuple[int, int]]:
    if any(isinstance(arc, str) or len(arc) != 2 for arc in arcs):
        raise InvalidQuery("Give arcs as a list of (parent, child) pairs, such as [('smoke', 'lung')].")
    return [(domain.position(str(u)), domain.position(str(v))) for u, v in arcs]


def _graph(domain: Domain, arcs: Arcs) -> Parents:
    graph: Parents = [()] * len(domain)
    for u, v in dict.fromkeys(_positions(domain, arcs)):
        graph[v] += (u,)
    check_acyclic(graph, domain.names.__getitem__, InvalidQuery)
    return graph


def _rules(domain: Domain, required: Arcs, forbidden: Arcs, max_parents: int | None) -> Rules:
    require_memory(20 * len(domain) ** 2, f"A search over {len(domain):,} variables", "Use fewer columns.")
    start = _graph(domain, required)
    uniform_network(domain, start)  # refuses a table that is too large
    frozen = np.zeros((len(domain), len(domain)), np.bool_)
    for u, v in _positions(domain, forbidden):
        if u in start[v]:
            raise InvalidQuery(f"The arc {domain.names[u]} → {domain.names[v]} is both required and forbidden.")
        frozen[u, v] = True
    for u, v in _positions(domain, required):
        frozen[u, v] = True
    return Rules(start, frozen, len(domain) if max_parents is None else max_parents)


def _tree(domain: Domain, cases: Cases) -> Parents:
    information = mutual_information(cases.cells, domain.cards, cases.weights if cases.is_weighted else None)
    return [(u,) if u >= 0 else () for u in spanning_tree(information)[1].tolist()]


@compiled_only
def _fitted(table: Training, filling: Filling, graph: Parents, prior: float) -> tuple[Network, pd.DataFrame | None]:
    """The tables for a graph, by EM if need be, and their learning curve."""
    network = uniform_network(table.domain, graph)
    train = Observations(network.tables, table.train)
    valid = None if table.valid is None else Observations(network.tables, table.valid)
    if len(train.hidden):
        network = estimate(network, filling.rng.exponential(size=len(network.tables.weights)))
    elif not train.complete:
        filling.redraw(graph)
        network = counted(network, filling.cases, prior or 1.0)
    schedule = Stopping(500, 1e-6, restarts=4) if len(train.hidden) else Stopping(50, 1e-4, restarts=0)
    try:
        best = best_tables(network, train, valid, spread_over(network.tables, prior), schedule, filling.rng)
    except TooLarge:
        if len(train.hidden):
            raise
        announce("this graph is too wide for exact EM, so its tables count sampled values in the missing cells")
        return counted(network, filling.cases, prior), None
    return best.model, best.history
