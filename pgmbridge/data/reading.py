"""`load_data`: from the texts in a file's columns to numbers, Booleans, categories or a model's labels."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import islice, takewhile
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Ints, offsets
from pgmbridge.core.data import decode_column, is_missing, not_a_value
from pgmbridge.core.errors import FormatError, InvalidQuery, PGMError, UnknownName, check_choice, listing
from pgmbridge.core.files import PathLike
from pgmbridge.core.ranges import ranges_of
from pgmbridge.core.variables import Variable
from pgmbridge.data.cells import NUMBER, in_quotes, missing_texts, numeral, tidy, unguarded
from pgmbridge.data.sheet import Sheet, is_blank
from pgmbridge.data.slips import NOTE, Slip, slips
from pgmbridge.io.source import excerpt
from pgmbridge.models.model import Model


def load_data(
    path: PathLike | Sequence[PathLike],
    model: Model | None = None,
    *,
    header: bool | None = None,
    missing: Collection[str | float] | None = None,
    decimal: Literal[".", ","] | None = None,
) -> pd.DataFrame:
    """Read a CSV or TSV file, which may be gzipped.

    The separator is found from the contents. Empty rows and a title above the header are skipped. Text that is not
    Unicode is read in the code page `pgmbridge.settings.encoding`.

    - Cells are parted by tabs, semicolons, commas or `|`, or by spaces between numbers. The unnamed row labels of
      pandas and R are skipped, and so are empty columns.
    - A first row of numbers is a case. One that could be either is an error: quote the names, or pass `header`.
    - Decimal commas and grouped thousands are read, unless no column settles what `1.200` means. `007` is a label.
    - A stray word among measurements, a row of totals, a note below the table and `Yes` beside `yes` are errors, unless
      they are in double quotes.

    Args:
        path: The file, or several with the same columns, which are read as one table.
        model: If given, cells become its labels, so `NA` is a state where it has one, and any other text is an error.
            Where the states are ranges, a number becomes the one that holds it.
        header: Whether the first row holds names, where the file leaves that open. Without a header the columns are
            named after the model's variables, or "0", "1", ….
        missing: The cells that mean "missing" besides the empty one. By default `?`, `NaN` and `nan`, and
            also `NA`, `NULL`, `-` and their like if the file has them among numbers.
        decimal: The decimal mark, where the file leaves that open.

    Returns:
        A column of numbers is integer or float, one of `True` and `False` is Boolean, and any other is categorical.

    Raises:
        FormatError: The file is malformed, or could be read in two ways. The message gives the line.
        UnknownName: A cell is not a value of the model's variable.

    Examples:
        >>> import pathlib, tempfile
        >>> path = pathlib.Path(tempfile.mkdtemp(), "pets.csv")
        >>> _ = path.write_text("pet;kg\\ncat;4,5\\ndog;?\\n")
        >>> load_data(path)["kg"].tolist()
        [4.5, nan]
    """
    paths = [path] if isinstance(path, str | os.PathLike) else list(path)
    return load_parts(paths, model, header, missing, decimal)[0]


def load_parts(
    paths: Sequence[PathLike],
    model: Model | None = None,
    header: bool | None = None,
    missing: Collection[str | float] | None = None,
    decimal: str | None = None,
) -> tuple[pd.DataFrame, Ints]:
    """Like `load_data`, with the row at which each file begins, and last the number of rows."""
    if not paths:
        raise InvalidQuery("There is no file to read.")
    if not isinstance(model, Model | None):
        raise InvalidQuery(f"load_data takes a model after the file, not {model!r}. Give several files as a list.")
    if not isinstance(header, bool | None):
        raise InvalidQuery(f"`header` is True if the first row holds names and False if not, so not {header!r}.")
    if decimal is not None:
        check_choice("decimal mark", decimal, ".,")
    numbers = len(paths) == 1 and missing is None and decimal != ","
    table = _TextColumns([Sheet(path, model, header, numbers) for path in paths], missing, decimal)
    values = {}
    for name, column in table.sheets[0].columns.items():
        if name not in table.texts:
            values[name] = column
        elif model is not None and name in model.variables:
            values[name] = table.labels(model.variables[name])
        else:
            values[name] = table.inferred(name)
    return pd.DataFrame(values, copy=False), table.starts


class _TextColumns:
    """The files' columns of text, joined. Each different text is interpreted once.

    Attributes:
        texts: Each column's different texts, tidied.
        codes: For each cell, its position among those.
        gaps: Each column's texts that stand for a missing value.
    """

    def __init__(self, sheets: list[Sheet], missing: Any, decimal: str | None) -> None:
        self.sheets = sheets
        self.starts = offsets([len(next(iter(sheet.columns.values()))) for sheet in sheets])
        self.texts: dict[str, list[str]] = {}
        self.codes: dict[str, Ints] = {}
        for sheet in sheets:
            if odd := sheet.columns.keys() ^ sheets[0].columns.keys():
                both = f"{sheets[0].source.path} and {sheet.source.path}"
                raise InvalidQuery(f"{both} need the same columns, but only one has {listing(sorted(odd))}.")
        for name, first in sheets[0].columns.items():
            if isinstance(first, pd.Categorical):
                self.texts[name], self.codes[name] = _joined([sheet.columns[name] for sheet in sheets])
        self.has_default_gaps = missing is None
        if missing is None:
            self.gaps = dict(zip(self.texts, missing_texts(self.texts.values()), strict=True))
        else:
            listed = [missing] if isinstance(missing, str | int | float) else list(missing)
            self.gaps = {name: _among(texts, listed) for name, texts in self.texts.items()}
        self.marks = [decimal] if decimal else [".", ","]

    def inferred(self, name: str) -> Any:
        """A column as numbers or Booleans if every cell is one, and otherwise as categories."""
        texts = self.texts[name]
        gaps = self.gaps[name]
        codes = self.codes[name]
        if (numerals := self.numerals(name)) is not None and (numbers := _numbers(numerals)) is not None:
            return numbers[codes]
        if set(texts) - gaps <= {"False", "True"}:
            values = [np.nan if text in gaps else text == "True" for text in texts]
            return np.array(values, object if gaps else bool)[codes]
        self.refuse_slips(name)
        labels = [None if text in gaps else unguarded(text) for text in texts]
        variable = Variable(name, tuple(sorted({label for label in labels if label is not None})))
        positions = np.array([-1 if label is None else variable.code(label) for label in labels], np.int32)
        return decode_column(variable, positions.take(codes))

    def labels(self, variable: Variable) -> Any:
        """A column as values of a model's variable."""
        name = variable.name
        is_measured = not variable.states or bool(ranges_of(variable.states))
        numerals = self.numerals(name) if is_measured else None
        spelled = {tidy(str(state)): code for code, state in enumerate(variable.states)}
        spelled |= {str(state): code for code, state in enumerate(variable.states)}
        values = np.full(len(self.texts[name]), np.nan)
        for i, text in enumerate(self.texts[name]):
            if not text or (text in self.gaps[name] and not self.has_default_gaps):
                continue
            number = numerals[i] if numerals else numeral(text, ".")
            value = _value(variable, spelled, text, number if is_measured else number or numeral(text, ","))
            if value is not None:
                values[i] = value
            elif not (self.has_default_gaps and is_missing(variable, text)):
                raise self.error(name, text, not_a_value(variable, text), UnknownName)
        absent = np.isnan(values)
        whole = variable.kind != "count" or (values[~absent] % 1 == 0).all()
        column = decode_column(variable, np.where(absent, 0, values)) if whole else values
        if absent.any():
            if not isinstance(column, pd.Categorical):
                column = column.astype(object if variable.states else np.float64)
            column[absent] = np.nan
        return column[self.codes[name]]

    @cached_property
    def readings(self) -> dict[str, dict[str, list[str]]]:
        """For each column, its texts as Python's numerals under each decimal mark that makes all of them numbers."""
        return {name: _readings(texts, self.gaps[name], self.marks) for name, texts in self.texts.items()}

    @cached_property
    def proven_marks(self) -> set[str]:
        """The decimal marks that some column can only be read with."""
        proven = {mark for readings in self.readings.values() if len(readings) == 1 for mark in readings}
        has_floats = any(column.dtype.kind == "f" for column in self.sheets[0].columns.values())
        return proven | {"."} if has_floats else proven

    def numerals(self, name: str) -> list[str] | None:
        """A column's texts as Python's numerals, and empty where missing; None if one is not a number.

        In 1.200 and 1,200 the mark may show decimals or thousands. The other columns settle that if they can. If
        not, commas as separators and columns that are written evenly go with decimal points.
        """
        readings = self.readings[name]
        if len(readings) < 2 or readings["."] == readings[","]:
            return next(iter(readings.values()), None)
        if len(self.proven_marks) == 1:
            return readings[next(iter(self.proven_marks))]
        texts = [text for text in self.texts[name] if text not in self.gaps[name]]
        doubtful = [text for text in texts if "." in text or "," in text]
        separator = self.sheets[0].separator
        if "," in doubtful[0]:
            in_doubt = separator != ","
        else:
            uneven = len(doubtful) < len(texts) and any(text.endswith("0") for text in doubtful)
            in_doubt = separator == ";" or uneven or "," in self.proven_marks
        if in_doubt:
            raise self.error(
                name,
                doubtful[0],
                f"the mark in {doubtful[0]!r} could show decimals or thousands. Write numbers with a decimal point and "
                "no grouping, or in Python pass decimal='.' or decimal=','.",
            )
        return readings["."]

    def refuse_slips(self, name: str) -> None:
        """A label that the file puts in double quotes is meant as it stands."""
        texts = self.texts[name]
        codes = self.codes[name]
        last = texts[codes[-1]]
        found = list(slips([text for text in texts if text not in self.gaps[name]]))
        if " " in last and self.ends_in_a_lone_cell(name) and (NOTE.match(last) or self.sheets[-1].ends_apart()):
            found.append(Slip((last,), f"{excerpt(last)} looks like a note below the table. Delete it.", once=True))
        for slip in found:
            counts = {label: np.count_nonzero(codes == texts.index(label)) for label in slip.labels[:10]}
            label = min(counts, key=counts.__getitem__)
            if (slip.last and label != last) or (slip.once and counts[label] > 1) or any(map(self.is_quoted, counts)):
                continue
            raise self.error(name, label, f"{slip.cause} If it is meant as it stands, put it in double quotes.")

    def ends_in_a_lone_cell(self, name: str) -> bool:
        first, *others = self.sheets[-1].columns.values()
        return bool(others) and self.sheets[-1].columns[name] is first and all(is_blank(c[-1:]).all() for c in others)

    def is_quoted(self, label: str) -> bool:
        return any(in_quotes(label) in sheet.text for sheet in self.sheets)

    def error(self, name: str, text: str, cause: str, kind: type[PGMError] = FormatError) -> PGMError:
        """An error at the first cell of a column that has this text."""
        row = int(np.argmax(self.codes[name] == self.texts[name].index(text)))
        part = int(np.searchsorted(self.starts, row, side="right")) - 1
        case = next(islice(self.sheets[part].cases(), row - self.starts[part], None), None)
        cause = f"In column {name!r}, {cause}"
        return self.sheets[part].source.error(cause, line=case.line if case else 0, kind=kind)


