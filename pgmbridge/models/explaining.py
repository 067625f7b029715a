"""The labels around the search for most probable assignments: the work of `Model.mpe` and `Model.explanations`."""

from __future__ import annotations

import math
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import settings
from pgmbridge.core.costs import Allowance
from pgmbridge.core.errors import (
    ImpossibleEvidence,
    InvalidQuery,
    TooLarge,
    check_amount,
    check_choice,
    check_count,
    listing,
)
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.results import Explanation
from pgmbridge.core.variables import Names
from pgmbridge.inference.optimum import Optimum, unproved
from pgmbridge.models.queries import impossible, normalizable

if TYPE_CHECKING:
    from pgmbridge.models.model import Model

MPE_METHODS = ("exact", "search", "local-search", "max-product")

_BRIEF_SEARCH = 0.05  # the predicted seconds of "local-search"


class Explainer:
    """One question: the evidence, and the variables to maximise over."""

    def __init__(self, model: Model, given: Given, over: Names | None) -> None:
        self._model = model
        self._given = given
        self._evidence = Evidence.of(model.variables, given)
        wanted = np.array(model.variables.asked(model.visible if over is None else over), dtype=np.int64)
        self._free = wanted[~self._evidence.observed[wanted]]
        self._listed = self._free if over is None else wanted

    def best(self, method: str, seconds: float | None) -> Explanation:
        check_choice("method", method, MPE_METHODS)
        if seconds is not None:
            check_amount("seconds", seconds, positive=True)
            if method not in ("exact", "search"):
                raise InvalidQuery(f"The method {method!r} takes no `seconds`. Use method='search'.")
            allowance = Allowance(seconds, by_clock=True)
        else:
            allowance = Allowance(_BRIEF_SEARCH if method == "local-search" else None, insists=method == "exact")
        engine = self._model.engine
        try:
            if method == "max-product":
                values, is_sure = engine.max_product(self._free, self._evidence)
                optimum = engine.weighed(self._free, values, self._evidence, gap=0.0 if is_sure else math.inf)
            else:
                optimum = engine.search(self._free, self._evidence, allowance)
        except ImpossibleEvidence:
            raise impossible(self._model.variables, self._given) from None
        if optimum.log_weight == -math.inf:
            raise TooLarge(f"{unproved(optimum, allowance)} Allow more `seconds`.")
        if method == "exact" and not optimum.is_proved:
            advice = "It is this error's `result`, and method='search' returns it without a proof."
            raise TooLarge(f"{unproved(optimum, allowance)} {advice}", self._labelled(optimum))
        return self._labelled(optimum)

    def ranked(self, k: int) -> list[Explanation]:
        check_count("k", k)
        domain = self._model.variables
        if numbers := [domain.names[v] for v in self._free.tolist() if not domain.cards[v]]:
            raise InvalidQuery(
                f"Only assignments of discrete variables can be ranked. Observe {listing(numbers)}, or name the "
                "discrete ones in `over`."
            )
        allowance = Allowance(settings.seconds / 10, insists=True)
        found: list[Explanation] = []
        try:
            for values, log_weight in islice(self._model.engine.ranked(self._free, self._evidence, allowance), k):
                found.append(self._labelled(Optimum.proved(values, log_weight)))
        except ImpossibleEvidence:
            raise impossible(self._model.variables, self._given) from None
        except TooLarge as error:
            raise TooLarge(f"{error} This error's `result` lists the {len(found)} best.", found) from None
        return found

    def _labelled(self, optimum: Optimum) -> Explanation:
        known = self._evidence.values.copy()
        known[self._free] = optimum.values
        variables = self._model.variables.ordered
        assignment = {variables[i].name: variables[i].decode(known[i]) for i in self._listed.tolist()}
        normalize = partial(self._log_prob, optimum.values, optimum.log_weight)
        return Explanation(assignment, optimum.log_weight, optimum.bound, normalize)

    def _log_prob(self, values: Floats, log_weight: float) -> float:
        engine = normalizable(self._model.engine)
        if engine is not self._model.engine:
            log_weight = engine.weighed(self._free, values, self._evidence).log_weight
        return log_weight - engine.log_partition
