"""What the brace languages share: comments, quoted text, and blocks of `name = value;` inside one another."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from pgmbridge.io.source import Source, excerpt

_STAND_IN = "\0"
_STATEMENT = re.compile(r"\s*+((?:[^{};]++|;(?=[-0-9]))*+)([{};]|\Z)")  # pyAgrum leaves the state [0;1.5[ unquoted
_PUNCTUATION = str.maketrans("(),|", "    ")


class Block(NamedTuple):
    """The text before a pair of braces, such as `node Rain`, and the fields and the blocks between them."""

    head: str
    at: int
    fields: dict[str, str]
    blocks: list[Block]


class BracedText:
    """A file without its comments, and with one plain word for each quotation, so that neither confuses its grammar.

    Args:
        source: The file.
        asides: Matches quotations, which start with a double quote, and comments.
        unquote: Undoes the escapes in a quotation.
    """

    def __init__(self, source: Source, asides: re.Pattern[str], unquote: Callable[[str], str] = str) -> None:
        self.source = source
        self._quotations: dict[str, str] = {}
        if any(mark in source.text for mark in ('"', "/", "%", "property")):  # far quicker than matching `asides`
            source.rewrite(asides, lambda found: self._stand_in(unquote(found[1:-1])) if found[0] == '"' else "")

    def _stand_in(self, quotation: str) -> str:
        word = f"{_STAND_IN}{len(self._quotations)}"
        self._quotations[word] = quotation
        return word

    def restore(self, words: list[str]) -> list[str]:
        """The words with each quotation back in its place."""
        return list(map(self._quotations.get, words, words)) if self._quotations else words

    def words(self, text: str) -> list[str]:
        """The items of a list. The parentheses of a table only repeat what its variables say, so they go."""
        words = text.translate(_PUNCTUATION).split()
        return self.restore(words) if _STAND_IN in text else words

    def excerpt(self, text: str) -> str:
        """The start of some of the text with its quotations back in place, for a message."""
        start = text.lstrip()[:200]
        return excerpt(re.sub(f" ?({_STAND_IN}[0-9]+) ?", lambda word: f'"{self._quotations.get(word[1])}"', start))

    def blocks(self) -> list[Block]:
        """The outermost blocks. The names of fields are in lower case."""
        text = self.source.text
        opened = [Block("", 0, {}, [])]
        for found in _STATEMENT.finditer(text):
            statement, mark = found.groups()
            at = found.start(1)
            name, equals, value = statement.partition("=")
            is_field = equals and len(name.split()) == 1 and ("=" not in value or name.strip() == "model_data")
            if mark == "{":
                opened[-1].blocks.append(Block(statement, at, {}, []))
                opened.append(opened[-1].blocks[-1])
            elif len(opened) == 1 and (mark == "}" or (statement and not (is_field and mark))):
                hint = "" if mark else " The file may be cut short."
                raise self.source.error(f"Expected a whole block in braces at {self.excerpt(text[at:])}.{hint}", at)
            elif is_field:
                opened[-1].fields[name.strip().lower()] = value
            elif statement and mark and len(opened) <= 3:  # deeper blocks hold only the layout
                raise self.source.error(f"Expected 'name = value;', but found {self.excerpt(statement)}.", at)
            if mark == "}":
                opened.pop()
        if len(opened) > 1:
            hint = "" if text.rstrip().endswith("}") else " The file may be cut short."
            raise self.source.error(f"This block has no closing brace.{hint}", opened[-1].at)
        return opened[0].blocks
