"""Evidence, from the user's labels to arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Bools, Floats, Ints
from pgmbridge.core.errors import ImpossibleEvidence, InvalidModel, InvalidQuery
from pgmbridge.core.events import allowed_intervals, allowed_states, is_event
from pgmbridge.core.labelled import Labelled
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.core.weights import as_weights

Given = Mapping[str, Any] | None


class Likelihood:
    """Soft evidence: how likely an observation is under each state of a variable.

    The weights multiply the model and need not sum to 1.

    Args:
        weights: One for each state, in their order or by label, where a state that is left out has weight 0. A dict,
            a Series and a query's result all go by label.

    Raises:
        InvalidQuery: If a weight is negative or not finite.

    Examples:
        >>> import pgmbridge as pb
        >>> blurred = pb.Likelihood({"yes": 0.8, "no": 0.2})
        >>> round(pb.catalog.asia().query("lung", given={"xray": blurred})["yes"], 3)
        0.163
    """

    def __init__(self, weights: ArrayLike | Mapping[Any, float]) -> None:
        self._weights = Labelled(weights, "The weights of a Likelihood", InvalidQuery)
        as_weights(self._weights.numbers, "The weights of a Likelihood", InvalidQuery)

    def on(self, variable: Variable) -> Floats:
        """Match the weights to a variable.

        Args:
            variable: A discrete variable of a model.

        Returns:
            The weights in the order of its states.

        Raises:
            InvalidQuery: If they do not fit its states.

        Examples:
            >>> Likelihood({"yes": 0.7}).on(Variable("rain", ("no", "yes"))).tolist()
            [0.0, 0.7]
        """
        weights = self._weights.on([variable])
        if not variable.states or weights.shape != (len(variable.states),):
            raise InvalidQuery(
                f"A Likelihood needs one weight per state: {variable.name!r} has {len(variable.states)} states, "
                f"and {weights.size} weights were given."
            )
        return weights

    def __repr__(self) -> str:
        labels = self._weights.labels
        weights = self._weights.numbers.ravel().tolist()
        return f"Likelihood({weights if labels is None else dict(zip(labels, weights, strict=True))})"


@dataclass(slots=True, eq=False)
class Evidence:
    """What is known about each variable.

    Attributes:
        values: Per variable, the position of its observed state or its observed number; NaN if it has neither.
        soft: The likelihood weights of the variables with soft evidence, whose `values` are NaN. A set of states is
            soft evidence of zeros and ones.
        ranges: For a continuous variable or a count whose value is NaN, the intervals that it lies in: disjoint
            rows of (least, greatest).
    """

    values: Floats
    soft: dict[int, Floats] = field(default_factory=dict)
    ranges: dict[int, Floats] = field(default_factory=dict)

    @classmethod
    def none(cls, count: int) -> Evidence:
        """No evidence on `count` variables."""
        values = np.empty(count)
        values.fill(np.nan)
        return cls(values)

    @classmethod
    def of(cls, domain: Domain, given: Given) -> Evidence:
        """The user's evidence, checked."""
        evidence = cls.none(len(domain.names))
        if given is None:
            return evidence
        if not isinstance(given, dict):
            if not hasattr(given, "items") or hasattr(given, "columns"):
                what = "a DataFrame: take one row" if hasattr(given, "columns") else repr(given)
                raise InvalidQuery(f"Evidence maps names to states, such as {{'rain': 'yes'}}, but it is {what}.")
            domain.positions(name for name, _ in given.items())  # a Series can repeat a name
        for name, value in given.items():
            position = domain.position(name)
            variable = domain.ordered[position]
            if (code := variable.find(value) if variable.states else None) is not None:
                evidence.values[position] = code
            elif isinstance(value, Likelihood):
                evidence.soft[position] = value.on(variable)
            elif is_event(value) and variable.states:
                evidence.soft[position] = allowed_states(variable, value)
            elif is_event(value):
                evidence.ranges[position] = allowed_intervals(variable, value)
            elif isinstance(value, list | np.ndarray) and np.shape(value):
                raise InvalidQuery(
                    f"The evidence on {name!r} is a list. For 'one of these' give a set, and for a weight on each "
                    "state a Likelihood."
                )
            elif not is_gap(value):
                evidence.values[position] = variable.encode(value)
        return evidence

    @property
    def observed(self) -> Bools:
        """Which variables have hard evidence."""
        return ~np.isnan(self.values)

    @property
    def softened(self) -> Ints:
        """The positions of the variables with soft evidence."""
        return np.array(list(self.soft), np.int64)

    @property
    def touched(self) -> Bools:
        """Which variables have evidence, of any kind."""
        touched = self.observed
        for variable in (*self.soft, *self.ranges):
            touched[variable] = True
        return touched

    def fixing(self, variables: Sequence[int] | Ints, values: ArrayLike) -> tuple[Evidence, float]:
        """This evidence with more variables observed, and the log of the soft weights that their values take."""
        fixed = self.values.copy()
        fixed[variables] = values
        settled = [v for v in self.soft if not np.isnan(fixed[v])]
        with np.errstate(divide="ignore"):
            log_weight = float(sum(np.log(self.soft[v][int(fixed[v])]) for v in settled))
        ranges = {v: intervals for v, intervals in self.ranges.items() if np.isnan(fixed[v])}
        for v in self.ranges.keys() - ranges.keys():
            if not np.any((self.ranges[v][:, 0] <= fixed[v]) & (fixed[v] <= self.ranges[v][:, 1])):
                log_weight = -math.inf
        return Evidence(fixed, {v: w for v, w in self.soft.items() if v not in settled}, ranges), log_weight

    def weigh(self, log_weight: Callable[[Evidence], float], variables: Ints, values: Floats) -> float:
        """The log weight of these values together with this evidence, from an engine's `log_weight`."""
        fixed, log_soft = self.fixing(variables, values)
        return log_weight(fixed) + log_soft


def is_gap(value: object) -> bool:
    """Whether this is None, NaN, or pandas' NA or NaT, none of which is evidence unless it is a state."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def impossible() -> ImpossibleEvidence:
    """The error for evidence of probability zero, for code that knows no labels. Models add the evidence itself."""
    return ImpossibleEvidence("The evidence has probability zero under this model.")


def no_distribution() -> InvalidModel:
    """The error for a model that has no weight even without evidence."""
    return InvalidModel("Every assignment has weight zero in this model, so it defines no distribution.")
