"""What the formats that number their variables and states share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import FormatError, InvalidModel, PGMError
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.io.source import MAX_SCOPE, MAX_STATES, Source, excerpt, numbers

_COMMENT = re.compile(r"#[^\n]*")


def numbered_domain(source: Source, cards: Sequence[int], names: Iterable[int] | None = None) -> Domain:
    """Variables named "0", "1", … whose states are named in the same way."""
    if sum(cards) > MAX_STATES:
        raise source.error(f"Its variables have {sum(cards):,} states in all; the limit is {MAX_STATES:,}.")
    states = {card: tuple(map(str, range(card))) for card in set(cards)}
    return Domain(
        Variable(str(name), states[card]) for name, card in zip(names or range(len(cards)), cards, strict=True)
    )


class Words:
    """A file of words that white space separates, read from the front. A comment starts with `#`.

    Attributes:
        taken: How many have been read.
    """

    def __init__(self, source: Source) -> None:
        if "#" in source.text:
            source.rewrite(_COMMENT)
        self.source = source
        self.words = source.text.split()
        self.taken = 0

    def error(self, cause: str, index: int | None = None, kind: type[PGMError] = FormatError) -> PGMError:
        """An error at a word, by default the last one read."""
        index = min(self.taken - 1 if index is None else index, len(self.words) - 1)
        word = next(islice(re.finditer(r"\S+", self.source.text), max(index, 0), None), None)
        return self.source.error(cause, word.start() if word else 0, kind=kind)

    def take(self, count: int, what: str) -> list[str]:
        if self.taken + count > len(self.words):
            raise self.error(f"The file ends before {what}. It may be cut short.", len(self.words))
        self.taken += count
        return self.words[self.taken - count : self.taken]

    def integers(self, count: int, what: str, low: int = 0, high: int = 2**31) -> list[int]:
        """The next words as integers from `low` to `high`."""
        found: list[int] = []
        for word in self.take(count, what):
            value = int(word) if word.isdecimal() and len(word) < 19 else -1
            if not low <= value <= high:
                expected = f"a whole number from {low} to {high:,}" if high < 2**31 else f"a whole number from {low} up"
                cause = f"Expected {expected} for {what}, but found {excerpt(word)}."
                raise self.error(cause, self.taken - count + len(found))
            found.append(value)
        return found

    def integer(self, what: str, low: int = 0, high: int = 2**31) -> int:
        return self.integers(1, what, low, high)[0]

    def scope(self, factor: int, high: int = 2**31) -> list[int]:
        """A count, and then that many different variables."""
        count = self.integer(f"the number of variables in factor {factor}", 0, MAX_SCOPE)
        scope = self.integers(count, f"the variables of factor {factor}", 0, high)
        if len(set(scope)) < count:
            raise self.error(f"Factor {factor} names a variable twice.", kind=InvalidModel)
        return scope

    def weights(self, positions: np.ndarray, residue: float = 0.0) -> Floats:
        """The words at these positions as entries of tables. One that is negative by less than `residue` is 0."""
        words = list(map(self.words.__getitem__, positions.tolist()))
        values = numbers(words, lambda cause, index: self.error(cause, int(positions[index])))
        values[(values < 0) & (values > -residue)] = 0.0
        if (wrong := ~((values >= 0) & (values < np.inf))).any():
            cause = f"Entries must be finite and not negative, but one is {words[wrong.argmax()]}."
            raise self.error(cause, int(positions[wrong.argmax()]), InvalidModel)
        return values

    def finish(self, what: str) -> None:
        if self.taken < len(self.words):
            raise self.error(f"Expected nothing after {what}, but found {excerpt(self.words[self.taken])}.", self.taken)
