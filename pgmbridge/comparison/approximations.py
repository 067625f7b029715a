"""The closest model of each formalism within a size, as a part of a comparison. These hold other distributions."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

from pgmbridge.approximation.closest import closest, curve_of, exact_within, with_history
from pgmbridge.approximation.target import Target
from pgmbridge.comparison.records import Approximation, Representation, Study
from pgmbridge.comparison.scoring import Scale
from pgmbridge.comparison.wording import error_text, first_sentence
from pgmbridge.core.errors import PGMError
from pgmbridge.core.evidence import Given
from pgmbridge.core.jit import compiled_only
from pgmbridge.models.model import Model


@compiled_only
def approximations(study: Study, kinds: Sequence[str], max_size: int, given: Given, key: int) -> list[Approximation]:
    """One for each of these kinds. The three kinds of network would have the same factors, so the first serves all."""
    networks = [kind for kind in kinds if kind in ("bn", "mn", "fg")]
    target = Target(study.model, study.model.visible, key)
    found = []
    for kind in (kind for kind in kinds if kind not in networks[1:]):
        began = time.perf_counter()
        try:
            model, is_exact = _with_curve(target, kind, max_size)
        except PGMError as error:
            found.append(Approximation(Representation(kind), "absent", first_sentence(str(error))))
            continue
        form = Representation(kind, model, time.perf_counter() - began)
        if is_exact:
            found.append(Approximation(form, "good", f"exact, with {form.size}", 0.0, 0.0))
            continue
        _, kl = curve_of(model)[-1]
        largest = _largest_error(study, model, given)
        words = [f"approximate, with {form.size}", "KL unknown" if math.isnan(kl) else f"KL {kl:.2g} nats"]
        if not math.isnan(largest):
            words.append(f"largest {study.measure} of its marginals {error_text(largest)}")
        found.append(Approximation(form, "fair", "; ".join(words), kl, largest))
    return found


def _with_curve(target: Target, kind: str, max_size: int) -> tuple[Model, bool]:
    """The closest model and whether it is exact. Even then its history has the smaller ones, for the plot."""
    exact = exact_within(target.source, kind, max_size)
    if exact is None:
        return closest(target, kind, max_size), False
    try:
        curve = curve_of(closest(target, kind, exact.size - 1))
    except PGMError:
        curve = []
    return with_history(exact, [*curve, (exact.size, 0.0)]), True


def _largest_error(study: Study, model: Model, given: Given) -> float:
    """How far the model's exact marginals are from the study's reference; NaN if either cannot be had."""
    if study.reference is None or study.reference.values is None:
        return math.nan
    scale = Scale.of(study.model, given)
    try:
        values = scale.values(model.marginals(given), model.variables)
    except PGMError:
        return math.nan
    return float(scale.differences(values, study.reference.values).max())
