"""Hugin's NET language, as Hugin, SamIam, bnlearn, aGrUM and pgmpy write it."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.weights import NORMALIZED
from pgmbridge.io.drafts import Draft, Family, Quotations, interval_labels
from pgmbridge.io.plain import conditionals, row_texts
from pgmbridge.io.source import Source, excerpt
from pgmbridge.models.bayesian import BayesianNetwork

_ASIDES = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|\\?\Z)|%[^\n]*', re.DOTALL)
_CLASS = re.compile(r"\s*+class\s++\w++\s*+\{(?:\s*+\w++\s*+=[^;{}]*+;)*+")
_BLOCK = re.compile(r"\s*+([^{};]*+)\{([^{}]*+)\}")
_HEAD = re.compile(r"(?:discrete\s++)?(\w*+)(.*)", re.DOTALL)
_OTHER_NODES = ("continuous", "decision", "utility", "function", "instance", "temporal")
_PUNCTUATION = str.maketrans("(),|", "    ")

Attributes = dict[str, list[str]]


def read(source: Source) -> BayesianNetwork:
    quotations = Quotations(source)
    draft = Draft(source)
    quotations.take_out(_ASIDES, _unescaped)
    text = source.text.rstrip()
    potentials = []
    wrapper = _CLASS.match(text) if text.endswith("}") else None
    at, stop = (wrapper.end(), len(text[:-1].rstrip())) if wrapper else (0, len(text))
    while at < stop:
        if not (block := _BLOCK.match(text, at, stop)):
            at = stop - len(text[at:stop].lstrip())
            found = excerpt(quotations.shown(text[at:stop]))
            raise draft.error(f"Expected a whole block in braces at {found}. The file may be cut short.", at)
        head = _HEAD.match(block[1])
        here = block.start(1)
        at = block.end()
        assert head is not None
        keyword = head[1].lower()
        names = quotations.restore(head[2].translate(_PUNCTUATION).split())
        if keyword in _OTHER_NODES:
            raise draft.unsupported(f"Node {(names or [''])[-1]!r} is of the type {keyword}", here)
        attributes = _attributes(draft, quotations, block[2], block.start(2))
        if keyword == "node" and len(names) == 1:
            draft.declare(names[0], _states(attributes), here)
        elif keyword == "potential":
            if len(head[2].partition("|")[0].translate(_PUNCTUATION).split()) > 1:
                raise draft.unsupported("This potential is joint over several nodes", here)
            potentials.append((names, attributes, here))
        elif keyword != "net":
            raise draft.error(
                f"Expected net, node or potential, but found {excerpt(quotations.shown(block[1]))}.", here
            )
    for names, attributes, here in potentials:
        family = draft.family(names, here)
        draft.fill(family, _table(draft, family, attributes))
    return draft.network()


def write(model: BayesianNetwork, note: str) -> Iterator[str]:
    yield "net\n{\n}\n"
    for name, variable in model.variables.items():
        states = " ".join(f'"{state}"' for state in variable.states)
        yield f"node {name}\n{{\n  states = ({states});\n}}\n"
    for name, parents, rows in conditionals(model):
        yield f"potential ({' '.join([name, '|', *parents]) if parents else name})\n{{\n  data = "
        periods = np.cumprod([1] + [len(model.variables[parent].states) for parent in reversed(parents)]).tolist()
        for i, row in enumerate(row_texts(rows)):
            opened, closed = (sum(position % period == 0 for period in periods) for position in (i, i + 1))
            yield ("\n    " if i else "") + "(" * opened + row + ")" * closed
        yield ";\n}\n"
    if note:
        yield f"% {note}\n"


def _unescaped(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text) if "\\" in text else text


def _attributes(draft: Draft, quotations: Quotations, body: str, at: int) -> Attributes:
    """The words of each attribute. The parentheses of a table only repeat what its variables say, so they go."""
    attributes: Attributes = {}
    for statement in body.split(";"):
        name, equals, value = statement.partition("=")
        here = at + len(statement) - len(statement.lstrip())
        at = at + len(statement) + 1
        if not statement.strip():
            continue
        name = name.strip()
        if not equals or len(name.split()) != 1 or ("=" in value and name != "model_data"):
            found = excerpt(quotations.shown(statement.lstrip()))
            raise draft.error(f"Expected 'name = value;', but found {found}.", here)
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


def _table(draft: Draft, family: Family, attributes: Attributes) -> Floats:
    """Hugin divides each row by its total, so a table may hold counts."""
    if "data" not in attributes and "model_data" in attributes:
        raise draft.error(
            f"The table of {family.child.name!r} is given only by an expression. Generate its numbers in Hugin and "
            "save the network again.",
            family.at,
        )
    rows = draft.table(family, attributes.get("data", []))
    with np.errstate(over="ignore", invalid="ignore"):
        totals = rows.sum(axis=1, keepdims=True)
    counted = (rows.min() >= 0) & (totals > 0) & (totals < np.inf) & (np.abs(totals - 1) > NORMALIZED)
    return rows / np.where(counted, totals, 1.0)
