"""Exact inference on networks with decision diagrams, on a circuit that is rebuilt from the diagrams alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans
from pgmbridge.core.budget import format_count, require_time
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, PRODUCT, SUM
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence, TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import table_size
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.bounds import best_tree
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.inference.circuit.recovery import Recovered, normalize_rows, recover
from pgmbridge.inference.circuit.search import ADVICE, TOLERANCE
from pgmbridge.inference.deadline import Deadline
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.hybrid import HybridEngine
from pgmbridge.inference.junction.engine import FactorEngine

_SMALL_TABLES = 10**6


def diagram_engine(network: Network) -> Engine:
    """The engine for a network that has diagrams. Those that describe no circuit are written out as tables."""
    if (found := recover(network)) is not None:
        return DiagramEngine(network, found)
    return FactorEngine(network) if network.cards.all() else HybridEngine(network)


class _Question(NamedTuple):
    """Evidence on hidden variables changes their priors, and so the circuit. The rest is evidence for that circuit."""

    engine: CircuitEngine
    evidence: Evidence
    prior_logs: Floats


class DiagramEngine(Engine):
    """Values of the hidden variables pick one induced tree of the circuit. Those off that tree keep their priors.

    Attributes:
        circuit_engine: Answers for the variables `visible`, by their positions in it, with the others summed out.
    """

    structure: Network

    def __init__(self, network: Network, found: Recovered) -> None:
        self.structure, self._found, self.circuit_engine = network, found, CircuitEngine(found.circuit)
        cards, hidden, self.visible = network.cards, found.hidden, found.visible
        self._is_hidden, self._rank = np.zeros(len(cards), np.bool_), np.empty(len(cards), np.int64)
        self._is_hidden[hidden] = True
        self._rank[hidden], self._rank[found.visible] = np.arange(len(hidden)), np.arange(len(found.visible))
        self._prior_start, self._state_start = offsets(cards[hidden]), offsets(cards)
        tested = np.flatnonzero(found.sums >= 0)
        self._states = spans(self._prior_start[tested], cards[hidden[tested]])
        self._edges = spans(found.circuit.start[found.sums[tested]], cards[hidden[tested]])  # beside `_states`

    def log_weight(self, evidence: Evidence) -> float:
        question = self._question(evidence)
        return question.engine.log_weight(question.evidence)

    def marginals(self, evidence: Evidence) -> Posterior:
        engine, given, prior_logs = self._question(evidence)
        flow, found, cards = engine.flow(given), self._found, self.structure.cards
        off_tree = 1 - np.append(flow.nodes, 0.0)[found.sums]
        hidden = np.repeat(np.where(off_tree < 1e-14, 0.0, off_tree), cards[found.hidden]) * np.exp(prior_logs)
        hidden[self._states] += flow.edges[self._edges]
        hidden /= np.repeat(np.add.reduceat(hidden, self._prior_start[:-1]), cards[found.hidden])
        visible, flat = engine.posterior(flow, given), np.empty(self._state_start[-1])
        flat[self._is_hidden_state], flat[~self._is_hidden_state] = hidden, visible.flat
        return Posterior(flat, {int(found.visible[v]): mixture for v, mixture in visible.mixtures.items()})

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        cards, positions = self.structure.cards, np.array(targets)
        hidden, visible = positions[self._is_hidden[positions]], positions[~self._is_hidden[positions]]
        if not len(hidden):
            question = self._question(evidence)
            return question.engine.joint(self._rank[visible].tolist(), question.evidence)
        if len(targets) == 1:
            return self.marginals(evidence).flat[self._state_start[targets[0]] : self._state_start[targets[0] + 1]]
        outer, inner = (hidden, visible) if len(visible) else (hidden[:-1], hidden[-1:])
        passes = table_size(cards, outer.tolist())
        what = f"A joint table with {format_count(passes)} states of hidden variables"
        require_time(passes * costs.seconds(calls=300, logs=5 * self._found.circuit.size), what, "Name fewer targets.")
        if (total := self.log_weight(evidence)) == -math.inf:
            raise impossible()
        table = np.zeros((passes, table_size(cards, inner.tolist())))
        for row, states in enumerate(np.ndindex(*cards[outer])):
            fixed, log_weight = evidence.fixing(outer, states)
            if (share := math.exp(self.log_weight(fixed) + log_weight - total)) > 0:
                table[row] = share * self.joint(inner.tolist(), fixed)
        axes = [*outer.tolist(), *inner.tolist()]
        return table.reshape(cards[axes]).transpose([axes.index(v) for v in targets]).ravel()

    def log_weights(self, cells: Floats) -> Floats:
        if np.isnan(np.fmax.reduce(cells, axis=1, initial=np.nan)[self._found.hidden]).all():
            return self.circuit_engine.log_weights(cells[self._found.visible])
        return self._gated.log_weights(cells)

    def maximize(self, over: Ints, evidence: Evidence) -> tuple[Floats, float]:
        hidden, visible = over[self._is_hidden[over]], over[~self._is_hidden[over]]
        summed = self._is_hidden & ~evidence.observed
        summed[hidden] = False
        if summed.any() and len(hidden) and self._tabulated is not None:
            with suppress(TooLarge):
                return self._tabulated.maximize(over, evidence)
        solve = self._branch if summed.any() or not len(hidden) else self._best_of_all
        values, log_weight = solve(hidden, visible, evidence)
        return values[over], log_weight

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        engine, given, prior_logs = self._question(evidence)
        flow, gated = engine.flow(given), self._gated.circuit
        weights = np.append(flow.edges, np.ones(gated.size - len(flow.edges)))
        cells = TreeSampler(gated, weights, np.append(flow.tables.linear, np.exp(prior_logs))).draw(count, rng)
        cells[evidence.observed] = evidence.values[evidence.observed, None]
        return cells

    @cached_property
    def _tabulated(self) -> FactorEngine | None:
        """Where the tables are small, they maximise over some hidden variables better than `_branch` does."""
        network = self.structure
        small = (
            network.size < _SMALL_TABLES and sum(table_size(network.cards, s) for s in network.scopes) < _SMALL_TABLES
        )
        return FactorEngine(network) if small and network.cards.all() else None

    @cached_property
    def _is_hidden_state(self) -> np.ndarray:
        return np.repeat(self._is_hidden, self.structure.cards)

    @cached_property
    def _gated(self) -> FlowPass:
        """The whole joint: the hidden variables' priors times the circuit, whose sums are gated by those variables."""
        c, visible, hidden, sums, prior_logs = self._found
        count = len(hidden)
        variable = np.concatenate([np.where(c.variable < 0, -1, visible[c.variable]), hidden, [-1]]).astype(np.int32)
        variable[sums[sums >= 0]] = hidden[sums >= 0]
        gated = Circuit(
            self.structure.cards,
            np.concatenate([c.kind, np.full(count, CATEGORICAL), [PRODUCT]]).astype(np.int8),
            variable,
            np.concatenate([c.start, np.full(count, c.size), [c.size + count + 1]]),
            np.append(c.child, c.root + np.arange(count + 1)).astype(np.int32),
            np.concatenate([c.at, len(c.tables) + self._prior_start]),
            Weights.join([c.tables, Weights.from_logs(prior_logs)]),
            c.params,
            Weights.join([c.weights, Weights(np.ones(count + 1))]),
            c.log_scale,
        )
        return FlowPass(gated)

    def _question(self, evidence: Evidence) -> _Question:
        found, start = self._found, self._prior_start
        soft = {int(self._rank[v]): weights for v, weights in evidence.soft.items() if not self._is_hidden[v]}
        given, states = Evidence(evidence.values[found.visible], soft), evidence.values[found.hidden]
        if len(soft) == len(evidence.soft) and np.isnan(states).all():
            return _Question(self.circuit_engine, given, found.prior_logs)
        owner = owners(start)
        logs = np.where(np.abs(np.arange(start[-1]) - start[owner] - states[owner]) > 0, -math.inf, found.prior_logs)
        for v, weights in evidence.soft.items():
            if self._is_hidden[v]:
                logs[start[self._rank[v]] : start[self._rank[v] + 1]] += Weights(weights).logs
        logs, log_total = normalize_rows(logs, start)
        return _Question(CircuitEngine(self._reweighted(logs, log_total)), given, logs)

    def _reweighted(self, prior_logs: Floats, log_factor: float) -> Circuit:
        c = self._found.circuit
        logs = np.zeros(c.size)
        logs[self._edges] = prior_logs[self._states]
        return replace(c, weights=Weights.from_logs(logs), log_scale=c.log_scale + log_factor)

    def _best_of_all(self, hidden: Ints, visible: Ints, evidence: Evidence) -> tuple[Floats, float]:
        """With no hidden variable summed out. One off the tree takes its prior's mode, so a tree is charged only for
        how far each of its choices falls short of that mode."""
        (engine, given, logs), found, start = self._question(evidence), self._found, self._prior_start
        tops, owner = np.maximum.reduceat(logs, start[:-1]), owners(start)
        log_factor = float(tops.sum()) + engine.structure.log_scale - found.circuit.log_scale
        circuit = self._reweighted(logs - tops[owner], log_factor)
        tree, values = best_tree(circuit, self._rank[visible], given, circuit.kind == SUM), evidence.values.copy()
        modes = np.flatnonzero(logs == tops[owner])[::-1]
        values[visible], values[found.hidden[owner[modes]]] = tree.values, modes - start[owner[modes]]
        chosen = self._states[np.isin(self._edges, tree.edges)]
        values[found.hidden[owner[chosen]]] = chosen - start[owner[chosen]]
        return values, tree.log_weight

    def _branch(self, hidden: Ints, visible: Ints, evidence: Evidence) -> tuple[Floats, float]:
        """Branch on these hidden variables, from the root down. Summing the rest of them out gives a bound."""
        order, deadline = hidden[np.argsort(-self._found.sums[self._rank[hidden]])], Deadline(ADVICE)

        def bounded(states: tuple[int, ...]) -> list[tuple[float, tuple[int, ...], Floats]]:
            fixed, log_soft = evidence.fixing(order[: len(states)], states)
            engine, given, _ = self._question(fixed)
            try:
                fixed.values[visible], log_weight = engine.maximize(self._rank[visible], given, deadline)
            except ImpossibleEvidence:
                return []
            return [(log_weight + log_soft, states, fixed.values)]

        stack, best, best_values = bounded(()), -math.inf, evidence.values
        while stack:
            bound, states, values = stack.pop()
            if bound <= best + TOLERANCE:
                continue
            if len(states) == len(order):
                best, best_values = bound, values
            else:
                deadline.check()
                choices = range(self.structure.cards[order[len(states)]])
                stack += sorted(found for state in choices for found in bounded((*states, state)))
        if best == -math.inf:
            raise impossible()
        return best_values, best
