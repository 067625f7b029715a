"""One question to a product of factors: the part that it needs, a plan for that part, and the tree that answers it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Bools, Ints
from pgmbridge.core.factors import Factors, FlatFactors, row_major_strides
from pgmbridge.core.jit import kernel
from pgmbridge.graphs.elimination import improve, plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.program import Leaves, TreeProgram
from pgmbridge.inference.junction.propagation import LoadedTree
from pgmbridge.inference.junction.tree import JoinTree

NONE = np.empty(0, np.int64)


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
    def _sliced(self) -> tuple[Leaves, Ints]:
        """The tables over the free variables, and the links by which the others enter (see `sweeps.Inlets`)."""
        flat = self.potentials.factors.flat
        start, scope, strides, sources, links = _slice(flat, self.factors, self.free, self.watched, self.joint)
        return Leaves(start, scope, strides, sources, len(self.factors)), links

    @cached_property
    def graph(self) -> Hypergraph:
        leaves, _ = self._sliced
        return Hypergraph(self.potentials.factors.cards[self.free], leaves.start, leaves.scope)

    @property
    def marginals(self) -> range:
        """The tables of the watched variables, and then of the joint ones."""
        return range(len(self.factors), len(self.graph.start) - 1)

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
        turn = np.empty(len(self.potentials.factors.cards), np.int64)
        turn[order] = np.arange(len(order))
        return Plan.of(self.graph, turn[self.free].argsort())

    def without(self, plan: Plan, cutset: Ints) -> tuple[Problem, Plan]:
        """This problem and its plan, with the variables of a cutset observed."""
        if not len(cutset):
            return self, plan
        rest = replace(self, free=np.setdiff1d(self.free, cutset))
        return rest, rest.following(self.free[plan.order])

    def load(self, plan: Plan, merged: bool = True, counting: bool = False) -> LoadedTree:
        """The program on the plan's `JoinTree`. Its results are the marginals in order.

        If `counting`, the results are instead the posterior of each entry of the model's tables.
        """
        factors = self.potentials.factors
        leaves, links = self._sliced
        program = TreeProgram.of(JoinTree.of(plan, merged), leaves)
        marginal_of = np.empty(len(factors.cards), np.int64)
        marginal_of[self.watched] = np.arange(len(self.factors), len(self.factors) + len(self.watched))
        likelihoods = int(leaves.sources[-1])
        results = len(factors.weights) if counting else likelihoods
        log_scale = factors.log_scale + float(self.potentials.log_tops[self.factors].sum())
        needs_logs = not self.potentials.least[self.factors].all()
        return LoadedTree(program, self.potentials, links, marginal_of, likelihoods, results, log_scale, needs_logs)


@kernel
def _slice(
    flat: FlatFactors, factors: Ints, free: Ints, watched: Ints, joint: Ints
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    position = np.full(len(flat.cards), -1)
    for i, v in enumerate(free):
        position[v] = i
    start = np.zeros(len(factors) + len(watched) + min(len(joint), 1) + 1, np.int64)
    sources = np.zeros(len(start), np.int64)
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
            sources[t] = flat.start[factors[t]]
        else:
            variables = watched[w : w + 1] if w < len(watched) else joint
            ends[1] = len(variables)
            steps = row_major_strides(flat.cards, ends, variables)
            sources[t + 1] = sources[t] + steps[0] * flat.cards[variables[0]]
        for k, v in enumerate(variables):
            is_free = position[v] >= 0
            if is_free:
                scope[kept] = position[v]
                strides[kept] = steps[k]
                kept += 1
            if (is_free and 0 <= w < len(watched)) or (not is_free and flat.cards[v] > 1):  # watched, or observed
                links[linked, 0] = t
                links[linked, 1] = v
                links[linked, 2] = 0 if is_free else steps[k]
                linked += 1
        start[t + 1] = kept
    return start, scope[:kept], strides[:kept], sources, links[:linked]
