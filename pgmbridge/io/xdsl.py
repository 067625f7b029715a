"""GeNIe's XDSL, with its table, deterministic, noisy-max, decision and utility nodes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.ordering import topological_order
from pgmbridge.io.drafts import Directed, Draft, DraftNode, Role, are_distributions, interval_labels, named_states
from pgmbridge.io.markup import Element, parse_xml
from pgmbridge.io.plain import declarations, row_texts
from pgmbridge.io.source import Source
from pgmbridge.models.noisy import NoisyMax

_ROLES: dict[str, Role] = dict.fromkeys(("cpt", "deterministic", "noisymax"), "chance")
_ROLES |= {"decision": "decision", "utility": "utility"}
_STYLE = '<interior color="e5f6f7" /><outline color="000080" /><font color="000000" name="Arial" size="8" />'


def read(source: Source) -> Directed:
    root = parse_xml(source, "smile")
    draft = Draft(source, line=int)
    elements = [element for group in root.all("nodes") for element in group.children]
    weights = _utility_weights(draft, elements)
    elements = [element for element in elements if element.tag != "mau"]
    layouts = {
        layout.attributes.get("app", "").partition(" ")[0]: layout
        for extensions in root.all("extensions")
        for layout in extensions.all("genie")
    }
    for element in _in_saved_order(elements, layouts.get("pgmbridge")):
        if element.tag not in _ROLES:
            raise draft.unsupported(f"Node {element.id!r} is of the type {element.tag}", element.line)
        if "dynamic" in element.attributes:
            raise draft.unsupported(f"Node {element.id!r} is part of a dynamic network", element.line)
        if not element.id:
            raise draft.error("This node has no id.", element.line)
        values = interval_labels(element.words("intervals")) or element.words("points")
        states = named_states([state.id for state in element.all("state")], values)
        draft.declare(element.id, states, element.line, _ROLES[element.tag])
    for slices in root.all("dynamic"):
        if slices.children:
            raise draft.unsupported("This is a dynamic network", slices.line)
    step = -1 if "aGrUM" in layouts else 1  # its tables run through the first parent fastest, and GeNIe's the last
    for element in elements:
        node = draft.define([element.id, *element.words("parents")[::step]], element.line)
        match element.tag:
            case "cpt":
                node.table = draft.table(node, element.words("probabilities"))
            case "deterministic":
                node.table = draft.deterministic(node, element.words("resultingstates"))
            case "noisymax":
                node.table = _noisy_max(draft, element, node)
            case "utility":
                with np.errstate(over="ignore", invalid="ignore"):
                    node.table = weights.get(node.name, 1.0) * draft.table(node, element.words("utilities"))
    return draft.model()


def write(model: Directed, note: str) -> Iterator[str]:
    """GeNIe needs every node after its parents. Names and states are identifiers, so nothing needs escaping."""
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="unknown" numsamples="10000">\n  <nodes>\n'
    nodes = {node.name: node for node in declarations(model)}
    depth: dict[str, int] = {}
    for name in topological_order({name: node.parents for name, node in nodes.items()}):
        node = nodes[name]
        depth[name] = max((depth[parent] + 1 for parent in node.parents), default=0)
        tag = "cpt" if node.role == "chance" else node.role
        yield f'    <{tag} id="{name}">\n'
        yield from (f'      <state id="{state}" />\n' for state in node.states)
        if node.parents:
            yield f"      <parents>{' '.join(node.parents)}</parents>\n"
        if numbers := {"chance": "probabilities", "utility": "utilities"}.get(node.role):
            yield f"      <{numbers}>{' '.join(row_texts(node.rows))}</{numbers}>\n"
        yield f"    </{tag}>\n"
    yield '  </nodes>\n  <extensions>\n    <genie version="1.0" app="pgmbridge" name="unknown">\n'
    placed: Counter[int] = Counter()
    for name in nodes:
        x = 40 + 140 * placed[depth[name]]
        y = 40 + 100 * depth[name]
        placed[depth[name]] += 1
        yield f'      <node id="{name}"><name>{name}</name>{_STYLE}'
        yield f"<position>{x} {y} {x + 110} {y + 50}</position></node>\n"
    yield "    </genie>\n  </extensions>\n</smile>\n"
    if note:
        yield f"<!-- {note} -->\n"


def _utility_weights(draft: Draft, nodes: list[Element]) -> dict[str, float]:
    """How much each utility counts in the total, where <mau> nodes add utilities up with weights."""
    tags = {node.id: node.tag for node in nodes}
    weights: dict[str, float] = {}
    for node in reversed([node for node in nodes if node.tag == "mau"]):  # a node stands after its parents
        name = node.id
        parents = node.words("parents")
        if node.all("expressions", "expression") or any(tags.get(v) not in ("utility", "mau") for v in parents):
            raise draft.error(
                f"Node {name!r} is not a weighted sum of utilities, and only those can be read.", node.line
            )
        tags.pop(name, None)
        shares = draft.numbers(node.words("weights"), len(parents), f"The list of weights of {name!r}", node.line)
        for parent, share in zip(parents, shares.tolist(), strict=True):
            weights[parent] = weights.get(parent, 0.0) + share * weights.get(name, 1.0)
    return weights


def _in_saved_order(nodes: list[Element], layout: Element | None) -> list[Element]:
    """The layout that `write` adds lists the nodes in the model's own order."""
    rank = {node.id: i for i, node in enumerate(layout.all("node") if layout else ())}
    return sorted(nodes, key=lambda node: rank.get(node.id, len(rank)))


def _noisy_max(draft: Draft, element: Element, node: DraftNode) -> NoisyMax:
    """Each parent, and then the leak, draws a state of the child on its own. The earliest of those states wins.

    `strengths` lists each parent's states from the strongest to the weakest, and `parameters` has a row for each in
    that order, followed by the leak's.
    """
    name = node.name
    card = len(node.states)
    cards = [len(parent.states) for parent in node.parents]
    what = f"The list of parameters of {name!r}"
    causes = draft.numbers(element.words("parameters"), (sum(cards) + 1) * card, what, node.at).reshape(-1, card)
    if not are_distributions(causes):
        raise draft.error(f"{what} has a row that is not a distribution.", node.at, InvalidModel)
    strengths = draft.numbers(element.words("strengths"), sum(cards), f"The list of strengths of {name!r}", node.at)
    rows = {}
    first = 0
    for parent, count in zip(node.parents, cards, strict=True):
        order = strengths[first : first + count]
        if sorted(order.tolist()) != list(range(count)):
            raise draft.error(f"The strengths of {name!r} must list each state of {parent.name!r} once.", node.at)
        rows[parent.name] = causes[first + np.argsort(order)]
        first += count
    return NoisyMax(rows, leak=causes[-1], reverse=True)
