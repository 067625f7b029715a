"""The approximate methods by name, as the models call them.

Every method takes `check=False`, which returns a result that has not converged in place of raising `NotConverged`.
"""

from __future__ import annotations

import functools
import inspect
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmbridge.core.data import decode
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, NotConverged, check_choice, listing
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.results import Marginals
from pgmbridge.core.variables import Domain
from pgmbridge.inference.engine import Engine
from pgmbridge.sampling import ancestral, annealing, loopy, mean_field
from pgmbridge.sampling.gibbs import run as gibbs
from pgmbridge.sampling.questions import Question
from pgmbridge.sampling.reports import Diagnostics, Estimate

if TYPE_CHECKING:
    import pandas as pd

Function = Callable[..., tuple[Any, Diagnostics]]


@dataclass(frozen=True)
class Method:
    """An approximate method: what it does, and its function for each job that it can do."""

    summary: str
    posterior: Function | None = None
    draws: Function | None = None
    log_partition: Function | None = None

    def options(self, job: str = "posterior") -> tuple[str, ...]:
        """The options that it takes for "posterior", "draws" or "log_partition"."""
        return (*_keywords(getattr(self, job)), "check")


METHODS = {
    "ancestral": Method(
        "Draws parents first, with likelihood weighting", ancestral.posterior, ancestral.draws, ancestral.log_partition
    ),
    "gibbs": Method("Gibbs sampling with tied variables in blocks", gibbs.posterior, gibbs.draws),
    "single-site-gibbs": Method(
        "The textbook Gibbs sampler, one variable at a time",
        functools.partial(gibbs.posterior, blocks=(), block_entries=None),
        functools.partial(gibbs.draws, blocks=(), block_entries=None),
    ),
    "loopy": Method("Loopy belief propagation", loopy.posterior, None, loopy.log_partition),
    "mean-field": Method("Mean field, a lower bound on log Z", mean_field.posterior, None, mean_field.log_partition),
    "ais": Method("Annealed importance sampling", log_partition=annealing.log_partition),
}

_JOBS = {"posterior": "give marginals", "draws": "draw samples", "log_partition": "estimate a partition function"}


def marginals(engine: Engine, domain: Domain, evidence: Evidence, method: str, **options: Any) -> Marginals:
    """Every variable's approximate posterior."""
    question = Question(engine, domain, evidence)
    return _run(method, "posterior", options, question.answer, question)


def joint(
    engine: Engine, domain: Domain, targets: Sequence[int], evidence: Evidence, method: str, **options: Any
) -> Any:
    """The approximate posterior of some variables together, as a `Table` or a `Mixture`."""
    question = Question(engine, domain, evidence, targets)
    return _run(method, "posterior", options, question.answer, question)


def log_partition(engine: Engine, domain: Domain, evidence: Evidence, method: str, **options: Any) -> Estimate:
    """An estimate of the log of the weight that agrees with the evidence."""
    try:
        return _run(method, "log_partition", options, Estimate, Question(engine, domain, evidence))
    except ImpossibleEvidence:
        return Estimate(-math.inf, Diagnostics(domain, method, "The evidence is impossible.", error=0.0))


def draws(
    engine: Engine,
    domain: Domain,
    count: int,
    evidence: Evidence,
    method: str,
    rng: np.random.Generator,
    **options: Any,
) -> pd.DataFrame:
    """Unweighted draws, as a DataFrame with the attribute `diagnostics`."""

    def labelled(cells: Any, diagnostics: Diagnostics) -> pd.DataFrame:
        frame = decode(domain, cells)
        vars(frame)["diagnostics"] = diagnostics
        return frame

    return _run(method, "draws", options, labelled, Question(engine, domain, evidence), count, rng)


def _run(
    name: str, job: str, options: dict[str, Any], label: Callable[[Any, Diagnostics], Any], *arguments: Any
) -> Any:
    began = time.perf_counter()
    check_choice("method", name, ["exact", *METHODS])
    if (function := getattr(METHODS[name], job)) is None:
        able = [other for other, method in METHODS.items() if getattr(method, job)]
        raise InvalidQuery(f"The method {name!r} does not {_JOBS[job]}. Choose from {listing(['exact', *able])}.")
    valid = METHODS[name].options(job)
    options = {
        key: value for key, value in options.items() if value is not None and (key in valid or key not in ("n", "seed"))
    }
    for key in options:
        check_choice(f"option for the method {name!r}:", key, valid)
    check = options.pop("check", True)
    numbers, diagnostics = function(*arguments, **options)
    diagnostics.method, diagnostics.seconds = name, time.perf_counter() - began
    result = label(numbers, diagnostics)
    if check and not diagnostics.converged:
        raise NotConverged(f"The method {name!r} did not converge. {diagnostics.problem}", result)
    return result


@functools.cache
def _keywords(function: Function) -> tuple[str, ...]:
    """A function's keyword-only parameters, less those that a method has settled."""
    parameters, settled = inspect.signature(function).parameters.values(), getattr(function, "keywords", {})
    return tuple(p.name for p in parameters if p.kind == p.KEYWORD_ONLY and p.name not in settled)
