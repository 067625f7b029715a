"""Netica's DNET-1 text format, with chance, deterministic, discretised, decision and utility nodes."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from pgmbridge.core.arrays import Floats
from pgmbridge.io.braces import BracedText
from pgmbridge.io.drafts import Directed, Draft, DraftNode, Role, interval_labels
from pgmbridge.io.source import Source, is_number

FORBIDDEN = -1e23
"""The utility of a combination that is marked impossible, as Netica's own examples write it."""

_ASIDES = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_ESCAPE = re.compile(r'\\(?:\n\s*+(?:\\\|)?|(["\\]))')  # a string goes on in the next line, or holds a quote
_ROLES: dict[str, Role] = {"NATURE": "chance", "DECISION": "decision", "UTILITY": "utility"}
_NOT_NODES = ("CONSTANT", "ASSUME")  # notes and settings
_MOST_UNNAMED = 5000
_NO_VALUE = ("@imposs", "@undef", "*")


class _Entry(NamedTuple):
    """A node's block, with the words of each of its fields, inherited or its own."""

    name: str
    at: int
    fields: dict[str, list[str]]

    def word(self, field: str, default: str = "") -> str:
        return "".join(self.fields.get(field, ())).upper() or default


def read(source: Source) -> Directed:
    draft = Draft(source)
    entries = [entry for entry in _entries(source) if entry.word("kind") not in _NOT_NODES]
    for entry in entries:
        if (kind := entry.word("kind", "NATURE")) not in _ROLES:
            raise draft.unsupported(f"Node {entry.name!r} is of the kind {kind}", entry.at)
        if any(word != "0" for word in entry.fields.get("delays", ())):
            raise draft.unsupported(f"Node {entry.name!r} has a delayed link, as in a dynamic network", entry.at)
        draft.declare(entry.name, () if kind == "UTILITY" else _states(draft, entry), entry.at, _ROLES[kind])
    for entry in entries:
        node = draft.define([entry.name, *entry.fields.get("parents", ())], entry.at)
        if node.role != "decision":
            node.table = _table(draft, entry, node)
    return draft.model()


def _entries(source: Source) -> list[_Entry]:
    """The nodes of the file's one `bnet`. One may inherit fields from classes, which `define node` declares."""
    text = BracedText(source, _ASIDES, lambda quotation: _ESCAPE.sub(r"\1", quotation))
    entries = []
    classes: dict[str, dict[str, list[str]]] = {}
    for position, network in enumerate(text.blocks()):
        if position or network.head.split()[:1] != ["bnet"]:
            raise source.error(f"Expected one 'bnet NAME {{', but found {text.excerpt(network.head)}.", network.at)
        for block in network.blocks:
            match text.words(block.head):
                case ["define", "node", name, *bases] | ["node", name, *bases]:
                    fields: dict[str, list[str]] = {}
                    for base in bases:
                        if base not in classes:
                            raise source.error(f"Node {name!r} inherits from {base!r}, which is not defined.", block.at)
                        fields |= classes[base]
                    fields |= {field: text.words(value) for field, value in block.fields.items()}
                    if block.head.startswith("define"):
                        classes[name] = fields
                    else:
                        entries.append(_Entry(name, block.at, fields))
    return entries


def _states(draft: Draft, entry: _Entry) -> list[str]:
    """States with no name are named after their titles, their intervals, their values or their positions."""
    levels = [level.lower().replace("infinity", "inf") for level in entry.fields.get("levels", ())]
    values = interval_labels(levels) if entry.word("discrete") == "FALSE" else levels
    for states in (entry.fields.get("states", []), entry.fields.get("statetitles", []), values):
        if states and all(states):
            return states
    count = entry.word("numstates")
    if not re.fullmatch("[1-9][0-9]{0,8}", count):
        raise draft.unsupported(f"Node {entry.name!r} is continuous, or has no states", entry.at)
    if int(count) > _MOST_UNNAMED:
        raise draft.error(f"Node {entry.name!r} has {count} unnamed states; the limit is {_MOST_UNNAMED:,}.", entry.at)
    return [str(i) for i in range(int(count))]


def _table(draft: Draft, entry: _Entry, node: DraftNode) -> Floats:
    """An entry without a value leaves a row of zeros, which is an error only if its case can occur."""
    results = entry.fields.get("functable")
    if results and node.role == "utility":
        return draft.table(node, [str(FORBIDDEN) if word == "@imposs" else word for word in results])
    if probabilities := entry.fields.get("probs"):
        return draft.table(node, ["0" if word in _NO_VALUE else word for word in probabilities])
    if results:
        states = {word: None if word in _NO_VALUE else _state(entry, node, word) for word in set(results)}
        return draft.deterministic(node, [states[word] for word in results])
    if "equation" in entry.fields:
        advice = "Use Equation to Table in Netica, and save the network again."
        raise draft.error(f"Node {entry.name!r} is given only by an equation. {advice}", entry.at)
    raise draft.error(f"Node {entry.name!r} has no table, so the file gives only its arcs.", entry.at)


def _state(entry: _Entry, node: DraftNode, word: str) -> str:
    """The state that a function's value names: as itself, by its position as in #2, or as a number."""
    states = node.states
    levels = entry.fields.get("levels", [])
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
