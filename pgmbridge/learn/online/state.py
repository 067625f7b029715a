"""All that an online learner knows, as three arrays beside a circuit, and how several learners' findings are joined."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.binning import bin_cells
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, PRODUCT
from pgmbridge.core.errors import check_amount
from pgmbridge.core.estimation import LeafMoments
from pgmbridge.core.jit import compiled_only
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.leaves.moments import BMM, LEAST_SHAPE
from pgmbridge.core.weights import Weights
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.online.updates import SETTLING, OnlineLeaves, learn

_NARROWEST = 1e-6  # of the variance that a leaf starts with


def prior_cases(prior: float | None, trained: bool) -> float:
    """What the starting numbers are worth: as the user says, or else more if they may have been trained."""
    if prior is not None:
        check_amount("prior", prior, positive=True)
    return float(prior or (30 if trained else 2))


class State(NamedTuple):
    """Counts beside a circuit's `weights` and `tables`, and a belief for each leaf over numbers; see `updates`.

    The circuit has a categorical leaf for each histogram.
    """

    edges: Floats
    tables: Floats
    beliefs: Floats

    @classmethod
    def of(cls, circuit: Circuit, method: int, prior: float) -> State:
        """The state in which a normalised circuit's numbers are worth `prior` cases at each node."""
        leaves = LeafMoments.of(circuit)
        variances = np.where(leaves.is_positive, 0.0, leaves.stds**2)
        ones = np.ones(len(variances))
        beliefs = np.column_stack(
            [leaves.means, prior * ones, LEAST_SHAPE + prior / 2 * ones, ones, _NARROWEST * variances]
        )
        beliefs[:, 3] = np.where(leaves.is_positive, 1, variances / _variances(beliefs, method))
        return cls(prior * circuit.weights.linear, prior * circuit.tables.linear, beliefs)

    @property
    def counts(self) -> Floats:
        return np.append(self.edges, self.tables)

    def copy(self) -> State:
        return State(*map(np.array, self))

    def circuit(self, graph: Circuit, method: int) -> Circuit:
        """The normalised circuit that this state predicts with, or the nearest that its leaves allow."""
        owner = _owners(graph)
        shares = self.counts / np.bincount(owner, self.counts)[owner]
        edges, tables = np.split(np.where(graph.kind[owner] == PRODUCT, 1.0, shares), [graph.size])
        params = LeafMoments.of(graph).params(self.beliefs[:, 0], np.sqrt(_variances(self.beliefs, method)))
        return replace(graph, weights=Weights(edges), tables=Weights(tables), params=params, log_scale=0.0)

    def is_proper(self, graph: Circuit) -> bool:
        """Whether this state, which came from a file, has the shapes of this graph and numbers in their ranges."""
        shapes = (graph.size,), (len(graph.tables),), (len(LeafMoments.of(graph).leaves), 5)
        if tuple(part.shape for part in self) != shapes or not all(np.isfinite(part).all() for part in self):
            return False
        return not ((self.counts < 0).any() or (self.beliefs[:, 1:4] <= [0, 1, 0]).any())

    def suits(self, circuit: Circuit, method: int) -> bool:
        """Whether it is a proper state that gives this circuit."""
        if not self.is_proper(circuit):
            return False
        with np.errstate(invalid="ignore"):
            own = self.circuit(circuit, method)
        pairs = zip(*((c.weights.linear, c.tables.linear, c.params) for c in (own, circuit)), strict=True)
        return all(np.allclose(*pair) for pair in pairs)


class Stream:
    """Takes a state through case after case, changing it in place. A `block` of cases takes well under a second."""

    def __init__(self, graph: Circuit, state: State, method: int, bins: Mapping[int, Bins], rate: float = 0.0) -> None:
        self._bins = bins
        self.state = state
        self.block = max(2**22 // (graph.size + 16), 1)
        self._method = method
        self._rate = rate
        self._graph = state.circuit(graph, method).graph
        at = graph.at.copy()
        at[LeafMoments.of(graph).leaves] = np.arange(len(state.beliefs))
        known = state.tables, np.full(len(state.tables), np.nan), state.beliefs
        self._leaves = OnlineLeaves(graph.leaves, graph.kind, graph.variable, at, graph.cards, *known)

    @compiled_only
    def learn(self, cases: Cases, seen: int = 0) -> Floats:
        """The log-probability that each case had just before it was learned from."""
        cells, within = bin_cells(self._bins, cases.cells)
        weights = np.where(within > -np.inf, cases.weights, 0.0)
        steps = self._rate / np.sqrt(1 + (seen + np.arange(len(weights))) / SETTLING)
        rows = np.ascontiguousarray(cells.T)
        return learn(self._method, self._graph, self.state.edges, self._leaves, rows, weights, steps) + within


def merge(graph: Circuit, prior: State, posteriors: Iterable[State]) -> State:
    """Prior × Π (posterior / prior), for posteriors of moment matching on separate data.

    A surprise can lower a Dirichlet's parameters, and adding up such losses would soon pass zero. So each posterior is
    split into a fraction of the prior and a gain. The gains add, and the largest fraction stays. A numeric leaf whose
    product is improper, or far vaguer than the surest posterior, takes that posterior.
    """
    origin = prior.beliefs[:, 0]
    surest = np.zeros_like(prior.beliefs)
    owner = _owners(graph)
    counts = prior.counts
    kept, gained = np.zeros((2, len(counts)))
    base = _natural(prior.beliefs, origin)
    natural = base.copy()
    for state in posteriors:
        fraction = np.ones(len(graph))
        np.minimum.at(fraction, owner[counts > 0], state.counts[counts > 0] / counts[counts > 0])
        kept = np.maximum(kept, fraction[owner])
        gained += np.maximum(state.counts - fraction[owner] * counts, 0)
        natural += _natural(state.beliefs, origin) - base
        np.copyto(surest, state.beliefs, where=state.beliefs[:, 1:2] > surest[:, 1:2])
    kappa, pull, a, energy = natural.T
    with np.errstate(all="ignore"):
        shift = pull / kappa
        has_variance = prior.beliefs[:, 4] > 0
        b = np.where(has_variance, energy - pull * shift / 2, 1.0)
    beliefs = np.column_stack([origin + shift, kappa, a, b, prior.beliefs[:, 4]])
    proper = (kappa >= surest[:, 1] / 2) & (a >= LEAST_SHAPE) & (b > 0) & (has_variance | (beliefs[:, 0] > 0))
    edges, tables = np.split(kept * counts + gained, [graph.size])
    return State(edges, tables, np.where(proper[:, None], beliefs, surest))


def _natural(beliefs: Floats, origin: Floats) -> Floats:
    """The parameters that add when Normal-Gamma or Gamma densities multiply, with means measured from `origin`."""
    shift, kappa, a, b = beliefs[:, 0] - origin, *beliefs.T[1:4]
    return np.column_stack([kappa, kappa * shift, a, b + kappa * shift**2 / 2])


def _variances(beliefs: Floats, method: int) -> Floats:
    kappa, a, b = beliefs.T[1:4]
    return b * (kappa + 1) / (kappa * (a - 1)) if method == BMM else b / a


def _owners(graph: Circuit) -> Ints:
    """The node that each of a state's `counts` belongs to."""
    leaves = np.flatnonzero(graph.kind == CATEGORICAL)
    leaves = leaves[np.argsort(graph.at[leaves])]
    return np.append(graph.parent, np.repeat(leaves, graph.cards[graph.variable[leaves]]))
