"""Exact inference on a complete and decomposable circuit."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints, offsets
from pgmbridge.core.budget import format_count, require_time
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import GAUSSIAN, SUM
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.factors import table_size
from pgmbridge.core.mixture import Components
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import Weights
from pgmbridge.inference.circuit.bounds import Bounds, best_tree
from pgmbridge.inference.circuit.draws import TreeSampler
from pgmbridge.inference.circuit.flows import FlowPass
from pgmbridge.inference.circuit.leaves import leaf_values, state_probabilities
from pgmbridge.inference.circuit.rows import row_downward, row_upward
from pgmbridge.inference.circuit.search import ADVICE, branch_and_bound, is_met
from pgmbridge.inference.circuit.selectivity import EXCLUSIVE, by_indicators, exclusive_sums, spared
from pgmbridge.inference.deadline import Deadline
from pgmbridge.inference.engine import Engine

_JOINT_CELLS = 2**22
_SMALL_TABLE = 3e8  # in steps; below this, listing every assignment is quicker than a search


class Flow(NamedTuple):
    """The posterior under some evidence: the flow of each node and of each sum's edges, and the leaves' tables."""

    nodes: Floats
    edges: Floats
    tables: Weights


class CircuitEngine(Engine):
    """Everything but `maximize` takes time linear in the circuit."""

    structure: Circuit

    def __init__(self, circuit: Circuit) -> None:
        self.structure = circuit
        self.passes = FlowPass(circuit)
        self._last_proofs: tuple[bytes, Bools] | None = None

    @cached_property
    def log_partition(self) -> float:
        return self.structure.log_partition

    def log_weight(self, evidence: Evidence) -> float:
        return self._upward(leaf_values(self.structure, evidence).logs)[0]

    def flow(self, evidence: Evidence) -> Flow:
        """One upward and one downward pass."""
        c, leaves = self._normal, leaf_values(self.structure, evidence)
        log_weight, values, in_logs = self._upward(leaves.logs)
        if log_weight == -math.inf:
            raise impossible()
        flow = Flow(np.empty(len(c)), np.zeros(c.size), leaves.tables)
        weights = c.weights.linear, c.weights.logs
        row_downward(c.kind, c.start, c.child, *weights, values, in_logs, flow.nodes, flow.edges)
        return flow

    def marginals(self, evidence: Evidence) -> Posterior:
        return self.posterior(self.flow(evidence), evidence)

    def posterior(self, flow: Flow, evidence: Evidence) -> Posterior:
        """The marginals that go with the flow of this evidence."""
        mixtures = {v: self._components(v, flow, evidence) for v in self._numeric_leaves}
        return Posterior(self._states(flow, evidence), mixtures)

    def mixture(self, target: int, evidence: Evidence) -> Components:
        return self._components(target, self.flow(evidence), evidence)

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        c, flow, start = self.structure, self.flow(evidence), self._state_start
        if len(targets) == 1:
            return self._states(flow, evidence)[start[targets[0]] : start[targets[0] + 1]]
        entries = table_size(c.cards, targets)
        seconds = costs.seconds(products=3 * entries * (c.size + len(c.cards)))
        require_time(seconds, f"A joint table of {format_count(entries)} entries", "Name fewer targets.")
        given, table, step = self._conditioned(flow), np.empty(entries), max(_JOINT_CELLS // len(c.cards), 16)
        for first in range(0, entries, step):
            rest = np.arange(first, min(first + step, entries))
            cells = np.full((len(c.cards), len(rest)), np.nan)
            for v in reversed(targets):
                rest, cells[v] = np.divmod(rest, c.cards[v])
            table[first : first + step] = np.exp(self.passes.log_weights(cells, given))
        return table / table.sum()

    def log_weights(self, cells: Floats) -> Floats:
        return self.passes.log_weights(cells)

    def best_guesses(self, cells: Floats) -> Floats:
        return self.passes.best_guesses(cells)

    def maximize(self, over: Ints, evidence: Evidence, deadline: Deadline | None = None) -> tuple[Floats, float]:
        c, fixed = self._normal, _with_true(evidence.observed, over)
        if not len(over):
            if (log_weight := self.log_weight(evidence)) == -math.inf:
                raise impossible()
            return np.zeros(0), log_weight
        bounds = Bounds(c, over, evidence, self._decided if fixed.all() else by_indicators(c, fixed) == EXCLUSIVE)
        log_weight = bounds.solve()
        if is_met(bounds, bounds.whole):
            return bounds.leader[over], log_weight
        if len(over) < 64 and 0 < table_size(c.cards, over.tolist()) * (c.size + 30 * len(c.cards)) < _SMALL_TABLE:
            values = np.array(np.unravel_index(self.joint(over.tolist(), evidence).argmax(), c.cards[over]), np.float64)
        else:
            bounds.takes_max = self._exclusive_sums(fixed)
            values = branch_and_bound(bounds, deadline or Deadline(ADVICE))[over]
        return values, evidence.weigh(self.log_weight, over, values)

    def max_product(self, over: Ints, evidence: Evidence) -> tuple[Floats, bool]:
        """The values of `over` on the best induced tree, and whether those are sure to be the best."""
        c, wanted = self._normal, _with_true(np.zeros(len(evidence.values), np.bool_), over)
        above = ~spared(c, wanted[c.variable]) & (c.kind == SUM)
        values = best_tree(c, over, evidence, above).values
        return values, bool(self._exclusive_sums(wanted | evidence.observed)[above].all())

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        observed = evidence.observed
        if not evidence.soft and not observed.any() and self.log_partition > -math.inf:
            return self._prior_sampler.draw(count, rng)
        flow = self.flow(evidence)
        cells = TreeSampler(self.structure, flow.edges, flow.tables.linear).draw(count, rng)
        cells[observed] = evidence.values[observed, None]
        return cells

    def _exclusive_sums(self, fixed: Bools) -> Bools:
        """The proofs can take seconds, so the last are kept. Only discrete variables can make a node zero."""
        key, last = fixed[self.structure.cards > 0].tobytes(), self._last_proofs
        if last is None or last[0] != key:
            self._last_proofs = last = key, exclusive_sums(self._normal, fixed)
        return last[1]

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

    @cached_property
    def _numeric_leaves(self) -> dict[int, Ints]:
        """The leaves of each continuous variable or count."""
        c = self.structure
        leaves = np.flatnonzero(c.kind >= GAUSSIAN)
        leaves = leaves[np.argsort(c.variable[leaves], kind="stable")]
        variables, first = np.unique(c.variable[leaves], return_index=True)
        return dict(zip(variables.tolist(), np.split(leaves, first)[1:], strict=True))

    def _upward(self, logs: Floats) -> tuple[float, Floats, bool]:
        c = self._normal
        values, scales = np.empty(len(c)), np.empty(len(c.cards))
        graph = c.kind, c.variable, c.start, c.child, c.leaves
        log_value, in_logs = row_upward(*graph, c.weights.linear, c.weights.logs, logs, scales, values)
        return log_value + c.log_scale, logs if in_logs else values, in_logs

    def _states(self, flow: Flow, evidence: Evidence) -> Floats:
        return state_probabilities(self.structure, self._state_start, flow.tables, flow.nodes, evidence.values)

    def _components(self, target: int, flow: Flow, evidence: Evidence) -> Components:
        if not math.isnan(evidence.values[target]):
            return Components.point(evidence.values[target])
        c, leaves = self.structure, self._numeric_leaves[target]
        leaves = leaves[flow.nodes[leaves] > 0]
        weights = flow.nodes[leaves]
        return Components(weights / weights.sum(), c.params[c.at[leaves]], c.params[c.at[leaves] + 1])

    def _conditioned(self, flow: Flow) -> Circuit:
        """The posterior of the unobserved variables, as a circuit with the same graph."""
        c, weights = self.structure, self._normal.weights.linear.copy()
        above = flow.nodes[c.parent]
        np.divide(flow.edges, above, out=weights, where=(above > 0) & (c.kind[c.parent] == SUM))
        return replace(c, weights=Weights(weights), tables=flow.tables, log_scale=0.0)


def _with_true(flags: Bools, positions: Ints) -> Bools:
    flags[positions] = True
    return flags
