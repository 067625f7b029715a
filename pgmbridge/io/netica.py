"""Netica's DNET-1 text format, with chance, deterministic, discretised, decision and utility nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from pgmbridge.core.arrays import Floats
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.io.drafts import DeclaredFamily, Draft, Role, interval_labels
from pgmbridge.io.quotations import Quotations
from pgmbridge.io.source import Source, is_number
from pgmbridge.models.bayesian import BayesianNetwork

FORBIDDEN = -1e23
"""The utility of a combination that is marked impossible, as Netica's own examples write it."""

_ASIDES = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_ESCAPE = re.compile(r'\\(?:\n\s*+(?:\\\|)?|(["\\]))')  # a string goes on in the next line, or holds a quote
_STATEMENT = re.compile(r"\s*+([^{};]*+)([{};]|\Z)")
_PUNCTUATION = str.maketrans("(),", "   ")
_ROLES: dict[str, Role] = {"NATURE": "chance", "DECISION": "decision", "UTILITY": "utility"}
_MOST_UNNAMED = 5000
_NO_VALUE = ("@imposs", "@undef", "*")


class _Block(NamedTuple):
    """The words before a pair of braces, such as `node Rain`, and the words of each field between them."""

    head: list[str]
    at: int
    fields: dict[str, list[str]]

    @property
    def name(self) -> str:
        return self.head[1]

    def word(self, field: str, default: str = "") -> str:
        return "".join(self.fields.get(field, ())).upper() or default


def read(source: Source) -> BayesianNetwork | InfluenceDiagram:
    draft = Draft(source)
    nodes = [node for node in _nodes(source) if node.word("kind") not in ("CONSTANT", "ASSUME")]  # notes and settings
    for node in nodes:
        if (kind := node.word("kind", "NATURE")) not in _ROLES:
            raise draft.unsupported(f"Node {node.name!r} is of the kind {kind}", node.at)
        if any(word != "0" for word in node.fields.get("delays", ())):
            raise draft.unsupported(f"Node {node.name!r} has a delayed link, as in a dynamic network", node.at)
        draft.declare(node.name, () if kind == "UTILITY" else _states(draft, node), node.at, _ROLES[kind])
    for node in nodes:
        draft.define([node.name, *node.fields.get("parents", ())], node.at, partial(_table, draft, node))
    return draft.model()


def _nodes(source: Source) -> list[_Block]:
    """The nodes of the file's network. One may inherit fields from classes, which `define node` declares."""
    nodes = []
    classes: dict[str, _Block] = {}
    for block in _blocks(source):
        match block.head:
            case ["define", "node", name, *bases] | ["node", name, *bases]:
                fields: dict[str, list[str]] = {}
                for base in bases:
                    if base not in classes:
                        raise source.error(f"Node {name!r} inherits from {base!r}, which is not defined.", block.at)
                    fields |= classes[base].fields
                node = _Block(["node", name], block.at, fields | block.fields)
                if block.head[0] == "define":
                    classes[name] = node
                else:
                    nodes.append(node)
    return nodes


def _blocks(source: Source) -> Iterator[_Block]:
    """The blocks directly inside the one `bnet`. Deeper ones hold only the layout."""
    quotations = Quotations(source)
    quotations.take_out(_ASIDES, lambda text: _ESCAPE.sub(r"\1", text))
    opened: list[_Block] = []
    has_begun = False
    for found in _STATEMENT.finditer(source.text):
        text, mark = found.groups()
        field, equals, value = text.partition("=")
        is_field = mark == ";" and equals and "=" not in value
        if not opened and (text or mark in ("{", "}")):
            if has_begun or mark != "{" or text.split()[:1] != ["bnet"]:
                shown = quotations.excerpt(text + mark)
                raise source.error(f"Expected one 'bnet NAME {{', but found {shown}.", found.start(1))
            has_begun = True
        if mark == "{":
            opened.append(_Block(text.translate(_PUNCTUATION).split(), found.start(1), {}))
        elif is_field:
            opened[-1].fields[field.strip().lower()] = quotations.restore(value.translate(_PUNCTUATION).split())
        elif text and mark and len(opened) <= 2:
            raise source.error(f"Expected 'name = value;', but found {quotations.excerpt(text)}.", found.start(1))
        elif mark == "}":
            block = opened.pop()
            if len(opened) == 1:
                yield block
    if opened:
        raise source.error("This block has no closing brace. The file may be cut short.", opened[-1].at)


def _states(draft: Draft, node: _Block) -> list[str]:
    """States with no name are named after their titles, their intervals, their values or their positions."""
    levels = [level.lower().replace("infinity", "inf") for level in node.fields.get("levels", ())]
    values = interval_labels(levels) if node.word("discrete") == "FALSE" else levels
    for states in (node.fields.get("states", []), node.fields.get("statetitles", []), values):
        if states and all(states):
            return states
    count = node.word("numstates")
    if not re.fullmatch("[1-9][0-9]{0,8}", count):
        raise draft.unsupported(f"Node {node.name!r} is continuous, or has no states", node.at)
    if int(count) > _MOST_UNNAMED:
        raise draft.error(f"Node {node.name!r} has {count} unnamed states; the limit is {_MOST_UNNAMED:,}.", node.at)
    return [str(i) for i in range(int(count))]


def _table(draft: Draft, node: _Block, family: DeclaredFamily) -> Floats:
    """An entry without a value leaves a row of zeros, which is an error only if its case can occur."""
    results = node.fields.get("functable")
    if results and node.word("kind") == "UTILITY":
        return draft.table(family, [str(FORBIDDEN) if word == "@imposs" else word for word in results])
    if probabilities := node.fields.get("probs"):
        return draft.table(family, ["0" if word in _NO_VALUE else word for word in probabilities])
    if results:
        states = {word: None if word in _NO_VALUE else _state(node, family, word) for word in set(results)}
        return draft.deterministic(family, [states[word] for word in results])
    if "equation" in node.fields:
        advice = "Use Equation to Table in Netica, and save the network again."
        raise draft.error(f"Node {node.name!r} is given only by an equation. {advice}", node.at)
    raise draft.error(f"Node {node.name!r} has no table, so the file gives only its arcs.", node.at)


def _state(node: _Block, family: DeclaredFamily, word: str) -> str:
    """The state that a function's value names: as itself, by its position as in #2, or as a number."""
    states = list(map(str, family.child.states))
    levels = node.fields.get("levels", [])
    if re.fullmatch("#[0-9]{1,9}", word) and int(word[1:]) < len(states):
        return states[int(word[1:])]
    if not (levels and all(map(is_number, [word, *levels]))):
        return word
    value = float(word)
    bounds = list(map(float, levels))
    ranges = list(map(sorted, pairwise(bounds))) if len(bounds) > len(states) else [[x, x] for x in bounds]
    holding = [
        (low < high, value == high, state)
        for (low, high), state in zip(ranges, states, strict=False)
        if low <= value <= high
    ]
    return min(holding)[-1] if holding else word  # a single point comes first, and then an interval's lower end
