"""Exact inference on an RBM: given one layer the other is independent, so only the smaller one is enumerated."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.budget import require_time
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import TooLarge
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.progress import progress
from pgmbridge.core.results import Posterior
from pgmbridge.graphs.elimination import plan_elimination
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.inference.boltzmann.gaps import FIELD_SECONDS, layer_states, together
from pgmbridge.inference.boltzmann.search import Landscape
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction.engine import FactorEngine

R = TypeVar("R")

_BLOCK = 2**16  # fields that are worked on together
_HOPELESS_DEGREE = 40  # the treewidth is at least the number of edges per vertex


class BoltzmannEngine(Engine):
    """Folds the evidence into the biases and enumerates. Sparse weights go to a junction tree if that is smaller."""

    structure: Boltzmann

    def __init__(self, machine: Boltzmann) -> None:
        self.structure = machine

    @cached_property
    def _sparse(self) -> FactorEngine:
        return FactorEngine(Network(self.structure.factors()))

    def log_weight(self, evidence: Evidence) -> float:
        rest = Rest(self.structure, evidence)
        return self._sparse.log_weight(evidence) if rest.is_sparse else rest.log_total()

    def marginals(self, evidence: Evidence) -> Posterior:
        rest = Rest(self.structure, evidence).possible()
        if rest.is_sparse:
            return self._sparse.marginals(evidence)
        table = np.column_stack([1 - rest.values, rest.values])
        table[rest.free] = rest.mean(lambda w, x: np.column_stack([w @ logistic(-x), w @ logistic(x)]))
        return Posterior(table.ravel())

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        rest = Rest(self.structure, evidence).possible()
        if rest.is_sparse:
            return self._sparse.joint(targets, evidence)
        column = dict(zip(rest.free.tolist(), range(len(rest.free)), strict=True))

        def outer(weights: Floats, odds: Floats, units: Sequence[int]) -> Floats:
            table = weights[:, None]
            for unit in units:
                own = odds[:, column[unit]] if unit in column else np.full(1, (rest.values[unit] - 0.5) * np.inf)
                table = (table[:, :, None] * logistic(own[:, None, None] * [-1, 1])).reshape(len(weights), -1)
            return table

        left, right = targets[: len(targets) // 2], targets[len(targets) // 2 :]
        width = 2 ** len(right)
        return rest.mean(lambda w, x: outer(w, x, left).T @ outer(np.ones(len(w)), x, right), width).ravel()

    def log_weights(self, cells: Floats) -> Floats:
        logs, pending = np.empty(cells.shape[1]), np.ones(cells.shape[1], np.bool_)
        for cases, other, own, fields in self._with_a_whole_layer(cells, pending):
            states = cells[other][:, cases]
            terms = np.where(np.isnan(states), softplus(fields), states * fields)
            logs[cases] = own + terms.sum(axis=0)
        for cases, totals, _ in together(self.structure, cells, pending, means=False):
            logs[cases] = totals
        for case, evidence in _one_by_one(cells, pending):
            logs[case] = self.log_weight(evidence)
        return logs

    def best_guesses(self, cells: Floats) -> Floats:
        filled, pending = cells.copy(), np.ones(cells.shape[1], np.bool_)
        for cases, other, _, fields in self._with_a_whole_layer(cells, pending):
            states = cells[other][:, cases]
            filled[other, cases] = np.where(np.isnan(states), fields > 0, states)
        for cases, _, means in together(self.structure, cells, pending, means=True):
            filled[:, cases] = np.where(np.isnan(cells[:, cases]), means > 0.5, cells[:, cases])
        for case, evidence in _one_by_one(cells, pending):
            filled[:, case] = self.marginals(evidence).flat.reshape(-1, 2).argmax(axis=1)
        return filled

    def maximize(self, over: Ints, evidence: Evidence) -> tuple[Floats, float]:
        rest = Rest(self.structure, evidence).possible()
        chosen, values = np.isin(rest.free, over), rest.values
        landscape = Landscape(rest.machine, chosen)
        if not landscape.is_exact or rest.is_sparse:
            try:
                return self._sparse.maximize(over, evidence)
            except TooLarge as error:
                if not landscape.is_exact:
                    raise TooLarge(f"{error} With a whole layer in `over`, an RBM is searched instead.") from None
        values[rest.free[chosen]] = landscape.states(landscape.search())
        return values[over], evidence.weigh(self.log_weight, over, values[over])

    def local_search(self, over: Ints, evidence: Evidence) -> tuple[Floats, bool]:
        """Good values for `over`, at any size, and False since they need not be the best."""
        rest = Rest(self.structure, evidence).possible()
        chosen = np.isin(rest.free, over)
        landscape = Landscape(rest.machine, chosen)
        rest.values[rest.free[chosen]] = landscape.states(landscape.local_search())
        return rest.values[over], False

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        rest = Rest(self.structure, evidence).possible()
        if rest.is_sparse:
            return self._sparse.sample(count, evidence, rng)
        cells = np.repeat(np.nan_to_num(rest.values).astype(np.int8)[:, None], count, axis=1)
        codes, step = rest.draw_codes(count, rng), rest.rows()
        for first in range(0, count, step):
            odds = rest.log_odds(codes[first : first + step])[1]
            cells[rest.free, first : first + step] = (rng.random(odds.shape) < logistic(odds)).T
        return cells

    def _with_a_whole_layer(self, cells: Floats, pending: Any) -> Iterator[tuple[Ints, slice, Floats, Floats]]:
        """Blocks of cases that observe all of one layer: the other layer, the first's log weight, and the other's
        fields. Such cases are struck from `pending`."""
        machine, step = self.structure, max(16 * _BLOCK // max(len(cells), 1), 1)
        visible, hidden = slice(len(machine.visible_bias)), slice(len(machine.visible_bias), None)
        for layer, other, weights, own_bias, other_bias in (
            (visible, hidden, machine.weights.T, machine.visible_bias, machine.hidden_bias),
            (hidden, visible, machine.weights, machine.hidden_bias, machine.visible_bias),
        ):
            whole = np.flatnonzero(pending & ~np.isnan(cells[layer].sum(axis=0)))
            pending[whole] = False
            for cases in np.split(whole, range(step, len(whole), step)):
                states = cells[layer].take(cases, axis=1)
                yield cases, other, machine.log_scale + own_bias @ states, weights @ states + other_bias[:, None]


class Rest:
    """The machine that is left once the evidence is in its biases, with its smaller layer first.

    Attributes:
        values: The state of each unit that the evidence settles; NaN for the others.
        free: The others, in the order of the units of `machine`.
    """

    def __init__(self, whole: Boltzmann, evidence: Evidence) -> None:
        count, log_scale = len(whole.visible_bias), whole.log_scale
        self.values, bias = evidence.values.copy(), np.append(whole.visible_bias, whole.hidden_bias)
        for unit, (off, on) in evidence.soft.items():
            log_scale += math.log(off or on) if off or on else -math.inf
            if off and on:
                bias[unit] += math.log(on) - math.log(off)
            else:
                self.values[unit] = on > 0
        known = np.nan_to_num(self.values)
        from_visible, from_hidden = known[:count] @ whole.weights, whole.weights @ known[count:]
        log_scale += float(bias @ known + from_visible @ known[count:])
        bias += np.append(from_hidden, from_visible)
        first, second = (np.flatnonzero(np.isnan(layer)) for layer in np.split(self.values, [count]))
        weights, second = whole.weights[np.ix_(first, second)], second + count
        if len(second) < len(first):
            first, second, weights = second, first, weights.T
        self.free, self.machine = np.append(first, second), Boltzmann(weights, bias[first], bias[second], log_scale)
        self._bits = len(first)

    def possible(self) -> Rest:
        if self.machine.log_scale == -math.inf:
            raise impossible()
        return self

    @property
    def _fields(self) -> float:
        return 2.0 ** min(self._bits, 1000) * len(self.free)

    @property
    def is_sparse(self) -> bool:
        """Whether a junction tree would be much less work than enumeration."""
        if self._fields < 1e6 or np.count_nonzero(self.machine.weights) > _HOPELESS_DEGREE * len(self.free):
            return False
        factors = self.machine.factors()
        plan = plan_elimination(Hypergraph.of(factors), uses=0)
        return 4 * plan.size < self._fields

    def rows(self, width: int = 1) -> int:
        return max(_BLOCK // max(len(self.free), width, 1), 1)

    def log_odds(self, codes: Ints) -> tuple[Floats, Floats]:
        """The log weight of each numbered state of the smaller layer, and every free unit's log-odds given it."""
        machine, states = self.machine, layer_states(codes, self._bits)
        fields = states @ machine.weights + machine.hidden_bias
        summed = softplus(fields).sum(axis=1)
        return states @ machine.visible_bias + summed, np.hstack([(states - 0.5) * np.inf, fields])

    def _each_block(self, function: Callable[[Floats, Floats], R], width: int = 1) -> Iterator[R]:
        what = f"Summing an RBM over the 2^{self._bits} states of its smaller layer"
        advice = "Observe more units, or use method='gibbs' for marginals and method='ais' for the partition function."
        require_time(FIELD_SECONDS * self._fields * max(width / max(len(self.free), 1), 1), what, advice)
        step, count = self.rows(width), 2**self._bits
        firsts = range(0, count, step)
        with progress("Summing over the smaller layer", len(firsts)) as advance:
            for result in thread_map(lambda at: function(*self.log_odds(np.arange(at, min(at + step, count)))), firsts):
                advance(1)
                yield result

    def _block_totals(self) -> Floats:
        return np.fromiter(self._each_block(lambda logs, _: _log_sum(logs)), np.float64)

    def log_total(self) -> float:
        return _log_sum(self._block_totals()) + self.machine.log_scale

    def mean(self, weighted_total: Callable[[Floats, Floats], Floats], width: int = 1) -> Floats:
        """The expectation of something, from its total over a block given the states' weights and `log_odds`."""

        def block(logs: Floats, odds: Floats) -> tuple[float, Floats]:
            log_sum = _log_sum(logs)
            return log_sum, weighted_total(np.exp(logs - log_sum), odds)

        total, mean = -math.inf, np.zeros(())
        for log_sum, part in self._each_block(block, width):
            before, total = total, float(np.logaddexp(total, log_sum))
            mean = mean * math.exp(before - total) + part * math.exp(log_sum - total)
        return mean

    def draw_codes(self, count: int, rng: np.random.Generator) -> Ints:
        """Independent numbered states of the smaller layer: first a block for each, then a state within it."""
        draws, step, parts = rng.multinomial(count, _softmax(self._block_totals())), self.rows(), [np.empty(0, int)]
        for block in np.flatnonzero(draws).tolist():
            codes = np.arange(block * step, min((block + 1) * step, 2**self._bits))
            parts.append(rng.choice(codes, draws[block], p=_softmax(self.log_odds(codes)[0])))
        return rng.permutation(np.concatenate(parts))


def _one_by_one(cells: Floats, pending: Any) -> Iterator[tuple[int, Evidence]]:
    with progress("Rows", int(pending.sum())) as advance:
        for case in np.flatnonzero(pending).tolist():
            yield case, Evidence(cells[:, case].copy())
            advance(1)


def _log_sum(logs: Floats) -> float:
    top = logs.max()
    return float(top + np.log(np.exp(logs - top).sum()))


def _softmax(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()
