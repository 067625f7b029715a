"""An ancestral draw with its likelihood weight, and Gibbs updates (Koller and Friedman 2009, algorithms 12.2, 12.4)."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from pgmbridge.core.display import digits
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.ordering import topological_order
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.table import Table
from pgmbridge.textbook.exercise import Exercise
from pgmbridge.textbook.lesson import Arithmetic, Focus, Lesson, ModelBoard, Move
from pgmbridge.textbook.notation import probability, product, times, written

Assignment = dict[str, Hashable]


class WeightedDraw(NamedTuple):
    """A draw, and the likelihood of the evidence under it."""

    assignment: Assignment
    weight: float


def pick(distribution: Table, u: float) -> Hashable:
    """The state whose share of the interval from 0 to 1 holds the random number u."""
    possible = {state: chance for state, chance in distribution.items() if chance > 0}
    ends = zip(possible, accumulate(possible.values()), strict=True)
    return next((state for state, end in ends if u < end), list(possible)[-1])  # the total may round to just below 1


def ancestral_draw(tables: Sequence[Table], observed: Mapping[str, Hashable], u: Mapping[str, float]) -> WeightedDraw:
    """Draw each variable given its parents, which come first. An observed one is not drawn, but weighs the draw."""
    assignment: Assignment = {}
    weight = 1.0
    for table in tables:
        variable = table.variables[-1]
        row = table.reduce(assignment)
        if variable in observed:
            assignment[variable] = observed[variable]
            weight *= row[assignment]
        else:
            assignment[variable] = pick(row, u[variable])
    return WeightedDraw(assignment, weight)


def gibbs_update(factors: Sequence[Table], state: Assignment, variable: str, u: float) -> tuple[Assignment, Table]:
    """Draw one variable again given all the others, of which only its Markov blanket matters."""
    others = {name: value for name, value in state.items() if name != variable}
    conditional = product(factor.reduce(others) for factor in factors if variable in factor.variables).normalize()
    return state | {variable: pick(conditional, u)}, conditional


def ancestral_lesson(exercise: Exercise, *, seed: Seed = None) -> Lesson:
    """One draw of every variable or, with targets, of those that they and the evidence descend from."""
    if not exercise.directed:
        raise InvalidQuery("An ancestral draw needs arcs. Take the steps of pgmbridge.convert(model, 'bn').")
    tables = {table.variables[-1]: table for table in exercise.tables}
    order = _parents_first(exercise, {name: table.variables[:-1] for name, table in tables.items()})
    u = _random_numbers(order, generator(seed))
    assignment, weight = ancestral_draw([tables[name] for name in order], exercise.observed, u)
    moves = []
    terms: list[float] = []
    for i, name in enumerate(order):
        parents = tables[name].variables[:-1]
        row = exercise.reduced(tables[name], {parent: assignment[parent] for parent in parents})
        shown = [tables[name], row] if parents else [row]
        if name in exercise.observed:
            terms.append(row[assignment])
            title = f"Weigh by {name}, which is observed"
            formula = f"w is multiplied by {exercise.reduced(tables[name], assignment).name} = {digits(terms[-1])}"
            cost = Arithmetic(1, 0)
        else:
            title = f"Draw {name}"
            formula, cost = _picking(row, u[name], assignment[name])
        if name in exercise.likelihoods:
            terms.append(exercise.likelihoods[name][assignment])
            weight *= terms[-1]
            formula += f"\nw is multiplied by λ({written([name], assignment)}) = {digits(terms[-1])}"
            cost = cost._replace(multiplications=1)
        focus = Focus([name], parents, states={known: assignment[known] for known in order[: i + 1]})
        moves.append(Move(title, formula, shown, cost, focus))
    factors = f"{' · '.join(map(digits, terms))} = " if len(terms) > 1 else ""
    formula = f"{written(order, assignment)}\nw = {factors}{digits(weight)}"
    moves.append(Move("The draw and its weight", formula, focus=Focus(states=assignment)))
    listed = exercise.targets or list(exercise.domain)
    result = WeightedDraw({name: assignment[name] for name in listed}, weight)
    return Lesson("Likelihood weighting" if terms else "Ancestral sampling", moves, ModelBoard("parent"), result)


def gibbs_lesson(exercise: Exercise, start: Assignment, rng: np.random.Generator) -> Lesson:
    """An update of each target in turn or, without any, one sweep over the unobserved variables."""
    if fixed := [name for name in exercise.targets if name in exercise.observed]:
        raise InvalidQuery(f"Gibbs sampling never updates an observed variable, such as {listing(fixed)}.")
    updated = exercise.targets or exercise.free
    order = updated if exercise.order is None else exercise.chosen(updated)
    moves = [Move("Start from a complete assignment", written(start, start), focus=Focus(states=start))]
    state = start
    for name, u in _random_numbers(order, rng).items():
        state, conditional = gibbs_update(exercise.factors, state, name, u)
        moves.append(_updating(exercise, state, conditional, u))
    return Lesson("Gibbs sampling", moves, ModelBoard("Markov blanket"), state)


def _parents_first(exercise: Exercise, parents: Mapping[str, Sequence[str]]) -> list[str]:
    order = topological_order(parents)
    needed = {*(exercise.targets or order), *exercise.observed, *exercise.likelihoods}
    for name in reversed(order):
        needed.update(parents[name] if name in needed else ())
    order = [name for name in order if name in needed]
    if exercise.order is not None:
        order = exercise.chosen(order)
        for i, name in enumerate(order):
            if late := [parent for parent in parents[name] if parent not in order[:i]]:
                raise InvalidQuery(f"Parents are drawn first, but the order has {name!r} before {listing(late)}.")
    return order


def _random_numbers(names: Sequence[str], rng: np.random.Generator) -> dict[str, float]:
    return dict(zip(names, rng.random(len(names)).tolist(), strict=True))


def _picking(distribution: Table, u: float, state: Hashable) -> tuple[str, Arithmetic]:
    """How the random number chose the state."""
    [name] = distribution.variables
    code = distribution.axes[0].code(state)
    low = distribution.values[:code].sum()
    interval = f"[{digits(low)}, {digits(low + distribution[state])})"
    formula = f"{name} ~ {distribution.name}\nThe random number {digits(u)} lies in {interval}, so {name} = {state}"
    return formula, Arithmetic(additions=code, comparisons=code + 1)


def _updating(exercise: Exercise, state: Assignment, conditional: Table, u: float) -> Move:
    [name] = conditional.variables
    tables = [table for table in exercise.tables if name in table.variables]
    blanket = {other: state[other] for other in state if other != name and any(other in t.variables for t in tables)}
    rows = [exercise.reduced(table, blanket) for table in tables]
    rows += [exercise.likelihoods[name]] if name in exercise.likelihoods else []
    conditional = conditional.named(probability(name, written(blanket, blanket)))
    picking, cost = _picking(conditional, u, state[name])
    formula = f"{conditional.name} ∝ {times(rows)}\n{picking}"
    cost = Arithmetic.total([Arithmetic.of(rows), Arithmetic.normalizing(conditional), cost])
    return Move(f"Update {name}", formula, [*rows, conditional], cost, Focus([name], blanket, states=state))
