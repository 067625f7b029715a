"""What `Model.steps` returns: numbered steps that print, show themselves in a notebook and save as slides."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import Any, overload

from pgmbridge.core.display import counted
from pgmbridge.core.files import PathLike
from pgmbridge.core.table import Table
from pgmbridge.drawing import slides
from pgmbridge.drawing.picture import Picture, stacked
from pgmbridge.drawing.scene import Scene
from pgmbridge.drawing.sketch import Sketch
from pgmbridge.textbook.lesson import Arithmetic, Lesson, Move

_MOST_SHOWN = 24  # steps in a notebook
_MOST_ROWS = 32  # of a table in a terminal
_TERMINAL_WIDTH = 100


class Step:
    """One step of an algorithm. It prints as text, and shows itself in a notebook as its slide.

    Attributes:
        number: Its place among the steps, from 1.
        title: What it does, in a few words.
        formula: The same in symbols, in the model's own names.
        tables: The `Table`s that went in, and then those that came out.
        cost: Its `multiplications`, `additions` and `comparisons`.

    Examples:
        >>> import pgmbridge as pb
        >>> step = pb.catalog.student().steps("L", order=["D", "S", "I", "G"])[1]
        >>> step.formula, step.cost
        ('τ1(I, G) = Σ_D P(D) · P(G | I, D)', Arithmetic(multiplications=12, additions=6, comparisons=0))
    """

    def __init__(self, number: int, move: Move, steps: Steps) -> None:
        self.number = number
        self.title = move.title
        self.formula = move.formula
        self.tables = tuple(move.tables)
        self.cost = move.cost
        self._heading = f"{number}. {move.title}"
        self._cost_in_words = f"Cost: {move.cost}." if any(move.cost) else ""
        self._steps = steps

    @property
    def picture(self) -> Picture:
        """The graph alone, with the SPN if one is being traced, as it stands in this step."""
        return Picture(slides.board(self._sketches), self._sketches, self._heading)

    def draw(self) -> Picture:
        """The step as a slide.

        Returns:
            A picture of its graph, formula, tables and cost.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.student().steps("L")[0].draw()
            <Picture: 1. Start from the factors>
        """
        return Picture(self._slide(), self._sketches, self._heading)

    @property
    def _sketches(self) -> Sequence[Sketch]:
        return self._steps._sketches[self.number - 1]

    def _slide(self) -> Scene:
        return slides.slide(self._heading, self.formula, self.tables, self._cost_in_words, self._sketches)

    def __repr__(self) -> str:
        parts = [self.formula, *_beside(self.tables), self._cost_in_words]
        return f"{self._heading}\n" + textwrap.indent("\n\n".join(filter(None, parts)), "   ")

    def _repr_svg_(self) -> str:
        return self.draw().svg


class Steps(Sequence[Step]):
    """The working of an algorithm, as a sequence of `Step`s. It prints as text, and shows as slides in a notebook.

    Attributes:
        title: The algorithm's name.
        result: What it arrived at. `Model.steps` says what that is for each method.

    Examples:
        >>> import pgmbridge as pb
        >>> steps = pb.catalog.student().steps("L", order=["D", "S", "I", "G"])
        >>> [step.title for step in steps[1:3]], round(steps.result["l1"], 3)
        (['Sum out D', 'Sum out S'], 0.502)
    """

    def __init__(self, lesson: Lesson, sketches: Callable[[], Sequence[Sequence[Sketch]]]) -> None:
        self.title = lesson.title
        self.result: Any = lesson.result
        self._heading = f"{lesson.title} in {counted(len(lesson.moves), 'step')}"
        self._lay_out = sketches
        self._steps = [Step(i, move, self) for i, move in enumerate(lesson.moves, start=1)]

    @cached_property
    def _sketches(self) -> Sequence[Sequence[Sketch]]:
        """The graphs of all the steps, which are laid out together when the first one is wanted."""
        return self._lay_out()

    @property
    def cost(self) -> Arithmetic:
        """The `multiplications`, `additions` and `comparisons` of all the steps together."""
        return Arithmetic.total(step.cost for step in self)

    def draw(self) -> Picture:
        """The slides as one picture.

        Returns:
            The first 24 steps, one below the other.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.student().steps("L").draw()
            <Picture: Variable elimination in 6 steps>
        """
        return stacked([step.draw() for step in self[:_MOST_SHOWN]], len(self), self._heading)

    def save(self, path: PathLike) -> list[Path]:
        """Write a slide for each step.

        Args:
            path: A .pdf or .html file, which takes them all. For .svg and .png each slide has its own file, with
                its number in the name: "steps.png" gives "steps-01.png" and so on.

        Returns:
            The files that were written.

        Raises:
            FormatError: If the extension is none of these.

        Examples:
            >>> import tempfile, pgmbridge as pb
            >>> with tempfile.TemporaryDirectory() as folder:
            ...     pb.catalog.student().steps("L").save(f"{folder}/letter.svg")[-1].name
            'letter-06.svg'
        """
        return slides.save_slides([step._slide() for step in self], [step._heading for step in self], path)

    @overload
    def __getitem__(self, index: int) -> Step: ...

    @overload
    def __getitem__(self, index: slice) -> list[Step]: ...

    def __getitem__(self, index: int | slice) -> Step | list[Step]:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    def __repr__(self) -> str:
        return "\n\n".join([self._heading, *map(repr, self), f"In all: {self.cost}."])

    def _repr_svg_(self) -> str:
        return self.draw().svg


def _beside(tables: Sequence[Table]) -> list[str]:
    """The tables as text, side by side in as many bands as a terminal needs."""
    bands: list[list[str]] = []
    for table in tables:
        lines = table.to_text(_MOST_ROWS).splitlines()
        used = max(map(len, bands[-1])) + 5 if bands else _TERMINAL_WIDTH
        if used + max(map(len, lines)) > _TERMINAL_WIDTH:
            bands.append(lines)
        else:
            pairs = zip_longest(bands[-1], lines, fillvalue="")
            bands[-1] = [(left.ljust(used) + right).rstrip() for left, right in pairs]
    return ["\n".join(band) for band in bands]
