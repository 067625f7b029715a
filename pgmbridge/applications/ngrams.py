"""The n-gram model to beat: interpolated modified Kneser-Ney smoothing (Chen and Goodman 1999)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmbridge.applications.text import NextWordModel, Text, words
from pgmbridge.core.arrays import Floats, Ints


class _Order(NamedTuple):
    """The n-grams of one length. Each array ends with an entry for what the text never shows.

    Attributes:
        contexts: Sorted keys: the position of the context without its first word × the vocabulary + that word.
        grams: Sorted keys: the position of the context × the vocabulary + the next word.
        kept: The probability that each n-gram keeps after its discount.
        spare: What each context hands on to the next shorter one.
    """

    contexts: Ints
    grams: Ints
    kept: Floats
    spare: Floats


class KneserNey(NextWordModel):
    """Discounted counts of n-grams with `context` + 1 words, mixed with those of every shorter length.

    Args:
        text: A string, which is split by `words`, or the words themselves.
        context: How many words before the next one it sees.
        least_count: Words that occur less often count as one unknown word.

    Raises:
        InvalidQuery: If no word occurs `least_count` times.

    Examples:
        >>> KneserNey("the cat sat on the mat and the cat sat down", context=1).predict("the cat").index[0]
        'sat'
    """

    def __init__(self, text: Text, *, context: int = 2, least_count: int = 2) -> None:
        super().__init__(text := words(text), context, least_count)
        windows = self.vocabulary.windows(text, context)
        size = len(self.vocabulary)
        contexts = np.zeros(1, np.int64)
        place = np.zeros(len(windows), np.int64)
        found = []
        for length in range(context + 1):
            if length:
                contexts, place = np.unique(place * size + windows[:, -1 - length], return_inverse=True)
            grams, first, gram = np.unique(place * size + windows[:, -1], return_index=True, return_inverse=True)
            found.append((contexts, grams, first, gram))
        self._orders = []
        for length, (contexts, grams, _, gram) in enumerate(found):
            # A shorter n-gram counts once for each different word that it follows.
            counts = np.bincount(gram if length == context else gram[found[length + 1][2]])
            taken = _discounts(counts)[np.minimum(counts, 3) - 1]
            owner = grams // size
            totals = np.bincount(owner, counts)
            kept = (counts - taken) / totals[owner]
            spare = np.bincount(owner, taken) / totals
            self._orders.append(_Order(contexts, grams, np.append(kept, 0.0), np.append(spare, 1.0)))

    def _log_probs(self, windows: Ints) -> Floats:
        size = len(self.vocabulary)
        probabilities = np.full(len(windows), 1 / size)
        place = np.zeros(len(windows), np.int64)
        for length, order in enumerate(self._orders):
            if length:
                place = _find(order.contexts, place * size + windows[:, -1 - length])
            kept = order.kept[_find(order.grams, place * size + windows[:, -1])]
            probabilities = kept + order.spare[place] * probabilities
        return np.log(probabilities)


def _discounts(counts: Ints) -> Floats:
    """What is taken from a count of 1, 2, and 3 or more. Where a short text gives no estimate, it is 0.5, 1 and 1.5."""
    n = np.bincount(counts, minlength=5)[1:5]
    count = np.arange(1, 4)
    if n.all() and (estimate := count - (count + 1) * n[0] / (n[0] + 2 * n[1]) * n[1:] / n[:-1]).min() > 0:
        return estimate
    return count / 2


def _find(keys: Ints, wanted: Ints) -> Ints:
    """Each one's position among sorted keys, or -1. A key that is made from -1 is negative, and so is never found."""
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, at, -1)
