"""Adam (Kingma and Ba 2015), for models whose numbers are a few arrays."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Adam:
    """Moves the `numbers` in place. The rate falls to zero over the second half of the `steps`.

    `decay` shrinks the matrices among them towards zero.
    """

    def __init__(self, numbers: Iterable[NDArray[Any]], steps: int, rate: float, decay: float = 0.0) -> None:
        self._state = [(part, np.zeros_like(part), np.zeros_like(part)) for part in numbers]
        self._steps = steps
        self._rate = rate
        self._decay = decay
        self._done = 0

    def climb(self, gradient: Iterable[NDArray[Any]]) -> None:
        rate = self._rate * min(1, 2 * (1 - self._done / self._steps))
        self._done += 1
        for (part, mean, square), pull in zip(self._state, gradient, strict=True):
            mean += 0.1 * (pull - mean)
            square += 0.01 * (pull * pull - square)
            part *= math.exp(-rate * self._decay) if part.ndim > 1 else 1
            part += rate * mean / (np.sqrt(square / (1 - 0.99**self._done)) + 1e-3)
