"""Hugin's NET language, as Hugin, SamIam, bnlearn, aGrUM and pgmpy write it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.weights import NORMALIZED
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.io.drafts import RESIDUE, DeclaredFamily, Draft, Role, interval_labels
from pgmbridge.io.plain import Declaration, declarations, row_texts
from pgmbridge.io.quotations import Quotations
from pgmbridge.io.source import MAX_SCOPE, Source
from pgmbridge.models.bayesian import BayesianNetwork

_ASIDES = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|%[^\n]*', re.DOTALL)
_CLASS = re.compile(r"\s*+class\s++\w++\s*+\{")
_OBJECTS = re.compile(r"\}\s*+(class)\s++\w++\s*+\{|[{};]\s*+(instance)\s++\w++\s*+:")
_CLASS_ATTRIBUTES = re.compile(r"(?:\s*+\w++\s*+=[^;{}]*+;)*+\s*+")
_BLOCK = re.compile(r"(?:discrete\s++)?(\w*+)([^{};]*+)\{([^{}]*+)\}")
_STATEMENT_END = re.compile(";(?![-0-9])")  # pyAgrum writes a state such as [0;1.5[ without quotes
_ROLES: dict[str, Role] = {"node": "chance", "decision": "decision", "utility": "utility"}
_OTHER_NODES = ("continuous", "function", "temporal")
_PUNCTUATION = str.maketrans("(),|", "    ")

Attributes = dict[str, list[str]]


def read(source: Source) -> BayesianNetwork | InfluenceDiagram:
    quotations = Quotations(source)
    draft = Draft(source)
    quotations.take_out(_ASIDES, _unescaped)
    potentials = []
    declared = set()
    for block in _blocks(draft, quotations):
        keyword = block[1].lower()
        words = quotations.restore(block[2].translate(_PUNCTUATION).split())
        if keyword in _OTHER_NODES:
            raise draft.unsupported(f"Node {(words or [''])[-1]!r} is of the type {keyword}", block.start())
        attributes = _attributes(draft, quotations, block[3], block.start(3))
        if keyword in _ROLES and words:
            draft.declare(" ".join(words), _states(attributes), block.start(), _ROLES[keyword])
            declared.add(tuple(words))
        elif keyword == "potential":
            potentials.append((block, attributes))
        elif keyword != "net":
            found = quotations.excerpt(block[1] + block[2])
            raise draft.error(f"Expected net, node or potential, but found {found}.", block.start())
    lengths = set(map(len, declared))
    for block, attributes in potentials:
        child, _, parents = (
            quotations.restore(part.translate(_PUNCTUATION).split()) for part in block[2].partition("|")
        )
        if len(child) > 1 and tuple(child) not in declared:
            raise draft.unsupported("This potential is joint over several nodes", block.start())
        readings = _readings(parents, declared, lengths) if lengths - {1} else []
        if len(readings) > 1:
            raise draft.error("These parents' names hold spaces, and can be read in two ways.", block.start())
        names = [" ".join(child), *(readings[0] if readings else parents)]
        draft.define(names, block.start(), partial(_table, draft, attributes))
    return draft.model()


def write(model: BayesianNetwork | InfluenceDiagram, note: str) -> Iterator[str]:
    yield "net\n{\n}\n"
    nodes = {node.name: node for node in declarations(model)}
    for node in nodes.values():
        states = " ".join(f'"{state}"' for state in node.states)
        yield f"{'node' if node.role == 'chance' else node.role} {node.name}\n{{\n"
        yield f"  states = ({states});\n}}\n" if states else "}\n"
    for node in nodes.values():
        yield f"potential ({' '.join([node.name, '|', *node.parents]) if node.parents else node.name})\n{{\n"
        if node.role != "decision":
            yield "  data = "
            yield from _nested(node, [len(nodes[parent].states) for parent in node.parents])
            yield ";\n"
        yield "}\n"
    if note:
        yield f"% {note}\n"


def _nested(node: Declaration, cards: list[int]) -> Iterator[str]:
    """A table with a pair of parentheses around each run through the states of a variable."""
    periods = np.cumprod([1, *reversed(cards)]).tolist()
    if node.role == "utility" and cards:
        del periods[0]
    for i, row in enumerate(row_texts(node.rows)):
        opened = sum(i % period == 0 for period in periods)
        closed = sum((i + 1) % period == 0 for period in periods)
        yield ("\n    " if i else "") + "(" * opened + row + ")" * closed


def _blocks(draft: Draft, quotations: Quotations) -> Iterator[re.Match[str]]:
    """Each block's keyword, the rest of its head, and its body. They may all lie in one class."""
    text = draft.source.text.rstrip()
    if objects := _OBJECTS.search(text):
        cause = (
            "It is an object-oriented network, with classes and their instances. Save it from Hugin as one flat net."
        )
        raise draft.error(cause, objects.start(objects.lastindex or 0))
    wrapper = _CLASS.match(text) if text.endswith("}") else None
    at, stop = (wrapper.end(), len(text) - 1) if wrapper else (0, len(text))
    while (attributes := _CLASS_ATTRIBUTES.match(text, at, stop)) and (at := attributes.end()) < stop:
        if not (block := _BLOCK.match(text, at, stop)):
            hint = " The file may be cut short." if "}" not in text[at:stop] or _CLASS.match(text, at) else ""
            raise draft.error(f"Expected a whole block in braces at {quotations.excerpt(text[at:])}.{hint}", at)
        yield block
        at = block.end()


