"""A next-word model as an SPN that is trained discriminatively, in the spirit of Cheng, Kok, Pham and others (2014).

The root is a sum over hidden classes. Each class is a product with one leaf for each word of the context and one for
the next word. The logs of the leaves are tied through a few features per word, so that a rare word borrows from those
like it. Training never needs the leaves of the context: only the posterior of the class, which is a softmax.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from pgmbridge.applications.text import NextWordModel, Text, words
from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.budget import require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import check_amount, check_count
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain
from pgmbridge.core.weights import SAFE_LOG
from pgmbridge.learn.adam import Adam
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.shrinkage import Singles, totals_by
from pgmbridge.learn.history import learning_curve
from pgmbridge.models.spn import SPN

_BATCH = 1024
_LEAST_BATCHES = 8  # in a pass over a short text


class Tied(NamedTuple):
    """The free numbers, or a gradient by them.

    Attributes:
        reading: (word, feature) A word as context, in any place.
        places: (place × feature, class) What each feature in each place says for each class.
        writing, classes: (word, feature) and (feature, class) The same for the next word.
    """

    reading: Singles
    places: Singles
    class_bias: Singles
    writing: Singles
    classes: Singles
    word_bias: Singles


class LanguageSPN(NextWordModel):
    """Maximises P(next word | context) with Adam. P(context) is not learned, so only the conditional means anything.

    Args:
        text: A string, which is split by `words`, or the words themselves.
        context: How many words before the next one it sees.
        classes: How many hidden classes the root sums over.
        features: How many numbers describe each word.
        least_count: Words that occur less often count as one unknown word.
        epochs: How many passes over the text.
        learning_rate: The step size, which falls evenly to zero over the second half of training.
        decay: At each step the features shrink by this times the step size.
        seed: An integer or a NumPy generator, which fixes the result.

    Raises:
        InvalidQuery: If no word occurs `least_count` times, or an option is out of range.
        TooLarge: If the SPN would not fit the memory budget.

    Attributes:
        spn: The ordinary SPN, over the variables "before3", "before2", "before1" and "next". It gives every answer.

    Examples:
        >>> LanguageSPN("the cat sat on the mat . " * 20, classes=8, seed=0).predict("on the").index[0]
        'mat'
    """

    def __init__(
        self,
        text: Text,
        *,
        context: int = 3,
        classes: int = 128,
        features: int = 48,
        least_count: int = 2,
        epochs: int = 4,
        learning_rate: float = 0.02,
        decay: float = 0.1,
        seed: Seed = None,
    ) -> None:
        super().__init__(text := words(text), context, least_count)
        for name, count in (("classes", classes), ("features", features), ("epochs", epochs)):
            check_count(name, count)
        check_amount("learning_rate", learning_rate, positive=True)
        check_amount("decay", decay)
        windows = self.vocabulary.windows(text, context)
        size = len(self.vocabulary)
        rng = generator(seed)
        what = f"An SPN of {classes:,} classes over {size:,} words"
        require_memory(48 * size * (classes + features) * (context + 1), what, "Raise `least_count`.")
        tied = _start(np.bincount(windows[:, -1], minlength=size), context, features, classes, rng)
        batches = min(max(len(windows) // _BATCH, _LEAST_BATCHES), len(windows))
        optimizer = Adam(tied, epochs * batches, learning_rate, decay)
        with learning_curve("Learning the next word", epochs, "epoch") as curve:
            for _ in range(epochs):
                total = 0.0
                for batch in np.array_split(rng.permutation(windows), batches):
                    value, gradient = slope(tied, batch)
                    optimizer.climb(gradient)
                    total += value
                curve.add(train=total / len(windows))
        names = [*(f"before{back}" for back in range(context, 0, -1)), "next"]
        domain = Domain.of(dict.fromkeys(names, self.vocabulary.words))
        self.spn = SPN.from_structure(domain, circuit_of(tied), history=curve.frame())

    def _log_probs(self, windows: Ints) -> Floats:
        cells = windows.T.astype(np.float64)
        whole = self.spn.engine.log_weights(cells)
        cells[-1] = np.nan
        return whole - self.spn.engine.log_weights(cells)


def _start(counts: Ints, context: int, features: int, classes: int, rng: np.random.Generator) -> Tied:
    """Every class writes roughly the words' own frequencies."""
    parts = (
        rng.normal(0, 0.1, (len(counts), features)),
        rng.normal(0, 1 / math.sqrt(context * features), (context * features, classes)),
        np.zeros(classes),
        rng.normal(0, 0.1, (len(counts), features)),
        rng.normal(0, 0.5, (features, classes)),
        np.log(counts + 1),
    )
    return Tied(*(part.astype(np.float32) for part in parts))


def slope(tied: Tied, windows: Ints) -> tuple[float, Tied]:
    """The total log P(next word | context) and its gradient: the flows with the next word, less those without."""
    context = windows[:, :-1]
    following = windows[:, -1]
    size = len(tied.reading)
    seen = tied.reading[context].reshape(len(windows), -1)
    expected = softmax(seen @ tied.places + tied.class_bias, axis=1)
    leaves = softmax(tied.writing @ tied.classes + tied.word_bias[:, None], axis=0)
    flows = expected * leaves[following] + 1e-30
    probabilities = flows.sum(axis=1, keepdims=True)
    flows /= probabilities
    by_class = flows - expected
    by_leaf = totals_by(following, flows, size) - leaves * flows.sum(axis=0)
    reading = totals_by(context.ravel(), (by_class @ tied.places.T).reshape(context.size, -1), size)
    writing = by_leaf @ tied.classes.T, tied.writing.T @ by_leaf, by_leaf.sum(axis=1)
    return float(np.log(probabilities).sum()), Tied(reading, seen.T @ by_class, by_class.sum(axis=0), *writing)


def circuit_of(tied: Tied) -> Circuit:
    """The normalised circuit with the same conditional. Each leaf's total moves into the weight of its class."""
    reading, places, class_bias, writing, classes, word_bias = (part.astype(np.float64) for part in tied)
    before = reading @ places.reshape(-1, *classes.shape)
    logs = log_softmax(np.concatenate([before, [writing @ classes + word_bias[:, None]]]), axis=1)
    weights = log_softmax(class_bias + logsumexp(before, axis=1).sum(axis=0))
    assembly = Assembly(np.full(len(logs), len(reading)))
    variables = np.tile(np.arange(len(logs)), (len(weights), 1))
    leaves = assembly.categoricals(variables, np.exp(np.maximum(logs, -SAFE_LOG)).transpose(2, 0, 1))
    return assembly.circuit(assembly.sums(assembly.products(leaves), np.exp(np.maximum(weights, -SAFE_LOG))))
