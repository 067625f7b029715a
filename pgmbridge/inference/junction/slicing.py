"""What a plan costs, and cutset conditioning for one that does not fit in memory: it runs a slice at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, owners
from pgmbridge.core.budget import format_bytes, format_count, require_memory, require_time, settings
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.progress import progress
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.problem import Problem
from pgmbridge.inference.junction.propagation import TreePropagation
from pgmbridge.inference.junction.stages import Stages

_COMFORTABLE = 2e9  # bytes above which a tree runs in stages or slices even within the budget, if that adds little work
_ADDRESSABLE = 8 * 2**32  # the maps hold 32-bit positions


class SlicedTree:
    """Sums a problem for one case at a time, slice by slice if need be."""

    def __init__(self, problem: Problem, plan: Plan, counting: bool = False, uses: float = 1) -> None:
        self.cutset = problem.free[cutset(plan, None, merged=True)]
        problem, plan = problem.without(plan, self.cutset)
        staged = not is_small(plan) and Footprint(plan).staged
        self.tree = problem.load(problem.tree(plan, uses=uses), counting=counting, staged=staged)
        self._cards = problem.potentials.factors.cards

    def solve(self, values: Floats, soft: dict[int, Floats], wanted: range) -> tuple[float, Floats]:
        """The log weight of a case less the tree's `log_scale`, and if it has any the wanted tables' results."""
        propagation = TreePropagation(self.tree)
        total = -math.inf
        results = np.zeros(self.tree.program.results if wanted else 0)
        for case in slices(values, self.cutset, self._cards):
            propagation.start(case, soft, wanted)
            if (weight := propagation.collect()) > -math.inf:
                before = total
                total = float(np.logaddexp(total, weight))
                if wanted:
                    results = results * math.exp(before - total) + propagation.distribute() * math.exp(weight - total)
        return total, results


def slices(values: Floats, cutset: Ints, cards: Ints) -> Iterator[Floats]:
    """The case once for each assignment of the cutset that agrees with it."""
    if not len(cutset):
        yield values
        return
    choices = [range(cards[v]) if math.isnan(values[v]) else [values[v]] for v in cutset]
    with progress("Exact inference in slices", math.prod(map(len, choices))) as advance:
        for states in itertools.product(*choices):
            case = values.copy()
            case[cutset] = states
            yield case
            advance(1)


class Footprint:
    """The memory and time of propagation on a plan's tree, as variables are taken out of it one by one.

    The tree has the maximal cliques if `merged`, and all the buckets if not. With `stored`, their tables are kept too.
    """

    def __init__(self, plan: Plan, merged: bool = True, stored: bool = False) -> None:
        self._plan = plan
        self._merged = merged
        self._stored = stored
        self._sizes: Floats = np.where(plan.maximal | (not merged), plan.sizes, 0.0)
        self._messages: Floats = plan.message_sizes
        if merged:
            self._messages[plan.within[plan.within >= 0]] = 0.0
        self.slices = 1.0

    @property
    def staged(self) -> bool:
        """Whether the tree should run in stages. Only sums over maximal cliques can."""
        whole = float(self._messages.sum())
        return self._merged and not self._stored and self._bytes(whole) > _roomy() and 0 < whole < 1e300

    @property
    def memory(self) -> float:
        """Peak bytes: the messages, the sinks of two threads, and the maps."""
        return self._bytes(Stages.of(self._messages, self._plan.parent).room if self.staged else self._messages.sum())

    def _bytes(self, messages: float) -> float:
        tables = self._sizes.sum() * (24 if self._stored else 1 / 16)
        return float(10 * messages + 16 * self._messages.max(initial=0) + tables)

    @property
    def seconds(self) -> float:
        """Both passes over every slice, with room for a tree that must run in logs."""
        return self.slices * costs.seconds(entries=8 * float(self._sizes.sum()), calls=100)

    def condition(self, allowed: Bools) -> int:
        """Take out the allowed variable that saves the most memory, and return it."""
        plan = self._plan
        steps = owners(plan.start)
        cards = plan.graph.cards
        saved = np.bincount(plan.members, (self._messages + self._sizes / 128)[steps], len(cards)) * (1 - 1 / cards)
        variable = int(np.argmax(np.where(allowed, saved, -1)))
        holding = steps[plan.members == variable]
        self._sizes[holding] /= cards[variable]
        self._messages[holding[plan.order[holding] != variable]] /= cards[variable]
        self.slices *= int(cards[variable])
        return variable


def _roomy() -> float:
    return min(settings.memory, _COMFORTABLE)


def is_small(plan: Plan) -> bool:
    """Whether the plan fits the budgets by so far that nothing need be worked out."""
    return 100 * plan.size < _roomy() and costs.seconds(logs=2 * plan.size) < settings.seconds


def cutset(plan: Plan, allowed: Bools | None, merged: bool, stored: bool = False) -> list[int]:
    """The variables whose states must be taken one at a time for the tree to fit. Raises if the allowed will not do."""
    if is_small(plan):
        return []
    footprint = Footprint(plan, merged, stored)
    allowed = np.ones(len(plan.order), np.bool_) if allowed is None else allowed.copy()
    what = f"Exact inference, on a junction tree of width {plan.width} with {format_count(plan.size)} entries,"
    whole = format_bytes(footprint.memory)
    unsliced = footprint.seconds
    require_time(unsliced, f"{what[:-1]} and {whole} of tables,")
    chosen: list[int] = []
    while footprint.memory > _roomy() and allowed.any():
        fits = footprint.memory <= min(settings.memory, _ADDRESSABLE)
        chosen.append(footprint.condition(allowed))
        allowed[chosen[-1]] = False
        if fits and footprint.seconds > min(1.5 * unsliced, settings.seconds):
            return chosen[:-1]
        require_time(footprint.seconds, f"{what} needs {whole}. In slices that fit pgmbridge.settings.memory it")
    require_memory(footprint.memory, what)
    if footprint.memory > _ADDRESSABLE:
        raise TooLarge(f"{what} needs more than the {format_bytes(_ADDRESSABLE)} that one tree can have.")
    return chosen
