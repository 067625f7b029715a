"""The one look of every picture and plot, and the measuring and shortening of labels."""

from __future__ import annotations

import colorsys
import functools
import math
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

PAPER, INK, MUTED, PALE = "#ffffff", "#1f2933", "#5f6b78", "#8f9aa6"
LINE, FAINT, SHADE = "#55616e", "#d3d9e0", "#c5ccd4"
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9"
"""Okabe and Ito's colours, which stay apart under the common kinds of colour blindness."""

BROWN = "#8a5a00"
"""`ORANGE`, made dark enough for text."""

SERIES = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, INK)
TINTS = ("#99ddff", "#eedd88", "#ffaabb", "#44bb99", "#77aadd", "#ee8866", "#bbcc33")
"""From Paul Tol's light scheme, which is as safe and is made to lie behind dark text."""

FONTS = ("Helvetica", "Arial", "Liberation Sans")
"""These three have the same widths, so a label fits its box on any system."""

_WIDTHS = {
    character: width / 1000
    for width, characters in {
        222: "'ijl", 278: " !,./:;I[\\]ft|·", 334: "()-r{}`", 389: '"*', 500: "Jcksvxyz^", 584: "+<=>~−×", 611: "FTZ",
        556: "#$0123456789?L_abdeghnopqu", 667: "&ABEKPSVXY", 722: "CDHNRUw", 778: "GOQ", 833: "Mm", 1000: "%W@…→←—",
    }.items()
    for character in characters
}  # fmt: skip
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]")  # also within camelCase and snake_case
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def tint(index: int) -> str:
    """A fill that differs from those of all other indices: `TINTS`, and then hues that fall between those before.

    >>> tint(0), len({tint(i) for i in range(2000)})
    ('#99ddff', 2000)
    """
    return TINTS[index] if index < len(TINTS) else _spread_colours(0.70, 0.86)[index - len(TINTS)]


