"""Slips in a column of labels, each of which would otherwise add a state that nobody meant."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pgmbridge.data.cells import NUMBER
from pgmbridge.io.source import excerpt

NOTE = re.compile(r"(?:[*#]\S*|\S+:) ")
"""How a remark below a table begins."""

_MANY_NUMBERS = 20  # with more different numbers than this for each word, they are measurements
_UNIT = re.compile(r"\(\D*\)|\[\D*\]")
_TOTAL = re.compile(r"(?:grand )?totals?:?", re.IGNORECASE)


class Slip(NamedTuple):
    """Labels that look like a mistake, and why.

    Attributes:
        once: Whether it is a mistake only if it occurs once.
        last: Whether it is a mistake only in the last row.
    """

    labels: tuple[str, ...]
    cause: str
    once: bool = False
    last: bool = False


def slips(labels: Sequence[str]) -> Iterator[Slip]:
    """What is suspect among the different labels of one column.

    >>> [slip.labels for slip in slips(["yes", "no", "Yes", "Total"])]
    [('Total',), ('yes', 'Yes')]
    """
    words = [label for label in labels if not NUMBER.fullmatch(label)]
    for word in words:
        if _TOTAL.fullmatch(word):
            yield Slip((word,), f"{word!r} marks a row of totals. Delete it.", once=True, last=True)
    yield from _stray_words(labels, words)
    yield from _near_duplicates(words)


def _stray_words(labels: Sequence[str], words: Sequence[str]) -> Iterator[Slip]:
    numbers = len(labels) - len(words)
    if not words or numbers <= len(words) or any(word.isdecimal() for word in words):
        return
    cause = f"{excerpt(words[0])} stands among numbers. Correct it, or empty the cell if its value is missing."
    if numbers > _MANY_NUMBERS * len(words):
        yield Slip(tuple(words), cause)
    elif len(words) == 1 and _UNIT.fullmatch(words[0]):
        yield Slip(tuple(words), f"{words[0]!r} looks like a unit among numbers. Delete its row.", once=True)
    elif len(words) == 1 and any("." in label for label in labels if label != words[0]):
        yield Slip(tuple(words), cause, once=True)


def _near_duplicates(words: Sequence[str]) -> Iterator[Slip]:
    """`Yes` beside `yes` or `Yes.`. Short codes and genotypes, such as `Aa` and `AaBb`, are exempt."""
    spellings: dict[str, list[str]] = {}
    for word in words:
        if len(word) > 2 or word.lower() == "no":
            spellings.setdefault(unicodedata.normalize("NFKC", word).lower().rstrip("."), []).append(word)
    for alike in spellings.values():
        if len(alike) > 1 and all(word in (word.lower(), word.upper(), word.title()) for word in alike):
            yield Slip(
                tuple(alike), f"{alike[0]!r} and {alike[1]!r} differ only in letter case or typing. Spell them alike."
            )
