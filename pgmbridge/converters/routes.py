"""The table of routes between the five kinds of model, and `convert`, which follows it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeVar, overload

import numpy as np

from pgmbridge.converters.bn_to_spn import Trace
from pgmbridge.converters.minimal.route import Minimize
from pgmbridge.converters.mn_to_bn import Eliminate
from pgmbridge.converters.rbm_to_spn import Enumerate
from pgmbridge.converters.reduced import tracing_route
from pgmbridge.converters.reread import Keep, Reread
from pgmbridge.converters.route import Route, has_diagrams
from pgmbridge.converters.spn_to_bn import AddDiagrams, Recover, network_to_spn
from pgmbridge.converters.to_rbm import AddUnits
from pgmbridge.converters.to_tables import Tabulate
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.graphs.triangulation import Order
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.factored import NetworkModel
from pgmbridge.models.markov import FactorGraph, MarkovNetwork
from pgmbridge.models.model import Model
from pgmbridge.models.rbm import RBM
from pgmbridge.models.spn import SPN

M = TypeVar("M", bound=Model)

Kind = str | type[Model]
"""A formalism: "bn", "mn", "fg", "rbm" or "spn", in either case, or the class itself."""

KINDS: dict[str, type[Model]] = {cls.kind: cls for cls in (BayesianNetwork, MarkovNetwork, FactorGraph, RBM, SPN)}

_DENSE = 40  # a graph with this many edges per vertex has at least this treewidth, so a search for an order is futile


@overload
def convert(
    model: Model, kind: Literal["bn"], order: Order = ..., tables: bool = ..., minimal: bool = ...
) -> BayesianNetwork: ...
@overload
def convert(model: Model, kind: Literal["mn"], order: Order = ..., tables: bool = ...) -> MarkovNetwork: ...
@overload
def convert(model: Model, kind: Literal["fg"], order: Order = ..., tables: bool = ...) -> FactorGraph: ...
@overload
def convert(model: Model, kind: Literal["rbm"]) -> RBM: ...
@overload
def convert(model: Model, kind: Literal["spn"], order: Order = ...) -> SPN: ...
@overload
def convert(model: Model, kind: type[M], order: Order = ..., tables: bool = ..., minimal: bool = ...) -> M: ...
@overload
def convert(model: Model, kind: str, order: Order = ..., tables: bool = ..., minimal: bool = ...) -> Model: ...
def convert(model: Model, kind: Kind, order: Order = None, tables: bool = False, minimal: bool = False) -> Model:
    """Write a model's distribution, exactly, as a model of another kind.

    Args:
        model: A model of any kind.
        kind: "bn", "mn", "fg", "rbm" or "spn", or the class.
        order: For a route that eliminates variables, all their names with the first to be eliminated first, or a
            heuristic such as "min-fill". By default a good order is searched for. Continuous variables and counts
            always go first.
        tables: For "bn", "mn" and "fg": whether the result must have plain tables and no decision diagram.
        minimal: For "bn": whether to give plain tables over the model's own variables, with no arc that could be
            removed. It is worked out from the numbers alone, so a round trip ends with the network that it began with.

    Returns:
        A model with the same distribution and, unless it is a Bayesian network, the same partition function.

    Raises:
        TooLarge: If the result would not fit the budget. `cost` tells beforehand.
        NotRepresentable: If the target is an RBM and the model has a zero or a variable that is not binary, or if
            tables are needed and a variable is not discrete.
        InvalidQuery: If an option does not apply to the route.

    Examples:
        >>> import pgmbridge as pb
        >>> spn = pb.convert(pb.catalog.asia(), "spn")
        >>> round(spn.query("lung", given={"xray": "yes"})["yes"], 4)
        0.4887
        >>> pb.convert(spn, "bn", minimal=True).parents["either"]
        ('tub', 'lung')
    """
    return route(model, kind, order, tables, minimal).run()


def route(model: Model, kind: Kind, order: Order = None, tables: bool = False, minimal: bool = False) -> Route:
    """The route that `convert` takes, planned but not run."""
    check_model(model)
    target = class_of(kind)
    if minimal:
        return _minimal(model, target, order)
    if tables and not issubclass(target, NetworkModel):
        raise InvalidQuery(f"An {target.title} has no tables, so tables=True applies only to 'bn', 'mn' and 'fg'.")
    chosen = ROUTES[model.kind][target.kind](model, target, order)
    if order is not None and chosen.plan is None:
        raise InvalidQuery(
            f"The conversion from {model.kind} to {target.kind} eliminates no variables, so it takes no order."
        )
    if tables and chosen.plan is None and (model.kind == "spn" or has_diagrams(model)):
        return Tabulate(model, target)
    return chosen


def class_of(kind: Kind) -> type[Model]:
    """The class that a user's `kind` stands for."""
    if isinstance(kind, type) and kind in KINDS.values():
        return kind
    name = kind.lower() if isinstance(kind, str) else kind
    check_choice("kind of model", name, KINDS)
    return KINDS[str(name)]


