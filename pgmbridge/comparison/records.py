"""What a comparison records: a study of each model, its representations, and a row for each method on each."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pgmbridge import sampling
from pgmbridge.comparison.choices import EXPLANATION, LOG_PARTITION, PEER, PUBLISHED
from pgmbridge.comparison.published import Published
from pgmbridge.converters.cost import UNITS
from pgmbridge.converters.routes import KINDS
from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import format_count
from pgmbridge.core.results import Marginals
from pgmbridge.models.model import Model

APPROXIMATE = tuple(name for name, method in sampling.METHODS.items() if "posterior" in method.jobs)
SAMPLERS = tuple(name for name in APPROXIMATE if sampling.METHODS[name].is_sampler)
METHODS = ("exact", *APPROXIMATE)
TITLES = {"exact": "exact inference", PEER: PEER} | {name: method.title for name, method in sampling.METHODS.items()}

TASKS = {LOG_PARTITION: "Log Z", EXPLANATION: "Log weight of the most probable explanation"}
AGREEMENT = 1e-8
"""Exact answers must be this close."""

TONES = {
    "exact": "good", "converged": "good", "agrees": "good",
    "rough": "fair", "biased": "fair", "unchecked": "fair",
    "wrong": "bad", "not converged": "bad", "failed": "bad",
    "too large": "absent", "not applicable": "absent", "out of time": "absent", "impossible": "absent",
}  # fmt: skip
"""Every status that a row can have, with how it is coloured."""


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


class Approximation(NamedTuple):
    """The closest model of one formalism within a size. `largest` is the largest error of its exact marginals."""

    form: Representation
    tone: str
    verdict: str
    kl: float = math.nan
    largest: float = math.nan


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
        tasks: For each other task than marginals, its rows on the model as it was given.
    """

    name: str
    model: Model
    representations: list[Representation] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    reference: Row | None = None
    published: Published = field(default_factory=Published)
    tasks: dict[str, list[Row]] = field(default_factory=dict)
    approximations: list[Approximation] = field(default_factory=list)

    @property
    def is_exact(self) -> bool:
        return self.reference is not None and self.reference.method in ("exact", PUBLISHED)

    @property
    def answer(self) -> Marginals:
        """The marginals of the reference, in a study that has one."""
        assert self.reference is not None
        return self.reference.result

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
