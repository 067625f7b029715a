"""Netica's DNET-1 text format, with chance, deterministic, discretised, decision and utility nodes."""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.io.drafts import Draft, Family, Role, interval_labels
from pgmbridge.io.quotations import Quotations
from pgmbridge.io.source import MAX_STATES, Source, excerpt, is_number
from pgmbridge.models.bayesian import BayesianNetwork

FORBIDDEN = -1e23
"""The utility of a combination that is marked impossible, as Netica's own examples write it."""

_ASIDES = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_STATEMENT = re.compile(r"\s*+([^{};]*+)([{};]|\Z)")
_PUNCTUATION = str.maketrans("(),", "   ")
_ROLES: dict[str, Role] = {"NATURE": "chance", "DECISION": "decision", "UTILITY": "utility"}
_NO_VALUE = ("@imposs", "@undef", "*")


class _Block(NamedTuple):
    """A node or a class of nodes, with the words of each of its fields."""

    name: str
    at: int
    fields: dict[str, list[str]]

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
    quotations = Quotations(source)
    quotations.take_out(_ASIDES, lambda text: re.sub(r'\\(?:\n\s*(?:\\\|)?|(["\\]))', r"\1", text))
    nodes: list[_Block] = []
    classes: dict[str, _Block] = {}
    opened: list[_Block] = []
    networks = 0
    for found in _STATEMENT.finditer(source.text):
        head, mark = found.groups()
        at = found.start(1)
        field, equals, value = head.partition("=")
        words = quotations.restore((value if equals else head).translate(_PUNCTUATION).split())
        if not opened and (head or mark in ("{", "}")):
            if networks or words[:1] != ["bnet"] or mark != "{":
                raise source.error(
                    f"Expected one 'bnet NAME {{', but found {excerpt(quotations.shown(head + mark))}.", at
                )
            networks += 1
        if mark == "{":
            is_class = words[:2] == ["define", "node"]
            keyword, name, *bases = [*words[is_class:], *[""] * (2 - len(words[is_class:]))]
            opened.append(block := _Block(name, at, {}))
            if len(opened) == 2 and keyword == "node" and not equals:
                for base in bases:
                    if base not in classes:
                        raise source.error(f"Node {name!r} inherits from {base!r}, which is not defined above.", at)
                    block.fields.update(classes[base].fields)
                classes.update({name: block}) if is_class else nodes.append(block)
        elif mark and head and (mark == "}" or not equals or "=" in value) and len(opened) <= 2:
            raise source.error(f"Expected 'name = value;', but found {excerpt(quotations.shown(head))}.", at)
        elif mark == "}":
            opened.pop()
        elif mark and equals:
            opened[-1].fields[field.strip().lower()] = words
    if opened:
        raise source.error("This block has no closing brace. The file may be cut short.", opened[-1].at)
    return nodes


def _states(draft: Draft, node: _Block) -> list[str]:
    """States with no name are named after their titles, their intervals, their values or their positions."""
    levels = [level.lower().replace("infinity", "inf") for level in node.fields.get("levels", ())]
    values = interval_labels(levels) if node.word("discrete") == "FALSE" else levels
    titles = node.fields.get("statetitles", [])
    if (
        states := node.fields.get("states")
        or (titles if all(titles) and len(set(titles)) == len(titles) else [])
        or values
    ):
        return states
    count = node.word("numstates")
    if not re.fullmatch("[1-9][0-9]{0,8}", count):
        raise draft.unsupported(f"Node {node.name!r} is continuous, or has no states", node.at)
    if int(count) > MAX_STATES // 1000:
        raise draft.error(
            f"Node {node.name!r} has {count} unnamed states; the limit is {MAX_STATES // 1000:,}.", node.at
        )
    return [str(i) for i in range(int(count))]


def _table(draft: Draft, node: _Block, family: Family) -> Floats:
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


def _state(node: _Block, family: Family, word: str) -> str:
    """The state that a function's value names: as itself, by its position as in #2, or as a number."""
    states = list(map(str, family.child.states))
    levels = node.fields.get("levels", [])
    if re.fullmatch("#[0-9]{1,9}", word) and int(word[1:]) < len(states):
        return states[int(word[1:])]
    if not (levels and all(map(is_number, [word, *levels]))):
        return word
    value = float(word)
    bounds = np.array(levels, np.float64)
    if len(bounds) != len(states) + 1:
        fits = bounds == value
    else:  # an interval holds its lower end. A single point goes before it, and the top end is in the last.
        low = np.minimum(bounds[:-1], bounds[1:])
        high = np.maximum(bounds[:-1], bounds[1:])
        inside = (low <= value) & (value <= high)
        fits = inside * (1 + (value < high) + 2 * (low == high))
    return states[int(fits.argmax())] if fits[: len(states)].any() and len(fits) == len(states) else word
