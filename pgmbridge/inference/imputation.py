"""Filling in missing cells."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.progress import progress
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.recovered import RecoveredEngine


def complete(engine: Engine, cells: Floats, columns: Sequence[int]) -> Floats:
    """New cells with these variables, the only ones that hold values, filled in by their best guesses.

    Where those are impossible together, the case takes its states from max-product instead. The missing cells of a
    case that is impossible already stay missing.
    """
    wanted = np.zeros(len(cells), np.bool_)
    filled = cells.copy()
    wanted[list(columns)] = True
    if isinstance(engine, RecoveredEngine) and wanted[engine.visible].sum() == len(columns):
        inner = np.flatnonzero(wanted[engine.visible]).tolist()
        filled[engine.visible] = complete(engine.circuit_engine, cells[engine.visible], inner)
        return filled
    gaps = np.isnan(cells) & wanted[:, None]
    cases = np.flatnonzero(gaps.any(axis=0))
    if not len(cases):
        return filled
    known = cells.take(cases, axis=1)
    guesses = engine.best_guesses(known)
    guesses[~wanted] = np.nan
    filled[:, cases] = guesses
    is_number = engine.structure.cards == 0
    guesses[is_number] = known[is_number]  # a mean need not be a possible value
    guessed = np.isnan(known) & ~np.isnan(guesses)
    doubtful = np.flatnonzero(guessed.sum(axis=0) > 1)
    clashing = doubtful[engine.log_weights(guesses.take(doubtful, axis=1)) == -np.inf] if len(doubtful) else doubtful
    with progress("Filling in cells that depend on each other", len(clashing)) as advance:
        for column, case in zip(clashing, cases[clashing], strict=True):
            over = np.flatnonzero(guessed[:, column])
            filled[over, case], _ = engine.max_product(over, Evidence(cells[:, case].copy()))
            advance(1)
    return filled
