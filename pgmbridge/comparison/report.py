"""The result of `compare`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from pgmbridge.comparison import tasks, wording
from pgmbridge.comparison.choices import CLOSEST, EXPLANATION, LOG_PARTITION, output_format
from pgmbridge.comparison.curves import Panel, draw_grid, draw_panel, panels, to_bytes
from pgmbridge.comparison.findings import Finding, across, of_study
from pgmbridge.comparison.page import render
from pgmbridge.comparison.records import SAMPLERS, Row, Study
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.core.files import PathLike, atomic_write
from pgmbridge.core.results import Marginals
from pgmbridge.data.writing import save_data
from pgmbridge.drawing.style import PAPER
from pgmbridge.models.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False)
class Comparison:
    """Methods by representations. It prints as a table with findings, and shows itself in a notebook.

    A row is the call `pgmbridge.convert(model, kind).marginals(given, method, n=n, seed=seed)`, so it can be repeated.
    Its errors are absolute differences in probability, over the states of the unobserved variables that are not latent.
    A continuous variable or a count adds its mean and its standard deviation, both measured in exact standard
    deviations. Its time is that of a first query, with planning and burn-in and without compiling; under 20 ms it is
    the best of three.

    The budget goes to exact inference on the model as given, then to the conversions and exact inference on them, and
    then to the approximate methods, for which 45% is kept. Planning and the set-up of a sampler cannot be interrupted,
    so a large model can overrun a small budget. What fits the budget depends on the speed of the machine.

    Attributes:
        given: The evidence.
        n: The draws that each sampler was asked for.
        seed: The seed that every run was given.
        seconds: The time that was charged to the budget.

    Examples:
        >>> import pgmbridge as pb
        >>> report = pb.compare(pb.catalog.sprinkler(), representations="bn", methods="loopy", also="mpe")
        >>> report.table.method.tolist(), report.explanations.verdict[0]
        (['exact', 'loopy'], 'the most probable, and proved')
    """

    studies: Sequence[Study]
    given: dict[str, Any]
    n: int
    seed: int
    seconds: float
    _is_timed: bool

    @property
    def table(self) -> pd.DataFrame:
        """A row for each method on each representation, and one for each representation that could not be built.

        | Columns | Hold |
        |---|---|
        | `model`, `representation`, `method` | Which row this is. |
        | `size`, `conversion_seconds` | The size of the representation, and the time that it took to build. |
        | `seconds`, `cut_short` | The time of the method, and whether the budget stopped it. |
        | `max_error`, `mean_error`, `worst` | The error against the exact marginals, and where it is largest. |
        | `max_gap`, `mean_gap` | With no exact answer, the difference from the most trustworthy method. |
        | `draws`, `ess_per_second`, `rhat`, `error_bound` | The sampler's own diagnostics. |
        | `status`, `verdict`, `detail` | The outcome in a word, in a sentence, and in the method's own account. |

        | `status` | Meaning |
        |---|---|
        | exact | Within 1e-8 of the reference. |
        | converged | A sampler passed its diagnostics, and its error is within its own bound. |
        | rough | It passed them, but its bound or its error is above 0.05, or its error is just past its bound. |
        | biased | Loopy propagation or mean field settled within 0.05 of the truth. |
        | wrong | They settled further away, or a sampler passed its diagnostics with over 1.5 times its bound. |
        | not converged | The run failed its diagnostics. `marginals` would have raised `NotConverged`. |
        | agrees, unchecked | With no exact answer: the gap is within the error bounds, or nothing confirms it. |
        | too large, not applicable, out of time, impossible, failed | There is no answer, and `verdict` says why. |
        """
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
    def log_partitions(self) -> pd.DataFrame:
        """Each method's estimate of log Z, with its error bar and its bounds, where that task was run."""
        return self._task_table(LOG_PARTITION, "log_partition", ["error", "lower", "upper"])

    @property
    def explanations(self) -> pd.DataFrame:
        """The log weight of each method's most probable explanation, where that task was run."""
        return self._task_table(EXPLANATION, "log_weight", [])

    @property
    def approximations(self) -> list[Model]:
        """The closest models that `approximate=` asked for. `pgmbridge.drawing.kl_against_size` plots them."""
        return [model for study in self.studies for model in study.closest]

    @property
    def closeness(self) -> pd.DataFrame:
        """The size of each of those, its KL from the model, and the largest error of its marginals."""
        records = [
            (study.name, row.representation.kind, *_size_and_kl(row.representation.model), row.largest, row.verdict)
            for study in self.studies
            for row in study.tasks.get(CLOSEST, ())
        ]
        return pd.DataFrame(records, columns=["model", "representation", "size", "kl", "max_error", "verdict"])

    @property
    def brackets(self) -> dict[str, tuple[float, float]]:
        """For each model whose log Z was compared, the least and the most that it can be."""
        return {study.name: tasks.bracket(study) for study in self.studies if LOG_PARTITION in study.tasks}

    @property
    def findings(self) -> list[str]:
        """What the comparison showed, in plain words."""
        several = len(self.studies) > 1
        own = [f"{name}: {one}" if several else str(one) for name, part in self.by_model.items() for one in part]
        return [*map(str, self.between_models), *own]

    def marginals(
        self, representation: str | None = None, method: str = "exact", model: str | None = None
    ) -> Marginals:
        """The answer behind one row, with its diagnostics, even if the run did not converge.

        Args:
            representation: A kind of model, such as "spn". By default the kind that was given.
            method: The row's method.
            model: The model's name, where there are several. By default the first.

        Returns:
            Every variable's marginal.

        Raises:
            InvalidQuery: If there is no such row, or it has no answer.

        Examples:
            >>> import pgmbridge as pb
            >>> report = pb.compare(pb.catalog.asia(), {"xray": "yes"}, methods="loopy")
            >>> round(report.marginals("spn")["lung"]["yes"], 4)
            0.4887
        """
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
        """Plot each method's largest error, with a panel for each representation.

        Args:
            x: "draws" or "seconds". By default both.
            ax: Matplotlib axes on which to draw the first representation, or the one named.
            representation: A kind of model, to show only that.
            model: The name of a model, to show only that.

        Returns:
            A Matplotlib figure, or `ax` if that was given.

        Raises:
            InvalidQuery: If no approximate method has an error to show.

        Examples:
            >>> import pgmbridge as pb
            >>> from matplotlib.figure import Figure
            >>> pb.compare(pb.catalog.sprinkler(), methods="gibbs", n=2000).plot(ax=Figure().subplots()).get_xlabel()
            'draws'
        """
        check_choice("x", x or "draws", ("draws", "seconds"))
        shown = self._panels(self.studies if model is None else [self._study(model)])
        if representation is not None:
            check_choice("representation to plot", representation, dict.fromkeys(form.kind for _, form in shown))
            shown = [panel for panel in shown if panel[1].kind == representation]
        if ax is not None:
            return draw_panel(shown[0], x or "draws", ax)
        from matplotlib import pyplot

        return draw_grid(pyplot.figure(facecolor=PAPER), shown, [x] if x else ["draws", "seconds"])

    def save(self, path: PathLike) -> None:
        """Write the report to a file.

        Args:
            path: .html for one self-contained page, .csv for the table, or .svg, .png or .pdf for the plots.

        Raises:
            FormatError: For any other extension.

        Examples:
            >>> import pgmbridge as pb, tempfile
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     pb.compare(pb.catalog.sprinkler(), methods="loopy").save(f"{folder}/table.csv")
        """
        format = output_format(path)
        if format == "csv":
            save_data(self.table, path)
            return
        content = self.to_html().encode() if "htm" in format else to_bytes(self._panels(self.studies), format)
        with atomic_write(path) as file:
            file.write(content)

    def to_html(self) -> str:
        """The report as one self-contained page, as `save` writes it.

        Returns:
            The HTML.

        Examples:
            >>> import pgmbridge as pb
            >>> "<h2>Findings</h2>" in pb.compare(pb.catalog.sprinkler(), representations="bn", methods=[]).to_html()
            True
        """
        return render("page.html", self)

    def to_dict(self) -> dict[str, Any]:
        """The report as plain values, as the command prints it with `--json`.

        Returns:
            The findings, the rows of each table, the curves and the exact marginals. A figure that a row lacks is None.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.compare(pb.catalog.sprinkler(), methods=[]).to_dict()["rows"][0]["status"]
            'exact'
        """
        return {
            "given": dict(self.given),
            "n": self.n,
            "seed": self.seed,
            "seconds": self.seconds,
            "findings": self.findings,
            "rows": _plain(self.table),
            "curves": _plain(self.curves),
            "log_partitions": _plain(self.log_partitions),
            "brackets": self.brackets,
            "explanations": _plain(self.explanations),
            "closeness": _plain(self.closeness),
            "exact_marginals": {study.name: _plain_marginals(study) for study in self.studies if study.is_exact},
        }

    def to_text(self, width: int = 100, colour: bool = False) -> str:
        """The report as a terminal shows it: the tables, and then the findings.

        Args:
            width: The most columns.
            colour: Whether to add the codes for colour.

        Returns:
            The text.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.compare(pb.catalog.sprinkler(), methods="loopy").to_text(80).splitlines()[0]
            'Bayesian network, with no evidence'
        """
        from pgmbridge.comparison.terminal import as_text

        return as_text(self, width, colour)

    @property
    def title(self) -> str:
        """The models and the evidence."""
        return f"{wording.series(study.name for study in self.studies)}, {wording.condition(self.given)}"

    @property
    def subtitle(self) -> str:
        """The size of the model and of the runs."""
        parts = [wording.subject(self.studies[0])] if len(self.studies) == 1 else []
        if any(study.answered(*SAMPLERS) for study in self.studies):
            parts += [f"{self.n:,} draws per sampler", f"seed {self.seed}"]
        return " · ".join([*parts, f"{wording.time_text(self.seconds)} in all"])

    @cached_property
    def by_model(self) -> dict[str, list[Finding]]:
        """Each model's findings."""
        found = {s.name: [*of_study(s, self._is_timed), *tasks.findings(s)] for s in self.studies}
        if not self._is_timed:
            claim = "Some kernels were not compiled yet, so these times are too high."
            found[self.studies[-1].name].append(Finding("absent", claim, "Run it again for true ones."))
        return found

    @cached_property
    def between_models(self) -> list[Finding]:
        """How far each later model is from the first."""
        return across(self.studies)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return render("notebook.html", self)

    def _task_table(self, task: str, value: str, figures: list[str]) -> pd.DataFrame:
        records = [
            (study.name, row.method, row.seconds, row.value, *map(row.figure, figures), row.status, row.verdict)
            for study in self.studies
            for row in study.tasks.get(task, ())
        ]
        return pd.DataFrame(records, columns=["model", "method", "seconds", value, *figures, "status", "verdict"])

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
    form = row.representation
    return {
        "model": study.name,
        "representation": form.kind,
        "method": row.method,
        "size": math.nan if form.model is None else form.model.size,
        "conversion_seconds": form.seconds,
        "seconds": row.seconds,
        "max_error": row.largest if study.is_exact else math.nan,
        "mean_error": row.mean if study.is_exact else math.nan,
        "ess_per_second": row.ess_per_second,
        "rhat": row.figure("rhat"),
        "status": row.status,
        "verdict": row.verdict,
        "draws": row.figure("draws"),
        "error_bound": row.figure("error"),
        "max_gap": math.nan if study.is_exact else row.largest,
        "mean_gap": math.nan if study.is_exact else row.mean,
        "worst": row.worst,
        "cut_short": row.cut_short,
        "detail": row.detail,
    }


def _size_and_kl(model: Model | None) -> tuple[float, float]:
    return (math.nan, math.nan) if model is None or model.history is None else (model.size, model.history.kl.iloc[-1])


def _plain(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _plain_marginals(study: Study) -> dict[str, Any]:
    assert study.reference is not None
    return {
        name: posterior.to_dict() if hasattr(posterior, "to_dict") else {"mean": posterior.mean, "std": posterior.std}
        for name, posterior in study.reference.result.items()
    }
