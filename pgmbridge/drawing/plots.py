"""Matplotlib plots in the look of the pictures. Each draws on `ax`, or on a new figure, and returns the axes."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import InvalidQuery, check_choice, check_count, listing
from pgmbridge.drawing.style import FAINT, INK, MUTED, PAPER, SERIES, shortened
from pgmbridge.sampling import convergence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKERS = "osD^vPX"
_DASHES = ("-", "--", "-.", ":")
_MOST_POINTS = 2000
_MOST_CHAINS = 8
_CURVE_NAMES = {"train": "training", "valid": "validation", "test": "test", "predictive": "before learning from it"}


def error_curves(runs: Any, x: str = "draws", ax: Axes | None = None, label: str = "error") -> Axes:
    """Error against "draws" or "seconds" on log scales, with a line per method.

    Against draws, a dotted line has the slope 1/√n of independent sampling.

    Args:
        runs: A comparison, or a table with the columns `method`, `error` and the one that `x` names. Repeats at one
            `x` are shown by their median.
        x: "draws" or "seconds".
        ax: The Matplotlib axes to draw on; by default those of a new figure.
        label: The name of the error's axis.

    Returns:
        The axes.

    Raises:
        InvalidQuery: If a column is missing.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> runs = {"method": ["gibbs", "gibbs"], "draws": [100, 10_000], "error": [0.1, 0.01]}
        >>> error_curves(runs, ax=Figure().subplots()).get_xscale()
        'log'
    """
    check_choice("x", x, ("draws", "seconds"))
    runs = _columns(getattr(runs, "curves", runs), ["method", x, "error"]).dropna()
    runs = runs[(runs[x] > 0) & (runs["error"] > 0)]
    ax = _axes(ax, x, label)
    _series(ax, runs, "method", x, "error")
    if x == "draws" and runs[x].nunique() > 1:
        ends = np.array([runs[x].min(), runs[x].max()], dtype=float)
        scale = 0.6 * (runs["error"] * np.sqrt(runs[x].astype(float))).groupby(runs["method"]).median().min()
        ax.plot(ends, scale / np.sqrt(ends), ":", color=MUTED, linewidth=1.2, label="slope of 1/√n")
    ax.set(xscale="log", yscale="log")
    return _with_legend(ax)


def traces(chains: ArrayLike, ax: Axes | None = None, running_mean: bool = False, label: str = "value") -> Axes:
    """Each chain's draws in order, or their running mean, which is easier to read for a discrete variable.

    Args:
        chains: Numbers with a row per chain, or a single chain. The first eight show, thinned if they are long.
        ax: The Matplotlib axes to draw on; by default those of a new figure.
        running_mean: Show the mean so far in place of each draw.
        label: What the numbers are.

    Returns:
        The axes.

    Raises:
        InvalidQuery: If the chains are not finite numbers.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> len(traces([[0, 1, 1], [1, 1, 0]], Figure().subplots()).lines)
        2
    """
    values = _chains(chains)[:_MOST_CHAINS]
    steps = np.arange(1, values.shape[1] + 1)
    if running_mean:
        values = values.cumsum(axis=1) / steps
    ax = _axes(ax, "draw", f"running mean of {label}" if running_mean else label)
    every = slice(None, None, -(-len(steps) // _MOST_POINTS))
    look: dict[str, Any] = {"linewidth": 1.8} if running_mean else {"linewidth": 0.9, "alpha": 0.8}
    styles = cycle(_DASHES if running_mean else "-")  # chains that are stuck in one state lie on top of each other
    for i, (chain, colour, dashes) in enumerate(zip(values, cycle(SERIES), styles)):
        ax.plot(steps[every], chain[every], dashes, color=colour, label=f"chain {i + 1}", **look)
    return _with_legend(ax)


def autocorrelation(chains: ArrayLike, lags: int = 50, ax: Axes | None = None) -> Axes:
    """Each chain's correlation with itself at lags up to `lags`. A chain that never moves counts as 1 throughout.

    Args:
        chains: Numbers with a row per chain, or a single chain. The first eight show.
        lags: The longest lag.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Raises:
        InvalidQuery: If the chains are not finite numbers.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> autocorrelation([0, 1, 1, 0, 1, 0], 2, Figure().subplots()).get_xlabel()
        'lag'
    """
    check_count("lags", lags)
    curves = convergence.autocorrelation(_chains(chains)[:_MOST_CHAINS], lags)
    ax = _axes(ax, "lag", "autocorrelation")
    ax.axhline(0, color=MUTED, linewidth=0.8)
    for i, (curve, colour, dashes) in enumerate(zip(curves, cycle(SERIES), cycle(_DASHES))):
        ax.plot(curve, dashes, color=colour, linewidth=1.8, label=f"chain {i + 1}")
    ax.locator_params(axis="x", integer=True)
    return _with_legend(ax)


def size_against_treewidth(sizes: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Size on a log scale against treewidth, with a line per representation.

    Args:
        sizes: A table with the columns `representation`, `treewidth` and `size`.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Raises:
        InvalidQuery: If a column is missing.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> sizes = pd.DataFrame({"representation": "spn", "treewidth": [1, 2], "size": [10, 40]})
        >>> size_against_treewidth(sizes, Figure().subplots()).get_yscale()
        'log'
    """
    sizes = _columns(sizes, ["representation", "treewidth", "size"]).dropna()
    ax = _axes(ax, "treewidth", "size")
    _series(ax, sizes, "representation", "treewidth", "size")
    ax.set_yscale("log")
    ax.locator_params(axis="x", integer=True)
    return _with_legend(ax)


