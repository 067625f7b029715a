"""Completing, denoising and drawing images with SPNs over regions, after Poon and Domingos (2011)."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pgmbridge.applications.pixels import ImageModel
from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import check_amount, check_count
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.leaves.gaussian import Gaussians
from pgmbridge.core.progress import progress
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.inference.circuit.engine import CircuitEngine
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.parameters import Parameters
from pgmbridge.models.spn import SPN

_STAY = 0.7  # at the start, the extra weight that each sum gives to the product with its own number
_PRIOR_CASES = 2.0  # spread over the children of each sum


class ImageSPN(ImageModel):
    """A few SPNs, each over its own random hierarchy of regions. Their posterior means are averaged.

    The image is cut in two along a random line, and so is each part. A region has `states` sums over as many products,
    which pair the sums of its two parts or, in the smallest regions, hold a Gaussian for each pixel.

    Args:
        images: The training images, as an array of (image, row, column) without gaps.
        trees: The number of SPNs.
        states: The number of sums, and of products, in each region.
        region: The most pixels in a region that is not cut again.
        mirror: Keep each pixel in one region with its mirror image, which suits faces.
        cases: Each SPN learns from its own sample of at most this many images.
        iterations: Steps of EM.
        narrowest: The least standard deviation of a leaf, as a multiple of that of a typical pixel.
        doubt: Completion takes the visible pixels to have noise of this many typical standard deviations. Neighbours
            repeat each other, so without it the posterior is far too sure.
        seed: An integer or a NumPy generator, which fixes the result.

    Raises:
        InvalidQuery: If the images are not such an array, or are all alike, or an option is out of range.
        TooLarge: If the SPNs would not fit the memory budget.

    Attributes:
        spns: Ordinary SPNs, in which the pixel in row 2 and column 5 is the variable "p2_5".

    Examples:
        >>> stripes = [[[0, 0], [9, 9]], [[9, 9], [0, 0]]]
        >>> ImageSPN(stripes * 50, doubt=0, seed=0).complete([[np.nan, 0], [np.nan, 9]]).round().tolist()
        [[0.0, 0.0], [9.0, 9.0]]
    """

    def __init__(
        self,
        images: ArrayLike,
        *,
        trees: int = 12,
        states: int = 48,
        region: int = 64,
        mirror: bool = False,
        cases: int = 1400,
        iterations: int = 3,
        narrowest: float = 0.4,
        doubt: float = 0.8,
        seed: Seed = None,
    ) -> None:
        counts = {"trees": trees, "states": states, "region": region, "cases": cases, "iterations": iterations}
        for name, count in counts.items():
            check_count(name, count)
        check_amount("narrowest", narrowest, positive=True)
        check_amount("doubt", doubt)
        pixels = self._examples(images)
        rng = generator(seed)
        size = 100 * (trees + 4) * states * pixels.shape[1] * (1 + states / region)
        require_memory(size, f"Learning {trees:,} SPNs with {states:,} states", "Lower one of the two.")
        self.doubt = doubt
        self._spread = float(np.sqrt(pixels.var(axis=0).mean()))
        domain = Domain(Variable(f"p{row}_{column}", kind="continuous") for row, column in np.ndindex(self.shape))
        least_std = np.full(len(domain), narrowest * self._spread)
        self.spns = list[SPN]()
        with progress("Learning SPNs over regions", trees) as advance:
            for _ in range(trees):
                cells = pixels[rng.permutation(len(pixels))[:cases]].T.copy()
                seeds = cells[:, np.arange(states) % cells.shape[1]]
                circuit = _hierarchy(_regions(self.shape, region, mirror, rng), seeds, least_std[0])
                p = Parameters(circuit, least_std)
                for _ in range(iterations):
                    circuit = p.maximize(circuit, p.expect(circuit, cells), _PRIOR_CASES / states)
                self.spns.append(SPN.from_structure(domain, circuit))
                advance(1)

    def denoise(self, images: ArrayLike, noise: float) -> Floats:
        """The posterior mean of each clean image.

        Args:
            images: One image or an array of them.
            noise: The standard deviation of the Gaussian noise in each pixel.

        Returns:
            The cleaned images, in the same shape.

        Raises:
            InvalidQuery: If the images have another shape, or `noise` is not above 0.

        Examples:
            >>> stripes = [[[0, 0], [9, 9]], [[9, 9], [0, 0]]]
            >>> ImageSPN(stripes * 50, seed=0).denoise([[1, -1], [8, 10]], noise=9).round().tolist()
            [[1.0, 1.0], [8.0, 8.0]]
        """
        check_amount("noise", noise, positive=True)
        return self._each(images, lambda pixels: np.mean([_denoised(spn, pixels, noise) for spn in self.spns], axis=0))

    def sample(self, n: int, seed: Seed = None) -> Floats:
        """New images, each from one of the SPNs. A pixel shows the mean of the leaf that was drawn.

        Args:
            n: How many images.
            seed: An integer or a NumPy generator, which fixes the result.

        Returns:
            An array of (image, row, column).

        Raises:
            InvalidQuery: If `n` is not a whole number.

        Examples:
            >>> stripes = [[[0, 0], [9, 9]], [[9, 9], [0, 0]]]
            >>> ImageSPN(stripes * 50, trees=1, states=2, seed=0).sample(3, seed=0).shape
            (3, 2, 2)
        """
        check_count("n", n, least=0)
        rng = generator(seed)
        pixels = np.empty((n, len(self.spns[0].variables)))
        chosen = rng.integers(len(self.spns), size=n)
        for tree in np.unique(chosen):
            smooth = _with_std(self.spns[tree], 0.0)
            pixels[chosen == tree] = smooth.sample(int(np.sum(chosen == tree)), Evidence.none(pixels.shape[1]), rng).T
        return pixels.reshape(n, *self.shape)

    def _guess(self, pixels: Floats) -> Floats:
        engines = (_with_std(spn, np.hypot(spn.structure.params[1::2], self.doubt * self._spread)) for spn in self.spns)
        return np.mean([engine.best_guesses(pixels.T).T for engine in engines], axis=0)


def _regions(shape: tuple[int, ...], size: int, mirror: bool, rng: np.random.Generator) -> list[Ints]:
    """The pixels of the smallest regions. Each two in turn are the halves of a larger one, and so on upwards."""
    rows, columns = np.indices(shape).reshape(2, -1)
    places = np.column_stack([rows, 4 * np.abs(columns - columns.mean()) if mirror else columns])
    regions = [np.arange(len(places))]
    while len(regions[0]) > size and len(regions[-1]) > 1:
        parts = []
        for pixels in regions:
            parts += np.array_split(pixels[np.argsort(places[pixels] @ rng.standard_normal(2), kind="stable")], 2)
        regions = parts
    return regions


def _hierarchy(regions: list[Ints], seeds: Floats, std: float) -> Circuit:
    """A circuit in which product k of every region starts out as that part of column k of `seeds`."""
    assembly = Assembly(np.zeros(len(seeds), np.int64))
    states = seeds.shape[1]
    leaves = assembly.numerics(np.arange(len(seeds))[:, None], Gaussians, seeds, np.full(seeds.shape, std))
    products = np.array([assembly.products(leaves[pixels].T) for pixels in regions])
    weights = _STAY * np.eye(states) + (1 - _STAY) / states
    while len(products) > 1:
        sums = assembly.sums(products[:, None], np.tile(weights, (len(products), 1, 1)))
        products = assembly.products(np.stack([sums[::2], sums[1::2]], axis=-1))
    return assembly.circuit(assembly.sums(products[0], np.full(states, 1 / states)))


def _with_std(spn: SPN, std: Floats | float) -> CircuitEngine:
    params = spn.structure.params.copy()
    params[1::2] = std
    return CircuitEngine(replace(spn.structure, params=params))


def _denoised(spn: SPN, pixels: Floats, noise: float) -> Floats:
    """Noise only widens the leaves. Each then pulls its pixel towards its mean, and counts by its flow."""
    c = spn.structure
    engine = _with_std(spn, np.hypot(c.params[1::2], noise))
    variable = c.variable[c.leaves]
    mean = c.params[c.at[c.leaves]]
    trust = 1 / (1 + (noise / c.params[c.at[c.leaves] + 1]) ** 2)
    flows = (engine.flow(Evidence(image)).nodes[c.leaves] for image in pixels)
    guesses = (mean + trust * np.nan_to_num(image[variable] - mean) for image in pixels)
    return np.array([np.bincount(variable, flow * guess) for flow, guess in zip(flows, guesses, strict=True)])