def check_model(model: object) -> None:
    """Refuse anything but one of this package's models."""
    if not isinstance(model, Model):
        raise InvalidQuery(
            f"This takes a pgmbridge model, not a {type(model).__name__}. Get one from pgmbridge.load or from_pgmpy."
        )


def _to_bn(model: NetworkModel, target: type[Model], order: Order) -> Route:
    """Eliminating would tabulate diagrams, so those that came from a Bayesian network are given back their arcs."""
    if order is None and model.kind == "bn":
        return Keep(model, target)
    if order is None and has_diagrams(model) and model.structure.is_conditional:
        return Reread(model, target)
    return Eliminate(model, target, order)


def _minimal(model: Model, target: type[Model], order: Order) -> Route:
    if target.kind != "bn":
        raise InvalidQuery(f"minimal=True removes arcs, so it applies only to 'bn' and not to {target.kind!r}.")
    if order is not None:
        raise InvalidQuery("minimal=True finds the order of the variables itself, so it takes none.")
    if isinstance(model, NetworkModel) and has_diagrams(model) and (spn := network_to_spn(model)) is not None:
        return Recover(model, target, then=_minimal(spn, target, None))
    return Minimize(model, target)


def _recovering(otherwise: Callable[..., Route]) -> Callable[..., Route]:
    """Go by way of the SPN that a network encodes, if it encodes one."""

    def choose(model: NetworkModel, target: type[Model], order: Order) -> Route:
        spn = network_to_spn(model) if order is None else None
        return otherwise(model, target, order) if spn is None else Recover(model, target, then=route(spn, target))

    return choose


def _from_rbm(rbm: RBM, target: type[Model], order: Order) -> Route:
    """Enumerate the smaller layer, unless the weights are so sparse that tracing gives fewer edges."""
    traced = Trace(rbm, target, order)
    if order is not None or not len(rbm.variables):
        return traced
    enumerated = Enumerate(rbm, target)
    if rbm.weights.all() or np.count_nonzero(rbm.weights) >= _DENSE * len(rbm.variables):
        return enumerated
    return min(enumerated, traced, key=lambda candidate: candidate.forecast().size)


_to_rbm = _recovering(AddUnits)
_to_spn = _recovering(tracing_route)

ROUTES: dict[str, dict[str, Callable[..., Route]]] = {
    "bn":  {"bn": _to_bn,      "mn": Reread,      "fg": Reread,      "rbm": _to_rbm,  "spn": _to_spn},
    "mn":  {"bn": _to_bn,      "mn": Keep,        "fg": Reread,      "rbm": _to_rbm,  "spn": _to_spn},
    "fg":  {"bn": _to_bn,      "mn": Reread,      "fg": Keep,        "rbm": _to_rbm,  "spn": _to_spn},
    "rbm": {"bn": Eliminate,   "mn": Reread,      "fg": Reread,      "rbm": Keep,     "spn": _from_rbm},
    "spn": {"bn": AddDiagrams, "mn": AddDiagrams, "fg": AddDiagrams, "rbm": AddUnits, "spn": Keep},
}  # fmt: skip
"""By source and then by target: the route, or a function that chooses it."""