def kl_against_size(*approximations: Any, ax: Axes | None = None) -> Axes:
    """How close each formalism can get to a model in a given size, with a line per formalism.

    Args:
        *approximations: Results of `pgmbridge.approximate`, whose `history` has the best smaller models too, or a
            comparison that holds some.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The axes. The scale of KL is logarithmic down to 0.001, and linear from there to 0.

    Raises:
        InvalidQuery: If an argument is neither.

    Examples:
        >>> import pgmbridge as pb
        >>> from matplotlib.figure import Figure
        >>> smaller = pb.approximate(pb.catalog.asia(), "bn", max_size=30)
        >>> kl_against_size(smaller, ax=Figure().subplots()).get_xlabel()
        'size'
    """
    models = [model for one in approximations for model in getattr(one, "approximations", [one])]
    if not models or not all("kl" in getattr(getattr(model, "history", None), "columns", ()) for model in models):
        raise InvalidQuery("This plots results of pgmbridge.approximate, or a comparison with `approximate=`.")
    ax = _axes(ax, "size", "KL from the source (nats)")
    for model, colour, marker in zip(models, cycle(SERIES), cycle(_MARKERS)):
        sizes, divergences = model.history["size"], model.history["kl"]
        look: dict[str, Any] = {"color": colour, "linewidth": 1.8, "marker": marker, "markevery": [-1]}
        ax.step(sizes, divergences, where="post", label=f" {model.title}", clip_on=False, **look)
    ax.set_xscale("log")
    ax.set_yscale("symlog", linthresh=1e-3, linscale=0.5)
    ax.set_ylim(0, 1.5 * max(ax.dataLim.y1, 1e-3))
    if ax.dataLim.x1 < 100 * ax.dataLim.x0:
        ax.locator_params(axis="x", subs=(1, 2, 5))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter("")
    return _with_legend(ax)


def learning_curve(history: Any, ax: Axes | None = None) -> Axes:
    """The training and validation figures of a learned model, or of its `history`, by iteration.

    Args:
        history: A learned model or its `history`. A mapping from names to several of them gives each a colour.
        ax: The Matplotlib axes to draw on; by default those of a new figure.

    Returns:
        The axes.

    Raises:
        InvalidQuery: If there is no learning curve.

    Examples:
        >>> from matplotlib.figure import Figure
        >>> learning_curve(pd.DataFrame({"loss": [3.0, 2.0]}), Figure().subplots()).get_ylabel()
        'loss'
    """
    runs = {name: _curves(run) for name, run in (history if isinstance(history, Mapping) else {"": history}).items()}
    first = next(iter(runs.values())) if runs else _curves(None)
    is_likelihood = first.columns[0] in _CURVE_NAMES
    ax = _axes(ax, first.index.name or "iteration", "log-likelihood per case" if is_likelihood else first.columns[0])
    for i, (run, frame) in enumerate(runs.items()):
        for j, name in enumerate(frame):
            curve = frame[name].dropna()
            colour = SERIES[(i if len(runs) > 1 else j) % len(SERIES)]
            words = [f" {shortened(run, 40, list(runs))}"] if run != "" else []
            words += [_CURVE_NAMES[name]] if name in _CURVE_NAMES and (run == "" or frame.shape[1] > 1) else []
            marker = _MARKERS[i % len(_MARKERS)] if max(map(len, runs.values())) <= 30 else ""
            ax.plot(curve, _DASHES[j], color=colour, linewidth=2, marker=marker, markersize=4, label=", ".join(words))
    ax.locator_params(axis="x", integer=True)
    return _with_legend(ax)


