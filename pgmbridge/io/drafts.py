"""A Bayesian network put together from a file's declarations, with errors that give the line."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import FormatError, InvalidModel, PGMError, nearest
from pgmbridge.core.factors import Factors
from pgmbridge.core.ordering import find_cycle
from pgmbridge.core.variables import Domain, Variable, discrete
from pgmbridge.core.weights import ROUNDING
from pgmbridge.io.source import MAX_SCOPE, Source, numbers
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.directed import checked_network

_STAND_IN = "\0"


class Family(NamedTuple):
    """A variable with its parents, the number of their assignments, and the place in the file that gives its table."""

    child: Variable
    parents: list[Variable]
    rows: int
    at: int

    def row_name(self, row: int) -> str:
        labels = []
        for parent in reversed(self.parents):
            row, code = divmod(row, len(parent.states))
            labels.append(f"{parent.name}={parent.states[code]}")
        return f"({', '.join(reversed(labels))})"


class Draft:
    """Collects variables, and then their tables. `line` turns a place into a line; by default it is an offset."""

    def __init__(self, source: Source, line: Callable[[int], int] | None = None) -> None:
        self.source = source
        self._line = line or source.line
        self._variables: dict[str, Variable] = {}
        self._checked: set[tuple[Hashable, ...]] = set()
        self._declared_at: dict[str, int] = {}
        self._families: dict[str, Family] = {}
        self._tables: dict[str, Floats] = {}

    def error(self, cause: str, at: int, kind: type[PGMError] = FormatError) -> PGMError:
        return self.source.error(cause, line=self._line(at), kind=kind)

    def unsupported(self, what: str, at: int) -> PGMError:
        return self.error(f"{what}. Only static networks of discrete chance nodes can be read from this format.", at)

    def declare(self, name: str, states: Sequence[Hashable], at: int) -> None:
        if name in self._variables:
            raise self.error(f"Variable {name!r} is declared twice.", at)
        labels = tuple(states)
        if labels not in self._checked:
            try:
                self._checked.add(discrete(name, labels).states)
            except InvalidModel as error:
                raise self.error(str(error), at, InvalidModel) from None
        self._variables[name] = Variable(name, labels)
        self._declared_at[name] = at

    def family(self, names: Sequence[str], at: int) -> Family:
        """The family of a variable that is named before its parents, once its table is seen to fit the limits."""
        for name in names:
            if name not in self._variables:
                raise self.error(f"Variable {name!r} is not declared.{nearest(name, self._variables)}", at)
        if not names:
            raise self.error("This table does not name its variable.", at)
        if names[0] in self._families:
            raise self.error(f"Variable {names[0]!r} has a second table.", at)
        if len(set(names)) < len(names):
            raise self.error(f"The table of {names[0]!r} names a variable twice.", at, InvalidModel)
        if len(names) > MAX_SCOPE:
            raise self.error(f"The table of {names[0]!r} has {len(names)} variables; the limit is {MAX_SCOPE}.", at)
        child, *parents = [self._variables[name] for name in names]
        rows = math.prod([len(parent.states) for parent in parents])
        family = self._families[child.name] = Family(child, parents, rows, at)
        self.source.reserve(rows * len(child.states), lambda cause: self.error(cause, at), rows)
        return family

    def numbers(self, words: list[str], count: int, what: str, at: int) -> Floats:
        """The words as numbers, of which `what` must have `count`."""
        values = numbers(words, lambda cause, _: self.error(cause, at))
        if len(values) != count:
            raise self.error(f"{what} needs {count:,} numbers, but has {len(values):,}.", at)
        return values

    def table(self, family: Family, words: list[str]) -> Floats:
        """A whole table written out with the variable's own state changing fastest, as rows."""
        card = len(family.child.states)
        what = f"The table of {family.child.name!r}"
        return self.numbers(words, family.rows * card, what, family.at).reshape(-1, card)

    def fill(self, family: Family, rows: Floats) -> None:
        """Give a family its table: a row for each assignment of the parents, with the last changing fastest."""
        self._tables[family.child.name] = rows.ravel()

    def network(self) -> BayesianNetwork:
        if not self._variables:
            raise self.source.error("It declares no variables.")
        for name, at in self._declared_at.items():
            if name not in self._tables:
                raise self.error(f"Variable {name!r} has no table. The file may be cut short.", at)
        domain = Domain(self._variables.values())
        parents = {name: [parent.name for parent in self._families[name].parents] for name in domain.names}
        scopes = [list(map(domain.position, [*parents[name], name])) for name in domain.names]
        try:
            network = checked_network(domain, Factors.of(domain.cards, scopes, [self._tables[v] for v in domain.names]))
        except InvalidModel as error:
            raise self.error(str(error), self._families[self._culprit(parents)].at, InvalidModel) from None
        return BayesianNetwork.from_structure(domain, network)

    def _culprit(self, parents: dict[str, list[str]]) -> str:
        """The variable that the network's own checks stopped at."""
        rows = {name: self._tables[name].reshape(-1, len(v.states)) for name, v in self._variables.items()}
        faulty = [name for name, table in rows.items() if not (table.min() >= 0 and table.max() < np.inf)]
        faulty = faulty or [name for name, table in rows.items() if not is_normalized(table)]
        faulty += find_cycle(parents) or []
        return faulty[0] if faulty else next(iter(rows))


def is_normalized(rows: Floats) -> bool:
    """Whether every row sums to 1, but for rounding."""
    with np.errstate(over="ignore", invalid="ignore"):
        return bool((np.abs(rows.sum(axis=1) - 1) <= ROUNDING).all())


def interval_labels(bounds: list[str]) -> list[str]:
    """Names for the states of a variable that was cut into intervals.

    >>> interval_labels(["0", "30", "inf"])
    ['0-30', '30-inf']
    """
    return [f"{low}-{high}" for low, high in pairwise(bounds)]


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

    def shown(self, text: str) -> str:
        """Some of the text with its quotations back in place, for a message."""
        return re.sub(f" ?({_STAND_IN}[0-9]+) ?", lambda found: f'"{self._texts.get(found[1], "")}"', text[:200])

    def _word(self, text: str) -> str:
        word = self._words.setdefault(text, f"{_STAND_IN}{len(self._words)}")
        self._texts[word] = text
        return word
