"""The table of routes between the five kinds of model, and `convert`, which follows it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from pgmbridge.converters.methods import (
    AddUnits,
    Diagram,
    Eliminate,
    Enumerate,
    Keep,
    Method,
    Recover,
    Reread,
    Trace,
    require_discrete,
)
from pgmbridge.converters.spn_to_bn import network_to_spn
from pgmbridge.core.arrays import offsets
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.core.ordering import find_cycle
from pgmbridge.graphs.triangulation import Order
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.factored import NetworkModel
from pgmbridge.models.markov import FactorGraph, MarkovNetwork
from pgmbridge.models.model import Model
from pgmbridge.models.rbm import RBM
from pgmbridge.models.spn import SPN

Kind = str | type[Model]
"""A formalism: "bn", "mn", "fg", "rbm" or "spn", in either case, or the class itself."""

KINDS: dict[str, type[Model]] = {cls.kind: cls for cls in (BayesianNetwork, MarkovNetwork, FactorGraph, RBM, SPN)}

_DENSE = 40  # a graph with this many edges per vertex has at least this treewidth, so a search for an order is futile


def convert(model: Model, kind: Kind, order: Order = None, tables: bool = False) -> Any:
    """The same distribution as a model of another kind, with the same partition function unless that is "bn".

    Args:
        kind: "bn", "mn", "fg", "rbm" or "spn".
        order: For a route that eliminates variables, all their names with the first to be eliminated first, or a
            heuristic such as "min-fill". By default a good order is searched for.
        tables: Whether to write the result's decision diagrams as tables, which can be exponentially larger.

    Raises:
        TooLarge: If the result would not fit the budget. `cost` tells beforehand.
        NotRepresentable: If the target is an RBM and the model has a zero or a variable that is not binary.

    >>> import pgmbridge as pb
    >>> spn = pb.convert(pb.catalog.asia(), "spn")
    >>> round(spn.query("lung", given={"xray": "yes"})["yes"], 4)
    0.4887
    """
    converted = route(model, kind, order).run()
    return tabulated(converted) if tables else converted


def route(model: Model, kind: Kind, order: Order = None) -> Method:
    """The method that converts a model, planned but not run."""
    check_model(model)
    name = kind.lower() if isinstance(kind, str) else next((k for k, cls in KINDS.items() if cls is kind), kind)
    check_choice("kind of model", name, KINDS)
    target = KINDS[str(name)]
    method = ROUTES[model.kind][target.kind](model, target, order)
    if order is not None and method.plan is None:
        raise InvalidQuery(f"The conversion from {model.kind} to {name} eliminates no variables, so it takes no order.")
    return method


def check_model(model: object) -> None:
    """Refuse anything but one of this package's models."""
    if not isinstance(model, Model):
        raise InvalidQuery(
            f"This takes a pgmbridge model, not a {type(model).__name__}. Get one from pgmbridge.load or from_pgmpy."
        )


def has_diagrams(model: Model) -> bool:
    return isinstance(model.structure, Network) and model.structure.diagrams is not None


def tabulated(model: Model) -> Model:
    """The model with a table in place of each decision diagram."""
    if not isinstance(network := model.structure, Network) or network.diagrams is None:
        return model
    require_discrete(model, "A table")
    return model.from_structure(model.variables, Network(network.tabulated(), None, network.directed), model.latent)


def _bayesian(model: Model, target: type[Model], order: Order) -> Method:
    """Eliminating would tabulate diagrams, so those that came from a Bayesian network are given back their arcs."""
    if order is None and model.kind == "bn":
        return Keep(model, target)
    if order is None and has_diagrams(model) and _is_conditional(model.structure):
        return Reread(model, target)
    return Eliminate(model, target, order)


def _recovering(otherwise: type[Method]) -> Callable[..., Method]:
    """Go by way of the SPN that a network's diagrams spell out, if they spell one out."""

    def choose(model: NetworkModel, target: type[Model], order: Order) -> Method:
        spn = network_to_spn(model) if order is None and has_diagrams(model) else None
        return otherwise(model, target, order) if spn is None else Recover(model, target, then=route(spn, target))

    return choose


def _cheaper(rbm: RBM, target: type[Model], order: Order) -> Method:
    """Enumerate the smaller layer, unless the weights are so sparse that tracing gives fewer edges."""
    listed, traced = Enumerate(rbm, target), Trace(rbm, target, order)
    if order is not None or not len(rbm.variables):
        return traced
    if rbm.weights.all() or np.count_nonzero(rbm.weights) >= _DENSE * len(rbm.variables):
        return listed
    return min(listed, traced, key=lambda method: method.forecast().size)


def _is_conditional(network: Any) -> bool:
    """Whether each factor is the distribution of a different variable given the rest of its scope, with no cycle."""
    scopes, tables = network.scopes, network.tables
    if not all(scopes) or sorted(scope[-1] for scope in scopes) != list(range(len(network.cards))):
        return False
    cards = tables.cards[tables.own]
    rows = offsets(np.repeat(cards, np.diff(tables.start) // cards))[:-1]
    if find_cycle({scope[-1]: scope[:-1] for scope in scopes}):
        return False
    return bool(np.all(np.abs(np.add.reduceat(tables.weights.linear, rows) - 1) < 1e-12))


_units, _traced = _recovering(AddUnits), _recovering(Trace)

ROUTES: dict[str, dict[str, Callable[..., Method]]] = {
    "bn":  {"bn": _bayesian, "mn": Reread,  "fg": Reread,  "rbm": _units,   "spn": _traced},
    "mn":  {"bn": _bayesian, "mn": Keep,    "fg": Reread,  "rbm": _units,   "spn": _traced},
    "fg":  {"bn": _bayesian, "mn": Reread,  "fg": Keep,    "rbm": _units,   "spn": _traced},
    "rbm": {"bn": Eliminate, "mn": Reread,  "fg": Reread,  "rbm": Keep,     "spn": _cheaper},
    "spn": {"bn": Diagram,   "mn": Diagram, "fg": Diagram, "rbm": AddUnits, "spn": Keep},
}  # fmt: skip
"""By source and then by target: the method, or a function that chooses it."""
