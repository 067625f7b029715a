"""Training and validation data as cells of the variables that their columns show."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pgmbridge.core.arrays import Floats
from pgmbridge.core.data import Data, encode
from pgmbridge.core.errors import InvalidQuery, listing
from pgmbridge.core.variables import Domain
from pgmbridge.data.types import Types, as_table, domain_of
from pgmbridge.models.model import Model


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training cases and perhaps validation cases, as cells (see `core.data`) of the same variables."""

    domain: Domain
    cells: Floats
    valid: Floats | None = None


def dataset(data: Data, valid: Data = None, types: Types = None, prefer_discrete: bool = False) -> Dataset:
    """The user's data, encoded. A state counts even if only the validation data show it."""
    frames = [as_table(data)] if valid is None else [as_table(data), as_table(valid, "validation data")]
    if isinstance(valid, np.ndarray) and frames[0].shape[1] == frames[1].shape[1]:
        frames[1].columns = frames[0].columns
    domain = domain_of(frames, types, prefer_discrete)
    if odd := set(frames[0].columns) ^ set(frames[-1].columns):
        odd &= set(domain.names) | set(frames[-1].columns) - set(frames[0].columns)
    if odd:
        raise InvalidQuery(f"Training and validation data need the same columns, but only one has {listing(odd)}.")
    kept = [frame if frame.shape[1] == len(domain) else frame[list(domain.names)] for frame in frames]
    return Dataset(domain, *(checked_counts(domain, encode(domain, frame)) for frame in kept))


def variables(data: Data, types: Types = None) -> Domain:
    """The variables that learners make of these columns.

    Words, Booleans and up to 12 different numbers are states, unless one of those numbers is so rare that others have
    probably gone unseen. Other numbers are counts if they are all whole, and otherwise continuous.

    - The states of words are sorted, and a pandas categorical keeps its own. Booleans, and 0 and 1, get both states
      even if only one occurs. A state that occurs only in a learner's `valid` rows is a state too.
    - Numbers are states only if they are whole and close together, or else often repeated. A Bayesian network takes as
      many whole numbers as the square root of the rows, up to 100, however rare they are.
    - Among three or more numbers, one is rare if it is in at most 5 rows (or 1% of them, among five or more numbers)
      and is a tenth as common as the commonest.
    - Over 20 labels that mostly occur once are taken for identifiers.

    Args:
        data: A DataFrame, a two-dimensional array or a list of dicts.
        types: For some columns, "discrete", "continuous", "count", "ignore" or a list of states, in place of the guess.

    Returns:
        A mapping from each column's name to its `Variable`.

    Raises:
        InvalidQuery: A column is empty, or holds identifiers, dates, amounts with a unit or numbers mixed with words.

    Examples:
        >>> variables([{"pet": "cat", "weight": 4.2}, {"pet": "None", "weight": 3.9}])
        {'pet': ['None', 'cat'], 'weight': continuous}
    """
    return domain_of([as_table(data)], types, prefer_discrete=False)


def model_cells(model: Model, data: Data) -> Floats:
    """The cells of data from which to learn the numbers of this model."""
    cells = checked_counts(model.variables, encode(model.variables, data, model.latent))
    if not cells.shape[1]:
        raise InvalidQuery("The data have no rows to learn from.")
    return cells


def checked_counts(domain: Domain, cells: Floats) -> Floats:
    """The same cells, once it is certain that those of counts are whole."""
    for position in np.flatnonzero(domain.cards == 0):
        variable, values = domain.ordered[position], cells[position]
        if variable.kind == "count" and (wrong := np.floor(values) < values).any():
            raise InvalidQuery(f"Column {variable.name!r} is a count, but holds {values[wrong][0]:g}.")
    return cells
