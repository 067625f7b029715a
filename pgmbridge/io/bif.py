"""The Bayesian Interchange Format, version 0.15, with the dialects of bnlearn, JavaBayes, aGrUM and pgmpy."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import listing
from pgmbridge.io.braces import BracedText
from pgmbridge.io.drafts import Directed, Draft, DraftNode
from pgmbridge.io.plain import declarations, row_texts
from pgmbridge.io.source import Source

_ASIDES = re.compile(
    r'"[^"\n]*"|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|property(?<![^\s{;]property)(?=[\s"])(?!\s*[,{}|)])(?:[^;"]++|"[^"\n]*"|")*+;?'
)
_BLOCK = re.compile(r"[\s;]*+(?:(network|variable|probability)\b([^{};]*+)\{)?", re.IGNORECASE)
_TYPE = re.compile(r"\s*+type\s++discrete\s*+\[\s*+([0-9]{1,9})\s*+\]\s*+\{([^{}]*+)\}[\s;]*+\}", re.IGNORECASE)
_ENTRY = re.compile(r"\s*+(?:(table|default)\b|\((.*)\))?(.*)", re.IGNORECASE | re.DOTALL)


def read(source: Source) -> Directed:
    return _BifReader(source).network()


def write(model: Directed, note: str) -> Iterator[str]:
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


class _BifReader(BracedText):
    def __init__(self, source: Source) -> None:
        super().__init__(source, _ASIDES)
        self.draft = Draft(source)
        self.text = source.text

    def network(self) -> Directed:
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
        return self.draft.model()

    def variable(self, head: str, at: int) -> int:
        """Declare a variable, and return where its block ends."""
        [name] = self.restore([head.strip()])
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
        return self.restore(words)

    def probability(self, head: str, start: int, stop: int) -> None:
        inner = head.strip().removeprefix("(").removesuffix(")").replace("|", ",")
        names = self.restore(list(map(str.strip, inner.split(","))))
        if not self.draft.nodes.keys() >= set(names):
            names = self.restore(inner.replace(",", " ").split())
        node = self.draft.define(names, start)
        self.draft.reserve(node)
        try:
            node.table = self.regular_rows(node, self.text[start:stop])
        except (KeyError, ValueError):
            node.table = self.entries(node, start, stop)

    def regular_rows(self, node: DraftNode, body: str) -> Floats:
        """The table if it is one row for each assignment of the parents, or else `ValueError` or `KeyError`.

        Nearly all tables are like that, and splitting all their rows at once is several times faster than `entries`.
        """
        card = len(node.states)
        before, *pieces = body.replace(";", " ").replace("(", ")").split(")")
        words = before.replace(",", " ").split()
        if not node.parents and not pieces and len(words) == card + 1 and words[0] == "table":
            return np.fromiter(map(float, words[1:]), np.float64, card)
        if words or len(pieces) != 2 * node.rows:
            raise ValueError("It has other entries than rows, or another number of them.")
        rows = dict(zip([key.replace(" ", "") for key in pieces[::2]], pieces[1::2], strict=True))
        keys = map(",".join, product(*[parent.states for parent in node.parents]))
        words = " ; ".join(map(rows.__getitem__, keys)).replace(",", " ").split()
        if len(words) + 1 != node.rows * (card + 1):
            raise ValueError("A row is too long or too short.")
        del words[card :: card + 1]  # if the rows differ in length, a semicolon stays, which is no number
        return np.fromiter(map(float, words), np.float64, len(words))

    def entries(self, node: DraftNode, at: int, stop: int) -> Floats:
        """The table from any mixture of entries, one at a time."""
        draft = self.draft
        name = node.name
        card = len(node.states)
        rows = np.empty((node.rows, card))
        given = np.zeros(node.rows, np.bool_)
        codes = [{state: code for code, state in enumerate(parent.states)} for parent in node.parents]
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
                row = self.row(node, codes, found[2], here)
                if given[row]:
                    raise draft.error(f"The table of {name!r} has the row {node.row_name(row)} twice.", here)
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
            missing = f"the row {node.row_name(int(given.argmin()))}" if node.parents else "its numbers"
            raise draft.error(f"The table of {name!r} is missing {missing}.", node.at)
        return rows.ravel()

    def row(self, node: DraftNode, codes: list[dict[str, int]], key: str, at: int) -> int:
        row = 0
        labels = self.labels(key, len(node.parents))
        if len(labels) != len(node.parents):
            raise self.draft.error(
                f"A row of {node.name!r} needs a state for each of its {len(node.parents)} parents and a "
                f"semicolon at its end, but this one is {self.excerpt(f'({key})')}.",
                at,
            )
        for parent, known, label in zip(node.parents, codes, labels, strict=True):
            if label not in known:
                valid = f"Its states are {listing(parent.states)}."
                raise self.draft.error(f"Variable {parent.name!r} has no state {self.excerpt(label)}. {valid}", at)
            row = row * len(parent.states) + known[label]
        return row
