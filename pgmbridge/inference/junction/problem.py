"""One question to a product of factors: the part that it needs, a plan for that part, and the answer."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners, take_rows
from pgmbridge.core.factors import row_major_strides
from pgmbridge.core.jit import kernel
from pgmbridge.core.progress import progress
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.inference.junction import slicing
from pgmbridge.inference.junction.potentials import Tables
from pgmbridge.inference.junction.program import READOUT, Items, Program
from pgmbridge.inference.junction.propagation import Job, Propagation
from pgmbridge.inference.junction.tree import Tree

NONE = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Problem:
    """A sum over the `free` variables of the product of some of the factors. The other variables are observed in
    every case, or have one state, or are barren.

    The *items* are those factors, then a readout for each `watched` variable, then one for the `joint` variables, if
    there are any. The plan and its tree know a variable by its position in `free`.
    """

    tables: Tables
    factors: Ints
    free: Ints
    watched: Ints
    joint: Ints

    @classmethod
    def of(
        cls, tables: Tables, observed: Bools, needed: Bools | None, watched: Ints = NONE, joint: Sequence[int] = ()
    ) -> Problem:
        """The problem that keeps the `needed` variables, or with None all of them."""
        free = ~observed & (tables.factors.cards > 1)
        kept = np.ones(len(tables.factors), np.bool_) if needed is None else tables.relevant(needed)
        if needed is not None:
            free[tables.distributed[~kept]] = False
        return cls(tables, np.flatnonzero(kept), np.flatnonzero(free), watched, np.array(joint, dtype=np.int64))

    @cached_property
    def _items(self) -> tuple[Ints, Ints, Ints]:
        """The items' scopes as (offsets, variables), and the position of each of those among the free ones, or -1."""
        factors = self.tables.factors
        start, entries = take_rows(factors.scope_start, self.factors)
        ends = np.arange(1, len(self.watched) + 1 + bool(len(self.joint)))
        ends[len(self.watched) :] += len(self.joint) - 1
        scope = np.concatenate([factors.scope[entries], self.watched, self.joint])
        local = np.full(len(factors.cards), -1)
        local[self.free] = np.arange(len(self.free))
        return np.concatenate([start, start[-1] + ends]), scope, local[scope]

    @cached_property
    def graph(self) -> Hypergraph:
        start, _, local = self._items
        return Hypergraph(self.tables.factors.cards[self.free], offsets(local >= 0)[start], local[local >= 0])

    @property
    def readouts(self) -> range:
        """The slots of the watched variables, and then of the joint ones."""
        return range(len(self.factors), len(self._items[0]) - 1)

    def plan(self, uses: float = 1, late: Ints = NONE) -> Plan:
        """A plan that eliminates the variables `late` last."""
        return plan_elimination(
            self.graph, uses=uses, late=np.flatnonzero(np.isin(self.free, late)) if len(late) else ()
        )

    def sliced(self, plan: Plan, allowed: Bools | None = None, **options: Any) -> tuple[Problem, Plan, Ints]:
        """This problem and plan less a cutset, if that is what it takes to fit the budget, and that cutset."""
        cut = slicing.cutset(plan, np.ones(len(self.free), np.bool_) if allowed is None else allowed, **options)
        if not len(cut):
            return self, plan, NONE
        rest = replace(self, free=np.delete(self.free, cut))
        order = plan.order[~np.isin(plan.order, cut)]
        return rest, Plan.of(rest.graph, np.searchsorted(rest.free, self.free[order])), self.free[cut]

    def tree(self, plan: Plan, merged: bool = True, uses: float = 1) -> Tree:
        return Tree.of(plan, merged, np.ones(len(plan.home), np.bool_), max(50_000 / uses, 200))

    def job(
        self, tree: Tree, tabled: tuple[Ints, Ints, Ints] | None = None, counting: bool = False, staged: bool = False
    ) -> Job:
        """The program on this tree. Its results are the readouts in order or, if `counting`, one per table entry.

        `tabled` adds readouts after the others, as (offsets, variables of the tree, owners).
        """
        factors, count = self.tables.factors, len(self.factors)
        start, scope, local = self._items
        strides, graph = row_major_strides(factors.cards, start, scope), self.graph
        items = Items(graph.start, graph.scope, strides[local >= 0], tree.owner[: len(start) - 1])
        sizes = np.append(factors.cards[self.watched], [math.prod(factors.cards[self.joint])] * bool(len(self.joint)))
        if tabled is not None:
            more = (tabled[0][1:] + graph.start[-1], tabled[1], row_major_strides(tree.cards, *tabled[:2]), tabled[2])
            items = Items(*map(np.append, items, more))
        program = Program.of(tree, items)
        slots, stop = program.slots, len(items.owner)
        places, evidence = offsets(np.append(sizes, slots["size"][len(start) - 1 : stop])), len(self.watched)
        slots["source"][:count] = slots["sink"][:count] = factors.start[self.factors]
        slots["floor"][:count] = self.tables.floors[self.factors]
        slots["active"][:count] = slots["active"][stop:] = True
        slots["kind"][count:stop], slots["sink"][count:stop] = READOUT, places[:-1]
        slots["source"][count : count + evidence] = places[:evidence]
        program = program.placed(int(places[evidence]), len(factors.weights) if counting else int(places[-1]), staged)

        own_slot, item = np.full(len(factors.cards), -1), owners(start)
        own_slot[self.watched] = np.arange(count, count + evidence)
        linked = np.where(local < 0, factors.cards[scope] > 1, own_slot[scope] == item)
        links = np.stack([item, scope, strides * (local < 0)], axis=1)[linked]
        log_scale = factors.log_scale + float(self.tables.log_tops[self.factors].sum())
        return Job(program, self.tables, links, own_slot, log_scale)


