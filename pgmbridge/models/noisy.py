"""Noisy-OR and noisy-MAX: causes that act independently, in place of a table that doubles with each."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats
from pgmbridge.core.dag import TEST, DagBuilder
from pgmbridge.core.diagrams import MAXIMUM
from pgmbridge.core.errors import InvalidModel, listing
from pgmbridge.core.labelled import by_labels
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import as_distribution
from pgmbridge.models.nodes import Node


class NoisyMax(Node):
    """A variable that is the highest of several independent draws: one for each cause, and one for the leak.

    It stands in for a table in a `BayesianNetwork`, and names its own parents. Its size is linear in their number.

    Args:
        causes: For each parent, a table with a row for each of its states: the distribution of the variable if that
            cause acted alone. A state that a labelled table leaves out has no effect.
        leak: The distribution of the variable if no cause acts. By default it is then in its lowest state.
        reverse: Whether the variable's first state is its highest, as in GeNIe. By default the last is.

    Raises:
        InvalidModel: If `causes` is not a mapping by name. The network checks that the rows are distributions.

    Examples:
        >>> import pgmbridge as pb
        >>> states = {"flu": ["no", "yes"], "cold": ["no", "yes"], "fever": ["none", "mild", "high"]}
        >>> fever = pb.NoisyMax({"flu": {"yes": [0.1, 0.3, 0.6]}, "cold": {"yes": [0.5, 0.4, 0.1]}})
        >>> bn = pb.BayesianNetwork(states, tables={"flu": [0.9, 0.1], "cold": [0.7, 0.3], "fever": fever})
        >>> round(bn.query("fever", given={"flu": "yes", "cold": "yes"})["high"], 9)
        0.64
    """

    def __init__(self, causes: Mapping[str, Any], leak: ArrayLike | None = None, reverse: bool = False) -> None:
        if not hasattr(causes, "items") or hasattr(causes, "columns"):
            raise InvalidModel(f"A {type(self).__name__} takes its causes as a mapping by name, not {causes!r}.")
        self.causes = dict(causes.items())
        if len(self.causes) < len(causes):
            raise InvalidModel(f"A {type(self).__name__} must not name a cause twice.")
        self.leak = leak
        self.reverse = bool(reverse)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {listing(self.causes) or 'no cause'}>"

    def _add_to(self, builder: DagBuilder, domain: Domain, position: int) -> int:
        """Add the nodes for the variable at this position, and return their root."""
        own = domain.ordered[position]
        where = f"the {type(self).__name__} of {own.name!r}"
        if not own.states:
            raise InvalidModel(f"In {where}: the variable must be discrete, and it is {own.kind}.")
        lowest = len(own.states) - 1 if self.reverse else 0
        no_effect = np.eye(1, len(own.states), lowest)[0]

        def leaf(row: Floats, what: str) -> int:
            if row.any() and not np.array_equal(row, no_effect):
                return builder.categorical(position, as_distribution(row, what))
            return builder.indicator(position, lowest)

        children = [leaf(self._leak(own, what := f"In {where}: the leak"), what)]
        for cause in domain.declared(self.causes, where):
            if cause == position:
                raise InvalidModel(f"In {where}: a variable cannot be its own cause.")
            variable = domain.ordered[cause]
            rows = self._rows(variable, own, what := f"In {where}: the effect of {variable.name!r}")
            children.append(builder.node(TEST, [leaf(row, what) for row in rows], cause))
        return builder.node(MAXIMUM, children, at=int(self.reverse)) if self.causes else children[0]

    def _leak(self, own: Variable, what: str) -> Floats:
        return np.zeros(len(own.states)) if self.leak is None else by_labels(self.leak, [own], what)

    def _rows(self, cause: Variable, own: Variable, what: str) -> Floats:
        return by_labels(self.causes[cause.name], [cause, own], what)


class NoisyOr(NoisyMax):
    """A binary variable that is on if any of its causes turns it on. A variable's second state is "on".

    It stands in for a table in a `BayesianNetwork`, and names its own parents. Its size is linear in their number.

    Args:
        strengths: For each parent, the probability that it turns the variable on if it is on itself. For a parent
            with other states, give such a probability for each state, as a list or by label.
        leak: The probability that the variable is on though no cause turns it on.

    Raises:
        InvalidModel: If `strengths` is not a mapping by name. The network checks that they are probabilities.

    Examples:
        >>> import pgmbridge as pb
        >>> states = dict.fromkeys(["burglary", "quake", "alarm"], ["no", "yes"])
        >>> alarm = pb.NoisyOr({"burglary": 0.9, "quake": 0.3}, leak=0.01)
        >>> bn = pb.BayesianNetwork(states, tables={"burglary": [0.99, 0.01], "quake": [0.98, 0.02], "alarm": alarm})
        >>> round(bn.query("alarm", given={"burglary": "yes", "quake": "yes"})["no"], 9)
        0.0693
    """

    def __init__(self, strengths: Mapping[str, Any], leak: float = 0.0) -> None:
        super().__init__(strengths, leak)

    def _leak(self, own: Variable, what: str) -> Floats:
        if len(own.states) != 2:
            raise InvalidModel(f"A NoisyOr needs two states, and {own.name!r} has {len(own.states)}. Use a NoisyMax.")
        return _off_and_on(by_labels(self.leak, [], what), what)

    def _rows(self, cause: Variable, own: Variable, what: str) -> Floats:
        strength = self.causes[cause.name]
        if isinstance(strength, Real) and len(cause.states) != 2:
            raise InvalidModel(f"{what} needs a probability for each of its states, since it is not binary.")
        return _off_and_on(by_labels([0, strength] if isinstance(strength, Real) else strength, [cause], what), what)


def _off_and_on(strengths: Floats, what: str) -> Floats:
    if not ((strengths >= 0) & (strengths <= 1)).all():
        raise InvalidModel(f"{what} must be a probability, from 0 to 1.")
    return np.stack([1 - strengths, strengths], axis=-1)
