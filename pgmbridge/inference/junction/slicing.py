"""What a plan costs, and cutset conditioning for one that does not fit in memory: it runs a slice at a time."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, owners, spans
from pgmbridge.core.budget import format_bytes, format_count, require_memory, require_time, settings
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.progress import progress
from pgmbridge.graphs.plan import Plan
from pgmbridge.inference.junction.problem import NONE, Problem
from pgmbridge.inference.junction.propagation import TreePropagation
from pgmbridge.inference.junction.stages import Stages
from pgmbridge.inference.junction.tree import JoinTree

# Even within the budget, a tree of more bytes than this runs in stages or slices if that adds little work. Touching
# fresh memory takes longer than a sum's own products, but is little beside a pass in logs.
_COMFORTABLE_SUM = 1e8
_COMFORTABLE = 2e9
_ADDRESSABLE = 8 * 2**32  # the maps hold 32-bit positions
_CACHED = 100_000  # entries that the processor keeps at hand
_HOPELESS = 1e15  # entries


class SlicedTree:
    """Sums a problem for one case at a time, slice by slice if need be."""

    def __init__(self, problem: Problem, plan: Plan, counting: bool = False, downward: bool = True) -> None:
        """Without a `downward` pass, no posterior may be wanted, and a large tree keeps no table that it has used."""
        is_large = not is_small(plan)
        self.cutset = problem.free[cutset(plan, None, merged=True)] if is_large else NONE
        problem, plan = problem.without(plan, self.cutset)
        self.tree = problem.load(plan, counting=counting)
        self._cards = problem.potentials.factors.cards
        program = self.tree.program
        if not downward and program.room.values > _CACHED:
            self.tree = self.tree._replace(program=program.sharing(program.nodes["gradient"]))
        elif is_large and Footprint(plan).staged:
            sizes = program.nodes["entries"]
            stages = Stages.of(sizes.astype(np.float64), program.nodes["parent"])
            self.tree = self.tree._replace(program=program.sharing(stages.places(sizes), stages))

    @cached_property
    def _propagation(self) -> TreePropagation:
        return TreePropagation(self.tree)

    def solve(self, values: Floats, soft: dict[int, Floats], wanted: range) -> tuple[float, Floats]:
        """The log weight of a case less the tree's `log_scale`, and if it has any the wanted tables' results."""
        propagation = self._propagation
        total = -math.inf
        results = np.empty(0)
        for case in slices(values, self.cutset, self._cards):
            propagation.start(case, soft, wanted)
            if (weight := propagation.collect()) == -math.inf:
                continue
            found = propagation.distribute() if wanted else results
            if total == -math.inf:
                results = found.copy()
                total = weight
            else:
                before = total
                total = float(np.logaddexp(total, weight))
                results = results * math.exp(before - total) + found * math.exp(weight - total)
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
    """The memory and time of propagation on a plan's `JoinTree`, as variables are taken out of it one by one.

    With `stored`, the table of each of the plan's buckets is kept too.
    """

    def __init__(self, plan: Plan, merged: bool = True, stored: bool = False) -> None:
        self._cards = plan.graph.cards
        self._may_stage = merged and not stored and plan.size < _HOPELESS
        self.roomy = min(settings.memory, _COMFORTABLE_SUM if self._may_stage else _COMFORTABLE)
        self.slices = 1.0
        if plan.size < _HOPELESS:
            tree = JoinTree.of(plan, merged)
            lengths = tree.nodes["stop"] - tree.nodes["first"]
            self._holders = np.repeat(np.arange(len(lengths)), lengths)
            self._members = tree.variables[spans(tree.nodes["first"], lengths)]
            self._parent = tree.nodes["parent"]
            self._entries = tree.nodes["entries"]
            self._products = tree.nodes["products"]
        else:  # the buckets and their messages give a rough figure quickly
            self._holders = owners(plan.start)
            self._members = plan.members
            self._parent = plan.parent
            self._entries = plan.message_sizes
            self._products = plan.sizes.copy()
        self._stored_share = 24 * plan.sizes.sum() / max(self._products.sum(), 1) if stored else 0.0

    @property
    def staged(self) -> bool:
        """Whether the tree should run in stages. Only sums over maximal cliques can."""
        return self._may_stage and self.unstaged_memory > self.roomy

    @property
    def memory(self) -> float:
        """Peak bytes: the tables, their maps, and the gradients of a few."""
        return self._bytes(Stages.of(self._entries, self._parent).room if self.staged else self._entries.sum())

    @property
    def unstaged_memory(self) -> float:
        return self._bytes(self._entries.sum())

    def _bytes(self, kept: float) -> float:
        stored = self._stored_share * self._products.sum() if self._stored_share else 0.0
        return float(8 * kept + self._entries.sum() / 4 + 20 * self._entries.max(initial=0) + stored)

    @property
    def seconds(self) -> float:
        """Both passes over every slice, with room for a tree that must run in logs."""
        return self.slices * costs.seconds(entries=4 * self._products.sum() + 8 * self._entries.sum(), calls=100)

    def condition(self, allowed: Bools) -> int:
        """Take out the allowed variable that saves the most memory, and return it."""
        cards = self._cards
        saved = np.bincount(self._members, self._entries[self._holders], len(cards)) * (1 - 1 / cards)
        variable = int(np.argmax(np.where(allowed, saved, -1)))
        holders = self._holders[self._members == variable]
        self._entries[holders] /= cards[variable]
        self._products[np.setdiff1d(self._parent[holders], -1)] /= cards[variable]
        self.slices *= int(cards[variable])
        return variable


def is_small(plan: Plan) -> bool:
    """Whether the plan fits the budgets by so far that nothing need be worked out.

    Each table or message that a bucket receives takes one join, whose result may be as large as the bucket.
    """
    size = max(plan.size, float(plan.sizes @ plan.received) / 10)
    return 100 * size < min(settings.memory, _COMFORTABLE) and costs.seconds(logs=2 * size) < settings.seconds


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
    while footprint.memory > footprint.roomy and allowed.any():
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


def fits_with_ease(plan: Plan) -> bool:
    """Whether the plan's tree is small enough to keep, with no stages or slices."""
    if is_small(plan):
        return True
    footprint = Footprint(plan)
    return 2 * footprint.unstaged_memory < min(settings.memory, _COMFORTABLE) and footprint.seconds < settings.seconds
