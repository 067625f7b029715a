"""A network under evidence, without the states that its zeros rule out."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, last_of, offsets, owners
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.circuit.leaves import leaf_values
from pgmbridge.inference.forward import log_likelihoods
from pgmbridge.inference.simplification import propagate_zeros, restrict


class Constrained:
    """The factors over the variables that are still free: the tables, one for each soft evidence, then the diagrams.

    Attributes:
        possible: For each state, variable after variable, False if the evidence and the zeros rule it out.
        fixed: Each variable's state if it has only one possible; otherwise -1. An observed number counts as state 0.
        tables: The tables in logs, without the fixed variables and with zeros at the states that are ruled out.
    """

    def __init__(self, network: Network, evidence: Evidence) -> None:
        self.network = network
        self.evidence = evidence
        cards = np.maximum(network.cards, 1)  # for now, a continuous variable or a count has one state
        tables = replace(network.tables.weighted(evidence.soft), cards=cards)
        is_discrete = np.repeat(network.cards > 0, cards)
        possible = ~is_discrete
        possible[is_discrete] = log_likelihoods(network.cards, evidence) > -math.inf
        possible = propagate_zeros(tables, possible)
        self.possible = possible[is_discrete]
        start = offsets(cards)
        is_fixed = (np.add.reduceat(possible, start[:-1]) == 1) & ((network.cards > 0) | evidence.observed)
        self.fixed = np.where(is_fixed, np.flatnonzero(possible)[offsets(possible)[start[:-1]]] - start[:-1], -1)
        logs = np.full(len(tables.weights), -math.inf)
        entries = restrict(tables, possible).entries
        logs[entries] = tables.weights.logs[entries]
        tables = replace(tables, weights=Weights(logs, in_logs=True))
        tables = restrict(tables, possible | ~is_fixed[owners(start)]).factors
        self.tables: Factors = replace(tables, cards=np.where(is_fixed, 1, network.cards))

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
            start = np.append(start, offsets(kept)[more_start[1:]] + start[-1])
            scope = np.append(scope, more[kept])
        return Hypergraph(np.maximum(self.tables.cards, 1), start, scope)

    @cached_property
    def child(self) -> Ints:
        """In a directed network, the variable that each factor is the distribution or the likelihood of."""
        start, scope = self.network.flat_scopes
        return np.insert(last_of(start, scope), len(self.network.tables), self.evidence.softened)

    @cached_property
    def leaf_logs(self) -> Floats:
        """The log value of each leaf of the diagrams under the evidence that is not soft."""
        diagrams = self.network.diagrams
        return np.zeros(0) if diagrams is None else leaf_values(diagrams, replace(self.evidence, soft={})).logs
