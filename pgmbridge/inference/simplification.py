"""Making a product of factors smaller before an elimination is planned for it.

Two steps repeat until neither changes anything. *Zeros are propagated*: a state goes if some factor is zero wherever
the variable has it, which is generalised arc consistency. And two variables that *determine each other* are merged into
one. Neither step changes the weight of any possible assignment, or adds to the treewidth.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Bools, Floats, Ints, offsets, owners
from pgmbridge.core.data import code_type
from pgmbridge.core.evidence import impossible
from pgmbridge.core.factors import Factors, FlatFactors
from pgmbridge.core.jit import inline_kernel, kernel


class Substitution(NamedTuple):
    """Old variables as functions of new ones, which keep their positions.

    When the new variable `source[v]` has the state t, the old variable v has the state `states[start[v] + t]`.
    """

    source: Ints
    start: Ints
    states: Ints

    @classmethod
    def keeping(cls, cards: Ints, possible: Bools) -> Substitution:
        """Each variable stays itself, with only its possible states."""
        start = offsets(cards)
        kept = np.flatnonzero(possible)
        return cls(np.arange(len(cards)), offsets(possible)[start], kept - start[owners(start)[kept]])

    def then(self, later: Substitution) -> Substitution:
        """This substitution followed by one for its new variables."""
        start = offsets(np.diff(later.start)[self.source])
        variable = owners(start)
        between = later.states[later.start[self.source[variable]] + np.arange(start[-1]) - start[variable]]
        return Substitution(later.source[self.source], start, self.states[self.start[variable] + between])

    def expand_rows(self, cells: Ints) -> Ints:
        """`expand` for each column of cells."""
        states = self.states.astype(code_type(self.states + 1))
        return np.array([states[first:][cells[v]] for v, first in zip(self.source, self.start, strict=False)])

    def expand(self, states: Ints) -> Ints:
        """The old variables' states for an assignment of the new ones."""
        return self.states[self.start[:-1] + states[self.source]]


class Simplified(NamedTuple):
    """The same product over fewer variables and states.

    Attributes:
        factors: They keep their positions, and so do the variables. One that is gone has a single state and is in no
            scope.
        entries: Where each entry of the new tables was in the old ones.
    """

    factors: Factors
    substitution: Substitution
    entries: Ints

    def then(self, later: Simplified) -> Simplified:
        """This simplification followed by one of its factors."""
        return Simplified(later.factors, self.substitution.then(later.substitution), self.entries[later.entries])


def agreeing_states(cards: Ints, values: Floats) -> Bools:
    """For each state, variable after variable, whether it agrees with the observed values (NaN if unobserved)."""
    start = offsets(cards)
    observed = np.flatnonzero(~np.isnan(values))
    possible = np.repeat(np.isnan(values), cards)
    possible[start[observed] + values[observed].astype(np.int64)] = True
    return possible


def simplify(factors: Factors, possible: Bools | None = None) -> Simplified:
    """Propagate zeros and merge variables until nothing changes. Raises `ImpossibleEvidence` if no weight is left.

    It starts from the `possible` states, such as the `agreeing_states` of some evidence, or by default from all.
    """
    result = restrict(factors, propagate_zeros(factors, possible))
    while True:
        factors = result.factors
        merging = Substitution(*_merge_bijections(factors.flat, factors.weights.positive))
        if (merging.source == np.arange(len(factors.cards))).all():
            return result
        merged = substitute(factors, merging)
        result = result.then(merged).then(restrict(merged.factors, propagate_zeros(merged.factors)))


def propagate_zeros(factors: Factors, possible: Bools | None = None) -> Bools:
    """Which of the possible states survive, variable after variable. Raises if a variable is left with none."""
    possible = np.ones(factors.cards.sum(), np.bool_) if possible is None else possible.copy()
    state_start = offsets(factors.cards)
    consistent = _propagate(factors.flat, factors.weights.positive, *factors.mentions, state_start, possible)
    if not consistent or not np.diff(offsets(possible)[state_start]).all():
        raise impossible()
    return possible


def restrict(factors: Factors, possible: Bools) -> Simplified:
    """The factors over only these states, of which each variable must have at least one."""
    return substitute(factors, Substitution.keeping(factors.cards, possible))


def sliced(factors: Factors, values: Floats) -> Factors:
    """The tables at the observed values (NaN if unobserved). Only the observed variables leave the scopes."""
    keeping = Substitution.keeping(factors.cards, agreeing_states(factors.cards, values))
    return substitute(factors, keeping, stays=np.isnan(values)).factors


def substitute(factors: Factors, substitution: Substitution, stays: Bools | None = None) -> Simplified:
    """The factors as functions of a substitution's new variables. By default those with one state leave the scopes."""
    remains = substitution.source == np.arange(len(factors.cards))
    cards = np.where(remains, np.diff(substitution.start), 1)
    stays = cards > 1 if stays is None else stays
    scope_start, scope, start, entries = _substitute(factors.flat, substitution, cards, stays)
    new = Factors(cards, scope_start, scope, start, factors.weights[entries], factors.log_scale)
    return Simplified(new, substitution, entries)


