"""The graph at each step of a textbook algorithm. All steps share one layout, so that only what changes moves."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, SUM
from pgmbridge.core.table import Table
from pgmbridge.core.variables import Domain
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.layout import arranged
from pgmbridge.drawing.placement import Placement, placed
from pgmbridge.drawing.rendering import shapes
from pgmbridge.drawing.scene import Box, Scene, Text, bounds
from pgmbridge.drawing.scopes import leaf_lines
from pgmbridge.drawing.sketch import Edge, Glyph, Sketch
from pgmbridge.drawing.style import (
    BLUE,
    BROWN,
    FAINT,
    LINE,
    MUTED,
    ORANGE,
    PALE,
    PAPER,
    name_list,
    number,
    pale_tint,
    shortened,
    wrapped,
)
from pgmbridge.drawing.subjects import MOST_NODES, Drawable, Extent, Marks
from pgmbridge.drawing.tables import table_glyph
from pgmbridge.drawing.views import model_sketch
from pgmbridge.textbook.lesson import (
    Arrow,
    Board,
    CircuitBoard,
    CliqueBoard,
    FactorBoard,
    Focus,
    InteractionBoard,
    ModelBoard,
    TracingBoard,
)

CURRENT = "#f6b352"
_MOST_ROWS = 6  # of a message that is drawn on its arrow
_MOST_WEIGHTS = 40  # past this, only the sums of the step itself show theirs
_CURRENT_KEY = glyphs.node_key("this step", CURRENT)
_MESSAGE_KEYS = [glyphs.line_key("sent now", ORANGE), glyphs.line_key("used now", BLUE)]


def step_sketches(
    model: Drawable, marks: Marks, board: Board, steps: Sequence[Focus], placement: Placement | None
) -> list[tuple[Sketch, ...]]:
    """For each step its finished sketch, or two for tracing. `marks` has the evidence."""
    match board:
        case InteractionBoard():
            return [(sketch,) for sketch in _eliminating(model, marks, board, steps, placement)]
        case ModelBoard(near):
            own = model_sketch(model, marks, Extent(MOST_NODES))
            sketches = [_sampling(own, marks, focus, near) for focus in steps]
        case CliqueBoard():
            sketches = [_clique_tree(board, marks, focus) for focus in steps]
        case FactorBoard(factors):
            sketches = [_factor_graph(factors, marks, focus) for focus in steps]
        case CircuitBoard(labels):
            sketches = [_passing(model.structure, model.variables, labels, focus) for focus in steps]
        case TracingBoard(graph, circuit, names, labels):
            domain = model.variables.take(model.variables.positions(names))
            whole = _circuit(circuit, domain, labels, Focus())
            circuits = _aligned([_grown(_circuit(circuit, domain, labels, focus), focus) for focus in steps], whole)
            return list(zip(_eliminating(model, marks, graph, steps, placement), circuits, strict=True))
    return [(sketch,) for sketch in _aligned(sketches, sketches[0], placement)]


def _aligned(sketches: Sequence[Sketch], base: Sketch, placement: Placement | None = None) -> list[Sketch]:
    """The sketches on the layout of `base`, in which each node has the room that it ever needs."""
    rooms = {key: glyph.room for key, glyph in base.nodes.items()}
    for sketch in sketches:
        for key, glyph in sketch.nodes.items():
            rooms[key] = complex(max(rooms[key].real, glyph.room.real), max(rooms[key].imag, glyph.room.imag))
    roomy = {key: Glyph(Box(0j, room.real, room.imag)) for key, room in rooms.items()}
    layout = arranged(placed(replace(base, nodes=roomy), placement))
    routes = {(edge.head, edge.tail): edge.route[::-1] for edge in layout.edges}
    routes |= {(edge.tail, edge.head): edge.route for edge in layout.edges}
    frame = bounds(shapes(layout))
    frame = replace(frame, width=frame.width + 12, height=frame.height + 12)
    return [
        replace(
            sketch,
            edges=[replace(edge, route=routes[edge.tail, edge.head]) for edge in sketch.edges],
            places=layout.places,
            layout="fixed",
            frame=frame,
        )
        for sketch in sketches
    ]


def _variable(name: str, marks: Marks, focus: Focus) -> Glyph:
    state = str(focus.states[name]) if name in focus.states else marks.observed.get(name, "")
    fill = CURRENT if name in focus.current else marks.glyph(name).body.fill or PAPER
    glyph = glyphs.variable(name, state, fill, name in marks.hidden, marks.names)
    if name in focus.done:
        return glyphs.faded(glyph)
    return glyph.outlined(BLUE) if name in focus.near else glyph


def _variable_keys(marks: Marks, near: str) -> list[Scene]:
    return [_CURRENT_KEY, glyphs.node_key(near, stroke=BLUE), *marks.legend(marks.names)]


# Elimination and sampling


def _eliminating(
    model: Drawable, marks: Marks, graph: InteractionBoard, steps: Sequence[Focus], placement: Placement | None
) -> list[Sketch]:
    """Variables that share a table are joined. They lie where the model's own picture has them."""
    domain = model.variables
    fill = {link for focus in steps for link in focus.fill}
    pairs = sorted(sorted(domain.positions(link)) for link in (*graph.links, *fill))
    every = [Edge(domain.names[a], domain.names[b]) for a, b in pairs]
    legend = _variable_keys(marks, "shares a table with it")
    if fill:
        legend.append(glyphs.line_key("fill-in edge", BLUE, dashed=True))
    sketches = []
    for focus in steps:
        edges = []
        for edge in every:
            link = frozenset((edge.tail, edge.head))
            if link in focus.fill:
                edge = replace(edge, colour=BLUE, thickness=2.2, dashed=True)
            if link in focus.fill or link not in fill:
                edges.append(edge if link.isdisjoint(focus.done) else replace(edge, colour=FAINT))
        nodes: dict[Hashable, Glyph] = {name: _variable(name, marks, focus) for name in domain}
        sketches.append(Sketch(nodes, edges, "spring", legend=legend))
    own = model_sketch(model, marks, Extent(MOST_NODES))
    roomier = replace(own, gaps=(own.gaps[0] + 14, own.gaps[1] + 6))
    own = _aligned([replace(own, nodes=own.nodes | sketch.nodes) for sketch in sketches], roomier, placement)[0]
    return _aligned(sketches, replace(sketches[0], edges=every, places={name: own.places[name] for name in domain}))


