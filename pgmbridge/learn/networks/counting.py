"""How often data use each entry of a network's tables: counted in complete cases, and expected in the others."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import kernel
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.learn.repeats import distinct
from pgmbridge.models.factored import NetworkModel


class Counts(NamedTuple):
    """What an E step finds: the expected count of each table entry, the cases, and their total log weight."""

    entries: Floats
    cases: float
    log_weight: float


class Cases:
    """Data prepared for many passes over networks that have these scopes.

    Attributes:
        count: The number of cases.
        observed: How often the complete ones use each table entry.
        partial: The different cases with a missing cell, and `repeats` how often each occurs.
        hidden: The variables that are missing throughout.
    """

    def __init__(self, tables: Factors, cells: Floats) -> None:
        missing = np.isnan(cells)
        gaps = missing.any(axis=0)
        self.count = cells.shape[1]
        self.hidden = np.flatnonzero(missing.all(axis=1))
        self.observed = entry_counts(tables, cells.compress(~gaps, axis=1) if gaps.any() else cells)
        first, self.repeats = distinct(partial := cells[:, gaps])
        self.partial = partial.take(first, axis=1)

    @property
    def complete(self) -> bool:
        return not len(self.repeats)

    def expect(self, network: Network) -> Counts:
        """The E step."""
        if self.complete:
            return Counts(self.observed, self.count, self._observed_log_weight(network))
        counts, logs = FactorEngine(network).expected_counts(self.partial, self.repeats)
        return Counts(self.observed + counts, self.count, self._observed_log_weight(network) + self.repeats @ logs)

    def log_weight(self, network: Network) -> float:
        """The mean log weight of a case."""
        partial = 0.0 if self.complete else self.repeats @ FactorEngine(network).log_weights(self.partial)
        return float(self._observed_log_weight(network) + partial) / self.count

    def _observed_log_weight(self, network: Network) -> float:
        used = self.observed > 0
        return float(self.observed[used] @ network.tables.weights.logs[used])


def tables_of(model: NetworkModel) -> Factors:
    """The model's tables, which must be all that it has."""
    if model.structure.diagrams is not None:
        raise InvalidQuery(
            f"This {model.title} has decision diagrams, whose numbers are learned as a circuit: fit "
            "pgmbridge.convert(model, 'spn'), and convert the result back."
        )
    return model.structure.tables


def entry_counts(tables: Factors, cells: NDArray[Any]) -> Floats:
    """How many of these complete cases use each entry."""
    numbers = np.ascontiguousarray(cells, dtype=np.float64)
    return _count(tables.scope_start, tables.scope, tables.strides, tables.start, numbers)


@kernel
def _count(scope_start: Ints, scope: Ints, strides: Ints, start: Ints, cells: Floats) -> Floats:
    counts = np.zeros(start[-1])
    at = np.empty(512)
    for first in range(0, cells.shape[1], len(at)):
        rows = min(len(at), cells.shape[1] - first)
        for f in range(len(start) - 1):
            for row in range(rows):
                at[row] = start[f]
            for k in range(scope_start[f], scope_start[f + 1]):
                states = cells[scope[k], first:]
                stride = strides[k]
                for row in range(rows):
                    at[row] += stride * states[row]
            for row in range(rows):
                counts[np.uint64(at[row])] += 1
    return counts
