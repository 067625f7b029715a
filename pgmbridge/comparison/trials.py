"""Building one representation, or running one method on it, within a share of the time budget."""

from __future__ import annotations

import math
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

from pgmbridge.comparison import peer
from pgmbridge.comparison.choices import EXPLANATION, PEER
from pgmbridge.comparison.clock import Clock
from pgmbridge.comparison.records import APPROXIMATE, SAMPLERS, Representation, Row
from pgmbridge.comparison.wording import first_sentence
from pgmbridge.converters.routes import route
from pgmbridge.core import costs
from pgmbridge.core.budget import settings
from pgmbridge.core.errors import ImpossibleEvidence, InvalidModel, PGMError, TooLarge
from pgmbridge.core.evidence import Given
from pgmbridge.models.model import Model

# Building large tables or circuits cannot be interrupted, so a share of time is also turned into a limit on memory.
_BYTES_PER_SECOND = 1e8
_LEAST_BYTES = 2e7
_LEAST_SECONDS = 2e-3
_TOLERANCE = 0.3  # of log Z, for a method whose `n` does not count draws


class _OutOfTime(PGMError):
    """A share of the budget is too short to begin."""


_STATUSES = {_OutOfTime: "out of time", TooLarge: "too large", ImpossibleEvidence: "impossible", peer.Failure: "failed"}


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
        try:
            _require_time(share)
            with _limits(share):
                return Representation(kind, *self.clock.timed(lambda: route(_fresh(model), kind).run()))
        except PGMError as error:
            return Representation(kind, status=_status(error), reason=_reason(error))

    def run(self, representation: Representation, method: str, share: float, task: str = "marginals") -> Row:
        """A method's answer after at most about `share` seconds, or the reason that it has none."""
        model = representation.model
        assert model is not None
        try:
            _require_time(share)
            if method != "exact" and costs.seconds(logs=50 * model.size) > share:  # before it first looks at the clock
                raise _OutOfTime(f"Too little of the budget was left for {representation.size}.")
            result, seconds = self.clock.timed(lambda: self._ask(_fresh(model), task, method, share))
        except InvalidModel:
            raise
        except PGMError as error:
            return refused(representation, method, error)
        row = Row(representation, method, result=result, seconds=seconds)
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


def _require_time(share: float) -> None:
    if share < _LEAST_SECONDS:
        raise _OutOfTime("The time budget ran out before its turn.")


def refused(representation: Representation, method: str, error: PGMError) -> Row:
    """The row of a method that gave no answer."""
    return Row(representation, method, _status(error), first_sentence(_reason(error)), _reason(error))


def _status(error: PGMError) -> str:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), "not applicable")


def _reason(error: PGMError) -> str:
    """The message, but for the budget that it may go on to name, which is a share that the user never set."""
    need, named, _ = str(error).partition(", and the budget")
    return f"{need}, which is over its share of the budget." if named else need
