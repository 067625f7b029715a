"""Questions about a circuit with histograms, put to the discrete circuit over their bins, which answers faster."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets
from pgmbridge.core.binning import bin_cells
from pgmbridge.core.evidence import Evidence, impossible
from pgmbridge.core.leaves.bins import Bins, ClippedBins
from pgmbridge.inference.circuit.flows import FlowPass


def posteriors(passes: FlowPass, bins: dict[int, Bins], cells: Floats, variables: Ints) -> Floats:
    """As `FlowPass.posteriors`. A variable's mean is that of its bins' means."""
    codes, logs = bin_cells(bins, cells)
    rows = passes.posteriors(codes, variables)
    rows[:, logs == -math.inf] = np.nan
    parts = np.split(rows, offsets(np.maximum(passes.circuit.cards[variables], 1))[1:-1])
    for k, variable in enumerate(variables.tolist()):
        if variable in bins:
            parts[k] = ClippedBins(bins[variable]).moments()[0] @ parts[k]
    return np.vstack(parts)


def for_maximizing(bins: dict[int, Bins], over: Ints, evidence: Evidence) -> tuple[Evidence, dict[int, Floats]]:
    """Evidence under which the best bins hold the best values, and the best value in each bin of those in `over`.

    A bin is weighted by its highest density if its variable is maximised, and otherwise by its share in the range.
    """
    codes, logs = bin_cells(bins, evidence.values[:, None])
    if logs[0] == -math.inf:
        raise impossible()
    soft = dict(evidence.soft)
    best_values = {}
    for variable in bins.keys() & {*over.tolist(), *evidence.ranges}:
        intervals = evidence.ranges.get(variable, [(-math.inf, math.inf)])
        parts = [ClippedBins(bins[variable], low, high) for low, high in intervals]
        if variable in over:
            points, heights = np.stack([part.peaks() for part in parts], axis=1)
            best_values[variable] = np.take_along_axis(points, heights.argmax(axis=0)[None], axis=0)[0]
            logs = heights.max(axis=0)
        else:
            logs = np.logaddexp.reduce([part.log_shares() for part in parts])
        if logs.max() == -math.inf:
            raise impossible()
        soft[variable] = np.exp(logs - logs.max())
    ranges = {variable: own for variable, own in evidence.ranges.items() if variable not in bins}
    return replace(evidence, values=codes[:, 0].copy(), soft=soft, ranges=ranges), best_values
