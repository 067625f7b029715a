"""Most probable explanations and marginal MAP, by maximising in place of summing."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.jit import lean_kernel
from pgmbridge.inference.junction import slicing
from pgmbridge.inference.junction.contraction import Workspace
from pgmbridge.inference.junction.potentials import Potentials
from pgmbridge.inference.junction.problem import NONE, Problem
from pgmbridge.inference.junction.program import FACTOR, TableScopes
from pgmbridge.inference.junction.propagation import Propagation


def maximize(potentials: Potentials, over: Ints, evidence: Evidence) -> tuple[Floats, float]:
    """`Engine.maximize` for a product of factors. The variables that are summed out are eliminated first."""
    chosen = np.zeros(len(evidence.values), np.bool_)
    chosen[over] = True
    problem = Problem.of(potentials, evidence.observed, evidence.touched | chosen, evidence.softened)
    plan = problem.plan(late=NONE if chosen[problem.free].all() else over)
    cutset = problem.free[slicing.cutset(plan, chosen[problem.free], merged=False)]
    problem, plan = problem.without(plan, cutset)
    tree = problem.tree(plan, merged=False)
    loaded = problem.load(tree)
    eliminated = np.append(plan.order, np.full(len(tree.order) - len(plan.order), -1))[tree.order]
    loaded.program.cliques["maximize"] = np.append(chosen[problem.free], True)[eliminated]
    propagation = Propagation(loaded)
    states = np.zeros(len(problem.free), np.int64)
    best = evidence.values
    top = -math.inf
    for case in slicing.slices(evidence.values, cutset, potentials.factors.cards):
        propagation.start(case, evidence.soft, range(0), in_logs=True)
        if (log_weight := propagation.collect()) > top:
            _decode(propagation.space, loaded.program.scopes, tree.cards, eliminated, states)
            top = log_weight
            best = np.nan_to_num(case)
            best[problem.free] = states
    if top == -math.inf:
        raise impossible()
    return best[over], top + loaded.log_scale


@lean_kernel
def _decode(space: Workspace, scopes: TableScopes, cards: Ints, eliminated: Ints, states: Ints) -> None:
    """From the roots down, give each maximised variable its best state given those above it."""
    for c in range(len(space.cliques) - 1, -1, -1):
        clique = space.cliques[c]
        variable = eliminated[c]
        if variable < 0 or not clique.maximize:
            continue
        best = 0
        top = -math.inf
        for state in range(cards[variable]):
            states[variable] = state
            score = 0.0
            for p in range(clique.first + 1, clique.stop):
                t = space.operands[p].table
                table = space.tables[t]
                at = table.source
                for k in range(scopes.start[t], scopes.start[t + 1]):
                    at += scopes.strides[k] * states[scopes.scope[k]]
                if table.active:
                    score += (space.potentials if table.kind == FACTOR else space.sources)[at]
            if score > top:
                best = state
                top = score
        states[variable] = best
