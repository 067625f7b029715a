"""Where a table begins in its file, and whether its first row holds names or a case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from pgmbridge.core.data import MISSING_TEXT
from pgmbridge.core.variables import Domain
from pgmbridge.data.cells import NUMBER, in_quotes, is_numeral, tidy

SAMPLE = 60
"""How many rows at the top of a file decide its layout."""


class Row(NamedTuple):
    """A row of a file that is not empty, with its first and last lines. `text` is the row as the file has it."""

    line: int
    last_line: int
    cells: list[str]
    text: str

    @property
    def filled(self) -> list[int]:
        """The positions of the cells that are not empty."""
        return [i for i, cell in enumerate(self.cells) if cell.strip()]

    def quotes(self, cell: str) -> bool:
        return in_quotes(cell) in self.text


def title_rows(rows: Sequence[Row], variables: Domain) -> int:
    """How many rows stand above the table: a title, or comments."""
    width = Counter(row.filled[-1] + 1 for row in reversed(rows)).most_common(1)[0][0]
    widest = max(len(row.cells) for row in rows[len(rows) // 2 :])
    for i, row in enumerate(rows[:-1]):
        if any(cell.strip() in variables for cell in row.cells) and len(row.cells) >= width:
            return i
        lone = row.filled == [0] and width > 1 and not is_numeral(row.cells[0])
        if len(row.cells) < width or lone:
            continue
        if not is_set_apart(row, rows[i + 1]) or _is_numeric(row):
            return i
        fits = len(row.filled) >= width - (row.filled[0] == 1) and len(row.cells) <= widest
        if fits and not (is_header(rows[i + 1 :]) and _signs(rows[i + 1 :]).of_names):
            return i
    return len(rows) - 1


def is_set_apart(row: Row, below: Row) -> bool:
    """Whether a row is marked as a comment, or has an empty line below it."""
    return row.text.startswith(("#", "sep=")) or below.line > row.last_line + 1


def is_header(rows: Sequence[Row]) -> bool | None:
    """Whether the first of these rows holds names; None if it could as well be a case."""
    first = rows[0]
    if _has_quoted_names(rows):
        return True
    signs = _signs(rows)
    if _is_numeric(first):
        names = first.cells[not first.cells[0] :]
        if names != [str(i) for i in range(len(names))]:
            return False
        return None if signs.repeats == len(names) else True  # pandas numbers its columns so
    return True if signs.word_above_numbers or signs.of_names >= signs.of_a_case else None


class _Signs(NamedTuple):
    """What the columns say about the first row. Each counts columns."""

    word_above_numbers: int
    of_names: int
    of_a_case: int
    repeats: int


def _signs(rows: Sequence[Row]) -> _Signs:
    word_above_numbers = new = like_the_rest = repeats = 0
    for i, column in enumerate(zip_longest(*(row.cells for row in rows), fillvalue="")):
        top, *below = map(tidy, column)
        counts = Counter(cell for cell in below if cell not in MISSING_TEXT)
        if not counts or (i == 0 and not top):
            continue
        if top in counts:
            repeats += 1
        elif top in MISSING_TEXT:
            like_the_rest += 1
        elif all(map(is_numeral, counts)):
            like_the_rest += is_numeral(top)
            word_above_numbers += not is_numeral(top)
        else:  # a new value is a surprise where few others occur just once
            new += 10 * list(counts.values()).count(1) < counts.total()
    return _Signs(word_above_numbers, word_above_numbers + new, like_the_rest + repeats, repeats)


def _is_numeric(row: Row) -> bool:
    values = [cell.strip() for cell in row.cells if cell.strip() not in MISSING_TEXT]
    return bool(values) and all(map(is_numeral, values))


def _has_quoted_names(rows: Sequence[Row]) -> bool:
    """Whether the first row is in quotes by choice: not for its decimal commas, nor because every cell is."""
    first, *below = rows[:10]
    if not all(first.quotes(cell) and not ("," in cell and is_numeral(cell)) for cell in first.cells):
        return False
    simple = [(row, cell) for row in below for cell in row.cells if cell.isalnum() or NUMBER.fullmatch(cell)]
    quoted = [row.quotes(cell) for row, cell in simple if cell not in MISSING_TEXT]
    return not (quoted and all(quoted))
