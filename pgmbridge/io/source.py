"""A file being read: its contents, the limits on it, and errors that say where in it they are."""

from __future__ import annotations

import gzip
import io
import os
import re
import zlib
from collections.abc import Callable
from functools import cached_property

import charset_normalizer
import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_bytes, format_count, require_memory, settings
from pgmbridge.core.errors import FormatError, PGMError
from pgmbridge.core.files import PathLike, extension

MAX_DECOMPRESSED = 500_000_000
"""Bytes that a `.gz` file may expand to."""

MAX_STATES = 5_000_000
"""States, over all variables, in a file that gives only their number."""

MAX_ENTRIES = 200_000_000
"""Table entries in one file. Default rows and sparse tables let a few bytes declare any number."""

MAX_SCOPE = 60
"""Variables in one table."""

_BYTES_PER_CHARACTER = 16  # the words of a text, as Python strings
_NOT_TEXT = {
    b"\x1f\x8b": "It is gzipped. Add .gz to its name.",
    b"PK\x03\x04": "It is a ZIP archive, as Excel workbooks and PyTorch's files are. Export it as text.",
    **dict.fromkeys(
        (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"),
        "It is a Python pickle, such as PyJuice saves. Loading one runs code, so pgmbridge does not.",
    ),
}


def excerpt(text: str) -> str:
    """The start of some of a file's text, quoted for a message."""
    line = text.lstrip().partition("\n")[0].rstrip()
    return repr(line if len(line) <= 40 else f"{line[:40]}…") if line else "nothing"


class Source:
    """The contents of a file. A place in it is an offset `at` into `text`, or a line number.

    Attributes:
        note: The file's note (see `notes`), once it is found.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = os.fspath(path)
        self.note: str | None = None
        self._entries = 0
        self._bytes = 0
        self._budget = settings.memory

    @cached_property
    def data(self) -> bytes:
        path = os.path.expanduser(self.path)
        if not extension(path)[1]:
            with open(path, "rb", buffering=0) as plain:
                require_memory(2 * os.fstat(plain.fileno()).st_size, f"Reading {self.path}")
                return plain.read()
        data = io.BytesIO()
        try:
            with gzip.open(path) as file:
                while data.write(file.read(1 << 18)):
                    if data.tell() > MAX_DECOMPRESSED:
                        limit = format_bytes(MAX_DECOMPRESSED)
                        raise self.error(f"It expands to over {limit}, the limit for .gz. Decompress it first.")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error(f"It is not a whole gzip file ({error}).") from None
        return data.getvalue()

    @cached_property
    def decoded(self) -> str:
        """The contents as text, from Unicode or else from the code page `settings.encoding`."""
        for start, cause in _NOT_TEXT.items():
            if self.data.startswith(start):
                raise self.error(cause)
        # An empty sample leaves no guess at the language, which on a few labels often outranks even valid UTF-8.
        encodings = ["utf_8", "utf_16", "utf_32", settings.encoding]
        found = charset_normalizer.from_bytes(self.data, 1, 0, cp_isolation=encodings, preemptive_behaviour=False)
        if not found:
            raise self.error(
                f"It is not text in Unicode or in {settings.encoding!r}. Save it as UTF-8, or name its code page with "
                "pgmbridge.settings.encoding (on the command line, pgmbridge --encoding)."
            )
        text = str(found.best())
        if (at := text.find("\0")) >= 0:
            raise self.error("It holds a NUL character, so it is not text.", line=text.count("\n", 0, at) + 1)
        return text

    @cached_property
    def text(self) -> str:
        """The contents with every kind of line end as a line feed."""
        text = self.decoded
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text

    def error(self, cause: str, at: int | None = None, line: int = 0, kind: type[PGMError] = FormatError) -> PGMError:
        """An error that begins with the file and, if a place is given, the line."""
        line = line if at is None else self.line(at)
        return kind(f"{self.path}, line {line}: {cause}" if line else f"{self.path}: {cause}")

    def line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def require_room(self) -> None:
        """Refuse a file whose words would not fit the memory budget."""
        require_memory(_BYTES_PER_CHARACTER * len(self.data), f"Reading {self.path}")

    def rewrite(self, pattern: re.Pattern[str], replacement: Callable[[str], str] = lambda _: "") -> None:
        """Replace each match in `text`, such as a comment, without moving anything to another line."""
        self.text = pattern.sub(lambda found: f" {replacement(found[0])} " + "\n" * found[0].count("\n"), self.text)

    def reserve(self, entries: int, fail: Callable[[str], PGMError], rows: int = 0) -> None:
        """Count a table that is about to be made against the limits, with the `rows` whose totals will be checked."""
        self._bytes += 32 * entries + 40 * rows
        self._entries += entries
        if self._entries > MAX_ENTRIES:
            raise fail(f"The tables have {format_count(self._entries)} entries or more; the limit is {MAX_ENTRIES:,}.")
        if self._bytes > self._budget:
            require_memory(self._bytes, f"Holding the tables of {self.path}")


def numbers(words: list[str], fail: Callable[[str, int], PGMError]) -> Floats:
    """The words as numbers. `fail` makes the error from its cause and the position of the word."""
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError:
        index = next(i for i, word in enumerate(words) if not is_number(word))
        hint = " Decimals are written with a point." if is_number(words[index].replace(",", ".")) else ""
        raise fail(f"Expected a number, but found {excerpt(words[index])}.{hint}", index) from None


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
