"""Sum-product message passing in a junction tree (Koller and Friedman 2009, algorithm 10.2)."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import networkx as nx

from pgmbridge.core.display import digits
from pgmbridge.core.table import Table
from pgmbridge.graphs.junction import JunctionTree
from pgmbridge.graphs.skeleton import Skeleton
from pgmbridge.textbook.exercise import Exercise
from pgmbridge.textbook.lesson import Arithmetic, Arrow, CliqueBoard, Focus, Lesson, Move
from pgmbridge.textbook.notation import called, marginal, ones, over, product, times

Messages = Mapping[Arrow, Table]


def calibrate(potentials: Mapping[int, Table], edges: Sequence[tuple[int, int]]) -> tuple[dict[int, Table], Messages]:
    """Send messages towards the root and then back. `edges` lead outwards. Returns each clique's belief too."""
    messages: dict[Arrow, Table] = {}
    inwards = [(child, parent) for parent, child in reversed(edges)]
    for i, j in [*inwards, *edges]:
        incoming = [message for (k, to), message in messages.items() if to == i and k != j]
        separator = [name for name in potentials[i].variables if name in potentials[j].variables]
        messages[i, j] = called(marginal(product([potentials[i], *incoming]), separator), f"δ{i}→{j}")
    beliefs = {}
    for i, potential in potentials.items():
        incoming = [message for (_, to), message in messages.items() if to == i]
        beliefs[i] = called(product([potential, *incoming]), f"β{i}")
    return beliefs, messages


def lesson(exercise: Exercise) -> Lesson:
    """The posterior of the targets, which are kept in one clique, or without any every marginal."""
    kept = [name for name in exercise.targets if name not in exercise.observed]
    cliques, edges = _tree(exercise, kept)
    assigned: dict[int, list[Table]] = {i: [] for i in cliques}
    for factor in exercise.factors:
        assigned[_smallest(cliques, factor.variables)].append(factor)
    potentials = {
        i: called(product([ones([exercise.domain[name] for name in clique]), *assigned[i]]), f"ψ{i}")
        for i, clique in cliques.items()
    }
    beliefs, messages = calibrate(potentials, edges)

    formula = "\n".join(f"{potentials[i].name} = {times(assigned[i])}" for i in cliques)
    cost = Arithmetic.total(map(Arithmetic.of, assigned.values()))
    moves = [
        exercise.opening(),
        Move("Multiply each factor into one clique", formula, [*potentials.values()], cost, Focus(current=cliques)),
        *_sending(potentials, messages),
        *_believing(potentials, messages, beliefs),
        _reading(exercise, beliefs, messages),
    ]
    board = CliqueBoard(list(cliques.values()), edges)
    return Lesson("Junction tree", moves, board, exercise.result(moves[-1].tables))


def _tree(exercise: Exercise, kept: Sequence[str]) -> tuple[dict[int, Sequence[str]], list[tuple[int, int]]]:
    """The cliques, numbered from 1, and the edges outwards from a root that holds the variables that are kept."""
    # an order may leave the targets out, as one for plain elimination does
    unordered = [name for name in kept if isinstance(exercise.order, list) and name not in exercise.order]
    plan = exercise.plan([*(factor.variables for factor in exercise.factors), kept], kept=unordered)
    tree = JunctionTree(Skeleton(exercise.free, plan.graph, False), plan)
    cliques: dict[int, Sequence[str]] = dict(enumerate(tree.cliques or [()], start=1))
    graph = nx.Graph((i + 1, j + 1) for i, j in tree.edges)
    root = _smallest(cliques, kept) if kept else len(cliques)
    return cliques, list(nx.dfs_edges(graph, root)) if graph else []


def _smallest(cliques: Mapping[int, Sequence[str]], names: Sequence[str]) -> int:
    return min((i for i, clique in cliques.items() if set(names) <= set(clique)), key=lambda i: len(cliques[i]))


def _sending(potentials: Mapping[int, Table], messages: Messages) -> Iterator[Move]:
    sent: dict[Arrow, Table] = {}
    for (i, j), message in messages.items():
        used = [(k, to) for k, to in sent if to == i and k != j]
        factors = [potentials[i], *(sent[arrow] for arrow in used)]
        summed = [name for name in factors[0].variables if name not in message.variables]
        formula = f"{message.name} = {over('Σ', summed)}{times(factors)}"
        tables = [*factors, message]
        if is_back := (j, i) in sent:
            tables.append(called(message * sent[j, i], f"μ{min(i, j)},{max(i, j)}"))
            formula += f"\nThe separator's belief is {tables[-1].name} = {times([sent[j, i], message])}"
        sent = sent | {(i, j): message}
        focus = Focus(current=[i], messages=sent, sent=[(i, j)], used=used)
        title = f"{'Outwards' if is_back else 'Inwards'}: clique {i} sends to clique {j}"
        yield Move(title, formula, tables, Arithmetic.of(factors, message), focus)


def _believing(potentials: Mapping[int, Table], messages: Messages, beliefs: Mapping[int, Table]) -> Iterator[Move]:
    for i, belief in beliefs.items():
        used = [(k, to) for k, to in messages if to == i]
        factors = [potentials[i], *(messages[arrow] for arrow in used)]
        formula = f"{belief.name} = {times(factors)}"
        focus = Focus(current=[i], messages=messages, used=used)
        yield Move(f"The belief of clique {i}", formula, [*factors, belief], Arithmetic.of(factors), focus)


def _reading(exercise: Exercise, beliefs: Mapping[int, Table], messages: Messages) -> Move:
    """The posterior of the targets, or else of each variable, from the smallest clique that holds it."""
    cliques = {i: belief.variables for i, belief in beliefs.items()}
    answers = []
    lines = [f"Every belief sums to {exercise.weight} = {digits(beliefs[1].total)}"]
    costs = []
    sources = []
    for group in [exercise.targets] if exercise.targets else [[name] for name in exercise.free]:
        kept = [name for name in group if name not in exercise.observed]
        sources.append(_smallest(cliques, kept))
        belief = beliefs[sources[-1]]
        table = marginal(belief, kept)
        answers.append(exercise.answer(table, group))
        summed = [name for name in belief.variables if name not in kept]
        lines.append(f"{answers[-1].name} ∝ {over('Σ', summed)}{belief.name}")
        costs += [Arithmetic.of([belief], table), Arithmetic.normalizing(table)]
    focus = Focus(current=sources, messages=messages)
    return Move("Read off the posterior", "\n".join(lines), answers, Arithmetic.total(costs), focus)
