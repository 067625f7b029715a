"""Data with missing cells."""

import numpy as np


def with_gaps(frame, share=0.15, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)
