"""Loopy belief propagation on the factor graph (Kschischang, Frey and Loeliger 2001). It is exact on a tree."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pgmbridge.core.display import counted
from pgmbridge.core.errors import InvalidQuery, check_amount, check_count
from pgmbridge.core.table import Table
from pgmbridge.inference.approximate.diagnostics import Diagnostics
from pgmbridge.textbook.exercise import Exercise
from pgmbridge.textbook.lesson import Arithmetic, Arrow, FactorBoard, Focus, Lesson, Move
from pgmbridge.textbook.notation import called, marginal, ones, over, product, times

Messages = dict[tuple[int, str], Table]
"""From each factor, by its number from 1, to each of its variables."""

_ROUNDS_SHOWN = 4


def propagate(factors: Mapping[int, Table], damping: float) -> Iterator[Messages]:
    """The messages, which start even, before the first round and after each one."""
    messages = {(f, axis.name): ones([axis]).normalize() for f, factor in factors.items() for axis in factor.axes}
    while True:
        yield dict(messages)
        for f, target in messages:
            incoming = [to_factor(messages, name, f) for name in factors[f].variables if name != target]
            new = marginal(product([factors[f], *incoming]), [target]).normalize()
            messages[f, target] = (1 - damping) * new + damping * messages[f, target]


def to_factor(messages: Messages, variable: str, f: int) -> Table:
    """A variable tells a factor the product of what its other factors told it."""
    return product(message for (g, to), message in messages.items() if to == variable and g != f)


def belief(messages: Messages, variable: str) -> Table:
    """The estimate of a variable's posterior."""
    return product(message for (_, to), message in messages.items() if to == variable).normalize()


def lesson(
    exercise: Exercise, *, tolerance: float = 1e-6, iterations: int = 200, damping: float = 0.0, check: bool = True
) -> Lesson:
    """The first round message by message, a few more as wholes, and the beliefs once the messages have settled."""
    check_amount("tolerance", tolerance, positive=True)
    check_count("iterations", iterations)
    check_amount("damping", damping)
    if damping >= 1:
        raise InvalidQuery(f"`damping` is the share of the old message that is kept, from 0 to below 1, not {damping}.")
    if len(exercise.targets) > 1:
        raise InvalidQuery("Loopy steps give one variable's belief at a time. Name one target, or none for all.")
    if exercise.order is not None:
        raise InvalidQuery("Loopy steps send messages in the order of the factors, so they take no `order`.")
    factors = _numbered(exercise.factors)
    rounds = [next(run := propagate(factors, damping)), next(run)]
    while (change := _change(*rounds[-2:])) > tolerance * (1 - damping) and len(rounds) <= iterations:
        rounds.append(next(run))
    settled = change <= tolerance * (1 - damping)

    first = list(_first_round(factors, rounds[0], rounds[1], damping))
    opening = exercise.opening()
    numbering = ", ".join(f"{f} is {factor.name}" for f, factor in factors.items())
    moves = [replace(opening, formula=f"{opening.formula}\nFactor {numbering}. Every message starts even."), *first]
    per_round = Arithmetic.total(move.cost for move in first)
    last = len(rounds) - 1
    for begin, end in pairwise(sorted({*range(1, min(_ROUNDS_SHOWN, last) + 1), last})):
        title = f"Round {end}" if end == begin + 1 else f"Rounds {begin + 1} to {end}"
        formula = f"Each message is sent again. In round {end} none moves by more than "
        formula += f"{_change(rounds[end - 1], rounds[end]):.2g}."
        beliefs = [called(belief(rounds[end], name), "β") for name in exercise.free]
        focus = Focus(messages=rounds[end], sent=rounds[end])
        moves.append(Move(title, formula, beliefs, Arithmetic.total([per_round] * (end - begin)), focus))
    ending = f"settled after {counted(last, 'round')}" if settled else "which have not settled"
    reading = _beliefs(exercise, rounds[-1], f"The beliefs, {ending}")
    result = exercise.result(reading.tables)
    problem = "" if settled else f"After {counted(last, 'round')} a message still moves by {change:.2g}."
    result.diagnostics = Diagnostics(exercise.domain, "loopy", problem=problem, iterations=last)
    return Lesson("Loopy belief propagation", [*moves, reading], FactorBoard(factors), result, problem if check else "")


def _numbered(factors: Sequence[Table]) -> dict[int, Table]:
    """The factors by number. Those that join the same variables become one, or they would make a needless loop."""
    groups: dict[int, list[Table]] = {}
    first: dict[frozenset[str], int] = {}
    for f, factor in enumerate(factors, start=1):
        joined = frozenset(axis.name for axis in factor.axes if len(axis.states) > 1)
        if factor.variables:
            groups.setdefault(first.setdefault(joined, f) if len(joined) > 1 else f, []).append(factor)
    return {f: group[0] if len(group) == 1 else product(group).named(times(group)) for f, group in groups.items()}


def _change(before: Messages, after: Messages) -> float:
    return max((float(np.abs(after[arrow].values - before[arrow].values).max()) for arrow in after), default=0.0)


def _named(messages: Messages, f: int, variable: str) -> Table:
    return messages[f, variable].named(f"δ{f}→{variable}")


def _first_round(factors: Mapping[int, Table], even: Messages, after: Messages, damping: float) -> Iterator[Move]:
    sent: Messages = {}
    for f, target in after:
        known = even | sent
        others = [name for name in factors[f].variables if name != target]
        sources = {name: [g for g, to in known if to == name and g != f] for name in others}
        incoming = {
            name: (ones(known[f, name].axes) * to_factor(known, name, f)).named(f"δ{name}→{f}") for name in others
        }
        used = [factors[f], *incoming.values()]
        message = _named(after, f, target)
        lines = [f"{message.name} ∝ {over('Σ', others)}{times(used)}"]
        lines += [f"{incoming[name].name} = {times(_named(known, g, name) for g in sources[name])}" for name in others]
        if damping:
            lines.append(f"The new message keeps {damping:g} of the old one.")
        costs = [Arithmetic.of([known[g, name] for g in sources[name]]) for name in others]
        cost = Arithmetic.total([*costs, Arithmetic.of(used, message), Arithmetic.normalizing(message)])
        sent = sent | {(f, target): after[f, target]}
        shown: dict[Arrow, Table] = {**sent, **{(name, f): table for name, table in incoming.items()}}
        focus = Focus([f], messages=shown, sent=[(f, target)], used=[(name, f) for name in others])
        yield Move(f"Round 1: factor {f} sends to {target}", "\n".join(lines), [*used, message], cost, focus)


def _beliefs(exercise: Exercise, messages: Messages, title: str) -> Move:
    names: Sequence[str] = exercise.targets or exercise.free
    answers = []
    lines = []
    costs = []
    for name in names:
        incoming = [_named(messages, f, to) for f, to in messages if to == name]
        answers.append(exercise.answer(belief(messages, name), [name]))
        lines.append(f"{answers[-1].name} ≈ β({name}) ∝ {times(incoming)}")
        costs += [Arithmetic.of(incoming), Arithmetic.normalizing(answers[-1])]
    return Move(title, "\n".join(lines), answers, Arithmetic.total(costs), Focus(current=names, messages=messages))