def _joined(parts: list[pd.Categorical]) -> tuple[list[str], Ints]:
    """The different texts in a column's parts, and each cell's position among them."""
    positions: dict[str, int] = {}
    joined = []
    for part in parts:
        used = np.bincount(part.codes, minlength=len(part.categories)) > 0
        codes = np.zeros(len(used), part.codes.dtype if len(parts) == 1 else np.intp)
        texts = map(tidy, part.categories.to_numpy(object)[used])
        codes[used] = [positions.setdefault(text, len(positions)) for text in texts]
        joined.append(codes.take(part.codes))
    return list(positions), joined[0] if len(joined) == 1 else np.concatenate(joined)


def _among(texts: list[str], listed: list[Any]) -> frozenset[str]:
    """The texts that the user lists as missing. -999 is also -999.0."""
    spellings = {"", *map(str, listed)}
    numbers = {float(text) for text in spellings if NUMBER.fullmatch(text)}
    return frozenset(text for text in texts if text in spellings or (NUMBER.fullmatch(text) and float(text) in numbers))


def _readings(texts: list[str], gaps: Collection[str], marks: list[str]) -> dict[str, list[str]]:
    texts = ["" if text in gaps else text for text in texts]
    readings = {}
    for mark in marks:
        numerals = list(takewhile(lambda found: found is not None, (text and numeral(text, mark) for text in texts)))
        if len(numerals) == len(texts):
            readings[mark] = cast("list[str]", numerals)
    return readings


def _numbers(numerals: list[str]) -> Any:
    """Integers or floats that hold these exactly; None for whole numbers of over 18 digits, which are codes."""
    floats = np.array([text or "nan" for text in numerals], np.float64)
    if not all(text.lstrip("+-").isdecimal() for text in numerals if text):
        return floats
    if (np.abs(floats) >= 2**63).any():
        return None
    if all(numerals):
        return np.array(list(map(int, numerals)), np.int64)
    if (np.abs(floats) >= 2**53).any():
        return pd.array([int(text) if text else None for text in numerals], "Int64")
    return floats


def _value(variable: Variable, spelled: dict[str, int], text: str, number: str | None) -> float | None:
    """The state that a cell spells, also as a spreadsheet rewrites it (TRUE, 1.0), or else its `number`, encoded."""
    for spelling in (unguarded(text), text):
        if spelling in spelled:
            return spelled[spelling]
    if text.lower() in ("true", "false"):
        return next((code for spelling, code in spelled.items() if spelling.lower() == text.lower()), None)
    try:
        return variable.encode(float(number)) if number else None
    except InvalidQuery:
        return None