def _readings(words: list[str], declared: set[tuple[str, ...]], lengths: set[int]) -> list[list[str]]:
    """Up to two ways to split words into declared names. R's bnlearn writes names with spaces as they are."""
    readings: list[list[list[str]]] = [[[]]]
    for end in range(1, min(len(words), MAX_SCOPE * max(lengths)) + 1):
        starts = [end - n for n in lengths if n <= end and tuple(words[end - n : end]) in declared]
        readings.append([[*names, " ".join(words[start:end])] for start in starts for names in readings[start]][:2])
    return readings[-1] if len(readings) > len(words) else []


def _unescaped(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text) if "\\" in text else text


def _attributes(draft: Draft, quotations: Quotations, body: str, at: int) -> Attributes:
    """The words of each attribute. The parentheses of a table only repeat what its variables say, so they go."""
    attributes: Attributes = {}
    for statement in _STATEMENT_END.split(body):
        name, equals, value = statement.partition("=")
        here = at + len(statement) - len(statement.lstrip())
        at = at + len(statement) + 1
        if not statement.strip():
            continue
        name = name.strip()
        if not equals or len(name.split()) != 1 or ("=" in value and name != "model_data"):
            raise draft.error(f"Expected 'name = value;', but found {quotations.excerpt(statement)}.", here)
        words = value.translate(_PUNCTUATION).split()
        attributes[name.lower()] = words if name == "data" else quotations.restore(words)
    return attributes


def _states(attributes: Attributes) -> list[str]:
    """States with no label are named after their values, their intervals or their positions."""
    labels = attributes.get("states", [])
    values = attributes.get("state_values", [])
    known = {"interval": interval_labels(values), "boolean": ["false", "true"]}
    values = known.get("".join(attributes.get("subtype", ())), values)
    return [label or (values[i] if len(values) == len(labels) else str(i)) for i, label in enumerate(labels)]


def _table(draft: Draft, attributes: Attributes, family: DeclaredFamily) -> Floats:
    """Hugin divides each row of probabilities by its total, so a table may hold counts."""
    if "data" not in attributes:
        fault = "has no numbers. Enter them"
        if attributes.get("model_data"):
            fault = "is given only by an expression. Generate its numbers"
        raise draft.error(f"The table of {family.child.name!r} {fault} in Hugin and save it again.", family.at)
    rows = draft.table(family, attributes["data"])
    if family.child.name in draft.utilities:
        return rows
    with np.errstate(over="ignore", invalid="ignore"):
        totals = rows.sum(axis=1, keepdims=True)
    counted = (rows.min() > -RESIDUE) & (totals > 0) & (totals < np.inf) & (np.abs(totals - 1) > NORMALIZED)
    return rows / np.where(counted, totals, 1.0)
