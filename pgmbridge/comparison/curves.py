"""Error against draws and against time, with a panel for each representation."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pgmbridge.comparison.records import AGREEMENT, APPROXIMATE, METHODS, Representation, Study
from pgmbridge.drawing.plots import error_curves, kl_against_size, on_paper
from pgmbridge.drawing.style import INK, MUTED, SERIES, shortened
from pgmbridge.models.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Panel = tuple[Study, Representation]

_LOOKS = {method: look for method, *look in zip(APPROXIMATE, cycle(SERIES), cycle("osD^vP*X"))}
_MOST_COLUMNS = 5
_FEW_DRAWS = 50  # estimates from fewer are all noise


def panels(studies: Sequence[Study]) -> list[Panel]:
    """The representations that have something to plot."""
    every = [(study, form) for study in studies for form in study.representations]
    return [panel for panel in every if len(_points(panel))]


def draw_panel(panel: Panel, x: str, ax: Axes | None) -> Axes:
    """One representation's curves. A method looks the same in every panel, and a dashed line marks the exact time."""
    study, form = panel
    ax = error_curves(_points(panel), x, ax, f"largest {study.measure}")
    for line in ax.lines:
        if look := _LOOKS.get(str(line.get_label()).strip()):
            line.set(color=look[0], marker=look[1], markersize=3 if np.size(line.get_xdata()) > 1 else 6, linewidth=1.5)
    for row in study.answered("exact"):
        if x == "seconds" and row.representation is form:
            ax.axvline(row.seconds, color=MUTED, linestyle="--", linewidth=1.2, label="time of exact inference")
    ax.legend(*_legend([ax]), frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def draw_grid(figure: Figure, shown: Sequence[Panel], across: Sequence[str]) -> Figure:
    """A row of panels for each of "draws" and "seconds" in `across`, on shared scales and under one legend."""
    columns = min(len(shown), _MOST_COLUMNS)
    bands = -(-len(shown) // _MOST_COLUMNS)
    shape = (1, len(across)) if len(shown) == 1 else (bands * len(across), columns)
    figure.set_size_inches(max(2.6 * shape[1] + 0.6, 7.5), 2.6 * shape[0] + 0.6)
    figure.set_layout_engine("constrained", hspace=0.08)
    several = len({study.name for study, _ in shown}) > 1
    first = dict[str, "Axes"]()
    for j, x in enumerate(across):
        for i, (study, form) in enumerate(shown):
            place = (j * bands + i // columns) * columns + i % columns + 1
            ax = on_paper(figure.add_subplot(*shape, place, sharex=first.get(x), sharey=first.get(x)))
            first.setdefault(x, ax)
            draw_panel((study, form), x, ax).legend_.remove()  # type: ignore[union-attr]
            title = f"{shortened(study.name, 22)} ({form.kind})" if several else form.heading
            ax.set_title(title, fontsize=10, color=INK, parse_math=False)
            ax.minorticks_off()
            ax.tick_params(labelsize=9, labelleft=not i % columns)
            ax.set_ylabel("" if i % columns else ax.get_ylabel())
    for ax in first.values():  # take in two powers of ten, so that the scale can be read
        low, high = ax.get_ylim()
        if np.floor(np.log10(high)) <= np.ceil(np.log10(low)):
            ax.set_ylim(min(low, 10 ** (np.floor(np.log10(high)) - 1)), high)
    lines, labels = _legend(figure.axes)
    per_row = 7 if columns > 3 else 4
    figure.legend(lines, labels, loc="outside lower center", ncols=per_row, frameon=False, fontsize=9, labelcolor=INK)
    return figure


def to_bytes(shown: Sequence[Panel], format: str, transparent: bool = False) -> bytes:
    """Both rows of panels as an "svg", "png" or "pdf" file."""
    return _saved(lambda figure: draw_grid(figure, shown, ("draws", "seconds")), format, transparent)


def closeness_svg(models: Sequence[Model]) -> bytes:
    """The KL of some approximate models against their size."""

    def draw(figure: Figure) -> None:
        figure.set_size_inches(9, 3.4)
        figure.set_layout_engine("constrained")
        kl_against_size(*models, ax=on_paper(figure.subplots()))

    return _saved(draw, "svg", transparent=True)


def _saved(draw: Callable[[Figure], object], format: str, transparent: bool) -> bytes:
    """What `draw` puts on a new figure, as a file. It touches no state of pyplot's."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context("default"), io.BytesIO() as file:
        figure = Figure()
        draw(figure)
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type")) if format == "svg" else None
        figure.savefig(file, format=format, dpi=160, transparent=transparent, metadata=metadata)
        return file.getvalue()


def _points(panel: Panel) -> pd.DataFrame:
    """An error that is only rounding would stretch a log scale until nothing else could be read."""
    study, form = panel
    points = [(row.method, *point) for row in study.on(form) for point in row.curve if point[2] > 100 * AGREEMENT]
    frame = pd.DataFrame(points, columns=["method", "draws", "seconds", "error"])
    return frame[~(frame.draws < min(_FEW_DRAWS, frame.draws.max() / 100))]


def _legend(axes: Sequence[Axes]) -> tuple[list[Any], list[str]]:
    lines = {str(line.get_label()).strip(): line for ax in axes for line in ax.lines}
    labels = sorted(lines, key=lambda label: METHODS.index(label) if label in METHODS else len(METHODS))
    return [lines[label] for label in labels], labels
