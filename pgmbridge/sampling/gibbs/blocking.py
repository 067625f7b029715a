"""Which variables of a network to sample together, so that constraints cannot trap a chain.

1. A tied variable of a Bayesian network with no evidence at or below it *follows*, with its descendants: it is left
   out of every update and drawn from its parents afterwards, which is the same as joining every block.
2. Each connected group of the other tied variables is a block, if eliminating it on every sweep is cheap.
3. If not, the group takes in all that it is connected to. That block depends on nothing outside it, so one
   elimination serves every sweep, and its draws are independent.
4. If that is out of reach too, small overlapping blocks cover the group's ties. Chains may then be trapped.

If many weak factors trap the chains together, the caller tries rules 1 to 3 again with every factor as a tie.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Bools, Ints, flatten, offsets, owners, take_rows, unflatten
from pgmbridge.core.errors import InvalidModel, TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.inference.diagrams import DiagramEngine
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.forward import Forward, parents_first
from pgmbridge.sampling.constraints import Constrained
from pgmbridge.sampling.gibbs.chains import Reservoir, Style, counted, describe_blocks
from pgmbridge.sampling.gibbs.sweeps import Incidence, Sweep
from pgmbridge.sampling.reach import ancestors, components, descendants, greedy_plan

_ENTRIES = 4096  # that a block's elimination may visit on every sweep, beside the next for each of its variables
_ENTRIES_EACH = 16
_ENTRIES_ONCE, _ENTRY_SECONDS = 1e8, 1e-7
_WALKS = 4000  # through the diagrams of a circuit, that a sweep may take before all variables become one block
_PATCH = 48  # the most variables in one of the overlapping blocks


class Blocking:
    """The groups of a sweep.

    Attributes:
        followers: The variables of rule 1, parents first. Continuous variables and counts always follow.
        blocks: Groups that are drawn given the other variables.
        apart: The variables of rule 3, whose draws come from `reservoir`.
    """

    def __init__(self, problem: Constrained, engine: Engine, style: Style, rng: np.random.Generator) -> None:
        self._problem, self._limit, graph = problem, style.entries, problem.graph
        self._once = min(_ENTRIES_ONCE, style.seconds / 2 / _ENTRY_SECONDS)
        self._factor, self._ties = owners(graph.start), np.diff(graph.start) > 1 if style.all_tied else problem.ties
        self._follows, self._active = np.zeros(len(graph.cards), np.bool_), np.ones(len(graph.start) - 1, np.bool_)
        self.followers, self.apart, self.blocks = np.zeros(0, np.int64), np.zeros(0, np.int64), list[Ints]()
        self.reservoir: Reservoir | None = None
        if problem.network.directed:
            self._find_followers(by_ties=style.blocks is None)
        else:
            self._follows = problem.free & (problem.network.cards == 0)
            self.followers = np.flatnonzero(self._follows)
        bears = self._active[self._factor]
        if self._follows.any():
            self._active = ~self._follows[problem.child]
            bears = self._active[self._factor] | (problem.child[self._factor] == graph.scope)
        self._incidence = Incidence.of(graph.cards, graph.scope[bears], self._factor[bears])
        if (
            style.blocks is None
            and style.entries is None
            and isinstance(engine, DiagramEngine)
            and bears.sum() > _WALKS
        ):
            self._set_apart_whole(np.flatnonzero(problem.free & ~self._follows), engine, rng)
        elif style.blocks is None:
            costly = self._follow_ties(engine, rng)
            if costly and not style.all_tied:
                self._cover(np.concatenate(costly))
        else:
            self._adopt(style.blocks)
        alone = problem.free & ~self._follows
        alone[np.concatenate([self.apart, *self.blocks])] = False
        self._singles = np.flatnonzero(alone)

    @cached_property
    def sweep(self) -> Sweep:
        """Groups with few factors come first. A random hub then pulls its neighbours into its own mode, where the
        many random neighbours would always pull it into the widest."""
        start = offsets(np.append([len(block) for block in self.blocks], np.ones(len(self._singles))))
        members = np.concatenate([*self.blocks, self._singles])
        degrees = np.maximum.reduceat(np.diff(self._incidence.start)[members], start[:-1])
        start, at = take_rows(start, np.argsort(degrees, kind="stable"))
        start = np.append(start, start[-1] + 1 + np.arange(len(self.followers)))
        return Sweep(self._problem, self._incidence, start, np.append(members[at], self.followers))

    @property
    def how(self) -> str:
        apart = f"one block of {len(self.apart):,} variables that depends on no others, so its draws are independent"
        followers = f"{counted(len(self.followers), 'variable')} with no evidence below, forward from the parents"
        more = apart * bool(len(self.apart)), followers * bool(len(self.followers))
        return describe_blocks(self.blocks, len(self._singles), *more)

    @cached_property
    def doubtful(self) -> Bools:
        """The variables of the tied groups that lie in no single block."""
        group, sizes = self._groups, np.bincount(self._groups)
        start, members = flatten([block.tolist() for block in [self.apart, *self.blocks]])
        pairs, counts = np.unique(owners(start) * len(sizes) + group[members], return_counts=True)
        whole = sizes <= 1
        whole[(pairs % len(sizes))[counts == sizes[pairs % len(sizes)]]] = True
        return ~whole[group]

    @cached_property
    def _groups(self) -> Ints:
        """A label for each variable, shared by those that ties connect."""
        return self._components(self._ties & self._active)

    def _components(self, factors: Bools) -> Ints:
        graph, used = self._problem.graph, factors[self._factor]
        return components(len(graph.cards), graph.scope[used], graph.scope[graph.start[self._factor[used]]])

    def _find_followers(self, by_ties: bool) -> None:
        problem, network = self._problem, self._problem.network
        seeds = network.cards == 0
        if by_ties:
            seeds[problem.child[self._ties]] = True
        if not seeds.any():
            return
        self._follows = descendants(network, seeds & ~ancestors(network, problem.evidence.touched))
        order = parents_first(network)
        self.followers = order[(self._follows & problem.free)[order]]

    def _adopt(self, blocks: Sequence[Sequence[int]]) -> None:
        movable = self._problem.free & ~self._follows
        kept = (np.array([v for v in block if movable[v]], np.int64) for block in blocks)
        self.blocks = [block for block in kept if len(block) > 1]

    def _follow_ties(self, engine: Engine, rng: np.random.Generator) -> list[Ints]:
        """Apply rules 2 and 3, and return the groups that are left."""
        sizes, costly = np.bincount(self._groups), list[Ints]()
        tied = np.flatnonzero(sizes[self._groups] > 1)
        tied = tied[np.argsort(self._groups[tied], kind="stable")]
        for group in np.split(tied, offsets(sizes[sizes > 1])[1:])[:-1]:
            (self.blocks if self._is_cheap(group) else costly).append(group)
        if costly and self._limit is None:
            part = self._components(self._active)
            with suppress(TooLarge):
                self._set_apart(np.isin(part, [part[group[0]] for group in costly]), engine, rng)
            apart = set(self.apart.tolist())
            self.blocks, costly = (
                [group for group in groups if group[0] not in apart] for groups in (self.blocks, costly)
            )
        return costly

    def _is_cheap(self, block: Ints) -> bool:
        limit = self._limit or _ENTRIES + _ENTRIES_EACH * len(block)
        if np.log2(self._incidence.cards[block]).sum() + 1 <= np.log2(limit):
            return True
        plan = greedy_plan(self._incidence.within(np.array([0, len(block)]), block)[0], limit)
        return plan is not None and plan.sizes.sum() <= limit

    def _set_apart(self, chosen: Bools, engine: Engine, rng: np.random.Generator) -> None:
        problem, apart = self._problem, np.flatnonzero(chosen)
        graph, factors = self._incidence.within(np.array([0, len(apart)]), apart)
        if factors.max() >= len(problem.tables):  # diagrams need the model's own engine, which never tabulates them
            self._set_apart_whole(apart, engine, rng)
            return
        tables = problem.tables.take(factors)
        tables = replace(tables, cards=graph.cards, scope=np.searchsorted(apart, tables.scope))
        if greedy_plan(graph, 100 * self._once) is None:
            return
        plan = plan_elimination(Hypergraph.of(tables), uses=5)
        if plan.sizes.sum() > self._once:
            return
        try:
            forward = Forward(directed_form(tables, plan), Evidence.none(len(apart)))
        except InvalidModel:
            raise impossible() from None
        self.reservoir, self.apart = Reservoir(lambda count: forward.draw(count, rng)[0]), apart

    def _set_apart_whole(self, apart: Ints, engine: Engine, rng: np.random.Generator) -> None:
        if len(apart):
            self.reservoir = Reservoir(lambda count: engine.sample(count, self._problem.evidence, rng)[apart])
            self.apart = apart

    def _cover(self, variables: Ints) -> None:
        """Grow a patch outwards from each tie that no patch holds yet, and shrink it until it is cheap."""
        graph, ties = self._problem.graph, self._ties & self._active
        scopes, around = unflatten(graph.start, graph.scope), unflatten(*self._incidence[1:])
        pending = np.unique(self._incidence.factors[take_rows(self._incidence.start, variables)[1]])
        covered, size = set[int](), _PATCH
        for tie in pending[ties[pending]].tolist():
            if tie in covered:
                continue
            patch, inside = list(scopes[tie]), set(scopes[tie])
            for v in patch:  # breadth first, as the list grows
                for f in around[v] if len(patch) < size else ():
                    patch += [u for u in scopes[f] if ties[f] and u not in inside]
                    inside.update(scopes[f] if ties[f] else ())
            size = max(min(size, len(patch)), len(scopes[tie]))
            while size >= len(scopes[tie]) and not self._is_cheap(np.array(patch[:size])):
                size -= max(size // 4, 1)
            if size >= len(scopes[tie]):
                inside = set(patch[:size])
                self.blocks.append(np.sort(patch[:size]))
                covered.update(f for v in inside for f in around[v] if inside.issuperset(scopes[f]))
            size = min(2 * size, _PATCH)
