"""Text as words, and words as the windows of codes that next-word models learn from."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.errors import InvalidQuery, check_count
from pgmbridge.core.random import Seed, generator

Text = str | Iterable[str]
"""A string, which is split by `words`, or the words themselves."""

UNKNOWN = "<unk>"
_WORD = re.compile(r"\w+(?:'\w+)*|[^\w\s]")


def words(text: Text) -> list[str]:
    """The words and punctuation marks of a string, in lower case.

    Args:
        text: A string, or a list of words, which is taken as it is.

    Returns:
        A list of strings.

    Raises:
        InvalidQuery: If it is neither.

    Examples:
        >>> words("Tut, I've done.")
        ['tut', ',', "i've", 'done', '.']
    """
    if isinstance(text, str):
        return _WORD.findall(text.lower().replace("’", "'"))
    listed = list(text) if isinstance(text, Iterable) else [text]
    if not all(isinstance(word, str) for word in listed):
        raise InvalidQuery("A text is a string, or a list of strings that are its words.")
    return listed


class Vocabulary:
    """The words that a text has often enough to learn from.

    Args:
        text: A string, which is split by `words`, or the words themselves.
        least_count: Words that occur less often count as one unknown word.

    Attributes:
        words: `UNKNOWN`, and then the others, commonest first. A word's code is its position here.

    Raises:
        InvalidQuery: If no word occurs `least_count` times.

    Examples:
        >>> Vocabulary("to be or not to be").words
        ('<unk>', 'to', 'be')
    """

    def __init__(self, text: Text, least_count: int = 2) -> None:
        check_count("least_count", least_count)
        common = [word for word, n in Counter(words(text)).most_common() if n >= least_count and word != UNKNOWN]
        if not common:
            raise InvalidQuery(f"No word occurs {least_count} or more times. Give more text, or lower `least_count`.")
        self.words = (UNKNOWN, *common)
        self._codes = {word: code for code, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def windows(self, text: Text, context: int) -> Ints:
        """A text as the rows that a next-word model learns from.

        Args:
            text: A string, which is split by `words`, or the words themselves.
            context: How many words before each one to keep.

        Returns:
            For each word a row: the codes of the words before it, and then its own. `UNKNOWN` pads the start.

        Examples:
            >>> Vocabulary("to be or not to be").windows("to be", context=1).tolist()
            [[0, 1], [1, 2]]
        """
        codes = [self._codes.get(word, 0) for word in words(text)]
        return sliding_window_view(np.array([0] * (context + 1) + codes), context + 1)[1:]


class NextWordModel:
    """A distribution of the next word given the `context` words before it."""

    def __init__(self, text: list[str], context: int, least_count: int) -> None:
        check_count("context", context)
        self.vocabulary = Vocabulary(text, least_count)
        self.context = context

    def log_probs(self, text: Text) -> Floats:
        """The natural log of the probability of each word of a text, given those before it.

        Args:
            text: A string, which is split by `words`, or the words themselves.

        Returns:
            An array with an entry for each word.

        Examples:
            >>> from pgmbridge.applications import KneserNey
            >>> model = KneserNey("the cat sat on the mat . " * 5)
            >>> model.log_probs("the cat sat").shape
            (3,)
        """
        return self._log_probs(self.vocabulary.windows(text, self.context))

    def predict(self, text: Text) -> pd.Series:
        """The distribution of the word that follows a text.

        Args:
            text: A string, which is split by `words`, or the words themselves.

        Returns:
            The probabilities by word, highest first.

        Examples:
            >>> from pgmbridge.applications import KneserNey
            >>> model = KneserNey("the cat sat on the mat . " * 5)
            >>> model.predict("on the").index[0]
            'mat'
        """
        return pd.Series(self._following(words(text)), self.vocabulary.words).sort_values(
            ascending=False, kind="stable"
        )

    def generate(self, n: int, text: Text = (), seed: Seed = None) -> list[str]:
        """Random words that continue a text.

        Args:
            n: How many words.
            text: What they continue.
            seed: An integer or a NumPy generator, which fixes the result.

        Returns:
            The new words alone.

        Raises:
            InvalidQuery: If `n` is not a whole number.

        Examples:
            >>> from pgmbridge.applications import KneserNey
            >>> model = KneserNey("the cat sat on the mat . " * 5)
            >>> len(model.generate(4, "the cat", seed=0))
            4
        """
        check_count("n", n, least=0)
        rng = generator(seed)
        written = words(text)
        for _ in range(n):
            written.append(self.vocabulary.words[rng.choice(len(self.vocabulary), p=self._following(written))])
        return written[len(written) - n :]

    def _following(self, text: list[str]) -> Floats:
        window = self.vocabulary.windows([*text[-self.context :], UNKNOWN], self.context)[-1]
        windows = np.tile(window, (len(self.vocabulary), 1))
        windows[:, -1] = np.arange(len(windows))
        return np.exp(self._log_probs(windows))

    def _log_probs(self, windows: Ints) -> Floats:
        raise NotImplementedError


def perplexity(log_probs: Floats) -> float:
    """The size of the fair die that would be as hard to predict as words with these log-probabilities.

    Args:
        log_probs: The natural log of each word's probability.

    Returns:
        The exponential of minus their mean.

    Raises:
        InvalidQuery: If there are none.

    Examples:
        >>> round(perplexity(np.log([1 / 6] * 10)), 6)
        6.0
    """
    if not np.size(log_probs):
        raise InvalidQuery("A text with no words has no perplexity.")
    return float(np.exp(-np.mean(log_probs)))
