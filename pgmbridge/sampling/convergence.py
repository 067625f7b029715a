"""R-hat, effective sample size and Monte Carlo error (Vehtari, Gelman, Simpson, Carpenter and Bürkner, 2021)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats
from pgmbridge.inference.approximate.autocorrelation import (
    as_chains,
    autocorrelation as autocorrelation,
    autocovariance,
)

RISK = 0.01
"""The chance that some probability of an answer lies further from the truth than the stated error."""


def rhat(draws: ArrayLike) -> float | Floats:
    """The rank-normalised split R-hat: near 1 if the halves of all chains agree in location and in spread.

    Args:
        draws: Numbers with the axes (chain, draw), or (..., chain, draw) for several quantities at once.

    Returns:
        A number for each quantity: infinite if the chains are constant and differ, and NaN if every draw is the same.

    Raises:
        InvalidQuery: If a chain has fewer than four draws, or one is not finite.

    Examples:
        >>> float(rhat([[0, 0, 0, 0], [1, 1, 1, 1]]))
        inf
    """
    halves = split(as_chains(draws))
    folded = np.abs(halves - np.median(halves, axis=(-2, -1), keepdims=True))
    scores = [_normal_scores(halves), _normal_scores(folded)]
    return np.fmax(*(scale_reduction(z.mean(-1), (z - z[..., :1]).var(-1), z.shape[-1]) for z in scores))


def ess(draws: ArrayLike) -> float | Floats:
    """The bulk effective sample size: how many independent draws the chains are worth.

    Args:
        draws: Numbers with the axes (chain, draw), or (..., chain, draw) for several quantities at once.

    Returns:
        A number for each quantity.

    Raises:
        InvalidQuery: If a chain has fewer than four draws, or one is not finite.

    Examples:
        >>> independent = np.random.default_rng(0).normal(size=(4, 250))
        >>> bool(ess(np.repeat(independent, 10, axis=1)) < 1500)  # 10,000 draws, of which 1,000 differ
        True
    """
    return effective_size(_normal_scores(split(as_chains(draws))))


def mcse(draws: ArrayLike) -> float | Floats:
    """The Monte Carlo standard error of the mean of the draws, which allows for their autocorrelation.

    Args:
        draws: Numbers with the axes (chain, draw), or (..., chain, draw) for several quantities at once.

    Returns:
        A number for each quantity.

    Raises:
        InvalidQuery: If a chain has fewer than four draws, or one is not finite.

    Examples:
        >>> round(float(mcse(np.random.default_rng(0).normal(size=(4, 2500)))), 2)
        0.01
    """
    values = as_chains(draws)
    return values.std(axis=(-2, -1), ddof=1) / np.sqrt(effective_size(split(values)))


def split(draws: Floats) -> Floats:
    """Twice the chains, each half as long. The middle draw of an odd number is left out."""
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=-2)


def scale_reduction(means: Floats, variances: Floats, length: int) -> Floats:
    """R-hat from each chain's mean and plain variance, along the last axis."""
    within = variances.mean(axis=-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.sqrt((1 + (means - means[..., :1]).var(axis=-1, ddof=1) / within) * (length - 1) / length)


def effective_size(chains: Floats) -> Any:
    """The effective size of split chains, from autocorrelations cut off by Geyer's initial monotone sequence."""
    length = chains.shape[-1]
    total = chains.shape[-2] * chains.shape[-1]
    if length > 32:
        covariances = autocovariance(chains).mean(axis=-2)
    else:  # many short chains are quicker by one matrix product than by transforms
        centred = chains - chains.mean(axis=-1, keepdims=True)
        products = centred.swapaxes(-2, -1) @ centred / total
        lags = np.arange(length)
        covariances = np.tensordot(products, (lags[:, None] - lags)[..., None] == lags)
    pooled = covariances[..., :1] + chains.mean(axis=-1).var(axis=-1, ddof=1)[..., None]
    constant = np.ptp(chains, axis=(-2, -1)) == 0
    rho = 1 - (covariances[..., :1] * length / (length - 1) - covariances) / np.where(constant[..., None], 1, pooled)
    rho[..., 0] = 1
    count = max((length - 1) // 2, 1)
    even = rho[..., : 2 * count : 2]
    pairs = even + rho[..., 1 : 2 * count : 2]
    kept = np.logical_and.accumulate(pairs > 0, axis=-1)
    kept[..., -1] = False
    stop = kept.sum(axis=-1, keepdims=True)
    last, last_pair = (np.take_along_axis(series, stop, axis=-1)[..., 0] for series in (even, pairs))
    time = 2 * (np.minimum.accumulate(pairs, axis=-1) * kept).sum(axis=-1) - 1 + last * ((last > 0) | (last_pair >= 0))
    return np.where(constant, total, total / np.maximum(time, 1 / np.log10(total)))[()]


def error_bound(standard_errors: Floats, least_ess: float) -> float:
    """A distance within which all of these estimates of probabilities lie together, but for `RISK`.

    It joins Gaussian tail bounds, and allows for a state that is too rare to have been drawn yet.
    """
    largest = float(standard_errors.max(initial=0.0))
    unseen = -np.log(RISK) / least_ess
    ratios = (largest / standard_errors[standard_errors > largest / 4]) ** 2
    half_square = -np.log(RISK)
    for _ in range(6 if len(ratios) else 0):  # Newton's method on a convex function, from below
        tails = np.exp(-half_square * ratios)
        half_square += np.log(tails.sum() / RISK) * tails.sum() / (tails @ ratios)
    return min(float(max(largest * np.sqrt(2 * half_square), unseen)), 1.0)


def effective_draws(log_weights: Floats) -> float:
    """How many even draws these weighted ones are worth."""
    weights = np.exp(log_weights[log_weights > -math.inf] - log_weights.max(initial=-math.inf))
    return float(weights.sum() ** 2 / (weights @ weights)) if len(weights) else 0.0


def weights_error(ess: float, count: float) -> float:
    """Three standard errors of a mean of importance weights, as a distance between logs."""
    spread = 3 * math.sqrt(max(count / ess - 1, 0) / max(count - 1, 1)) if ess else 1.0
    return -math.log1p(-spread) if spread < 1 else math.inf


def _normal_scores(draws: Floats) -> Floats:
    from scipy import special, stats

    ranks = stats.rankdata(draws.reshape(*draws.shape[:-2], -1), axis=-1)
    return special.ndtri((ranks - 3 / 8) / (ranks.shape[-1] + 1 / 4)).reshape(draws.shape)
