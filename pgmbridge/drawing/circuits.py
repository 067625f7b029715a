"""Sum-product networks node by node: scopes, weights, faults, the upward pass and the tree of an explanation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from itertools import islice

import numpy as np

from pgmbridge.core.arrays import Bools, Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, SUM
from pgmbridge.core.scopes import Violation
from pgmbridge.core.variables import Domain
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.scene import Text
from pgmbridge.drawing.scopes import ScopeKey, leaf_lines
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import BLUE, FAINT, INK, LINE, PALE, PAPER, RED, from_log, part_note, printable, shortened
from pgmbridge.drawing.subjects import EDGES_PER_NODE, Drawable, Extent, Marks, NodeMarks, breadth_first

_USUAL_NODES = 90
_USUAL_LEAVES = 32
_USUAL_PART = 24
_MOST_UNFOLDED = 24
_MOST_WEIGHTS = 28


def fits(circuit: Circuit, extent: Extent) -> bool:
    """Whether every node can be shown. Leaves lie side by side, so many make a picture too wide to read."""
    is_narrow = extent.limit is not None or len(circuit.leaves) <= _USUAL_LEAVES
    return is_narrow and extent.fits(len(circuit), circuit.size, _USUAL_NODES)


def circuit_sketch(model: Drawable, marks: Marks, extent: Extent, notes: NodeMarks) -> Sketch:
    """Nodes are keyed by position. Of a large circuit, the top shows, or what lies below its first fault."""
    circuit = model.structure
    is_whole = fits(model.structure, extent)
    faults = {fault.node: fault for fault in islice(circuit.scopes.violations(), 1000)}
    in_tree = np.ones(circuit.size, bool) if notes.tree is None else np.bincount(notes.tree, minlength=circuit.size) > 0
    folded = _univariate_sums(circuit) if len(circuit) > _MOST_UNFOLDED else np.zeros(len(circuit), bool)
    folded[[*faults, *notes.matched]] = False
    top = circuit.root if is_whole or not faults else next(iter(faults))
    limit = len(circuit) if is_whole else extent.limit or _USUAL_PART
    shown, edges = _top_part(circuit, top, limit, ~folded[circuit.parent] & (in_tree | is_whole))
    lit = {top, *(int(circuit.child[edge]) for edge in edges if in_tree[edge])}
    scopes = ScopeKey(model, shown)
    drawn = Counter(circuit.parent[edges].tolist())
    nodes: dict[Hashable, Glyph] = {}
    for node in sorted(shown):
        glyph = _node(model, node, scopes, marks, notes, node in lit, folded[node])
        if node in faults:
            glyph = glyphs.badged(glyph.outlined(RED, 3), "!", RED)
        elif not folded[node]:
            glyph = glyphs.counted(glyph, len(circuit.children(node)) - drawn[node])
        nodes[node] = glyph
    colours = {edge: LINE if notes.tree is None else BLUE if in_tree[edge] else FAINT for edge in edges}
    colours |= {circuit.start[f.node] + k: RED for f in faults.values() for k in (f.first, f.second)}
    sentences = [_complaint(model.variables, fault) for fault in faults.values() if fault.node in nodes][:3]
    sentences += [] if is_whole else [part_note(len(shown), len(circuit), "nodes")]
    if folded[shown].any():
        sentences.append("A sum of indicators is one box, with a weight per state.")
    if abs(circuit.log_scale) > 1e-9 and notes.tree is None:
        sentences.append(f"The root carries a constant factor of {from_log(circuit.log_scale)}.")
    legend = [] if notes.matched else scopes.legend()
    if notes.logs is not None:
        legend.append(glyphs.value_key("value in the upward pass"))
    if notes.tree is not None:
        legend.append(glyphs.line_key("selected tree", BLUE))
    lines = [_edge(circuit, edge, colours[edge]) for edge in edges]
    weighted = Counter(line.head for line in lines if line.label)
    if weighted.total() > _MOST_WEIGHTS and max(weighted.values()) > 2:
        lines = [_unlabelled(circuit, edge, line) for edge, line in zip(edges, lines, strict=True)]
        sentences.append("A heavier weight has a thicker line.")
    return Sketch(nodes, lines, "down", gaps=(16, 48), legend=legend, note=" ".join(sentences))


def _node(
    model: Drawable, node: int, scopes: ScopeKey, marks: Marks, notes: NodeMarks, is_lit: bool, is_folded: bool
) -> Glyph:
    circuit = model.structure
    domain = model.variables
    ink = INK if is_lit else PALE
    label, fill = notes.matched.get(node, ("", PAPER)) if notes.matched else (scopes.label(node), scopes.colour(node))
    fill = fill if is_lit else PAPER
    is_box = is_folded or circuit.kind[node] >= INDICATOR
    if is_box:
        name = domain.names[circuit.variable[circuit.children(node)[0] if is_folded else node]]
        lines = _weight_lines(circuit, domain, node) if is_folded else leaf_lines(circuit, domain, node)
        glyph = glyphs.card(lines, fill, ink, 11, tip=printable(name)).restyled(dashed=name in marks.hidden)
    else:
        glyph = glyphs.operator(circuit.kind[node] == SUM, fill, ink)
        glyph = glyphs.beside(glyph, [Text(0j, label, 11, ink, tip=scopes.full(node))], 1) if label else glyph
    if notes.logs is not None:
        glyph = glyphs.beside(glyph, [Text(0j, from_log(notes.logs[node]), 11, BLUE, bold=True)], 1j if is_box else -1)
    return glyph


def _edge(circuit: Circuit, edge: int, colour: str) -> Edge:
    parent = int(circuit.parent[edge])
    child = int(circuit.child[edge])
    label = from_log(circuit.weights.logs[edge]) if circuit.kind[parent] == SUM and colour != FAINT else ""
    return Edge(parent, child, colour=colour, thickness=2.6 if colour in (RED, BLUE) else 1.3, label=label)


def _unlabelled(circuit: Circuit, edge: int, line: Edge) -> Edge:
    """An edge whose thickness stands for its weight, where numbers would be too many to tell apart."""
    if not line.label or line.colour != LINE:
        return line
    logs = circuit.weights.logs
    parent = circuit.parent[edge]
    top = logs[circuit.start[parent] : circuit.start[parent + 1]].max()
    return replace(line, label="", thickness=0.3 + (1.9 * np.exp(logs[edge] - top) if top > -np.inf else 0))


def _univariate_sums(circuit: Circuit) -> Bools:
    """Which nodes are sums of indicators alone. Their edges would be most of the crossings in a picture."""
    folded = circuit.kind == SUM
    folded[circuit.parent[circuit.kind[circuit.child] != INDICATOR]] = False
    return folded


def _weight_lines(circuit: Circuit, domain: Domain, node: int) -> list[str]:
    leaves = circuit.children(node)
    logs = circuit.weights.logs[circuit.start[node] : circuit.start[node + 1]]
    variable = domain.ordered[circuit.variable[leaves[0]]]
    terms = sorted(zip(circuit.at[leaves].tolist(), logs.tolist(), strict=True))
    lines = [f"{shortened(variable.states[state], 12, variable.states)}: {from_log(log)}" for state, log in terms[:4]]
    if len(terms) > 4:
        lines[3] = f"+{len(terms) - 3:,} more"
    return [shortened(variable.name, 20, domain.names), *lines]


def _top_part(circuit: Circuit, top: int, limit: int, allowed: Bools) -> tuple[list[int], list[int]]:
    """The first nodes breadth first from `top` along `allowed` edges, and those edges between them."""
    most = EDGES_PER_NODE * max(limit, _USUAL_NODES)

    def below(node: int) -> Ints:
        return circuit.start[node] + np.flatnonzero(allowed[circuit.start[node] : circuit.start[node + 1]])[:most]

    nodes = breadth_first([top], lambda node: circuit.child[below(node)].tolist(), limit)
    edges = np.concatenate([below(node) for node in nodes])
    return nodes, edges[np.isin(circuit.child[edges], nodes)][:most].tolist()


def _complaint(domain: Domain, fault: Violation) -> str:
    name = shortened(domain.names[fault.variable], among=domain.names)
    if fault.condition == "completeness":
        return f"Not complete: {name} is under one child of a marked sum but not under another."
    return f"Not decomposable: {name} is under two children of a marked product."
