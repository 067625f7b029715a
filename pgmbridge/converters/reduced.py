"""Tracing a network that is first made smaller: long diagrams become chains, and what zeros settle is taken out."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from pgmbridge.converters.bn_to_spn import Trace, forecast_trace, trace, with_leaves
from pgmbridge.converters.route import Forecast, Route
from pgmbridge.core.arrays import Ints, offsets, spans
from pgmbridge.core.chains import Chained, chained, long_chains
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import INDICATOR, PRODUCT
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import Evidence, no_distribution
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import Weights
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
        circuit = _substituted(circuit, self._kept, self._simplified.substitution, tables.cards)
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
    def _kept(self) -> Ints:
        """The variables that have not been merged into another."""
        return np.unique(self._simplified.substitution.source)

    @cached_property
    def _factors(self) -> Factors:
        factors = self._simplified.factors
        return replace(factors, cards=factors.cards[self._kept], scope=np.searchsorted(self._kept, factors.scope))


def _substituted(circuit: Circuit, kept: Ints, substitution: Substitution, cards: Ints) -> Circuit:
    """A circuit over the old variables. An indicator of a kept one becomes those of all that it stands for."""
    source, start, states = substitution
    leaves = circuit.leaves
    counts = np.bincount(source)[kept[circuit.variable[leaves]]]
    first = offsets(np.bincount(source))[kept[circuit.variable[leaves]]]
    variables = np.argsort(source, kind="stable")[spans(first, counts)]
    indicators = len(circuit) + np.arange(len(variables))
    kind = np.append(circuit.kind, np.full(len(variables), INDICATOR, np.int8))
    variable = np.append(circuit.variable, variables.astype(np.int32))
    at = np.append(circuit.at, states[start[variables] + np.repeat(circuit.at[leaves], counts)])
    arity = np.append(np.diff(circuit.start), np.zeros(len(variables), np.int64))
    lone = leaves[counts == 1]
    is_lone = np.repeat(counts == 1, counts)
    variable[lone] = variables[is_lone]
    at[lone] = at[indicators[is_lone]]
    merged = leaves[counts > 1]
    kind[merged] = PRODUCT
    variable[merged] = -1
    arity[merged] = counts[counts > 1]
    places = np.repeat(circuit.start[merged], arity[merged])
    child = np.insert(circuit.child, places, indicators[~is_lone])
    weights = Weights(
        np.insert(circuit.weights.stored, places, float(not circuit.weights.in_logs)), circuit.weights.in_logs
    )
    dag = replace(circuit, cards=cards, kind=kind, variable=variable, start=offsets(arity), child=child, at=at)
    return Circuit.rooted(dag, weights, circuit.root, circuit.log_scale)
