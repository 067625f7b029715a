"""A Bayesian network from data alone: its graph, and then its tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, flatten, offsets
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.data import Data
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, TooLarge, check_amount, check_choice, check_count, listing
from pgmbridge.core.factors import Factors, table_size
from pgmbridge.core.ordering import check_acyclic
from pgmbridge.core.progress import announce
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Names, discrete
from pgmbridge.core.weights import Weights
from pgmbridge.learn.chow_liu import mutual_information, spanning_tree
from pgmbridge.learn.columns import Dataset, Types, dataset
from pgmbridge.learn.history import Curve, learning_curve
from pgmbridge.learn.networks.conditionals import best_tables, estimate, spread_over
from pgmbridge.learn.networks.counting import Cases, entry_counts
from pgmbridge.learn.networks.filling import fill_at_random, redraw
from pgmbridge.learn.networks.greedy import Parents, search
from pgmbridge.learn.networks.pc import pc
from pgmbridge.learn.networks.scores import SCORES, Families
from pgmbridge.learn.options import refuse_unused
from pgmbridge.models.bayesian import BayesianNetwork

METHODS = ("greedy", "chow-liu", "pc")
Arcs = Iterable[tuple[str, str]]

_FILLINGS = 4  # of filling missing cells and searching again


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
    types: Types = None,
) -> BayesianNetwork:
    """Learn a Bayesian network from discrete data, which may have missing cells.

    >>> from pgmbridge import catalog
    >>> learned = bayesian_network(catalog.sprinkler().sample(5000, seed=0))
    >>> learned.graph.number_of_edges()
    4

    Args:
        valid: More cases. Their states count, and they choose when EM stops.
        method: "greedy" searches for the best `score`, "bic" or "bdeu". "chow-liu" gives the likeliest tree. "pc"
            tests independences at the level `significance`.
        prior: Imaginary cases, spread evenly over each table. The BDeu score uses the same prior.
        max_parents: For the search, the most parents of a variable. For PC, the most variables to condition on.
        required: Arcs (parent, child) that the search must keep. It adds none of those that are `forbidden`.
        rounds: How often at most the search tries to get out of a local optimum. With 0 it is plain hill climbing.
        parents: The whole graph, if it is known: each variable's parents, a list of arcs or a NetworkX graph.
            Then only the tables are learned.
        latent: For hidden variables in `parents`, their number of states or their labels.
        types: Overrides the type or the states of columns; see `variables`.
    """
    check_choice("method", method, METHODS)
    check_choice("score", score, SCORES)
    check_amount("prior", prior)
    check_count("rounds", rounds, 0)
    check_count("max_parents", 0 if max_parents is None else max_parents, 0)
    check_amount("significance", significance, positive=True)
    required = list(required)
    forbidden = list(forbidden)
    rng = generator(seed)
    chosen = "with `parents`" if parents is not None else f"with the method {method!r}"
    if parents is not None:
        refuse_unused(bayesian_network, chosen, method=method, max_parents=max_parents)
    if parents is not None or method != "greedy":
        refuse_unused(bayesian_network, chosen, score=score, rounds=rounds)
    if method != "pc":
        refuse_unused(bayesian_network, chosen, significance=significance)
    if method == "chow-liu" and max_parents == 0:
        raise InvalidQuery("A Chow-Liu tree gives each variable a parent, so `max_parents` cannot be 0.")
    if (required or forbidden) and (method != "greedy" or parents is not None):
        raise InvalidQuery("Only the greedy search takes `required` and `forbidden` arcs.")
    if latent and parents is None:
        raise InvalidQuery("Say where the latent variables stand with `parents`, such as {'x': ['hidden']}.")
    found = _with_latent(_discrete(dataset(data, valid, types, prefer_discrete=True)), latent or {})
    domain = found.domain
    cells = found.cells
    history = None
    filled = fill_at_random(cells, rng) if np.isnan(cells).any() else cells
    if parents is not None:
        graph = _graph(domain, _arcs(parents))
    elif method == "chow-liu":
        graph = _tree(found)
    elif method == "pc":
        graph = pc(cells, domain.cards, significance, 4 if max_parents is None else max_parents)
    else:
        limit = len(domain) if max_parents is None else max_parents
        with learning_curve("Searching graphs", None, "step") as curve:
            rules = _rules(domain, required, forbidden)
            graph = _greedy(found, filled, rules, score, prior, limit, rounds, curve, rng)
        history = curve.frame()
    if history is not None and filled is cells:  # one count gives the tables, and the search gave the history
        network = _counted(_blank(domain, graph), cells, prior)
        fitting = None
    else:
        network, fitting = _fitted(found, filled, graph, prior, rng)
    return BayesianNetwork.from_structure(domain, network, latent or (), fitting if history is None else history)


def _discrete(found: Dataset) -> Dataset:
    if numeric := [variable.name for variable in found.domain.ordered if not variable.states]:
        raise InvalidQuery(
            f"A learned Bayesian network has discrete variables, but {listing(numeric)} hold measurements. Cut them "
            "into ranges with pgmbridge.learn.discretize, call them 'discrete' in `types`, or learn an SPN."
        )
    return found


def _with_latent(found: Dataset, latent: Mapping[str, Any]) -> Dataset:
    if not isinstance(latent, Mapping):
        raise InvalidQuery("`latent` maps each hidden variable to its number of states, such as {'hidden': 3}.")
    if not latent:
        return found
    hidden = [discrete(name, range(k) if isinstance(k, int | np.integer) else k) for name, k in latent.items()]

    def padded(cells: Floats) -> Floats:
        return np.vstack([cells, np.full((len(hidden), cells.shape[1]), np.nan)])

    valid = None if found.valid is None else padded(found.valid)
    return Dataset(Domain([*found.domain.ordered, *hidden]), padded(found.cells), valid)


def _arcs(parents: Mapping[str, Names] | Arcs) -> list[tuple[str, str]]:
    """The arcs of a graph that is given as each variable's parents, as a NetworkX graph, or as arcs."""
    if isinstance(parents, Mapping) and not isinstance(parents, Set):  # `graph.edges` is both
        return [(u, v) for v, given in parents.items() for u in ([given] if isinstance(given, str) else given)]
    if hasattr(parents, "is_directed") and not parents.is_directed():
        raise InvalidQuery("`parents` must be a directed graph.")
    return list(getattr(parents, "edges", parents))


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


