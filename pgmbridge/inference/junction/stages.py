"""Trading a second upward pass for memory, in a long tree whose messages do not all fit at once.

The nodes run in stages. A message that is sent and received within one stage is *local*, and the local messages of
all stages share one place. On the way down each stage first computes its own again. A chain of n equal messages then
needs room for about 2√n.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets


class Stages(NamedTuple):
    """Each node's `stage` and whether its message is `local`, and the `room` that all the messages then need."""

    stage: Ints
    local: Bools
    room: float

    @classmethod
    def of(cls, sizes: Floats, parent: Ints) -> Stages:
        """Stages that need little room, for nodes in this order with messages of these sizes."""
        before = np.cumsum(sizes) - sizes
        options = []
        for length in (0.5, 1, 2, 4):
            stage = (before / (length * math.sqrt(sizes.sum()) * math.sqrt(sizes.max()))).astype(np.int64)
            local = (parent >= 0) & (stage[parent] == stage)
            options.append(cls(stage, local, float(sizes[~local].sum() + np.bincount(stage, sizes * local).max())))
        return min(options, key=lambda option: option.room)

    def places(self, sizes: Ints) -> Ints:
        """Where each message begins."""
        lasting = offsets(sizes * ~self.local)
        local = offsets(sizes * self.local)
        within_stage = local[:-1] - local[np.searchsorted(self.stage, self.stage)]
        return np.where(self.local, lasting[-1] + within_stage, lasting[:-1])
