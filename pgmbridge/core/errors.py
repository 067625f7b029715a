"""The errors that pgmbridge raises. Each message names the cause in the user's terms and says what to do."""

from __future__ import annotations

import difflib
import functools
import math
import numbers
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class PGMError(Exception):
    """Base of every error that pgmbridge raises."""


class InvalidModel(PGMError, ValueError):
    """The parts given do not make a valid model."""


class InvalidQuery(PGMError, ValueError):
    """A question, its evidence or its data does not fit the model."""


class UnknownName(InvalidQuery, KeyError):
    """A variable or a state that the model does not have. Also a `KeyError`, as mappings promise."""

    __str__ = Exception.__str__


class ImpossibleEvidence(PGMError, ValueError):
    """The evidence has probability zero, so there is no posterior."""


class FormatError(PGMError, ValueError):
    """A file is malformed, or its format cannot hold the model."""


class TooLarge(PGMError):
    """The work would not fit the budget in `pgmbridge.settings`. `result` holds what a search had reached, if any."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class NotRepresentable(PGMError):
    """The target formalism cannot express this distribution."""


class NotConverged(PGMError):
    """An approximate run failed its own diagnostics. `result` holds what it had reached."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def listing(items: Iterable[object], limit: int = 8) -> str:
    """The first few items, quoted, for a message. An ellipsis never stands for just one."""
    head = list(map(repr, islice(items, limit + 2)))
    return ", ".join(head if len(head) < limit + 2 else [*head[:limit], "…"])


def nearest(wanted: object, valid: Iterable[object]) -> str:
    """The sentence " Did you mean 'x'?" if a valid name is close to `wanted`, or else nothing."""
    by_text = {str(name).casefold(): name for name in islice(valid, 20_000)}
    close = difflib.get_close_matches(str(wanted).casefold(), by_text, n=1)
    return f" Did you mean {by_text[close[0]]!r}?" if close else ""


def check_choice(what: str, value: object, valid: Iterable[str]) -> None:
    """Refuse an option that is not one of `valid`."""
    choices = list(valid)
    if value not in choices:
        raise InvalidQuery(f"Unknown {what} {value!r}: choose from {listing(choices, 20)}.{nearest(value, choices)}")


def check_count(name: str, value: Any, least: int = 1) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InvalidQuery(f"`{name}` must be a whole number of at least {least}, not {value!r}.")


def check_amount(name: str, value: Any, positive: bool = False) -> None:
    """Refuse an option that is not a finite number from zero up, or above zero if it must be `positive`."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf or (positive and value == 0):
        raise InvalidQuery(f"`{name}` must be a number {'above 0' if positive else 'of at least 0'}, not {value!r}.")


def takes_given(call: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Mark a public call whose evidence is `given`, so that `evidence=`, as other libraries say, gets a hint."""

    @functools.wraps(call)
    def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if "evidence" in kwargs:
            raise InvalidQuery(f"Evidence is called `given` here, as in {call.__name__}(given={{...}}).")
        return call(*args, **kwargs)

    return checked
