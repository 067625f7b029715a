"""Block Gibbs on an RBM, by matrix products. Units with evidence are folded into the other layer's biases.

A trained machine changes few units in a sweep, so the product of just the changes is then added to the last one.
"""

from __future__ import annotations

import itertools

import numpy as np

from pgmbridge.core.arrays import Ints
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.jit import inline_kernel, lean_kernel
from pgmbridge.core.random import new_key, uniform
from pgmbridge.inference.boltzmann.engine import Rest
from pgmbridge.inference.engine import Engine
from pgmbridge.sampling.gibbs.chains import PROBABLE, Chains, Style
from pgmbridge.sampling.layers import Matrix, logistic, toss
from pgmbridge.sampling.reach import is_easy

_FEW = 0.25  # if a smaller share of a layer has flipped, adding those rows is quicker than a whole product
_REFRESH = 32  # sweeps between whole products, which keep rounding errors from adding up
_SINGLE_PRECISION = 1e3  # fields up to this size are right to about 1e-4 in float32


class LayerChains(Chains):
    """The units of a layer are independent given the other, so this is the single-site sampler too.

    Attributes:
        rest: The machine of the free units, with its smaller layer first.
        numbers: Its weights and its two biases, in the precision of the sweeps.
    """

    def __init__(self, engine: Engine, evidence: Evidence, style: Style, count: int, rng: np.random.Generator) -> None:
        machine = engine.structure
        assert isinstance(machine, Boltzmann)
        if style.blocks or style.entries:
            raise InvalidQuery("An RBM is sampled a layer at a time. To choose other blocks, convert it to 'mn' first.")
        self.rest, self._rng = Rest(machine, evidence).possible(), rng
        free, (small, large) = self.rest.machine, self.rest.machine.weights.shape
        sizes = np.abs(free.weights)
        largest = np.append(sizes.sum(axis=1), sizes.sum(axis=0)).max(initial=0)
        biases = np.abs(np.append(free.visible_bias, free.hidden_bias)).max(initial=0)
        kind = np.float32 if max(largest, biases) < _SINGLE_PRECISION else np.float64
        self.numbers = tuple(np.ascontiguousarray(x, kind) for x in (free.weights, free.visible_bias, free.hidden_bias))
        self._minus = [np.negative(weights, order="C") for weights in (self.numbers[0], self.numbers[0].T)]
        self._layers = [_positions(units) for units in np.split(self.rest.free, [small])]
        self.blocks, self.doubtful = [], np.zeros(len(evidence.values), np.bool_)
        self.how = "Each sweep draws one layer given the other and then back, by matrix products."
        self.cost = 1e-6 + 2e-9 * (small + large) + 5e-11 * small * large
        # Each chain has its own share of units that are on, and half of the chains start from the larger layer.
        first, second = (toss(np.repeat(rng.random((count, 1)), n, axis=1).astype(kind), rng) for n in (small, large))
        first[::2] = toss(logistic(second[::2] @ self.numbers[0].T, self.numbers[1]), rng)
        self.state = np.repeat(np.nan_to_num(self.rest.values).astype(np.int8)[None], count, axis=0)
        self.state[:, self._layers[0]], self.state[:, self._layers[1]] = first, second
        if count >= 4 and is_easy(engine, evidence):
            self.state[PROBABLE] = engine.sample(count // 4, evidence, rng).T

    def advance(self, sweeps: int) -> Ints:
        count, kind, key = len(self.state), self.numbers[0].dtype, new_key(self._rng)
        cells = np.empty((count, sweeps, self.state.shape[1]), np.int8)
        if len(self.rest.free) < self.state.shape[1]:
            cells[:] = self.state[:, None]
        units = [np.ascontiguousarray(self.state[:, layer]) for layer in self._layers]
        before = [layer.copy() for layer in units]
        fields, odds = ([np.empty(layer.shape, kind) for layer in units] for _ in range(2))  # logs, then plain, of off
        flips, places, draws = 0, np.empty(self.state.shape[1], np.int64), 0
        with np.errstate(over="ignore", under="ignore"):
            for sweep, (source, target) in itertools.product(range(sweeps), ((0, 1), (1, 0))):
                if sweep % _REFRESH and flips < _FEW * units[source].size:
                    _add_flips(units[source], before[source], self._minus[source], fields[target], places)
                else:
                    np.matmul(units[source].astype(kind), self._minus[source], out=fields[target])
                    fields[target] -= self.numbers[1 + target]
                units[target], before[target] = before[target], units[target]
                flips = _fire(np.exp(fields[target], out=odds[target]), key, draws, before[target], units[target])
                cells[:, sweep, self._layers[target]], draws = units[target], draws + units[target].size
        self.state = cells[:, -1].copy()
        return cells


def _positions(units: Ints) -> Ints | slice:
    """Ascending positions as a slice if they have no gaps, since that is much faster to write to."""
    return slice(units[0], units[-1] + 1) if len(units) and units[-1] - units[0] < len(units) else units


@lean_kernel
def _fire(odds: Matrix, key: int, counter: int, before: Ints, units: Ints) -> int:
    """Draw the units from their odds of being off, and return how many changed."""
    flips = 0
    for chain in range(len(odds)):
        own, old, new, first = odds[chain], before[chain], units[chain], counter + chain * odds.shape[1]
        for i in range(len(own)):
            on = uniform(key, first + i) * (1.0 + own[i]) < 1.0
            flips += on != old[i]
            new[i] = on
    return flips


@lean_kernel
def _add_flips(units: Ints, before: Ints, weights: Matrix, fields: Matrix, places: Ints) -> None:
    """Add (units − before) @ weights to the fields, four rows at a time."""
    for chain in range(len(units)):
        new, old, total, count = units[chain], before[chain], fields[chain], 0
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


@inline_kernel
def _flip(units: Ints, weights: Matrix, places: Ints, k: int, count: int) -> tuple[Matrix, np.float32]:
    """The row and the sign of flip number k, or a sign of 0 if there are not so many."""
    i = places[min(k, count - 1)]
    return weights[i], np.float32((2 * units[i] - 1) * (k < count))
