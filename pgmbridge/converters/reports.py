"""A heading above labelled lines, as text and as HTML."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from html import escape

Rows = list[tuple[str, list[str]]]
"""Labels, each with its lines. A label with no lines is left out."""


class Report(ABC):
    """A result that prints itself, in a terminal or a notebook."""

    @abstractmethod
    def _heading(self) -> str: ...

    @abstractmethod
    def _rows(self) -> Rows: ...

    def __repr__(self) -> str:
        rows = self._rows()
        width = max((len(label) for label, lines in rows if lines), default=0)
        body = (f"  {'' if i else label:{width}}  {line}" for label, lines in rows for i, line in enumerate(lines))
        return "\n".join([self._heading(), *body])

    def _repr_html_(self) -> str:
        cell = 'style="text-align:left;vertical-align:top"'
        rows = (
            f"<tr><th {cell}>{escape(label)}</th><td {cell}>{'<br>'.join(map(escape, lines))}</td></tr>"
            for label, lines in self._rows()
            if lines
        )
        return f"<p><b>{escape(self._heading())}</b></p><table>{''.join(rows)}</table>"


def counted(items: Sequence[str], total: int | None = None, limit: int = 6) -> list[str]:
    """One line with how many items there are and the first few, or no line if there are none."""
    total = len(items) if total is None else total
    shown = items[:limit] if total <= limit else [*items[:limit], "…"]
    return [f"{total:,}: {', '.join(shown)}"] if total else []
