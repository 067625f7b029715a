"""A scene as SVG.

The text has no ids, style sheets or scripts, so any number of pictures can share a page, and a site that cleans what
it shows finds nothing to remove.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from pgmbridge.drawing.scene import DASHES, Box, Path, Scene, Shape, Text
from pgmbridge.drawing.style import FONTS, INK, printable


def to_svg(scene: Scene, description: str) -> str:
    """One `<svg>` element. `description` is what a screen reader says."""
    frame = Box(complex(scene.width, scene.height) / 2, scene.width, scene.height)
    return enclosed([elements(scene.at(0j))], frame, description, "img")


def enclosed(parts: Iterable[str], frame: Box, description: str, role: str) -> str:
    """An `<svg>` element around some others, showing what lies within the frame."""
    width, height = _short(frame.width), _short(frame.height)
    corner = frame.corners()[0]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{_short(corner.real)} {_short(corner.imag)} {width} {height}" '
        f'role="{role}" aria-label="{escape(printable(description))}" style="max-width:100%;height:auto" '
        f'font-family="{",".join(FONTS)},sans-serif" font-weight="normal" text-anchor="middle" fill="none" '
        'stroke-width="1.3" stroke-linejoin="round">'
    )
    return "\n".join([head, *parts, "</svg>\n"])


def elements(shapes: Iterable[Shape]) -> str:
    """The shapes as SVG elements, a line each."""
    return "\n".join(filter(None, map(_element, shapes)))


def _element(shape: Shape) -> str:
    if isinstance(shape, Text):
        return _text(shape)
    if not (shape.fill or shape.stroke):
        return ""
    paint = _attributes(
        fill=shape.fill,
        stroke=shape.stroke,
        stroke_width=shape.stroke and shape.thickness != 1.3 and _short(shape.thickness),
        stroke_dasharray=shape.dashed and " ".join(map(_short, DASHES)),
    )
    return _box(shape, paint) if isinstance(shape, Box) else _path(shape, paint)


def _box(box: Box, paint: str) -> str:
    if box.width == box.height == 2 * box.radius:
        return f'<circle cx="{_short(box.at.real)}" cy="{_short(box.at.imag)}" r="{_short(box.radius)}"{paint}/>'
    corner = box.corners()[0]
    size = _attributes(width=_short(box.width), height=_short(box.height), rx=box.radius and _short(box.radius))
    return f'<rect x="{_short(corner.real)}" y="{_short(corner.imag)}"{size}{paint}/>'


def _path(path: Path, paint: str) -> str:
    first, *rest = (f"{_short(point.real)},{_short(point.imag)}" for point in path.points)
    steps = f"M{first}{'C' if path.curved else 'L'}{' '.join(rest)}{'Z' if path.fill else ''}"
    return f'<path d="{steps}"{paint}{_attributes(opacity=path.opacity < 1 and f"{path.opacity:.2g}")}/>'


def _text(text: Text) -> str:
    look = _attributes(
        font_size=_short(text.size),
        fill=text.colour or INK,
        text_anchor=text.anchor != "middle" and text.anchor,
        font_weight=text.bold and "bold",
    )
    tip = f"<title>{escape(text.tip)}</title>" if text.tip and text.tip != text.text else ""
    at = text.baseline
    return f'<text x="{_short(at.real)}" y="{_short(at.imag)}"{look}>{escape(text.text)}{tip}</text>'


def _attributes(**values: object) -> str:
    return "".join(f' {name.replace("_", "-")}="{value}"' for name, value in values.items() if value)


def _short(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")
