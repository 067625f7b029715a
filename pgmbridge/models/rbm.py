"""Restricted Boltzmann machines."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core import data as rows
from pgmbridge.core.arrays import Floats, read_only
from pgmbridge.core.boltzmann import Boltzmann, logistic, softplus
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidModel, InvalidQuery, listing
from pgmbridge.core.labelled import by_labels, labels_of
from pgmbridge.core.variables import Domain, Names, Variable
from pgmbridge.core.weights import as_floats
from pgmbridge.inference.boltzmann.engine import BoltzmannEngine
from pgmbridge.models.markov import MarkovNetwork
from pgmbridge.models.model import Model

Units = Mapping[str, Any] | ArrayLike
"""One case as a dict or a vector of states, or many as a DataFrame or a matrix."""


class RBM(Model):
    """Two layers of binary units, with P(v, h) in proportion to exp(b·v + c·h + vᵀWh).

    Every unit has the states 0 and 1, and the hidden ones are latent. Numbers that carry labels, such as a DataFrame,
    a Series or a dict, go by them.

    Args:
        weights: The matrix W, with a row per visible unit and a column per hidden one.
        visible_bias: The vector b; zeros by default.
        hidden_bias: The vector c; zeros by default.
        visible_names: By default the labels of the weights or the bias, or else v0, v1, …
        hidden_names: Likewise, or else h0, h1, …

    Raises:
        InvalidModel: If a number is not finite, or if the sizes or the labels disagree.

    Examples:
        >>> rbm = RBM([[2.0], [-1.0]], visible_bias=[0.0, 0.5], hidden_bias=[-1.0])
        >>> rbm.visible, rbm.latent
        (('v0', 'v1'), ('h0',))
    """

    kind = "rbm"
    title = "restricted Boltzmann machine"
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

    @property
    def weights(self) -> Floats:
        """The matrix W, with a row per visible unit."""
        return read_only(self.structure.weights)

    @property
    def visible_bias(self) -> Floats:
        """The vector b."""
        return read_only(self.structure.visible_bias)

    @property
    def hidden_bias(self) -> Floats:
        """The vector c."""
        return read_only(self.structure.hidden_bias)

    def replace(
        self,
        weights: ArrayLike | None = None,
        visible_bias: ArrayLike | None = None,
        hidden_bias: ArrayLike | None = None,
    ) -> Self:
        """The machine with some of its numbers exchanged. The units stay as they are.

        Args:
            weights: A new matrix W.
            visible_bias: A new vector b.
            hidden_bias: A new vector c.

        Returns:
            A new RBM.

        Raises:
            InvalidModel: If a number is not finite, or if the sizes or the labels do not fit the units.

        Examples:
            >>> RBM([[2.0], [-1.0]]).replace(visible_bias={"v1": 0.5}).visible_bias.tolist()
            [0.0, 0.5]
        """
        count = len(self.visible_bias)
        machine = RBM(
            self.weights if weights is None else weights,
            self.visible_bias if visible_bias is None else visible_bias,
            self.hidden_bias if hidden_bias is None else hidden_bias,
            self.variables.names[:count],
            self.variables.names[count:],
        ).structure
        return self.from_structure(self.variables, replace(machine, log_scale=self.structure.log_scale), self.latent)

    def sum_out(self, names: Names) -> MarkovNetwork:  # type: ignore[override]
        """The marginal distribution of the other units, with the same partition function.

        Args:
            names: One unit or several.

        Returns:
            A Markov network, since a unit that is summed out leaves a factor over all its neighbours.

        Raises:
            InvalidQuery: If a name is unknown, or if no unit would be left.
            TooLarge: If those factors would not fit `pgmbridge.settings`.

        Examples:
            >>> RBM([[2.0], [-1.0]]).sum_out("h0").scopes
            [('v0',), ('v1',), ('v0', 'v1')]
        """
        pairwise = MarkovNetwork.from_structure(self.variables, Network(self.structure.factors()), self.latent)
        return pairwise.sum_out(names)

    def energy(self, visible: Units, hidden: Units | None = None) -> float | Floats:
        """−(b·v + c·h + vᵀWh).

        Args:
            visible: The visible units' states: one case as a dict or a vector, or many as a DataFrame or a matrix.
            hidden: The hidden units' states, in the same forms. Without it, `visible` has every unit.

        Returns:
            A number for one case, and an array for many.

        Raises:
            InvalidQuery: If a unit's state is missing, or is neither 0 nor 1.

        Examples:
            >>> float(RBM([[2.0], [-1.0]], hidden_bias=[-1.0]).energy([1, 0], [1]))
            -1.0
        """
        count = len(self.visible_bias)
        if hidden is None:
            v, h = np.split(self._units(visible, slice(None)), [count], axis=-1)
        else:
            v = self._units(visible, slice(count))
            h = self._units(hidden, slice(count, None))
        if v.ndim == h.ndim == 2 and len(v) != len(h):
            raise InvalidQuery(f"The layers need as many rows as each other, but have {len(v)} and {len(h)}.")
        fields = v @ self.weights + self.hidden_bias
        return 0.0 - (self.structure.log_scale + v @ self.visible_bias + (fields * h).sum(axis=-1))

    def free_energy(self, visible: Units) -> float | Floats:
        """−log Σ_h exp(−energy), so that log P(v) = −free energy − log Z.

        Args:
            visible: The visible units' states: one case as a dict or a vector, or many as a DataFrame or a matrix.

        Returns:
            A number for one case, and an array for many.

        Raises:
            InvalidQuery: If a unit's state is missing, or is neither 0 nor 1.

        Examples:
            >>> RBM([[2.0], [-1.0]], hidden_bias=[-1.0]).free_energy([[0, 0], [1, 1]]).round(3).tolist()
            [-0.313, -0.693]
        """
        v = self._units(visible, slice(len(self.visible_bias)))
        fields = v @ self.weights + self.hidden_bias
        return 0.0 - (self.structure.log_scale + v @ self.visible_bias + softplus(fields).sum(axis=-1))

    def hidden_probabilities(self, visible: Units) -> Floats:
        """P(h_j = 1 | v) for each hidden unit.

        Args:
            visible: The visible units' states: one case as a dict or a vector, or many as a DataFrame or a matrix.

        Returns:
            A vector for one case, and a row each for many.

        Raises:
            InvalidQuery: If a unit's state is missing, or is neither 0 nor 1.

        Examples:
            >>> RBM([[2.0], [-1.0]], hidden_bias=[-1.0]).hidden_probabilities([1, 1]).tolist()
            [0.5]
        """
        return logistic(self._units(visible, slice(len(self.visible_bias))) @ self.weights + self.hidden_bias)

    def visible_probabilities(self, hidden: Units) -> Floats:
        """P(v_i = 1 | h) for each visible unit.

        Args:
            hidden: The hidden units' states: one case as a dict or a vector, or many as a DataFrame or a matrix.

        Returns:
            A vector for one case, and a row each for many.

        Raises:
            InvalidQuery: If a unit's state is missing, or is neither 0 nor 1.

        Examples:
            >>> RBM([[2.0], [-1.0]], hidden_bias=[-1.0]).visible_probabilities([1]).round(3).tolist()
            [0.881, 0.269]
        """
        return logistic(self._units(hidden, slice(len(self.visible_bias), None)) @ self.weights.T + self.visible_bias)

    def _units(self, data: Any, layer: slice) -> Floats:
        """The 0/1 states of a range of units: a vector for one case, and a row each for several."""
        domain = self.variables
        first = data[0] if isinstance(data, Sequence) and len(data) else data
        if not hasattr(first, "items"):
            domain = Domain(domain.ordered[layer])
            layer = slice(None)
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
    units: Sequence[Hashable]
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
