"""Tracing a network that is first made smaller: long diagrams become chains, and what zeros settle is taken out."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from pgmbridge.converters.bn_to_spn import Trace, forecast_trace, trace, with_leaves
from pgmbridge.converters.route import Forecast, Route
from pgmbridge.core.arrays import Ints
from pgmbridge.core.chains import Chained, chained, long_chains
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import PRODUCT, DagBuilder
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import Evidence, no_distribution
from pgmbridge.core.factors import Factors
from pgmbridge.edits.circuits import reduce_circuit
from pgmbridge.graphs.elimination import THOROUGH, plan_elimination
from pgmbridge.graphs.plan import Hypergraph, Plan
from pgmbridge.graphs.triangulation import Order
from pgmbridge.inference.simplification import Simplified, Substitution, simplify
from pgmbridge.models.model import Model

_LARGE = 2e7  # entries of a junction tree, below which the plain trace, whose steps can be shown, is kept


def tracing_route(model: Model, target: type[Model], order: Order) -> Route:
    """The plain trace, unless it would write out a long diagram, or is large and at least halved by simplifying."""
    plain = Trace(model, target, order)
    reduced = TraceReduced(model, target)
    network = plain.network
    if order is not None:
        return plain
    if network.diagrams is not None and long_chains(network.diagrams):
        return reduced
    if network.tables.weights.positive.all() or plain.plan.size < _LARGE or not reduced.is_simpler:
        return plain
    return reduced if 2 * reduced.reduced_plan.size < plain.plan.size else plain


class TraceReduced(Route):
    """Any product of factors to an SPN, by an elimination of other variables than the source's own."""

    def steps(self) -> list[str]:
        steps = []
        if len(self._chained.serves):
            steps.append("Write each long decision diagram or noisy-MAX as a chain of tables.")
        if self.is_simpler:
            steps.append("Drop the states that zeros rule out, and merge the variables that determine each other.")
        return [*steps, *Trace(self.source, self.target).steps()[-2:]]

    def forecast(self) -> Forecast:
        forecast = forecast_trace(Network(self._factors), self.reduced_plan)
        return forecast._replace(size=forecast.size + len(self._simplified.substitution.states))

    def run(self) -> Model:
        tables, leaves, serves = self._chained
        circuit = trace(self._factors, self.reduced_plan)
        circuit = _substituted(circuit, self._simplified.substitution, tables.cards)
        if len(serves):
            is_helper = np.arange(len(tables.cards)) >= len(self.network.cards)
            circuit = reduce_circuit(circuit, Evidence.none(len(is_helper)), is_helper)
        return self._model(with_leaves(circuit, self.network, leaves))

    @property
    def width(self) -> int:
        return self.reduced_plan.width

    @property
    def is_simpler(self) -> bool:
        return not np.array_equal(self._simplified.factors.cards, self._chained.factors.cards)

    @cached_property
    def reduced_plan(self) -> Plan:
        return plan_elimination(Hypergraph.of(self._factors), uses=THOROUGH)

    @cached_property
    def _chained(self) -> Chained:
        return chained(self.network)

    @cached_property
    def _simplified(self) -> Simplified:
        try:
            return simplify(self._chained.factors)
        except ImpossibleEvidence:
            raise no_distribution() from None

    @cached_property
    def _factors(self) -> Factors:
        factors, (source, *_), _ = self._simplified
        return factors.without(source != np.arange(len(source)))


def _substituted(circuit: Circuit, substitution: Substitution, cards: Ints) -> Circuit:
    """A circuit over the old variables. An indicator of a new one becomes those of all that it stands for."""
    source, start, states = substitution
    merged = defaultdict(list)
    for v, into in enumerate(np.unique(source, return_inverse=True)[1].tolist()):
        merged[into].append(v)
    builder = DagBuilder(cards, first=len(circuit))
    stand_in = circuit.every_node.copy()
    for leaf in circuit.leaves.tolist():
        leaves = [builder.indicator(v, states[start[v] + circuit.at[leaf]]) for v in merged[circuit.variable[leaf]]]
        stand_in[leaf] = builder.node(PRODUCT, leaves) if len(leaves) > 1 else leaves[0]
    return replace(circuit, child=stand_in[circuit.child]).extended(builder.dag()).below(stand_in[-1])
