"""Comments and quoted text, for the formats that have them."""

from __future__ import annotations

import re
from collections.abc import Callable

from pgmbridge.io.source import Source, excerpt

_STAND_IN = "\0"


class Quotations:
    """Takes comments and quoted text out of a file, so that its grammar can be matched without regard to either.

    Each quotation leaves one plain word behind, which `restore` turns back.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._words: dict[str, str] = {}
        self._texts: dict[str, str] = {}

    def take_out(self, pattern: re.Pattern[str], unquote: Callable[[str], str] = str) -> None:
        """A match that starts with a double quote is a quotation, and any other is a comment."""
        self._source.rewrite(pattern, lambda found: self._word(unquote(found[1:-1])) if found[0] == '"' else "")

    def restore(self, words: list[str]) -> list[str]:
        return list(map(self._texts.get, words, words)) if self._texts else words

    def excerpt(self, text: str) -> str:
        """The start of some of the text with its quotations back in place, for a message."""
        start = text.lstrip()[:200]
        return excerpt(re.sub(f" ?({_STAND_IN}[0-9]+) ?", lambda found: f'"{self._texts.get(found[1], "")}"', start))

    def _word(self, text: str) -> str:
        word = self._words.setdefault(text, f"{_STAND_IN}{len(self._words)}")
        self._texts[word] = text
        return word
