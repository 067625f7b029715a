"""Where a table begins in its file, and whether its first row holds names or a case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from pgmbridge.core.data import MISSING_TEXT
from pgmbridge.data.cells import NUMBER, in_quotes, is_numeral, tidy, unguarded
from pgmbridge.data.slips import slips
from pgmbridge.io.source import Source
from pgmbridge.models.model import Model

SAMPLE = 60
"""How many rows at the top of a file decide its layout."""


class FileRow(NamedTuple):
    """A row of a file that is not empty, with its first and last lines. `text` is the row as the file has it."""

    line: int
    last_line: int
    cells: list[str]
    text: str

    @property
    def filled(self) -> list[int]:
        """The positions of the cells that are not empty."""
        return [i for i, cell in enumerate(self.cells) if cell.strip()]

    @property
    def labels(self) -> list[str]:
        return [unguarded(tidy(cell)) for cell in self.cells]

    def quotes(self, cell: str) -> bool:
        return in_quotes(cell) in self.text


def table_start(rows: Sequence[FileRow], model: Model | None, header: bool | None, source: Source) -> tuple[int, bool]:
    """Which of a file's first rows begins the table, and whether that is a header. `header` may say so already."""
    start = _title_rows(rows, model)
    if header is False:  # a case with gaps is no title
        start = sum(len(row.cells) < len(rows[start].cells) or row.text[0] == "#" for row in rows[:start])
    if header is not None:
        return start, header
    found = _is_header(rows[start:]) if model is None else _is_header_for(model, rows[start:])
    if found is False and start and not _is_set_apart(*rows[start - 1 : start + 1]):
        start -= 1  # what stands right above a case may be a header of another width
        found = None
    if found is None:
        raise source.error(
            "The first row could be a case or a header, or a comment. If it is a header, give it a name in double "
            "quotes for each column; if not, add one. In Python, pass header=True or header=False.",
            line=rows[start].line,
        )
    return start, found


def with_row_labels(rows: list[FileRow], separator: str) -> list[FileRow]:
    """The rows with an empty name above the row labels "1", "2", …, which R's `write.table` leaves without a cell."""
    first, *below = rows
    if below and below[0].text.startswith(f'"1"{separator}') and len(below[0].cells) == len(first.cells) + 1:
        return [first._replace(cells=["", *first.cells], text=f'""{separator}{first.text}'), *below]
    return rows


def default_names(width: int, model: Model | None) -> list[str]:
    """The names of the columns of a table without a header."""
    for names in (model.visible, model.variables.names) if model is not None else ():
        if len(names) == width:
            return list(names)
    return [str(i) for i in range(width)]


def _title_rows(rows: Sequence[FileRow], model: Model | None) -> int:
    """A title is narrower than the table, or is one cell, or is set apart from a header."""
    width = Counter(row.filled[-1] + 1 for row in reversed(rows)).most_common(1)[0][0]
    widest = max(len(row.cells) for row in rows[len(rows) // 2 :])
    for i, row in enumerate(rows[:-1]):
        if len(row.cells) < width:
            continue
        if _is_numeric(row) or (model is not None and any(name in model.variables for name in row.labels)):
            return i
        if row.filled == [0] and width > 1:
            continue
        if not _is_set_apart(row, rows[i + 1]):
            return i
        unnamed_index = row.filled[0] == 1
        below = _signs(rows[i + 1 :])
        if (
            len(row.filled) + unnamed_index >= width
            and len(row.cells) <= widest
            and (below.of_a_case or not below.of_names)
        ):
            return i
    return len(rows) - 1


def _is_set_apart(row: FileRow, below: FileRow) -> bool:
    return row.text.startswith(("#", "sep=")) or below.line > row.last_line + 1


def _is_header(rows: Sequence[FileRow]) -> bool | None:
    """Whether the first of these rows holds names; None if the rows leave that open."""
    first = rows[0]
    if _has_quoted_names(rows):
        return True
    signs = _signs(rows)
    if _is_numeric(first):
        names = first.cells if first.cells[0] else first.cells[1:]
        if names != [str(i) for i in range(len(names))]:
            return False
        return None if signs.repeats == len(names) else True  # pandas numbers its columns so
    if first.text.startswith("# ") and len(first.cells) > 1 and len(rows) > 2 and not _signs(rows[1:]).of_a_case:
        return None  # a comment above the header would look the same
    return True if signs.word_above_numbers or signs.of_names >= signs.of_a_case else None


def _is_header_for(model: Model, rows: Sequence[FileRow]) -> bool | None:
    """Like `_is_header`, where the model's names and states say more than the rows can."""
    labels = rows[0].labels
    names = [label for label in labels if label in model.variables]
    if not all(map(is_numeral, names)):
        return True
    found = _is_header(rows)
    columns = default_names(rows[0].filled[-1] + 1, model)
    if found is False and len(set(names)) == len(labels):
        return None if _signs(rows).repeats == len(labels) else True  # numbered variables, in another order
    if not names and all(name in model.variables for name in columns):
        pairs = zip(columns, labels, strict=False)
        if all(not label or model.variables[name].find(label) is not None for name, label in pairs):
            return False
    return found


class _Signs(NamedTuple):
    """What the columns say about the first row. Each counts columns."""

    word_above_numbers: int
    of_names: int
    of_a_case: int
    repeats: int


def _signs(rows: Sequence[FileRow]) -> _Signs:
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
            new += 10 * list(counts.values()).count(1) + 5 < counts.total()
    return _Signs(word_above_numbers, word_above_numbers + new, like_the_rest + repeats, repeats)


def _is_numeric(row: FileRow) -> bool:
    values = [cell.strip() for cell in row.cells if cell.strip() not in MISSING_TEXT]
    return bool(values) and all(map(is_numeral, values))


def _has_quoted_names(rows: Sequence[FileRow]) -> bool:
    """Whether the first row is in quotes by choice: not for its decimal commas, nor because every cell is."""
    first, *below = rows[:10]
    if not all(first.quotes(cell) and not ("," in cell and is_numeral(cell)) for cell in first.cells):
        return False
    simple = [(row, cell) for row in below for cell in row.cells if cell.isalnum() or NUMBER.fullmatch(cell)]
    labels = list({cell for row in rows[1:] for cell in row.cells})
    meant = {label for slip in slips(labels) for label in slip.labels}  # quoted for a reason
    quoted = [row.quotes(cell) for row, cell in simple if cell not in MISSING_TEXT and cell not in meant]
    return not (quoted and all(quoted))
