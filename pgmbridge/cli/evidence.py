"""Evidence on the command line: `xray=yes`, `sky=sun|rain` and `age>50`."""

from __future__ import annotations

import math
import re
from typing import Any

import pgmbridge as pb
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.variables import Variable

_OPERATOR = re.compile(r"[<>]=?|=")


def assignments(model: pb.Model | pb.SPMN, texts: list[str] | None, events: bool = False) -> dict[str, Any]:
    """What texts such as `xray=yes` or `xray=yes,smoke=no` say. A name or a state may itself hold any of the signs.

    With `events`, states that are joined by `|` make a set, and all comparisons of one variable make a range.
    """
    found: dict[str, Any] = {}
    comparisons: dict[str, list[tuple[str, float]]] = {}
    for part in (part for text in texts or [] for part in _parts(model, text)):
        name, operator, state = _read(model, part)
        variable = model.variables[name]
        if operator != "=" and not events:
            raise InvalidQuery(f"A range does not apply here. Write NAME=STATE, not {part!r}.")
        if operator != "=":
            comparisons.setdefault(name, []).append((operator, Variable(name, kind="continuous").encode(state)))
            continue
        is_set = events and "|" in state and variable.find(state) is None
        value = {_value(variable, item.strip()) for item in state.split("|")} if is_set else _value(variable, state)
        if found.setdefault(name, value) != value:
            raise InvalidQuery(f"Variable {name!r} is given both as {found[name]!r} and as {value!r}.")
    if both := sorted(found.keys() & comparisons):
        raise InvalidQuery(f"Variable {both[0]!r} is given both a value and a range.")
    return found | {name: _interval(name, own) for name, own in comparisons.items()}


def _parts(model: pb.Model | pb.SPMN, text: str) -> list[str]:
    is_one = exact_reading(model, text) or len(_OPERATOR.findall(text)) < 2
    return [text] if is_one else text.split(",")


def exact_reading(model: pb.Model | pb.SPMN, text: str) -> tuple[str, str, str] | None:
    """The reading in which a text is just a name, `=` and one of its states."""
    for sign in re.finditer("=", text):
        name = text[: sign.start()]
        if name in model.variables and model.variables[name].find(text[sign.end() :]) is not None:
            return name, "=", text[sign.end() :]
    return None


def _read(model: pb.Model | pb.SPMN, text: str) -> tuple[str, str, str]:
    readings = [(text[: s.start()].strip(), s[0], text[s.end() :].strip()) for s in _OPERATOR.finditer(text)]
    if not readings:
        raise InvalidQuery(
            f"Write each observation as NAME=STATE, such as xray=yes, not {text!r}. A range or a set needs quotes, "
            'as in "age>50" or "sky=sun|rain".'
        )
    return exact_reading(model, text) or next(
        (reading for reading in readings if reading[0] in model.variables), readings[0]
    )


def _value(variable: Variable, text: str) -> Any:
    """A number stays as it is written, since a count of 2.5 is impossible and not 2."""
    number = variable.encode(text)
    return variable.decode(number) if number % 1 == 0 else number


def _interval(name: str, comparisons: list[tuple[str, float]]) -> Any:
    import pandas as pd

    low, is_above = max([(-math.inf, True), *((x, sign == ">") for sign, x in comparisons if sign[0] == ">")])
    high, has_high = min([(math.inf, False), *((x, sign == "<=") for sign, x in comparisons if sign[0] == "<")])
    if low > high:
        raise InvalidQuery(f"No value of {name!r} is both above {low:g} and below {high:g}.")
    return pd.Interval(low, high, (("left", "both"), ("neither", "right"))[is_above][has_high])
