"""A network under evidence: the states that its zeros rule out, and the factors that tie variables together."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, last_of, offsets, owners, spans
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, TEST
from pgmbridge.core.diagrams import Diagrams, Network
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.circuit.leaves import leaf_values
from pgmbridge.inference.forward import log_likelihoods
from pgmbridge.sampling.gibbs.chains import TIE

_MOST_ROUNDS = 200


class Constrained:
    """The factors over the variables that are still free: the tables, one for each soft evidence, then the diagrams.

    Attributes:
        possible: For each state, variable after variable, False if the evidence and the zeros rule it out.
        fixed: Each variable's state if it has only one possible; otherwise -1. An observed number counts as state 0.
        tables: The tables in logs, without the fixed variables and with zeros at the states that are ruled out.
    """

    def __init__(self, network: Network, evidence: Evidence) -> None:
        self.network, self.evidence, cards = network, evidence, network.cards
        tables, start = network.tables.weighted(evidence.soft), offsets(cards)
        self.possible = log_likelihoods(cards, evidence) > -math.inf
        logs = tables.weights.logs.copy()
        if not _rule_out(tables.scope_start, tables.scope, tables.strides, tables.start, logs, start, self.possible):
            raise impossible()
        states, owner = np.flatnonzero(self.possible), owners(start)[self.possible]
        self.fixed = np.where(evidence.observed, 0, -1)
        self.fixed[owner] = np.where(np.bincount(owner)[owner] == 1, states - start[owner], -1)
        self.tables: Factors = replace(tables, weights=Weights(logs, in_logs=True))
        if not self.free.all():
            self.tables = self.tables.given(np.where(self.free, np.nan, self.fixed))

    @property
    def free(self) -> Bools:
        return self.fixed < 0

    @cached_property
    def graph(self) -> Hypergraph:
        """Every factor's free variables."""
        start, scope = self.tables.scope_start, self.tables.scope
        if self.network.diagrams is not None:
            more_start, more = self.network.diagrams.flat_scopes
            kept = self.free[more]
            start, scope = np.append(start, offsets(kept)[more_start[1:]] + start[-1]), np.append(scope, more[kept])
        return Hypergraph(np.maximum(self.tables.cards, 1), start, scope)

    @cached_property
    def child(self) -> Ints:
        """In a directed network, the variable that each factor is the distribution or the likelihood of."""
        start, scope = self.network.flat_scopes
        own, count = last_of(start, scope), len(self.network.tables)
        return np.concatenate([own[:count], np.array(list(self.evidence.soft), np.int64), own[count:]])

    @cached_property
    def leaf_logs(self) -> Floats:
        """The log value of each leaf of the diagrams under the hard evidence."""
        diagrams = self.network.diagrams
        return np.zeros(0) if diagrams is None else leaf_values(diagrams, Evidence(self.evidence.values)).logs

    @cached_property
    def ties(self) -> Bools:
        """Which factors tie their free variables together."""
        tables, diagrams = self.tables, self.network.diagrams
        ties = _ties(tables.cards, tables.scope_start, tables.scope, tables.strides, tables.start, tables.weights.logs)
        if diagrams is not None:
            ties = np.append(ties, self._spreads(diagrams) > TIE)
        return ties & (np.diff(self.graph.start) > 1)

    def _spreads(self, diagrams: Diagrams) -> Floats:
        """The log of the ratio between the largest and the smallest value of each diagram."""
        high, low = self.leaf_logs.copy(), self.leaf_logs.copy()
        unobserved = ~self.evidence.observed[diagrams.variable]
        low[unobserved & (diagrams.kind == INDICATOR)] = -math.inf
        if len(tabled := np.flatnonzero(unobserved & (diagrams.kind == CATEGORICAL))):
            lengths = diagrams.cards[diagrams.variable[tabled]]
            logs, start = diagrams.tables.logs[spans(diagrams.at[tabled], lengths)], offsets(lengths)[:-1]
            high[tabled], low[tabled] = np.maximum.reduceat(logs, start), np.minimum.reduceat(logs, start)
        high[diagrams.kind == TEST], low[diagrams.kind == TEST] = -math.inf, math.inf
        high, low = np.maximum.reduceat(high, diagrams.first[:-1]), np.minimum.reduceat(low, diagrams.first[:-1])
        if (high == -math.inf).any():
            raise impossible()
        return high - low


@kernel
def _rule_out(
    scope_start: Ints, scope: Ints, strides: Ints, start: Ints, logs: Floats, state_start: Ints, possible: Bools
) -> bool:
    """Arc consistency: drop each state that some table gives no weight. Returns False if a table has none left."""
    count, clock = len(start) - 1, 1
    changed, seen = np.ones(len(state_start), np.int64), np.zeros(count, np.int64)
    for attempt in range(_MOST_ROUNDS):
        before = clock
        for i in range(count):
            f = count - 1 - i if attempt % 2 else i
            stale = attempt == 0
            for k in range(scope_start[f], scope_start[f + 1]):
                base, card = state_start[scope[k]], state_start[scope[k] + 1] - state_start[scope[k]]
                if changed[scope[k]] > seen[f]:
                    stale = True
                    for s in range(card):
                        if not possible[base + s]:
                            for run in range(start[f] + s * strides[k], start[f + 1], card * strides[k]):
                                for at in range(run, run + strides[k]):
                                    logs[at] = -math.inf
            if not stale:
                continue
            seen[f], alive = clock, scope_start[f] == scope_start[f + 1] and logs[start[f]] > -math.inf
            for k in range(scope_start[f], scope_start[f + 1]):
                base, card = state_start[scope[k]], state_start[scope[k] + 1] - state_start[scope[k]]
                for s in range(card):
                    run, supported = start[f] + s * strides[k], False
                    while run < start[f + 1] and not supported:
                        for at in range(run, run + strides[k]):
                            supported |= logs[at] > -math.inf
                        run += card * strides[k]
                    alive |= supported
                    if possible[base + s] and not supported:
                        clock += 1
                        possible[base + s], changed[scope[k]] = False, clock
            if not alive:
                return False
        if clock == before:
            break
    return True


@kernel
def _ties(cards: Ints, scope_start: Ints, scope: Ints, strides: Ints, start: Ints, logs: Floats) -> Bools:
    """Whether, in each table, the weight of some state relative to the best varies enough with the other variables."""
    ties = np.zeros(len(start) - 1, np.bool_)
    for f in range(len(ties)):
        for k in range(scope_start[f], scope_start[f + 1]):
            card, stride = cards[scope[k]], strides[k]
            low, high = np.full(card, math.inf), np.full(card, -math.inf)
            for run in range(start[f], start[f] if ties[f] else start[f + 1], card * stride):
                for at in range(run, run + stride):
                    top = -math.inf
                    for s in range(card):
                        top = max(top, logs[at + s * stride])
                    for s in range(card if top > -math.inf else 0):
                        relative = logs[at + s * stride] - top
                        low[s], high[s] = min(low[s], relative), max(high[s], relative)
            for s in range(card):
                ties[f] |= high[s] - low[s] > TIE
    return ties
