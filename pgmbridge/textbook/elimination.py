"""Variable elimination, for sums and for maxima (Koller and Friedman 2009, algorithms 9.1 and 13.1)."""

from __future__ import annotations

import math
import operator
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from pgmbridge.core.display import digits
from pgmbridge.core.results import Explanation
from pgmbridge.core.table import Table
from pgmbridge.textbook.exercise import Exercise
from pgmbridge.textbook.lesson import Arithmetic, Focus, InteractionBoard, Lesson, Link, Move
from pgmbridge.textbook.notation import called, links, over, product, times, written


class Bucket(NamedTuple):
    """One elimination: the factors that mention a variable, their product, and what is left of that without it."""

    variable: str
    factors: list[Table]
    product: Table
    message: Table


def eliminate(
    factors: list[Table], order: Sequence[str], maximized: Collection[str] = ()
) -> tuple[list[Table], list[Bucket]]:
    """Sum out, or maximise out, one variable after another. Returns the factors that remain, and the buckets."""
    buckets = []
    for i, variable in enumerate(order, start=1):
        used = [factor for factor in factors if variable in factor.variables]
        psi = called(product(used), f"ψ{i}")
        tau = called(psi.max_out(variable) if variable in maximized else psi.sum_out(variable), f"τ{i}")
        factors = [factor for factor in factors if factor not in used] + [tau]
        buckets.append(Bucket(variable, used, psi, tau))
    return factors, buckets


def trace_back(buckets: Sequence[Bucket]) -> dict[str, Hashable]:
    """The best assignment. The last variable to go chooses first, and each earlier one knows the later choices."""
    assignment: dict[str, Hashable] = {}
    for bucket in reversed(buckets):
        assignment |= bucket.product.reduce(assignment).argmax()
    return assignment


def on_graph(graph: InteractionBoard, order: Sequence[str]) -> Iterator[Focus]:
    """Elimination without the numbers: the neighbours of the variable that goes are joined by fill-in edges."""
    fill: set[Link] = set()
    for i, variable in enumerate(order):
        neighbours = {name for link in (*graph.links, *fill) if variable in link for name in link} - {*order[: i + 1]}
        fill = fill | links([neighbours]).difference(graph.links)
        yield Focus([variable], neighbours, order[:i], fill=fill)


def outline(graph: InteractionBoard, order: Sequence[str]) -> Lesson:
    """The eliminations on the graph alone, for tables that cannot be written out."""
    moves = []
    for i, (variable, focus) in enumerate(zip(order, on_graph(graph, order), strict=True), start=1):
        scope = ", ".join(name for name in order if name in focus.near)
        formula = f"τ{i}({scope}) is left." if scope else f"The number τ{i} is left."
        moves.append(Move(f"Sum out {variable}", formula, focus=focus))
    return Lesson("Variable elimination", moves, graph, None)


def sum_lesson(exercise: Exercise) -> Lesson:
    """The posterior of the targets or, without any, the weight of the evidence."""
    kept = [name for name in exercise.targets if name not in exercise.observed]
    order = exercise.elimination_order(kept=kept)
    left, buckets = eliminate(exercise.factors, order)
    joint = product(left)
    moves = [exercise.opening(), *_eliminations(exercise, buckets)]
    focus = Focus(current=kept, done=order, fill=moves[-1].focus.fill)
    if not exercise.targets:
        formula = f"{exercise.weight} = {times(left)} = {digits(joint.total)}"
        moves.append(Move("Multiply what is left", formula, left, Arithmetic.of(left), focus))
        return Lesson("Variable elimination", moves, exercise.graph, joint.total)
    answer = exercise.answer(joint, exercise.targets)
    formula = f"{answer.name} = {times(left)} / {exercise.weight}\n{exercise.weight} = {digits(joint.total)}"
    cost = Arithmetic.total([Arithmetic.of(left), Arithmetic.normalizing(joint)])
    moves.append(Move("Multiply what is left, and normalise", formula, [*left, answer], cost, focus))
    return Lesson("Variable elimination", moves, exercise.graph, answer)


def max_lesson(exercise: Exercise, log_partition: float) -> Lesson:
    """The most probable assignment of the targets or, without any, of the unobserved variables that are not latent."""
    wanted = exercise.targets or [name for name in exercise.free if name not in exercise.latent]
    maximized = [name for name in wanted if name not in exercise.observed]
    order = exercise.elimination_order(late=maximized)
    left, buckets = eliminate(exercise.factors, order, maximized)
    choices = [bucket for bucket in buckets if bucket.variable in maximized]
    best = trace_back(choices)
    moves = [exercise.opening(), *_eliminations(exercise, buckets, maximized), *_choices(choices, best)]
    weight = product(left).total
    states = best | dict(exercise.observed)
    formula = f"{written(wanted, states)}\nweight = {times(left)} = {digits(weight)}"
    if not exercise.directed:
        formula += f"\nprobability = weight / Z = {digits(math.exp(math.log(weight) - log_partition))}"
    focus = Focus(states=best, done=[name for name in order if name not in best])
    moves.append(Move("The most probable assignment", formula, left, Arithmetic.of(left), focus))
    log_weight = math.log(weight)
    normalize = partial(operator.sub, log_weight, log_partition)
    result = Explanation({name: states[name] for name in wanted}, log_weight, log_weight, normalize)
    return Lesson("Max-product elimination", moves, exercise.graph, result)


def _eliminations(exercise: Exercise, buckets: Sequence[Bucket], maximized: Collection[str] = ()) -> Iterator[Move]:
    focuses = on_graph(exercise.graph, [bucket.variable for bucket in buckets])
    for (variable, factors, psi, tau), focus in zip(buckets, focuses, strict=True):
        verb, operator = ("Maximise", "max") if variable in maximized else ("Sum", "Σ")
        formula = f"{tau.name} = {over(operator, [variable])}{times(factors)}"
        tables = [*factors, psi, tau] if len(factors) > 1 else [*factors, tau]
        cost = Arithmetic.of(factors, tau)
        if variable in maximized:
            cost = Arithmetic(cost.multiplications, comparisons=cost.additions)
        yield Move(f"{verb} out {variable}", formula, tables, cost, focus)


def _choices(buckets: Sequence[Bucket], best: dict[str, Hashable]) -> Iterator[Move]:
    chosen: dict[str, Hashable] = {}
    for variable, factors, psi, tau in reversed(buckets):
        symbol = psi.name.partition("(")[0]
        row = psi.reduce(chosen).named(f"{symbol}({written(psi.variables, chosen)})")
        definition = f"{psi.name} = {times(factors)}"
        chosen = chosen | {variable: best[variable]}
        formula = f"{variable} = {over('argmax', [variable])}{row.name} = {best[variable]}\n{definition}"
        focus = Focus([variable], tau.variables, states=chosen)
        yield Move(f"Trace back: choose {variable}", formula, [row], Arithmetic(comparisons=len(row) - 1), focus)
