"""Influence diagrams in files: the order of their decisions, and their place in a `.pgmb` file."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from pgmbridge.core.errors import FormatError, InvalidModel, InvalidQuery, listing
from pgmbridge.core.ordering import check_acyclic, topological_order
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.extensions.decisions.spmn import SPMN
from pgmbridge.io.labels import MALFORMED
from pgmbridge.io.source import Source
from pgmbridge.models.model import Model


def solved(diagram: InfluenceDiagram, order: Sequence[str] | None, where: str) -> SPMN:
    """The SPMN of a diagram that lists its decisions in no particular order. `where` begins each message."""
    if not diagram.utilities:
        raise FormatError(f"{where}: It has decisions, but no utility node by which to judge them.")
    if order is not None and sorted(order) != sorted(diagram.decisions):
        raise InvalidQuery(f"{where}: The order must name each decision once: {listing(diagram.decisions, 20)}.")
    try:
        order = _order(diagram, where) if order is None else order
        return SPMN.from_network(diagram.network, {name: diagram.decisions[name] for name in order}, diagram.utilities)
    except InvalidModel as error:
        raise InvalidModel(f"{where}: {error}") from None


def _order(diagram: InfluenceDiagram, where: str) -> list[str]:
    """Each decision after those that have a path to it.

    Two that no path joins can be taken in turn if the later sees all that the earlier saw, since it could have worked
    out the earlier choice anyway. Otherwise the order decides what each knows, and with that the result.
    """
    parents = diagram.parents
    check_acyclic(parents)
    earlier: dict[str, set[str]] = {}
    known: dict[str, set[str]] = {}
    for name in topological_order(parents):
        earlier[name] = set().union(*(earlier[p] | ({p} & diagram.decisions.keys()) for p in parents[name]))
        if name in diagram.decisions:
            seen = {v for decision in (name, *earlier[name]) for v in parents[decision]}
            known[name] = seen - diagram.decisions.keys()
    order = sorted(diagram.decisions, key=lambda name: (len(known[name]), len(earlier[name])))
    open_pairs = [(first, second) for first, second in pairwise(order) if first not in earlier[second]]
    for first, second in open_pairs:
        if not known[first] <= known[second]:
            raise FormatError(
                f"{where}: It leaves the order of the decisions {first!r} and {second!r} open, and the later one would "
                "learn what the earlier saw. Add an arc from the earlier to the later, or list the decisions with "
                "order=[...] (pgmbridge decide --order)."
            )
    if open_pairs:
        warnings.warn(
            f"{where} leaves the order of the decisions {listing(open_pairs[0])} open. They are taken as "
            f"{listing(order, 20)}, in which none learns more than its arcs show.",
            stacklevel=4,
        )
    return order


def to_checkpoint(spmn: SPMN) -> tuple[Model, dict[str, Any], dict[str, np.ndarray]]:
    """The model, the state and the arrays under which a `.pgmb` file holds an SPMN."""
    if (diagram := spmn.diagram) is None:
        return spmn.as_sums, {"decisions": spmn.decisions, "utilities": spmn.utilities}, {}
    scopes = {name: scope for name, (scope, _) in diagram.utilities.items()}
    tables = {f"utility{i}": table.ravel() for i, (_, table) in enumerate(diagram.utilities.values())}
    return diagram.network, {"decisions": diagram.decisions, "utilities": scopes}, tables


def from_checkpoint(source: Source, model: Any, state: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> SPMN:
    """The inverse of `to_checkpoint`."""
    try:
        if model.kind == "spn":
            return SPMN.from_sums(model, state["decisions"], state["utilities"])
        utilities = {name: (scope, arrays[f"utility{i}"]) for i, (name, scope) in enumerate(state["utilities"].items())}
        return SPMN.from_network(model, state["decisions"], utilities)
    except MALFORMED as error:
        raise source.error(f"Its decisions and utilities do not follow the .pgmb format ({error}).") from None
