"""The closest model of each formalism within a size, as a part of a comparison. These hold other distributions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

from pgmbridge.approximation.closest import closest, curve_of, exact_within, with_history
from pgmbridge.approximation.target import Target
from pgmbridge.comparison.records import Representation, Row, Study
from pgmbridge.comparison.trials import refused
from pgmbridge.comparison.wording import capital, error_text
from pgmbridge.core.errors import PGMError
from pgmbridge.core.jit import compiled_only
from pgmbridge.models.model import Model


@compiled_only
def approximations(study: Study, kinds: Sequence[str], max_size: int, key: int) -> list[Row]:
    """A row for each kind. The three kinds of network would have the same factors, so the first serves all."""
    networks = [kind for kind in kinds if kind in ("bn", "mn", "fg")]
    target = Target(study.model, study.model.visible, key)
    return [_row(study, target, kind, max_size) for kind in kinds if kind not in networks[1:]]


def _row(study: Study, target: Target, kind: str, max_size: int) -> Row:
    try:
        model, is_exact = _with_curve(target, kind, max_size)
    except PGMError as error:
        form = Representation(kind)
        return refused(form, capital(form.title), error)
    form = Representation(kind, model)
    if is_exact:
        return Row(form, capital(form.title), "exact", f"exact, with {form.size}", largest=0.0)
    _, kl = curve_of(model)[-1]
    words = [f"approximate, with {form.size}", "KL unknown" if math.isnan(kl) else f"KL {kl:.2g} nats"]
    largest = math.nan
    if study.reference is not None and study.reference.values is not None:
        with suppress(PGMError):
            values = study.scale.values(model.marginals(study.given), model.variables)
            largest = float(study.scale.differences(values, study.reference.values).max())
            words.append(f"largest {study.measure} of its marginals {error_text(largest)}")
    return Row(form, capital(form.title), "biased", "; ".join(words), largest=largest)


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
