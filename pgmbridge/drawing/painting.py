"""A scene as PNG or PDF. Matplotlib does this, because it brings a font of its own and Graphviz does not."""

from __future__ import annotations

import io
import math
from collections.abc import Iterable
from functools import cache
from typing import Any

from matplotlib import font_manager, path as outlines, rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from pgmbridge.drawing.scene import DASHES, Box, Path, Scene, Text
from pgmbridge.drawing.style import FONTS

_PIXELS_PER_POINT = 3
_MOST_PIXELS = 25e6
_LONGEST_SIDE = 30_000
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
_QUARTER_CIRCLE = (1, 1 + 0.5523j, 0.5523 + 1j, 1j)  # as a Bézier piece
_SETTINGS: Any = {
    "pdf.fonttype": 42,
    "text.usetex": False,
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "lines.scale_dashes": False,
}


def to_png(scene: Scene) -> bytes:
    """The contents of a PNG file."""
    area = scene.width * scene.height
    zoom = min(_PIXELS_PER_POINT, math.sqrt(_MOST_PIXELS / area), _LONGEST_SIDE / max(scene.width, scene.height))
    file = io.BytesIO()
    with rc_context(_SETTINGS):
        _figure(scene).savefig(file, format="png", dpi=72 * zoom, transparent=True)
    return file.getvalue()


def to_pdf(scenes: Iterable[Scene]) -> bytes:
    """The contents of a PDF file with a page for each scene."""
    file = io.BytesIO()
    with rc_context(_SETTINGS), PdfPages(file, metadata={"CreationDate": None}) as pages:
        for scene in scenes:
            pages.savefig(_figure(scene), transparent=True)
    return file.getvalue()


def _figure(scene: Scene) -> Figure:
    figure = Figure((scene.width / 72, scene.height / 72))
    place = Affine2D().scale(1 / scene.width, -1 / scene.height).translate(0, 1) + figure.transFigure
    for depth, shape in enumerate(scene.at(0j)):
        if isinstance(shape, Text):
            _write(figure, shape, transform=place, zorder=depth)
        elif shape.fill or shape.stroke:
            figure.add_artist(
                _patch(_outline(shape) if isinstance(shape, Box) else shape, transform=place, zorder=depth)
            )
    return figure


def _patch(path: Path, **placing: Any) -> PathPatch:
    points = [(point.real, point.imag) for point in path.points]
    codes = [outlines.Path.MOVETO] + [outlines.Path.CURVE4 if path.curved else outlines.Path.LINETO] * (len(points) - 1)
    if path.fill:
        points.append(points[0])
        codes.append(outlines.Path.CLOSEPOLY)
    return PathPatch(
        outlines.Path(points, codes),
        facecolor=path.fill or "none",
        edgecolor=path.stroke or "none",
        linewidth=path.thickness,
        linestyle=(0, DASHES) if path.dashed else "-",
        joinstyle="round",
        alpha=path.opacity if path.opacity < 1 else None,
        snap=False,
        **placing,
    )


def _outline(box: Box) -> Path:
    """A box as a curve with quarter circles for corners, which Matplotlib's own rounded box only approaches."""
    points: list[complex] = []
    for quarter, centre in enumerate(box.arc_centres()):
        arc = [centre + box.radius * 1j**quarter * point for point in _QUARTER_CIRCLE]
        points += [points[-1], arc[0], *arc] if points else arc
    return Path(points, box.stroke, box.thickness, box.dashed, curved=True, fill=box.fill or "none")


def _write(figure: Figure, text: Text, **placing: Any) -> None:
    font = font_manager.FontProperties(family=_families(), weight="bold" if text.bold else "normal", size=text.size)
    if _families()[0] not in FONTS and text.text:  # a wider font must still fit the box that was made for the text
        width = text_to_path.get_text_width_height_descent(text.text, font, ismath=False)[0]
        font.set_size(text.size * min(1, text.width / max(width, 1)))
    side = {"start": "left", "middle": "center", "end": "right"}[text.anchor]
    at = text.baseline
    figure.text(at.real, at.imag, text.text, font=font, color=text.colour, ha=side, parse_math=False, **placing)


@cache
def _families() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [family for family in (*FONTS, "DejaVu Sans", *_OTHER_SCRIPTS) if family in installed]
