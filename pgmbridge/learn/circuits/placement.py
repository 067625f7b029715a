"""Where an SPN's leaves stand before learning: apart from one another, and near the data.

If two children of a sum are equal, every method keeps them equal. If all leaves are far from the data, the first
product to move towards them wins every case. Either way the result would be a model of independent variables.

The circuits here are normalised, and have a categorical leaf for each histogram.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, INDICATOR, SUM, Dag, post_order
from pgmbridge.core.estimation import LeafMoments
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import lean_kernel
from pgmbridge.core.progress import announce
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.inference.circuit.leaves import node_logs
from pgmbridge.inference.circuit.selectivity import EXCLUSIVE, by_indicators
from pgmbridge.learn.cases import Cases, evenly_drawn
from pgmbridge.learn.circuits.parameters import Parameters

OverCases = Callable[[Callable[[Cases], Any]], Any]
"""Gives the total of a function over the blocks of some cases, wherever those are held."""

_FAR = 2.0  # nats that most cases must gain for the leaves to be moved
_JUDGES = 500  # cases that are asked whether they gain


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """Each variable on its own. Summaries of different cases add.

    Attributes:
        states: How often each state occurs, one variable after another.
        shown: For each variable, the cases that show it; `mean` is their mean and `scatter` their squared deviations.
    """

    states: Floats
    shown: Floats
    mean: Floats
    scatter: Floats

    @classmethod
    def of(cls, cards: Ints, cases: Cases) -> ColumnSummary:
        summary = cls(np.zeros(cards.sum()), *np.zeros((3, len(cards))))
        cells = np.ascontiguousarray(cases.cells)
        _summarize(offsets(cards), cells, cases.weights, summary.states, summary.shown, summary.mean, summary.scatter)
        return summary

    def __add__(self, other: ColumnSummary) -> ColumnSummary:
        shown = self.shown + other.shown
        gap = other.mean - self.mean
        shift = gap * (other.shown / np.maximum(shown, 1e-300))
        scatter = self.scatter + other.scatter + gap * shift * self.shown
        return ColumnSummary(self.states + other.states, shown, self.mean + shift, scatter)

    @property
    def std(self) -> Floats:
        """That of each variable, or its magnitude if it is constant."""
        std = np.sqrt(self.scatter / np.maximum(self.shown, 1e-300))
        return np.where(std > 0, std, np.maximum(np.abs(self.mean), 1))

    @property
    def positive_mean(self) -> Floats:
        """The mean of each count, kept above zero."""
        return (np.abs(self.mean) * self.shown + 0.5) / (self.shown + 0.5)


@lean_kernel
def _summarize(
    start: Ints, cells: Floats, weights: Floats, states: Floats, shown: Floats, mean: Floats, scatter: Floats
) -> None:
    """Counts for a discrete variable, and Welford's running moments for a numeric one."""
    for v in range(len(cells)):
        total = 0.0
        for case in range(len(weights)):
            x = cells[v, case]
            if math.isnan(x):
                continue
            total += weights[case]
            if start[v] < start[v + 1]:
                states[start[v] + int(x)] += weights[case]
            else:
                gap = x - mean[v]
                mean[v] += gap * (weights[case] / total)
                scatter[v] += weights[case] * gap * (x - mean[v])
        shown[v] = total


def near_data(circuit: Circuit, total: OverCases) -> Circuit:
    """The circuit with its leaves moved to the data, if most cases gain much by that. Otherwise the same object.

    A trained circuit owes its likelihood to its dependences, which moving does not improve, and one outlier does not
    make a majority.
    """
    if (by_indicators(circuit, np.ones(len(circuit.cards), np.bool_))[circuit.sums] == EXCLUSIVE).all():
        return circuit  # no sum has to guess which child a case belongs to
    data = total(partial(ColumnSummary.of, circuit.cards))
    if not data.shown.any():
        return circuit
    nearer = _moved(circuit, data)
    by_chance = (np.count_nonzero(data.states) + np.where(circuit.cards, -1, 2) @ (data.shown > 0)) / data.shown.max()
    if total(partial(_votes, circuit, nearer, _FAR + by_chance)) <= 0:
        return circuit
    announce("the SPN starts far from the data, so its leaves are first moved near them; place=False prevents that")
    return nearer


def placed(circuit: Circuit, cases: Cases) -> Circuit:
    """`near_data` for cases that are all in memory, judged on some that are spread evenly over their weight."""
    judges = Cases.of(cases.cells[:, evenly_drawn(cases.weights, min(math.ceil(cases.total), _JUDGES))])
    return near_data(circuit, lambda function: function(judges))


def _votes(old: Circuit, new: Circuit, nats: float, cases: Cases) -> float:
    """The weight of the cases that gain over so many nats under the new numbers, less that of the others."""
    flow = FlowPass(old)
    gains = flow.log_weights(cases.cells, new) > flow.log_weights(cases.cells) + nats
    return float(cases.weights @ np.where(gains, 1, -1))


