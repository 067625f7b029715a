"""The labels around a model's questions about probability: what goes down to the engine, and what comes back."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, TooLarge, check_choice, listing
from pgmbridge.core.evidence import Evidence, Given, no_distribution
from pgmbridge.core.factors import table_size
from pgmbridge.core.mixture import Mixture
from pgmbridge.core.table import Table, table_of
from pgmbridge.core.variables import Domain, Names
from pgmbridge.inference.engine import Engine

if TYPE_CHECKING:
    from pgmbridge.models.model import Model


def is_exact(method: str, options: dict[str, Any]) -> bool:
    """Whether to use the exact engine. It accepts `n` and `seed`, so that one loop can try every method."""
    if method != "exact":
        return False
    for name in options:
        check_choice("option for the exact method", name, ("n", "seed"))
    return True


def target_positions(domain: Domain, targets: Names) -> list[int]:
    """The positions of a query's targets, whose joint posterior must be one that can be written down."""
    positions = domain.asked(targets)
    if len(positions) == 1:
        return positions
    if not positions:
        raise InvalidQuery("A query needs at least one target. `marginals` answers for every variable.")
    if unbounded := [domain.names[i] for i in positions if not domain.cards[i]]:
        raise InvalidQuery(f"A joint table needs discrete variables. Query {listing(unbounded)} alone.")
    entries = table_size(domain.cards, positions)
    require_memory(32 * entries, f"A joint table of {format_count(entries)} entries", "Name fewer targets.")
    if len(positions) > 64:
        raise InvalidQuery(f"A table has at most 64 axes, and {len(positions)} targets were named.")
    return positions


def posterior(model: Model, positions: list[int], evidence: Evidence) -> Table | Mixture:
    """The exact posterior of the targets, with a point along the axis of each observed one."""
    engine = model.engine
    axes = [model.variables.ordered[i] for i in positions]
    if not axes[0].states:
        return Mixture(axes[0], engine.mixture(positions[0], evidence))
    if len(positions) == 1 and math.isnan(evidence.values[positions[0]]):
        return table_of(axes, engine.joint(positions, evidence), "probability")
    free = [i for i in positions if math.isnan(evidence.values[i])]
    if not free and engine.log_weight(evidence) == -math.inf:
        raise ImpossibleEvidence
    cards = model.variables.cards
    table = np.zeros(cards[positions])
    where = tuple(slice(None) if i in free else int(evidence.values[i]) for i in positions)
    table[where] = engine.joint(free, evidence).reshape(cards[free]) if free else 1.0
    return table_of(axes, table, "probability")


def valid_circuit(model: Model) -> Circuit:
    """An SPN's structure, by way of its engine, which refuses one that is not complete and decomposable."""
    return cast(Circuit, model.engine.structure)


def normalizable(engine: Engine) -> Engine:
    """An engine whose log weights, less its log partition function, are this one's log-probabilities."""
    try:
        if engine.log_partition == -math.inf:
            raise no_distribution()
    except TooLarge as error:
        raise TooLarge(f"A probability needs the model's partition function, which is out of reach. {error}") from None
    return engine.near_normalized


def with_way_out(error: TooLarge, method: str, other: str) -> TooLarge:
    """The refusal of an exact call, with the `other` method that this call has for a model of any width."""
    if method == "exact":
        error.args = (f"{error} Observe more variables, or use the approximate method={other!r}.",)
    return error


def impossible(domain: Domain, given: Given) -> Exception:
    """The error for evidence of probability zero, in the user's words."""
    if given is None or not len(given):
        return no_distribution()
    shown = [f"{name}={value}" for name, value in given.items()]
    if len(shown) > 12:
        shown[12:] = ["…"]
    advice = "Remove or correct an observation."
    for name, value in given.items():
        if domain.ordered[domain.position(name)].kind == "count" and isinstance(value, float) and value % 1 > 0:
            advice = f"{name!r} is a count: round it, or learn with types={{{name!r}: 'continuous'}}."
    return ImpossibleEvidence(
        f"The evidence {', '.join(shown)} has probability zero under this model, so there is no posterior. {advice}"
    )
