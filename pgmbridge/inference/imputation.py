"""Filling in missing cells."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.progress import progress
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.explanations import max_product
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
    if len(cases):
        known = cells.take(cases, axis=1)
        filled[:, cases] = np.where(gaps[:, cases], engine.best_guesses(known), known)
    guessed = gaps & (engine.structure.cards > 0)[:, None] & ~np.isnan(filled)
    doubtful = np.flatnonzero(guessed.sum(axis=0) > 1)
    if not len(doubtful):
        return filled
    clashing = doubtful[engine.log_weights(np.where(guessed, filled, cells).take(doubtful, axis=1)) == -np.inf]
    with progress("Filling in cells that depend on each other", len(clashing)) as advance:
        for case in clashing.tolist():
            over = np.flatnonzero(guessed[:, case])
            filled[over, case], _ = max_product(engine, over, Evidence(cells[:, case].copy()))
            advance(1)
    return filled
