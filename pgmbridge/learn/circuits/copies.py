"""Numbers that nearly copy another, as a charge does the minutes.

A model would use up its hidden states on their agreement. So it is learned without them, and each copy then depends on
its original alone.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pgmbridge.core.arrays import Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.slices import Slice

_COPIED = 0.9  # the mutual information between the quartiles of two numbers that correlate by about 0.98


def originals_of(whole: Slice) -> Ints:
    """For each variable, the earlier number that it nearly copies, or -1."""
    originals = np.full(len(whole.variables), -1)
    numeric = np.flatnonzero(whole.coding.is_binned)
    for earlier, later in numeric[np.argwhere(np.triu(whole.of_variables(numeric).information() > _COPIED))]:
        if originals[earlier] < 0:
            originals[later] = earlier
    return originals


def with_copies(circuit: Circuit, whole: Slice, originals: Ints) -> Circuit:
    """A circuit over all variables, from one over those that are no copies.

    Each leaf P(x) on an original becomes Σ_b P(b) · [x = b] · Π P(copy | b), over its bins b.
    """
    cards = whole.coding.cards
    variables = np.append(np.flatnonzero(originals < 0), -1)[circuit.variable]
    assembly = Assembly(cards)
    substitutes = np.full(len(circuit), -1)
    for original in np.unique(originals[originals >= 0]).tolist():
        copies = [_given(assembly, whole, int(copy), original) for copy in np.flatnonzero(originals == original)]
        bins = assembly.products(np.column_stack([assembly.indicators(original), *copies]))
        leaves = np.flatnonzero(variables == original)
        tables = circuit.tables.linear[circuit.at[leaves, None] + np.arange(cards[original])]
        substitutes[leaves] = assembly.sums(bins, tables)
    return assembly.circuit(assembly.include(replace(circuit, cards=cards, variable=variables), substitutes))


def _given(assembly: Assembly, whole: Slice, copy: int, original: int) -> Ints:
    """A leaf on the copy for each bin of its original. A bin with no cases borrows those of the nearest."""
    pair = whole.of_variables(np.array([copy, original]))
    marks = pair.one_hot()
    counts = marks[pair.owner == 0] * pair.rows.counts @ marks[pair.owner == 1].T
    seen = np.flatnonzero(counts.any(axis=0))
    nearest = seen[np.abs(seen[:, None] - np.arange(counts.shape[1])).argmin(axis=0)]
    tables = whole.coding.smoothed(counts[:, nearest], np.array([copy])).T
    return assembly.categoricals(np.full(len(tables), copy), tables)
