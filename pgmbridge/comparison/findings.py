"""What a comparison showed, in plain words. Every claim is read off the rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from pgmbridge.comparison.choices import PEER
from pgmbridge.comparison.records import AGREEMENT, APPROXIMATE, SAMPLERS, TITLES, Row, Study
from pgmbridge.comparison.scoring import is_stuck, largest_difference, representatives
from pgmbridge.comparison.wording import capital, error_text, first_sentence, rate_text, series, time_text
from pgmbridge.core.display import counted
from pgmbridge.core.results import Marginals
from pgmbridge.core.variables import Variable


class Finding(NamedTuple):
    """A short claim, the figures behind it, and how it is coloured."""

    tone: str
    claim: str
    support: str

    def __str__(self) -> str:
        return f"{self.claim} {self.support}".strip()


def of_study(study: Study, is_timed: bool) -> list[Finding]:
    """The findings on one model, the weightiest first. Methods are ranked by speed only if `is_timed`."""
    if impossible := [row for row in study.rows if row.status == "impossible"]:
        return [Finding("bad", "The evidence is impossible.", impossible[0].verdict)]
    first = _exactness(study) if study.is_exact else _no_exact_answer(study)
    best = _best_sampler(study) if is_timed else ()
    return [first, *_failures(study), *best, *_biases(study), *_peer(study), *_sizes(study), *_shortage(study)]


def across(studies: Sequence[Study]) -> list[Finding]:
    """How far each later model's marginals are from those of the first that has any."""
    known = [(study, study.reference.result) for study in studies if study.reference is not None]
    return [_between(*known[0], *other) for other in known[1:]]


def _exactness(study: Study) -> Finding:
    rows = study.answered("exact")
    if not rows:
        return Finding("good", "The published marginals are the reference.", "Exact inference is out of reach.")
    worst = max(rows, key=lambda row: row.largest)
    if study.published.marginals is not None:
        gap = f"They differ by up to {error_text(worst.largest)}"
        if worst.largest <= study.agreement:
            return Finding("good", "Exact inference agrees with the published marginals.", f"{gap}, which is rounding.")
        support = f"{gap}, at {worst.worst}. Check that the file is for this model and this evidence."
        return Finding("bad", "Exact inference differs from the published marginals.", support)
    quickest = min(rows, key=lambda row: row.seconds)
    speed = f"{time_text(quickest.seconds)} on the {quickest.representation.title}"
    if len(rows) == 1:
        return Finding("good", "Exact inference is within reach.", f"It gives every marginal in {speed}.")
    if worst.largest > AGREEMENT:
        where = f"On the {worst.representation.title} it is {error_text(worst.largest)} away at {worst.worst}."
        return Finding("bad", "Exact inference differs between the representations.", where)
    closeness = f"differ by at most {error_text(worst.largest)}" if worst.largest else "are identical"
    count = "both" if len(rows) == 2 else f"all {len(rows)}"
    if len(rows) < sum(form.model is not None for form in study.representations):
        count = str(len(rows))
    claim = f"Exact inference agrees on {count} representations."
    return Finding("good", claim, f"The marginals {closeness}, and the quickest run took {speed}.")


def _no_exact_answer(study: Study) -> Finding:
    parts = [row.verdict for row in study.rows if row.method == "exact"][:1]
    if (reference := study.reference) is None:
        return Finding("bad", "No method gave an answer.", " ".join([*parts, "A larger time budget may help."]))
    trust = "has the least error bound" if reference.status != "not converged" and reference.method in SAMPLERS else ""
    parts.append(
        f"So the methods are compared with one another: a gap is a difference from {_name(reference)}, which "
        + (f"{trust} (±{error_text(reference.figure('error'))})." if trust else "is central but may itself be wrong.")
    )
    if pairs := list(combinations(representatives(study), 2)):
        gaps = sorted((largest_difference(a, b, study.scale), TITLES[a.method], TITLES[b.method]) for a, b in pairs)
        parts.append("The closest two are {1} and {2}, {0} apart.".format(error_text(gaps[0][0]), *gaps[0][1:]))
    return Finding("fair", "There is no exact answer within the budget.", " ".join(parts))


def _failures(study: Study) -> Iterator[Finding]:
    """One finding for each sampler that went wrong somewhere."""
    for method in reversed(SAMPLERS):
        ran = [row for row in study.rows if row.method == method and row.result is not None]
        if not (failed := [row for row in ran if row.tone == "bad"]):
            continue
        stuck = list(filter(is_stuck, failed))
        wrong = [row for row in failed if row.status == "wrong"]
        rows = wrong or stuck or failed
        what = "is wrong and does not know it" if wrong else "is trapped" if stuck else "did not converge"
        if rows is failed and all(row.cut_short for row in rows):
            what += " in the time allowed"
        where = "" if len(rows) == len(ran) else f" on the {series(row.representation.title for row in rows)}"
        row = rows[0]
        parts = [f"It claims ±{error_text(row.figure('error'))}." if wrong else first_sentence(row.diagnostics.problem)]
        if study.is_exact and row.worst:
            off = f"{error_text(row.largest)} off at {row.worst}"
            there = f" on the {row.representation.title}" if len(rows) > 1 else ""
            parts.append(f"After {row.figure('draws'):,.0f} draws{there} it is {off}.")
        if method == "single-site-gibbs":
            parts += _remedy(study, row)
        yield Finding("bad", f"{capital(TITLES[method])} {what}{where}.", " ".join(parts))


