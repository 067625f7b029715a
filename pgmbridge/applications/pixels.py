"""Stacks of grey images, as the image models take them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.weights import as_floats


class ImageModel:
    """What is learned from an array of (image, row, column). Its methods take one image or such an array.

    Attributes:
        shape: The rows and columns of an image.
    """

    shape: tuple[int, ...]

    def complete(self, images: ArrayLike) -> Floats:
        """Fill in the hidden pixels.

        Args:
            images: One image or an array of them, in which NaN marks a hidden pixel.

        Returns:
            The images with a guess in place of each NaN.

        Raises:
            InvalidQuery: If the images have another shape, or a pixel is infinite.

        Examples:
            >>> from pgmbridge.applications import NearestImage
            >>> NearestImage([[[0, 1]], [[5, 7]]]).complete([[np.nan, 2]]).tolist()
            [[0.0, 2.0]]
        """
        return self._each(images, lambda pixels: np.where(np.isnan(pixels), self._guess(pixels), pixels))

    def _guess(self, pixels: Floats) -> Floats:
        raise NotImplementedError

    def _examples(self, images: ArrayLike) -> Floats:
        """The training images as rows of pixels. They settle `shape`."""
        array = as_floats(images, "The images", InvalidQuery)
        if array.ndim != 3 or not array.size:
            raise InvalidQuery(f"Learning takes an array of (image, row, column), but this has shape {array.shape}.")
        if not np.isfinite(array).all():
            raise InvalidQuery(
                f"Image {np.argwhere(~np.isfinite(array))[0, 0]} has a gap. Learning needs whole images."
            )
        if (array == array[0]).all():
            raise InvalidQuery("Learning needs at least two images that differ.")
        self.shape = array.shape[1:]
        return array.reshape(len(array), -1)

    def _each(self, images: ArrayLike, function: Callable[[Floats], Floats]) -> Floats:
        """Apply a function of rows of pixels."""
        array = as_floats(images, "The images", InvalidQuery)
        if array.shape[-2:] != self.shape:
            raise InvalidQuery(f"The model knows images of shape {self.shape}, but this array has shape {array.shape}.")
        if np.isinf(array).any():
            raise InvalidQuery("A pixel is a finite number, or NaN if it is hidden.")
        return function(array.reshape(-1, self.shape[0] * self.shape[1])).reshape(array.shape) if array.size else array
