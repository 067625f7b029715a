"""A Parzen window as a circuit: the default learner's candidate for tables whose rows recur with small changes."""

from __future__ import annotations

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Ints
from pgmbridge.core.circuit import Circuit
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.coding import Coding, Rows

_NODES = 2**31  # more than any circuit has, so that one number stands for a pair of nodes


def parzen_window(coding: Coding, rows: Rows, noise: float) -> Circuit:
    """Pick one of the cases, and with probability `noise` draw each of its cells anew from the cell's column.

    This is the kernel density estimate for discrete variables. Each case is a binary tree of products, and cases that
    agree on a range of variables share the product over it, so sparse cases need far fewer edges than they have cells.
    """
    assembly = Assembly(coding.cards)

    def cells(variable: int) -> Ints:
        anew = assembly.categoricals(np.array([variable]), coding.shares[variable])
        choices = np.stack(np.broadcast_arrays(assembly.indicators(variable), anew), axis=-1)
        seen = assembly.sums(choices, np.tile([1 - noise, noise], (len(choices), 1)))
        return np.append(seen, anew)[rows.codes[variable]]  # a missing cell, with the code -1, is always drawn anew

    def cases(first: int, stop: int) -> Ints:
        """Each case's node over this range of variables."""
        if stop - first == 1:
            return cells(first)
        middle = (first + stop) // 2
        which, pairs = pd.factorize(cases(first, middle) * _NODES + cases(middle, stop))
        return assembly.products(np.column_stack(np.divmod(pairs, _NODES)))[which]

    return assembly.circuit(assembly.sums(cases(0, len(coding.cards)), rows.counts / rows.counts.sum()))