@kernel
def _propagate(
    flat: FlatFactors, positive: Bools, mention_start: Ints, mention: Ints, state_start: Ints, possible: Bools
) -> bool:
    """Strike unsupported states from `possible`. Returns False if a factor is left with no positive entry."""
    pending = np.arange(len(flat.start) - 1)
    is_pending = np.ones(len(pending), np.bool_)
    supported = np.zeros(len(possible), np.bool_)
    current = np.zeros(len(flat.cards), np.int64)  # the state of each variable of the scope, at this entry
    count = len(pending)
    while count:
        count -= 1
        f = pending[count]
        scope = flat.scope[flat.scope_start[f] : flat.scope_start[f + 1]]
        satisfiable = False
        for entry in range(flat.start[f], flat.start[f + 1]):
            allowed = positive[entry]
            for v in scope:
                allowed = allowed and possible[state_start[v] + current[v]]
            if allowed:
                satisfiable = True
                for v in scope:
                    supported[state_start[v] + current[v]] = True
            next_entry(flat.cards, scope, current)
        if not satisfiable:
            return False
        for v in scope:
            changed = False
            for state in range(state_start[v], state_start[v + 1]):
                changed = changed or possible[state] != supported[state]
                possible[state] = supported[state]
                supported[state] = False
            for other in mention[mention_start[v] : mention_start[v + 1] if changed else 0]:
                if not is_pending[other]:
                    is_pending[other] = True
                    pending[count] = other
                    count += 1
        is_pending[f] = False
    return True


@inline_kernel
def next_entry(cards: Ints, scope: Ints, states: Ints) -> None:
    """Move the states of a scope on to the table's next entry, or from its last entry back to zeros."""
    for k in range(len(scope) - 1, -1, -1):
        states[scope[k]] += 1
        if states[scope[k]] < cards[scope[k]]:
            return
        states[scope[k]] = 0


@inline_kernel
def _root(parent: Ints, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]
        item = parent[item]
    return item


@kernel
def _merge_bijections(flat: FlatFactors, positive: Bools) -> tuple[Ints, Ints, Ints]:
    """The `Substitution` that merges variables, by union-find on the variables and on their states.

    Zeros must have been propagated. A square table with one positive entry per row then pairs the states off.
    """
    cards = flat.cards
    start = np.zeros(len(cards) + 1, np.int64)
    start[1:] = np.cumsum(cards)
    source = np.arange(len(cards))
    same_state = np.arange(start[-1])
    for f in range(len(flat.start) - 1):
        if flat.scope_start[f + 1] - flat.scope_start[f] != 2:
            continue
        a = flat.scope[flat.scope_start[f]]
        b = flat.scope[flat.scope_start[f] + 1]
        table = positive[flat.start[f] : flat.start[f + 1]]
        if cards[a] == cards[b] and table.sum() == cards[a] and _root(source, a) != _root(source, b):
            source[_root(source, b)] = _root(source, a)
            for entry in range(len(table)):
                if table[entry]:
                    row = _root(same_state, start[a] + entry // cards[b])
                    same_state[_root(same_state, start[b] + entry % cards[b])] = row
    states = np.empty(start[-1], np.int64)
    for v in range(len(cards)):
        source[v] = _root(source, v)
        for state in range(cards[v]):
            states[start[v] + _root(same_state, start[v] + state) - start[source[v]]] = state
    return source, start, states


@kernel
def _substitute(
    flat: FlatFactors, substitution: Substitution, cards: Ints, stays: Bools
) -> tuple[Ints, Ints, Ints, Ints]:
    """The new scopes and the offsets of the new tables, and the old position of each new entry."""
    source, state_start, states = substitution
    scope_start = np.zeros_like(flat.scope_start)
    scope = np.empty_like(flat.scope)
    start = np.zeros_like(flat.start)
    entries = np.empty(flat.start[-1], np.int64)
    last_factor = np.full(len(cards), -1)
    current = np.zeros(len(cards), np.int64)
    for f in range(len(start) - 1):
        old = range(flat.scope_start[f], flat.scope_start[f + 1])
        stop = scope_start[f]
        size = 1
        for k in old:
            v = source[flat.scope[k]]
            if stays[v] and last_factor[v] != f:
                last_factor[v] = f
                scope[stop] = v
                stop += 1
                size *= cards[v]
        scope_start[f + 1] = stop
        start[f + 1] = start[f] + size
        for entry in range(start[f], start[f + 1]):
            at = flat.start[f]
            for k in old:
                at += flat.strides[k] * states[state_start[flat.scope[k]] + current[source[flat.scope[k]]]]
            entries[entry] = at
            next_entry(cards, scope[scope_start[f] : stop], current)
    return scope_start, scope[: scope_start[-1]], start, entries[: start[-1]]
