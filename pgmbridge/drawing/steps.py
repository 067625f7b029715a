"""The graph at each step of a textbook algorithm. All steps share one layout, so that only what changes moves."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, SUM
from pgmbridge.core.table import Table
from pgmbridge.core.variables import Domain
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.layout import with_room
from pgmbridge.drawing.networks import ADDED, highlighted
from pgmbridge.drawing.placement import Placement
from pgmbridge.drawing.rendering import shapes
from pgmbridge.drawing.scene import Scene, Text, bounds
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
    SHADE,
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
    CircuitBoard,
    CliqueBoard,
    FactorBoard,
    Focus,
    InteractionBoard,
    Lesson,
    ModelBoard,
    TracingBoard,
)

CURRENT = "#f6b352"
_MOST_ROWS = 6  # of a message that is drawn on its arrow
_MOST_WEIGHTS = 40  # past this, only the sums of the step itself show theirs
_CURRENT_KEY = glyphs.node_key("this step", CURRENT)
_MESSAGE_KEYS = [glyphs.line_key("sent now", ORANGE), glyphs.line_key("used now", BLUE)]


def step_sketches(
    model: Drawable, marks: Marks, lesson: Lesson, placement: Placement | None
) -> list[tuple[Sketch, ...]]:
    """For each step its finished sketch, or two for tracing. `marks` has the evidence."""
    steps = [move.focus for move in lesson.moves]
    match lesson.board:
        case InteractionBoard() as graph:
            return [(sketch,) for sketch in _eliminating(model, marks, graph, steps, placement)]
        case ModelBoard(near):
            own = replace(model_sketch(model, marks, Extent(MOST_NODES)), legend=_variable_keys(marks, near))
            sketches = [replace(own, nodes=own.nodes | _variables(marks, focus)) for focus in steps]
        case CliqueBoard() as tree:
            cards = {table: table_glyph(table, _MOST_ROWS) for table in steps[-1].messages.values()}
            sketches = [_clique_tree(tree, cards, marks, focus) for focus in steps]
        case FactorBoard(factors):
            sketches = [_factor_graph(factors, marks, focus) for focus in steps]
        case CircuitBoard(labels):
            sketches = [_circuit(model.structure, model.variables, labels, focus) for focus in steps]
        case TracingBoard(graph, circuit, domain, labels):
            whole = _circuit(circuit, domain, labels, Focus())
            circuits = _aligned([_grown(_circuit(circuit, domain, labels, focus), focus) for focus in steps], whole)
            return list(zip(_eliminating(model, marks, graph, steps, placement), circuits, strict=True))
    return [(sketch,) for sketch in _aligned(sketches, sketches[0], placement)]


def _aligned(sketches: Sequence[Sketch], base: Sketch, placement: Placement | None = None) -> list[Sketch]:
    """The sketches on the layout of `base`."""
    layout = with_room(base, _rooms([base, *sketches]), placement)
    routes = {(edge.head, edge.tail): edge.route[::-1] for edge in layout.edges}
    routes |= {(edge.tail, edge.head): edge.route for edge in layout.edges}
    frame = bounds(shapes(layout)).grown(6)
    aligned = []
    for sketch in sketches:
        edges = [replace(edge, route=routes[edge.tail, edge.head]) for edge in sketch.edges]
        aligned.append(replace(sketch, edges=edges, places=layout.places, layout="fixed", frame=frame))
    return aligned


def _rooms(sketches: Sequence[Sketch]) -> dict[Hashable, complex]:
    """The room that each node ever needs."""
    rooms = sketches[0].rooms
    for sketch in sketches[1:]:
        for key, room in sketch.rooms.items():
            rooms[key] = complex(max(rooms[key].real, room.real), max(rooms[key].imag, room.imag))
    return rooms


def _variables(marks: Marks, focus: Focus) -> dict[Hashable, Glyph]:
    nodes: dict[Hashable, Glyph] = {}
    for name in map(str, marks.names):
        state = str(focus.states[name]) if name in focus.states else marks.observed.get(name, "")
        fill = CURRENT if name in focus.current else SHADE if name in marks.observed else PAPER
        glyph = glyphs.variable(name, state, fill, name in marks.hidden, marks.names)
        glyph = glyph.outlined(BLUE) if name in focus.near else glyph
        nodes[name] = glyphs.faded(glyph) if name in focus.done else glyph
    return nodes


def _variable_keys(marks: Marks, near: str) -> list[Scene]:
    return [_CURRENT_KEY, glyphs.node_key(near, stroke=BLUE), *marks.legend(marks.names)]


# Elimination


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
        sketch = Sketch(_variables(marks, focus), [edge for edge in every if edge.ends in graph.links], "spring")
        sketch = highlighted(sketch, [sorted(link) for link in sorted(focus.fill, key=sorted)], *ADDED["fill"])
        edges = [edge if edge.ends.isdisjoint(focus.done) else replace(edge, colour=FAINT) for edge in sketch.edges]
        sketches.append(replace(sketch, edges=edges, legend=legend))
    own = model_sketch(model, marks, Extent(MOST_NODES))
    roomier = replace(own, gaps=(own.gaps[0] + 14, own.gaps[1] + 6))
    places = with_room(roomier, _rooms([own, *sketches]), placement).places
    return _aligned(sketches, replace(sketches[0], edges=every, places={name: places[name] for name in domain}))


# Messages


def _message_edge(tail: Hashable, head: Hashable, arrow: Arrow, focus: Focus) -> Edge:
    """A line that carries the message along `arrow`."""
    if arrow in focus.sent or arrow in focus.used:
        return Edge(tail, head, True, ORANGE if arrow in focus.sent else BLUE, 2.4)
    return Edge(tail, head, True)


def _clique_tree(board: CliqueBoard, cards: Mapping[Table, Glyph], marks: Marks, focus: Focus) -> Sketch:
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
            glyph = cards[focus.messages[arrow]]
            nodes[arrow] = glyph if line.colour == LINE else glyph.outlined(line.colour, 2)
            edges += [replace(line, tail=arrow[0], head=arrow, arrow=False), line]
    return Sketch(nodes, edges, gaps=(14, 26), legend=[_CURRENT_KEY, *_MESSAGE_KEYS])


def _factor_graph(factors: Mapping[int, Table], marks: Marks, focus: Focus) -> Sketch:
    """Each edge shows the message to its variable or, while that is being used, the message to its factor."""
    variables = _variables(marks, focus)
    nodes: dict[Hashable, Glyph] = {name: variables[name] for factor in factors.values() for name in factor.variables}
    edges = []
    for f, factor in factors.items():
        nodes[f] = glyphs.card([str(f)], CURRENT if f in focus.current else PAPER, size=11, radius=0, tip=factor.name)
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
    """A node's value and its derivative stand on its left, or below it if it is a leaf."""
    nodes: dict[Hashable, Glyph] = {}
    series = [(focus.values, "", BLUE), (focus.derivatives, "∂ ", BROWN)]
    for node, kind in enumerate(circuit.kind.tolist()):
        fill = CURRENT if node in focus.current else PAPER
        label = [shortened(part, 22) for part in labels.get(node, "").split(", ") if part]
        if kind >= INDICATOR:
            glyph = glyphs.card([*label, *leaf_lines(circuit, domain, node)], fill, size=11)
        else:
            glyph = glyphs.beside(glyphs.operator(kind == SUM, fill), [Text(0j, t, 10.5, MUTED) for t in label], 1)
        figures = [Text(0j, sign + number(of[node]), 11, ink, bold=True) for of, sign, ink in series if node in of]
        nodes[node] = glyphs.beside(glyph, figures, 1j if kind >= INDICATOR else -1)
    weights = circuit.weights.linear.tolist()
    edges = [
        Edge(parent, child, label=number(weight) if circuit.kind[parent] == SUM else "")
        for parent, child, weight in zip(circuit.parent.tolist(), circuit.child.tolist(), weights, strict=True)
    ]
    if sum(bool(edge.label) for edge in edges) > _MOST_WEIGHTS:
        edges = [edge if edge.tail in focus.current else replace(edge, label="") for edge in edges]
    legend = [_CURRENT_KEY, glyphs.value_key("value")] if focus.values else [_CURRENT_KEY]
    return Sketch(nodes, edges, "down", gaps=(14, 58), legend=legend)


def _grown(sketch: Sketch, focus: Focus) -> Sketch:
    """The part of a circuit that has been made so far, with a hint of the rest."""
    made = {*focus.current, *focus.done}
    hints = {key: Glyph(glyph.body).restyled(stroke=FAINT) for key, glyph in sketch.nodes.items() if key not in made}
    edges = [e if e.tail in made else replace(e, colour=FAINT, thickness=0.6, label="") for e in sketch.edges]
    return replace(sketch, nodes=sketch.nodes | hints, edges=edges)
