"""Exact inference on an RBM: given one layer the other is independent, so only the smaller one is enumerated."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.budget import require_time
from pgmbridge.core.costs import Allowance
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.parallel import thread_map
from pgmbridge.core.progress import progress
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import EXTREME_LOG
from pgmbridge.inference.boltzmann.gaps import layer_states, together
from pgmbridge.inference.boltzmann.search import Landscape
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.inference.optimum import Optimum

R = TypeVar("R")

_BLOCK = 2**16  # fields that are worked on together
_HOPELESS_DEGREE = 40  # the treewidth is at least the number of edges per vertex


class BoltzmannEngine(Engine):
    """Folds the evidence into the biases and enumerates the smaller layer.

    Sparse weights go to a junction tree instead, and so do huge ones, beside which a field would lose the others.
    """

    structure: Boltzmann

    def __init__(self, machine: Boltzmann) -> None:
        self.structure = machine

    @cached_property
    def _tree(self) -> FactorEngine:
        return FactorEngine(Network(self.structure.factors()))

    @cached_property
    def _is_extreme(self) -> bool:
        machine = self.structure
        numbers = machine.weights, machine.visible_bias, machine.hidden_bias
        return any(np.abs(array).max(initial=0) > EXTREME_LOG for array in numbers)

    def _enumerable(self, evidence: Evidence) -> Rest | None:
        """What the evidence leaves of the machine, or None if that is work for a junction tree."""
        rest = Rest(self.structure, evidence)
        return None if self._is_extreme or rest.is_sparse else rest

    def log_weight(self, evidence: Evidence) -> float:
        rest = self._enumerable(evidence)
        return self._tree.log_weight(evidence) if rest is None else rest.log_total()

    def rescaled(self) -> Engine:
        return self._tree.rescaled() if self._is_extreme else BoltzmannEngine(replace(self.structure, log_scale=0.0))

    def marginals(self, evidence: Evidence) -> Posterior:
        if (rest := self._enumerable(evidence)) is None:
            return self._tree.marginals(evidence)
        table = np.column_stack([1 - rest.values, rest.values])
        table[rest.free] = rest.possible().mean(lambda w, x: np.column_stack([w @ logistic(-x), w @ logistic(x)]))
        return Posterior(table.ravel())

    def joint(self, targets: Sequence[int], evidence: Evidence) -> Floats:
        if (rest := self._enumerable(evidence)) is None:
            return self._tree.joint(targets, evidence)
        column = {unit: i for i, unit in enumerate(rest.possible().free.tolist())}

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
        if self._is_extreme:
            return self._tree.log_weights(cells)
        logs = np.empty(cells.shape[1])
        pending = np.ones(cells.shape[1], np.bool_)
        for cases, other, own, fields in self._with_a_whole_layer(cells, pending):
            states = cells[other][:, cases]
            logs[cases] = own + np.where(np.isnan(states), softplus(fields), states * fields).sum(axis=0)
        for cases, totals, _ in together(self.structure, cells, pending, means=False):
            logs[cases] = totals
        logs[pending] = super().log_weights(cells[:, pending])
        return logs

    def best_guesses(self, cells: Floats) -> Floats:
        if self._is_extreme:
            return self._tree.best_guesses(cells)
        filled = cells.copy()
        pending = np.ones(cells.shape[1], np.bool_)
        for cases, other, _, fields in self._with_a_whole_layer(cells, pending):
            states = cells[other][:, cases]
            filled[other, cases] = np.where(np.isnan(states), fields > 0, states)
        for cases, _, means in together(self.structure, cells, pending, means=True):
            filled[:, cases] = np.where(np.isnan(cells[:, cases]), means > 0.5, cells[:, cases])
        filled[:, pending] = super().best_guesses(cells[:, pending])
        return filled

    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        rest = Rest(self.structure, evidence).possible()
        chosen = np.isin(rest.free, over)
        landscape = Landscape(rest.machine, chosen)
        if not landscape.is_exact or rest.is_sparse or self._is_extreme:
            return self._tree.search(over, evidence, allowance)
        point, gap = landscape.search(allowance)
        rest.values[rest.free[chosen]] = landscape.states(point)
        return self.weighed(over, rest.values[over], evidence, gap)

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        if (rest := self._enumerable(evidence)) is None:
            return self._tree.sample(count, evidence, rng)
        cells = np.repeat(np.nan_to_num(rest.values).astype(np.int8)[:, None], count, axis=1)
        codes = rest.possible().draw_codes(count, rng)
        step = rest.rows()
        for first in range(0, count, step):
            odds = rest.log_odds(codes[first : first + step])[1]
            cells[rest.free, first : first + step] = (rng.random(odds.shape) < logistic(odds)).T
        return cells

    def _with_a_whole_layer(self, cells: Floats, pending: Bools) -> Iterator[tuple[Ints, slice, Floats, Floats]]:
        """Blocks of cases that observe all of one layer: the other layer, the first's log weight, and the other's
        fields. Such cases are struck from `pending`."""
        machine = self.structure
        step = max(16 * _BLOCK // max(len(cells), 1), 1)
        visible = slice(len(machine.visible_bias))
        hidden = slice(len(machine.visible_bias), None)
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
        count = len(whole.visible_bias)
        log_scale = whole.log_scale
        self.values = evidence.values.copy()
        bias = np.append(whole.visible_bias, whole.hidden_bias)
        for unit, (off, on) in evidence.soft.items():
            log_scale += math.log(off or on) if off or on else -math.inf
            if off and on:
                bias[unit] += math.log(on) - math.log(off)
            else:
                self.values[unit] = on > 0
        known = np.nan_to_num(self.values)
        from_visible = known[:count] @ whole.weights
        from_hidden = whole.weights @ known[count:]
        log_scale += float(bias @ known + from_visible @ known[count:])
        bias += np.append(from_hidden, from_visible)
        first, second = (np.flatnonzero(np.isnan(layer)) for layer in np.split(self.values, [count]))
        weights = whole.weights[np.ix_(first, second)]
        second = second + count
        if len(second) < len(first):
            first, second, weights = second, first, weights.T
        self.free = np.append(first, second)
        self.machine = Boltzmann(weights, bias[first], bias[second], log_scale)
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
        """Whether enumeration is costly and so many weights are zero that a junction tree is the better bet."""
        edges = np.count_nonzero(self.machine.weights) if self._fields > 1e6 else math.inf
        return bool(edges <= min(self.machine.weights.size / 2, _HOPELESS_DEGREE * len(self.free)))

    def rows(self, width: int = 1) -> int:
        return max(_BLOCK // max(len(self.free), width, 1), 1)

    def log_odds(self, codes: Ints) -> tuple[Floats, Floats]:
        """The log weight of each numbered state of the smaller layer, and every free unit's log-odds given it."""
        machine = self.machine
        states = layer_states(codes, self._bits)
        fields = states @ machine.weights + machine.hidden_bias
        summed = softplus(fields).sum(axis=1)
        return states @ machine.visible_bias + summed, np.hstack([(states - 0.5) * np.inf, fields])

    def _each_block(self, function: Callable[[Floats, Floats], R], width: int = 1) -> Iterator[R]:
        what = f"Summing an RBM over the 2^{self._bits} states of its smaller layer"
        require_time(costs.seconds(logs=self._fields * max(width / max(len(self.free), 1), 1)), what)
        step = self.rows(width)
        count = 2**self._bits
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

        total = -math.inf
        mean = np.zeros(())
        for log_sum, part in self._each_block(block, width):
            before = total
            total = float(np.logaddexp(total, log_sum))
            mean = mean * math.exp(before - total) + part * math.exp(log_sum - total)
        return mean

    def draw_codes(self, count: int, rng: np.random.Generator) -> Ints:
        """Independent numbered states of the smaller layer: first a block for each, then a state within it."""
        draws = rng.multinomial(count, _softmax(self._block_totals()))
        step = self.rows()
        parts = [np.empty(0, int)]
        for block in np.flatnonzero(draws).tolist():
            codes = np.arange(block * step, min((block + 1) * step, 2**self._bits))
            parts.append(rng.choice(codes, draws[block], p=_softmax(self.log_odds(codes)[0])))
        return rng.permutation(np.concatenate(parts))


def _log_sum(logs: Floats) -> float:
    top = logs.max()
    return float(top + np.log(np.exp(logs - top).sum()))


def _softmax(logs: Floats) -> Floats:
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()