def _rules(domain: Domain, required: Arcs, forbidden: Arcs) -> tuple[Parents, Bools]:
    """The graph to start from, and the arcs that the search may neither add nor remove."""
    require_memory(20 * len(domain) ** 2, f"A search over {len(domain):,} variables", "Use fewer columns.")
    start = _graph(domain, required)
    frozen = np.zeros((len(domain), len(domain)), np.bool_)
    _blank(domain, start)
    for u, v in _positions(domain, forbidden):
        if u in start[v]:
            raise InvalidQuery(f"The arc {domain.names[u]} → {domain.names[v]} is both required and forbidden.")
        frozen[u, v] = True
    for u, v in _positions(domain, required):
        frozen[u, v] = True
    return start, frozen


def _tree(found: Dataset) -> Parents:
    parent = spanning_tree(mutual_information(found.cells, found.domain.cards))[1]
    return [(u,) if u >= 0 else () for u in parent.tolist()]


def _greedy(
    found: Dataset, filled: Floats, rules: tuple[Parents, Bools], score: str, prior: float, max_parents: int,
    rounds: int, curve: Curve, rng: np.random.Generator,
) -> Parents:  # fmt: skip
    graph, frozen = rules
    constant = np.ptp(filled, axis=1) == 0  # its arcs would cost nothing and mean nothing
    frozen[constant] = frozen[:, constant] = True
    guide = graph if filled is found.cells else _tree(found)
    for _ in range(1 if filled is found.cells else _FILLINGS):
        _refill(found, filled, guide, rng)
        curve.rows.clear()  # scores on different fillings cannot be compared
        guide = search(Families(filled, found.domain.cards, score, prior), graph, frozen, max_parents, rounds, curve)
    return guide


def _refill(found: Dataset, filled: Floats, graph: Parents, rng: np.random.Generator) -> None:
    """Improve the guesses in `filled`, by turns counting tables for this graph and drawing from them."""
    if filled is not found.cells:
        network = _blank(found.domain, graph)
        missing = np.isnan(found.cells)
        for _ in range(8):
            redraw(_counted(network, filled, 1.0).tables, filled, missing, 2, rng)


def _blank(domain: Domain, graph: Parents) -> Network:
    scopes = [(*parents, v) for v, parents in enumerate(graph)]
    sizes = [table_size(domain.cards, scope) for scope in scopes]
    what = f"A table of {format_count(max(sizes))} entries for {domain.names[sizes.index(max(sizes))]!r}"
    require_memory(64 * sum(sizes), what, "Give it fewer parents.")
    uniform = Weights(np.repeat(1 / domain.cards, sizes))
    return Network(Factors(domain.cards, *flatten(scopes), offsets(sizes), uniform), directed=True)


def _counted(network: Network, filled: Floats, prior: float) -> Network:
    return estimate(network, entry_counts(network.tables, filled) + spread_over(network.tables, prior))


def _fitted(
    found: Dataset, filled: Floats, graph: Parents, prior: float, rng: np.random.Generator
) -> tuple[Network, Any]:
    network = _blank(found.domain, graph)
    tables = network.tables
    cases = Cases(network.tables, found.cells)
    checks = None if found.valid is None else Cases(tables, found.valid)
    if len(cases.hidden):
        network = estimate(network, rng.exponential(size=len(tables.weights)))
    elif not cases.complete:
        _refill(found, filled, graph, rng)
        network = _counted(network, filled, prior or 1.0)
    limits = (500, 1e-6, 4) if len(cases.hidden) else (50, 1e-4, 0)
    try:
        best = best_tables(network, cases, checks, spread_over(tables, prior), *limits, rng)
        return best.model, best.history
    except TooLarge:
        if len(cases.hidden):
            raise
        announce("this graph is too wide for exact EM, so its tables count sampled values in the missing cells")
        return _counted(network, filled, prior), None
