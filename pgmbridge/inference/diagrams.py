"""Exact inference on networks with decision diagrams, on a circuit that is rebuilt from the diagrams alone."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, offsets, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, PRODUCT
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.inference.circuit.recovery import Recovered
from pgmbridge.inference.recovered import Embedding, RecoveredEngine


class DiagramEngine(RecoveredEngine):
    """A hidden variable that is tested has one sum, with an edge per state. Off the tree it keeps its prior."""

    def __init__(self, network: Network, found: Recovered) -> None:
        cards = network.cards[found.hidden]
        tested = found.sums >= 0
        edges = spans(found.circuit.start[found.sums[tested]], cards[tested])
        states = spans(offsets(cards)[:-1][tested], cards[tested])
        super().__init__(
            network, Embedding(found.circuit, found.visible, found.hidden, edges, states, found.prior_logs)
        )
        self._found = found

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        engine, given, prior_logs = self._question(evidence)
        flow = engine.flow(given)
        gated = self._gated.circuit
        weights = np.append(flow.edges, np.ones(gated.size - len(flow.edges)))
        return TreeSampler(gated, weights, np.append(flow.tables.linear, np.exp(prior_logs))).sample(
            count, evidence, rng
        )

    def _log_weights_with_hidden(self, cells: Floats) -> Floats:
        return self._gated.log_weights(cells)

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
            np.concatenate([c.at, len(c.tables) + self._start]),
            Weights.join([c.tables, Weights.from_logs(prior_logs)]),
            c.params,
            Weights.join([c.weights, Weights(np.ones(count + 1))]),
            c.log_scale,
        )
        return FlowPass(gated)
