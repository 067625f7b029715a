"""The result of `compare`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmbridge.comparison import wording
from pgmbridge.comparison.choices import SAMPLERS, output_format
from pgmbridge.comparison.curves import Panel, draw_grid, draw_panel, panels, to_bytes
from pgmbridge.comparison.findings import Finding, across, of_study
from pgmbridge.comparison.page import render
from pgmbridge.comparison.records import Row, Study
from pgmbridge.comparison.terminal import Terminal
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.core.evidence import Given
from pgmbridge.core.files import PathLike, atomic_write
from pgmbridge.core.results import Marginals
from pgmbridge.data.writing import save_data

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Comparison:
    """Methods by representations. It prints as a table with findings, and shows itself in a notebook.

    Attributes:
        given: The evidence.
        n: The draws that each sampler was asked for.
        seed: The seed that every run was given.
        seconds: The time that was charged to the budget.
    """

    def __init__(self, studies: Sequence[Study], given: Given, n: int, seed: int, seconds: float) -> None:
        self.studies, self.given, self.n, self.seed, self.seconds = studies, given, n, seed, seconds

    @property
    def table(self) -> pd.DataFrame:
        """A row for each method on each representation, and one for each representation that could not be built."""
        return pd.DataFrame([_record(study, row) for study in self.studies for row in study.rows])

    @property
    def curves(self) -> pd.DataFrame:
        """The largest error at stages of each approximate run or, without an exact answer, the largest gap."""
        points = [
            (study.name, row.representation.kind, row.method, *point)
            for study in self.studies
            for row in study.rows
            for point in row.curve
        ]
        return pd.DataFrame(points, columns=["model", "representation", "method", "draws", "seconds", "error"])

    @property
    def findings(self) -> list[str]:
        """What the comparison showed, in plain words."""
        own = [f"{name}: " * (len(self.studies) > 1) + str(one) for name, part in self.by_model.items() for one in part]
        return [*map(str, self.between_models), *own]

    def marginals(
        self, representation: str | None = None, method: str = "exact", model: str | None = None
    ) -> Marginals:
        """The answer behind one row, with its diagnostics. By default, of the first model as it was given."""
        study = self._study(model)
        kind = study.model.kind if representation is None else representation
        check_choice("representation", kind, [form.kind for form in study.representations])
        rows = {row.method: row for row in study.rows if row.representation.kind == kind}
        if "" not in rows:
            check_choice("method", method, rows)
        if (row := rows.get(method) or rows[""]).result is None:
            raise InvalidQuery(f"The method {method!r} gave no answer on the {row.representation.title}. {row.detail}")
        return row.result

    def plot(
        self, x: str | None = None, ax: Axes | None = None, representation: str | None = None, model: str | None = None
    ) -> Figure | Axes:
        """The largest error against `x`, which is "draws" or "seconds"; by default against both.

        Returns a Matplotlib figure with a panel for each representation. With `ax`, draws there the first
        representation or the one named, and returns `ax`.
        """
        check_choice("x", x or "draws", ("draws", "seconds"))
        shown = self._panels(self.studies if model is None else [self._study(model)])
        if representation is not None:
            check_choice("representation to plot", representation, dict.fromkeys(form.kind for _, form in shown))
            shown = [panel for panel in shown if panel[1].kind == representation]
        if ax is not None:
            return draw_panel(shown[0], x or "draws", ax)
        from matplotlib import pyplot

        figure = draw_grid(pyplot.figure(facecolor="white"), shown, [x] if x else ["draws", "seconds"])
        for panel in figure.axes:
            panel.set_facecolor("white")
        return figure

    def save(self, path: PathLike) -> None:
        """Write the report as one self-contained .html page, the table as .csv, or the plots as .svg, .png or .pdf."""
        format = output_format(path)
        if format == "csv":
            save_data(self.table, path)
            return
        content = self.to_html().encode() if "htm" in format else to_bytes(self._panels(self.studies), format)
        with atomic_write(path) as file:
            file.write(content)

    def to_html(self) -> str:
        """The page that `save` writes."""
        return render("page.html", self)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with None for a figure that a row lacks."""
        answers = {study.name: study.reference.result for study in self.studies if study.reference and study.is_exact}
        return {
            "given": dict(self.given or {}),
            "n": self.n,
            "seed": self.seed,
            "seconds": self.seconds,
            "findings": self.findings,
            "rows": _plain(self.table),
            "curves": _plain(self.curves),
            "exact_marginals": {name: _plain_marginals(answer) for name, answer in answers.items() if answer},
        }

    def to_text(self, width: int = 100, colour: bool = False) -> str:
        """The table and then the findings, within `width` columns."""
        terminal, several = Terminal(width, colour), len(self.studies) > 1
        lines = list(terminal.heading(self.title, self.subtitle))
        for study in self.studies:
            lines += terminal.table(study, several)
            lines += terminal.heading("", self.footnote(study))
            lines += terminal.findings(self.by_model[study.name])
        return "\n".join([*lines, *terminal.findings(self.between_models)])

    @property
    def title(self) -> str:
        return f"{wording.series(study.name for study in self.studies)}, {wording.condition(self.given)}"

    @property
    def subtitle(self) -> str:
        parts = [wording.subject(self.studies[0])] * (len(self.studies) == 1)
        if any(study.answered(*SAMPLERS) for study in self.studies):
            parts += [f"{self.n:,} draws per sampler", f"seed {self.seed}"]
        return " · ".join([*parts, f"{wording.time_text(self.seconds)} in all"])

    @staticmethod
    def footnote(study: Study) -> str:
        return "* The time budget stopped this run early." * any(row.cut_short for row in study.rows)

    @cached_property
    def by_model(self) -> dict[str, list[Finding]]:
        return {study.name: of_study(study, self.given) for study in self.studies}

    @cached_property
    def between_models(self) -> list[Finding]:
        return across(self.studies, self.given)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return render("notebook.html", self)

    def _study(self, name: str | None) -> Study:
        by_name = {study.name: study for study in self.studies}
        check_choice("model", name := self.studies[0].name if name is None else name, by_name)
        return by_name[name]

    @staticmethod
    def _panels(studies: Sequence[Study]) -> list[Panel]:
        if not (shown := panels(studies)):
            raise InvalidQuery("There is nothing to plot, since no approximate method has an error to show.")
        return shown


def _record(study: Study, row: Row) -> dict[str, Any]:
    form, differences, blank = row.representation, (row.largest, row.mean), (math.nan, math.nan)
    errors, gaps = (differences, blank) if study.is_exact else (blank, differences)
    return {
        "model": study.name,
        "representation": form.kind,
        "method": row.method,
        "size": math.nan if form.model is None else form.model.size,
        "conversion_seconds": form.seconds,
        "seconds": row.seconds,
        "max_error": errors[0],
        "mean_error": errors[1],
        "ess_per_second": row.ess_per_second,
        "rhat": row.figure("rhat"),
        "status": row.status,
        "verdict": row.verdict,
        "draws": row.figure("draws"),
        "error_bound": row.figure("error"),
        "max_gap": gaps[0],
        "mean_gap": gaps[1],
        "worst": row.worst,
        "cut_short": row.cut_short,
        "detail": row.detail,
    }


def _plain(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _plain_marginals(marginals: Marginals) -> dict[str, Any]:
    return {
        name: posterior.to_dict() if hasattr(posterior, "to_dict") else {"mean": posterior.mean, "std": posterior.std}
        for name, posterior in marginals.items()
    }
