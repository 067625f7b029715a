"""The SPN that a stream starts from: the user's own, or a random one placed by a summary of some data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from pgmbridge.core.errors import InvalidQuery, check_count, listing
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.variables import Domain, Variable
from pgmbridge.data.types import Types, as_table
from pgmbridge.learn.circuits.placement import Summary
from pgmbridge.learn.circuits.random import random_circuit
from pgmbridge.learn.columns import variables
from pgmbridge.learn.online.chunks import Chunk, is_single, sparse_variables
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN


def summary_of(chunk: Chunk, domain: Domain) -> Summary:
    return sum((Summary.of_cells(domain, cells) for cells in chunk.blocks()), Summary.empty(domain))


def starting_model(start: Any, types: Types, seed: Seed, depth: int, width: int | None) -> SPN:
    """The SPN that `OnlineLearner` is to start from, given any of the things that it accepts."""
    if isinstance(start, Model):
        return checked_spn(start)
    if isinstance(start, int | np.integer):
        check_count("start", start)
        start = Domain(Variable(str(i), (0, 1)) for i in range(start))
    if isinstance(start, Mapping):
        domain, sample = Domain.of(start), []
    elif is_single(start):
        raise InvalidQuery("One case does not show the variables' states. Start from a sample, an SPN or their list.")
    elif sparse.issparse(start):
        domain, sample = sparse_variables(start, types), start
    else:
        domain = variables(start, types)
        sample = as_table(start)[list(domain.names)]
    if not domain:
        raise InvalidQuery("There are no variables to learn about.")
    return random_model(domain, summary_of(Chunk(domain, sample), domain), seed, depth, width)


def checked_spn(model: Any) -> SPN:
    if not isinstance(model, SPN):
        raise InvalidQuery(f"Streams learn SPNs, not a {type(model).__name__}. See pgmbridge.convert(model, 'spn').")
    return model


def random_model(domain: Domain, summary: Summary, seed: Seed, depth: int, width: int | None) -> SPN:
    """A random structure whose leaves scatter around what the summary says of their variables."""
    unseen = [domain.ordered[v] for v in np.flatnonzero((domain.cards == 0) & (summary.shown == 0))]
    if unknown := [variable.name for variable in unseen if variable.kind == "continuous"]:
        raise InvalidQuery(f"The scale of {listing(unknown)} is unknown. Start from a sample that has values there.")
    if width is None and len(domain) == 1 and domain.cards[0]:
        width = 1  # one leaf can hold any distribution
    elif width is None:
        width = min(max(2**20 // len(domain), 4), 32) if depth == 1 else 4
    return SPN.from_structure(domain, random_circuit(domain, generator(seed), depth, width, summary))