def _sampling(own: Sketch, marks: Marks, focus: Focus, near: str) -> Sketch:
    nodes = own.nodes | {name: _variable(str(name), marks, focus) for name in marks.names}
    return replace(own, nodes=nodes, legend=_variable_keys(marks, near))


# Messages


def _message_edge(tail: Hashable, head: Hashable, arrow: Arrow, focus: Focus) -> Edge:
    """A line that carries the message along `arrow`."""
    if arrow in focus.sent or arrow in focus.used:
        return Edge(tail, head, True, ORANGE if arrow in focus.sent else BLUE, 2.4)
    return Edge(tail, head, True)


def _clique_tree(board: CliqueBoard, marks: Marks, focus: Focus) -> Sketch:
    """Each edge of the tree is two arrows, and each arrow passes through the table of its message."""
    nodes: dict[Hashable, Glyph] = {}
    for i, clique in enumerate(board.cliques, start=1):
        lines = wrapped(name_list(clique, 12, marks.names), 150, 13, ", ") or ["∅"]
        glyph = glyphs.card(lines, CURRENT if i in focus.current else pale_tint(0), size=13, radius=12)
        nodes[i] = glyphs.badged(glyph, str(i))
    edges = []
    for parent, child in board.edges:
        separator = [name for name in board.cliques[parent - 1] if name in board.cliques[child - 1]]
        for arrow in (child, parent), (parent, child):
            if arrow not in focus.messages:
                lines = wrapped(name_list(separator, 6, marks.names), 120, 10.5, ", ") or ["∅"]
                nodes[arrow] = glyphs.card([f"{arrow[0]}→{arrow[1]}", *lines], PAPER, PALE, 10.5, radius=0)
                edges += [Edge(parent, arrow, colour=FAINT), Edge(arrow, child, colour=FAINT)]
                continue
            line = _message_edge(arrow, arrow[1], arrow, focus)
            glyph = table_glyph(focus.messages[arrow], _MOST_ROWS)
            nodes[arrow] = glyph if line.colour == LINE else glyph.outlined(line.colour, 2)
            edges += [replace(line, tail=arrow[0], head=arrow, arrow=False), line]
    return Sketch(nodes, edges, gaps=(14, 26), legend=[_CURRENT_KEY, *_MESSAGE_KEYS])


