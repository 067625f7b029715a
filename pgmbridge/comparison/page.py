"""A comparison as HTML: the self-contained page, and the shorter form for notebooks."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

from pgmbridge.comparison import curves, wording
from pgmbridge.comparison.records import APPROXIMATE, HEADINGS, Representation, Row, Study
from pgmbridge.comparison.scoring import disputed
from pgmbridge.core.errors import PGMError
from pgmbridge.core.evidence import Given
from pgmbridge.drawing.style import FAINT, INK, MUTED

if TYPE_CHECKING:
    from jinja2 import Environment

_MOST_ANSWERS = 10
_DECADES = 4  # the bar beside an error runs from 10^-4 to 1


def render(template: str, report: Any) -> str:
    return _environment().get_template(template).render(report=report)


@functools.cache
def _environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("pgmbridge.comparison"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, headings=HEADINGS, picture=_picture, plots=_plots, bar=_bar)
    environment.globals.update(answers=_answers, closeness=_closeness)
    return environment


def _picture(representation: Representation, given: Given) -> str:
    """A representation as SVG, whose text is already escaped. A large one is shown in part."""
    assert representation.model is not None
    try:
        return representation.model.draw("structure", given).svg
    except PGMError:
        return ""


def _plots(study: Study) -> str:
    """The curves as SVG that takes its greys from the page. It holds none of the user's text."""
    if not (shown := curves.panels([study])):
        return ""
    return _themed(curves.to_bytes(shown, "svg", transparent=True))


def _closeness(study: Study) -> str:
    """Likewise the KL of the closest models against their size."""
    return _themed(curves.closeness_svg(study.closest)) if study.closest else ""


def _themed(plot: bytes) -> str:
    svg = plot.decode()
    for colour, name in (INK, "ink"), (MUTED, "muted"), (FAINT, "rule"):
        svg = svg.replace(f": {colour}", f": var(--{name})")
    return svg[svg.index("<svg") :]


def _answers(study: Study) -> tuple[list[Row], list[Any]]:
    """The reference and the approximate rows of the first representation that has any, and where they differ most."""
    approximate = [row for row in study.answered(*APPROXIMATE) if row is not study.reference]
    rows = [row for row in approximate if row.representation is approximate[0].representation]
    if study.reference is None:
        return [], []
    return [study.reference, *rows], disputed(study.scale, [study.reference, *rows], _MOST_ANSWERS)


def _bar(error: float) -> int:
    """The length of an error's bar, in percent."""
    return round(100 * min(1 + math.log10(error) / _DECADES, 1)) if error > 10**-_DECADES else 0
