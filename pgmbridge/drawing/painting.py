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
from matplotlib.patches import BoxStyle, PathPatch
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from pgmbridge.drawing.scene import DASHES, Box, Path, Scene, Text
from pgmbridge.drawing.style import FONTS

_PIXELS_PER_POINT = 3
_MOST_PIXELS = 25e6
_LONGEST_SIDE = 30_000
_OTHER_SCRIPTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
_UNDATED: Any = {"CreationDate": None}
_SETTINGS: Any = {
    "pdf.fonttype": 42,
    "text.usetex": False,
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "lines.scale_dashes": False,
}


def paint(scene: Scene, extension: str) -> bytes:
    """The contents of a "png" or "pdf" file."""
    zoom = min(
        _PIXELS_PER_POINT,
        math.sqrt(_MOST_PIXELS / (scene.width * scene.height)),
        _LONGEST_SIDE / max(scene.width, scene.height),
    )
    file = io.BytesIO()
    with rc_context(_SETTINGS):
        undated = _UNDATED if extension == "pdf" else None
        _figure(scene).savefig(file, format=extension, dpi=72 * zoom, transparent=True, metadata=undated)
    return file.getvalue()


def paint_pages(scenes: Iterable[Scene]) -> bytes:
    """The contents of a PDF file with a page for each scene."""
    file = io.BytesIO()
    with rc_context(_SETTINGS), PdfPages(file, metadata=_UNDATED) as pages:
        for scene in scenes:
            pages.savefig(_figure(scene), transparent=True)
    return file.getvalue()


def _figure(scene: Scene) -> Figure:
    figure = Figure((scene.width / 72, scene.height / 72))
    place = Affine2D().scale(1 / scene.width, -1 / scene.height).translate(0, 1) + figure.transFigure
    for depth, shape in enumerate(scene.shapes):
        if isinstance(shape, Text):
            _write(figure, shape, transform=place, zorder=depth)
        elif shape.fill or shape.stroke:
            figure.add_artist(_patch(shape, transform=place, zorder=depth))
    return figure


def _patch(shape: Box | Path, **placing: Any) -> PathPatch:
    if isinstance(shape, Box):
        corner = shape.corners()[0]
        if shape.radius:
            outline = _rounded(shape)
        else:
            outline = BoxStyle.Square(pad=0)(corner.real, corner.imag, shape.width, shape.height, 1)
    else:
        points = [(point.real, point.imag) for point in shape.points]
        step = outlines.Path.CURVE4 if shape.curved else outlines.Path.LINETO
        codes = [outlines.Path.MOVETO] + [step] * (len(points) - 1)
        if shape.fill:
            points.append(points[0])
            codes.append(outlines.Path.CLOSEPOLY)
        outline = outlines.Path(points, codes)
    return PathPatch(
        outline,
        facecolor=shape.fill or "none",
        edgecolor=shape.stroke or "none",
        linewidth=shape.thickness,
        linestyle=(0, DASHES) if shape.dashed else "-",
        joinstyle="round",
        alpha=shape.opacity if isinstance(shape, Path) and shape.opacity < 1 else None,
        snap=False,
        **placing,
    )


def _rounded(box: Box) -> outlines.Path:
    """An outline with quarter circles for corners, which Matplotlib's own rounded box only approaches."""
    points = []
    codes = []
    for quarter, centre in enumerate(box.arc_centres()):
        arc = (1, 1 + 0.5523j, 0.5523 + 1j, 1j)
        points += [centre + box.radius * 1j**quarter * point for point in arc]
        codes += [outlines.Path.LINETO if quarter else outlines.Path.MOVETO] + [outlines.Path.CURVE4] * 3
    return outlines.Path([(p.real, p.imag) for p in points + points[:1]], [*codes, outlines.Path.CLOSEPOLY])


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
