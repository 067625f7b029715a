"""One question to a product of factors: the part that it needs, a plan for that part, and the tree that answers it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Ints, offsets
from pgmbridge.core.factors import Factors, FlatFactors, row_major_strides
from pgmbridge.core.jit import kernel
from pgmbridge.graphs.elimination import improve, plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.program import MARGINAL, TableScopes, TreeProgram
from pgmbridge.inference.junction.propagation import LoadedTree
from pgmbridge.inference.junction.tree import ArrangedTree

NONE = np.empty(0, np.int64)


class _Sliced(NamedTuple):
    """A problem's tables over its free variables, and the links by which the others enter (see `sweeps.enter`)."""

    start: Ints
    scope: Ints
    strides: Ints
    links: Ints


@dataclass(frozen=True, eq=False)
class Problem:
    """A sum over the `free` variables of the product of some of the factors. The other variables are observed in
    every case, or have one state, or are barren.

    Its tables are those factors, then a marginal for each `watched` variable, then one for the `joint` variables, if
    there are any. The plan and its tree know a variable by its position in `free`.
    """

    potentials: Potentials
    factors: Ints
    free: Ints
    watched: Ints
    joint: Ints

    @classmethod
    def of(
        cls,
        potentials: Potentials,
        observed: Bools,
        needed: Bools | None,
        watched: Ints = NONE,
        joint: Sequence[int] = (),
    ) -> Problem:
        """The problem that keeps the `needed` variables, or with None all of them."""
        free = ~observed & (potentials.factors.cards > 1)
        kept = np.ones(len(potentials.factors), np.bool_)
        if needed is not None:
            kept = potentials.relevant(needed)
            free[potentials.child[~kept]] = False
        return cls(potentials, kept.nonzero()[0], free.nonzero()[0], watched, np.array(joint, dtype=np.int64))

    @classmethod
    def whole(cls, factors: Factors) -> Problem:
        """The problem of all these factors, with nothing observed."""
        return cls.of(Potentials(factors), np.zeros(len(factors.cards), np.bool_), None)

    @cached_property
    def _sliced(self) -> _Sliced:
        return _Sliced(*_slice(self.potentials.factors.flat, self.factors, self.free, self.watched, self.joint))

    @cached_property
    def graph(self) -> Hypergraph:
        return Hypergraph(self.potentials.factors.cards[self.free], self._sliced.start, self._sliced.scope)

    @property
    def marginals(self) -> range:
        """The tables of the watched variables, and then of the joint ones."""
        return range(len(self.factors), len(self._sliced.start) - 1)

    def plan(self, uses: float = 1, late: Ints = NONE, first: Plan | None = None) -> Plan:
        """A plan that is worth running `uses` times, and eliminates the variables `late` last. The search for it goes
        on from `first`, if there is one."""
        late = self.positions(late)
        return plan_elimination(self.graph, uses=uses, late=late) if first is None else improve(first, uses, late, 1)

    def positions(self, variables: Ints) -> Ints:
        """Where those of these variables that are free lie in `free`."""
        return np.flatnonzero(np.isin(self.free, variables)) if len(variables) else variables

    def following(self, order: Ints) -> Plan:
        """The plan that eliminates the free variables as they come in an order of the model's variables."""
        position = np.full(len(self.potentials.factors.cards), -1)
        position[self.free] = np.arange(len(self.free))
        return Plan.of(self.graph, position[order][position[order] >= 0])

    def without(self, plan: Plan, cutset: Ints) -> tuple[Problem, Plan]:
        """This problem and its plan, with the variables of a cutset observed."""
        if not len(cutset):
            return self, plan
        rest = replace(self, free=np.setdiff1d(self.free, cutset))
        return rest, rest.following(self.free[plan.order])

    def tree(self, plan: Plan, merged: bool = True, uses: float = 1) -> ArrangedTree:
        return ArrangedTree.of(plan, merged, pinned=0, large=max(50_000 / uses, 200))

    def load(
        self, tree: ArrangedTree, more: TableScopes | None = None, counting: bool = False, staged: bool = False
    ) -> LoadedTree:
        """The program on this tree. Its results are the marginals in order, followed by `more` of them.

        If `counting`, the results are instead the posterior of each entry of the model's tables.
        """
        factors = self.potentials.factors
        first, stop = self.marginals.start, self.marginals.stop
        scopes = TableScopes(*self._sliced[:3], tree.owner[:stop])
        if more is not None:
            scopes = scopes.followed_by(more)
        program = TreeProgram.of(tree, scopes)
        of_factors = program.tables[:first]
        of_factors["source"] = of_factors["sink"] = factors.start[self.factors]
        of_factors["least"] = self.potentials.least[self.factors]
        of_factors["active"] = program.tables["active"][len(scopes.owner) :] = True

        marginals = program.tables[first : len(scopes.owner)]
        lengths = marginals["length"].copy()  # an observed variable counts too, though it is not in the tree
        watched = len(self.watched)
        lengths[:watched] = factors.cards[self.watched]
        if len(self.joint):
            lengths[watched] = math.prod(factors.cards[self.joint])
        places = offsets(lengths)
        marginals["kind"] = MARGINAL
        marginals["sink"] = places[:-1]
        marginals["source"][:watched] = places[:watched]
        program = program.placed(int(places[watched]), len(factors.weights) if counting else int(places[-1]), staged)

        marginal_of = np.full(len(factors.cards), -1)
        marginal_of[self.watched] = np.arange(first, first + watched)
        log_scale = factors.log_scale + float(self.potentials.log_tops[self.factors].sum())
        return LoadedTree(program, self.potentials, self._sliced.links, marginal_of, log_scale)


@kernel
def _slice(flat: FlatFactors, factors: Ints, free: Ints, watched: Ints, joint: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    position = np.full(len(flat.cards), -1)
    for i, v in enumerate(free):
        position[v] = i
    start = np.zeros(len(factors) + len(watched) + min(len(joint), 1) + 1, np.int64)
    room = len(flat.scope) + len(watched) + len(joint)
    scope = np.empty(room, np.int64)
    strides = np.empty(room, np.int64)
    links = np.empty((room, 3), np.int64)
    ends = np.zeros(2, np.int64)
    kept = linked = 0
    for t in range(len(start) - 1):
        w = t - len(factors)
        if w < 0:
            variables = flat.scope[flat.scope_start[factors[t]] : flat.scope_start[factors[t] + 1]]
            steps = flat.strides[flat.scope_start[factors[t]] :]
        else:
            variables = watched[w : w + 1] if w < len(watched) else joint
            ends[1] = len(variables)
            steps = row_major_strides(flat.cards, ends, variables)
        for k, v in enumerate(variables):
            if position[v] >= 0:
                scope[kept] = position[v]
                strides[kept] = steps[k]
                kept += 1
            if 0 <= w < len(watched) if position[v] >= 0 else flat.cards[v] > 1:
                links[linked, 0] = t
                links[linked, 1] = v
                links[linked, 2] = 0 if position[v] >= 0 else steps[k]
                linked += 1
        start[t + 1] = kept
    return start, scope[:kept], strides[:kept], links[:linked]
