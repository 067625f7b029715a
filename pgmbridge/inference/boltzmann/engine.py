"""Exact inference on an RBM: given one layer the other is independent, so only the smaller one is enumerated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core import costs
from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.costs import Allowance
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.progress import progress
from pgmbridge.core.results import Posterior
from pgmbridge.core.weights import EXTREME_LOG
from pgmbridge.inference.boltzmann.enumeration import ConditionedMachine
from pgmbridge.inference.boltzmann.search import Landscape
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.junction.engine import FactorEngine
from pgmbridge.inference.optimum import Optimum

_BLOCK = 2**20  # cells of rows that are worked on together
_GROUP = 1024  # cases that share one enumeration
_MOST_SHARED = 0.05  # seconds for each of them, beyond which a junction tree may be quicker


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

    @cached_property
    def _whole(self) -> ConditionedMachine:
        return ConditionedMachine(self.structure, Evidence.none(len(self.structure.cards)))

    def _enumerable(self, evidence: Evidence) -> ConditionedMachine | None:
        """What the evidence leaves of the machine, or None if that is work for a junction tree."""
        rest = ConditionedMachine(self.structure, evidence)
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
        table[rest.free] = rest.possible().mean(lambda w, x: np.column_stack([w @ logistic(-x), w @ logistic(x)]))[1]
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
        return rest.mean(lambda w, x: outer(w, x, left).T @ outer(np.ones(len(w)), x, right), width)[1].ravel()

    def log_weights(self, cells: Floats) -> Floats:
        if self._is_extreme:
            return self._tree.log_weights(cells)
        logs = np.empty(cells.shape[1])
        pending = np.ones(cells.shape[1], np.bool_)
        for cases, other, own, fields in self._with_a_whole_layer(cells, pending):
            states = cells[other][:, cases]
            logs[cases] = own + np.where(np.isnan(states), softplus(fields), states * fields).sum(axis=0)
        for cases in self._with_many_gaps(cells, pending):
            logs[cases], _ = self._whole.mean(lambda weights, _: weights[0], len(cases), cells[:, cases])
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
        for cases in self._with_many_gaps(cells, pending):
            _, means = self._whole.mean(lambda weights, odds: logistic(odds).T @ weights, len(cases), cells[:, cases])
            own = np.ix_(self._whole.free, cases)
            filled[own] = np.where(np.isnan(cells[own]), means > 0.5, cells[own])
        filled[:, pending] = super().best_guesses(cells[:, pending])
        return filled

    def search(self, over: Ints, evidence: Evidence, allowance: Allowance) -> Optimum:
        rest = ConditionedMachine(self.structure, evidence).possible()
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

    def _with_many_gaps(self, cells: Floats, pending: Bools) -> Iterator[Ints]:
        """Groups of the pending cases that are quicker to sum over the whole smaller layer together, as matrix
        products, than each over its own gaps. Such cases are struck from `pending`."""
        cases = np.flatnonzero(pending)
        layers = np.split(np.isnan(cells.take(cases, axis=1)), [len(self.structure.visible_bias)])
        gaps = np.array([layer.sum(axis=0) for layer in layers])
        alone = costs.seconds(calls=200) + costs.seconds(logs=1) * 2.0 ** gaps.min(axis=0).clip(max=100) * gaps.sum(0)
        each_state = costs.seconds(products=2 * len(cells), logs=1 + 3 * len(cells) / np.clip(len(cases), 1, _GROUP))
        shared = 2.0 ** min(*self.structure.weights.shape, 100) * each_state
        cases = cases[(shared < alone) & (shared < _MOST_SHARED)]
        pending[cases] = False
        with progress("Rows", len(cases)) as advance:
            for first in range(0, len(cases), _GROUP):
                yield cases[first : first + _GROUP]
                advance(_GROUP)

    def _with_a_whole_layer(self, cells: Floats, pending: Bools) -> Iterator[tuple[Ints, slice, Floats, Floats]]:
        """Blocks of cases that observe all of one layer: the other layer, the first's log weight, and the other's
        fields. Such cases are struck from `pending`."""
        machine = self.structure
        step = max(_BLOCK // max(len(cells), 1), 1)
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
