"""The one loop of propagation: multiply a clique's operands block by block, and add each block into other tables."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.jit import inline_kernel, vector_kernel
from pgmbridge.inference.junction.program import FACTOR, MESSAGE, Records

UP, DOWN, SUPPORT, UP_MAX, UP_LOG, DOWN_LOG, CONDITION = range(7)
"""The operations on a clique. The first three take plain numbers, and the others logs.

`UP` sums the clique into its message, and `DOWN` writes the posteriors of its wanted tables. In logs, `UP_MAX` finds
the largest term of each entry of the message and `UP_LOG` then sums in proportion to it. `SUPPORT` and `CONDITION`
write the clique's distribution given its separator; the first leaves zeros where the separator is impossible.
"""


class TreeArrays(NamedTuple):
    """The arrays of one propagation: the first four as in its `TreeProgram`, and then its numbers.

    Attributes:
        potentials: Where the factors are read.
        sources: Where messages and evidence are read.
        sinks: Where sums are added up.
        block: One block of a clique's entries.
    """

    cliques: Records
    operands: Records
    maps: Ints
    tables: Records
    potentials: Floats
    sources: Floats
    sinks: Floats
    block: Floats


@inline_kernel
def is_upward(operation: int) -> bool:
    return operation == UP or UP_MAX <= operation <= UP_LOG


@vector_kernel
def contract(space: TreeArrays, operation: int, c: int, first: int, stop: int) -> None:
    """Run an operation on the blocks `first:stop` of clique `c`. Unsigned indices spare Numba's wrap-around test."""
    cliques, operands, maps, tables, potentials, sources, sinks, block = space
    clique = cliques[c]
    in_logs = operation >= UP_MAX
    upward = is_upward(operation)
    maximum = operation in (UP_MAX, CONDITION)
    inputs = range(clique.first + (upward and operation != UP_LOG), clique.stop)
    outputs = range(clique.first + (not upward), clique.first + 1 if upward else clique.stop)
    size = np.uint64(clique.inner)
    for b in range(first, stop):
        # Start from the operands that are constant over the block.
        common = 0.0 if in_logs else 1.0
        for p in inputs:
            operand = operands[p]
            table = tables[operand.table]
            if operand.step == 0 and operand.run == clique.inner and (table.active or p == clique.first):
                value = (potentials if table.kind == FACTOR else sources)[table.source + maps[operand.outer + b]]
                common = common + value if in_logs else common * value
        if common == (-math.inf if in_logs else 0.0):
            continue
        for i in range(size):
            block[i] = common

        # Multiply the others in.
        for p in inputs:
            operand = operands[p]
            table = tables[operand.table]
            if (operand.step == 0 and operand.run == clique.inner) or not (table.active or p == clique.first):
                continue
            numbers = (potentials if table.kind == FACTOR else sources)[table.source + maps[operand.outer + b] :]
            starts = maps[operand.inner : operand.outer]
            run = np.uint64(operand.run)
            step = np.uint64(operand.step)
            if operand.run == 1 and in_logs:
                for i in range(size):
                    block[i] += numbers[starts[i]]
            elif operand.run == 1:
                for i in range(size):
                    block[i] *= numbers[starts[i]]
            else:
                for r in range(np.uint64(len(starts))):
                    here = r * run
                    there = np.uint64(starts[r])
                    if in_logs:
                        for i in range(run):
                            block[here + i] += numbers[there + i * step]
                    elif step:
                        for i in range(run):
                            block[here + i] *= numbers[there + i]
                    else:
                        value = numbers[there]
                        for i in range(run):
                            block[here + i] *= value
        if in_logs and not maximum:
            for i in range(size):
                block[i] = math.exp(block[i]) if block[i] > -708.0 else 0.0

        # Marginalise the block onto each output.
        for p in outputs:
            operand = operands[p]
            table = tables[operand.table]
            if not (upward or (table.wanted and (operation != CONDITION or table.kind != MESSAGE))):
                continue
            numbers = sinks[table.sink + maps[operand.outer + b] :]
            starts = maps[operand.inner : operand.outer]
            run = np.uint64(operand.run)
            step = np.uint64(operand.step)
            if operand.run == 1 and maximum:
                for i in range(size):
                    numbers[starts[i]] = max(numbers[starts[i]], block[i])
            elif operand.run == 1:
                for i in range(size):
                    numbers[starts[i]] += block[i]
            else:
                for r in range(np.uint64(len(starts))):
                    here = r * run
                    there = np.uint64(starts[r])
                    if maximum:
                        for i in range(run):
                            numbers[there + i * step] = max(numbers[there + i * step], block[here + i])
                    elif step:
                        for i in range(run):
                            numbers[there + i] += block[here + i]
                    else:
                        total = 0.0
                        for i in range(run):
                            total += block[here + i]
                        numbers[there] += total
