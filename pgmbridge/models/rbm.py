"""Restricted Boltzmann machines."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core import data as rows
from pgmbridge.core.arrays import Floats, read_only
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.errors import InvalidModel, InvalidQuery, listing
from pgmbridge.core.labelled import by_labels, labels_of
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import as_floats
from pgmbridge.inference.boltzmann.engine import BoltzmannEngine
from pgmbridge.models.model import Model

Units = Mapping[str, Any] | ArrayLike
"""One case as a dict or a vector of states, or many as a DataFrame or a matrix."""


class RBM(Model):
    """Two layers of binary units, with P(v, h) in proportion to exp(b·v + c·h + vᵀWh).

    `weights` has a row per visible unit and a column per hidden one. The units are named v0, v1, … and h0, h1, …
    unless names are given, and have the states 0 and 1. The hidden units are latent.

    >>> rbm = RBM([[2.0], [-1.0]], visible_bias=[0.0, 0.5], hidden_bias=[-1.0])
    >>> rbm.hidden_probabilities([1, 1]).tolist()
    [0.5]
    """

    kind, title = "rbm", "restricted Boltzmann machine"
    structure: Boltzmann
    engine: BoltzmannEngine

    def __init__(
        self,
        weights: ArrayLike,
        visible_bias: ArrayLike | None = None,
        hidden_bias: ArrayLike | None = None,
        visible_names: Names | None = None,
        hidden_names: Names | None = None,
    ) -> None:
        shape = _shape(weights)
        visible = _layer("visible", shape[0], visible_names, labels_of(weights, 0) or labels_of(visible_bias))
        hidden = _layer("hidden", shape[1], hidden_names, labels_of(weights, 1) or labels_of(hidden_bias))
        machine = Boltzmann(
            _finite(weights, [visible, hidden], "The matrix of weights"),
            _finite(visible_bias, [visible], "The visible bias"),
            _finite(hidden_bias, [hidden], "The hidden bias"),
        )
        hidden_units = _unit_names("hidden", hidden)
        units = Domain(Variable(name, (0, 1)) for name in [*_unit_names("visible", visible), *hidden_units])
        self._freeze(units, machine, hidden_units)

    def _new_engine(self) -> BoltzmannEngine:
        return BoltzmannEngine(self.structure)

    def _approximations(self) -> dict[str, Any]:
        return super()._approximations() | {"local-search": self.engine.local_search}

    @property
    def weights(self) -> Floats:
        return read_only(self.structure.weights)

    @property
    def visible_bias(self) -> Floats:
        return read_only(self.structure.visible_bias)

    @property
    def hidden_bias(self) -> Floats:
        return read_only(self.structure.hidden_bias)

    def energy(self, visible: Units, hidden: Units | None = None) -> Any:
        """−(b·v + c·h + vᵀWh). Give the layers apart, or every unit in the first argument."""
        machine, count = self.structure, len(self.visible_bias)
        if hidden is None:
            v, h = np.split(self._units(visible, slice(None)), [count], axis=-1)
        else:
            v, h = self._units(visible, slice(count)), self._units(hidden, slice(count, None))
        if v.ndim == h.ndim == 2 and len(v) != len(h):
            raise InvalidQuery(f"The layers need as many rows as each other, but have {len(v)} and {len(h)}.")
        fields = v @ machine.weights + machine.hidden_bias
        return 0.0 - (machine.log_scale + v @ machine.visible_bias + (fields * h).sum(axis=-1))

    def free_energy(self, visible: Units) -> Any:
        """−log Σ_h exp(−energy), so that log P(v) = −free energy − log Z."""
        machine, v = self.structure, self._units(visible, slice(len(self.visible_bias)))
        fields = v @ machine.weights + machine.hidden_bias
        return 0.0 - (machine.log_scale + v @ machine.visible_bias + softplus(fields).sum(axis=-1))

    def hidden_probabilities(self, visible: Units) -> Floats:
        """P(h_j = 1 | v) for each hidden unit."""
        return logistic(self._units(visible, slice(len(self.visible_bias))) @ self.weights + self.hidden_bias)

    def visible_probabilities(self, hidden: Units) -> Floats:
        """P(v_i = 1 | h) for each visible unit."""
        return logistic(self._units(hidden, slice(len(self.visible_bias), None)) @ self.weights.T + self.visible_bias)

    def _units(self, data: Any, layer: slice) -> Floats:
        """The 0/1 states of a range of units: a vector for one case, and a row each for several."""
        domain, first = self.variables, data[0] if isinstance(data, Sequence) and len(data) else data
        if not hasattr(first, "items"):
            domain, layer = Domain(domain.ordered[layer]), slice(None)
        single = rows.is_one_case(data) or (np.isscalar(first) if first is not data else np.ndim(data) == 1)
        states = rows.encode(domain, [data] if single else data)[layer].T
        if math.isnan(states.sum()):
            unknown = np.array(domain.names[layer])[np.isnan(states).any(axis=0)].tolist()
            raise InvalidQuery(f"This needs the state of every unit of the layer, but {listing(unknown)} lack one.")
        return states[0] if single else states


def _shape(weights: Any) -> tuple[int, ...]:
    """How many units the weights give each layer."""
    shape = as_floats(weights, "The weights").shape
    if len(shape) != 2:
        raise InvalidModel(f"The weights must be a matrix of visible by hidden units, not of shape {shape}.")
    return shape


def _layer(side: str, count: int, names: Names | None, labels: list[Hashable] | None) -> Variable:
    """A layer as an axis of the weights. Its states are the given names, or else the labels that the numbers carry."""
    usual = [f"{side[0]}{i}" for i in range(count)]
    if names is None:
        units = usual if labels is None or set(labels) <= set(usual) else labels
    elif isinstance(names, set | frozenset):
        raise InvalidModel(f"A set has no order, and the {side} names need one. Use a list.")
    else:
        units = [names] if isinstance(names, str) else list(names)
        if wrong := [name for name in units if not isinstance(name, str)]:
            raise InvalidModel(f"Variable names are strings, but one is {wrong[0]!r}.")
    if len(units) != count:
        raise InvalidModel(f"The weights (visible by hidden) give {count} {side} units, but {len(units)} are named.")
    if not all(isinstance(unit, str) for unit in units) and set(units) == set(range(count)):
        units = list(range(count))
    return Variable(f"{side} units", tuple(units))


def _unit_names(side: str, layer: Variable) -> list[str]:
    if layer.states == tuple(range(len(layer.states))):
        return [f"{side[0]}{i}" for i in layer.states]
    return list(map(str, layer.states))


def _finite(values: Any, layers: list[Variable], what: str) -> Floats:
    shape = [len(layer.states) for layer in layers]
    if values is None or (0 in shape and not np.size(values)):
        return np.zeros(shape)
    array = by_labels(values, layers, what)
    if not np.isfinite(array).all():
        raise InvalidModel(f"{what} of an RBM must be finite, but one entry is {array[~np.isfinite(array)][0]}.")
    return array
