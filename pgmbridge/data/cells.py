"""What the text in a cell means: a number, a missing value or a label. Files and DataFrames share these rules."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from pgmbridge.core.data import BLANKS, DASHES, MISSING_TEXT

NUMBER = re.compile(r"[+-]?(?:(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf)")
"""A number as Python writes it. One with leading zeros, such as 007, is a code."""

_SPACE = " '’\u00a0\u202f"
_GROUPED = {
    ".": re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(?:[,{_SPACE}][0-9]{{3}})+(?:\.[0-9]+)?"),
    ",": re.compile(rf"[+-]?[1-9][0-9]{{0,2}}(?:[.{_SPACE}][0-9]{{3}})+(?:,[0-9]+)?"),
}
_FORMULA = re.compile(r"(?![+-]?[0-9.]+(?:[eE][+-]?[0-9]+)?\Z)[=+\-@]")


def tidy(text: str) -> str:
    """A cell without padding and with each accent joined to its letter, unless it is `guarded` against that."""
    is_guarded = text[:1] == "'" and text != unguarded(text)
    return text if is_guarded else unicodedata.normalize("NFC", text.strip())


def numeral(text: str, decimal: str) -> str | None:
    """A number that is written with this decimal mark, as Python writes it; None if the text is no such number.

    >>> numeral("1.200", "."), numeral("1.200", ","), numeral("0,5", ".")
    ('1.200', '1200', None)
    """
    if NUMBER.fullmatch(text) and (decimal == "." or "." not in text):
        return text
    text = text.replace("−", "-")
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(f"[^-+0-9{decimal}]", "", text)
    elif decimal == "," and "." in text:
        return None
    text = text.replace(decimal, ".")
    return text if NUMBER.fullmatch(text) else None


def is_numeral(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return bool(numeral(text, ".") or numeral(text, ","))


def numbers_among(values: Iterable[Any]) -> list[str]:
    """The texts of a column's numbers or Booleans, if all else in it may stand for a gap; otherwise none."""
    texts = [str(value) for value in values if value not in MISSING_TEXT]
    return texts if all(is_numeral(text) or text.lower() in ("true", "false") for text in texts) else []


def missing_texts(columns: Collection[Collection[Any]]) -> list[frozenset[str]]:
    """For each column of a table, given as its different values, the texts in it that stand for a missing value.

    `NA`, `NULL`, `-` and their like are labels too. One that stands among numbers or Booleans can only be a gap, and
    that shows what it means in the other columns. `None` is a gap only in its column, and not among whole numbers.

    >>> [sorted(texts) for texts in missing_texts([["1.5", "NA"], ["f", "NA", "NULL", "?"]])]
    [['NA'], ['?', 'NA']]
    """
    markers = [MISSING_TEXT.intersection(values) for values in columns]
    everywhere = set(BLANKS)
    none_is_a_gap = [False] * len(columns)
    for i, (values, found) in enumerate(zip(columns, markers, strict=True)):
        if found - BLANKS and (numbers := numbers_among(values)):
            everywhere |= found - {"None"} - (DASHES if len(numbers) <= 2 else set())
            none_is_a_gap[i] = not all(number.lstrip("+-").isdecimal() for number in numbers)
    return [
        (found & (everywhere | {"None"} if none else everywhere)) - (DASHES if "+" in values else set())
        for values, found, none in zip(columns, markers, none_is_a_gap, strict=True)
    ]


def in_quotes(text: str) -> str:
    """The text as a quoted cell."""
    return '"' + text.replace('"', '""') + '"'


def guarded(label: str, among_numbers: bool = False) -> str:
    """The label with an apostrophe before it if a spreadsheet would run it, or `load_data` would read something else.

    >>> guarded("=1+1"), guarded("-2.5"), guarded("?"), guarded("NA"), guarded("NA", among_numbers=True)
    ("'=1+1", '-2.5', "'?", 'NA', "'NA")
    """
    return "'" + label if _is_misread(label.lstrip("'"), among_numbers or label.startswith("'")) else label


def unguarded(text: str) -> str:
    """The inverse of `guarded`."""
    return text[1:] if text.startswith("'") and _is_misread(text.lstrip("'"), among_numbers=True) else text


def _is_misread(label: str, among_numbers: bool) -> bool:
    if label in BLANKS or label != unicodedata.normalize("NFC", label.strip()) or _FORMULA.match(label):
        return True
    if among_numbers and is_numeral(label):  # it would come back as a number, so that must be written the same
        return not (re.fullmatch("0|-?[1-9][0-9]*", label) or (NUMBER.fullmatch(label) and label == str(float(label))))
    return among_numbers and label in MISSING_TEXT
