"""What learners share around their loops: a progress bar and the learning curve."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from pgmbridge.core.progress import progress


class Curve:
    """The figures of each iteration, which become a model's `history`. Likelihoods are means per case, in nats."""

    def __init__(self, advance: Callable[[float], None], step: str) -> None:
        self._advance = advance
        self._step = step
        self.rows: list[dict[str, Any]] = []

    def add(self, **figures: Any) -> None:
        """Record one iteration. A figure that is None is left out."""
        self.rows.append({name: value for name, value in figures.items() if value is not None})
        self._advance(1)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows).rename_axis(self._step)


@contextmanager
def learning_curve(what: str, iterations: int | None, step: str = "iteration") -> Iterator[Curve]:
    """A curve that shows progress towards this many iterations as it grows.

    >>> with learning_curve("EM", 2) as curve:
    ...     curve.add(train=-3.0, valid=None)
    >>> curve.frame().to_dict("list")
    {'train': [-3.0]}
    """
    with progress(what, iterations) as advance:
        yield Curve(advance, step)
