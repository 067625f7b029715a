"""Two other ways to fill in an image: a restricted Boltzmann machine, and the nearest training image."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.applications.pixels import ImageModel
from pgmbridge.core.arrays import Floats
from pgmbridge.core.boltzmann import logistic
from pgmbridge.core.errors import check_amount, check_count
from pgmbridge.core.random import Seed, generator
from pgmbridge.learn.boltzmann.training import rbm

_ROWS = 4000  # images are turned into random black and white ones, again and again until there are this many
_REACH = 3.0  # a unit is certain to be on at this many typical standard deviations from the mean
_SETTLING = 3  # mean-field updates; with many more, the guesses feed on themselves and get worse


class ImageRBM(ImageModel):
    """An RBM with two visible units for each pixel.

    The first is on with a probability that grows as the pixel is brighter than in the mean image, and the second as it
    is darker. One unit whose probability is the grey itself would drown a face in the noise of its own draws.

    Args:
        images: The training images, as an array of (image, row, column) without gaps.
        hidden: How many hidden units.
        doubt: As for `ImageSPN`. Completion moves the visible pixels towards the mean image, as such noise would.
        seed: An integer or a NumPy generator, which fixes the result.
        **options: For `pgmbridge.learn.rbm`.

    Attributes:
        rbm: The ordinary RBM. Its visible units are all the brighter ones, row by row, and then the darker ones.

    Raises:
        InvalidQuery: If the images are not such an array, or are all alike, or an option is out of range.

    Examples:
        >>> stripes = [[[0, 0], [9, 9]], [[9, 9], [0, 0]]]
        >>> ImageRBM(stripes, hidden=2, seed=0).rbm.weights.shape
        (8, 2)
    """

    def __init__(
        self, images: ArrayLike, *, hidden: int = 64, doubt: float = 1.0, seed: Seed = None, **options: Any
    ) -> None:
        check_amount("doubt", doubt)
        pixels = self._examples(images)
        rng = generator(seed)
        self.doubt = doubt
        self._centre = pixels.mean(axis=0)
        self._reach = _REACH * np.sqrt(pixels.var(axis=0).mean())
        shares = self._shares(pixels).astype(np.float32)
        self._mean = shares.mean(axis=0)
        rows = [rng.random(shares.shape, np.float32) < shares for _ in range(-(-_ROWS // len(pixels)))]
        self.rbm = rbm(np.concatenate(rows).view(np.int8), seed=rng, hidden=hidden, **options)

    def denoise(self, images: ArrayLike, noise: float) -> Floats:
        """The images after a pass up and down, mixed with the noisy ones as far as they differ by more than `noise`.

        Args:
            images: One image or an array of them.
            noise: The standard deviation of the noise in each pixel.

        Returns:
            The cleaned images, in the same shape.

        Raises:
            InvalidQuery: If the images have another shape, or `noise` is not above 0.

        Examples:
            >>> stripes = [[[0, 0], [9, 9]], [[9, 9], [0, 0]]]
            >>> ImageRBM(stripes, hidden=2, seed=0).denoise([[1, -1], [8, 10]], noise=1).shape
            (2, 2)
        """
        check_amount("noise", noise, positive=True)

        def cleaned(pixels: Floats) -> Floats:
            pixels = self.complete(pixels.reshape(-1, *self.shape)).reshape(pixels.shape)
            rest = pixels - self._greys(self._down(self._up(self._shares(pixels))))
            return pixels - rest * noise**2 / np.maximum(np.mean(rest**2, axis=1, keepdims=True), noise**2)

        return self._each(images, cleaned)

    def sample(self, n: int, seed: Seed = None, sweeps: int = 1000) -> Floats:
        """The pixels' probabilities at the end of `n` Gibbs chains. Whether the chains have mixed is not checked.

        Args:
            n: How many images.
            seed: An integer or a NumPy generator, which fixes the result.
            sweeps: The length of each chain.

        Returns:
            An array of (image, row, column).

        Raises:
            InvalidQuery: If a count is not a whole number.

        Examples:
            >>> stripes = [[[0, 0], [9, 9]], [[9, 9], [0, 0]]]
            >>> ImageRBM(stripes, hidden=2, seed=0).sample(3, seed=0, sweeps=10).shape
            (3, 2, 2)
        """
        check_count("n", n, least=0)
        check_count("sweeps", sweeps)
        rng = generator(seed)
        shares = np.tile(self._mean, (n, 1))
        for _ in range(sweeps):
            hidden = self._up(rng.random(shares.shape) < shares)
            shares = self._down(rng.random(hidden.shape) < hidden)
        return self._greys(shares).reshape(n, *self.shape)

    def _guess(self, pixels: Floats) -> Floats:
        gaps = np.tile(np.isnan(pixels), 2)
        shares = self._shares(pixels)
        guesses = self._mean
        shares = self._mean + (shares - self._mean) / (1 + self.doubt**2)
        for _ in range(_SETTLING):
            guesses = self._down(self._up(np.where(gaps, guesses, shares)))
        return self._greys(guesses)

    def _up(self, visible: np.ndarray) -> Floats:
        return logistic(visible @ self.rbm.weights + self.rbm.hidden_bias)

    def _down(self, hidden: np.ndarray) -> Floats:
        return logistic(hidden @ self.rbm.weights.T + self.rbm.visible_bias)

    def _shares(self, pixels: Floats) -> Floats:
        return np.clip(np.hstack([pixels - self._centre, self._centre - pixels]) / self._reach, 0, 1)

    def _greys(self, shares: Floats) -> Floats:
        return self._centre + self._reach * np.subtract(*np.hsplit(shares, 2))


class NearestImage(ImageModel):
    """Copies hidden pixels from the training image whose other pixels are nearest.

    Args:
        images: The training images, as an array of (image, row, column) without gaps.

    Raises:
        InvalidQuery: If the images are not such an array, or are all alike.

    Examples:
        >>> NearestImage([[[0, 1]], [[5, 7]]]).complete([[4, np.nan]]).tolist()
        [[4.0, 7.0]]
    """

    def __init__(self, images: ArrayLike) -> None:
        self._pixels = self._examples(images)

    def _guess(self, pixels: Floats) -> Floats:
        distances = ~np.isnan(pixels) @ np.square(self._pixels).T - 2 * np.nan_to_num(pixels) @ self._pixels.T
        return self._pixels[distances.argmin(axis=1)]
