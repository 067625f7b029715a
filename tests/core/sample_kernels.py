"""Kernels that lean on the ways in which compiled code differs from Python."""

import math

import numpy as np

from pgmbridge.core.jit import kernel


@kernel
def edge_cases(narrow, records, zero):
    wrapped = np.uint64(2**63) * np.uint64(2)
    return narrow[0] * narrow[0], 1 << narrow[0] % 63, math.log(zero), 1 / zero, records[0].size, wrapped


@kernel
def count_up(counts, times):
    for _ in range(1000):
        for _ in range(times // 1000):
            counts[0] += 1