def pale_tint(index: int) -> str:
    """Like `tint`, for large areas."""
    if index >= len(TINTS):
        return _spread_colours(0.84, 0.93)[index - len(TINTS)]
    return "#" + bytes(153 + 2 * part // 5 for part in bytes.fromhex(TINTS[index][1:])).hex()


@functools.cache
def _spread_colours(darkest: float, lightest: float) -> list[str]:
    """Over 2,000 distinct colours, of which any first few lie far apart, since each step is an irrational turn."""
    colours = []
    for i in range(4000):
        lightness = darkest + (lightest - darkest) * ((0.5 + i * math.sqrt(2)) % 1)
        saturation = 0.45 + 0.45 * (i * math.sqrt(3) % 1)
        parts = colorsys.hls_to_rgb((0.76 + i * (math.sqrt(5) - 1) / 2) % 1, lightness, saturation)
        colours.append("#" + bytes(round(255 * part) for part in parts).hex())
    return list(dict.fromkeys(colours))


def printable(text: object) -> str:
    """One line of text without the control characters that XML forbids."""
    return _UNPRINTABLE.sub("\ufffd", " ".join(str(text).split()))


@functools.lru_cache(4096)
def text_width(text: str, size: float, bold: bool = False) -> float:
    """How wide the text is in `FONTS`. Letters outside ASCII are estimated generously."""
    return size * (1.09 if bold else 1.0) * sum(_WIDTHS.get(letter) or _rare_width(letter) for letter in text)


def _rare_width(letter: str) -> float:
    if unicodedata.combining(letter):
        return 0.0
    return 1.05 if unicodedata.east_asian_width(letter) in "WF" else 0.8 if letter.isupper() else 0.65


def shortened(text: Hashable, most: int = 26, among: Sequence[Hashable] = ()) -> str:
    """Printable text of at most this length, which no other of the labels `among` is shortened to.

    The middle goes, since long names tend to differ at their ends, unless that is what tells two apart.

    >>> shortened("left_ventricular_failure_2", 12)
    'left_v…ure_2'
    >>> shortened("how was the speed of it all?", 16, ["how was the speed of it all?", "how was the price of it all?"])
    'how…speed…'
    """
    line = printable(text)
    if len(line) > most and text in among:
        return short_forms(tuple(among), most)[text]
    return line if len(line) <= most else f"{line[: most // 2]}…{line[len(line) - (most - 1) // 2 :]}"


@functools.lru_cache(32)
def short_forms(labels: tuple[Hashable, ...], most: int) -> dict[Hashable, str]:
    """Each label shortened. Those that come out alike show the words in which they differ, or else get a number."""
    forms = {label: shortened(label, most) for label in labels}
    for alike in _clashes(forms):
        words = [_WORD.findall(printable(label)) for label in alike]
        shared = set(words[0]).intersection(*words)
        start = forms[alike[0]][: most // 4].rstrip()
        for label, own in zip(alike, words, strict=True):
            if different := " ".join(word for word in own if word not in shared):
                forms[label] = f"{start}…{shortened(different, most - len(start) - 2)}…"
    for alike in _clashes(forms):
        forms.update({label: f"{forms[label][: most - 4]} ({i})" for i, label in enumerate(alike, 1)})
    return forms


def _clashes(forms: dict[Hashable, str]) -> list[list[Hashable]]:
    groups: dict[str, list[Hashable]] = {}
    for label, form in forms.items():
        groups.setdefault(form, []).append(label)
    return [group for group in groups.values() if len(group) > 1]


def wrapped(words: Iterable[str], width: float, size: float, joint: str = " ") -> list[str]:
    """The words as lines of about this width."""
    lines: list[str] = []
    for word in words:
        if lines and text_width(lines[-1] + joint + word, size) <= width:
            lines[-1] += joint + word
        else:
            lines.append(word)
    return [line + joint.rstrip() for line in lines[:-1]] + lines[-1:]


def name_list(names: Iterable[Hashable], most: int = 8, among: Sequence[Hashable] = ()) -> list[str]:
    """Short names, distinct `among` all of a model's, with a count in place of those past the first few."""
    every = list(names)
    if len(every) <= most:
        return [shortened(name, 20, among or every) for name in every]
    return [*name_list(every[: most - 1], most, among), f"+{len(every) - most + 1:,} more"]


def part_note(shown: int, count: int, what: str, is_badged: bool = False) -> str:
    """The caption of a picture that leaves something out."""
    if shown == count:
        return ""
    note = f"Showing {shown:,} of {count:,} {what}."
    return f"{note} A badge counts the neighbours that are left out." if is_badged else note


def number(value: float) -> str:
    """Three significant digits.

    >>> number(34.8), number(-0.5), number(1234.5), number(2.5e-7)
    ('34.8', '−0.5', '1230', '2.5e−7')
    """
    return re.sub(r"e\+?(-?)0*", r"e\1", f"{float(f'{value:.3g}'):g}").replace("-", "−")


def from_log(log: float) -> str:
    """`number(exp(log))`, even where that is beyond the range of a float.

    >>> from_log(-2000.0), from_log(-math.inf)
    ('2.58e−869', '0')
    """
    if abs(log) < 700 or log == -math.inf:
        return number(math.exp(log))
    exponent, rest = divmod(log / math.log(10), 1)
    return f"{10**rest:.3g}e{exponent:.0f}".replace("-", "−")


def percent(probability: float) -> str:
    """A probability that reads 0% or 100% only if it is just that.

    >>> percent(0.4887), percent(1e-9), percent(0.0), percent(0.99999)
    ('48.9%', '<0.1%', '0%', '>99.9%')
    """
    if probability <= 0 or probability >= 1 - 1e-14:
        return f"{probability:.0%}"
    return "<0.1%" if probability < 5e-4 else ">99.9%" if probability >= 0.9995 else f"{probability:.1%}"
