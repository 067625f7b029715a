"""An upper bound on the best assignment, by dual decomposition.

The product of each table's largest entry bounds every assignment's weight. Moving weight between a table and another
over some of its variables leaves the product as it was, but can lower that bound. Block coordinate descent on such
moves, in the order of sequential reweighted message passing (Kolmogorov 2015), approaches the bound of the linear
program over the local polytope. Tables of ones over short cycles make the polytope tighter (Sontag et al. 2008).

Here every table is in logs with a largest entry of at most 0, so that the bound is just the factors' `log_scale`.
"""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pgmbridge.core import costs
from pgmbridge.core.arrays import Floats, Ints, flatten, offsets, spans
from pgmbridge.core.evidence import impossible
from pgmbridge.core.factors import Factors, FlatFactors
from pgmbridge.core.jit import kernel, lean_kernel
from pgmbridge.core.weights import Weights
from pgmbridge.inference.simplification import next_entry

_GROWTH = 30  # tables over cycles may have so many times the entries of the others


class _Links(NamedTuple):
    """The pairs of tables between which weight moves. A *child* is over some of its *parent's* variables.

    Attributes:
        order: The children, in the order of a sweep.
        start: Child `order[i]` has the links `start[i]:start[i + 1]`.
        parent: The parent in each link.
        first: Where each link's map begins in `maps`, which gives the child's entry for each of the parent's.
        span: For each table, the first and the last place in `order` of its children.
    """

    order: Ints
    start: Ints
    parent: Ints
    first: Ints
    maps: Ints
    span: Ints


def compacted(factors: Factors) -> Factors:
    """The same product as one table for each variable followed by the tables over several, each with a top log of 0."""
    logs = factors.weights.logs
    tops = np.maximum.reduceat(logs, factors.start[:-1])
    if (tops == -math.inf).any():
        raise impossible()
    scaled = replace(factors, weights=Weights(logs - tops.repeat(np.diff(factors.start)), in_logs=True))
    arity = np.diff(factors.scope_start)
    unary = scaled.take(np.flatnonzero(arity == 1))
    start = offsets(factors.cards)
    summed = np.bincount(spans(start[unary.scope], factors.cards[unary.scope]), unary.weights.logs, start[-1])
    variables = np.arange(len(factors.cards) + 1)
    own = Factors(factors.cards, variables, variables[:-1], start, Weights(summed.astype(float), True), math.fsum(tops))
    return own.times(scaled.take(np.flatnonzero(arity > 1)))


class Relaxation:
    """Factors that are reparametrised in place. `states` holds each variable's best state in the last sweep."""

    def __init__(self, factors: Factors) -> None:
        self._factors = factors = compacted(factors)
        self.bound = factors.log_scale
        self.states = np.zeros(len(factors.cards), np.int64)
        self._logs = factors.weights.logs
        child, parent = _subsets(factors.flat, *factors.mentions)
        lowest, highest = (
            ufunc.reduceat(factors.scope, factors.scope_start[:-1]) for ufunc in (np.minimum, np.maximum)
        )
        by_child = np.lexsort((child, highest[child], lowest[child]))
        child = child[by_child]
        parent = parent[by_child]
        order = np.union1d(child, np.flatnonzero(factors.cards > 1))
        order = order[np.lexsort((order, highest[order], lowest[order]))]
        start = offsets(np.bincount(child, minlength=len(factors))[order])
        place = np.arange(len(order)).repeat(np.diff(start))
        span = np.repeat([[len(order), -1]], len(factors), axis=0)
        np.minimum.at(span[:, 0], parent, place)
        np.maximum.at(span[:, 1], parent, place)
        first = offsets(np.diff(factors.start)[parent])
        self._links = _Links(order, start, parent, first, _maps(factors.flat, child, parent, first), span)
        room = int(np.diff(factors.start)[order].max(initial=0)), int(np.diff(factors.start)[child].sum())
        self._belief, self._collected = map(np.empty, room)
        self.sweep_seconds = costs.seconds(calls=5, entries=4 * first[-1], logs=5 * len(parent))
        self.set_up_seconds = costs.seconds(calls=250) + 2 * self.sweep_seconds

    @property
    def factors(self) -> Factors:
        return replace(self._factors, weights=Weights(self._logs.copy(), in_logs=True), log_scale=self.bound)

    def sweep(self, floor: float) -> None:
        """Go forward and back. An entry becomes zero if no assignment with it has a log weight above `floor`."""
        for forward in (True, False):
            room = self.bound - floor
            work = self._belief, self._collected
            self.bound += _sweep(self._factors.start, self._logs, self._links, *work, forward, room, self.states)
            if not self.bound > floor:
                raise impossible()


