"""Sequences of different lengths, from the user's labels to arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set, Sized
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pgmbridge.core.arrays import Floats, offsets, owners
from pgmbridge.core.data import as_frame, encode, is_one_case
from pgmbridge.core.errors import InvalidQuery
from pgmbridge.core.variables import Domain
from pgmbridge.extensions.sequences.scans import Sequences


def encode_sequences(domain: Domain, latent: Sequence[str], data: Any, reverse: bool) -> tuple[Sequences, bool]:
    """All the steps as one array, and whether the data were just one sequence. With `reverse`, each is turned round."""
    sequences, single = _as_list(data, len(domain) - len(latent))
    for i, sequence in enumerate(sequences):
        if not (_is_list(sequence) and isinstance(sequence, Sized) and len(sequence)):
            raise InvalidQuery(f"Sequence {i} must be a DataFrame or a list of one or more steps, not {sequence!r}.")
    start = offsets([len(sequence) for sequence in sequences])
    try:
        steps = _cells(domain, latent, sequences).T
    except ValueError:  # one at a time, they may have different forms, and an error has a place
        steps = np.empty((start[-1], len(domain)))
        for i, sequence in enumerate(sequences):
            try:
                steps[start[i] : start[i + 1]] = _cells(domain, latent, [sequence]).T
            except InvalidQuery as error:
                raise type(error)(f"Sequence {i}: {error}") from None
    if reverse:
        steps = steps[(start[:-1] + start[1:] - 1)[owners(start)] - np.arange(start[-1])]
    return Sequences(start, np.ascontiguousarray(steps)), single


def _as_list(data: Any, columns: int) -> tuple[list[Any], bool]:
    """The user's sequences, and whether they were just one. A step has this many visible variables."""
    if isinstance(data, pd.DataFrame):
        return [data], True
    if not _is_list(data):
        raise InvalidQuery(f"A sequence is a DataFrame or a list of steps, not {data!r}. For a text, pass list(text).")
    items = data if isinstance(data, np.ndarray) else list(data)
    first = items[0] if len(items) else pd.DataFrame()
    if isinstance(first, pd.DataFrame):
        return list(items), False
    is_column = isinstance(items, np.ndarray) and items.shape[1:] == (1,)
    if not _is_list(first) or is_column or (columns > 1 and not any(map(_is_nested, first))):
        return [items], True
    return list(items), False


def _cells(domain: Domain, latent: Sequence[str], sequences: list[Any]) -> Floats:
    if any(isinstance(sequence, pd.DataFrame) for sequence in sequences):
        frames = [as_frame(domain, sequence, latent) for sequence in sequences]
        return encode(domain, pd.concat(frames) if len(frames) > 1 else frames[0])
    if sequences and all(isinstance(s, np.ndarray) and s.dtype.kind in "iuf" for s in sequences):
        array = (np.ma.concatenate if any(map(np.ma.isMaskedArray, sequences)) else np.concatenate)(sequences)
    elif not (steps := list(chain.from_iterable(sequences))):
        return np.empty((len(domain), 0))
    elif is_one_case(steps[0]):
        return encode(domain, steps)
    else:
        array = np.array(steps, dtype=object)
    return encode(domain, array[:, None] if array.ndim == 1 else array, latent)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | Mapping | Set) and getattr(value, "ndim", 1) > 0


def _is_nested(value: Any) -> bool:
    return _is_list(value) or isinstance(value, Mapping)
