"""Figures and phrases as the terminal, the notebook and the page all show them."""

from __future__ import annotations

import math
from collections.abc import Iterable

from pgmbridge.comparison.records import Representation, Row, Study
from pgmbridge.core.display import counted
from pgmbridge.core.evidence import Given
from pgmbridge.drawing.style import name_list


def time_text(seconds: float) -> str:
    """
    >>> time_text(0.000412), time_text(0.0314), time_text(0.9996), time_text(125)
    ('0.41 ms', '31 ms', '1.0 s', '125 s')
    """
    if math.isnan(seconds):
        return ""
    value, unit = (1000 * seconds, "ms") if seconds < 0.9995 else (seconds, "s")
    return f"{value:.{2 if value < 0.995 else 1 if value < 9.95 else 0}f} {unit}"


def error_text(error: float) -> str:
    """
    >>> error_text(0.174), error_text(0.00301), error_text(2.2e-16), error_text(0)
    ('0.17', '0.0030', '2e-16', '0')
    """
    if math.isnan(error):
        return ""
    return "0" if not error else f"{error:.0e}" if error < 1e-4 or error > 9.9 else f"{error:#.2g}"


def rate_text(rate: float) -> str:
    """
    >>> rate_text(2.46e6), rate_text(36205), rate_text(409.9), rate_text(0.52)
    ('2.5M', '36k', '410', '0.5')
    """
    if math.isnan(rate):
        return ""
    value, unit = (rate / 1e6, "M") if rate >= 999_500 else (rate / 1e3, "k") if rate >= 999.5 else (rate, "")
    return f"{value:.{int(value < 9.95)}f}{unit}"


def log_text(log: float) -> str:
    return f"{log:,.3f}"


def capital(text: str) -> str:
    return text[0].upper() + text[1:]


def rhat_text(rhat: float) -> str:
    return "" if math.isnan(rhat) else f"{rhat:.3f}" if rhat < 9.9 else f"{rhat:.0f}" if rhat < 1e4 else f"{rhat:.0e}"


def first_sentence(text: str) -> str:
    return text.partition(". ")[0].rstrip(".") + "."


def series(words: Iterable[str]) -> str:
    """
    >>> series(["a", "b", "c"]), series(["a"])
    ('a, b and c', 'a')
    """
    *most, last = words
    return f"{', '.join(most)} and {last}" if most else last


def figures(row: Row) -> list[str]:
    """A row's time, its largest and mean difference, its effective samples per second and its R-hat."""
    differences = error_text(row.largest), error_text(row.mean)
    return [time_text(row.seconds), *differences, rate_text(row.ess_per_second), rhat_text(row.figure("rhat"))]


def footnote(study: Study) -> str:
    return "* The time budget stopped this run early." if any(row.cut_short for row in study.rows) else ""


def origin(representation: Representation) -> str:
    """Where a representation came from."""
    return "as given" if math.isnan(representation.seconds) else f"converted in {time_text(representation.seconds)}"


def subject(study: Study) -> str:
    """What kind of model was given, and how large."""
    model = study.model
    heading = Representation(model.kind).heading
    variables = counted(len(model.variables), "variable") + (f" ({len(model.latent):,} latent)" if model.latent else "")
    return variables if study.name.startswith(heading) else f"{heading} of {variables}"


def condition(given: Given) -> str:
    """The evidence in a few words."""
    if not given:
        return "with no evidence"
    if len(given) > 5:
        return f"given {len(given):,} observations ({', '.join(name_list(given, 4))})"
    return "given " + ", ".join(f"{name}={value}" for name, value in given.items())
