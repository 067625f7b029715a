"""GeNIe's XDSL, with its table, deterministic and noisy-max nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import InvalidModel, listing
from pgmbridge.inference.forward import parents_first
from pgmbridge.io.drafts import Draft, Family, interval_labels, is_normalized
from pgmbridge.io.markup import Element, parse_xml
from pgmbridge.io.plain import conditionals, row_texts
from pgmbridge.io.source import Source
from pgmbridge.models.bayesian import BayesianNetwork

_STYLE = '<interior color="e5f6f7" /><outline color="000080" /><font color="000000" name="Arial" size="8" />'


def read(source: Source) -> BayesianNetwork:
    root = parse_xml(source, "smile")
    draft = Draft(source, line=int)
    nodes = [node for group in root.all("nodes") for node in group.children]
    layouts = {
        layout.attributes.get("app", "").partition(" ")[0]: layout
        for extensions in root.all("extensions")
        for layout in extensions.all("genie")
    }
    for node in _in_saved_order(nodes, layouts.get("pgmbridge")):
        name = node.attributes.get("id", "")
        if node.tag not in _TABLES:
            raise draft.unsupported(f"Node {name!r} is of the type {node.tag}", node.line)
        if "dynamic" in node.attributes:
            raise draft.unsupported(f"Node {name!r} is part of a dynamic network", node.line)
        if not name:
            raise draft.error("This node has no id.", node.line)
        draft.declare(name, _states(node), node.line)
    for slices in root.all("dynamic"):
        if slices.children:
            raise draft.unsupported("This is a dynamic network", slices.line)
    step = -1 if "aGrUM" in layouts else 1  # its tables run through the first parent fastest, and GeNIe's the last
    for node in nodes:
        family = draft.family([node.attributes["id"], *node.words("parents")[::step]], node.line)
        draft.fill(family, _TABLES[node.tag](draft, family, node))
    return draft.network()


def write(model: BayesianNetwork, note: str) -> Iterator[str]:
    """GeNIe needs every node after its parents. Names and states are identifiers, so nothing needs escaping."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="unknown" numsamples="10000">\n  <nodes>\n'
    tables = list(conditionals(model))
    depth: dict[str, int] = {}
    for v in parents_first(model.structure).tolist():
        name, parents, rows = tables[v]
        depth[name] = max((depth[parent] + 1 for parent in parents), default=0)
        yield f'    <cpt id="{name}">\n'
        yield from (f'      <state id="{state}" />\n' for state in model.variables[name].states)
        if parents:
            yield f"      <parents>{' '.join(parents)}</parents>\n"
        yield f"      <probabilities>{' '.join(row_texts(rows))}</probabilities>\n    </cpt>\n"
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" app="pgmbridge" name="unknown">\n'
    placed: Counter[int] = Counter()
    for name in model.variables:
        x = 40 + 140 * placed[depth[name]]
        y = 40 + 100 * depth[name]
        placed[depth[name]] += 1
        yield f'      <node id="{name}"><name>{name}</name>{_STYLE}'
        yield f"<position>{x} {y} {x + 110} {y + 50}</position></node>\n"
    yield "    </genie>\n  </extensions>\n</smile>\n"
    if note:
        yield f"<!-- {note} -->\n"


def _in_saved_order(nodes: list[Element], layout: Element | None) -> list[Element]:
    """The layout that `write` adds lists the nodes in the model's own order."""
    rank = {node.attributes.get("id"): i for i, node in enumerate(layout.all("node") if layout else ())}
    return sorted(nodes, key=lambda node: rank.get(node.attributes.get("id"), len(rank)))


def _states(node: Element) -> list[str]:
    """States with no id are named after their intervals, their points or their positions."""
    ids = [state.attributes.get("id", "") for state in node.all("state")]
    known = interval_labels(node.words("intervals")) or node.words("points")
    return [name or (known[i] if len(known) == len(ids) else str(i)) for i, name in enumerate(ids)]


def _listed(draft: Draft, family: Family, node: Element) -> Floats:
    return draft.table(family, node.words("probabilities"))


def _deterministic(draft: Draft, family: Family, node: Element) -> Floats:
    child = family.child
    results = node.words("resultingstates")
    if len(results) != family.rows:
        raise draft.error(
            f"Node {child.name!r} needs {family.rows} resulting states, but has {len(results)}.", node.line
        )
    if unknown := sorted(set(results).difference(child.states)):
        cause = f"Node {child.name!r} has no state {unknown[0]!r}. Its states are {listing(child.states)}."
        raise draft.error(cause, node.line)
    rows = np.zeros((family.rows, len(child.states)))
    rows[np.arange(family.rows), list(map(child.code, results))] = 1.0
    return rows


def _noisy_max(draft: Draft, family: Family, node: Element) -> Floats:
    """Each parent, and then the leak, draws a state of the child on its own. The earliest of those states wins.

    `strengths` lists each parent's states from the strongest to the weakest, and `parameters` has a row for each in
    that order, followed by the leak's.
    """
    name = family.child.name
    card = len(family.child.states)
    cards = [len(parent.states) for parent in family.parents]
    what = f"The list of parameters of {name!r}"
    causes = draft.numbers(node.words("parameters"), (sum(cards) + 1) * card, what, node.line).reshape(-1, card)
    if not (causes.min() >= 0 and is_normalized(causes)):
        raise draft.error(f"{what} has a row that is not a distribution.", node.line, InvalidModel)
    causes /= causes.sum(axis=1, keepdims=True)
    strengths = draft.numbers(node.words("strengths"), sum(cards), f"The list of strengths of {name!r}", node.line)
    rows = causes[-1:]
    first = 0
    for parent, count in zip(family.parents, cards, strict=True):
        order = strengths[first : first + count]
        if sorted(order.tolist()) != list(range(count)):
            raise draft.error(f"The strengths of {name!r} must list each state of {parent.name!r} once.", node.line)
        drawn = causes[first + np.argsort(order)]
        rows = (rows[:, None] * (drawn + _later(drawn)) + _later(rows)[:, None] * drawn).reshape(-1, card)
        first += count
    return rows


def _later(rows: Floats) -> Floats:
    """The probability of any state after each one."""
    later = np.zeros_like(rows)
    later[:, :-1] = np.cumsum(rows[:, :0:-1], axis=1)[:, ::-1]
    return later


_TABLES = {"cpt": _listed, "deterministic": _deterministic, "noisymax": _noisy_max}
