"""Which variables of a network to sample together, so that near-deterministic factors cannot trap a chain.

1. A coupled variable of a Bayesian network that is *barren*, with no evidence at or below it, is summed out of every
   update, with its descendants. They are drawn from their parents at the end of the sweep.
2. Each connected group of the other coupled variables is a block, if eliminating it on every sweep is cheap.
3. If not, the group takes in all that it is connected to. That block depends on nothing outside it, so one
   elimination serves every sweep, and its draws are *independent*.
4. If that is out of reach too, small overlapping blocks cover the group's factors. Chains may then be trapped.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Ints, flatten, offsets, owners, take_rows, unflatten
from pgmbridge.core.display import counted
from pgmbridge.core.errors import InvalidModel, TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import mentions
from pgmbridge.graphs.elimination import plan_elimination, plan_within
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.approximate.constraints import Constrained
from pgmbridge.inference.approximate.reach import ancestors, components, descendants
from pgmbridge.inference.conditionals import directed_form
from pgmbridge.inference.diagrams import DiagramEngine
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.forward import Forward, parents_first
from pgmbridge.sampling.gibbs.chains import Grouping, Reservoir, describe_blocks
from pgmbridge.sampling.gibbs.coupling import near_deterministic
from pgmbridge.sampling.gibbs.sweep import Incidence, Sweep

_ENTRIES, _ENTRIES_EACH = 4096, 16  # that a block's elimination may visit on every sweep, and for each variable
_ENTRIES_ONCE = 1e8
_WALKS = 4000  # through the diagrams of a circuit, that a sweep may take before all variables become one block
_PATCH = 48  # the most variables in one of the overlapping blocks


class Blocking:
    """The groups of a sweep.

    Attributes:
        blocks: Groups that are drawn given the other variables.
        independent: The variables of rule 3, whose draws come from `reservoir`.
    """

    def __init__(self, problem: Constrained, engine: Engine, grouping: Grouping, rng: np.random.Generator) -> None:
        graph = problem.graph
        self._problem = problem
        self._engine = engine
        self._grouping = grouping
        self._rng = rng
        self._factor = owners(graph.start)
        self._strong = np.diff(graph.start) > 1
        if not grouping.all_coupled:
            self._strong &= near_deterministic(problem)
        self._barren = self._find_barren()
        self._active = np.ones(len(self._strong), np.bool_)  # the factors that are not summed out
        bears = self._active[self._factor]
        if self._barren.any():
            self._active = ~self._barren[problem.child]
            bears = self._active[self._factor] | (problem.child[self._factor] == graph.scope)
        bearing = mentions(len(graph.cards), offsets(bears)[graph.start], graph.scope[bears])
        self._incidence = Incidence(graph.cards, *bearing)
        self._groups = self._components(self._strong & self._active)
        self.blocks: list[Ints] = []
        self.independent = np.zeros(0, np.int64)
        self.reservoir: Reservoir | None = None
        alone = problem.free & ~self._barren
        if grouping.blocks is not None:
            chosen = (np.array([v for v in block if alone[v]], np.int64) for block in grouping.blocks)
            self.blocks = [block for block in chosen if len(block) > 1]
        elif grouping.entries is None and isinstance(engine, DiagramEngine) and bears.sum() > _WALKS:
            self._draw_by_engine(np.flatnonzero(alone))
        elif (costly := self._join_groups()) and not grouping.all_coupled:
            self._cover(np.concatenate(costly))
        alone[np.concatenate([self.independent, *self.blocks])] = False
        self._singles = np.flatnonzero(alone)

    @cached_property
    def sweep(self) -> Sweep:
        """Groups with few factors come first. A random hub then pulls its neighbours into its own mode, where the
        many random neighbours would always pull it into the widest."""
        start = offsets(np.append([len(block) for block in self.blocks], np.ones(len(self._singles))))
        members = np.concatenate([*self.blocks, self._singles])
        degrees = np.maximum.reduceat(np.diff(self._incidence.start)[members], start[:-1])
        start, at = take_rows(start, np.argsort(degrees, kind="stable"))
        network = self._problem.network
        order = parents_first(network) if network.directed else np.arange(len(network.cards))
        last = order[(self._barren & self._problem.free)[order]]
        start = np.append(start, start[-1] + 1 + np.arange(len(last)))
        return Sweep(self._problem, self._incidence, start, np.append(members[at], last))

    @property
    def swept_factors(self) -> Ints:
        """The factors of the variables whose states carry over from one sweep to the next."""
        _, at = take_rows(self._incidence.start, np.concatenate([*self.blocks, self._singles]))
        return np.unique(self._incidence.factors[at])

    @property
    def how(self) -> str:
        more = []
        if size := len(self.independent):
            more.append(f"one block of {size:,} variables that depends on no others, so its draws are independent")
        if size := int((self._barren & self._problem.free).sum()):
            more.append(f"{counted(size, 'variable')} with no evidence below, forward from the parents")
        return describe_blocks(self.blocks, len(self._singles), *more)

    @cached_property
    def split(self) -> Bools:
        """The variables of the coupled groups that lie in no single block."""
        sizes = np.bincount(self._groups)
        start, members = flatten([block.tolist() for block in [self.independent, *self.blocks]])
        pairs, counts = np.unique(owners(start) * len(sizes) + self._groups[members], return_counts=True)
        groups = pairs % len(sizes)
        whole = sizes <= 1
        whole[groups[counts == sizes[groups]]] = True
        return ~whole[self._groups]

    def _components(self, factors: Bools) -> Ints:
        """A label for each variable, shared by those that these factors connect."""
        graph = self._problem.graph
        used = factors[self._factor]
        return components(len(graph.cards), graph.scope[used], graph.scope[graph.start[self._factor[used]]])

    def _find_barren(self) -> Bools:
        """The variables of rule 1, and all unobserved continuous variables and counts."""
        problem = self._problem
        network = self._problem.network
        tops = network.cards == 0
        if not network.directed:
            return tops & problem.free
        if self._grouping.blocks is None:
            tops[problem.child[self._strong]] = True
        return descendants(network, tops & ~ancestors(network, problem.evidence.touched))

    def _join_groups(self) -> list[Ints]:
        """Apply rules 2 and 3, and return the groups that are left."""
        sizes = np.bincount(self._groups)
        coupled = np.flatnonzero(sizes[self._groups] > 1)
        coupled = coupled[np.argsort(self._groups[coupled], kind="stable")]
        costly: list[Ints] = []
        for group in np.split(coupled, offsets(sizes[sizes > 1])[1:])[:-1]:
            (self.blocks if self._is_cheap(group) else costly).append(group)
        if costly and self._grouping.entries is None:
            part = self._components(self._active)
            with suppress(TooLarge):
                self._eliminate_once(np.flatnonzero(np.isin(part, [part[group[0]] for group in costly])))
        independent = set(self.independent.tolist())
        self.blocks = [block for block in self.blocks if block[0] not in independent]
        return [group for group in costly if group[0] not in independent]

    def _is_cheap(self, block: Ints) -> bool:
        limit = self._grouping.entries or _ENTRIES + _ENTRIES_EACH * len(block)
        if np.log2(self._incidence.cards[block]).sum() + 1 <= np.log2(limit):
            return True
        plan = plan_within(self._incidence.within(np.array([0, len(block)]), block)[0], limit)
        return plan is not None and plan.sizes.sum() <= limit

    def _eliminate_once(self, variables: Ints) -> None:
        graph, factors = self._incidence.within(np.array([0, len(variables)]), variables)
        if factors.max() >= len(self._problem.tables):  # diagrams, which the model's own engine never tabulates
            self._draw_by_engine(variables)
            return
        most = min(_ENTRIES_ONCE, self._grouping.seconds / 2 / costs.seconds(logs=10))
        if plan_within(graph, 100 * most) is None:
            return
        tables = self._problem.tables.take(factors)
        tables = replace(tables, cards=graph.cards, scope=np.searchsorted(variables, tables.scope))
        plan = plan_elimination(Hypergraph.of(tables), uses=5)
        if plan.sizes.sum() > most:
            return
        try:
            forward = Forward(directed_form(tables, plan), Evidence.none(len(variables)))
        except InvalidModel:
            raise impossible() from None
        self.reservoir = Reservoir(lambda count: forward.draw(count, self._rng)[0])
        self.independent = variables

    def _draw_by_engine(self, variables: Ints) -> None:
        if len(variables):
            evidence = self._problem.evidence
            self.reservoir = Reservoir(lambda count: self._engine.sample(count, evidence, self._rng)[variables])
            self.independent = variables

    def _cover(self, variables: Ints) -> None:
        """Grow a patch outwards from each strong factor that no patch holds yet, and shrink it until it is cheap."""
        strong = self._strong & self._active
        scopes = unflatten(self._problem.graph.start, self._problem.graph.scope)
        around = [[f for f in factors if strong[f]] for factors in unflatten(*self._incidence[1:])]
        covered: set[int] = set()
        size = _PATCH
        for centre in sorted({f for v in variables.tolist() for f in around[v]}):
            if centre in covered:
                continue
            patch = list(scopes[centre])
            least = len(patch)
            for v in patch:  # breadth first, as the list grows
                if len(patch) < size:
                    patch += dict.fromkeys(u for f in around[v] for u in scopes[f] if u not in patch)
            size = max(min(size, len(patch)), least)
            while size >= least and not self._is_cheap(np.array(patch[:size])):
                size -= max(size // 4, 1)
            if size >= least:
                inside = set(patch[:size])
                self.blocks.append(np.sort(patch[:size]))
                covered.update(f for v in inside for f in around[v] if inside.issuperset(scopes[f]))
            size = min(2 * size, _PATCH)