def _remedy(study: Study, trapped: Row) -> list[str]:
    """How the blocked sampler did where the single-site one failed."""
    for row in study.on(trapped.representation):
        if row.method == "gibbs" and row.status == "converged" and row.diagnostics.blocks and study.is_exact:
            first, *others = blocks = row.diagnostics.blocks
            how = f"{series(first) if len(first) <= 4 else f'{len(first):,} variables'} together"
            how = f"{len(blocks):,} blocks of coupled variables" if others else how
            return [f"The default Gibbs sampler draws {how}, and is right to within {error_text(row.largest)}."]
    return []


def _best_sampler(study: Study) -> Iterator[Finding]:
    rows = [row for row in study.answered(*SAMPLERS) if row.status == "converged" and study.is_exact]
    if len(rows := [row for row in rows if not math.isnan(row.ess_per_second)]) > 1:
        best = max(rows, key=lambda row: row.ess_per_second)
        support = f"It makes {rate_text(best.ess_per_second)} effective draws a second, and its largest error is"
        yield Finding("good", f"The most efficient sampler is {_name(best)}.", f"{support} {error_text(best.largest)}.")


def _biases(study: Study) -> Iterator[Finding]:
    groups = [group for method in APPROXIMATE if method not in SAMPLERS and (group := study.answered(method))]
    if not groups or not study.is_exact:
        return
    rows = [group[0] for group in groups]
    words = {"exact": "is exact here", "biased": "is close", "wrong": "is far off", "not converged": "does not settle"}
    claim = ", and ".join(f"{TITLES[row.method]} {words[row.status]}" for row in rows)
    if len(rows) == 2 and rows[0].status == rows[1].status != "not converged":
        claim = f"{series(TITLES[row.method] for row in rows)} are both {words[rows[0].status].removeprefix('is ')}"
    if any(row.status != group[0].status for group in groups for row in group):
        claim = f"on the {series(dict.fromkeys(row.representation.title for row in rows))}, {claim}"
    errors = [f"{error_text(row.largest)} at {row.worst}" for row in rows if row.status != "exact"]
    whose = "Their largest errors are" if len(errors) > 1 else "The largest error is"
    support = f"{whose} {series(errors)}." if errors else ""
    if all(row.status in ("biased", "wrong") for row in rows):
        support += " That is bias, so more time would not help."
    yield Finding("fair" if errors else "good", f"{capital(claim)}.", support)


def _peer(study: Study) -> Iterator[Finding]:
    for row in (row for row in study.rows if row.method == PEER):
        ours = [other for other in study.answered("exact") if other.representation is row.representation]
        if row.values is None:
            yield Finding("absent", "pgmpy gave no answer.", row.verdict)
        elif row.status == "wrong":
            yield Finding("bad", "pgmpy disagrees.", f"It is {error_text(row.largest)} away at {row.worst}.")
        elif ours:
            times = f"It took {time_text(row.seconds)}, and pgmbridge {time_text(ours[0].seconds)} on the same model."
            yield Finding("good", "pgmpy agrees with the exact marginals.", times)


def _sizes(study: Study) -> Iterator[Finding]:
    built = sorted((form.model.size, i, form) for i, form in enumerate(study.representations) if form.model is not None)
    if len(built) < 2 or built[0][0] == built[-1][0]:
        return
    (least, _, small), (most, _, large) = built[0], built[-1]
    ratio = most / max(least, 1)
    claim = f"The {large.title} is {ratio:,.{int(ratio < 10)}f} times the size of the {small.title}."
    if ratio < 1.1:
        claim = "The representations are about the same size."
    support = f"The largest has {large.size}, and the smallest {small.size}."
    if too_large := [form.title for form in study.representations if form.status == "too large"]:
        support += f" The {series(too_large)} would not fit the budget."
    yield Finding("absent", claim, support)


def _shortage(study: Study) -> Iterator[Finding]:
    if study.reference is not None and (count := sum(row.status == "out of time" for row in study.rows)):
        support = f"It left {count} of the {len(study.rows)} rows without a usable answer."
        yield Finding("absent", "The time budget ran short.", f"{support} Give more seconds, or choose fewer rows.")


def _between(first: Study, ours: Marginals, other: Study, others: Marginals) -> Finding:
    a = first.model.variables
    b = other.model.variables
    theirs = set(other.scale.names)
    names = [name for name in first.scale.names if name in theirs and _are_alike(a[name], b[name])]
    pair = f"{first.name} and {other.name}"
    if not names:
        return Finding("absent", f"{pair} have no unobserved variable in common.", "")
    differences = [(abs(p - others[v][s]), f"{v}={s}") for v in names if a[v].states for s, p in ours[v].items()]
    differences += [
        (abs(ours[v].mean - others[v].mean) / (ours[v].std or 1), f"the mean of {v}") for v in names if not a[v].states
    ]
    largest, where = max(differences, key=lambda difference: difference[0])
    how = "exact" if first.is_exact and other.is_exact else "estimated"
    scope = f"The {how} marginals of their {counted(len(names), 'shared variable')}"
    if largest <= AGREEMENT:
        return Finding("good", f"{pair} give the same marginals.", f"{scope} differ by at most {error_text(largest)}.")
    return Finding("fair", f"{pair} differ.", f"{scope} are up to {error_text(largest)} apart, at {where}.")


def _are_alike(a: Variable, b: Variable) -> bool:
    return a.kind == b.kind and len(a.states) == len(b.states) and all(b.find(state) is not None for state in a.states)


def _name(row: Row) -> str:
    return f"{TITLES[row.method]} on the {row.representation.title}"
