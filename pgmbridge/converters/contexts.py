"""The first half of tracing: which entries of each bucket an assignment with positive weight can reach.

A *context* of a step is an assignment of its message's variables, and an *entry* is a context together with a state of
the step's own variable. The walk goes from the last step to the first, and follows only entries whose factors are not
zero. Its time and memory therefore grow with what survives, and not with the size of the buckets' tables.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from pgmbridge.core.arrays import Floats, Ints, offsets, owners
from pgmbridge.core.factors import Factors
from pgmbridge.core.jit import inline_kernel, kernel
from pgmbridge.core.progress import progress
from pgmbridge.core.random import scramble
from pgmbridge.core.weights import Weights
from pgmbridge.graphs.plan import Plan

MOST_CONTEXTS = 2.0**62
"""A context is numbered by one 64-bit integer, which limits the size of a message."""

BATCH = 2_000_000
"""After about this many entries a kernel returns, so that Python sees Ctrl-C and draws progress."""


class Spans(NamedTuple):
    """For each step, where its contexts, entries and links begin, and how many contexts and entries it has."""

    first_context: Ints
    contexts: Ints
    first_entry: Ints
    entries: Ints
    first_link: Ints


class Reached(NamedTuple):
    """The contexts and entries that the walk found.

    Attributes:
        stop: Where each context's entries end. They begin where those of the step's previous context end.
        state: The state of the step's own variable in each entry.
        logs: The log of the product of the step's factors in each entry.
        links: For each entry in turn, the context that it selects in each message that the step receives.
    """

    spans: Spans
    stop: Ints
    state: Ints
    logs: Floats
    links: Ints


class _Buckets(NamedTuple):
    """A `Plan`. Step s receives the messages of the steps `senders[sender_start[s]:sender_start[s + 1]]`."""

    cards: Ints
    start: Ints
    members: Ints
    sender_start: Ints
    senders: Ints


class _LogTables(NamedTuple):
    """`Factors` in logs, sorted by step: step s receives the factors `first[s]:first[s + 1]`."""

    first: Ints
    scope_start: Ints
    scope: Ints
    strides: Ints
    start: Ints
    logs: Floats


class _Walk(NamedTuple):
    """What the walk keeps between batches.

    Attributes:
        codes: Each context as a number whose digits are the states of its variables, the first lowest.
        values: The state of each variable in the context at hand.
        used: How many contexts, entries and links there are so far.
    """

    codes: Ints
    values: Ints
    used: Ints


def reach(factors: Factors, plan: Plan, allowance: int) -> Reached | None:
    """Walk the plan, or give up with None once the entries and their links together pass `allowance`."""
    count = len(plan.order)
    fans = fan_in(plan)
    roots = np.flatnonzero(plan.parent < 0)
    senders = np.argsort(plan.parent, kind="stable")[len(roots) :]
    buckets = _Buckets(factors.cards, plan.start, plan.members, offsets(fans), senders)
    tables = _tables_by_step(factors, plan)

    entries = int(min(plan.sizes.sum(), allowance))
    links = int(min(float(plan.sizes @ fans), allowance))
    contexts = int(min(plan.message_sizes.sum(), links + len(roots)))
    found = Reached(
        Spans(*np.zeros((5, count), np.int64)),
        stop=np.empty(contexts, np.int32),
        state=np.empty(entries, np.int32),
        logs=np.empty(entries),
        links=np.empty(links, np.int64),
    )
    walk = _Walk(np.empty(contexts, np.int64), np.zeros(count, np.int64), np.array([len(roots), 0, 0]))
    walk.codes[: len(roots)] = 0  # a step whose message is a plain number has one context, the empty one
    found.spans.first_context[roots] = np.arange(len(roots))
    found.spans.contexts[roots] = 1

    left = count
    with progress("Finding the reachable entries", count) as advance:
        while left > 0:
            before = left
            left = _descend(left, allowance, buckets, tables, found, walk)
            advance(before - left)
    if left < 0:
        return None
    _, entries, links = walk.used
    for array, length in ((found.state, entries), (found.logs, entries), (found.links, links)):
        array.resize(length, refcheck=False)  # in place, to give back the room that the zeros saved
    return found


def fan_in(plan: Plan) -> Ints:
    """The number of messages that each step receives."""
    return np.bincount(plan.parent[plan.parent >= 0], minlength=len(plan.order))


def _tables_by_step(factors: Factors, plan: Plan) -> _LogTables:
    rank = np.argsort(plan.order)
    factors = _with_guards(factors.take(np.flatnonzero(plan.home >= 0)), rank)
    home = _first_steps(factors, rank)
    factors = factors.take(np.argsort(home, kind="stable"))
    first = offsets(np.bincount(home, minlength=len(rank)))
    return _LogTables(first, factors.scope_start, factors.scope, factors.strides, factors.start, factors.weights.logs)


def _first_steps(factors: Factors, rank: Ints) -> Ints:
    """The first step that eliminates a variable of each factor. No scope may be empty."""
    return np.minimum.reduceat(rank[factors.scope], factors.scope_start[:-1])


def _with_guards(factors: Factors, rank: Ints) -> Factors:
    """The factors, followed by 0/1 tables that change no weight but stop the walk before a dead end.

    A factor is met only when the last of its variables is set. Its guards are over the variables that are set sooner,
    and are zero wherever it has no positive entry left.
    """
    layer = factors
    while len(chosen := np.flatnonzero(layer.has_zeros & (np.diff(layer.scope_start) > 1))):
        layer = layer.take(chosen)
        dropped = rank[layer.scope] == _first_steps(layer, rank)[owners(layer.scope_start)]
        cards = layer.cards[layer.scope[dropped]]
        strides = layer.strides[dropped]
        start = offsets(np.diff(layer.start) // cards)
        positive = np.flatnonzero(layer.weights.positive)
        f = np.searchsorted(layer.start, positive, side="right") - 1
        slower, faster = np.divmod(positive - layer.start[f], strides[f])
        support = np.zeros(start[-1])
        support[start[f] + slower // cards[f] * strides[f] + faster] = 1.0
        scope_start = layer.scope_start - np.arange(len(start))
        layer = Factors(layer.cards, scope_start, layer.scope[~dropped], start, Weights(support))
        factors = factors.times(layer.take(np.flatnonzero(layer.has_zeros)))
    return factors


@kernel
def _descend(left: int, allowance: int, buckets: _Buckets, tables: _LogTables, found: Reached, walk: _Walk) -> int:
    """Do a batch of the steps before `left`. Returns how many remain, or -1 past the allowance."""
    spans, stop, state, logs, links = found
    codes, values, used = walk
    contexts, entry, link = used[0], used[1], used[2]
    while left > 0 and entry - used[1] < BATCH:
        left -= 1
        own = buckets.members[buckets.start[left]]
        senders = buckets.senders[buckets.sender_start[left] : buckets.sender_start[left + 1]]
        fan = len(senders)
        row = np.empty(buckets.cards[own])
        bases = np.empty(fan, np.int64)
        spans.first_entry[left] = entry
        spans.first_link[left] = link
        values[own] = 0
        for context in range(spans.first_context[left], spans.first_context[left] + spans.contexts[left]):
            _decode(buckets, left, codes[context], values)
            _multiply_factors(tables, left, own, values, row)
            for j in range(fan):
                bases[j] = _encode(buckets, senders[j], values)
            for x in range(len(row)):
                if row[x] > -math.inf:
                    if entry + link + fan >= allowance:
                        return -1
                    state[entry] = x
                    logs[entry] = row[x]
                    for j in range(fan):
                        links[link + j] = bases[j] + x  # the receiver's variable is the lowest digit
                    entry += 1
                    link += fan
            stop[context] = entry
        spans.entries[left] = entry - spans.first_entry[left]
        for j in range(fan):
            sender = senders[j]
            possible = 1
            for k in range(buckets.start[sender] + 1, buckets.start[sender + 1]):
                possible *= buckets.cards[buckets.members[k]]
            spans.first_context[sender] = contexts
            contexts = _number(links, spans.first_link[left] + j, fan, spans.entries[left], possible, codes, contexts)
            spans.contexts[sender] = contexts - spans.first_context[sender]
    used[0], used[1], used[2] = contexts, entry, link
    return left


@inline_kernel
def _decode(buckets: _Buckets, step: int, code: int, values: Ints) -> None:
    """Set the variables of a step's message to the states that a context's code spells."""
    digits = np.uint64(code)
    for k in range(buckets.start[step] + 1, buckets.start[step + 1]):
        card = np.uint64(buckets.cards[buckets.members[k]])
        values[buckets.members[k]] = digits % card
        digits //= card


@inline_kernel
def _encode(buckets: _Buckets, step: int, values: Ints) -> int:
    """The inverse of `_decode`."""
    code = 0
    for k in range(buckets.start[step + 1] - 1, buckets.start[step], -1):
        code = code * buckets.cards[buckets.members[k]] + values[buckets.members[k]]
    return code


@inline_kernel
def _multiply_factors(tables: _LogTables, step: int, own: int, values: Ints, row: Floats) -> None:
    """Fill `row` with the log of the product of a step's factors, for each state of its variable `own`."""
    for x in range(len(row)):
        row[x] = 0.0
    for f in range(tables.first[step], tables.first[step + 1]):
        at = tables.start[f]
        stride = 0
        for k in range(tables.scope_start[f], tables.scope_start[f + 1]):
            at += tables.strides[k] * values[tables.scope[k]]
            if tables.scope[k] == own:
                stride = tables.strides[k]
        for x in range(len(row)):
            row[x] += tables.logs[at + x * stride]


@kernel
def _number(links: Ints, first: int, step: int, count: int, possible: int, codes: Ints, known: int) -> int:
    """Replace some codes in `links` by their positions in `codes`, which gets each one once. Returns its new length."""
    slots = hash_slots(min(count, possible))
    mask = len(slots) - 1
    for i in range(count):
        code = links[first + i * step]
        at = code if possible <= len(slots) else np.int64(scramble(1, code)) & mask
        while slots[at] >= 0 and codes[slots[at]] != code:
            at = (at + 1) & mask
        if slots[at] < 0:
            slots[at] = known
            codes[known] = code
            known += 1
        links[first + i * step] = slots[at]
    return known


@kernel
def hash_slots(count: int) -> Ints:
    """An empty open-addressing table for `count` positions. Its length is a power of two."""
    size = 2
    while size < 2 * count:
        size *= 2
    slots = np.empty(size, np.int32)
    for at in range(size):
        slots[at] = -1
    return slots
