"""A hidden Markov model as the parts of a recurrent SPN."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.labelled import Labelled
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
    start = Labelled(initial, "The initial probabilities")
    if hidden is not None and hidden in declared:
        state = declared[hidden]
    else:
        frames = (table.index for table in (transitions, emissions) if isinstance(table, pd.DataFrame))
        state = discrete(hidden or "the hidden state", start.labels or next(frames, range(start.numbers.size)))
    first, labels = as_distribution(start.on([state]), "The initial probabilities"), state.states
    matrix = Labelled(transitions, "The transitions").on([state, Variable(f"next {state.name}", labels)])
    if isinstance(emissions, Sequence) and all(isinstance(node, Node) for node in emissions):
        nodes: list[Node] = list(emissions)
    else:
        name = next((name for name in declared if name != hidden), "x")
        if name not in declared and isinstance(emissions, pd.DataFrame):
            declared = Domain([*declared.ordered, discrete(name, emissions.columns)])
        table = Labelled(emissions, "The emissions").on([state, declared.get(name, Variable(name))])
        nodes = [Categorical(name, row) for row in np.atleast_2d(table)]
    if matrix.shape != (len(first), len(first)) or not len(nodes) == len(labels) == len(first):
        raise InvalidModel(
            f"The initial probabilities give {len(first)} hidden states, but the transitions have shape "
            f"{matrix.shape}, and there are {len(nodes)} emissions and {len(labels)} labels."
        )
    if hidden is not None:
        nodes = [Product([Indicator(hidden, label), node]) for label, node in zip(labels, nodes, strict=True)]
    inputs = [Previous(i) for i in range(len(first))]
    rows = (as_distribution(row, f"Row {i} of the transitions") for i, row in enumerate(matrix))
    template: list[Node] = [Product([node, Sum(inputs, row)]) for node, row in zip(nodes, rows, strict=True)]
    return nodes, template, Sum(inputs, first), declared
