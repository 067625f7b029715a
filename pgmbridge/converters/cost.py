"""What exact inference or a conversion would take, worked out before anything large is allocated."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from pgmbridge.converters.rbm_to_spn import Enumerate
from pgmbridge.converters.reduced import TraceReduced
from pgmbridge.converters.reports import Report, Rows
from pgmbridge.converters.route import Forecast
from pgmbridge.converters.routes import Kind, check_model, route
from pgmbridge.core import costs
from pgmbridge.core.budget import format_bytes, format_count, settings
from pgmbridge.core.errors import InvalidQuery, TooLarge
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.graphs.treewidth import width_bound
from pgmbridge.graphs.triangulation import Order
from pgmbridge.inference.junction import slicing
from pgmbridge.inference.recovered import RecoveredEngine
from pgmbridge.models.factored import NetworkModel
from pgmbridge.models.model import Model

UNITS = {"bn": "entries", "mn": "entries", "fg": "entries", "rbm": "parameters", "spn": "edges"}
"""What the `size` of each kind counts. In a network, an edge of a decision diagram is an entry."""

_EDGE_BYTES = 32  # what an engine keeps for each number that the model stores
_TABLE_BYTES = 1000  # and a junction tree for each table and each marginal, however small
_VERDICTS = {True: "fits", False: "does not fit", None: "may fit, if the result is far below the bound"}


@dataclass(frozen=True, repr=False)
class Cost(Report):
    """A prediction of some work.

    Attributes:
        task: The work, in words.
        width: The width of the elimination, which bounds the treewidth from above; None if nothing is eliminated.
            For an SPN's plain tables, it is the width that other tools face.
        size: How many `unit`s are made: an int, or a float past 2^53.
        exact: Whether `size` is that number itself. Otherwise it is an upper bound.
        memory: Bytes, roughly, at the peak and for that size.
        fits: Whether the work is within `settings`; None if that depends on how far below the bound the result is.
    """

    task: str
    width: int | None
    size: float
    unit: str
    exact: bool
    memory: float
    fits: bool | None

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))

    def _heading(self) -> str:
        return self.task

    def _rows(self) -> Rows:
        bound = "" if self.exact else "at most "
        return [
            ("width", [] if self.width is None else [f"{self.width:,}"]),
            ("size", [f"{bound}{format_count(self.size)} {self.unit}"]),
            ("memory", [f"{bound or 'about '}{format_bytes(self.memory)}"]),
            ("budget", [_VERDICTS[self.fits]]),
        ]


def cost(
    model: Model, kind: Kind | None = None, order: Order = None, tables: bool = False, minimal: bool = False
) -> Cost:
    """Predict the width, size and memory of exact inference or of a conversion, without doing it.

    Args:
        model: A model of any kind.
        kind: The kind to convert to. Without it, the prediction is for exact inference.
        order: As for `convert`.
        tables: As for `convert`.
        minimal: As for `convert`.

    Returns:
        A `Cost`, which prints itself.

    Raises:
        NotRepresentable: If a variable or a table already shows that the conversion is impossible.
        InvalidQuery: If an option does not apply.

    Examples:
        >>> import pgmbridge as pb
        >>> predicted = pb.cost(pb.catalog.asia())
        >>> predicted.width, predicted.size, predicted.fits
        (2, 40, True)
    """
    check_model(model)
    if kind is None:
        if tables or minimal:
            raise InvalidQuery("`tables` and `minimal` are options of a conversion, so name the kind to convert to.")
        return _inference(model, order)
    chosen = route(model, kind, order, tables, minimal)
    task = f"Conversion: {model.title} → {chosen.target.title}"
    return _cost(task, chosen.width, chosen.forecast(), UNITS[chosen.target.kind])


def _inference(model: Model, order: Order) -> Cost:
    """Each engine works as the route to an SPN does, without recording anything."""
    if model.kind == "spn" and order is not None:
        raise InvalidQuery("Inference on an SPN eliminates no variables, so it takes no order.")
    if order is None and isinstance(model, NetworkModel) and isinstance(model.engine, RecoveredEngine):
        network = model.structure  # plain tables also get the width that a junction tree, as in other tools, would face
        width = None if network.diagrams is not None else width_bound(Hypergraph.of(network.tables))
        return _passes(model.engine.embedding.circuit.size, width)
    chosen = route(model, "spn", order)
    if (plan := chosen.reduced_plan if isinstance(chosen, TraceReduced) else chosen.plan) is not None:
        kept = _EDGE_BYTES * model.size + _TABLE_BYTES * (len(plan.home) + len(plan.order))
        forecast = Forecast(plan.size, slicing.Footprint(plan).memory + kept)
        predicted = _cost("Exact inference: a junction tree", plan.width, forecast, "entries")
        return replace(predicted, fits=_can_propagate(plan))
    if isinstance(chosen, Enumerate):
        terms = math.inf if chosen.width > 1000 else 2.0**chosen.width * len(model.variables)
        task = "Exact inference: enumeration of the smaller layer"
        predicted = _cost(task, chosen.width, Forecast(terms, _EDGE_BYTES * model.size), "terms")
        return replace(predicted, fits=predicted.fits and costs.seconds(logs=terms) <= settings.seconds)
    return _passes(model.size)


def _passes(edges: int, width: int | None = None) -> Cost:
    return _cost("Exact inference: passes over a circuit", width, Forecast(edges, _EDGE_BYTES * edges), "edges")


def _can_propagate(plan: Plan) -> bool:
    """Whether the junction tree is within the budgets of memory and time, whole or in slices."""
    try:
        slicing.cutset(plan, plan.graph.cards > 1, merged=True)
    except TooLarge:
        return False
    return True


def _cost(task: str, width: int | None, forecast: Forecast, unit: str) -> Cost:
    size, memory, exact, least = forecast
    fits = True if memory <= settings.memory else None if least <= settings.memory else False
    return Cost(task, width, int(size) if size < 2**53 else float(size), unit, exact, float(memory), fits)