def _factor_graph(factors: Mapping[int, Table], marks: Marks, focus: Focus) -> Sketch:
    """Each edge shows the message to its variable or, while that is being used, the message to its factor."""
    names = dict.fromkeys(name for factor in factors.values() for name in factor.variables)
    nodes: dict[Hashable, Glyph] = {name: _variable(name, marks, replace(focus, near=())) for name in names}
    edges = []
    for f, factor in factors.items():
        glyph = glyphs.card([str(f)], CURRENT if f in focus.current else PAPER, size=11, radius=0, tip=factor.name)
        nodes[f] = glyph
        for name in factor.variables:
            arrow: Arrow = (name, f) if (name, f) in focus.messages else (f, name)
            if arrow in focus.messages:
                edges.append(replace(_message_edge(*arrow, arrow, focus), label=_in_a_line(focus.messages[arrow])))
            else:
                edges.append(Edge(f, name, colour=FAINT))
    return Sketch(nodes, edges, "spring", gaps=(24, 66), legend=[_CURRENT_KEY, *_MESSAGE_KEYS])


def _in_a_line(message: Table) -> str:
    shares = [f"{share:.2f}".removeprefix("0") for share in message.values / message.total]
    return ", ".join(shares if len(shares) <= 4 else [*shares[:3], "…"])


# Circuits


def _circuit(circuit: Circuit, domain: Domain, labels: Mapping[int, str], focus: Focus) -> Sketch:
    nodes: dict[Hashable, Glyph] = {}
    for node, kind in enumerate(circuit.kind.tolist()):
        fill = CURRENT if node in focus.current else PAPER
        if kind >= INDICATOR:
            lines = leaf_lines(circuit, domain, node)
            nodes[node] = glyphs.card([labels[node], *lines] if node in labels else lines, fill, size=11)
        else:
            glyph = glyphs.operator(kind == SUM, fill)
            lines = [shortened(part, 22) for part in labels.get(node, "").split(", ") if part]
            top = 17 - 6j * (len(lines) - 1)
            nodes[node] = glyph.marked(
                *_on_paper([Text(top + 12j * i, t, 10.5, MUTED, "start") for i, t in enumerate(lines)])
            )
    weights = circuit.weights.linear.tolist()
    edges = [
        Edge(parent, child, label=number(weight) if circuit.kind[parent] == SUM else "")
        for parent, child, weight in zip(circuit.parent.tolist(), circuit.child.tolist(), weights, strict=True)
    ]
    if sum(bool(edge.label) for edge in edges) > _MOST_WEIGHTS:
        edges = [edge if edge.tail in focus.current else replace(edge, label="") for edge in edges]
    return Sketch(nodes, edges, "down", gaps=(14, 58), legend=[_CURRENT_KEY])


def _on_paper(texts: list[Text]) -> list[Box | Text]:
    """Lines of text that stay legible where an edge passes behind them."""
    return [replace(bounds(texts), fill=PAPER, radius=3), *texts] if texts else []


def _passing(circuit: Circuit, domain: Domain, labels: Mapping[int, str], focus: Focus) -> Sketch:
    """A node's value and its derivative stand on its left, or below it if it is a leaf."""
    sketch = _circuit(circuit, domain, labels, focus)
    nodes: dict[Hashable, Glyph] = {}
    for node in range(len(circuit)):
        glyph = sketch.nodes[node]
        is_leaf = circuit.kind[node] >= INDICATOR
        first = 1j * (glyph.body.height / 2 + 10) if is_leaf else -17 - 6j
        texts = [
            Text(first + 13j * i, sign + number(known[node]), 11, colour, "middle" if is_leaf else "end", bold=True)
            for i, (known, sign, colour) in enumerate([(focus.values, "", BLUE), (focus.derivatives, "∂ ", BROWN)])
            if node in known
        ]
        nodes[node] = glyph.marked(*_on_paper(texts))
    return replace(sketch, nodes=nodes, legend=[_CURRENT_KEY, glyphs.value_key("value")])


def _grown(sketch: Sketch, focus: Focus) -> Sketch:
    """The part of a circuit that has been made so far, with a hint of the rest."""
    made = {*focus.current, *focus.done}
    nodes = {
        key: glyph if key in made else Glyph(replace(glyph.body, stroke=FAINT)) for key, glyph in sketch.nodes.items()
    }
    edges = [
        edge if edge.tail in made else replace(edge, colour=FAINT, thickness=0.6, label="") for edge in sketch.edges
    ]
    return replace(sketch, nodes=nodes, edges=edges)