def _moved(circuit: Circuit, data: ColumnSummary) -> Circuit:
    """The leaves of each variable carried together from around the circuit's own marginal to around the data's.

    A sum over indicators counts as a leaf. Leaves keep their differences from one another, and zeros stay zero.
    """
    c = circuit
    engine = CircuitEngine(c)
    nothing = Evidence.none(len(c.cards))
    flow = engine.flow(nothing)
    start = offsets(c.cards)
    odds = (data.states + 0.5) / (engine.posterior(flow, nothing).flat * data.shown[owners(start)] + 0.5)
    edge_odds = np.ones(c.size)
    edges = np.flatnonzero((np.bincount(c.parent, c.kind[c.child] != INDICATOR, len(c)) == 0)[c.parent])
    edge_odds[edges] = odds[start[c.variable[c.child[edges]]] + c.at[c.child[edges]]]
    tabled = c.variable[c.kind == CATEGORICAL]
    numbers = Parameters(c)
    all_odds = np.append(edge_odds[c.kind[c.parent] == SUM], odds[spans(start[tabled], c.cards[tabled])])
    return numbers.circuit(numbers.normalized(numbers.weights(c) * all_odds), _moved_params(c, flow.nodes, data))


def _moved_params(circuit: Circuit, flows: Floats, data: ColumnSummary) -> Floats:
    """The leaves over numbers, shifted and stretched so that each variable has the data's mean and spread."""
    old = LeafMoments.of(circuit)
    v = circuit.variable[old.leaves]
    mean = np.bincount(v, flows[old.leaves] * old.means)[v]
    std = np.sqrt(np.bincount(v, flows[old.leaves] * (old.stds**2 + (old.means - mean) ** 2)))[v]
    stretch = np.where(data.shown[v] > 0, data.std[v] / np.maximum(std, 1e-300), 1)
    scaled = old.means * data.positive_mean[v] / np.where(old.is_positive & (mean > 0), mean, 1)
    means = np.where(old.is_positive, scaled, data.mean[v] + stretch * (old.means - mean))
    return old.params(np.where(data.shown[v] > 0, means, old.means), stretch * old.stds)


def around_cases(dag: Dag, cases: Cases, rng: np.random.Generator) -> Floats:
    """The `params` of leaves over numbers that are as wide as their columns, around the values of random cases."""
    old = LeafMoments.of(dag)
    v = dag.variable[old.leaves]
    data = ColumnSummary.of(dag.cards, cases)
    drawn = cases.cells[v, rng.integers(len(cases), size=len(v))]
    means = np.where(np.isnan(drawn), data.mean[v], drawn) + old.is_positive * rng.uniform(0.1, 1, len(v))
    return old.params(*np.where(data.shown[v] > 0, [means, data.std[v]], [old.means, old.stds]))


def apart(circuit: Circuit, rng: np.random.Generator) -> Circuit:
    """The circuit with the numbers of equal siblings scattered at random, or the same object if it has none."""
    twins = _twins(circuit, rng)
    if not len(twins):
        return circuit
    cut = np.where(np.isin(circuit.child, twins), circuit.root, circuit.child).astype(np.int32)
    chosen = np.ones(len(circuit), np.bool_)  # the twins, and what only they use
    chosen[post_order(circuit.start, cut, np.array([circuit.root]))] = False
    shape = np.clip(len(circuit.cards) / 4, 0.5, 4)  # over many variables, slight differences add up
    numbers = Parameters(circuit)
    odds = np.where(chosen[numbers.owner], rng.gamma(shape, size=len(numbers.owner)), 1.0)
    old = LeafMoments.of(circuit)
    params = old.params(old.shifted(chosen[old.leaves] * rng.standard_normal(len(old.leaves)) / 2), old.stds)
    return numbers.circuit(numbers.normalized(numbers.weights(circuit) * odds), params)


def _twins(circuit: Circuit, rng: np.random.Generator) -> Ints:
    """The children of sums that equal a sibling as functions. Unequal ones differ under random evidence."""
    [values] = CircuitEngine(circuit).sample(1, Evidence.none(len(circuit.cards)), rng).T
    soft = {v: rng.uniform(0.5, 1.5, card) for v, card in enumerate(circuit.cards.tolist()) if card}
    logs = node_logs(circuit, Evidence(np.where(circuit.cards, np.nan, values), soft))
    edges = np.flatnonzero((circuit.kind[circuit.parent] == SUM) & circuit.weights.positive)
    edges = edges[np.lexsort([logs[circuit.child[edges]], circuit.parent[edges]])]
    child, parent = circuit.child[edges], circuit.parent[edges]
    equal = np.isclose(logs[child[1:]], logs[child[:-1]], rtol=1e-13, atol=1e-13) & np.isfinite(logs[child[1:]])
    pairs = equal & (parent[1:] == parent[:-1]) & (child[1:] != child[:-1])
    return np.append(child[1:][pairs], child[:-1][pairs])
