"""How closely a chain's draws follow its earlier ones. Draws run along the last axis."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.weights import as_floats
from pgmbridge.inference.approximate.options import whole


def autocorrelation(draws: ArrayLike, lags: int | None = None) -> Floats:
    """Each chain's autocorrelation. A chain that never moves has 1 at every lag.

    Args:
        draws: Numbers with the axes (chain, draw), or (..., chain, draw) for several quantities at once.
        lags: The largest lag. By default, and at most, one less than the length of a chain.

    Returns:
        An array like `draws` whose last axis is the lag, from 0.

    Raises:
        InvalidQuery: If a chain has fewer than four draws, or one is not finite.

    Examples:
        >>> autocorrelation([[1, 0, 1, 0]], lags=2).round(2).tolist()
        [[1.0, -0.75, 0.5]]
    """
    values = as_chains(draws)
    covariances = autocovariance(values)[..., : None if lags is None else whole("lags", lags, 0) + 1]
    moves = np.ptp(values, axis=-1, keepdims=True) > 0
    return np.divide(covariances, covariances[..., :1], out=np.ones_like(covariances), where=moves)


def autocovariance(draws: Floats) -> Floats:
    """At every lag, by Fourier transforms."""
    length = draws.shape[-1]
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(draws - draws.mean(axis=-1, keepdims=True), padded)
    return np.fft.irfft(spectrum.real**2 + spectrum.imag**2, padded)[..., :length] / length


def as_chains(draws: ArrayLike) -> Floats:
    """The user's draws, checked."""
    values = np.atleast_2d(as_floats(draws, "The draws", InvalidQuery))
    if values.shape[-1] < 4 or not values.size or not np.isfinite(values).all():
        raise InvalidQuery("Diagnostics need a row for each chain, with at least four draws, all of them finite.")
    return values
