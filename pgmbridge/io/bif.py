"""The Bayesian Interchange Format, version 0.15, with the dialects of bnlearn, JavaBayes, aGrUM and pgmpy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product
from typing import Any, cast

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.errors import listing
from pgmbridge.io.drafts import DeclaredFamily, Draft
from pgmbridge.io.plain import declarations, row_texts
from pgmbridge.io.quotations import Quotations
from pgmbridge.io.source import Source
from pgmbridge.models.bayesian import BayesianNetwork

_ASIDES = re.compile(
    r'"[^"\n]*"|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|property(?<![^\s{;]property)(?=[\s"])(?!\s*[,{}|)])(?:[^;"]++|"[^"\n]*"|")*+;?'
)
_BLOCK = re.compile(r"[\s;]*+(?:(network|variable|probability)\b([^{};]*+)\{)?", re.IGNORECASE)
_TYPE = re.compile(r"\s*+type\s++discrete\s*+\[\s*+([0-9]{1,9})\s*+\]\s*+\{([^{}]*+)\}[\s;]*+\}", re.IGNORECASE)
_ENTRY = re.compile(r"\s*+(?:(table|default)\b|\((.*)\))?(.*)", re.IGNORECASE | re.DOTALL)


def read(source: Source) -> BayesianNetwork:
    return _BifReader(source).network()


def write(model: BayesianNetwork, note: str) -> Iterator[str]:
    yield "network unknown {\n}\n"
    nodes = declarations(model)
    states = {node.name: list(map(str, node.states)) for node in nodes}
    for name, labels in states.items():
        yield f"variable {name} {{\n  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};\n}}\n"
    for node in nodes:
        given = f" | {', '.join(node.parents)}" if node.parents else ""
        yield f"probability ( {node.name}{given} ) {{\n"
        keys = product(*(states[parent] for parent in node.parents))
        for key, row in zip(keys, row_texts(node.rows, ", "), strict=True):
            yield f"  ({', '.join(key)}) {row};\n" if node.parents else f"  table {row};\n"
        yield "}\n"
    if note:
        yield f"// {note}\n"


class _BifReader:
    def __init__(self, source: Source) -> None:
        self.quotations = Quotations(source)
        self.excerpt = self.quotations.excerpt
        self.draft = Draft(source)
        if any(mark in source.text for mark in ('"', "/", "property")):
            self.quotations.take_out(_ASIDES)
        self.text = source.text
        self.orders: dict[tuple[Any, ...], tuple[list[list[str]], Ints]] = {}

    def network(self) -> BayesianNetwork:
        text = self.text
        at = 0
        tables = []
        while (block := _BLOCK.match(text, at)) and block[1]:
            keyword = block[1].lower()
            start = block.start(1)
            if not (at := text.find("}", block.end()) + 1):
                raise self.draft.error(f"This {keyword} block has no closing brace. The file may be cut short.", start)
            if keyword == "variable":
                at = self.variable(block[2], block.end())
            elif text.find("{", block.end(), at) >= 0:
                raise self.draft.error(f"This {keyword} block is not closed before the next begins.", start)
            elif keyword == "probability":
                tables.append((block[2], block.end(), at - 1))
        if block and block.end() < len(text):
            found = self.excerpt(text[block.end() :])
            raise self.draft.error(
                f"Expected a network, variable or probability block, but found {found}.", block.end()
            )
        for head, start, stop in tables:
            self.probability(head, start, stop)
        return cast("BayesianNetwork", self.draft.model())

    def variable(self, head: str, at: int) -> int:
        """Declare a variable, and return where its block ends."""
        [name] = self.quotations.restore([head.strip()])
        if not (found := _TYPE.match(self.text, at)):
            raise self.draft.error(
                f"Expected 'type discrete [ n ] {{ states }};' and a closing brace for variable {name!r}, but found "
                f"{self.excerpt(self.text[at:])}.",
                at,
            )
        count = int(found[1])
        if len(states := self.labels(found[2], count)) != count:
            raise self.draft.error(
                f"Variable {name!r} declares {count} states, but lists {len(states)}.", found.start(1)
            )
        self.draft.declare(name, states, at)
        return found.end()

    def labels(self, text: str, count: int) -> list[str]:
        """A list whose items are separated by commas, and may then hold spaces, or by spaces alone."""
        items = text.split(",")
        words = list(map(str.strip, items)) if len(items) == count else text.replace(",", " ").split()
        return self.quotations.restore(words)

    def probability(self, head: str, start: int, stop: int) -> None:
        inner = head.strip().removeprefix("(").removesuffix(")").replace("|", ",")
        names = self.quotations.restore(list(map(str.strip, inner.split(","))))
        if not self.draft.variables.keys() >= set(names):
            names = self.quotations.restore(inner.replace(",", " ").split())
        family = self.draft.family(names, start)
        try:
            self.draft.tables[names[0]] = self.regular_rows(family, self.text[start:stop])
        except (KeyError, ValueError):
            self.draft.tables[names[0]] = self.entries(family, start, stop)

    def regular_rows(self, family: DeclaredFamily, body: str) -> Floats:
        """The table if it is one row for each assignment of the parents, or else `ValueError` or `KeyError`.

        Nearly all tables are like that, and taking their words by column is several times faster than `entries`.
        """
        count = family.rows
        keys = len(family.parents)
        card = len(family.child.states)
        words = body.replace(",", " ").replace(";", " ").replace("(", "( ").replace(")", " ) ").split()
        if not keys and len(words) == card + 1 and words[0] == "table":
            return np.array([list(map(float, words[1:]))])
        width = keys + card + 2
        if len(words) != count * width or words[::width].count("(") + words[keys + 1 :: width].count(")") < 2 * count:
            raise ValueError("The rows are not all alike.")
        order = self.row_order(family, [words[column::width] for column in range(1, keys + 1)])
        for left in range(width, card, -1):
            del words[::left]
        return np.fromiter(map(float, words), np.float64, len(words)).reshape(count, card).take(order, axis=0)

    def row_order(self, family: DeclaredFamily, labels: list[list[str]]) -> Ints:
        """Where each row of the table stands among the keyed rows. Many tables share this."""
        states = tuple([parent.states for parent in family.parents])
        known = self.orders.get(states)
        if known is None or known[0] != labels:
            places = dict(zip(zip(*map(self.quotations.restore, labels), strict=True), range(family.rows), strict=True))
            order = np.fromiter(map(places.__getitem__, product(*states)), np.int64, family.rows)
            known = self.orders[states] = labels, order
        return known[1]

    def entries(self, family: DeclaredFamily, at: int, stop: int) -> Floats:
        """The table from any mixture of entries, one at a time."""
        draft = self.draft
        name = family.child.name
        card = len(family.child.states)
        rows = np.empty((family.rows, card))
        given = np.zeros(family.rows, np.bool_)
        default = None
        for entry in self.text[at:stop].split(";"):
            found = _ENTRY.match(entry)
            assert found is not None
            here = at + len(entry) - len(entry.lstrip())
            at = at + len(entry) + 1
            keyword = (found[1] or "").lower()
            words = found[3].replace(",", " ").split()
            if keyword == "default":
                default = draft.numbers(words, card, f"The default row of {name!r}", here)
            elif found[2] is not None and not keyword:
                row = self.row(family, found[2], here)
                if given[row]:
                    raise draft.error(f"The table of {name!r} has the row {family.row_name(row)} twice.", here)
                rows[row] = draft.numbers(words, card, f"This row of {name!r}", here)
                given[row] = True
            elif keyword:
                if given.any():
                    raise draft.error(f"The probabilities of {name!r} are given twice.", here)
                rows[:] = draft.numbers(words, rows.size, f"The table of {name!r}", here).reshape(card, -1).T
                given[:] = True
            elif words:
                raise draft.error(f"Expected 'table', 'default' or a row, but found {self.excerpt(entry)}.", here)
        if default is not None:
            rows[~given] = default
        elif not given.all():
            missing = f"the row {family.row_name(int(given.argmin()))}" if family.parents else "its numbers"
            raise draft.error(f"The table of {name!r} is missing {missing}.", family.at)
        return rows

    def row(self, family: DeclaredFamily, key: str, at: int) -> int:
        row = 0
        labels = self.labels(key, len(family.parents))
        if len(labels) != len(family.parents):
            raise self.draft.error(
                f"A row of {family.child.name!r} needs a state for each of its {len(family.parents)} parents and a "
                f"semicolon at its end, but this one is {self.excerpt(f'({key})')}.",
                at,
            )
        for parent, label in zip(family.parents, labels, strict=True):
            if (code := parent.find(label)) is None:
                valid = f"Its states are {listing(parent.states)}."
                raise self.draft.error(f"Variable {parent.name!r} has no state {self.excerpt(label)}. {valid}", at)
            row = row * len(parent.states) + code
        return row
