"""Most probable explanations and marginal MAP, by maximising in place of summing."""

from __future__ import annotations

import math

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.jit import lean_kernel
from pgmbridge.inference.junction.potentials import Tables
from pgmbridge.inference.junction.problem import NONE, Problem, slices
from pgmbridge.inference.junction.program import FACTOR, Records
from pgmbridge.inference.junction.propagation import Propagation


def maximize(tables: Tables, over: Ints, evidence: Evidence) -> tuple[Floats, float]:
    """`Engine.maximize` for a product of factors. The variables that are summed out are eliminated first."""
    chosen = np.zeros(len(evidence.values), np.bool_)
    chosen[over] = True
    problem = Problem.of(tables, evidence.observed, evidence.touched | chosen, evidence.softened)
    sums = not chosen[problem.free].all()
    advice = "Observe more variables" + (", or use the approximate method='max-product'." if sums else ".")
    plan = problem.plan(late=over if sums else NONE)
    problem, plan, cut = problem.sliced(plan, chosen[problem.free], merged=False, advice=advice)
    tree = problem.tree(plan, merged=False)
    job = problem.job(tree)
    eliminated = np.append(plan.order, np.full(len(tree) - len(plan.order), -1))[tree.order]
    job.program.nodes["maximize"] = np.append(chosen[problem.free], True)[eliminated]
    propagation, scopes, states = Propagation(job), job.program.scopes, np.zeros(len(problem.free), np.int64)
    best, top = evidence.values, -math.inf
    for case in slices(evidence.values, cut, tables.factors.cards):
        propagation.start(case, evidence.soft, range(0), in_logs=True)
        if (weight := propagation.collect()) > top:
            nodes, ports, _, slots, logs, sources, _, _ = propagation.arguments(in_logs=True)
            _decode(nodes, ports, slots, logs, sources, *scopes[:3], tree.cards, eliminated, states)
            best, top = np.nan_to_num(case), weight
            best[problem.free] = states
    if top == -math.inf:
        raise impossible()
    return best[over], top


@lean_kernel
def _decode(
    nodes: Records,
    ports: Records,
    slots: Records,
    logs: Floats,
    sources: Floats,
    scope_start: Ints,
    scope: Ints,
    strides: Ints,
    cards: Ints,
    eliminated: Ints,
    states: Ints,
) -> None:
    """From the roots down, give each maximised variable its best state given those above it."""
    for n in range(len(nodes) - 1, -1, -1):
        variable, best, top = eliminated[n], 0, -math.inf
        if variable < 0 or not nodes[n].maximize:
            continue
        for state in range(cards[variable]):
            states[variable], score = state, 0.0
            for p in range(nodes[n].first + 1, nodes[n].stop):
                s = ports[p].slot
                at = slots[s].source
                for k in range(scope_start[s], scope_start[s + 1]):
                    at += strides[k] * states[scope[k]]
                if slots[s].active:
                    score += (logs if slots[s].kind == FACTOR else sources)[at]
            if score > top:
                best, top = state, score
        states[variable] = best
