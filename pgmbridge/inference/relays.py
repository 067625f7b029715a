"""The circuit that a network of plain tables encodes, if it is one in which variables call each other.

This is the form in which an SPN leaves for other tools. It is recognised from the numbers alone:

- The first state of each variable with children is "off". It is off exactly when none of its parents *calls* it.
- A state of a parent calls if it makes the variable leave "off" while the other parent, if any, is off.
- Where only one of two parents calls, the other has no say.

Then a state is the product of what it calls, and a row is a sum over states. If that circuit is complete and
decomposable over the variables without children, no variable is ever called twice, so no other row matters.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners, spans
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.dag import CATEGORICAL, PRODUCT, SUM
from pgmbridge.core.diagrams import Network
from pgmbridge.core.evidence import Evidence
from pgmbridge.core.factors import Factors
from pgmbridge.core.weights import Weights
from pgmbridge.inference import forward
from pgmbridge.inference.engine import Engine
from pgmbridge.inference.recovered import Embedding, RecoveredEngine

_SILENT = -1  # the meaning of a row that leaves its variable off


class RelayEngine(RecoveredEngine):
    """A hidden variable that is off the induced tree is "off"."""

    def sample(self, count: int, evidence: Evidence, rng: np.random.Generator) -> NDArray[Any]:
        if self.structure.directed and not evidence.touched.any():
            return forward.draw(self.structure, count, evidence, rng)[0]
        return super().sample(count, evidence, rng)

    def _log_weights_with_hidden(self, cells: Floats) -> Floats:
        return Engine.log_weights(self, cells) if np.isnan(cells).any() else self.structure.tables.log_values(cells)


class _Rows(NamedTuple):
    """The rows of all the tables, one after another.

    Attributes:
        start: Where each row's entries begin.
        own: The variable that it distributes.
        meaning: The first row of its table with the same numbers, or `_SILENT`.
        caller: The number of the one parent's state that is not off, among all states. The total number of states if
            there is no parent; -1 if none or both are off.
    """

    start: Ints
    own: Ints
    meaning: Ints
    caller: Ints


def relay_engine(network: Network) -> RelayEngine | None:
    """The engine for a network of this form, or None. Most networks are turned down by their first entries."""
    count = len(network.cards)
    arity = np.diff(network.tables.scope_start)[:count]
    if len(arity) < count or arity.max(initial=0) != 3 or not arity.all():
        return None
    own = network.tables.scope[network.tables.scope_start[1 : count + 1] - 1]
    is_hidden = np.bincount(network.tables.scope[: arity.sum()], minlength=count) > 1
    starts_off = network.tables.weights[network.tables.start[:count]].positive
    if np.where(is_hidden[own], starts_off != (arity > 1), arity > 2).any():
        return None
    if (tables := _conditionals(network)) is None or (rows := _rows(tables, is_hidden)) is None:
        return None
    embedding = _embedding(tables, rows, is_hidden)
    return RelayEngine(network, embedding) if _is_valid(embedding, network.cards) else None


def _conditionals(network: Network) -> Factors | None:
    """A conditional table for each variable. In an undirected model constant tables may follow, as files have them."""
    if network.directed:
        return network.tables
    tables = network.tables.take(np.arange(len(network.cards)))
    rest = network.tables.take(np.arange(len(network.cards), len(network.tables)))
    constants = rest.weights.logs[rest.start[:-1]]
    is_constant = np.array_equal(rest.weights.logs, constants[owners(rest.start)])
    return tables.scaled(float(constants.sum())) if is_constant and Network(tables).is_conditional else None


def _rows(tables: Factors, is_hidden: Bools) -> _Rows | None:
    """What each row means and which state it answers. None unless the rows obey the rules."""
    start = tables.row_starts
    first_row = np.searchsorted(start, tables.start)
    table = owners(first_row)
    own = tables.own[table]
    positive = tables.weights.positive
    may_be_off = is_hidden[own] & positive[start[:-1]]
    if (np.add.reduceat(positive, start[:-1], dtype=np.int64)[may_be_off] > 1).any():
        return None
    meaning = np.full(len(own), _SILENT)
    numbers = tables.weights.stored.tobytes()
    first_with: dict[tuple[int, bytes], int] = {}
    live = np.flatnonzero(~may_be_off)
    places = zip(
        live.tolist(), table[live].tolist(), (8 * start[live]).tolist(), (8 * start[live + 1]).tolist(), strict=True
    )
    meaning[live] = [first_with.setdefault((f, numbers[first:stop]), row) for row, f, first, stop in places]

    # With one parent, that one is the first, and the second is always off.
    parents = np.diff(tables.scope_start)[table] - 1
    first_parent = tables.scope[tables.scope_start[table]]
    second_parent = tables.scope[tables.scope_start[table] + (parents == 2)]
    row = np.arange(len(own))
    first_state, second_state = np.divmod(
        row - first_row[table], np.where(parents == 2, tables.cards[second_parent], 1)
    )
    first_alone = meaning[row - second_state]
    second_alone = meaning[first_row[table] + second_state]
    expected = np.where(first_alone == _SILENT, second_alone, np.where(second_alone == _SILENT, first_alone, meaning))
    if (meaning != expected).any():
        return None
    state_start = offsets(tables.cards)
    caller = np.select(
        [parents == 0, (first_state > 0) == (second_state > 0), first_state > 0],
        [state_start[-1], -1, state_start[first_parent] + first_state],
        state_start[second_parent] + second_state,
    )
    return _Rows(start, own, meaning, caller)


def _embedding(tables: Factors, rows: _Rows, is_hidden: Bools) -> Embedding:
    """Before unreachable nodes are dropped, the circuit has a product for each state, the root, and a node per row."""
    cards = tables.cards
    state_start = offsets(cards)
    root = int(state_start[-1])
    calls = np.flatnonzero((rows.caller >= 0) & (rows.meaning != _SILENT))
    calls = calls[np.argsort(rows.caller[calls], kind="stable")]
    distinct, called = np.unique(rows.meaning[calls], return_inverse=True)
    own = rows.own[distinct]
    entries = spans(rows.start[distinct], cards[own])
    row_of = np.repeat(np.arange(len(distinct)), cards[own])
    is_edge = is_hidden[own][row_of] & tables.weights.positive[entries]
    states = (state_start[own] - rows.start[distinct])[row_of][is_edge] + entries[is_edge]
    arities = np.bincount(rows.caller[calls], minlength=root + 1), np.bincount(row_of[is_edge], minlength=len(own))
    products = np.ones(root + 1, np.int64)
    whole = Circuit(
        cards,
        np.append(PRODUCT * products, np.where(is_hidden[own], SUM, CATEGORICAL)).astype(np.int8),
        np.append(-products, np.where(is_hidden[own], -1, own)).astype(np.int32),
        offsets(np.concatenate(arities)),
        np.append(root + 1 + called, states).astype(np.int32),
        np.append(0 * products, np.where(is_hidden[own], 0, rows.start[distinct])),
        tables.weights,
        np.empty(0),
        Weights.join([Weights(np.ones(len(calls))), tables.weights[entries[is_edge]]]),
        tables.log_scale,
    )
    is_hidden_state = np.repeat(is_hidden, cards)
    off_tree_logs = np.where(np.isin(np.arange(root), state_start), 0.0, -np.inf)[is_hidden_state]
    hidden_states = np.append(np.full(len(calls), -1), offsets(is_hidden_state)[states])
    return Embedding.of(whole, root, is_hidden, hidden_states, off_tree_logs)


def _is_valid(embedding: Embedding, cards: Ints) -> bool:
    """Whether the circuit is valid, and all the states of each hidden variable have one scope that is not empty."""
    circuit = embedding.circuit
    scopes = circuit.scopes
    if not scopes.valid or scopes.size[-1] != len(circuit.cards) or not scopes.size.all():
        return False
    variables = owners(offsets(cards[embedding.hidden]))[embedding.states]
    fingerprints = scopes.fingerprint[circuit.child[embedding.edges]]
    of_variable = np.zeros(len(embedding.hidden), np.uint64)
    of_variable[variables] = fingerprints
    return bool((of_variable[variables] == fingerprints).all())
