"""Options that only some methods of a learner use."""

from __future__ import annotations

import inspect
from collections.abc import Callable

from pgmbridge.core.errors import InvalidQuery


def refuse_unused(call: Callable[..., object], when: str, **options: object) -> None:
    """Refuse any of these keyword options of `call` that is not at its default, since it would do nothing."""
    defaults = inspect.unwrap(call).__kwdefaults__ or {}
    for name, value in options.items():
        if value is not defaults[name] and (defaults[name] is None or value != defaults[name]):
            raise InvalidQuery(f"`{name}` has no effect {when}. Leave it out.")
