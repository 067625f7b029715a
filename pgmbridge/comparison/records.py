"""What a comparison records: a study of each model, its representations, and a row for each method on each."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pgmbridge import sampling
from pgmbridge.comparison.choices import CLOSEST, EXPLANATION, LOG_PARTITION, PEER, PUBLISHED
from pgmbridge.comparison.published import Published
from pgmbridge.converters.cost import UNITS
from pgmbridge.converters.routes import KINDS
from pgmbridge.core.arrays import Floats, Ints, offsets, owners, spans
from pgmbridge.core.budget import format_count
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.results import Marginals
from pgmbridge.core.variables import Domain
from pgmbridge.models.model import Model

APPROXIMATE = tuple(name for name, method in sampling.METHODS.items() if "posterior" in method.jobs)
SAMPLERS = tuple(name for name in APPROXIMATE if sampling.METHODS[name].is_sampler)
METHODS = ("exact", *APPROXIMATE)
TITLES = {"exact": "exact inference", PEER: PEER} | {name: method.title for name, method in sampling.METHODS.items()}

TASKS = {LOG_PARTITION: "Log Z", EXPLANATION: "Log weight of the most probable explanation"}
HEADINGS = TASKS | {CLOSEST: "The closest models that fit"}
AGREEMENT = 1e-8
"""Exact answers must be this close."""

TONES = {
    "exact": "good", "converged": "good", "agrees": "good",
    "rough": "fair", "biased": "fair", "unchecked": "fair",
    "wrong": "bad", "not converged": "bad", "failed": "bad",
    "too large": "absent", "not applicable": "absent", "out of time": "absent", "impossible": "absent",
}  # fmt: skip
"""Every status that a row can have, with how it is coloured."""


class Scale:
    """The numbers that are scored: each state's probability, and then the mean and the standard deviation of each
    continuous variable or count. Differences in those two are measured in the reference's standard deviations."""

    def __init__(self, model: Model, given: Given) -> None:
        """Over the unobserved variables that are not latent or, if there are none, over the latent ones."""
        self._domain = domain = model.variables
        observed = set(np.array(domain.names, object)[Evidence.of(domain, given).observed])
        visible, latent = ([name for name in part if name not in observed] for part in (model.visible, model.latent))
        self.names = names = visible or latent or domain.names
        self._discrete = [name for name in names if domain[name].states]
        self._numeric = [name for name in names if not domain[name].states]
        self.states = sum(len(domain[name].states) for name in self._discrete)

    def columns(self, domain: Domain) -> Ints:
        """Where the scored states are in a flat posterior over `domain`."""
        positions = np.array(domain.positions(self._discrete), np.int64)
        return spans(domain.state_start[positions], domain.cards[positions])

    def values(self, marginals: Marginals, domain: Domain) -> Floats:
        moments = [x for name in self._numeric for x in (marginals[name].mean, marginals[name].std)]
        return np.append(marginals.posterior.flat[self.columns(domain)], moments)

    def differences(self, values: Floats, reference: Floats) -> Floats:
        differences = np.abs(values - reference)
        deviations = reference[self.states + 1 :: 2]
        differences[self.states :] /= np.repeat(np.where(deviations > 0, deviations, 1), 2)
        return differences

    @cached_property
    def owners(self) -> Ints:
        """For each number, which of the variables it belongs to."""
        return owners(offsets([len(self._domain[name].states) or 2 for name in (*self._discrete, *self._numeric)]))

    def describe(self, at: int) -> str:
        """One of the numbers, in the user's terms."""
        for name in self._discrete:
            if at < len(states := self._domain[name].states):
                return f"{name}={states[at]}"
            at -= len(states)
        return f"the {'spread' if at % 2 else 'mean'} of {self._numeric[at // 2]}"


@dataclass(eq=False)
class Representation:
    """A model in one formalism. If it could not be built, `model` is None, and `status` and `reason` say why.

    Attributes:
        seconds: The time of the conversion; NaN for the model as it was given.
    """

    kind: str
    model: Model | None = None
    seconds: float = math.nan
    status: str = ""
    reason: str = ""

    @property
    def title(self) -> str:
        """Its name in a sentence."""
        return "RBM" if self.kind == "rbm" else "SPN" if self.kind == "spn" else KINDS[self.kind].title

    @property
    def heading(self) -> str:
        title = KINDS[self.kind].title
        return title[0].upper() + title[1:]

    @property
    def size(self) -> str:
        return "" if self.model is None else f"{format_count(self.model.size)} {UNITS[self.kind]}"


@dataclass(eq=False)
class Row:
    """One method on one representation. A figure that it lacks is NaN.

    Attributes:
        result: The answer, even if the run did not converge. None if it gave none, and then `verdict` says why.
        detail: The method's own account of its run, or the whole of the reason.
        values: The numbers of the result that are scored.
        largest: The largest difference from the study's reference, which is at the state `worst`.
        curve: The draws, the seconds and the largest difference at several stages of the run.
        cut_short: Whether the time budget stopped it.
    """

    representation: Representation
    method: str
    status: str = ""
    verdict: str = ""
    detail: str = ""
    result: Any = None
    seconds: float = math.nan
    cut_short: bool = False
    values: Floats | None = None
    largest: float = math.nan
    mean: float = math.nan
    worst: str = ""
    curve: list[tuple[float, float, float]] = field(default_factory=list)

    @property
    def diagnostics(self) -> Any:
        return getattr(self.result, "diagnostics", None)

    @property
    def value(self) -> float:
        """For the other tasks than marginals: the log Z, or the log weight of the explanation."""
        return math.nan if self.result is None else float(getattr(self.result, "log_weight", self.result))

    @property
    def converged(self) -> bool:
        return self.diagnostics is None or self.diagnostics.converged

    @property
    def tone(self) -> str:
        return TONES[self.status]

    @property
    def ess_per_second(self) -> float:
        return self.figure("ess") / self.seconds

    def figure(self, name: str) -> float:
        """A number from the diagnostics."""
        value = getattr(self.diagnostics, name, None)
        return math.nan if value is None else float(value)


@dataclass(eq=False)
class Study:
    """All that was run for one model.

    Attributes:
        reference: The row that the others are measured against: a published or an exact one if there is any.
        tasks: For each other task than marginals, its rows on the model as it was given. Those of the closest models
            have the model as their representation, and no result.
    """

    name: str
    model: Model
    given: Given
    scale: Scale
    representations: list[Representation] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    reference: Row | None = None
    published: Published = field(default_factory=Published)
    tasks: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def closest(self) -> list[Model]:
        return [row.representation.model for row in self.tasks.get(CLOSEST, ()) if row.representation.model is not None]

    @property
    def is_exact(self) -> bool:
        return self.reference is not None and self.reference.method in ("exact", PUBLISHED)

    @property
    def agreement(self) -> float:
        """How close to the reference an exact answer must be."""
        return AGREEMENT + self.published.marginals_rounding

    @property
    def measure(self) -> str:
        """What a difference from the reference is called."""
        return "error" if self.is_exact else "gap"

    def on(self, representation: Representation) -> list[Row]:
        return [row for row in self.rows if row.representation is representation]

    def answered(self, *methods: str) -> list[Row]:
        """The rows of these methods that have an answer."""
        return [row for row in self.rows if row.method in methods and row.values is not None]
