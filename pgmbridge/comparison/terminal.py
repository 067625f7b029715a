"""A comparison as text for a terminal, laid out by Rich."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from pgmbridge.comparison.findings import Finding
from pgmbridge.comparison.records import HEADINGS, Study
from pgmbridge.comparison.wording import figures, footnote, log_text, origin, subject, time_text
from pgmbridge.drawing.style import printable

_STYLES = {"good": "green", "fair": "yellow", "bad": "red", "absent": "dim"}
_NARROW = 80  # with fewer columns, a verdict goes under its row
_FIGURES = 7  # the width of a figure's column, which is the same under every representation


def as_text(report: Any, width: int, colour: bool) -> str:
    parts: list[RenderableType] = [_text(report.title, "bold"), _text(report.subtitle, "dim")]
    for study in report.studies:
        if len(report.studies) > 1:
            parts += ["", _text(study.name, "bold"), _text(subject(study), "dim")]
        parts += _marginals(study, is_narrow=width < _NARROW)
        if note := footnote(study):
            parts.append(_text(note, "dim"))
        parts += _tasks(study)
        parts += _findings(report.by_model[study.name])
    file = io.StringIO()
    colours: Any = "standard" if colour else None
    console = Console(file=file, width=width, color_system=colours, force_jupyter=False, legacy_windows=False)
    console.print(*parts, *_findings(report.between_models), sep="\n")
    return "\n".join(line.rstrip() for line in file.getvalue().splitlines())


def _marginals(study: Study, is_narrow: bool) -> Iterator[RenderableType]:
    """A line for each method, under a heading for each representation."""
    indent = 2 + max(len(method) for method in ["method", *(row.method for row in study.rows)])
    titles = "method", "time", study.measure, "mean", "ESS/s", "R-hat", "" if is_narrow else "verdict"
    yield ""
    yield _line(indent, [_text(title, "dim") for title in titles])
    for form in study.representations:
        facts = form.status if form.model is None else f"{form.size}, {origin(form)}"
        yield Text.assemble((form.heading, "bold"), f": {facts}")
        for row in study.on(form):
            cells = [] if row.result is None else [_text(figure) for figure in figures(row)]
            verdict = _text(f"{row.verdict} *" if row.cut_short else row.verdict, _STYLES[row.tone])
            if cells and is_narrow:
                yield _line(indent, [_text(row.method), *cells, Text()])
                yield _line(3, [Text(), verdict])
                continue
            yield _line(indent if row.method else 1, [_text(row.method), *cells, verdict])


def _tasks(study: Study) -> Iterator[RenderableType]:
    for task, rows in study.tasks.items():
        yield from ("", _text(HEADINGS[task], "bold"))
        indent = 2 + max(len(row.method) for row in rows)
        for row in rows:
            cells = [] if row.result is None else [_text(time_text(row.seconds)), _text(log_text(row.value))]
            yield _line(indent, [_text(row.method), *cells, _text(row.verdict, _STYLES[row.tone])], width=12)


def _line(indent: int, cells: list[Text], width: int = _FIGURES) -> Table:
    """A method, any figures, and a verdict that wraps."""
    columns = [Column(justify="right", width=width) for _ in cells[2:]]
    table = Table.grid(Column(width=indent, no_wrap=True), *columns, Column(overflow="fold"), padding=(0, 1))
    table.add_row(f"  {cells[0]}".rstrip(), *cells[1:])
    return table


def _findings(findings: list[Finding]) -> list[RenderableType]:
    table = Table.grid(Column(), Column(overflow="fold"), padding=(0, 1))
    for tone, claim, support in findings:
        table.add_row(Text("•", _STYLES[tone]), Text.assemble(_text(claim, "bold"), " ", _text(support)))
    return ["", table] if findings else []


def _text(words: str, style: str = "") -> Text:
    """Text that Rich does not read as markup."""
    return Text.assemble((printable(words), style))
