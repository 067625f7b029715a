"""The checks on the options of an approximate method."""

from __future__ import annotations

from typing import Any

from pgmbridge.core.errors import check_amount, check_count


def whole(name: str, value: Any, least: int = 1) -> int:
    """An option that counts something, checked. It may be written as 1e5."""
    count = int(value) if isinstance(value, float) and value.is_integer() else value
    check_count(name, count, least)
    return int(count)


def positive(name: str, value: Any) -> float:
    """An option that measures something, checked."""
    check_amount(name, value, positive=True)
    return float(value)