def _curves(history: Any) -> pd.DataFrame:
    """The columns of a history that are log-likelihoods, or else its first column of numbers."""
    frame = history if isinstance(history, pd.DataFrame) else getattr(history, "history", None)
    if not isinstance(frame, pd.DataFrame) or not len(numbers := frame.select_dtypes("number").columns):
        raise InvalidQuery("There is no learning curve here. Give a learned model, or its `history`.")
    return frame[[name for name in _CURVE_NAMES if name in numbers] or numbers[:1]]


def on_paper(ax: Axes) -> Axes:
    """New axes in our own colours, whatever Matplotlib's theme."""
    ax.set_facecolor(PAPER)
    ax.tick_params(which="both", color=MUTED, labelcolor=INK)
    ax.spines[:].set_color(MUTED)
    ax.xaxis.label.set_color(INK)
    ax.yaxis.label.set_color(INK)
    return ax


def _axes(ax: Axes | None, across: str, up: str) -> Axes:
    """Styled axes. Those that the user brings keep their own colours, which may be a dark theme's."""
    if ax is None:
        from matplotlib import pyplot

        ax = on_paper(pyplot.subplots(figsize=(6.4, 3.6), layout="constrained", facecolor=PAPER)[1])
    ax.set_xlabel(shortened(across, 60), parse_math=False)
    ax.set_ylabel(shortened(up, 60), parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(True, color=FAINT, linewidth=0.6, alpha=0.7)
    ax.set_axisbelow(True)
    return ax


def _series(ax: Axes, frame: pd.DataFrame, by: str, x: str, y: str) -> None:
    """A line per group. Markers differ as colours do, so that the lines can be told apart in grey."""
    groups = frame.groupby(by, sort=False, observed=True)
    for i, ((name, part), colour) in enumerate(zip(groups, cycle(SERIES))):
        curve = part[y].astype(float).groupby(part[x].astype(float)).median()
        look = f"{_MARKERS[i % len(_MARKERS)]}{_DASHES[i // len(SERIES) % len(_DASHES)]}"
        label = shortened(name, 40, list(groups.groups))
        ax.plot(curve, look, color=colour, linewidth=1.8, markersize=4.5, label=f" {label}")


def _with_legend(ax: Axes) -> Axes:
    """A legend beside the axes, where it covers no data."""
    lines, labels = ax.get_legend_handles_labels()
    if len(lines) > 1 or (labels and labels[0].startswith(" ")):
        ink = ax.xaxis.label.get_color()
        legend = ax.legend(frameon=False, fontsize="small", labelcolor=ink, loc="upper left", bbox_to_anchor=(1, 1))
        for text in legend.get_texts():
            text.set(text=text.get_text().strip(), parse_math=False)
    return ax


def _columns(frame: Any, names: list[str]) -> pd.DataFrame:
    try:
        table = pd.DataFrame(frame)
    except (TypeError, ValueError):
        raise InvalidQuery(f"This plot needs a table with {listing(names)}, not a {type(frame).__name__}.") from None
    if missing := [name for name in names if name not in table.columns]:
        raise InvalidQuery(f"This plot needs the columns {listing(names)}, and the table lacks {listing(missing)}.")
    return table[names].reset_index(drop=True)


def _chains(chains: ArrayLike) -> Floats:
    try:
        values = np.atleast_2d(np.asarray(chains, dtype=np.float64))
    except (TypeError, ValueError):
        values = np.empty(0)
    if values.ndim != 2 or not values.size or not np.isfinite(values).all():
        raise InvalidQuery(
            "Chains are finite numbers, with a row per chain and a column per draw. For a variable with labels, "
            "plot whether it is in one state, such as draws['rain'] == 'yes'."
        )
    return values