def with_short_cycles(factors: Factors) -> Factors:
    """The factors and a table of ones over each chordless cycle of three or four pairwise tables, if they are few."""
    around: list[set[int]] = [set() for _ in factors.cards]
    for u, v in (scope for scope in factors.scopes if len(scope) == 2):
        around[u].add(v)
        around[v].add(u)
    cards = factors.cards.tolist()
    most_entries = _GROWTH * len(factors.weights)
    cycles = []
    sizes = []
    for u, neighbours in enumerate(around):
        for a, b in combinations(sorted(v for v in neighbours if v > u), 2):
            far = [()] if b in around[a] else [(w,) for w in sorted(around[a] & around[b] - neighbours) if w > u]
            for rest in far:
                cycles.append((u, a, b, *rest))
                sizes.append(math.prod(cards[v] for v in cycles[-1]))
                most_entries -= sizes[-1]
            if (most_entries := most_entries - 1) < 0:
                return factors
    ones = Weights(np.zeros(sum(sizes)), in_logs=True)
    return factors.times(Factors(factors.cards, *flatten(cycles), offsets(sizes), ones))


@kernel
def _subsets(flat: FlatFactors, mention_start: Ints, mention: Ints) -> tuple[Ints, Ints]:
    """Each (child, parent) among compacted factors. A variable is no child of a table that it reaches through one."""
    children, parents = [0][:0], [0][:0]  # empty, but of a type that the compiler knows
    covered = np.zeros(len(flat.scope), np.bool_)
    member_of = np.full(len(flat.cards), -1)
    for child in range(len(flat.start) - 2, -1, -1):
        scope = flat.scope[flat.scope_start[child] : flat.scope_start[child + 1]]
        rarest = scope[0]
        for v in scope:
            member_of[v] = child
            if mention_start[v + 1] - mention_start[v] < mention_start[rarest + 1] - mention_start[rarest]:
                rarest = v
        for parent in mention[mention_start[rarest] : mention_start[rarest + 1]]:
            axes = range(flat.scope_start[parent], flat.scope_start[parent + 1])
            shared = 0
            for k in axes:
                shared += member_of[flat.scope[k]] == child and not (len(scope) == 1 and covered[k])
            if shared == len(scope) and (len(axes) > shared or parent > child):
                children.append(child)
                parents.append(parent)
                for k in axes:
                    covered[k] = covered[k] or member_of[flat.scope[k]] == child
    return np.array(children, np.int64), np.array(parents, np.int64)


@kernel
def _maps(flat: FlatFactors, children: Ints, parents: Ints, first: Ints) -> Ints:
    maps = np.zeros(first[-1], np.uint32)
    states = np.zeros(len(flat.cards), np.int64)
    for link in range(len(children)):
        scope = flat.scope[flat.scope_start[parents[link]] : flat.scope_start[parents[link] + 1]]
        for at in range(first[link], first[link + 1]):
            for k in range(flat.scope_start[children[link]], flat.scope_start[children[link] + 1]):
                maps[at] += flat.strides[k] * states[flat.scope[k]]
            next_entry(flat.cards, scope, states)
    return maps


@lean_kernel
def _sweep(
    start: Ints,
    logs: Floats,
    links: _Links,
    belief: Floats,
    collected: Floats,
    forward: bool,
    room: float,
    states: Ints,
) -> float:
    """Each child collects its parents' max-marginals, and shares the total with those that the sweep will meet again.

    Returns the change in the bound. An entry is dropped if it would take the bound down by `room` or more.
    """
    change = 0.0
    for turn in range(len(links.order)):
        i = turn if forward else len(links.order) - 1 - turn
        child = links.order[i]
        own = logs[start[child] : start[child + 1]]
        size = len(own)
        for j in range(size):
            belief[j] = own[j]
        onward = 0
        for link in range(links.start[i], links.start[i + 1]):
            parent = links.parent[link]
            table = logs[start[parent] : start[parent + 1]]
            entry_of = links.maps[links.first[link] :]
            marginal = collected[(link - links.start[i]) * size :]
            for j in range(size):
                marginal[j] = -math.inf
            for e in range(np.uint64(len(table))):
                marginal[entry_of[e]] = max(marginal[entry_of[e]], table[e])
            for j in range(size):
                belief[j] += marginal[j]
            onward += links.span[parent, 1] > i if forward else links.span[parent, 0] < i
        best = 0
        for j in range(size):
            best = j if belief[j] > belief[best] else best
        top = belief[best]
        if room + change + top <= 0 or top == -math.inf:
            return -math.inf
        change += top
        if child < len(states):
            states[child] = best
        parents = links.start[i + 1] - links.start[i]
        share = 1 / max(max(onward, parents - onward) + (links.span[child, 1] >= 0), 1)
        for j in range(size):
            belief[j] = belief[j] - top if belief[j] - top > -(room + change) else -math.inf
            own[j] = belief[j] * max(1 - onward * share, 0.0) if belief[j] > -math.inf else -math.inf
        for link in range(links.start[i], links.start[i + 1]):
            parent = links.parent[link]
            table = logs[start[parent] : start[parent + 1]]
            entry_of = links.maps[links.first[link] :]
            moved = collected[(link - links.start[i]) * size :]
            given = share if (links.span[parent, 1] > i if forward else links.span[parent, 0] < i) else 0.0
            for j in range(size):
                moved[j] = given * belief[j] - moved[j] if belief[j] > -math.inf else -math.inf
            for e in range(np.uint64(len(table))):
                table[e] += moved[entry_of[e]]
    return change
