"""How far each answer is from the reference, and the verdict on it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from pgmbridge.comparison.choices import PEER, PUBLISHED
from pgmbridge.comparison.records import METHODS, SAMPLERS, Row, Scale, Study
from pgmbridge.comparison.wording import error_text
from pgmbridge.core.arrays import Floats

NOTICEABLE = 0.05
"""An error of this size would change what a reader concludes."""

_SLACK = 1.5  # a bound holds 99 times in 100, so among many rows one may pass it by a little
_MOMENT_SLACK = 4  # the bound is on probabilities, and a mean in standard deviations errs about twice as much
_STUCK_DRAWS = 2000  # with fewer, chains may have stood still by chance


def score(study: Study) -> None:
    """Choose the study's reference, and fill in the differences, the curve and the verdict of each row that ran."""
    ran = [row for row in study.rows if row.result is not None]
    for row in ran:
        _read(row, study.scale)
    study.reference = reference = _reference(study)
    for row in ran:
        if row.values is not None and reference is not None and (study.is_exact or row is not reference):
            _measure(row, reference, study.scale)
        if not row.status:
            row.status, row.verdict = _verdict(row, study)


def representatives(study: Study) -> list[Row]:
    """One answer for each method: the first that converged, or else the first."""
    groups = filter(None, (study.answered(method) for method in (*METHODS, PEER)))
    return [min(rows, key=lambda row: not row.converged) for rows in groups]


def largest_difference(a: Row, b: Row, scale: Scale) -> float:
    assert a.values is not None
    assert b.values is not None
    return float(scale.differences(a.values, b.values).max())


def is_stuck(row: Row) -> bool:
    """Whether chains stayed in different states throughout a fair number of draws."""
    return row.figure("rhat") == math.inf and row.figure("draws") >= _STUCK_DRAWS


def disputed(scale: Scale, rows: Sequence[Row], most: int) -> list[tuple[str, list[float], list[bool]]]:
    """The variables on which these rows differ most from the first, each at its most disputed state.

    Each has that state in words, every row's value for it, and whether that value is noticeably off.
    """
    values = np.array([row.values for row in rows])
    differences = np.array([scale.differences(own, values[0]) for own in values])
    largest = differences.max(axis=0)
    found = []
    for _ in range(min(most, len(scale.names))):
        at = _peak(largest)
        found.append((scale.describe(at), values[:, at].tolist(), (differences[:, at] > NOTICEABLE).tolist()))
        largest[scale.owners == scale.owners[at]] = -1
    return found


def _peak(differences: Floats) -> int:
    """The first of the largest. A binary variable's two states tie, and rounding should not choose between them."""
    return int(np.flatnonzero(differences >= differences.max() * (1 - 1e-9))[0])


def _read(row: Row, scale: Scale) -> None:
    model = row.representation.model
    assert model is not None
    if not all(name in model.variables for name in scale.names):
        row.status = "not applicable"
        row.verdict = "The conversion summed out the variables that are compared."
    elif np.isfinite(values := scale.values(row.result, model.variables)).all():
        row.values = values


def _reference(study: Study) -> Row | None:
    """A published or exact row, or the converged sampler with the least error bound, or the most central answer."""
    if exact := study.answered(PUBLISHED) or study.answered("exact"):
        return exact[0]
    if trusted := [row for row in study.answered(*SAMPLERS) if row.converged]:
        return min(trusted, key=lambda row: row.figure("error"))
    rows = representatives(study)
    return min(rows, key=lambda row: sum(largest_difference(other, row, study.scale) for other in rows), default=None)


def _measure(row: Row, reference: Row, scale: Scale) -> None:
    assert row.values is not None
    assert reference.values is not None
    differences = scale.differences(row.values, reference.values)
    row.largest = float(differences.max())
    row.mean = float(differences.mean())
    row.worst = scale.describe(_peak(differences)) if row.largest else ""
    if row.diagnostics is None:
        return
    if scale.states:  # checkpoints hold the discrete states alone
        columns = scale.columns(row.diagnostics.variables)
        truth = reference.values[: scale.states]
        row.curve = [
            (draws if row.method in SAMPLERS else math.nan, seconds, float(np.abs(estimate[columns] - truth).max()))
            for draws, seconds, estimate in row.diagnostics.checkpoints
        ]
    if row.method not in SAMPLERS or not row.curve:
        row.curve.append((row.figure("draws"), row.seconds, row.largest))


def _verdict(row: Row, study: Study) -> tuple[str, str]:
    reference = study.reference
    if row.cut_short and row.diagnostics.chains and math.isnan(row.figure("rhat")):
        return "out of time", "too few draws in the time allowed"
    if not row.converged or row.values is None or reference is None or reference.values is None:
        return "not converged", _symptom(row)
    if not study.is_exact and (row is reference or not reference.converged or reference.method not in SAMPLERS):
        verdict = "the yardstick for the others" if row is reference else "converged, with nothing to check it"
        return "unchecked", verdict
    bound = row.figure("error") if row.method in SAMPLERS else 0.0
    of_states = float(np.abs(row.values - reference.values)[: study.scale.states].max(initial=0))
    if not study.is_exact:
        if of_states <= (margin := bound + reference.figure("error")) and row.largest <= _MOMENT_SLACK * margin:
            return "agrees", f"agrees, within a margin of ±{error_text(margin)}"
        return "unchecked", f"differs, most at {row.worst}"
    if row.method not in SAMPLERS:
        if row.largest <= study.agreement:
            return "exact", "exact: the reference" if row is reference else "exact: agrees with the reference"
        if row.largest > NOTICEABLE or row.method in ("exact", PEER):
            return "wrong", f"wrong, most at {row.worst}"
        return "biased", f"slightly biased, most at {row.worst}"
    if of_states > _SLACK * bound + study.agreement or row.largest > max(_MOMENT_SLACK * bound, NOTICEABLE):
        return "wrong", f"wrong, though it claims ±{error_text(bound)}"
    if max(bound, row.largest) > NOTICEABLE:
        return "rough", f"rough: it claims only ±{error_text(bound)}" if bound > NOTICEABLE else f"rough at {row.worst}"
    if of_states > bound + study.agreement:
        return "rough", f"just outside its bound of ±{error_text(bound)}"
    return "converged", f"right, within its bound of ±{error_text(bound)}" if study.scale.states else "right"


def _symptom(row: Row) -> str:
    if is_stuck(row):
        return "stuck: its chains never meet"
    if row.cut_short:
        return "not converged in the time allowed"
    if row.method not in SAMPLERS:
        return "not converged: it does not settle"
    return "not converged: it has not mixed" if row.diagnostics.chains else "not converged: too few useful draws"
