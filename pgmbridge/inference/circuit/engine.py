"""Exact inference on a complete and decomposable circuit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets
from pgmbridge.core.binning import as_categorical, bin_cells
from pgmbridge.core.budget import format_count, require_time
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.costs import Allowance
from pgmbridge.core.dag import SUM
from pgmbridge.core.errors import ImpossibleEvidence
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import table_size
from pgmbridge.core.leaves.bins import Bins
from pgmbridge.core.mixture import Components
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit import binned, single
from pgmbridge.inference.circuit.bounds import BoxBound, best_tree
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.inference.circuit.leaves import components, state_probabilities
from pgmbridge.inference.circuit.search import branch_and_bound, is_met
from pgmbridge.inference.circuit.selectivity import EXCLUSIVE, by_indicators, exclusive_sums, spared
from pgmbridge.inference.circuit.single import Flow
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.optimum import Optimum

_MOST_CELLS = 2**22  # that are made at once, for a joint table or for posteriors
_SEARCH_SECONDS = 0.1  # where listing every assignment takes less, it is quicker than a search


class CircuitEngine(Engine):
    """Everything but `maximize` takes time linear in the circuit."""

    structure: Circuit

    def __init__(self, circuit: Circuit) -> None:
        self.structure = circuit
        self.passes = FlowPass(circuit)
        self._last_proofs: tuple[tuple[bytes, float], Bools] | None = None

    @cached_property
    def log_partition(self) -> float:
        return self.structure.log_partition

    def rescaled(self) -> Engine:
        return CircuitEngine(replace(self._normal, log_scale=0.0))

    def log_weight(self, evidence: Evidence) -> float:
        return single.log_weight(self._normal, evidence)

    def flow(self, evidence: Evidence) -> Flow:
        """One upward and one downward pass."""
        return single.flow(self._normal, evidence)

    def marginals(self, evidence: Evidence) -> Posterior:
        return self.posterior(self.flow(evidence), evidence)

    def posterior(self, flow: Flow, evidence: Evidence) -> Posterior:
        """The marginals that go with the flow of this evidence."""
        mixtures = {v: self._components(v, flow, evidence) for v in self.structure.numeric_leaves}
        return Posterior(self._states(flow, evidence), mixtures)

    def mixture(self, target: int, evidence: Evidence) -> Components:
        return self._components(target, self.flow(evidence), evidence)

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        cards = self.structure.cards
        flow = self.flow(evidence)
        if len(targets) == 1:
            return self._states(flow, evidence)[self._state_start[targets[0]] : self._state_start[targets[0] + 1]]
        entries = table_size(cards, targets)
        what = f"A joint table of {format_count(entries)} entries"
        require_time(self._listing_seconds(targets), what, "Name fewer targets.")
        table = np.empty(entries)
        conditioned = self._conditioned(flow)
        step = max(_MOST_CELLS // len(cards), 16)
        for first in range(0, entries, step):
            rest = np.arange(first, min(first + step, entries))
            cells = np.full((len(cards), len(rest)), np.nan)
            for v in reversed(targets):
                rest, cells[v] = np.divmod(rest, cards[v])
            table[first : first + step] = np.exp(self.passes.log_weights(cells, conditioned))
        return table / table.sum()

    def log_weights(self, cells: Floats) -> Floats:
        if self._binned is None:
            return self.passes.log_weights(cells)
        engine, bins = self._binned
        codes, logs = bin_cells(bins, cells)
        return engine.log_weights(codes) + logs

    def posteriors(self, cells: Floats, target: int) -> Floats:
        return self._posteriors(cells, np.array([target]))

    def best_guesses(self, cells: Floats) -> Floats:
        guesses = cells.copy()
        variables = np.flatnonzero(np.isnan(cells).any(axis=1))
        cards = self.structure.cards[variables]
        rows = (self if self._binned is None else self._binned[0]).structure.cards[variables].sum() + len(variables)
        step = max(_MOST_CELLS // max(rows, 1), 256)
        for first in range(0, cells.shape[1] if len(variables) else 0, step):
            block = guesses[:, first : first + step]
            parts = np.split(self._posteriors(block, variables), np.cumsum(np.maximum(cards, 1))[:-1])
            for v, card, part in zip(variables, cards, parts, strict=True):
                is_filled = np.isnan(block[v]) & ~np.isnan(part[0])
                np.copyto(block[v], part.argmax(axis=0) if card else part[0], where=is_filled)
        return guesses

    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        if not len(over):
            if (log_weight := self.log_weight(evidence)) == -math.inf:
                raise impossible()
            return Optimum.proved(np.zeros(0), log_weight)
        if self._binned is not None:
            return self._best_by_bins(*self._binned, over, evidence, allowance)
        c = self._normal
        fixed = evidence.observed
        fixed[over] = True
        bounds = BoxBound(c, over, evidence, self._decided if fixed.all() else by_indicators(c, fixed) == EXCLUSIVE)
        log_weight = bounds.solve()
        allowance.spend(costs.seconds(calls=200 + 3 * len(evidence.soft), logs=10 * len(c)))
        if is_met(bounds, bounds.whole):
            return Optimum.proved(bounds.leader[over], log_weight)
        if split := [v for v, intervals in evidence.ranges.items() if len(intervals) > 1 and v in over]:
            return self._best_of_intervals(split[0], over, evidence, allowance)
        if len(over) < 64 and 0 < (seconds := self._listing_seconds(over.tolist())) < _SEARCH_SECONDS:
            allowance.spend(seconds)
            values = np.array(np.unravel_index(self.joint(over.tolist(), evidence).argmax(), c.cards[over]), np.float64)
            return self.weighed(over, values, evidence)
        bounds.takes_max = self._exclusive_sums(fixed, allowance.total / 3)
        values, gap = branch_and_bound(bounds, allowance)
        return self.weighed(over, values[over], evidence, gap)

    def max_product(self, over: Ints, evidence: Evidence) -> tuple[Floats, bool]:
        """The values of `over` on the best induced tree, and whether those are sure to be the best."""
        c = self._normal
        wanted = np.isin(np.arange(len(c.cards)), over)
        above = ~spared(c, wanted[c.variable]) & (c.kind == SUM)
        values = best_tree(c, over, evidence, above).values
        return values, bool(self._exclusive_sums(wanted | evidence.observed, Allowance().total / 3)[above].all())

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        if not evidence.touched.any() and self.log_partition > -math.inf:
            return self._prior_sampler.draw(count, rng)
        flow = self.flow(evidence)
        return TreeSampler(self.structure, flow.edges, flow.tables.linear).sample(count, evidence, rng)

    def _posteriors(self, cells: Floats, variables: Ints) -> Floats:
        if self._binned is None:
            return self.passes.posteriors(cells, variables)
        engine, bins = self._binned
        return binned.posteriors(engine.passes, bins, cells, variables)

    def _best_by_bins(
        self, engine: CircuitEngine, bins: dict[int, Bins], over: Ints, evidence: Evidence, allowance: Allowance
    ) -> Optimum:
        given, best_values = binned.for_maximizing(bins, over, evidence)
        codes, log_weight, bound = engine.search(over, given, allowance)
        values = np.array([best_values[v][int(x)] if v in bins else x for v, x in zip(over, codes, strict=True)])
        return self.weighed(over, values, evidence, bound - log_weight)

    def _best_of_intervals(self, v: int, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        """The search needs one interval for each variable, so take those of this one in turn."""
        found = []
        for interval in evidence.ranges[v]:
            with suppress(ImpossibleEvidence):
                narrowed = replace(evidence, ranges=evidence.ranges | {v: interval[None]})
                found.append(self.search(over, narrowed, allowance))
        return max(found, key=lambda best: best.log_weight)._replace(bound=max(best.bound for best in found))

    def _listing_seconds(self, variables: Sequence[int]) -> float:
        c = self.structure
        return costs.seconds(products=3 * table_size(c.cards, variables) * (c.size + 30 * len(c.cards)))

    def _exclusive_sums(self, fixed: Bools, seconds: float) -> Bools:
        """The proofs can take seconds, so the last are kept. They rest on the discrete variables alone."""
        key = fixed[self.structure.cards > 0].tobytes(), seconds
        last = self._last_proofs
        if last is None or last[0] != key:
            self._last_proofs = last = key, exclusive_sums(self._normal, fixed, seconds / costs.seconds(calls=1))
        return last[1]

    @cached_property
    def _binned(self) -> tuple[CircuitEngine, dict[int, Bins]] | None:
        """If there are histograms, an engine in which their variables are their bins."""
        circuit, bins = as_categorical(self.structure, indicators=True)
        return (CircuitEngine(circuit), bins) if bins else None

    @cached_property
    def _decided(self) -> Bools:
        return by_indicators(self._normal, np.ones(len(self.structure.cards), np.bool_)) == EXCLUSIVE

    @property
    def _normal(self) -> Circuit:
        return self.structure.normalized

    @cached_property
    def _state_start(self) -> Ints:
        return offsets(self.structure.cards)

    @cached_property
    def _prior_sampler(self) -> TreeSampler:
        return TreeSampler(self.structure, self._normal.weights.linear, self.structure.tables.linear)

    def _states(self, flow: Flow, evidence: Evidence) -> Floats:
        return state_probabilities(self.structure, self._state_start, flow.tables, flow.nodes, evidence.values)

    def _components(self, target: int, flow: Flow, evidence: Evidence) -> Components:
        leaves = self.structure.numeric_leaves[target]
        return components(self.structure, leaves, flow.nodes[leaves], evidence)

    def _conditioned(self, flow: Flow) -> Circuit:
        """The posterior of the unobserved discrete variables, as a circuit with the same graph."""
        c = self.structure
        weights = self._normal.weights.linear.copy()
        above = flow.nodes[c.parent]
        np.divide(flow.edges, above, out=weights, where=(above > 0) & (c.kind[c.parent] == SUM))
        return replace(c, weights=Weights(weights), tables=flow.tables, log_scale=0.0)