class Solver:
    """Sums a problem for one case at a time, slice by slice if need be."""

    def __init__(self, problem: Problem, plan: Plan, counting: bool = False, uses: float = 1) -> None:
        problem, plan, self.cut = problem.sliced(plan, merged=True)
        staged = not slicing.is_small(plan) and slicing.Footprint(plan).staged
        self.job = problem.job(problem.tree(plan, uses=uses), counting=counting, staged=staged)
        self.seconds = plan.size * slicing.ENTRY_SECONDS
        self._cards = problem.tables.factors.cards

    def solve(self, values: Floats, soft: dict[int, Floats], wanted: range) -> tuple[float, Floats]:
        """The log weight of a case, and the results of the wanted slots, which mean nothing if it has none."""
        propagation = Propagation(self.job)
        total, results = -math.inf, np.zeros(self.job.program.results if wanted else 0)
        for case in slices(values, self.cut, self._cards):
            propagation.start(case, soft, wanted)
            if (weight := propagation.collect()) > -math.inf:
                before, total = total, float(np.logaddexp(total, weight))
                if wanted:
                    results = results * math.exp(before - total) + propagation.distribute() * math.exp(weight - total)
        return total, results


def slices(values: Floats, cut: Ints, cards: Ints) -> Iterator[Any]:
    """The case once for each assignment of the cutset that agrees with it."""
    if not len(cut):
        yield values
        return
    choices = [range(cards[v]) if math.isnan(values[v]) else [values[v]] for v in cut]
    with progress("Exact inference in slices", math.prod(map(len, choices))) as advance:
        for states in itertools.product(*choices):
            case = values.copy()
            case[cut] = states
            yield case
            advance(1)


@kernel
def normalized(results: Floats, start: Ints) -> Floats:
    """A copy of the results in which each readout totals 1, so that a certain state has exactly that probability."""
    copy = np.empty(start[-1] - start[0])
    for r in range(len(start) - 1):
        total = 0.0
        for i in range(start[r], start[r + 1]):
            total += results[i]
        for i in range(start[r], start[r + 1]):
            copy[i - start[0]] = results[i] / total
    return copy


@kernel
def restricted_size(cards: Ints, start: Ints, variables: Ints, present: Bools) -> float:
    """The total size of some tables if only the present variables were left in them."""
    total = 0.0
    for table in range(len(start) - 1):
        size = 1.0
        for k in range(start[table], start[table + 1]):
            size *= cards[variables[k]] if present[variables[k]] else 1
        total += size
    return total
