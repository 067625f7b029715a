"""State labels as JSON values that keep their types."""

from __future__ import annotations

import datetime
import json
import math
from typing import Any

import numpy as np

from pgmbridge.core.errors import FormatError, InvalidModel
from pgmbridge.io.source import Source

MALFORMED = (AttributeError, IndexError, KeyError, OverflowError, RecursionError, TypeError, ValueError)
"""What taking a JSON value apart raises when it has another shape than expected."""


def label_to_json(label: Any) -> Any:
    """Strings, finite numbers, Booleans and None are themselves, a tuple is a list, and any other type is tagged.

    >>> label_to_json((1, "a", math.inf))
    [1, 'a', {'float': 'inf'}]
    """
    match label:
        case np.generic():
            return label_to_json(label.item())
        case float() if not math.isfinite(label):
            return {"float": str(label)}
        case str() | int() | float() | None:
            return label
        case tuple():
            return [label_to_json(item) for item in label]
        case bytes():
            return {"bytes": label.hex()}
    import pandas as pd

    match label:
        case pd.Interval():
            return {"interval": [label_to_json(label.left), label_to_json(label.right), label.closed]}
        case pd.Timestamp():
            return {"timestamp": label.isoformat()}
        case datetime.date():
            return {"datetime" if isinstance(label, datetime.datetime) else "date": label.isoformat()}
    raise FormatError(
        f"No file can hold the label {label!r}, of type {type(label).__name__}. Labels in files are strings, numbers, "
        "Booleans, None, bytes, dates, pandas intervals, or tuples of these."
    )


def label_from_json(value: Any) -> Any:
    """The inverse of `label_to_json`."""
    match value:
        case list():
            return tuple(map(label_from_json, value))
        case {"float": str(text)}:
            return float(text)
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"interval": [left, right, closed]}:
            import pandas as pd

            return pd.Interval(label_from_json(left), label_from_json(right), closed)
        case {"timestamp": text}:
            import pandas as pd

            return pd.Timestamp(text)
        case {"datetime": text}:
            return datetime.datetime.fromisoformat(text)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case dict():
            raise InvalidModel(f"A label has the unknown type {next(iter(value), '')!r}.")
    return value


def parse_json(source: Source, text: str | bytes, what: str, line: int = 0) -> Any:
    """The value of some JSON from a file. `line` is where it stands, unless it is the whole file."""
    try:
        return json.loads(text)
    except RecursionError:
        raise source.error(f"{what} is nested too deeply.", line=line) from None
    except ValueError as error:
        is_cut = getattr(error, "pos", 0) >= len(text.rstrip()) - 4 or "Unterminated" in str(error)
        cause = f"{what} is not valid JSON ({getattr(error, 'msg', error)}).{' It may be cut short.' if is_cut else ''}"
        raise source.error(cause, line=line or getattr(error, "lineno", 0)) from None
