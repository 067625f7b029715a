"""Gibbs chains on an RBM. Units with evidence are folded into the other layer's biases."""

from __future__ import annotations

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Ints
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.inference.approximate.question import Question
from pgmbridge.inference.approximate.reach import is_easy
from pgmbridge.inference.boltzmann.enumeration import ConditionedMachine
from pgmbridge.sampling.gibbs.chains import Chains, Grouping
from pgmbridge.sampling.gibbs.layers import Layers, Matrix, fire
from pgmbridge.variational.ascent import LayerAscent
from pgmbridge.variational.modes import draw_from, heavy_modes

_FEW = 0.25  # if a smaller share of a layer has flipped, adding those rows is quicker than a whole product
_REFRESH = 32  # sweeps between whole products, which keep rounding errors from adding up
_SINGLE_PRECISION = 1e3  # fields up to this size are right to about 1e-4 in float32


class LayerChains(Chains, Layers):
    """The units of a layer are independent given the other, so this is the single-site sampler too.

    Attributes:
        conditioned: The machine of the free units, whose smaller layer counts as the visible one.
        dtype: The precision of the sweeps.
    """

    def __init__(self, question: Question, grouping: Grouping, rng: np.random.Generator) -> None:
        assert isinstance(question.engine.structure, Boltzmann)
        if grouping.blocks or grouping.entries:
            raise InvalidQuery("An RBM is sampled a layer at a time. To choose other blocks, convert it to 'mn' first.")
        super().__init__(question, rng)
        self.conditioned = ConditionedMachine(question.engine.structure, question.evidence).possible()
        machine = self.conditioned.machine
        sizes = np.abs(machine.weights)
        fields = np.concatenate([sizes.sum(axis=1), sizes.sum(axis=0), machine.visible_bias, machine.hidden_bias])
        self.dtype = np.float32 if np.abs(fields).max(initial=0) < _SINGLE_PRECISION else np.float64
        self._up = _Product(machine.weights.astype(self.dtype), machine.hidden_bias.astype(self.dtype))
        self._down = _Product(machine.weights.T.astype(self.dtype), machine.visible_bias.astype(self.dtype))
        self._visible, self._hidden = map(_positions, np.split(self.conditioned.free, [len(sizes)]))
        self.how = "Each sweep draws one layer given the other and then back, by matrix products."
        self.cost = costs.seconds(calls=1, entries=2 * sum(sizes.shape), products=sizes.size / 2)

    def hidden_fields(self, visible: Matrix) -> Matrix:
        return self._up.fields(visible)

    def visible_fields(self, hidden: Matrix) -> Matrix:
        return self._down.fields(hidden)

    def spread_starts(self, count: int) -> Ints:
        """Each has its own share of units that are on, and half of them start from the hidden layer."""
        state = self._rows(self._rng.random((count, len(self.conditioned.free))) < self._rng.random((count, 1)))
        state[::2, self._visible] = fire(self.visible_fields(self._units(state[::2], self._hidden)), self._rng)
        return state

    def probable_starts(self, count: int, seconds: float) -> Ints:
        if is_easy(self._engine, self._evidence):
            return self._exact_starts(count)
        ascent = LayerAscent(self.conditioned.machine)
        modes = heavy_modes(ascent, seconds, self._rng)[:count] if seconds else []
        states = [draw_from(mode, ascent.cards, self._rng) for mode in modes]
        return self._rows(np.reshape(states, (len(modes), len(ascent.cards))))

    def advance(self, sweeps: int) -> Ints:
        cells = np.empty((len(self.state), sweeps, self.state.shape[1]), np.int8)
        if len(self.conditioned.free) < self.state.shape[1]:
            cells[:] = self.state[:, None]
        visible = self._units(self.state, self._visible)
        for sweep in range(sweeps):
            visible, cells[:, sweep, self._hidden] = self.sweep(visible, self._rng)
            cells[:, sweep, self._visible] = visible
        self.state = cells[:, -1].copy()
        return cells

    def _units(self, state: Ints, layer: Ints | slice) -> Matrix:
        return np.ascontiguousarray(state[:, layer], self.dtype)

    def _rows(self, free_units: Ints) -> Ints:
        """Whole states, from those of the free units."""
        state = np.tile(np.nan_to_num(self.conditioned.values).astype(np.int8), (len(free_units), 1))
        state[:, self.conditioned.free] = free_units
        return state


class _Product:
    """units @ weights + bias. A trained machine changes few units in a sweep, so the last result is then updated."""

    def __init__(self, weights: Matrix, bias: Matrix) -> None:
        self._weights = np.ascontiguousarray(weights)
        self._bias = bias
        self._units = self._fields = np.empty(0)
        self._places = np.empty(len(weights) + 1, np.int64)
        self._calls = 0
        self._flips = 0

    def fields(self, units: Matrix) -> Matrix:
        before = self._units
        self._units = units
        self._calls += 1
        if units.shape != before.shape:
            self._calls = 0
            self._flips = units.size
        elif self._calls % _REFRESH == 1:
            self._flips = int(np.count_nonzero(units != before))
        elif self._flips < _FEW * units.size:
            self._flips = _add_flips(units, before, self._weights, self._fields, self._places)
            return self._fields.copy()
        self._fields = units @ self._weights
        self._fields += self._bias
        return self._fields.copy() if self._flips < _FEW * units.size else self._fields


def _positions(units: Ints) -> Ints | slice:
    """Ascending positions as a slice if they have no gaps, since that is much faster to write to."""
    return slice(units[0], units[-1] + 1) if len(units) and units[-1] - units[0] < len(units) else units


@lean_kernel
def _add_flips(units: Matrix, before: Matrix, weights: Matrix, fields: Matrix, places: Ints) -> int:
    """Add (units − before) @ weights to the fields, four rows at a time. Returns the number of flips."""
    flips = 0
    for chain in range(len(units)):
        new = units[chain]
        old = before[chain]
        total = fields[chain]
        count = 0
        for i in range(len(new)):
            places[np.uint64(count)] = i
            count += new[i] != old[i]
        for k in range(0, count, 4):
            a, p = _flip(new, weights, places, k, count)
            b, q = _flip(new, weights, places, k + 1, count)
            c, r = _flip(new, weights, places, k + 2, count)
            d, s = _flip(new, weights, places, k + 3, count)
            for j in range(len(total)):
                total[j] += (p * a[j] + q * b[j]) + (r * c[j] + s * d[j])
        flips += count
    return flips


@inline_kernel
def _flip(units: Matrix, weights: Matrix, places: Ints, k: int, count: int) -> tuple[Matrix, np.float32]:
    """The row and the sign of flip number k, or a sign of 0 if there are not so many."""
    i = places[min(k, count - 1)]
    return weights[i], np.float32(2 * units[i] - 1 if k < count else 0)
