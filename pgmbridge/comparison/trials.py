"""Building one representation, or running one method on it, within a share of the time budget."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from pgmbridge.comparison import peer
from pgmbridge.comparison.choices import EXPLANATION, PEER
from pgmbridge.comparison.clock import Clock
from pgmbridge.comparison.records import APPROXIMATE, SAMPLERS, Representation, Row
from pgmbridge.comparison.wording import first_sentence
from pgmbridge.converters.cost import cost
from pgmbridge.converters.routes import route
from pgmbridge.core import costs
from pgmbridge.core.budget import format_count, settings
from pgmbridge.core.errors import ImpossibleEvidence, InvalidModel, PGMError, TooLarge
from pgmbridge.core.evidence import Given
from pgmbridge.models.model import Model

# Building large tables or circuits cannot be interrupted, so a share of time is also turned into a limit on memory.
_BYTES_PER_SECOND = 1e8
_LEAST_BYTES = 2e7
_LEAST_SECONDS = 2e-3
_TOLERANCE = 0.3  # of log Z, for a method whose `n` does not count draws
_OUT_OF_TIME = "The time budget ran out before its turn."


@dataclass(frozen=True)
class Trials:
    """What every run of one comparison has in common."""

    given: Given
    n: int
    seed: int
    clock: Clock

    def build(self, model: Model, kind: str, share: float) -> Representation:
        """The model as another kind, or the reason that it cannot be had in about `share` seconds."""
        if kind == model.kind:
            return Representation(kind, model)
        if share < _LEAST_SECONDS:
            return Representation(kind, status="out of time", reason=_OUT_OF_TIME)
        source = model

        def convert() -> Model:
            nonlocal source
            source = _fresh(model)
            return route(source, kind).run()

        try:
            with _limits(share):
                return Representation(kind, *self.clock.timed(convert))
        except TooLarge as error:
            reason = _too_large(error)
            with suppress(PGMError), _limits(share):
                predicted = cost(source, kind)
                size = f"{'' if predicted.exact else 'up to '}{format_count(predicted.size)} {predicted.unit}"
                width = "" if predicted.width is None else f", at width {predicted.width:,}"
                reason = f"Too large for the budget: it would have {size}{width}."
            return Representation(kind, status="too large", reason=reason)
        except PGMError as error:
            return Representation(kind, status="not applicable", reason=str(error))

    def run(self, representation: Representation, method: str, share: float, task: str = "marginals") -> Row:
        """A method's answer after at most about `share` seconds, or the reason that it has none."""
        model = representation.model
        row = Row(representation, method)
        assert model is not None
        if share < _LEAST_SECONDS:
            return _refused(row, "out of time", _OUT_OF_TIME)
        if method != "exact" and costs.seconds(logs=50 * model.size) > share:  # before it first looks at the clock
            return _refused(row, "out of time", f"Too little of the budget was left for {representation.size}.")
        try:
            row.result, row.seconds = self.clock.timed(lambda: self._ask(_fresh(model), task, method, share))
        except TooLarge as error:
            return _refused(row, "too large", _too_large(error))
        except ImpossibleEvidence as error:
            return _refused(row, "impossible", str(error))
        except peer.Failure as error:
            return _refused(row, "failed", str(error))
        except InvalidModel:
            raise
        except PGMError as error:
            return _refused(row, "not applicable", str(error))
        if row.diagnostics is not None:
            unfinished = row.figure("draws") < self.n if method in SAMPLERS else not row.diagnostics.converged
            row.detail = f"{row.diagnostics.problem} {row.diagnostics.how}".strip()
            row.cut_short = unfinished and row.diagnostics.seconds >= share
        return row

    def _ask(self, model: Model, task: str, method: str, share: float) -> Any:
        ask = getattr(model, task)
        if method == "exact":
            with settings.using(seconds=min(settings.seconds, share)):
                return ask(self.given)
        with _limits(share, progress=False):
            if method == PEER:
                return peer.marginals(model, self.given, share)
            if task == EXPLANATION:
                return ask(self.given, method=method, **({"seconds": share} if method == "search" else {}))
            goal = {"n": self.n} if method in APPROXIMATE else {"tolerance": _TOLERANCE}
            return ask(self.given, method, seed=self.seed, seconds=share, check=False, **goal)


def _fresh(model: Model) -> Model:
    """The same model without the plans and engines of earlier work, so that each timing includes its own."""
    return model.from_structure(model.variables, _uncached(model.structure), model.latent)


def _uncached(part: Any) -> Any:
    """A dataclass on the same arrays, without what its cached properties hold."""
    if not is_dataclass(part) or isinstance(part, type):
        return part
    return replace(part, **{field.name: _uncached(getattr(part, field.name)) for field in fields(part) if field.init})


def _limits(share: float, **others: Any) -> AbstractContextManager[None]:
    memory = min(settings.memory, max(_BYTES_PER_SECOND * share, _LEAST_BYTES))
    return settings.using(seconds=min(settings.seconds, math.ceil(share)), memory=memory, **others)


def _too_large(error: TooLarge) -> str:
    """What the work needs. The budget that the error goes on to name is a share that the user never set."""
    need, named, _ = str(error).partition(", and the budget")
    return f"{need}, which is over its share of the budget." if named else str(error)


def _refused(row: Row, status: str, reason: str) -> Row:
    row.status = status
    row.verdict = first_sentence(reason)
    row.detail = reason
    return row
