"""The geometry of edges, which are chains of cubic Bézier pieces."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pgmbridge.drawing.scene import Box

Curve = Sequence[complex]


def straight(start: complex, end: complex) -> Curve:
    return [start + (end - start) * third / 3 for third in range(4)]


def is_straight(curve: Curve) -> bool:
    """Whether no control point is a visible distance from the line between the ends."""
    chord = curve[-1] - curve[0]
    return all(abs(((point - curve[0]) * chord.conjugate()).imag) < 0.4 * abs(chord) for point in curve)


def along(curve: Curve, count: int) -> list[complex]:
    """Points at nearly equal distances, from one end to the other."""
    fine = [_split(curve[i : i + 4], step / 12)[3] for i in range(0, len(curve) - 1, 3) for step in range(13)]
    lengths = np.cumsum(np.abs(np.diff(fine, prepend=fine[0])) + 1e-9)
    return np.interp(np.linspace(lengths[0], lengths[-1], count), lengths, fine).tolist()


@lru_cache(2048)  # the steps of a lesson have the same edges
def leaving(curve: tuple[complex, ...], body: Box, gap: float = 0.0) -> Curve:
    """The rest of a curve that starts within a node, from where it is `gap` outside."""
    while len(curve) > 4 and body.distance(curve[3]) < gap:
        curve = curve[3:]
    inside = 0.0
    outside = 1.0
    for _ in range(12):
        middle = (inside + outside) / 2
        if body.distance(_split(curve[:4], middle)[3]) < gap:
            inside = middle
        else:
            outside = middle
    return (*_split(curve[:4], inside)[3:], *curve[4:])


def reaching(curve: Curve, body: Box, gap: float = 0.0) -> Curve:
    """The start of a curve that ends within a node, up to where it is `gap` outside."""
    return leaving(tuple(curve[::-1]), body, gap)[::-1]


def _split(piece: Curve, t: float) -> Curve:
    """One piece as two that meet at parameter `t`, by de Casteljau's method."""
    a, b, c, d = piece
    ab = a + (b - a) * t
    bc = b + (c - b) * t
    cd = c + (d - c) * t
    abc = ab + (bc - ab) * t
    bcd = bc + (cd - bc) * t
    return a, ab, abc, abc + (bcd - abc) * t, bcd, cd, d
