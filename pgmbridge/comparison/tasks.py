"""The two tasks beside marginals, log Z and the most probable explanation: their verdicts and their findings."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pgmbridge.comparison.choices import EXPLANATION, LOG_PARTITION
from pgmbridge.comparison.findings import Finding
from pgmbridge.comparison.records import TITLES, Row, Study
from pgmbridge.comparison.wording import capital, log_text, series

_CLOSE = math.log(2)  # an estimate of Z without an error bar is called close within this factor


def bracket(study: Study) -> tuple[float, float]:
    """The least and the most that log Z can be: by an exact or a published answer, or else by the methods' bounds."""
    rows = _answered(study, LOG_PARTITION)
    if (value := study.published.log_partition) is not None:
        return value - study.published.log_partition_rounding, value + study.published.log_partition_rounding
    if exact := [row.value for row in rows if row.method == "exact"]:
        return exact[0], exact[0]
    lowers, uppers = ([x for row in rows if not math.isnan(x := row.figure(side))] for side in ("lower", "upper"))
    lowers += [row.value for row in _answered(study, EXPLANATION)]  # Z is at least the weight of one assignment
    return max(lowers, default=-math.inf), min(uppers, default=math.inf)


def judge(study: Study) -> None:
    """Fill in the status and the verdict of each row of these tasks that has an answer."""
    for task, verdict in (LOG_PARTITION, _log_partition_verdict), (EXPLANATION, _explanation_verdict):
        for row in _answered(study, task):
            row.status, row.verdict = verdict(row, study)


def findings(study: Study) -> Iterator[Finding]:
    if rows := _answered(study, LOG_PARTITION):
        low, high = bracket(study)
        if _is_known(study):
            source = "exactly" if study.published.log_partition is None else "as published"
            yield Finding("good", f"Log Z is {log_text((low + high) / 2)}, {source}.", "")
        else:
            trusted = [row for row in rows if row.status == "agrees"]
            best = min(trusted, key=lambda row: row.figure("error"), default=None)
            support = "Those bounds are guaranteed."
            if best is not None:
                estimate = f"{log_text(best.value)} ± {best.figure('error'):.2g}"
                support += f" The best estimate is {estimate}, from {TITLES[best.method]}."
            yield Finding("fair", f"Log Z lies between {log_text(low)} and {log_text(high)}.", support)
        for row in rows:
            is_outside = not _is_known(study) and row.status != "biased" and _outside(row, study) > _margin(row)
            if row.status == "wrong" or is_outside:
                claim = "is off on log Z" if _is_known(study) else "lies outside the bounds on log Z"
                support = f"It gives {log_text(row.value)}, which is {_outside(row, study):.3g} away."
                yield Finding("bad", f"{capital(TITLES[row.method])} {claim}.", support)
    if rows := _answered(study, EXPLANATION):
        winners = series(repr(row.method) for row in rows if row.status != "biased")
        support = f"Its log weight is {log_text(max(row.value for row in rows))}, and it is found by {winners}."
        if any(row.result.exact for row in rows):
            yield Finding("good", "The most probable explanation is proved.", support)
        else:
            yield Finding("fair", "The best explanation found is not proved to be the most probable.", support)


def _log_partition_verdict(row: Row, study: Study) -> tuple[str, str]:
    gap = _outside(row, study)
    error = row.figure("error")
    where = "off" if _is_known(study) else "outside the bounds"
    if not row.converged:
        return "not converged", f"not converged, and {gap:.3g} {where}" if gap else "not converged"
    if not gap and _is_known(study) and not error > 1e-6:
        return "exact", "exact"
    if row.value == row.figure("lower"):
        return "biased", f"a lower bound, {gap:.3g} below" if gap else "a lower bound"
    if gap > _margin(row) and (error >= 0 or row.method == "exact" or gap > _CLOSE or not _is_known(study)):
        return "wrong", f"{gap:.3g} {where}, though it claims ±{error:.2g}" if error > 0 else f"{gap:.3g} {where}"
    if math.isnan(error):
        return ("biased", f"close: {gap:.3g} off") if _is_known(study) else ("unchecked", "within the bounds")
    if _is_known(study):
        return "converged", f"right, within its bound of ±{error:.2g}"
    return "agrees", f"within the bounds, and claims ±{error:.2g}"


def _explanation_verdict(row: Row, study: Study) -> tuple[str, str]:
    rows = _answered(study, EXPLANATION)
    best = max(other.value for other in rows)
    if row.value < best - 1e-9 * (1 + abs(best)):
        return "biased", f"{best - row.value:.3g} below the best"
    if any(other.result.exact for other in rows):
        return "exact", "the most probable, and proved" if row.result.exact else "the most probable"
    gap = min(other.result.bound for other in rows) - best
    return "unchecked", f"the best found, at most {gap:.3g} below the optimum" if gap < math.inf else "the best found"


def _answered(study: Study, task: str) -> list[Row]:
    return [row for row in study.tasks.get(task, ()) if row.result is not None]


def _is_known(study: Study) -> bool:
    has_exact = any(row.method == "exact" for row in _answered(study, LOG_PARTITION))
    return has_exact or study.published.log_partition is not None


def _outside(row: Row, study: Study) -> float:
    """How far an estimate lies outside the bracket, beyond rounding."""
    low, high = bracket(study)
    gap = 0.0 if low <= row.value <= high else max(low - row.value, row.value - high)
    return gap if gap == math.inf or gap > 1e-8 * (1 + abs(row.value)) else 0.0


def _margin(row: Row) -> float:
    """An error bar holds 99 times in 100, so among many rows one may be passed by a little."""
    return 1.5 * row.figure("error") if row.converged and row.figure("error") > 0 else 0.0
