"""Hugin's NET language, as Hugin, SamIam, bnlearn, aGrUM and pgmpy write it."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.weights import NORMALIZED
from pgmbridge.io.braces import Block, BracedText
from pgmbridge.io.drafts import RESIDUE, Directed, Draft, DraftNode, Role, interval_labels, named_states
from pgmbridge.io.plain import Declaration, declarations, row_texts
from pgmbridge.io.source import MAX_SCOPE, Source

_ASIDES = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|%[^\n]*', re.DOTALL)
_OBJECTS = re.compile(r"\}\s*+(class)\s++\w++\s*+\{|[{};]\s*+(instance)\s++\w++\s*+:")
_HEAD = re.compile(r"(?:discrete\s++)?(\w*+)(.*)", re.DOTALL)
_ROLES: dict[str, Role] = {"node": "chance", "decision": "decision", "utility": "utility"}
_OTHER_NODES = ("continuous", "function", "temporal")


def read(source: Source) -> Directed:
    text = BracedText(source, _ASIDES, _unescaped)
    draft = Draft(source)
    potentials = []
    declared = set()
    for block in _flat_net(text):
        keyword, rest = _HEAD.findall(block.head)[0]
        keyword = keyword.lower()
        words = text.words(rest)
        if keyword in _OTHER_NODES:
            raise draft.unsupported(f"Node {(words or [''])[-1]!r} is of the type {keyword}", block.at)
        if keyword in _ROLES and words:
            draft.declare(" ".join(words), _states(text, block), block.at, _ROLES[keyword])
            declared.add(tuple(words))
        elif keyword == "potential":
            potentials.append(block._replace(head=rest))
        elif keyword != "net":
            raise draft.error(f"Expected net, node or potential, but found {text.excerpt(block.head)}.", block.at)
    lengths = set(map(len, declared))
    for block in potentials:
        child, _, parents = map(text.words, block.head.partition("|"))
        if len(child) > 1 and tuple(child) not in declared:
            raise draft.unsupported("This potential is joint over several nodes", block.at)
        readings = _readings(parents, declared, lengths) if lengths - {1} else []
        if len(readings) > 1:
            raise draft.error("These parents' names hold spaces, and can be read in two ways.", block.at)
        node = draft.define([" ".join(child), *(readings[0] if readings else parents)], block.at)
        if node.role != "decision":
            node.table = _table(draft, text, block, node)
    return draft.model()


def write(model: Directed, note: str) -> Iterator[str]:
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


def _flat_net(text: BracedText) -> list[Block]:
    """The blocks of the file, which may all lie in one class."""
    if objects := _OBJECTS.search(text.source.text):
        cause = "It is an object-oriented network, with classes and their instances."
        raise text.source.error(f"{cause} Save it from Hugin as one flat net.", objects.start(objects.lastindex or 0))
    blocks = text.blocks()
    return blocks[0].blocks if len(blocks) == 1 and blocks[0].head.startswith("class") else blocks


def _readings(words: list[str], declared: set[tuple[str, ...]], lengths: set[int]) -> list[list[str]]:
    """Up to two ways to split words into declared names. R's bnlearn writes names with spaces as they are."""
    readings: list[list[list[str]]] = [[[]]]
    for end in range(1, min(len(words), MAX_SCOPE * max(lengths)) + 1):
        starts = [end - n for n in lengths if n <= end and tuple(words[end - n : end]) in declared]
        readings.append([[*names, " ".join(words[start:end])] for start in starts for names in readings[start]][:2])
    return readings[-1] if len(readings) > len(words) else []


def _unescaped(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text) if "\\" in text else text


def _states(text: BracedText, block: Block) -> list[str]:
    """States with no label are named after their values, their intervals or their positions."""
    labels = text.words(block.fields.get("states", ""))
    values = text.words(block.fields.get("state_values", ""))
    known = {"interval": interval_labels(values), "boolean": ["false", "true"]}
    return named_states(labels, known.get(block.fields.get("subtype", "").strip(), values))


def _table(draft: Draft, text: BracedText, block: Block, node: DraftNode) -> Floats:
    """Hugin divides each row of probabilities by its total, so a table may hold counts."""
    if "data" not in block.fields:
        fault = "has no numbers. Enter them"
        if text.words(block.fields.get("model_data", "")):
            fault = "is given only by an expression. Generate its numbers"
        raise draft.error(f"The table of {node.name!r} {fault} in Hugin and save it again.", node.at)
    table = draft.table(node, text.words(block.fields["data"]))
    if node.role == "utility":
        return table
    with np.errstate(over="ignore", invalid="ignore"):
        totals = table.reshape(node.rows, -1).sum(axis=1)
    counted = (table.min() > -RESIDUE) & (totals > 0) & (totals < np.inf) & (np.abs(totals - 1) > NORMALIZED)
    return table / np.where(counted, totals, 1.0).repeat(len(node.states))
