"""The cells of a CSV file as text, under their columns' names. pandas does the reading."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice, pairwise, tee
from typing import Any

import numpy as np
import pandas as pd

from pgmbridge.core.budget import require_memory
from pgmbridge.core.data import BLANKS
from pgmbridge.core.files import PathLike
from pgmbridge.data.cells import NUMBER, is_numeral, numeral
from pgmbridge.data.header import SAMPLE, FileRow, default_names, table_start, with_row_labels
from pgmbridge.io.source import Source, is_number
from pgmbridge.models.model import Model

_LINE = re.compile(".*\n|.+")
_QUOTED = re.compile(r'(?<![^,;|\t\n ])"(?:[^"]|"")*+"')
_EXACT_FLOATS = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}  # later ones are always exact
_LEADING_ZERO = re.compile(r"0(?<![0-9.eE:/-]0)[0-9]")
_DIGITS = pd.CategoricalDtype(list("0123456789"))


class Sheet:
    """One file's table.

    Args:
        path: The file.
        model: Its variables name the columns of a file that has no header.
        header: Whether the first row holds names; None to tell from the file.
        numbers: Whether pandas may read columns of plain numbers itself, which is faster than going through text.

    Attributes:
        columns: Each column by name, as a `pd.Categorical` of texts or an array of numbers.
    """

    def __init__(self, path: PathLike, model: Model | None, header: bool | None, numbers: bool) -> None:
        self.source = Source(path)
        require_memory(8 * len(self.source.data), f"Reading {self.source.path}")
        text = self.source.decoded  # where lines end in a line feed alone, a carriage return is part of a label
        self.text = text if text.endswith("\n") and not text.endswith("\r\n") else self.source.text
        self.separator = _separator(self.text)
        if not (sample := list(islice(self.rows(strict=False), SAMPLE))):
            raise self.source.error("It has no rows.")
        sample = with_row_labels(sample, self.separator)
        start, header = table_start(sample, model, header, self.source)
        self.first = sample[start]
        self.first_line = self.first.last_line + 1 if header else self.first.line
        cases = sample[start + 1 :] if header else sample[start:]
        self.width = len(self.first.cells) if header else max(row.filled[-1] + 1 for row in cases)
        if len(self.first.cells) < self.width:
            self.check_rows()
        names = self.first.labels if header else default_names(self.width, model)
        untyped = [i for i, name in enumerate(names) if model is None or name not in model.variables]
        measured = self._measured(untyped, cases) if numbers else {}
        self.columns = self._named(names, self._digits(header) or self._read(measured), header)

    def rows(self, strict: bool = True) -> Iterator[FileRow]:
        """The rows that are not empty, with their lines, which pandas does not keep."""
        lines, copies = tee(found[0] for found in re.finditer(_LINE, self.text))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                text = "".join(islice(copies, reader.line_num + 1 - line))
                if cells and (cells[0].strip() or "".join(cells).strip()):
                    yield FileRow(line, reader.line_num, cells, text)
                line = reader.line_num + 1
        except csv.Error as error:
            cause = f"This row is not valid CSV ({error}). Check its quotation marks."
            raise self.source.error(cause, line=line) from None

    def cases(self) -> Iterator[FileRow]:
        """The rows of the table, without its header."""
        return (row for row in self.rows(strict=False) if row.line >= self.first_line)

    def ends_apart(self) -> bool:
        """Whether more empty lines stand above the last row than above others."""
        spaces = [below.line - row.last_line for row, below in pairwise(deque(self.cases(), 20))]
        return bool(spaces) and spaces[-1] > min(spaces)

    def check_rows(self) -> None:
        """Refuse a row with too few or too many cells, or with a stray quotation mark."""
        needed = self.first.filled[-1] + 1
        for row in self.rows():
            too_long = "".join(row.cells[min(self.width, len(self.first.cells)) :]).strip()
            if row.line >= self.first_line and (len(row.cells) < needed or too_long):
                cause = f"This row has {len(row.cells)} cells, but the one on line {self.first.line} has {needed}."
                raise self.source.error(cause, line=row.line)

    def _measured(self, columns: list[int], cases: list[FileRow]) -> dict[int, str]:
        """The columns whose first cells are plainly measurements, with "f" for floats and "i" for integers."""
        measured = {}
        for i in columns:
            texts = {cell for row in cases[:20] for cell in row.cells[i : i + 1]} - BLANKS
            if all(map(NUMBER.fullmatch, texts)):
                if not all(numeral(text, ",") for text in texts):  # one can only have a decimal point
                    measured[i] = "f"
                elif len(texts) > 10 and "." not in "".join(texts):
                    measured[i] = "i"
        has_codes = "i" in measured.values() and _LEADING_ZERO.search(self.text)
        return {i: kind for i, kind in measured.items() if kind == "f" or not has_codes}

    def _digits(self, header: bool) -> list[Any]:
        """The columns if the file is nothing but one-digit numbers, as large benchmark sets are; otherwise none."""
        step = 2 * self.width
        if header or self.first.line > 1 or len(self.source.data) % step:
            return []
        grid = np.frombuffer(self.source.data, np.uint8).reshape(-1, step)
        codes = grid[:, ::2] - np.uint8(ord("0"))
        if codes.max() > 9 or (grid[:, 1:-1:2] != ord(self.separator)).any() or (grid[:, -1] != ord("\n")).any():
            return []
        return [pd.Categorical.from_codes(row, dtype=_DIGITS, validate=False) for row in codes.T.astype(np.int8, "C")]

    def _read(self, measured: dict[int, str]) -> list[Any]:
        """The columns. Those that are `measured` are numbers, unless some cell there needs a closer look."""
        # A first row of our own fixes the width, and keeps pandas from guessing the type of the categories.
        top = self.separator.join("0" if i in measured else "x" for i in range(self.width))
        above = sum(len(line[0].encode()) for line in islice(re.finditer(_LINE, self.text), self.first_line - 1))
        data = f"{top}\n".encode() + memoryview(self.text.encode())[above:]
        try:
            frame = pd.read_csv(
                io.BytesIO(data),
                sep=self.separator,
                header=None,
                usecols=range(self.width),
                skipinitialspace=True,
                dtype={
                    i: "float64" if i in measured else "category" for i in range(self.width) if measured.get(i) != "i"
                },
                low_memory="i" not in measured.values(),
                keep_default_na=False,
                na_values=dict.fromkeys(measured, BLANKS),
                **_EXACT_FLOATS,
            )
        except ValueError as error:
            if measured:
                return self._read({})
            self.check_rows()
            raise self.source.error(f"It is not valid CSV ({error}).") from None
        if unfit := {i for i, kind in measured.items() if frame[i].dtype.kind != kind}:
            return self._read({i: kind for i, kind in measured.items() if i not in unfit})
        columns = [(column.to_numpy() if i in measured else column.array)[1:] for i, column in frame.items()]
        empty = is_blank(columns[0])
        for column in columns[1:]:
            if empty.any():
                empty &= is_blank(column)
        if measured and empty.any():  # a row of NaN is a case, and an empty row is not
            return self._read({})
        # pandas pads short rows, cuts long ones and forgives stray quotation marks
        if not _is_rectangular(data, self.separator, self.width):
            self.check_rows()
        return [column[~empty] for column in columns] if empty.any() else columns

    def _named(self, names: list[str], columns: list[Any], header: bool) -> dict[str, Any]:
        named = {}
        for i, (name, column) in enumerate(zip(names, columns, strict=True)):
            if header and not self.first.cells[i].strip():
                if is_blank(column).all() or (i == 0 and len(pd.unique(column)) == len(column)):
                    continue  # a spreadsheet's empty margin, or the row labels that pandas and R write
                cause = f"Column {i + 1} has values but no name. Name it, or pass header=False if there is no header."
                raise self.source.error(cause, line=self.first.line)
            if name in named:
                raise self.source.error(f"Two columns are named {name!r} in the header.", line=self.first.line)
            named[name] = column
        return named


def _separator(text: str) -> str:
    """The mark that splits most of the first lines alike. Spaces count only between numbers."""
    top = "\n".join(text[:1_000_000].split("\n", SAMPLE)[:SAMPLE])
    lines = [line for line in _QUOTED.sub("0", top).split("\n") if line.strip()]
    agreement = {}
    for mark in "\t;,|":
        counts = Counter(line.count(mark) for line in lines if mark in line)
        if counts and 2 * counts.total() >= len(lines):
            agreement[mark] = max(counts.values())
    if agreement:
        return max(agreement, key=agreement.__getitem__)
    rows = [line.split() for line in lines]
    spaced = rows and all(len(row) == len(rows[0]) > 1 for row in rows) and all(map(is_numeral, rows[-1]))
    return " " if spaced and all(is_number(word) for row in rows[1:] for word in row) else ","


def _is_rectangular(data: bytes, separator: str, width: int) -> bool:
    """Whether each line has this many cells, and each quotation mark is closed within its cell."""
    others = bytes(set(range(256)) - {*f'{separator}\n"'.encode()})
    skeleton = data.rstrip(b"\n").translate(None, others).replace(b'""', b"") + b"\n"
    line = separator.encode() * (width - 1) + b"\n"
    return separator != " " and skeleton == line * (len(skeleton) // len(line))


def is_blank(column: Any) -> np.ndarray:
    """Which cells of a sheet's column are empty."""
    if isinstance(column, np.ndarray):
        return np.isnan(column)
    return np.array([not text.strip() for text in column.categories.tolist()], bool)[column.codes]
