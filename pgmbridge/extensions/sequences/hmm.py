"""A hidden Markov model as the parts of a recurrent SPN."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from pgmbridge.core.errors import InvalidModel, listing
from pgmbridge.core.labelled import by_labels, labels_of
from pgmbridge.core.variables import Domain, Variable, discrete
from pgmbridge.core.weights import as_distribution
from pgmbridge.extensions.sequences.templates import Previous
from pgmbridge.models.nodes import Categorical, Indicator, Node, Product, Sum


def hmm_parts(
    initial: Any, transitions: Any, emissions: Any, declared: Domain, hidden: str | None
) -> tuple[list[Node], list[Node], Node, Domain]:
    """The bottom, template, top and states of a reversed recurrent SPN.

    Output i is the probability of the steps from here on, given state i, so every sum is a row of the model.
    """
    state = declared.get(hidden or "") or discrete(hidden or "state", _hidden_states(initial, transitions, emissions))
    what = "The initial probabilities"
    first = as_distribution(by_labels(initial, [state], what), what)
    matrix = by_labels(transitions, [state, Variable(f"next {state.name}", state.states)], "The transitions")
    if all(isinstance(entry, Node) for entry in _entries(emissions)):
        bottom = _in_state_order(_entries(emissions), labels_of(emissions), state)
    else:
        name = next((name for name in declared if name != hidden), "x")
        if name not in declared:
            declared = Domain([*declared.ordered, discrete(name, _symbols(emissions))])
        bottom = [Categorical(name, row) for row in by_labels(emissions, [state, declared[name]], "The emissions")]
    if hidden is not None:
        bottom = [Product([Indicator(hidden, label), node]) for label, node in zip(state.states, bottom, strict=True)]
    inputs = [Previous(i) for i in range(len(first))]
    moves = [Sum(inputs, as_distribution(row, f"Row {i} of the transitions")) for i, row in enumerate(matrix)]
    return bottom, [Product(pair) for pair in zip(bottom, moves, strict=True)], Sum(inputs, first), declared


def _entries(table: Any) -> list[Any]:
    if not isinstance(table, Iterable):
        raise InvalidModel(f"Each table of a hidden Markov model has an entry per hidden state, but one is {table!r}.")
    return list(table.values() if isinstance(table, Mapping) else table)


def _hidden_states(initial: Any, *tables: Any) -> Sequence[Hashable]:
    """The labels that the tables carry, or else 0, 1, … The initial probabilities may leave out a state."""
    rows = (label for table in tables for label in labels_of(table) or () if not isinstance(label, tuple))
    return list(dict.fromkeys([*(labels_of(initial) or ()), *rows])) or range(len(_entries(initial)))


def _symbols(emissions: Any) -> Sequence[Hashable]:
    """The labels along the rows of the emission probabilities, or else 0, 1, …"""
    if hasattr(emissions, "__array__"):
        return labels_of(emissions, 1) or range(np.shape(emissions)[-1])
    rows = _entries(emissions)
    labels = dict.fromkeys(label for row in rows for label in labels_of(row) or ())
    return list(labels) or range(len(_entries(rows[0])))


def _in_state_order(nodes: list[Node], labels: list[Hashable] | None, state: Variable) -> list[Node]:
    codes = list(range(len(nodes))) if labels is None else [state.find(label) for label in labels]
    if len(codes) != len(state.states) or set(codes) != set(range(len(codes))):
        raise InvalidModel(f"The emissions need one node for each hidden state: {listing(state.states)}.")
    return [nodes[codes.index(code)] for code in range(len(codes))]
