"""Where an SPN's leaves stand before learning: near the data, and apart from one another.

If all leaves are far from the data, the first product to move towards them wins every case. If the children of a sum
are alike, every method keeps them alike. Either way the result would be a model of independent variables.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaln, xlogy

from pgmbridge.core.arrays import Floats, Ints, owners, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, GAUSSIAN, INDICATOR, SUM, post_order
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.progress import announce
from pgmbridge.core.variables import Domain
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.inference.circuit.leaves import node_logs

_FAR = 2.0  # nats per case by which independent variables must beat a start for it to be moved
_UNTRAINED = 0.25  # unless its dependences make up for this share of what its marginals lose
_BLOCK = 1 << 20  # cells that are summarised at once
_EXACT = 1e9  # the cases behind the summary of a model, so that smoothing plays no part


@dataclass(frozen=True, eq=False)
class Summary:
    """Each variable on its own. Summaries of different cases add.

    Attributes:
        states: How often each state occurs, laid out by `Domain.state_start`.
        shown: For each variable, the cases that show it; `mean` is their mean and `scatter` their squared deviations.
        factorials: For each count, the total of log x!.
    """

    states: Floats
    shown: Floats
    mean: Floats
    scatter: Floats
    factorials: Floats

    @classmethod
    def empty(cls, domain: Domain) -> Summary:
        return cls(np.zeros(domain.state_start[-1]), *np.zeros((4, len(domain))))

    @classmethod
    def of_cells(cls, domain: Domain, cells: Floats) -> Summary:
        step = max(_BLOCK // len(domain), 1)
        blocks = (cls._of_block(domain, cells[:, first : first + step]) for first in range(0, cells.shape[1], step))
        return sum(blocks, cls.empty(domain))

    @classmethod
    def _of_block(cls, domain: Domain, cells: Floats) -> Summary:
        summary, present, discrete = cls.empty(domain), cells == cells, domain.cards > 0
        summary.shown[:] = np.count_nonzero(present, axis=1)
        states = (cells[discrete] + domain.state_start[:-1][discrete, None])[present[discrete]]
        summary.states[:] = np.bincount(states.astype(np.int64), minlength=len(summary.states))
        present, values = present[~discrete], cells[~discrete]
        summary.mean[~discrete] = values.sum(axis=1, where=present) / np.maximum(summary.shown[~discrete], 1)
        summary.scatter[~discrete] = np.square(values - summary.mean[~discrete, None]).sum(axis=1, where=present)
        counts = _of_kind(domain, "count")
        summary.factorials[counts] = np.nansum(gammaln(cells[counts] + 1), axis=1)
        return summary

    @classmethod
    def of_circuit(cls, circuit: Circuit) -> Summary:
        """The summary of endless samples, but for `factorials`."""
        engine, nothing, n = CircuitEngine(circuit), Evidence.none(len(circuit.cards)), len(circuit.cards)
        flow, leaves = engine.flow(nothing), np.flatnonzero(circuit.kind >= GAUSSIAN)
        variable, share = circuit.variable[leaves], flow.nodes[leaves]
        centre, std = circuit.params.reshape(-1, 2)[circuit.at[leaves] // 2].T
        mean = np.bincount(variable, share * centre, n).astype(np.float64)
        variance = np.bincount(variable, share * (std**2 + (centre - mean[variable]) ** 2), n).astype(np.float64)
        states = engine.posterior(flow, nothing).flat
        return cls(_EXACT * states, np.full(n, _EXACT), mean, _EXACT * variance, np.zeros(n))

    @classmethod
    def standard(cls, domain: Domain) -> Summary:
        """Uniform states, standard Gaussians and counts that average a half."""
        exact, mean = np.full(len(domain), _EXACT), np.zeros(len(domain))
        mean[_of_kind(domain, "count")] = 0.5
        return cls(np.full(domain.state_start[-1], _EXACT), exact, mean, exact, np.zeros(len(domain)))

    def __add__(self, other: Summary) -> Summary:
        shown, gap = self.shown + other.shown, other.mean - self.mean
        shift = gap * other.shown / np.maximum(shown, 1)
        scatter = self.scatter + other.scatter + gap * shift * self.shown
        return Summary(
            self.states + other.states, shown, self.mean + shift, scatter, self.factorials + other.factorials
        )

    @property
    def std(self) -> Floats:
        """That of each continuous variable, or its magnitude if it is constant."""
        std = np.sqrt(self.scatter / np.maximum(self.shown, 1))
        return np.where(std > 0, std, np.maximum(np.abs(self.mean), 1))

    @property
    def rate(self) -> Floats:
        """The mean of each count, kept above zero."""
        return (self.mean * self.shown + 0.5) / (self.shown + 0.5)

    def log_weight(self, domain: Domain, model: Summary) -> float:
        """The total log-likelihood of these cases if each variable is independent, with its distribution in `model`."""
        real, count = _of_kind(domain, "continuous"), _of_kind(domain, "count")
        tabled = self.states @ np.log(_normalized(model.states + 0.5, owners(domain.state_start)))
        shown, std = self.shown[real], model.std[real]
        squares = (self.scatter[real] + shown * (self.mean - model.mean)[real] ** 2) / std**2
        shown_counts, rate = self.shown[count], model.rate[count]
        counted = xlogy(shown_counts * self.mean[count], rate) - shown_counts * rate - self.factorials[count]
        return float(tabled + counted.sum() - (squares / 2 + shown * np.log(math.tau**0.5 * std)).sum())


def near_data(circuit: Circuit, domain: Domain, data: Summary, share_below: Callable[[float], float]) -> Circuit:
    """A normalised circuit, moved to some data if it is far from them and knows little of their dependences.

    `share_below` gives the share of the cases whose log-likelihood under it is below a level. Most must be, so that
    an outlier moves nothing. A circuit that stays where it is comes back as the same object.
    """
    cases = data.shown.max()
    if not cases or len(circuit.sums) == len(np.unique(circuit.parent[_indicator_edges(circuit)])):
        return circuit  # no sum chooses among products
    fitted = np.count_nonzero(data.states) + np.where(domain.cards, -1, 2) @ (data.shown > 0)  # each gains by chance
    independent = (data.log_weight(domain, data) - fitted) / cases
    if share_below(independent - _FAR) <= 0.5:
        return circuit
    own = Summary.of_circuit(circuit)
    without_dependences = data.log_weight(domain, own) / cases
    if share_below(without_dependences + _UNTRAINED * (independent - without_dependences)) <= 0.5:
        return circuit
    announce("the SPN starts far from the data, so its leaves are first moved near them; place=False prevents that")
    return moved(circuit, domain, own, data)


def moved(circuit: Circuit, domain: Domain, old: Summary, new: Summary) -> Circuit:
    """The circuit with its leaves carried from around `old` to around `new`, where that shows their variables.

    A sum over indicators counts as a leaf. Leaves keep their differences from one another, and zeros stay zero.
    """
    known = new.shown > 0
    odds = np.where(known[owners(domain.state_start)], (new.states + 0.5) / (old.states + 0.5), 1.0)
    entries, leaf, state = _entries(circuit, domain.state_start)
    tables, weights = circuit.tables.linear.copy(), circuit.weights.linear.copy()
    tables[entries] = _normalized(tables[entries] * odds[state], leaf)
    edges = _indicator_edges(circuit)
    state = domain.state_start[circuit.variable[circuit.child[edges]]] + circuit.at[circuit.child[edges]]
    weights[edges] = _normalized(weights[edges] * odds[state], circuit.parent[edges])
    leaves = np.flatnonzero(circuit.kind >= GAUSSIAN)
    leaves, params = leaves[known[circuit.variable[leaves]]], circuit.params.reshape(-1, 2).copy()
    v, row = circuit.variable[leaves], circuit.at[leaves] // 2
    stretch, (mean, std) = new.std[v] / old.std[v], params[row].T
    shifted, scaled = new.mean[v] + stretch * (mean - old.mean[v]), mean * new.rate[v] / old.rate[v]
    params[row] = np.column_stack([np.where(circuit.kind[leaves] == GAUSSIAN, shifted, scaled), stretch * std])
    return replace(circuit, weights=Weights(weights), tables=Weights(tables), params=params.ravel())


def apart(circuit: Circuit, domain: Domain, rng: np.random.Generator) -> Circuit:
    """A normalised circuit with its numbers drawn afresh below each sum that has two children of one distribution."""
    twins = _twins(circuit, rng)
    if not len(twins):
        return circuit
    cut = np.where(np.isin(circuit.child, twins), circuit.root, circuit.child).astype(np.int32)
    below = np.ones(len(circuit), np.bool_)  # the twins, and what only they use
    below[post_order(circuit.start, cut, np.array([circuit.root]))] = False
    shape = np.clip(len(domain) / 4, 0.5, 4)  # over many variables, slight differences add up
    entries, leaf, _ = _entries(circuit, domain.state_start)
    tables = circuit.tables.linear.copy()
    tables[entries] = _normalized(tables[entries] * np.where(below[leaf], rng.gamma(shape, size=len(leaf)), 1), leaf)
    edges = np.flatnonzero((below & (circuit.kind == SUM))[circuit.parent])
    weights = circuit.weights.linear.copy()
    weights[edges] = _normalized(weights[edges] * rng.gamma(shape, size=len(edges)), circuit.parent[edges])
    params = circuit.params.reshape(-1, 2).copy()
    rows = circuit.at[below & (circuit.kind >= GAUSSIAN)] // 2
    (mean, std), noise = params[rows].T, rng.standard_normal(len(rows)) / 2
    params[rows, 0] = np.where(std > 0, mean + std * noise, mean * np.exp(noise))
    return replace(circuit, weights=Weights(weights), tables=Weights(tables), params=params.ravel())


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
    return np.append(child[1:][pairs], child[:-1][pairs]).astype(np.int64)


def _entries(circuit: Circuit, state_start: Ints) -> tuple[Ints, Ints, Ints]:
    """For each probability of a categorical leaf: its place in `tables`, its leaf, and its place among all states."""
    leaves = np.flatnonzero(circuit.kind == CATEGORICAL)
    variable = circuit.variable[leaves]
    cards = circuit.cards[variable]
    return spans(circuit.at[leaves], cards), np.repeat(leaves, cards), spans(state_start[variable], cards)


def _indicator_edges(circuit: Circuit) -> Ints:
    """The edges of the sums whose children are all indicators."""
    others = np.bincount(circuit.parent, circuit.kind[circuit.child] != INDICATOR, len(circuit))
    return np.flatnonzero(((circuit.kind == SUM) & (others == 0))[circuit.parent])


def _normalized(weights: Floats, owner: Ints) -> Floats:
    return weights / np.bincount(owner, weights)[owner]


def _of_kind(domain: Domain, kind: str) -> list[int]:
    return [v for v in np.flatnonzero(domain.cards == 0).tolist() if domain.ordered[v].kind == kind]
