"""The first cases of a stream, which show whether it started near its data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.circuit import Circuit
from pgmbridge.learn.cases import Cases
from pgmbridge.learn.circuits.placement import placed
from pgmbridge.learn.online.state import State

TRIAL_CASES = 100


@dataclass(eq=False)
class Trial:
    """The state that a stream started in, how many cases a fresh start would be worth, and the cells so far."""

    origin: State
    prior: float
    cells: Floats

    def fresh_start(self, graph: Circuit, method: int) -> State | None:
        """The state to begin again from, if the first was far from the data."""
        start = self.origin.circuit(graph, method)
        nearer = placed(start, Cases.of(self.cells)) if self.cells.size else start
        return None if nearer is start else State.of(nearer, method, self.prior)

    def arrays(self) -> dict[str, Floats]:
        """The trial as it stands in a checkpoint."""
        parts = self.origin._asdict() | {"numbers": np.array([self.prior]), "cells": self.cells}
        return {f"trial_{name}": part for name, part in parts.items()}

    @classmethod
    def of_arrays(cls, arrays: Mapping[str, Floats], graph: Circuit) -> Trial:
        """The inverse of `arrays`. Raises `LookupError` or `ValueError` for any that a trial could not have given."""
        origin = State(*(np.array(arrays[f"trial_{name}"], np.float64) for name in State._fields))
        prior = float(arrays["trial_numbers"][0])
        cells = np.array(arrays.get("trial_cells", np.empty((len(graph.cards), 0))), np.float64)  # version 1 has none
        if not (origin.is_proper(graph) and 0 < prior < np.inf and cells.ndim == 2 and len(cells) == len(graph.cards)):
            raise ValueError("origin")
        codes = cells[graph.cards > 0]
        if np.isinf(cells).any() or ((codes < 0) | (codes >= graph.cards[graph.cards > 0, None])).any():
            raise ValueError("cells")
        return cls(origin, prior, cells)
