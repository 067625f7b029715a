"""Rows of labels and numbers, as text, HTML and LaTeX. The user's labels stay text in each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

MOST_ROWS = 120
_BAR = "#0072b255"  # translucent, so that it suits light and dark pages
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " ", "\r": " "}
    | {"<": "$<$", ">": "$>$", "|": r"$\mid$", "[": "{[}", "]": "{]}", "*": "{*}", "…": r"\dots{}"}
    | {"φ": r"$\phi$", "ψ": r"$\psi$", "τ": r"$\tau$", "β": r"$\beta$", "δ": r"$\delta$", "μ": r"$\mu$"}
    | {"λ": r"$\lambda$", "Σ": r"$\sum$", "→": r"$\to$", "·": r"$\cdot$", "∝": r"$\propto$", "∈": r"$\in$"}
    | {"×": r"$\times$", "∂": r"$\partial$", "−": "$-$"}
)


@dataclass(frozen=True)
class Grid:
    """A table as it is shown: each row has labels and then numbers.

    Attributes:
        header: The heading of each column.
        rows: The rows that are shown.
        total: How many rows there are, shown or not.
        numbers: How many columns, at the right, hold numbers.
        title: A line above the header.
        full: The number that fills the bar behind a cell in HTML; 0 for no bars.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    total: int
    numbers: int = 1
    title: str = ""
    full: float = 1.0

    @property
    def labels(self) -> int:
        """How many columns hold labels."""
        return len(self.header) - self.numbers

    @property
    def rest(self) -> str:
        """A line about the rows that are not shown, if there are any."""
        return f"… and {self.total - len(self.rows):,} more rows" if self.total > len(self.rows) else ""

    def cells(self) -> list[list[str]]:
        """The rows as text. Of two labels, a first one that repeats the one above is left blank."""
        cells = [[*map(str, row[: self.labels]), *map(digits, row[self.labels :])] for row in self.rows]
        for i in range(len(cells) - 1, 0, -1):
            if self.labels == 2 and cells[i][0] == cells[i - 1][0]:
                cells[i][0] = ""
        return cells

    def to_text(self) -> str:
        cells = [list(self.header), *self.cells()]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
        return "\n".join(filter(None, [self.title, *lines, self.rest]))

    def to_html(self) -> str:
        left = 'style="text-align:left"'
        lines = ['<table class="tex2jax_ignore mathjax_ignore">']
        if self.title:
            lines.append(f'<caption style="caption-side:top;white-space:nowrap">{escape(self.title)}</caption>')
        lines.append("<tr>" + "".join(f"<th {left}>{escape(title)}</th>" for title in self.header) + "</tr>")
        for row, cells in zip(self.rows, self.cells(), strict=True):
            labels = "".join(f"<td {left}>{escape(cell)}</td>" for cell in cells[: self.labels])
            is_moment = cells[-2:-1] in (["(mean)"], ["(std)"])
            numbers = "".join(self._bar(number, is_moment) for number in row[self.labels :])
            lines.append(f"<tr>{labels}{numbers}</tr>")
        if self.rest:
            lines.append(f'<tr><td {left} colspan="{len(self.header)}">{self.rest}</td></tr>')
        return "\n".join(lines) + "</table>"

    def _bar(self, number: float, is_moment: bool) -> str:
        width = 100 * number / self.full if self.full and not is_moment else 0
        bar = f"background:linear-gradient(to right,{_BAR} {width:.1f}%,transparent {width:.1f}%)"
        return f'<td style="text-align:left;min-width:{8 if self.numbers == 1 else 4}em;{bar}">{digits(number)}</td>'

    def to_latex(self) -> str:
        def line(cells: Sequence[str]) -> str:
            return " & ".join(map(latex_text, cells)) + r" \\"

        def across(text: str) -> list[str]:
            return [rf"\multicolumn{{{len(self.header)}}}{{c}}{{{latex_text(text)}}} \\"] if text else []

        columns = "|".join(filter(None, ["l" * self.labels, "r" * self.numbers]))
        body = [*across(self.title), line(self.header), r"\hline", *map(line, self.cells()), *across(self.rest)]
        return "\n".join([rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}"])


def digits(number: float) -> str:
    """Six significant digits, or all those before the point.

    >>> digits(1 / 3), digits(7201840.0), digits(2.5e-7)
    ('0.333333', '7201840', '2.5e-07')
    """
    return f"{number:.0f}" if 1e5 <= abs(number) < 1e12 else f"{number:.6g}"


def counted(count: int, what: str) -> str:
    """A number with its noun.

    >>> counted(1, "table"), counted(1200, "table")
    ('1 table', '1,200 tables')
    """
    return f"{count:,} {what}" if count == 1 else f"{count:,} {what}s"


def latex_text(text: str) -> str:
    """Text that LaTeX prints as it stands."""
    return text.translate(_LATEX)
