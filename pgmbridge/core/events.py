"""Sets and ranges of values, as the user writes them in evidence: `{"sun", "rain"}` or `pd.Interval(50, np.inf)`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.ranges import Range, range_of
from pgmbridge.core.variables import Variable


def is_event(value: object) -> bool:
    """Whether this is a set or a pandas Interval. A set may hold Intervals."""
    return isinstance(value, set | frozenset) or _is_interval(value)


def event_text(event: Any) -> str:
    """An event as users write it, in an order that does not change from run to run."""
    return str(event) if _is_interval(event) else "{" + ", ".join(sorted(map(str, event))) + "}"


def allowed_states(variable: Variable, event: Any) -> Floats:
    """1 for each state of a discrete variable that is in the event, and 0 for the others."""
    allowed = np.zeros(len(variable.states))
    for member in _members(variable, event):
        if _is_interval(member) and variable.find(member) is None:
            allowed[[_lies_in(variable, state, member) for state in variable.states]] = 1.0
        else:
            allowed[variable.code(member)] = 1.0
    return allowed


def allowed_intervals(variable: Variable, event: Any) -> Floats:
    """The values of a continuous variable or a count that are in the event, as rising rows of (least, greatest)."""
    merged: list[list[float]] = []
    for low, high in sorted(_ends(variable, member) for member in _members(variable, event)):
        if merged and low <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    return np.array(merged)


def _is_interval(value: object) -> bool:
    return hasattr(value, "closed_left")  # so that pandas need not be imported


def _members(variable: Variable, event: Any) -> list[Any]:
    members = [event] if _is_interval(event) else list(event)
    if not members or any(_is_interval(member) and member.is_empty for member in members):
        raise InvalidQuery(f"The evidence on {variable.name!r} has an empty set or range: {event}.")
    return members


def _lies_in(variable: Variable, state: Any, interval: Any) -> bool:
    """A state that is itself a range must lie wholly inside or outside. One that is text is read as a number."""
    if (own := range_of(state)) and (asked := range_of(interval)):
        inside = asked[0] <= own[0] and own[1] <= asked[1]
        if not inside and asked[0] <= own[1] and own[0] <= asked[1]:
            raise InvalidQuery(f"The range {interval} cuts through the state {state} of {variable.name!r}.")
        return inside
    try:
        return bool((float(state) if isinstance(state, str) else state) in interval)
    except (TypeError, ValueError):
        raise InvalidQuery(
            f"The range {interval} does not apply to {variable.name!r}, whose states are {listing(variable.states)}. "
            "Give a set of states."
        ) from None


def _ends(variable: Variable, member: Any) -> Range:
    """The least and the greatest float in a range. A single number is both."""
    if not _is_interval(member):
        return variable.encode(member), variable.encode(member)
    if (ends := range_of(member)) is None or member.left == math.inf or member.right == -math.inf:
        raise InvalidQuery(f"Variable {variable.name!r} takes finite numbers, and the range {member} holds none.")
    return ends
