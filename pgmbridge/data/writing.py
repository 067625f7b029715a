"""`save_data`: rows written so that a spreadsheet shows users' text as text, and `load_data` gives them back."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from pgmbridge.core.data import MISSING_TEXT, column_names
from pgmbridge.core.errors import FormatError, InvalidQuery, listing
from pgmbridge.core.files import PathLike, extension, text_output
from pgmbridge.data.cells import guarded, in_quotes, is_numeral, numbers_among
from pgmbridge.data.slips import NOTE, slips

_CELLS_AT_ONCE = 1 << 20
_NEEDS_QUOTES = re.compile(r'[",;|\t\r\n]|^\s|\s$|^[#\ufeff]|^sep=|^[-+.0-9einfa]+\s', re.IGNORECASE)


def save_data(data: pd.DataFrame | Iterable[pd.DataFrame], path: PathLike) -> None:
    """Write rows as CSV or TSV, replacing `path` only once the file is whole. The index is not written.

    A missing value is an empty cell. A label gets an apostrophe before it if a spreadsheet would run it as a formula,
    or if it would be read as a gap or as another number. `load_data` takes that off.

    Args:
        data: A DataFrame, or several with the same columns, which are written one after another.
        path: The file. `.tsv` is written with tabs and any other with commas. `.gz` may follow.

    Raises:
        InvalidQuery: The data are not DataFrames, or their columns differ or repeat.
        FormatError: A label holds a NUL character.

    Examples:
        >>> import pathlib, tempfile
        >>> path = pathlib.Path(tempfile.mkdtemp(), "pets.csv")
        >>> save_data(pd.DataFrame({"pet": ["cat", "=dog"], "kg": [4.5, None]}), path)
        >>> path.read_text().split()
        ['pet,kg', 'cat,4.5', "'=dog,"]
    """
    if isinstance(data, str) or not isinstance(data, Iterable):
        raise InvalidQuery(f"save_data(data, path) takes a DataFrame first, not a {type(data).__name__}.")
    with text_output(path) as file:
        write_data(data, file, "\t" if extension(path)[0] in (".tsv", ".tab") else ",")


def write_data(data: pd.DataFrame | Iterable[pd.DataFrame], file: IO[str], separator: str = ",") -> None:
    """Like `save_data`, to an open text file such as standard output."""
    names: list[str] = []
    for frame in [data] if isinstance(data, pd.DataFrame) else data:
        if not isinstance(frame, pd.DataFrame) or not frame.shape[1]:
            raise InvalidQuery("Only DataFrames with at least one column can be saved.")
        frame = frame.set_axis(column_names(frame), axis=1)
        if names and (odd := set(names) ^ set(frame.columns)):
            raise InvalidQuery(f"The parts need the same columns, but only some have {listing(sorted(odd))}.")
        labelled = {name: _cells(column) for name, column in frame.items() if column.dtype.kind not in "iuf"}
        if not names:
            names = frame.columns.tolist()
            file.write(separator.join(_header(names, labelled)) + "\n")
        step = max(_CELLS_AT_ONCE // len(names), 1)
        empty = separator * (len(names) - 1)  # readers skip such a row, so it is spelled out
        for part in (slice(first, first + step) for first in range(0, len(frame), step)):
            columns = [
                labelled[name].part(part) if name in labelled else _cells(frame[name].iloc[part]).part()
                for name in names
            ]
            lines = map(separator.join, zip(*columns, strict=True))
            file.write("\n".join(["NaN" + line if line == empty else line for line in lines]) + "\n")


class _Cells(NamedTuple):
    """A column's different texts, of which the last is the empty one, and each cell's position among them."""

    texts: np.ndarray
    codes: np.ndarray

    def part(self, rows: slice = slice(None)) -> list[str]:
        return self.texts.take(self.codes[rows]).tolist()


def _header(names: list[str], labelled: dict[str, _Cells]) -> list[str]:
    """Quotes tell names from a case, where one looks like a value or is among its column's labels."""
    cells = [guarded(name, among_numbers="," in name) for name in names]
    below: list[list[str]] = [labelled[name].texts.tolist() if name in labelled else [] for name in names]
    like_a_case = any(
        is_numeral(cell) or cell in MISSING_TEXT or cell in texts or in_quotes(cell) in texts
        for cell, texts in zip(cells, below, strict=True)
    )
    return [_quoted(cell, like_a_case) for cell in cells]


def _cells(column: pd.Series) -> _Cells:
    try:
        codes, values = pd.factorize(column.array)
    except TypeError:
        raise InvalidQuery(f"Column {column.name!r} must hold one plain value in each cell.") from None
    texts = list(map(str, values.tolist()))
    if column.dtype.kind not in "iufb":
        among_numbers = bool(numbers_among(texts))
        texts = [guarded(text, among_numbers) for text in texts]
        suspect = {label for slip in slips(texts) for label in slip.labels}
        texts = [_quoted(text, text in suspect or bool(NOTE.match(text))) for text in texts]
    return _Cells(np.array([*texts, ""], dtype=object), codes)


def _quoted(text: str, always: bool = False) -> str:
    if "\0" in text:
        raise FormatError(f"A CSV file cannot hold the NUL character in {text!r}.")
    return in_quotes(text) if always or _NEEDS_QUOTES.search(text) else text
